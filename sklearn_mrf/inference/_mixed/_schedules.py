"""How chains are cooled, and how forbidden pairs go from costly to impossible."""

from typing import NamedTuple, Self

import numpy as np

from ..._kernels.level_gibbs import HARD
from ..._utils.types import Floats
from .._annealing import temperatures
from ._links import Links

# At this penalty a forbidden pair is rare, but chains still pass through it.
_PASSABLE = 2.5
# Where chains must stay in their modes, constraints harden this many times as fast.
_HASTE = 4
# In a search for the mode, the last beta is this many times the first.
_COOLING = 100


class Schedule(NamedTuple):
    """For each sweep, the multiple of the model and the cost of a forbidden pair."""

    betas: Floats
    penalties: Floats

    @classmethod
    def hard(cls, betas: Floats) -> Self:
        """Return sweeps that never enter a forbidden state."""
        return cls(betas, np.full(len(betas), HARD))

    @classmethod
    def searching(cls, n_sweeps: int) -> Self:
        """Return steps that harden the constraints, without the rest of the model."""
        return cls(np.zeros(n_sweeps + 1), _PASSABLE * _unbounded(n_sweeps))

    @classmethod
    def gradual(cls, links: Links, n_sweeps: int) -> Self:
        """Return the steps from the uniform distribution to the model.

        Forbidden pairs stay passable until the rest of the model is in force. So the
        parts into which they split the states are each entered by their mass.
        """
        strength = links.spreads.max() / 2
        if not links.constrained:
            return cls(temperatures(strength, n_sweeps), np.zeros(n_sweeps + 1))
        n_hardening = n_sweeps // 2
        betas = temperatures(strength, n_sweeps - n_hardening)
        scale = _PASSABLE + np.median(links.spreads)
        later = scale * (1 + _unbounded(n_hardening)[1:])
        return cls(
            np.concatenate([betas, np.ones(n_hardening)]),
            np.concatenate([scale * betas, later]),
        )

    @classmethod
    def hasty(cls, links: Links, n_sweeps: int) -> Self:
        """Return the steps from a base near a mode, which no run should leave."""
        betas = temperatures(links.spreads.max() / 2, n_sweeps)
        scale = _HASTE * (_PASSABLE + links.spreads.max())
        return cls(betas, scale * (betas + _unbounded(n_sweeps) / _HASTE))

    @classmethod
    def freezing(cls, links: Links, n_sweeps: int) -> Self:
        """Return the steps from negligible couplings to decisive ones."""
        coupled = links.coupling_spreads[links.coupling_spreads > 0]
        scale = 2 * coupled.mean() if len(coupled) else 1.0
        betas = np.geomspace(1, _COOLING, n_sweeps) / scale
        hardening = _PASSABLE * _unbounded(n_sweeps - 1)
        return cls(betas, hardening + betas * np.median(links.spreads))


def _unbounded(n_steps: int) -> Floats:
    """Return t / (1 - t) for even steps of t from 0 to nearly 1."""
    steps = np.arange(n_steps + 1)
    return steps / (n_steps + 1 - steps)
