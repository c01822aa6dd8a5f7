"""The likelihoods of the default densities, on reference data and on hard tables."""

import time
import warnings
from functools import partial
from itertools import product

import numpy as np
from scipy import stats
from scipy.special import logsumexp
from sklearn.model_selection import train_test_split
from sklearn.neural_network import BernoulliRBM

from sklearn_mrf import (
    BipartiteModel,
    BoltzmannMachine,
    IsingStructure,
    RestrictedBoltzmannMachine,
    datasets,
    inference,
)

from .. import data
from .tables import clustered, one_hot, repeated, sparse, unrelated, with_gaps

DENSITIES = (BoltzmannMachine, RestrictedBoltzmannMachine)
SWEPT = (*DENSITIES, IsingStructure)
REFERENCE_SETS = ("nltcs", "plants", "kosarek", "dna", "mushrooms", "nips")
SEEDS = range(3)
N_TEST = 2000
N_DRAWS = 1000
#: The sweeps of a long annealing run, times the model's edges.
LONG_RUN = 10**9 // 2
#: The kind of table, its rows, its columns and the share of its cells that are gaps.
SWEEP = [
    (sparse, 20_000, 40, 0),
    (partial(sparse, loading=0.5, rate=0.02), 3000, 100, 0),
    (partial(sparse, loading=0.7, rate=0.1), 1000, 50, 0),
    (sparse, 5000, 50, 0.5),
    (sparse, 60, 200, 0),
    (clustered, 3000, 60, 0),
    (partial(clustered, n_clusters=8, noise=0.01), 1000, 40, 0),
    (partial(clustered, noise=0.2), 50, 150, 0),
    (clustered, 1000, 40, 0.5),
    (clustered, 15, 8, 0),
    (one_hot, 2000, 50, 0),
    (one_hot, 200, 100, 0),
    (one_hot, 1000, 30, 0.2),
    (unrelated, 300, 60, 0),
    (unrelated, 300, 30, 0.5),
    (unrelated, 20, 12, 0),
    (repeated, 1000, 40, 0),
]


def timed_fit(density, X):
    """Fit the density, and return the CPU seconds that it took."""
    start = time.process_time()
    density.fit(X)
    return time.process_time() - start


def confirmed_score(density, X):
    """Return ``score``, and the same with log Z from a long run on another seed."""
    score = density.score(X)
    model = density.model_
    n_sweeps = LONG_RUN // len(model.edges)
    long = inference.log_partition(model, n_sweeps=n_sweeps, random_state=99)
    confirmed = score + density.log_partition().value - long.value
    return f"{score:.3f} (long run {confirmed:.3f} +- {long.stderr:.3f})"


def independent_scores(train, test):
    """Return each row's log-likelihood under independent columns, smoothed by half."""
    chances = (np.nansum(train, axis=0) + 0.5) / (np.isfinite(train).sum(axis=0) + 1)
    return test @ np.log(chances) + (1 - test) @ np.log1p(-chances)


def density(names=REFERENCE_SETS, seeds=SEEDS):
    """Test log-likelihoods of the reference sets."""
    for name in names:
        train = data.read(f"density/{name}.train")
        test = data.read(f"density/{name}.test")
        if train is None or test is None:
            continue
        tree = IsingStructure("chow-liu").fit(train)
        print(f"{name}, Chow-Liu: {tree.score(test):.3f}")
        for make, seed in product(DENSITIES, seeds):
            machine = make(random_state=seed)
            seconds = timed_fit(machine, train)
            score = confirmed_score(machine, test)
            print(f"{name}, {machine}: {score}, {seconds:.1f} s", flush=True)


def digits():
    """The default RBM against scikit-learn's, on a held-out quarter of its digits."""
    X, X_test = train_test_split(datasets.load_binary_digits()[0], random_state=0)
    peer = BernoulliRBM(random_state=0).fit(X)
    theirs = BipartiteModel(
        peer.components_, peer.intercept_visible_, peer.intercept_hidden_
    )
    for name, options in (
        ("ours", {}),
        ("BernoulliRBM", {"init": theirs, "n_iter": 0}),
    ):
        machine = RestrictedBoltzmannMachine(random_state=0, **options).fit(X)
        print(f"Default RBM, {name}: {confirmed_score(machine, X_test)}")


def sweep(cases=SWEEP, seeds=SEEDS):
    """The gain over independent columns on new rows, and the error of sample means."""
    for make, (kind, n, p, share), seed in product(SWEPT, cases, seeds):
        rng = np.random.default_rng([seed, n, p])
        full, test = np.split(kind(n + N_TEST, p, rng).astype(float), [n])
        train = with_gaps(full, share, rng)
        machine = make(random_state=seed)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            seconds = timed_fit(machine, train)
            gains = machine.score_samples(test) - independent_scores(train, test)
            draws = machine.sample(N_DRAWS)
        errors = draws.mean(axis=0) - np.nanmean(train, axis=0)
        print(
            f"{machine}, {getattr(kind, 'func', kind).__name__} {n} x {p},"
            f" {share:.0%} gaps: gain {gains.mean():.3f} +- {stats.sem(gains):.3f},"
            f" means within {np.abs(errors).max():.3f}, {seconds:.1f} s",
            *(f"\n    {warning.message}" for warning in caught),
            flush=True,
        )


def clusters():
    """The nats that an RBM loses to the truth on far-apart clusters."""
    shares = [0.55, 0.25, 0.15, 0.05]
    cases = [(30, 0), (60, 0), (120, 0), (60, 0.05), (60, 0.5), (60, 0.92)]
    for seed, (n_columns, missing) in enumerate(cases):
        rng = np.random.default_rng(seed)
        chances = np.where(rng.random((len(shares), n_columns)) < 0.5, 0.05, 0.95)
        chosen = chances[rng.choice(len(shares), 6000, p=shares)]
        full, test = np.split(1.0 * (rng.random(chosen.shape) < chosen), 2)
        train = with_gaps(full, missing, rng)
        each = test @ np.log(chances).T + (1 - test) @ np.log1p(-chances).T
        truth = logsumexp(each + np.log(shares), axis=1).mean()
        for n_components in (12, 256):
            machine = RestrictedBoltzmannMachine(n_components, random_state=seed)
            seconds = timed_fit(machine, train)
            print(
                f"RBM of {n_components}, clusters in {n_columns} columns, {missing:.0%}"
                f" missing: {machine.score(test):.2f}, truth {truth:.2f},"
                f" {seconds:.1f} s"
            )


def likes(n_scored=30):
    """An RBM's accuracy on the unobserved cells of a table of rank 3."""
    for seed, (n_rows, n_columns, missing) in enumerate(
        [(900, 300, 0.92), (2000, 100, 0.85), (500, 150, 0.5)]
    ):
        rng = np.random.default_rng(seed)
        taste = rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, n_columns))
        full = taste + rng.normal(size=taste.shape) > 0
        X = with_gaps(full, missing, rng)
        machine = RestrictedBoltzmannMachine(random_state=seed)
        seconds = timed_fit(machine, X)
        right = machine.predict(X[:n_scored]) == full[:n_scored]
        print(
            f"RBM, {n_rows} x {n_columns} likes, {missing:.0%} missing: right on"
            f" {right[np.isnan(X[:n_scored])].mean():.1%}, {seconds:.1f} s"
        )
