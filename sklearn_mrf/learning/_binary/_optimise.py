"""Minimising a loss over the parameters of a binary model, with any penalty."""

from collections.abc import Callable

import numpy as np
from scipy.special import logit

from ..._utils.edges import node_sums, transfer
from ..._utils.types import Floats, Ints
from ...models import BinaryModel
from .._fit import Fit
from .._lbfgs import lbfgs
from ._data import BinaryData

#: From edge weights and biases to a mean loss and its two gradients.
Loss = Callable[[Floats, Floats], tuple[float, Floats, Floats]]

MAX_ITER = 5000
TOL = 1e-5


class Centred:
    """The weights and the centred biases ``b + W @ means``, as one vector.

    They are nearly uncorrelated, which saves most of an optimiser's iterations.
    """

    def __init__(self, data: BinaryData, edges: Ints) -> None:
        self.edges, self.means, self.names = edges, data.means, data.names
        self._far_means = self.means[edges[:, ::-1]]
        nodes = self.means * (1 - self.means)
        #: Of each parameter's statistic, were the nodes independent.
        self.variances = np.concatenate([nodes[edges].prod(axis=1), nodes])

    def _shift(self, weights: Floats) -> Floats:
        return node_sums(
            self.edges, weights[:, None] * self._far_means, len(self.means)
        )

    def pack(self, model: BinaryModel | None) -> Floats:
        """Return a model's vector, or that of the best model without weights."""
        if model is None:
            return np.concatenate([np.zeros(len(self.edges)), logit(self.means)])
        weights = transfer(model.edges, model.edge_weights, self.edges, model.n_nodes)
        return np.concatenate([weights, model.biases + model.weights @ self.means])

    def unpack(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return the edge weights and the plain biases."""
        weights = theta[: len(self.edges)]
        return weights, theta[len(self.edges) :] - self._shift(weights)

    def gradient(self, d_weights: Floats, d_biases: Floats) -> Floats:
        """Return the gradient in these coordinates."""
        through = d_biases[self.edges] * self._far_means
        return np.concatenate([d_weights - through[:, 0] - through[:, 1], d_biases])

    def model(self, theta: Floats) -> BinaryModel:
        return BinaryModel.from_edges(self.edges, *self.unpack(theta), names=self.names)


def minimise(
    loss: Loss,
    data: BinaryData,
    edges: Ints,
    *,
    uses: int = 1,
    l2: float = 0.0,
    l1: float | Floats = 0.0,
    positive: bool = False,
    start: BinaryModel | None = None,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
) -> Fit[BinaryModel]:
    """Minimise ``loss + l2 |W|^2 / (2 n) + l1 |W|_1``.

    ``uses`` counts the terms of the loss that hold each weight. ``tol`` bounds the
    gradient in units of each statistic's standard deviation.
    """
    space, n_edges, ridge = Centred(data, edges), len(edges), l2 / data.total
    curvature = space.variances.copy()
    curvature[:n_edges] = uses * curvature[:n_edges] + ridge
    scale = 1 / np.sqrt(curvature)
    # An l1 penalty is smooth in a weight's positive and negative parts.
    n_split = n_edges if np.any(l1) and not positive else 0
    cost = l1 * scale[:n_edges]

    def join(x: Floats) -> Floats:
        theta = x[n_split:].copy()
        theta[:n_split] -= x[:n_split]
        return theta * scale

    def penalty(x: Floats, weights: Floats) -> float:
        sizes = cost @ x[n_split : n_split + n_edges] + cost[:n_split] @ x[:n_split]
        return ridge * (weights @ weights) / 2 + sizes

    def objective(x: Floats) -> tuple[float, Floats]:
        weights, biases = space.unpack(join(x))
        value, d_weights, d_biases = loss(weights, biases)
        slope = space.gradient(d_weights + ridge * weights, d_biases) * scale
        negative = cost[:n_split] - slope[:n_split]
        slope[:n_edges] += cost
        return value + penalty(x, weights), np.concatenate([negative, slope])

    x = space.pack(start) / scale
    x = np.concatenate([-x[:n_split], x])
    bounded = np.arange(len(x)) < (n_split + n_edges if positive or n_split else 0)
    best = lbfgs(objective, x, bounded, max_iter, tol)
    model = space.model(join(best.x))
    value = best.value - penalty(best.x, model.edge_weights)
    return Fit(model, best.n_iter, best.problem, value)
