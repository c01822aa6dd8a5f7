"""Bringing continuous data to the scale of the penalty, and the fit back from it."""

from dataclasses import dataclass, replace

import numpy as np

from ..._kernels.columns import squared_deviations, standardised, tally
from ..._utils.types import Bools, Floats, Names
from ...models import select_names
from ._data import Data, GaussianData, Normal, PublishedCovariance

# Squares of values outside this range overflow or vanish.
_LARGEST = 1e150
_SMALLEST = 1e-150
# Rounding can make a constant wobble in its last digits.
_WOBBLE = 4 * np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Standardised:
    """``data`` holds ``(x - centre) / scale`` for the columns that are not constant."""

    data: Data
    centre: Floats
    scale: Floats
    constant: Bools

    def restore(self, normal: Normal) -> tuple[Floats, Floats, Floats, float]:
        """Return the mean, precision, covariance and log det of the precision."""
        shift = np.zeros(len(self.scale))
        shift[~self.constant] = normal.mean
        units = np.outer(self.scale, self.scale)
        precision = self._with_constants(normal.solution.precision) / units
        covariance = self._with_constants(normal.solution.covariance) * units
        log_det = normal.solution.log_det - 2 * np.log(self.scale).sum()
        return self.centre + shift * self.scale, precision, covariance, float(log_det)

    def restore_network(self, normal: Normal) -> Floats:
        """Return the sparse precision of what any common factors leave."""
        K = normal.sparse_precision
        return self._with_constants(K) / (self.scale * self.scale[:, None])

    def _with_constants(self, matrix: Floats) -> Floats:
        """A constant column is independent, with the variance that its scale holds."""
        if not self.constant.any():
            return matrix
        whole = np.eye(len(self.scale))
        whole[np.ix_(~self.constant, ~self.constant)] = matrix
        return whole

    def correlation(self, normal: Normal, n_jobs: int | None = None) -> Floats:
        """Return the columns' correlations, with gaps completed under a fit."""
        covariance = self.data.expect(normal, n_jobs).covariance
        root = np.sqrt(covariance.diagonal())
        correlation = np.zeros((len(self.scale), len(self.scale)))
        varying = np.ix_(~self.constant, ~self.constant)
        correlation[varying] = covariance / np.outer(root, root)
        np.fill_diagonal(correlation, 1)
        return correlation


def column_moments(X: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the observed cells' means and variances. A constant's is exactly zero."""
    counts, sums, low, high, _ = tally(X, weights)
    # A column that shows no cell has no mean.
    low[low > high] = np.nan
    size = np.fmax(high, -low)
    varies = high - low > _WOBBLE * size
    if (size > _LARGEST).any() or ((high - low)[varies] < _SMALLEST).any():
        raise ValueError("A column's variance is beyond floating point; rescale it.")
    counts[~varies] = 1
    means = np.where(varies, sums / counts, low)
    return means, np.where(varies, squared_deviations(X, weights, means) / counts, 0)


def standardise_rows(
    data: GaussianData, unit_variance: bool, floors: float | Floats
) -> Standardised:
    """``floors`` is a share of the largest variance, or each column's least one."""
    centre, variances = column_moments(data.rows, data.frequencies)
    constant = variances == 0
    if np.ndim(floors) == 0:
        floors = np.where(constant, floors * (variances.max() or 1.0), 0)
    spread = np.sqrt(np.maximum(variances, floors))
    scale = np.where(constant | unit_variance, spread, 1.0)
    lift = np.maximum(floors - variances, 0) / scale**2
    rows = standardised(data.rows, centre, scale)
    names = data.names
    if constant.any():
        rows = rows.compress(~constant, axis=1)
        names = select_names(names, np.flatnonzero(~constant))
    data = replace(
        data, rows=rows, names=names, weights=data.frequencies, lift=lift[~constant]
    )
    return Standardised(data, centre, scale, constant)


def standardise_covariance(
    S: Floats, n_samples: float, mean: Floats, unit_variance: bool, names: Names = None
) -> Standardised:
    """Return a published matrix, as correlations if ``unit_variance``."""
    scale = np.sqrt(S.diagonal()) if unit_variance else np.ones(len(S))
    data = PublishedCovariance(S / np.outer(scale, scale), n_samples, names)
    return Standardised(data, mean, scale, np.zeros(len(S), dtype=bool))
