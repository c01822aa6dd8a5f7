"""Driving the graphical-lasso kernel: screening, starts and the certificate."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..._kernels.graphical_lasso import Dual
from ..._kernels.inverse import invert
from ..._utils.parallel import interruptible
from ..._utils.types import Floats, Ints

MAX_ITER = 10_000
_GROUP_SIZE = 64
# On the correlation scale: rounding noise, and a node that the others determine.
_NOISE, _SINGULAR = 1e-12, 1e-11


class NoSolutionError(ValueError):
    """No positive definite matrix lies within the penalties of the input."""


class Solution(NamedTuple):
    precision: Floats
    covariance: Floats
    log_det: float
    violation: float
    n_iter: int
    problem: str | None = None


def inverse(matrix: Floats) -> tuple[Floats, float] | None:
    """Return a matrix's inverse and log-determinant, or None if it is not definite."""
    return (
        interruptible(lambda: invert(matrix)) if len(matrix) > 1500 else invert(matrix)
    )


def default_tol(penalty: Floats) -> float:
    """Return 1e-4, or a hundredth of the least positive penalty if that is smaller."""
    return min(1e-4, float(penalty.min(initial=np.inf, where=penalty > 0)) / 100)


def _groups(S: Floats, penalty: Floats) -> Iterator[Ints]:
    """Yield the solution's connected components, with small ones joined in one call.

    Isolated nodes are left out.
    """
    p = len(S)
    if p <= _GROUP_SIZE and penalty.any():
        yield np.arange(p)
        return
    rows, columns = np.divmod(np.flatnonzero((penalty < S) | (-penalty > S)), p)
    off = rows != columns
    starts = np.searchsorted(rows[off], np.arange(p + 1))
    graph = sparse.csr_array(
        (np.ones(off.sum(), bool), columns[off], starts), shape=(p, p)
    )
    _, label = csgraph.connected_components(graph, directed=False)
    sizes = np.bincount(label)
    small = np.where(sizes < _GROUP_SIZE, sizes, 0) * (sizes > 1)
    group = np.where(
        small > 0, -1 - np.cumsum(small) // _GROUP_SIZE, np.arange(len(sizes))
    )
    for chosen in np.unique(group[sizes > 1]):
        yield np.flatnonzero(((group == chosen) & (sizes > 1))[label])


class GlassoSolver:
    """Solves a sequence of problems of one size, each from the last one's solution."""

    def __init__(self) -> None:
        self._previous: tuple[Floats, Floats] | None = None

    def solve(
        self,
        S: Floats,
        alpha: float | Floats,
        *,
        diagonal: Floats | None = None,
        tol: float | None = None,
        max_iter: int | None = None,
    ) -> Solution:
        """``diagonal`` is the covariance's: that of S, plus any penalty on it."""
        p, penalty = len(S), np.atleast_2d(np.asarray(alpha, dtype=np.float64))
        diagonal = S.diagonal().copy() if diagonal is None else diagonal
        tol = default_tol(penalty) if tol is None else tol
        groups = list(_groups(S, penalty)) if p > 1 else []

        def solve_block(cells: Any, variances: Floats) -> Solution:
            warm = self._previous and (
                self._previous[0][cells],
                self._previous[1][cells],
            )
            limits = (
                penalty if penalty.size == 1 else np.ascontiguousarray(penalty[cells])
            )
            return _solve_block(
                S[cells], limits, variances, warm, tol, max_iter or MAX_ITER
            )

        # Cutting out one large component would cost more in copies than it saves.
        if max(map(len, groups), default=0) > 0.7 * p:
            solution = solve_block(np.s_[:, :], diagonal)
        else:
            K, C = np.diag(1 / diagonal), np.diag(diagonal)
            solution = Solution(K, C, -float(np.log(diagonal).sum()), 0.0, 1)
            for nodes in groups:
                cells = np.ix_(nodes, nodes)
                part = solve_block(cells, diagonal[nodes])
                K[cells], C[cells] = part.precision, part.covariance
                solution = solution._replace(
                    log_det=solution.log_det
                    + part.log_det
                    + np.log(diagonal[nodes]).sum(),
                    violation=max(solution.violation, part.violation),
                    n_iter=max(solution.n_iter, part.n_iter),
                    problem=solution.problem or part.problem,
                )
        self._previous = solution.precision, solution.covariance
        return solution


def _starts(
    S: Floats, penalty: Floats, diagonal: Floats, warm: tuple[Floats, Floats] | None
) -> Iterator[tuple[Floats, Floats | None]]:
    """Yield a dual start and any precision, from the quickest to the safest."""
    if warm is not None:
        # Rescaling keeps it definite and gives it the right diagonal.
        scale = np.sqrt(diagonal / warm[1].diagonal())
        W = warm[1] * scale
        W *= scale[:, None]
        yield _with_diagonal(W, diagonal), warm[0]
    W = _with_diagonal(np.abs(S), 0)
    # Shrinking towards the diagonal stays within the penalties, and adds definiteness.
    if penalty.size == 1:
        shrink = min(penalty.item(), W.max()) / (W.max() or 1)
    else:
        shrink = np.divide(penalty, W, out=W, where=(used := W > 0)).min(
            initial=1, where=used
        )
    if shrink > 1e-8:
        yield _with_diagonal(np.multiply(S, 1 - shrink, out=W), diagonal), None
    # A singular or indefinite S needs a raised diagonal, which the sweeps lower again.
    W, root = _with_diagonal(S * (1 - shrink), diagonal), np.sqrt(diagonal)
    least = interruptible(lambda: np.linalg.eigvalsh(W / root / root[:, None])[0])
    yield _with_diagonal(W, diagonal * (1 + max(0.1 - least, 0))), None


def _with_diagonal(matrix: Floats, diagonal: Floats | float) -> Floats:
    np.fill_diagonal(matrix, diagonal)
    return matrix


def _solve_block(
    S: Floats,
    penalty: Floats,
    diagonal: Floats,
    warm: tuple[Floats, Floats] | None,
    tol: float,
    max_iter: int,
) -> Solution:
    if not penalty.any():
        return _unpenalised(_with_diagonal(S.copy(), diagonal))
    for W, K in _starts(S, penalty, diagonal, warm):
        solution = _iterate(
            Dual(S, penalty, diagonal, W, K), W, diagonal, tol, max_iter
        )
        if solution is not None:
            return solution
    raise NoSolutionError


def _unpenalised(S: Floats) -> Solution:
    inverted = inverse(S)
    if (
        inverted is None
        or (inverted[0].diagonal() * S.diagonal()).max() > 1 / _SINGULAR
    ):
        raise NoSolutionError
    K, log_det = inverted
    checked = inverse(K)
    if checked is None:
        raise NoSolutionError
    return Solution(K, checked[0], -log_det, float(np.abs(checked[0] - S).max()), 1)


def _iterate(
    dual: Dual, W: Floats, diagonal: Floats, tol: float, max_iter: int
) -> Solution | None:
    """Sweep until the certificate holds; return None if definiteness is lost."""
    aim = max(min(tol / diagonal.max(), 1e-3), _NOISE)
    threshold, change, best = aim, 1e3 * aim, None
    for n_iter in range(1, max_iter + 1):
        previous = change
        change = dual.sweep(
            max(
                min(change, 100 * aim, 1e-2 * dual.least_variance or 1) / 30,
                threshold / 10,
            )
        )
        if change == np.inf or dual.least_variance < _SINGULAR:
            return None
        # The sweeps converge linearly, so the last two predict what is left to go.
        left = change * min(2 * change / previous, 1) if previous else 0
        if (left > threshold or (W.diagonal() > diagonal).any()) and n_iter < max_iter:
            continue
        best = inverted = None  # frees the last attempt's matrices
        K = dual.precision()
        inverted = inverse(K)
        violation, relative = (
            (np.inf, np.inf) if inverted is None else dual.violation(K, inverted[0])
        )
        if inverted is not None:
            best = Solution(K, *inverted, violation, n_iter)
            if (violation <= tol and relative <= 1e-3) or relative <= _NOISE:
                return best
        if threshold < 1e-16:
            break
        threshold = min(threshold, left) * float(
            np.clip(0.5 * aim / relative, 0.01, 0.5)
        )
    if best is None:
        # The dual iterate's own inverse is definite, though not sparse.
        inverted = inverse(W)
        if inverted is None or (W.diagonal() > diagonal).any():
            return None
        best = Solution(
            inverted[0], W, -inverted[1], dual.violation(inverted[0], W)[0], n_iter
        )
    return best._replace(
        problem=(
            f"The graphical lasso stopped after {n_iter} sweeps with a KKT residual of "
            f"{best.violation:.2g}, above tol={tol:.2g}. Raise max_iter, tol or alpha."
        )
    )
