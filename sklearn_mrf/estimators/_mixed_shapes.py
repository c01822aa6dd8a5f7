"""What a continuous column plainly is: its bounds and its own distribution."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import exprel, ndtr, ndtri

from .._utils.types import Floats
from ..learning._mixed import MixedData

#: A distribution function.
Shares = Callable[[Floats], Floats]

# An extreme value is a floor or a ceiling if it holds so many cases, and such a share.
_HEAP_CASES = 5
_HEAP_SHARE = 0.01
_PERCENT = 100.0
# A distribution misses a column if it puts this share out of bounds,
_IMPOSSIBLE_SHARE = 0.005
# or so many of its cases past the extremes, which is e^-10 likely at one end,
_CASES_BEYOND = 12
# or if Kolmogorov's statistic passes its 0.1% point.
_KOLMOGOROV = 1.95
# A quantile function keeps at most so many points, at even steps of the normal score.
_MOST_KNOTS = 2048
# Tilting changes the odds of the highest value to the lowest by at most e^20.
_MOST_TILT = 20.0


@dataclass(frozen=True, eq=False)
class Shape:
    """The distribution of a column's observed cells."""

    #: The points of the quantile function, which is flat at a tie.
    shares: Floats
    values: Floats
    n_cases: float
    is_whole: bool
    #: The bounds that no value can pass. They may be infinite.
    floor: float
    ceiling: float

    @classmethod
    def of(cls, data: MixedData, node: int) -> Self:
        """Return that of a continuous column."""
        column = data.rows[:, node]
        seen = ~np.isnan(column) & (data.frequencies > 0)
        values, places = np.unique(column[seen], return_inverse=True)
        if len(values) < 2:
            value = data.centres[node]
            return cls(np.array([0.0, 1.0]), np.full(2, value), 1, False, value, value)
        masses = np.bincount(places, data.frequencies[seen])
        total = masses.sum()
        is_heap = masses[[0, -1]] >= max(_HEAP_CASES, _HEAP_SHARE * total)
        floor, ceiling = np.where(is_heap, values[[0, -1]], _natural_bounds(values))
        # Where values mostly recur, those between them are probably impossible.
        mostly_recur = 2 * (np.bincount(places) > 1).sum() > len(values)
        knots = _quantile_knots(values, masses / total, not mostly_recur)
        return cls(*knots, total, not (values % 1).any(), floor, ceiling)

    @property
    def extremes(self) -> Floats:
        """The least and the greatest value."""
        return self.values[[0, -1]]

    def as_percentages(self) -> Self:
        """Return it with a ceiling of 100, if its values could be percentages."""
        low, high = self.extremes
        fits = low >= 0 and high <= _PERCENT
        return replace(self, ceiling=min(self.ceiling, _PERCENT)) if fits else self

    def quantiles(self, shares: Floats) -> Floats:
        """Return the values that have these shares of the column below them."""
        return np.interp(shares, self.shares, self.values)

    def is_missed_by(self, below: Shares, n_draws: float = np.inf) -> bool:
        """Return whether a distribution, known from so many draws, plainly differs."""
        rounding = np.array([-0.5, 0.5]) * self.is_whole

        def outside(bounds: Floats) -> float:
            return 1 - float(np.diff(below(bounds + rounding))[0])

        # A tie is compared at its middle, so that rounding alone is no miss.
        values, places = np.unique(self.values[1:-1], return_inverse=True)
        middles = np.bincount(places, self.shares[1:-1]) / np.bincount(places)
        distance = np.abs(below(values) - middles).max(initial=0)
        n = 1 / (1 / self.n_cases + 1 / n_draws)
        return bool(
            outside(np.array([self.floor, self.ceiling])) > _IMPOSSIBLE_SHARE
            or n * outside(self.extremes) > _CASES_BEYOND
            or np.sqrt(n) * distance > _KOLMOGOROV
        )

    def looks_normal(self, mean: float, scale: float) -> bool:
        """Return whether it could be this normal distribution."""
        return not self.is_missed_by(lambda values: ndtr((values - mean) / scale))

    def with_mean(self, mean: float) -> Self:
        """Return it with its cases reweighted by ``exp(tilt * rank)``, to this mean."""

        def shares(tilt: float) -> Floats:
            return self.shares * exprel(tilt * self.shares) / exprel(tilt)

        def excess(tilt: float) -> float:
            middles = (self.values[1:] + self.values[:-1]) / 2
            return float(np.diff(shares(tilt)) @ middles - mean)

        if excess(-_MOST_TILT) >= 0 or excess(_MOST_TILT) <= 0:
            return self
        return replace(self, shares=shares(brentq(excess, -_MOST_TILT, _MOST_TILT)))

    def possible(self, draws: Floats) -> Floats:
        """Return draws rounded if the column is whole, and none out of bounds."""
        # Adding zero turns -0 into 0.
        draws = draws.round() + 0.0 if self.is_whole else draws
        # The bound itself may be impossible, as zero is for a weight.
        outside = [draws < self.floor, draws > self.ceiling]
        return np.select(outside, self.extremes.tolist(), draws)


def _natural_bounds(values: Floats) -> tuple[float, float]:
    """Return the bounds of sorted values that keep one sign, or are proportions."""
    if values[0] >= 0:
        return 0.0, 1.0 if values[-1] <= 1 else np.inf
    return -np.inf, 0.0 if values[-1] <= 0 else np.inf


def _quantile_knots(
    values: Floats, masses: Floats, interpolates: bool
) -> tuple[Floats, Floats]:
    """Return the shares and values of a quantile function with the column's mean."""
    ends = masses.cumsum()
    # The slope between two values takes half a case from each.
    slope = masses.min() / 2 * interpolates
    inner = np.column_stack([ends - masses + slope, ends - slope]).ravel()
    shares = np.maximum.accumulate(np.r_[0, inner, 1].clip(0, 1))
    levels = np.r_[values[0], values.repeat(2), values[-1]]
    if len(values) <= _MOST_KNOTS:
        return shares, levels
    reach = ndtri(masses.min() / 2)
    grid = ndtr(np.linspace(reach, -reach, _MOST_KNOTS))
    # Both ends of a value's stretch are kept, so that a heap keeps its share.
    kept = np.unique(np.searchsorted(ends[:-1], np.r_[0, grid, 1]))
    places = np.r_[0, (2 * kept[:, None] + [1, 2]).ravel(), -1]
    return shares[places], levels[places]
