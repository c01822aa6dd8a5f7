"""A table in a form that no order of columns or levels, and no unit, changes.

Draws follow the layout of a table. Those for this form are the same however the user
wrote the table down, and so is every edge that rests on them.
"""

from dataclasses import replace

import numpy as np

from ..._utils.edges import edge_keys
from ..._utils.types import TINY, Floats, Ints
from ...models import select_names
from .._search import content_order
from ._data import MixedData
from ._terms import Completed

# Cells are rounded to this many decimals, which hides the order of their sums.
_DECIMALS = 6


def sorted_pairs(pairs: Ints, n_nodes: int) -> Ints:
    """Return pairs in the order of a model's edges."""
    pairs = np.sort(pairs, axis=1)
    return pairs[np.argsort(edge_keys(pairs, n_nodes))]


def _counts(data: MixedData, node: int) -> Floats:
    return data.level_counts[data.starts[node] : data.starts[node + 1]]


def with_constants_filled(data: MixedData) -> MixedData:
    """Return the table with a constant column's value in that column's gaps."""
    if data.complete or not data.constant.any():
        return data
    rows = data.rows.copy()
    for node in np.flatnonzero(data.constant).tolist():
        level = _counts(data, node).argmax()
        rows[:, node] = level if data.n_levels[node] else data.centres[node]
    return replace(data, rows=rows)


def _marks(data: MixedData, node: int) -> Floats:
    """Return how usual each cell of a column is, and 0 for a gap."""
    if data.n_levels[node] == 0:
        return np.nan_to_num(1 / (1 + data.values[data.places[node]] ** 2))
    shares = np.append(_counts(data, node) / data.total, 0)
    return shares[data.codes[data.places[node]]]


def _level_order(data: MixedData, node: int, row_marks: Floats) -> Ints:
    """Return a node's levels, without the empty ones that hold no place on a scale."""
    counts = _counts(data, node)
    sums = np.bincount(data.codes[data.places[node]] + 1, row_marks, len(counts) + 1)[
        1:
    ]
    if data.kinds[node] == "nominal":
        order = np.argsort((sums / data.total).round(2 * _DECIMALS), kind="stable")
        return order[counts[order] > 0]
    levels = np.arange(len(counts))
    centred = levels - levels @ counts / max(counts.sum(), TINY)
    return levels if centred @ sums >= 0 else levels[::-1]


class Canonical:
    """The columns of a table that vary, sorted and recoded by their contents."""

    def __init__(self, data: MixedData) -> None:
        self._original = data = data.collapsed()
        varying = np.flatnonzero(~data.constant)
        totals = sum(
            (_marks(data, node) for node in varying.tolist()), np.zeros(len(data.rows))
        )
        row_marks = (2 + np.sin(totals)) * data.frequencies
        signatures = np.array(
            [_marks(data, node) @ row_marks for node in varying.tolist()]
        )
        names = data.names and select_names(data.names, varying)
        #: The original column at each place.
        self.columns = varying[content_order(signatures / data.total, names)]
        #: The original of each level, or the sign that a measurement was given.
        self._codings: list[np.ndarray] = []
        rows = np.empty((len(data.rows), len(varying)))
        for place, node in enumerate(self.columns):
            rows[:, place] = self._recoded(node, row_marks)
        n_levels = np.array([len(coding) for coding in self._codings], dtype=np.int64)
        recoded = replace(
            data,
            rows=rows,
            names=select_names(data.names or range(data.n_nodes), self.columns),
            kinds=[data.kinds[node] for node in self.columns],
            n_levels=n_levels * (data.n_levels[self.columns] > 0),
            categories=[
                [data.level_label(node, level) for level in coding.tolist()]
                if data.n_levels[node]
                else None
                for node, coding in zip(self.columns, self._codings, strict=True)
            ],
        )
        order = np.lexsort([data.frequencies, *rows.T])
        self.data = recoded.take(order)
        #: The same rows in their original form, for folds that no recoding changes.
        self.cases = data.take(order)

    def _recoded(self, node: int, row_marks: Floats) -> Floats:
        data = self._original
        if data.n_levels[node] == 0:
            values = data.values[data.places[node]]
            sign = 1.0 if np.nan_to_num(values) @ row_marks >= 0 else -1.0
            self._codings.append(np.array([sign]))
            return (sign * values).round(_DECIMALS) + 0.0
        order = _level_order(data, node, row_marks)
        self._codings.append(order)
        numbers = np.full(data.n_levels[node] + 1, np.nan)
        numbers[order] = np.arange(len(order))
        return numbers[data.codes[data.places[node]]]

    @property
    def signs(self) -> Floats:
        """-1 at each place whose scale was reversed, and otherwise 1."""
        is_reversed = [
            kind != "nominal" and (coding[0] < 0 or coding[0] > coding[-1])
            for kind, coding in zip(self.data.kinds, self._codings, strict=True)
        ]
        return np.where(is_reversed, -1.0, 1.0)

    def pairs(self, original: Ints) -> Ints:
        """Return the pairs among the columns that vary, by their places."""
        places = np.full(self._original.n_nodes, -1)
        places[self.columns] = np.arange(len(self.columns))
        moved = places[original]
        return sorted_pairs(moved[(moved >= 0).all(axis=1)], len(self.columns))

    def original_pairs(self, pairs: Ints) -> Ints:
        """Return pairs of places as pairs of the original columns."""
        return sorted_pairs(self.columns[pairs], self._original.n_nodes)

    def restored(self, table: Completed) -> MixedData:
        """Return completed rows in the original form."""
        data = self._original
        rows = self.cases.rows.repeat(table.n_draws, axis=0)
        for place, node in enumerate(self.columns):
            gaps = np.isnan(rows[:, node])
            drawn = table.rows.rows[gaps, place]
            coding = self._codings[place]
            if data.n_levels[node]:
                rows[gaps, node] = coding[drawn.astype(np.int64)]
            else:
                rows[gaps, node] = (
                    data.centres[node] + data.scales[node] * coding * drawn
                )
        return replace(data.without_design(), rows=rows, weights=table.rows.weights)
