"""A mixed model's parameters on one graph: as a vector, as tables, and as a model."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._kernels.mixed_conditionals import transform
from ..._utils.edges import Arcs, edge_keys, neighbourhoods
from ..._utils.types import Floats, Ints
from ...models import MixedModel, starts_of
from ._basis import Basis, spans

# During a fit, a level without rows has these log-odds against the others.
_UNSHOWN = -200.0
# Afterwards such a level counts as this many rows.
_PRIOR_ROWS = 0.5


class Potentials(NamedTuple):
    """A model's arrays, or slopes in them, with the measurements standardised."""

    own: Floats
    precisions: Floats
    tables: Floats


def _block_positions(bounds: Ints, edges: Ints) -> tuple[Ints, Ints]:
    """Return each cell's row and column, for blocks whose sides are the nodes' runs."""
    sizes = np.diff(bounds)
    column_node = np.repeat(edges[:, 1], sizes[edges[:, 0]])
    rows = np.repeat(spans(bounds, edges[:, 0]), sizes[column_node])
    return rows, spans(bounds, column_node)


class Space:
    """The vector holds the edges' weights, the shown levels' terms and the precisions.

    With centred features, a continuous node's linear term is zero at every optimum.
    """

    def __init__(self, basis: Basis, edges: Ints) -> None:
        data = basis.data
        self.basis = basis
        self.data = data
        self.edges = np.ascontiguousarray(edges, dtype=np.int64)
        self.weight_bounds = starts_of(basis.n_features[edges].prod(axis=1))
        self.table_bounds = starts_of(data.widths[edges].prod(axis=1))
        #: The node of each entry of ``own``.
        self.owners = np.repeat(np.arange(data.n_nodes), data.widths)
        varies = ~data.constant
        #: The entries of ``own``, and the nodes, whose terms and precisions are free.
        self.levels = np.flatnonzero(
            (varies & (data.n_levels > 0))[self.owners] & (basis.shares > 0)
        )
        self.measured = np.flatnonzero(varies & (data.n_levels == 0))
        self.n_weights = int(self.weight_bounds[-1])
        self.weight_part = slice(0, self.n_weights)
        self.level_part = slice(self.n_weights, self.n_weights + len(self.levels))
        self.size = self.level_part.stop + len(self.measured)
        self.precision_part = slice(self.level_part.stop, self.size)

    @cached_property
    def arcs(self) -> Arcs:
        """Both directions of each edge."""
        return neighbourhoods(self.edges, self.data.n_nodes)

    @cached_property
    def weight_features(self) -> tuple[Ints, Ints]:
        """The two features that each weight multiplies."""
        return _block_positions(self.basis.bounds, self.edges)

    @property
    def table_levels(self) -> tuple[Ints, Ints]:
        """The two entries of ``own`` at which each cell of the tables stands."""
        return _block_positions(self.data.starts, self.edges)

    def tables(self, weights: Floats) -> Floats:
        """Return the tables ``F_i W F_j'``, F being a node's features."""
        basis = self.basis
        return transform(
            weights, self.edges, basis.maps, self.data.widths, basis.n_features
        )

    def weight_slopes(self, d_tables: Floats) -> Floats:
        """The transpose of `tables`."""
        return self._reduced(d_tables, self.basis.adjoints)

    def _reduced(self, tables: Floats, maps: Floats) -> Floats:
        n_features = self.basis.n_features
        return transform(tables, self.edges, maps, n_features, self.data.widths)

    def potentials(self, x: Floats, *, prior_mass: bool = False) -> Potentials:
        """Return the arrays of a vector, with or without mass for unshown levels."""
        own = np.zeros(len(self.owners))
        own[self.levels] = x[self.level_part]
        odds = _PRIOR_ROWS / (self.data.total + _PRIOR_ROWS)
        self.basis.fill_unshown(own, np.log(odds) if prior_mass else _UNSHOWN)
        precisions = (self.data.n_levels == 0).astype(np.float64)
        precisions[self.measured] = x[self.precision_part]
        return Potentials(own, precisions, self.tables(x[self.weight_part]))

    def gradient(self, slopes: Potentials) -> Floats:
        """The transpose of `potentials`."""
        weights = self.weight_slopes(slopes.tables)
        own = slopes.own[self.levels]
        return np.concatenate([weights, own, slopes.precisions[self.measured]])

    def independent(self) -> Floats:
        """Return the vector of independent columns."""
        x = np.zeros(self.size)
        x[self.level_part] = np.log(self.basis.shares[self.levels])
        x[self.precision_part] = 1
        return x

    def carried(self, other: "Space", x: Floats) -> Floats:
        """Return another graph's vector on this one, with zeros for new edges."""
        theirs, ours = _common_edges(other.edges, self.edges, self.data.n_nodes)
        weights = np.zeros(self.n_weights)
        weights[spans(self.weight_bounds, ours)] = x[spans(other.weight_bounds, theirs)]
        return np.concatenate([weights, x[other.n_weights :]])

    def vector(self, model: MixedModel | None) -> Floats:
        """Return the vector nearest to a model of the same columns, as a start."""
        if model is None:
            return self.independent()
        data = self.data
        theirs, ours = _common_edges(model.edges, self.edges, data.n_nodes)
        cells = spans(self.table_bounds, ours)
        shifts = model.table_starts[theirs] - self.table_bounds[ours]
        sources = cells + np.repeat(shifts, np.diff(self.table_bounds)[ours])
        tables = np.zeros(self.table_bounds[-1])
        tables[cells] = model.tables[sources]
        rows, columns = self.table_levels
        # Centring moves into the own terms each table's mean over the far node.
        is_discrete = data.n_levels[self.owners] > 0
        means = np.where(is_discrete, self.basis.shares, data.centres[self.owners])
        own = model.own + self._pulls(tables, means, rows, columns)
        own -= np.maximum.reduceat(own, data.starts[:-1])[self.owners]
        scales = data.scales[self.owners]
        standard = tables * scales[rows] * scales[columns]
        precisions = model.precisions * data.scales**2
        weights = self._reduced(standard, self.basis.projections)
        x = np.concatenate([weights, own[self.levels], precisions[self.measured]])
        return x if np.isfinite(x).all() else self.independent()

    def _pulls(self, tables: Floats, at: Floats, rows: Ints, columns: Ints) -> Floats:
        """Return each node's sum, over its edges, of the table times the far ``at``."""
        forward = np.bincount(rows, tables * at[columns], len(at))
        return forward + np.bincount(columns, tables * at[rows], len(at))

    def standard_model(self, potentials: Potentials) -> MixedModel:
        """Return the model of the standardised table, over the levels that it shows."""
        own, precisions, tables = potentials
        own = np.where(self.basis.shares > 0, own, -np.inf)
        return MixedModel(
            self.data.n_levels, own, self.edges, tables, precisions=precisions
        )

    def model(self, potentials: Potentials, spreads: Floats) -> MixedModel:
        """Return the model in the table's own units, with the covariances V."""
        data = self.data
        own, precisions, tables = potentials
        if len(data.continuous):
            rows, columns = self.table_levels
            scales = data.scales[self.owners]
            centres = data.centres[self.owners]
            precisions = precisions / data.scales**2
            tables = tables / scales[rows] / scales[columns]
            own = own / scales + precisions[self.owners] * centres
            own -= self._pulls(tables, centres, rows, columns)
            spreads = spreads * np.repeat(data.scales**2, data.widths**2)
        return MixedModel(
            data.n_levels,
            own,
            self.edges,
            tables,
            precisions=precisions,
            kinds=list(data.kinds),
            categories=data.categories,
            names=data.names,
            covariances=spreads,
        )


def _common_edges(first: Ints, second: Ints, n_nodes: int) -> tuple[Ints, Ints]:
    """Return the numbers, in each of two lists, of the edges that are in both."""
    keys = edge_keys(first, n_nodes), edge_keys(second, n_nodes)
    return np.intersect1d(*keys, assume_unique=True, return_indices=True)[1:]
