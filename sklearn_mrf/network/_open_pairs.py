"""The pairs whose range no resample shows, and which take that of their summary.

An undecided pair has no edge in most resamples, however strong it may be. And a cell
that has a case or two, or none, has hardly fewer in any resample.
"""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._utils.types import Bools, Floats, Ints
from ..models import BinaryModel, Model

# Draws need a finite error on a side that no row bounds. Twice this is a log odds
# ratio beyond any that a table could show.
_ENDLESS_ERROR = 10


def are_open(pairs: Ints, is_edge: Bools, tests: pd.DataFrame) -> Bools:
    """Return those pairs, given a row of ``tests`` for each.

    An absent pair may be thin only because a near copy could cancel its weight. It is
    then left as it is, like any pair that the search has no reason to admit.
    """
    marks = tests[["undecided", "thin", "thin_cell"]].to_numpy() == 1
    is_undecided, is_thin, has_thin_cell = marks.T
    # Any rival of an undecided pair may be the edge.
    is_rival = np.isin(pairs, pairs[is_undecided]).all(axis=1)
    return is_undecided | has_thin_cell | is_thin & (is_edge | is_rival)


class OpenPairs(NamedTuple):
    """The ranges of a bootstrap's pairs, which are NaN where the resamples serve."""

    #: The lower ends, and the upper.
    ranges: Floats
    #: The standard errors that each range spans on a side.
    quantile: float

    @classmethod
    def of(
        cls,
        model: Model,
        is_open: Bools,
        has_sign: Bools,
        tests: pd.DataFrame,
        level: float,
    ) -> Self:
        """Read them from ``tests``, which has a row for each pair."""
        ends = tests[["low", "high"]].to_numpy(float).T
        # Without a test, a weight may be any that its scale has.
        most = np.where(has_sign & (not isinstance(model, BinaryModel)), 1, np.inf)
        ends = np.where(np.isnan(ends), [np.where(has_sign, -most, 0), most], ends)
        return cls(np.where(is_open, ends, np.nan), ndtri((1 + level) / 2))

    @property
    def marked(self) -> Bools:
        """Which pairs have a range."""
        return ~np.isnan(self.ranges[0])

    @property
    def unbounded(self) -> Bools:
        """Which may have any weight below zero, and which any above."""
        return np.isinf(self.ranges)

    def spanning(self, bounds: Floats) -> Floats:
        """Return the resamples' bounds, widened to the ranges."""
        low, high = self.ranges
        return np.array([np.fmin(bounds[0], low), np.fmax(bounds[1], high)])

    def errors(self, numbers: Ints, centres: Floats) -> Floats:
        """Return some pairs' errors below a column of centres, and those above."""
        reaches = np.abs(self.ranges[:, numbers, None] - centres)
        return np.fmin(reaches / self.quantile, _ENDLESS_ERROR)
