"""Learning with loopy belief propagation in place of exact marginals."""

from dataclasses import replace

import numpy as np

from ..._utils.types import Floats, Ints
from ...inference._binary._propagation import Beliefs, propagate
from ...models import BinaryModel
from .._fit import Fit
from ._data import BinaryData
from ._optimise import TOL, minimise

UNSTABLE = (
    "Belief propagation has no stable fixed point that matches these data, so the "
    "weights are unreliable."
)


def fresh_beliefs(model: BinaryModel, n_jobs: int | None) -> Beliefs:
    """Start from slightly uneven messages, which leave any unstable fixed point."""
    messages = np.random.default_rng(0).normal(0, 0.01, (2, len(model.edges)))
    return propagate(model, messages=messages, max_iter=1000, tol=1e-10, n_jobs=n_jobs)


def bethe_likelihood(
    data: BinaryData,
    edges: Ints,
    *,
    l2: float = 0.0,
    positive: bool = False,
    start: BinaryModel | None = None,
    max_iter: int = 500,
    tol: float = TOL,
    n_jobs: int | None = None,
) -> Fit[BinaryModel]:
    pairs, nodes = data.pair_means(edges), data.means
    blank = BinaryModel.from_edges(edges, np.zeros(len(edges)), np.zeros(len(nodes)))

    def loss(weights: Floats, biases: Floats) -> tuple[float, Floats, Floats]:
        beliefs = fresh_beliefs(blank._with(weights, biases), n_jobs)
        value = beliefs.log_z - weights @ pairs - biases @ nodes
        return value, beliefs.edges - pairs, beliefs.nodes - nodes

    fit = minimise(
        loss,
        data,
        edges,
        l2=l2,
        positive=positive,
        start=start,
        max_iter=max_iter,
        tol=tol,
    )
    if fit.problem is None or fit.n_iter >= max_iter:
        return fit
    gap = np.abs(
        np.concatenate(loss(fit.model.edge_weights, fit.model.biases)[1:])
    ).max()
    return replace(
        fit, problem=f"{UNSTABLE} A moment is off by {gap:.2g}. Use method='pl'."
    )
