"""The means of continuous nodes given the rest of complete rows, which are linear."""

import numpy as np
from scipy import sparse

from ..._utils.types import Floats, Ints
from ...models import MixedModel
from ._cells import cell_ends, cell_sources

_BLOCK_CELLS = 2**17


def measured_means(model: MixedModel, rows: Floats, nodes: Ints) -> Floats:
    """Return the means of some continuous nodes, with a column for each."""
    size = len(model.own)
    cells = model.tables[cell_sources(model)], cell_ends(model)
    half = sparse.csr_array(cells, shape=(size, size))
    places = model.own_starts[nodes]
    slopes = (half + half.T)[places].toarray().T
    fields = np.empty((len(rows), len(nodes)))
    step = max(_BLOCK_CELLS // model.n_nodes, 1)
    for first in range(0, len(rows), step):
        levels, values = model._features(rows[first : first + step])
        columns = (model.own_starts[:-1] + levels).ravel()
        starts = np.arange(len(values) + 1) * model.n_nodes
        block = sparse.csr_array((values.ravel(), columns, starts), (len(values), size))
        fields[first : first + step] = block @ slopes
    return (fields + model.own[places]) / model.precisions[nodes]
