"""Keeping the variances of a mixed model's measurements away from zero.

A class in which a measurement hardly varies would otherwise claim a near infinite
density for its own rows, and none for any other.
"""

from dataclasses import replace

import numpy as np

from .._utils.types import Floats
from ..learning._mixed import MixedData
from ..models import MixedModel


def least_variances(data: MixedData, floors: float | Floats) -> Floats:
    """Return each column's floor. A single number is a share, for constants alone."""
    if np.ndim(floors):
        return np.asarray(floors)
    is_varying = (data.n_levels == 0) & ~data.constant
    largest = np.max(data.scales[is_varying] ** 2, initial=0) or 1.0
    return np.where(data.constant, floors * largest, 0.0)


def stretched(data: MixedData, least: Floats) -> MixedData:
    """Return the rows, with each narrow measurement spread about its mean to the floor.

    That is a change of units, which leaves the network as it is.
    """
    is_narrow = (data.n_levels == 0) & ~data.constant & (data.scales**2 < least)
    if not is_narrow.any():
        return data
    centres = data.centres[is_narrow]
    factors = np.sqrt(least[is_narrow]) / data.scales[is_narrow]
    rows = data.rows.copy()
    rows[:, is_narrow] = centres + factors * (rows[:, is_narrow] - centres)
    return replace(data, rows=rows)


def with_floors(model: MixedModel, data: MixedData, least: Floats) -> MixedModel:
    """Return a model whose constant measurements, being isolated, have their floors."""
    nodes = np.flatnonzero((data.n_levels == 0) & data.constant)
    if not len(nodes):
        return model
    precisions = model.precisions.copy()
    precisions[nodes] = 1 / least[nodes]
    own = model.own.copy()
    own[model.own_starts[nodes]] = data.centres[nodes] * precisions[nodes]
    return model._replace(own=own, precisions=precisions)
