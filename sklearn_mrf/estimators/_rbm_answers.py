"""What a fitted machine with Gaussian visible units says about rows.

The work is done in standardised columns, where no digits cancel. Inference in the mixed
model answers, unless the machine has ladders, which its guide samples far better.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit

from .. import inference
from .._utils.options import check_number
from .._utils.progress import progress
from .._utils.random import draw_seed
from .._utils.types import Floats, Names, Seed
from ..inference import LogPartition
from ..inference._mixed import conditionals, normaliser, observed_log_potential
from ..learning import landmarks
from ..learning._rbm import (
    Completions,
    Guide,
    NormalMachine,
    RBMFit,
    RealRows,
    VisibleRows,
)
from ..models import MixedModel
from ._completions import complete_mixed

# Exact inference is quick with so many active units: for each row, and for log Z.
_FEW_FOR_ROWS = 16
_FEW_FOR_LOG_Z = 20
# The guide's draws for a row's gaps, and its rounds of draws for log Z.
_ROW_DRAWS = 512
_LOG_Z_ROUNDS = 8
_DRAWS_A_ROUND = 4096
# A guide's weights are nearly equal, so a few proposals are enough to choose from.
_N_PROPOSALS = 16
# The rows among whose hidden states the model's modes are looked for.
_MODE_ROWS = 256


@dataclass(frozen=True, eq=False)
class NormalAnswers:
    """A machine in the table's units, with the columns' means and scales."""

    machine: NormalMachine
    origins: Floats
    scales: Floats
    guide: Guide | None
    seed: int
    #: Some states of the hidden units, near which the rows lay.
    modes: np.ndarray

    @classmethod
    def of(cls, fit: RBMFit, data: RealRows, seed: int) -> Self:
        """Return the answers of a fit to these rows."""
        moments = getattr(fit.progress, "moments", data.moments)
        rng = np.random.default_rng(seed)
        rows = data.rows[data.draw(data.frequencies, _MODE_ROWS, rng)]
        rows = np.where(np.isnan(rows), moments.means, rows)
        modes = landmarks(VisibleRows(fit.model.draw_hidden(rows, rng)), rng)
        return cls(fit.model, moments.means, moments.scales, fit.guide, seed, modes)

    def _with_modes(
        self, machine: NormalMachine, modes: Any, names: Names
    ) -> MixedModel:
        # Inference integrates the visible units out, so their values do not matter.
        states = np.pad(modes, [(0, 0), (len(self.scales), 0)])
        return machine.as_model(names)._with_modes(states)

    def model(self, names: Names) -> MixedModel:
        """Return the machine as a mixed model."""
        return self._with_modes(self.machine, self.modes, names)

    @cached_property
    def _standard(self) -> NormalMachine:
        return self.machine.standardised(self.origins, self.scales)

    @cached_property
    def _core(self) -> NormalMachine:
        return self._standard.without_idle()

    @cached_property
    def _model(self) -> MixedModel:
        return self._with_modes(self._core, self.modes[:, self.machine.active], None)

    def _guide_beyond(self, n_units: int) -> Guide | None:
        if self.guide is None or len(self._core.weights) <= n_units:
            return None
        return replace(self.guide, machine=self._core)

    def _standardised(self, cells: Floats) -> Floats:
        return (cells - self.origins) / self.scales

    def _as_states(self, rows: Floats) -> Floats:
        hidden_columns = [(0, 0), (0, len(self._core.weights))]
        return np.pad(rows, hidden_columns, constant_values=np.nan)

    def _completions(self, guide: Guide, row: Floats) -> Completions:
        # The same noise for every row, so that none depends on those around it.
        return guide.complete(row, _ROW_DRAWS, np.random.default_rng(self.seed))

    def _log_z(self, n_jobs: int | None) -> LogPartition:
        """Return that of the standardised active units, worked out once."""
        memo = self._model._memo
        guide = self._guide_beyond(_FEW_FOR_LOG_Z)
        if guide is None:
            return normaliser(self._model, self.seed, n_jobs)
        if "guided_log_z" not in memo:
            rng = np.random.default_rng(self.seed)
            blank = np.full(len(self.scales), np.nan)
            rounds = [
                guide.complete(blank, _DRAWS_A_ROUND, rng, paired=False)
                for _ in range(_LOG_Z_ROUNDS)
            ]
            masses = np.array([one.log_mass for one in rounds])
            totals = np.exp(masses - masses.max())
            shares = np.concatenate(
                [one.shares * total for one, total in zip(rounds, totals, strict=True)]
            )
            squares = ((shares / totals.sum()) ** 2).sum()
            memo["guided_log_z"] = LogPartition(
                float(masses.max() + np.log(totals.mean())),
                "estimate",
                float(np.sqrt(max(squares - 1 / len(shares), 0))),
                float(1 / squares),
            )
        return memo["guided_log_z"]

    def log_partition(self, n_jobs: int | None) -> LogPartition:
        """Return log Z of the whole machine, in the table's units."""
        machine = self.machine
        result = self._log_z(n_jobs)
        of_idle = np.logaddexp(0, machine.hidden_biases[~machine.active]).sum()
        # Standardising takes this constant out of the log potential.
        slopes = machine.visible_biases - self.origins / machine.variances / 2
        of_units = slopes @ self.origins + np.log(self.scales).sum()
        return replace(result, value=float(result.value + of_idle + of_units))

    def _log_masses(self, rows: Floats, n_jobs: int | None) -> Floats:
        core = self._core
        unseen = np.isnan(rows)
        filled = np.nan_to_num(rows)
        masses = core.log_potential(filled, core.hidden_fields(filled))
        gaps = unseen.any(axis=1)
        if len(core.weights) > _FEW_FOR_ROWS:
            # A lone gap needs no sampling: p(rest) = p(row) / p(cell given the rest).
            is_lone = unseen.sum(axis=1) == 1
            for j in np.flatnonzero(unseen[is_lone].any(axis=0)).tolist():
                chosen = is_lone & unseen[:, j]
                masses[chosen] -= core.cavity(filled[chosen], j)[1]
            gaps &= ~is_lone
        if guide := self._guide_beyond(_FEW_FOR_ROWS):
            gappy = progress(rows[gaps], "Rows")
            masses[gaps] = [self._completions(guide, row).log_mass for row in gappy]
        elif gaps.any():
            states = self._as_states(rows[gaps])
            masses[gaps] = observed_log_potential(
                self._model, states, self.seed, n_jobs
            )
        return masses

    def log_densities(self, cells: Floats, n_jobs: int | None) -> Floats:
        """Return the log density of each row's observed cells."""
        seen = ~np.isnan(cells)
        shown = seen.any(axis=1)
        scores = np.zeros(len(cells))
        masses = self._log_masses(self._standardised(cells[shown]), n_jobs)
        scores[shown] = masses - self._log_z(n_jobs).value
        return scores - seen @ np.log(self.scales)

    def _given_observed(
        self, rows: Floats, n_jobs: int | None
    ) -> tuple[Floats, Floats]:
        """Return the means of both layers of standardised rows with gaps."""
        core = self._core
        p = rows.shape[1]
        guide = self._guide_beyond(_FEW_FOR_ROWS)
        if guide is None:
            states = self._as_states(rows)
            found = conditionals(self._model, states, self.seed, n_jobs, gaps_only=True)
            # Each hidden unit has the chance of being off, then that of being on.
            return found.means[:, :p], found.means[:, p + 1 :: 2]
        means = np.empty(rows.shape)
        chances = np.empty((len(rows), len(core.weights)))
        for r, row in enumerate(progress(rows, "Rows")):
            drawn, shares, _ = self._completions(guide, row)
            means[r] = shares @ drawn
            chances[r] = shares @ expit(core.hidden_fields(drawn))
        return means, chances

    def hidden_chances(self, cells: Floats, n_jobs: int | None) -> Floats:
        """Return each hidden unit's chance, given a row's observed cells."""
        rows = self._standardised(cells)
        chances = expit(self._standard.hidden_fields(np.nan_to_num(rows)))
        gaps = np.isnan(rows).any(axis=1)
        of_gaps = self._given_observed(rows[gaps], n_jobs)[1]
        chances[np.ix_(gaps, self._standard.active)] = of_gaps
        return chances

    def predict(self, cells: Floats, n_jobs: int | None) -> Floats:
        """Return each cell's mean, given the row's other observed cells."""
        rows = self._standardised(cells)
        gaps = np.isnan(rows)
        incomplete = gaps.any(axis=1)
        means = np.empty(rows.shape)
        means[incomplete] = self._given_observed(rows[incomplete], n_jobs)[0]
        for j in progress(range(rows.shape[1]), "Columns"):
            means[~incomplete, j] = self._core.cavity(rows[~incomplete], j)[0]
            chosen = incomplete & ~gaps[:, j]
            rest = np.where(np.arange(rows.shape[1]) == j, np.nan, rows[chosen])
            means[chosen, j] = self._given_observed(rest, n_jobs)[0][:, j]
        return self.origins + self.scales * means

    def pseudo_log_likelihoods(self, cells: Floats, n_jobs: int | None) -> Floats:
        """Return each row's sum of log p(cell given the other observed cells)."""
        rows = self._standardised(cells)
        gaps = np.isnan(rows)
        incomplete = gaps.any(axis=1)
        masses = self._log_masses(rows, n_jobs)
        totals = -(~gaps @ np.log(self.scales))
        for j in progress(range(rows.shape[1]), "Columns"):
            totals[~incomplete] += self._core.cavity(rows[~incomplete], j)[1]
            chosen = incomplete & ~gaps[:, j]
            rest = np.where(np.arange(rows.shape[1]) == j, np.nan, rows[chosen])
            totals[chosen] += masses[chosen] - self._log_masses(rest, n_jobs)
        return totals

    def complete(
        self, cells: Floats, rng: np.random.Generator, n_jobs: int | None
    ) -> Floats:
        """Return the rows with a draw in each gap. Equal rows get independent ones."""
        rows = self._standardised(cells)
        if guide := self._guide_beyond(_FEW_FOR_ROWS):
            # Setting up a row's proposal is the cost, so equal neighbours share one.
            marked = np.nan_to_num(rows, nan=np.inf)
            starts = np.flatnonzero((marked[1:] != marked[:-1]).any(axis=1)) + 1
            for run in np.split(rows, starts):
                n_draws = _N_PROPOSALS * len(run)
                proposals, shares, _ = guide.complete(
                    run[0], n_draws, rng, paired=False
                )
                # The largest share over exponential noise is a draw by the shares.
                keys = (shares / rng.exponential(size=n_draws)).reshape(len(run), -1)
                run[:] = proposals[
                    _N_PROPOSALS * np.arange(len(run)) + keys.argmax(axis=1)
                ]
        else:
            rows = complete_mixed(self._model, rows, rng, n_jobs)
        return np.where(np.isnan(cells), self.origins + self.scales * rows, cells)

    def sample(self, n_rows: int, random_state: Seed, n_jobs: int | None) -> Floats:
        """Return independent rows."""
        check_number("n_samples", n_rows, 0, integer=True)
        if guide := self._guide_beyond(_FEW_FOR_LOG_Z):
            rows = guide.sample(n_rows, np.random.default_rng(draw_seed(random_state)))
        else:
            states = inference.sample(
                self._model, n_rows, random_state=random_state, n_jobs=n_jobs
            )
            rows = states[:, : len(self.scales)]
        return self.origins + self.scales * rows
