"""A step of Monte Carlo maximum likelihood, from one set of weighted draws."""

import numpy as np
from scipy.special import logsumexp

from .._utils.types import Floats
from ._lbfgs import lbfgs

_SOLVER_STEPS = 200
_SOLVER_TOL = 1e-3


def best_tilt(
    excess: np.ndarray,
    log_weights: Floats,
    damping: float,
    brake: np.ndarray | None = None,
) -> tuple[Floats, float]:
    """Return the change of parameters that most raises the likelihood, and the gain.

    ``excess`` holds, in float32, each draw's standardised statistics less the data's. A
    change d lowers the likelihood by ``log sum w exp(d . excess)`` (Geyer & Thompson
    1992). The draws know only their own neighbourhood, so a ridge holds it back, as
    does any ``brake``, by ``|brake d|^2 / 2``.
    """

    def objective(x: Floats) -> tuple[float, Floats]:
        scores = log_weights + excess @ x.astype(np.float32)
        loss = logsumexp(scores)
        shares = np.exp(scores - loss).astype(np.float32)
        pull = damping * x
        if brake is not None:
            pull = pull + (brake @ x.astype(np.float32)) @ brake
        return loss + (pull @ x) / 2, shares @ excess + pull

    start = np.zeros(excess.shape[1])
    free = np.zeros(len(start), dtype=bool)
    best = lbfgs(objective, start, free, _SOLVER_STEPS, _SOLVER_TOL)
    return best.x, -best.value
