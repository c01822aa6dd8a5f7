"""How far new cases will lie beyond the rows, which the rows' likelihood does not show.

Units and factors soak up a column's few large values, and its noise shrinks. The next
large value is not among them, and would cost its square over that small variance.
"""

import numpy as np

from ...._utils.types import Floats

# A tail is measured from this share of the cases to the last few, in so many stretches.
_TAIL_SHARE = 0.25
_LAST_CASES = 2
_TAIL_STRETCHES = 7
# A stretch of over so many times the median length crosses a gap between clusters.
_LONGEST_STRETCH = 3
# A normal tail's length is a third of the interquartile range. One counts only by what
# it has beyond this share.
_SHORT_TAIL = 0.35
# A new case that passes all the others is taken to do so by a mean square of this many
# squared lengths. That is about three times a lognormal tail's, since the length is
# noisy, and too low a floor costs far more than too high a one.
_OVERSHOOT = 60.0
# So many cases at either end are too few for a cluster. New ones will stray past the
# rest as they do, and with this multiple of their squares, since some go further.
_STRAYS = 3
_STRAY_WEIGHT = 2.0


def _upper_tail(values: Floats, cases: Floats) -> tuple[float, float]:
    """Return the overshoot above these falling values, and their usual tail length.

    A tail's length is the distance over which the cases thin out by a factor of e.
    """
    above = cases.cumsum()
    n_cases = above[-1]

    def at(ranks: Floats) -> Floats:
        return values[above.searchsorted(ranks - 0.5).clip(max=len(values) - 1)]

    last = at(np.arange(1.0, _STRAYS + 2))
    of_strays = _STRAY_WEIGHT * ((last - last[-1]) ** 2).sum()
    if _TAIL_SHARE * n_cases <= _LAST_CASES:
        return of_strays / n_cases, 0.0
    ranks = np.geomspace(_LAST_CASES, _TAIL_SHARE * n_cases, _TAIL_STRETCHES + 1)
    # Tied values, as of counts, stand at their middle rank.
    distinct, tie = np.unique(-values, return_inverse=True)
    ties = np.bincount(tie, cases)
    places = np.interp(ranks, ties.cumsum() - (ties - 1).clip(0) / 2, distinct)
    lengths = np.diff(places) / np.diff(np.log(ranks))
    usual = float(np.median(lengths))
    length = lengths.clip(max=_LONGEST_STRETCH * usual).mean()
    upper, lower = at(n_cases * np.array([0.25, 0.75]))
    excess = max(length - _SHORT_TAIL * (upper - lower), 0)
    return (of_strays + _OVERSHOOT * excess**2) / n_cases, usual


def overshoots(rows: Floats, frequencies: Floats) -> Floats:
    """Return the mean square by which new cells will lie outside a column's range.

    If most columns have strays, the others may only have hidden theirs so far. So each
    takes at least the median, measured in its tails' lengths: its variance may be
    that of far clusters.
    """
    squares, lengths = np.zeros((2, rows.shape[1]))
    for j, column in enumerate(rows.T):
        order = np.argsort(column)[: np.count_nonzero(~np.isnan(column))]
        if len(order):
            values = column[order]
            cases = frequencies[order]
            both = _upper_tail(values[::-1], cases[::-1]), _upper_tail(-values, cases)
            squares[j], lengths[j] = np.sum(both, axis=0)
    ratios = np.divide(squares, lengths**2, where=lengths > 0, out=0 * squares)
    return np.maximum(squares, np.quantile(ratios, 0.5, method="lower") * lengths**2)
