"""The mode of an attractive model, as a minimum cut."""

import numpy as np

from ..._kernels import graph_cut
from ...models import BinaryModel
from .._settings import Settings
from ._checks import require_attractive


def graph_cut_map_state(model: BinaryModel, settings: Settings) -> np.ndarray:
    """Return the source side of the cut, whose nodes are on."""
    require_attractive(model, "graph-cut")
    edges = np.ascontiguousarray(model.edges)
    return graph_cut.source_side(edges, model.edge_weights, model.biases)
