"""The learners that give every allowed pair an edge, and the making of their models."""

from ..._utils.types import Ints
from ...models import MixedModel
from .._lbfgs import Minimum
from .._learner import Fit
from .._prior import WEAK_PRIOR
from .._settings import PathSettings
from ._basis import Basis
from ._data import MixedData
from ._definite import with_variances
from ._finite import minimise_unpenalised
from ._normal import normal_likelihood
from ._optimise import Problem
from ._prior import choose_prior


def finished(problem: Problem, best: Minimum, l2: float) -> Fit[MixedModel]:
    """Return an optimum as a distribution, in the table's units."""
    space = problem.space
    at = space.potentials(with_variances(space, best.x))
    spreads = problem.conditionals.spreads(at)
    # The variance of a level's indicator is its chance, when that is tiny.
    own = space.with_prior_mass(at.own, spreads[problem.conditionals.diagonals])
    model = space.model(at._replace(own=own), spreads)
    return Fit(model, best.n_iter, best.problem, loss=best.value, l2=l2)


def _problem(data: MixedData, edges: Ints, settings: PathSettings) -> Problem:
    # The optimum depends on the weights alone, and equal rows can then be merged.
    rows = data.without_design()
    return Problem(
        Basis(rows if len(data.continuous) else rows.collapsed()), edges, settings
    )


def _fit(problem: Problem, l2: float, start: MixedModel | None) -> Fit[MixedModel]:
    x = None if start is None else problem.space.vector(start)
    if l2:
        return finished(problem, problem.minimise(l2, x), l2)
    best = normal_likelihood(problem.space, problem.settings)
    return finished(problem, best or minimise_unpenalised(problem, x), l2)


def fit_graph(
    data: MixedData,
    edges: Ints,
    settings: PathSettings,
    start: MixedModel | None = None,
) -> Fit[MixedModel]:
    """Return the pseudo-likelihood fit of complete rows on a selected graph.

    The default prior only keeps the weights finite.
    """
    problem = _problem(data, edges, settings)
    if not settings.choose_l2:
        return _fit(problem, settings.l2, start)
    best = normal_likelihood(problem.space, settings)
    if best is not None:
        return finished(problem, best, 0.0)
    return _fit(problem, problem.uses * WEAK_PRIOR, start)


def maximum_pseudo_likelihood(
    data: MixedData, edges: Ints, settings: PathSettings
) -> Fit[MixedModel]:
    """Fit all the nodes' conditionals at once, by default under the best prior."""
    problem = _problem(data, edges, settings)
    l2 = settings.l2
    if settings.choose_l2:
        l2 = problem.uses * choose_prior(data, edges, settings)
    return _fit(problem, l2, None)
