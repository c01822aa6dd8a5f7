"""What stands in for an unobserved neighbour in a node's regression.

Summing out a neighbour k, whose log-odds are h when x_i = 0, adds
``softplus(h + W_ik) - softplus(h)`` to the log-odds of x_i. So the regression holds if
the gap takes that value over W_ik. The weights are a guide model's, and are not
fitted, so stand-ins cannot make the case for an edge.
"""

import numpy as np
from scipy.special import expit

from ..._kernels.binary_worths import GapChains
from ..._utils.edges import edge_keys
from ..._utils.parallel import short_slices
from ..._utils.types import MISSING, TINY, Bools, Codes, Floats, Ints
from ...models import BinaryModel
from ._data import BinaryData

# Messages pass between a row's linked gaps for at most so many rounds, or until they
# move by less than this in log-odds. Damping settles them on loops.
_MAX_ROUNDS = 30
_TOLERANCE = 1e-2
_DAMPING = 0.25
# Below this weight, the quotient is lost in rounding.
_LEAST_WEIGHT = 1e-4
# While gaps carry less correlation than this, the guide's errors hardly reach a test.
_MOST_CARRIED = 0.1
# Chains of more gaps than this are too rare to carry that much.
_LONGEST_CHAIN = 5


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


def _correlation(weights: Floats) -> Floats:
    """Return the largest correlation that a weight gives two columns."""
    return np.tanh(np.abs(weights) / 4)


class StandIns:
    """The stand-ins of one table under one model, the guide."""

    def __init__(self, guide: BinaryModel, data: BinaryData) -> None:
        rows = data.rows
        self.guide = guide
        self._missing_shares = 1 - data.observed / data.total
        starts, neighbours, edge_of = guide._arcs
        correlations = _correlation(guide.edge_weights)[edge_of]
        self._chains = GapChains(starts, neighbours, correlations, self._missing_shares)
        # A pair beyond the last edge lands on an extra entry, which matches nothing.
        self._keys = np.append(edge_keys(guide.edges, guide.n_nodes), -1)
        self._weights = np.append(guide.edge_weights, 0.0)
        self._odds = np.empty(rows.shape[::-1], dtype=np.float32)
        for part in short_slices(len(rows), 1000 * guide.n_nodes):
            self._odds[:, part] = _propagate(guide, rows[part]).T

    def offsets(self, nodes: Ints, rows: Ints, cells: Codes, means: Floats) -> Floats:
        """Return what gaps in ``nodes[1:]`` add to the log-odds of ``nodes[0]``.

        It is what they add beyond cells at their columns' ``means``. ``cells`` has a
        row a node, and a column for each of the table's ``rows``.
        """
        weights = self._guide_among(nodes)
        neighbour, place = np.nonzero(cells[1:] == MISSING)
        to_node = weights[0, 1:][neighbour]
        odds = self._odds[nodes[1:][neighbour], rows[place]].astype(np.float64)
        # A predictor must not know the outcome, so its part in the odds is taken out.
        without = odds - to_node * cells[0, place]
        values = _mean_chance(without, to_node)
        if weights[1:, 1:].any():
            # The outcome also reached each gap through the others linked to it.
            shifts = np.zeros(cells[1:].shape)
            shifts[neighbour, place] = values - expit(odds)
            without += (weights[1:, 1:] @ shifts)[neighbour, place]
            values = _mean_chance(without, to_node)
        added = to_node * (values - means[neighbour])
        return np.bincount(place, added, len(rows)).astype(np.float64)

    def go_betweens(self, node: int, neighbours: Ints) -> Bools:
        """Return, for each neighbour j, the others whose gaps tie it to the node.

        Where such a go-between is unobserved, the pair's association rests on the
        guide's weights, whose errors no test of the pair allows for. A chain of gaps
        carries the product of its edges' correlations and its columns' missing shares.
        """
        shares = self._missing_shares
        none = np.zeros((len(neighbours), len(neighbours)), dtype=bool)
        weights = self._guide_among(np.append(node, neighbours))[0, 1:]
        correlations = _correlation(weights)
        # What is carried counts against the variance that the go-between leaves.
        last_steps = shares[neighbours] * correlations / (1 - correlations**2 + TINY)
        if last_steps.max(initial=0) <= _MOST_CARRIED:
            return none
        carried = self._chains.carried(node, neighbours, _LONGEST_CHAIN)
        return carried * last_steps > _MOST_CARRIED

    def _guide_among(self, nodes: Ints) -> Floats:
        """Return the guide's weights among a few nodes, as a matrix."""
        low = np.minimum.outer(nodes, nodes)
        high = np.maximum.outer(nodes, nodes)
        wanted = low * len(self._odds) + high
        at = np.searchsorted(self._keys[:-1], wanted)
        return np.where(self._keys[at] == wanted, self._weights[at], 0.0)
