"""The mode of an attractive model, as a minimum cut."""

import numpy as np

from ..._kernels import graph_cut
from ..._utils.edges import node_sums, paired_arcs
from ...models import BinaryModel
from .._settings import Settings
from ._checks import require_attractive


def graph_cut_map_state(model: BinaryModel, settings: Settings) -> np.ndarray:
    """Return the source side of the cut, whose nodes are on.

    ``x_i x_j = (x_i + x_j - |x_i - x_j|) / 2``, so a cut edge costs half its weight,
    and each node is drawn to the source by its bias plus half of its weights.
    """
    require_attractive(model, "graph-cut")
    starts, heads, edge_of = model._arcs
    halves = model.edge_weights / 2
    _, reverse = paired_arcs(model._arcs)
    excess = model.biases + node_sums(model.edges, halves, model.n_nodes)
    return graph_cut.source_side(starts, heads, reverse, halves[edge_of], excess)
