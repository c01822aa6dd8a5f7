"""What a learner declares, and what it returns."""

from dataclasses import dataclass, field
from typing import Generic, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from .._utils.types import Floats, Ints

M = TypeVar("M")
F = TypeVar("F")
#: Pairs of a term and its copy or total. A search sets some aside and starts again, and
#: each such round has an array.
Links: TypeAlias = tuple[Ints, ...]


def _no_pairs() -> Ints:
    return np.empty((0, 2), dtype=np.int64)


def derived_in(links: Links) -> Ints:
    """Return the sorted columns that some links set aside."""
    return np.unique(np.vstack([_no_pairs(), *links])[:, 1])


@dataclass(frozen=True)
class Learner(Generic[F]):
    """A function that fits, and what the code around it may rely on."""

    fit: F
    #: It takes rows with gaps as they are. Any other learner gets completed ones.
    handles_missing: bool = False
    #: It keeps the weights at or above zero when asked to.
    honours_positive: bool = True


@dataclass(frozen=True, eq=False)
class Fit(Generic[M]):
    """A model, and how it was reached.

    ``problem`` says why the fit has not converged and what to change. Learners never
    warn, since only the last of the many fits in a path or in EM concerns the user.
    """

    model: M
    n_iter: int = 1
    problem: str | None = None
    #: What is wrong with a fit that did converge, as words to follow the method's name.
    flaw: str | None = None
    #: What is wrong with the joint distribution alone, to be said when that is used.
    joint_flaw: str | None = None
    #: The mean negative log-likelihood or pseudo-likelihood, without penalties.
    loss: float = float("nan")
    alpha: float | Floats | None = None
    path: pd.DataFrame | None = None
    #: Mixed learners only: the prior that was given, or that they chose.
    l2: float | None = None
    #: A model that predicts cells better: with more edges, or before calibration.
    predictor: M | None = None
    #: The model whose weights are reported, if that is another.
    network: M | None = None
    #: The edges of a search that may be no direct links, which the network leaves out.
    undecided: Ints = field(default_factory=_no_pairs)
    #: Further edges of the model alone, for correlations that the search's would miss.
    unexplained: Ints = field(default_factory=_no_pairs)
    #: The copies and totals that a search set aside.
    links: Links = ()
    #: Whether a mixed fit maximised the likelihood, and not the pseudo-likelihood.
    is_joint: bool = False
    #: Penalised binary learners only: the biases before any calibration.
    intercepts: Floats | None = None
    #: Likewise: the factor on the weights for which the biases were calibrated.
    weight_scale: float = 1.0
