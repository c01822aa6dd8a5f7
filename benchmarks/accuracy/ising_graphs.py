"""How many of IsingStructure's edges are false, and how many true ones it finds."""

import warnings

import networkx as nx
import numpy as np
from sklearn.model_selection import KFold

from sklearn_mrf import BinaryModel, BoltzmannMachine, IsingStructure, graphs, inference

from .. import data
from .tables import with_gaps

#: The tables drawn for each number of rows.
REPEATS = {100: 1000, 500: 40, 1000: 20, 2500: 30, 5000: 8, 20000: 3}
RECIPES = {"default": {}, "IsingFit": {"alpha": "ebic"}}


def _ability():
    """Return the exact fit of `ability` on its pairs of weight above 0.35 in size."""
    table = data.read("binary/ability")
    if table is None:
        return None
    rows = table.dropna().to_numpy()
    dense = BoltzmannMachine("exact").fit(rows)
    strong = np.abs(dense.weights_) > 0.35
    return BoltzmannMachine("exact", graph=strong).fit(rows).model_


def made_up(graph, share_on, sizes=(0.6, 1.4), negative=0.2):
    """Return a model with weights of these sizes, and about this share of cells on."""
    rng = np.random.default_rng(0)
    upper = np.triu(graphs.as_graph(graph).toarray())
    signs = np.where(rng.random(upper.shape) < negative, -1, 1)
    weights = upper * signs * rng.uniform(*sizes, upper.shape)
    weights += weights.T
    log_odds = np.log(share_on / (1 - share_on))
    biases = log_odds - share_on * weights.sum(axis=1)
    for _ in range(50):
        means = inference.marginals(BinaryModel(weights, biases)).nodes
        biases += 0.3 * (log_odds - np.log(means / (1 - means)))
    return BinaryModel(weights, biases)


def truths():
    """Return the models by name. `ability` needs its data."""
    random = nx.gnm_random_graph(30, 45, seed=0)
    models = {
        "ability": _ability(),
        "hubs": made_up(nx.disjoint_union_all([nx.star_graph(9)] * 3), 0.5),
        "grid": made_up(graphs.grid(5, 5), 0.5),
        "random": made_up(random, 0.5),
        "random, 5% on": made_up(random, 0.05, sizes=(1, 2), negative=0),
    }
    return {name: model for name, model in models.items() if model is not None}


def false_and_found(truth, n, missing, options, repeats):
    """Return the mean share of edges that are false, and of true edges found."""
    true = truth.weights.toarray() != 0
    shares = []
    for seed in range(repeats):
        rng = np.random.default_rng([n, seed])
        X = with_gaps(inference.sample(truth, n, random_state=rng), missing, rng)
        estimator = IsingStructure(calibrate=False, random_state=0, **options)
        with warnings.catch_warnings():
            # Small tables have empty graphs, and pairs that no row speaks to.
            warnings.simplefilter("ignore")
            found = estimator.fit(X).adjacency_
        false = (found & ~true).sum() / max(found.sum(), 1)
        shares.append((false, found[true].mean()))
    return np.mean(shares, axis=0)


def ising_edges(recipes=tuple(RECIPES), repeats=REPEATS):
    """The share of edges that are false / the share of true edges that are found."""
    print(f"{'truth':<15}{'gaps':<6}{'recipe':<10}", *(f"{n:>9}" for n in repeats))
    for name, truth in truths().items():
        for missing in (0, 0.1):
            for recipe in recipes:
                cells = [
                    false_and_found(truth, n, missing, RECIPES[recipe], count)
                    for n, count in repeats.items()
                ]
                shares = (f"{false:.3f}/{found:.2f}" for false, found in cells)
                print(f"{name:<15}{missing:<6.0%}{recipe:<10}", *shares, flush=True)


def ising_held_out():
    """On `ability`, in five folds: the log-likelihood, and the error of imputation."""
    table = data.read("binary/ability")
    if table is None:
        return
    X = table.dropna(how="all").to_numpy()
    hidden = with_gaps(X, 0.2, np.random.default_rng(0))
    for recipe, options in RECIPES.items():
        scores = np.empty(len(X))
        filled = np.empty(X.shape)
        for train, test in KFold(shuffle=True, random_state=0).split(X):
            fit = IsingStructure(random_state=0, **options).fit(X[train])
            scores[test] = fit.score_samples(X[test])
            filled[test] = fit.transform(hidden[test])
        error = np.nanmean((filled - X)[np.isnan(hidden)] ** 2)
        print(f"{recipe}: log-likelihood {scores.mean():.3f}, Brier score {error:.4f}")
