"""Mixed models of known graphs, with a sampler that shares no code with the library."""

from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from scipy import linalg

from sklearn_mrf import MixedModel

#: The kinds of column, in turn, as the chances of their levels.
COLUMNS = [
    ("continuous", None),
    ("binary", [0.6, 0.4]),
    ("nominal", [0.4, 0.3, 0.2, 0.1]),
    ("continuous", None),
    ("ordinal", [0.1, 0.25, 0.3, 0.25, 0.1]),
    ("nominal", [0.6, 0.37, 0.03]),
    ("continuous", None),
    ("binary", [0.88, 0.12]),
]
SWEEPS = 40
SCALINGS = 500
#: No mixture of the standardised features is coupled to the others more strongly.
STRONGEST = 0.7


class Truth(NamedTuple):
    """A pairwise model, whose features have unit variance under its own terms alone."""

    columns: list
    #: For each discrete node, a row of features a level.
    features: list
    #: ``blocks[i][j]`` holds the weights between the features of two neighbours.
    blocks: list

    @property
    def adjacency(self):
        nodes = range(len(self.columns))
        return np.array([[j in row for j in nodes] for row in self.blocks])

    def _features(self, X, node):
        table = self.features[node]
        return X[:, [node]] if table is None else table[X[:, node].astype(int)]

    def field(self, X, node):
        """Return what the neighbours add to a node's natural parameters."""
        table = self.features[node]
        field = np.zeros((len(X), 1 if table is None else table.shape[1]))
        for other, block in self.blocks[node].items():
            field += self._features(X, other) @ block.T
        return field

    def chances(self, X, node):
        """Return the chances of a discrete node's levels, given the other cells."""
        odds = self.columns[node][1] * np.exp(
            self.field(X, node) @ self.features[node].T
        )
        return odds / odds.sum(axis=1, keepdims=True)

    def draw(self, n, rng):
        """Return the ends of n Gibbs chains."""
        X = np.zeros((n, len(self.columns)), order="F")
        for _ in range(SWEEPS):
            for node, table in enumerate(self.features):
                if table is None:
                    X[:, node] = self.field(X, node)[:, 0] + rng.normal(size=n)
                else:
                    bounds = self.chances(X, node).cumsum(axis=1)[:, :-1]
                    X[:, node] = (rng.random((n, 1)) > bounds).sum(axis=1)
        return X

    def sizes(self, X):
        """Return the edges on the scale of a partial correlation, given many rows."""
        roots = []
        for node, table in enumerate(self.features):
            if table is None:
                roots.append(np.ones((1, 1)))
                continue
            means = self.chances(X, node) @ table
            design = np.column_stack([np.ones(len(X)), self.field(X, node)])
            line = design @ np.linalg.lstsq(design, means, rcond=None)[0]
            residuals = self._features(X, node) - line
            roots.append(linalg.cholesky(residuals.T @ residuals / len(X)))
        sizes = np.zeros((len(roots), len(roots)))
        for i, row in enumerate(self.blocks):
            for j, block in row.items():
                cells = roots[i] @ block @ roots[j].T
                sizes[i, j] = cells.item() if cells.size == 1 else np.linalg.norm(cells)
                if self.features[i] is not None and self.features[j] is not None:
                    size = self._discrete_size(X, i, j, abs(sizes[i, j]))
                    sizes[i, j] = np.copysign(size, sizes[i, j])
        return sizes

    def _partial_correlation(self, X, i, j):
        others = sorted({*self.blocks[i], *self.blocks[j]} - {i, j})
        Z = np.hstack([np.ones((len(X), 1)), *(self._features(X, k) for k in others)])
        ends = self._features(X, i), self._features(X, j)
        f, g = (linalg.orth(Y - Z @ np.linalg.lstsq(Z, Y)[0]) for Y in ends)
        return np.linalg.norm(f.T @ g)

    def _discrete_size(self, X, i, j, size):
        """Return the size of two discrete nodes, given that of their scaled block."""
        f, g, block = self.features[i], self.features[j], self.blocks[i][j]
        p, q = (self.chances(X, node).mean(axis=0) for node in (i, j))
        joint = np.exp(f @ block @ g.T)
        for _ in range(SCALINGS):
            joint *= (p / joint.sum(axis=1))[:, None]
            joint *= q / joint.sum(axis=0)
        f, g = f - p @ f, g - q @ g
        first, cross, second = f.T * p @ f, f.T @ joint @ g, g.T * q @ g
        squares = np.linalg.solve(first, cross) @ np.linalg.solve(second, cross.T)
        left = _residual(first, cross @ block.T, block @ second @ block.T)
        right = _residual(second, cross.T @ block, block.T @ first @ block)
        alone = np.sqrt(np.trace(left @ block @ right @ block.T))
        correlation = np.sqrt(np.trace(squares))
        weak = size * correlation / max(alone, size)
        way = np.clip((correlation - 0.3) / 0.3, 0, 1)
        return weak + way**2 * (3 - 2 * way) * (
            self._partial_correlation(X, i, j) - weak
        )

    def frame(self, X):
        """Return rows, which may have gaps, with a categorical for a discrete node."""
        table = pd.DataFrame(X)
        for node, (kind, chances) in enumerate(self.columns):
            if chances is not None:
                codes = np.nan_to_num(X[:, node], nan=-1).astype(int)
                levels = range(len(chances))
                table[node] = pd.Categorical.from_codes(
                    codes, levels, kind == "ordinal"
                )
        return table


def _residual(own, cross, other):
    """Return the covariance that a regression leaves."""
    return own - cross @ np.linalg.pinv(other, 1e-10) @ cross.T


def _standard_features(kind, chances):
    if chances is None:
        return None
    k = len(chances)
    table = np.eye(k)[:, 1:] if kind == "nominal" else np.arange(k)[:, None]
    table = table - np.dot(chances, table)
    return table @ np.linalg.inv(linalg.cholesky((table.T * chances) @ table))


def made_up(graph, size=0.3):
    """Return a model on a graph, with blocks of about this size if it bears them."""
    rng = np.random.default_rng(0)
    columns = [COLUMNS[node % len(COLUMNS)] for node in range(len(graph))]
    features = [_standard_features(*column) for column in columns]
    # A rare level takes a small part in an edge, or it would not stay rare.
    mixtures = [
        np.ones((1, 1)) if table is None else table.T * chances
        for table, (_, chances) in zip(features, columns, strict=True)
    ]
    sizes = np.triu(nx.to_numpy_array(graph))
    sizes *= size * rng.uniform(0.6, 1, sizes.shape)
    sizes /= max(np.linalg.eigvalsh(sizes + sizes.T)[-1] / STRONGEST, 1)
    blocks = [{} for _ in columns]
    for i, j in zip(*sizes.nonzero(), strict=True):
        table = rng.normal(size=(mixtures[i].shape[1], mixtures[j].shape[1]))
        block = mixtures[i] @ table @ mixtures[j].T
        blocks[i][j] = block * sizes[i, j] / np.linalg.norm(block)
        blocks[j][i] = blocks[i][j].T
    return Truth(columns, features, blocks)


def truths():
    """Return each truth, by name."""
    return {
        "chain": made_up(nx.path_graph(24), 0.4),
        "hubs": made_up(nx.disjoint_union_all([nx.star_graph(6)] * 4)),
        "random": made_up(nx.gnm_random_graph(32, 48, 0)),
        "noise": made_up(nx.empty_graph(24)),
    }


def triangle(kinds, couplings):
    """Return a model of three discrete columns, whose like levels go together."""
    levels = {"binary": 2, "nominal": 3, "ordinal": 4}
    scores = [np.linspace(-1, 1, levels[kind]) for kind in kinds]
    tables = {
        (i, j): coupling * np.outer(scores[i], scores[j])
        for (i, j), coupling in zip([(0, 1), (0, 2), (1, 2)], couplings, strict=True)
    }
    own = [0.2 * (-1) ** node * line for node, line in enumerate(scores)]
    return MixedModel.from_tables(own, tables, kinds=kinds)


def animals(n, rng):
    """Return a species and a sex, and measurements that nearly tell the species."""
    species, sex = rng.integers([3, 2], size=(n, 2)).T
    means = np.array([[0, 0, 0], [4.5, 0, 1], [4, -4, 5]])
    sizes = means[species] + np.outer(sex, [1.5, 1.5, 1]) + rng.normal(size=(n, 3))
    return np.column_stack([species, sex, sizes])
