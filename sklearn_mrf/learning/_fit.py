"""What a learner returns."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import pandas as pd

from .._utils.types import Floats

M = TypeVar("M")


@dataclass(frozen=True, eq=False)
class Fit(Generic[M]):
    """A model, and how it was reached.

    ``problem`` says why the fit has not converged and what to change. Learners never
    warn, since only the last of the many fits in a path or in EM concerns the user.
    """

    model: M
    n_iter: int = 1
    problem: str | None = None
    #: The mean negative log-likelihood or pseudo-likelihood, without penalties.
    loss: float = float("nan")
    alpha: float | Floats | None = None
    path: pd.DataFrame | None = None
    #: Nodewise regressions only: their own intercepts.
    intercepts: Floats | None = None
