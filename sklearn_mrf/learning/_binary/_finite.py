"""Finding the weights that data cannot determine: infinite, or unidentified."""

from dataclasses import replace

import numpy as np

from ..._utils.edges import edge_keys
from ..._utils.messages import list_nodes, list_pairs, warn
from ..._utils.types import Ints
from ...models import BinaryModel
from .._prior import refuse_unbounded
from .._settings import Settings
from ._data import BinaryData
from ._optimise import GraphFit

# A fit that is running off has passed this weight by the time that it stops.
_SUSPECT_WEIGHT = 2.0
# At this tolerance such a weight grows by several units, and a finite one hardly moves.
_TIGHT_TOL = 1e-9
_RUNAWAY_GROWTH = 1.0


def identified_edges(data: BinaryData, edges: Ints, *, keep: bool = False) -> Ints:
    """Warn about the pairs that no row speaks to, and drop them unless ``keep``.

    EM would stay at its first guess for them, while the likelihood's own optimum may
    still learn them through their neighbours.
    """
    kept = data.informative(edges)
    if len(kept) < len(edges):
        lost = ~np.isin(edge_keys(edges, data.n_nodes), edge_keys(kept, data.n_nodes))
        fate = "rest on their neighbours and the prior" if keep else "get no edge"
        warn(
            f"The pairs {list_pairs(edges[lost], data.names)} {fate}: they are never"
            " observed together, or one column is constant wherever they are, as with"
            " skip logic. If they are really linked, nearby weights and errors can be"
            " far off."
        )
    return edges if keep else kept


def refuse_constant_columns(data: BinaryData) -> None:
    """Raise an error for a column whose bias would be infinite."""
    if data.constant.any():
        columns = list_nodes(np.flatnonzero(data.constant), data.names)
        refuse_unbounded(f"column {columns} is constant")


def refuse_empty_cells(
    data: BinaryData, edges: Ints, positive: bool = False, option: str = "l2"
) -> None:
    """Raise an error for an edge whose 2 x 2 table drives its weight to infinity."""
    empty = data.empty_cells(edges)
    # An empty 01 or 10 pulls the weight up; an empty 00 or 11 pulls it down.
    unbounded = empty[0, 1] | empty[1, 0] if positive else empty.any(axis=(0, 1))
    if unbounded.any():
        pairs = list_pairs(edges[unbounded], data.names)
        refuse_unbounded(
            f"some combination of values never occurs in the columns {pairs}", option
        )


def refuse_runaway(
    model: BinaryModel,
    data: BinaryData,
    learn: GraphFit,
    settings: Settings,
    option: str = "l2",
) -> None:
    """Raise an error for weights that keep growing as the tolerance is tightened.

    Larger groups of columns can separate the data though no 2 x 2 table has a gap.
    """
    if np.abs(model.edge_weights).max(initial=0) < _SUSPECT_WEIGHT:
        return
    loose = learn(data, model.edges, settings, model).model
    tight = learn(data, model.edges, replace(settings, tol=_TIGHT_TOL), loose).model
    growth = np.abs(tight.edge_weights) - np.abs(loose.edge_weights)
    # Once the loss has reached zero to rounding, the weights are huge and stand still.
    # No finite odds ratio of n cases comes near n cubed.
    absurd = 5 + 3 * np.log(data.total / min(data.frequencies.min(), 1))
    growth[np.abs(loose.edge_weights) > absurd] += 2 * _RUNAWAY_GROWTH
    if growth.max() > _RUNAWAY_GROWTH:
        n_fastest = (growth > growth.max() / 2).sum()
        pairs = list_pairs(model.edges[np.argsort(-growth)[:n_fastest]], model.names)
        refuse_unbounded(
            f"the data are separated, and the weights of {pairs} grow without bound",
            option,
        )
