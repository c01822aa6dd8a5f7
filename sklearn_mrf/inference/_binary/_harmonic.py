"""The harmonic solution on a graph, and the query that would most lower its risk.

After Zhu, Ghahramani & Lafferty (2003) and Zhu, Lafferty & Ghahramani (2003).
"""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..._utils.linear import SparseFactor, inverse_columns
from ..._utils.parallel import interruptible
from ..._utils.types import Bools, Floats, Ints
from ...models import BinaryModel
from .._results import Marginals
from ._checks import require_attractive

# Scoring a query takes a pass over the graph, so large graphs score the least certain.
_QUERY_CELLS = 2 * 10**7
_LEAST_CANDIDATES = 20
# The fallback for vanishing links works on a dense matrix.
_MAX_DENSE_NODES = 10_000
# The values of so many nodes fit in a processor's cache.
_CACHED_NODES = 10_000
# A walk meets some label, so chances that miss a sum of 1 by more have lost a link.
_SUM_TOLERANCE = 1e-7


class HarmonicField:
    """The chance that a random walk from each node first meets each label.

    ``labels`` holds a class number, or -1. A component without any gets ``prior``.
    """

    def __init__(self, weights: Any, labels: Ints, prior: Floats) -> None:
        weights = sparse.csr_array(weights, copy=True)
        weights.eliminate_zeros()
        self.unlabelled = labels < 0
        _, self._component = csgraph.connected_components(weights, directed=False)
        reached = np.bincount(self._component, ~self.unlabelled)[self._component] > 0
        self._adrift: Bools = ~reached
        order = _local_order(weights)
        self._free = order[(self.unlabelled & reached)[order]]
        self.chances = (labels[:, None] == np.arange(len(prior))).astype(np.float64)
        self._factor: SparseFactor | None = None
        if len(self._free):
            rows = weights[self._free]
            found = self._solve(rows[:, self._free], rows @ self.chances)
            arrives = found.sum(axis=1, keepdims=True) > 0
            self.chances[self._free] = np.where(arrives, found, prior)
        self.chances[self._adrift] = prior

    def _solve(self, links: Any, exits: Floats) -> Floats:
        """Solve by the Laplacian, unless rounding in it has lost the weakest links."""
        degrees = links.sum(axis=1) + exits.sum(axis=1)
        with suppress(ValueError), np.errstate(all="ignore"):
            factor = SparseFactor(sparse.diags_array(degrees) - links)
            found = factor.solve(exits)
            if np.abs(found.sum(axis=1) - 1).max() < _SUM_TOLERANCE:
                self._factor = factor
                return found.clip(0) / found.clip(0).sum(axis=1, keepdims=True)
        if len(exits) > _MAX_DENSE_NODES:
            raise ValueError(
                "Some groups of nodes are tied to the labels by weights that vanish in"
                " rounding. Use a wider kernel or a nearest-neighbour graph, or set"
                " those weights to zero."
            )
        return interruptible(lambda: _absorb(links.toarray(), exits))

    def risk_changes(self) -> Floats:
        """Return the expected change in errors from labelling each node, or inf."""
        errors = 1 - self.chances.max(axis=1)
        changes = np.full(len(errors), np.inf)
        # One label decides the whole of a component that has none.
        totals = np.bincount(self._component, errors)[self._component]
        changes[self._adrift] = -totals[self._adrift]
        n = len(self._free)
        if n == 0:
            return changes
        if self._factor is None:
            changes[self._free] = -errors[self._free]
            return changes
        field = np.ascontiguousarray(self.chances[self._free].T)
        before = errors[self._free]
        risk_before = before.sum()
        n_candidates = max(_QUERY_CELLS // n, _LEAST_CANDIDATES)
        candidates = np.argsort(-before, kind="stable")[:n_candidates]
        # A column of the inverse Laplacian is how far one node's label spreads.
        for columns, green in inverse_columns(self._factor, n, candidates):
            for k, column in zip(columns, green.T.copy(), strict=True):
                risk = _expected_risk(field, k, column / column[k])
                changes[self._free[k]] = risk - risk_before
        return changes

    def next_query(self) -> int:
        """Return the node whose label leaves the fewest expected errors."""
        if not self.unlabelled.any():
            raise ValueError("Every node is observed, so none is left to query.")
        return int(self.risk_changes().argmin())


def _local_order(weights: sparse.csr_array) -> Ints:
    """Return the nodes in an order that keeps neighbours near in memory."""
    n = weights.shape[0]
    if n > _CACHED_NODES:
        nodes = np.flatnonzero(np.diff(weights.indptr))
        spans = np.abs(nodes - weights.indices[weights.indptr[nodes]])
        if spans.sum() > n * _CACHED_NODES / 2:
            return csgraph.reverse_cuthill_mckee(weights, symmetric_mode=True)
    return np.arange(n)


def _absorb(links: Floats, exits: Floats) -> Floats:
    """Return where walks leave, by an elimination that never subtracts.

    After Grassmann, Taksar & Heyman (1985). Links from a node to itself do not matter.
    """
    if len(links) == 1:
        return exits / (exits.sum() or 1)
    # Find where walks leave the first half, then short-circuit it in the second.
    h = len(links) // 2
    first = _absorb(links[:h, :h], np.hstack([links[:h, h:], exits[:h]]))
    onward = np.hstack([links[h:, h:], exits[h:]]) + links[h:, :h] @ first
    rest = len(links) - h
    second = _absorb(onward[:, :rest], onward[:, rest:])
    return np.vstack([first[:, rest:] + first[:, :rest] @ second, second])


def _expected_risk(field: Floats, k: int, influence: Floats) -> float:
    """Labelling node k as y adds ``influence * (e_y - field[:, k])`` to the field."""
    rest = np.outer(-field[:, k], influence)
    rest += field
    others = rest.max(axis=0)
    rest += influence
    best = np.maximum(rest, others, out=rest)
    return float(len(influence) - field[:, k] @ best.sum(axis=1))


def binary_field(model: BinaryModel, values: Floats) -> HarmonicField:
    """Return the harmonic field of an attractive model; its biases play no part."""
    require_attractive(model, "harmonic")
    labels = np.where(np.isnan(values), -1, values).astype(np.int64)
    return HarmonicField(model.weights, labels, np.full(2, 0.5))


def harmonic_marginals(model: BinaryModel, values: Floats) -> Marginals:
    """Return each node's chance that a walk from it meets an observed 1 first."""
    nodes = binary_field(model, values).chances[:, 1].copy()
    return Marginals(nodes, None, "approximation")
