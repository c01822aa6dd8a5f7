"""Maximum likelihood on a known graph, in closed form as far as that goes.

If a node's neighbours are all linked to each other, the likelihood splits into its
regression on them, and the likelihood of the graph without it. Peeling
such nodes off solves a tree or any chordal graph. Only the core that is left needs
iterations, whose cost is the square of its size.
"""

from typing import NamedTuple

import numpy as np

from ..._utils.types import Bools, Floats, Ints
from ._solver import SINGULAR, GlassoSolver, NoSolutionError, Solution

# A larger neighbourhood is left to the core, which solves a complete graph at once.
_MOST_NEIGHBOURS = 16


class _Peeled(NamedTuple):
    """A node, and the neighbours that it had when it was peeled off."""

    node: int
    parents: Ints


def _peel(graph: Bools) -> list[_Peeled]:
    """Return the nodes that can be peeled off, in order."""
    graph = graph.copy()
    np.fill_diagonal(graph, False)
    degrees = graph.sum(axis=1)
    is_left = np.ones(len(graph), dtype=bool)
    waiting = np.flatnonzero(degrees <= _MOST_NEIGHBOURS).tolist()
    peeled = []
    while waiting:
        node = waiting.pop()
        if not is_left[node] or degrees[node] > _MOST_NEIGHBOURS:
            continue
        parents = np.flatnonzero(graph[node] & is_left)
        d = len(parents)
        if d < 2 or graph[parents[:, None], parents].sum() == d * (d - 1):
            peeled.append(_Peeled(node, parents))
            is_left[node] = False
            degrees[parents] -= 1
            waiting += parents.tolist()
    return peeled


class KnownGraphSolver:
    """Solves a sequence of problems on one graph, each from the last one's solution."""

    def __init__(self, graph: Bools) -> None:
        self._peeled = _peel(graph)
        in_core = np.ones(len(graph), dtype=bool)
        in_core[[step.node for step in self._peeled]] = False
        self._core = np.ix_(in_core, in_core)
        self._penalty = np.where(graph[self._core], 0, np.inf)
        self._solver = GlassoSolver()

    def solve(self, S: Floats, tol: float | None, max_iter: int | None) -> Solution:
        """Return the precision whose inverse equals S on the graph and the diagonal."""
        core = self._solver.solve(
            S[self._core], self._penalty, tol=tol, max_iter=max_iter
        )
        if not self._peeled:
            return core
        K = np.zeros_like(S)
        W = np.zeros_like(S)
        K[self._core] = core.precision
        W[self._core] = core.covariance
        log_det = core.log_det
        for node, parents in reversed(self._peeled):
            slopes, variance = _regression(S, node, parents)
            # The node adds (x - slopes . parents)^2 / variance to x'Kx.
            family = np.append(parents, node)
            contrast = np.append(-slopes, 1)
            K[family[:, None], family] += np.outer(contrast, contrast) / variance
            log_det -= np.log(variance)
            W[node] = slopes @ W[parents]
            W[node, node] = slopes @ W[node, parents] + variance
            W[:, node] = W[node]
        return core._replace(precision=K, covariance=W, log_det=float(log_det))


def _regression(S: Floats, node: int, parents: Ints) -> tuple[Floats, float]:
    """Return a node's slopes on its parents, and the variance that they leave."""
    slopes = np.linalg.solve(S[parents[:, None], parents], S[node, parents])
    variance = S[node, node] - slopes @ S[node, parents]
    if not variance > SINGULAR * S[node, node]:
        raise NoSolutionError
    return slopes, variance
