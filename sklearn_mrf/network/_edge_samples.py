"""The edges of many refits, kept sparse."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._utils.edges import edge_keys
from .._utils.types import Floats, Ints
from ..estimators import column_names, unwrap, weighted_graph
from ..graphs import edge_list
from ._tables import on_nodes


def allowed_keys(fitted: Any, labels: Sequence[Hashable]) -> Ints:
    """Return the keys, among these nodes, of the pairs that a fit's graph allows."""
    final = unwrap(fitted).final
    pairs = edge_list(final.graph, final.n_features_in_, column_names(final))
    allowed = weighted_graph(fitted)._replace(edges=pairs, weights=np.ones(len(pairs)))
    return edge_keys(on_nodes(allowed, labels).edges, len(labels))


def stack_edges(
    keys: Sequence[Ints], weights: Sequence[Floats], wanted: Ints
) -> tuple[Ints, sparse.csr_array]:
    """Return the keys that are wanted or found, and a row a refit of their weights."""
    found = np.concatenate(keys)
    shown = np.union1d(wanted, found)
    columns = np.searchsorted(shown, found)
    row_starts = np.cumsum([0, *map(len, keys)])
    cells = (np.concatenate(weights), columns, row_starts)
    return shown, sparse.csr_array(cells, shape=(len(keys), len(shown)))
