"""Nodewise l1-penalised logistic regression, with IsingFit's choice of penalties.

After Ravikumar, Wainwright & Lafferty (2010) and van Borkulo et al. (2014).
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._kernels.nodewise import Regression
from ..._utils.edges import symmetric_matrix
from ..._utils.parallel import blas_threads, thread_map
from ..._utils.types import Floats, Ints
from ...models import BinaryModel
from .._fit import Fit
from .._selection import penalty_grid
from ._data import BinaryData

TOL = 1e-6
_STALLED = "A node's regression did not converge. Raise alpha or tol."


class _Node(NamedTuple):
    coefficients: Floats
    converged: bool
    alpha: float
    path: list[tuple[float, float, int]]


class _Regressions:
    """The shared inputs of every node's regression."""

    def __init__(
        self, data: BinaryData, edges: Ints, standardise: bool, tol: float
    ) -> None:
        self.data, self.edges, p = data, edges, data.n_nodes
        columns = np.ones((p + 1, len(data.rows)), dtype=np.int8)
        columns[:p] = data.rows.T
        #: Zero for a pair that may not be an edge.
        self.inflation = symmetric_matrix(edges, data.inflation(edges), p)
        self._factors = (
            np.sqrt(data.means * (1 - data.means)) if standardise else np.ones(p)
        )
        self._inputs, self._tol = (
            (columns, data.frequencies / data.total, data.means),
            tol,
        )

    def start(self, node: int, beta: Floats | None = None) -> tuple[Regression, float]:
        """Return a node's solver, and the penalty that leaves it no neighbour."""
        factors = self._factors * np.sqrt(self.inflation[node].clip(1))
        solver = Regression(*self._inputs, factors, self._tol)
        return solver, solver.start(
            node, (self.inflation[node] > 0).view(np.uint8), beta
        )

    def combine(self, nodes: list[_Node], rule: str) -> Fit[BinaryModel]:
        """Average each pair's coefficients, and keep each field at the means."""
        coefficients = np.array([node.coefficients for node in nodes])
        slopes, centred, means = (
            coefficients[:, :-1],
            coefficients[:, -1],
            self.data.means,
        )
        ends = np.array([slopes[tuple(self.edges.T)], slopes.T[tuple(self.edges.T)]])
        kept = ends.all(axis=0) if rule == "and" else ends.any(axis=0)
        edges, weights = self.edges[kept], ends.mean(axis=0)[kept]
        model = BinaryModel.from_edges(edges, weights, centred, names=self.data.names)
        return Fit(
            model._with(weights, centred - model.weights @ means),
            problem=None if all(node.converged for node in nodes) else _STALLED,
            intercepts=centred - slopes @ means,
        )


def nodewise_path(
    data: BinaryData,
    edges: Ints,
    alphas: Floats,
    *,
    rule: str = "and",
    tol: float = TOL,
    n_jobs: int | None = None,
) -> Iterator[Fit[BinaryModel]]:
    """Yield the fit at each unstandardised penalty, shared by all nodes."""
    regressions = _Regressions(data, edges, False, tol)
    starts: list[Floats | None] = [None] * data.n_nodes
    for alpha in alphas:

        def fit_node(i: int, alpha: float = alpha, starts: list = starts) -> _Node:
            solver, _ = regressions.start(i, starts[i])
            solver.solve(alpha)
            return _Node(solver.coefficients, solver.converged, alpha, [])

        with blas_threads(1):
            nodes = list(thread_map(fit_node, range(data.n_nodes), n_jobs))
        starts = [node.coefficients for node in nodes]
        yield regressions.combine(nodes, rule)


def nodewise_ebic(
    data: BinaryData,
    edges: Ints,
    *,
    gamma: float = 0.25,
    rule: str = "and",
    n_alphas: int = 100,
    min_ratio: float | None = None,
    tol: float = TOL,
    n_jobs: int | None = None,
    stop_early: bool = True,
) -> Fit[BinaryModel]:
    """Give each node the standardised penalty of its own least EBIC."""
    regressions, n, p = _Regressions(data, edges, True, tol), data.total, data.n_nodes
    cost = np.log(max(n, 1)) + 2 * gamma * np.log(max(p - 1, 1))
    ratio = min_ratio or (0.01 if n < p - 1 else 1e-4)
    grid = penalty_grid(1.0, n_alphas, ratio).tolist()

    def fit_node(i: int) -> _Node:
        solver, largest = regressions.start(i)
        least, losses, path = np.inf, [], []
        for step in grid:
            loss, size = solver.solve(largest * step)
            charged: float = size
            if data.coverage is not None:
                charged = regressions.inflation[i] @ (solver.coefficients[:-1] != 0)
            ebic = 2 * n * loss + cost * charged
            losses.append(loss)
            path.append((largest * step, ebic, size))
            if ebic < least - 1e-9:
                least, best, alpha = ebic, solver.coefficients, largest * step
            if _saturated(losses):
                break
            if (
                stop_early
                and ebic > least + cost
                and _hopeless(solver, ebic - least, charged, n, cost)
            ):
                break
        return _Node(best, solver.converged, alpha, path)

    with blas_threads(1):
        nodes = list(thread_map(fit_node, range(p), n_jobs))
    labels = data.names or range(p)
    rows = [(labels[i], *point) for i, node in enumerate(nodes) for point in node.path]
    return replace(
        regressions.combine(nodes, rule),
        alpha=np.array([node.alpha for node in nodes]),
        path=pd.DataFrame(rows, columns=["node", "alpha", "score", "n_edges"]),
    )


def _saturated(losses: list[float]) -> bool:
    """glmnet's rule: the share of deviance explained has stalled, or is nearly 1."""
    if len(losses) < 5:
        return False
    return losses[-2] - losses[-1] < 1e-5 * losses[0] or losses[-1] < 1e-3 * losses[0]


def _hopeless(
    solver: Regression, excess: float, size: float, n: float, cost: float
) -> bool:
    """Whether no smaller penalty can win back EBIC's ``excess`` over its best value.

    Removing all shrinkage must not do so, even with a variable dropped, and it must
    gain well under ``cost`` a variable, so that those still to enter cannot pay either.
    """
    gain = 1.5 * 2 * n * solver.shrinkage()
    return bool(excess > gain + cost and gain < 0.8 * cost * size)
