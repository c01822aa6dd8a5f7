"""The bootstrap's intervals for centrality, and its tests of differences."""

import warnings
from zlib import crc32

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from sklearn.base import clone

from sklearn_mrf import (
    BinaryModel,
    BoltzmannMachine,
    GaussianModel,
    GaussianMRF,
    IsingStructure,
    MixedMRF,
    datasets,
    inference,
    network,
)

#: The weights of edges between nodes one and two steps apart on a ring, and across it.
STRONG = (0.25, -0.15, 0.1)
#: An Ising weight of this many times a partial correlation is about as easy to find.
ISING_SCALE = 4


def ring(n_nodes, weights):
    """Return weights under which all nodes are alike, and so are many edges."""
    steps = np.abs(np.subtract.outer(range(n_nodes), range(n_nodes)))
    steps = np.minimum(steps, n_nodes - steps)
    return np.select([steps == 1, steps == 2, steps == n_nodes // 2], weights)


def faint(n_nodes, size):
    """Return a ring, with an edge of one standard error on every other pair."""
    signs = np.random.default_rng(n_nodes).choice([-1, 1], n_nodes)
    steps = np.abs(np.subtract.outer(range(n_nodes), range(n_nodes)))
    steps = np.minimum(steps, n_nodes - steps)
    return np.select([steps == 1, steps > 1], [STRONG[0], size * signs[steps]])


def lopsided(n_nodes, size):
    """Return equal strengths: of many weak edges at even nodes, and one at odd ones."""
    weights = ring(n_nodes, (0.2, 0, 0))
    half = n_nodes // 2
    weights[::2, ::2] = size * (np.eye(half) - 1)
    weights[1::2, 1::2] = size * (half - 1) * np.roll(np.eye(half), half // 2, axis=1)
    return weights


def hub(n_nodes, size):
    """Return a plain ring, one of whose nodes has a faint edge to every other."""
    weights = ring(n_nodes, (STRONG[0], 0, 0))
    weights[0, 2:-1] = weights[2:-1, 0] = size
    return weights


def scattered(n_nodes, degree, sizes, seed):
    """Return random edges of uniform sizes, a third of which are negative."""
    rng = np.random.default_rng(seed)
    shape = n_nodes, n_nodes
    weights = np.triu(rng.random(shape) < degree / (n_nodes - 1), 1)
    weights = weights * rng.uniform(*sizes, shape) * rng.choice([-1, 1, 1], shape)
    return weights + weights.T


def gaussian(weights):
    return GaussianModel(np.eye(len(weights)) - weights)


def ising(weights, rarest=0):
    """Return items that are on half the time, less a bias of up to ``rarest``."""
    W = ISING_SCALE * weights
    return BinaryModel(W, -W.sum(axis=1) / 2 - np.linspace(0, rarest, len(W)))


MIXED = datasets.make_mixed_model(
    [(node, (node + 1) % 8) for node in range(8)],
    ["nominal", "continuous", "binary", "continuous"] * 2,
    random_state=1,
)
NOMINAL = {0: "nominal", 4: "nominal"}
EXACT = GaussianMRF("exact")
#: An estimator, the truth, the rows of a table, and the number of tables.
CASES = {
    "Gaussian, ring, 2000 rows": (GaussianMRF(), gaussian(ring(20, STRONG)), 2000, 30),
    "Gaussian, ring": (GaussianMRF(), gaussian(ring(20, STRONG)), 500, 30),
    "Gaussian, faint": (GaussianMRF(), gaussian(faint(20, 0.045)), 500, 30),
    "Gaussian, lopsided": (GaussianMRF(), gaussian(lopsided(20, 0.04)), 500, 30),
    "Gaussian, lopsided, 2000 rows": (
        GaussianMRF(),
        gaussian(lopsided(20, 0.04)),
        2000,
        30,
    ),
    "Gaussian, hub": (GaussianMRF(), gaussian(hub(20, 0.06)), 500, 30),
    "EBIC, ring": (GaussianMRF(alpha="ebic"), gaussian(ring(20, STRONG)), 500, 30),
    "exact, ring": (EXACT, gaussian(ring(20, STRONG)), 500, 30),
    "exact, faint": (EXACT, gaussian(faint(20, 0.045)), 500, 30),
    "exact, lopsided": (EXACT, gaussian(lopsided(20, 0.04)), 500, 30),
    "Ising, ring": (IsingStructure(), ising(ring(10, STRONG)), 1000, 15),
    "Ising, faint": (IsingStructure(), ising(faint(12, 0.04)), 1000, 15),
    "Boltzmann, ring": (BoltzmannMachine(), ising(ring(10, STRONG)), 1000, 15),
    "mixed": (MixedMRF(kinds=NOMINAL), MIXED, 500, 15),
    "mixed, pl": (MixedMRF("pl", kinds=NOMINAL), MIXED, 500, 15),
}


def false_rejections(result, of, true_value):
    """Return the share of significant tests, among pairs that are truly equal."""
    tests = result.differences(of).dropna()
    first, second = (
        np.array([true_value(item) for item in tests[side]])
        for side in ("first", "second")
    )
    return tests["significant"][np.isclose(first, second)].mean()


def one_table(estimator, truth, n_rows, n_resamples, seed):
    """Return a column a measure: coverage, width and share of false rejections."""
    halves = np.arange(truth.n_nodes) < truth.n_nodes // 2
    true = network.centrality(truth, communities=halves)
    X = inference.sample(truth, n_rows, random_state=seed)
    result = network.bootstrap(
        estimator, X, n_resamples, communities=halves, random_state=seed, verbose=0
    )
    figures = {}
    for measure, found in result.centrality.groupby("measure", sort=False):
        values = true[measure].to_numpy()
        covered = (found["low"] <= values) & (values <= found["high"])
        rejected = false_rejections(result, measure, values.__getitem__)
        width = (found["high"] - found["low"]).mean()
        coverage = covered[found["low"].notna()].mean()
        figures[measure] = 100 * coverage, width, 100 * rejected
    graph = network.to_networkx(truth)

    def weight(edge):
        return graph.get_edge_data(*edge, {"weight": 0})["weight"]

    figures["edges"] = np.nan, np.nan, 100 * false_rejections(result, "edges", weight)
    return pd.DataFrame(figures, ["% covered", "width", "% false rejections"])


def centrality_intervals(n_resamples=100, cases=CASES):
    """The coverage of 95% intervals, and the size of tests at 5%."""
    for name, (*case, n_tables) in cases.items():
        seeds = crc32(name.encode()) // 2 + np.arange(n_tables)
        with warnings.catch_warnings(action="ignore"):
            tables = [one_table(*case, n_resamples, int(seed)) for seed in seeds]
        means = pd.concat(tables).groupby(level=0).mean()
        print(name, means.T.round(4), sep="\n")


#: A truth for IsingStructure, and the rows of a table.
CLOSENESS_CASES = {
    "scattered": (ising(scattered(12, 3.5, (0.05, 0.3), 1)), 800),
    "faint": (ising(faint(14, 0.035)), 1000),
    "rare items": (ising(scattered(10, 4, (0.1, 0.35), 2), rarest=1.5), 1500),
    "two parts": (ising(block_diag(*(ring(n, (0.3, 0, 0)) for n in (8, 5)))), 800),
}
#: The rows whose fit gives the true predictability, to about 0.003.
POPULATION = 100_000
#: An estimator, the truth, and the number of tables of each size.
PREDICTABILITY_CASES = {
    "Gaussian, scattered": (
        GaussianMRF(),
        gaussian(scattered(12, 2.5, (0.1, 0.35), 3)),
        10,
    ),
    "Gaussian, faint": (GaussianMRF(), gaussian(faint(16, 0.05)), 10),
    "Ising, ring": (IsingStructure(), ising(ring(10, STRONG)), 10),
    "Ising, rare items": (IsingStructure(), CLOSENESS_CASES["rare items"][0], 10),
    "mixed": (MixedMRF(kinds=NOMINAL), MIXED, 4),
}


def report_coverage(name, estimator, truth, measure, true, n_rows, seeds, n_resamples):
    """Print how often a measure's intervals hold its ``true`` values."""
    tables = []
    for number, seed in enumerate(seeds):
        X = inference.sample(truth, n_rows, random_state=seed)
        options = {"measures": measure, "random_state": number, "verbose": 0}
        with warnings.catch_warnings(action="ignore"):
            result = network.bootstrap(estimator, X, n_resamples, **options)
        tables.append(result.centrality.assign(true=true, table=number))
    found = pd.concat(tables, ignore_index=True).dropna()
    # Nodes of one table miss together, so the error goes by the tables.
    covered = found["true"].between(found["low"], found["high"])
    error = covered.groupby(found["table"]).mean().sem()
    print(
        f"{name}, {n_rows} rows: {covered.mean():.1%} covered (error {error:.1%}),"
        f" {(found['high'] < found['true']).mean():.1%} too low,"
        f" width {(found['high'] - found['low']).mean():.3f}"
    )


def closeness_intervals(n_tables=30, n_resamples=40):
    """The coverage of 95% intervals for closeness in Ising networks."""
    for name, (truth, n_rows) in CLOSENESS_CASES.items():
        true = network.centrality(truth)["closeness"].to_numpy()
        sizes = n_rows, range(5000, 5000 + n_tables), n_resamples
        report_coverage(name, IsingStructure(), truth, "closeness", true, *sizes)


def true_predictability(estimator, truth):
    """Return each node's R^2 or normalized accuracy in the population."""
    X = inference.sample(truth, POPULATION, random_state=0)
    table = network.predictability(clone(estimator).fit(X), X)
    return table.drop(columns="accuracy", errors="ignore").sum(axis=1).to_numpy()


def predictability_intervals(n_resamples=40, cases=PREDICTABILITY_CASES):
    """The coverage of 95% intervals for predictability."""
    for name, (estimator, truth, n_tables) in cases.items():
        true = true_predictability(estimator, truth)
        for n_rows in 200, 1000:
            first = 7000 + n_rows
            sizes = n_rows, range(first, first + n_tables), n_resamples
            report_coverage(name, estimator, truth, "predictability", true, *sizes)
