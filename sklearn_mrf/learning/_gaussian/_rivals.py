"""The edges of a short Gaussian table that have close rivals."""

import numpy as np
from scipy.linalg import eigvalsh
from scipy.special import expit

from ..._utils.types import Bools, Floats, Ints
from .._rivals import MATERIAL, most_doubtful
from .._search import Regressions
from .._settings import PathSettings
from ._data import Data, Normal
from ._hubs import regressions_under
from ._solver import correlation
from ._triples import n_missed

# From so many rows on, the search's own level leaves room for stand-ins.
_AMPLE_ROWS = 100
# With so many edges, a hub is far likelier than any of its leaves.
_MANY_LEAVES = 12
# None is set aside unless the fit misses so many close pairs for each of its edges.
_LEAST_MISSED = 0.15
# The share of stand-ins leaves out the rivalry among a column's leaves, from so many.
_FEW_LEAVES = 3
# The share is then brought down to this, over fdr. It is under 1 because each chance
# takes the other edges to be true.
_LEVEL = 0.5
_LARGEST = 1 - 1e-9


def _log_odds(
    regressions: Regressions, graph: Bools, node: int, end: int, is_rival: Bools
) -> float:
    """Return the log odds that a node's neighbour is some rival, and not ``end``."""
    candidates = (is_rival | graph[node]).nonzero()[0].astype(np.int32)
    is_end = candidates == end
    worths = regressions.worths(node, candidates, graph[node, candidates] & ~is_end)
    own = worths[is_end].item()
    if not np.isfinite(own):
        return -np.inf
    return float(np.logaddexp.reduce((worths[is_rival[candidates]] - own) / 2))


def _chances(
    regressions: Regressions,
    sizes: Floats,
    graph: Bools,
    unlinked: Bools,
    edges: Ints,
    margin: float = 0,
    excused: Bools | None = None,
) -> Floats:
    """Return each edge's chance of being a stand-in, at either of its ends.

    A rival is closer to the end that it would replace than the edge's ends are to each
    other, or falls short of that by less than ``margin`` in Fisher's z. Each row of
    ``excused`` marks the columns that are no rivals to that one.
    """
    odds = np.full(len(edges), -np.inf)
    is_hub = graph.sum(axis=1) >= _MANY_LEAVES
    least = np.tanh(np.arctanh(sizes[tuple(edges.T)]) - margin)
    for nodes, ends in edges.T, edges.T[::-1]:
        are_rivals = (sizes[ends] > least[:, None]) & unlinked[nodes]
        if excused is not None:
            are_rivals &= ~excused[ends]
        is_tried = are_rivals.any(axis=1) & ~is_hub[nodes] & ~is_hub[ends]
        for k in np.flatnonzero(is_tried):
            at_end = _log_odds(regressions, graph, nodes[k], ends[k], are_rivals[k])
            odds[k] = np.logaddexp(odds[k], at_end)
    return expit(odds)


def _is_one_factor(R: Floats, rows: float) -> bool:
    """Return whether the second eigenvalue is within the Marchenko-Pastur edge.

    The items of one factor are all linked, so none of their edges is a stand-in.
    """
    p = len(R)
    second, first = eigvalsh(R, subset_by_index=(p - 2, p - 1))
    noise = (p - first) / (p - 1)
    return bool(second <= noise * (1 + np.sqrt(p / rows)) ** 2)


def rivalled_edges(
    data: Data, fit: Normal, allowed: Bools | None, settings: PathSettings
) -> Bools:
    """Return the most doubtful edges, if a short table's network has many stand-ins."""
    rivalled = np.zeros((data.n_nodes, data.n_nodes), dtype=bool)
    if data.total >= _AMPLE_ROWS or fit.n_factors or not fit.n_edges:
        return rivalled
    graph = fit.solution.precision != 0
    unlinked = ~graph & np.greater(data.coverage, 0)
    if allowed is not None:
        unlinked &= allowed
    np.fill_diagonal(graph, False)
    edges = np.array(graph.nonzero()).T
    edges = edges[edges[:, 0] < edges[:, 1]]
    S = data.expect(fit, settings.n_jobs).covariance
    n = data.effective_size
    regressions = regressions_under(fit, data, settings.n_jobs)
    R = correlation(S).clip(-_LARGEST, _LARGEST)
    task = regressions, np.abs(R), graph, unlinked, edges
    degrees = graph.sum(axis=1)
    leaves = graph & (degrees == 1) & (degrees[:, None] >= _FEW_LEAVES)
    if _chances(*task, excused=leaves).mean() <= MATERIAL * settings.fdr:
        return rivalled
    if n_missed(R, n * data.coverage, fit) <= _LEAST_MISSED * len(edges):
        return rivalled
    if _is_one_factor(R, n):
        return rivalled
    # The fewer the rows, the more standard errors a true neighbour may seem off by.
    chances = _chances(*task, (_AMPLE_ROWS / data.total - 1) / np.sqrt(n))
    rivalled[tuple(edges[most_doubtful(chances, _LEVEL * settings.fdr)].T)] = True
    return rivalled | rivalled.T
