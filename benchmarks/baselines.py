"""Vectorised NumPy baselines, in the conventions of ``workloads``."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

Array = NDArray[np.float64]
Index = NDArray[np.intp]
Weights: TypeAlias = Array | sparse.csr_array


def _colours(W: sparse.csr_array) -> Index:
    """Greedy colouring; a checkerboard on grids."""
    starts, neighbours = W.indptr.tolist(), W.indices.tolist()
    colour = [-1] * W.shape[0]
    for i in range(len(colour)):
        taken = {colour[j] for j in neighbours[starts[i] : starts[i + 1]]}
        colour[i] = 0
        while colour[i] in taken:
            colour[i] += 1
    return np.array(colour)


def gibbs(
    W: Weights, b: Array, n_chains: int, n_sweeps: int, seed: int = 0
) -> NDArray[np.float32]:
    """Final states, (n_chains, p). Chromatic if W is sparse, else site by site."""
    rng = np.random.default_rng(seed)
    if isinstance(W, np.ndarray):
        order = np.arange(b.size)
        couplings = list(W.astype(np.float32))
        blocks: list[int | slice] = list(range(b.size))
    else:
        colour = _colours(W)
        order = np.argsort(colour, kind="stable")
        sizes = np.bincount(colour)
        blocks = list(map(slice, sizes.cumsum() - sizes, sizes.cumsum()))
        permuted = W[order][:, order].astype(np.float32)
        couplings = [permuted[block] for block in blocks]
    state = rng.integers(2, size=(b.size, n_chains)).astype(np.float32)
    bias = np.repeat(b[order, None], n_chains, axis=1).astype(np.float32)
    noise = np.empty_like(state)
    steps = [
        (w.dot, noise[k], state[k]) for w, k in zip(couplings, blocks, strict=True)
    ]
    with np.errstate(divide="ignore"):
        for _ in range(n_sweeps):
            rng.random(dtype=np.float32, out=noise)
            np.log(noise / (1 - noise), out=noise)
            noise -= bias
            for field, threshold, x in steps:
                x[...] = field(state) > threshold
    return state[np.argsort(order)].T


def scan(rows: int, cols: int) -> tuple[Index, int]:
    """Site order with the narrowest frontier, and that frontier's width."""
    node = np.arange(rows * cols).reshape(rows, cols)
    return (node.T if cols > rows else node).ravel(), min(rows, cols)


def _forward(
    W: Weights, b: Array, site: Index, width: int
) -> tuple[float, Array, Array]:
    """Log Z, the factors [site, previous, x, oldest] and the forward messages.

    A message is indexed by the last ``width`` sites, the newest in the top bit.
    """
    if width < 2:
        raise ValueError("the grid needs at least two rows and two columns")
    ordered = (W if isinstance(W, np.ndarray) else W.toarray())[np.ix_(site, site)]
    energy = np.zeros((b.size, 2, 2, 2))
    energy[:, :, 1, :] = b[site, None, None]
    energy[1:, 1, 1, :] += np.diag(ordered, 1)[:, None]
    energy[width:, :, 1, 1] += np.diag(ordered, width)[:, None]
    factors = np.exp(energy)
    messages = np.zeros((b.size + 1, 2**width))
    messages[0, 0] = 1
    source = messages.reshape(b.size + 1, 2, -1, 2).swapaxes(2, 3)
    target = messages.reshape(b.size + 1, 2, 2, -1).swapaxes(1, 2)
    log_z = 0.0
    for t in range(b.size):
        np.matmul(factors[t], source[t], out=target[t + 1])
        if (t + 1) % width == 0:
            total = messages[t + 1].sum()
            messages[t + 1] /= total
            factors[t] /= total
            log_z += np.log(total)
    return float(log_z), factors, messages


def grid_marginals(
    W: Weights, b: Array, rows: int, cols: int
) -> tuple[float, Array, Array]:
    """Log Z, E[x] and a symmetric matrix of E[x_i x_j], zero off the grid's edges."""
    site, width = scan(rows, cols)
    log_z, factors, messages = _forward(W, b, site, width)
    source = messages.reshape(b.size + 1, 2, -1, 2)
    joint = np.empty_like(factors)
    backward = np.ones(2**width)
    for t in reversed(range(b.size)):
        later = backward.reshape(2, 2, -1).swapaxes(0, 1)
        np.matmul(later, source[t], out=joint[t])
        backward = later.swapaxes(1, 2) @ factors[t]
    on = (joint * factors)[:, :, 1]
    mean, pairs = np.empty(b.size), np.zeros((b.size, b.size))
    mean[site] = on.sum(axis=(1, 2))
    inner = np.flatnonzero(np.arange(b.size) % width)
    pairs[site[inner], site[inner - 1]] = on[inner, 1].sum(axis=1)
    pairs[site[width:], site[:-width]] = on[width:, :, 1].sum(axis=1)
    return log_z, mean, pairs + pairs.T


def grid_sample(
    W: Weights, b: Array, rows: int, cols: int, n: int, seed: int = 0
) -> NDArray[np.uint8]:
    """Exact samples, (n, p), drawn backwards through the transfer matrix."""
    rng = np.random.default_rng(seed)
    site, width = scan(rows, cols)
    _, factors, messages = _forward(W, b, site, width)
    frontier = rng.choice(2**width, size=n, p=messages[-1])
    X = np.empty((b.size, n), dtype=np.uint8)
    for t in reversed(range(b.size)):
        X[site[t]] = frontier >> (width - 1)
        oldest_on = factors[t, :, :, 1].T[:, :, None] * messages[t, 1::2].reshape(2, -1)
        chance = oldest_on.take(frontier) / messages[t + 1].take(frontier)
        frontier = (frontier << 1) & (2**width - 1) | (rng.random(n) < chance)
    return X.T


def _fit(
    loss: Callable[[Array, Array], tuple[float, Array, Array]],
    mean: Array,
    mask: Weights,
) -> tuple[Array, Array, float]:
    """L-BFGS on loss(W, c) -> (value, dW, dc), where c = b + W @ mean.

    Centring the bias decouples it from W and saves most of the iterations.
    """
    i, j = sparse.triu(mask, 1).nonzero()

    def unpack(theta: Array) -> tuple[Array, Array]:
        W = np.zeros((mean.size, mean.size))
        W[i, j] = W[j, i] = theta[: i.size]
        return W, theta[i.size :]

    def objective(theta: Array) -> tuple[float, Array]:
        value, d_weights, d_centred = loss(*unpack(theta))
        return value, np.concatenate([d_weights[i, j], d_centred])

    start = np.concatenate([np.zeros(i.size), np.log(mean / (1 - mean))])
    options = {"gtol": 1e-6, "ftol": 0}
    fit = optimize.minimize(
        objective, start, jac=True, method="L-BFGS-B", options=options
    )
    if not fit.success:
        raise RuntimeError(fit.message)
    W, c = unpack(fit.x)
    return W, c - W @ mean, float(fit.fun)


def pseudo_likelihood(X: Array, mask: Weights) -> tuple[Array, Array, float]:
    """W, b and negative log pseudo-likelihood per row; edges where mask != 0."""
    n, mean = len(X), X.mean(axis=0)
    blocks = [(x - mean, 1 - 2 * x) for x in np.split(X, range(512, n, 512))]

    def loss(W: Array, c: Array) -> tuple[float, Array, Array]:
        value, d_weights, d_centred = 0.0, np.zeros_like(W), np.zeros_like(c)
        for centred, sign in blocks:
            odds = np.exp(sign * (centred @ W + c))
            total = 1 + odds
            value += np.log(total).sum()
            residual = sign * odds / total
            d_weights += centred.T @ residual
            d_centred += residual.sum(axis=0)
        return value / n, (d_weights + d_weights.T) / n, d_centred / n

    return _fit(loss, mean, mask)


def grid_max_likelihood(X: Array, rows: int, cols: int) -> tuple[Array, Array, float]:
    """W, b and negative log-likelihood per row of the exact fit on a grid."""
    mean, second = X.mean(axis=0), X.T @ X / len(X)
    row, col = np.divmod(np.arange(rows * cols), cols)
    mask = abs(row - row[:, None]) + abs(col - col[:, None]) == 1

    def loss(W: Array, c: Array) -> tuple[float, Array, Array]:
        b = c - W @ mean
        log_z, model_mean, model_second = grid_marginals(W, b, rows, cols)
        shift = np.outer(model_mean - mean, mean)
        value = log_z - (W * second).sum() / 2 - b @ mean
        return value, model_second - second - shift - shift.T, model_mean - mean

    return _fit(loss, mean, mask)


def loopy_bp(W: Weights, b: Array, n_iter: int) -> Array:
    """Beliefs P(x_i = 1) after n_iter undamped parallel updates of uniform messages."""
    edges = sparse.triu(W, 1, format="coo")
    source = np.array([edges.row, edges.col], dtype=np.intp)
    target = source[::-1].ravel()
    gain = np.exp(edges.data)
    messages, field = np.zeros(source.shape), b
    for _ in range(n_iter):
        cavity = np.exp(field.take(source) - messages[::-1])
        messages = np.log((1 + gain * cavity) / (1 + cavity))
        field = b + np.bincount(target, messages.ravel(), b.size)
    return 1 / (1 + np.exp(-field))
