"""Paths of the l1-penalised likelihood and pseudo-likelihood, on working sets."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import logit

from ..._utils.edges import transfer
from ..._utils.types import Floats, Ints
from ...inference._binary._junction_tree import MAX_MEMORY, moments
from ...models import BinaryModel
from .._fit import Fit
from ._data import BinaryData
from ._information import clamped_means
from ._likelihood import learning_tree, maximum_likelihood
from ._optimise import MAX_ITER, TOL
from ._pseudo_likelihood import maximum_pseudo_likelihood, pseudo_likelihood_loss


def without_zeros(model: BinaryModel) -> BinaryModel:
    """Return the model with only its non-zero edges."""
    kept = model.edge_weights != 0
    return BinaryModel.from_edges(
        model.edges[kept], model.edge_weights[kept], model.biases, names=model.names
    )


def _path(
    learn: Callable[..., Fit[BinaryModel]],
    gradient: Callable[[BinaryModel], Floats],
    data: BinaryData,
    edges: Ints,
    alphas: Floats,
) -> Iterator[Fit[BinaryModel]]:
    """Fit the edges that matter, then add any whose gradient beats the penalty."""
    p = data.n_nodes
    model = BinaryModel.from_edges([], [], logit(data.means), names=data.names)
    slopes, factors = np.abs(gradient(model)), np.sqrt(data.inflation(edges))
    for alpha in alphas:
        working = transfer(model.edges, model.edge_weights, edges, p) != 0
        fit = None
        while True:
            excess = np.where(working, 0, slopes / factors - alpha * (1 + 1e-6))
            worst = np.argsort(-excess)[: min((excess > 0).sum(), p)]
            if fit is not None and len(worst) == 0:
                break
            working[worst] = True
            fit = learn(data, edges[working], l1=alpha * factors[working], start=model)
            model = without_zeros(fit.model)
            slopes = np.abs(gradient(model))
        yield replace(fit, model=model)


def pseudo_likelihood_path(
    data: BinaryData,
    edges: Ints,
    alphas: Floats,
    *,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    n_jobs: int | None = None,
) -> Iterator[Fit[BinaryModel]]:
    loss = pseudo_likelihood_loss(data, edges, n_jobs)

    def gradient(model: BinaryModel) -> Floats:
        weights = transfer(model.edges, model.edge_weights, edges, data.n_nodes)
        return loss(weights, model.biases)[1]

    learn = partial(
        maximum_pseudo_likelihood, max_iter=max_iter, tol=tol, n_jobs=n_jobs
    )
    return _path(learn, gradient, data, edges, alphas)


def likelihood_path(
    data: BinaryData,
    edges: Ints,
    alphas: Floats,
    *,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    max_memory: float = MAX_MEMORY,
    n_jobs: int | None = None,
) -> Iterator[Fit[BinaryModel]]:
    observed, p = data.pair_means(edges), data.n_nodes

    def gradient(model: BinaryModel) -> Floats:
        """Pairs that are not edges need moments too, which clamping gives."""
        tree = learning_tree(model.edges, p, max_memory)
        _, means, _ = moments(tree, model.edge_weights, model.biases, n_jobs)
        given = np.array([clamped_means(tree, model, [i], n_jobs)[0] for i in range(p)])
        return means[edges[:, 0]] * given[tuple(edges.T)] - observed

    learn = partial(
        maximum_likelihood,
        max_iter=max_iter,
        tol=tol,
        max_memory=max_memory,
        n_jobs=n_jobs,
    )
    return _path(learn, gradient, data, edges, alphas)
