"""Users' tables of log potentials, which may label their levels, as flat arrays."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from .._utils.arrays import as_floats
from .._utils.labels import NodeKeys
from .._utils.messages import label, list_pairs, listing
from .._utils.types import Floats, Names
from ._mixed_levels import Levels, read_categories

_LABELLED = (pd.Series, pd.DataFrame)


@cache
def _shapes(*n_levels: int) -> tuple[tuple[int, ...], ...]:
    """Return the shapes with these nodes' axes; continuous ones may be absent."""
    full = tuple(max(count, 1) for count in n_levels)
    return full, tuple(count for count in n_levels if count)


class Tables:
    """The nodes' own terms and the edges' tables, in the order of each node's levels.

    A node without categories takes them from the first table that labels its levels.
    """

    def __init__(
        self, unary: Any, precisions: Floats, categories: Any, names: Names
    ) -> None:
        self._names = names
        given = [pd.Series(one) if isinstance(one, Mapping) else one for one in unary]
        terms = [as_floats(one) for one in given]
        self.n_levels = [
            0 if precision else one.size
            for one, precision in zip(terms, precisions, strict=True)
        ]
        for node, one in enumerate(terms):
            if one.shape not in _shapes(self.n_levels[node]) or not one.size:
                raise ValueError(
                    f"Node {label(node, names)} needs a vector with a log potential for"
                    " each level, or one number and a precision if it is continuous;"
                    f" got shape {one.shape}."
                )
        counts = np.array(self.n_levels, dtype=np.int64)
        self.categories: list[Levels] = list(read_categories(categories, counts, names))
        for node, one in enumerate(given):
            if isinstance(one, _LABELLED):
                terms[node] = terms[node][np.ix_(*self._orders(one, [node]))]
        self.own = np.concatenate([[], *terms], axis=None)

    def _order(self, node: int, axis: pd.Index) -> tuple[int, ...]:
        """Return the place of each of a node's levels along a table's axis."""
        labels = axis.tolist()
        places = range(len(labels))
        if not self.n_levels[node]:
            return tuple(places)
        if self.categories[node] is None and not _are_numbers_of_levels(labels):
            self.categories[node] = tuple(labels)
        levels = self.categories[node] or places
        place_of = dict(zip(labels, places, strict=True))
        if all(level in place_of for level in levels):
            return tuple(place_of[level] for level in levels)
        # pandas numbers an axis that was given no labels.
        if not (isinstance(axis, pd.RangeIndex) and labels == list(places)):
            raise ValueError(
                f"Node {label(node, self._names)} has the levels"
                f" {listing(map(repr, levels))}, but a table labels them"
                f" {listing(map(repr, labels))}. To go by position, pass an array."
            )
        return tuple(places)

    def _orders(self, table: Any, nodes: list[int]) -> tuple[tuple[int, ...], ...]:
        """Return that for each axis of a frame or a Series of the right shape."""
        if table.ndim < len(nodes):
            nodes = [max(nodes, key=self.n_levels.__getitem__)]
        return tuple(map(self._order, nodes, table.axes))

    def of_edges(self, pairwise: Any) -> tuple[list[list[int]], Floats, list[int]]:
        """Return the edges of a dict, their tables in a row, and where those begin."""
        if not isinstance(pairwise, Mapping):
            kind = type(pairwise).__name__
            raise TypeError(f"pairwise must be a dict {{(i, j): table}}, got {kind}.")
        keys = NodeKeys(self._names)
        edges = []
        starts = []
        tables = []
        n_cells = 0
        # Each object is kept beside its numbers, so that no other can take its id.
        read: dict[int, tuple[Any, Floats]] = {}
        # Pairs that are given the same object, in the same order, share one table.
        start_of: dict[tuple, int] = {}
        for key, given in pairwise.items():
            if not isinstance(key, tuple) or len(key) != 2:
                raise ValueError(
                    f"A key of pairwise must be a pair of nodes, got {key!r}."
                )
            pair = [keys.position(node, len(self.n_levels), "pairwise") for node in key]
            if id(given) not in read:
                read[id(given)] = given, self._numbers(given, pair)
            table = read[id(given)][1]
            self._check_shape(table, pair)
            orders = self._orders(given, pair) if isinstance(given, _LABELLED) else ()
            if (id(given), orders) not in start_of:
                start_of[id(given), orders] = n_cells
                tables.append(table[np.ix_(*orders)])
                n_cells += table.size
            edges.append(pair)
            starts.append(start_of[id(given), orders])
        return edges, np.concatenate([[], *tables], axis=None), starts

    def _numbers(self, table: Any, pair: list[int]) -> Floats:
        if isinstance(table, Mapping):
            raise TypeError(
                f"The table of {list_pairs([pair], self._names)} is a dict. Pass an"
                " array, or a DataFrame or Series that is labelled by the levels."
            )
        return as_floats(table)

    def _check_shape(self, table: Floats, pair: list[int]) -> None:
        levels = [self.n_levels[node] for node in pair]
        if table.shape not in _shapes(*levels):
            raise ValueError(
                f"The table of {list_pairs([pair], self._names)} must have shape"
                f" {tuple(max(count, 1) for count in levels)}, got {table.shape}."
            )


def _are_numbers_of_levels(labels: list) -> bool:
    """Return whether the labels are 0, 1, ... in some order, and not booleans."""
    are_integers = all(type(one) is int for one in labels)
    return are_integers and sorted(labels) == list(range(len(labels)))
