"""Minibatch training of Gaussian visible units, for the shared loop over epochs.

A step is taken in deviations of the noise, z = (x - centre) / deviation, where the log
potential is ``g' (V z + b) - |z|^2 / 2`` with g the centred hidden units. It is then
free of the columns' units, and a change of the variances leaves p(h) as it is.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from ...._utils.types import Floats, Ints
from ..._settings import TrainingSettings
from .._jumps import jump, scout
from .._mixture import shares_and_log_total
from .._plan import Plan
from .._trainer import Progress, RBMFit
from ._machine import NormalMachine
from ._rows import Moments, RealRows
from ._seeds import Opening

# The proposal of jumps is centred on so many rows, and renewed after so many updates.
_KERNELS = 200
_KERNEL_INTERVAL = 10
_SCOUT_INTERVAL = 50
# The hidden centre follows each batch's means by this share.
_CENTRE_RATE = 0.01
# The gaps of a batch start at the means, and are resampled so many times.
_GAP_SWEEPS = 8
# No noise has more than this many times its column's variance.
_MOST_VARIANCE = 2.0


@dataclass(frozen=True, eq=False)
class NormalProgress(Progress):
    """Also the moments of all the rows so far."""

    moments: Moments | None = None
    #: A stream's first chunks, for as long as its start may be grown again.
    opening: Opening | None = None
    #: The least variances that were grown with that start.
    tail_floors: Floats | float = 0.0


def _completed(
    machine: NormalMachine, rows: Floats, rng: np.random.Generator
) -> Floats:
    gaps = np.isnan(rows)
    if not gaps.any():
        return rows
    return machine.resample(np.nan_to_num(rows), gaps, _GAP_SWEEPS, rng)


@dataclass(frozen=True, eq=False)
class _Kernels:
    """Equal normals, one about the machine's reconstruction of each of some rows."""

    centres: Floats
    deviations: Floats

    @classmethod
    def near(cls, machine: NormalMachine, rows: Floats) -> Self:
        chances = expit(machine.hidden_fields(rows))
        shifts = machine.weights * machine.variances
        of_units = (chances * (1 - chances)).mean(axis=0) @ shifts**2
        deviations = np.sqrt(machine.variances + of_units)
        return cls(machine.visible_means(chances) / deviations, deviations)

    def draw(self, n_rows: int, rng: np.random.Generator) -> Floats:
        centres = self.centres[rng.integers(len(self.centres), size=n_rows)]
        return (centres + rng.standard_normal(centres.shape)) * self.deviations

    def log_probability(self, rows: Floats) -> Floats:
        rows = rows / self.deviations
        scores = rows @ self.centres.T - (self.centres**2).sum(axis=1) / 2
        return shares_and_log_total(scores)[1] - (rows**2).sum(axis=1) / 2


class NormalProbe:
    """A fixed sample of observed cells, whose log densities follow the training."""

    def __init__(
        self,
        data: RealRows,
        weights: Floats,
        n_rows: int,
        n_cells: int,
        rng: np.random.Generator,
    ) -> None:
        self._rows = data.standard[data.draw(weights, n_rows, rng)]
        seen = ~np.isnan(self._rows)
        self._chosen = seen & (rng.random(seen.shape) * data.n_nodes < n_cells / 2)
        self._cells_a_row = seen.sum(axis=1).mean()

    def score(self, machine: NormalMachine) -> float:
        """Return the estimate of a standardised row's log pseudo-likelihood."""
        rows = _completed(machine, self._rows, np.random.default_rng(0))
        total = sum(
            machine.cavity(rows[chosen], column)[1].sum()
            for column, chosen in enumerate(self._chosen.T)
        )
        return float(total / max(self._chosen.sum(), 1) * self._cells_a_row)


class NormalTrainer:
    """The machine in standardised columns, and its chains."""

    def __init__(
        self,
        data: RealRows,
        start: NormalMachine,
        progress: NormalProgress | None,
        settings: TrainingSettings,
        plan: Plan,
        rng: np.random.Generator,
        ridge: float,
    ) -> None:
        self._data = data
        self._settings = settings
        self._plan = plan
        self._rng = rng
        self._ridge = ridge
        self._moments = data.moments
        self._floors = data.floors / data.moments.scales**2
        self._n_seen = progress.n_seen if progress else 0.0
        self._n_updates = 0
        self.machine = start.standardised(data.means, data.moments.scales)
        if progress is None or len(progress.chains) != plan.batch_size:
            rows = self._drawn_rows(max(plan.batch_size, _KERNELS))
            self._chains = self.machine.draw_hidden(rows[: plan.batch_size], rng)
            self._centre = expit(self.machine.hidden_fields(rows)).mean(axis=0)
        else:
            self._chains = progress.chains.copy()
            self._centre = progress.hidden_centre

    def _drawn_rows(self, n_rows: int) -> Floats:
        index = self._data.draw(self._data.frequencies, n_rows, self._rng)
        return _completed(self.machine, self._data.standard[index], self._rng)

    def visit(self, order: Ints, steps: Floats) -> None:
        """Train on these rows, with one step a batch."""
        size = self._plan.batch_size
        for number, step in enumerate(steps):
            rows = self._data.standard[order[number * size : (number + 1) * size]]
            rows = _completed(self.machine, rows, self._rng)
            self._update(rows, self._fantasies(rows), step * len(rows) / size)
        self._n_seen += len(order)

    def _fantasies(self, rows: Floats) -> Floats:
        """Return rows of the model, from the chains or from k steps off the data."""
        machine = self.machine
        rng = self._rng
        hidden = self._chains
        if not self._plan.persistent:
            hidden = machine.draw_hidden(rows, rng)
        # Gibbs steps stay in their cluster, and so cannot tell the clusters' masses.
        if self._n_updates % _KERNEL_INTERVAL == 0:
            self._kernels = _Kernels.near(machine, self._drawn_rows(_KERNELS))
        if self._n_updates % _SCOUT_INTERVAL == 0:
            scout(machine, hidden, self._kernels, rng)
        jump(machine, hidden, self._kernels, rng)
        self._n_updates += 1
        for _ in range(self._settings.k):
            fantasies = machine.draw_visible(hidden, rng)
            hidden = machine.draw_hidden(fantasies, rng)
        if self._plan.persistent:
            self._chains = hidden
        return fantasies

    def _update(self, rows: Floats, fantasies: Floats, step: float) -> None:
        """Take one step, in which no unit or column moves by more than ``step``."""
        machine = self.machine
        deviations = np.sqrt(machine.variances)
        centre = machine.visible_means(self._centre)
        weights = machine.weights * deviations
        biases = machine.hidden_fields(centre)

        both = np.vstack([rows, fantasies])
        sizes = np.array([len(rows), len(fantasies)])
        signs = np.repeat([1, -1] / sizes, sizes)
        z = (both - centre) / deviations
        g = expit(machine.hidden_fields(both)) - self._centre
        residuals = z - g @ weights
        of_weights = g.T * signs @ z - self._ridge * weights * machine.variances
        of_weights *= machine.connectivity
        # A long weight moves its clusters' masses by its length times the step.
        lengths = np.linalg.norm(weights, axis=1).clip(1)
        slopes = np.linalg.norm(of_weights, axis=1).clip(1)
        weights += step * of_weights / (lengths * slopes)[:, None]
        if self._settings.positive:
            weights = weights.clip(0)
        biases += step * signs @ g
        centre += step * deviations * (signs @ residuals).clip(-1, 1)
        growth = np.exp(step * (signs @ (z * residuals)).clip(-1, 1))
        variances = np.minimum(machine.variances * growth, _MOST_VARIANCE)
        variances = np.maximum(variances, self._floors)

        weights /= np.sqrt(variances)
        self.machine = replace(
            machine,
            weights=weights,
            visible_biases=centre / variances - self._centre @ weights,
            hidden_biases=biases - weights @ centre,
            variances=variances,
        )
        self._centre = self._centre + _CENTRE_RATE * g[: len(rows)].mean(axis=0)

    def progress(self) -> NormalProgress:
        """Return a copy of the state, besides the model."""
        means = self._moments.means
        chains = self._chains.copy()
        return NormalProgress(chains, means, self._centre, self._n_seen, self._moments)

    def fit(self) -> RBMFit:
        """Return the machine in the table's units, and the state."""
        machine = self.machine.in_units(self._moments.means, self._moments.scales)
        return RBMFit(machine, progress=self.progress())
