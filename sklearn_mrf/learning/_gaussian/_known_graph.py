"""Maximum likelihood on a known graph, in closed form as far as that goes.

If a node's neighbours are all linked to each other, the likelihood splits into its
regression on them, and the likelihood of the graph without it. Peeling
such nodes off solves a tree or any chordal graph. Only the core that is left needs
iterations, whose cost is the square of its size.
"""

from contextlib import suppress

import numpy as np

from ..._kernels.known_graph import Completion, peel, put_back
from ..._utils.options import or_default
from ..._utils.types import Bools, Floats
from .._learner import Fit
from ._data import Data, Normal
from ._newton import newton_fit
from ._solver import (
    MAX_ITER,
    SINGULAR,
    GlassoSolver,
    NoSolutionError,
    Solution,
    inverse,
    relative_tol,
)

# A larger clique that is left at the end is inverted at once.
_LARGEST_CLIQUE = 17
# Past this size, the graphical lasso's batched sweeps and sparse inverse are faster.
_MOST_COMPLETED = 300
# A core that needs more sweeps is all but singular, and needs that solver's starts.
_MOST_SWEEPS = 100
_LOOSEST_TOL = 1e-4
# Newton's method takes up to so many edges and nodes, whose Hessian is 400 MB.
_MOST_NEWTON_CELLS = 7000
# It takes over after as many sweeps as this many of its steps would cost,
_NEWTON_STEPS = 6
# but no fewer than these.
_LEAST_SWEEPS = 200


def _patience(graph: Bools) -> float:
    """Return the number of sweeps after which Newton's method is the better bet."""
    p = len(graph)
    n_cells = (np.count_nonzero(graph) + p) / 2
    if not 0 < n_cells <= _MOST_NEWTON_CELLS:
        return np.inf
    # Both are in the time of a sweep's multiply-add. LAPACK's own are far quicker.
    sweep = p * (2 * n_cells + 4 * p)
    step = 20 * n_cells**2 + n_cells**3 / 30
    return max(_NEWTON_STEPS * step // sweep, _LEAST_SWEEPS)


class _CoreSolver:
    """Iterates on a graph: by plain regressions, or failing that as a lasso would.

    Where those sweeps crawl too, Newton's method takes over for good.
    """

    def __init__(self, graph: Bools) -> None:
        self._graph = graph | np.eye(len(graph), dtype=bool)
        self._lasso = GlassoSolver()
        self._last: Floats | None = None
        self._newton_start: Floats | None = None
        self._completion = None
        if len(graph) <= _MOST_COMPLETED and not self._graph.all():
            self._completion = Completion(graph)

    def solve(self, S: Floats, tol: float | None, max_iter: int | None) -> Solution:
        if self._completion is not None:
            found = self._completion.solve(
                S,
                or_default(self._last, S),
                min(or_default(tol, np.inf), _LOOSEST_TOL),
                min(max_iter or _MOST_SWEEPS, _MOST_SWEEPS),
                SINGULAR,
            )
            if found is not None:
                solution = Solution(*found)
                self._last = solution.covariance
                return solution
            self._completion = None
        penalty = np.where(self._graph, 0, np.inf)
        patience = _patience(self._graph)
        n_sweeps = 0
        if self._newton_start is None and patience < (max_iter or MAX_ITER):
            # A singular start may need more sweeps than these to show a solution.
            with suppress(NoSolutionError):
                rough = self._lasso.solve(S, penalty, tol=tol, max_iter=int(patience))
                if rough.problem is None:
                    return rough
                self._newton_start = rough.precision
                n_sweeps = rough.n_iter
            # A definite S has a solution, even where the sweeps lose their way to it.
            if self._newton_start is None and inverse(S) is not None:
                self._newton_start = np.diag(1 / S.diagonal())
        if self._newton_start is not None:
            aim = relative_tol(or_default(tol, _LOOSEST_TOL), S.diagonal().max())
            finished = newton_fit(S, self._graph, self._newton_start, aim)
            self._newton_start = finished and finished.precision
            if finished is not None:
                return finished._replace(n_iter=n_sweeps + finished.n_iter)
        return self._lasso.solve(S, penalty, tol=tol, max_iter=max_iter)


class KnownGraphSolver:
    """Solves a sequence of problems on one graph, each from the last one's solution."""

    def __init__(self, graph: Bools) -> None:
        self._graph = np.ascontiguousarray(graph)
        self._peeled, in_core = peel(self._graph, _LARGEST_CLIQUE)
        core = in_core.nonzero()[0]
        self._core = (core[:, None], core) if len(self._peeled) else np.s_[:, :]
        self._solver = _CoreSolver(self._graph[self._core])

    def solve(self, S: Floats, tol: float | None, max_iter: int | None) -> Solution:
        """Return the precision whose inverse equals S on the graph and the diagonal."""
        S = np.ascontiguousarray(S)
        core = self._solver.solve(S[self._core], tol, max_iter)
        if not len(self._peeled):
            return core
        K = np.zeros(S.shape)
        W = np.zeros(S.shape)
        K[self._core] = core.precision
        W[self._core] = core.covariance
        log_det = core.log_det + put_back(S, self._graph, self._peeled, K, W, SINGULAR)
        if np.isnan(log_det):
            raise NoSolutionError
        return core._replace(precision=K, covariance=W, log_det=float(log_det))


def complete_fit(
    data: Data, graph: Bools, tol: float | None, max_iter: int | None
) -> Fit[Normal]:
    """Return the fit on a graph to a table without gaps, which needs no EM."""
    mean, S, _ = data.first_moments
    solution = KnownGraphSolver(graph).solve(S, tol, max_iter)
    normal = Normal(mean, solution)
    loss = -float(data.expect(normal).log_likelihood)
    return Fit(normal, solution.n_iter, solution.problem, loss=loss)
