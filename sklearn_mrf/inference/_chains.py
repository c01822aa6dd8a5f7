"""Marginals and samples from Markov chains, and whether the chains have mixed."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._utils.messages import label, warn
from .._utils.random import draw_seed
from .._utils.types import Floats, Seed
from ..models import BinaryModel
from ._binary._gibbs import LANES, GibbsChains
from ._binary._wolff import WolffChains
from ._results import Marginals

Chains = type[GibbsChains] | type[WolffChains]

MAX_R_HAT = 1.05
# Chains run in groups of about this many cells, which stay in the cache.
_GROUP_CELLS = 2**21
_REMEDY = (
    "Raise n_sweeps. If the couplings are strong, use method='exact', 'wolff' or, "
    "for samples, 'cftp'."
)


def estimate_marginals(
    chains: GibbsChains | WolffChains, n_sweeps: int = 1000
) -> Marginals:
    """Discard a fifth of the sweeps, and compare the two halves of the rest."""
    half = max(2 * n_sweeps // 5, 2)
    chains.burn_in(max(n_sweeps - 2 * half, 0))
    (early, early_edges), (late, late_edges) = chains.count(half), chains.count(half)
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
    """Gelman and Rubin's ratio. A 0/1 chain's variance follows from its mean."""
    n = 2 * len(early)
    mean = (early.sum(axis=0) + late.sum(axis=0)) / n
    squares = sum(np.einsum("ij,ij->j", half, half) for half in (early, late)) / n
    within = np.maximum(mean - squares, 0) * length / (length - 1)
    between = np.maximum(squares - mean**2, 0) * n / (n - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = (length - 1) / length + between / within
    return np.sqrt(np.where(between < 1e-15, 1.0, ratio))


def chain_marginals(
    kind: Chains,
    model: BinaryModel,
    n_chains: int = 32,
    n_sweeps: int = 1000,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> Marginals:
    chains = kind(model, max(n_chains, 2), draw_seed(random_state), n_jobs)
    result = estimate_marginals(chains, n_sweeps)
    if not result.converged and result.r_hat is not None:
        worst = int(result.r_hat.argmax())
        warn(
            f"The chains have not mixed: R-hat is {result.r_hat[worst]:.3g} at node "
            f"{label(worst, model.names)}, above {MAX_R_HAT}. {_REMEDY}",
            ConvergenceWarning,
        )
    return result


def chain_sample(
    kind: Chains,
    model: BinaryModel,
    n_samples: int,
    n_sweeps: int = 1000,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    seed, samples = (
        draw_seed(random_state),
        np.empty((n_samples, model.n_nodes), np.uint8),
    )
    group = LANES * int(np.clip(_GROUP_CELLS // (LANES * model.n_nodes), 4, 256))
    for first in range(0, n_samples, group):
        size = min(group, n_samples - first)
        # Spare chains cost little, and let even one sample be checked for mixing.
        chains = kind(model, max(size, LANES), seed, n_jobs, first)
        chains.burn_in(n_sweeps // 2)
        halfway = chains.states
        chains.run(n_sweeps - n_sweeps // 2)
        final = chains.states
        samples[first : first + size] = final[:size]
        if first == 0 and _remembers(halfway[:256], final[:256]):
            warn(
                f"The chains have not mixed: after {n_sweeps} sweeps they still "
                f"resemble their own states of halfway. {_REMEDY}",
                ConvergenceWarning,
            )
    return samples


def _remembers(before: np.ndarray, after: np.ndarray) -> bool:
    """Return whether chains are closer to their own past than to each other's."""
    n, p = before.shape
    a, b, both = (
        x.sum(axis=0, dtype=np.int32) / n for x in (before, after, before & after)
    )
    covariance, spread = both - a * b, np.sqrt(a * (1 - a) * b * (1 - b))
    if covariance.sum() > (0.05 + 3 / np.sqrt(n)) * spread.sum():
        return True
    # One stuck node among many is lost in that sum. Rare states mimic one by chance.
    limit = np.sqrt((2 * np.log(p) + 20) / n)
    return bool(((covariance > limit * spread) & (spread > 0.1)).any())


def chain_trace(
    kind: Chains,
    model: BinaryModel,
    n_sweeps: int,
    n_chains: int = 1,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    chains = kind(model, n_chains, draw_seed(random_state), n_jobs)
    states = np.empty((n_chains, n_sweeps, model.n_nodes), dtype=np.uint8)
    for sweep in range(n_sweeps):
        chains.run(1)
        states[:, sweep] = chains.states[:n_chains]
    return states
