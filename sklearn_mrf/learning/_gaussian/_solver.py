"""Driving the graphical-lasso kernel: screening, starts and the certificate.

The kernel climbs the dual problem: the covariance W of greatest determinant that is
within the penalties of S (Friedman, Hastie & Tibshirani 2008).
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..._kernels.graphical_lasso import Dual
from ..._kernels.inverse import invert
from ..._utils.parallel import interruptible
from ..._utils.types import Floats, Ints

_MAX_ITER = 10_000
_TOL = 1e-4
# A residual must also be small next to the penalty, or the zeros are not settled.
_PENALTY_OVER_TOL = 100
# Components are joined up to this size, below which a call costs more than its work.
_GROUP_SIZE = 64
# Cutting out a component of more than this share costs more in copies than it saves.
_DOMINANT_SHARE = 0.7
# From this size, an inverse is too long to wait for after Ctrl-C.
_LONG_INVERSE = 1500
# From this size, the least eigenvalue costs more than the sweeps.
_LONG_EIGENVALUES = 300

# On the correlation scale: rounding noise,
_NOISE = 1e-12
# the conditional variance of a node that the others determine,
SINGULAR = 1e-11
# the largest residual that any tol may accept,
_LOOSEST = 1e-3
# the least shrinkage that makes a singular matrix definite beyond rounding,
_LEAST_SHRINKAGE = 1e-8
# and the least eigenvalue that a raised diagonal gives.
_SAFE_EIGENVALUE = 0.1


class NoSolutionError(ValueError):
    """No positive definite matrix lies within the penalties of the input."""


class Solution(NamedTuple):
    """A precision matrix, and its certificate."""

    precision: Floats
    covariance: Floats
    #: Of the precision.
    log_det: float
    #: The largest breach of the optimality conditions.
    violation: float
    n_iter: int
    problem: str | None = None


def inverse(matrix: Floats) -> tuple[Floats, float] | None:
    """Return a matrix's inverse and log-determinant, or None if it is not definite."""
    if len(matrix) > _LONG_INVERSE:
        return interruptible(lambda: invert(matrix))
    return invert(matrix)


def _default_tol(penalty: Floats) -> float:
    least_penalty = float(penalty.min(initial=np.inf, where=penalty > 0))
    return min(_TOL, least_penalty / _PENALTY_OVER_TOL)


def _groups(S: Floats, penalty: Floats) -> Iterator[Ints]:
    """Yield the solution's connected components, with small ones joined in one call.

    They are those of the graph ``|S_ij| > penalty``. Isolated nodes are left out.
    """
    p = len(S)
    if p <= _GROUP_SIZE and penalty.any():
        yield np.arange(p)
        return
    rows, columns = np.divmod(np.flatnonzero((penalty < S) | (-penalty > S)), p)
    off_diagonal = rows != columns
    starts = np.searchsorted(rows[off_diagonal], np.arange(p + 1))
    links = np.ones(off_diagonal.sum(), bool)
    graph = sparse.csr_array((links, columns[off_diagonal], starts), shape=(p, p))
    _, component = csgraph.connected_components(graph, directed=False)
    sizes = np.bincount(component)
    # A large component keeps its number, and runs of small ones share negative ones.
    small_sizes = np.where((sizes > 1) & (sizes < _GROUP_SIZE), sizes, 0)
    shared = -1 - np.cumsum(small_sizes) // _GROUP_SIZE
    group = np.where(small_sizes > 0, shared, np.arange(len(sizes)))
    for chosen in np.unique(group[sizes > 1]):
        yield np.flatnonzero(((group == chosen) & (sizes > 1))[component])


class GlassoSolver:
    """Solves a sequence of problems of one size, each from the last one's solution."""

    def __init__(self) -> None:
        self._previous: Solution | None = None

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
        p = len(S)
        penalty = np.atleast_2d(np.asarray(alpha, dtype=np.float64))
        diagonal = S.diagonal().copy() if diagonal is None else diagonal
        tol = _default_tol(penalty) if tol is None else tol
        groups = list(_groups(S, penalty)) if p > 1 else []

        def solve_block(cells: Any, variances: Floats) -> Solution:
            warm = None
            if self._previous is not None:
                warm = self._previous.precision[cells], self._previous.covariance[cells]
            own = penalty if penalty.size == 1 else np.ascontiguousarray(penalty[cells])
            return _solve_block(
                S[cells], own, variances, warm, tol, max_iter or _MAX_ITER
            )

        if max(map(len, groups), default=0) > _DOMINANT_SHARE * p:
            solution = solve_block(np.s_[:, :], diagonal)
        else:
            solution = _independent(diagonal)
            for nodes in groups:
                block = solve_block(np.ix_(nodes, nodes), diagonal[nodes])
                solution = _with_block(solution, nodes, block, diagonal[nodes])
        self._previous = solution
        return solution


def _independent(variances: Floats) -> Solution:
    log_det = -float(np.log(variances).sum())
    return Solution(np.diag(1 / variances), np.diag(variances), log_det, 0.0, 1)


def _with_block(
    whole: Solution, nodes: Ints, block: Solution, variances: Floats
) -> Solution:
    """Put a component's solution, in place, where its nodes were independent."""
    cells = np.ix_(nodes, nodes)
    whole.precision[cells] = block.precision
    whole.covariance[cells] = block.covariance
    return whole._replace(
        log_det=whole.log_det + block.log_det + np.log(variances).sum(),
        violation=max(whole.violation, block.violation),
        n_iter=max(whole.n_iter, block.n_iter),
        problem=whole.problem or block.problem,
    )


def _starts(
    S: Floats, penalty: Floats, diagonal: Floats, warm: tuple[Floats, Floats] | None
) -> Iterator[tuple[Floats, Floats | None]]:
    """Yield a dual start and any precision, from the quickest to the safest."""
    if warm is not None:
        precision, covariance = warm
        # Rescaling keeps it definite and gives it the right diagonal.
        scale = np.sqrt(diagonal / covariance.diagonal())
        W = covariance * scale
        W *= scale[:, None]
        yield _with_diagonal(W, diagonal), precision
    # Shrinking towards the diagonal stays within the penalties, and adds definiteness.
    # W is reused throughout, since p x p matrices are what limits the size.
    W = _with_diagonal(np.abs(S), 0)
    if penalty.size == 1:
        shrinkage = min(penalty.item(), W.max()) / (W.max() or 1)
    else:
        linked = W > 0
        room = np.divide(penalty, W, out=W, where=linked)
        shrinkage = room.min(initial=1, where=linked)
    if shrinkage > _LEAST_SHRINKAGE:
        yield _with_diagonal(np.multiply(S, 1 - shrinkage, out=W), diagonal), None
    # A singular or indefinite S needs a raised diagonal, which the sweeps lower again.
    if len(S) > _LONG_EIGENVALUES:
        # This is enough unless S is indefinite, which the sweeps would soon show.
        raised = diagonal * (1 + _SAFE_EIGENVALUE)
        yield _with_diagonal(np.multiply(S, 1 - shrinkage, out=W), raised), None
    W = _with_diagonal(np.multiply(S, 1 - shrinkage, out=W), diagonal)
    root = np.sqrt(diagonal)
    least = interruptible(lambda: np.linalg.eigvalsh(W / root / root[:, None])[0])
    yield _with_diagonal(W, diagonal * (1 + max(_SAFE_EIGENVALUE - least, 0))), None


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
    if inverted is None:
        raise NoSolutionError
    K, log_det = inverted
    variance_inflation = K.diagonal() * S.diagonal()
    checked = inverse(K) if variance_inflation.max() <= 1 / SINGULAR else None
    if checked is None:
        raise NoSolutionError
    C = checked[0]
    return Solution(K, C, -log_det, float(np.abs(C - S).max()), 1)


def _lasso_tol(change: float, aim: float, threshold: float, dual: Dual) -> float:
    """Return how precisely the next sweep solves each column's lasso.

    It must be well inside the sweeps' own progress, and inside the least conditional
    variance or definiteness is lost, but need not be far inside the stopping threshold.
    """
    progress = min(change, 100 * aim, 1e-2 * dual.least_variance or 1)
    return max(progress / 30, threshold / 10)


def _certify(dual: Dual, n_iter: int) -> tuple[Solution | None, float]:
    """Return the iterate's sparse precision if definite, and its relative residual."""
    K = dual.precision()
    inverted = inverse(K)
    if inverted is None:
        return None, np.inf
    C, log_det = inverted
    violation, relative = dual.violation(K, C)
    return Solution(K, C, log_det, violation, n_iter), relative


def _iterate(
    dual: Dual, W: Floats, diagonal: Floats, tol: float, max_iter: int
) -> Solution | None:
    """Sweep until the certificate holds; return None if definiteness is lost."""
    aim = max(min(tol / diagonal.max(), _LOOSEST), _NOISE)
    # A certificate costs an inverse, so it waits until this little change is left.
    threshold = aim
    change = 1e3 * aim
    best = None
    for n_iter in range(1, max_iter + 1):
        previous = change
        change = dual.sweep(_lasso_tol(change, aim, threshold, dual))
        if change == np.inf or dual.least_variance < SINGULAR:
            return None
        # The sweeps converge linearly, so the last two predict what is left to go.
        left = change * min(2 * change / previous, 1) if previous else 0
        if (left > threshold or (W.diagonal() > diagonal).any()) and n_iter < max_iter:
            continue
        del best  # frees the last attempt's matrices
        best, relative = _certify(dual, n_iter)
        within_tol = best is not None and best.violation <= tol
        if (within_tol and relative <= _LOOSEST) or relative <= _NOISE:
            return best
        if threshold < 1e-16:
            break
        # Tighten in proportion to the miss: at least twofold, at most a hundredfold.
        tightening = float(np.clip(0.5 * aim / relative, 0.01, 0.5))
        threshold = min(threshold, left) * tightening
    best = best or _dense_solution(dual, W, diagonal, n_iter)
    if best is None:
        return None
    problem = (
        f"The precision's solver stopped after {n_iter} sweeps with a KKT residual of "
        f"{best.violation:.2g}, above tol={tol:.2g}. Raise max_iter or tol."
    )
    return best._replace(problem=problem)


def _dense_solution(
    dual: Dual, W: Floats, diagonal: Floats, n_iter: int
) -> Solution | None:
    """Return the dual iterate's own inverse, which is definite, though not sparse."""
    inverted = inverse(W)
    if inverted is None or (W.diagonal() > diagonal).any():
        return None
    K, log_det = inverted
    return Solution(K, W, -log_det, dual.violation(K, W)[0], n_iter)
