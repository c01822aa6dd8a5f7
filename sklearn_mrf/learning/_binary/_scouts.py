"""Finding modes that a model has and its data lack, while it is being fitted.

Chains that start at the data may never reach such a mode, however much mass it holds.
On sparse, positively related columns it is "nearly all on".
"""

import numpy as np

from ..._utils.random import draw_seed
from ..._utils.types import Codes, Floats
from ...inference._binary import LANES
from ...models import BinaryModel
from ._persistent import Chains, Network

# Each scout's chance of starting with a node on. Several start at each extreme.
_STARTS = np.linspace(-0.25, 1.5, LANES).clip(0, 1)
# A state is foreign if it is farther from the data than this share of the rows are.
_USUAL = 0.99
# A basin near the data is false if it outweighs all of theirs by this many nats.
_CLEARLY = 1.0
# So many false modes take chains at a time, each at most this share of them.
_MOST_MODES = 2
_MOST_SHARE = 0.02
# The data's basins are weighed at this many rows.
_WEIGHED_ROWS = 64


def _log_basin_mass(model: BinaryModel, rows: Floats) -> Floats:
    """Return ``log potential(x) - sum_i log P(x_i | rest)`` for each row.

    Were the nodes independent within x's basin, this would be the basin's log mass.
    """
    pulls = rows @ model.weights
    normalisers = np.logaddexp(0, pulls + model.biases)
    return (normalisers - rows * pulls / 2).sum(axis=1)


def _distances(rows: Floats, others: Floats) -> Floats:
    """Return the number of cells in which each row differs from each of the others."""
    return rows.sum(axis=1)[:, None] + others.sum(axis=1) - 2 * rows @ others.T


class Scouts:
    """Compares where chains from extreme starts end up with a sample of the data."""

    def __init__(self, sample: Codes, rng: np.random.Generator) -> None:
        self._sample = sample.astype(np.float32)
        self._rng = rng
        among = _distances(self._sample, self._sample)
        np.fill_diagonal(among, np.inf)
        self._usual_distance = np.quantile(among.min(axis=1), _USUAL)

    def explore(self, network: Network, n_sweeps: int) -> Codes:
        """Return where chains end up that start from all off to all on."""
        starts = self._rng.random((LANES, self._sample.shape[1])) < _STARTS[:, None]
        scouts = Chains(starts, draw_seed(self._rng))
        scouts.run(network, n_sweeps)
        return scouts.rows

    def recruits(
        self, network: Network, model: BinaryModel, n_sweeps: int, n_chains: int
    ) -> Codes:
        """Return states for as many of the chains as false modes should now hold.

        A mode is false if it is far from the data, or heavier than any of theirs.
        """
        found = self.explore(network, n_sweeps)
        ends = found.astype(np.float32)
        masses = _log_basin_mass(model, ends)
        of_data = _log_basin_mass(model, self._sample[:_WEIGHED_ROWS])
        foreign = _distances(ends, self._sample).min(axis=1) > self._usual_distance
        false = np.flatnonzero(foreign | (masses > of_data.max() + _CLEARLY))
        heaviest = false[np.argsort(-masses[false])[:_MOST_MODES]]
        log_shares = masses[heaviest] - np.median(of_data)
        shares = np.exp(np.minimum(log_shares, np.log(_MOST_SHARE)))
        return np.repeat(found[heaviest], self._rng.poisson(n_chains * shares), 0)
