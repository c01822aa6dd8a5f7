"""Seeds for the kernels and for NumPy."""

import hashlib

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .types import Floats, Ints, Seed

# Keeps a systematic draw off the rows' borders, where rounding would pick the row.
_BORDER = 0.001


def draw_seed(random_state: Seed) -> int:
    """Return a non-negative integer; an integer ``random_state`` is its own seed."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    if isinstance(random_state, int | np.integer):
        if not 0 <= random_state < 2**64:
            raise ValueError(f"random_state must be in [0, 2**64), got {random_state}.")
        return int(random_state)
    return int(check_random_state(random_state).randint(2**63, dtype=np.int64))


def content_seed(seed: int, row: np.ndarray) -> int:
    """Return a seed that depends on a row's contents, not on its place in a table."""
    key = seed.to_bytes(8, "little")
    digest = hashlib.blake2b(row.tobytes(), digest_size=8, key=key).digest()
    return int.from_bytes(digest, "little")


def epoch_order(weights: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Return ``size`` shuffled row numbers, each in proportion to its weight.

    The draw is systematic, so whole weights that sum to ``size`` are met exactly.
    """
    ends = np.cumsum(weights)
    spacing = ends[-1] / size
    start = rng.uniform(_BORDER, 1 - _BORDER)
    points = (np.arange(size) + start) * spacing
    return rng.permutation(np.searchsorted(ends, points, side="right"))


def split_weights(
    weights: Floats, shares: ArrayLike, rng: np.random.Generator
) -> Floats:
    """Deal the cases that the rows stand for into groups; return one row a group."""
    chances = np.asarray(shares)
    whole = np.floor(weights)
    fractions = weights - whole
    groups = rng.multinomial(whole.astype(np.int64), chances).astype(np.float64)
    # A fraction of a case goes to one group, as a case does.
    groups += rng.multinomial(1, chances, len(weights)) * fractions[:, None]
    return np.ascontiguousarray(groups.T)
