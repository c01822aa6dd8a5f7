"""Training a restricted Boltzmann machine on a deterministic loss, by L-BFGS."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from ..._kernels.logistic import softplus_sums
from ..._utils.types import MISSING, Floats
from ...inference._binary._junction_tree import MAX_MEMORY, moments
from ...inference._binary._layers import Enumeration, enumeration_is_best
from ...inference._binary._visible_rows import flipped_fields
from ...models import BinaryModel, BipartiteModel
from .._binary._bethe import UNSTABLE, fresh_beliefs
from .._binary._data import BinaryData
from .._binary._likelihood import learning_tree
from .._binary._missing import expectation_maximisation
from .._fit import Fit
from .._lbfgs import lbfgs
from ._data import VisibleRows

#: A value, and its derivatives in the weights, visible biases and hidden biases.
Terms = tuple[float, Floats, Floats, Floats]
Normaliser = Callable[[Floats, Floats, Floats], Terms]
#: From the rows, their shares and the parameters to the mean loss.
Loss = Callable[[Floats, Floats, Floats, Floats, Floats], Terms]

_SATURATED_FIELD = 12.0
_EM_ITERATIONS = 50


def _on_edges(
    start: BipartiteModel, solve: Callable[[BinaryModel], tuple[float, Floats, Floats]]
) -> Normaliser:
    """Wrap inference on the general form of the model."""
    graph, mask = start.to_binary(), start.connectivity.T

    def normaliser(W: Floats, a: Floats, c: Floats) -> Terms:
        log_z, nodes, edges = solve(graph._with(W.T[mask], np.concatenate([a, c])))
        pairs = np.zeros(mask.shape)
        pairs[mask] = edges
        return log_z, pairs.T, nodes[: len(a)], nodes[len(a) :]

    return normaliser


def _likelihood(normaliser: Normaliser) -> Loss:
    def loss(X: Floats, shares: Floats, W: Floats, a: Floats, c: Floats) -> Terms:
        log_z, pairs, visible, hidden = normaliser(W, a, c)
        H = X @ W.T + c
        value = log_z - shares @ (X @ a + softplus_sums(H))
        H *= shares[:, None]
        return value, pairs - H.T @ X, visible - shares @ X, hidden - H.sum(axis=0)

    return loss


def exact_loss(
    start: BipartiteModel, max_memory: float = MAX_MEMORY, n_jobs: int | None = None
) -> Loss:
    """The negative log-likelihood, by enumerating a layer or by junction tree."""
    if enumeration_is_best(start, max_memory):
        return _likelihood(lambda W, a, c: Enumeration(W, a, c).moments())
    way_out = (
        "Use method='pcd', about 20 units or fewer in one layer, or a sparser"
        " connectivity."
    )
    tree = learning_tree(start.edges, start.n_nodes, max_memory, way_out)
    return _likelihood(
        _on_edges(start, lambda m: moments(tree, m.edge_weights, m.biases, n_jobs))
    )


def bethe_loss(start: BipartiteModel, n_jobs: int | None = None) -> Loss:
    """The same, with the Bethe approximation of log Z."""

    def solve(model: BinaryModel) -> tuple[float, Floats, Floats]:
        beliefs = fresh_beliefs(model, n_jobs)
        return beliefs.log_z, beliefs.nodes, beliefs.edges

    return _likelihood(_on_edges(start, solve))


def marginal_pseudo_loss(
    X: Floats, shares: Floats, W: Floats, a: Floats, c: Floats
) -> Terms:
    """The visible units' negative log pseudo-likelihood, with the hidden summed out."""
    fields = X @ W.T + c
    H = fields.copy()
    before, value, dW, da = softplus_sums(H), 0.0, np.zeros(W.shape), np.zeros(len(a))
    for part, change, flipped in flipped_fields(W, fields, X):
        gain = (
            softplus_sums(flipped).reshape(change.shape)
            - before[part, None]
            + change * a
        )
        value += shares[part] @ np.logaddexp(0, gain).sum(axis=1)
        pull, after = (
            expit(gain) * shares[part, None],
            flipped.reshape(*change.shape, -1),
        )
        da += (pull * change).sum(axis=0)
        dW += np.einsum("ri,rij->ji", pull * change, after)
        H[part] = (pull[:, None, :] @ after)[:, 0] - pull.sum(axis=1)[:, None] * H[part]
    return value, dW + H.T @ X, da, H.sum(axis=0)


def _minimise(
    loss: Loss,
    X: Floats,
    weights: Floats,
    start: BipartiteModel,
    l2: float,
    positive: bool,
    n_iter: int,
    tol: float,
) -> Fit[BipartiteModel]:
    """The biases are those of units centred on the data's means and on one half."""
    mask, shares, ridge = (
        start.connectivity,
        weights / weights.sum(),
        l2 / weights.sum(),
    )
    centre, n_edges, curve = shares @ X, int(mask.sum()), [np.inf]
    cuts = [n_edges, n_edges + start.n_visible]

    def unpack(x: Floats) -> tuple[Floats, Floats, Floats]:
        W, (edges, a, c) = np.zeros(mask.shape), np.split(x, cuts)
        W[mask] = 2 * edges
        return W, a - W.sum(axis=0) / 2, c - W @ centre

    def objective(x: Floats) -> tuple[float, Floats]:
        W, a, c = unpack(x)
        value, dW, da, dc = loss(X, shares, W, a, c)
        curve.append(min(value, curve[-1]))
        dW = dW + ridge * W - da / 2 - np.outer(dc, centre)
        return value + ridge * (W * W).sum() / 2, np.concatenate([2 * dW[mask], da, dc])

    W = start.weights
    x = np.concatenate(
        [
            W[mask] / 2,
            start.visible_biases + W.sum(axis=0) / 2,
            start.hidden_biases + W @ centre,
        ]
    )
    bounded = np.arange(len(x)) < (n_edges if positive else 0)
    best = lbfgs(objective, x, bounded, n_iter, tol, "Raise n_iter or l2.")
    model = BipartiteModel(*unpack(best.x), connectivity=mask, names=start.names)
    path = pd.DataFrame({"train": np.negative(curve[1:])}).rename_axis("epoch")
    return Fit(model, best.n_iter, best.problem, path=path)


def _train(
    loss: Loss,
    rows: VisibleRows,
    start: BipartiteModel,
    seed: int,
    l2: float,
    positive: bool,
    n_iter: int,
    tol: float,
) -> Fit[BipartiteModel]:
    X = rows.take(slice(None)).astype(np.float64, copy=False)
    if not np.isin(X[~np.isnan(X)], (0, 1)).all():
        if loss is marginal_pseudo_loss or not rows.complete:
            raise ValueError(
                "Grey values have no pseudo-likelihood, and cannot be completed"
                " exactly. Use method='pcd', or pass binarize=0.5."
            )
        return _minimise(loss, X, rows.weights, start, l2, positive, n_iter, tol)

    def learn(data: BinaryData, previous: Fit | None) -> Fit[BipartiteModel]:
        begin, limit = (
            (start, n_iter) if previous is None else (previous.model, _EM_ITERATIONS)
        )
        return _minimise(
            loss,
            data.rows.astype(np.float64),
            data.frequencies,
            begin,
            l2,
            positive,
            limit,
            tol,
        )

    data = BinaryData(np.nan_to_num(X, nan=MISSING).astype(np.int8)).reweighted(
        rows.weights
    )
    return expectation_maximisation(data.collapsed(), learn, seed)[0]


def train_exactly(
    rows: VisibleRows,
    start: BipartiteModel,
    *,
    random_state: int,
    l2: float = 0.0,
    positive: bool = False,
    n_iter: int = 2000,
    tol: float = 1e-4,
    max_memory: float = MAX_MEMORY,
    n_jobs: int | None = None,
) -> Fit[BipartiteModel]:
    loss = exact_loss(start, max_memory, n_jobs)
    return _train(loss, rows, start, random_state, l2, positive, n_iter, tol)


def train_by_propagation(
    rows: VisibleRows,
    start: BipartiteModel,
    *,
    random_state: int,
    l2: float = 0.0,
    positive: bool = False,
    n_iter: int = 2000,
    tol: float = 1e-4,
    n_jobs: int | None = None,
) -> Fit[BipartiteModel]:
    fit = _train(
        bethe_loss(start, n_jobs), rows, start, random_state, l2, positive, n_iter, tol
    )
    stuck = fit.problem is not None and fit.n_iter < n_iter
    if stuck or not fresh_beliefs(fit.model.to_binary(), n_jobs).converged:
        return replace(
            fit, problem=f"{UNSTABLE} It did not converge; use method='pcd'."
        )
    return fit


def train_by_pseudo_likelihood(
    rows: VisibleRows,
    start: BipartiteModel,
    *,
    random_state: int,
    l2: float = 0.0,
    positive: bool = False,
    n_iter: int = 2000,
    tol: float | None = None,
) -> Fit[BipartiteModel]:
    # Without a prior the way to infinity is nearly flat, and a loose fit stops on it.
    tol = (1e-4 if l2 > 0 else 1e-8) if tol is None else tol
    fit = _train(
        marginal_pseudo_loss, rows, start, random_state, l2, positive, n_iter, tol
    )
    model = fit.model
    fields = np.abs(model.hidden_biases + model.weights @ rows.means)
    largest = np.maximum(np.abs(model.weights).max(axis=1), fields)
    if l2 == 0 and largest.max() > _SATURATED_FIELD:
        problem = (
            "The pseudo-likelihood's optimum is at infinity: a parameter of hidden"
            f" unit {largest.argmax()} has run off to {largest.max():.3g}. Use a"
            " positive l2, or method='pcd'."
        )
        return replace(fit, problem=problem)
    return fit
