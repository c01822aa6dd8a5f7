"""How far apart two networks' edges are, where those have a pattern and no sign."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from .._utils.labels import as_index
from .._utils.types import Floats

if TYPE_CHECKING:
    from ._base import Network

Pair = tuple[Hashable, Hashable]


class Pattern(NamedTuple):
    """An edge's scaled table, whose Frobenius norm is the edge's size."""

    cells: Floats
    #: The levels of the two nodes. A measurement has the single level None.
    rows: tuple[Hashable, ...]
    columns: tuple[Hashable, ...]

    def transposed(self) -> "Pattern":
        """Return the same edge, seen from its other end."""
        return Pattern(self.cells.T, self.columns, self.rows)

    def distance(self, other: "Pattern") -> float:
        """Return the size of the difference, with the levels matched by name."""
        if (self.rows, self.columns) == (other.rows, other.columns):
            return float(np.linalg.norm(self.cells - other.cells))
        first, second = self._frame().align(other._frame(), fill_value=0)
        return float(np.linalg.norm(first - second))

    def _frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.cells, as_index(self.rows), as_index(self.columns))


def _by_labels(network: "Network") -> dict[Pair, Pattern]:
    if network.patterns is None:
        return {}
    labels = network.labels
    return {(labels[i], labels[j]): one for (i, j), one in network.patterns().items()}


def pattern_distances(first: "Network", second: "Network") -> dict[Pair, float]:
    """Return the size of the difference of each edge that has a pattern in both.

    Any other edge differs by as much as its weights do.
    """
    others = _by_labels(second)
    others |= {(j, i): one.transposed() for (i, j), one in others.items()}
    return {
        pair: one.distance(others[pair])
        for pair, one in _by_labels(first).items()
        if pair in others
    }
