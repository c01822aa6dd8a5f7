"""The rows that keep a pair's log odds ratio finite.

A weight can grow without end, at no loss of likelihood, if a cell of its pair's table
is empty. So it can if no row sets one end against both the other end and a third
column: two weights of that triangle then grow as the third falls. In a chain of near
copies, such a row must break two links at once. Either count is proportional to
``exp(-weight)``, so a few such rows bound the weight only as they bound a Poisson mean.

In spins s, these are the rows with ``s_i s_j = a`` and ``s_i s_k = b``, of which there
are ``sum (1 + a s_i s_j + b s_i s_k + a b s_j s_k) / 4``. A constant k gives the cells.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ..._utils.edges import neighbourhoods
from ..._utils.types import MISSING, Bools, Codes, Floats, Ints
from ..._utils.wide import is_wide
from .._pairs import MANY_CASES, weighted_products
from ._data import BinaryData

# The values of a in the rows that bound a weight from below, and from above.
_SIDES = np.array([1, -1])
# A count under this share of the rows is the rounding error of an empty one.
_ROUNDING = 1e-11


def _spins(on: Bools, seen: Bools | bool = True) -> Codes:
    """Return a line of spins for each column, with 0 at a gap, and then a constant."""
    spins = np.ones((len(on) + 1, on.shape[1]), dtype=np.int8)
    spins[:-1] = (2 * on.view(np.int8) - 1) * seen
    return spins


def _products(
    spins: Codes, weights: Floats, pairs: Ints
) -> Callable[[Ints, Ints], Floats]:
    """Return what sums the products of some lines' spins with those of others."""
    if is_wide(pairs, len(spins)):
        return lambda i, j: weighted_products(spins[i].T, spins[j].T, weights)
    products = weighted_products(spins.T, spins.T, weights)
    return lambda i, j: products[i[:, None], j]


def _seen_cases(first: Codes, others: Codes, sides: Ints, weights: Floats) -> Floats:
    """Count the rows that show such spins, given the lines of each j and of each k."""
    with_second, with_third = first * others
    is_side = with_second == sides[:, None]
    return np.minimum(*((is_side & (with_third == b)) @ weights for b in (1, -1)))


def bounding_cases(
    data: BinaryData, on: Bools, weights: Floats, graph: sparse.csr_array, pairs: Ints
) -> Floats:
    """Return the fewest rows that bound each pair from below, and from above.

    ``on`` has the completed rows, by column. Each k is a neighbour of an end.
    """
    p = data.n_nodes
    products = _products(_spins(on), weights, pairs)
    seen = None if data.complete else _spins(data.rows.T == 1, data.rows.T != MISSING)
    cases = np.full((len(_SIDES), len(pairs)), np.inf)
    a = _SIDES[:, None, None]
    arcs = neighbourhoods(pairs, p)
    for i in range(p):
        own = slice(arcs.starts[i], arcs.starts[i + 1])
        j = arcs.neighbours[own]
        k = np.append(graph.indices[graph.indptr[i] : graph.indptr[i + 1]], p)
        sums = products(np.append(i, k), np.append(i, j))
        ii, ij, ik, jk = sums[0, 0], sums[0, 1:], sums[1:, :1], sums[1:, 1:]
        counts = (ii + a * ij - np.abs(ik + a * jk)) / 4
        counts[:, k[:, None] == j] = np.inf
        least = counts.min(axis=1)
        if seen is not None:
            # The pilot's prior puts a few completions where no row has been seen.
            few = least < MANY_CASES
            sides, places = few.nonzero()
            others = seen[np.stack([j[places], k[counts.argmin(axis=1)[few]]])]
            least[few] = _seen_cases(seen[i], others, _SIDES[sides], data.frequencies)
        numbers = arcs.edge_of[own]
        cases[:, numbers] = np.minimum(cases[:, numbers], least)
    return np.where(cases > _ROUNDING * data.total, cases, 0)


def bias_bounding_cases(
    data: BinaryData, pairs: Ints, bounding: Floats, is_thin: Bools
) -> Floats:
    """Return the rows that bound each bias from below and above, beside thin pairs.

    A bias can fall as its weights rise, but for the rows in which its column is on
    without those partners. It can rise as they fall, but for those where all are off.
    """
    cases = np.full((len(_SIDES), data.n_nodes), np.inf)
    for side, value in enumerate((1, 0)):
        chosen = is_thin[1 - side]
        arcs = neighbourhoods(pairs[chosen], data.n_nodes)
        for i in np.unique(pairs[chosen]):
            own = slice(arcs.starts[i], arcs.starts[i + 1])
            are_off = (data.rows[:, arcs.neighbours[own]] == 0).all(axis=1)
            alone = data.frequencies @ (are_off & (data.rows[:, i] == value))
            of_pairs = bounding[1 - side, chosen][arcs.edge_of[own]]
            cases[side, i] = max(alone, of_pairs.min())
    return cases
