"""Discrete follow-up questions, whose gaps follow their own regressions alone.

Such a regression holds in the rows that were asked, whatever else chose them. A joint
model would also bend it to the gate's distribution and to the noise of its own draws,
and those rows are too weak to resist. An estimate from the completed rows then errs as
complete rows would, and by what the regressions' errors carry into the gaps.
"""

import numpy as np

from ..._utils.types import TINY, Bools, Floats, Ints
from ._narrow_gaps import range_shares, with_levels_redrawn
from ._node_fits import PILOT_PRIOR, inverse_of, regress
from ._terms import DETERMINED, Terms

# A column counts if the rows that another picked for it hold under this share of the
# information on their link. With more, the gaps have little say.
_MOST_SHARE = 0.7
# A prior precision that only matters for slopes of which the rows tell nothing.
_RIDGE = 0.01
# Follow-ups that are neighbours are drawn in turn, so many times.
_SWEEPS = 5
# An estimate's rate in a regression is its steeper secant over so many standard errors.
_REACH = 1.0
# No draw is reweighted by more than the exponential of this.
_MOST_SHIFT = 20


def _follow_ups(terms: Terms) -> Ints:
    if terms.table.observed.complete:
        return np.empty(0, dtype=np.int64)
    shares, of_rows = range_shares(terms, np.arange(terms.data.n_nodes))
    is_poor = (shares < 1) & (shares * of_rows < _MOST_SHARE)
    return np.flatnonzero(terms.is_discrete & is_poor.any(axis=1))


def _spread_weights(terms: Terms) -> Floats:
    """Return the observed rows' weights, for covariances between their own draws."""
    return terms.table.observed.frequencies * terms.table.bessel_factors


class _Regression:
    """A follow-up's log odds, as the weights of some statistics of each row."""

    def __init__(self, terms: Terms, node: int, neighbours: Ints, others: Ints) -> None:
        self._table = terms.table
        self._weights = terms.data.frequencies
        fit = regress(terms, node, neighbours, prior=PILOT_PRIOR)
        levels, self._features = terms.response(node)
        least = DETERMINED * fit.total

        self._asked = asked = np.flatnonzero(fit.weights)
        chances = fit.predictor(asked).chances()
        means, information = self._moments(
            fit.design[:, asked], chances, fit.weights[asked]
        )
        # Slopes that skip logic hides stay at zero, so none of the error is theirs.
        is_slope = np.arange(len(means)) >= len(chances)
        inverse = inverse_of(information + np.diag(_RIDGE * is_slope), least)
        statistics = self._statistics(levels.astype(np.int64), fit.design)
        #: The covariance of the weights, and how far each asked row moves them.
        self._covariance = inverse @ information @ inverse
        self._moves = inverse @ (statistics[:, asked] - means)

        self.gaps = terms.gaps[node]
        self._spreads = self._table.within(statistics) * self.gaps
        self._inverse = inverse_of(
            (self._spreads * self._weights) @ self._spreads.T, least
        )
        # Two follow-ups' regressions each have half of the say in their link.
        halved = np.isin(neighbours, others).repeat(terms.widths[neighbours])
        says = np.tile(np.where(halved, 0.5, 1), len(self._features))
        self._says = np.append(np.ones(len(chances)), says)
        counts = self._table.n_draws
        of_draws = (_spread_weights(terms) / counts).repeat(counts)
        self._to_rates = (self._spreads * of_draws).T * self._says

    def _statistics(self, levels: Ints, design: Floats) -> Floats:
        """Return each level's indicator, and each feature times each term."""
        own = levels == np.arange(self._features.shape[1])[:, None]
        products = self._features[:, None, levels] * design[1:]
        return np.vstack([own * design[0], *products])

    def _moments(
        self, design: Floats, chances: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """Return the statistics' means in each row, and their summed covariance."""
        units = np.eye(len(design))
        means = squares = np.zeros(1)
        for level, chance in enumerate(chances):
            of_terms = self._statistics(np.full(len(units), level), units)
            shared = design * chance
            means = means + of_terms @ shared
            squares = squares + of_terms @ ((shared * weights) @ design.T) @ of_terms.T
        return means, squares - (means * weights) @ means.T

    def explained(self, lines: Floats) -> Floats:
        """Return what the column's draws account for in some lines."""
        return (lines * self._weights) @ self._spreads.T @ self._inverse @ self._spreads

    def carried(self, lines: Floats) -> tuple[Floats, Floats]:
        """Return how far each row moves the lines' totals through the gaps.

        With that come the changes in the draws' log odds that go with a rise in each
        total, times its variance.
        """
        rates = lines @ self._to_rates
        moves = np.zeros(lines.shape)
        moves[:, self._asked] = rates @ self._moves
        return moves, (rates @ self._covariance * self._says) @ self._spreads


class FollowUps:
    """Completed rows whose follow-ups are drawn anew, given their neighbours."""

    def __init__(self, terms: Terms, graph: Bools) -> None:
        nodes = _follow_ups(terms)
        edges = np.argwhere(np.triu(graph))
        n_sweeps = _SWEEPS if graph[np.ix_(nodes, nodes)].any() else 1
        for seed, node in enumerate(np.tile(nodes, n_sweeps)):
            terms = with_levels_redrawn(terms, edges, node[None], seed, PILOT_PRIOR)
        self.terms = terms
        self._regressions = [
            _Regression(terms, node, np.flatnonzero(graph[node]), nodes)
            for node in nodes.tolist()
        ]

    def _bends(self, lines: Floats, shifts: Floats) -> Floats:
        """Return each total's steeper secant over its tangent, along some log odds.

        Chances level off, so a slope that is too steep would seem to matter too little.
        """
        table = self.terms.table
        spreads = table.within(lines)
        weights = _spread_weights(self.terms)
        variances = table.row_means(spreads * shifts) @ weights
        # Where the draws have no say in a line, both slopes are only rounding.
        least = DETERMINED * (lines**2 @ self.terms.data.frequencies)
        errors = np.sqrt(np.maximum(variances, least).clip(TINY))
        bends = np.ones(len(lines))
        for reach in -_REACH, _REACH:
            logs = (reach * shifts / errors[:, None]).clip(-_MOST_SHIFT, _MOST_SHIFT)
            odds = np.exp(logs)
            changes = table.row_means(spreads * odds) / table.row_means(odds)
            bends = np.maximum(bends, changes @ weights / (reach * errors))
        return bends

    def influences(self, scores: Floats) -> Floats:
        """Return how far each row moves some estimates, given that for complete rows.

        Only the gaps in other columns are then left to vary between a row's draws.
        """
        left = lines = scores.reshape(-1, scores.shape[-1])
        bearing = [own for own in self._regressions if lines.any(where=own.gaps)]
        if not bearing:
            return scores
        moves, shifts = np.zeros((2, *lines.shape))
        for regression in bearing:
            left = left - regression.explained(left)
            own_moves, own_shifts = regression.carried(lines)
            moves += own_moves
            shifts += own_shifts
        bends = self._bends(lines, shifts)
        return (left + bends[:, None] * moves).reshape(scores.shape)
