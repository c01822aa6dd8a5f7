"""The weights that a search reports, where they are not just its model's."""

import numpy as np

from ..._kernels.mixed_worths import whiten
from ..._utils.edges import symmetric_matrix
from ..._utils.types import Bools, Floats, Ints
from ...models import MixedModel
from .._settings import PathSettings
from ._data import MixedData
from ._graph import Graph, adjacency
from ._known_graph import fit_graph
from ._terms import DETERMINED, Terms

# A partial correlation is taken from the rows if they have so many for each term.
_ROWS_A_TERM = 5


def _are_among(model: MixedModel, pairs: Ints) -> Bools:
    return adjacency(pairs, model.n_nodes)[tuple(model.edges.T)]


def _by_cell(model: MixedModel, by_edge: np.ndarray) -> np.ndarray:
    return by_edge.repeat(model.widths[model.edges].prod(axis=1))


def _sizes(model: MixedModel) -> Floats:
    network = model._network()
    sizes = symmetric_matrix(network.edges, network.weights, model.n_nodes)
    return sizes[tuple(model.edges.T)]


def _beside_copies(
    model: MixedModel, links: Ints, data: MixedData, settings: PathSettings
) -> MixedModel:
    """Give the other edges the sizes that they would have without the copies.

    Given its copy a column hardly varies, which would shrink all its edges.
    """
    is_link = _are_among(model, links)
    rest = fit_graph(
        data, model.edges[~is_link], settings.amended(calibrate=False)
    ).model
    tables = model.tables.copy()
    tables[~_by_cell(model, is_link)] = rest.tables
    gains = np.ones(len(is_link))
    gains[~is_link] = rest._gains
    joined = model._replace(tables=tables, _covariances=rest._covariances, _gains=gains)
    sizes = _sizes(joined)
    factors = np.ones(len(sizes))
    np.divide(_sizes(model), sizes, out=factors, where=is_link & (sizes != 0))
    return joined._replace(tables=tables * _by_cell(model, factors))


def _partial_correlation(terms: Terms, graph: Bools, pair: Ints) -> float:
    """Return a pair's multiple correlation given both ends' neighbours, or NaN."""
    around = graph[pair[0]] | graph[pair[1]]
    around[pair] = False
    given = terms.positions(np.flatnonzero(around))
    own = terms.positions(pair)
    if _ROWS_A_TERM * (len(given) + len(own)) > terms.data.total:
        return np.nan
    rows = terms.covariance[given]
    explained = whiten(rows.take(given, axis=1), DETERMINED) @ rows[:, own]
    left = terms.covariance[own[:, None], own] - explained.T @ explained
    k = terms.widths[pair[0]]
    first = whiten(left[:k, :k].copy(), DETERMINED)
    second = whiten(left[k:, k:].copy(), DETERMINED)
    cells = first @ left[:k, k:] @ second.T
    return float(np.linalg.norm(cells)) if cells.size else np.nan


def _true_to_rows(model: MixedModel, links: Ints, terms: Terms) -> MixedModel:
    """Give an edge of one measurement its partial correlation, where the fit misses it.

    Under the model the two agree to well within a standard error. But where a
    measurement is far from normal, its regression and the logistic one of the other end
    want different weights, and the compromise has the size of neither.
    """
    is_plain = ~_are_among(model, links)
    is_mixed = is_plain & ((model.n_levels[model.edges] == 0).sum(axis=1) == 1)
    if not is_mixed.any():
        return model
    graph = adjacency(model.edges[is_plain], model.n_nodes)
    found = np.full(len(model.edges), np.nan)
    found[is_mixed] = [
        _partial_correlation(terms, graph, pair) for pair in model.edges[is_mixed]
    ]
    sizes = np.abs(_sizes(model))
    misses = np.abs(sizes - found) > (1 - found**2) / np.sqrt(terms.data.total)
    factors = np.ones(len(sizes))
    np.divide(found, sizes, out=factors, where=misses & (sizes > 0))
    return model._replace(tables=model.tables * _by_cell(model, factors))


def reported(
    model: MixedModel, graph: Graph, terms: Terms, settings: PathSettings
) -> MixedModel:
    """Return the network of a fit to complete rows. It need not be a distribution."""
    if len(graph.links):
        model = _beside_copies(model, graph.links, terms.data, settings)
    if settings.choose_l2:
        model = _true_to_rows(model, graph.links, terms)
    if len(graph.left_out):
        is_kept = ~_are_among(model, graph.left_out)
        gains = None if model._gains is None else np.where(is_kept, model._gains, 1)
        tables = model.tables * _by_cell(model, is_kept)
        model = model._replace(tables=tables, _gains=gains)
    return model
