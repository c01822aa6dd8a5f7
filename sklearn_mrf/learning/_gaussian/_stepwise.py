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
from ._data import Data, GaussianData, Normal
from ._path import GlassoPath
from ._regressions import GaussianRegressions
from ._solver import NoSolutionError

_TOL = 1e-5
_MOST_ROUNDS = 6
# Where a graph joins columns that determine each other, its likelihood has no maximum.
# Each variance then gets this share more, as if from noise in the measurements.
_NOISE_SHARE = 1e-4


def _refit(
    data: Data, edges: Ints, settings: PathSettings, *, rough: bool = False
) -> Fit[Normal]:
    """Return the maximum of the likelihood on a graph."""
    settings = replace(settings, tol=or_default(settings.tol, _TOL))
    graph = symmetric_matrix(edges, np.ones(len(edges), dtype=bool), data.n_nodes)
    try:
        return GlassoPath(data, graph, settings).fit_at(0.0, rough=rough)
    except NoSolutionError:
        noisy = data.lifted(_NOISE_SHARE)
        return GlassoPath(noisy, graph, settings).fit_at(0.0, rough=rough)


def _observed_shares(
    data: GaussianData, K: Floats, scores: Floats, sharpness: Floats
) -> Floats:
    """Return the sample size at which each completed pair is to be read, over n."""
    shares = data.frequencies / data.total
    weighted = sharpness * shares[:, None]
    expected = weighted.T @ sharpness
    # In few rows the residuals' own sizes matter, as they do in Student's t.
    squares = scores**2
    squares *= weighted.sum(axis=0) / (shares @ squares).clip(TINY)
    observed = weighted.T @ squares
    return np.where(K != 0, expected, expected / (observed * observed.T).clip(TINY))


def _regressions_under(
    guide: Normal, data: GaussianData, n_jobs: int | None
) -> GaussianRegressions:
    """Return the regressions, with gaps and the design judged under a fit."""
    K = guide.solution.precision
    means, variances = leave_one_out(data.rows, guide.mean, K, n_jobs)
    seen = ~np.isnan(data.rows)
    scores = np.where(seen, (data.rows - means) / variances, 0)
    shares = 1 / design_effects(scores, data)
    if not data.complete:
        # A cell tells less where gaps among its neighbours blur its prediction.
        sharpness = np.where(seen, 1 / (variances * K.diagonal()), 0)
        shares = shares * _observed_shares(data, K, scores, sharpness)
    covariance = data.expect(guide, n_jobs).covariance
    return GaussianRegressions(covariance, data.total, np.asarray(shares), data.names)


def _search_in_rounds(
    data: GaussianData, pairs: Ints, settings: PathSettings
) -> Selected:
    """Search under the fit of the last graph, until that stays as it is."""
    chosen = np.zeros(len(pairs), dtype=bool)
    paths = []
    for _ in range(_MOST_ROUNDS):
        guide = _refit(data, pairs[chosen], settings, rough=True).model
        regressions = _regressions_under(guide, data, settings.n_jobs)
        selected = search_graph(regressions, pairs, settings.fdr, start=chosen)
        paths.append(selected.path)
        if np.array_equal(selected.chosen, chosen):
            break
        chosen = selected.chosen
    return Selected(chosen, joined_paths(paths))


def _candidates(data: Data, allowed: Bools | None) -> Ints:
    p = data.n_nodes
    pairs = np.triu(np.ones((p, p), dtype=bool), 1) & np.greater(data.coverage, 0)
    return np.argwhere(pairs if allowed is None else pairs & allowed)


def stepwise_fit(
    data: Data, allowed: Bools | None, settings: PathSettings
) -> Fit[Normal]:
    """Search for a graph at ``settings.fdr``, and fit it without a penalty."""
    pairs = _candidates(data, allowed)
    is_plain = not isinstance(data, GaussianData) or (
        data.complete and data.independent
    )
    if isinstance(data, GaussianData) and len(pairs) and not is_plain:
        selected = _search_in_rounds(data, pairs, settings)
    else:
        covariance = data.first_moments.covariance
        regressions = GaussianRegressions(covariance, data.total, names=data.names)
        selected = search_graph(regressions, pairs, settings.fdr)
    fit = _refit(data, pairs[selected.chosen], settings)
    return replace(fit, alpha=0.0, path=selected.path)
