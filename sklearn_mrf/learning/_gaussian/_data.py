"""The form in which Gaussian learners take their data, and its E-step."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, NoReturn, Self

import numpy as np

from ..._kernels.columns import scatter, tally
from ..._utils.types import TINY, Bools, Floats, Ints, Names
from ...inference._gaussian import GappyRows
from ...models import select_names
from .._design import mean_design_effect
from .._rows import WeightedRows
from ._solver import Solution

#: Where a graph joins columns that determine each other, its likelihood has no maximum.
#: A variance then gets this share more, as if from noise in the measurements.
NOISE_SHARE = 1e-4
# A variance below this share of the mean square is the rounding error of a constant.
_ROUNDING = 1e-24
# A pair that gaps leave with fewer rows than this tells too little to get an edge,
_LEAST_SHARED_ROWS = 20
# unless the table is so short that they are at least this share of it.
_USUAL_SHARE = 0.25
_SUM_ROUNDING = 1e-9
# So many rows show that a column varies, unless one value is far the commonest.
_GLANCE = 32
_LOG_2_PI = float(np.log(2 * np.pi))


class Normal(NamedTuple):
    """A fitted mean, with the solver's precision and its certificate."""

    mean: Floats
    solution: Solution
    #: The sparse precision without any common factors or left-out edges. Beside
    #: derived columns it need not be definite.
    network: Floats | None = None
    n_factors: int = 0

    @property
    def sparse_precision(self) -> Floats:
        """The network's precision, which for most fits is the model's."""
        return self.solution.precision if self.network is None else self.network

    @property
    def n_edges(self) -> int:
        """The pairs with a non-zero precision."""
        return (int(np.count_nonzero(self.solution.precision)) - len(self.mean)) // 2


class Moments(NamedTuple):
    """A mean, and a covariance with divisor n."""

    mean: Floats
    covariance: Floats
    #: Of the observed cells, a row, under the model that completed the moments.
    log_likelihood: float = np.nan


class Block(NamedTuple):
    """Some of a table's rows, with their weights."""

    rows: Floats
    weights: Floats


def _constant_where_seen(rows: Floats) -> Bools:
    """Return whether column i is constant wherever a column j with gaps is seen."""
    seen = ~np.isnan(rows)
    constant = np.zeros((rows.shape[1], rows.shape[1]), dtype=bool)
    for j in np.flatnonzero(~seen.all(axis=0)):
        shown = np.flatnonzero(seen[:, j])
        # Nearly every column varies within a few rows, so few need all of them read.
        suspects = np.flatnonzero(~_vary(rows[shown[:_GLANCE]]))
        if len(suspects):
            constant[suspects, j] = ~_vary(rows[np.ix_(shown, suspects)])
    return constant


def _vary(rows: Floats) -> Bools:
    """Return which columns show two different values."""
    return np.fmin.reduce(rows, initial=np.inf) < np.fmax.reduce(rows, initial=-np.inf)


def _log_normaliser(normal: Normal) -> float:
    """Return twice the log density at the mean."""
    return normal.solution.log_det - len(normal.mean) * _LOG_2_PI


@dataclass(frozen=True, eq=False)
class GaussianData(WeightedRows):
    """Weighted rows, centred and of moderate scale, with NaN for unobserved cells."""

    #: Added to the variances, to bring them up to a floor.
    lift: Floats | float = 0.0

    @cached_property
    def _tally(self) -> tuple[Floats, Floats, Bools]:
        """Each column's observed weight and mean, and which rows have gaps."""
        sums = self.frequencies @ self.rows
        # Any gap in a row that counts would show in these sums.
        if self.frequencies.all() and not np.isnan(sums).any():
            counts = np.full(len(sums), self.total)
            has_gaps = np.zeros(len(self.rows), dtype=bool)
        else:
            counts, sums, _, _, has_gaps = tally(self.rows, self.frequencies)
        counts = np.maximum(counts, TINY)
        return counts, sums / counts, has_gaps

    @property
    def counts(self) -> Floats:
        """The weight of the rows that show each column."""
        return self._tally[0]

    @property
    def has_gaps(self) -> Bools:
        """Which rows have an unobserved cell."""
        return self._tally[2]

    @cached_property
    def complete(self) -> bool:
        """Whether every cell is observed."""
        return not self.has_gaps.any()

    @cached_property
    def whole(self) -> Block:
        """The rows without gaps."""
        if self.complete:
            return Block(self.rows, self.frequencies)
        return self._block(~self.has_gaps)

    @cached_property
    def gappy(self) -> Block:
        """The rows with gaps."""
        return self._block(self.has_gaps)

    @cached_property
    def gaps(self) -> GappyRows:
        """The same rows, ready for E-steps."""
        return GappyRows(self.gappy.rows)

    def _block(self, chosen: Bools) -> Block:
        return Block(self.rows.compress(chosen, axis=0), self.frequencies[chosen])

    def _distinct(self) -> tuple[Ints, Ints]:
        # NaN equals nothing, so it is keyed as infinity, which no cell holds.
        keys = np.nan_to_num(self.rows, nan=np.inf)
        _, first, inverse = np.unique(keys, True, True, axis=0)
        return first, inverse.ravel()

    def cases(self, split_weights: bool) -> Self:
        """Return the rows to deal into folds."""
        return self.collapsed() if split_weights and self.rows.size else self

    @cached_property
    def effective_size(self) -> float:
        """The independent rows that the table is worth, given its groups."""
        return self.total / mean_design_effect(self.rows, self)

    @cached_property
    def coverage(self) -> Floats | float:
        """The share of the rows that show each pair, or 0 if they tell nothing of it.

        That is so if they are too few, or if one of the columns is constant in them.
        """
        return 1.0 if self.complete else np.where(self.is_gated, 0, self._ample_shares)

    @cached_property
    def _ample_shares(self) -> Floats:
        """The share of the rows that show each pair, or 0 if they are too few."""
        rows, weights = self.gappy
        together = scatter(~np.isnan(rows), weights, np.zeros(self.n_nodes))
        shares = (together + self.whole.weights.sum()) / self.total
        least = min(_LEAST_SHARED_ROWS / self.total, _USUAL_SHARE)
        are_few = shares < least * (1 - _SUM_ROUNDING)
        np.fill_diagonal(are_few, False)
        return np.where(are_few, 0, shares)

    @cached_property
    def is_gated(self) -> Bools:
        """The pairs that enough rows show, but in which one column is then constant."""
        if _vary(self.whole.rows[:_GLANCE]).all():
            return np.zeros((self.n_nodes, self.n_nodes), dtype=bool)
        is_gated = _constant_where_seen(self.rows)
        np.fill_diagonal(is_gated, False)
        return (is_gated | is_gated.T) & (self._ample_shares > 0)

    def select(self, columns: Ints) -> Self:
        """Return some of the columns."""
        return replace(
            self,
            rows=self.rows.take(columns, axis=1),
            names=select_names(self.names, columns),
            lift=np.broadcast_to(self.lift, self.n_nodes)[columns],
        )

    def lifted(self, share: float) -> Self:
        """Return the rows as if each variance were larger by this share."""
        variances = self.first_moments.covariance.diagonal()
        return replace(self, lift=self.lift + share * variances)

    @cached_property
    def _whole_sums(self) -> tuple[float, Floats, Floats]:
        """The complete rows' count, sum and sum of products, about the table's mean."""
        rows, weights = self.whole
        mean = self._tally[1]
        count = weights.sum()
        return count, weights @ rows - count * mean, scatter(rows, weights, mean)

    @property
    def whole_covariance(self) -> Floats:
        """That of the complete rows, of which there must be some."""
        count, sums, products = self._whole_sums
        return (products - np.outer(sums, sums / count)) / count

    def whole_squares(self, centre: Floats) -> Floats:
        """Return each column's sum of squares about a centre, in the complete rows."""
        count, sums, products = self._whole_sums
        shift = centre - self._tally[1]
        return products.diagonal() - 2 * shift * sums + count * shift**2

    def whole_products(self, centre: Floats) -> Floats:
        """Return their sums of products, with a last column of ones."""
        count, sums, products = self._whole_sums
        shift = centre - self._tally[1]
        moved = sums - count * shift
        products = products - np.outer(shift, sums) - np.outer(moved, shift)
        return np.block([[products, moved[:, None]], [moved, count]])

    @cached_property
    def first_moments(self) -> Moments:
        """The moments, with missing cells filled as if columns were independent."""
        counts, mean, _ = self._tally
        products = self._whole_sums[2]
        if not self.complete:
            products = products + scatter(*self.gappy, mean)
        covariance = products / self.total
        variances = covariance.diagonal() * self.total / counts + self.lift
        # A column that varies in the whole table may be constant in one fold of it.
        varies = variances > _ROUNDING * (variances + mean**2)
        np.fill_diagonal(covariance, np.where(varies, variances, 1))
        return Moments(mean, covariance)

    def completed(self, normal: Normal, n_jobs: int | None = None) -> Moments:
        """Return the moments of `expect`, where its likelihood is not needed."""
        return self.first_moments if self.complete else self.expect(normal, n_jobs)

    @cached_property
    def _last_step(self) -> list[tuple[Normal, Moments]]:
        return []

    def expect(self, normal: Normal, n_jobs: int | None = None) -> Moments:
        """Return the moments expected under a model, given the observed cells."""
        # EM ends with an E-step, which its caller often needs again.
        for model, moments in self._last_step:
            if model is normal:
                return moments
        moments = self._expect(normal, n_jobs)
        if not self.complete:
            self._last_step[:] = [(normal, moments)]
        return moments

    def _expect(self, normal: Normal, n_jobs: int | None) -> Moments:
        origin = self._tally[1]
        shift = normal.mean - origin
        K = normal.solution.precision
        count, sums, products = self._whole_sums
        log_peak = count * _log_normaliser(normal) / 2
        if not self.complete:
            weights = self.gappy.weights
            log_det = normal.solution.log_det
            filled = self.gaps.filled(normal.mean, K, log_det, n_jobs, weights=weights)
            log_peak += weights @ filled.log_peaks
            sums = sums + weights @ filled.away + weights.sum() * shift
            products = products + scatter(filled.away, weights, -shift)
        # The filled rows' sum of (x - m)'K(x - m) follows from their sums alone.
        distance = np.vdot(products, K) + (self.total * shift - 2 * sums) @ K @ shift
        log_likelihood = (log_peak - distance / 2) / self.total
        if self.complete:
            return self.first_moments._replace(log_likelihood=log_likelihood)

        # E[x x'] is the filled rows' product, plus the filled cells' own covariance.
        centre = sums / self.total
        covariance = (products + filled.covariance) / self.total
        covariance -= centre * centre[:, None]
        covariance.flat[:: self.n_nodes + 1] += self.lift
        symmetric = (covariance + covariance.T) / 2
        return Moments(origin + centre, symmetric, log_likelihood)


class ItemRows(GaussianData):
    """Rows of a table that is known to hold no measurement, copy or total."""


class PublishedCovariance:
    """A covariance matrix and its sample size, in place of rows."""

    complete = True
    coverage: Floats | float = 1.0

    def __init__(
        self, covariance: Floats, n_samples: float, names: Names = None
    ) -> None:
        self.names = names
        self.n_nodes = len(covariance)
        self.first_moments = Moments(np.zeros(self.n_nodes), covariance)
        self.total = float(n_samples)
        self.effective_size = self.total

    def select(self, columns: Ints) -> Self:
        """Return the matrix of some of the columns."""
        S = self.first_moments.covariance[np.ix_(columns, columns)]
        return type(self)(S, self.total, select_names(self.names, columns))

    def lifted(self, share: float) -> Self:
        """Return the matrix with each variance larger by this share."""
        S = self.first_moments.covariance
        return type(self)(S + np.diag(share * S.diagonal()), self.total, self.names)

    def cases(self, split_weights: bool) -> NoReturn:
        """Refuse to be dealt into folds."""
        raise ValueError("alpha='cv' needs the rows; with a covariance, use 'ebic'.")

    def expect(self, normal: Normal, n_jobs: int | None = None) -> Moments:
        """Return the moments, with their mean log-likelihood under a model."""
        distance = np.vdot(self.first_moments.covariance, normal.solution.precision)
        log_likelihood = (_log_normaliser(normal) - distance) / 2
        return self.first_moments._replace(log_likelihood=log_likelihood)


Data = GaussianData | PublishedCovariance
