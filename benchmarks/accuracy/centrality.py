"""The bootstrap's intervals for centrality, and its tests of differences."""

import warnings

import numpy as np
import pandas as pd

from sklearn_mrf import (
    BinaryModel,
    GaussianModel,
    GaussianMRF,
    IsingStructure,
    inference,
    network,
)

#: The weights of edges between nodes one and two steps apart on a ring, and across it.
STRONG = (0.25, -0.15, 0.1)
#: The last two are too weak to be found in most tables of 500 rows.
WEAK = (0.25, -0.1, 0.06)
#: An Ising weight of this many times a partial correlation is about as easy to find.
ISING_SCALE = 4


def ring(n_nodes, weights):
    """Return weights under which all nodes are alike, and so are many edges."""
    steps = np.abs(np.subtract.outer(range(n_nodes), range(n_nodes)))
    steps = np.minimum(steps, n_nodes - steps)
    return np.select([steps == 1, steps == 2, steps == n_nodes // 2], weights)


def gaussian(n_nodes, weights):
    return GaussianMRF(), GaussianModel(np.eye(n_nodes) - ring(n_nodes, weights))


def ising(n_nodes, weights):
    W = ISING_SCALE * ring(n_nodes, weights)
    return IsingStructure(), BinaryModel(W, -W.sum(axis=1) / 2)


#: An estimator, the truth, the rows of a table, and the number of tables.
CASES = {
    "Gaussian, 20 nodes, 2000 rows": (*gaussian(20, STRONG), 2000, 30),
    "Gaussian, 20 nodes, 500 rows": (*gaussian(20, STRONG), 500, 30),
    "Gaussian, 20 nodes, 500 rows, weak edges": (*gaussian(20, WEAK), 500, 30),
    "Ising, 10 nodes, 1000 rows": (*ising(10, STRONG), 1000, 15),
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
    """Return a column a measure: its coverage, and the share of false rejections."""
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
        figures[measure] = covered[found["low"].notna()].mean(), rejected
    graph = network.to_networkx(truth)

    def weight(edge):
        return graph.get_edge_data(*edge, {"weight": 0})["weight"]

    figures["edges"] = np.nan, false_rejections(result, "edges", weight)
    return pd.DataFrame(figures, ["covered", "false rejections"])


def centrality_intervals(n_resamples=200):
    """The coverage of 95% intervals, and the size of tests at 5%, by default fits."""
    for name, (*case, n_tables) in CASES.items():
        with warnings.catch_warnings(action="ignore"):
            tables = [one_table(*case, n_resamples, seed) for seed in range(n_tables)]
        means = pd.concat(tables).groupby(level=0).mean()
        print(name, (100 * means.T).round(1), sep="\n")
