"""A likely state, by simulated annealing."""

import numpy as np

from ..._utils.edges import node_sums
from ..._utils.random import draw_seed
from ..._utils.types import Seed
from ...models import BinaryModel
from ._gibbs import GibbsChains

_QUENCH_SWEEPS = 20


def anneal_map_state(
    model: BinaryModel,
    n_chains: int = 32,
    n_sweeps: int = 1000,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Cool from where the couplings are negligible to where every flip is decided."""
    spread = np.sqrt(node_sums(model.edges, model.edge_weights**2, model.n_nodes))
    scale = np.mean(spread[spread > 0]) if spread.any() else 1.0
    cooling = np.geomspace(1, 100, n_sweeps) / scale
    betas = np.concatenate([[0], cooling, np.full(_QUENCH_SWEEPS, 1e30)])
    chains = GibbsChains(model, n_chains, draw_seed(random_state), n_jobs)
    chains.anneal(betas)
    return max(chains.states, key=lambda state: float(model.log_potential(state)))
