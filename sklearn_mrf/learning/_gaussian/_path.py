"""The graphical lasso along a path of penalties, with EM at each, and their scores."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ..._kernels.graphical_lasso import shared_edges
from ..._utils.options import or_default
from ..._utils.types import Bools, Floats
from .._em import Settling
from .._learner import Fit
from .._selection import (
    Candidate,
    PenaltyPath,
    bisect_ebic,
    edge_cost,
    has_risen,
    least_ebic,
    path_table,
    penalty_grid,
)
from .._settings import PathSettings
from ._data import Data, GaussianData, Moments, Normal
from ._known_graph import KnownGraphSolver
from ._moments_em import AcceleratedEM
from ._newton_gaps import em_patience, newton_gaps_fit
from ._solver import GlassoSolver, NoSolutionError, Solution

# qgraph's path.
_N_ALPHAS = 100
_MIN_RATIO = 0.01
# Columns in very different units lengthen a cross-validated path, at most so far.
_LEAST_RATIO = 1e-12
# On such a path, rounding hides a residual below this share of the largest variance.
_RESOLVED = 1e-8
# It ends once the others all but determine a column, which would stall the solver.
_MOST_INFLATION = 1e5
_AMPLE_ROWS_A_NODE = 2

_LOG_2_PI = float(np.log(2 * np.pi))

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
# Between two penalties, so many of the edges that both have may lapse and come back.
_LAPSING_EDGES = 1


class _Fitter:
    """Fits one table at one penalty after another, starting from the earlier fits.

    Each pair's penalty is multiplied by its factor, of which infinity forbids the edge.
    """

    def __init__(
        self,
        data: Data,
        factors: Floats,
        settings: PathSettings,
        solver: GlassoSolver,
        moments: Moments,
        em_tolerance: float,
    ) -> None:
        self._data = data
        self._settings = settings
        self._solver = solver
        self._moments = moments
        self._em_tolerance = min(settings.tol or np.inf, em_tolerance) + _EM_SLACK
        forbidden = np.isinf(factors)
        self._forbidden = forbidden if forbidden.any() else None
        self._factors = np.where(forbidden, 1, factors)[()]
        # The last two penalties, and the moments at which EM settled there.
        self._settled: list[tuple[float, Moments]] = []

    def _predicted(self, alpha: float | Floats) -> Moments | None:
        """Return the moments on the line through the last two. One step then does."""
        if len(self._settled) < 2:
            return None
        (far, before), (near, last) = self._settled
        share = (alpha - near) / (near - far)
        return Moments(
            last.mean + share * (last.mean - before.mean),
            last.covariance + share * (last.covariance - before.covariance),
        )

    def __call__(self, alpha: float | Floats, *, brief: bool = False) -> Fit[Normal]:
        if not isinstance(alpha, np.ndarray) or not alpha.ndim:
            alpha = float(alpha)
        solve = self.solver_at(alpha)
        data = self._data
        if not isinstance(data, GaussianData) or data.complete:
            return self.complete_fit(solve(self._moments.covariance, True), alpha)

        n_jobs = self._settings.n_jobs
        aim = self._em_tolerance
        graph = np.ones((data.n_nodes, data.n_nodes), dtype=bool)
        if self._forbidden is not None:
            graph = ~self._forbidden
        patience = np.inf if np.any(alpha) else em_patience(data, graph)
        max_steps = int(min(patience, _EM_STEPS))
        settling = Settling(tolerance=aim, max_steps=max_steps, complaint=_UNSETTLED)
        em = AcceleratedEM(data, solve, alpha * self._factors, self._forbidden, n_jobs)
        settled = em.run(self._moments, self._predicted(alpha), settling)
        fit = settled.annotate(settled.fit)
        self._moments = settled.statistics
        if settled.problem and brief:
            fit = settled.fit
        elif settled.problem and np.isfinite(patience):
            fit, self._moments = newton_gaps_fit(data, graph, fit.model, aim, n_jobs)
            fit = replace(fit, n_iter=settled.n_steps + fit.n_iter)
        if isinstance(alpha, float) and all(alpha < old for old, _ in self._settled):
            self._settled = [*self._settled[-1:], (alpha, self._moments)]
        loss = -float(self._moments.log_likelihood)
        return replace(fit, loss=loss, alpha=alpha)

    def complete_fit(self, solution: Solution, alpha: float | Floats) -> Fit[Normal]:
        """Return the fit that a solution gives, to a table without gaps."""
        normal = Normal(self._moments.mean, solution)
        self._moments = self._data.expect(normal)
        loss = -float(self._moments.log_likelihood)
        return Fit(normal, solution.n_iter, solution.problem, loss=loss, alpha=alpha)

    def solver_at(self, alpha: float | Floats) -> Callable[[Floats, bool], Solution]:
        """Return the function that solves a covariance matrix at this penalty.

        It is told if the matrix is the penalty's first. EM's later ones leave the path.
        """
        tol, max_iter = self._settings.tol, self._settings.max_iter
        penalty = alpha * self._factors
        if self._forbidden is not None:
            if not np.any(alpha):
                known = KnownGraphSolver(~self._forbidden)
                return lambda S, _: known.solve(S, tol, max_iter)
            penalty = np.where(self._forbidden, np.inf, penalty)
        level = alpha if isinstance(alpha, float) else None
        return lambda S, is_first: self._solver.solve(
            S, penalty, tol=tol, max_iter=max_iter, level=level if is_first else None
        )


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

    def _fitter(
        self, data: Data, *, rough: bool = True, keeps_all: bool = False
    ) -> _Fitter:
        em_tolerance = _EM_TOLERANCE
        if rough:
            share = _ROUGH_SHARE / np.sqrt(max(data.total, _LEAST_ROUGH_ROWS))
            em_tolerance = max(share, em_tolerance)
        moments = or_default(self._start, data.first_moments)
        least_tol = 0.0
        if np.isfinite(self._last_entry):
            least_tol = _RESOLVED * moments.covariance.diagonal().max()
        solver = GlassoSolver(keeps_all=keeps_all, least_tol=least_tol)
        return _Fitter(
            data, self._factors, self.settings, solver, moments, em_tolerance
        )

    def grid(self) -> Floats:
        sizes = np.abs(self.data.first_moments.covariance) / self._factors
        n_alphas = or_default(self.settings.n_alphas, _N_ALPHAS)
        largest = np.triu(sizes, 1).max(initial=0)
        usual = _MIN_RATIO
        if self._last_entry < largest:
            usual = max(usual * self._last_entry / largest, _LEAST_RATIO)
        return penalty_grid(
            largest, n_alphas, or_default(self.settings.min_ratio, usual)
        )

    def earliest_end(self) -> float:
        # In few rows, the large columns' overfit outweighs all that small ones add.
        is_long = self.data.total >= _AMPLE_ROWS_A_NODE * self.data.n_nodes
        return self._last_entry if is_long else np.inf

    @cached_property
    def _last_entry(self) -> float:
        """The largest correlation, at the scale of the two smallest variances.

        EBIC keeps to qgraph's path, and columns of one scale need no longer one.
        """
        S = self.data.first_moments.covariance
        roots = np.sqrt(S.diagonal())
        if self.settings.criterion != "cv" or np.allclose(roots / roots[:1], 1):
            return np.inf
        sizes = np.abs(S) / np.outer(roots, roots) / self._factors
        return float(np.triu(sizes, 1).max() * np.sort(roots)[:2].prod())

    def fit_at(
        self, alpha: float | Floats, *, rough: bool = False, brief: bool = False
    ) -> Fit[Normal]:
        """A ``brief`` fit ends where EM begins to crawl, so it extrapolates badly."""
        return self._fitter(self.data, rough=rough)(alpha, brief=brief)

    def by_ebic(self) -> Fit[Normal]:
        """Follow qgraph's EBICglasso, which scores the shrunken fits."""
        n = self.data.effective_size
        p = self.data.n_nodes
        alphas = self.grid()
        cost = edge_cost(n, p**2, self.settings.gamma)

        def scored(fit: Fit[Normal]) -> Candidate[Fit[Normal]]:
            # qgraph leaves the density's constant out.
            deviance = 2 * n * fit.loss - n * p * _LOG_2_PI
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

        if not self.settings.keeps_path and self._can_bisect():
            # A path that ends early has to be walked.
            with suppress(NoSolutionError):
                return self._bisect(alphas, cost)

        candidates = map(scored, map(self._fitter(self.data), alphas))
        best = least_ebic(candidates, cost, is_past_best, may_end_on=may_end_on)
        fit = best.fit if self.data.complete else self.fit_at(alphas[best.place])
        return replace(fit, path=path_table(alphas, best.scores, best.n_edges))

    def _can_bisect(self) -> bool:
        """Return whether EBIC scores the whole path, by the matrix that is fitted."""
        data = self.data
        is_lifted = isinstance(data, GaussianData) and np.any(data.lift)
        return data.complete and not is_lifted and data.n_nodes <= _ALWAYS_FULL_PATH

    def _bisect(self, alphas: Floats, cost: float) -> Fit[Normal]:
        fitter = self._fitter(self.data, keeps_all=True)
        S = self.data.first_moments.covariance
        n = self.data.effective_size

        def candidate_at(place: int) -> Candidate[Solution]:
            solution = fitter.solver_at(float(alphas[place]))(S, True)
            K = solution.precision
            deviance = n * (float(np.vdot(S, K)) - solution.log_det)
            n_edges = shared_edges(K, K)
            return Candidate(solution, deviance, n_edges, n_edges)

        def least_edges(first: Solution, last: Solution) -> int:
            return shared_edges(first.precision, last.precision) - _LAPSING_EDGES

        place, solution = bisect_ebic(candidate_at, len(alphas), cost, least_edges)
        return fitter.complete_fit(solution, float(alphas[place]))

    @cached_property
    def _cases(self) -> GaussianData:
        return self.data.cases(self.settings.split_weights)

    def cases(self) -> GaussianData:
        return self._cases

    def held_out(
        self, train: Floats, test: Floats, alphas: Floats
    ) -> Iterator[tuple[float, int]]:
        held = self._cases.reweighted(test)
        is_lengthened = self.settings.min_ratio is None and self._last_entry < np.inf
        for fit in map(self._fitter(self._cases.reweighted(train)), alphas):
            log_likelihood = held.expect(fit.model).log_likelihood
            yield -log_likelihood * test.sum(), fit.model.n_edges
            if is_lengthened and fit.model.solution.inflations.max() > _MOST_INFLATION:
                return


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
