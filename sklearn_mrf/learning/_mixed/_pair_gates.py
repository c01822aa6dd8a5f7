"""Discrete columns whose levels bear on which rows show another, as a gate's do.

The rows that show the other were then picked by the outcome of such a column's
regression, which does not hold in them.
"""

import numpy as np
from scipy.special import chdtrc

from ..._utils.types import TINY, Bools
from ._node_fits import NodeFit
from ._terms import Terms

# The test's level. A false alarm only costs a pair one of its two estimates.
_LEVEL = 0.001


def gates_of(terms: Terms, fits: list[NodeFit]) -> Bools:
    """Return whether each node is a gate to each other, given its own regression."""
    data = terms.table.observed
    gates = np.zeros((data.n_nodes, data.n_nodes), dtype=bool)
    if data.complete:
        return gates
    seen = ~np.isnan(data.rows.T)
    for node in data.discrete.tolist():
        levels = terms.response(node).levels
        chances = fits[node].predictor(np.arange(len(levels))).chances()
        residuals = (levels == np.arange(len(chances))[:, None]) - chances
        residuals = terms.table.row_means(residuals) * seen[node]
        shares = seen @ (data.frequencies * seen[node]) / data.observed[node]
        centred = seen - shares[:, None]
        sums = centred @ (residuals * data.frequencies).T
        variances = centred**2 @ (residuals**2 * data.squared_weights).T
        tails = chdtrc(1, sums**2 / variances.clip(TINY))
        gates[node] = tails.min(axis=1) * len(chances) < _LEVEL
    return gates
