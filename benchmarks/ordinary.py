"""Everyday inputs that are hard in one way each: gaps, sparsity, size, correlation."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, signal, sparse

Array = NDArray[np.float64]

#: One node in this many has evidence.
NODES_PER_OBSERVATION = 1000


def with_gaps(X: Array, share: float, seed: int = 0) -> Array:
    """Hide a share of the cells, completely at random."""
    hidden = np.random.default_rng(seed).random(X.shape) < share
    return np.where(hidden, np.nan, X)


def factors(n: int, p: int, n_factors: int = 5, seed: int = 0) -> Array:
    """Return columns that share a few factors, so that their graph is dense."""
    rng = np.random.default_rng(seed)
    scores = rng.standard_normal((n, n_factors))
    loadings = rng.standard_normal((n_factors, p)) / np.sqrt(n_factors)
    return scores @ loadings + 0.5 * rng.standard_normal((n, p))


def autoregressive(n: int, p: int, correlation: float, seed: int = 0) -> Array:
    """Return a stationary Gaussian chain along the columns."""
    shocks = np.random.default_rng(seed).standard_normal((n, p))
    shocks[:, 1:] *= np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], shocks)


def baskets(n: int, p: int, seed: int = 0) -> sparse.csr_array:
    """Return purchases of rare items, where each even item can bring the next along."""
    rng = np.random.default_rng(seed)
    bought = rng.random((n, p), np.float32) < 0.005
    brings_next = rng.random((n, p // 2), np.float32) < 0.4
    bought[:, 1::2] |= bought[:, ::2] & brings_next
    return sparse.csr_array(bought, dtype=float)


def lattice(*shape: int, seed: int = 0) -> tuple[sparse.csr_array, Array]:
    """Return a lattice's Laplacian, and evidence of 0 or 1 on a few of its nodes."""
    grid = sparse.csgraph.laplacian(_lattice_graph(shape))
    rng = np.random.default_rng(seed)
    n_nodes = grid.shape[0]
    observed = rng.choice(n_nodes, n_nodes // NODES_PER_OBSERVATION, replace=False)
    evidence = np.full(n_nodes, np.nan)
    evidence[observed] = rng.integers(0, 2, len(observed))
    return sparse.csr_array(grid), evidence


def _lattice_graph(shape: tuple[int, ...]) -> sparse.csr_array:
    graph = sparse.csr_array((1, 1))
    for size in shape:
        path = sparse.eye_array(size, k=1) + sparse.eye_array(size, k=-1)
        graph = sparse.kronsum(graph, path, format="csr")
    return graph


def slabs(n: int, n_labels: int = 100, seed: int = 0) -> tuple[Array, NDArray[np.intp]]:
    """Return points of the unit cube, and a few of their ten slabs; the rest are -1."""
    rng = np.random.default_rng(seed)
    points = rng.random((n, 3))
    labelled = rng.choice(n, n_labels, replace=False)
    labels = np.full(n, -1)
    labels[labelled] = np.floor(10 * points[labelled, 0])
    return points, labels


def noisy_image(size: int, seed: int = 0) -> Array:
    """Return each pixel's score, for smooth regions under heavy noise."""
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.standard_normal((size, size)), 20)
    return 0.5 * np.sign(field) + 1.5 * rng.standard_normal((size, size))
