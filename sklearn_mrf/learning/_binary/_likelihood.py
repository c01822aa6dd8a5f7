"""Exact maximum likelihood, on the junction tree."""

import numpy as np

from ..._kernels.hidden_cells import RowSolver
from ..._kernels.junction_tree import JunctionTree
from ..._utils.edges import neighbourhoods
from ..._utils.types import Floats, Ints
from ...inference._binary._junction_tree import (
    MAX_MEMORY,
    compile_tree,
    moments,
    require_fit,
)
from ...inference._binary._rows import solve_in_parts
from ...models import BinaryModel
from .._fit import Fit
from ._data import BinaryData
from ._optimise import MAX_ITER, TOL, Loss, minimise

_WAY_OUT = "Use method='pl', pass a sparser graph, or raise max_memory."


def learning_tree(
    edges: Ints, n_nodes: int, max_memory: float, way_out: str = _WAY_OUT
) -> JunctionTree:
    """Return the graph's junction tree, or an error that points to another learner."""
    tree = compile_tree(neighbourhoods(edges, n_nodes), max_memory)
    return require_fit(tree, max_memory, way_out)


def expected_statistics(
    model: BinaryModel, data: BinaryData, n_jobs: int | None = None
) -> tuple[float, Floats, Floats]:
    """Return the mean log mass, and the edge and node means given the seen cells."""

    def job(solver: RowSolver, part: slice) -> Floats:
        rows, frequencies = data.rows[part], data.frequencies[part]
        means, pairs = np.empty(rows.shape), np.zeros(len(model.edges))
        log_mass = solver.expect(rows, means, frequencies, pairs)
        return np.concatenate([[frequencies @ log_mass], pairs, frequencies @ means])

    parts = solve_in_parts(model, data.rows, job, max_entries=2.0**31, n_jobs=n_jobs)
    sums = np.sum(list(parts), axis=0) / data.total
    return float(sums[0]), sums[1 : 1 + len(model.edges)], sums[1 + len(model.edges) :]


def likelihood_loss(
    data: BinaryData, edges: Ints, max_memory: float, n_jobs: int | None
) -> Loss:
    """Return the mean negative log-likelihood of the observed cells."""
    tree = learning_tree(edges, data.n_nodes, max_memory)
    if data.complete:
        pair_means = data.pair_means(edges)
    else:
        data = data.collapsed()
        blank = BinaryModel.from_edges(
            edges, np.zeros(len(edges)), np.zeros(data.n_nodes)
        )

    def loss(weights: Floats, biases: Floats) -> tuple[float, Floats, Floats]:
        log_z, model_nodes, model_pairs = moments(tree, weights, biases, n_jobs)
        if data.complete:
            pairs, nodes = pair_means, data.means
            mass = float(weights @ pairs + biases @ nodes)
        else:
            mass, pairs, nodes = expected_statistics(
                blank._with(weights, biases), data, n_jobs
            )
        return log_z - mass, model_pairs - pairs, model_nodes - nodes

    return loss


def maximum_likelihood(
    data: BinaryData,
    edges: Ints,
    *,
    l2: float = 0.0,
    l1: float | Floats = 0.0,
    positive: bool = False,
    start: BinaryModel | None = None,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    max_memory: float = MAX_MEMORY,
    n_jobs: int | None = None,
) -> Fit[BinaryModel]:
    """With missing cells, this climbs straight to the point that EM converges to."""
    loss = likelihood_loss(data, edges, max_memory, n_jobs)
    return minimise(
        loss,
        data,
        edges,
        l2=l2,
        l1=l1,
        positive=positive,
        start=start,
        max_iter=max_iter,
        tol=tol,
    )
