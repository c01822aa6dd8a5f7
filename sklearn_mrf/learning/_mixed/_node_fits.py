"""The regression of one node on some terms: linear, or logistic over its levels."""

import math
from abc import ABC, abstractmethod
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ..._kernels.mixed_worths import (
    cumulants,
    line_products,
    mixtures,
    row_variances,
    softmax_loss,
    whiten,
)
from ..._utils.types import TINY, Bools, Floats, Ints
from ._terms import DETERMINED, Response, Terms

# The prior precision of a standardised slope. It only keeps separated ones finite.
_RIDGE = 0.01
#: The prior precision of a pilot's log odds. It does the work of half a case a cell.
PILOT_PRIOR = 0.5
# A fit ends when a step would gain less deviance than this. A score is projected off
# the fitted terms, so what is left reaches it only at second order.
_LEAST_GAIN = 0.05
# A fit without some terms may leave this share of their worth besides.
_SHARE_LEFT = 0.03
# Where Wald's statistic is this near to the loss, the information has hardly changed.
_QUADRATIC = 0.15
# Terms that move some log-odds further than this may be separating the rows.
_MOST_SHIFT = 4.0
_MAX_STEPS = 60
_MAX_HALVINGS = 30
# Tails count as heavy past so many standard errors of a normal column's kurtosis.
_HEAVY_Z = 2
# A statistic this large pays for any edge, even if the pair's other node adds nothing.
_AMPLE_SCORE = 100.0
# A sandwich that leaves less of a statistic than this gets a second opinion.
_SEVERE_CUT = 0.5
# Standardised values that agree to so many decimals share a rank.
_RANK_DECIMALS = 9
# Below this relative excess, the Poisson correction is 1 to within rounding.
_LEAST_EXCESS = 1e-4


def inverse_of(covariance: Floats, least: float) -> Floats:
    """Return an inverse on the directions whose variance is above ``least``."""
    root = whiten(covariance, least)
    return root.T @ root


def _inverse_among(gram: Floats, free: Bools) -> Floats:
    """Return the inverse of the free terms' block, with zeros for the other terms."""
    return inverse_of(gram * (free & free[:, None]), DETERMINED * gram[0, 0])


def _taken_over(slopes: Floats, inverse: Floats, terms: slice) -> Floats:
    """Return the fall in all the slopes, to first order, if some terms' go to zero."""
    return slopes @ inverse_of(inverse[terms, terms], TINY) @ inverse[terms]


def _standard_ranks(values: Floats, weights: Floats) -> Floats:
    """Return centred mid-ranks, whose weighted squares sum to 1."""
    places = np.unique(values.round(_RANK_DECIMALS), return_inverse=True)[1]
    counts = np.bincount(places, weights)
    ranks = (counts.cumsum() - (counts + counts.sum()) / 2)[places]
    return ranks / math.sqrt(max(ranks**2 @ weights, TINY))


class Predictor(NamedTuple):
    """A regression, with its terms in some rows."""

    design: Floats
    slopes: Floats
    inverse: Floats
    #: For a discrete node, its levels' own terms and their features.
    levels: tuple[Floats, Floats] | None = None

    def means(self, but: slice) -> Floats:
        """Return the expected features, were some terms left out of the regression."""
        slopes = self.slopes - _taken_over(self.slopes[:, but], self.inverse, but)
        if self.levels is None:
            return mixtures(slopes, self.design)
        return self.levels[1].dot(self._replace(slopes=slopes).chances())

    def chances(self) -> Floats:
        """Return those of a discrete node's levels, a column a row."""
        assert self.levels is not None
        own, features = self.levels
        fields = mixtures(self.slopes, self.design)
        return softmax(own[:, None] + features.T.dot(fields), axis=0)


class NodeFit(ABC):
    """A fitted regression. Arrays have a column a row of the table.

    A row's information on the slopes is taken as ``load V (x) z z'``, for its terms z
    and the mean conditional covariance V of the node's features. That is exact for a
    node with one feature, and it spares any other a matrix of all its slopes.
    """

    #: The terms, of which the first is 1, and those that the fit may use.
    design: Floats
    free: Bools
    #: The rows' weights, and those times the rows' relative conditional variances.
    weights: Floats
    loads: Floats
    #: The weight of the rows.
    total: float
    #: The inverse of the free terms' products under the loads.
    inverse: Floats
    #: A row for each feature of the node, and a column a term.
    slopes: Floats
    #: A discrete node's own term for each level.
    own: Floats
    residuals: Floats
    #: V, and a matrix that whitens it.
    covariance: Floats
    whitener: Floats
    #: Whether the weights are those of a log-linear model, and not least squares.
    is_logistic: bool

    @cached_property
    def scores(self) -> Floats:
        """The residuals, whitened and weighted."""
        return mixtures(self.whitener, self.residuals) * self.weights

    @property
    def standard_slopes(self) -> Floats:
        """The slopes of the whitened features' means, at the mean covariance."""
        return self.whitener @ (
            self.covariance @ self.slopes if self.is_logistic else self.slopes
        )

    def projected(self, features: Floats, but: slice | None = None) -> Floats:
        """Return what the free terms, but for some, leave of a candidate's features."""
        inverse = self.inverse
        if but is not None:
            inverse = inverse - _taken_over(inverse[:, but], inverse, but)
        products = line_products(features, self.design, self.loads)
        return mixtures(-products.dot(inverse), self.design, features)

    @abstractmethod
    def without(self, terms: slice) -> "NodeFit":
        """Return the fit that holds some terms' slopes at zero."""

    @abstractmethod
    def is_regular(self, terms: slice, reach: float) -> bool:
        """Return whether a large Wald statistic of some terms can be believed.

        ``reach`` is how far out the terms go.
        """

    @abstractmethod
    def predictor(self, rows: Ints) -> Predictor:
        """Return what predicts the node in some rows, without keeping the others."""

    @abstractmethod
    def trust(self, shifts: Floats, score: float, features: Floats) -> float:
        """Return the factor that gives a score statistic the tail of a chi-square.

        ``shifts`` is the change in each row's natural parameters that the candidate
        would bring, and ``score`` the statistic that goes with it. ``features`` are the
        candidate's, projected and whitened.
        """


class LinearFit(NodeFit):
    """Least squares, for a continuous node or for a discrete one's features."""

    is_logistic = False

    def __init__(
        self,
        values: Floats,
        design: Floats,
        weights: Floats,
        free: Bools,
        products: tuple[Floats, Floats],
    ) -> None:
        self._values = values
        self._products = products
        self.design = design
        self.free = free
        self.weights = self.loads = weights
        self.total = float(products[0][0, 0])
        self.inverse = _inverse_among(products[0], free)
        self.slopes = products[1] @ self.inverse
        self.residuals = mixtures(-self.slopes, design, values)
        self._squares = self.residuals[0] ** 2
        self.covariance = line_products(self.residuals, self.residuals, weights)
        self.covariance /= self.total
        self.whitener = whiten(self.covariance, DETERMINED)

    @classmethod
    def of(cls, values: Floats, design: Floats, weights: Floats) -> "LinearFit":
        """Return the fit on all the terms."""
        weighted = design * weights
        products = weighted @ design.T, values @ weighted.T
        return cls(values, design, weights, np.ones(len(design), dtype=bool), products)

    def without(self, terms: slice) -> "LinearFit":
        free = self.free.copy()
        free[terms] = False
        return LinearFit(self._values, self.design, self.weights, free, self._products)

    def is_regular(self, terms: slice, reach: float) -> bool:
        # The residuals with the terms' work put back show the rows that carry it.
        left = self.residuals[0] + self.slopes[0, terms].dot(self.design[terms])
        return not self._are_heavy(left**2)

    def predictor(self, rows: Ints) -> Predictor:
        return Predictor(self.design.take(rows, axis=1), self.slopes, self.inverse)

    def _are_heavy(self, squares: Floats) -> bool:
        """Return whether some residuals have clearly heavier tails than normal ones."""
        second = squares @ self.weights
        fourth = (squares * self.weights) @ squares
        kurtosis = self.total * fourth / max(second**2, TINY) - 3
        return kurtosis > _HEAVY_Z * math.sqrt(24 / self.total)

    @cached_property
    def _is_heavy(self) -> bool:
        return self._are_heavy(self._squares)

    def trust(self, shifts: Floats, score: float, features: Floats) -> float:
        if not self._is_heavy:
            return 1.0
        # A sandwich. It keeps one row that is far out in two columns from linking them.
        spread = shifts[0] ** 2 * self._squares @ self.weights
        trust = score / max(spread, TINY)
        if trust < _SEVERE_CUT and trust * score < _AMPLE_SCORE:
            # A strong link is itself most of those residuals, which caps the statistic
            # at n over their kurtosis. It stands as far as two other tests bear it out.
            jackknifed = score / max(self._jackknifed(shifts[0], features), TINY)
            if jackknifed > trust:
                ranked = self._rank_score(shifts[0]) / max(score, TINY)
                trust = max(trust, min(jackknifed, ranked))
        return min(trust, 1)

    def _jackknifed(self, shifts: Floats, features: Floats) -> float:
        """Return a sandwich's filling from the errors of a fit with the candidate.

        Each row is predicted from the others, so none can vouch for itself.
        """
        residuals = self.residuals[0]
        leverages = np.einsum("ar,ar->r", self.inverse @ self.design, self.design)
        slack = 1 - leverages - np.square(features).sum(axis=0)
        # A row that has a term to itself, as a level's only case, cannot be predicted.
        errors = np.divide(
            residuals - shifts * self.covariance[0, 0],
            slack,
            out=residuals.copy(),
            where=slack > DETERMINED,
        )
        return float((shifts * errors) ** 2 @ self.weights)

    def _rank_score(self, shifts: Floats) -> float:
        """Return Spearman's statistic, to which two or three far rows add little."""
        own = _standard_ranks(self.residuals[0], self.weights)
        other = _standard_ranks(shifts, self.weights)
        return self.total * max(float((own * other) @ self.weights), 0) ** 2


class LogisticFit(NodeFit):
    """Logistic regression, with log-odds ``own[level] + f(level)' B z``.

    The method is conjugate gradients, with the approximate information as its metric.
    The slopes on the constant term stay at zero, since ``own`` does their work.
    """

    is_logistic = True

    def __init__(
        self,
        response: Response,
        design: Floats,
        weights: Floats,
        start: tuple[Floats, Floats] | None = None,
        prior: tuple[Floats, Floats] | None = None,
    ) -> None:
        self._response = response
        self._prior = prior
        self.design = design
        self.free = np.ones(len(design), dtype=bool)
        self.weights = weights
        self.total = float(weights.sum())
        self._counts = np.bincount(response.levels, weights, response.features.shape[1])
        self._features = response.features.take(response.levels, axis=1)
        self._begin(start)
        self._renew_metric()
        self._minimise(_LEAST_GAIN)

    def _begin(self, start: tuple[Floats, Floats] | None) -> None:
        """Take a start, unless it is worse than none, as after a separated fit."""
        own = np.log(self._counts.clip(TINY))
        if start is not None:
            self._move_to(*start)
        if start is None or self._loss > self._counts @ (math.log(self.total) - own):
            self._move_to(own, np.zeros((len(self._features), len(self.design))))

    def drop_hidden_slopes(self) -> None:
        """Put the slopes at zero along terms that are constant in the rows that count.

        The steps share such a term's work with the constant in no set way, which tells
        in the other rows.
        """
        terms = self.design[1:]
        means = terms @ self.weights / self.total
        products = line_products(terms, terms, self.weights) / self.total
        values, vectors = np.linalg.eigh(products - np.outer(means, means))
        hidden = vectors[:, values <= DETERMINED]
        if hidden.size:
            excess = self.slopes[:, 1:] @ hidden @ hidden.T
            own = self.own + excess @ means @ self._response.features
            self._move_to(own, self.slopes - np.pad(excess, [(0, 0), (1, 0)]))
            self._gradient()

    def _prior_pull(self, slopes: Floats) -> Floats:
        """Return the gradient of the penalty, which is quadratic."""
        if self._prior is None:
            return _RIDGE * slopes
        return self._prior[0] @ slopes @ self._prior[1]

    def _odds(self, own: Floats, slopes: Floats) -> Floats:
        by_level = self._response.features.T @ slopes
        by_level[:, 0] = own
        return mixtures(by_level, self.design)

    def _move_to(self, own: Floats, slopes: Floats) -> None:
        slopes[:, 0] = 0
        self.own = own
        self.slopes = slopes
        self._chances = self._odds(own, slopes)
        self._loss = softmax_loss(self._chances, self._response.levels, self.weights)
        self._loss += np.vdot(slopes, self._prior_pull(slopes)) / 2

    def _renew_metric(self) -> None:
        features = self._response.features
        products = line_products(self._chances, self._chances, self.weights)
        of_levels = np.diag(products.sum(axis=1)) - products
        self._own_inverse = inverse_of(of_levels, DETERMINED * self.total)
        self.covariance = features @ of_levels @ features.T / self.total
        self.whitener = whiten(self.covariance, DETERMINED)
        whitened = self.whitener.dot(features) / math.sqrt(max(len(self.whitener), 1))
        self.loads = row_variances(whitened, self._chances, self.weights)
        self._gram = line_products(self.design, self.design, self.loads)
        self.inverse = _inverse_among(self._gram, self.free)

    def _gradient(self) -> tuple[Floats, Floats]:
        """Renew the residuals. Return the likelihood's gradient, and its step."""
        features = self._response.features
        self.residuals = mixtures(-features, self._chances, self._features)
        own_pull = self._counts - self._chances @ self.weights
        pull = line_products(self.residuals, self.design, self.weights)
        pull -= self._prior_pull(self.slopes)
        scaled = self.whitener.T @ (self.whitener @ pull)
        step = scaled @ self.inverse
        # The levels' own terms also take what the slopes' step asks of the constant.
        own_step = self._own_inverse @ own_pull
        own_step += (step[:, 0] - scaled[:, 0] / self.total) @ features
        step[:, 0] = 0
        return (
            np.concatenate([own_pull, pull.ravel()]),
            np.concatenate([own_step, step.ravel()]),
        )

    def _step(self, direction: Floats, rate: float) -> bool:
        """Move in a direction where the loss falls at this rate, if that helps."""
        own = self.own
        slopes = self.slopes
        loss = self._loss
        own_step = direction[: len(own)]
        step = direction[len(own) :].reshape(slopes.shape)
        curvature = cumulants(self._odds(own_step, step), self._chances, self.weights)[
            0
        ]
        length = rate / max(curvature + np.vdot(step, self._prior_pull(step)), TINY)
        for _ in range(_MAX_HALVINGS):
            self._move_to(own + length * own_step, slopes + length * step)
            if self._loss <= loss:
                return True
            length /= 2
        self._move_to(own, slopes)
        return False

    def _minimise(self, least_gain: float) -> None:
        pull, step = self._gradient()
        direction = step
        for _ in range(_MAX_STEPS):
            gain = pull @ step
            if gain < least_gain or not self._step(direction, float(pull @ direction)):
                return
            self._renew_metric()
            last_pull = pull
            pull, step = self._gradient()
            # Polak and Ribiere's rule, with a restart where it would lead uphill.
            direction = step + max((pull - last_pull) @ step / gain, 0) * direction
            if pull @ direction <= 0:
                direction = step

    def without(self, terms: slice) -> "LogisticFit":
        fit = copy(self)
        vars(fit).pop("scores", None)
        fit.free = self.free.copy()
        fit.free[terms] = False
        # The other terms take over what they can of the dropped ones' work.
        fall = _taken_over(self.slopes[:, terms], self.inverse, terms)
        slopes = self.slopes - fall
        fit._begin(
            (self.own + slopes[:, 0] @ self._response.features, slopes * fit.free)
        )
        wald = np.vdot(self.covariance @ fall, fall @ self._gram)
        rise = 2 * (fit._loss - self._loss)
        if abs(rise - wald) < _QUADRATIC * wald + _LEAST_GAIN:
            fit.inverse = _inverse_among(self._gram, fit.free)
        else:
            fit._renew_metric()
        fit._minimise(_LEAST_GAIN + _SHARE_LEFT * max(min(rise, wald), 0))
        return fit

    def is_regular(self, terms: slice, reach: float) -> bool:
        by_level = self._response.features.T @ self.slopes[:, terms]
        return reach**2 * np.square(by_level).sum(axis=1).max() < _MOST_SHIFT**2

    def predictor(self, rows: Ints) -> Predictor:
        design = self.design.take(rows, axis=1)
        levels = self.own, self._response.features
        return Predictor(design, self.slopes, self.inverse, levels)

    def trust(self, shifts: Floats, score: float, features: Floats) -> float:
        by_level = mixtures(self._response.features.T, shifts)
        variance, skew = cumulants(by_level, self._chances, self.weights)
        # The statistic along this one direction is exact, and never above that of the
        # best direction, whatever the metric's error.
        ratio = score / max(variance, TINY)
        # A count of this skew that exceeds its mean by a share u has a deviance of
        # ``2 ((1 + u) log(1 + u) - u) / u^2`` times its Pearson statistic.
        u = max(ratio * skew / max(variance, TINY), _LEAST_EXCESS)
        return ratio * 2 * ((1 + u) * math.log1p(u) - u) / u**2


def regress(
    terms: Terms,
    node: int,
    neighbours: Ints,
    start: tuple[Floats, Floats] | None = None,
    prior: float | None = None,
) -> NodeFit:
    """Return the regression of a node on some others, over the rows that show it.

    A discrete node may have a ``start``, of its own terms and its slopes, and a
    ``prior`` precision for the cells of its centred tables of log odds.
    """
    design = terms.design(neighbours)
    weights = terms.weights(node)
    if not terms.is_discrete[node]:
        products = terms.linear_products(node, neighbours, design)
        free = np.ones(len(design), dtype=bool)
        return LinearFit(terms.of(node), design, weights, free, products)
    forms = None
    if prior is not None:
        own = terms.cell_squares(np.array([node]))[1:, 1:]
        forms = prior * own, terms.cell_squares(neighbours)
    fit = LogisticFit(terms.response(node), design, weights, start, forms)
    if prior is not None and len(neighbours) and not weights.all():
        fit.drop_hidden_slopes()
    return fit
