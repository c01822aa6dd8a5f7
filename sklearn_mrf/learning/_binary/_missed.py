"""Further edges for a model that leaves plainly related columns all but independent.

The Gaussian family finds them, with the answers taken as numbers. That needs the rows
as floats, so a table is first screened by its pairs' counts, which clear most.
"""

from dataclasses import replace

import numpy as np

from ..._utils.edges import symmetric_matrix
from ..._utils.types import MISSING, TINY, Bools, Floats, Ints
from ...models import BinaryModel
from .._gaussian import NoSolutionError, missed_edges, misses_of_graph, tail_inflation
from .._learner import Fit
from .._settings import PathSettings
from ._data import BinaryData
from ._isolate import fit_around
from ._stepwise import fit_selected

# A smaller variance is the rounding error of a constant.
_LEAST_VARIANCE = 1e-12
# The values of a pair's two columns, in the four cells of its table.
_CELLS = np.array([[0.0, 0, 1, 1], [0, 1, 0, 1]])


def _correlations(data: BinaryData, pairs: Ints) -> tuple[Floats, Floats | float]:
    """Return each pair's phi coefficient, and the weight of the rows that show it."""
    p = data.n_nodes
    counts: Floats | float = data.total
    # Cell (i, j) is the mean of column i in the rows that show j too.
    means = data.means[:, None]
    if data.complete:
        both = data.pair_means(pairs)
    else:
        tables = data.seen_tables(pairs)
        seen = tables.sum(axis=(0, 1))
        counts = symmetric_matrix(pairs, seen, p)
        tables /= seen.clip(TINY)
        both = tables[1, 1]
        means = symmetric_matrix(pairs, both + tables[0, 1], p)
        means[tuple(pairs.T)] = both + tables[1, 0]
    spreads = np.sqrt((means * (1 - means)).clip(_LEAST_VARIANCE))
    R = symmetric_matrix(pairs, both, p)
    R -= means * means.T
    R /= spreads
    R /= spreads.T
    np.fill_diagonal(R, 1)
    return R, counts


def _may_miss(data: BinaryData, pairs: Ints, graph: Bools, fdr: float) -> bool:
    """Return whether the pairs' counts show a correlation that a graph misses."""
    R, counts = _correlations(data, pairs)
    try:
        missed, margins = misses_of_graph(R, counts, graph, data.total, fdr)
    except NoSolutionError:
        # Correlations from different rows need not fit together.
        return True
    if len(missed) == 0:
        return False
    tables = data.seen_tables(missed).reshape(4, -1).T
    return bool((margins > tail_inflation(_CELLS, tables)).any())


def with_missed_pairs(
    fit: Fit[BinaryModel], data: BinaryData, pairs: Ints, settings: PathSettings
) -> Fit[BinaryModel]:
    """Return a search's fit with those edges too. Its ``network`` then lacks them.

    ``pairs`` are the search's candidates, and must be all of the table's.
    """
    if settings.min_sum or not settings.calibrate:
        return fit
    edges = fit.model.edges
    graph = symmetric_matrix(edges, np.ones(len(edges), dtype=bool), data.n_nodes)
    if not _may_miss(data, pairs, graph, settings.fdr):
        return fit
    data = data.collapsed()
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
