"""Columns that are seen only in a narrow range of another, as a follow-up question is.

The rows tell little of that pair, yet all of the gaps are filled by it. A search that
missed it would link the column's neighbours to the cause of its gaps instead, and EM
takes hundreds of steps to move it.
"""

from dataclasses import replace

import numpy as np

from ..._utils.types import TINY, Floats, Ints
from ._node_fits import regress
from ._terms import DETERMINED, Terms

# The rows that show a column tell little of its regression on another if they hold
# under this share of the information that so many random rows would,
_NARROW = 0.35
# and if the other's mean in them is off by so many standard errors.
_TELLING = 4.0


def narrowed_pairs(terms: Terms) -> Ints:
    """Return a row ``(column, cause)`` for each such column, in the observed cells."""
    table = terms.table
    weights = table.observed.frequencies
    seen = ~np.isnan(table.observed.rows.T)
    (causes,) = np.nonzero(terms.widths == 1)
    if len(causes) == 0:
        return np.empty((0, 2), dtype=np.int64)
    firsts = table.n_draws.cumsum() - table.n_draws
    values = (
        np.array([terms.of(cause)[0, firsts] for cause in causes.tolist()])
        * seen[causes]
    )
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
    shares[~is_telling | (shares < DETERMINED)] = 1
    (columns,) = np.nonzero(shares.min(axis=1) < _NARROW)
    return np.column_stack([columns, causes[shares.argmin(axis=1)[columns]]])


def _drawn_levels(chances: Floats, rng: np.random.Generator) -> Ints:
    below = chances.cumsum(axis=0)[:-1]
    return (below < rng.random(chances.shape[1])).sum(axis=0)


def with_levels_redrawn(terms: Terms, edges: Ints, columns: Ints, seed: int) -> Terms:
    """Return rows whose gaps in some discrete columns follow their own regressions.

    Those rest on the rows that show the columns, so EM starts without bias.
    """
    rng = np.random.default_rng(seed)
    rows = terms.data.rows.copy()
    for node in columns.tolist():
        neighbours = np.setdiff1d(edges[(edges == node).any(axis=1)], node)
        gaps = terms.gap_rows[node]
        chances = regress(terms, node, neighbours).predictor(gaps).chances()
        levels = np.unique(rows[:, node][terms.data.frequencies > 0])
        rows[gaps, node] = levels[_drawn_levels(chances, rng)]
    return Terms(terms.table._replace(rows=replace(terms.data, rows=rows)))
