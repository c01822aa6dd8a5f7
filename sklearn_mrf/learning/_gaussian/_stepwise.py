"""The graph search on Gaussian rows, and the unshrunken fit of what it finds.

With gaps, the search runs on moments completed under the last graph's fit, until the
graph stays as it is (structural EM; Friedman 1997). If the observed cells hold a share
c of the information on a pair, its completed correlation has 1 / c times the usual
variance where the pair was an edge, and c times where it was held at zero.
Groups and sampling weights are judged by the same fit's residuals.
"""

from dataclasses import replace

import numpy as np

from ..._utils.edges import symmetric_matrix
from ..._utils.options import or_default
from ..._utils.types import TINY, Bools, Floats, Ints
from ...inference._gaussian import leave_one_out
from .._design import design_effects
from .._learner import Fit
from .._search import Selected, joined_paths, search_graph
from .._settings import PathSettings
from ._data import Data, GaussianData, Moments, Normal
from ._factors import with_any_factors
from ._path import GlassoPath
from ._regressions import GaussianRegressions
from ._solver import NoSolutionError

# With gaps, the solver's own default is as precise as EM.
_TOL = 1e-6
_MOST_ROUNDS = 6
# Where a graph joins columns that determine each other, its likelihood has no maximum.
# Each variance then gets this share more, as if from noise in the measurements.
_NOISE_SHARE = 1e-4


def refit(
    data: Data,
    pairs: Ints,
    chosen: Bools,
    settings: PathSettings,
    start: Moments | None,
    rough: bool = False,
) -> Fit[Normal]:
    """Return the maximum of the likelihood on a graph, beside any factors."""
    graph = symmetric_matrix(pairs[chosen], chosen[chosen], data.n_nodes)
    if data.complete and not rough:
        settings = replace(settings, tol=or_default(settings.tol, _TOL))
    try:
        fit = GlassoPath(data, graph, settings, start).fit_at(0.0, rough=rough)
    except NoSolutionError:
        data = data.lifted(_NOISE_SHARE)
        fit = GlassoPath(data, graph, settings).fit_at(0.0, rough=rough)
    # Against the first guide, which has no edges, any strong chain looks like a factor.
    is_first_guide = rough and start is None
    if is_first_guide or not settings.spare_factors:
        return fit
    return with_any_factors(fit, data, settings)


def _shares_under(guide: Normal, data: GaussianData, n_jobs: int | None) -> Floats:
    """Return the sample size at which a node (row) reads each candidate, over n."""
    K = guide.solution.precision
    means, variances = leave_one_out(data.rows, guide.mean, K, n_jobs)
    seen = ~np.isnan(data.rows)
    scores = np.where(seen, (data.rows - means) / variances, 0)
    shares = 1 / np.asarray(design_effects(scores, data))
    if data.complete:
        return shares

    def mean_products(first: Floats, second: Floats) -> Floats:
        return (first * (data.frequencies / data.total)[:, None]).T @ second

    def squares(values: Floats, expected: Floats) -> Floats:
        """Return the squared values, scaled to the columns' totals of ``expected``."""
        totals = (data.frequencies @ values**2).clip(TINY)
        return values**2 * (data.frequencies @ expected / totals)

    # A node's residual tells less where gaps among its neighbours blur its prediction.
    sharpness = np.where(seen, 1 / (variances * K.diagonal()), 0)
    # A candidate's filled cell still holds the variance that others explain.
    explained = np.where(seen, 1, 1 - variances / guide.solution.covariance.diagonal())
    filled = np.where(seen, data.rows, means) - guide.mean
    # In few rows the cells' own sizes matter, as they do in Student's t.
    by_node = mean_products(squares(scores, sharpness), explained)
    by_candidate = mean_products(sharpness, squares(filled, explained))
    at_zero = mean_products(sharpness, explained) / (by_node * by_candidate).clip(TINY)
    return shares * np.where(K != 0, mean_products(sharpness, sharpness), at_zero)


def _search_in_rounds(
    data: GaussianData, pairs: Ints, settings: PathSettings
) -> tuple[Selected, Moments | None]:
    """Search under the last graph's fit until it stays; return its moments too."""
    chosen = np.zeros(len(pairs), dtype=bool)
    moments = None
    paths = []
    for _ in range(_MOST_ROUNDS):
        guide = refit(data, pairs, chosen, settings, moments, rough=True).model
        moments = data.expect(guide, settings.n_jobs)
        shares = _shares_under(guide, data, settings.n_jobs)
        regressions = GaussianRegressions(
            moments.covariance, data.total, shares, data.names
        )
        selected = search_graph(regressions, pairs, settings.fdr, start=chosen)
        paths.append(selected.path)
        if np.array_equal(selected.chosen, chosen):
            break
        chosen = selected.chosen
    return Selected(chosen, joined_paths(paths)), moments


def _candidates(data: Data, allowed: Bools | None) -> Ints:
    p = data.n_nodes
    pairs = np.triu(np.ones((p, p), dtype=bool), 1) & np.greater(data.coverage, 0)
    return np.argwhere(pairs if allowed is None else pairs & allowed)


def stepwise_fit(
    data: Data, allowed: Bools | None, settings: PathSettings
) -> Fit[Normal]:
    """Search for a graph at ``settings.fdr``, and fit it without a penalty."""
    pairs = _candidates(data, allowed)
    # Factors would link the pairs that a given graph forbids.
    settings = replace(settings, spare_factors=allowed is None)
    moments = None
    is_plain = not isinstance(data, GaussianData) or (
        data.complete and data.independent
    )
    if isinstance(data, GaussianData) and len(pairs) and not is_plain:
        selected, moments = _search_in_rounds(data, pairs, settings)
    else:
        covariance = data.first_moments.covariance
        regressions = GaussianRegressions(covariance, data.total, names=data.names)
        selected = search_graph(regressions, pairs, settings.fdr)
    fit = refit(data, pairs, selected.chosen, settings, moments)
    return replace(fit, alpha=0.0, path=selected.path)
