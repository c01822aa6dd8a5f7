"""Edges that gaps leave too few rows to tell from a path through a third column.

In a chain i - k - j, the ends correlate by ``r_ik r_kj``. If few rows show the three,
a search may join the ends, and its fit then fills the gaps of k as if that were right.
So these tests use the observed cells alone.
"""

import numpy as np
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from ..._utils.parallel import short_slices
from ..._utils.types import TINY, Bools, Floats, Ints
from .._settings import PathSettings
from ._blind import best_pairs, has_many_gaps
from ._data import Data, GaussianData, Normal
from ._factors import rows_without_factors
from ._gap_causes import linked_to_causes
from ._regressions import GaussianRegressions

# An edge is tried against so many columns, whose paths carry this share of it or more.
_N_RIVALS = 8
_LEAST_CARRIED = 0.15
# Each pair of a path must be seen in this share of the edge's rows. Otherwise one
# seldom seen column could cast doubt on every edge.
_LEAST_SEEN = 0.5
# With so many leaves, a hub is far likelier than a path through one of them.
_MANY_LEAVES = 7
# A triple is tested if gaps leave it under this share of the rows.
_MOST_LEFT = 2 / 3
# The tests' own rate of false discoveries, over fdr. The search picked lucky edges.
_LEVEL = 0.2
# A fit misses a pair if it is among either column's so many closest, and closer than
# the fit makes it by so many standard errors.
_N_CLOSEST = 2
_MISSED_Z = 3
# A partial correlation needs so many rows.
_LEAST_ROWS = 6
_LARGEST = 1 - 1e-9
# The work for each cell of a triple.
_TRIPLE_COST = 30


def _overlap(x: Floats, y: Floats, z: Floats) -> Floats:
    """Return n times the covariance of the correlations x and y of one column.

    Their other two columns correlate by z.
    """
    left = 1 - x**2 - y**2
    return z * left - x * y * (left - z**2) / 2


class Observed:
    """A table's observed cells about a mean, and its pairwise correlations."""

    def __init__(self, data: GaussianData, mean: Floats) -> None:
        self._weights = data.frequencies
        self._total = data.total
        self._seen = np.ascontiguousarray(~np.isnan(data.rows.T))
        self._cells = np.where(self._seen, (data.rows - mean).T, 0)
        weighted = self._seen * self._weights
        self.counts = (weighted @ self._seen.T).clip(TINY)
        roots = np.sqrt(self._cells**2 @ weighted.T)
        products = (self._cells * self._weights) @ self._cells.T
        self.R = (products / (roots * roots.T).clip(TINY)).clip(-_LARGEST, _LARGEST)

    def _in_triples(
        self, triples: Ints, *, recentred: bool = False
    ) -> tuple[Floats, Floats]:
        """Return the rows that show all of i, j and k, and the z of i and j given k."""
        weights = self._seen[triples].all(axis=1) * self._weights
        n = weights.sum(axis=1)
        cells = self._cells[triples]
        if recentred:
            cells -= cells @ (weights / n.clip(TINY)[:, None])[..., None]
        S = (cells * weights[:, None]) @ cells.transpose(0, 2, 1)
        S = S[:, :2, :2] - S[:, :2, 2:] * S[:, 2:, :2] / S[:, 2:, 2:].clip(TINY)
        r = S[:, 0, 1] / np.sqrt((S[:, 0, 0] * S[:, 1, 1]).clip(TINY))
        deviances = -(n - 2).clip(0) * np.log1p(-(r**2).clip(max=_LARGEST))
        return n, np.sign(r) * np.sqrt(deviances)

    def selected_p_values(self, triples: Ints) -> Floats:
        """Test i and j given k in the rows that show all three.

        Unlike the test of pairs, this holds if one of the three decides the gaps. The
        fitted means are then extrapolated, so the rows' own are used.
        """
        return 2 * ndtr(-np.abs(self._in_triples(triples, recentred=True)[1]))

    def _in_pairs(self, triples: Ints, n_triples: Floats) -> Floats:
        """Return the z of ``r_ij`` against ``r_ik r_kj``, each from its own rows."""
        i, j, k = triples.T
        a, b = self.R[i, k], self.R[j, k]
        n_a, n_b, n_c = self.counts[i, k], self.counts[j, k], self.counts[i, j]
        c = a * b
        apart = (b * (1 - a**2)) ** 2 / n_a + (a * (1 - b**2)) ** 2 / n_b
        apart += (1 - c**2) ** 2 / n_c
        shared = c * _overlap(a, b, c) / (n_a * n_b)
        shared -= (b * _overlap(c, a, b) / n_a + a * _overlap(c, b, a) / n_b) / n_c
        error = np.sqrt((apart + 2 * n_triples * shared).clip(TINY)) / (1 - c**2)
        return (np.arctanh(self.R[i, j]) - np.arctanh(c)) / error

    def p_values(self, triples: Ints) -> Floats:
        """Test whether i and j are closer than k makes them, by the mean of two z.

        The first test has more rows, and the second less noise in each.
        """
        n, in_triples = self._in_triples(triples)
        in_pairs = self._in_pairs(triples, n)
        z = np.where(n < _LEAST_ROWS, in_pairs, (in_pairs + in_triples) / 2)
        z *= np.sign(self.R[triples[:, 0], triples[:, 1]])
        return np.where(n < _MOST_LEFT * self._total, ndtr(-z), 0)


def _triples(observed: Observed, graph: Bools, allowed: Bools | None) -> Ints:
    """Return a row ``(i, j, k)`` for each edge of few rows, and each of its rivals."""
    R, counts = observed.R, observed.counts
    i, j = np.nonzero(np.triu(graph, 1) & (counts < GaussianRegressions.few_rows))
    own = R[i, j, None]
    carried = R[i] * R[j] * own / (own**2).clip(TINY)
    # The search has tested an edge given the columns that are linked to both its ends.
    is_rival = ~(graph[i] & graph[j]) & (carried > _LEAST_CARRIED)
    is_rival &= np.minimum(counts[i], counts[j]) >= _LEAST_SEEN * counts[i, j, None]
    # The leaves of a large hub are no rivals to each other's edges.
    to_leaves = graph & (graph.sum(axis=1) - graph.diagonal() == 1)
    to_leaves[to_leaves.sum(axis=1) < _MANY_LEAVES] = False
    is_rival &= ~(to_leaves[i] & to_leaves[i, j, None])
    is_rival &= ~(to_leaves[j] & to_leaves[j, i, None])
    if allowed is not None:
        is_rival &= allowed[i] & allowed[j]
    best = np.argsort(np.where(is_rival, -carried, 0))[:, :_N_RIVALS]
    edge, place = np.take_along_axis(is_rival, best, axis=1).nonzero()
    return np.column_stack([i[edge], j[edge], best[edge, place]])


def _around_causes(data: GaussianData, graph: Bools, allowed: Bools | None) -> Ints:
    """Return a row ``(i, j, k)`` for each edge that bypasses a column and its cause.

    Few values of a cause are seen with the column whose gaps it decides. Their edge is
    then easily missed or misjudged, however many rows there are.
    """
    caused = linked_to_causes(data)
    if allowed is not None:
        caused &= allowed
    i, k = caused.nonzero()
    linked = graph & ~np.eye(len(graph), dtype=bool)
    # Beside their edge, a bypass is in doubt only in the rows that lack the third.
    is_tried = ~graph[i, k] | (data.counts[k] < _MOST_LEFT * data.counts[i])
    pair, j = (linked[i] & linked[k] & is_tried[:, None]).nonzero()
    return np.column_stack([np.minimum(i[pair], j), np.maximum(i[pair], j), k[pair]])


def n_missed(R: Floats, counts: Floats | float, fit: Normal) -> int:
    """Count the closest pairs whose correlation a fit's network falls well short of."""
    W = fit.solution.covariance
    if fit.n_factors:
        W = np.linalg.inv(fit.sparse_precision)
    root = np.sqrt(W.diagonal())
    fitted = (np.sign(R) * W / root / root[:, None]).clip(-_LARGEST, _LARGEST)
    sizes = np.abs(R)
    np.fill_diagonal(sizes, 0)
    z = (np.arctanh(sizes) - np.arctanh(fitted)) * np.sqrt(np.maximum(counts - 3, 0))
    is_closest = best_pairs(sizes, _N_CLOSEST, TINY)
    return int((is_closest & (z > _MISSED_Z) & (fit.sparse_precision == 0)).sum()) // 2


def undecided_edges(
    data: Data, fit: Normal, allowed: Bools | None, settings: PathSettings
) -> Bools:
    """Return the edges of a fit's network that may stand in for a path."""
    undecided = np.zeros((data.n_nodes, data.n_nodes), dtype=bool)
    if not isinstance(data, GaussianData) or not has_many_gaps(data):
        return undecided
    graph = fit.sparse_precision != 0
    bypasses = _around_causes(data, graph, allowed)
    if fit.n_factors:
        data, _ = rows_without_factors(data, fit, settings.n_jobs)
    observed = Observed(data, fit.mean)
    triples = _triples(observed, graph, allowed)
    if len(triples) + len(bypasses) == 0:
        return undecided
    largest = np.zeros(graph.shape)
    tests = (triples, observed.p_values), (bypasses, observed.selected_p_values)
    for listed, p_values in tests:
        for part in short_slices(len(listed), _TRIPLE_COST * len(data.rows)):
            i, j, _ = listed[part].T
            np.maximum.at(largest, (i, j), p_values(listed[part]))
    edges = np.triu(graph, 1)
    # A missed edge may leave a stand-in at each end, and the search took the luckiest.
    missed = n_missed(observed.R, observed.counts, fit)
    picked_from = max(2 * missed / edges.sum(), 1)
    level = _LEVEL * settings.fdr / picked_from
    undecided[edges] = false_discovery_control(largest[edges]) > level
    return undecided | undecided.T
