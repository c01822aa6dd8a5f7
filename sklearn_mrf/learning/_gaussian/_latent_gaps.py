"""Latent correlations where gaps depend on other answers, as under skip logic.

The rows that show such a column are a selected sample. Selection on some answers leaves
every other column's regression on their latent variables as it is. Let a and b be two
columns' slopes there, and D the covariance that the selection takes from those latent
variables. The pair's covariance in the selected rows then lacks ``a' D b``. This is
the Pearson-Lawley correction for a restricted range.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._utils.types import Bools, Floats, Ints
from ...inference._gaussian import moments_within_intervals
from ...models import select_names
from ._data import GaussianData
from ._gap_causes import Causes, gap_causes
from ._gate_correlation import gate_correlation
from ._latent import MOST_CORRELATION, LatentCorrelations, floored
from ._standardise import Standardised, column_moments

# No selection is taken to leave less of a variance.
_LEAST_VARIANCE = 0.05
# A column is paired with so many others at a time, since all their pairs cost time.
_BATCH = 12
# Selected rows are not quite normal, so what is restored is off by about this share.
_INEXACT = 0.2


class _Beliefs(NamedTuple):
    """What the answers to some causes say of their latent values."""

    causes: list[int]
    correlations: Floats
    #: Which of the distinct sets of answers each row gave.
    patterns: Ints
    #: For each such set.
    means: Floats
    covariances: Floats

    def moments(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the mean, the covariance that the answers show, and the whole one."""
        shares = np.bincount(self.patterns, weights) / weights.sum()
        mean = shares @ self.means
        centred = self.means - mean
        shown = (centred.T * shares) @ centred
        return mean, shown, shown + np.tensordot(shares, self.covariances, 1)

    def lost(self, weights: Floats) -> Floats:
        """Return the covariance that the rows with these weights lack."""
        return self.correlations - self.moments(weights)[2]


class _SelectedCorrelations(LatentCorrelations):
    """Corrects the columns in turn, each against those that are settled already."""

    def __init__(self, data: GaussianData, is_ordinal: Bools, causes: Causes) -> None:
        super().__init__(data, is_ordinal)
        self._causes = causes
        self._shown = ~np.isnan(data.rows)
        self._beliefs: dict[tuple[int, ...], _Beliefs] = {}
        self._slope_errors: dict[int, Floats] = {}
        self._R = self.pairwise.copy()
        self._variances = np.zeros(self._R.shape)
        self.is_selected[list(causes)] = True
        settled = np.flatnonzero(~self.is_selected).tolist()
        for column in causes:
            self._correct(column, settled)
            settled.append(column)
        self._corrections = np.where(self.is_seen, self._R - self.pairwise, 0)

    @cached_property
    def estimates(self) -> Floats:
        """The corrected estimates, with 0 for a pair that the rows do not show."""
        is_corrected = self.is_seen & (self.is_selected | self.is_selected[:, None])
        return np.where(is_corrected, self._R, super().estimates)

    def _believe(self, causes: list[int]) -> _Beliefs:
        if (key := tuple(causes)) not in self._beliefs:
            patterns = np.zeros(len(self._shown), dtype=np.intp)
            bounds = np.array([self.intervals(j) for j in causes])
            for low, high in bounds:
                # A gap and the lowest level share their lower bound.
                for bound in low, high:
                    codes = np.unique(bound, return_inverse=True)[1]
                    joint = patterns * len(codes) + codes
                    _, first, patterns = np.unique(joint, True, True)
            R = floored(self._R[np.ix_(causes, causes)], self.noise_floor)
            low, high = bounds[:, :, first].transpose(1, 2, 0)
            moments = moments_within_intervals(low, high, R)
            self._beliefs[key] = _Beliefs(causes, R, patterns, *moments)
        return self._beliefs[key]

    def _store(self, column: int, others: list[int], values: Floats) -> None:
        values = values.clip(-MOST_CORRELATION, MOST_CORRELATION)
        self._R[column, others] = self._R[others, column] = values

    def _correct(self, column: int, settled: list[int]) -> None:
        causes = self._causes[column]
        self._regress(column, self._believe(causes))
        others = [j for j in settled if j not in causes and self.is_seen[column, j]]
        plain = [j for j in others if not self.is_selected[j]]
        for start in range(0, len(plain), _BATCH):
            batch = plain[start : start + _BATCH]
            self._restore(column, batch, causes, self._shown[:, column])
        for j in others:
            if self.is_selected[j]:
                both = sorted({*causes, *self._causes[j]})
                rows = self._shown[:, column] & self._shown[:, j]
                self._restore(column, [j], both, rows)

    def _within(
        self, rows: Bools, cells: Floats, is_ordinal: Bools
    ) -> LatentCorrelations:
        """Return the first column's correlations, with thresholds from some rows."""
        part = GaussianData(cells[rows], self.data.frequencies[rows])
        latent = LatentCorrelations(part, is_ordinal)
        latent.is_seen[1:, 1:] = False
        return latent

    def _slope_on_gate(self, column: int, beliefs: _Beliefs) -> float:
        """Return an item's slope on its one ordinal cause, from their table."""
        [gate] = beliefs.causes
        rows = self._shown[:, column]
        _, first, patterns = np.unique(beliefs.patterns[rows], True, True)
        levels = np.unique(self.data.rows[rows, column], return_inverse=True)[1]
        counts = np.zeros((len(first), levels.max() + 1))
        np.add.at(counts, (patterns, levels), self.data.frequencies[rows])
        low, high = np.array(self.intervals(gate))[:, rows][:, first]
        return gate_correlation(counts, low, high)

    def _slopes(self, column: int, beliefs: _Beliefs, varies: Ints) -> Floats:
        """Return a column's slopes on its causes, of which only some vary with it."""
        slopes = np.zeros(len(beliefs.causes))
        are_ordinal = self.is_ordinal[[column, *beliefs.causes]].all()
        if are_ordinal and len(varies) == len(slopes) == 1:
            return np.array([self._slope_on_gate(column, beliefs)])
        rows = self._shown[:, column]
        weights = self.data.frequencies * rows
        shown = beliefs.moments(weights)[1][np.ix_(varies, varies)]
        predictors = beliefs.means[:, varies][beliefs.patterns]
        cells = np.column_stack([self.data.rows[:, column], predictors])
        kinds = np.append(self.is_ordinal[column], np.zeros(len(varies), dtype=bool))
        correlations = self._within(rows, cells, kinds).pairwise[0, 1:]
        covariances = correlations * np.sqrt(shown.diagonal())
        slopes[varies] = np.linalg.pinv(shown, hermitian=True) @ covariances
        # So far the column has had a variance of 1 in the selected rows.
        variance = 1 + slopes @ beliefs.lost(weights) @ slopes
        return slopes / np.sqrt(variance.clip(_LEAST_VARIANCE))

    def _regress(self, column: int, beliefs: _Beliefs) -> None:
        """Find a column's correlations with its causes, and its margin in all rows."""
        # A gate that is always open in its rows has no slope that they could tell.
        varies = np.flatnonzero(self.is_seen[column, beliefs.causes])
        slopes = self._slopes(column, beliefs, varies)
        self._store(column, beliefs.causes, beliefs.correlations @ slopes)
        weights = self.data.frequencies * self._shown[:, column]
        mean, shown, _ = beliefs.moments(weights)
        variance = (1 - slopes @ beliefs.lost(weights) @ slopes).clip(_LEAST_VARIANCE)
        self.shown_means[column] = slopes @ mean
        self.shown_spreads[column] = np.sqrt(variance)

        # A narrow range tells less of the slopes than as many rows at random would.
        usual = beliefs.moments(self.data.frequencies)[1]
        blocks = np.array([shown, usual])[:, varies][:, :, varies]
        inverses = np.linalg.pinv(blocks, hermitian=True)
        values, vectors = np.linalg.eigh(inverses[0] - inverses[1])
        left = variance / self.reliabilities[column] - slopes @ shown @ slopes
        scale = max(left, 0) / self._observed_shares[column]
        errors = np.zeros((len(mean), len(varies)))
        errors[varies] = vectors * np.sqrt(scale * values.clip(0))
        self._slope_errors[column] = errors

    def _restore(
        self, column: int, others: list[int], causes: list[int], rows: Bools
    ) -> None:
        """Add what the selection of some rows took from a column's covariances."""
        members = [column, *others]
        cells = self.data.rows[:, members]
        within = self._within(rows, cells, self.is_ordinal[members])
        within.will_need_influences()
        beliefs = self._believe(causes)
        slopes = np.linalg.solve(beliefs.correlations, self._R[np.ix_(causes, members)])
        lost = slopes.T @ beliefs.lost(self.data.frequencies * rows) @ slopes
        spreads = np.sqrt((1 - lost.diagonal()).clip(_LEAST_VARIANCE))
        scales = spreads[0] * spreads[1:]
        self._store(column, others, within.pairwise[0, 1:] * scales + lost[0, 1:])
        # The selected rows can all but lack a level that the whole table has.
        variances = within.standard_errors[0, 1:] ** 2 * scales**2
        variances += (_INEXACT * lost[0, 1:]) ** 2
        self._variances[column, others] = self._variances[others, column] = variances

    def shortfalls(self, nulls: Floats) -> Floats:
        """Also allow for the selected rows' own tables, and the corrections' error."""
        lacking = self.total * self._variances - self._sandwiches
        return np.maximum(super().shortfalls(nulls), lacking)

    def influences(self) -> Iterator[NDArray[np.float32]]:
        """Also yield the slopes' extra errors, which move a whole row together."""
        yield from super().influences()
        p = self.n_nodes
        for column, errors in self._slope_errors.items():
            block = np.zeros((p, p, errors.shape[1]), dtype=np.float32)
            moves = self.steadied[:, self._causes[column]] @ errors
            block[column] = block[:, column] = moves
            block[column, column] = 0
            if block.size:
                yield block


def latent_correlations(data: GaussianData, is_ordinal: Bools) -> LatentCorrelations:
    """Return a table's latent correlations, corrected if its gaps have causes."""
    latent = LatentCorrelations(data, is_ordinal)
    if data.complete or not (causes := gap_causes(data, latent.scores)):
        return latent
    return _SelectedCorrelations(data, is_ordinal, causes)


def standardise_latent(data: GaussianData, is_ordinal: Bools) -> Standardised:
    """Return the latent correlations of the columns that are not constant."""
    constant = column_moments(data.rows, data.frequencies)[1] == 0
    if constant.any():
        names = select_names(data.names, np.flatnonzero(~constant))
        data = replace(data, rows=data.rows.compress(~constant, axis=1), names=names)
    latent = latent_correlations(data, is_ordinal[~constant])
    p = len(constant)
    return Standardised(latent, np.zeros(p), np.ones(p), constant)
