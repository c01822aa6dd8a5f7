"""Ising structure from a graphical lasso (Banerjee, El Ghaoui & d'Aspremont 2008)."""

from collections.abc import Iterator

import numpy as np

from ..._utils.edges import node_sums, symmetric_matrix, with_loops
from ..._utils.options import or_default
from ..._utils.types import Floats, Ints
from ..._utils.wide import is_wide
from ...models import BinaryModel
from .._gaussian import GlassoSolver
from .._lbfgs import Minimum
from .._learner import Fit
from ._data import BinaryData
from ._penalised import IsingPath
from ._sparse_logdet import SparseLogdet

# Uniform noise of unit width makes a 0/1 variable continuous, with the same entropy.
_NOISE_VARIANCE = 1 / 12
_SPARSE_TOL = 1e-6


def _dense_path(
    data: BinaryData, edges: Ints, alphas: Floats, tol: float | None
) -> Iterator[Minimum]:
    """Yield each precision's entries on the edges, and then its diagonal."""
    p = data.n_nodes
    S = data.covariance() + _NOISE_VARIANCE * np.eye(p)
    factors = symmetric_matrix(edges, np.sqrt(data.inverse_coverage(edges)), p)
    cells = tuple(with_loops(edges, p).T)
    solver = GlassoSolver()
    for alpha in alphas:
        found = solver.solve(S, np.where(factors > 0, alpha * factors, np.inf), tol=tol)
        yield Minimum(found.precision[cells], np.nan, found.n_iter, found.problem)


def _sparse_path(
    data: BinaryData, edges: Ints, alphas: Floats, tol: float | None
) -> Iterator[Minimum]:
    """Yield the same, without a matrix of all pairs."""
    variances = data.means * (1 - data.means) + _NOISE_VARIANCE
    solver = SparseLogdet(edges, np.append(data.pair_covariances(edges), variances))
    factors = np.sqrt(data.inverse_coverage(edges))
    for alpha in alphas:
        yield solver.solve(alpha * factors, or_default(tol, _SPARSE_TOL))


class LogdetPath(IsingPath):
    """The weights are too small at any n; trust the graph more than the values."""

    def fits(
        self, data: BinaryData, edges: Ints, alphas: Floats
    ) -> Iterator[Fit[BinaryModel]]:
        path = _sparse_path if is_wide(edges, data.n_nodes) else _dense_path
        for found in path(data, edges, alphas, self.settings.tol):
            # Expand -(x - m)'K(x - m) / 2, in which x_i^2 = x_i.
            entries, diagonal = np.split(found.x, [len(edges)])
            kept = edges[entries != 0]
            weights = -entries[entries != 0]
            pulls = weights[:, None] * data.means[kept[:, ::-1]]
            biases = diagonal * (data.means - 0.5) - node_sums(
                kept, pulls, data.n_nodes
            )
            model = BinaryModel.from_edges(kept, weights, biases, names=data.names)
            yield Fit(model, found.n_iter, found.problem)
