"""The graph search on latent correlations, with each test at its real variance.

A test asks whether two residuals covary: ``c = a' R b``. The search first treats cuts
and gaps as normal errors of measurement, which gives the variance of c in closed form.
Under the graph that it finds, each row's influence on c then gives a sandwich, and the
ratio of the two corrects the next round.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._kernels.noisy import NoisyDeviances
from ..._utils.edges import symmetric_matrix
from ..._utils.types import TINY, Bools, Floats, Ints
from .._design import design_effects
from .._search import GraphSearch, Regressions, Selected, price
from ._latent import LatentCorrelations
from ._regressions import GaussianRegressions
from ._stand_ins import NodeWorths

# The corrections change little with the graph, so later rounds only trade borderline
# edges.
_MOST_CORRECTIONS = 2
# Up to this size, a dense product is quicker than a sparse one.
_MOST_DENSE = 64


class _NoisyRegressions(Regressions):
    worths: NoisyDeviances

    def __init__(self, latent: LatentCorrelations, shares: Floats) -> None:
        R = latent.steadied
        self.n_samples = latent.total
        self.names = latent.data.names
        self.signatures = np.einsum("ij,ij->i", R, R)
        self.few_rows = GaussianRegressions.few_rows * latent.inflation
        self.worths = NoisyDeviances(R, latent.noise, latent.total, shares)
        self._columns = np.arange(latent.n_nodes, dtype=np.int32)

    def of_all(self, node: int, linked: Bools) -> Floats:
        """Return every column's worth to a node."""
        return self.worths(node, self._columns, linked)


class LatentSearch(NamedTuple):
    """The edges, and the tests that chose them."""

    selected: Selected
    worths: NodeWorths
    #: The worth that the last edge needed.
    price: float


def _from_other_pairs(
    errors: Floats, node: int, near: np.ndarray, slopes: Floats
) -> Floats:
    """Return the variance that other pairs' unrelated errors give each ``a' R b``."""
    own = slopes[:, node]
    of_neighbours = own**2 @ errors[near]
    shared = own[:, None] * slopes
    return (
        of_neighbours
        + (errors[node, near] + of_neighbours[near]) @ slopes**2
        + (shared * (errors[np.ix_(near, near)] @ shared)).sum(axis=0)
    )


def evidence_shares(
    latent: LatentCorrelations, worths: NoisyDeviances, graph: Bools
) -> Floats:
    """Return each test's variance under normal noise, over its real one.

    A row is a node, and a column its candidate.
    """
    p = latent.n_nodes
    neighbours = [np.flatnonzero(row).astype(np.int32) for row in graph]
    slopes, covariances, references = zip(
        *map(worths.regression, range(p), neighbours), strict=True
    )
    # Row i holds a, the coefficients of node i's residual.
    residuals = np.eye(p)
    for i in range(p):
        residuals[i, neighbours[i]] = -slopes[i][:, i]
    loadings = residuals.astype(np.float32)
    product = loadings if p <= _MOST_DENSE else sparse.csr_array(loadings)

    variances = np.zeros((p, p))
    for block in latent.influences():
        of_nodes = (product @ block.reshape(p, -1)).reshape(block.shape)
        for i, rows in enumerate(of_nodes):
            rows -= slopes[i].T.astype(np.float32) @ rows[neighbours[i]]
            variances[i] += np.einsum("kr,kr->k", rows, rows)

    lacking = latent.own_shortfalls
    for i, near in enumerate(neighbours):
        variances[i] += _from_other_pairs(lacking, i, near, slopes[i])
    # A pair's correlation, less c, is what it would be without an edge.
    excess = (np.array(covariances) + np.transpose(covariances)) / 2
    variances += latent.shortfalls(latent.steadied - excess)
    if not latent.data.independent:
        cells = latent.scores @ residuals.T
        variances *= design_effects(cells * ~np.isnan(latent.data.rows), latent.data)
    return np.array(references).clip(TINY) / variances.clip(TINY)


def search_latent(latent: LatentCorrelations, pairs: Ints, fdr: float) -> LatentSearch:
    """Return the edges among some pairs, all of which the rows must show."""
    latent.will_need_influences()
    search = GraphSearch(pairs, latent.n_nodes, fdr)
    regressions = _NoisyRegressions(latent, latent.overlaps)
    selected = search(regressions)
    for _ in range(_MOST_CORRECTIONS if len(pairs) else 0):
        before = selected.chosen
        graph = symmetric_matrix(pairs, before, latent.n_nodes)
        shares = evidence_shares(latent, regressions.worths, graph)
        regressions = _NoisyRegressions(latent, shares)
        selected = selected.then(search(regressions, before))
        if np.array_equal(selected.chosen, before):
            break
    n_edges = int(selected.chosen.sum())
    terms = len(pairs), latent.total, fdr, regressions.few_rows
    last_price = price(n_edges, *terms) if n_edges else np.inf
    return LatentSearch(selected, regressions.of_all, last_price)
