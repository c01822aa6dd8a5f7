"""Intervals from resampled values, and tests of the difference between two items."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._utils.messages import warn
from .._utils.parallel import short_slices
from .._utils.types import Bools, Floats, Ints

# The rough number of operations a value in finding quantiles.
QUANTILE_WORK = 100
# A table of more pairs would take minutes, and no one could read it.
_MOST_PAIRS = 10**6
# A value that is undefined in more than this share of the resamples has no interval.
_MOST_UNDEFINED = 0.5
# A difference below this share of the values is the rounding error of a tie.
_ROUNDING = 1e-12


class _Sorted(NamedTuple):
    """A sorted row of samples an item, and how many in each are defined."""

    ordered: Floats
    counts: Ints


class Resampled(NamedTuple):
    """Some items' estimates, and a row an item of its values in the resamples.

    The *drift* is the resamples' median less the estimate. An interval spans the
    quantiles after each of the ``corrections`` times the drift is taken off: 0 leaves
    the percentile interval, 1 centres it on the estimate, and 2 also takes the
    estimate to have drifted as far from the truth. It also spans the intervals of the
    ``alternatives``, which are the same items under other truths that the rows allow.
    """

    values: Floats
    samples: Floats
    corrections: tuple[float, ...] = (0,)
    alternatives: tuple["Resampled", ...] = ()

    def take(self, rows: Sequence[int]) -> "Resampled":
        """Return some of the items."""
        return self.derive(lambda array: array[rows])

    def derive(self, function: Callable[[Floats], Floats]) -> "Resampled":
        """Return the items that a function makes of these, along their first axis."""
        others = tuple(one.derive(function) for one in self.alternatives)
        values = function(self.values)
        return Resampled(values, function(self.samples), self.corrections, others)

    def medians(self) -> Floats:
        """Return the median of each item's defined samples."""
        return _quantile(*self._sorted(), 0.5)

    def _sorted(self) -> _Sorted:
        ordered = np.sort(self.samples, axis=1)
        counts = np.count_nonzero(~np.isnan(ordered), axis=1)
        is_rare = counts < (1 - _MOST_UNDEFINED) * ordered.shape[1]
        ordered[is_rare | np.isnan(self.values)] = np.nan
        return _Sorted(ordered, counts)

    def _versions(self) -> tuple[list[_Sorted], _Sorted]:
        """Return the samples under each correction and alternative, and as they are."""
        plain = ordered, counts = self._sorted()
        drift = (_quantile(ordered, counts, 0.5) - self.values)[:, None]
        versions = [_Sorted(ordered - k * drift, counts) for k in self.corrections]
        for one in self.alternatives:
            versions += one._versions()[0]
        return versions, plain

    def intervals(self, level: float) -> Floats:
        """Return the lower bounds, and the upper."""
        return _bounds(*self._versions(), level)

    def tests(self, level: float) -> Floats:
        """Return the bounds, and one minus the level at which they would reach zero.

        The bounds are infinite where the resamples are too few to have such tails.
        """
        versions, plain = self._versions()
        from_below, from_above = (
            np.fmax.reduce([_share_beyond_zero(*one, from_top) for one in versions])
            for from_top in (False, True)
        )
        p_values = np.minimum(2 * np.minimum(from_below, from_above), 1)
        low, high = _bounds(versions, plain, level)
        is_open = (plain.counts < least_resamples(level)) & ~np.isnan(low)
        low[is_open], high[is_open] = -np.inf, np.inf
        return np.array([low, high, np.where(np.isnan(low), np.nan, p_values)])


def least_resamples(level: float) -> float:
    """Return the fewest resamples whose least p-value, 2 / (n + 1), is significant."""
    size = 1 - level - _ROUNDING
    return np.floor(2 / size) if size > 0 else np.inf


def size_intervals(sizes: Floats, samples: Floats, level: float) -> Floats:
    """Return the bounds for sizes without a sign, which are the norms of vectors.

    Noise adds its variance to a squared norm, once in the estimate and again in a
    resample. So the quantiles alone lie too high, and are clear of zero for a size that
    is all noise. The squares' drift measures that variance. With h for half of it, the
    root of ``size^2 - h`` is nearly normal about that of ``truth^2 + h``, with the same
    spread for any truth. The quantiles are moved on that scale.
    """

    def root(squares: Floats) -> Floats:
        return np.sqrt(np.maximum(squares, 0))

    drift = np.median(samples, axis=1) ** 2 - sizes**2
    # A drift that is negative, or away from no edge, comes of selection and not noise.
    half = np.where(sizes > 0, np.maximum(drift, 0) / 2, 0)
    quantiles = Resampled(sizes, samples).intervals(level)
    errors = root(quantiles**2 - half) - root(sizes**2 + half)
    low, high = root(np.maximum(root(sizes**2 - half) + errors, 0) ** 2 - half)
    return np.array([np.minimum(low, sizes), np.maximum(high, sizes)])


def _at(ordered: Floats, counts: Ints, places: Ints) -> Floats:
    """Return one of each row's defined values, the nearest to its place."""
    inside = np.clip(places, 0, np.maximum(counts - 1, 0))
    return ordered[np.arange(len(ordered)), inside]


def _quantile(ordered: Floats, counts: Ints, share: float) -> Floats:
    """Return each sorted row's quantile, of type 6 as in R's bootnet."""
    place = share * (counts + 1) - 1
    below = np.floor(place).astype(np.int64)
    lower = _at(ordered, counts, below)
    return lower + (place - below) * (_at(ordered, counts, below + 1) - lower)


def _bounds(versions: list[_Sorted], plain: _Sorted, level: float) -> Floats:
    """Return the span of the versions, where the plain samples have an interval."""
    low = np.fmin.reduce([_quantile(*one, 0.5 - level / 2) for one in versions])
    high = np.fmax.reduce([_quantile(*one, 0.5 + level / 2) for one in versions])
    return np.where(np.isnan(plain.ordered[:, 0]), np.nan, [low, high])


def _share_beyond_zero(ordered: Floats, counts: Ints, from_top: bool) -> Floats:
    """Return the share at which a quantile from one end of each row reaches zero.

    Values that tie with it come first, and its rank is never below 1.
    """
    if from_top:
        n_before = np.count_nonzero(ordered >= 0, axis=1)
        places = counts - n_before, counts - n_before - 1
    else:
        n_before = np.count_nonzero(ordered <= 0, axis=1)
        places = n_before - 1, n_before
    before, after = (np.abs(_at(ordered, counts, place)) for place in places)
    fraction = before / np.where(before > 0, before + after, 1)
    shares = np.maximum(n_before + fraction, 1) / (counts + 1)
    return np.where(np.isnan(ordered[:, 0]), np.nan, shares)


def check_n_items(n_items: int, noun: str) -> None:
    """Refuse more items than can be compared in pairs."""
    n_pairs = n_items * (n_items - 1) // 2
    if n_pairs > _MOST_PAIRS:
        raise ValueError(
            f"{n_items} {noun} make {n_pairs} pairs to compare, and the limit is"
            f" {_MOST_PAIRS}. Name the {noun} of interest in items."
        )


def difference_table(
    items: Sequence[Hashable],
    resampled: Resampled,
    level: float,
    open_ends: Bools | None = None,
) -> pd.DataFrame:
    """Test the difference within each pair of items.

    ``open_ends`` marks those that have no lower limit, and those without an upper.
    """
    values = resampled.values
    first, second = np.triu_indices(len(items), 1)
    tie = _ROUNDING * np.fmax.reduce(np.abs(values), initial=0)

    def subtract(array: Floats, part: slice) -> Floats:
        differences = array[first[part]] - array[second[part]]
        differences[np.abs(differences) <= tie] = 0
        return differences

    tests = np.empty((3, len(first)))
    versions = resampled, *resampled.alternatives
    work = QUANTILE_WORK * max(one.samples.shape[1] for one in versions)
    for part in short_slices(len(first), work):
        tests[:, part] = resampled.derive(partial(subtract, part=part)).tests(level)
    low, high, p_values = tests
    if n_open := np.count_nonzero(np.isinf(low)):
        warn(
            f"A test at level={level:g} needs at least {least_resamples(level):.0f}"
            f" resamples with a value, and {n_open} of the {len(low)} differences have"
            " fewer. Their intervals are unbounded, so they cannot be significant. Run"
            " bootstrap with a larger n_resamples."
        )
    if open_ends is not None:
        are_open = open_ends[:, first] | open_ends[::-1, second]
        no_low, no_high = are_open & ~np.isnan(low)
        p_values[no_low & (low > 0) | no_high & (high < 0)] = 1
        low[no_low], high[no_high] = -np.inf, np.inf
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
