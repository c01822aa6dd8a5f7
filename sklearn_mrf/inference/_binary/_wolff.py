"""Wolff cluster chains, with fields and evidence carried by a ghost spin."""

import math

import numpy as np

from ..._kernels import wolff
from ..._utils.edges import neighbourhoods
from ..._utils.parallel import count_threads, short_slices
from ..._utils.progress import progress
from ..._utils.types import Floats
from ...models import BinaryModel

# Sweeps that measure the size of a cluster, of which the first half is discarded.
_WARM_UP = 10


class WolffChains:
    """Chains ``first`` onwards, from random states.

    A sweep is a fixed number of clusters, which flip about one spin a node. That
    number is set during a warm-up: stopping on the flips made would bias the states.
    """

    def __init__(
        self,
        model: BinaryModel,
        n_chains: int,
        seed: int,
        n_jobs: int | None = None,
        first: int = 0,
    ) -> None:
        p = model.n_nodes
        _, fields = model.to_spins()
        # The ghost is node p, and a field is a coupling to it.
        pulled = np.flatnonzero(fields)
        to_ghost = np.column_stack([pulled, np.full_like(pulled, p)])
        edges = np.vstack([model.edges, to_ghost])
        couplings = np.concatenate([model.edge_weights / 4, fields[pulled]])
        self._starts, self._neighbours, edge_of = neighbourhoods(edges, p + 1)
        # A satisfied bond joins a cluster with chance 1 - exp(-2 |J|), signed as J.
        self._bonds = (-np.sign(couplings) * np.expm1(-2 * np.abs(couplings)))[edge_of]
        self.model = model
        self._n_threads = count_threads(n_jobs)
        self._streams = wolff.make_streams(seed, first + np.arange(n_chains))
        rng = np.random.default_rng([seed, first])
        self._spins = 2 * rng.integers(2, size=(n_chains, p + 1), dtype=np.int8) - 1
        sizes = [self._flip(0, p) for _ in range(_WARM_UP)]
        self._n_clusters = math.ceil(p / np.mean(sizes[_WARM_UP // 2 :]))

    def _flip(self, n_clusters: int, n_flips: int) -> float:
        """Flip so many clusters, or spins; return the clusters' typical size."""
        graph = self._starts, self._neighbours, self._bonds
        parts = short_slices(len(self._spins), 20 * len(self._bonds), self._n_threads)
        sizes = np.empty(len(self._spins))
        for part in parts:
            chains = self._spins[part], self._streams[part], sizes[part]
            wolff.flip_clusters(*graph, *chains, n_clusters, n_flips, self._n_threads)
        return float(1 / np.mean(1 / sizes))

    @property
    def states(self) -> np.ndarray:
        """One row of 0 and 1 a chain."""
        # A node is on when its spin agrees with the ghost.
        return (self._spins[:, :-1] == self._spins[:, -1:]).view(np.uint8)

    def indicators(self, n_chains: int) -> np.ndarray:
        """Return the first chains' states."""
        return self.states[:n_chains]

    def run(self, n_sweeps: int) -> None:
        """Advance every chain."""
        for _ in progress(range(n_sweeps), "Sweeps"):
            self._flip(self._n_clusters, 0)

    def burn_in(self, n_sweeps: int) -> None:
        """Advance every chain; clusters need no help to leave their start."""
        self.run(n_sweeps)

    def count(self, n_sweeps: int) -> tuple[Floats, Floats]:
        """Advance; return each chain's node means, and the edge means of them all."""
        i, j = self.model.edges.T
        nodes = np.zeros((len(self._spins), self.model.n_nodes))
        edges = np.zeros(len(i))
        for _ in progress(range(n_sweeps), "Sweeps"):
            self.run(1)
            x = self.states
            nodes += x
            edges += (x[:, i] & x[:, j]).mean(axis=0)
        return nodes / n_sweeps, edges / n_sweeps
