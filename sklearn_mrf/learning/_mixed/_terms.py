"""A table's columns as the terms of regressions.

Each node's features are centred and whitened over the rows. So no statistic depends on
a column's units or on the order of its levels, and a level without rows has no term.
"""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from ..._kernels.mixed_worths import draw_sums, level_sums, whiten
from ..._utils.types import TINY, Bools, Floats, Ints
from ._data import MixedData

#: A standardised variance below this is lost in rounding.
DETERMINED = 1e-9
# Features are spelt out for this many cells at a time, or else this many rows.
_BLOCK_CELLS = 2**17
_LEAST_ROWS = 256
_USUAL_REACH = 2.0


class Completed(NamedTuple):
    """A table, and the same with weighted completions of each row with gaps."""

    observed: MixedData
    rows: MixedData
    #: Each observed row's number of completions, which are adjacent and in order.
    n_draws: Ints

    @classmethod
    def of(cls, data: MixedData) -> "Completed":
        """Return a table that has no gaps."""
        return cls(data, data, np.ones(len(data.rows), dtype=np.int64))

    def row_means(self, values: Floats) -> Floats:
        """Return each observed row's mean over its completions, along the last axis."""
        if self.rows is self.observed:
            return values
        firsts = self.n_draws.cumsum() - self.n_draws
        return np.add.reduceat(values, firsts, axis=-1) / self.n_draws

    def within(self, values: Floats) -> Floats:
        """Return each completion's values, less its row's means."""
        return values - self.row_means(values).repeat(self.n_draws, axis=-1)

    @property
    def bessel_factors(self) -> Floats:
        """For each observed row, what makes the spread of its completions unbiased."""
        return self.n_draws / (self.n_draws - 1).clip(1)

    def information(self, scores: Floats, weights: Floats) -> tuple[float, float]:
        """Return two shares of the variance that scores would have without gaps.

        The first is the information in the observed cells (Louis 1982). The second is
        the noise that the draws add to the scores' sum.
        """
        total, within, noise = draw_sums(np.atleast_2d(scores), weights, self.n_draws)
        total = max(total, TINY)
        return max(1 - within / total, 0), noise / total


class Response(NamedTuple):
    """A discrete node as an outcome, over the levels that have rows."""

    levels: NDArray[np.int32]
    #: Its features, a row each, and a column a level.
    features: Floats


def _whitened(features: Floats, counts: Floats) -> Floats:
    """Return uncorrelated features of mean 0 and variance 1, a row each."""
    shares = counts / max(counts.sum(), TINY)
    centred = (features - shares @ features).T * (counts > 0)
    return whiten((centred * shares) @ centred.T, DETERMINED) @ centred


class Terms:
    """The features of completed rows, spelt out only for a few nodes at a time."""

    def __init__(self, table: Completed) -> None:
        data = table.rows
        self.table = table
        self.data = data
        self.is_discrete = data.n_levels > 0
        self._counts = np.split(data.level_counts, data.starts[1:-1])
        self._tables = {
            node: _whitened(data.features[node], self._counts[node])
            for node in data.discrete.tolist()
        }
        self.widths = np.ones(data.n_nodes, dtype=np.int64)
        self.widths[data.discrete] = [len(table) for table in self._tables.values()]
        self.starts = np.concatenate([[0], np.cumsum(self.widths)])
        self._spans = list(starmap(range, pairwise(self.starts.tolist())))
        self._responses: dict[int, Response] = {}

    def of(self, node: int, rows: slice = slice(None)) -> Floats:
        """Return a node's features, of shape (n_features, n_rows)."""
        place = self.data.places[node]
        if self.is_discrete[node]:
            return self._tables[node].take(self.data.codes[place, rows], axis=1)
        return self.data.values[place : place + 1, rows]

    def of_all(self, rows: slice) -> Floats:
        """Return every node's features in a few rows."""
        return np.concatenate([self.of(node, rows) for node in range(len(self.widths))])

    @cached_property
    def level_features(self) -> Floats:
        """The features of each level, or of one unit of a measurement, a row each."""
        units = (1 / self.data.scales).tolist()
        return linalg.block_diag(
            *(np.transpose(self._tables.get(j, unit)) for j, unit in enumerate(units))
        )

    @property
    def level_centres(self) -> Floats:
        """For the rows of `level_features`, the value at which a measurement's is 0."""
        return self.data.centres.repeat(self.data.widths)

    @cached_property
    def reaches(self) -> Floats:
        """How far out each node's features go, or a measurement's mostly do."""
        reaches = np.full(len(self.widths), _USUAL_REACH)
        # A few rows far out show in the fourth moment, and can separate a rare level.
        squares = np.square(self.data.values)
        fourths = np.einsum("ar,ar,r->a", squares, squares, self.data.frequencies)
        reaches[self.data.continuous] = np.sqrt(fourths / self.data.total).clip(
            _USUAL_REACH
        )
        for node, table in self._tables.items():
            reaches[node] = np.linalg.norm(table, axis=0).max()
        return reaches

    def cell_squares(self, nodes: Ints) -> Floats:
        """Return the form that sums the squares of a table's cells, for a `design`."""
        tables = [self._tables.get(node, np.ones((1, 1))) for node in nodes.tolist()]
        centred = [t - t.mean(axis=1, keepdims=True) * (t.shape[1] > 1) for t in tables]
        return linalg.block_diag(0.0, *(table @ table.T for table in centred))

    def design(self, nodes: Iterable[int]) -> Floats:
        """Return a line of ones, and then the features of some nodes."""
        return np.concatenate([np.ones((1, len(self.data.rows))), *map(self.of, nodes)])

    def block(self, nodes: Ints, node: int) -> slice:
        """Return a node's lines in the `design` of some sorted nodes, if it has any."""
        first = 1 + self.widths[nodes[nodes < node]].sum()
        return slice(first, first + self.widths[node] * (node in nodes))

    def positions(self, nodes: Ints) -> Ints:
        """Return where the features of some nodes lie among those of all."""
        places = [place for node in nodes.tolist() for place in self._spans[node]]
        return np.array(places, dtype=np.int64)

    def response(self, node: int) -> Response:
        """Return a discrete node as an outcome."""
        if node not in self._responses:
            shown = self._counts[node] > 0
            numbers = (shown.cumsum() - 1).clip(0).astype(np.int32)
            levels = numbers[self.data.codes[self.data.places[node]]]
            self._responses[node] = Response(levels, self._tables[node][:, shown])
        return self._responses[node]

    @cached_property
    def gaps(self) -> Bools:
        """Which cells were drawn, of shape (n_nodes, n_rows)."""
        return np.isnan(self.table.observed.rows).T.repeat(self.table.n_draws, axis=1)

    @cached_property
    def gap_rows(self) -> list[Ints]:
        """For each node, the rows in which it was drawn."""
        return [np.flatnonzero(line) for line in self.gaps]

    def weights(self, node: int) -> Floats:
        """Return the weights of the rows that show a node, and 0 for the others."""
        if self.table.observed.complete:
            return self.data.frequencies
        return np.where(self.gaps[node], 0.0, self.data.frequencies)

    @cached_property
    def covariance(self) -> Floats:
        """The covariance matrix of all features."""
        size = self.starts[-1]
        sums = np.zeros((size, size))
        step = max(_BLOCK_CELLS // size, _LEAST_ROWS)
        for first in range(0, len(self.data.rows), step):
            rows = slice(first, first + step)
            block = self.of_all(rows)
            block *= np.sqrt(self.data.frequencies[rows])
            sums += block @ block.T
        return sums / self.data.total

    def linear_products(
        self, node: int, neighbours: Ints, design: Floats
    ) -> tuple[Floats, Floats]:
        """Return the products of a `design` with itself, and with a measurement.

        They are over the rows that show it, and so those of all less those of its gaps.
        """
        data = self.data
        at = self.positions(np.append(neighbours, node))
        sums = np.zeros((len(at) + 1, len(at) + 1))
        sums[0, 0] = data.total
        sums[1:, 1:] = data.total * self.covariance[at[:, None], at]
        if not self.table.observed.complete:
            gaps = self.gap_rows[node]
            lines = np.vstack(
                [design.take(gaps, axis=1), self.of(node).take(gaps, axis=1)]
            )
            sums -= (lines * data.frequencies[gaps]) @ lines.T
        return sums[:-1, :-1], sums[-1:, :-1]

    @cached_property
    def squared_correlations(self) -> Floats:
        """Each pair's sum of squared canonical correlations. All columns must vary."""
        by_node = np.add.reduceat(self.covariance**2, self.starts[:-1])
        return np.add.reduceat(by_node, self.starts[:-1], axis=1)

    @cached_property
    def _levels(self) -> tuple[NDArray[np.int32], Floats]:
        """Each discrete cell's number among all levels, and the features of those."""
        data = self.data
        firsts = np.concatenate([[0], data.n_levels[data.discrete].cumsum()])
        features = self.level_features[self.is_discrete.repeat(data.widths)]
        numbers = np.add(data.codes.T, firsts[:-1], dtype=np.int32, order="C")
        return numbers, features

    def products(self, lines: Floats) -> Floats:
        """Return the sum over rows of each line times each feature of every node."""
        numbers, features = self._levels
        sums = level_sums(numbers, lines, len(features)) @ features
        sums[:, self.starts[self.data.continuous]] = lines @ self.data.values.T
        return sums
