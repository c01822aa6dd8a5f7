"""Gibbs chains that persist while their model changes: free, or over rows' gaps."""

import math
from itertools import cycle

import numpy as np

from ..._kernels import counts, gibbs, persistent
from ..._utils.edges import neighbourhoods, padded_to_four, with_loops
from ..._utils.parallel import count_threads
from ..._utils.random import draw_seed
from ..._utils.types import MISSING, Codes, Floats, Ints
from ...inference._binary import LANES
from ._data import BinaryData

#: Draws are counted a word of this many bits at a time.
WORD = 64
# A weight that is whole but for rounding gets no extra copy.
_ROUNDING = 1e-9
# Rows with gaps are copied up to their weights only within this many cells.
_MAX_COPIED_CELLS = 10**7
# So many completions of a case are pooled, or as many as fit in so many cells.
_MOST_POOLED = 32
_POOLED_CELLS = 2**21


class Network:
    """A graph of at least one edge, with the parameters that chains now run under."""

    def __init__(self, edges: Ints, n_nodes: int, n_jobs: int | None) -> None:
        self.arcs = padded_to_four(neighbourhoods(edges, n_nodes))
        self.pairs = with_loops(edges, n_nodes)
        self.n_threads = count_threads(n_jobs)

    def set(self, weights: Floats, biases: Floats) -> None:
        """Take new parameters."""
        # The padding has edge number -1, which picks the zero at the end.
        self.weights = np.append(weights, 0).astype(np.float32)[self.arcs.edge_of]
        self.biases = biases.astype(np.float32)


class Chains:
    """One chain a row, in whole blocks. Cells that are ``held`` never change."""

    def __init__(self, rows: np.ndarray, seed: int, held: np.ndarray | None = None):
        n_chains, n_nodes = rows.shape
        n_blocks = n_chains // LANES
        self._states = gibbs.aligned_zeros((n_blocks, n_nodes, LANES))
        self._states[:] = _blocked(rows)
        self._streams = gibbs.make_streams(seed, np.arange(n_blocks))
        self._held = np.zeros((n_blocks, n_nodes), np.uint16)
        if held is not None:
            self._held[:] = _blocked(held) @ (1 << np.arange(LANES))

    def __len__(self) -> int:
        return len(self._states) * LANES

    @property
    def rows(self) -> Codes:
        """The state of each chain."""
        by_lane = self._states.transpose(0, 2, 1).astype(np.int8, order="C")
        return by_lane.reshape(len(self), -1)

    def move(self, chains: Ints, rows: np.ndarray) -> None:
        """Put the numbered chains at these states."""
        self._states[chains // LANES, :, chains % LANES] = rows

    def run(self, network: Network, n_sweeps: int) -> np.ndarray:
        """Sweep, and return one bit string a node: each sweep's chains in turn."""
        n_blocks, n_nodes = self._held.shape
        bits = np.empty((n_nodes, n_sweeps, n_blocks), np.uint16)
        persistent.sweep(
            network.arcs.starts,
            network.arcs.neighbours,
            network.weights,
            network.biases,
            self._states,
            self._streams,
            self._held,
            bits,
            network.n_threads,
        )
        return bits.reshape(n_nodes, -1)

    def moments(
        self, network: Network, n_sweeps: int, weights: Floats | None = None
    ) -> Floats:
        """Sweep, and return the mean of each edge's product, then of each node.

        The chains must fill whole words. Any ``weights`` have a mean of 1.
        """
        bits = self.run(network, n_sweeps).view(np.uint64)
        if weights is not None:
            weights = np.tile(weights, n_sweeps)
        return counts.pair_counts(bits, network.pairs, weights) / (len(self) * n_sweeps)


def _blocked(rows: np.ndarray) -> np.ndarray:
    """Index rows by block, node and lane."""
    return rows.reshape(-1, LANES, rows.shape[1]).transpose(0, 2, 1)


def _one_row_a_case(data: BinaryData, least: int) -> BinaryData:
    """Return each row copied in proportion to its weight, to at least ``least`` rows.

    Cases that shared a completion would show associations among the cells filled in.
    """
    data = data.collapsed()
    n_cases = max(data.total, len(data.rows))
    n_repeats = math.ceil(least / n_cases)
    n_wanted = min(n_cases * n_repeats, _MAX_COPIED_CELLS / data.n_nodes)
    copies = np.ceil(data.frequencies * n_wanted / data.total * (1 - _ROUNDING))
    index = np.repeat(np.arange(len(copies)), copies.astype(np.int64))
    return BinaryData(data.rows[index], (data.frequencies / copies)[index], data.names)


def filled_independently(rows: Codes, means: Floats, rng: np.random.Generator) -> Codes:
    """Return the rows, with each gap drawn at its column's mean."""
    drawn = rng.random(rows.shape, dtype=np.float32) < means
    return np.where(rows == MISSING, drawn, rows)


class Completions:
    """A chain over the gaps of each case, in batches that are swept in turn."""

    def __init__(
        self, data: BinaryData, batch_size: int, rng: np.random.Generator
    ) -> None:
        cases = _one_row_a_case(data, least=batch_size)
        n_batches = max(len(cases.rows) // batch_size, 1)
        size = WORD * math.ceil(len(cases.rows) / (n_batches * WORD))
        # A few cases fill the last places too, and share their weight with that copy.
        index = np.resize(rng.permutation(len(cases.rows)), n_batches * size)
        rng.shuffle(index)
        weights = (cases.frequencies / np.bincount(index))[index]
        self._cases = BinaryData(cases.rows[index], weights, data.names)
        self._shares = [part / part.mean() for part in np.split(weights, n_batches)]
        filled = filled_independently(self._cases.rows, self._cases.means, rng)
        seen = self._cases.rows != MISSING
        self._batches = [
            Chains(filled[part], draw_seed(rng), seen[part])
            for part in np.split(np.arange(len(index)), n_batches)
        ]
        self._turns = cycle(zip(self._batches, self._shares, strict=True))

    def moments(self, network: Network, n_sweeps: int) -> Floats:
        """Sweep the next batch, and return its estimate of the completed moments."""
        batch, shares = next(self._turns)
        # The batch was last swept under older parameters.
        batch.run(network, n_sweeps)
        return batch.moments(network, 1, shares)

    def sweep_all(self, network: Network, n_sweeps: int) -> None:
        """Advance every batch."""
        for batch in self._batches:
            batch.run(network, n_sweeps)

    @property
    def data(self) -> BinaryData:
        """The cases as they are now completed."""
        rows = np.concatenate([batch.rows for batch in self._batches])
        return BinaryData(rows, self._cases.weights, self._cases.names)

    def pooled(self, network: Network, n_sweeps: int) -> BinaryData:
        """Return many completions of each case, which share its weight."""
        n_pooled = np.clip(_POOLED_CELLS // self._cases.rows.size, 1, _MOST_POOLED)
        tables = []
        for _ in range(n_pooled):
            self.sweep_all(network, n_sweeps)
            tables.append(self.data.rows)
        weights = np.tile(self._cases.frequencies / n_pooled, n_pooled)
        return BinaryData(np.concatenate(tables), weights, self._cases.names)
