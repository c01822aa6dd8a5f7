"""Gibbs chains, run side by side in blocks of one chain a SIMD lane."""

import math
from typing import Self

import numpy as np

from ..._kernels import counts, gibbs
from ..._utils.edges import padded_to_four
from ..._utils.parallel import count_threads, short_slices
from ..._utils.types import Floats, Ints
from ...models import BinaryModel
from .._chains import whole_blocks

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
    """Chains ``first`` onwards, from random states.

    Their number is rounded up to whole blocks.
    """

    def __init__(
        self,
        model: BinaryModel,
        n_chains: int,
        seed: int,
        n_jobs: int | None = None,
        first: int = 0,
    ) -> None:
        blocks = first // LANES + np.arange(math.ceil(n_chains / LANES))
        self._n_jobs = n_jobs
        self.switch_to(model)
        self._streams = gibbs.make_streams(seed, blocks)
        shape = len(blocks), model.n_nodes, LANES
        noise = np.random.default_rng([seed, first]).random(shape, dtype=np.float32)
        self._states = gibbs.aligned_zeros(shape)
        np.less(noise, 0.5, out=self._states)
        self._cost = len(blocks) * sweep_cost(model)

    @classmethod
    def at(
        cls,
        model: BinaryModel,
        starts: np.ndarray,
        seed: int,
        n_jobs: int | None = None,
    ) -> Self:
        """Return a chain at each start. The first ones repeat, to fill a block."""
        chains = cls(model, len(starts), seed, n_jobs)
        chains.restart_at(np.resize(starts, (whole_blocks(len(starts)), model.n_nodes)))
        return chains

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

    def indicators(self, n_chains: int) -> np.ndarray:
        """Return the first chains' states."""
        return self.states[:n_chains]

    def run(self, n_sweeps: int) -> None:
        """Advance every chain."""
        for part in short_slices(n_sweeps, self._cost, label="Sweeps"):
            self._sweeper.run(self._states, self._streams, part.stop - part.start)

    def burn_in(self, n_sweeps: int) -> None:
        """Advance every chain, cooling it in at first so that fewer are trapped."""
        n_cooling = n_sweeps // _COOLING_PERIOD
        self.cool(np.linspace(0, 1, n_cooling + 1)[1:])
        self.run(n_sweeps - n_cooling)

    def count(self, n_sweeps: int) -> tuple[Floats, Floats]:
        """Advance; return each chain's node means, and the edge means of them all."""
        return self._count(n_sweeps, self.model.edges)

    def node_means(self, n_sweeps: int) -> Floats:
        """Advance; return each chain's node means."""
        return self._count(n_sweeps, self.model.edges[:0])[0]

    def pair_means(self, weights: Floats) -> Floats:
        """Return the edge means of the present states, with one weight a chain."""
        bits = counts.pack_columns(self.states.view(np.int8))
        return counts.pair_counts(bits, self.model.edges, weights)

    def _count(self, n_sweeps: int, edges: Ints) -> tuple[Floats, Floats]:
        nodes = np.zeros(self._states.shape, dtype=np.int32)
        pairs = np.zeros((len(nodes), len(edges)), dtype=np.int64)
        for part in short_slices(n_sweeps, 2 * self._cost, label="Sweeps"):
            n = part.stop - part.start
            self._sweeper.count(self._states, self._streams, n, edges, nodes, pairs)
        means = unblock(nodes, np.float64)
        means /= n_sweeps
        return means, pairs.mean(axis=0) / (LANES * n_sweeps)

    def cool(self, betas: Floats) -> None:
        """Sweep once at each of these multiples of the model."""
        for part in short_slices(len(betas), self._cost, label="Sweeps"):
            self._sweeper.cool(self._states, self._streams, betas[part])

    def anneal(self, log_odds: Floats, constants: Floats, betas: Floats) -> Floats:
        """Sweep at each of ``betas[1:]``; return each chain's log importance weight.

        The base is the mixture ``sum_k exp(constants[k] + log_odds[k] . x)``.
        """
        potentials = np.array(
            [self.model.log_potential(x.T) for x in self._states], order="C"
        )
        log_weights = np.zeros_like(potentials)
        slopes = log_odds.astype(np.float32)
        cost = self._cost + len(self._states) * slopes.size
        for part in short_slices(len(betas) - 1, cost, label="Temperatures"):
            steps = betas[part.start : part.stop + 1]
            self._sweeper.anneal(
                self._states,
                self._streams,
                slopes,
                constants,
                steps,
                potentials,
                log_weights,
            )
        return log_weights.ravel()
