"""The coverage of 95% intervals for a pair whose table has few cases in a cell."""

import warnings
from zlib import crc32

import numpy as np

from sklearn_mrf import (
    BinaryModel,
    BoltzmannMachine,
    IsingStructure,
    MixedMRF,
    inference,
    network,
)

#: The weight of a chain's first pair, the biases of its two items, and the rows.
CHAINS = [
    (-3, (-0.7, -1.2), 200),
    (-3, (-0.7, -1.2), 800),
    (-4.5, (-0.7, -1.2), 400),
    (-6, (-0.7, -1.2), 400),
    (-8, (-0.7, -1.2), 400),
    (-4, (-2, -2.3), 300),
    (5, (-6, -1.2), 500),
]
MEASURES = ["strength", "expected_influence"]
#: The shares of two columns' levels, and their kinds.
MARGINS = {
    "binary": ([0.92, 0.08], [0.93, 0.07], {}),
    "ordinal, binary": ([0.88, 0.08, 0.04], [0.93, 0.07], {0: "ordinal"}),
    "nominal, binary": ([0.86, 0.07, 0.07], [0.92, 0.08], {0: "nominal"}),
    "nominal": ([0.86, 0.07, 0.07], [0.86, 0.07, 0.07], {0: "nominal", 1: "nominal"}),
}
#: Their rare levels meet this share as often as independent ones would.
MEETING = 0.02
POPULATION = 10**6


def holds(row, truth):
    return row["low"] <= truth <= row["high"]


def one_table(estimator, truth, n_rows, n_resamples, seed):
    """Return if the cell is empty, and if summary, edge and each measure cover."""
    X = inference.sample(truth, n_rows, random_state=seed)
    weight = truth.weights[0, 1]
    fit = estimator.fit(X)
    result = network.bootstrap(
        fit, X, n_resamples, measures=MEASURES, random_state=seed, verbose=0
    )
    strength, influence = result.centrality.query("node == 0").to_dict("records")
    return [
        len(np.unique(X[:, :2], axis=0)) < 4,
        holds(fit.summary(X).iloc[0], weight),
        holds(result.edges.iloc[0], weight),
        holds(strength, abs(weight)),
        holds(influence, weight),
    ]


def thin_cells(n_tables=100, n_resamples=60):
    """Empty cells, then the coverage of summary, edge, strength and influence."""
    for weight, biases, n_rows in CHAINS:
        upper = np.diag([weight, 1.0, 1.0], 1)
        truth = BinaryModel(upper + upper.T, np.array([*biases, -1, -0.5]))
        first = crc32(repr((weight, n_rows)).encode()) // 2
        for estimator in IsingStructure(), BoltzmannMachine():
            with warnings.catch_warnings(action="ignore"):
                figures = [
                    one_table(estimator, truth, n_rows, n_resamples, first + k)
                    for k in range(n_tables)
                ]
            shares = " ".join(f"{share:.0%}" for share in np.mean(figures, axis=0))
            print(f"{estimator}, {weight}, {biases}, {n_rows}: {shares}", flush=True)


def exclusive_levels(first, second, n_rows, rng):
    """Return two discrete columns whose rare levels seldom meet, and a measurement."""
    cells = np.outer(first, second)
    cells[1:, 1:] *= MEETING
    drawn = rng.choice(cells.size, n_rows, p=cells.ravel() / cells.sum())
    a, b = np.divmod(drawn, len(second))
    return np.column_stack([a, b, rng.normal(size=n_rows) + 0.5 * (b > 0)])


def mixed_thin_cells(n_tables=300, sizes=(150, 300, 500, 1000)):
    """The coverage of the mixed summary, for each number of rows."""
    rng = np.random.default_rng(0)
    for name, (*margins, kinds) in MARGINS.items():
        estimator = MixedMRF(kinds=kinds)
        whole = estimator.fit(exclusive_levels(*margins, POPULATION, rng))
        truth = network.edge_table(whole)["weight"][0]
        shares = []
        for n_rows in sizes:
            tables = (exclusive_levels(*margins, n_rows, rng) for _ in range(n_tables))
            with warnings.catch_warnings(action="ignore"):
                rows = [estimator.fit(X).summary(X).iloc[0] for X in tables]
            shares.append(f"{np.mean([holds(row, truth) for row in rows]):.1%}")
        print(f"{name}, {truth:.2f}:", *shares, flush=True)
