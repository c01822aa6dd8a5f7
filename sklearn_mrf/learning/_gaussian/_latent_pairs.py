"""Each pair's latent partial correlation, with a standard error by the delta method.

A pair is conditioned on its two nodes' neighbours: all the allowed ones where the rows
suffice, and otherwise those of a liberal search. Let u and v be the pair's columns in
the inverse of that block, each over the root of its diagonal entry. A change dR then
moves the partial correlation r by ``u' dR v + r (u' dR u + v' dR v) / 2``.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse

from ..._utils.edges import symmetric_matrix
from ..._utils.types import Bools, Floats, Ints
from .._pair_sandwich import sandwich_factors
from .._pairs import LIBERAL_FDR, PairEstimates, on_varying_columns
from ._data import GaussianData, Moments
from ._latent import LatentCorrelations, floored
from ._latent_gaps import standardise_latent
from ._latent_search import search_latent
from ._pairs import SPENT_ROWS, Completed, ResidualScores, case_weight

# Every neighbour is given if each has so many rows,
_ROWS_A_NEIGHBOUR = 3
# and the least eigenvalue is this share of the noise's largest, 2 sqrt(p) floors.
_LEAST_SIGNAL = 0.5
# The pairs' gradients are built so many cells at a time.
_STACK_CELLS = 2**22
_MOST_CORRELATION = 1 - 1e-9


def _pilot(latent: LatentCorrelations, pairs: Ints) -> Bools:
    """Return the neighbours to condition on."""
    p = latent.n_nodes
    graph = symmetric_matrix(pairs, np.ones(len(pairs), dtype=bool), p)
    size = graph.sum(axis=1).max() + 1
    fewest = latent.total * latent.coverage[graph].min()
    noise = 2 * np.sqrt(size) * latent.noise_floor
    least = np.linalg.eigvalsh(latent.steadied)[0]
    if fewest >= _ROWS_A_NEIGHBOUR * size and least >= _LEAST_SIGNAL * noise:
        return graph
    chosen = search_latent(latent, pairs, LIBERAL_FDR).selected.chosen
    return symmetric_matrix(pairs, chosen, p)


def _precisions(blocks: Floats, floor: float) -> Floats:
    """Return the inverses of a stack of matrices, any singular ones being repaired."""
    is_weak = np.linalg.eigvalsh(blocks)[:, 0] < floor / 2
    blocks[is_weak] = floored(blocks[is_weak], floor)
    return np.linalg.inv(blocks)


def _given_all(latent: LatentCorrelations, pairs: Ints) -> tuple[Floats, Floats]:
    """Return partial correlations given all the others, and n times the variances."""
    p = latent.n_nodes
    K = _precisions(latent.steadied[None].copy(), latent.noise_floor)[0]
    root = np.sqrt(K.diagonal())
    U = (K / root[:, None]).astype(np.float32)
    i, j = pairs.T
    partials = -K[i, j] / (root[i] * root[j])
    # Of the errors that the sandwich lacks, only those in ``u' dR v`` matter.
    variances = (U**2 @ latent.own_shortfalls @ U.T**2)[i, j]
    for block in latent.influences():
        moved = U @ (U @ block.reshape(p, -1)).reshape(block.shape)
        changes = moved[i, j] + partials[:, None] * (moved[i, i] + moved[j, j]) / 2
        variances += np.einsum("kr,kr->k", changes, changes)
    return partials, variances


def _gradients(
    latent: LatentCorrelations, members: Ints
) -> tuple[Floats, sparse.csr_array]:
    """Return the partial correlation of each row's first two members, given the rest.

    Also return its gradient, in the flattened upper triangle of the correlations.
    """
    blocks = latent.steadied[members[:, :, None], members[:, None, :]]
    K = _precisions(blocks, latent.noise_floor)
    u = K[:, 0] / np.sqrt(K[:, 0, :1])
    v = K[:, 1] / np.sqrt(K[:, 1, 1:2])
    partials = -u[:, 1] / v[:, 1]
    a, b = np.triu_indices(members.shape[1], 1)
    slopes = u[:, a] * v[:, b] + v[:, a] * u[:, b]
    slopes += partials[:, None] * (u[:, a] * u[:, b] + v[:, a] * v[:, b])
    cells = members[:, a] * latent.n_nodes + members[:, b]
    starts = len(a) * np.arange(len(members) + 1)
    entries = slopes.astype(np.float32).ravel(), cells.ravel(), starts
    return partials, sparse.csr_array(entries, (len(members), latent.n_nodes**2))


def _stacks(graph: Bools, pairs: Ints, sizes: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Yield the places of pairs with equally many neighbours, and their members."""
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        cells = len(alike) * max(size**2, len(graph))
        for places in np.array_split(alike, min(1 + cells // _STACK_CELLS, len(alike))):
            ends = pairs[places]
            given = graph[ends[:, 0]] | graph[ends[:, 1]]
            np.put_along_axis(given, ends, False, axis=1)
            others = given.nonzero()[1].reshape(len(places), size)
            yield places, np.hstack([ends, others])


def _given_neighbours(
    latent: LatentCorrelations, graph: Bools, pairs: Ints, sizes: Ints
) -> tuple[Floats, Floats]:
    """Return what `_given_all` does, given only both nodes' neighbours."""
    partials = np.empty(len(pairs))
    variances = np.empty(len(pairs))
    waiting: list[tuple[Ints, sparse.csr_array]] = []

    def add_variances() -> None:
        for block in latent.influences():
            for places, gradients in waiting:
                changes = gradients @ block.reshape(latent.n_nodes**2, -1)
                variances[places] += np.einsum("kr,kr->k", changes, changes)
        waiting.clear()

    for places, members in _stacks(graph, pairs, sizes):
        partials[places], gradients = _gradients(latent, members)
        variances[places] = gradients.power(2) @ latent.own_shortfalls.ravel()
        waiting.append((places, gradients))
        if sum(one.nnz for _, one in waiting) > _STACK_CELLS:
            add_variances()
    if waiting:
        add_variances()
    return partials, variances


def _design_factors(
    latent: LatentCorrelations, graph: Bools, pairs: Ints, counts: Floats
) -> tuple[Floats, float | None]:
    """Return what groups and weights add, judged by the scores' residuals."""
    p = latent.n_nodes
    R = latent.repaired
    K = np.zeros((p, p))
    for node, row in enumerate(graph | np.eye(p, dtype=bool)):
        members = np.flatnonzero(row)
        K[node, members] = np.linalg.solve(R[np.ix_(members, members)], members == node)
    table = Completed(Moments(np.zeros(p), R), graph, np.zeros(p, bool), latent.scores)
    scores = ResidualScores(latent.data, table, K, pairs)
    # Their variance is not the estimates', so only the design's effect on it counts.
    scores.has_unit_variance = False
    return sandwich_factors(scores, pairs, latent.data, counts)


def _estimates(latent: LatentCorrelations, allowed: Ints) -> PairEstimates:
    z, errors = np.full((2, len(allowed)), np.nan)
    is_seen = latent.is_seen[tuple(allowed.T)]
    if not is_seen.any():
        return PairEstimates(z, errors)
    pairs = allowed[is_seen]
    cells = tuple(pairs.T)
    latent.will_need_influences()
    graph = _pilot(latent, pairs)
    linked = graph.astype(np.float32)
    sizes = graph.sum(axis=1)[pairs].sum(axis=1) - 2 * graph[cells]
    sizes -= (linked @ linked)[cells].astype(np.int64)

    partials, variances = np.empty((2, len(pairs)))
    has_all = sizes == latent.n_nodes - 2
    if has_all.any():
        partials[has_all], variances[has_all] = _given_all(latent, pairs[has_all])
    partials[~has_all], variances[~has_all] = _given_neighbours(
        latent, graph, pairs[~has_all], sizes[~has_all]
    )
    partials = partials.clip(-_MOST_CORRELATION, _MOST_CORRELATION)

    counts = latent.total * latent.coverage
    left = 1 - (sizes + SPENT_ROWS) * case_weight(latent.data) / counts[cells]
    variances /= latent.total * np.where(left > 0, left, np.nan)
    degrees_of_freedom = None
    if not latent.data.independent:
        factors, degrees_of_freedom = _design_factors(
            latent, graph, pairs, counts[cells]
        )
        variances *= factors
    z[is_seen] = np.where(left > 0, np.arctanh(partials), np.nan)
    errors[is_seen] = np.sqrt(variances) / (1 - partials**2)
    return PairEstimates(z, errors, degrees_of_freedom, fisher=True)


def latent_partial_correlations(
    data: GaussianData, is_ordinal: Bools, pairs: Ints
) -> PairEstimates:
    """Return Fisher's z of each allowed pair, and its standard error."""
    table = standardise_latent(data, is_ordinal)
    assert isinstance(table.data, LatentCorrelations)
    return on_varying_columns(partial(_estimates, table.data), pairs, table.constant)
