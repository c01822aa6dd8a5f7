"""The form in which Gaussian learners take their data."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._utils.types import Floats
from ...inference._gaussian._rows import condition_rows


class Moments(NamedTuple):
    """A mean, and a covariance with divisor n."""

    mean: Floats
    covariance: Floats


def _scatter(rows: Floats, weights: Floats) -> Floats:
    scaled = rows * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


class GaussianData:
    """Weighted rows, centred and of moderate scale, with NaN for unobserved cells.

    ``lift`` is added to the variances, to bring them up to a floor.
    """

    def __init__(self, rows: Floats, weights: Floats, lift: Floats) -> None:
        self.rows, self.weights, self.total = rows, weights, float(weights.sum())
        self._lift = lift
        self._gaps = np.isnan(rows).any(axis=1)
        self.complete = not self._gaps.any()

    def reweighted(self, weights: Floats) -> "GaussianData":
        """Return the rows of positive weight, with these weights."""
        return GaussianData(self.rows[weights > 0], weights[weights > 0], self._lift)

    def collapsed(self) -> "GaussianData":
        """Return the sorted distinct rows, so that weights equal repeated rows."""
        keys = np.nan_to_num(self.rows, nan=np.inf)
        _, first, inverse = np.unique(keys, True, True, axis=0)
        weights = np.bincount(inverse.ravel(), self.weights)
        return GaussianData(self.rows[first], weights, self._lift)

    @cached_property
    def coverage(self) -> Floats | float:
        """The share of the rows that show each pair of columns."""
        if self.complete:
            return 1.0
        return _scatter(~np.isnan(self.rows), self.weights / self.total)

    @cached_property
    def _whole(self) -> tuple[float, Floats, Floats]:
        """The count, sum and sum of products of the complete rows."""
        rows, weights = self.rows[~self._gaps], self.weights[~self._gaps]
        return weights.sum(), weights @ rows, _scatter(rows, weights)

    @cached_property
    def first_moments(self) -> Moments:
        """The moments, with missing cells filled as if columns were independent."""
        seen = ~np.isnan(self.rows)
        counts = self.weights @ seen
        mean = self.weights @ np.where(seen, self.rows, 0) / counts.clip(1e-300)
        covariance = _scatter(
            np.where(seen, self.rows - mean, 0), self.weights / self.total
        )
        variances = (
            covariance.diagonal() * self.total / counts.clip(1e-300) + self._lift
        )
        sizes = variances + mean**2
        # A column that varies in the whole table may be constant in one fold of it.
        np.fill_diagonal(covariance, np.where(variances > 1e-24 * sizes, variances, 1))
        return Moments(mean, covariance)

    def expect(
        self, mean: Floats, precision: Floats, log_det: float
    ) -> tuple[Moments, float]:
        """Return the expected moments, and the observed cells' mean log-likelihood."""
        count, total, products = self._whole
        pull = precision @ mean
        distance = np.vdot(products, precision) - 2 * total @ pull + count * mean @ pull
        log_likelihood = (
            count * (log_det - len(mean) * np.log(2 * np.pi)) - distance
        ) / 2
        if self.complete:
            return self.first_moments, log_likelihood / self.total
        rows, weights = self.rows[self._gaps], self.weights[self._gaps]
        filled = condition_rows(rows, mean, precision, log_det, weights)
        log_likelihood += weights @ filled.log_likelihoods
        centre = (total + weights @ filled.means) / self.total
        products = products + _scatter(filled.means, weights) + filled.covariance
        covariance = (
            products / self.total - np.outer(centre, centre) + np.diag(self._lift)
        )
        return (
            Moments(centre, (covariance + covariance.T) / 2),
            log_likelihood / self.total,
        )


class PublishedCovariance:
    """A covariance matrix and its sample size, in place of rows."""

    complete, coverage = True, 1.0

    def __init__(self, covariance: Floats, n_samples: float) -> None:
        self.first_moments = Moments(np.zeros(len(covariance)), covariance)
        self.total = float(n_samples)

    def expect(
        self, mean: Floats, precision: Floats, log_det: float
    ) -> tuple[Moments, float]:
        """Return the moments, and the mean log-likelihood."""
        distance = np.vdot(self.first_moments.covariance, precision)
        return (
            self.first_moments,
            (log_det - len(mean) * np.log(2 * np.pi) - distance) / 2,
        )
