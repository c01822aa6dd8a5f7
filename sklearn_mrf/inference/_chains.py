"""Marginals and samples from any family's chains, and whether they have mixed."""

import math
from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._utils.messages import label, warn
from .._utils.options import or_default
from .._utils.progress import progress
from .._utils.random import draw_seed
from .._utils.types import Floats
from ..models import Model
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
#: Gibbs runs this many chains in the time of one.
BLOCK = 16
# The chains of the first group whose memory is tested; more would add nothing.
_TESTED_CHAINS = 256
# Their states are compared this many times, since one look at 16 chains shows little.
_N_LOOKS = 8
# Only a node that takes both values this often can show that chains are stuck on it.
_LEAST_VARIANCE = 0.05
# Of its variance, the share between chains at which the last state recalls the first.
_STUCK_SHARE = 0.9
# Chains are thinned if they forget their states in one of these numbers of sweeps.
_LAGS = (16, 64)
# That test can miss a correlation of 0.4, which is under 0.03 after so many lags.
_LAGS_APART = 4
# With fewer rows than this from each chain, thinning would not halve the time.
_LEAST_ROWS_A_CHAIN = 3
_REMEDY = (
    "Raise n_sweeps. If the couplings are strong, use method='auto' or 'exact'. A"
    " binary model also has 'wolff' and, for samples, 'cftp'."
)


class Chains(Protocol):
    """Independent chains of one model, from random states."""

    @property
    def states(self) -> np.ndarray:
        """One row a chain."""

    def indicators(self, n_chains: int) -> np.ndarray:
        """Return the first chains' states as 0 and 1, in the layout of their means."""

    def run(self, n_sweeps: int) -> None:
        """Advance every chain."""

    def burn_in(self, n_sweeps: int) -> None:
        """Advance every chain, in whatever way best forgets its start."""

    def count(self, n_sweeps: int) -> tuple[Floats, Floats]:
        """Advance; return each chain's node means, and the edge means of them all."""


#: From a model, n_chains, a seed, n_jobs and the first chain's number to the chains.
Sampler = Callable[[M, int, int, int | None, int], Chains]


def whole_blocks(n_chains: int) -> int:
    """Round a number of chains up to fill its last block."""
    return BLOCK * math.ceil(n_chains / BLOCK)


def estimate_marginals(chains: Chains, n_sweeps: int = N_SWEEPS) -> Marginals:
    """Discard a fifth of the sweeps, and compare the two halves of the rest."""
    half = max(2 * n_sweeps // 5, 2)
    chains.burn_in(max(n_sweeps - 2 * half, 0))
    return marginals_of(chains.count(half), chains.count(half), half)


def marginals_of(
    first: tuple[Floats, Floats], second: tuple[Floats, Floats], length: int
) -> Marginals:
    """Return the marginals, from the chains' counts in two stretches of one length."""
    early, early_edges = first
    late, late_edges = second
    r_hat = _split_r_hat(early, late, length)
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
    warn_if_unmixed(result, model)
    return result


def warn_if_unmixed(result: Marginals, model: Model) -> None:
    """Name the node on which the chains disagree most, if they do."""
    if not result.converged and result.r_hat is not None:
        worst = int(result.r_hat.argmax())
        node = label(model._node_of(worst), model.names)
        warn(
            f"The chains have not mixed: R-hat is {result.r_hat[worst]:.3g} at node "
            f"{node}, above {MAX_R_HAT}. {_REMEDY}",
            ConvergenceWarning,
        )


def chain_groups(n_chains: int, model: Model) -> Iterable[slice]:
    """Divide many chains into groups that stay in the cache."""
    n_blocks = _GROUP_CELLS // (BLOCK * model.n_nodes)
    size = BLOCK * int(np.clip(n_blocks, _LEAST_BLOCKS, _MOST_BLOCKS))
    groups = [slice(k, min(k + size, n_chains)) for k in range(0, n_chains, size)]
    return progress(groups, "Groups of chains")


def chain_sample(
    sampler: Sampler[M], model: M, n_samples: int, settings: Settings
) -> np.ndarray:
    """Return the last state of one chain a row, and warn if they recall their past."""
    samples, mixed = last_states(sampler, model, n_samples, settings)
    if not mixed:
        n_sweeps = or_default(settings.n_sweeps, N_SWEEPS)
        warn(
            f"The chains have not mixed: after {n_sweeps} sweeps they still resemble"
            f" their own states of halfway. {_REMEDY}",
            ConvergenceWarning,
        )
    return samples


def last_states(
    sampler: Sampler[M], model: M, n_samples: int, settings: Settings
) -> tuple[np.ndarray, bool]:
    """Return the last state of one chain a row, and whether the chains mixed."""
    seed = draw_seed(settings.random_state)
    n_sweeps = or_default(settings.n_sweeps, N_SWEEPS)
    samples = np.empty((n_samples, model.n_nodes), np.uint8)
    mixed = True
    for group in chain_groups(n_samples, model):
        size = group.stop - group.start
        # Spare chains cost little, and let even one sample be checked for mixing.
        chains = sampler(model, max(size, BLOCK), seed, settings.n_jobs, group.start)
        chains.burn_in(n_sweeps // 2)
        if group.start == 0:
            mixed = _mixes(chains, n_sweeps - n_sweeps // 2)
        else:
            chains.run(n_sweeps - n_sweeps // 2)
        states = chains.states[:size]
        # A node with more than 256 levels needs a wider type.
        samples = samples.astype(states.dtype, copy=False)
        samples[group] = states
    return samples, mixed


def thinned_states(
    start: Callable[[int, int, int | None], Chains], n_samples: int, settings: Settings
) -> np.ndarray | None:
    """Return states far apart in a few long chains, or None if that would save little.

    Each row has at least a full chain behind it, so thinning adds no bias.
    """
    if n_samples < _LEAST_ROWS_A_CHAIN * _TESTED_CHAINS:
        return None
    chains = start(_TESTED_CHAINS, draw_seed(settings.random_state), settings.n_jobs)
    chains.burn_in(N_SWEEPS)
    lag = next((lag for lag in _LAGS if _mixes(chains, lag)), None)
    if lag is None:
        return None
    rounds = [chains.states]
    for _ in progress(range((n_samples - 1) // _TESTED_CHAINS), "Rounds"):
        chains.run(_LAGS_APART * lag)
        rounds.append(chains.states)
    return np.vstack(rounds)[:n_samples]


def _mixes(chains: Chains, n_sweeps: int) -> bool:
    """Advance the chains, and return whether they forgot where they were."""
    first = chains.indicators(_TESTED_CHAINS)
    n_looks = min(_N_LOOKS, n_sweeps)
    n_on = first.copy()
    for steps in np.diff(np.linspace(0, n_sweeps, n_looks + 1).round()):
        chains.run(int(steps))
        last = chains.indicators(_TESTED_CHAINS)
        n_on += last
    stuck = n_looks == _N_LOOKS and _is_stuck(n_on / np.float32(n_looks + 1))
    return not (stuck or _remembers(first, last))


def _is_stuck(means: Floats) -> bool:
    """Return whether some node varies between the chains, and hardly within them."""
    overall = means.mean(axis=0)
    total = overall * (1 - overall)
    between = means.var(axis=0)
    return bool(((total > _LEAST_VARIANCE) & (between > _STUCK_SHARE * total)).any())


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
    states = np.empty((n_chains, n_sweeps, model.n_nodes), chains.states.dtype)
    for sweep in progress(range(n_sweeps), "Sweeps"):
        chains.run(1)
        states[:, sweep] = chains.states[:n_chains]
    return states
