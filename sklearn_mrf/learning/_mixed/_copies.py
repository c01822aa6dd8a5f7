"""Columns that repeat another, in any units or under any labels.

A column with its copy among its neighbours has nothing left to explain, so a search
would miss its other edges. One of the copies, the original, therefore takes all of
those, and the rest are linked to it alone.
"""

import numpy as np

from ..._utils.types import Floats, Ints
from .._curves import monotone_copies
from .._near_copies import NearCopies
from .._search import content_order
from ._data import MixedData

# Cells are compared to this many decimals of their range, which hides rounding.
_DECIMALS = 6
# Columns are first compared on this many rows, which tells nearly all of them apart.
_FIRST_ROWS = 64


def _pattern(cells: Floats, is_nominal: bool) -> bytes:
    """Return a column's cells in a form that its units and its labels do not change."""
    seen = ~np.isnan(cells)
    form = np.full(len(cells), np.inf)
    if is_nominal:
        _, firsts, levels = np.unique(
            cells[seen], return_index=True, return_inverse=True
        )
        form[seen] = firsts.argsort().argsort()[levels]
    else:
        # The first cell is the origin, and the first to differ from it sets the sign.
        shifted = cells[seen] - cells[seen][:1]
        if shifted.any():
            shifted /= np.abs(shifted).max() * np.sign(shifted[(shifted != 0).argmax()])
        form[seen] = shifted.round(_DECIMALS) + 0.0
    return form.tobytes()


def _repeats(data: MixedData, nodes: list[int], rows: slice) -> list[list[int]]:
    """Return the sets of columns that are alike in some rows."""
    alike: dict[bytes, list[int]] = {}
    for node in nodes:
        pattern = _pattern(data.rows[rows, node], data.kinds[node] == "nominal")
        alike.setdefault(pattern, []).append(node)
    return [group for group in alike.values() if len(group) > 1]


def copy_links(data: MixedData, pairs: Ints, fdr: float) -> Ints:
    """Return an original and its copy, a row for each copy."""
    p = data.n_nodes
    # A column with forbidden pairs can neither take edges over nor hand them on.
    is_free = (np.bincount(pairs.ravel(), minlength=p) == p - 1) & ~data.constant
    order = content_order(np.zeros(p), data.names)
    links = [
        (original, copy)
        for suspects in _repeats(
            data, order[is_free[order]].tolist(), slice(_FIRST_ROWS)
        )
        for original, *copies in _repeats(data, suspects, slice(None))
        for copy in copies
    ]
    linear = np.array(links, dtype=np.int64).reshape(-1, 2)
    is_free[linear[:, 1]] = False
    is_free &= data.n_levels == 0
    curved = monotone_copies(
        data, pairs[is_free[pairs].all(axis=1)], fdr, data.contrasts
    )
    return np.vstack([linear, curved])


def near_copies_of(data: MixedData, columns: Ints) -> NearCopies:
    """Return those of some columns, among all."""
    pairs = np.column_stack(np.triu_indices(data.n_nodes, 1))
    pairs = pairs[np.isin(pairs, columns).any(axis=1)]
    return NearCopies.among(pairs, data.levels, data.frequencies)
