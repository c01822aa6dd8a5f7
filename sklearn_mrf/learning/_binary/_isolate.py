"""Fitting around columns that carry no information about edges."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import logit

from ..._utils.types import Bools, Floats, Ints
from ...models import BinaryModel
from .._fit import Fit
from ._data import BinaryData


def lone_biases(data: BinaryData) -> Floats:
    """Return each column's log-odds; a constant one counts half a row the other way."""
    least = 0.5 / (data.observed + 1)
    return logit(np.where(data.constant, data.means.clip(least, 1 - least), data.means))


def fit_around(
    learn: Callable[[BinaryData, Ints], Fit[BinaryModel]],
    data: BinaryData,
    edges: Ints,
    isolated: Bools,
) -> Fit[BinaryModel]:
    """Run a learner on the other columns, and put the isolated ones back."""
    if not isolated.any():
        return learn(data, edges)
    kept, biases = np.flatnonzero(~isolated), lone_biases(data)
    if len(kept) == 0:
        return Fit(BinaryModel.from_edges([], [], biases, names=data.names))
    inside = (np.cumsum(~isolated) - 1)[edges[~isolated[edges].any(axis=1)]]
    fit = learn(data.select(~isolated), inside)

    def widen(values: Floats, rest: Floats) -> Floats:
        full = rest.copy()
        full[kept] = values
        return full

    model = BinaryModel.from_edges(
        kept[fit.model.edges],
        fit.model.edge_weights,
        widen(fit.model.biases, biases),
        names=data.names,
    )
    fit = replace(fit, model=model)
    if fit.intercepts is not None:
        fit = replace(fit, intercepts=widen(fit.intercepts, biases))
    if isinstance(fit.alpha, np.ndarray):
        fit = replace(fit, alpha=widen(fit.alpha, np.full(len(biases), np.nan)))
    return fit
