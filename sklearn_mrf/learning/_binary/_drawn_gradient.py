"""The likelihood's gradient at a fit, from fresh chains, in independent replicates.

It is zero at the maximum, so it tells how far from there a Monte Carlo fit has ended.
"""

from collections.abc import Iterator

import numpy as np

from ..._utils.parallel import short_slices
from ..._utils.random import draw_seed, epoch_order
from ..._utils.types import MISSING, Floats
from ...inference._binary import LANES
from ...models import BinaryModel
from .._settings import Settings
from ._data import BinaryData
from ._persistent import WORD, Chains, Network, filled_independently

# With a variance from so many replicates, a 95% normal interval covers 94.6%.
_N_REPLICATES = 64
_BURN_IN = 50
_N_SWEEPS = 100
# In multiply-adds a lane, about the sweeps of the longest default fit. A node's random
# number costs as much as so many of them.
_MAX_WORK = 6e9
_NODE_COST = 30


def _sweep_work(network: Network) -> float:
    """Return the multiply-adds of one sweep of one chain, in each lane."""
    return (len(network.weights) + _NODE_COST * len(network.biases)) / LANES


def _settled_moments(network: Network, chains: Chains) -> Floats:
    """Return the statistics' means over a run that follows a burn-in."""
    chains.run(network, _BURN_IN)
    moments = np.zeros(len(network.pairs))
    for part in short_slices(_N_SWEEPS, len(chains) * _sweep_work(network)):
        n_sweeps = part.stop - part.start
        moments += n_sweeps * chains.moments(network, n_sweeps)
    return moments / _N_SWEEPS


def drawn_gradients(
    model: BinaryModel, data: BinaryData, settings: Settings
) -> Iterator[Floats]:
    """Yield the mean penalised gradient, one replicate a row, ever more precisely.

    Each yield rests on twice the chains of the last. Replicates share no chain, so
    their spread holds the chains' autocorrelation, and the noise of completing gaps.
    """
    # The fit drew from the plain seed.
    rng = np.random.default_rng([settings.seed, 1])
    data = data.collapsed()
    network = Network(model.edges, model.n_nodes, settings.n_jobs)
    network.set(model.edge_weights, model.biases)
    seen_moments = data.pair_means(network.pairs) if data.complete else None
    shrinkage = np.zeros(len(network.pairs))
    shrinkage[: len(model.edges)] = settings.l2 * model.edge_weights / data.total

    def replicate(n_chains: int) -> Floats:
        rows = data.rows[epoch_order(data.frequencies, n_chains, rng)]
        moments = seen_moments
        if moments is None:
            filled = filled_independently(rows, data.means, rng)
            completions = Chains(filled, draw_seed(rng), held=rows != MISSING)
            moments = _settled_moments(network, completions)
            rows = completions.rows
        return moments - _settled_moments(network, Chains(rows, draw_seed(rng)))

    n_runs = _N_REPLICATES * (1 if data.complete else 2)
    chain_work = n_runs * (_BURN_IN + _N_SWEEPS) * _sweep_work(network)
    sums = np.zeros((_N_REPLICATES, len(network.pairs)))
    n_chains = 0
    while n_chains == 0 or 2 * n_chains * chain_work <= _MAX_WORK:
        n_new = max(n_chains, WORD)
        sums += n_new * np.array([replicate(n_new) for _ in range(_N_REPLICATES)])
        n_chains += n_new
        yield sums / n_chains - shrinkage
