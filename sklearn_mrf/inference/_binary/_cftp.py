"""Perfect samples by coupling from the past (Propp & Wilson 1996)."""

import math

import numpy as np

from ..._kernels import gibbs
from ..._utils.options import or_default
from ..._utils.parallel import short_slices
from ..._utils.random import draw_seed
from ..._utils.types import Ints
from ...models import BinaryModel
from .._settings import Settings
from ._gibbs import LANES, sweep_cost, sweeper

MAX_SWEEPS = 2**14
# Blocks of chains are coupled in groups of up to this many cells, to stay in the cache.
_GROUP_CELLS = 2**20
# The first group is one block, which finds the depth; each next is this much larger.
_GROUP_GROWTH = 4
_FIRST_DEPTH = 2
# A trial's noise must be unrelated to the samples', or stopping on it would bias them.
_TRIAL_SEED = 2**64 - 1


def _bounds_at_zero(
    kernel: gibbs.Sweeper, model: BinaryModel, blocks: Ints, depth: int, seed: int
) -> np.ndarray:
    """Run the bounding chains from time ``-2**depth`` to 0.

    Epoch e covers the times from ``-2**e`` to ``-2**(e - 1)``. Its noise depends on
    e alone, so a deeper start replays the times already visited.
    """
    states = gibbs.aligned_zeros((len(blocks), model.n_nodes, 2, LANES))
    # The lower bound starts with every node off, and the upper with every node on.
    states[:, :, 1] = 1
    for epoch in range(depth, -1, -1):
        streams = gibbs.make_streams(seed, blocks, epoch)
        n_sweeps = 2 ** max(epoch - 1, 0)
        for part in short_slices(
            n_sweeps, 2 * len(blocks) * sweep_cost(model), label="Sweeps"
        ):
            kernel.bound(states, streams, part.stop - part.start)
    return states


def _draw(
    model: BinaryModel, n_samples: int, max_sweeps: int, seed: int, n_jobs: int | None
) -> np.ndarray | None:
    """Return the samples, or None if any needs more than ``max_sweeps``."""
    kernel = sweeper(model, n_jobs)
    p = model.n_nodes
    n_blocks = math.ceil(n_samples / LANES)
    samples = np.empty((n_blocks, LANES, p), dtype=np.uint8)
    # A deeper start gives the same sample, so the depth may follow earlier blocks.
    first_depth = min(_FIRST_DEPTH, max_sweeps.bit_length() - 1)
    first = 0
    size = 1
    while first < n_blocks:
        pending = np.arange(first, min(first + size, n_blocks))
        depth = first_depth
        while len(pending):
            if 2**depth > max_sweeps:
                return None
            states = _bounds_at_zero(kernel, model, pending, depth, seed)
            met = (states[:, :, 0] == states[:, :, 1]).all(axis=(1, 2))
            samples[pending[met]] = states[met, :, 0].transpose(0, 2, 1)
            if depth == first_depth and met.mean() < 0.5:
                first_depth += 1
            pending = pending[~met]
            depth += 1
        first += size
        size = min(_GROUP_GROWTH * size, max(_GROUP_CELLS // (LANES * p), 2))
    return samples.reshape(-1, p)[:n_samples]


def coalesces(model: BinaryModel, max_sweeps: int, n_jobs: int | None = None) -> bool:
    """Return whether trial chains meet in time. Their states are never used."""
    return _draw(model, LANES, max_sweeps, _TRIAL_SEED, n_jobs) is not None


def cftp_sample(model: BinaryModel, n_samples: int, settings: Settings) -> np.ndarray:
    """Return perfect samples, or raise an error if any is too slow to coalesce."""
    n_sweeps = int(or_default(settings.n_sweeps, MAX_SWEEPS))
    seed = draw_seed(settings.random_state)
    samples = _draw(model, n_samples, n_sweeps, seed, settings.n_jobs)
    if samples is None:
        raise RuntimeError(
            f"Coupling from the past did not coalesce within {n_sweeps} sweeps: the "
            "couplings are too strong. Keeping only the quick runs would bias the "
            "samples. Raise n_sweeps, or use method='exact', 'wolff' or 'gibbs'."
        )
    return samples
