"""Further edges for a graph that leaves plainly related columns all but independent.

The Gaussian family finds them, with the ordered columns taken as numbers.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..._utils.types import Bools
from .._gaussian import missed_edges
from ._canonical import sorted_pairs
from ._data import MixedData
from ._graph import Graph, adjacency


def _summed_out(linked: Bools, is_hidden: Bools) -> Bools:
    """Return the graph of the other nodes, where hidden ones link their neighbours."""
    n_parts, parts = connected_components(linked[np.ix_(is_hidden, is_hidden)])
    linked = linked.copy()
    for part in range(n_parts):
        around = linked[is_hidden][parts == part].any(axis=0) & ~is_hidden
        linked[np.ix_(around, around)] = True
    return linked[np.ix_(~is_hidden, ~is_hidden)]


def with_missed_pairs(graph: Graph, data: MixedData, fdr: float) -> Graph:
    """Return a graph of complete rows, with those edges as unexplained ones."""
    is_hidden = data.constant | (data.n_features > 1)
    is_hidden[graph.links[:, 1]] = True
    columns = np.flatnonzero(~is_hidden)
    # The Gaussian search has seen to a table of measurements.
    if len(columns) < 2 or not data.n_levels.any():
        return graph
    linked = _summed_out(adjacency(graph.edges, data.n_nodes), is_hidden)
    missed = columns[missed_edges(data.rows[:, columns], data, linked, fdr)]
    return graph._replace(
        edges=sorted_pairs(np.vstack([graph.edges, missed]), data.n_nodes),
        unexplained=sorted_pairs(np.vstack([graph.unexplained, missed]), data.n_nodes),
    )
