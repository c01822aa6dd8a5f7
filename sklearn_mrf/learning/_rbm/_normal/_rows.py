"""The measurements that Gaussian units learn from, and their least variances."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ...._utils.types import Bools, Floats, Ints
from .._data import VisibleRows
from ._machine import NormalMachine

# A normal density of this variance peaks at 1. So with this times the squared step
# between a column's values, a value's density times that step is at most a probability.
_UNIT_PEAK = 1 / (2 * np.pi)
# A column that the others determine keeps this share of its variance as noise.
_DETERMINED_SHARE = 0.01
# Any column keeps 1 / n^2 of it, but at least this share.
_LEAST_SHARE = 1e-8
# A correlation matrix is singular along eigenvalues below this, and a column takes part
# if its squared length in those directions is above the second.
_NULL_EIGENVALUE = 1e-9
_NULL_LENGTH = 1e-6
# A spread below this share of the mean is the rounding of a constant.
_ROUNDING = 1e-14


class Moments(NamedTuple):
    """Each column's observed cases, their mean and variance, and its values' step."""

    counts: Floats
    means: Floats
    variances: Floats
    #: The median gap between neighbouring values; infinite if there is one value.
    steps: Floats

    @property
    def constant(self) -> Bools:
        """Which columns have shown at most one value."""
        return np.sqrt(self.variances) <= _ROUNDING * np.abs(self.means)

    @property
    def scales(self) -> Floats:
        """The standard deviations. At its value, a constant column has density 1."""
        return np.sqrt(np.where(self.constant, _UNIT_PEAK, self.variances))

    def floors(self, share: float | Floats) -> Floats:
        """Return the least variances, which are at least this share of the columns'."""
        whole = self.scales**2
        rounding = np.where(self.constant, whole, _UNIT_PEAK * self.steps**2)
        return np.clip(rounding, share * whole, whole)

    def beside(self, other: Self) -> "Moments":
        """Return the moments of both sets of rows together."""
        counts = self.counts + other.counts
        share = np.divide(other.counts, counts, where=counts > 0, out=0 * counts)
        gaps = other.means - self.means
        within = (1 - share) * self.variances + share * other.variances
        return Moments(
            counts,
            self.means + share * gaps,
            within + share * (1 - share) * gaps**2,
            np.minimum(self.steps, other.steps),
        )


def _step(column: Floats) -> float:
    gaps = np.diff(np.unique(column[~np.isnan(column)]))
    return float(np.median(gaps)) if len(gaps) else np.inf


@dataclass(frozen=True, eq=False)
class RealRows(VisibleRows):
    """Dense weighted measurements, with NaN for unobserved cells."""

    #: The user's least variance of each column, in place of the data's own.
    min_variances: Floats | None = None
    #: For a chunk of a stream, the moments of all its rows so far.
    known_moments: Moments | None = None

    @cached_property
    def order(self) -> Ints:
        """An order by contents alone, which a change of units keeps."""
        return np.lexsort(self.rows.T[::-1])

    def _distinct(self) -> tuple[Ints, Ints]:
        keys = np.nan_to_num(self.rows, nan=np.inf)
        _, first, inverse = np.unique(keys, True, True, axis=0)
        return first, inverse.ravel()

    @cached_property
    def moments(self) -> Moments:
        """The moments of the observed cells."""
        if self.known_moments is not None:
            return self.known_moments
        counted = self.frequencies > 0
        rows = self.rows[counted]
        weights = self.frequencies[counted]
        counts = weights @ ~np.isnan(rows)
        divisors = np.where(counts > 0, counts, 1)
        # Sums about a value of the column are exact if it is constant.
        origins = np.nan_to_num(np.fmin.reduce(rows, axis=0))
        means = origins + weights @ np.nan_to_num(rows - origins) / divisors
        variances = weights @ np.nan_to_num(rows - means) ** 2 / divisors
        steps = np.array([_step(column) for column in rows.T])
        return Moments(counts, means, variances, steps)

    @property
    def means(self) -> Floats:
        """Each column's mean."""
        return self.moments.means

    @cached_property
    def standard(self) -> Floats:
        """The rows in standard deviations from the means."""
        return (self.rows - self.means) / self.moments.scales

    def _determined(self) -> Bools:
        """Return which columns the complete rows show as linear in the others."""
        rows = self.standard[self.frequencies > 0]
        rows = rows[~np.isnan(rows).any(axis=1)]
        if len(rows) <= self.n_nodes:
            return np.ones(self.n_nodes, dtype=bool)
        values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(rows.T)))
        return (vectors[:, values < _NULL_EIGENVALUE] ** 2).sum(axis=1) > _NULL_LENGTH

    @cached_property
    def floors(self) -> Floats:
        """The least variance of each column, given the hidden units."""
        if self.min_variances is not None:
            return self.min_variances
        usual = np.clip(self.total**-2, _LEAST_SHARE, 1)
        determined = max(usual, _DETERMINED_SHARE)
        return self.moments.floors(np.where(self._determined(), determined, usual))

    def independent_machine(self, mask: Bools) -> NormalMachine:
        """Return independent normals, beside hidden units that do nothing."""
        variances = np.maximum(self.moments.scales**2, self.floors)
        idle = np.zeros(mask.shape)
        return NormalMachine(idle, self.means / variances, idle[:, 0], variances, mask)

    @cached_property
    def effective_size(self) -> float:
        """The cases over Kish's design effect, for the columns' mean correlation."""
        if self.groups is None:
            return self.total
        sizes = np.bincount(self.groups, self.frequencies)
        sums = np.zeros((len(sizes), self.n_nodes))
        weighted = np.nan_to_num(self.standard) * self.frequencies[:, None]
        np.add.at(sums, self.groups, weighted)
        effect = (sums**2).sum(axis=0).mean() / self.total
        return self.total / max(effect, 1)
