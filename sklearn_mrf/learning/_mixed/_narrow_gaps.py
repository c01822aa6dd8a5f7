"""Columns that are seen only in a narrow range of another, as a follow-up question is.

The rows tell little of that pair, yet all of the gaps are filled by it. A search that
missed it would link the column's neighbours to the cause of its gaps instead, and EM
takes hundreds of steps to move it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._utils.types import TINY, Bools, Floats, Ints
from ._node_fits import regress
from ._terms import DETERMINED, Terms

# The rows that show a column tell little of its regression on another if they hold
# under this share of the information that so many random rows would,
_NARROW = 0.35
# and if the other's mean in them is off by so many standard errors.
_TELLING = 4.0


class Narrowed(NamedTuple):
    """Such columns, each with the cause that narrows it most."""

    columns: Ints
    causes: Ints
    #: The least share of the information on its regression that each one's rows hold.
    shares: Floats

    @property
    def pairs(self) -> Ints:
        """A row for each column and its cause."""
        return np.column_stack([self.columns, self.causes])

    def inflation(self, terms: Terms, graph: Bools) -> Floats:
        """Return the factor on the variance of each pair that bypasses a column.

        The rows that lack it show a link between its cause and its neighbour only
        mixed with the path through it.
        """
        factors = np.zeros(graph.shape)
        squares = (terms.squared_correlations * graph)[self.columns]
        np.add.at(factors, self.causes, squares * (1 / self.shares[:, None] - 1))
        return 1 + factors + factors.T


_NO_COLUMNS = np.empty(0, dtype=np.int64)
NONE_NARROWED = Narrowed(_NO_COLUMNS, _NO_COLUMNS, np.empty(0))


def range_shares(terms: Terms, causes: Ints) -> tuple[Floats, Floats]:
    """Return what each column's rows tell of its slope on each feature of some nodes.

    That is a share of what so many random rows would, or 1 if they could be random.
    With it comes their share of the rows.
    """
    table = terms.table
    weights = table.observed.frequencies
    seen = ~np.isnan(table.observed.rows.T)
    firsts = table.n_draws.cumsum() - table.n_draws
    values = np.vstack([terms.of(cause)[:, firsts] for cause in causes.tolist()])
    causes = causes.repeat(terms.widths[causes])
    values *= seen[causes]
    totals = seen[causes] @ weights
    values /= np.sqrt(values**2 @ weights / totals).clip(TINY)[:, None]
    shown = seen * weights
    counts = (shown @ seen[causes].T).clip(TINY)
    means = shown @ values.T / counts
    squares = shown @ values.T**2 / counts
    # The smaller eigenvalue of the moments of 1 and the cause.
    shares = (1 + squares) / 2 - np.hypot((1 - squares) / 2, means)
    is_telling = counts * means**2 > _TELLING**2 * (1 - counts / totals).clip(
        DETERMINED
    )
    return np.where(is_telling, shares, 1), counts / totals


def narrowed_columns(terms: Terms) -> Narrowed:
    """Find them in the observed cells."""
    (causes,) = np.nonzero(terms.widths == 1)
    if len(causes) == 0:
        return NONE_NARROWED
    shares, of_rows = range_shares(terms, causes)
    shares[shares < DETERMINED] = 1
    (columns,) = np.nonzero(shares.min(axis=1) < _NARROW)
    best = shares.argmin(axis=1)[columns]
    return Narrowed(columns, causes[best], (shares * of_rows)[columns, best])


def _drawn_levels(chances: Floats, rng: np.random.Generator) -> Ints:
    below = chances.cumsum(axis=0)[:-1]
    return (below < rng.random(chances.shape[1])).sum(axis=0)


def with_levels_redrawn(
    terms: Terms, edges: Ints, columns: Ints, seed: int, prior: float | None = None
) -> Terms:
    """Return rows whose gaps in some discrete columns follow their own regressions.

    Those rest on the rows that show the columns, so EM starts without bias.
    """
    rng = np.random.default_rng(seed)
    rows = terms.data.rows.copy()
    for node in columns.tolist():
        neighbours = np.setdiff1d(edges[(edges == node).any(axis=1)], node)
        gaps = terms.gap_rows[node]
        fit = regress(terms, node, neighbours, prior=prior)
        chances = fit.predictor(gaps).chances()
        levels = np.unique(rows[:, node][terms.data.frequencies > 0])
        rows[gaps, node] = levels[_drawn_levels(chances, rng)]
    return Terms(terms.table._replace(rows=replace(terms.data, rows=rows)))
