"""Newton's method with an l1 penalty, for losses on which L-BFGS crawls.

Each step keeps to one orthant, where the penalty is linear. It is found by conjugate
gradients, preconditioned by the inverse of each node's own block.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ..._kernels.nodewise import Blocks
from ..._utils.types import Bools, Floats
from .._lbfgs import Minimum, shortfall

# A step's equations are solved until this share of their residual is left.
_INNER_ACCURACY = 0.03
_MAX_INNER_STEPS = 200
# A step must gain this share of what its slope promises, but for rounding.
_LEAST_GAIN = 1e-4
_ROUNDING = 1e-15
_SHORTEST_STEP = 1e-8
# No variable moves further in a step. Where cases are nearly certain, the curvature
# vanishes, and a step could be astronomical.
_LONGEST_MOVE = 5.0


class Problem(NamedTuple):
    """Minimising ``smooth(x) + l1 . |x|``, where some variables may not be negative."""

    smooth: Callable[[Floats], tuple[float, Floats]]
    #: Part of the smooth term's Hessian, and that part's diagonal.
    hessian: Callable[[Floats], tuple[Blocks, Floats]]
    #: The rest of the Hessian, which is diagonal.
    ridge: Floats
    l1: Floats
    non_negative: Bools
    #: The factors that put the gradient in the units of ``tol``.
    scale: Floats

    def at(self, x: Floats) -> tuple[float, Floats]:
        """Return the objective, and its shortest subgradient."""
        value, gradient = self.smooth(x)
        at_zero = gradient - gradient.clip(-self.l1, self.l1)
        at_zero[self.non_negative & (at_zero > 0)] = 0
        slope = np.where(x == 0, at_zero, gradient + self.l1 * np.sign(x))
        return value + self.l1 @ np.abs(x), slope


def newton(
    problem: Problem, x: Floats, n_iter: int, max_iter: int, tol: float
) -> Minimum:
    """Go on from iteration ``n_iter``, until no scaled slope exceeds ``tol``."""
    has_kink = (problem.l1 > 0) | problem.non_negative
    value, slope = problem.at(x)
    while n_iter < max_iter and np.abs(slope * problem.scale).max() > tol:
        n_iter += 1
        signs = np.sign(np.where(x == 0, -slope, x)) * has_kink
        step = _step(problem, x, slope, signs, ~has_kink | (signs != 0))
        found = _search_line(problem, x, value, slope, step, signs)
        if found is None:
            break
        x, value, slope = found
    residual = np.abs(slope * problem.scale).max()
    return Minimum(x, value, n_iter, shortfall(residual, value, n_iter, tol))


def _step(
    problem: Problem, x: Floats, slope: Floats, signs: Floats, is_free: Bools
) -> Floats:
    """Return Newton's step, with any variable that would change sign stopped at 0."""
    blocks, diagonal = problem.hessian(x)
    inverses = blocks.local_inverses(diagonal + problem.ridge, is_free.view(np.uint8))
    scale = problem.scale
    accuracy = _INNER_ACCURACY * np.linalg.norm(slope * scale)

    def times(v: Floats) -> Floats:
        return blocks.times(v) + problem.ridge * v

    def improved(step: Floats, is_free: Bools) -> Floats:
        inner = scale * is_free
        outer = is_free / scale
        shape = (len(x), len(x))
        change, _ = cg(
            LinearOperator(shape, lambda v: inner * times(inner * v), dtype=float),
            -inner * (slope + times(step)),
            atol=accuracy,
            maxiter=_MAX_INNER_STEPS,
            M=LinearOperator(
                shape, lambda v: outer * inverses.times(outer * v), dtype=float
            ),
        )
        return step + inner * change

    first = step = improved(np.zeros(len(x)), is_free)
    while (crosses := (x + step) * signs < 0).any():
        is_free = is_free & ~crosses
        step = improved(np.where(crosses, -x, step), is_free)
    # Too many may have been stopped. A short part of the first step always descends.
    return step if slope @ step + step @ times(step) / 2 < 0 else first


def _search_line(
    problem: Problem,
    x: Floats,
    value: float,
    slope: Floats,
    step: Floats,
    signs: Floats,
) -> tuple[Floats, float, Floats] | None:
    """Return a better point in the orthant, with its value and slope, or None."""
    longest = _LONGEST_MOVE / max(float(np.abs(step).max()), _LONGEST_MOVE)
    length = longest
    rounding = _ROUNDING * max(abs(value), 1)
    while length > _SHORTEST_STEP * longest:
        trial = x + length * step
        trial[trial * signs < 0] = 0
        trial_value, trial_slope = problem.at(trial)
        gain = value - trial_value
        if gain > max(_LEAST_GAIN * float(slope @ (x - trial)), rounding):
            return trial, trial_value, trial_slope
        # Near the optimum, only the slope can still show progress.
        if gain > -rounding and trial_slope @ trial_slope < slope @ slope / 2:
            return trial, trial_value, trial_slope
        length /= 2
    return None
