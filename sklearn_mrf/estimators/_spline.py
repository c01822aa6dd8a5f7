"""A smooth map from all numbers onto all scores, whose slope is never zero.

Between knots it is the rational quadratic of Gregory and Delbourgo (1982), which rises
whatever positive slopes the knots have. A monotone cubic, such as SciPy's PCHIP, can be
flat in places, and a density there would be zero.
"""

import numpy as np

from .._utils.types import Floats

# An end's slope continues the trend of the inner ones, by at most this factor.
_END_FACTOR = 2.0


class RisingSpline:
    """The map through at least two knots, whose values and scores both rise."""

    def __init__(self, values: Floats, scores: Floats) -> None:
        self._values = values
        self._scores = scores
        chords = np.diff(scores) / np.diff(values)
        # A skewed column's slopes change by a factor from knot to knot, so an inner
        # knot gets the geometric mean of its two chords.
        roots = np.sqrt(np.pad(chords, 1, mode="edge"))
        self._slopes = roots[:-1] * roots[1:]
        trends = chords[[0, -1]] / self._slopes[[1, -2]]
        self._slopes[[0, -1]] *= trends.clip(1 / _END_FACTOR, _END_FACTOR)

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the scores, and the logarithms of their derivatives.

        At a distance d past an end of slope s, the score has moved by log(1 + s d). A
        tail is thus log-normal, so that no one cell can ruin a row's likelihood.
        """
        inside = x.clip(self._values[0], self._values[-1])
        scores, slopes = self._between_knots(inside)
        with np.errstate(divide="ignore", invalid="ignore"):
            # In logarithms, since s d may overflow.
            moves = np.logaddexp(0, np.log(slopes) + np.log(np.abs(x - inside)))
        return scores + np.sign(x - inside) * moves, np.log(slopes) - moves

    def _between_knots(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the scores and their derivatives.

        On an interval scaled to the unit square, with end slopes a and b, the map is
        ``(t^2 + a t (1 - t)) / (1 + (a + b - 2) t (1 - t))``.
        """
        k = np.searchsorted(self._values[1:-1], x)
        width = np.diff(self._values)[k]
        rise = np.diff(self._scores)[k]
        chord = rise / width
        a = self._slopes[k] / chord
        b = self._slopes[k + 1] / chord
        t = (x - self._values[k]) / width
        middle = t * (1 - t)
        divisor = 1 + (a + b - 2) * middle
        scores = self._scores[k] + rise * (t**2 + a * middle) / divisor
        slopes = chord * (b * t**2 + 2 * middle + a * (1 - t) ** 2) / divisor**2
        return scores, slopes
