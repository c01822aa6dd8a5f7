"""Ising structure from a graphical lasso (Banerjee, El Ghaoui & d'Aspremont 2008)."""

from collections.abc import Iterator

import numpy as np

from ..._utils.edges import symmetric_matrix
from ..._utils.types import Floats, Ints
from ...models import BinaryModel
from .._fit import Fit
from .._gaussian._solver import GlassoSolver
from ._data import BinaryData


def logdet_path(
    data: BinaryData, edges: Ints, alphas: Floats, *, tol: float | None = None
) -> Iterator[Fit[BinaryModel]]:
    """The weights are too small at any n; trust the graph more than the values."""
    p = data.n_nodes
    S = data.covariance() + np.eye(p) / 12
    factors = symmetric_matrix(edges, np.sqrt(data.inflation(edges)), p)
    solver = GlassoSolver()
    for alpha in alphas:
        solution = solver.solve(
            S, np.where(factors > 0, alpha * factors, np.inf), tol=tol
        )
        K = solution.precision
        kept = edges[K[tuple(edges.T)] != 0]
        biases = K @ data.means - K.diagonal() / 2
        model = BinaryModel.from_edges(
            kept, -K[tuple(kept.T)], biases, names=data.names
        )
        yield Fit(model, solution.n_iter, solution.problem)
