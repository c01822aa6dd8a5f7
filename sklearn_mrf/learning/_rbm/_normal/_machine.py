"""A machine whose visible units are normal, given the hidden ones."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import logsumexp

from ...._kernels.logistic import softplus_sums
from ...._utils.parallel import short_slices
from ...._utils.types import Bools, Floats, Names
from ....models import MixedModel, with_hidden_names
from .._machine import Machine

# A cell's density is a mixture of normals of one deviation. On a grid with a step of
# that deviation, the trapezoidal rule is out by 2 exp(-2 pi^2), or 5e-9.
_GRID_MARGIN = 7
# The length of all the idle units' first weights together, in the columns' deviations.
_STIR = 0.5


@dataclass(frozen=True, eq=False)
class NormalMachine(Machine):
    """``log p(x, h) = h' W x + a . x + c . h - sum_i x_i^2 / (2 v_i) - log Z``."""

    variances: Floats
    #: The pairs that may have a weight.
    connectivity: Bools

    @classmethod
    def of(cls, model: MixedModel) -> Self:
        """Return the machine of a model that `as_model` could have made."""
        p = int((model.n_levels == 0).sum())
        visible, hidden = model.edges.T
        off = model.tables[model.table_starts]
        weights = np.zeros((model.n_nodes - p, p))
        weights[hidden - p, visible] = model.tables[model.table_starts + 1] - off
        return cls(
            weights,
            model.own[:p] + np.bincount(visible, off, p),
            np.diff(model.own[p:])[::2],
            1 / model.precisions[:p],
            np.ones(weights.shape, dtype=bool),
        )

    def as_model(self, names: Names) -> MixedModel:
        """Return the same distribution, with the visible units as the first nodes."""
        n_hidden, n_visible = self.weights.shape
        visible, hidden = self.weights.T.nonzero()

        def when_on(terms: Floats) -> Floats:
            return np.column_stack([np.zeros(len(terms)), terms]).ravel()

        return MixedModel(
            np.repeat([0, 2], [n_visible, n_hidden]),
            np.concatenate([self.visible_biases, when_on(self.hidden_biases)]),
            np.column_stack([visible, n_visible + hidden]),
            when_on(self.weights[hidden, visible]),
            precisions=np.pad(1 / self.variances, (0, n_hidden)),
            names=names and with_hidden_names(names, n_hidden),
        )

    @property
    def active(self) -> Bools:
        """Which hidden units have a weight."""
        return np.count_nonzero(self.weights, axis=1) > 0

    def without_idle(self) -> Self:
        """Return the machine of the active units, whose rows are distributed alike."""
        active = self.active
        return replace(
            self,
            weights=self.weights[active],
            hidden_biases=self.hidden_biases[active],
            connectivity=self.connectivity[active],
        )

    def stirred(self, rng: np.random.Generator) -> Self:
        """Return it with small weights for the idle units, whose gradient is zero.

        The columns must be standardised.
        """
        n_hidden, n_visible = self.weights.shape
        spread = _STIR / np.sqrt(n_visible * n_hidden)
        noise = spread * rng.standard_normal(self.weights.shape)
        noise *= self.connectivity & ~self.active[:, None]
        return replace(
            self,
            weights=self.weights + noise,
            visible_biases=self.visible_biases - noise.sum(axis=0) / 2,
        )

    def in_units(self, origins: Floats, scales: Floats) -> Self:
        """Return the machine of ``origins + scales * x``."""
        weights = self.weights / scales
        variances = self.variances * scales**2
        return type(self)(
            weights,
            self.visible_biases / scales + origins / variances,
            self.hidden_biases - weights @ origins,
            variances,
            self.connectivity,
        )

    def standardised(self, origins: Floats, scales: Floats) -> Self:
        """Return the machine of ``(x - origins) / scales``."""
        return self.in_units(-origins / scales, 1 / scales)

    def visible_means(self, hidden: Floats) -> Floats:
        """Return the visible units' means, given hidden states or chances."""
        return self.visible_fields(hidden) * self.variances

    def draw_visible(self, hidden: Floats, rng: np.random.Generator) -> Floats:
        """Sample the visible layer, given the hidden one."""
        means = self.visible_means(hidden)
        return means + np.sqrt(self.variances) * rng.standard_normal(means.shape)

    def log_potential(self, visible: Floats, fields: Floats) -> Floats:
        """Return the log potential with the hidden units summed out."""
        squares = visible**2 @ (1 / self.variances)
        return super().log_potential(visible, fields) - squares / 2

    def cavity(self, rows: Floats, column: int) -> tuple[Floats, Floats]:
        """Return a column's mean and log density, given the rest of complete rows.

        It is a quadrature over the cell, whose cost is linear in the hidden units.
        """
        linked = self.weights[:, column] != 0
        variance = self.variances[column]
        deviation = np.sqrt(variance)
        # In deviations from the mean with all units off, a weight is also a shift.
        origin = self.visible_biases[column] * variance
        shifts = self.weights[linked, column] * deviation
        cells = (rows[:, column] - origin) / deviation
        fields = self.hidden_fields(rows)[:, linked]
        lowest = shifts.clip(max=0).sum() - _GRID_MARGIN
        grid = np.arange(lowest, shifts.clip(0).sum() + _GRID_MARGIN + 1)
        masses = np.tile(-(grid**2) / 2, (len(rows), 1))
        for part in short_slices(len(rows), 1000 * len(grid) * max(len(shifts), 1)):
            moves = grid - cells[part, None]
            moved = fields[part, None, :] + moves[:, :, None] * shifts
            sums = softplus_sums(moved.reshape(moves.size, len(shifts)))
            masses[part] += sums.reshape(moves.shape)
        log_totals = logsumexp(masses, axis=1)
        chances = np.exp(masses - log_totals[:, None])
        means = chances @ grid
        own = softplus_sums(np.ascontiguousarray(fields)) - cells**2 / 2
        log_densities = own - log_totals - np.log(deviation)
        return origin + deviation * means, log_densities
