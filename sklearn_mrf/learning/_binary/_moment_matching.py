"""Pseudo-moment matching (Wainwright, Jaakkola & Willsky 2003; Welling & Teh 2003)."""

import numpy as np
from scipy.special import logit

from ..._utils.edges import node_sums
from ..._utils.types import Ints
from ...models import BinaryModel
from .._learner import Fit
from .._settings import Settings
from ._data import BinaryData


def pseudo_moment_matching(
    data: BinaryData, edges: Ints, settings: Settings, start: BinaryModel | None = None
) -> Fit[BinaryModel]:
    """Return ``prod_edges p_ij / prod_nodes p_i^(degree - 1)``, of the frequencies.

    ``l2`` counts uniform pseudo-rows, which keep all the tables consistent.
    """
    p = data.n_nodes
    share = settings.l2 / (data.total + settings.l2)
    tables = (1 - share) * data.pair_tables(edges) + share / 4
    means = (1 - share) * data.means + share / 2
    (log_00, log_01), (log_10, log_11) = np.log(tables)
    weights = log_11 + log_00 - log_10 - log_01
    degrees = np.bincount(edges.ravel(), minlength=p)
    biases = (1 - degrees) * logit(means)
    biases += node_sums(edges, np.column_stack([log_10 - log_00, log_01 - log_00]), p)
    return Fit(BinaryModel.from_edges(edges, weights, biases, names=data.names))
