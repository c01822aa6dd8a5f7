"""Intervals and resamples of plain rows, of sampling weights and of groups."""

import warnings

import numpy as np
from scipy.special import softmax

from sklearn_mrf import (
    BoltzmannMachine,
    GaussianMRF,
    IsingStructure,
    MixedMRF,
    datasets,
    graphs,
    inference,
    network,
)

from .tables import with_gaps

GRID = graphs.grid(3, 3).toarray().astype(float)
#: Each edge's partial correlation, and its weight on the 0/1 scale.
PARTIAL = 0.25
WEIGHT = 1.0
N_ROWS = 1000
N_GROUPS = 25
DESIGNS = ("plain", "weights", "groups")
#: A binary table's rows of one group copy one of so many rows, with this chance.
N_TYPES = 3
COPYING = 0.4


def gaussian_rows(n, rng):
    root = np.linalg.cholesky(np.linalg.inv(np.eye(9) - PARTIAL * GRID))
    return rng.normal(size=(n, 9)) @ root.T


def binary_rows(n, rng):
    states = np.arange(512)[:, None] >> np.arange(9) & 1
    spins = states - 0.5
    chances = softmax(WEIGHT * ((spins @ GRID) * spins).sum(axis=1) / 2)
    return states[rng.choice(512, n, p=chances)].astype(float)


def table(rows, design, rng):
    """Return a table whose population is the truth, and the arguments of its fit."""
    if design == "plain":
        return rows(N_ROWS, rng), {}
    if design == "weights":
        # Rows whose first two columns are high are the likelier to be sampled.
        X = rows(20 * N_ROWS, rng)
        are_high = (X[:, :2] > X.mean()).all(axis=1)
        chances = np.where(are_high, 3, 1) * rng.lognormal(0, 0.5, len(X))
        chances *= N_ROWS / chances.sum()
        sampled = rng.random(len(X)) < chances
        return X[sampled], {"sample_weight": 1 / chances[sampled]}
    groups = rng.integers(N_GROUPS, size=N_ROWS)
    X = rows(N_ROWS, rng)
    if rows is gaussian_rows:
        X = np.sqrt(0.85) * X + np.sqrt(0.15) * rows(N_GROUPS, rng)[groups]
    else:
        types = N_TYPES * groups + rng.integers(N_TYPES, size=N_ROWS)
        copies = rows(N_TYPES * N_GROUPS, rng)[types]
        X = np.where(rng.random((N_ROWS, 1)) < COPYING, copies, X)
    return X, {"groups": groups}


def bootstrap_of_defaults(n_tables=12, n_resamples=100, designs=DESIGNS):
    """The coverage of 95% intervals, and the inclusion of true and absent edges."""
    cases = [
        (GaussianMRF(), gaussian_rows, PARTIAL),
        (IsingStructure(calibrate=False), binary_rows, WEIGHT),
    ]
    is_edge = GRID[np.triu_indices(9, 1)] > 0
    for estimator, rows, truth in cases:
        for design in designs:
            figures = []
            for seed in range(n_tables):
                X, given = table(rows, design, np.random.default_rng(seed))
                edges = network.bootstrap(
                    estimator, X, n_resamples, random_state=seed, verbose=0, **given
                ).edges
                true = edges[is_edge]
                absent = edges[~is_edge]
                covered = (true.low <= truth) & (truth <= true.high)
                excluded = (absent.low > 0) | (absent.high < 0)
                columns = covered, excluded, true.inclusion, absent.inclusion
                figures.append([column.mean() for column in columns])
            print(
                f"{type(estimator).__name__}, {design}: "
                "covered {:.1%}, absent pairs that exclude zero {:.1%}; "
                "inclusion of edges {:.1%}, of absent pairs {:.1%}".format(
                    *np.mean(figures, axis=0)
                )
            )


def stability_of_defaults(n_resamples=100):
    """The CS coefficient of strength, for a grid and for independent columns."""
    for estimator, rows in [
        (GaussianMRF(), gaussian_rows),
        (IsingStructure(), binary_rows),
    ]:
        for design in DESIGNS:
            rng = np.random.default_rng(0)
            X, given = table(rows, design, rng)
            found = [
                network.stability(
                    estimator, cells, n_resamples, random_state=0, verbose=0, **given
                ).cs_coefficient["strength"]
                for cells in (X, rng.permuted(X, axis=0))
            ]
            name = type(estimator).__name__
            print(f"{name}, {design}: grid {found[0]:.2f}, noise {found[1]:.2f}")


def machine_summary_under_designs(n_tables=20):
    """The coverage of `BoltzmannMachine.summary` on the complete graph."""
    for method, gaps in [("exact", 0), ("exact", 0.1), ("pl", 0)]:
        for design in DESIGNS:
            covered = []
            for seed in range(n_tables):
                rng = np.random.default_rng(seed)
                X, given = table(binary_rows, design, rng)
                X = with_gaps(X, gaps, rng)
                with warnings.catch_warnings(action="ignore"):
                    fit = BoltzmannMachine(method).fit(X, **given)
                    found = fit.summary(X, **given).query("source != target")
                truth = WEIGHT * GRID[found.source, found.target]
                covered.append((found.low <= truth) & (truth <= found.high))
            print(f"{method}, gaps {gaps:.0%}, {design}: {np.mean(covered):.1%}")


def bootstrap_of_sizes(n_tables=12, n_resamples=100, methods=("stepwise", "pl")):
    """The coverage of 95% intervals for unsigned edges, and of plain quantiles."""
    kinds = ["nominal", "continuous", "nominal", "ordinal", "nominal", "binary"]
    for method in methods:
        estimator = MixedMRF(method, kinds=dict(enumerate(kinds)))
        covered = []
        for seed in range(n_tables):
            truth = datasets.make_mixed_model(
                graphs.grid(2, 3), kinds, random_state=seed
            )
            X = inference.sample(truth, N_ROWS, dtype=float, random_state=seed)
            result = network.bootstrap(
                estimator, X, n_resamples, random_state=seed, verbose=0
            )
            sizes = network.edge_table(truth).rename(columns={"weight": "truth"})
            edges = result.edges.merge(sizes, how="left").fillna(0)
            plain = np.quantile(result.samples.toarray(), [0.025, 0.975], axis=0)
            columns = [
                edges["truth"] > 0,
                edges["truth"].between(edges["low"], edges["high"]),
                edges["truth"].between(*plain),
            ]
            covered += list(np.transpose(columns)[~edges["signed"]])
        is_edge, *holds = np.transpose(covered)
        for name, chosen in [("edges", is_edge), ("absent pairs", ~is_edge)]:
            ours, plain = np.mean(holds, axis=1, where=chosen)
            print(f"{method}, {chosen.sum()} {name}: {ours:.0%}; quantiles {plain:.0%}")
