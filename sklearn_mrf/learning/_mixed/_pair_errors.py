"""The variances of mixed pairs' estimates, from how far each row moves them."""

import numpy as np
from scipy import sparse

from ..._utils.types import Floats, Ints
from .._design import effective_units, unit_totals
from .._few_groups import LOGISTIC, group_degrees, group_effects, group_loads
from .._pair_sandwich import group_leverages
from ._data import MixedData
from ._pair_pilot import Pilot

_LEAST_UNITS = 2.0
# A sandwich below this share of the model's variance lacks the rare rows that make it.
_LEAST_OF_MODEL = 0.85
#: A pair's line holds three sandwiches and the model's variance. This is the place of
#: the sandwich between plain rows.
WITHIN = 2
MODELLED = 3
LINE = 4


def row_squares(lines: Floats) -> Floats:
    """Return each pair's sum of squares over its lines, in each row."""
    return np.einsum("plr,plr->pr", lines, lines)


class Sandwiches:
    """The rows' units, and their loads under a pilot."""

    def __init__(self, pilot: Pilot) -> None:
        self._pilot = pilot
        data = pilot.terms.table.observed
        self._units = unit_totals(sparse.eye_array(len(data.rows)), data)
        if data.groups is None:
            n_units = max(effective_units(data), _LEAST_UNITS)
            # Each row is a unit, so its total's square is a multiple of its own.
            loads = self._units.diagonal() ** 2 * n_units / (n_units - 1)
            self._loads = np.stack([loads, loads])
        else:
            self._loads = group_loads(self._group_leverages(), LOGISTIC.power, data)

    def _group_leverages(self) -> Floats:
        """Return `group_leverages`, with a column for each feature of each node."""
        table = self._pilot.terms.table
        data = table.observed
        cells = []
        residuals = []
        for node, fit in enumerate(self._pilot.fits):
            shown = fit.weights > 0
            features = self._pilot.terms.of(node)
            centred = features - (features @ fit.weights / fit.total)[:, None]
            cells.append(table.row_means(fit.whitener @ centred * shown))
            residuals.append(table.row_means(fit.whitener @ fit.residuals * shown))
        degrees = np.repeat(self._pilot.graph.sum(axis=1), list(map(len, cells)))
        return group_leverages(
            np.vstack(cells).T, np.vstack(residuals).T, degrees, data
        )

    def _centred(self, moves: Floats) -> Floats:
        table = self._pilot.terms.table
        data = table.observed
        means = table.row_means(moves)
        return means - (means @ data.frequencies / data.total)[..., None]

    def products(self, first: Floats, second: Floats) -> Floats:
        """Return the covariances of two lines' totals, between single rows."""
        data = self._pilot.terms.table.observed
        loads = self._loads[0] if data.groups is None else data.frequencies
        return (self._centred(first) * self._centred(second)) @ loads

    def __call__(self, moves: Floats) -> Floats:
        """Return the summed variance of each pair's lines' totals, in three ways.

        They are between the units under each of the loads, and between plain rows.
        """
        data = self._pilot.terms.table.observed
        means = self._centred(moves)
        squares = of_units = row_squares(means)
        if data.groups is not None:
            totals = self._units @ means.reshape(-1, means.shape[2]).T
            of_units = row_squares(totals.T.reshape(*means.shape[:2], -1))
        return np.column_stack([of_units @ self._loads.T, squares @ data.frequencies])


def row_variances(lines: Floats, data: MixedData) -> Floats:
    """Return each pair's variance, were there no groups."""
    sandwiches = lines[..., 0 if data.groups is None else WITHIN]
    return np.maximum(sandwiches, _LEAST_OF_MODEL * lines[..., MODELLED])


def pair_variances(lines: Floats, pairs: Ints, data: MixedData) -> Floats:
    """Return each pair's variance, from its three sandwiches and the model's."""
    variances = row_variances(lines, data)
    known = lines[:, WITHIN] > 0
    if data.groups is not None and known.any():
        plain, restored = lines[known, :2].T / lines[known, WITHIN]
        variances[known] *= group_effects(
            plain, restored, pairs[known], group_degrees(data), LOGISTIC.pooling
        )
    return variances
