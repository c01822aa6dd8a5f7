"""Telling whether a table's rows come in runs, as by subject, site or day.

In each class, every column becomes standardised ranks. With r_i for those of row i, the
likeness of two neighbours is the mean over the columns of r_i r_(i+1). It averages zero
or a little less in exchangeable rows, and about the intraclass correlation in runs.

Sorting also makes neighbours alike, though new rows are then no different from old
ones. So the ranks are first rid of what sorting would explain: the means of the strata
that sorted columns mark off, and a smooth trend down the table.
"""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from .._utils.arrays import as_dense
from .._utils.types import Bools, Floats, Ints

# So many pairs of neighbours in a class measure a correlation to about 0.02, or better.
_MAX_PAIRS = 2000
# A cubic follows what sorting by a score does to a column's ranks. It would also follow
# the runs of a small class, so each degree needs so many rows.
_MAX_DEGREE = 3
_ROWS_PER_DEGREE = 15
# Exchangeable rows are this many standard errors too alike in under 1 table in 30,000.
_LEAST_Z = 4.0
# A weaker correlation hardly flatters the densities, and may be what a cubic missed.
_LEAST_LIKENESS = 0.03
#: The first rows of a table, which are enough to tell whether it is a smooth series.
SERIES_ROWS = 2000
# In a smooth column the next row is nearer than the one so many steps on, by a margin
# that an autocorrelation of 0.5 just gives. That inflates a correlation's variance by
# two thirds. It must be so by so many standard errors, in this share of the columns.
_LAG = 4
_SMOOTH_MARGIN = 0.2
_SMOOTH_Z = 3.0
_SMOOTH_SHARE = 0.2
# A local slope is that of a chord which reaches so many rows beyond a step's two ends:
# enough for its noise to be small beside the step's, and few enough to follow a curve.
_SLOPE_REACH = 12
# From row to row, the slope of a function such as a logarithm changes by less than
# this share, and that of a noisy series by more.
_STEADY_SLOPE = 0.1
# A measurement equals the one above it in less than this share of the rows.
_MOST_TIES = 0.25


def come_in_runs(X: Any, sequences: list[Ints]) -> bool:
    """Return whether neighbours are clearly alike; a sequence is one class's rows."""
    likenesses = np.concatenate([_likenesses(X, sequence) for sequence in sequences])
    if not len(likenesses):
        return False
    # Without runs the terms are uncorrelated, however the columns depend on each other.
    standard_error = np.linalg.norm(likenesses) / len(likenesses)
    return bool(likenesses.mean() > max(_LEAST_Z * standard_error, _LEAST_LIKENESS))


def smooth_columns(X: Floats) -> Ints:
    """Return the columns that change smoothly, if the rows are a series; else none.

    The margin is (nearer - further) / (nearer + further), over the rows whose next row
    is nearer or further than a later one. Jumps between sorted classes barely move it.
    """
    X = X[:SERIES_ROWS]
    # A row that is repeated in place stands for a weight.
    X = X[np.append(True, (np.abs(np.diff(X, axis=0)) > 0).any(axis=1))]
    if len(X) <= _LAG:
        return np.empty(0, dtype=int)
    smooth = np.flatnonzero(_are_smooth(*_steps(X)))
    n_needed = max(2, _SMOOTH_SHARE * X.shape[1])
    if len(smooth) < n_needed:
        return smooth[:0]
    if _merely_sorted(X) and _smooth_about_trend(X)[smooth].sum() < n_needed:
        return smooth[:0]
    return smooth


def _steps(X: Floats) -> tuple[Floats, Floats]:
    """Return the change from each row to the next, and to the one `_LAG` rows on."""
    return X[1 : 1 - _LAG] - X[:-_LAG], X[_LAG:] - X[:-_LAG]


def _are_smooth(next_steps: Floats, later_steps: Floats) -> Bools:
    """Return in which columns the next row is clearly the nearer of the two."""
    n_nearer = (np.abs(next_steps) < np.abs(later_steps)).sum(axis=0)
    n_further = (np.abs(next_steps) > np.abs(later_steps)).sum(axis=0)
    n_decided = n_nearer + n_further
    least = np.maximum(_SMOOTH_MARGIN * n_decided, _SMOOTH_Z * np.sqrt(n_decided))
    return n_nearer - n_further > least


def _are_monotone(X: Floats) -> Bools:
    """Return which columns move one way only, across any gaps."""
    rises = (np.fmin.accumulate(X) < X).any(axis=0)
    falls = (np.fmax.accumulate(X) > X).any(axis=0)
    return rises != falls


def _smooth_about_trend(X: Floats) -> Bools:
    """Return which measurements stay smooth without their local slope on the key.

    A sorted column is a function of the key plus white noise, while a trending series
    still wanders about its trend. Without a sorted measurement, the key is the place.
    """
    moves = np.abs(np.diff(X, axis=0))
    # A column of few values is smooth as a later key, with no trend to remove.
    is_measured = (moves == 0).sum(axis=0) < _MOST_TIES * (moves >= 0).sum(axis=0)
    keys = np.flatnonzero(_are_monotone(X) & is_measured)
    places = np.arange(len(X))
    key = X[:, keys[:1]] if len(keys) else places[:, None]

    starts = (places[:-_LAG] - _SLOPE_REACH).clip(0)
    ends = (places[_LAG:] + _SLOPE_REACH).clip(max=len(X) - 1)
    slopes = _ratios(X[ends] - X[starts], key[ends] - key[starts])
    next_steps, later_steps = _steps(X)
    next_keys, later_keys = _steps(key)
    # Equal steps say nothing, and the slope must not decide between them.
    slopes[np.abs(next_steps) == np.abs(later_steps)] = np.nan
    is_smooth = _are_smooth(
        next_steps - slopes * next_keys, later_steps - slopes * later_keys
    )
    return is_smooth & is_measured & ~_follow_key(next_steps, next_keys)


def _follow_key(steps: Floats, key_steps: Floats) -> Bools:
    """Return which columns are functions of the key, whose slopes barely change."""
    slopes = _ratios(steps, key_steps)
    changes = np.abs(np.diff(slopes, axis=0))
    limits = _STEADY_SLOPE * np.abs(slopes[1:])
    return (changes <= limits).sum(axis=0) > (changes > limits).sum(axis=0)


def _ratios(rises: Floats, runs: Floats) -> Floats:
    """Return slopes, with NaN where the key stands still."""
    return rises / np.where(runs == 0, np.nan, runs)


def _merely_sorted(X: Floats) -> bool:
    """Return whether sorting can explain smooth columns: it leaves no runs behind."""
    if np.isnan(X).any():
        # Gaps hide where a later key starts afresh, so a first key has to suffice.
        is_tied = (np.diff(X, axis=0) == 0).mean(axis=0) > 0.5
        if (_are_monotone(X) & is_tied).any():
            return True
    return not come_in_runs(X, [np.arange(len(X))])


def _likenesses(X: Any, sequence: Ints) -> Floats:
    """Return the likeness of evenly spread pairs of neighbours: of all, if few."""
    if len(sequence) < 2:
        return np.empty(0)
    firsts = np.linspace(0, len(sequence) - 2, _MAX_PAIRS).round().astype(int)
    places = np.union1d(firsts, firsts + 1)
    ranks = rankdata(as_dense(X[sequence[places]]), axis=0, nan_policy="omit")
    is_border = _borders(ranks)

    degree = min(len(places) // _ROWS_PER_DEGREE, _MAX_DEGREE)
    powers = _within_strata(np.vander(places / places[-1], degree + 1), is_border)
    scores = _within_strata(_standardised(ranks), is_border)
    residuals = scores - powers @ np.linalg.lstsq(powers, scores, rcond=None)[0]

    products = (residuals[:-1] * residuals[1:]).sum(axis=1)
    are_neighbours = (np.diff(places) == 1) & ~is_border
    return products[are_neighbours] / max(scores.shape[1], 1)


def _standardised(ranks: Floats) -> Floats:
    """Return the columns that vary, in standard deviations. A gap is at the mean."""
    n_shown = (~np.isnan(ranks)).sum(axis=0)
    centred = np.nan_to_num(ranks - (n_shown + 1) / 2)
    varying = centred[:, centred.any(axis=0)]
    return varying / varying.std(axis=0)


def _borders(ranks: Floats) -> Bools:
    """Return between which rows a sort key changes.

    A key is a column that moves one way only, within the strata of the keys before it.
    """
    steps = np.diff(ranks, axis=0)
    rises = steps > 0
    falls = steps < 0
    n_rises = rises.sum(axis=0)
    n_falls = falls.sum(axis=0)
    # A first key that moves at most rows, such as a time, is left to the smooth trend.
    is_smooth = (n_rises * n_falls == 0) & (n_rises + n_falls > len(steps) / 2)
    is_border = np.zeros(len(steps), dtype=bool)
    while (keys := ((n_rises > 0) != (n_falls > 0)) & ~is_smooth).any():
        is_new = (rises[:, keys] | falls[:, keys]).any(axis=1) & ~is_border
        n_rises -= rises[is_new].sum(axis=0)
        n_falls -= falls[is_new].sum(axis=0)
        is_border |= is_new
    return is_border


def _within_strata(values: Floats, is_border: Bools) -> Floats:
    """Return each row less the mean of the rows between the same two borders."""
    starts = np.flatnonzero(np.append(True, is_border))
    sizes = np.diff(starts, append=len(values))
    means = np.add.reduceat(values, starts) / sizes[:, None]
    return values - means.repeat(sizes, axis=0)
