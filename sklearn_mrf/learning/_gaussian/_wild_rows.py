"""Rows that differ in spread, scaled so that they are nearly normal again.

Under a multivariate Student's t, a few far rows decide every correlation, and its
sandwich variance too. Dividing each row by its own spread keeps the pattern of partial
correlations, and lets all the rows speak. The spreads come from the weights of that
distribution's EM algorithm, which fall with a row's Mahalanobis distance.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._utils.types import Floats, Ints
from .._curves import many_valued
from .._settings import PathSettings
from ._curved import may_hold_measurements
from ._data import Data, GaussianData, Normal
from ._evidence import has_light_tails
from ._stepwise import refit

# Under lighter tails, these degrees of freedom only make the tests a little cautious.
_FREEDOM = 3
# EM stops once no weight falls to under this share of its last one. A row that is very
# far out takes many steps, since it inflates the fit that measures its distance.
_SETTLED = 0.7
_MOST_STEPS = 15
# A sandwich variance can be trusted once so many rows share the largest spread.
_FEW_ROWS = 10
# A row stands apart if at most this share of the rows reach that share of its squares.
_APART_SHARE = 0.05
_NEAR_SQUARES = 1 / 4


def has_deciding_row(data: Data) -> bool:
    """Return whether one centred row moves the correlations by a standard error.

    A fit absorbs such a row, so its residuals do not show it.
    """
    if not may_hold_measurements(data):
        return False
    rows = data.rows if data.complete else np.nan_to_num(data.rows)
    sizes = rows**2 @ (1 / data.first_moments.covariance.diagonal())
    largest = sizes.max()
    if largest <= data.n_nodes * np.sqrt(data.total):
        return False
    n_near = data.frequencies @ (sizes > _NEAR_SQUARES * largest)
    return bool(n_near <= _APART_SHARE * data.total)


def _deviations(
    data: GaussianData, centre: Floats, K: Floats, n_jobs: int | None
) -> Floats:
    """Return the rows about a centre, with gaps filled so as to add no distance."""
    away = data.rows - centre
    if not data.complete:
        away[data.has_gaps] = data.gaps.filled(centre, K, n_jobs=n_jobs).away
    return away


class Spreads(NamedTuple):
    """A table about its robust centre, and each row's weight, which averages 1."""

    centred: GaussianData
    weights: Floats

    def _scaled(self, weights: Floats) -> GaussianData:
        return replace(self.centred, rows=self.centred.rows * np.sqrt(weights)[:, None])

    def evened(self) -> GaussianData:
        """Return the rows over their spreads."""
        return self._scaled(self.weights)

    def capped(self) -> GaussianData:
        """Return the rows with only the few farthest drawn in, as far as the next."""
        order = self.weights.argsort()
        is_few = self.centred.frequencies[order].cumsum() <= _FEW_ROWS
        least = self.weights[order[is_few]].max(initial=self.weights.min())
        return self._scaled(np.minimum(self.weights / least, 1))


def row_spreads(
    data: GaussianData, fit: Normal, edges: Ints, settings: PathSettings
) -> Spreads | None:
    """Return those of the rows, unless they fail to explain the heavy tails."""
    # Rounding and the ends of a rating scale do not grow with a row's spread.
    if not many_valued(data.rows).all():
        return None
    centre = fit.mean
    n_seen = (~np.isnan(data.rows)).sum(axis=1)
    weights = np.ones(len(n_seen))
    for _ in range(_MOST_STEPS):
        last = weights
        K = fit.solution.precision
        away = _deviations(data, centre, K, settings.n_jobs)
        distances = np.einsum("ij,ij->i", away @ K, away)
        weights = (_FREEDOM + n_seen) / (_FREEDOM + distances)
        weights *= data.total / (weights @ data.frequencies)
        centre = centre + (weights * data.frequencies) @ away / data.total
        spreads = Spreads(replace(data, rows=data.rows - centre), weights)
        evened = spreads.evened()
        # Distances depend on the observed cells alone, whose fit settles first.
        fit = refit(evened, edges, settings, rough=True, brief=True).model
        if (weights > _SETTLED * last).all():
            break
    return spreads if has_light_tails(fit, evened, settings.n_jobs) else None
