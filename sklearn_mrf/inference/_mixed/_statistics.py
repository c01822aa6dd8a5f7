"""The expectations that exact maximum likelihood matches to the data."""

from typing import NamedTuple

import numpy as np

from ..._utils.types import Floats
from ...models import MixedModel
from .._results import Marginals
from .._settings import MAX_MEMORY, Settings
from ._cells import cell_sources
from ._junction_tree import moments
from ._query import Query


class Statistics(NamedTuple):
    """Log Z, and its gradient in each of a model's three arrays of parameters."""

    log_z: float
    #: Each level's chance, or a continuous node's mean.
    own: Floats
    #: ``-E[x^2] / 2`` for a continuous node, and 0 for a discrete one.
    precisions: Floats
    #: ``E[g_i g_j']``, summed over the edges that share a table.
    tables: Floats


def expected_statistics(
    model: MixedModel, max_memory: float = MAX_MEMORY
) -> Statistics:
    """Return log Z and its gradient exactly, or raise a `TooWideError`."""
    query = Query(model, None, Settings(max_memory=max_memory, return_std=True))
    log_z, nodes, pairs = moments(query.rest, max_memory)
    whole = query.fill_marginals(Marginals(nodes, pairs, "exact"))
    precisions = np.zeros(model.n_nodes)
    if whole.std is not None:
        squares = whole.std**2 + whole.nodes[model.own_starts[:-1]] ** 2
        precisions = np.where(model.n_levels > 0, 0.0, -squares / 2)
    tables = np.bincount(cell_sources(model), whole.edges, len(model.tables))
    return Statistics(log_z, whole.nodes, precisions, tables.astype(float, copy=False))
