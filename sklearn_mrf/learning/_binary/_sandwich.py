"""The two halves of the pseudo-likelihood's sandwich: its weights, then its biases."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import expit

from ..._utils.parallel import short_slices
from ..._utils.types import Floats, Ints
from ...models import BinaryModel
from .._design import sandwich_variances
from .._prior import PSEUDO_USES
from .._settings import Settings
from .._uncertainty import Information, Sandwiches, inverse_precision
from ._data import BinaryData

# Keeps the leverages defined where the rows leave a parameter unidentified.
_LEAST_PRECISION = 1e-8
# A row that alone decides a parameter has a leverage of 1, and no residual.
_MOST_LEVERAGE = 0.99


def _parts(
    model: BinaryModel, data: BinaryData
) -> Iterator[tuple[Floats, Floats, slice]]:
    """Yield a few rows' cells, their chances given the rest, and the rows' places.

    Both have a line a node. The cells have a last line of ones, for the biases.
    """
    size = len(model.edges) + model.n_nodes
    for part in short_slices(len(data.rows), size * (20 + size / 50), label="Rows"):
        cells = np.ones((model.n_nodes + 1, part.stop - part.start))
        cells[:-1] = data.rows[part].T
        yield cells, expit(model.weights @ cells[:-1] + model.biases[:, None]), part


def _regressions(model: BinaryModel) -> list[tuple[Ints, Ints]]:
    """Return each regression's lines of the cells, and the places of its parameters."""
    starts, neighbours, edge_of = model._arcs
    return [
        (
            np.append(neighbours[arcs], model.n_nodes),
            np.append(edge_of[arcs], len(model.edges) + node),
        )
        for node, arcs in enumerate(map(slice, starts[:-1], starts[1:]))
    ]


def _squares(design: Floats, roots: Floats) -> Floats:
    """Return a design's products, with each row weighted by the square of its root."""
    scaled = design * roots
    return scaled @ scaled.T


def _curvature(model: BinaryModel, data: BinaryData) -> Floats:
    """Return the sum of the information of each node's logistic regression."""
    regressions = _regressions(model)
    blocks = [np.zeros((len(terms), len(terms))) for terms, _ in regressions]
    for cells, chances, part in _parts(model, data):
        roots = np.sqrt(chances * (1 - chances) * data.frequencies[part] / data.total)
        for node, (terms, _) in enumerate(regressions):
            blocks[node] += _squares(cells[terms], roots[node])
    size = len(model.edges) + model.n_nodes
    curvature = np.zeros((size, size))
    for (_, places), block in zip(regressions, blocks, strict=True):
        curvature[np.ix_(places, places)] += block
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


def _sandwiches(
    model: BinaryModel, data: BinaryData, curvature: Floats, l2: float, inverse: Floats
) -> Sandwiches:
    """Return the variances that the rows' gradients give.

    A fit shrinks its own residuals, the more the fewer rows a column it has. So each is
    first restored, according to its leverage (MacKinnon & White 1985).
    """
    i, j = model.edges.T
    of_all = inverse
    if not inverse.diagonal().all():
        # A weight that is held at zero had its chance to fit the rows too.
        prior = l2 * (np.arange(len(curvature)) < len(i)) + _LEAST_PRECISION
        of_all = inverse_precision(curvature, data.total, prior, prior > 0)
    regressions = _regressions(model)
    covariances = [of_all[np.ix_(places, places)] for _, places in regressions]
    own_products = [np.zeros_like(covariance) for covariance in covariances]
    # A case's leverage grows with its sampling weight, but not with its row's count.
    case_weights = data.squared_weights / data.frequencies

    def scores() -> Iterator[Floats]:
        for cells, chances, part in _parts(model, data):
            roots = np.sqrt(data.frequencies[part])
            residuals = cells[:-1] - chances
            variances = chances * (1 - chances) * case_weights[part]
            for node, (terms, _) in enumerate(regressions):
                design = cells[terms]
                distances = np.einsum("tr,tr->r", covariances[node] @ design, design)
                residuals[node] /= _shrinkage(variances[node] * distances)
                own_products[node] += _squares(design, roots * residuals[node])
            # A weight enters the regressions of both of its nodes.
            weight_scores = cells[i] * residuals[j] + cells[j] * residuals[i]
            yield np.vstack([weight_scores, residuals]).T

    whole = sandwich_variances(scores(), inverse, data)
    # Each node's own products touch only the parameters of its regression.
    own = np.zeros(len(inverse))
    for (_, places), products in zip(regressions, own_products, strict=True):
        lines = inverse[places]
        own += np.einsum("ta,ta->a", products @ lines, lines)
    return Sandwiches(whole, own)


def pseudo_likelihood_information(
    model: BinaryModel, data: BinaryData, settings: Settings
) -> Information:
    """Return the pseudo-likelihood's mean curvature, and its sandwiches."""
    if not data.complete:
        raise ValueError(
            "The sandwich formula does not hold with missing values. Use"
            " method='auto', missing='drop' or network.bootstrap."
        )
    data = data.collapsed().by_group()
    curvature = _curvature(model, data)
    sandwiches = partial(_sandwiches, model, data, curvature, settings.l2)
    return Information(curvature, sandwiches, uses=PSEUDO_USES)
