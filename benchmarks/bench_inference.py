"""Gibbs sampling, the junction tree and belief propagation."""

from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

from sklearn_mrf import BinaryModel, inference

from . import baselines, peers, workloads
from .peers import timed
from .report import Row


def gibbs(name, W, b, n_chains, n_sweeps, target):
    seconds, ours = timed(
        lambda: inference.sample(
            BinaryModel(W, b),
            n_chains,
            method="gibbs",
            n_sweeps=n_sweeps,
            random_state=0,
        )
    )
    peer, theirs = timed(lambda: baselines.gibbs(W, b, n_chains, n_sweeps))
    agrees = abs(ours.mean() - theirs.mean()) < 4 / np.sqrt(ours.size)
    return Row(f"Gibbs, {name}", seconds, "NumPy", peer, target, agrees)


def marginals(rows, cols, target):
    W, b = workloads.grid_model(rows, cols)
    name = f"Exact marginals, {rows}x{cols}"
    # A fresh model each time, so that building the tree is timed too.
    seconds, ours = timed(
        lambda: inference.marginals(BinaryModel(W, b), method="exact")
    )
    peer, (_, means, pairs) = timed(lambda: baselines.grid_marginals(W, b, rows, cols))
    edges = pairs[tuple(BinaryModel(W, b).edges.T)]
    agrees = np.allclose(ours.nodes, means) and np.allclose(ours.edges, edges)
    yield Row(name, seconds, "NumPy", peer, target, agrees)

    peer = None
    if find_spec("dwave"):
        order = None if rows == 12 else baselines.scan(rows, cols)[0].tolist()
        peer, (_, means) = peers.dwave_marginals(W, b, order)
    yield Row(
        name, seconds, "dwave-samplers", peer, None, np.allclose(ours.nodes, means)
    )
    peer = None
    if find_spec("pyagrum"):
        peer, means = peers.pyagrum_marginals(W, b)
    yield Row(name, seconds, "pyAgrum", peer, None, np.allclose(ours.nodes, means))


def exact_samples():
    W, b = workloads.grid_model(7, 10)
    seconds, ours = timed(
        lambda: inference.sample(
            BinaryModel(W, b), 20000, method="exact", dtype=np.uint8, random_state=0
        )
    )
    peer, theirs = timed(lambda: baselines.grid_sample(W, b, 7, 10, 20000))
    agrees = np.abs(ours.mean(axis=0) - theirs.mean(axis=0)).max() < 0.02
    return Row("20000 exact samples, 7x10", seconds, "NumPy", peer, 2, agrees)


def belief_propagation():
    W, b = workloads.grid_model(128, 128)
    seconds, ours = timed(
        lambda: inference.marginals(
            BinaryModel(W, b), method="bp", max_iter=100, tol=0, damping=0
        )
    )
    peer, theirs = timed(lambda: baselines.loopy_bp(W, b, 100))
    agrees = np.allclose(ours.nodes, theirs)
    return Row("BP, 128x128, 100 iterations", seconds, "NumPy", peer, 2, agrees)


def rows() -> Iterator[Row]:
    yield gibbs("7x10", *workloads.grid_model(7, 10), 1000, 200, 2.5)
    yield gibbs("64x64", *workloads.grid_model(64, 64), 10, 500, 2)
    yield gibbs("dense 200", *workloads.dense_model(200), 100, 100, 1.5)
    yield from marginals(7, 10, 1)
    yield from marginals(12, 12, 2)
    yield from marginals(16, 16, 1.5)
    yield exact_samples()
    yield belief_propagation()
