"""The learners that give every allowed pair an edge."""

from dataclasses import replace

from ..._utils.types import Floats, Ints
from ...models import MixedModel
from .._learner import Fit
from .._prior import LOOSE_TOL, WEAK_PRIOR
from .._settings import PathSettings
from ._basis import Basis
from ._data import MixedData
from ._finish import finished
from ._finite import minimise_unpenalised
from ._likelihood import Likelihood, has_cheap_tree
from ._moments import with_moments
from ._normal import normal_likelihood
from ._optimise import Problem
from ._prior import choose_prior


def _start(problem: Problem, l2: float, model: MixedModel | None) -> Floats | None:
    """Return the model's vector, or else for a likelihood a rough and cheaper fit."""
    if model is not None:
        return problem.space.vector(model)
    if not problem.is_joint:
        return None
    rough = Problem(
        problem.space.basis, problem.space.edges, problem.settings.resources()
    )
    return rough.minimise(rough.uses * max(l2, WEAK_PRIOR), None, LOOSE_TOL).x


def _fit(
    problem: Problem, l2: float, settings: PathSettings, start: MixedModel | None
) -> Fit[MixedModel]:
    best = None if l2 else normal_likelihood(problem.space, settings)
    if best is None:
        x = _start(problem, l2, start)
        best = problem.minimise(l2, x) if l2 else minimise_unpenalised(problem, x)
    # A likelihood's optimum has the data's margins already.
    calibrate = settings.calibrate and not problem.is_joint
    fit = finished(
        problem, best, None if settings.choose_l2 else l2, calibrate=calibrate
    )
    return replace(fit, l2=l2)


def _fit_at_best_prior(
    problem: Problem, data: MixedData, settings: PathSettings, start: MixedModel | None
) -> Fit[MixedModel]:
    l2 = settings.l2
    if settings.choose_l2:
        l2 = problem.uses * choose_prior(data, problem.space.edges, settings)
    return _fit(problem, l2, settings, start)


def maximum_pseudo_likelihood(
    data: MixedData,
    edges: Ints,
    settings: PathSettings,
    start: MixedModel | None = None,
) -> Fit[MixedModel]:
    """Fit all the nodes' conditionals at once, with one block of weights an edge."""
    problem = Problem(Basis.of(data), edges, settings)
    return _fit_at_best_prior(problem, data, settings, start)


def maximum_likelihood(
    data: MixedData,
    edges: Ints,
    settings: PathSettings,
    start: MixedModel | None = None,
) -> Fit[MixedModel]:
    """Match the model's expected statistics to the rows'."""
    problem = Likelihood(Basis.of(data), edges, settings)
    problem.check_size()
    return _fit_at_best_prior(problem, data, settings, start)


def _fit_at_weak_prior(
    problem: Problem, settings: PathSettings, start: MixedModel | None
) -> Fit[MixedModel]:
    """By default a prior only keeps weights finite, and normal rows may need none."""
    if not settings.choose_l2:
        return _fit(problem, settings.l2, settings, start)
    best = normal_likelihood(problem.space, settings)
    if best is not None:
        return replace(finished(problem, best, None, calibrate=False), l2=0.0)
    return _fit(problem, problem.uses * WEAK_PRIOR, settings, start)


def fit_graph(
    data: MixedData,
    edges: Ints,
    settings: PathSettings,
    start: MixedModel | None = None,
) -> Fit[MixedModel]:
    """Return the pseudo-likelihood fit of complete rows, by default hardly shrunken.

    Binary columns get the likelihood where that is cheap, as in their own family.
    """
    problem = Problem(Basis.of(data), edges, settings)
    if (data.n_levels == 2).all() and has_cheap_tree(
        problem.space, settings.max_memory
    ):
        problem = Likelihood(problem.space.basis, edges, settings)
    fit = _fit_at_weak_prior(problem, settings, start)
    if settings.calibrate and settings.choose_l2:
        return with_moments(fit, problem, settings)
    return fit
