"""Telling the table of a fit from another, by two numbers a column.

Weighted means and spreads do not depend on the rows' order, nor on whether equal rows
are repeated or counted.
"""

from typing import NamedTuple

import numpy as np

from .._utils.messages import label
from .._utils.types import Floats, Names
from ..learning import WeightedRows
from ..learning._binary import BinaryData
from ..learning._gaussian import GaussianData, column_moments
from ..learning._mixed import MixedData

#: In standard deviations, more than saving a table with fewer digits moves its moments.
SAME_CELLS = 0.01
# Single precision moves even a constant by up to this share of its size.
_SINGLE_PRECISION = 1e-7


class Fingerprint(NamedTuple):
    """The means and standard deviations of the columns' observed cells."""

    means: Floats
    spreads: Floats


def fingerprint(data: WeightedRows) -> Fingerprint | None:
    """Return that of binary, continuous or mixed rows, or None for any other kind."""
    if isinstance(data, BinaryData):
        means = data.means.clip(0, 1)
        return Fingerprint(means, np.sqrt(means * (1 - means)))
    if isinstance(data, GaussianData | MixedData):
        means, variances = column_moments(data.rows, data.frequencies)
        return Fingerprint(means, np.sqrt(variances))
    return None


def _are_reordered(fitted: Fingerprint, given: Fingerprint) -> bool:
    """Return whether two tables have the very same moments, in whatever order."""
    # Once sorted, many columns' moments are near each other even in different tables.
    room = _SINGLE_PRECISION * np.median(fitted.spreads)
    return np.allclose(np.sort(given), np.sort(fitted), _SINGLE_PRECISION, room)


def check_same_columns(
    fitted: Fingerprint | None,
    given: Fingerprint | None,
    names: Names,
    tolerance: float,
) -> None:
    """Refuse moments that are over ``tolerance`` standard deviations from the fit's."""
    if fitted is None or given is None or np.isinf(tolerance):
        return
    if len(given.means) != len(fitted.means):
        raise ValueError(
            f"The fit had {len(fitted.means)} columns, but these rows have"
            f" {len(given.means)}. Pass the X of the fit."
        )
    room = tolerance * np.maximum(fitted.spreads, given.spreads)
    room += _SINGLE_PRECISION * np.abs(fitted.means)
    # A column that is now all gaps has a mean of NaN, which agrees with nothing.
    agrees = (np.abs(np.subtract(given, fitted)) <= room).all(axis=0)
    if not agrees.all():
        j = int(agrees.argmin())
        if _are_reordered(fitted, given):
            raise ValueError(
                "The columns are in another order than at the fit: column"
                f" {label(j, names)} has moved. Put them in the fit's order, such as by"
                " X[estimator.feature_names_in_]."
            )
        raise ValueError(
            f"These are not the rows of the fit: column {label(j, names)} had a mean of"
            f" {fitted.means[j]:.4g} and a standard deviation of"
            f" {fitted.spreads[j]:.4g}, but here has {given.means[j]:.4g} and"
            f" {given.spreads[j]:.4g}. Pass the X and sample_weight of the fit. The"
            " last step of a pipeline was fitted to pipeline[:-1].transform(X)."
        )
