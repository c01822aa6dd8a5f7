"""Boltzmann machines on a known graph, and restricted ones."""

from collections.abc import Iterator

import numpy as np
from sklearn.neural_network import BernoulliRBM

from sklearn_mrf import BoltzmannMachine, RestrictedBoltzmannMachine, graphs

from . import baselines, peers, workloads
from .peers import timed
from .report import Row


def fit(name, method, X, graph, baseline, target):
    machine = BoltzmannMachine(method, graph=graph, l2=0)
    seconds, _ = timed(lambda: machine.fit(X))
    peer, (W, b, _) = timed(baseline)
    gap = max(np.abs(machine.weights_ - W).max(), np.abs(machine.biases_ - b).max())
    return Row(name, seconds, "NumPy", peer, target, gap < 2e-3)


def rbm(X, batch_size, target):
    machine = RestrictedBoltzmannMachine(
        256, learning_rate=0.05, batch_size=batch_size, n_iter=1, random_state=0
    )
    seconds, _ = timed(lambda: machine.fit(X))
    peer, theirs = peers.sklearn_rbm(X, batch_size)
    # Training is stochastic, so ours must score as well by the peer's own measure.
    judge = BernoulliRBM(256, random_state=0)
    for name in ("components_", "intercept_visible_", "intercept_hidden_"):
        setattr(judge, name, getattr(machine, name))
    agrees = judge.score_samples(X).mean() > 1.05 * theirs
    name = f"RBM epoch, 784x256, batch {batch_size}"
    return Row(name, seconds, "BernoulliRBM", peer, target, agrees)


def rows() -> Iterator[Row]:
    W, b = workloads.grid_model(7, 10, d=0.1)
    X, grid = workloads.binary_data(W, b, 20000), graphs.grid(7, 10)
    yield fit(
        "exact fit, 7x10",
        "exact",
        X,
        grid,
        lambda: baselines.grid_max_likelihood(X, 7, 10),
        1.5,
    )
    yield fit(
        "pl fit, 7x10", "pl", X, grid, lambda: baselines.pseudo_likelihood(X, W), 10
    )
    W, b = workloads.dense_model(100)
    X = workloads.binary_data(W, b, 20000)
    yield fit(
        "pl fit, complete 100",
        "pl",
        X,
        None,
        lambda: baselines.pseudo_likelihood(X, W),
        4,
    )
    images = workloads.rbm_data()
    yield rbm(images, 10, 2)
    yield rbm(images, 100, 1.5)
