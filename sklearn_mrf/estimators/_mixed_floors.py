"""Keeping the variances of a mixed model's measurements away from zero.

A class in which a measurement hardly varies, given the other columns, would otherwise
claim a near infinite density for its own rows, and none for any other.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._utils.types import Floats
from ..learning import Fit
from ..learning._mixed import MixedData
from ..models import MixedModel


def _least_variances(data: MixedData, floors: float | Floats) -> Floats:
    """Return each column's floor. A single number is a share, for constants alone."""
    if np.ndim(floors):
        return np.asarray(floors)
    is_varying = (data.n_levels == 0) & ~data.constant
    largest = np.max(data.scales[is_varying] ** 2, initial=0) or 1.0
    return np.where(data.constant, floors * largest, 0.0)


def fit_above_floors(
    learn: Callable[[MixedData], Fit[MixedModel]],
    data: MixedData,
    floors: float | Floats,
) -> Fit[MixedModel]:
    """Fit, and again with noise in any measurement that the others pin too tightly."""
    least = _least_variances(data, floors)
    fit = learn(data)
    is_narrow = (fit.model.precisions * least > 1) & ~data.constant
    if is_narrow.any():
        fit = learn(_blurred(data, np.sqrt(least) * is_narrow))
    predictor = fit.predictor and _with_constants(fit.predictor, data, least)
    return replace(
        fit, model=_with_constants(fit.model, data, least), predictor=predictor
    )


def _blurred(data: MixedData, spreads: Floats) -> MixedData:
    """Return each row twice at half its weight, with opposite noise of these spreads.

    That adds their squares to the variances, and leaves all means as they were.
    """
    first, numbers = data._distinct()
    # Equal rows get equal signs, so that a weight is still a repeated row.
    signs = np.random.default_rng(0).choice([-1, 1], (len(first), data.n_nodes))
    noise = signs[numbers] * spreads
    twice = data.take(np.tile(np.arange(len(noise)), 2))
    copies = np.ones(len(twice.rows)) if twice.copies is None else twice.copies
    return replace(
        twice,
        rows=twice.rows + np.vstack([noise, -noise]),
        weights=np.tile(data.frequencies / 2, 2),
        copies=copies / 2 if data.sampling else twice.copies,
    )


def _with_constants(model: MixedModel, data: MixedData, least: Floats) -> MixedModel:
    """Return a model whose constant measurements, being isolated, have their floors."""
    nodes = np.flatnonzero((data.n_levels == 0) & data.constant)
    if not len(nodes):
        return model
    precisions = model.precisions.copy()
    precisions[nodes] = 1 / least[nodes]
    own = model.own.copy()
    own[model.own_starts[nodes]] = data.centres[nodes] * precisions[nodes]
    return model._replace(own=own, precisions=precisions)
