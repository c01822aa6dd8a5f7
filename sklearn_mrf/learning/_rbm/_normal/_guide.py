"""Importance sampling in a grown machine, with its sketch as the proposal.

Gibbs steps climb a ladder one rung at a time. But the sketch can be drawn from exactly,
and the machine's density over the sketch's is bounded and nearly constant.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...._utils.types import Floats
from ._gaps import Gaps
from ._machine import NormalMachine
from ._sketch import Sketch

# The draws of one round of rejection sampling.
_ROUND = 4096


class Completions(NamedTuple):
    """A row's weighted completions, and the log of its potential summed over them."""

    rows: Floats
    shares: Floats
    log_mass: float


@dataclass(frozen=True, eq=False)
class Guide:
    """A sketch and its machine, in standardised columns."""

    sketch: Sketch
    machine: NormalMachine

    def complete(
        self, row: Floats, n_draws: int, rng: np.random.Generator, paired: bool = True
    ) -> Completions:
        """Complete one row, with antithetic noise if ``paired``."""
        gaps = Gaps(self.sketch, row[None])
        rows, log_density = gaps.draw_many(n_draws, rng, paired)
        potentials = self.machine.log_potential(rows, self.machine.hidden_fields(rows))
        log_ratios = potentials - self.sketch.log_densities(rows)
        peak = log_ratios.max()
        weights = np.exp(log_ratios - peak)
        constant = np.isnan(row).sum() * np.log(2 * np.pi) / 2
        return Completions(
            rows,
            weights / weights.sum(),
            log_density + constant + peak + np.log(weights.mean()),
        )

    def sample(self, n_rows: int, rng: np.random.Generator) -> Floats:
        """Draw rows by rejection, against the largest ratio of each round."""
        blank = np.full(len(self.sketch.centre), np.nan)
        kept = [np.empty((0, len(blank)))]
        while sum(map(len, kept)) < n_rows:
            rows, shares, _ = self.complete(blank, _ROUND, rng, paired=False)
            kept.append(rows[rng.random(_ROUND) * shares.max() < shares])
        return np.vstack(kept)[:n_rows]
