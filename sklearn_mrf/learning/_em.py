"""Expectation-maximisation (Dempster, Laird & Rubin 1977), for any family."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

from .._utils.progress import counted
from ._learner import Fit, M

S = TypeVar("S")
Model = TypeVar("Model", contravariant=True)

# A run has stalled when this many steps, after the first two, bring no smaller change.
_STALL_STEPS = 4


class EStep(Protocol[Model, S]):
    """What a family supplies: complete-data statistics S, and a measure on them."""

    def expect(self, model: Model) -> S:
        """Return the statistics expected under a model, given the observed cells."""

    def change(self, before: S, after: S) -> float:
        """Return how far the statistics moved, in the units of `Settling`."""


@dataclass(frozen=True, kw_only=True)
class Settling:
    """When EM ends."""

    tolerance: float
    max_steps: int
    #: What to say if it does not, with places for ``steps`` and ``change``.
    complaint: str
    #: Draws and stochastic learners leave a change this large that never dies out.
    noise: float = 0.0
    #: The least change must fall by this share, to count as smaller.
    progress: float = 0.0

    def reached(self, changes: list[float]) -> bool:
        """Return whether the last change is small, or has stalled within the noise."""
        if changes[-1] < self.tolerance:
            return True
        if len(changes) < _STALL_STEPS + 2:
            return False
        recent = min(changes[-_STALL_STEPS:])
        wanted = (1 - self.progress) * min(changes[:-_STALL_STEPS])
        return wanted <= recent < self.noise


@dataclass(frozen=True, eq=False)
class Settled(Generic[M, S]):
    """The last fit, and the statistics expected under it."""

    fit: Fit[M]
    statistics: S
    n_steps: int
    problem: str | None

    def annotate(self, fit: Fit[M]) -> Fit[M]:
        """Return a fit with EM's number of steps, and any problem that it had."""
        return replace(fit, n_iter=self.n_steps, problem=self.problem or fit.problem)


def expectation_maximisation(
    statistics: S,
    maximise: Callable[[S, Fit[M] | None], Fit[M]],
    e_step: EStep[M, S],
    settling: Settling,
) -> Settled[M, S]:
    """Alternate ``maximise(statistics, last fit)`` and the E-step, from a guess."""

    def alternate(statistics: S, last: Fit[M] | None) -> tuple[Fit[M], S]:
        fit = maximise(statistics, last)
        return fit, e_step.expect(fit.model)

    step = counted(alternate, "EM steps")
    fit = None
    changes: list[float] = []
    while True:
        fit, expected = step(statistics, fit)
        changes.append(e_step.change(statistics, expected))
        statistics = expected
        if settling.reached(changes):
            return Settled(fit, statistics, len(changes), None)
        if len(changes) == settling.max_steps:
            problem = settling.complaint.format(steps=len(changes), change=changes[-1])
            return Settled(fit, statistics, len(changes), problem)
