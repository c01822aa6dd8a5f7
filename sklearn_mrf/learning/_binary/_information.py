"""The sampling covariance of a binary model's parameters: weights, then biases."""

import numpy as np
from scipy.special import expit

from ..._kernels.junction_tree import JunctionTree
from ..._utils.edges import node_sums
from ..._utils.parallel import short_slices
from ..._utils.types import Bools, Floats, Ints
from ...inference._binary._junction_tree import moments
from ...models import BinaryModel
from ._data import BinaryData
from ._likelihood import expected_statistics

MAX_PARAMETERS = 6000


def clamped_means(
    tree: JunctionTree,
    model: BinaryModel,
    on: Ints | list[int],
    n_jobs: int | None = None,
) -> tuple[Floats, Floats]:
    """Return the node and edge means given that the nodes ``on`` are 1.

    A large bias clamps them to within rounding, and the tree is reused.
    """
    biases = model.biases.copy()
    biases[on] = (
        40 + node_sums(model.edges, np.abs(model.edge_weights), len(biases))[on]
    )
    return moments(tree, model.edge_weights, biases, n_jobs)[1:]


def fisher_information(
    tree: JunctionTree, model: BinaryModel, n_jobs: int | None = None
) -> Floats:
    """Return the statistics' covariance. They are 0/1, so clamping gives each row."""

    def means(on: Ints | list[int]) -> Floats:
        return np.concatenate(clamped_means(tree, model, on, n_jobs)[::-1])

    mu = means([])
    clamps = [*model.edges, *([node] for node in range(model.n_nodes))]
    F = np.array([mu[c] * (means(on) - mu) for c, on in enumerate(clamps)])
    return (F + F.T) / 2


def missing_information(
    model: BinaryModel, data: BinaryData, n_jobs: int | None = None
) -> Floats:
    """Return the statistics' mean covariance given the seen cells, by differences."""
    theta, step = np.concatenate([model.edge_weights, model.biases]), 1e-4
    n_edges, data = len(model.edges), data.collapsed()

    def means(a: int, change: float) -> Floats:
        moved = theta.copy()
        moved[a] += change
        trial = model._with(moved[:n_edges], moved[n_edges:])
        return np.concatenate(expected_statistics(trial, data, n_jobs)[1:])

    M = np.array([means(a, step) - means(a, -step) for a in range(len(theta))])
    return (M + M.T) / (4 * step)


def sandwich_parts(model: BinaryModel, data: BinaryData) -> tuple[Floats, Floats]:
    """Return the pseudo-likelihood's mean curvature, and its gradients' covariance."""
    (starts, neighbours, edge_of), (i, j) = model._arcs, model.edges.T
    size, data = len(i) + model.n_nodes, data.collapsed()
    bread, meat, mean = np.zeros((size, size)), np.zeros((size, size)), np.zeros(size)
    for part in short_slices(len(data.rows), size * (20 + size / 50)):
        X, shares = (
            data.rows[part].astype(np.float64),
            data.frequencies[part] / data.total,
        )
        chances = expit(X @ model.weights + model.biases)
        R, curvature = X - chances, chances * (1 - chances) * shares[:, None]
        gradients = np.hstack([X[:, i] * R[:, j] + X[:, j] * R[:, i], R])
        mean += shares @ gradients
        gradients *= np.sqrt(shares)[:, None]
        meat += gradients.T @ gradients
        for node, arcs in enumerate(map(slice, starts[:-1], starts[1:])):
            design = np.column_stack([X[:, neighbours[arcs]], np.ones(len(X))])
            cells = np.append(edge_of[arcs], len(i) + node)
            bread[np.ix_(cells, cells)] += (design.T * curvature[:, node]) @ design
    return bread, meat - np.outer(mean, mean)


def standard_errors(
    bread: Floats, meat: Floats | None, n: float, prior: Floats, free: Bools
) -> Floats:
    """Return the roots of ``diag(A^-1 B A^-1)``, or of ``diag(A^-1)`` without ``meat``.

    ``A`` is ``n * bread`` plus the prior's precision. Parameters not ``free`` get NaN.
    """
    block, errors = np.ix_(free, free), np.full(len(free), np.nan)
    try:
        root = np.linalg.inv(
            np.linalg.cholesky(n * bread[block] + np.diag(prior[free]))
        )
    except np.linalg.LinAlgError:
        raise ValueError(
            "These rows do not identify every parameter, so standard errors do not "
            "exist. Pass the rows of the fit, or refit with a larger l2."
        ) from None
    inverse = root.T @ root
    variances = (
        inverse.diagonal()
        if meat is None
        else n * ((inverse @ meat[block]) * inverse).sum(axis=1)
    )
    errors[free] = np.sqrt(variances.clip(0))
    return errors
