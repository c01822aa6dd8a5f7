"""Gaussian fields from data: the graphical lasso with EM and a selected penalty."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from ..._utils.types import Bools, Floats
from .._selection import (
    best_alpha,
    cross_validate,
    edge_cost,
    fold_weights,
    path_table,
    penalty_grid,
)
from ._data import GaussianData, PublishedCovariance
from ._solver import GlassoSolver, NoSolutionError, Solution

Data = GaussianData | PublishedCovariance

_EM_STEPS, _EM_TOLERANCE = 2000, 1e-4
_ALWAYS_FULL_PATH = 100
_PATIENCE = 5


@dataclass(frozen=True, eq=False)
class GaussianFit:
    mean: Floats
    solution: Solution
    log_likelihood: float
    alpha: float | Floats
    path: pd.DataFrame | None = None
    deviance: float | None = None

    @property
    def n_edges(self) -> int:
        return (int(np.count_nonzero(self.solution.precision)) - len(self.mean)) // 2


def _path(
    data: Data,
    alphas: Iterable[float | Floats],
    factors: Floats | float,
    tol: float | None,
    max_iter: int | None,
    em_tol: float = _EM_TOLERANCE,
) -> Iterator[GaussianFit]:
    """Yield the optimum of the observed cells' penalised likelihood at each penalty.

    An edge's penalty is alpha times its factor, and an infinite factor forbids it.
    """
    moments = data.first_moments
    solver, root = GlassoSolver(), np.sqrt(moments.covariance.diagonal())
    forbidden = np.isinf(factors)
    for alpha in alphas:
        penalty = np.where(forbidden, np.inf, alpha * np.where(forbidden, 1, factors))
        for step in range(1, _EM_STEPS + 1):
            mean, S = moments
            solution = solver.solve(S, penalty, tol=tol, max_iter=max_iter)
            moments, log_likelihood = data.expect(
                mean, solution.precision, solution.log_det
            )
            if data.complete or len(mean) == 0:
                break
            solution = solution._replace(n_iter=step)
            change = max(
                np.abs((moments.covariance - S) / root / root[:, None]).max(),
                np.abs((moments.mean - mean) / root).max(),
            )
            if change < min(tol or np.inf, em_tol) + 1e-8:
                break
        else:
            solution = solution._replace(
                problem=(
                    f"EM stopped after {_EM_STEPS} steps, with a correlation still"
                    f" moving by {change:.2g}. Raise alpha, or drop the columns that"
                    " are mostly missing."
                )
            )
        alpha = alpha if np.ndim(alpha) else float(alpha)
        yield GaussianFit(mean, solution, float(log_likelihood), alpha)


def _factors(data: Data, allowed: Bools | None) -> Floats | float:
    """Scale each penalty like its pair's sampling noise, which gaps in the data lower.

    One penalty for all would erase the edges of columns that few rows show.
    """
    factors = np.where(data.coverage, np.sqrt(data.coverage), np.inf)
    return factors if allowed is None else np.where(allowed, factors, np.inf)


def penalised_fit(
    data: Data,
    allowed: Bools | None,
    *,
    alpha: float | Floats | str,
    gamma: float = 0.5,
    n_alphas: int = 100,
    min_ratio: float = 0.01,
    n_folds: int = 5,
    split_weights: bool = True,
    tol: float | None = None,
    max_iter: int | None = None,
    random_state: int = 0,
    stop_early: bool = True,
) -> GaussianFit:
    """Run the graphical lasso at a penalty, or at the one that EBIC or CV selects."""
    factors = _factors(data, allowed)

    def at(alpha: float | Floats) -> GaussianFit:
        return next(_path(data, [alpha], factors, tol, max_iter))

    if not isinstance(alpha, str):
        return at(alpha)
    largest = np.triu(np.abs(data.first_moments.covariance) / factors, 1).max(initial=0)
    alphas = penalty_grid(largest, n_alphas, min_ratio)

    def rough_path(rows: Data) -> Iterator[GaussianFit]:
        """Choosing needs EM to settle only to a small part of a standard error."""
        em_tol = max(0.03 / np.sqrt(max(rows.total, 100)), _EM_TOLERANCE)
        return _path(rows, alphas, factors, tol, max_iter, em_tol)

    if alpha == "ebic":
        best = _by_ebic(data, rough_path(data), alphas, gamma, stop_early)
        return best if data.complete else replace(at(best.alpha), path=best.path)
    if not isinstance(data, GaussianData):
        raise ValueError("alpha='cv' needs the rows; with a covariance, use 'ebic'.")
    cases = data.collapsed() if split_weights and data.rows.size else data

    def held_out(train: Floats, test: Floats) -> Iterator[tuple[float, float]]:
        held = cases.reweighted(test)
        for fit in rough_path(cases.reweighted(train)):
            _, score = held.expect(
                fit.mean, fit.solution.precision, fit.solution.log_det
            )
            yield -score * held.total, fit.n_edges

    folds = fold_weights(cases.weights, n_folds, random_state, split_weights)
    path = cross_validate(alphas, [held_out(*fold) for fold in folds], data.total)
    return replace(at(best_alpha(path)), path=path)


def _by_ebic(
    data: Data,
    fits: Iterator[GaussianFit],
    alphas: Floats,
    gamma: float,
    stop_early: bool,
) -> GaussianFit:
    """Follow qgraph's EBICglasso, whose ties go to the smaller penalty."""
    n, p = data.total, len(data.first_moments.mean)
    cost, constant = edge_cost(n, p, gamma), n * p * np.log(2 * np.pi)
    scores: list[float] = []
    sizes: list[float] = []
    try:
        for fit in fits:
            sizes.append(fit.n_edges)
            scores.append(-2 * n * fit.log_likelihood - constant + cost * sizes[-1])
            if scores[-1] <= min(scores):
                best = fit
            rising = (
                len(scores) > _PATIENCE
                and (np.diff(scores[-_PATIENCE - 1 :]) > 0).all()
            )
            may_stop = stop_early and p > _ALWAYS_FULL_PATH and rising
            if (
                may_stop
                and scores[-1] - min(scores) > 1.5 * n * _shrinkage(fit) + p * cost / 10
            ):
                break
    except NoSolutionError:
        # An indefinite matrix has solutions only down to some penalty.
        if not scores:
            raise
    return replace(best, path=path_table(alphas, scores, sizes))


def _shrinkage(fit: GaussianFit) -> float:
    """Bound, to second order, the deviance a row that the penalty costs on its edges.

    EBIC is not unimodal: it can fall again while this is large next to its rise.
    """
    K = sparse.csr_array(fit.solution.precision)
    signs = K.sign() - sparse.eye_array(K.shape[0])
    product = signs @ fit.solution.precision
    return float(fit.alpha**2 * np.einsum("ij,ji", product, product) / 2)


def maximum_likelihood_fit(
    data: Data, allowed: Bools | None, *, tol: float = 1e-8, max_iter: int | None = None
) -> GaussianFit:
    """Fit without a penalty, and compare with the complete graph."""
    p = len(data.first_moments.mean)
    if allowed is None and data.total <= p:
        raise ValueError(
            "method='exact' on the complete graph needs more rows than columns, but"
            f" has {data.total:g} sample(s) of {p}. Use method='glasso', or pass a"
            " graph."
        )
    fit = next(_path(data, [0.0], _factors(data, allowed), tol, max_iter))
    if allowed is None:
        return replace(fit, deviance=0.0)
    try:
        saturated = (
            next(_path(data, [0.0], _factors(data, None), tol, max_iter)).log_likelihood
            if data.total > p
            else np.inf
        )
    except NoSolutionError:
        saturated = np.inf
    return replace(fit, deviance=2 * data.total * (saturated - fit.log_likelihood))
