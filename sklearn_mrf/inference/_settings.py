"""The options of an inference call."""

from dataclasses import dataclass

from .._utils.options import check_number
from .._utils.parallel import count_threads
from .._utils.types import Seed

#: The bytes that a junction tree may use by default.
MAX_MEMORY = 2.0**30
# The kernels count in 32-bit integers.
_MAX_COUNT = 2**31 - 1
# At a damping of 1 no message would ever change.
_MAX_DAMPING = 0.999


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options that the public functions document. None is the method's default."""

    max_memory: float = MAX_MEMORY
    n_chains: int | None = None
    n_sweeps: int | None = None
    max_iter: int | None = None
    tol: float | None = None
    damping: float | None = None
    return_std: bool = False
    random_state: Seed = None
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        counts = {
            "n_chains": self.n_chains,
            "n_sweeps": self.n_sweeps,
            "max_iter": self.max_iter,
        }
        for name, count in counts.items():
            check_number(name, count, 1, _MAX_COUNT, integer=True, optional=True)
        check_number("max_memory", self.max_memory, 1)
        count_threads(self.n_jobs)
        check_number("tol", self.tol, 0, optional=True)
        check_number("damping", self.damping, 0, _MAX_DAMPING, optional=True)
