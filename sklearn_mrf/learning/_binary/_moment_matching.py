"""Pseudo-moment matching (Wainwright, Jaakkola & Willsky 2003; Welling & Teh 2003)."""

import numpy as np
from scipy.special import logit

from ..._utils.edges import node_sums
from ..._utils.types import Ints
from ...models import BinaryModel
from .._fit import Fit
from ._data import BinaryData


def pseudo_moment_matching(
    data: BinaryData, edges: Ints, *, l2: float = 0.0
) -> Fit[BinaryModel]:
    """``l2`` counts uniform pseudo-rows, which keep all the tables consistent."""
    share, p = l2 / (data.total + l2), data.n_nodes
    (l00, l01), (l10, l11) = np.log((1 - share) * data.pair_tables(edges) + share / 4)
    degrees = np.bincount(edges.ravel(), minlength=p)
    biases = (1 - degrees) * logit((1 - share) * data.means + share / 2)
    biases += node_sums(edges, np.column_stack([l10 - l00, l01 - l00]), p)
    weights = l11 + l00 - l10 - l01
    return Fit(BinaryModel.from_edges(edges, weights, biases, names=data.names))
