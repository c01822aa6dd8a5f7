"""A mixed model's parameters in the zero-sum gauge, where equal models have equal ones.

Each table is centred, and the row and column effects that it loses go to its nodes. A
discrete node's own terms are then centred too.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._utils.edges import edge_keys
from .._utils.messages import label
from .._utils.types import Floats, Ints
from ._mixed_layout import by_shape, runs, stacked, starts_of
from ._mixed_sizes import centred_stack

if TYPE_CHECKING:
    from ._mixed import MixedModel


def parameters(model: "MixedModel", edges: Ints) -> Floats:
    """Return the cells of the sorted edges' tables, own terms, and the precisions."""
    discrete = model.n_levels > 0
    starts = starts_of(model.widths[edges].prod(axis=1))
    wanted = np.append(edge_keys(edges, model.n_nodes), -1)
    couplings = np.zeros(starts[-1])
    own = model.own.copy()
    for group, a, b in by_shape(model.widths[model.edges]):
        ends = model.edges[group]
        tables = stacked(model.tables, model.table_starts[group], a, b)
        if not np.isfinite(tables).all():
            raise _forbidden_states()
        # A mean over one node's levels is an effect of the other node alone.
        for node, other, axis in [(*ends.T, 2), (*ends.T[::-1], 1)]:
            effects = tables.mean(axis=axis) * discrete[other, None]
            cells = runs(model.own_starts[node], model.widths[node])
            np.add.at(own, cells, effects.ravel())
        keys = edge_keys(ends, model.n_nodes)
        places = np.searchsorted(wanted[:-1], keys)
        found = wanted[places] == keys
        cells = starts[places[found], None] + np.arange(a * b)
        couplings[cells.ravel()] = centred_stack(tables, discrete[ends])[found].ravel()
    if not np.isfinite(own).all():
        raise _forbidden_states()
    means = np.add.reduceat(own, model.own_starts[:-1]) / model.widths
    own -= np.repeat(means * discrete, model.widths)
    return np.concatenate([couplings, own, model.precisions[~discrete]])


def _forbidden_states() -> ValueError:
    return ValueError(
        "The model forbids some states, so it has infinite parameters, whose errors"
        " cannot be measured. Give those states a finite log potential."
    )


def parameter_terms(model: "MixedModel") -> dict[str, Any]:
    """Return the nodes and the levels of each of the model's own `parameters`."""
    texts = [
        list(map(str, levels or range(count))) or ["value"]
        for levels, count in zip(model.categories, model.n_levels, strict=True)
    ]
    terms = [(i, j, a, b) for i, j in model.edges for a in texts[i] for b in texts[j]]
    terms += [(i, i, a, "") for i, own in enumerate(texts) for a in own]
    terms += [(i, i, "value", "value") for i in np.flatnonzero(model.n_levels == 0)]
    columns = "source", "target", "source_level", "target_level"
    return dict(zip(columns, map(list, zip(*terms, strict=True)), strict=True))


def level_orders(model: "MixedModel", truth: "MixedModel") -> list[list[int]]:
    """Return, for each node, the numbers that an estimate gives to the truth's levels.

    Levels are matched by label, or in their order if the estimate has no labels.
    """
    orders = []
    for node in range(truth.n_nodes):
        found, true = (_levels(one, node) for one in (model, truth))
        if model.categories[node] is None and len(found) == len(true):
            found = true
        if set(found) != set(true):
            raise ValueError(
                f"Node {label(node, truth.names)} is {_described(found)} in model_, and"
                f" {_described(true)} in the truth."
            )
        orders.append([found.index(level) for level in true] or [0])
    return orders


def _levels(model: "MixedModel", node: int) -> tuple:
    return model.categories[node] or tuple(range(model.n_levels[node]))


def _described(levels: tuple) -> str:
    return f"discrete with the levels {list(levels)}" if levels else "continuous"
