"""Intervals from resampled values, and tests of the difference between two items."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from .._utils.parallel import short_slices
from .._utils.types import Floats, Ints

# The rough number of operations a value in finding quantiles.
QUANTILE_WORK = 100
# A table of more pairs would take minutes, and no one could read it.
_MOST_PAIRS = 10**6
# A value that is undefined in more than this share of the resamples has no interval.
_MOST_UNDEFINED = 0.5
# A difference below this share of the values is the rounding error of a tie.
_ROUNDING = 1e-12


def _quantile(ordered: Floats, counts: Ints, share: float) -> Floats:
    """Return a quantile of type 6, as in R's bootnet, of each row's first values."""
    last = np.maximum(counts - 1, 0)
    place = np.clip(share * (counts + 1) - 1, 0, last)
    below = place.astype(np.intp)
    rows = np.arange(len(ordered))
    lower = ordered[rows, below]
    upper = ordered[rows, np.minimum(below + 1, last)]
    return lower + (place - below) * (upper - lower)


def _sorted_rows(samples: Floats) -> tuple[Floats, Ints]:
    """Sort each row with its NaN last, and count the rest. Too few become NaN too."""
    ordered = np.sort(samples, axis=1)
    counts = np.count_nonzero(~np.isnan(ordered), axis=1)
    ordered[counts < (1 - _MOST_UNDEFINED) * samples.shape[1]] = np.nan
    return ordered, counts


def _bounds(ordered: Floats, counts: Ints, level: float) -> list[Floats]:
    return [_quantile(ordered, counts, 0.5 + side * level / 2) for side in (-1, 1)]


def intervals(samples: Floats, level: float) -> list[Floats]:
    """Return the lower and upper quantiles of each row, over its defined values."""
    return _bounds(*_sorted_rows(samples), level)


def _p_values(ordered: Floats, counts: Ints) -> Floats:
    """Return one minus the level at which each row's interval reaches zero."""
    rows = np.arange(len(ordered))
    n_low = np.count_nonzero(ordered <= 0, axis=1)
    n_high = np.count_nonzero(ordered >= 0, axis=1)
    # The tail is the side of zero with fewer values. Zero's rank from that end lies
    # between those of the tail's innermost value and of the next one.
    n_tail = np.minimum(n_low, n_high)
    is_low = n_low <= n_high
    inner = np.where(is_low, n_tail - 1, counts - n_tail)
    places = np.clip([inner, inner + np.where(is_low, 1, -1)], 0, ordered.shape[1] - 1)
    within, beyond = np.abs(ordered[rows, places])
    fraction = within / np.where(within > 0, within + beyond, 1)
    rank = np.where(n_tail > 0, n_tail + fraction, 1)
    p_values = np.minimum(2 * rank / (counts + 1), 1)
    return np.where(np.isnan(ordered[:, 0]), np.nan, p_values)


def check_n_items(n_items: int, noun: str) -> None:
    """Refuse more items than can be compared in pairs."""
    n_pairs = n_items * (n_items - 1) // 2
    if n_pairs > _MOST_PAIRS:
        raise ValueError(
            f"{n_items} {noun} make {n_pairs} pairs to compare, and the limit is"
            f" {_MOST_PAIRS}. Name the {noun} of interest in items."
        )


def difference_table(
    items: Sequence[Hashable], values: Floats, samples: Floats, level: float
) -> pd.DataFrame:
    """Test each pair of items, given their values and a row of resampled ones each."""
    first, second = np.triu_indices(len(items), 1)
    tie = _ROUNDING * np.fmax.reduce(np.abs(values), initial=0)
    low, high, p_values = np.empty((3, len(first)))
    for part in short_slices(len(first), QUANTILE_WORK * samples.shape[1]):
        differences = samples[first[part]] - samples[second[part]]
        differences[np.abs(differences) <= tie] = 0
        ordered, counts = _sorted_rows(differences)
        low[part], high[part] = _bounds(ordered, counts, level)
        p_values[part] = _p_values(ordered, counts)
    index = pd.Index(list(items), tupleize_cols=False)
    return pd.DataFrame(
        {
            "first": index[first],
            "second": index[second],
            "first_value": values[first],
            "second_value": values[second],
            "difference": values[first] - values[second],
            "low": low,
            "high": high,
            "p_value": p_values,
            "significant": p_values < 1 - level - _ROUNDING,
        }
    )
