"""A sketch's distribution of the unobserved cells of rows.

The units come first, with the factors and the gaps integrated out. So a row does not
stay in the cluster of its last guess.
"""

import numpy as np

from ...._utils.parallel import short_slices
from ...._utils.types import Floats
from .._machine import draw_units
from ._sketch import Sketch, StateTable

# In EM a row takes one of the likeliest so many states, and then some Gibbs sweeps.
_MOST_STATES = 512
_SWEEPS = 2


class Gaps:
    """Standardised rows with NaN, and the units' distribution given each."""

    def __init__(self, sketch: Sketch, rows: Floats) -> None:
        q = len(sketch.biases)
        noise = sketch.noise
        self._sketch = sketch
        self._rows = rows
        self._effects = np.vstack([sketch.shifts, noise.loadings.T])
        seen = ~np.isnan(rows)
        centred = np.nan_to_num(rows - sketch.centre)
        weighted = self._effects * (seen / noise.variances)[:, None, :]
        gram = weighted @ self._effects.T
        pulls = weighted @ centred[:, :, None]
        # Given the units g, the factors have this covariance, and mean free - slopes g.
        self._covariances = np.linalg.inv(gram[:, q:, q:] + np.eye(gram.shape[1] - q))
        self._free = self._covariances @ pulls[:, q:]
        self._slopes = self._covariances @ gram[:, q:, :q]
        fields = pulls[:, :q] - gram[:, :q, q:] @ self._free
        squares = gram[:, :q, :q] - gram[:, :q, q:] @ self._slopes
        self._fields = sketch.central_fields + fields[:, :, 0]
        self._couplings = sketch.couplings - squares
        explained = (pulls[:, q:] * self._free).sum(axis=(1, 2))
        distances = centred**2 @ (1 / noise.variances) - explained
        log_dets = seen @ np.log(noise.variances)
        log_dets -= np.linalg.slogdet(self._covariances)[1]
        self._of_noise = -(distances + log_dets) / 2

    def _fill(self, units: Floats, rng: np.random.Generator, paired: bool) -> Floats:
        """Return the rows completed, given units of shape (n_rows, n_draws, n_units).

        If ``paired``, the second half of the draws mirrors the first half's noise.
        """

        def normals(width: int) -> Floats:
            n_rows, n_draws, _ = units.shape
            draws = rng.standard_normal((n_rows, n_draws // (1 + paired), width))
            return np.hstack([draws, -draws]) if paired else draws

        factors = (self._free - self._slopes @ units.swapaxes(1, 2)).swapaxes(1, 2)
        roots = np.linalg.cholesky(self._covariances).swapaxes(1, 2)
        factors = factors + normals(factors.shape[2]) @ roots
        deviations = np.sqrt(self._sketch.noise.variances)
        drawn = self._sketch.centre + np.dstack([units, factors]) @ self._effects
        drawn += deviations * normals(len(deviations))
        rows = self._rows[:, None, :]
        return np.where(np.isnan(rows), drawn, rows)

    def draw_each(self, states: Floats, rng: np.random.Generator) -> Floats:
        """Return one completion a row, whose units start in one of these states."""
        products = (states[:, :, None] * states[:, None, :]).reshape(len(states), -1)
        couplings = self._couplings.reshape(len(self._rows), -1)
        scores = self._fields @ states.T + couplings @ products.T / 2
        units = states[(scores + rng.gumbel(size=scores.shape)).argmax(axis=1)]
        chances = self._sketch.chances
        for j in np.tile(np.arange(len(chances)), _SWEEPS):
            # Halfway between off and on, the slope is the difference between them.
            units[:, j] = 0.5 - chances[j]
            odds = self._fields[:, j] + (self._couplings[:, j] * units).sum(axis=1)
            units[:, j] = draw_units(odds, rng) - chances[j]
        return self._fill(units[:, None, :], rng, paired=False)[:, 0]

    def draw_many(
        self, n_draws: int, rng: np.random.Generator, paired: bool
    ) -> tuple[Floats, float]:
        """Return exact completions of a single row, and its cells' log density.

        That lacks a constant a cell, as in `Sketch.log_densities`.
        """
        sketch = self._sketch
        table = StateTable.of(self._fields[0], self._couplings[0], sketch.chances)
        chances = table.chances.ravel()
        cells = rng.choice(len(chances), n_draws // (1 + paired), p=chances)
        units = table.states(np.tile(cells, 1 + paired))
        log_density = self._of_noise[0] + table.log_z - sketch.log_z
        return self._fill(units[None], rng, paired)[0], log_density


def draw_gaps(sketch: Sketch, rows: Floats, rng: np.random.Generator) -> Floats:
    """Return the rows with a draw in each gap, for stochastic EM."""
    table = sketch.table
    likeliest = np.argsort(-table.chances, axis=None, kind="stable")[:_MOST_STATES]
    states = table.states(likeliest)
    completed = rows.copy()
    incomplete = np.flatnonzero(np.isnan(rows).any(axis=1))
    work = 1000 * (sketch.shifts.size + sketch.noise.loadings.size + len(states))
    for part in short_slices(len(incomplete), work):
        index = incomplete[part]
        completed[index] = Gaps(sketch, rows[index]).draw_each(states, rng)
    return completed
