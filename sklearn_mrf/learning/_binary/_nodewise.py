"""Nodewise l1-penalised logistic regression, with IsingFit's choice of penalties.

After Ravikumar, Wainwright & Lafferty (2010) and van Borkulo et al. (2014).
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ..._kernels.nodewise import Regression
from ..._utils.edges import neighbourhoods
from ..._utils.messages import list_nodes
from ..._utils.options import or_default
from ..._utils.parallel import blas_threads, thread_map
from ..._utils.progress import progress
from ..._utils.types import Floats, Ints, Names
from ...models import BinaryModel
from .._learner import Fit
from .._selection import PATH_ENDED, Candidate, edge_cost, least_ebic, penalty_grid
from .._settings import PathSettings
from ._conditionals import padded_shares, with_constant
from ._data import BinaryData
from ._penalised import IsingPath

_TOL = 1e-6
_STALLED = "A node's regression did not converge. Raise alpha or tol."
# Below this share of ones, a list of them is quicker to sum over than a bit string.
_RARE_SHARE = 0.15

# glmnet's path: its length, its end with more rows than predictors, and with fewer.
_N_ALPHAS = 100
_MIN_RATIO = 1e-4
_WIDE_MIN_RATIO = 0.01
# glmnet ends a path of at least this length once the share of deviance explained
_LEAST_STEPS = 5
# grows by less than this,
_STALLED_GAIN = 1e-5
# or leaves less than this.
_SATURATED_SHARE = 1e-3

# The Newton estimate is only second-order, so leave room for its error.
_NEWTON_MARGIN = 1.5
# Variables that gain under this share of their cost leave none worth entering.
_UNPROFITABLE_SHARE = 0.8


class _Node(NamedTuple):
    """One node's regression."""

    #: The candidates' slopes, then the intercept of the centred columns.
    coefficients: Floats
    converged: bool
    alpha: float
    #: The penalty, EBIC and number of neighbours at each point that was tried.
    path: Floats


def _rare_ones(data: BinaryData) -> tuple[Ints, NDArray[np.int32]]:
    """Return where each column's list starts, and the rows where rare ones are on."""
    n_ones = np.count_nonzero(data.rows, axis=0)
    is_rare = n_ones < _RARE_SHARE * len(data.rows)
    starts = np.concatenate([[0], np.cumsum(n_ones * is_rare)]).astype(np.int64)
    ones = np.empty(starts[-1], dtype=np.int32)
    for j in np.flatnonzero(is_rare):
        ones[starts[j] : starts[j + 1]] = np.flatnonzero(data.rows[:, j] == 1)
    return starts, ones


class _Regressions:
    """The shared inputs of every node's regression."""

    def __init__(
        self, data: BinaryData, edges: Ints, settings: PathSettings, standardise: bool
    ) -> None:
        p = data.n_nodes
        self.data = data
        self.edges = edges
        self.settings = settings
        self.arcs = neighbourhoods(edges, p)
        self._inverse_coverage = data.inverse_coverage(edges)
        self._bits = with_constant(data.bits)
        self._means = np.append(data.means, 1)
        self._shares = padded_shares(data)
        self._ones = _rare_ones(data)
        # A standardised slope is the raw one times its column's spread.
        spreads = np.sqrt(data.means * (1 - data.means))
        self._factors = spreads if standardise else np.ones(p)

    def _arcs_of(self, node: int) -> slice:
        return slice(self.arcs.starts[node], self.arcs.starts[node + 1])

    def inverse_coverage(self, node: int) -> Floats:
        """Return that of a node's pair with each of its candidates."""
        return self._inverse_coverage[self.arcs.edge_of[self._arcs_of(node)]]

    def start(self, node: int, beta: Floats | None = None) -> tuple[Regression, float]:
        """Return a node's solver, and the penalty that leaves it no neighbour."""
        candidates = self.arcs.neighbours[self._arcs_of(node)]
        columns = np.append(candidates, np.array([self.data.n_nodes, node], np.int32))
        factors = self._factors[candidates] * np.sqrt(
            self.inverse_coverage(node).clip(1)
        )
        tol = or_default(self.settings.tol, _TOL)
        table = (self._bits, self._shares, len(self.data.rows), *self._ones)
        solver = Regression(*table, columns, self._means[columns], factors, tol)
        return solver, solver.start(beta)

    def each(self, regress: Callable[[int], _Node]) -> list[_Node]:
        """Return every node's regression."""
        nodes = range(self.data.n_nodes)
        with blas_threads(1):
            fits = thread_map(regress, nodes, self.settings.n_jobs)
            return list(progress(fits, "Regressions", len(nodes)))

    def combine(self, nodes: list[_Node]) -> Fit[BinaryModel]:
        """Average each pair's coefficients, and keep each field at the means."""
        slopes = np.concatenate([node.coefficients[:-1] for node in nodes])
        centred = np.array([node.coefficients[-1] for node in nodes])
        starts, candidates, edge_of = self.arcs
        matrix = sparse.csr_array((slopes, candidates, starts), (len(nodes),) * 2)
        # An edge's two arcs are neighbours once the arcs are sorted by edge.
        ends = slopes[np.argsort(edge_of, kind="stable")].reshape(-1, 2).T
        kept = ends.all(axis=0) if self.settings.rule == "and" else ends.any(axis=0)
        weights = ends.mean(axis=0)[kept]
        names = self.data.names
        model = BinaryModel.from_edges(self.edges[kept], weights, centred, names=names)
        return Fit(
            model._with(weights, centred - model.weights @ self.data.means),
            problem=None if all(node.converged for node in nodes) else _STALLED,
            intercepts=centred - matrix @ self.data.means,
        )


def nodewise_fits(
    data: BinaryData, edges: Ints, alphas: Floats, settings: PathSettings
) -> Iterator[Fit[BinaryModel]]:
    """Yield the fit at each unstandardised penalty, shared by all nodes."""
    regressions = _Regressions(data, edges, settings, standardise=False)
    starts: list[Floats | None] = [None] * data.n_nodes
    for alpha in alphas:

        def regress(node: int, alpha: float = alpha) -> _Node:
            solver, _ = regressions.start(node, starts[node])
            solver.solve(alpha)
            starts[node] = solver.coefficients
            return _Node(solver.coefficients, solver.converged, alpha, np.empty(0))

        yield regressions.combine(regressions.each(regress))


def nodewise_ebic(
    data: BinaryData, edges: Ints, settings: PathSettings
) -> Fit[BinaryModel]:
    """Give each node the standardised penalty of its own least EBIC."""
    regressions = _Regressions(data, edges, settings, standardise=True)
    n_predictors = data.n_nodes - 1
    cost = edge_cost(data.total, n_predictors, settings.gamma)
    min_ratio = _WIDE_MIN_RATIO if data.total < n_predictors else _MIN_RATIO
    n_alphas = or_default(settings.n_alphas, _N_ALPHAS)
    ratios = penalty_grid(1.0, n_alphas, or_default(settings.min_ratio, min_ratio))

    nodes = regressions.each(lambda node: _best_of(regressions, node, ratios, cost))
    return replace(
        regressions.combine(nodes),
        flaw=_flaw_of_choices(regressions, nodes, n_alphas),
        alpha=np.array([node.alpha for node in nodes]),
        path=_path_table(nodes, data.names),
    )


def _path_table(nodes: list[_Node], names: Names) -> pd.DataFrame:
    labels = pd.Series(list(names or range(len(nodes))))
    alphas, scores, n_edges = np.concatenate([node.path for node in nodes]).T
    table = pd.DataFrame(
        {"alpha": alphas, "score": scores, "n_edges": n_edges.astype(int)}
    )
    table.insert(0, "node", labels.array.repeat([len(node.path) for node in nodes]))
    return table


def _flaw_of_choices(
    regressions: _Regressions, nodes: list[_Node], n_alphas: int
) -> str | None:
    """Name the nodes that chose their path's last penalty, with neighbours to come."""
    n_allowed = np.diff(regressions.arcs.starts)
    ended = []
    for number, node in enumerate(nodes):
        alpha, _, n_neighbours = node.path[-1]
        chose_last = len(node.path) == n_alphas and node.alpha == alpha
        if chose_last and n_neighbours < n_allowed[number]:
            ended.append(number)
    if not ended:
        return None
    columns = list_nodes(np.array(ended), regressions.data.names)
    return PATH_ENDED.format(f"the path of column {columns}")


def _best_of(
    regressions: _Regressions, node: int, ratios: Floats, cost: float
) -> _Node:
    """Walk one node's path. Ties go to the larger penalty, as in IsingFit."""
    solver, largest = regressions.start(node)
    alphas = (largest * ratios).tolist()
    n = regressions.data.total
    losses: list[float] = []

    def candidates() -> Iterator[Candidate[Floats]]:
        for alpha in alphas:
            loss, n_neighbours = solver.solve(alpha)
            losses.append(loss)
            coefficients = solver.coefficients
            n_charged: float = n_neighbours
            if regressions.data.coverage is not None:
                n_charged = regressions.inverse_coverage(node) @ (
                    coefficients[:-1] != 0
                )
            yield Candidate(coefficients, 2 * n * loss, n_neighbours, n_charged)

    def is_past_best(scores: list[float], latest: Candidate[Floats]) -> bool:
        excess = scores[-1] - min(scores)
        return _saturated(losses) or _hopeless(
            solver, excess, latest.n_charged, n, cost
        )

    best = least_ebic(candidates(), cost, is_past_best, first_of_ties=True)
    path = np.column_stack([alphas[: len(best.scores)], best.scores, best.n_edges])
    return _Node(best.fit, solver.converged, alphas[best.place], path)


def _saturated(losses: list[float]) -> bool:
    """glmnet's rule: the share of deviance explained has stalled, or is nearly 1."""
    if len(losses) < _LEAST_STEPS:
        return False
    stalled = losses[-2] - losses[-1] < _STALLED_GAIN * losses[0]
    return stalled or losses[-1] < _SATURATED_SHARE * losses[0]


def _hopeless(
    solver: Regression, excess: float, n_charged: float, n: float, cost: float
) -> bool:
    """Whether no smaller penalty can win back EBIC's ``excess`` over its best value.

    Removing all shrinkage must not do so, even with a variable dropped, and it must
    gain well under ``cost`` a variable, so that those still to enter cannot pay either.
    """
    if excess <= cost:
        return False
    recoverable_deviance = _NEWTON_MARGIN * 2 * n * solver.shrinkage()
    unprofitable = recoverable_deviance < _UNPROFITABLE_SHARE * cost * n_charged
    return bool(excess > recoverable_deviance + cost and unprofitable)


class NodewisePath(IsingPath):
    """The regressions, with one penalty for all or, under EBIC, one a node."""

    def fits(
        self, data: BinaryData, edges: Ints, alphas: Floats
    ) -> Iterator[Fit[BinaryModel]]:
        return nodewise_fits(data, edges, alphas, self.settings)

    def by_ebic(self) -> Fit[BinaryModel]:
        return nodewise_ebic(self.data, self.edges, self.settings)
