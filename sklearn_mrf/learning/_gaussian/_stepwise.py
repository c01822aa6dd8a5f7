"""The graph search on Gaussian rows, and the unshrunken fit of what it finds.

Gaps, groups, sampling weights and heavy tails change what a pair's correlation is
worth. They are judged under the last graph's fit, which also completes the moments, and
the search is repeated until the graph stays as it is (structural EM).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._utils.edges import symmetric_matrix
from ..._utils.options import or_default
from ..._utils.types import Bools, Floats, Ints
from .._learner import Fit
from .._search import Selected, joined_paths, price, search_graph, threshold
from .._settings import PathSettings
from ._data import Data, GaussianData, Moments, Normal
from ._evidence import evidence_shares
from ._factors import count_factors, fit_with_factors, without_factors
from ._path import GlassoPath
from ._regressions import GaussianRegressions
from ._solver import NoSolutionError

# With gaps, the solver's own default is as precise as EM. Past so many columns it is
# kept too, since each further digit would take seconds.
_TOL = 1e-6
_MOST_PRECISE_NODES = 500
_MOST_ROUNDS = 6
# Where a graph joins columns that determine each other, its likelihood has no maximum.
# Each variance then gets this share more, as if from noise in the measurements.
_NOISE_SHARE = 1e-4
# Factors that leave fewer edges than this a column have left no network.
_LEAST_EDGES_A_NODE = 0.01


def refit(
    data: Data,
    edges: Ints,
    settings: PathSettings,
    start: Moments | None = None,
    *,
    n_factors: int = 0,
    rough: bool = False,
) -> Fit[Normal]:
    """Return the maximum of the likelihood on a graph, beside so many factors."""
    graph = symmetric_matrix(edges, np.ones(len(edges), dtype=bool), data.n_nodes)

    def fit_to(data: Data, start: Moments | None, tol: float | None) -> Fit[Normal]:
        own = replace(settings, tol=or_default(settings.tol, tol))
        if n_factors:
            return fit_with_factors(data, graph, n_factors, own, start)
        return GlassoPath(data, graph, own, start).fit_at(0.0, rough=rough)

    is_precise = data.complete and data.n_nodes <= _MOST_PRECISE_NODES
    try:
        fit = fit_to(data, start, _TOL if is_precise else None)
    except NoSolutionError:
        return fit_to(data.lifted(_NOISE_SHARE), None, None)
    if fit.problem and data.complete and settings.tol is None:
        # Columns that all but determine each other stall the solver.
        noisy = fit_to(data.lifted(_NOISE_SHARE), None, None)
        return fit if noisy.problem else noisy
    return fit


class _Found(NamedTuple):
    """A search, and the fit of its graph."""

    selected: Selected
    fit: Fit[Normal]

    @property
    def n_edges(self) -> int:
        return int(self.selected.chosen.sum())

    def bic(self, data: Data) -> float:
        n_parameters = self.n_edges + self.fit.model.n_factors * data.n_nodes
        return 2 * data.total * self.fit.loss + np.log(data.total) * n_parameters


def _search(data: Data, pairs: Ints, settings: PathSettings, n_factors: int) -> _Found:
    """Search among what so many factors leave, in as many rounds as the rows need."""

    def search(moments: Moments, shares: Floats | None, start: Bools) -> Selected:
        S = without_factors(moments.covariance, n_factors, data.total)
        regressions = GaussianRegressions(S, data.total, shares, data.names)
        return search_graph(regressions, pairs, settings.fdr, start)

    def fit(chosen: Bools, moments: Moments | None, rough: bool) -> Fit[Normal]:
        edges = pairs[chosen]
        return refit(data, edges, settings, moments, n_factors=n_factors, rough=rough)

    chosen = np.zeros(len(pairs), dtype=bool)
    paths = []
    is_rough = not data.complete
    has_rows = isinstance(data, GaussianData) and len(pairs) > 0
    is_plain = not has_rows or (data.complete and data.independent)
    if is_plain:
        chosen, path = search(data.first_moments, None, chosen)
        paths.append(path)
    moments = None
    guide = fit(chosen, moments, is_rough)
    as_normal = _Found(Selected(chosen, paths[0]), guide) if is_plain else None
    for _ in range(_MOST_ROUNDS if has_rows else 0):
        assert isinstance(data, GaussianData)
        terms = max(chosen.sum(), 1), len(pairs), data.total, settings.fdr
        slack = price(*terms) / threshold(*terms)
        shares = evidence_shares(guide.model, data, slack, settings.n_jobs)
        if shares is None and len(paths) == 1:
            break
        moments = data.expect(guide.model, settings.n_jobs)
        selected = search(moments, shares, chosen)
        paths.append(selected.path)
        if (
            as_normal
            and selected.chosen.sum() >= (1 - settings.fdr) * as_normal.n_edges
        ):
            # Tails that cost so few edges leave the graph of the covariance matrix.
            return as_normal
        if np.array_equal(selected.chosen, chosen):
            break
        chosen = selected.chosen
        guide = fit(chosen, moments, is_rough)
    final = fit(chosen, moments, False) if is_rough else guide
    return _Found(Selected(chosen, joined_paths(paths)), final)


def _with_any_factors(
    plain: _Found, data: Data, pairs: Ints, settings: PathSettings
) -> _Found:
    """Search again beside common factors, if a graph misses them or mimics them."""
    n_missed, n_clear = count_factors(data, plain.fit.model.solution.covariance)
    n_factors = max(n_missed, n_clear)
    if n_factors == 0:
        return plain
    try:
        latent = _search(data, pairs, settings, n_factors)
        if n_missed == 0 and plain.bic(data) <= latent.bic(data):
            return plain
        if latent.n_edges >= _LEAST_EDGES_A_NODE * data.n_nodes:
            return latent
        # The factors are all the structure there is, so their closest links are shown.
        edges = pairs[plain.selected.chosen]
        return plain._replace(fit=refit(data, edges, settings, n_factors=n_factors))
    except NoSolutionError:
        # The factors take up all that few rows vary by, which leaves no density.
        return plain


def _candidates(data: Data, allowed: Bools | None) -> Ints:
    p = data.n_nodes
    pairs = np.triu(np.ones((p, p), dtype=bool), 1) & np.greater(data.coverage, 0)
    return np.argwhere(pairs if allowed is None else pairs & allowed)


def stepwise_fit(
    data: Data, allowed: Bools | None, settings: PathSettings
) -> Fit[Normal]:
    """Search for a graph at ``settings.fdr``, and fit it without a penalty."""
    pairs = _candidates(data, allowed)
    found = _search(data, pairs, settings, n_factors=0)
    # Factors would link the pairs that a given graph forbids.
    if allowed is None:
        found = _with_any_factors(found, data, pairs, settings)
    return replace(found.fit, alpha=0.0, path=found.selected.path)
