"""Reading a covariance matrix and its penalties, and saying what is wrong with them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from ..._utils.messages import list_nodes
from ..._utils.types import TINY, Floats, Names

MAX_NODES = 15_000
# A correlation matrix with an eigenvalue below this is indefinite beyond rounding.
_NEGATIVE = -1e-8
# Two triangles may differ by single-precision rounding, or by this as correlations.
_RELATIVE_ROUNDING = 1e-7
_CORRELATION_ROUNDING = 1e-10


def no_solution(S: Floats) -> ValueError:
    """Return the error for a problem whose likelihood is unbounded."""
    root = np.sqrt(S.diagonal().clip(TINY))
    least = np.linalg.eigvalsh(S / root / root[:, None])[0]
    if least < _NEGATIVE:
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
    slack = _CORRELATION_ROUNDING * np.outer(scale, scale)
    if not np.isclose(matrix, matrix.T, _RELATIVE_ROUNDING, slack).all():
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
        given = f"a matrix of shape {penalty.shape}" if penalty.ndim else alpha
        raise ValueError(
            f"alpha must be a non-negative number or a {p} x {p} matrix of them, got "
            f"{given}."
        )
    if penalty.ndim == 0:
        return penalty
    return _symmetric(np.ascontiguousarray(penalty), "alpha", np.zeros(p))
