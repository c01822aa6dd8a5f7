"""The graph search where many discrete columns are nearly alike."""

import warnings

import networkx as nx
import numpy as np

from sklearn_mrf import IsingStructure, MixedMRF, inference

from .binary_hubs import balanced, stars

REPEATS = {100: 60, 400: 40, 2500: 10}
MISSING = 0.1
N_MEASUREMENTS = 2


def on_graph(graph, weight):
    return balanced(weight * np.triu(nx.to_numpy_array(graph)))


def truths():
    grid = nx.grid_2d_graph(6, 6)
    return {
        **{f"6 x 6 grid, {w}": on_graph(grid, w) for w in (1.6, 2, 3, 4)},
        "2 x 15 ladder, 4": on_graph(nx.grid_2d_graph(2, 15), 4),
        "Chain of 30, 9": on_graph(nx.path_graph(30), 9),
        "Random, 3": on_graph(nx.gnm_random_graph(30, 45, seed=0), 3),
        "Hub of 25, 2% flipped": stars(1, 25, 0.02),
    }


def table_of(truth, n, kind, rng):
    """Return some rows in a random order of columns, and their true graph."""
    X = inference.sample(truth, n, random_state=rng).astype(float)
    true = truth.weights.toarray() != 0
    if kind == "mixed":
        parents = rng.choice(len(true), N_MEASUREMENTS)
        X = np.hstack([X, X[:, parents] + rng.normal(size=(n, N_MEASUREMENTS))])
        true = np.pad(true, (0, N_MEASUREMENTS))
        true[parents, np.arange(-N_MEASUREMENTS, 0)] = True
        true |= true.T
    if kind == "gaps":
        X[rng.random(X.shape) < MISSING] = np.nan
    order = rng.permutation(len(true))
    return X[:, order], true[np.ix_(order, order)]


def false_and_found(truth, n, kind):
    shares = []
    for seed in range(REPEATS[n]):
        X, true = table_of(truth, n, kind, np.random.default_rng([n, seed]))
        estimator = MixedMRF() if kind == "mixed" else IsingStructure(calibrate=False)
        with warnings.catch_warnings(action="ignore"):
            found = estimator.fit(X).adjacency_
        false = (found & ~true).sum() / max(found.sum(), 1)
        shares.append((false, found[true].mean()))
    return np.mean(shares, axis=0)


def near_copy_edges(kinds=("binary", "gaps", "mixed")):
    """Percent of the edges that are false / of the true ones that are found."""
    for name, truth in truths().items():
        for kind in kinds:
            shares = (false_and_found(truth, n, kind) for n in REPEATS)
            cells = (f"{100 * a:.1f} / {100 * b:.0f}" for a, b in shares)
            print(name, kind, *cells, sep=" | ", flush=True)
