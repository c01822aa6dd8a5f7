"""The least variance that an unbiased estimator can have."""

import numpy as np
from scipy.special import expit

from .._utils.linear import factorise
from .._utils.parallel import interruptible, short_slices
from .._utils.types import Floats
from ..inference._binary._junction_tree import tree_of
from ..learning._binary._information import fisher_information
from ..models import BinaryModel, BipartiteModel, GaussianModel
from ..models import Model as AnyModel
from ._truth import draw, parameter_pairs

MAX_PARAMETERS = 3000
_MAX_EXACT_WORK = 10**9
_N_DRAWS = 100_000


def _gaussian(model: GaussianModel) -> Floats:
    C, (i, j) = (
        factorise(model.precision).solve(np.eye(model.n_nodes)),
        parameter_pairs(model).T,
    )
    halves = np.where(i == j, 0.5, 1.0)
    return (
        C[np.ix_(i, i)] * C[np.ix_(j, j)] + C[np.ix_(i, j)] * C[np.ix_(j, i)]
    ) * np.outer(halves, halves)


def _sampled(model: BinaryModel | BipartiteModel, method: str) -> Floats:
    """Return the covariance of the statistics, with any hidden units at their means."""
    X, (i, j) = draw(model, method, _N_DRAWS, 0, np.uint8), model.edges.T
    size = len(i) + model.n_nodes
    sums, products = np.zeros(size), np.zeros((size, size))
    for part in short_slices(len(X), 50 * size):
        nodes = X[part].astype(np.float64)
        if isinstance(model, BipartiteModel):
            nodes = np.hstack(
                [nodes, expit(nodes @ model.weights.T + model.hidden_biases)]
            )
        T = np.hstack([nodes[:, i] * nodes[:, j], nodes])
        sums += T.sum(axis=0)
        products += T.T @ T
    # This divisor makes the inverse unbiased.
    return (products - np.outer(sums, sums) / len(X)) / (len(X) - size - 2)


def cramer_rao(model: AnyModel, method: str) -> float:
    """Return the mean of ``diag(F^-1)`` for one row; NaN if F is singular or huge."""
    size = len(model.edges) + model.n_nodes
    if size > MAX_PARAMETERS:
        return np.nan
    if isinstance(model, GaussianModel):
        F = _gaussian(model)
    elif (
        isinstance(model, BinaryModel)
        and method == "exact"
        and tree_of(model).entries * size < _MAX_EXACT_WORK
    ):
        F = fisher_information(tree_of(model), model)
    else:
        F = _sampled(model, method)
    if not (F.diagonal() > 0).all():
        return np.nan
    root = np.sqrt(F.diagonal())
    values, vectors = interruptible(lambda: np.linalg.eigh(F / np.outer(root, root)))
    if values[0] < 1e-11 * values[-1]:
        return np.nan
    return float(np.mean(vectors**2 @ (1 / values) / root**2))
