"""The learners of Gaussian models, by the names that ``method=`` takes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._utils.options import or_default
from ..._utils.types import Bools
from .._learner import Fit, Learner
from .._selection import select_penalty
from .._settings import PathSettings
from ._curved import curved_copies, explained_edges
from ._data import Data, Normal
from ._derived import Derived, as_linked, derived_columns, links_among
from ._lucky_edges import without_luck
from ._missed import with_missed_pairs
from ._path import GlassoPath
from ._predictor import gap_predictor
from ._rivals import rivalled_edges
from ._solver import NoSolutionError
from ._starts import stepwise_fit
from ._triples import undecided_edges

# A deviance is a difference of two likelihoods, times n, so each must be precise.
_EXACT_TOL = 1e-8


@dataclass(frozen=True, eq=False)
class GaussianFit(Fit[Normal]):
    """Also the likelihood-ratio statistic against the complete graph, if it has one."""

    deviance: float | None = None
    #: Whether a matrix of latent correlations had to be made definite.
    is_repaired: bool = False
    #: Whether curved relations explain all the undecided edges, and leave no doubt.
    is_explained: bool = False


@dataclass(frozen=True)
class GaussianLearner(
    Learner[Callable[[Any, Bools | None, PathSettings], GaussianFit]]
):
    """A learner from moments and the allowed pairs; None allows them all."""

    #: It uses ``alpha``.
    penalised: bool = False


def penalised_fit(
    data: Data, allowed: Bools | None, settings: PathSettings
) -> GaussianFit:
    """Run the graphical lasso at a penalty, or at the one that EBIC or CV selects."""
    return GaussianFit(
        **vars(select_penalty(GlassoPath(data, allowed, settings), settings))
    )


def maximum_likelihood_fit(
    data: Data, allowed: Bools | None, settings: PathSettings
) -> GaussianFit:
    """Fit without a penalty, and compare with the complete graph."""
    if allowed is None and data.total <= data.n_nodes:
        raise ValueError(
            "method='exact' on the complete graph needs more rows than columns, but"
            f" has {data.total:g} sample(s) of {data.n_nodes}. Use method='glasso', or"
            " pass a graph."
        )
    settings = replace(settings, tol=or_default(settings.tol, _EXACT_TOL))
    fit = GlassoPath(data, allowed, settings).fit_at(0.0)
    least_loss = fit.loss if allowed is None else _saturated_loss(data, settings)
    deviance = 2 * data.effective_size * (fit.loss - least_loss)
    return GaussianFit(**vars(fit), deviance=deviance)


def _saturated_loss(data: Data, settings: PathSettings) -> float:
    """Return the complete graph's loss, which is unbounded if the data are singular."""
    if data.total <= data.n_nodes:
        return -np.inf
    try:
        return GlassoPath(data, None, settings).fit_at(0.0).loss
    except NoSolutionError:
        return -np.inf


def derived_among(
    data: Data, allowed: Bools | None, settings: PathSettings
) -> Derived | None:
    """Return the copies and totals that this family's search would set aside first."""
    own = PathSettings(fdr=settings.fdr, keeps_path=False, n_jobs=settings.n_jobs)
    try:
        return derived_columns(data, stepwise_fit(data, allowed, own).model, allowed)
    except NoSolutionError:
        return None


def _beside(
    derived: Derived, data: Data, allowed: Bools | None, settings: PathSettings
) -> GaussianFit:
    """Search among the other columns, and then join the derived ones to them."""
    cells = np.ix_(derived.others, derived.others)
    among_others = None if allowed is None else allowed[cells]
    settings = settings.amended(links=links_among(settings.links, derived.others))
    fit = searched_fit(data.select(derived.others), among_others, settings)
    model = derived.joined_to(fit.model)
    loss = -float(data.expect(model, settings.n_jobs).log_likelihood)
    predictor = fit.predictor and derived.joined_to(fit.predictor)
    return replace(derived.renumbered(fit), model=model, predictor=predictor, loss=loss)


def searched_fit(
    data: Data, allowed: Bools | None, settings: PathSettings
) -> GaussianFit:
    """Search for a graph, and fit it without a penalty."""
    if derived := as_linked(data, settings.links):
        return _beside(derived, data, allowed, settings)
    fit = stepwise_fit(data, allowed, settings)
    derived = derived_columns(data, fit.model, allowed)
    if derived := derived or curved_copies(data, fit.model, allowed, settings):
        return _beside(derived, data, allowed, settings)
    # A resample needs nothing but its network, and a given graph forbids further pairs.
    is_whole = settings.keeps_path and allowed is None
    if is_whole:
        fit = replace(fit, predictor=gap_predictor(data, fit.model, settings.n_jobs))
    undecided = undecided_edges(data, fit.model, allowed, settings)
    undecided |= rivalled_edges(data, fit.model, allowed, settings)
    if fit.model.network is not None and not fit.model.n_factors:
        undecided |= (fit.model.network == 0) & (fit.model.solution.precision != 0)
    is_explained = not undecided.any()
    undecided |= explained_edges(data, fit.model, allowed, settings)
    fit = without_luck(fit, data, settings)
    if is_whole:
        fit = with_missed_pairs(fit, data, settings)
    if not undecided.any():
        return GaussianFit(**vars(fit))
    # The model needs these edges, or it would make related columns independent.
    network = np.where(undecided, 0, fit.model.sparse_precision)
    model = fit.model._replace(network=network)
    fit = replace(fit, model=model, undecided=np.argwhere(np.triu(undecided)))
    return GaussianFit(**vars(fit), is_explained=is_explained)


GAUSSIAN_LEARNERS = {
    "stepwise": GaussianLearner(searched_fit, handles_missing=True),
    "glasso": GaussianLearner(penalised_fit, handles_missing=True, penalised=True),
    "exact": GaussianLearner(maximum_likelihood_fit, handles_missing=True),
}
