"""What rows tell about a binary model's parameters: its weights, then its biases."""

import numpy as np
from scipy.special import expit

from ..._utils.parallel import short_slices
from ..._utils.types import Floats
from ...inference._binary import fisher_information
from ...models import BinaryModel
from .._settings import Settings
from .._uncertainty import Information
from ._data import BinaryData
from ._likelihood import expected_statistics, learning_tree

# Of a central difference, whose truncation and rounding errors both stay near 1e-9.
_STEP = 1e-4


def likelihood_information(
    model: BinaryModel, data: BinaryData, settings: Settings
) -> Information:
    """Return the Fisher information, less what the gaps hide (Louis 1982)."""
    tree = learning_tree(model.edges, model.n_nodes, settings.max_memory)
    information = fisher_information(tree, model, settings.n_jobs)
    if not data.complete:
        information -= _missing_information(model, data.collapsed(), settings.n_jobs)
    return Information(information)


def _missing_information(
    model: BinaryModel, data: BinaryData, n_jobs: int | None
) -> Floats:
    """Return the statistics' mean covariance given the seen cells.

    It is the derivative of their conditional mean in the parameters.
    """
    theta = np.concatenate([model.edge_weights, model.biases])
    n_edges = len(model.edges)

    def means(parameter: int, change: float) -> Floats:
        moved = theta.copy()
        moved[parameter] += change
        trial = model._with(moved[:n_edges], moved[n_edges:])
        return np.concatenate(expected_statistics(trial, data, n_jobs)[1:])

    rises = np.array([means(a, _STEP) - means(a, -_STEP) for a in range(len(theta))])
    return (rises + rises.T) / (4 * _STEP)


def pseudo_likelihood_information(
    model: BinaryModel, data: BinaryData, settings: Settings
) -> Information:
    """Return the pseudo-likelihood's mean curvature, and its gradients' covariance."""
    if not data.complete:
        raise ValueError(
            "The sandwich formula does not hold with missing values. Use"
            " method='exact', missing='drop' or network.bootstrap."
        )
    data = data.collapsed()
    starts, neighbours, edge_of = model._arcs
    i, j = model.edges.T
    size = len(i) + model.n_nodes
    curvature = np.zeros((size, size))
    products = np.zeros((size, size))
    mean_score = np.zeros(size)
    for part in short_slices(len(data.rows), size * (20 + size / 50)):
        X = data.rows[part].astype(np.float64)
        shares = data.frequencies[part] / data.total
        chances = expit(X @ model.weights + model.biases)
        residuals = X - chances
        # A weight enters the regressions of both of its nodes.
        weight_scores = X[:, i] * residuals[:, j] + X[:, j] * residuals[:, i]
        scores = np.hstack([weight_scores, residuals])
        mean_score += shares @ scores
        scores *= np.sqrt(shares)[:, None]
        products += scores.T @ scores
        # Each node adds the information of its own logistic regression.
        variances = chances * (1 - chances) * shares[:, None]
        for node, arcs in enumerate(map(slice, starts[:-1], starts[1:])):
            design = np.column_stack([X[:, neighbours[arcs]], np.ones(len(X))])
            cells = np.append(edge_of[arcs], len(i) + node)
            curvature[np.ix_(cells, cells)] += (design.T * variances[:, node]) @ design
    return Information(curvature, products - np.outer(mean_score, mean_score))
