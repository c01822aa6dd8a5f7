"""From an optimum to a model that is a distribution with the data's margins."""

import numpy as np

from ...models import MixedModel, edge_gains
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
    problem: Problem, best: Minimum, penalty: float | None, *, calibrate: bool
) -> Fit[MixedModel]:
    """Return the fit in the table's units. Only ``calibrate`` checks the shares.

    ``penalty`` is the one that the user gave, or None if it was chosen.
    """
    space = problem.space
    tolerance = _CLOSE
    if penalty == 0:
        tolerance = _MISLEADING + _CHANCE / np.sqrt(space.data.total)
    x = with_variances(space, best.x, tolerance)
    spreads = problem.conditionals.spreads(space.potentials(x), linear=True)
    unmatched = space.model(space.potentials(x), spreads)
    data = space.data
    gains = edge_gains(
        unmatched, space.basis.shares, data.rows, data.frequencies, data.total
    )
    matched = Matched(x)
    if calibrate:
        as_asked = penalty is not None
        matched = with_shares(space, x, tolerance, problem.settings, as_asked=as_asked)
    # The edges keep the sizes that the conditionals gave them.
    is_discrete = np.repeat(space.data.n_levels > 0, space.data.widths**2)
    spreads = np.where(is_discrete, spreads / matched.scale, spreads)
    model = space.model(space.potentials(matched.x, prior_mass=True), spreads)
    return Fit(
        model._replace(_gains=gains),
        best.n_iter,
        best.problem or matched.problem,
        joint_flaw=matched.flaw,
        loss=best.value + _log_units(problem),
        is_joint=problem.is_joint,
        weight_scale=matched.scale,
    )


def _log_units(problem: Problem) -> float:
    """Return what a loss gains when standardised measurements regain their units."""
    return float(np.log(problem.space.data.scales).sum())
