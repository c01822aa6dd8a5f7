"""Annealed importance sampling of a binary model, from independent nodes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from ..._utils.edges import node_sums
from ..._utils.options import or_default
from ..._utils.random import draw_seed
from ..._utils.types import Floats
from ...models import BinaryModel
from .._annealing import (
    PILOT_CHAINS,
    PILOT_SWEEPS,
    estimate,
    tuned_estimate,
    warn_if_unreliable,
)
from .._results import LogPartition
from .._settings import Settings
from ._gibbs import GibbsChains, sweep_cost

_N_CHAINS = 128
_MEAN_SWEEPS = 20
# The base must be able to reach states that the pilot never saw.
_LEAST_BASE_MEAN = 0.002


def _schedule(model: BinaryModel, n_sweeps: int) -> Floats:
    """Return temperatures that are even for weak couplings, and geometric for strong.

    Chains settle into their modes while the couplings are of order one, and even steps
    would cross that range in a single sweep.
    """
    squares = node_sums(model.edges, model.edge_weights**2, model.n_nodes)
    strength = 1e-3 + np.sqrt(squares.max()) / 4
    return np.expm1(np.linspace(0, np.log1p(strength), n_sweeps + 1)) / strength


@dataclass(frozen=True, eq=False)
class _Path:
    """From independent nodes with the log-odds ``base``, to the model."""

    model: BinaryModel
    base: Floats
    n_jobs: int | None

    @property
    def base_log_z(self) -> float:
        return np.logaddexp(0, self.base).sum()

    @property
    def sweep_cost(self) -> float:
        return sweep_cost(self.model)

    def log_weights(self, n_chains: int, n_sweeps: int, seed: int) -> Floats:
        chains = GibbsChains(self.model, n_chains, seed, self.n_jobs, base=self.base)
        return chains.anneal(_schedule(self.model, n_sweeps))


def _fit_base(model: BinaryModel, seed: int, n_jobs: int | None) -> Floats:
    """Return the log-odds of an independent model with about the right means.

    The model's own biases are a poor start: they offset weights that are absent there.
    """
    chains = GibbsChains(model, PILOT_CHAINS, seed, n_jobs)
    chains.anneal(_schedule(model, PILOT_SWEEPS))
    means = chains.count(_MEAN_SWEEPS)[0].mean(axis=0)
    return logit(np.clip(means, _LEAST_BASE_MEAN, 1 - _LEAST_BASE_MEAN))


def anneal_importance(model: BinaryModel, settings: Settings) -> LogPartition:
    """Return the estimate, without a warning.

    A fitted base can steer every chain into one of several modes, which no standard
    error shows. So a few chains from the uniform base check it, and may replace it.
    """
    n_chains = or_default(settings.n_chains, _N_CHAINS)
    sequence = np.random.SeedSequence(draw_seed(settings.random_state))
    seeds = sequence.generate_state(4, np.uint64).tolist()
    base_seed, pilot_seed, run_seed, check_seed = seeds

    def run(path: _Path) -> tuple[LogPartition, int]:
        if settings.n_sweeps is None:
            return tuned_estimate(path, n_chains, pilot_seed, run_seed)
        return estimate(path, n_chains, settings.n_sweeps, run_seed), settings.n_sweeps

    fitted_base = _fit_base(model, base_seed, settings.n_jobs)
    fitted, n_sweeps = run(_Path(model, fitted_base, settings.n_jobs))
    from_uniform = _Path(model, np.zeros(model.n_nodes), settings.n_jobs)
    check = estimate(from_uniform, PILOT_CHAINS, n_sweeps, check_seed)
    assert fitted.stderr is not None and check.stderr is not None
    missed = check.value - fitted.value > 2 * np.hypot(check.stderr, fitted.stderr)
    if missed or check.stderr < fitted.stderr:
        return run(from_uniform)[0]
    return fitted


def ais_log_partition(model: BinaryModel, settings: Settings) -> LogPartition:
    """Return the estimate, and warn if it is unreliable."""
    result = anneal_importance(model, settings)
    warn_if_unreliable(result)
    return result
