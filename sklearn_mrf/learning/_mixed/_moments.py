"""A joint distribution with the rows' correlations, where conditionals miss those.

If the rows break the model's assumptions, the conditionals' fit can imply correlations
far from theirs, since measurements that nearly determine each other magnify its errors.
And the conditionals see a link between two groups of near copies in only a few rows.
A likelihood's optimum has every edge's correlation, whatever the rows are like.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from ..._utils.options import or_default
from ..._utils.types import Floats
from ...models import MixedModel
from .._gaussian import GAUSSIAN_LEARNERS, NoSolutionError, PublishedCovariance
from .._lbfgs import Minimum
from .._learner import Fit
from .._near_copies import NEAR_COPY
from .._prior import WEAK_PRIOR
from .._settings import PathSettings
from ._finish import finished
from ._likelihood import Likelihood, has_cheap_tree
from ._optimise import Problem
from ._space import Space

# An edge's correlation may be off by this much, or by so many standard errors.
_CLOSE = 0.1
_CHANCE = 2
# Each variance gets this share more, so that nested levels leave the fit a maximum.
_LIFT = 1e-4


class _Measurements:
    """The normal distribution of the measurements, given the discrete features."""

    def __init__(self, space: Space, x: Floats) -> None:
        basis = space.basis
        self._space = space
        self._x = x
        self._S = basis.covariance(np.arange(space.data.n_nodes))
        self._own = basis.bounds[space.measured]
        self._is_own = np.isin(np.arange(len(self._S)), self._own)
        self._is_edge = self._matrix(np.ones(space.n_weights)) != 0
        #: The measurements' rows of the precision matrix of all features.
        self._K = -self._matrix(x[space.weight_part])[self._own]
        self._K[:, self._own] += np.diag(x[space.precision_part])

    def _matrix(self, weights: Floats) -> Floats:
        matrix = np.zeros(self._S.shape)
        matrix[self._space.weight_features] = weights
        return matrix + matrix.T

    def _slopes(self, K: Floats) -> Floats:
        return -np.linalg.solve(K[:, self._own], K * ~self._is_own)

    def largest_gap(self) -> float:
        """Return how far the correlation of an edge of theirs is from the rows'."""
        slopes = self._slopes(self._K)
        implied = slopes @ self._S
        implied[:, self._own] = implied @ slopes.T + np.linalg.inv(
            self._K[:, self._own]
        )
        gaps = (implied - self._S[self._own]) / np.sqrt(self._S.diagonal())
        return float(np.abs(gaps[self._is_edge[self._own]]).max(initial=0))

    def _best_rows(self) -> Floats:
        """Return the ``_K`` of the highest likelihood, on the same edges."""
        used = self._is_own | self._is_edge[self._own].any(axis=0)
        cells = np.ix_(used, used)
        # Linking all the discrete features conditions on them.
        graph = (self._is_edge | np.outer(~self._is_own, ~self._is_own))[cells]
        np.fill_diagonal(graph, False)
        moments = PublishedCovariance(self._S[cells], self._space.data.total)
        fit = GAUSSIAN_LEARNERS["exact"].fit(
            moments.lifted(_LIFT), graph, PathSettings()
        )
        K = np.zeros(self._S.shape)
        K[cells] = fit.model.solution.precision
        return K[self._own]

    def _added(self, K: Floats) -> Floats:
        """Return the discrete features' weights that integrating over them adds."""
        return -(K * ~self._is_own).T @ self._slopes(K)

    def refitted(self) -> Floats:
        """Return the vector with their best distribution.

        The discrete terms make up for the change in what the measurements add to them.
        """
        space = self._space
        K = self._best_rows()
        change = self._added(self._K) - self._added(K)
        W = self._matrix(self._x[space.weight_part]) + change
        W[self._own] = -K
        W[:, self._own] = -K.T
        F = linalg.block_diag(*space.basis.features)[space.levels]
        nodes = np.arange(space.data.n_nodes).repeat(space.basis.n_features)
        own = ((F @ (change * (nodes == nodes[:, None]))) * F).sum(axis=1) / 2
        own += self._x[space.level_part]
        precisions = K[:, self._own].diagonal()
        return np.concatenate([W[space.weight_features], own, precisions])


def _allowed_gap(space: Space) -> float:
    return max(_CLOSE, _CHANCE / np.sqrt(space.data.total))


def _for_measurements(space: Space, x: Floats) -> Floats | None:
    """Return a vector that has the measurements' correlations, if this misses them."""
    if len(space.measured) == 0:
        return None
    measurements = _Measurements(space, x)
    if measurements.largest_gap() <= _allowed_gap(space):
        return None
    try:
        return measurements.refitted()
    except NoSolutionError:
        return None


def _misses_near_copies(space: Space, x: Floats, settings: PathSettings) -> bool:
    """Return whether a cheap tree shows that some near copies are too loosely tied.

    Small gaps multiply along a chain of them, so they are judged in Fisher's z.
    """
    basis = space.basis
    first, second = space.weight_features
    spreads = np.sqrt(basis.variances[first] * basis.variances[second])
    S = basis.covariance(np.arange(space.data.n_nodes))
    squares = (S[first, second] / spreads) ** 2
    is_discrete = np.repeat(space.data.n_levels > 0, basis.n_features)
    is_near = (squares > NEAR_COPY) & is_discrete[first] & is_discrete[second]
    if not (is_near.any() and has_cheap_tree(space, settings.max_memory)):
        return False
    gradient = Likelihood(basis, space.edges, settings).loss(x)[1]
    gaps = np.abs(gradient[space.weight_part]) / spreads
    return bool((gaps > _allowed_gap(space) * (1 - squares))[is_near].any())


def with_moments(
    fit: Fit[MixedModel], problem: Problem, settings: PathSettings
) -> Fit[MixedModel]:
    """Return a pseudo-likelihood fit, with another model if it needs that.

    The first model is then its ``predictor``.
    """
    space = problem.space
    if problem.is_joint or not (len(space.levels) and space.basis.keeps_covariance):
        return fit
    x = space.vector(fit.model)
    start = _for_measurements(space, x)
    if start is None and not _misses_near_copies(space, x, settings):
        return fit
    best = Minimum(or_default(start, x), fit.loss, fit.n_iter, None)
    if has_cheap_tree(space, settings.max_memory):
        # Then the discrete nodes get their correlations with each other too.
        joint = Likelihood(space.basis, space.edges, settings).minimise(
            WEAK_PRIOR, best.x
        )
        best = best if joint.problem else joint
    refit = finished(problem, best, None, calibrate=True)
    if refit.problem:
        return fit
    return replace(
        fit,
        model=refit.model,
        predictor=fit.model,
        weight_scale=refit.weight_scale,
        joint_flaw=refit.joint_flaw,
    )
