"""Marginals and samples from any family's chains, and whether they have mixed."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._utils.messages import label, warn
from .._utils.options import or_default
from .._utils.random import draw_seed
from .._utils.types import Floats
from ._engine import M
from ._results import Marginals
from ._settings import Settings

N_CHAINS = 32
N_SWEEPS = 1000
MAX_R_HAT = 1.05
# Chains run in groups of about this many cells, which stay in the cache.
_GROUP_CELLS = 2**21
# A group is this many blocks of chains: enough to share among threads, and no more.
_LEAST_BLOCKS = 4
_MOST_BLOCKS = 256
# Gibbs runs this many chains in the time of one.
_BLOCK = 16
# The chains of the first group whose memory is tested; more would add nothing.
_TESTED_CHAINS = 256
_REMEDY = (
    "Raise n_sweeps. If the couplings are strong, use method='exact', 'wolff' or, "
    "for samples, 'cftp'."
)


class Chains(Protocol):
    """Independent chains of one model, from random states."""

    @property
    def states(self) -> np.ndarray:
        """One row a chain."""

    def run(self, n_sweeps: int) -> None:
        """Advance every chain."""

    def burn_in(self, n_sweeps: int) -> None:
        """Advance every chain, in whatever way best forgets its start."""

    def count(self, n_sweeps: int) -> tuple[Floats, Floats]:
        """Advance; return each chain's node means, and the edge means of them all."""


#: From a model, n_chains, a seed, n_jobs and the first chain's number to the chains.
Sampler = Callable[[M, int, int, int | None, int], Chains]


def estimate_marginals(chains: Chains, n_sweeps: int = N_SWEEPS) -> Marginals:
    """Discard a fifth of the sweeps, and compare the two halves of the rest."""
    half = max(2 * n_sweeps // 5, 2)
    chains.burn_in(max(n_sweeps - 2 * half, 0))
    early, early_edges = chains.count(half)
    late, late_edges = chains.count(half)
    r_hat = _split_r_hat(early, late, half)
    means = (early + late) / 2
    return Marginals(
        means.mean(axis=0),
        (early_edges + late_edges) / 2,
        "estimate",
        converged=bool(r_hat.max() <= MAX_R_HAT),
        stderr=means.std(axis=0, ddof=1) / np.sqrt(len(means)),
        r_hat=r_hat,
    )


def _split_r_hat(early: Floats, late: Floats, length: int) -> Floats:
    """Return Gelman and Rubin's ratio of the pooled to the within-chain spread.

    Each half of a chain counts as a chain. One of 0 and 1 with mean m has the variance
    ``m - m^2``, so the means are all that is needed.
    """
    n = 2 * len(early)
    mean = (early.sum(axis=0) + late.sum(axis=0)) / n
    squares = sum(np.einsum("ij,ij->j", half, half) for half in (early, late)) / n
    within = np.maximum(mean - squares, 0) * length / (length - 1)
    between = np.maximum(squares - mean**2, 0) * n / (n - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = (length - 1) / length + between / within
    # A node on which every chain agrees throughout gives 0 / 0.
    return np.sqrt(np.where(between < 1e-15, 1.0, ratio))


def chain_marginals(sampler: Sampler[M], model: M, settings: Settings) -> Marginals:
    """Return the chains' means, and warn if the chains disagree."""
    n_chains = max(or_default(settings.n_chains, N_CHAINS), 2)
    seed = draw_seed(settings.random_state)
    chains = sampler(model, n_chains, seed, settings.n_jobs, 0)
    result = estimate_marginals(chains, or_default(settings.n_sweeps, N_SWEEPS))
    if not result.converged and result.r_hat is not None:
        worst = int(result.r_hat.argmax())
        warn(
            f"The chains have not mixed: R-hat is {result.r_hat[worst]:.3g} at node "
            f"{label(worst, model.names)}, above {MAX_R_HAT}. {_REMEDY}",
            ConvergenceWarning,
        )
    return result


def chain_sample(
    sampler: Sampler[M], model: M, n_samples: int, settings: Settings
) -> np.ndarray:
    """Return the last state of one chain a row, and warn if they recall their past."""
    seed = draw_seed(settings.random_state)
    n_sweeps = or_default(settings.n_sweeps, N_SWEEPS)
    samples = np.empty((n_samples, model.n_nodes), np.uint8)
    n_blocks = _GROUP_CELLS // (_BLOCK * model.n_nodes)
    group_size = _BLOCK * int(np.clip(n_blocks, _LEAST_BLOCKS, _MOST_BLOCKS))
    for first in range(0, n_samples, group_size):
        size = min(group_size, n_samples - first)
        # Spare chains cost little, and let even one sample be checked for mixing.
        chains = sampler(model, max(size, _BLOCK), seed, settings.n_jobs, first)
        chains.burn_in(n_sweeps // 2)
        halfway = chains.states
        chains.run(n_sweeps - n_sweeps // 2)
        final = chains.states
        samples[first : first + size] = final[:size]
        if first == 0 and _remembers(halfway[:_TESTED_CHAINS], final[:_TESTED_CHAINS]):
            warn(
                f"The chains have not mixed: after {n_sweeps} sweeps they still "
                f"resemble their own states of halfway. {_REMEDY}",
                ConvergenceWarning,
            )
    return samples


def _remembers(before: np.ndarray, after: np.ndarray) -> bool:
    """Return whether chains are closer to their own past than to each other's."""
    n, p = before.shape
    mean_before = before.sum(axis=0, dtype=np.int32) / n
    mean_after = after.sum(axis=0, dtype=np.int32) / n
    both = (before & after).sum(axis=0, dtype=np.int32) / n
    covariance = both - mean_before * mean_after
    spread = np.sqrt(mean_before * (1 - mean_before) * mean_after * (1 - mean_after))
    # The pooled autocorrelation exceeds a negligible 0.05 by three standard errors.
    if covariance.sum() > (0.05 + 3 / np.sqrt(n)) * spread.sum():
        return True
    # One stuck node among many is lost in that sum. The largest of p chance
    # correlations is about sqrt(2 log p / n), and rare states mimic one by chance.
    limit = np.sqrt((2 * np.log(p) + 20) / n)
    return bool(((covariance > limit * spread) & (spread > 0.1)).any())


def chain_trace(sampler: Sampler[M], model: M, settings: Settings) -> np.ndarray:
    """Return the states, indexed by chain, sweep and node."""
    n_chains = or_default(settings.n_chains, 1)
    n_sweeps = or_default(settings.n_sweeps, N_SWEEPS)
    seed = draw_seed(settings.random_state)
    chains = sampler(model, n_chains, seed, settings.n_jobs, 0)
    states = np.empty((n_chains, n_sweeps, model.n_nodes), dtype=np.uint8)
    for sweep in range(n_sweeps):
        chains.run(1)
        states[:, sweep] = chains.states[:n_chains]
    return states
