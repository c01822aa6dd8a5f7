"""Grown machines for minibatch training to start from.

From small weights, it takes thousands of updates to part far clusters, and several
units then settle on the same cut.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ...._utils.types import Bools, Floats
from ..._settings import TrainingSettings
from ._growth import Growth
from ._machine import NormalMachine
from ._rows import RealRows

# A stream's start is first grown on so many rows, and again at so many times as many.
# Once it rests on enough of them, the units keep their meanings.
_FEWEST_ROWS = 20
_FACTOR = 4
_ENOUGH_ROWS = 1000


class Seed(NamedTuple):
    """A machine, and the least variances that the columns' tails ask for."""

    machine: NormalMachine
    floors: Floats

    @classmethod
    def grown(cls, data: RealRows, mask: Bools, settings: TrainingSettings) -> Self:
        """Grow the units for clusters. Ladders are too fine for noisy steps."""
        growth = Growth(data, mask, settings, ladders=False)
        best = growth.search()
        return cls(growth.machine(best.sketch), best.floors * data.moments.scales**2)


class Opening(NamedTuple):
    """The first chunks of a stream."""

    chunks: tuple[RealRows, ...] = ()
    #: The cases at which the start is next grown.
    due: float = _FEWEST_ROWS

    def after(
        self, chunk: RealRows, mask: Bools, settings: TrainingSettings
    ) -> tuple["Opening | None", Seed | None]:
        """Return the opening with this chunk, if it goes on, and any new start."""
        # The caller may fill the same array with the next chunk.
        own = replace(chunk, rows=chunk.rows.copy(), weights=chunk.frequencies.copy())
        chunks = (*self.chunks, own)
        n_cases = sum(one.total for one in chunks)
        if n_cases < self.due:
            return Opening(chunks, self.due), None
        data = replace(
            chunk,
            rows=np.vstack([one.rows for one in chunks]),
            weights=np.concatenate([one.frequencies for one in chunks]),
        )
        # Further passes over the same rows are no further evidence.
        if len(chunks) > 1:
            data = data.collapsed()
            n_passes = max(data.frequencies[data.frequencies > 0].min(), 1)
            data = replace(data, weights=data.frequencies / n_passes)
        rest = Opening(chunks, _FACTOR * n_cases) if n_cases < _ENOUGH_ROWS else None
        return rest, Seed.grown(data, mask, settings)
