"""Newton's method for the precision on a known graph, where sweeps crawl.

The loss ``tr(S K) - log det K`` is self-concordant, so the number of steps hardly
depends on how correlated the columns are. Each costs the cube of the number of edges.
"""

from functools import partial

import numpy as np
from scipy import linalg

from ..._utils.linear import variance_inflations
from ..._utils.parallel import interruptible
from ..._utils.types import Bools, Floats, Ints
from ._solver import SINGULAR, Solution, inverse

# A table of very low rank can take over a hundred.
_MOST_STEPS = 400
# Below this squared Newton decrement an optimum exists, and whole steps converge to it.
_NEAR = 0.05
# From there, each step about doubles the digits, so more than these fight rounding.
_MOST_NEAR_STEPS = 8
# A shortened step must gain this share of what its slope promises.
_LEAST_GAIN = 0.1
_LENGTHS = 0.5 ** np.arange(30)
# The Hessian is formed this many rows at a time, which bounds the temporary arrays.
_BLOCK = 128
# From this size, a factor is too long to wait for after Ctrl-C.
_LONG_FACTOR = 1500

#: The rows and the columns of some cells of a matrix.
Cells = tuple[Ints, Ints]


def newton_fit(S: Floats, graph: Bools, start: Floats, aim: float) -> Solution | None:
    """Return the fit whose residuals, as correlations, are within ``aim``, or None.

    ``graph`` includes the diagonal. It starts from the precision ``start`` on the graph
    if that is definite, and else from independence.
    """
    i, j = np.triu(graph).nonzero()
    spread = np.sqrt(S.diagonal())
    K = np.where(graph, start, 0)
    if (inverted := inverse(K)) is None:
        K = np.diag(1 / S.diagonal())
        inverted = np.diag(S.diagonal()), -2 * float(np.log(spread).sum())
    n_near_steps = 0
    for n_steps in range(_MOST_STEPS):
        C, log_det = inverted
        is_singular = variance_inflations(K, S).max() > 1 / SINGULAR
        if is_singular or n_near_steps > _MOST_NEAR_STEPS:
            return None
        gaps = C[i, j] - S[i, j]
        if n_near_steps and np.abs(gaps / spread[i] / spread[j]).max() <= aim:
            return Solution(K, C, log_det, float(np.abs(gaps).max()), n_steps)
        step = _direction(C, S, (i, j))
        if step is None:
            return None
        decrement = float(np.vdot(C - S, step))
        n_near_steps += decrement < _NEAR
        for length in _LENGTHS:
            moved = inverse(K + length * step)
            if moved is None:
                continue
            gain = moved[1] - log_det - length * np.vdot(S, step)
            if decrement < _NEAR or gain >= _LEAST_GAIN * length * decrement:
                break
        else:
            return None
        K += length * step
        inverted = moved
    return None


def products_covariance(C: Floats, cells: Cells) -> Floats:
    """Return that of some pairs' products under a normal, in the upper triangle."""
    i, j = cells
    hessian = np.zeros((len(i), len(i)))
    for first in range(0, len(i), _BLOCK):
        rows = slice(first, first + _BLOCK)
        at_i, at_j = C[i[rows]], C[j[rows]]
        k, m = i[first:], j[first:]
        hessian[rows, first:] = at_i[:, k] * at_j[:, m] + at_i[:, m] * at_j[:, k]
    return hessian


def cholesky(hessian: Floats) -> Floats | None:
    """Overwrite a matrix's upper triangle with any factor, and return it as a lower."""
    factorise = partial(linalg.cho_factor, hessian.T, True, True, check_finite=False)
    try:
        is_long = len(hessian) > _LONG_FACTOR
        return (interruptible(factorise) if is_long else factorise())[0]
    except linalg.LinAlgError:
        return None


def _direction(C: Floats, S: Floats, cells: Cells) -> Floats | None:
    """Solve ``C D C = C - S`` in some cells for a D that is zero elsewhere, if any."""
    if (factor := cholesky(products_covariance(C, cells))) is None:
        return None
    half = np.zeros(C.shape)
    half[cells] = linalg.cho_solve((factor, True), (C - S)[cells], check_finite=False)
    return half + half.T
