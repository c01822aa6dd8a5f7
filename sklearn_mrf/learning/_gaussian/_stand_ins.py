"""Selected edges that may only stand in for a path through a third item.

In a chain i - k - j, the ends correlate by ``r_ik r_kj``. If the rows tell little of
those two, a search joins the ends instead. No test of that edge is at fault, since the
ends really are related, so the level of the tests does not bound such edges.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtri, ndtri

from ..._utils.types import Bools, Floats
from ._latent import LatentCorrelations

# Given either end's neighbours, an edge must pass a test at this level.
_LEVEL = 0.1
_LEAST_WORTH = float(chdtri(1, _LEVEL))
_MARGIN = float(ndtri(1 - _LEVEL))
# A model keeps even a doubtful edge between items that correlate so highly.
_NEEDED = 0.4
# A hub that leaves an edge this share of its worth does not explain it, even if the
# edge was so near its price that it then falls below.
_KEPT = 2 / 3

#: A node's worths of all the columns, given the neighbours that a mask marks.
NodeWorths = Callable[[int, Bools], Floats]


def _outranked(
    latent: LatentCorrelations, worths: NodeWorths, graph: Bools, prices: Floats
) -> Bools:
    """Return the edges that lose their worth, once both ends are given a third item.

    A coarse item can miss its own edges, which leaves its neighbours linked instead.
    Two items are tried, each the one of its kind that could carry the most. Given an
    unlinked one that is closer to both ends than they are to each other, an edge must
    keep BIC's price. Given one with more edges than either end, it must keep its
    entry in ``prices``, since the search picks the luckiest of a hub's many pairs.
    """
    R = latent.steadied
    failed = np.zeros_like(graph)
    first, second = np.nonzero(np.triu(graph))
    own = R[first, second, None]
    is_seen = latent.is_seen[first] & latent.is_seen[second]
    is_closer = np.minimum(np.abs(R[first]), np.abs(R[second])) > np.abs(own)
    is_closer &= ~(graph[first] | graph[second])
    degrees = graph.sum(axis=1)
    is_hub = degrees > np.maximum(degrees[first], degrees[second])[:, None]
    is_hub &= ~(graph[first] & graph[second])
    bic = np.full(graph.shape, np.log(latent.total))
    for is_rival, least in (is_closer, bic), (is_hub, prices):
        carried = np.where(is_seen & is_rival, R[first] * R[second] * own, 0)
        for edge in np.flatnonzero((carried > 0).any(axis=1)):
            i, j = first[edge], second[edge]
            rival = np.arange(len(R)) == carried[edge].argmax()
            both = worths(i, graph[i] | rival)[j] + worths(j, graph[j] | rival)[i]
            failed[i, j] |= both / 2 < least[i, j]
    return failed | failed.T


def _bypassed(latent: LatentCorrelations, graph: Bools) -> Bools:
    """Return the edges that a path through a correlation of unknown size could replace.

    A table with an empty corner fits any high correlation, which is taken to be at most
    the highest that is known. That of a gate and its follow-up could be anything.
    """
    is_open = latent.open_ends != 0
    is_gated = latent.is_gated
    is_loose = is_open | is_gated
    bypassed = np.zeros_like(graph)
    if not is_loose.any():
        return bypassed
    R = latent.steadied
    sizes = np.where(latent.is_seen, np.abs(R), 0)
    highest = sizes[~is_open].max()
    most = np.where(is_open, np.maximum(sizes, highest), sizes)
    most[is_gated] = 1
    least = sizes - _MARGIN * latent.standard_errors
    for i, j in np.argwhere(np.triu(graph)):
        # Follow-ups of one gate are compared among the rows that it lets through.
        has_gate = is_gated[i] ^ is_gated[j]
        has_sign = (R[i] * R[j] * R[i, j] > 0) & ~(is_gated[i] | is_gated[j])
        could = has_gate | (has_sign & (is_open[i] | is_open[j]))
        carried = (most[i] * most[j])[could]
        bypassed[i, j] = bypassed[j, i] = (carried > max(least[i, j], 0)).any()
    return bypassed


def without_stand_ins(
    latent: LatentCorrelations, worths: NodeWorths, graph: Bools, price: float
) -> tuple[Bools, Bools]:
    """Return the graph to fit, and those of its edges that remain undecided.

    ``price`` is the worth that the search asked of its last edge.
    """
    each = np.array([worths(node, row) for node, row in enumerate(graph)])
    # One end could then as well be joined to one of the other's neighbours.
    is_one_sided = graph & (np.minimum(each, each.T) < _LEAST_WORTH)
    prices = np.minimum(price, _KEPT * (each + each.T) / 2)
    fails = is_one_sided | _outranked(latent, worths, graph, prices)
    graph = graph & (~fails | (np.abs(latent.steadied) > _NEEDED))
    return graph, graph & (fails | _bypassed(latent, graph))
