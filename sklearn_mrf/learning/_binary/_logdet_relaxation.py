"""Ising structure from a graphical lasso (Banerjee, El Ghaoui & d'Aspremont 2008)."""

from collections.abc import Iterator

import numpy as np

from ..._utils.edges import symmetric_matrix
from ..._utils.types import Floats, Ints
from ...models import BinaryModel
from .._gaussian import GlassoSolver
from .._learner import Fit
from ._data import BinaryData
from ._penalised import IsingPath

# Uniform noise of unit width makes a 0/1 variable continuous, with the same entropy.
_NOISE_VARIANCE = 1 / 12


class LogdetPath(IsingPath):
    """The weights are too small at any n; trust the graph more than the values."""

    def fits(
        self, data: BinaryData, edges: Ints, alphas: Floats
    ) -> Iterator[Fit[BinaryModel]]:
        p = data.n_nodes
        S = data.covariance() + _NOISE_VARIANCE * np.eye(p)
        factors = symmetric_matrix(edges, np.sqrt(data.inverse_coverage(edges)), p)
        solver = GlassoSolver()
        for alpha in alphas:
            penalties = np.where(factors > 0, alpha * factors, np.inf)
            solution = solver.solve(S, penalties, tol=self.settings.tol)
            # Expand -(x - m)'K(x - m) / 2, in which x_i^2 = x_i.
            K = solution.precision
            kept = edges[K[tuple(edges.T)] != 0]
            weights = -K[tuple(kept.T)]
            biases = K @ data.means - K.diagonal() / 2
            model = BinaryModel.from_edges(kept, weights, biases, names=data.names)
            yield Fit(model, solution.n_iter, solution.problem)
