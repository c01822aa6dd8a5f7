"""Exact maximum likelihood, on the junction tree of the discrete nodes."""

from functools import cached_property

import numpy as np

from ..._utils.messages import gibibytes
from ..._utils.types import Floats
from ...inference._binary import TooWideError
from ...inference._mixed import expected_statistics, is_tractable
from ._curvature import Information
from ._definite import with_variances
from ._optimise import Problem
from ._space import Potentials, Space

# A fit makes dozens of passes over its tree, so it gets this share of a query's limit.
_MEMORY_SHARE = 1 / 8
#: Within this ``max_memory``, a pass over the tree takes a few milliseconds.
CHEAP_MEMORY = 2.0**20
# A start's variances may be off by this share.
_START_TOLERANCE = 0.5


def has_tree(space: Space, max_memory: float) -> bool:
    """Return whether exact inference on a graph stays within a limit."""
    model = space.standard_model(space.potentials(space.independent()))
    return is_tractable(model, max_memory)


def has_cheap_tree(space: Space, max_memory: float) -> bool:
    """Return whether that holds, and a pass over the tree is quick too."""
    return has_tree(space, min(CHEAP_MEMORY, max_memory))


class Likelihood(Problem):
    """The loss is log Z less the rows' mean log potential, which is linear."""

    uses = 1
    is_joint = True
    metric = Information

    def check_size(self) -> None:
        """Refuse a graph that is too wide, before any work is done."""
        max_memory = self.settings.max_memory
        if not has_tree(self.space, _MEMORY_SHARE * max_memory):
            raise TooWideError(
                "The graph is too wide for method='exact': the junction tree of its"
                " discrete nodes, in which a connected group of continuous ones joins"
                " all its neighbours, is too large for a max_memory of"
                f" {gibibytes(max_memory)}. Use method='pl', or pass a sparser graph."
            )

    @cached_property
    def _observed(self) -> Floats:
        """The rows' mean statistics."""
        space = self.space
        # Among independent columns, each end of an edge pulls by the covariance.
        means = super().loss(space.independent())[1] / -Problem.uses
        means[space.level_part] = space.basis.shares[space.levels]
        means[space.precision_part] = -1 / 2
        return means

    def feasible(self, x: Floats) -> Floats:
        return with_variances(self.space, x, _START_TOLERANCE)

    def loss(self, x: Floats) -> tuple[float, Floats]:
        space = self.space
        try:
            model = space.standard_model(space.potentials(x))
        except ValueError:
            # K is not definite.
            return np.inf, np.zeros(len(x))
        log_z, *expected = expected_statistics(model, self.settings.max_memory)
        gradient = space.gradient(Potentials(*expected)) - self._observed
        return log_z - float(x @ self._observed), gradient
