"""The graph search for mixed rows, and the unshrunken fit on its graph.

With gaps, EM on the present graph completes the rows, and the search goes on from where
it was, until the graph stays as it is (structural EM).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._utils.parallel import blas_threads
from ..._utils.types import Bools, Ints
from ...models import MixedModel
from .._em import Settled
from .._learner import Fit
from .._settings import PathSettings
from ._canonical import Canonical, with_constants_filled
from ._data import MixedData
from ._graph import MixedSearch
from ._known_graph import fit_graph, fit_selected
from ._missing import Gaps
from ._one_kind import graph_of_one_kind
from ._terms import Completed, Terms

# The rows are completed anew until a search changes at most this share of the edges,
_SETTLED_SHARE = 0.03
# or so many times.
_MAX_SEARCHES = 8
# The gradient of a fit within EM may be this many standard errors from zero.
_GUIDE_ERROR = 0.03


class Found(NamedTuple):
    """A graph, and the rows as completed under a fit on it."""

    edges: Ints
    terms: Terms
    path: pd.DataFrame | None = None
    #: The last run of EM, if there are gaps.
    settled: Settled[MixedModel, Terms] | None = None


def _settle(
    gaps: Gaps,
    edges: Ints,
    settings: PathSettings,
    last: Settled[MixedModel, Terms] | None,
) -> Settled[MixedModel, Terms]:
    """Run EM on a graph, from where the last run ended."""
    tol = _GUIDE_ERROR / np.sqrt(gaps.terms.data.total)
    loose = settings.amended(tol=tol, max_iter=None, choose_l2=True, calibrate=False)
    return gaps.settle(
        lambda rows, fit: fit_graph(rows, edges, loose, fit.model if fit else None),
        last.fit if last else None,
    )


def search_rows(
    data: MixedData, pairs: Ints, settings: PathSettings, given: Bools | None = None
) -> Found:
    """Search among columns that all vary. The ``given`` pairs are edges regardless."""
    search = MixedSearch(pairs, data.n_nodes, settings.fdr, given)
    if data.complete:
        terms = Terms(Completed.of(data))
        search.outline(terms)
        search.refine(terms)
        if not data.independent:
            # The design effects follow the graph.
            search.refine(terms)
        return Found(search.edges, terms, search.path)
    gaps = Gaps(data)
    search.outline(gaps.terms)
    settled = _settle(gaps, search.edges, settings, None)
    for _ in range(_MAX_SEARCHES):
        n_changed = search.refine(gaps.terms)
        if n_changed:
            settled = _settle(gaps, search.edges, settings, settled)
        if n_changed <= _SETTLED_SHARE * len(search.edges):
            break
    return Found(search.edges, gaps.terms, search.path, settled)


def _of_varying(
    data: MixedData, pairs: Ints, settings: PathSettings
) -> Fit[Ints] | None:
    """Return the graph, unless that takes EM. A constant column has no edges."""
    varies = ~data.constant
    pairs = pairs[varies[pairs].all(axis=1)]
    if len(pairs) == 0:
        return Fit(pairs)
    rest = data if varies.all() else data.select(varies)
    inside = (varies.cumsum() - 1)[pairs]
    fit = graph_of_one_kind(rest, inside, settings)
    if fit is None and data.complete:
        found = search_rows(
            rest if len(rest.continuous) else rest.collapsed(), inside, settings
        )
        fit = Fit(found.edges, path=found.path)
    return fit and replace(fit, model=np.flatnonzero(varies)[fit.model])


def _with_gaps(
    data: MixedData, pairs: Ints, graph: Fit[Ints] | None, settings: PathSettings
) -> Fit[MixedModel]:
    canonical = Canonical(data)
    if graph is None:
        found = search_rows(canonical.data, canonical.pairs(pairs), settings)
        graph = Fit(canonical.original_pairs(found.edges), path=found.path)
        settled = found.settled
    else:
        settled = _settle(
            Gaps(canonical.data), canonical.pairs(graph.model), settings, None
        )
    assert settled is not None
    rows = canonical.restored(settled.statistics.table)
    fit = settled.annotate(fit_selected(rows, graph.model, settings))
    return replace(fit, path=graph.path)


def stepwise(data: MixedData, pairs: Ints, settings: PathSettings) -> Fit[MixedModel]:
    """Search for the graph, and fit it under a prior that only keeps weights finite."""
    data = with_constants_filled(data)
    with blas_threads(1):
        graph = _of_varying(data, pairs, settings)
        if graph is not None and data.complete:
            fit = replace(fit_selected(data, graph.model, settings), path=graph.path)
        else:
            fit = _with_gaps(data, pairs, graph, settings)
    return replace(fit, alpha=0.0, path=fit.path if settings.keeps_path else None)
