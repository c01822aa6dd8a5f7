"""A model's distinct tables, stacked by shape so that arrays can work on them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._utils.types import Floats, Ints
from ...models import MixedModel, by_shape, stacked
from ._cells import table_sizes

# Approximate methods leave out the edges' marginals past this many cells in all.
_MOST_PAIR_CELLS = 2**23


class Group(NamedTuple):
    """The edges whose tables have one shape."""

    edges: Ints
    #: The number of each edge's table.
    which: Ints
    #: The distinct tables, indexed by table, row and column.
    tables: Floats


def groups_of(model: MixedModel) -> list[Group]:
    """Return the edges by shape, with each shared table once."""
    groups = []
    for edges, n_rows, n_columns in by_shape(model.n_levels[model.edges]):
        starts, which = np.unique(model.table_starts[edges], return_inverse=True)
        tables = stacked(model.tables, starts, n_rows, n_columns)
        groups.append(Group(edges, which, tables))
    return groups


def flattened(
    groups: list[Group], change: Callable[[Floats], Floats]
) -> tuple[Floats, Ints]:
    """Return the changed tables in one array, and where each edge's begins."""
    starts = np.zeros(sum(len(group.edges) for group in groups), dtype=np.int64)
    parts = [np.zeros(0)]
    for edges, which, tables in groups:
        starts[edges] = sum(map(len, parts)) + which * tables[0].size
        parts.append(change(tables).ravel())
    return np.concatenate(parts), starts


def edge_values(groups: list[Group], value: Callable[[Floats], np.ndarray]) -> Floats:
    """Return one number an edge, from a function that gives one a table."""
    values = np.zeros(sum(len(group.edges) for group in groups))
    for edges, which, tables in groups:
        values[edges] = value(tables)[which]
    return values


def n_pair_cells(model: MixedModel) -> int:
    """Return the size of the edges' marginals, or 0 if they are too many to keep."""
    n_cells = int(table_sizes(model).sum())
    return n_cells if n_cells <= _MOST_PAIR_CELLS else 0


def least_allowed(tables: Floats) -> Floats:
    """Return each table's least finite value."""
    return tables.min(axis=(1, 2), initial=np.inf, where=np.isfinite(tables))
