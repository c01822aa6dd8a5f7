"""Work on some pairs of a wide table's columns, without a matrix of all pairs."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from .edges import neighbourhoods
from .types import Floats, Ints

# A matrix of all pairs is small up to this many columns,
_NARROW = 512
# and is the quicker way if it has at most this many cells for each wanted pair.
_CELLS_A_PAIR = 64
# Otherwise columns are taken in blocks of at most this many.
_BLOCK_WIDTH = 128


def is_wide(pairs: Ints, n_nodes: int) -> bool:
    """Return whether a matrix of all pairs would be large, and mostly wasted."""
    return n_nodes > _NARROW and n_nodes**2 > _CELLS_A_PAIR * len(pairs)


def pair_matrix(pairs: Ints, values: np.ndarray, n_nodes: int) -> sparse.csr_array:
    """Return the sparse matrix with each sorted pair's value in both of its cells."""
    starts, neighbours, edge_of = neighbourhoods(pairs, n_nodes)
    return sparse.csr_array((values[edge_of], neighbours, starts), (n_nodes, n_nodes))


def graph_of(edges: Ints, n_nodes: int) -> sparse.csr_array:
    """Return the matrix that marks some edges."""
    return pair_matrix(edges, np.ones(len(edges), dtype=bool), n_nodes)


def at_pairs(matrix: Floats | sparse.csr_array, pairs: Ints) -> np.ndarray:
    """Return some cells of a dense or a sparse matrix."""
    # SciPy would answer no pairs with a matrix.
    return matrix[tuple(pairs.T)] if len(pairs) else np.empty(0, matrix.dtype)


def column_blocks(pairs: Ints, n_nodes: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield sorted sets of columns, each with the numbers of the pairs that it serves.

    Every pair is served once. A table that is not wide is one block.
    """
    if not is_wide(pairs, n_nodes):
        yield np.arange(n_nodes), np.arange(len(pairs))
        return
    graph = graph_of(pairs, n_nodes)
    # In this order, linked columns are near each other.
    places = np.argsort(csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True))
    least = _BLOCK_WIDTH // 2
    left = np.lexsort(np.sort(places[pairs] // least).T)
    while len(left):
        size = least
        while size < len(left) and len(np.unique(pairs[left[: 2 * size]])) <= 2 * least:
            size *= 2
        yield np.unique(pairs[left[:size]]), left[:size]
        left = left[size:]
