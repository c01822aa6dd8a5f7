"""Loopy and tree-reweighted belief propagation."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csgraph
from scipy.special import entr, expit, log_softmax

from ..._kernels import propagation
from ..._utils.edges import node_sums, spanning_forest, symmetric_matrix
from ..._utils.parallel import count_threads
from ..._utils.types import Floats
from ...models import BinaryModel
from .._messages import DAMPING, MAX_ITER, TOL, Limits
from .._results import Kind, LogPartition, Marginals
from .._settings import Settings

# The reweighted value is a bound only at a fixed point, whatever the user's tol.
_FIXED_POINT = 1e-6
# Effective resistances need a dense inverse; larger graphs average spanning forests.
_MAX_DENSE_NODES = 1000
_LEAST_FORESTS = 8
# Below this, products of two odds stay within floating point, and need no logarithm.
_MAX_LOG_ODDS = 300


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Where the messages ended, and what they imply."""

    model: BinaryModel
    #: Each edge's chance of being in a spanning forest; 1 in plain BP.
    rho: Floats
    #: Log-odds: from each edge's first node to its second, then the other way.
    messages: Floats
    #: Each node's log-odds.
    fields: Floats
    change: float
    converged: bool

    @property
    def nodes(self) -> Floats:
        """Each node's belief in 1."""
        return expit(self.fields)

    def _scores(self) -> Floats:
        """The log-beliefs of 00, 01, 10 and 11 on each edge, up to a constant."""
        # Each end's field, without what it heard along this edge.
        first, second = self.fields[self.model.edges.T] - self.messages[::-1]
        both = first + second + self.model.edge_weights / self.rho
        return np.array([np.zeros_like(both), second, first, both])

    @property
    def edges(self) -> Floats:
        """Each edge's belief that both ends are 1."""
        scores = self._scores()
        scores -= scores.max(axis=0)
        np.exp(scores, out=scores)
        return scores[3] / scores.sum(axis=0)

    @property
    def log_z(self) -> float:
        """Mean potential, plus node entropies, less the edges' mutual information."""
        model = self.model
        log_table = log_softmax(self._scores(), axis=0)
        table = np.exp(log_table)
        entropy = binary_entropy(self.nodes)
        information = entropy[model.edges].sum(axis=1) + (table * log_table).sum(axis=0)
        energy = model.edge_weights @ table[3] + model.biases @ self.nodes
        return float(energy + entropy.sum() - self.rho @ information + model.offset)


def binary_entropy(means: Floats) -> Floats:
    """Return the entropy of independent 0/1 variables, one by one."""
    return entr(means) + entr(1 - means)


def propagate(
    model: BinaryModel,
    *,
    rho: Floats | None = None,
    messages: Floats | None = None,
    damping: float = DAMPING,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    n_jobs: int | None = None,
) -> Beliefs:
    """Pass messages from the given ones, or from uniform; ``rho=None`` is plain BP."""
    edges = model.edges
    weights = model.edge_weights
    biases = model.biases
    messages = np.zeros((2, len(edges))) if messages is None else messages.copy()
    limits = damping, max_iter, tol, count_threads(n_jobs)
    reach = np.abs(biases) + node_sums(edges, np.abs(weights), model.n_nodes)
    on_odds = rho is None and reach.max(initial=0) < _MAX_LOG_ODDS
    rho = np.ones(len(edges)) if rho is None else rho
    if on_odds:
        odds = np.exp(messages)
        fields, change = propagation.propagate(
            edges, np.exp(weights), np.exp(biases), None, odds, *limits
        )
        fields = np.log(fields)
        messages = np.log(odds)
    else:
        fields, change = propagation.propagate(
            edges, weights / rho, biases, rho, messages, *limits
        )
    return Beliefs(model, rho, messages, fields, change, change <= (tol or TOL))


def edge_appearances(model: BinaryModel) -> Floats:
    """Return each edge's chance of being in a random spanning forest."""
    if model.n_nodes > _MAX_DENSE_NODES:
        return _forest_shares(model)
    # In a uniformly drawn forest, that chance is the effective resistance.
    adjacency = symmetric_matrix(model.edges, np.ones(len(model.edges)), model.n_nodes)
    _, component = csgraph.connected_components(adjacency)
    # A constant on each component makes the Laplacian regular, and cancels below.
    same_component = component[:, None] == component
    inverse = np.linalg.inv(csgraph.laplacian(adjacency) + same_component)
    i, j = model.edges.T
    return inverse[i, i] + inverse[j, j] - 2 * inverse[i, j]


def _forest_shares(model: BinaryModel) -> Floats:
    """Average over forests that each prefer the edges least used so far."""
    uses = np.zeros(len(model.edges))
    n_forests = 0
    rng = np.random.default_rng(0)
    while n_forests < _LEAST_FORESTS or not uses.all():
        costs = 1 + uses + rng.random(len(uses))
        uses[spanning_forest(model.edges, costs, model.n_nodes)] += 1
        n_forests += 1
    return uses / n_forests


def _run(model: BinaryModel, settings: Settings, reweighted: bool) -> Beliefs:
    """Propagate, and warn if the messages have not settled."""
    limits = Limits.of(settings)
    rho = edge_appearances(model) if reweighted else None
    beliefs = propagate(model, rho=rho, **limits._asdict(), n_jobs=settings.n_jobs)
    limits.check(beliefs.change)
    return beliefs


def bp_marginals(model: BinaryModel, settings: Settings, reweighted: bool) -> Marginals:
    """Return the beliefs of plain or tree-reweighted propagation."""
    beliefs = _run(model, settings, reweighted)
    return Marginals(beliefs.nodes, beliefs.edges, "approximation", beliefs.converged)


def bp_log_partition(
    model: BinaryModel, settings: Settings, reweighted: bool
) -> LogPartition:
    """Return the Bethe value, or the tree-reweighted upper bound."""
    beliefs = _run(model, settings, reweighted)
    is_bound = reweighted and beliefs.converged and beliefs.change < _FIXED_POINT
    kind: Kind = "upper" if is_bound else "approximation"
    return LogPartition(beliefs.log_z, kind, converged=beliefs.converged)
