"""The Fisher information: the covariance of the edges' products, then of the nodes."""

import numpy as np
from scipy.special import expit

from ..._kernels.junction_tree import JunctionTree
from ..._utils.edges import node_sums
from ..._utils.parallel import short_slices
from ..._utils.types import Floats, Ints
from ...models import BinaryModel
from ._junction_tree import moments

# A field of this size leaves a node off with a chance of 4e-18, which rounds to none.
_CERTAIN_LOG_ODDS = 40


def clamped_means(
    tree: JunctionTree,
    model: BinaryModel,
    on: Ints | list[int],
    n_jobs: int | None = None,
) -> tuple[Floats, Floats]:
    """Return the node and edge means given that the nodes ``on`` are 1.

    A large bias clamps them to within rounding, and the tree is reused.
    """
    strongest_pull = node_sums(model.edges, np.abs(model.edge_weights), model.n_nodes)
    biases = model.biases.copy()
    biases[on] = _CERTAIN_LOG_ODDS + strongest_pull[on]
    return moments(tree, model.edge_weights, biases, n_jobs)[1:]


def fisher_information(
    tree: JunctionTree, model: BinaryModel, n_jobs: int | None = None
) -> Floats:
    """Return the exact information.

    The statistics T are 0 or 1, so ``Cov(T_a, T_c) = mu_c (E[T_a | T_c = 1] - mu_a)``.
    """

    def means(on: Ints | list[int]) -> Floats:
        nodes, edges = clamped_means(tree, model, on, n_jobs)
        return np.concatenate([edges, nodes])

    mu = means([])
    clamps = [*model.edges, *([node] for node in range(model.n_nodes))]
    information = np.array([mu[c] * (means(on) - mu) for c, on in enumerate(clamps)])
    return (information + information.T) / 2


def sampled_information(model: BinaryModel, rows: np.ndarray, n_visible: int) -> Floats:
    """Return the information in the visible nodes, from independent draws.

    Hidden units, which must not be linked to each other, enter by their conditional
    means. That gives the covariance of the visible nodes' score.
    """
    i, j = model.edges.T
    size = len(i) + model.n_nodes
    to_hidden = model.weights[:n_visible, n_visible:].toarray()
    sums = np.zeros(size)
    products = np.zeros((size, size))
    for part in short_slices(len(rows), 50 * size):
        visible = rows[part, :n_visible].astype(np.float64)
        hidden = expit(visible @ to_hidden + model.biases[n_visible:])
        nodes = np.hstack([visible, hidden])
        statistics = np.hstack([nodes[:, i] * nodes[:, j], nodes])
        sums += statistics.sum(axis=0)
        products += statistics.T @ statistics
    # This divisor makes the inverse unbiased, as it does a Wishart matrix's.
    return (products - np.outer(sums, sums) / len(rows)) / (len(rows) - size - 2)
