"""Gibbs chains, run side by side in blocks of one chain a SIMD lane."""

import math

import numpy as np
from scipy.special import expit

from ..._kernels import gibbs
from ..._utils.edges import padded_to_four
from ..._utils.parallel import count_threads, short_slices
from ..._utils.types import Floats
from ...models import BinaryModel

LANES = gibbs.N_LANES
# Drawing a node's logistic noise costs about this many multiply-adds.
_NOISE_COST = 20
# One sweep of a burn-in in this many raises the couplings from zero.
_COOLING_PERIOD = 10


def sweeper(model: BinaryModel, n_jobs: int | None) -> gibbs.Sweeper:
    """Return the kernel's view of a model."""
    starts, neighbours, edge_of = padded_to_four(model._arcs)
    # The padding has edge number -1, which picks the zero at the end.
    weights = np.append(model.edge_weights, 0)[edge_of]
    return gibbs.Sweeper(
        starts, neighbours, weights, model.biases, count_threads(n_jobs)
    )


def sweep_cost(model: BinaryModel) -> int:
    """Return roughly the multiply-adds in one sweep of one block."""
    return _NOISE_COST * model.n_nodes + 2 * len(model.edges)


def unblock(blocks: np.ndarray, dtype: type) -> np.ndarray:
    """Turn an array indexed by block, node and lane into one row a chain."""
    by_lane: np.ndarray = blocks.transpose(0, 2, 1).astype(dtype, order="C")
    return by_lane.reshape(-1, blocks.shape[1])


class GibbsChains:
    """Chains ``first`` onwards, started independently with the log-odds ``base``.

    Their number is rounded up to whole blocks.
    """

    def __init__(
        self,
        model: BinaryModel,
        n_chains: int,
        seed: int,
        n_jobs: int | None = None,
        first: int = 0,
        base: Floats | None = None,
    ) -> None:
        blocks = first // LANES + np.arange(math.ceil(n_chains / LANES))
        self._n_jobs = n_jobs
        self.switch_to(model)
        self._base = np.zeros(model.n_nodes) if base is None else base
        self._streams = gibbs.make_streams(seed, blocks)
        shape = len(blocks), model.n_nodes, LANES
        noise = np.random.default_rng([seed, first]).random(shape, dtype=np.float32)
        self._states = gibbs.aligned_zeros(shape)
        np.less(noise, expit(self._base)[:, None], out=self._states)
        self._cost = len(blocks) * sweep_cost(model)

    def switch_to(self, model: BinaryModel) -> None:
        """Continue the chains under other parameters."""
        self.model = model
        self._sweeper = sweeper(model, self._n_jobs)

    def restart_at(self, rows: np.ndarray) -> None:
        """Set each chain to one of the rows."""
        self._states[:] = rows.reshape(len(self._states), LANES, -1).transpose(0, 2, 1)

    @property
    def states(self) -> np.ndarray:
        """One row of 0 and 1 a chain."""
        return unblock(self._states, np.uint8)

    def run(self, n_sweeps: int) -> None:
        """Advance every chain."""
        for part in short_slices(n_sweeps, self._cost):
            self._sweeper.run(self._states, self._streams, part.stop - part.start)

    def burn_in(self, n_sweeps: int) -> None:
        """Advance every chain, cooling it in at first so that fewer are trapped."""
        n_cooling = n_sweeps // _COOLING_PERIOD
        self._cool(np.linspace(0, 1, n_cooling + 1), np.zeros(self._lanes))
        self.run(n_sweeps - n_cooling)

    def count(self, n_sweeps: int) -> tuple[Floats, Floats]:
        """Advance; return each chain's node means, and the edge means of them all."""
        edges = self.model.edges
        nodes = np.zeros(self._states.shape, dtype=np.int32)
        pairs = np.zeros((len(nodes), len(edges)), dtype=np.int64)
        for part in short_slices(n_sweeps, 2 * self._cost):
            n = part.stop - part.start
            self._sweeper.count(self._states, self._streams, n, edges, nodes, pairs)
        means = unblock(nodes, np.float64)
        means /= n_sweeps
        return means, pairs.mean(axis=0) / (LANES * n_sweeps)

    def anneal(self, betas: Floats) -> Floats:
        """Sweep at each of ``betas[1:]``; return each chain's log importance weight."""
        # Each chain's log potential under the model, less that under the base.
        gaps = np.empty(self._lanes)
        for block, x in enumerate(self._states):
            gaps[block] = self.model.log_potential(x.T) - self._base @ x
        return self._cool(betas, gaps).ravel()

    @property
    def _lanes(self) -> tuple[int, int]:
        return len(self._states), LANES

    def _cool(self, betas: Floats, gaps: Floats) -> Floats:
        base = self._base.astype(np.float32)
        log_weights = np.zeros(self._lanes)
        for part in short_slices(len(betas) - 1, self._cost):
            steps = betas[part.start : part.stop + 1]
            self._sweeper.anneal(
                self._states, self._streams, base, steps, gaps, log_weights
            )
        return log_weights
