"""The form in which mixed learners take their data."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from ..._utils.types import MISSING, TINY, Bools, Floats, Ints
from ...models import select_names, starts_of
from .._rows import WeightedRows

# A constant measurement gets this share of its value as a standard deviation.
_CONSTANT_SPREAD = 1e-4


def feature_table(kind: str, n_levels: int) -> Floats:
    """Return the features through which a node meets its neighbours, a row a level.

    A binary or ordinal node has its level's number. A nominal node has orthonormal
    contrasts, under which no penalty depends on the order of the levels. A continuous
    node has one row, which its value multiplies.
    """
    if kind == "continuous":
        return np.ones((1, 1))
    if kind == "nominal":
        return np.ascontiguousarray(linalg.helmert(n_levels).T)
    return np.arange(n_levels, dtype=np.float64)[:, None]


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedData(WeightedRows):
    """Weighted rows of discrete and continuous cells.

    The rows are a float64 array that holds a level's number from 0 or a measurement,
    and NaN for an unobserved cell. A declared level may have no rows.
    """

    #: For each node, "binary", "ordinal", "nominal" or "continuous".
    kinds: Sequence[str]
    #: Each node's number of levels, and 0 for a continuous one.
    n_levels: Ints
    #: Each node's level labels, or None.
    categories: Sequence[Sequence[Hashable] | None] | None = None

    def _distinct(self) -> tuple[Ints, Ints]:
        # NaN equals nothing, so gaps are compared as infinities. Adding 0 merges -0.
        values = np.nan_to_num(self.rows[:, self.continuous], nan=np.inf) + 0.0
        cells = [self.codes.T.astype(">i2"), values.astype(">f8")]
        packed = np.hstack([np.ascontiguousarray(c).view(np.uint8) for c in cells])
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return first, inverse

    @cached_property
    def complete(self) -> bool:
        """Whether every cell is observed."""
        return not np.isnan(self.rows).any()

    @cached_property
    def discrete(self) -> Ints:
        """The nodes that have levels."""
        return np.flatnonzero(self.n_levels)

    @cached_property
    def continuous(self) -> Ints:
        """The other nodes."""
        return np.flatnonzero(self.n_levels == 0)

    @cached_property
    def places(self) -> Ints:
        """Each node's row in ``codes`` if it is discrete, and in ``values`` if not."""
        places = np.empty(self.n_nodes, dtype=np.int64)
        places[self.discrete] = np.arange(len(self.discrete))
        places[self.continuous] = np.arange(len(self.continuous))
        return places

    @cached_property
    def widths(self) -> Ints:
        """Each node's number of levels, or 1 if it is continuous."""
        return np.maximum(self.n_levels, 1)

    @cached_property
    def starts(self) -> Ints:
        """Where each node begins in a flat array of ``widths``, and where that ends."""
        return starts_of(self.widths)

    @cached_property
    def features(self) -> list[Floats]:
        """Each node's `feature_table`, of shape (width, n_features)."""
        keys = list(zip(self.kinds, self.n_levels.tolist(), strict=True))
        tables = {key: feature_table(*key) for key in set(keys)}
        return [tables[key] for key in keys]

    @property
    def contrasts(self) -> dict[int, Floats]:
        """The `features` of the nominal nodes."""
        nominal = [node for node, kind in enumerate(self.kinds) if kind == "nominal"]
        return {node: self.features[node] for node in nominal}

    @cached_property
    def n_features(self) -> Ints:
        """Each node's number of features. An edge has the product of its two ends'."""
        return np.array([table.shape[1] for table in self.features], dtype=np.int64)

    @cached_property
    def codes(self) -> NDArray[np.int16]:
        """The levels, of shape (n_discrete, n_rows), with -1 for a gap."""
        codes = np.empty((len(self.discrete), len(self.rows)), dtype=np.int16)
        for column, node in zip(codes, self.discrete, strict=True):
            column[:] = np.fmax(self.rows[:, node], MISSING)
        return codes

    @property
    def levels(self) -> NDArray[np.int16]:
        """The same with a row for every node, in which a measurement has only gaps."""
        levels = np.full(self.rows.shape[::-1], MISSING, dtype=np.int16)
        levels[self.discrete] = self.codes
        return levels

    @cached_property
    def level_counts(self) -> Floats:
        """The weight of each level's rows, or of a measured node's, by ``starts``."""
        counts = np.empty(self.starts[-1])
        for node, column in zip(self.discrete, self.codes, strict=True):
            # The first bin takes the gaps.
            bins = np.bincount(column + 1, self.weights, self.n_levels[node] + 1)
            counts[self.starts[node] : self.starts[node + 1]] = bins[1:]
        counts[self.starts[self.continuous]] = (
            self.frequencies.sum()
            if self.complete
            else self.frequencies @ ~np.isnan(self.rows[:, self.continuous])
        )
        return counts

    @cached_property
    def observed(self) -> Floats:
        """The weight of the rows in which each column is observed."""
        return np.add.reduceat(self.level_counts, self.starts[:-1])

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Bools]:
        """Each node's centre and scale, and whether it is a constant measurement."""
        centres = np.zeros(self.n_nodes)
        scales = np.ones(self.n_nodes)
        flat = np.zeros(self.n_nodes, dtype=bool)
        counted = self.frequencies > 0
        for node in self.continuous:
            column = self.rows[:, node].copy()
            weights = self.frequencies
            if not (seen := ~np.isnan(column) & counted).all():
                column = column[seen]
                weights = weights[seen]
            flat[node] = not len(column) or column.min() == column.max()
            if flat[node]:
                centres[node] = column[0] if len(column) else 0.0
                scales[node] = _CONSTANT_SPREAD * (abs(centres[node]) or 1)
                continue
            shares = weights / max(self.observed[node], TINY)
            centres[node] = shares @ column
            scales[node] = linalg.norm(np.sqrt(shares) * (column - centres[node]))
        return centres, scales, flat

    @property
    def centres(self) -> Floats:
        """Each continuous node's mean, and 0 for a discrete one."""
        return self._moments[0]

    @property
    def scales(self) -> Floats:
        """Each continuous node's standard deviation (divisor n), and otherwise 1."""
        return self._moments[1]

    @cached_property
    def constant(self) -> Bools:
        """Which columns never show two values."""
        n_shown = np.add.reduceat(self.level_counts > 0, self.starts[:-1], dtype=int)
        return np.where(self.n_levels > 0, n_shown < 2, self._moments[2])

    @cached_property
    def values(self) -> Floats:
        """The standardised measurements, of shape (n_continuous, n_rows)."""
        nodes = self.continuous
        standard = np.ascontiguousarray(self.rows.T[nodes])
        standard -= self.centres[nodes, None]
        standard /= self.scales[nodes, None]
        return standard

    def level_label(self, node: int, level: int) -> Hashable:
        """Return what the user calls a level."""
        labels = None if self.categories is None else self.categories[node]
        return level if labels is None else labels[level]

    def select(self, columns: Bools) -> Self:
        """Return the chosen columns. Unnamed ones keep their numbers as names."""
        nodes = np.flatnonzero(columns).tolist()
        labels = self.categories
        return replace(
            self,
            rows=np.ascontiguousarray(self.rows[:, nodes]),
            names=select_names(self.names or range(self.n_nodes), nodes),
            kinds=[self.kinds[node] for node in nodes],
            n_levels=self.n_levels[nodes],
            categories=None if labels is None else [labels[node] for node in nodes],
        )
