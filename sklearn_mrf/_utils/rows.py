"""Finding the distinct rows of a binary table."""

import numpy as np

from .types import MISSING, Codes, Ints

_WORD_BYTES = 8


def distinct_rows(rows: Codes) -> tuple[Ints, Ints]:
    """Return one position for each distinct row, in sorted order, and the inverse."""
    # A row packed into one string of bits sorts far faster than cell by cell.
    packed = np.packbits(rows == 1, axis=1)
    if rows.min(initial=0) == MISSING:
        packed = np.hstack([np.packbits(rows == MISSING, axis=1), packed])
    if packed.shape[1] <= _WORD_BYTES:
        # Numbers sort faster still. Big-endian ones keep the strings' order.
        words = np.zeros((len(rows), _WORD_BYTES), dtype=np.uint8)
        words[:, : packed.shape[1]] = packed
        keys = words.view(">u8").ravel().astype(np.uint64)
    else:
        keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first, inverse
