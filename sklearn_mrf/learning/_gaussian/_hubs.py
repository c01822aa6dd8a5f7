"""The hubs of a Gaussian table whose leaves a graph has missed."""

from typing import NamedTuple

import numpy as np

from ..._utils.edges import symmetric_matrix
from ..._utils.types import Bools, Floats, Ints
from .._hubs import AMPLE_ROWS
from .._search import Regressions, price
from .._settings import PathSettings
from .._stars import spokes_among
from ._data import Data, GaussianData, Normal
from ._regressions import GaussianRegressions
from ._triples import Observed

_LARGEST = 1 - 1e-12


class Hubs(NamedTuple):
    """The columns that are closest to many others, and their pairs with those."""

    is_hub: Bools
    graph: Bools
    #: The price of an edge, in a graph with one for each column.
    cost: float
    #: Each leaf depends on all of the hubs, even where the rows cannot show it.
    share_leaves: bool = False
    #: They leave their leaves no common factor, so they do not stand in for one.
    are_whole_cause: bool = False


def squared_correlations(data: Data) -> tuple[Floats, Floats | float]:
    """Return each pair's in the rows that show it, and the count of those."""
    mean, S, _ = data.first_moments
    if isinstance(data, GaussianData) and not data.complete:
        observed = Observed(data, mean)
        return observed.R**2, observed.counts
    return S**2 / S.diagonal() / S.diagonal()[:, None], data.total


def _most_wanted(S: Floats, n_samples: float, graph: Bools, edges: Ints) -> float:
    """Return the most that a leaf would gain by its hub, beside its neighbours."""
    leaves, centres = edges.T
    tried = np.zeros_like(graph)
    tried[leaves] = graph[leaves]
    tried[leaves, centres] = True
    return GaussianRegressions(S, n_samples).unlinked_worths(graph, tried).max()


def regressions_under(fit: Normal, data: Data, n_jobs: int | None) -> Regressions:
    """Return those of the rows that a fit completes, each pair at its own rows."""
    shares = None if data.complete else np.asarray(data.coverage)
    S = data.expect(fit, n_jobs).covariance
    return GaussianRegressions(S, data.effective_size, shares)


def edge_cost(data: Data, allowed: Bools, settings: PathSettings) -> float:
    """Return the price of an edge, in a graph with one for each column."""
    terms = allowed.sum() // 2, data.total, settings.fdr, GaussianRegressions.few_rows
    return price(min(data.n_nodes, terms[0]), *terms)


def missed_hubs(
    data: Data, fit: Normal, allowed: Bools, graph: Bools, settings: PathSettings
) -> Hubs | None:
    """Return the hubs, if a fitted graph may have wrongly left out some leaves."""
    p = data.n_nodes
    squares, n_rows = squared_correlations(data)
    squares *= allowed
    if graph[np.arange(p), squares.argmax(axis=1)].all():
        return None
    cost = edge_cost(data, allowed, settings)
    worths = (2 - n_rows) * np.log1p(-squares.clip(max=_LARGEST))
    edges = spokes_among(np.arange(p), worths, cost)
    missed = edges[~graph[tuple(edges.T)]]
    if len(missed) == 0:
        return None
    if np.mean(n_rows) > AMPLE_ROWS:
        S = data.expect(fit, settings.n_jobs).covariance
        if _most_wanted(S, data.total, graph, missed) < cost:
            return None
    is_hub = np.isin(np.arange(p), edges[:, 1])
    stars = symmetric_matrix(edges, np.ones(len(edges), dtype=bool), p)
    return Hubs(is_hub, stars, cost)
