"""Edges that few rows cannot tell from an edge to a close column.

Where many columns are nearly alike, a node's regression takes the luckiest of them, or
the one that strays least from what they have in common. Its worth is large whichever it
is, so the level of the tests does not bound such edges.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from .._utils.types import Bools, Floats, Ints
from .._utils.wide import graph_of
from ._near_copies import CLOSE, NEAR_COPY, NearCopies
from ._search import Regressions

#: Edges are set aside if the expected share of stand-ins exceeds this, over the level.
MATERIAL = 1.5
# The log odds that an edge which is worth nothing beside its rivals is a stand-in, if
# its end has so many near copies,
_ODDS_AMONG_COPIES = 3.0
_MANY_COPIES = 5
# or else, in a short table, so many close columns. Among fewer, the search's own level
# leaves room for luck.
_ODDS_AMONG_CLOSE = 1.0
_MANY_CLOSE = 3
# A short table has fewer rows than this that show both columns of a pair.
_SHORT_ROWS = 150
# So many of a column's rivals show what they have in common with it.
_N_RIVALS = 4
# Along a path, closeness multiplies. A column is off the path if it is as close as it
# would be with this share of the shorter step.
_SHORTCUT = 1 / 3
# A part of a graph is one of hubs if at most this share of its edges touch none.
_MOST_OTHERS = 0.2


def most_doubtful(chances: Floats, level: float) -> Bools:
    """Return the edges to set aside, for the rest to have at most a mean chance."""
    ranked = np.sort(chances)
    means = ranked.cumsum() / np.arange(1, len(ranked) + 1)
    return chances > ranked[means <= level].max(initial=0)


def least_closeness(rows_a_pair: float) -> float:
    """Return how close two columns must be, for one to pass for the other."""
    return CLOSE if rows_a_pair < _SHORT_ROWS else NEAR_COPY


def _are_steadiest(closeness: sparse.csr_array, nodes: Ints) -> Bools:
    """Return which nodes are closer to the columns alike than any of those is."""
    are_steadiest = np.ones(len(nodes), dtype=bool)
    for k, node in enumerate(nodes.tolist()):
        own = closeness[[node]]
        among = closeness[own.indices][:, own.indices]
        are_steadiest[k] = ((among > 0) @ own.data >= among.sum(axis=1)).all()
    return are_steadiest


def _are_plain(edges: Ints, closeness: sparse.csr_array, is_hub: Bools) -> Bools:
    """Return the hubs that are like no other, in parts with few other edges.

    Such a hub is itself what its leaves have in common. In a lattice of near copies,
    the steadiest columns draw leaves too, but leave many other edges.
    """
    # A search of few rows may leave a lattice in pieces.
    n_parts, parts = connected_components(graph_of(edges, len(is_hub)) + closeness)
    is_other = ~is_hub[edges].any(axis=1)
    n_edges = np.bincount(parts[edges[:, 0]], minlength=n_parts)
    n_others = np.bincount(parts[edges[is_other, 0]], minlength=n_parts)
    is_sparse = n_others <= _MOST_OTHERS * n_edges
    is_plain = is_hub & is_sparse[parts] & ~((closeness > NEAR_COPY) @ is_hub)
    is_plain[is_plain] = _are_steadiest(closeness, np.flatnonzero(is_plain))
    return is_plain


def _prior_log_odds(near: NearCopies) -> Floats:
    """Return, for each column, those that an edge to it belongs to another."""
    n_copies = (near.closeness > NEAR_COPY).sum(axis=1)
    n_close = np.diff(near.closeness.indptr) * (near.least < NEAR_COPY)
    crowds = [n_copies >= _MANY_COPIES, n_close >= _MANY_CLOSE]
    return np.select(crowds, [_ODDS_AMONG_COPIES, _ODDS_AMONG_CLOSE], -np.inf)


def _own_worths(
    regressions: Regressions,
    arcs: Ints,
    closeness: sparse.csr_array,
    allowed: sparse.csr_array,
) -> Floats:
    """Return what each arc's end is worth to its node, given the end's rivals.

    A column that may reach the end only by way of the node is no rival.
    """
    alike = np.split(closeness.indices, closeness.indptr[1:-1])
    sizes = np.split(closeness.data, closeness.indptr[1:-1])
    partners = np.split(allowed.indices, allowed.indptr[1:-1])
    worths = np.full(len(arcs), np.inf)
    for k, (node, end) in enumerate(arcs.tolist()):
        to_node = (alike[end][:, None] == alike[node]) @ sizes[node]
        between = sizes[end] @ (alike[end] == node)
        longer, shorter = np.minimum(to_node, between), np.maximum(to_node, between)
        is_rival = sizes[end] >= longer * shorter**_SHORTCUT
        is_rival &= np.isin(alike[end], partners[node])
        closest = np.argsort(-sizes[end][is_rival], kind="stable")[:_N_RIVALS]
        if len(closest):
            rivals = alike[end][is_rival][closest]
            worths[k] = regressions.worth_beside(node, end, rivals)
    return worths


def rivalled_by_near_copies(
    regressions: Regressions,
    edges: Ints,
    allowed: sparse.csr_array,
    near: NearCopies,
    is_hub: Bools,
    level: float,
) -> Bools:
    """Return the edges at chance twins, and any that near copies put most in doubt."""
    n_partners = np.diff(allowed.indptr)
    # Forbidden pairs tell twins apart where the rows do not.
    is_free = n_partners == np.count_nonzero(n_partners) - 1
    at_twin = (near.has_twin & near.barely_differs & is_free)[edges].any(axis=1)
    is_plain = _are_plain(edges, near.closeness, is_hub)
    arcs = np.stack([edges, edges[:, ::-1]])
    nodes, ends = np.moveaxis(arcs, 2, 0)
    odds = np.where(is_plain, -np.inf, _prior_log_odds(near))[ends]
    # A hub's own regression cannot tell its leaves apart, and need not.
    odds[is_hub[nodes] & ~is_hub[ends]] = -np.inf
    is_tried = np.isfinite(odds) & ~at_twin
    worths = _own_worths(regressions, arcs[is_tried], near.closeness, allowed)
    odds[is_tried] -= worths / 2
    chances = np.where(at_twin, 1, expit(odds.max(axis=0)))
    # A plain hub's many edges would hide that those among its leaves are false.
    is_judged = ~is_plain[edges].any(axis=1) | (chances > 0)
    rivalled = at_twin.copy()
    if chances.sum() > MATERIAL * level * is_judged.sum():
        rivalled[is_judged] |= most_doubtful(chances[is_judged], level)
    return rivalled
