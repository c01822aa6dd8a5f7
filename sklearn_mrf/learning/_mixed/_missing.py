"""The E-step of mixed rows, which lets any learner of complete ones take gaps.

It replaces each incomplete row by several completions, drawn given its observed cells.
Their random numbers are the same in every step, and under every ``random_state``.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._utils.types import TINY, Floats, Ints
from ...inference._mixed import draw_gaps
from ...models import MixedModel
from .._em import Settled, Settling, expectation_maximisation
from .._learner import Fit
from ._data import MixedData
from ._narrow_gaps import narrowed_columns, with_levels_redrawn
from ._normal_gaps import Redrawer, would_crawl
from ._terms import Completed, Terms

Learn = Callable[[MixedData, Fit[MixedModel] | None], Fit[MixedModel]]

_SEED = 0
_MAX_STEPS = 100
# Both are in standard errors of the rows' statistics.
_TOLERANCE = 0.1
_NOISE = 0.5
_UNSETTLED = (
    "EM had not settled after {steps} steps: a statistic still moved by {change:.2g}"
    " standard errors. Drop the columns that are mostly missing."
)
# The completions aim at this many cells, within these numbers a case.
_CELL_BUDGET = 10**5
_LEAST_DRAWS = 4
_MOST_DRAWS = 64
# More gaps need more draws, for the same share of noise in an estimate.
_DRAWS_IF_ALL_GAPS = 24
# A row that stands for many cases has the draws of them all, up to this many cells.
_MOST_CELLS = 4 * 10**6
# Taken from a level's own term, this leaves it no draw.
_BARRED = 40.0


def _cases(data: MixedData) -> Floats:
    """Return how many cases each row stands for, and at least one."""
    return (data.frequencies**2 / data.squared_weights.clip(TINY)).clip(1)


def one_draw_a_case(table: Completed) -> MixedData:
    """Return completed rows that can be dealt into folds, under the rows' design."""
    data = table.observed
    counts = np.minimum(1 if data.sampling else _cases(data).round(), table.n_draws)
    counts = counts.astype(np.int64)
    origins = np.arange(len(counts)).repeat(counts)
    shifts = (table.n_draws - counts).cumsum() - (table.n_draws - counts)
    rows = table.rows.rows[shifts[origins] + np.arange(len(origins))]
    weights = (data.frequencies / counts)[origins]
    return replace(data.take(origins), rows=rows, weights=weights)


def _count_draws(data: MixedData) -> Ints:
    """Return each row's number of completions: 1, or a power of two."""
    gaps = np.isnan(data.rows)
    incomplete = gaps.any(axis=1)
    cases = _cases(data)[incomplete]
    share = 1 - data.observed.mean() / data.total
    wanted = max(
        _CELL_BUDGET / (data.n_nodes * cases.sum()), _DRAWS_IF_ALL_GAPS * share
    )
    each = np.clip(wanted, _LEAST_DRAWS, _MOST_DRAWS)
    most = max(_MOST_CELLS / data.n_nodes, each * len(cases))
    draws = (cases * min(each, most / cases.sum())).clip(_LEAST_DRAWS)
    counts = np.ones(len(gaps), dtype=np.int64)
    counts[incomplete] = 2 ** np.log2(draws).round()
    return counts


def _independent(data: MixedData) -> MixedModel:
    """Return the model without edges that has the observed cells' margins."""
    own = np.log(data.level_counts.clip(TINY))
    precisions = (data.n_levels == 0) / data.scales**2
    own[data.starts[data.continuous]] = (data.centres * precisions)[data.continuous]
    no_edges = np.empty((0, 2), dtype=np.int64)
    return MixedModel(data.n_levels, own, no_edges, [], precisions=precisions)


def _on_shown_levels(model: MixedModel, data: MixedData) -> MixedModel:
    """Return a model that draws no level which the observed cells lack.

    Such a level has only prior mass. Once drawn it would count as shown and lose that
    mass, and EM would go round in circles.
    """
    is_unshown = (data.level_counts == 0) & (data.n_levels > 0).repeat(data.widths)
    if not is_unshown.any():
        return model
    return model._replace(own=model.own - _BARRED * is_unshown)


class Gaps:
    """Completes one table, and measures how far its moments move."""

    def __init__(self, data: MixedData, start: Terms | None = None) -> None:
        self._data = data
        self._n_draws = n_draws = _count_draws(data)
        self._weights = (data.frequencies / n_draws).repeat(n_draws)
        self._edges = np.empty((0, 2), dtype=np.int64)
        self._redraw: Redrawer | None = None
        #: The last completion, which is at first by the margins alone.
        self.terms = start or self.expect(_independent(data))
        self.narrowed = narrowed_columns(self.terms)

    def expect(self, model: MixedModel) -> Terms:
        """Return the rows, completed under a model."""
        data = self._data
        model = _on_shown_levels(model, data)
        n_draws = self._n_draws
        rows = data.rows.repeat(n_draws, axis=0)
        for count in np.unique(n_draws[n_draws > 1]).tolist():
            alike = n_draws == count
            drawn = draw_gaps(model, data.rows[alike], count, _SEED, independent=True)
            rows[alike.repeat(n_draws)] = drawn.reshape(-1, data.n_nodes)
        completed = replace(data.without_design(), rows=rows, weights=self._weights)
        self._edges = model.edges
        terms = Terms(Completed(data, completed, n_draws))
        return self._redraw(terms) if self._redraw else terms

    def prepare_for(self, edges: Ints) -> None:
        """Choose how to start and to draw, for unpenalised fits on a graph."""
        columns = self.narrowed.columns
        if len(columns := columns[self.terms.is_discrete[columns]]):
            self.terms = with_levels_redrawn(self.terms, edges, columns, _SEED)
        is_slow = would_crawl(self.terms, edges)
        self._redraw = Redrawer(edges, _SEED) if is_slow else None

    def _watched(self, terms: Terms) -> Floats:
        """Return the margins and the edges' correlations, on one scale."""
        rows = terms.data
        sizes = np.sqrt(terms.squared_correlations[tuple(self._edges.T)])
        shares = 2 * np.sqrt(rows.level_counts / rows.total)
        moments = np.array([rows.centres, rows.scales]) / self._data.scales
        return np.concatenate([sizes, shares, *moments])

    def change(self, before: Terms, after: Terms) -> float:
        """Return the largest move of a statistic, in standard errors."""
        moves = self._watched(after) - self._watched(before)
        return np.abs(moves).max() * math.sqrt(self._data.total)

    def settle(
        self, learn: Learn, start: Fit[MixedModel] | None = None
    ) -> Settled[MixedModel, Terms]:
        """Run EM around ``learn(complete rows, last fit)``, from the last rows."""
        # Gaps slow EM, so that its steps understate how far it has to go.
        least_seen = self._data.observed.min() / self._data.total
        settling = Settling(
            tolerance=_TOLERANCE * math.sqrt(least_seen),
            max_steps=_MAX_STEPS,
            complaint=_UNSETTLED,
            noise=_NOISE,
        )
        settled: Settled[MixedModel, Terms] = expectation_maximisation(
            self.terms,
            lambda terms, last: learn(terms.data, last or start),
            self,
            settling,
        )
        self.terms = settled.statistics
        return settled
