"""The graph search for binary rows, and the unshrunken fit on its graph."""

from dataclasses import replace

import numpy as np

from ..._utils.edges import neighbourhoods, node_sums
from ..._utils.parallel import blas_threads
from ..._utils.types import Bools, Floats, Ints
from ...models import BinaryModel
from .._design import design_effects
from .._learner import Fit
from .._search import Selected, joined_paths, search_graph
from .._settings import PathSettings
from ._calibrate import calibrate
from ._data import BinaryData
from ._impute import Imputed
from ._likelihood import likelihood_is_cheap, maximum_likelihood
from ._missing import fit_with_gaps
from ._patterns import PatternTable
from ._prior import PSEUDO_USES, WEAK_PRIOR
from ._pseudo_likelihood import maximum_pseudo_likelihood
from ._stand_ins import StandIns
from ._worths import BinaryRegressions

# Each round of stand-ins cuts their error by about the share of cells that are missing.
# The rounds end when it is this many standard errors of a mean,
_STAND_IN_ERROR = 2.0
# or after so many.
_MAX_ROUNDS = 6
# EM starts at a consistent fit, so it may end when a step moves a statistic by this
# many standard errors.
_EM_TOLERANCE = 0.25


def _pooled_fit(table: PatternTable, edges: Ints) -> BinaryModel:
    """Return the model of the nodes' regressions on a graph.

    An edge's two coefficients are averaged by their precisions. Each bias then keeps
    its node's log-odds where they were, at the centre of its regression.
    """
    p = table.data.n_nodes
    arcs = neighbourhoods(edges, p)
    slopes = np.empty(edges.shape)
    precisions = np.empty(edges.shape)
    centres = np.empty(edges.shape)
    intercepts = np.empty(p)
    for node in range(p):
        own = slice(arcs.starts[node], arcs.starts[node + 1])
        neighbours = arcs.neighbours[own]
        _, fit = table.regress(node, neighbours)
        ends = arcs.edge_of[own], (neighbours < node).view(np.int8)
        intercepts[node] = fit.coefficients[0]
        slopes[ends] = fit.coefficients[1:]
        precisions[ends] = 1 / np.linalg.inv(fit.information).diagonal()[1:]
        centres[ends] = fit.information[0, 1:] / fit.information[0, 0]
    weights = (slopes * precisions).sum(axis=1) / precisions.sum(axis=1)
    biases = intercepts + node_sums(edges, (slopes - weights[:, None]) * centres, p)
    return BinaryModel.from_edges(edges, weights, biases, names=table.data.names)


def _renew_stand_ins(table: PatternTable, edges: Ints) -> None:
    """Alternate the regressions on a graph with the stand-ins that they imply."""
    data = table.data
    share_missing = 1 - data.observed.min() / data.total
    error = np.sqrt(data.total)
    for _ in range(_MAX_ROUNDS):
        table.stand_ins = StandIns(_pooled_fit(table, edges), data.rows)
        error *= share_missing
        if error < _STAND_IN_ERROR:
            break


def _residuals(table: PatternTable, edges: Ints) -> Floats:
    """Return each cell less its fitted chance, or 0 outside its node's regression."""
    arcs = neighbourhoods(edges, table.data.n_nodes)
    residuals = np.zeros(table.columns.shape)
    for node, neighbours in enumerate(np.split(arcs.neighbours, arcs.starts[1:-1])):
        patterns, fit = table.regress(node, neighbours)
        by_pattern = patterns.cells[0] - patterns.chances(fit)
        residuals[node, patterns.order] = by_pattern.repeat(np.diff(patterns.starts))
    return residuals.T


def _search(table: PatternTable, pairs: Ints, fdr: float) -> Selected:
    """Search once, or again where stand-ins or design effects need a first graph."""
    data = table.data
    regressions = BinaryRegressions(table)
    if not data.independent:
        regressions.effects = design_effects(_residuals(table, pairs[:0]), data)
    first = search_graph(regressions, pairs, fdr)
    if data.complete and data.independent:
        return first
    edges = pairs[first.chosen]
    if not data.complete:
        _renew_stand_ins(table, edges)
    if not data.independent:
        regressions.effects = design_effects(_residuals(table, edges), data)
    second = search_graph(regressions, pairs, fdr, first.chosen)
    return Selected(second.chosen, joined_paths([first.path, second.path]))


def select_edges(data: BinaryData, pairs: Ints, fdr: float) -> Selected:
    """Return the search's graph alone."""
    with blas_threads(1):
        return _search(PatternTable(data, None), pairs, fdr)


def pilot_model(
    data: BinaryData, pairs: Ints, given: Bools, settings: PathSettings
) -> BinaryModel:
    """Return the regressions' model, on the ``given`` pairs and any that are found."""
    table = PatternTable(data, settings.min_sum)
    with blas_threads(1):
        if not given.all():
            given = given | _search(table, pairs, settings.fdr).chosen
        if not data.complete:
            _renew_stand_ins(table, pairs[given])
        return _pooled_fit(table, pairs[given])


def _refit(
    data: BinaryData, start: BinaryModel, settings: PathSettings
) -> Fit[BinaryModel]:
    """Maximise the likelihood where that is cheap, and else the pseudo-likelihood."""
    edges = start.edges
    if likelihood_is_cheap(data, edges, settings.max_memory):
        return maximum_likelihood(data, edges, replace(settings, l2=WEAK_PRIOR), start)
    # A fixed seed keeps the weights from depending on random_state.
    pseudo = replace(settings, l2=PSEUDO_USES * WEAK_PRIOR, seed=0)

    def maximise(rows: BinaryData, last: Fit[BinaryModel] | None) -> Fit[BinaryModel]:
        model = start if last is None else last.model
        return maximum_pseudo_likelihood(rows, edges, pseudo, model)

    fit, completed = fit_with_gaps(data, maximise, pseudo, _EM_TOLERANCE, start)
    return calibrate(fit, completed, settings) if settings.calibrate else fit


def stepwise(table: Imputed, pairs: Ints, settings: PathSettings) -> Fit[BinaryModel]:
    """Search for the graph, and fit it under a prior that only keeps weights finite."""
    data = table.observed.collapsed()
    regressions = PatternTable(data, settings.min_sum)
    with blas_threads(1):
        selected = _search(regressions, pairs, settings.fdr)
        fit = Fit(_pooled_fit(regressions, pairs[selected.chosen]))
    # Selected rows do not have the population's moments, which a refit would match.
    if not settings.min_sum:
        fit = _refit(data.without_design(), fit.model, settings)
    return replace(fit, alpha=0.0, path=selected.path)
