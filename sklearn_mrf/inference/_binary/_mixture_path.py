"""Annealing a binary model from a mixture of independent ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from ..._utils.random import draw_seed
from ..._utils.types import Floats
from ...models import BinaryModel
from .._annealing import Effort, Particles
from ._gibbs import LANES, GibbsChains, sweep_cost, temperatures, whole_blocks
from ._modes import Modes

_RUNS_A_MODE = 3
# A short pilot can be several nats out, so this share of the runs is spread evenly.
_EVEN_SHARE = 0.2
# A base must reach the states near its mode that the search never saw: among several
# modes, those include the lesser modes around it.
_LEAST_BASE_MEAN = 0.02
_LEAST_SOLE_MEAN = 0.002
_LEAST_SWEEPS = 200
_MOST_SWEEPS = 50_000


@dataclass(frozen=True, eq=False)
class MixturePath:
    """From a mixture of independent models, with these log-odds and shares, to a model.

    At beta its distribution is ``p(x)^beta sum_k (share_k q_k(x))^(1 - beta)``.
    """

    model: BinaryModel
    log_odds: Floats
    shares: Floats

    @classmethod
    def from_modes(cls, model: BinaryModel, modes: Modes) -> Self:
        """Return the path from one base a mode."""
        least = _LEAST_SOLE_MEAN if len(modes) == 1 else _LEAST_BASE_MEAN
        shares = (1 - _EVEN_SHARE) * modes.shares / modes.shares.sum()
        shares += _EVEN_SHARE / len(modes)
        return cls(model, logit(modes.centres.clip(least, 1 - least)), shares)

    @classmethod
    def from_uniform(cls, model: BinaryModel) -> Self:
        """Return the path from fair coins, which favours no mode."""
        return cls(model, np.zeros((1, model.n_nodes)), np.ones(1))

    def n_runs(self, n_chains: int) -> int:
        """Return so many runs, or as many more as the components need."""
        return whole_blocks(max(n_chains, _RUNS_A_MODE * len(self.shares)))

    def affordable(self, n_chains: int, n_sweeps: float, effort: Effort) -> int:
        """Return a number of sweeps within the limits."""
        cost = sweep_cost(self.model) + self.log_odds.size
        most = effort.work / (cost * self.n_runs(n_chains) / LANES)
        return int(max(min(n_sweeps, most, _MOST_SWEEPS), _LEAST_SWEEPS))

    def run(
        self, n_chains: int, n_sweeps: int, rng: np.random.Generator, n_jobs: int | None
    ) -> Particles:
        """Anneal from exact draws of the base, with one stratum a component."""
        n_components = len(self.shares)
        # Two runs a component give its variance; the rest follow the shares.
        n_spare = self.n_runs(n_chains) - 2 * n_components
        counts = 2 + np.diff(np.round(np.cumsum(self.shares) * n_spare), prepend=0)
        component = np.repeat(np.arange(n_components), counts.astype(int))
        log_odds = self.log_odds.astype(np.float32)
        noise = rng.random((len(component), self.model.n_nodes), dtype=np.float32)
        starts = noise < expit(log_odds)[component]
        chains = GibbsChains.at(self.model, starts, draw_seed(rng), n_jobs)
        log_normalisers = np.logaddexp(0, log_odds, dtype=np.float64).sum(axis=1)
        constants = np.log(self.shares) - log_normalisers
        log_weights = chains.anneal(
            log_odds, constants, temperatures(self.model, n_sweeps)
        )
        # At beta = 1 each component adds p(x) once.
        log_weights += np.log(self.shares / counts / n_components)[component]
        return Particles(chains.states, log_weights, component)
