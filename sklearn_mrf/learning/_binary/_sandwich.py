"""The two halves of the pseudo-likelihood's sandwich: its weights, then its biases."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from ..._utils.parallel import short_slices
from ..._utils.types import Floats, Ints
from ...models import BinaryModel
from .._design import score_covariance
from .._settings import Settings
from .._uncertainty import Information
from ._data import BinaryData

# Keeps the leverages defined where the rows leave a parameter unidentified.
_LEAST_PRECISION = 1e-8
# A row that alone decides a parameter has a leverage of 1, and no residual.
_MOST_LEVERAGE = 0.99


def _parts(
    model: BinaryModel, data: BinaryData
) -> Iterator[tuple[Floats, Floats, slice]]:
    """Yield a few rows at a time, their cells' chances given the rest, and places."""
    size = len(model.edges) + model.n_nodes
    for part in short_slices(len(data.rows), size * (20 + size / 50)):
        X = data.rows[part].astype(np.float64)
        chances = expit(X @ model.weights + model.biases)
        yield X, chances, part


def _regressions(
    model: BinaryModel, X: Floats
) -> Iterator[tuple[int, Floats, tuple[Ints, ...]]]:
    """Yield each node, its regression's design, and the block of its parameters."""
    starts, neighbours, edge_of = model._arcs
    for node, arcs in enumerate(map(slice, starts[:-1], starts[1:])):
        design = np.column_stack([X[:, neighbours[arcs]], np.ones(len(X))])
        cells = np.append(edge_of[arcs], len(model.edges) + node)
        yield node, design, np.ix_(cells, cells)


def _curvature(model: BinaryModel, data: BinaryData) -> Floats:
    """Return the sum of the information of each node's logistic regression."""
    size = len(model.edges) + model.n_nodes
    curvature = np.zeros((size, size))
    for X, chances, part in _parts(model, data):
        shares = data.frequencies[part] / data.total
        variances = chances * (1 - chances) * shares[:, None]
        for node, design, block in _regressions(model, X):
            curvature[block] += (design.T * variances[:, node]) @ design
    return curvature


def _shrinkage(leverages: Floats) -> Floats:
    """Return the share of each residual that the fit has left.

    A weight's two regressions hold nearly the same evidence, and a row is in both. So a
    cell of leverage h has ``g = 1 - (1 - h)^2`` in all. A linear fit leaves a share of
    ``(1 - g)^(1/2)`` (HC2), but a logistic one that nears separation inflates its
    weights as its residuals vanish (Sur & Candes 2019). So the power rises with g, to
    the jackknife's 1 (HC3). Simulation, not theory, chose its straight course.
    """
    doubled = (1 - (1 - leverages) ** 2).clip(max=_MOST_LEVERAGE)
    return (1 - doubled) ** ((1 + doubled) / 2)


def pseudo_likelihood_information(
    model: BinaryModel, data: BinaryData, settings: Settings
) -> Information:
    """Return the pseudo-likelihood's mean curvature, and its gradients' covariance.

    A fit shrinks its own residuals, the more the fewer rows a column it has. So each is
    first restored, according to its leverage (MacKinnon & White 1985).
    """
    if not data.complete:
        raise ValueError(
            "The sandwich formula does not hold with missing values. Use"
            " method='auto', missing='drop' or network.bootstrap."
        )
    data = data.collapsed().by_group()
    i, j = model.edges.T
    curvature = _curvature(model, data)
    prior = settings.l2 * (np.arange(len(curvature)) < len(i)) + _LEAST_PRECISION
    inverse = np.linalg.inv(data.total * curvature + np.diag(prior))
    own_products = np.zeros_like(curvature)
    # A case's leverage grows with its sampling weight, but not with its row's count.
    case_weights = data.squared_weights / data.frequencies

    def scores() -> Iterator[Floats]:
        for X, chances, part in _parts(model, data):
            shares = data.frequencies[part] / data.total
            residuals = X - chances
            variances = chances * (1 - chances) * case_weights[part, None]
            for node, design, block in _regressions(model, X):
                distances = ((design @ inverse[block]) * design).sum(axis=1)
                residuals[:, node] /= _shrinkage(variances[:, node] * distances)
                squares = shares * residuals[:, node] ** 2
                own_products[block] += (design.T * squares) @ design
            # A weight enters the regressions of both of its nodes.
            weight_scores = X[:, i] * residuals[:, j] + X[:, j] * residuals[:, i]
            yield np.hstack([weight_scores, residuals])

    products = score_covariance(scores(), data)
    return Information(curvature, products, own_products)
