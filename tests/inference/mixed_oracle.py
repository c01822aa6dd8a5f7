"""Random mixed models, and their answers by enumeration and quadrature."""

from itertools import combinations, product

import numpy as np
from scipy.special import logsumexp

from sklearn_mrf import MixedModel

# The trapezoid rule is exact to rounding for normal densities on a grid this fine.
GRID, SPACING = np.linspace(-12, 12, 49, retstep=True)


def random_model(rng, n_levels, density=0.6, zeros=0.0, scale=1.0):
    """Return a model in which at least one state is allowed."""
    widths = np.maximum(n_levels, 1)
    allowed = rng.integers(widths)
    unary = [rng.normal(size=k) * scale if k else rng.normal() / 2 for k in n_levels]
    pairwise = {}
    for i, j in combinations(range(len(n_levels)), 2):
        if rng.random() > density:
            continue
        table = rng.uniform(-1, 1, (widths[i], widths[j]))
        if n_levels[i] and n_levels[j]:
            forbidden = rng.random(table.shape) < zeros
            forbidden[allowed[i], allowed[j]] = False
            table = np.where(forbidden, -np.inf, table * scale)
        else:
            table /= np.sqrt(len(n_levels))
        pairwise[i, j] = table
    precisions = [0 if k else rng.uniform(1.5, 2) for k in n_levels]
    return MixedModel.from_tables(unary, pairwise, precisions=precisions, offset=0.3)


class Enumerated:
    """Every state that agrees with the evidence, continuous nodes being on a grid."""

    def __init__(self, model, values=None):
        values = np.full(model.n_nodes, np.nan) if values is None else values
        axes = [
            [value] if not np.isnan(value) else np.arange(k) if k else GRID
            for value, k in zip(values, model.n_levels, strict=True)
        ]
        self.model = model
        self.states = np.array(list(product(*axes)), dtype=float)
        self.scores = model.log_potential(self.states)
        volume = np.log(SPACING) * (np.isnan(values) & (model.n_levels == 0)).sum()
        self.log_z = logsumexp(self.scores) + volume
        if self.log_z > -np.inf:
            self.chances = np.exp(self.scores + volume - self.log_z)
            seen = self.chances > 0
            self.entropy = self.log_z - self.chances[seen] @ self.scores[seen]

    def features(self, node):
        column = self.states[:, [node]]
        k = self.model.n_levels[node]
        return (column == np.arange(k)).astype(float) if k else column

    def mean(self, node):
        return self.chances @ self.features(node)

    def variance(self, node):
        return self.chances @ (self.states[:, node] - self.mean(node)) ** 2

    def pair(self, i, j):
        return (self.features(i).T * self.chances) @ self.features(j)
