"""The common factors of a table, which a chosen prior leaves all but unshrunk.

A prior centred on zero takes ``l2 W_ij / n`` from each covariance. That is below the
noise of any one pair. But a shared input moves all pairs one way, and the losses add up
to most of a correlation that the table shows beyond doubt.
"""

import numpy as np
from scipy import linalg

from ..._utils.types import Floats, Ints
from ._data import BinaryData

# With fewer neighbours a node, there are too few losses to add up.
_LEAST_DEGREE = 16
# The covariance matrix is dense.
_MOST_NODES = 2000
_MOST_FACTORS = 8
# A factor's eigenvalue is this many times the largest that noise would give.
_CLEARLY = 1.25
# Two very rare columns can coincide by chance, so each variance gets more cases.
_EXTRA_CASES = 5


def common_factors(data: BinaryData, edges: Ints) -> Floats:
    """Return a column for each factor: the products of its loadings on the edges.

    The rows must be complete. The loadings are on the scale of log-odds.
    """
    p = data.n_nodes
    degree = 2 * len(edges) / p
    if degree < _LEAST_DEGREE or p > _MOST_NODES:
        return np.zeros((len(edges), 0))
    i, j = edges.T
    spread = np.sqrt(data.means * (1 - data.means) + _EXTRA_CASES / data.total)
    covariances = data.pair_means(edges) - data.means[i] * data.means[j]
    correlation = np.eye(p)
    correlation[j, i] = covariances / (spread[i] * spread[j])
    values, vectors = linalg.eigh(
        correlation, lower=True, subset_by_index=[p - _MOST_FACTORS, p - 1]
    )
    # The edge of the Marchenko-Pastur law.
    noise = (1 + np.sqrt(degree / data.total)) ** 2
    loadings = vectors[:, values > _CLEARLY * noise] / spread[:, None]
    return loadings[i] * loadings[j]
