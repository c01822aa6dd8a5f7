"""The graph search for binary rows, and the unshrunken fit on its graph.

With gaps, a first search puts each at its column's mean. That leaves links among the
neighbours of an unobserved cell. So a fit on that graph, the guide, supplies better
stand-ins, and the search goes on from where it was.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..._utils.edges import edge_keys, neighbourhoods
from ..._utils.parallel import blas_threads
from ..._utils.types import Bools, Floats, Ints
from ..._utils.wide import pair_matrix
from ...models import BinaryModel, select_names
from .._design import pair_design_effects
from .._hub_aware import HubAwareSearch
from .._learner import Fit
from .._optimism import predictive_scale
from .._search import GraphSearch, Selected, content_order
from .._settings import PathSettings
from ._calibrate import calibrate, shift_means
from ._copies import RegressionsWithCopies
from ._data import BinaryData
from ._impute import Imputed
from ._patterns import PatternTable
from ._smoothing import needs_smoothing, smoothed
from ._stand_ins import StandIns
from ._unshrunken import joint_fit, pooled_fit
from ._worths import column_signatures

# The guide is renewed until a search changes at most this share of the edges,
_SETTLED_SHARE = 0.03
# or so many times.
_MAX_SEARCHES = 8
# The guide's gradient may be this many standard errors from zero.
_GUIDE_ERROR = 0.1


def _residuals(table: PatternTable, edges: Ints) -> Floats:
    """Return each cell less its fitted chance, or 0 outside its node's regression."""
    arcs = neighbourhoods(edges, table.data.n_nodes)
    residuals = np.zeros(table.columns.shape)
    for node, neighbours in enumerate(np.split(arcs.neighbours, arcs.starts[1:-1])):
        patterns, fit = table.regress(node, neighbours)
        by_pattern = patterns.cells[0] - patterns.chances(fit)
        residuals[node, patterns.order] = by_pattern.repeat(np.diff(patterns.starts))
    return residuals.T


def _effects(table: PatternTable, edges: Ints, pairs: Ints) -> sparse.csr_array:
    """Return the pairs' design effects, given the edges."""
    effects = pair_design_effects(_residuals(table, edges), table.data, pairs)
    return pair_matrix(pairs, effects, table.data.n_nodes)


def _unshrunken(
    table: PatternTable,
    edges: Ints,
    settings: PathSettings,
    scale: float = 1.0,
    *,
    is_guide: bool = False,
) -> Fit[BinaryModel]:
    """Return the fit on a graph, with the biases for its weights times ``scale``."""
    # Selected rows do not have the population's moments, which a joint fit would match.
    if settings.min_sum:
        return Fit(pooled_fit(table, edges))
    guide = table.stand_ins.guide if table.stand_ins else pooled_fit(table, edges)
    fit, completed = joint_fit(table.data, edges, guide, settings, is_guide=is_guide)
    if not settings.calibrate:
        return fit
    fit = replace(fit, weight_scale=scale)
    is_short = needs_smoothing(table.data)

    def target(means: Floats) -> Floats:
        return smoothed(means, table.data.observed) if is_short else means

    if completed is not None:
        return calibrate(fit, completed, target(completed.means), settings)
    return shift_means(fit, target, settings) if is_short or scale != 1 else fit


def fit_selected(
    data: BinaryData, edges: Ints, settings: PathSettings, scale: float
) -> Fit[BinaryModel]:
    """Return the fit that a search would make of these edges, at a scale."""
    return _unshrunken(PatternTable(data, settings.min_sum), edges, settings, scale)


def _search(
    search: GraphSearch,
    table: PatternTable,
    regressions: RegressionsWithCopies,
    pairs: Ints,
    settings: PathSettings,
) -> Selected:
    """Search once, or again while stand-ins and design effects follow the graph."""
    data = table.data
    if not data.independent:
        regressions.effects = _effects(table, pairs[:0], pairs)
    selected = search(regressions)
    if data.complete and data.independent:
        return selected
    tol = _GUIDE_ERROR / np.sqrt(data.total)
    loose = replace(settings, calibrate=False, max_iter=None, tol=tol)
    for _ in range(1 if data.complete else _MAX_SEARCHES):
        chosen = selected.chosen
        edges = pairs[chosen]
        edges = edges[~regressions.is_copy[edges].any(axis=1)]
        if not data.complete:
            guide = _unshrunken(table, edges, loose, is_guide=True).model
            table.stand_ins = StandIns(guide, data)
        if not data.independent:
            regressions.effects = _effects(table, edges, pairs)
        selected = selected.then(search(regressions, chosen))
        if (selected.chosen != chosen).sum() <= _SETTLED_SHARE * len(edges):
            break
    return selected


def pilot_model(
    data: BinaryData, pairs: Ints, given: Bools, settings: PathSettings
) -> BinaryModel:
    """Return a model of the conditionals, on the ``given`` pairs and any found."""
    table = PatternTable(data, settings.min_sum)
    with blas_threads(1):
        if not given.all():
            regressions = RegressionsWithCopies(table, pairs)
            search = HubAwareSearch(pairs, data.observed / data.total, settings.fdr)
            given = given | _search(search, table, regressions, pairs, settings).chosen
        edges = pairs[given]
        if data.complete:
            return pooled_fit(table, edges)
        if settings.min_sum:
            table.stand_ins = StandIns(pooled_fit(table, edges), data)
        plain = replace(settings, calibrate=False)
        return _unshrunken(table, edges, plain, is_guide=True).model


def joint_pilot(
    data: BinaryData, pilot: BinaryModel, settings: PathSettings
) -> BinaryModel:
    """Return a pilot of pooled regressions, refitted as one model.

    The prior holds a separated regression's weights far too low. Pooled with those,
    its neighbours' regressions no longer predict their columns.
    """
    with blas_threads(1):
        return joint_fit(data, pilot.edges, pilot, settings, is_guide=True)[0].model


def _search_and_fit(
    data: BinaryData, pairs: Ints, settings: PathSettings
) -> Fit[BinaryModel]:
    table = PatternTable(data.collapsed(), settings.min_sum)
    with blas_threads(1):
        regressions = RegressionsWithCopies(table, pairs)
        search = HubAwareSearch(pairs, data.observed / data.total, settings.fdr)
        selected = _search(search, table, regressions, pairs, settings)
        scale = 1.0
        if settings.calibrate:
            scale = predictive_scale(search, regressions, selected)
        cells = table.data, table.columns, regressions.has_twin
        undecided = search.rivalled(regressions, selected.chosen, *cells)
    fit = _unshrunken(table, pairs[selected.chosen], settings, scale)
    path = selected.path if settings.keeps_path else None
    return replace(fit, alpha=0.0, path=path, undecided=undecided)


def stepwise(table: Imputed, pairs: Ints, settings: PathSettings) -> Fit[BinaryModel]:
    """Search for the graph, and fit it under a prior that only keeps weights finite."""
    data = table.observed
    if data.complete:
        return _search_and_fit(data, pairs, settings)
    # EM's draws follow the columns' order, so the columns are sorted by their contents.
    order = content_order(column_signatures(data), data.names)
    place = np.argsort(order)
    rows = data.rows.take(order, axis=1)
    names = data.names and select_names(data.names, order)
    moved = np.sort(place[pairs], axis=1)
    moved = moved[np.argsort(edge_keys(moved, data.n_nodes))]
    fit = _search_and_fit(replace(data, rows=rows, names=names), moved, settings)
    model = BinaryModel.from_edges(
        order[fit.model.edges],
        fit.model.edge_weights,
        fit.model.biases[place],
        names=data.names,
    )
    undecided = np.unique(np.sort(order[fit.undecided]), axis=0)
    return replace(fit, model=model, undecided=undecided)
