"""Fitting around columns that carry no information about edges."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import logit

from ..._utils.types import Bools, Floats, Ints
from ...models import BinaryModel
from .._learner import Fit
from ._data import BinaryData


class Isolation:
    """A table without its ``isolated`` columns, and the way back to all of them."""

    def __init__(self, data: BinaryData, edges: Ints, isolated: Bools) -> None:
        self._data = data
        self._kept = np.flatnonzero(~isolated)
        #: The other columns, and the edges among them by their new positions.
        self.rest = data
        self.edges = edges
        if isolated.any():
            new_position = np.cumsum(~isolated) - 1
            self.rest = data.select(~isolated)
            self.edges = new_position[edges[~isolated[edges].any(axis=1)]]

    def _lone_biases(self) -> Floats:
        """Return the log-odds; a constant column counts half a row the other way."""
        means = self._data.means
        least = 0.5 / (self._data.observed + 1)
        return logit(np.where(self._data.constant, means.clip(least, 1 - least), means))

    def lone_fit(self) -> Fit[BinaryModel]:
        """Return the fit of independent columns."""
        biases = self._lone_biases()
        return Fit(BinaryModel.from_edges([], [], biases, names=self._data.names))

    def widen(self, fit: Fit[BinaryModel]) -> Fit[BinaryModel]:
        """Return a fit of ``rest`` with the isolated columns put back."""
        if self.rest is self._data:
            return fit
        lone_biases = self._lone_biases()

        def among(others: Floats, values: Floats) -> Floats:
            full = others.copy()
            full[self._kept] = values
            return full

        model = BinaryModel.from_edges(
            self._kept[fit.model.edges],
            fit.model.edge_weights,
            among(lone_biases, fit.model.biases),
            names=self._data.names,
        )
        fit = replace(fit, model=model, undecided=self._kept[fit.undecided])
        if fit.intercepts is not None:
            fit = replace(fit, intercepts=among(lone_biases, fit.intercepts))
        if isinstance(fit.alpha, np.ndarray):
            fit = replace(fit, alpha=among(np.full(model.n_nodes, np.nan), fit.alpha))
        return fit


def fit_around(
    learn: Callable[[BinaryData, Ints], Fit[BinaryModel]],
    data: BinaryData,
    edges: Ints,
    isolated: Bools,
) -> Fit[BinaryModel]:
    """Run a learner on the other columns, and put the isolated ones back."""
    isolation = Isolation(data, edges, isolated)
    if isolated.all():
        return isolation.lone_fit()
    return isolation.widen(learn(isolation.rest, isolation.edges))
