"""What stands in for an unobserved neighbour in a node's regression.

Summing out a neighbour k, whose log-odds are h when x_i = 0, adds
``softplus(h + W_ik) - softplus(h)`` to the log-odds of x_i. So the regression holds if
the gap takes that value over W_ik. Nothing is drawn, and no order of rows or columns
enters.
"""

import numpy as np
from scipy.special import expit

from ..._utils.parallel import short_slices
from ..._utils.types import MISSING, Codes, Floats, Ints
from ...models import BinaryModel

# Messages pass between a row's linked gaps for at most so many rounds, or until they
# move by less than this in log-odds. Damping settles them on loops.
_MAX_ROUNDS = 30
_TOLERANCE = 1e-2
_DAMPING = 0.25
# Below this weight, the quotient is lost in rounding.
_LEAST_WEIGHT = 1e-4


def _message(odds: Floats, weights: Floats) -> Floats:
    """Return what summing out a node of these log-odds adds to a neighbour's."""
    return np.logaddexp(0, odds + weights) - np.logaddexp(0, odds)


def _propagate(model: BinaryModel, rows: Codes) -> Floats:
    """Return each gap's log-odds given its row, by belief propagation."""
    gaps = rows == MISSING
    fields = ((rows == 1) @ model.weights + model.biases).ravel()
    first, second = model.edges.T
    row, edge = np.nonzero(gaps[:, first] & gaps[:, second])
    # Each link between two gaps carries a message from either cell to the other.
    sources = row * model.n_nodes + model.edges[edge].T
    targets = sources[::-1].ravel()
    weights = model.edge_weights[edge]
    messages = np.tile(weights / 2, (2, 1))

    def beliefs() -> Floats:
        return fields + np.bincount(targets, messages.ravel(), len(fields))

    for _ in range(_MAX_ROUNDS):
        cavities = beliefs()[sources] - messages[::-1]
        change = _message(cavities, weights) - messages
        messages += (1 - _DAMPING) * change
        if np.abs(change).max(initial=0) < _TOLERANCE:
            break
    return beliefs().reshape(rows.shape)


def _mean_chance(odds: Floats, weights: Floats) -> Floats:
    """Return the mean of ``sigmoid(odds + t weights)`` over t from 0 to 1."""
    weights = np.where(np.abs(weights) < _LEAST_WEIGHT, _LEAST_WEIGHT, weights)
    return _message(odds, weights) / weights


class StandIns:
    """The stand-ins of one table under one model, the guide."""

    def __init__(self, guide: BinaryModel, rows: Codes) -> None:
        self._weights = guide.weights
        self._odds = np.empty(rows.shape[::-1], dtype=np.float32)
        for part in short_slices(len(rows), 1000 * guide.n_nodes):
            self._odds[:, part] = _propagate(guide, rows[part]).T

    def values(self, nodes: Ints, rows: Ints, cells: Codes) -> Floats:
        """Return the cells of ``nodes[1:]``, as predictors of ``nodes[0]``.

        ``cells`` has a row a node, and a column for each of the table's ``rows``.
        """
        weights = self._weights[nodes][:, nodes].toarray()
        neighbour, place = np.nonzero(cells[1:] == MISSING)
        to_node = weights[0, 1:][neighbour]
        odds = self._odds[nodes[1:][neighbour], rows[place]].astype(np.float64)
        # A predictor must not know the outcome, so its part in the odds is taken out.
        without = odds - to_node * cells[0, place]
        values = cells[1:].astype(np.float64)
        values[neighbour, place] = _mean_chance(without, to_node)
        if weights[1:, 1:].any():
            # The outcome also reached each gap through the others linked to it.
            shifts = np.zeros(values.shape)
            shifts[neighbour, place] = values[neighbour, place] - expit(odds)
            without += (weights[1:, 1:] @ shifts)[neighbour, place]
            values[neighbour, place] = _mean_chance(without, to_node)
        return values
