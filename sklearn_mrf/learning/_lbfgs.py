"""L-BFGS-B, stopped on the gradient alone."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize

from .._utils.progress import counted
from .._utils.types import Bools, Floats

_REMEDY = "Raise max_iter or the penalty."


class Minimum(NamedTuple):
    """Where the search ended, and why that is short of the minimum if it is."""

    x: Floats
    value: float
    n_iter: int
    problem: str | None


def lbfgs(
    objective: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    non_negative: Bools,
    max_iter: int,
    tol: float,
    remedy: str = _REMEDY,
) -> Minimum:
    """Minimise until no entry of the projected gradient exceeds ``tol``."""
    lower = np.where(non_negative, 0, -np.inf)
    result = optimize.minimize(
        counted(objective, "Gradients"),
        np.maximum(start, lower),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(lower, np.inf) if non_negative.any() else None,
        options={
            "maxiter": max_iter,
            "maxfun": 3 * max_iter + 50,
            "gtol": tol,
            "ftol": 0,
        },
    )
    # At its bound, a parameter whose gradient points outwards is at rest.
    residual = np.abs(np.minimum(result.jac, result.x - lower)).max(initial=0)
    problem = shortfall(residual, result.fun, result.nit, tol, remedy)
    return Minimum(result.x, float(result.fun), max(result.nit, 1), problem)


def shortfall(
    residual: float, value: float, n_iter: int, tol: float, remedy: str = _REMEDY
) -> str | None:
    """Return why a search that ended at this gradient is short of the minimum."""
    # A line search cannot see a gain that is below the objective's rounding error.
    floor = 4 * np.sqrt(np.finfo(float).eps * max(abs(value), 1))
    if residual <= max(tol, floor):
        return None
    return (
        f"The fit stopped after {n_iter} iterations with a gradient of "
        f"{residual:.2g}, above tol={tol:g}. {remedy}"
    )
