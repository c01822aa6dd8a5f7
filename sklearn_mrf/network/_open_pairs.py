"""The pairs whose range no resample shows, and which take that of their summary.

An undecided pair has no edge in most resamples, however strong it may be. And where no
row bounds the weight between near copies, no resample of those rows does either.
"""

import numpy as np
import pandas as pd

from .._utils.types import Bools, Floats, Ints
from ..models import BinaryModel, Model


def open_ranges(
    model: Model, pairs: Ints, has_sign: Bools, tests: pd.DataFrame
) -> Floats:
    """Return their lower ends and their upper, and NaN for the other pairs.

    ``tests`` has a row for each pair.
    """
    ends = tests[["low", "high"]].to_numpy(float).T
    is_undecided, is_near = (tests[["undecided", "near"]] == 1).to_numpy().T
    # The true edge may be any of those that rival the undecided ones.
    is_rival = np.isin(pairs, pairs[is_undecided]).all(axis=1)
    is_open = is_undecided | (is_near | is_rival) & np.isinf(ends).any(axis=0)
    # Without a test, a weight may be any that its scale has.
    most = np.where(has_sign & (not isinstance(model, BinaryModel)), 1, np.inf)
    ends = np.where(np.isnan(ends), [-most, most], ends)
    ends[0, ~has_sign] = 0
    return np.where(is_open, ends, np.nan)
