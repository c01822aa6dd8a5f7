"""Seeds for the kernels and for NumPy."""

import hashlib

import numpy as np
from sklearn.utils import check_random_state

from .types import Seed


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
