"""The flat layout in which a mixed model's marginals travel.

Inside the engine, ``Marginals.nodes``, ``stderr`` and ``r_hat`` have the layout of the
model's ``own``. ``Marginals.edges`` holds each edge's table, row by row, one edge after
another, even where the model's edges share a table.
"""

from itertools import pairwise

import numpy as np

from ..._utils.types import Floats, Ints
from ...models import MixedModel, runs, starts_of


def table_sizes(model: MixedModel) -> Ints:
    """Return the number of cells in each edge's table."""
    return model.widths[model.edges[:, 0]] * model.widths[model.edges[:, 1]]


def cell_sources(model: MixedModel) -> Ints:
    """Return the position in ``tables`` of each cell of each edge."""
    return runs(model.table_starts, table_sizes(model))


def cell_ends(model: MixedModel) -> tuple[Ints, Ints]:
    """Return where in ``own`` the row and the column of each edge's cells are."""
    first, second = model.edges.T
    n_rows = model.widths[first]
    row_sizes = np.repeat(model.widths[second], n_rows)
    rows = np.repeat(runs(model.own_starts[first], n_rows), row_sizes)
    return rows, runs(np.repeat(model.own_starts[second], n_rows), row_sizes)


def by_node(model: MixedModel, flat: Floats) -> list:
    """Return an array for each discrete node, and a number for each continuous one."""
    if model.n_nodes and model.n_levels.min() == model.n_levels.max() > 0:
        return list(flat.reshape(model.n_nodes, -1))
    bounds = pairwise(model.own_starts.tolist())
    return [
        flat[start:stop] if n_levels else flat[start]
        for n_levels, (start, stop) in zip(model.n_levels.tolist(), bounds, strict=True)
    ]


def by_edge(model: MixedModel, flat: Floats) -> list:
    """Return a table for each edge."""
    shapes = model.widths[model.edges]
    if len(shapes) and (shapes == shapes[0]).all():
        return list(flat.reshape(-1, *shapes[0]))
    bounds = pairwise(starts_of(table_sizes(model)).tolist())
    return [
        flat[start:stop].reshape(shape)
        for shape, (start, stop) in zip(shapes.tolist(), bounds, strict=True)
    ]
