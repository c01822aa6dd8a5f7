"""The default Boltzmann machine: ``python -m benchmarks.accuracy_boltzmann``."""

import sys
import time
import warnings
from functools import partial

import numpy as np
from scipy import stats

from sklearn_mrf import (
    BinaryModel,
    BoltzmannMachine,
    bias_variance_study,
    datasets,
    inference,
)

from . import data

TABLES = ("nltcs", "plants", "kosarek", "dna", "mushrooms", "nips")
N_TEST = 2000
N_DRAWS = 1000


def sparse(n, p, rng, loading=0.3, rate=0.04):
    """Return rare events with a common input."""
    own = np.sqrt(1 - loading**2) * rng.normal(size=(n, p))
    drive = loading * rng.normal(size=(n, 1)) + own
    return drive > stats.norm.isf(rate * np.exp(rng.normal(0, 0.5, p)).clip(0, 5))


def clustered(n, p, rng, n_clusters=4, noise=0.05):
    """Return noisy copies of a few patterns, in unequal shares."""
    patterns = rng.random((n_clusters, p)) < 0.5
    shares = 0.5 ** np.arange(n_clusters)
    cluster = rng.choice(n_clusters, n, p=shares / shares.sum())
    return patterns[cluster] ^ (rng.random((n, p)) < noise)


def one_hot(n, p, rng, n_levels=5, n_classes=3):
    """Return the indicators of nominal columns, which depend on a hidden class."""
    chances = rng.dirichlet(np.full(n_levels, 0.7), (n_classes, p // n_levels))
    bounds = chances.cumsum(axis=2)[rng.integers(n_classes, size=n)]
    levels = (rng.random((n, p // n_levels, 1)) > bounds).sum(axis=2)
    return (levels[:, :, None] == np.arange(n_levels)).reshape(n, -1)


def unrelated(n, p, rng):
    """Return independent columns, from very rare to very common."""
    return rng.random((n, p)) < rng.beta(0.5, 0.5, p)


def repeated(n, p, rng):
    """Return columns that each appear twice, and one that is constant."""
    half = sparse(n, p // 2, rng, loading=0.5, rate=0.15)
    return np.column_stack([half, half, np.zeros(n)])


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


def with_gaps(X, share, rng):
    return np.where(rng.random(X.shape) < share, np.nan, X)


def timed_fit(X, seed):
    """Return the default fit, and its CPU seconds."""
    start = time.process_time()
    machine = BoltzmannMachine(random_state=seed).fit(X)
    return machine, time.process_time() - start


def independent_scores(train, test):
    """Return each row's log-likelihood under independent columns, smoothed by half."""
    chances = (np.nansum(train, axis=0) + 0.5) / (np.isfinite(train).sum(axis=0) + 1)
    return test @ np.log(chances) + (1 - test) @ np.log1p(-chances)


def tables(names=TABLES, seeds=range(3)):
    """Test log-likelihoods, and the same with log Z from a long independent run."""
    for name in names:
        train = data.read(f"density/{name}.train")
        test = data.read(f"density/{name}.test")
        if train is None or test is None:
            continue
        for seed in seeds:
            machine, seconds = timed_fit(train, seed)
            score = machine.score(test)
            long = inference.log_partition(
                machine.model_,
                n_sweeps=10**9 // train.shape[1] ** 2 // 4,
                random_state=99,
            )
            confirmed = score + machine.log_partition().value - long.value
            print(
                f"{name}, seed {seed}: {score:.2f}"
                f" ({confirmed:.2f} +- {long.stderr:.2f}),"
                f" {machine.method_}, l2 = {machine.l2_:.3g}, {seconds:.1f} s"
            )


def sweep(cases=SWEEP, seeds=range(3)):
    """The gain over independent columns on new rows, and the error of sample means."""
    for kind, n, p, share in cases:
        for seed in seeds:
            rng = np.random.default_rng([seed, n, p])
            full, test = np.split(kind(n + N_TEST, p, rng).astype(float), [n])
            train = with_gaps(full, share, rng)
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                machine, seconds = timed_fit(train, seed)
                gains = machine.score_samples(test) - independent_scores(train, test)
                draws = machine.sample(N_DRAWS)
            errors = draws.mean(axis=0) - np.nanmean(train, axis=0)
            print(
                f"{getattr(kind, 'func', kind).__name__} {n} x {p}, {share:.0%} gaps:"
                f" gain {gains.mean():.3f} +- {stats.sem(gains):.3f}, means within"
                f" {np.abs(errors).max():.3f}, {machine.method_},"
                f" l2 = {machine.l2_:.3g}, {seconds:.1f} s, {len(caught)} warnings",
                *(f"\n    {warning.message}" for warning in caught),
                flush=True,
            )


def _common_input(p, weight=0.12, bias=-2.0):
    """Return a model of rare events, with every pair linked."""
    rng = np.random.default_rng(0)
    weights = np.triu(rng.normal(weight, 0.25, (p, p)), 1)
    return BinaryModel(weights + weights.T, np.full(p, bias))


def coverage(n_intervals=2000, chosen=slice(None)):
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
    for asked, truth, n, share in runs[chosen]:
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


def efficiency(n_datasets=30):
    """The variance of ``mcmc`` against the Cramer-Rao bound, on a 7 x 10 grid."""
    truth = datasets.make_grid_model(7, 10, 2, random_state=0)
    result = bias_variance_study(
        truth, ["exact", "mcmc", "pl"], 5000, n_datasets=n_datasets, random_state=0
    )
    print(result.summary.to_string())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tables, sweep, coverage, efficiency)}
    for name in sys.argv[1:] or parts:
        parts[name]()
