"""The graph search for mixed rows, and the unshrunken fit on its graph.

With gaps, EM on the present graph completes the rows, and the search goes on from where
it was, until the graph stays as it is (structural EM).
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._utils.options import or_default
from ..._utils.parallel import blas_threads
from ..._utils.types import Bools, Ints
from ...models import MixedModel
from .._curves import curved_edges
from .._em import Settled
from .._gaussian import links_among
from .._learner import Fit
from .._search import Selected
from .._settings import PathSettings
from ._canonical import Canonical, sorted_pairs, with_constants_filled
from ._copies import copy_links
from ._data import MixedData
from ._derived import Totals, find_totals
from ._graph import Graph, MixedSearch, adjacency
from ._known_graph import fit_graph
from ._missed import with_missed_pairs
from ._missing import Gaps
from ._network import reported
from ._normal_gaps import normal_fit, with_expected_moments
from ._one_kind import graph_of_one_kind
from ._remainder import weak_variance, with_weak_pairs
from ._terms import Completed, Terms

# The rows are completed anew until a search changes at most this share of the edges,
_SETTLED_SHARE = 0.03
# or so many times.
_MAX_SEARCHES = 8
# The gradient of a fit within EM may be this many standard errors from zero.
_GUIDE_ERROR = 0.1
_NO_STEPS = np.array([[0, 0, np.nan, np.nan]])


class Found(NamedTuple):
    """A search, and the rows as completed under a fit on its graph."""

    search: MixedSearch
    terms: Terms
    #: The last run of EM, if there are gaps.
    settled: Settled[MixedModel, Terms] | None = None


def _graph_of(
    search: MixedSearch,
    edges: Ints,
    doubtful: Ints,
    data: MixedData,
    pairs: Ints,
    fdr: float,
) -> Graph:
    """Return what a search learnt, given its pairs by their places in this table."""
    p = data.n_nodes
    ordinal = np.array([kind == "ordinal" for kind in data.kinds]) & (data.n_levels > 2)
    undecided = adjacency(doubtful, p)
    if ordinal.any() or len(data.continuous):
        graphs = adjacency(edges, p), adjacency(pairs, p)
        undecided |= curved_edges(data, *graphs, fdr, data.contrasts, ordinal)
    variance = weak_variance(search.absent_worths, search.price)
    return Graph(edges, search.path, variance, np.argwhere(np.triu(undecided)))


def _settle(
    gaps: Gaps,
    edges: Ints,
    settings: PathSettings,
    last: Settled[MixedModel, Terms] | None,
) -> Settled[MixedModel, Terms]:
    """Run EM on a graph, from where the last run ended."""
    tol = _GUIDE_ERROR / np.sqrt(gaps.terms.data.total)
    loose = settings.amended(tol=tol, max_iter=None, choose_l2=True, calibrate=False)
    gaps.prepare_for(edges)
    return gaps.settle(
        lambda rows, fit: fit_graph(rows, edges, loose, fit.model if fit else None),
        last.fit if last else None,
    )


def search_rows(
    data: MixedData, pairs: Ints, settings: PathSettings, given: Bools | None = None
) -> Found:
    """Search among columns that all vary. The ``given`` pairs are edges regardless."""
    search = MixedSearch(data, pairs, settings.fdr, given)
    if data.complete:
        terms = Terms(Completed.of(data))
        search.outline(terms)
        search.refine(terms)
        if not data.independent:
            # The design effects follow the graph.
            search.refine(terms)
        return Found(search, terms)
    gaps = Gaps(data)
    search.hold(gaps.narrowed)
    search.outline(gaps.terms)
    search.link_bypassed(gaps.terms)
    settled = _settle(gaps, search.edges, settings, None)
    for _ in range(_MAX_SEARCHES):
        n_changed = search.refine(gaps.terms)
        if n_changed:
            settled = _settle(gaps, search.edges, settings, settled)
        if n_changed <= _SETTLED_SHARE * len(search.edges):
            break
    return Found(search, gaps.terms, settled)


def _without_em(
    data: MixedData, pairs: Ints, links: Ints, settings: PathSettings
) -> Graph | None:
    """Return the graph, unless that takes EM. Constants and copies get no edges."""
    varies = ~data.constant
    varies[links[:, 1]] = False
    pairs = pairs[varies[pairs].all(axis=1)]
    if len(pairs) == 0:
        return Graph(pairs, Selected(np.zeros(0, bool), _NO_STEPS).path)
    columns = np.flatnonzero(varies)
    rest = data if varies.all() else data.select(varies)
    inside = (varies.cumsum() - 1)[pairs]
    if graph := graph_of_one_kind(rest, inside, settings):
        return graph.among(columns)
    if not data.complete:
        return None
    rows = rest if len(rest.continuous) else rest.collapsed()
    search = search_rows(rows, inside, settings).search
    doubtful = search.undecided(np.isin(columns, links))
    graph = _graph_of(search, search.edges, doubtful, rows, inside, settings.fdr)
    return graph.among(columns)


def _by_em(
    data: MixedData,
    pairs: Ints,
    links: Ints,
    graph: Graph | None,
    settings: PathSettings,
) -> tuple[Graph, MixedData, Settled[MixedModel, Terms] | None]:
    """Return the graph, which may be known, the completed rows, and how EM ended."""
    canonical = Canonical(data)
    if graph is None:
        pairs = pairs[~np.isin(pairs, links[:, 1]).any(axis=1)]
        search, terms, settled = search_rows(
            canonical.data, canonical.pairs(pairs), settings
        )
        edges = canonical.original_pairs(search.edges)
        has_twin = np.isin(canonical.columns, links)
        doubtful = canonical.original_pairs(search.undecided(has_twin))
        graph = _graph_of(search, edges, doubtful, data, pairs, settings.fdr)
    else:
        edges = canonical.pairs(graph.edges)
        settled = _settle(Gaps(canonical.data), edges, settings, None)
        terms = settled.statistics
    return graph, canonical.restored(terms.table), settled


def _by_normal_em(
    data: MixedData, graph: Graph, n_jobs: int | None
) -> tuple[Graph, MixedData, Settled[Any, Any]]:
    """Return the same for measurements alone, whose gaps need no draws."""
    fit = graph.normal
    if fit is None or len(graph.links):
        fit = normal_fit(data, graph.edges, n_jobs)
    rows = with_expected_moments(data, fit.model, n_jobs)
    return graph, rows, Settled(fit, rows, fit.n_iter, fit.problem)


def _is_ising(data: MixedData) -> bool:
    """Return whether a table is one of that family, which looks after its copies."""
    return bool((data.n_levels[~data.constant] == 2).all())


def _with_copies(graph: Graph, links: Ints, data: MixedData) -> Graph:
    """Add the links, which are undecided at a discrete column whose edges all are."""
    p = data.n_nodes
    n_edges = np.bincount(graph.edges.ravel(), minlength=p)
    n_undecided = np.bincount(graph.undecided.ravel(), minlength=p)
    in_doubt = (n_edges > 0) & (n_undecided == n_edges) & (data.n_levels > 0)
    undecided = np.vstack([graph.undecided, links[in_doubt[links[:, 0]]]])
    return graph._replace(
        edges=sorted_pairs(np.vstack([graph.edges, links]), p),
        undecided=sorted_pairs(undecided, p),
        links=links,
    )


def _search(
    data: MixedData, pairs: Ints, settings: PathSettings
) -> tuple[Graph, MixedData, Settled[Any, Any] | None]:
    """Return the graph, the complete rows to fit it to, and how any EM ended."""
    links = pairs[:0] if _is_ising(data) else copy_links(data, pairs, settings.fdr)
    graph = _without_em(data, pairs, links, settings)
    if graph is None:
        graph, completed, settled = _by_em(data, pairs, links, None, settings)
        if not len(links):
            return graph, completed, settled
    graph = _with_copies(graph, links, data)
    if data.complete:
        return graph, data, None
    if data.constant[data.discrete].all():
        return _by_normal_em(data, graph, settings.n_jobs)
    return _by_em(data, pairs, links, graph, settings)


def _beside(totals: Totals, pairs: Ints, settings: PathSettings) -> Fit[MixedModel]:
    """Search among the other columns, and then join the totals to them."""
    is_other = np.isin(np.arange(totals.data.n_nodes), totals.derived.others)
    inside = (is_other.cumsum() - 1)[pairs[is_other[pairs].all(axis=1)]]
    links = links_among(settings.links, totals.derived.others)
    rest = stepwise(totals.data.select(is_other), inside, settings.amended(links=links))
    return totals.joined_to(rest)


def stepwise(data: MixedData, pairs: Ints, settings: PathSettings) -> Fit[MixedModel]:
    """Search for the graph, and fit it under a prior that only keeps weights finite."""
    data = with_constants_filled(data)
    with blas_threads(1):
        if not _is_ising(data) and (totals := find_totals(data, pairs, settings)):
            return _beside(totals, pairs, settings)
        graph, data, settled = _search(data, pairs, settings)
        is_free = len(pairs) == data.n_nodes * (data.n_nodes - 1) // 2
        if is_free and settings.keeps_path:
            graph = with_missed_pairs(graph, data, settings.fdr)
        fit = replace(fit_graph(data, graph.edges, settings), alpha=0.0)
        conditional = or_default(fit.predictor, fit.model)
        terms = Terms(Completed.of(data))
        fit = replace(
            fit,
            network=reported(conditional, graph, terms, settings),
            undecided=graph.undecided,
            unexplained=graph.unexplained,
            links=(graph.links,) if len(graph.links) else (),
        )
        # A resample needs nothing but its network.
        if settings.keeps_path:
            weak = with_weak_pairs(conditional, terms, pairs, graph.weak_variance)
            fit = replace(fit, path=graph.path, predictor=weak or fit.predictor)
    return settled.annotate(fit) if settled else fit
