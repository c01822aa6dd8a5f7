"""A likely state, by simulated annealing."""

import numpy as np

from ..._utils.edges import node_sums
from ..._utils.options import or_default
from ..._utils.random import draw_seed
from ...models import BinaryModel
from .._chains import N_CHAINS, N_SWEEPS
from .._settings import Settings
from ._gibbs import GibbsChains

# The last temperature over the first, at which a typical node's couplings are 1.
_COOLING = 100
# The final sweeps are so cold that they only climb, to the nearest local optimum.
_QUENCH = np.full(20, 1e30)


def anneal_map_state(model: BinaryModel, settings: Settings) -> np.ndarray:
    """Cool from where the couplings are negligible to where every flip is decided."""
    n_chains = or_default(settings.n_chains, N_CHAINS)
    n_sweeps = or_default(settings.n_sweeps, N_SWEEPS)
    spread = np.sqrt(node_sums(model.edges, model.edge_weights**2, model.n_nodes))
    scale = np.mean(spread[spread > 0]) if spread.any() else 1.0
    betas = np.geomspace(1, _COOLING, n_sweeps) / scale
    seed = draw_seed(settings.random_state)
    chains = GibbsChains(model, n_chains, seed, settings.n_jobs)
    chains.cool(np.concatenate([betas, _QUENCH]))
    return max(chains.states, key=lambda state: float(model.log_potential(state)))
