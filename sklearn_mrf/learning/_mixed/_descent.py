"""L-BFGS for a convex loss whose curvature is roughly known.

SciPy's takes no preconditioner, cannot step back from an infinite loss, and on a
million parameters spends longer on an iteration than the loss does.
"""

from collections import deque
from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.linalg.blas import get_blas_funcs

from ..._utils.progress import progress
from ..._utils.types import Floats
from .._lbfgs import Minimum

#: From a vector to its loss and gradient. Outside the domain, the loss is infinite.
Objective = Callable[[Floats], tuple[float, Floats]]

_MEMORY = 30
# Past this many parameters, fewer steps are remembered, and in single precision.
_LARGE = 10**5
_LARGE_MEMORY = 10
# Armijo's share of the promised fall.
_SUFFICIENT = 1e-4
# Below this share of the loss, a change is lost in rounding, and slopes must judge.
_ROUNDING = 1e-10
_MOST_OVERSHOOT = 0.8
_MOST_TRIALS = 50
_SHRINK = (0.1, 0.5)


class Metric(Protocol):
    """An approximation to the Hessian."""

    def update(self, x: Floats, n_iter: int) -> bool:
        """Follow the search if that is due. Return whether to forget earlier steps."""

    def solve(self, gradient: Floats) -> Floats:
        """Return the approximation's inverse times a vector."""


class _History:
    """The latest steps, and the changes in the gradient that they made."""

    def __init__(self, size: int) -> None:
        is_large = size > _LARGE
        self._type = np.float32 if is_large else np.float64
        self._dot, self._add = get_blas_funcs(("dot", "axpy"), dtype=self._type)
        self._pairs: deque[tuple[Floats, Floats, float]] = deque(
            maxlen=_LARGE_MEMORY if is_large else _MEMORY
        )

    def __len__(self) -> int:
        return len(self._pairs)

    def clear(self) -> None:
        self._pairs.clear()

    def record(self, step: Floats, change: Floats) -> None:
        curvature = float(step @ change)
        if curvature > 0:
            kept = step.astype(self._type), change.astype(self._type), curvature
            self._pairs.append(kept)

    def solve(self, gradient: Floats, metric: Metric) -> Floats:
        """The two loops of L-BFGS, around the metric scaled to the last step."""
        vector = gradient.astype(self._type)
        shares = []
        for step, change, curvature in reversed(self._pairs):
            shares.append(self._dot(step, vector) / curvature)
            vector = self._add(change, vector, a=-shares[-1])
        _, change, curvature = self._pairs[-1]
        scale = curvature / (change @ metric.solve(change))
        vector = (scale * metric.solve(vector)).astype(self._type)
        for step, change, curvature in self._pairs:
            share = shares.pop() - self._dot(change, vector) / curvature
            vector = self._add(step, vector, a=share)
        return vector.astype(np.float64, copy=False)


def _line_search(
    objective: Objective, x: Floats, value: float, slope: float, step: Floats
) -> tuple[Floats, float, Floats] | None:
    """Shorten a step until it is good. Return it, with its loss and gradient."""
    for _ in range(_MOST_TRIALS):
        trial, gradient = objective(x + step)
        share = _SHRINK[1]
        if np.isfinite(trial):
            end_slope = gradient @ step
            is_level = abs(trial - value) <= _ROUNDING * max(abs(value), 1)
            if trial < value + _SUFFICIENT * slope or (
                is_level and end_slope <= -_MOST_OVERSHOOT * slope
            ):
                return step, trial, gradient
            if end_slope > slope:
                share = float(np.clip(slope / (slope - end_slope), *_SHRINK))
        step = share * step
        slope *= share
    return None


def descend(
    objective: Objective, x: Floats, metric: Metric, max_iter: int, tol: float
) -> Minimum:
    """Minimise until no slope exceeds ``tol``, in units of the curvature's root."""
    value, gradient = objective(x)
    history = _History(len(x))
    for n_iter in progress(range(max_iter + 1), "Steps"):
        if metric.update(x, n_iter):
            history.clear()
        plain = metric.solve(gradient)
        residual = float(np.sqrt(np.abs(gradient * plain).max(initial=0)))
        if residual <= tol:
            return Minimum(x, value, max(n_iter, 1), None)
        if n_iter == max_iter:
            break
        found = None
        if history:
            step = -history.solve(gradient, metric)
            found = _line_search(objective, x, value, float(gradient @ step), step)
        if found is None:
            history.clear()
            found = _line_search(objective, x, value, -float(gradient @ plain), -plain)
        if found is None:
            break
        step, value, moved = found
        history.record(step, moved - gradient)
        x = x + step
        gradient = moved
    return Minimum(x, value, max(n_iter, 1), unconverged(n_iter, residual, tol))


def unconverged(n_iter: int, residual: float, tol: float) -> str:
    """Say that a fit has not converged."""
    return (
        f"The fit stopped after {n_iter} iterations with a gradient of {residual:.2g},"
        f" above tol={tol:g}. Raise max_iter or the penalty."
    )
