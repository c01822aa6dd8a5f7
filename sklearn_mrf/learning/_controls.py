"""What to hold fixed for a pair, beyond its ends' neighbours in a searched graph.

A search judges a column's neighbours beside each other, so a close one hides the rest.
A pair's partial correlation then keeps what the hidden ones explain of both its ends.
So each end is regressed again without the other, and the pair is given whatever either
regression selects.

References
----------
Belloni, Chernozhukov & Hansen (2014), Inference on treatment effects after selection
among high-dimensional controls.
"""

from typing import TypeAlias

import numpy as np
from scipy.special import ndtri

from .._utils.edges import edge_keys, symmetric_matrix
from .._utils.progress import progress
from .._utils.types import TINY, Bools, Floats, Ints
from ._pairs import DETERMINED, MOST_GIVEN, search_inflation

# Noise offers a regression this many controls at each step. A false one costs a degree
# of freedom, while an omitted one biases.
_FALSE_CONTROLS = 0.7
# A pair takes controls up to the first share of its rows. Past the second, the pilot's
# neighbours alone would leave it too few.
_SHARES = 0.5, 0.75
# Fisher's z has no variance without this many rows beyond the controls.
_KEPT_ROWS = 4
# The mean and the pair itself cost a test this many rows, after Bartlett's correction.
_SPENT_ROWS = 2.5
# Simulation set these multiples of the search's allowance: the first for any pair, and
# the second times its squared correlation. A wrong control misjudges the variance that
# the ends share, which moves Fisher's z in proportion to that correlation.
_ALLOWANCES = 0.5, 3.0
# A pair's step reads a cell for each feature. Nodes have as many partners as keep that
# to so many cells in all, but at least a few.
_MOST_CELLS = 2**19
_LEAST_PARTNERS = 3
# A batch of this many cells stays in the cache.
_BATCH_CELLS = 2**14

#: For some sorted pairs of nodes, which other nodes to hold fixed.
Controls: TypeAlias = dict[tuple[int, ...], Bools]


class _Residuals:
    """What each pair's controls leave of the features, by Cholesky's steps."""

    def __init__(self, R: Floats, ends: Ints) -> None:
        self._R = R
        self._ends = ends
        self._root = np.empty((len(ends), 0, len(R)))
        self._variances = np.ones((len(ends), len(R)))
        self._covariances = R[ends]

    def explained(self) -> Floats:
        """Return the larger share that each feature would explain of a pair's ends."""
        of_ends = np.take_along_axis(self._variances, self._ends, axis=1)
        squares = self._covariances**2 / of_ends.clip(TINY)[:, :, None]
        is_left = self._variances > DETERMINED
        is_left[of_ends.min(axis=1) <= DETERMINED] = False
        return squares.max(axis=1) * is_left / self._variances.clip(DETERMINED)

    def keep(self, kept: Bools) -> None:
        """Drop the other pairs."""
        self._ends = self._ends[kept]
        self._root = self._root[kept]
        self._variances = self._variances[kept]
        self._covariances = self._covariances[kept]

    def hold(self, features: Ints) -> None:
        """Give each pair one more feature."""
        each = np.arange(len(features))
        loadings = self._root[each, None, :, features]
        line = self._R[features, None] - loadings @ self._root
        left = self._variances[each, features]
        line /= np.sqrt(np.where(left > DETERMINED, left, np.inf))[:, None, None]
        self._root = np.concatenate([self._root, line], axis=1)
        self._variances -= line[:, 0] ** 2
        self._covariances -= line[each[:, None], 0, self._ends, None] * line


def _closest_pairs(R: Floats, allowed: Bools, graph: Bools) -> Ints:
    """Return the edges, and each node's closest partners, which are all if few."""
    n_partners = min(max(_MOST_CELLS // R.size, _LEAST_PARTNERS), len(R))
    closeness = np.abs(R) * allowed
    is_close = closeness >= np.partition(closeness, -n_partners)[:, [-n_partners]]
    return np.argwhere(np.triu(allowed & (graph | is_close | is_close.T)))


def _select(
    R: Floats, owners: Ints, ends: Ints, given: Bools, wanted: Bools, n_rows: Floats
) -> None:
    """Add to each pair's ``given`` features the wanted ones that predict an end."""
    ample = np.minimum(_SHARES[0] * n_rows, (n_rows - _KEPT_ROWS).clip(max=MOST_GIVEN))
    residuals = _Residuals(R, ends)
    live = np.arange(len(ends))
    waiting = given.copy()
    for step in range(len(R)):
        features = waiting[live].argmax(axis=1)
        goes_on = waiting[live, features]
        if not goes_on.all():
            candidates = wanted[live] & ~given[live]
            explained = residuals.explained() * candidates
            prices = ndtri(_FALSE_CONTROLS / candidates.sum(axis=1).clip(1) / 2) ** 2
            least = -np.expm1(-prices / (n_rows[live] - step - _SPENT_ROWS).clip(1))
            enters = ~goes_on & (explained.max(axis=1) > least)
            enters &= step + 1 <= ample[live]
            features[enters] = explained[enters].argmax(axis=1)
            # A node's features enter together.
            waiting[live[enters]] = owners == owners[features[enters], None]
            given[live] |= waiting[live]
            goes_on |= enters
            live, features = live[goes_on], features[goes_on]
            if len(live) == 0:
                break
            residuals.keep(goes_on)
        residuals.hold(features)
        waiting[live, features] = False


def pair_controls(
    covariance: Floats, widths: Ints, graph: Bools, pairs: Ints, counts: Floats
) -> Controls:
    """Return the nodes to hold fixed, for pairs whose pilot may lack some.

    ``widths`` counts each node's features in the covariance, ``graph`` is the
    pilot's, ``pairs`` are the allowed ones, and ``counts`` the rows that show each.
    """
    if graph[tuple(pairs.T)].all():
        return {}
    root = np.sqrt(covariance.diagonal().clip(TINY))
    R = covariance / root / root[:, None]
    allowed = symmetric_matrix(pairs, np.ones(len(pairs), dtype=bool), len(graph))
    owners = np.arange(len(graph)).repeat(widths)
    firsts = widths.cumsum() - widths
    is_plain = np.outer(widths == 1, widths == 1)
    chosen = _closest_pairs(R[np.ix_(firsts, firsts)], allowed & is_plain, graph)
    controls: Controls = {}
    n_batches = 1 + len(chosen) * len(R) // _BATCH_CELLS
    for nodes in progress(np.array_split(chosen, n_batches), "Pairs"):
        first, second = nodes.T
        wanted, given = allowed[first] | allowed[second], graph[first] | graph[second]
        for family in wanted, given:
            np.put_along_axis(family, nodes, False, axis=1)
        n_rows = counts[first, second]
        most = np.minimum(_SHARES[1] * n_rows, n_rows - _KEPT_ROWS).clip(max=MOST_GIVEN)
        is_open = (given @ widths <= most) & (wanted & ~given).any(axis=1)
        if is_open.any():
            nodes, n_rows = nodes[is_open], n_rows[is_open]
            wanted, given = wanted[is_open][:, owners], given[is_open][:, owners]
            _select(R, owners, firsts[nodes], given, wanted, n_rows)
            keys = map(tuple, nodes.tolist())
            controls.update(zip(keys, given[:, firsts], strict=True))
    return controls


def control_inflation(
    controls: Controls, pairs: Ints, partials: Floats, searched: Bools, counts: Floats
) -> Floats:
    """Return the factor on each pair's variance for what its selection got wrong."""
    n_nodes = len(searched)
    chosen = np.array([*controls], dtype=np.int64).reshape(-1, 2)
    has_controls = np.isin(edge_keys(pairs, n_nodes), edge_keys(chosen, n_nodes))
    multiples = np.where(has_controls, _ALLOWANCES[0] + _ALLOWANCES[1] * partials**2, 1)
    return 1 + multiples * (search_inflation(searched, pairs, counts) - 1)
