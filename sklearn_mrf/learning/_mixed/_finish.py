"""From an optimum to a model that is a distribution with the data's margins."""

import numpy as np

from ...models import MixedModel
from .._lbfgs import Minimum
from .._learner import Fit
from ._definite import with_variances
from ._margins import Matched, with_shares
from ._optimise import Problem

# A share may be off by this many standard deviations, and a variance by this share.
_CLOSE = 0.03
# A fit without any penalty is asked for by name, so it stands unless it misleads:
# by this much, beyond so many standard errors.
_MISLEADING = 0.1
_CHANCE = 3


def finished(
    problem: Problem, best: Minimum, *, calibrate: bool, as_asked: bool = False
) -> Fit[MixedModel]:
    """Return the fit in the table's units. Only ``calibrate`` checks the shares."""
    space = problem.space
    tolerance = _CLOSE
    if as_asked:
        tolerance = _MISLEADING + _CHANCE / np.sqrt(space.data.total)
    matched = Matched(with_variances(space, best.x, tolerance))
    spreads = problem.conditionals.spreads(space.potentials(matched.x))
    if calibrate:
        matched = with_shares(space, matched.x, tolerance, problem.settings)
        # The edges keep the sizes that the conditionals gave them.
        data = space.data
        spreads[np.repeat(data.n_levels > 0, data.widths**2)] /= matched.scale
    return Fit(
        space.model(space.potentials(matched.x, prior_mass=True), spreads),
        best.n_iter,
        best.problem or matched.problem,
        loss=best.value + _log_units(problem),
        is_joint=problem.is_joint,
        weight_scale=matched.scale,
    )


def _log_units(problem: Problem) -> float:
    """Return what a loss gains when standardised measurements regain their units."""
    return float(np.log(problem.space.data.scales).sum())
