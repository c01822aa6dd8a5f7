"""Columns that copy or complement another, in the graph search.

A column with its copy among its neighbours has nothing left to explain, so the search
would miss its other edges. One of the copies, the original, therefore takes all of
those, and the rest may be linked to it alone.
"""

import numpy as np

from ..._utils.types import Bools, Floats, Ints
from .._search import Regressions, content_order
from ._patterns import Nodes, PatternTable
from ._worths import BinaryRegressions


def _originals(table: PatternTable, pairs: Ints, regressions: Regressions) -> Ints:
    """Return each column's original, which for most is the column itself."""
    p = len(table.columns)
    originals = np.arange(p)
    # A column with forbidden pairs can neither take edges over nor hand them on.
    is_free = np.bincount(pairs.ravel(), minlength=p) == p - 1
    order = content_order(regressions.signatures, regressions.names)
    first_with: dict[frozenset[bytes], int] = {}
    for node in order[is_free[order]]:
        cells = table.columns[node]
        split = frozenset(np.packbits(cells == value).tobytes() for value in (0, 1))
        originals[node] = first_with.setdefault(split, node)
    return originals


class RegressionsWithCopies(BinaryRegressions):
    """Regressions in which a copy counts only for its original, and by itself."""

    def __init__(self, table: PatternTable, pairs: Ints) -> None:
        super().__init__(table)
        self._originals = _originals(table, pairs, self)
        self.is_copy = self._originals != np.arange(len(self._originals))
        self.has_twin = np.bincount(self._originals, minlength=len(self.is_copy)) > 1
        self._has_copies = bool(self.is_copy.any())

    def worths(self, node: int, candidates: Nodes, linked: Bools) -> Floats:
        if not self._has_copies:
            return super().worths(node, candidates, linked)
        apart = self.is_copy[candidates] | self.is_copy[node]
        worths = super().worths(node, candidates, linked & ~apart)
        worths[apart] = -np.inf
        is_own_copy = self._originals[candidates] == node
        is_original = candidates == self._originals[node]
        for k in np.flatnonzero(is_own_copy | is_original):
            alone = super().worths(node, candidates[k : k + 1], np.ones(1, dtype=bool))
            worths[k] = alone.item()
        return worths
