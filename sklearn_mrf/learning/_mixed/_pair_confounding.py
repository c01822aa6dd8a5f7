"""What a pair loses where a measurement's own rows tell little of its regression.

Gaps confound parameters that complete rows would tell apart, such as the slope and the
intercept of a series that begins late. A pair's variance then takes the inverse of the
observed information on them all, and not just its own share.
"""

import numpy as np

from ..._kernels.mixed_worths import whiten
from ..._utils.types import Bools, Floats, Ints
from ._normal_gaps import least_shares, shown_directions
from ._pair_families import Family
from ._terms import DETERMINED, Terms

# A regression counts if its rows hold under this share of some coefficient's
# information. Above it, the confounding adds little to a variance.
_POOR = 0.5
# More regressions than this, or more slopes in each, would add mostly noise.
_MOST_NODES = 3
_MOST_SLOPES = 5


def poorly_seen(terms: Terms, graph: Bools) -> Ints:
    """Return the measurements whose regressions count, the poorest first."""
    if terms.table.observed.complete:
        return np.empty(0, dtype=np.int64)
    shares = least_shares(terms, graph, ~terms.is_discrete)
    return shares.argsort(kind="stable")[: np.count_nonzero(shares < _POOR)]


def _regression(terms: Terms, family: Family, node: int) -> tuple[Floats, float]:
    """Return the scores of a regression's main parameters, and their least share."""
    ones = np.ones(len(terms.data.rows))
    design = np.vstack([ones, family.closest(node, _MOST_SLOPES)])
    shares, lines = shown_directions(terms, node, design)
    residuals = family.lines(node) / family.lines(node).std()
    return np.vstack([residuals**2, residuals * lines]), shares.min(initial=1)


class Confounding:
    """The observed information on the regressions of some of a family's nodes."""

    def __init__(self, terms: Terms, family: Family, nodes: Ints) -> None:
        self._table = terms.table
        self._weights = terms.data.frequencies / terms.data.total
        parts = [_regression(terms, family, node) for node in nodes[:_MOST_NODES]]
        scores, shares = zip(*parts, strict=True)
        # The rows that show a node tell this much at least, whatever the draws' noise.
        self._least = min(shares)
        white = self._whitened(self._centred(np.vstack(scores)))
        spread = self._spread(white)
        lost, directions = np.linalg.eigh(spread @ spread.T)
        # In these directions, both the complete and the observed one are diagonal.
        self._lines = directions.T @ white
        self._spreads = directions.T @ spread
        self._told = (1 - lost).clip(self._least)

    def _centred(self, lines: Floats) -> Floats:
        return lines - (lines @ self._weights)[:, None]

    def _whitened(self, lines: Floats) -> Floats:
        return whiten((lines * self._weights) @ lines.T, DETERMINED) @ lines

    def _spread(self, lines: Floats) -> Floats:
        """Return lines whose products are the missing information (Louis 1982)."""
        table = self._table
        factors = table.bessel_factors.repeat(table.n_draws)
        return table.within(lines) * np.sqrt(self._weights * factors)

    def share(self, scores: Floats) -> float:
        """Return some estimates' variance without gaps over that with, from scores."""
        scores = self._centred(scores)
        loads = self._lines @ (scores * self._weights).T
        rest = self._whitened(scores - loads.T @ self._lines)
        own_loads = rest @ (scores * self._weights).T
        # The information on the rest is a Schur complement.
        spread = self._spread(rest)
        cross = spread @ self._spreads.T
        slopes = cross / self._told
        lost, directions = np.linalg.eigh(spread @ spread.T + slopes @ cross.T)
        left = directions.T @ (own_loads + slopes @ loads)
        variance = (1 / self._told) @ loads**2
        variance += (1 / (1 - lost).clip(self._least)) @ left**2
        return float((scores**2 @ self._weights).sum() / variance.sum())
