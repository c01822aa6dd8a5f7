"""When belief propagation stops, in any family."""

from typing import NamedTuple, Self

from sklearn.exceptions import ConvergenceWarning

from .._utils.messages import warn
from .._utils.options import or_default
from ._settings import Settings

DAMPING = 0.5
MAX_ITER = 2000
TOL = 1e-9


class Limits(NamedTuple):
    """The damping of the messages, and how long they are passed."""

    damping: float
    max_iter: int
    tol: float

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """Return the user's limits, or else the defaults."""
        return cls(
            or_default(settings.damping, DAMPING),
            or_default(settings.max_iter, MAX_ITER),
            or_default(settings.tol, TOL),
        )

    def check(self, change: float) -> bool:
        """Return whether the messages settled. Warn if not, unless ``tol`` is 0."""
        converged = change <= (self.tol or TOL)
        if self.tol > 0 and not converged:
            warn(
                f"Belief propagation did not converge in {self.max_iter} iterations: a"
                f" message still changed by {change:.2g}. Raise max_iter or damping.",
                ConvergenceWarning,
            )
        return converged
