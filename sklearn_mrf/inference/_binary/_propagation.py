"""Loopy and tree-reweighted belief propagation."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csgraph
from scipy.special import entr, expit, log_softmax
from sklearn.exceptions import ConvergenceWarning

from ..._kernels import propagation
from ..._utils.edges import node_sums, spanning_forest, symmetric_matrix
from ..._utils.messages import warn
from ..._utils.parallel import count_threads
from ..._utils.types import Floats
from ...models import BinaryModel
from .._results import LogPartition, Marginals

_MAX_DENSE_NODES = 1000
_LEAST_TREES = 8
_MAX_LOG_ODDS = 300


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Where the messages ended, and what they imply."""

    model: BinaryModel
    rho: Floats
    messages: Floats
    fields: Floats
    change: float
    converged: bool

    @property
    def nodes(self) -> Floats:
        return expit(self.fields)

    def _scores(self) -> Floats:
        """The log-beliefs of 00, 01, 10 and 11 on each edge, up to a constant."""
        first, second = self.fields[self.model.edges.T] - self.messages[::-1]
        both = first + second + self.model.edge_weights / self.rho
        return np.array([np.zeros_like(both), second, first, both])

    @property
    def edges(self) -> Floats:
        scores = self._scores()
        scores -= scores.max(axis=0)
        np.exp(scores, out=scores)
        return scores[3] / scores.sum(axis=0)

    @property
    def log_z(self) -> float:
        model, log_table = self.model, log_softmax(self._scores(), axis=0)
        table, entropy = np.exp(log_table), binary_entropy(self.nodes)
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
    damping: float = 0.5,
    max_iter: int = 2000,
    tol: float = 1e-9,
    n_jobs: int | None = None,
) -> Beliefs:
    """Pass messages from the given ones, or from uniform; ``rho=None`` is plain BP."""
    edges, weights, biases = model.edges, model.edge_weights, model.biases
    messages = np.zeros((2, len(edges))) if messages is None else messages.copy()
    settings = damping, max_iter, tol, count_threads(n_jobs)
    reach = np.abs(biases) + node_sums(edges, np.abs(weights), model.n_nodes)
    on_odds = rho is None and reach.max(initial=0) < _MAX_LOG_ODDS
    rho = np.ones(len(edges)) if rho is None else rho
    if on_odds:
        odds = np.exp(messages)
        fields, change = propagation.propagate(
            edges, np.exp(weights), np.exp(biases), None, odds, *settings
        )
        fields, messages = np.log(fields), np.log(odds)
    else:
        fields, change = propagation.propagate(
            edges, weights / rho, biases, rho, messages, *settings
        )
    return Beliefs(model, rho, messages, fields, change, change <= (tol or 1e-9))


def edge_appearances(model: BinaryModel) -> Floats:
    """Return each edge's chance of being in a random spanning forest."""
    edges, p = model.edges, model.n_nodes
    if p > _MAX_DENSE_NODES:
        return _forest_shares(model)
    # In a uniformly drawn forest, that chance is the effective resistance.
    adjacency = symmetric_matrix(edges, np.ones(len(edges)), p)
    _, component = csgraph.connected_components(adjacency)
    inverse = np.linalg.inv(
        csgraph.laplacian(adjacency) + (component[:, None] == component)
    )
    i, j = edges.T
    return inverse[i, i] + inverse[j, j] - 2 * inverse[i, j]


def _forest_shares(model: BinaryModel) -> Floats:
    """Average over forests that each prefer the edges least used so far."""
    edges, p = model.edges, model.n_nodes
    uses, n_forests = np.zeros(len(edges)), 0
    rng = np.random.default_rng(0)
    while n_forests < _LEAST_TREES or not uses.all():
        costs = 1 + uses + rng.random(len(edges))
        uses[spanning_forest(edges, costs, p)] += 1
        n_forests += 1
    return uses / n_forests


def _run(
    model: BinaryModel,
    reweighted: bool,
    damping: float,
    max_iter: int,
    tol: float,
    n_jobs: int | None,
) -> Beliefs:
    rho = edge_appearances(model) if reweighted else None
    beliefs = propagate(
        model, rho=rho, damping=damping, max_iter=max_iter, tol=tol, n_jobs=n_jobs
    )
    if tol > 0 and not beliefs.converged:
        warn(
            f"Belief propagation did not converge in {max_iter} iterations: a message "
            f"still changed by {beliefs.change:.2g}. Raise max_iter or damping.",
            ConvergenceWarning,
        )
    return beliefs


def bp_marginals(
    model: BinaryModel,
    *,
    reweighted: bool,
    damping: float = 0.5,
    max_iter: int = 2000,
    tol: float = 1e-9,
    n_jobs: int | None = None,
) -> Marginals:
    beliefs = _run(model, reweighted, damping, max_iter, tol, n_jobs)
    return Marginals(beliefs.nodes, beliefs.edges, "approximation", beliefs.converged)


def bp_log_partition(
    model: BinaryModel,
    *,
    reweighted: bool,
    damping: float = 0.5,
    max_iter: int = 2000,
    tol: float = 1e-9,
    n_jobs: int | None = None,
) -> LogPartition:
    beliefs = _run(model, reweighted, damping, max_iter, tol, n_jobs)
    # The reweighted value is a bound only at a fixed point.
    bound = reweighted and beliefs.converged and beliefs.change < 1e-6
    return LogPartition(
        beliefs.log_z,
        "upper" if bound else "approximation",
        converged=beliefs.converged,
    )
