"""Weighted states of a model that cover every mode, however light."""

import numpy as np
from scipy.special import logsumexp

from ..._utils.random import draw_seed
from ..._utils.types import Floats
from ...inference._binary import GibbsChains, weigh_near
from ...models import BinaryModel

# There are about this many draws a node, within these limits.
_DRAWS_A_NODE = 60
_LEAST_DRAWS = 2**13
_MOST_CELLS = 2**24
_SWEEPS_A_DRAW = 2


def weighed_draws(
    model: BinaryModel, starts: np.ndarray, rng: np.random.Generator, n_jobs: int | None
) -> tuple[np.ndarray, Floats]:
    """Return states and their log weights, whose exponentials sum to 1.

    Annealed runs enter the model's modes and those of ``starts``, and go on as chains.
    """
    particles = weigh_near(model, starts, draw_seed(rng), n_jobs)
    counted = np.isfinite(particles.log_weights)
    n_runs = counted.sum()
    chains = GibbsChains.at(model, particles.states[counted], draw_seed(rng), n_jobs)
    n_draws = max(_DRAWS_A_NODE * model.n_nodes, _LEAST_DRAWS)
    n_looks = max(min(n_draws, _MOST_CELLS // model.n_nodes) // n_runs, 1)
    draws = []
    for _ in range(n_looks):
        chains.run(_SWEEPS_A_DRAW)
        draws.append(chains.states[:n_runs])
    log_weights = np.tile(particles.log_weights[counted], n_looks)
    return np.vstack(draws), log_weights - logsumexp(log_weights)
