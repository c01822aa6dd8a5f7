"""The options of a fit: frozen, typed, and checked when they are made.

The estimators' docstrings describe each one. None stands for the learner's own default.
"""

from dataclasses import dataclass
from typing import Any, Self

from .._utils.options import check_choice, check_flag, check_number
from .._utils.parallel import count_threads
from .._utils.types import TINY, Floats
from ..inference import MAX_MEMORY
from ._learner import Links

# Below this, the end of a path is lost in the rounding of its start.
_LEAST_RATIO = 1e-12
# A share must lie strictly between 0 and 1.
_LEAST_SHARE = 1e-6


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What any learner may be told."""

    l2: float = 0.0
    #: Whether ``mcmc`` spares the table's common factors most of that prior.
    spare_factors: bool = False
    #: Whether a binary fit's means count half a case more of each value.
    smooth_biases: bool = False
    positive: bool = False
    k: int = 1
    max_iter: int | None = None
    tol: float | None = None
    max_memory: float = MAX_MEMORY
    n_jobs: int | None = None
    seed: int = 0
    #: Whether ``seed`` was drawn afresh, for want of a ``random_state``.
    is_unseeded: bool = False

    def __post_init__(self) -> None:
        check_number("l2", self.l2, 0)
        check_flag("positive", self.positive)
        check_number("k", self.k, 1, integer=True)
        check_number("max_iter", self.max_iter, 1, integer=True, optional=True)
        check_number("tol", self.tol, 0, optional=True)
        count_threads(self.n_jobs)
        check_number("max_memory", self.max_memory, 1)

    def amended(self, **trusted: Any) -> Self:
        """Return a copy with values of the library's own, which need no check."""
        copied = object.__new__(type(self))
        vars(copied).update(vars(self), **trusted)
        return copied

    def resources(self) -> "Settings":
        """Return default settings with these limits, for a fit in aid of this one."""
        return Settings(max_memory=self.max_memory, n_jobs=self.n_jobs, seed=self.seed)


@dataclass(frozen=True, kw_only=True)
class PathSettings(Settings):
    """Also how to choose a graph: by a search, or by an l1 penalty along a path."""

    #: A number, a matrix that the family has checked, ``"ebic"`` or ``"cv"``.
    alpha: float | Floats | str = "ebic"
    gamma: float = 0.0
    n_alphas: int | None = None
    min_ratio: float | None = None
    n_folds: int = 5
    split_weights: bool = True
    rule: str = "and"
    calibrate: bool = False
    #: For the graph search, the share of false edges to allow.
    fdr: float = 0.05
    #: For binary rows that were kept only if so many of their cells were on.
    min_sum: int | None = None
    #: Whether anyone will read the fit's ``path``. A resample's is not worth building.
    keeps_path: bool = True
    #: The table's copies and totals, if they are known, as from a fit to the whole.
    links: Links | None = None
    #: Whether a mixed learner sets the prior itself, in place of ``l2``.
    choose_l2: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.criterion is not None:
            check_choice("alpha", self.criterion, ("ebic", "cv"))
        check_number("gamma", self.gamma, 0)
        check_number("n_alphas", self.n_alphas, 2, integer=True, optional=True)
        check_number("min_ratio", self.min_ratio, _LEAST_RATIO, 1, optional=True)
        check_number("n_folds", self.n_folds, 2, integer=True)
        check_flag("split_weights", self.split_weights)
        check_choice("rule", self.rule, ("and", "or"))
        check_flag("calibrate", self.calibrate)
        check_number("min_sum", self.min_sum, 0, integer=True, optional=True)
        check_number("fdr", self.fdr, _LEAST_SHARE, 1 - _LEAST_SHARE)

    @property
    def criterion(self) -> str | None:
        """What chooses the penalty, or None where it is given."""
        return self.alpha if isinstance(self.alpha, str) else None


@dataclass(frozen=True, kw_only=True)
class TrainingSettings(Settings):
    """Also the schedule of training in epochs."""

    learning_rate: float | None = None
    batch_size: int | None = None
    n_iter: int | None = None
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("learning_rate", self.learning_rate, TINY, optional=True)
        check_number("batch_size", self.batch_size, 1, integer=True, optional=True)
        check_number("n_iter", self.n_iter, 0, integer=True, optional=True)
        check_flag("early_stopping", self.early_stopping)
        share = self.validation_fraction
        check_number("validation_fraction", share, _LEAST_SHARE, 1 - _LEAST_SHARE)
        check_number("n_iter_no_change", self.n_iter_no_change, 1, integer=True)
