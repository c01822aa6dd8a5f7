"""The terms of a mixed model's log potential, at states and under evidence."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._utils.messages import list_nodes, list_pairs
from .._utils.types import Bools, Floats, Ints
from ._mixed_layout import runs

if TYPE_CHECKING:
    from ._mixed import MixedModel

_IMPOSSIBLE = "The evidence is impossible under this model:"


def terms_of(model: "MixedModel", states: Floats, edges: Any) -> tuple[Floats, Floats]:
    """Return the terms of every node and of some edges, reading a gap as 0."""
    at, value = model._features(states)
    own = model.own[model.own_starts[:-1] + at] * value
    i, j = model.edges[edges].T
    cells = at.take(i, axis=-1)
    cells *= model.widths[j]
    cells += at.take(j, axis=-1)
    cells += model.table_starts[edges]
    pairs = model.tables.take(cells)
    if not model.n_levels.all():
        pairs *= value.take(i, axis=-1)
        pairs *= value.take(j, axis=-1)
    return own - model.precisions * value**2 / 2, pairs


def observed_total(model: "MixedModel", values: Floats, between: Bools) -> float:
    """Return the offset and the terms among the observed nodes."""
    own, pairs = terms_of(model, values, between)
    own[np.isnan(values)] = 0
    if (own == -np.inf).any():
        nodes = list_nodes(np.flatnonzero(own == -np.inf), model.names)
        raise ValueError(f"{_IMPOSSIBLE} it forbids the value of node {nodes}.")
    if (pairs == -np.inf).any():
        both = list_pairs(model.edges[between][pairs == -np.inf], model.names)
        raise ValueError(f"{_IMPOSSIBLE} it forbids the values of {both} together.")
    return float(model.offset + own.sum() + pairs.sum())


def own_given(model: "MixedModel", values: Floats, crossing: Ints) -> Floats:
    """Return ``own`` with the terms of the edges that have one end observed."""
    at, value = model._features(values)
    i, j = model.edges[crossing].T
    # An observed second node picks a column of the table, and a first one a row.
    column = np.isnan(values[i])
    free = np.where(column, i, j)
    seen = np.where(column, j, i)
    sizes = model.widths[free]
    first = model.table_starts[crossing] + at[seen] * np.where(column, 1, sizes)
    cells = runs(first, sizes, np.where(column, model.widths[j], 1))
    terms = model.tables[cells] * np.repeat(value[seen], sizes)
    targets = runs(model.own_starts[free], sizes)
    own = model.own + np.bincount(targets, terms, len(model.own))
    if (terms == -np.inf).any():
        stuck = np.maximum.reduceat(own, model.own_starts[:-1]) == -np.inf
        if stuck.any():
            nodes = list_nodes(np.flatnonzero(stuck), model.names)
            raise ValueError(f"{_IMPOSSIBLE} it leaves node {nodes} no level.")
    return own
