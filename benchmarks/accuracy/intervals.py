"""How often intervals hold the truth, and what resampling costs."""

import time

import numpy as np

import sklearn_mrf as mrf
from sklearn_mrf import (
    BinaryModel,
    BoltzmannMachine,
    datasets,
    graphs,
    inference,
    network,
)

from .. import data
from .tables import with_gaps


def _common_input(p, weight=0.12, bias=-2.0):
    """Return a model of rare events, with every pair linked."""
    rng = np.random.default_rng(0)
    weights = np.triu(rng.normal(weight, 0.25, (p, p)), 1)
    return BinaryModel(weights + weights.T, np.full(p, bias))


def summary(n_intervals=2000):
    """How often the default's 95% intervals hold the true weights."""
    wide_grid = datasets.make_grid_model(18, 18, 1, random_state=0)
    settings = [
        (_common_input(8), 1000, 0),
        (_common_input(8), 1000, 0.3),
        (wide_grid, 1000, 0),
        (datasets.make_grid_model(8, 8, 1, random_state=0), 1000, 0.3),
        (_common_input(22), 3000, 0),
        (_common_input(40, 0.15, -3.5), 10_000, 0),
        (_common_input(22), 3000, 0.3),
    ]
    runs = [("auto", *setting) for setting in settings]
    # Rows of a pairwise model seldom make the default take mcmc unless they have gaps.
    runs.append(("mcmc", _common_input(22), 3000, 0))
    for asked, truth, n, share in runs:
        n_edges = len(truth.edges)
        n_datasets = -(-n_intervals // n_edges)
        rows = inference.sample(truth, n * n_datasets, random_state=0)
        covered = {}
        for seed, full in enumerate(np.split(rows, n_datasets)):
            X = with_gaps(full, share, np.random.default_rng(seed))
            machine = BoltzmannMachine(
                asked, graph=truth.edges, l2="cv", random_state=seed
            )
            machine.fit(X)
            table = machine.summary(X)[:n_edges]
            inside = (table["low"] < truth.edge_weights) & (
                truth.edge_weights < table["high"]
            )
            covered.setdefault(machine.method_, []).extend(inside)
        for method, hits in covered.items():
            print(
                f"{truth.n_nodes} nodes, {n_edges} edges, {share:.0%} gaps, {method}:"
                f" {np.mean(hits):.1%} of {len(hits)}",
                flush=True,
            )


def coverage():
    """How often 95% bootstrap intervals hold strong true edges, on a 3 x 3 grid."""
    binary = mrf.BinaryModel.from_spins(0.25 * graphs.grid(3, 3), np.zeros(9))
    gaussian = mrf.GaussianModel(np.eye(9) - 0.25 * graphs.grid(3, 3))
    cases = [
        (binary, 1.0, mrf.IsingStructure()),
        (binary, 1.0, mrf.BoltzmannMachine()),
        (gaussian, 0.25, mrf.GaussianMRF(n_alphas=20)),
    ]
    for truth, weight, estimator in cases:
        true, covered, low = set(map(tuple, truth.edges.tolist())), [], []
        for seed in range(50):
            X = inference.sample(truth, 1000, random_state=seed)
            edges = network.bootstrap(
                estimator, X, 200, n_jobs=-1, random_state=seed, verbose=0
            ).edges
            edges = edges[
                [pair in true for pair in zip(edges.source, edges.target, strict=True)]
            ]
            covered += list((edges.low <= weight) & (weight <= edges.high))
            low += list(edges.high < weight)
        print(
            f"{estimator}: covered {np.mean(covered):.1%}, wholly too low"
            f" {np.mean(low):.1%}"
        )


def missing():
    """The time of 1000 resamples when incomplete rows are kept, on every core."""
    for stem, estimator in (
        ("binary/ability", mrf.IsingStructure()),
        ("continuous/bfi", mrf.GaussianMRF()),
    ):
        if (table := data.read(stem)) is not None:
            start = time.perf_counter()
            result = network.bootstrap(
                estimator, table, n_jobs=-1, random_state=0, verbose=0
            )
            print(
                f"{stem}: {time.perf_counter() - start:.0f} s, {result.n_failed}"
                f" failed, {result.n_unconverged} unconverged"
            )
