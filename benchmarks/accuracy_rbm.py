"""The default RBM's likelihood on reference data, and on hard tables."""

import time

import numpy as np
from scipy.special import logsumexp

from sklearn_mrf import RestrictedBoltzmannMachine, inference

from . import data

SEEDS = range(3)
#: The least test log-likelihood of each reference set.
TARGETS = {"mushrooms": -13, "plants": -12.7, "nltcs": -6.02, "dna": -86, "nips": -272}
LONG_RUN = 300_000
N_TEST = 2000


def timed_fit(X, seed, n_components=256):
    """Return a default fit, and its CPU seconds."""
    started = time.process_time()
    machine = RestrictedBoltzmannMachine(n_components, random_state=seed).fit(X)
    return machine, time.process_time() - started


def reference_sets():
    """Test log-likelihoods, with log Z confirmed by a long run from another seed."""
    for name, target in TARGETS.items():
        train = data.read(f"density/{name}.train")
        if train is None:
            continue
        test = data.read(f"density/{name}.test")
        for seed in SEEDS:
            machine, seconds = timed_fit(train, seed)
            score = machine.score(test)
            long = inference.log_partition(
                machine.model_, n_sweeps=LONG_RUN, random_state=100 + seed
            )
            confirmed = score + machine.log_partition().value - long.value
            print(
                f"RBM, {name}, seed {seed}: {score:.3f}, long run {confirmed:.3f}"
                f" +- {long.stderr:.3f}, target {target}, {seconds:.1f} s"
            )


def cluster_chances(n_clusters, n_columns, noise, rng):
    """Return each cluster's chance of each column."""
    return np.where(rng.random((n_clusters, n_columns)) < 0.5, noise, 1 - noise)


def mixture_rows(chances, shares, n_rows, rng):
    """Return rows from a mixture of independent columns."""
    chosen = chances[rng.choice(len(shares), n_rows, p=shares)]
    return 1.0 * (rng.random(chosen.shape) < chosen)


def mixture_score(chances, shares, X):
    """Return such a mixture's mean log-likelihood."""
    each = X @ np.log(chances).T + (1 - X) @ np.log1p(-chances).T
    return logsumexp(each + np.log(shares), axis=1).mean()


def far_clusters():
    """The nats lost to the truth on far-apart clusters, complete and with gaps."""
    shares = [0.55, 0.25, 0.15, 0.05]
    cases = [(30, 0), (60, 0), (120, 0), (60, 0.05), (60, 0.5), (60, 0.92)]
    for seed, (n_columns, missing) in enumerate(cases):
        rng = np.random.default_rng(seed)
        chances = cluster_chances(len(shares), n_columns, 0.05, rng)
        train, test = np.split(mixture_rows(chances, shares, 6000, rng), 2)
        train[rng.random(train.shape) < missing] = np.nan
        truth = mixture_score(chances, shares, test)
        for n_components in (12, 256):
            machine, seconds = timed_fit(train, seed, n_components)
            print(
                f"RBM of {n_components}, clusters in {n_columns} columns, {missing:.0%}"
                f" missing: {machine.score(test):.2f}, truth {truth:.2f},"
                f" {seconds:.1f} s"
            )


def mostly_gaps(n_scored=30):
    """Accuracy on the unobserved cells of a table of likes, which has rank 3."""
    for seed, (n_rows, n_columns, missing) in enumerate(
        [(900, 300, 0.92), (2000, 100, 0.85), (500, 150, 0.5)]
    ):
        rng = np.random.default_rng(seed)
        taste = rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, n_columns))
        full = taste + rng.normal(size=taste.shape) > 0
        X = np.where(rng.random(full.shape) < missing, np.nan, full)
        machine, seconds = timed_fit(X, seed)
        right = machine.predict(X[:n_scored]) == full[:n_scored]
        print(
            f"RBM, {n_rows} x {n_columns} likes, {missing:.0%} missing: right on"
            f" {right[np.isnan(X[:n_scored])].mean():.1%}, {seconds:.1f} s"
        )


def spikes(n_rows, n_columns, rng):
    """Return cells that are 4% on, and share a weak input."""
    common = 0.3 * rng.normal(size=(n_rows, 1))
    return common + 0.95 * rng.normal(size=(n_rows, n_columns)) > 1.7


def clusters(n_rows, n_columns, rng):
    """Return eight tight clusters, whose shares fall as 1 / rank."""
    shares = 1 / np.arange(1, 9)
    chances = cluster_chances(len(shares), n_columns, 0.03, rng)
    return mixture_rows(chances, shares / shares.sum(), n_rows, rng)


def one_hot(n_rows, n_columns, rng):
    """Return answers of five levels, each of which repeats the first half the time."""
    levels = rng.integers(5, size=(n_rows, n_columns // 5))
    levels = np.where(rng.random(levels.shape) < 0.5, levels[:, :1], levels)
    return np.eye(5)[levels].reshape(n_rows, -1)


def noise(n_rows, n_columns, rng):
    """Return independent columns, from rare to common."""
    return rng.random((n_rows, n_columns)) < np.geomspace(0.005, 0.5, n_columns)


def sweep(shapes=((2000, 30), (300, 80), (80, 200))):
    """Held-out gains over independent columns, and the error in the samples' means."""
    for make in (spikes, clusters, one_hot, noise):
        for seed, (n_rows, n_columns) in enumerate(shapes):
            rows = 1.0 * make(n_rows + N_TEST, n_columns, np.random.default_rng(seed))
            train, test = np.split(rows, [n_rows])
            means = (train.sum(axis=0) + 0.5) / (n_rows + 1)
            machine, seconds = timed_fit(train, seed)
            gain = machine.score(test) - mixture_score(means[None], [1], test)
            error = machine.sample(1000).mean(axis=0) - train.mean(axis=0)
            print(
                f"RBM, {make.__name__}, {n_rows} x {n_columns}: gain {gain:.2f},"
                f" means within {np.abs(error).max():.3f}, {seconds:.1f} s"
            )


if __name__ == "__main__":
    reference_sets()
    far_clusters()
    mostly_gaps()
    sweep()
