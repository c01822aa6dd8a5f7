"""The mode of an attractive model, as a minimum cut."""

import numpy as np

from ..._kernels import graph_cut
from ..._utils.edges import node_sums
from ...models import BinaryModel
from .._checks import require_attractive


def graph_cut_map_state(model: BinaryModel) -> np.ndarray:
    require_attractive(model, "graph-cut")
    starts, heads, edge_of = model._arcs
    halves = model.edge_weights / 2
    # An edge's two arcs are neighbours once the arcs are sorted by edge.
    paired = np.argsort(edge_of, kind="stable").reshape(-1, 2)
    reverse = np.empty_like(edge_of)
    reverse[paired] = paired[:, ::-1]
    excess = model.biases + node_sums(model.edges, halves, model.n_nodes)
    return graph_cut.source_side(starts, heads, reverse, halves[edge_of], excess)
