"""The harmonic solution on a graph, and the query that would most lower its risk.

After Zhu, Ghahramani & Lafferty (2003) and Zhu, Lafferty & Ghahramani (2003).
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from .._utils.types import Bools, Floats, Ints
from ..models import BinaryModel
from ._checks import require_attractive
from ._linear import SparseFactor, inverse_columns
from ._results import Marginals

# Scoring a query takes a pass over the graph, so large graphs score the least certain.
_QUERY_CELLS = 2 * 10**7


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
        self._free = np.flatnonzero(self.unlabelled & reached)
        self.chances = (labels[:, None] == np.arange(len(prior))).astype(np.float64)
        if len(self._free):
            rows = weights[self._free]
            self._factor = SparseFactor(
                sparse.diags_array(rows.sum(axis=1)) - rows[:, self._free]
            )
            # The chances sum to one, which gives the last class for free.
            first = (
                self._factor.solve(rows @ self.chances[:, :-1])
                if len(prior) > 1
                else np.empty((len(self._free), 0))
            )
            solution = np.column_stack([first, 1 - first.sum(axis=1)])
            self.chances[self._free] = solution.clip(0, 1)
        self.chances[self._adrift] = prior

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
        field, before = self.chances[self._free], errors[self._free]
        candidates = np.argsort(-before, kind="stable")[: max(_QUERY_CELLS // n, 20)]
        for columns, green in inverse_columns(self._factor, n, candidates):
            for k, column in zip(columns, green.T, strict=True):
                risk = _expected_risk(field, k, column / column[k])
                changes[self._free[k]] = risk - before.sum()
        return changes

    def next_query(self) -> int:
        if not self.unlabelled.any():
            raise ValueError("Every node is observed, so none is left to query.")
        return int(self.risk_changes().argmin())


def _expected_risk(field: Floats, k: int, influence: Floats) -> float:
    """Labelling node k as y adds ``influence * (e_y - field[k])`` to the field."""
    rest = np.ascontiguousarray(field.T) - np.outer(field[k], influence)
    best = np.maximum(rest + influence, rest.max(axis=0))
    return float(len(field) - field[k] @ best.sum(axis=1))


def binary_field(model: BinaryModel, values: Floats) -> HarmonicField:
    """Return the harmonic field of an attractive model; its biases play no part."""
    require_attractive(model, "harmonic")
    labels = np.where(np.isnan(values), -1, values).astype(np.int64)
    return HarmonicField(model.weights, labels, np.full(2, 0.5))


def harmonic_marginals(model: BinaryModel, values: Floats) -> Marginals:
    nodes = binary_field(model, values).chances[:, 1].copy()
    return Marginals(nodes, None, "approximation")
