"""Further edges for a model that leaves plainly related columns all but independent.

The Gaussian family finds them, with the answers taken as numbers.
"""

from dataclasses import replace

import numpy as np

from ..._utils.edges import symmetric_matrix
from ..._utils.types import MISSING, Ints
from ...models import BinaryModel
from .._gaussian import missed_edges
from .._learner import Fit
from .._settings import PathSettings
from ._data import BinaryData
from ._isolate import fit_around
from ._stepwise import fit_selected

# With more rows the search finds such links itself.
_AMPLE_ROWS = 2000
# With more columns, a normal fit would take longer than the search.
_MOST_NODES = 400


def with_missed_pairs(
    fit: Fit[BinaryModel], data: BinaryData, settings: PathSettings
) -> Fit[BinaryModel]:
    """Return a search's fit with those edges too. Its ``network`` then lacks them."""
    is_small = data.total <= _AMPLE_ROWS and data.n_nodes <= _MOST_NODES
    if settings.min_sum or not (settings.calibrate and is_small):
        return fit
    data = data.collapsed()
    edges = fit.model.edges
    graph = symmetric_matrix(edges, np.ones(len(edges), dtype=bool), data.n_nodes)
    numbers = np.where(data.rows == MISSING, np.nan, data.rows)
    missed = missed_edges(numbers, data, graph, settings.fdr)
    if len(missed) == 0:
        return fit
    graph[tuple(missed.T)] = True

    def learn(varying: BinaryData, inside: Ints) -> Fit[BinaryModel]:
        return fit_selected(varying, inside, settings, fit.weight_scale)

    wider = fit_around(learn, data, np.argwhere(np.triu(graph)), data.constant)
    # Edges that bring a false mode would cost all the others their strength.
    if wider.problem or wider.weight_scale < fit.weight_scale:
        return fit
    return replace(fit, model=wider.model, network=fit.model, unexplained=missed)
