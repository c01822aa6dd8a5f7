"""Slow statistical results: ``python -m benchmarks.accuracy [part ...]``."""

import sys
import time

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, ParameterGrid, train_test_split
from sklearn.naive_bayes import BernoulliNB
from sklearn.neural_network import BernoulliRBM

import sklearn_mrf as mrf
from sklearn_mrf import (
    RestrictedBoltzmannMachine,
    datasets,
    graphs,
    inference,
    network,
    study,
)

from . import data

SETTINGS = {
    "n_components": [20, 200],
    "learning_rate": [0.05, 0.1],
    "n_iter": [200],
    "k": [3],
}


def with_error(machine, X):
    """Return ``score``, and the same with a far longer run behind its log Z."""
    usual, score = machine.log_partition(), machine.score(X)
    long = inference.log_partition(
        machine.model_, n_sweeps=300_000, random_state=1, n_jobs=-1
    )
    checked = score + usual.value - long.value
    return (
        f"{score:.3f} +- {usual.stderr:.3f} (long run {checked:.3f} +-"
        f" {long.stderr:.3f})"
    )


def density():
    """Test log-likelihoods, with the settings chosen on the validation split."""
    for name in ("nltcs", "plants"):
        train, valid, test = (
            data.read(f"density/{name}.{part}") for part in ("train", "valid", "test")
        )
        if train is None:
            continue
        machines = [
            RestrictedBoltzmannMachine(batch_size=50, random_state=0, **s).fit(train)
            for s in ParameterGrid(SETTINGS)
        ]
        best = max(machines, key=lambda machine: machine.score(valid))
        default = RestrictedBoltzmannMachine(random_state=0).fit(train)
        tree = mrf.IsingStructure("chow-liu").fit(train)
        print(f"{name}: {best} {with_error(best, test)}")
        print(
            f"{name}: defaults {with_error(default, test)}, Chow-Liu"
            f" {tree.score(test):.3f}"
        )


def digits():
    """Likelihood and classification of scikit-learn's digits."""
    X, X_test, y, y_test = train_test_split(
        *datasets.load_binary_digits(), random_state=0
    )
    peer = BernoulliRBM(random_state=0).fit(X)
    theirs = mrf.BipartiteModel(
        peer.components_, peer.intercept_visible_, peer.intercept_hidden_
    )
    for name, options in (
        ("ours", {}),
        ("BernoulliRBM", {"init": theirs, "n_iter": 0}),
    ):
        machine = RestrictedBoltzmannMachine(random_state=0, **options).fit(X)
        print(f"Default RBM, {name}: {with_error(machine, X_test)}")

    def report(name, fitted, rows):
        loss = log_loss(y_test, fitted.predict_proba(rows))
        print(f"{name}: accuracy {fitted.score(rows, y_test):.3f}, log loss {loss:.3f}")

    classifier = mrf.MRFClassifier(mrf.BoltzmannMachine(), random_state=0)
    search = GridSearchCV(
        classifier, {"estimator__l2": [1, 3, 10, 30]}, scoring="neg_log_loss"
    ).fit(X, y)
    report(f"Boltzmann machines, {search.best_params_}", search.best_estimator_, X_test)
    report("BernoulliNB", BernoulliNB().fit(X, y), X_test)
    grey, grey_test = train_test_split(load_digits().data, random_state=0)
    report(
        "Gaussian fields, grey levels",
        mrf.MRFClassifier(mrf.GaussianMRF()).fit(grey, y),
        grey_test,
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


def hidden():
    """How often pseudo-likelihood and BP fail with hidden units, from the truth."""
    surfaces = (
        study.pseudo_likelihood_surface(np.linspace(-10, 10, 21), random_state=s)
        for s in range(200)
    )
    share = np.mean(
        [np.abs(surface.stack().idxmax()).max() == 10 for surface in surfaces]
    )
    print(f"2 x 2 surfaces that are highest on the grid's edge: {share:.1%}")
    truth = datasets.make_checkerboard_model(3, 4, 1, random_state=0)
    result = mrf.bias_variance_study(
        truth,
        ["cd", "exact", "pl", "bp"],
        5000,
        n_datasets=20,
        n_jobs=-1,
        random_state=0,
    )
    print(result.summary[["estimator", "variance", "n_failed", "n_unconverged"]])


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


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (density, digits, coverage, hidden, missing)
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
