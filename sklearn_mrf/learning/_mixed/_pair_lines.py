"""The pairs that have a measurement, by least squares.

A measurement is linear in its neighbours' features. So the size of such a pair is a
partial correlation, given both ends' neighbours, and a multiple one for a nominal node.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..._kernels.mixed_worths import whiten
from ..._utils.progress import progress
from ..._utils.types import TINY, Bools, Floats, Ints
from .._controls import Controls
from .._few_groups import LINEAR
from .._pair_sandwich import PairScores, sandwich_factors, standardised
from ._pair_confounding import Confounding, poorly_seen
from ._pair_families import LEAST_LEFT, Families, Family
from ._pair_follow_ups import FollowUps
from ._pair_pilot import LEAST_SHARE
from ._terms import DETERMINED, Terms

# The square of Fisher's z has the mean k / (d + (k - 1) / 3) for k directions, if it
# is 1 / d for one.
_ROWS_A_DIRECTION = 1 / 3
# The sandwich reads each pair again. So many cells of their scores are kept for it.
_KEPT_CELLS = 2**23


class Partial(NamedTuple):
    """A pair's partial correlation over the completed rows."""

    correlation: float
    #: The rank of the pair's features and those that it is given.
    n_terms: int
    #: Each observed row's influence on Fisher's z, and then on the directions across
    #: the weights of a nominal node. For normal rows their variances are 1.
    scores: Floats
    #: The share of their information that the observed cells hold.
    share: float
    #: The same, net of the regressions that the gaps confound with it.
    net_share: float
    #: For each direction, the factor on its variance for the follow-ups' regressions.
    growths: Floats


def _given(covariance: Floats, directions: Floats) -> Floats:
    """Return the map to what some directions, a row each, leave of a vector."""
    root = whiten(directions @ covariance @ directions.T, LEAST_LEFT) @ directions
    return np.eye(len(covariance)) - covariance @ root.T @ root


class LeastSquares(PairScores):
    """Conditions pairs, of which the first node is a measurement, on a graph."""

    has_unit_variance = True
    allowances = LINEAR

    def __init__(self, terms: Terms, graph: Bools, controls: Controls) -> None:
        self._follow_ups = FollowUps(terms, graph)
        self._terms = terms = self._follow_ups.terms
        self._families = Families(terms, graph, controls)
        self._poorly_seen = poorly_seen(terms, graph)
        # Most pairs have the family of the pair before.
        self._confounding = lru_cache(1)(self._new_confounding)
        self._owners = np.arange(len(graph)).repeat(terms.widths)
        self.degrees = (self._families.members @ terms.widths - 1)[self._owners]
        n_kept = _KEPT_CELLS // (
            len(terms.table.observed.rows) * int(terms.widths.max())
        )
        self._partial = lru_cache(max(n_kept, 1))(self._new_partial)
        table = terms.table
        cells = table.row_means(terms.of_all(slice(None))).T
        residuals = table.row_means(self._families.residuals()).T
        seen = ~np.isnan(table.observed.rows)[:, self._owners]
        self.cells, self.residuals = standardised(
            cells, residuals, seen, table.observed
        )
        # Leverages count a node's neighbours as a share of the columns.
        self.cells *= len(graph) / len(self._owners)

    def _hidden(self, pair: tuple[int, int]) -> Floats:
        """Return the directions of each end that are constant where both are shown."""
        terms = self._terms
        weights = terms.weights(pair[0]) * ~terms.gaps[pair[1]]
        shares = weights / max(weights.sum(), TINY)
        directions = []
        for features in map(terms.of, pair):
            centred = features - (features @ shares)[:, None]
            values, vectors = np.linalg.eigh((centred * shares) @ centred.T)
            directions.append(vectors.T[values <= DETERMINED])
        return linalg.block_diag(*directions)

    def _new_confounding(self, family: Family) -> Confounding | None:
        nodes = family.among(self._poorly_seen)
        return Confounding(self._terms, family, nodes) if len(nodes) else None

    def _new_partial(self, node: int, other: int) -> Partial | None:
        """Return None if the rows leave nothing of either node."""
        terms = self._terms
        family = self._families.of(node, other)
        own = np.append(family.places(node), family.places(other))
        precision = family.precision[own[:, None], own]
        if precision[0, 0] * LEAST_LEFT > 1:
            return None
        covariance = to_left = np.linalg.inv(precision)
        # Skip logic can hide some levels of the other node, or all but one.
        if not terms.table.observed.complete:
            hidden = self._hidden((node, other))
            if len(hidden):
                covariance = to_left = _given(covariance, hidden) @ covariance
        first = whiten(covariance[:1, :1], LEAST_LEFT)
        second = whiten(covariance[1:, 1:], LEAST_LEFT)
        if not (len(first) and len(second)):
            return None
        cells = second @ covariance[1:, 0] * first.item()
        if len(cells) > 1:
            # The first direction takes the whole correlation.
            turn = np.linalg.qr(cells[:, None], mode="complete")[0].T
            second, cells = turn @ second, turn @ cells
        c = float(cells[0])
        left = to_left @ np.vstack([family.lines(node), family.lines(other)])
        a, b = first.item() * left[0], second @ left[1:]
        scores = b * ((a - c * b[0]) / np.sqrt(1 - c**2))
        scores[0] = (a * b[0] - c / 2 * (a**2 + b[0] ** 2)) / (1 - c**2)
        if terms.table.observed.complete:
            return Partial(c, family.rank, scores, 1, 1, np.ones(len(scores)))
        weights = terms.data.frequencies
        moves = self._follow_ups.influences(scores)
        growths = (moves**2 @ weights).clip(TINY) / (scores**2 @ weights).clip(TINY)
        moves = moves / np.sqrt(growths)[:, None]
        share = net_share = self._share(moves)
        if confounding := self._confounding(family):
            net_share = min(share, confounding.share(moves))
        shares = np.array([*map(self._share, moves)])
        scores = terms.table.row_means(moves) / np.sqrt(shares)[:, None]
        return Partial(c, family.rank, scores, share, net_share, growths)

    def _share(self, scores: Floats) -> float:
        """Return the share of some scores' information that the observed cells hold."""
        table = self._terms.table
        return max(table.information(scores, table.rows.frequencies)[0], LEAST_SHARE)

    def of(self, pairs: Ints) -> Floats:
        """Return the scores of pairs of features, which stand for directions."""
        lines = []
        for first, second in pairs.tolist():
            other = self._owners[second]
            found = self._partial(self._owners[first], other)
            assert found is not None
            lines.append(found.scores[second - self._terms.starts[other]])
        return np.array(lines)

    def __call__(self, pairs: Ints, is_filled_in: Bools) -> Floats:
        """Return Fisher's z, its variance, that of all directions, and their rank.

        ``is_filled_in`` marks the edges of the model that completed any gaps.
        """
        terms = self._terms
        data = terms.table.observed
        z, n_terms, shares, net_shares = np.full((4, len(pairs)), np.nan)
        widths = np.zeros(len(pairs), dtype=np.int64)
        growths: list[float] = []
        for k, pair in enumerate(progress(pairs.tolist(), "Pairs")):
            if found := self._partial(*pair):
                z[k], n_terms[k] = np.arctanh(found.correlation), found.n_terms
                shares[k], widths[k] = found.share, len(found.scores)
                net_shares[k] = found.net_share
                growths.extend(found.growths)
        # Other pairs' completions show no link, and so dilute what the rows show.
        z /= np.where(is_filled_in, 1, shares)
        # A degree of freedom costs a mean weight of the effective size.
        cost = data.total / len(data.rows) if data.sampling else 1
        n_rows = data.total - cost * (n_terms + 1)
        of_directions = np.array(growths)[(n_rows > 0).repeat(widths)]
        widths[~(n_rows > 0)] = 0
        # With these rows for each further direction, the test is nearly that of F.
        n_rows = net_shares * (n_rows + cost * _ROWS_A_DIRECTION * (widths - 1))
        along, summed = self._design_effects(pairs, widths, of_directions)
        z[widths == 0] = np.nan
        ranks = np.minimum(summed / along, widths)
        return np.stack([z, along / n_rows, summed / n_rows, ranks])

    def _design_effects(self, pairs: Ints, widths: Ints, growths: Floats) -> Floats:
        """Return the factors on the variance of each z, and those of all directions."""
        effects = np.full((2, len(pairs)), np.nan)
        if widths.any():
            data = self._terms.table.observed
            starts = widths.cumsum() - widths
            directions = self._terms.starts[pairs].repeat(widths, axis=0)
            directions[:, 1] += np.arange(widths.sum()) - starts.repeat(widths)
            self.is_product = np.zeros(len(directions), dtype=bool)
            counts = np.full(len(directions), data.total)
            factors, _ = sandwich_factors(self, directions, data, counts)
            factors *= growths
            firsts = starts[widths > 0]
            effects[:, widths > 0] = factors[firsts], np.add.reduceat(factors, firsts)
        return effects
