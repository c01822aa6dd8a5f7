"""How the graphical lasso's sweeps are run, as learned from those before them."""

import math
from dataclasses import dataclass, field

# The rate of convergence is measured over this many sweeps.
_WINDOW = 4
# A faster rate than this is left alone.
_SLOW_RATE = 0.6
_MOST_OVERSHOOT = 0.9
# The best overshoot gives a rate equal to itself. This power of it is near enough.
_NEAR_BEST = 0.75
# The overshoot is only ever seen to be too small, so the next problem gets this power.
_INHERITED = 1.2
_LEAST_CAUTION = 1e-3
# A certificate is tried once its residual is expected to be this share of the aim.
_MARGIN = 0.75


@dataclass
class Pace:
    """How far the sweeps overshoot, and how long a certificate is put off.

    Where columns are so correlated that each sweep shrinks the change only by a factor
    ``r``, successive over-relaxation makes that about ``1 - 2 sqrt(1 - r)``. The theory
    is that of linear systems, so if the changes stop shrinking it is cut back for good.
    """

    #: How far each column goes past its optimum, as a share of its step.
    overshoot: float = 0.0
    most_overshoot: float = _MOST_OVERSHOOT
    #: The change left to go that a certificate needs, as a share of its own residual.
    caution: float = 1.0
    #: Whether the start was predicted.
    is_close: bool = False
    has_overshot: bool = False
    _changes: list[float] = field(default_factory=list)

    def for_neighbour(self) -> "Pace":
        """Return the pace at which to begin the next problem of a path."""
        return Pace(self.overshoot**_INHERITED, caution=self.caution, is_close=True)

    def note_certificate(self, left: float, residual: float) -> None:
        """Learn from the residual that was found with this much change left."""
        if left > 0 and 0 < residual < math.inf:
            self.caution = min(max(_MARGIN * left / residual, _LEAST_CAUTION), 1)

    def note_sweep(self, change: float) -> None:
        """Learn from a sweep's largest change."""
        self._changes.append(change)
        if len(self._changes) <= _WINDOW:
            return
        first = self._changes[0]
        rate = (change / first) ** (1 / _WINDOW) if first else 1.0
        self._changes.clear()
        if rate >= 1 and self.overshoot:
            self.overshoot = self.most_overshoot = self.overshoot / 2
        elif max(_SLOW_RATE, self.overshoot**_NEAR_BEST) < rate < 1:
            plain_rate = ((rate + self.overshoot) / (1 + self.overshoot)) ** 2 / rate
            best = 2 / (1 + math.sqrt(max(1 - plain_rate, 0))) - 1
            self.overshoot = min(best, self.most_overshoot)
            self.has_overshot |= self.overshoot > 0
