"""The graphical lasso, for one penalty or a path of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse
from sklearn.exceptions import ConvergenceWarning

from ..._utils.messages import list_nodes, warn
from ..._utils.options import check_number
from ..._utils.types import Floats, Names
from ._solver import GlassoSolver, NoSolutionError, Solution, inverse

MAX_NODES = 15_000


@dataclass(frozen=True, eq=False)
class GraphicalLassoResult:
    """A graphical-lasso solution and its certificate.

    A path's results hold only their non-zero entries, and build ``precision`` and
    ``covariance`` at each access.

    Attributes
    ----------
    kkt_violation : float
        The largest breach of the optimality conditions, in the units of ``S``.
    n_iter : int
        The sweeps over the columns.
    """

    kkt_violation: float
    n_iter: int
    _precision: Floats | sparse.csr_array = field(repr=False)
    _covariance: Floats | None = field(repr=False)

    @property
    def precision(self) -> Floats:
        """The estimate: symmetric and positive definite, with exact zeros."""
        if isinstance(self._precision, np.ndarray):
            return self._precision
        upper = self._precision.toarray()
        return upper + np.triu(upper, 1).T

    @property
    def covariance(self) -> Floats:
        """The inverse of ``precision``."""
        if self._covariance is not None:
            return self._covariance
        inverted = inverse(self.precision)
        assert inverted is not None
        return inverted[0]


def graphical_lasso(
    S: ArrayLike,
    alpha: ArrayLike,
    *,
    tol: float | None = None,
    penalize_diagonal: bool = False,
    max_iter: int | None = None,
) -> GraphicalLassoResult:
    """Minimise ``tr(S K) - logdet K + sum_{i != j} alpha_ij |K_ij|``.

    Parameters
    ----------
    S : array of shape (p, p)
        A covariance matrix. It may be singular, or even indefinite.
    alpha : float or array of shape (p, p)
        The penalty. In a matrix, 0 leaves an edge free and infinity forbids it.
    tol : float, optional
        The KKT residual to reach. By default, ``min(1e-4, alpha / 100)``.
    penalize_diagonal : bool, default=False
        Penalise the diagonal too.
    max_iter : int, default=10000
        The most sweeps over the columns.

    Returns
    -------
    GraphicalLassoResult
        With ``precision``, ``covariance`` and ``kkt_violation``.

    Raises
    ------
    ValueError
        If no positive definite matrix is within ``alpha`` of ``S``.

    Examples
    --------
    >>> from sklearn_mrf import learning
    >>> learning.graphical_lasso([[1, 0.6], [0.6, 1]], 0.1).covariance.round(3)
    array([[1. , 0.5],
           [0.5, 1. ]])
    """
    S = read_covariance(S, positive_diagonal=not penalize_diagonal)
    solution = _solve(GlassoSolver(), S, alpha, tol, penalize_diagonal, max_iter)
    return GraphicalLassoResult(
        solution.violation, solution.n_iter, solution.precision, solution.covariance
    )


def graphical_lasso_path(
    S: ArrayLike,
    alphas: Iterable[ArrayLike],
    *,
    tol: float | None = None,
    penalize_diagonal: bool = False,
    max_iter: int | None = None,
) -> list[GraphicalLassoResult]:
    """Solve the graphical lasso at several penalties, each from the one before.

    Parameters
    ----------
    S : array of shape (p, p)
        A covariance matrix.
    alphas : iterable of floats or of arrays of shape (p, p)
        The penalties. Decreasing order is the fastest.
    tol, penalize_diagonal, max_iter
        As in :func:`graphical_lasso`.

    Returns
    -------
    list of GraphicalLassoResult
        In the order of ``alphas``.
    """
    S = read_covariance(S, positive_diagonal=not penalize_diagonal)
    solver, results = GlassoSolver(), []
    for alpha in alphas if np.iterable(alphas) else [alphas]:
        solution = _solve(solver, S, alpha, tol, penalize_diagonal, max_iter)
        i, j = np.divmod(np.flatnonzero(solution.precision != 0), len(S))
        cells = i[i <= j].astype(np.int32), j[i <= j].astype(np.int32)
        upper = sparse.csr_array((solution.precision[cells], cells), shape=S.shape)
        results.append(
            GraphicalLassoResult(solution.violation, solution.n_iter, upper, None)
        )
    return results


def _solve(
    solver: GlassoSolver,
    S: Floats,
    alpha: ArrayLike,
    tol: float | None,
    penalize_diagonal: bool,
    max_iter: int | None,
) -> Solution:
    check_number("tol", tol, 0, optional=True)
    check_number("max_iter", max_iter, 1, integer=True, optional=True)
    penalty = read_penalty(alpha, len(S))
    diagonal = S.diagonal() + (
        np.atleast_2d(penalty).diagonal() if penalize_diagonal else 0
    )
    if not (np.isfinite(diagonal) & (diagonal > 0)).all():
        raise ValueError("Each variance plus its penalty must be positive and finite.")
    try:
        solution = solver.solve(
            S, penalty, diagonal=diagonal, tol=tol, max_iter=max_iter
        )
    except NoSolutionError:
        raise no_solution(S) from None
    if solution.problem:
        warn(solution.problem, ConvergenceWarning)
    return solution


def no_solution(S: Floats) -> ValueError:
    """Return the error for a problem whose likelihood is unbounded."""
    root = np.sqrt(S.diagonal().clip(1e-300))
    least = np.linalg.eigvalsh(S / root / root[:, None])[0]
    if least < -1e-8:
        return ValueError(
            "The matrix is indefinite (as a correlation, its least eigenvalue is"
            f" {least:.3g}), and no positive definite one is within alpha of it, so"
            " there is no solution. Raise alpha, or check the matrix."
        )
    return ValueError(
        "The covariance is singular, from too few rows or from a column that others "
        "determine, so the unpenalised edges have no estimate. Use a positive alpha "
        "with method='glasso', or a sparser graph."
    )


def check_size(p: int) -> None:
    """Refuse a problem whose dense matrices would not fit in ordinary memory."""
    if p > MAX_NODES:
        raise ValueError(
            "The graphical lasso works on dense p x p matrices and is limited to "
            f"{MAX_NODES} variables; got {p}."
        )


def _symmetric(matrix: Floats, name: str, scale: Floats) -> Floats:
    """Average away rounding errors, and refuse a real asymmetry."""
    if linalg.issymmetric(matrix):
        return matrix
    if not np.isclose(
        matrix, matrix.T, rtol=1e-7, atol=1e-10 * np.outer(scale, scale)
    ).all():
        raise ValueError(f"{name} must be symmetric. For a triangle, mirror it first.")
    return (matrix + matrix.T) / 2


def read_covariance(
    S: ArrayLike, names: Names = None, *, positive_diagonal: bool = True
) -> Floats:
    """Return a finite symmetric matrix, without a copy where possible."""
    S = np.ascontiguousarray(S, dtype=np.float64)
    if S.ndim != 2 or S.shape[0] != S.shape[1] or S.size == 0:
        raise ValueError(
            f"The covariance must be a square matrix, got shape {S.shape}."
        )
    check_size(len(S))
    if not np.isfinite(S).all():
        columns = list_nodes(np.flatnonzero(~np.isfinite(S).all(axis=0)), names)
        raise ValueError(f"The covariance holds NaN or infinity in column {columns}.")
    wrong = S.diagonal() <= 0 if positive_diagonal else S.diagonal() < 0
    if wrong.any():
        columns = list_nodes(np.flatnonzero(wrong), names)
        raise ValueError(f"The variance of column {columns} is not positive.")
    return _symmetric(S, "The covariance", np.sqrt(S.diagonal()))


def read_penalty(alpha: ArrayLike, p: int) -> Floats:
    """Return a non-negative number or symmetric matrix."""
    penalty = np.asarray(alpha, dtype=np.float64)
    if penalty.shape not in ((), (p, p)) or not (penalty >= 0).all():
        raise ValueError(
            f"alpha must be a non-negative number or a {p} x {p} matrix of them, got "
            f"{alpha if penalty.ndim == 0 else f'a matrix of shape {penalty.shape}'}."
        )
    return (
        _symmetric(np.ascontiguousarray(penalty), "alpha", np.zeros(p))
        if penalty.ndim
        else penalty
    )
