"""Maximum likelihood on a known graph, in closed form as far as that goes.

If a node's neighbours are all linked to each other, the likelihood splits into its
regression on them, and the likelihood of the graph without it. Peeling
such nodes off solves a tree or any chordal graph. Only the core that is left needs
iterations, whose cost is the square of its size.
"""

import numpy as np

from ..._kernels.known_graph import Completion, peel, put_back
from ..._utils.options import or_default
from ..._utils.types import Bools, Floats
from .._learner import Fit
from ._data import Data, Normal
from ._solver import SINGULAR, GlassoSolver, NoSolutionError, Solution

# A larger neighbourhood is left to the core, which solves a complete graph at once.
_MOST_PARENTS = 16
# Past this size, the graphical lasso's batched sweeps and sparse inverse are faster.
_MOST_COMPLETED = 300
# A core that needs more sweeps is all but singular, and needs that solver's starts.
_MOST_SWEEPS = 100
_LOOSEST_TOL = 1e-4


class _CoreSolver:
    """Iterates on a graph: by plain regressions, or failing that as a lasso would."""

    def __init__(self, graph: Bools) -> None:
        self._graph = graph
        self._lasso = GlassoSolver()
        self._last: Floats | None = None
        self._completion = None
        if 0 < len(graph) <= _MOST_COMPLETED:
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
        return self._lasso.solve(S, penalty, tol=tol, max_iter=max_iter)


class KnownGraphSolver:
    """Solves a sequence of problems on one graph, each from the last one's solution."""

    def __init__(self, graph: Bools) -> None:
        self._graph = np.ascontiguousarray(graph)
        self._peeled, in_core = peel(self._graph, _MOST_PARENTS)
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
