"""The pairs whose range no resample shows, and which take that of their summary.

An undecided pair has no edge in most resamples, however strong it may be. And where no
row bounds an edge's weight, no resample of those rows does either.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._utils.types import Bools, Floats, Ints
from ..models import BinaryModel, Model


def _may_be_undecided(pairs: Ints, tests: pd.DataFrame) -> Bools:
    """Return the undecided pairs, and their rivals, of which any may be the edge."""
    first, second = np.isin(pairs, pairs[tests["undecided"] == 1]).T
    return first & second


def open_ranges(
    model: Model, pairs: Ints, is_edge: Bools, has_sign: Bools, tests: pd.DataFrame
) -> Floats:
    """Return their lower ends and their upper, and NaN for the other pairs.

    ``tests`` has a row for each pair.
    """
    ends = tests[["low", "high"]].to_numpy(float).T
    may_be_edge = is_edge | _may_be_undecided(pairs, tests)
    is_open = may_be_edge & np.isinf(ends).any(axis=0)
    is_open |= (tests["undecided"] == 1).to_numpy()
    # Without a test, a weight may be any that its scale has.
    most = np.where(has_sign & (not isinstance(model, BinaryModel)), 1, np.inf)
    ends = np.where(np.isnan(ends), [-most, most], ends)
    ends[0, ~has_sign] = 0
    return np.where(is_open, ends, np.nan)


def spanning(
    bounds: Floats, ranges: Floats, pairs: Ints, tests: pd.DataFrame, level: float
) -> Floats:
    """Return the resamples' bounds, widened to those ranges.

    Away from near copies, Wald's end stands in for an infinite one.
    """
    reach = ndtri((1 + level) / 2) * tests["std_error"].to_numpy()
    walds = tests["estimate"].to_numpy() + np.array([-reach, reach])
    is_near = (tests["near"] == 1).to_numpy() | _may_be_undecided(pairs, tests)
    low, high = np.where(np.isinf(ranges) & ~is_near, walds, ranges)
    return np.array([np.fmin(bounds[0], low), np.fmax(bounds[1], high)])
