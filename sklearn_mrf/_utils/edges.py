"""Arithmetic on sorted edge lists."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from .types import Floats, Ints


class Arcs(NamedTuple):
    """Both directions of each edge, in CSR form with sorted neighbours."""

    #: Node i owns the arcs from ``starts[i]`` up to ``starts[i + 1]``.
    starts: Ints
    #: The node at the far end of each arc.
    neighbours: NDArray[np.int32]
    #: The number of each arc's edge.
    edge_of: Ints


#: The key, in a table's ``attrs``, of the size of the component behind its closeness.
COMPONENT_SIZE = "component_size"


def neighbourhoods(edges: Ints, n_nodes: int) -> Arcs:
    """Return the arcs of sorted edges."""
    # Listing the arcs to lower nodes first lets a stable sort leave neighbours sorted.
    owner = np.concatenate([edges[:, 1], edges[:, 0]])
    order = np.argsort(owner, kind="stable")
    degrees = np.bincount(owner, minlength=n_nodes)
    starts = np.concatenate([[0], np.cumsum(degrees)])
    neighbours = edges.T.ravel()[order].astype(np.int32)
    edge_of = order % max(len(edges), 1)
    return Arcs(starts, neighbours, edge_of)


def grid_edges(rows: int, cols: int) -> Ints:
    """Return the sorted edges of a lattice whose nodes are numbered row by row."""
    if rows < 1 or cols < 1:
        raise ValueError(f"A grid needs a row and a column, got {rows} x {cols}.")
    # A row's nodes each link to the right and then down, but its last has no right.
    across = np.arange(cols)
    ends = np.column_stack([across, across + 1, across, across + cols]).reshape(-1, 2)
    first_row = np.delete(ends, -2, axis=0)
    n_above = (rows - 1) * len(first_row)
    edges = np.empty((n_above + cols - 1, 2), dtype=np.int64)
    starts = cols * np.arange(rows)
    above = edges[:n_above].reshape(rows - 1, first_row.size)
    np.add(starts[:-1, None], first_row.ravel(), out=above)
    edges[n_above:] = starts[-1] + first_row[:-1:2]
    return edges


def padded_to_four(arcs: Arcs) -> Arcs:
    """Pad each node's arcs to a multiple of four, with loops of edge number -1."""
    degrees = np.diff(arcs.starts)
    spare = -degrees % 4
    ends = np.repeat(arcs.starts[1:], spare)
    loops = np.repeat(np.arange(len(degrees)), spare)
    return Arcs(
        np.concatenate([[0], np.cumsum(degrees + spare)]),
        np.insert(arcs.neighbours, ends, loops),
        np.insert(arcs.edge_of, ends, -1),
    )


def node_sums(edges: Ints, values: Floats, n_nodes: int) -> Floats:
    """Return each node's sum of ``values``: one an edge, or one an edge's end."""
    at_ends = np.repeat(values, 2) if values.ndim == 1 else values.ravel()
    return np.bincount(edges.ravel(), at_ends, n_nodes).astype(np.float64, copy=False)


def edge_keys(edges: Ints, n_nodes: int) -> Ints:
    """Return one integer an edge, increasing in the order of sorted edges."""
    return edges[:, 0] * n_nodes + edges[:, 1]


def transfer(edges: Ints, values: Floats, wanted: Ints, n_nodes: int) -> Floats:
    """Return the values of the ``wanted`` edges, with 0 for those not in ``edges``."""
    keys = edge_keys(edges, n_nodes)
    targets = edge_keys(wanted, n_nodes)
    at = np.searchsorted(keys, targets)
    # A target beyond the last key lands on an extra entry, which matches nothing.
    found = np.append(keys, -1)[at] == targets
    return np.where(found, np.append(values, 0)[at], 0.0)


def symmetric_matrix(edges: Ints, values: np.ndarray, n_nodes: int) -> np.ndarray:
    """Return the dense matrix with each edge's value in both of its cells."""
    matrix = np.zeros((n_nodes, n_nodes), dtype=values.dtype)
    i, j = edges.T
    matrix[i, j] = values
    matrix[j, i] = values
    return matrix


def with_loops(edges: Ints, n_nodes: int) -> Ints:
    """Return the edges, then each node paired with itself: one pair a parameter."""
    loops = np.repeat(np.arange(n_nodes), 2).reshape(-1, 2)
    return np.vstack([edges, loops])


def spanning_forest(edges: Ints, costs: Floats, n_nodes: int) -> Ints:
    """Return the sorted numbers of the cheapest spanning forest's edges.

    The costs must be positive, since SciPy reads zero as no edge.
    """
    cells = tuple(edges.T.astype(np.int32))
    graph = sparse.csr_array((costs, cells), shape=(n_nodes, n_nodes))
    ends = np.column_stack(csgraph.minimum_spanning_tree(graph).nonzero())
    keys = edge_keys(np.sort(ends).astype(np.int64), n_nodes)
    return np.searchsorted(edge_keys(edges, n_nodes), np.sort(keys))
