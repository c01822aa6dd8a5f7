"""The graphical lasso along a path of penalties, with EM at each, and their scores."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from ..._utils.options import or_default
from ..._utils.types import Bools, Floats
from .._em import Settling, expectation_maximisation
from .._learner import Fit
from .._selection import (
    Candidate,
    PenaltyPath,
    edge_cost,
    has_risen,
    least_ebic,
    path_table,
    penalty_grid,
)
from .._settings import PathSettings
from ._data import Data, GaussianData, Moments, Normal
from ._known_graph import KnownGraphSolver
from ._solver import GlassoSolver, NoSolutionError, Solution

# qgraph's path.
_N_ALPHAS = 100
_MIN_RATIO = 0.01

_EM_STEPS = 2000
# On the scale of a correlation. The slack lets tol=0 end, at the solver's own noise.
_EM_TOLERANCE = 1e-4
_EM_SLACK = 1e-8
_UNSETTLED = (
    "EM stopped after {steps} steps, with a correlation still moving by {change:.2g}."
    " Raise alpha, or drop the columns that are mostly missing."
)
# To choose a penalty, EM need settle only to this share of a standard error,
_ROUGH_SHARE = 0.03
# that of at least this many rows.
_LEAST_ROUGH_ROWS = 100

# EBIC can dip more than once, so up to this many columns the whole path is run.
_ALWAYS_FULL_PATH = 100
_PATIENCE = 5
# The cost of shrinkage is estimated only to second order, so leave room for error,
_SHRINKAGE_MARGIN = 1.5
# and for one node in this many to lose an edge further on.
_NODES_A_LOST_EDGE = 10


class MomentsStep:
    """Completes one table's moments, and measures their moves as correlations."""

    def __init__(self, data: Data, n_jobs: int | None) -> None:
        self._data = data
        self._n_jobs = n_jobs
        self._spread = np.sqrt(data.first_moments.covariance.diagonal())

    def expect(self, model: Normal) -> Moments:
        return self._data.expect(model, self._n_jobs)

    def change(self, before: Moments, after: Moments) -> float:
        spread = self._spread
        covariances = (after.covariance - before.covariance) / spread / spread[:, None]
        means = (after.mean - before.mean) / spread
        return max(np.abs(covariances).max(), np.abs(means).max())


class GlassoPath(PenaltyPath[Normal]):
    """The optima of the observed cells' penalised likelihood, on the allowed edges.

    EM begins at any moments given as ``start``.
    """

    def __init__(
        self,
        data: Data,
        allowed: Bools | None,
        settings: PathSettings,
        start: Moments | None = None,
    ) -> None:
        self._start = start
        self.data = data
        self.settings = settings
        self.fold_jobs = settings.n_jobs
        # Each penalty is scaled like its pair's sampling noise, which gaps lower: one
        # for all would erase the edges of columns that few rows show. Infinity forbids.
        self._factors = np.where(data.coverage, np.sqrt(data.coverage), np.inf)
        if allowed is not None:
            self._factors = np.where(allowed, self._factors, np.inf)

    def _fits(
        self, data: Data, alphas: Iterable[float | Floats], em_tolerance: float
    ) -> Iterator[Fit[Normal]]:
        """Yield the fit at each penalty, starting from the one before."""
        tol = self.settings.tol
        solver = GlassoSolver()
        e_step = MomentsStep(data, self.settings.n_jobs)
        settling = Settling(
            tolerance=min(tol or np.inf, em_tolerance) + _EM_SLACK,
            max_steps=_EM_STEPS,
            complaint=_UNSETTLED,
        )
        forbidden = np.isinf(self._factors)
        moments = or_default(self._start, data.first_moments)
        for alpha in alphas:
            solve: Callable[..., Solution]
            if forbidden.any() and not np.any(alpha):
                solve = KnownGraphSolver(~forbidden).solve
            else:
                finite = alpha * np.where(forbidden, 1, self._factors)
                solve = partial(solver.solve, alpha=np.where(forbidden, np.inf, finite))

            def maximise(
                moments: Moments, _: Fit | None, solve: Callable[..., Solution] = solve
            ) -> Fit[Normal]:
                solution = solve(
                    moments.covariance, tol=tol, max_iter=self.settings.max_iter
                )
                normal = Normal(moments.mean, solution)
                return Fit(normal, solution.n_iter, solution.problem)

            if data.complete:
                fit = maximise(moments, None)
                moments = e_step.expect(fit.model)
            else:
                settled = expectation_maximisation(moments, maximise, e_step, settling)
                fit = settled.annotate(settled.fit)
                moments = settled.statistics
            loss = -float(moments.log_likelihood)
            yield replace(
                fit, loss=loss, alpha=alpha if np.ndim(alpha) else float(alpha)
            )

    def _rough_fits(
        self, data: Data, alphas: Iterable[float | Floats]
    ) -> Iterator[Fit[Normal]]:
        rough = _ROUGH_SHARE / np.sqrt(max(data.total, _LEAST_ROUGH_ROWS))
        return self._fits(data, alphas, max(rough, _EM_TOLERANCE))

    def grid(self) -> Floats:
        sizes = np.abs(self.data.first_moments.covariance) / self._factors
        n_alphas = or_default(self.settings.n_alphas, _N_ALPHAS)
        min_ratio = or_default(self.settings.min_ratio, _MIN_RATIO)
        return penalty_grid(np.triu(sizes, 1).max(initial=0), n_alphas, min_ratio)

    def fit_at(self, alpha: float | Floats, *, rough: bool = False) -> Fit[Normal]:
        if rough:
            return next(self._rough_fits(self.data, [alpha]))
        return next(self._fits(self.data, [alpha], _EM_TOLERANCE))

    def by_ebic(self) -> Fit[Normal]:
        """Follow qgraph's EBICglasso, which scores the shrunken fits."""
        n = self.data.effective_size
        p = self.data.n_nodes
        alphas = self.grid()
        cost = edge_cost(n, p**2, self.settings.gamma)

        def scored(fit: Fit[Normal]) -> Candidate[Fit[Normal]]:
            # qgraph leaves the density's constant out.
            deviance = 2 * n * fit.loss - n * p * np.log(2 * np.pi)
            n_edges = fit.model.n_edges
            return Candidate(fit, deviance, n_edges, n_edges)

        def is_past_best(scores: list[float], latest: Candidate[Fit[Normal]]) -> bool:
            if p <= _ALWAYS_FULL_PATH or not has_risen(scores, _PATIENCE):
                return False
            recoverable = _SHRINKAGE_MARGIN * n * _shrinkage(latest.fit)
            return (
                scores[-1] - min(scores) > recoverable + p * cost / _NODES_A_LOST_EDGE
            )

        def may_end_on(error: ValueError, scores: list[float]) -> bool:
            # An indefinite matrix has solutions only down to some penalty.
            return isinstance(error, NoSolutionError) and len(scores) > 0

        candidates = map(scored, self._rough_fits(self.data, alphas))
        best = least_ebic(candidates, cost, is_past_best, may_end_on=may_end_on)
        fit = best.fit if self.data.complete else self.fit_at(alphas[best.place])
        return replace(fit, path=path_table(alphas, best.scores, best.n_edges))

    @cached_property
    def _cases(self) -> GaussianData:
        return self.data.cases(self.settings.split_weights)

    def cases(self) -> GaussianData:
        return self._cases

    def held_out(
        self, train: Floats, test: Floats, alphas: Floats
    ) -> Iterator[tuple[float, int]]:
        held = self._cases.reweighted(test)
        for fit in self._rough_fits(self._cases.reweighted(train), alphas):
            log_likelihood = held.expect(fit.model).log_likelihood
            yield -log_likelihood * test.sum(), fit.model.n_edges


def _shrinkage(fit: Fit[Normal]) -> float:
    """Bound, to second order, the deviance a row that the penalty costs on its edges.

    With Z the edges' signs it is ``alpha^2 tr(ZKZK) / 2``. EBIC is not unimodal: it can
    fall again while this is large next to its rise.
    """
    assert fit.alpha is not None
    precision = fit.model.solution.precision
    signs = sparse.csr_array(precision).sign() - sparse.eye_array(len(precision))
    product = signs @ precision
    return float(fit.alpha**2 * np.einsum("ij,ji", product, product) / 2)
