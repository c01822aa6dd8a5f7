"""Minimising a loss over the parameters of a binary model, with any penalty."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from ..._kernels.nodewise import Blocks
from ..._utils.edges import node_sums
from ..._utils.options import or_default
from ..._utils.types import Floats, Ints
from ...models import BinaryModel
from .._lbfgs import lbfgs
from .._learner import Fit
from .._settings import Settings
from ._data import BinaryData
from ._newton import Problem, newton

#: From edge weights and biases to a mean loss and its two gradients.
Loss = Callable[[Floats, Floats], tuple[float, Floats, Floats]]
#: From rows, edges, settings and a model to start at, to the fit on those edges.
GraphFit = Callable[[BinaryData, Ints, Settings, BinaryModel | None], Fit[BinaryModel]]

_MAX_ITER = 5000
_TOL = 1e-5


class Curvature(NamedTuple):
    """What lets Newton's method take over from L-BFGS."""

    #: From edge weights and biases to the Hessian in `Centred` terms, and its diagonal.
    hessian: Callable[[Floats, Floats], tuple[Blocks, Floats]]
    #: The iterations of L-BFGS that cost as much as a whole fit by Newton's method.
    patience: int


def blank_model(edges: Ints, n_nodes: int) -> BinaryModel:
    """Return a graph with zero parameters, whose ``_with`` makes trials cheaply."""
    return BinaryModel.from_edges(edges, np.zeros(len(edges)), np.zeros(n_nodes))


class Centred:
    """The weights and the centred biases ``b + W @ means``, as one vector.

    They are nearly uncorrelated, which saves most of an optimiser's iterations.
    """

    def __init__(self, data: BinaryData, edges: Ints) -> None:
        self.edges = edges
        self.means = data.means
        self.names = data.names
        # For each end of an edge, the mean of the node at its other end.
        self._far_means = self.means[edges[:, ::-1]]
        nodes = self.means * (1 - self.means)
        #: Of each parameter's statistic, were the nodes independent.
        self.variances = np.concatenate([nodes[edges].prod(axis=1), nodes])

    def _shift(self, weights: Floats) -> Floats:
        """Return ``W @ means``."""
        pulls = weights[:, None] * self._far_means
        return node_sums(self.edges, pulls, len(self.means))

    def pack(self, model: BinaryModel | None) -> Floats:
        """Return a model's vector, or that of the best model without weights."""
        if model is None:
            return np.concatenate([np.zeros(len(self.edges)), logit(self.means)])
        weights = model._weights_on(self.edges)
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
        """Return the model of a vector."""
        return BinaryModel.from_edges(self.edges, *self.unpack(theta), names=self.names)


def minimise(
    loss: Loss,
    data: BinaryData,
    edges: Ints,
    settings: Settings,
    start: BinaryModel | None,
    l1: float | Floats = 0.0,
    uses: int = 1,
    curvature: Curvature | None = None,
) -> Fit[BinaryModel]:
    """Minimise ``loss + l2 |W|^2 / (2 n) + l1 |W|_1``.

    ``uses`` counts the terms of the loss that hold each weight. ``tol`` bounds the
    gradient in units of each statistic's standard deviation.
    """
    space = Centred(data, edges)
    n_edges = len(edges)
    ridge = settings.l2 / data.total
    # Scaled by the curvature under independence, the Hessian is near the identity.
    diagonal = space.variances.copy()
    diagonal[:n_edges] = uses * diagonal[:n_edges] + ridge
    scale = 1 / np.sqrt(diagonal)
    # An l1 penalty is smooth in a weight's positive and negative parts. The vector x
    # holds any negative parts, then the (positive parts of the) weights, then biases.
    n_split = n_edges if np.any(l1) and not settings.positive else 0
    cost = l1 * scale[:n_edges]

    def join(x: Floats) -> Floats:
        theta = x[n_split:].copy()
        theta[:n_split] -= x[:n_split]
        return theta * scale

    def smooth(theta: Floats) -> tuple[float, Floats]:
        weights, biases = space.unpack(theta)
        value, d_weights, d_biases = loss(weights, biases)
        gradient = space.gradient(d_weights + ridge * weights, d_biases)
        return value + ridge * (weights @ weights) / 2, gradient

    def sizes(x: Floats) -> float:
        return cost @ x[n_split : n_split + n_edges] + cost[:n_split] @ x[:n_split]

    def objective(x: Floats) -> tuple[float, Floats]:
        value, slope = smooth(join(x))
        slope *= scale
        negative = cost[:n_split] - slope[:n_split]
        slope[:n_edges] += cost
        return value + sizes(x), np.concatenate([negative, slope])

    x = space.pack(start) / scale
    x = np.concatenate([-x[:n_split], x])
    n_bounded = n_split + n_edges if settings.positive or n_split else 0
    bounded = np.arange(len(x)) < n_bounded
    max_iter = or_default(settings.max_iter, _MAX_ITER)
    tol = or_default(settings.tol, _TOL)
    patience = max_iter if curvature is None else min(curvature.patience, max_iter)
    best = lbfgs(objective, x, bounded, patience, tol)
    theta = join(best.x)
    value = best.value - sizes(best.x)
    if curvature is not None and best.n_iter == patience < max_iter:
        is_weight = np.arange(len(theta)) < n_edges
        problem = Problem(
            smooth,
            lambda theta: curvature.hessian(*space.unpack(theta)),
            ridge * is_weight,
            np.append(np.broadcast_to(l1, n_edges), np.zeros(data.n_nodes)),
            is_weight & settings.positive,
            scale,
        )
        best = newton(problem, theta, patience, max_iter, tol)
        theta = best.x
        value = best.value - problem.l1 @ np.abs(theta)
    value -= ridge * (theta[:n_edges] @ theta[:n_edges]) / 2
    return Fit(space.model(theta), best.n_iter, best.problem, loss=value)
