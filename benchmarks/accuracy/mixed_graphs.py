"""The false edges, the recall and the intervals of the default mixed network."""

import warnings
from itertools import product

import networkx as nx
import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, ndtr
from sklearn.datasets import load_breast_cancer
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from sklearn_mrf import GaussianMRF, MixedMRF, inference, network

from .. import data
from .mixed_truths import animals, made_up, triangle, truths
from .tables import with_gaps

#: The tables to draw at each number of rows. Short ones differ the most.
TABLES = {100: 25, 500: 12, 2500: 12, 20_000: 4}
PAIR_TABLES = {150: 40, 1500: 40}
N_GROUPS = 40
#: Three columns' kinds and couplings, and a number of rows.
TRIANGLES = {
    "binary chain": (["binary"] * 3, (1, 1, 0), 200),
    "binary triangle": (["binary"] * 3, (1.5, 1.5, 0.5), 1000),
    "ordinal triangle": (["ordinal"] * 3, (2.5, 2, 1), 500),
    "nominal triangle": (["nominal", "binary", "nominal"], (2, 2, 0.8), 1000),
    "moderate triangle": (["binary", "ordinal", "nominal"], (0.6, 0.8, 0.5), 5000),
}
#: How often a tenth of each real table is hidden.
MASKS = {"heart": 8, "autism": 3}


def fitted(truth, X, **design):
    with warnings.catch_warnings(action="ignore"):
        return MixedMRF().fit(truth.frame(X), **design)


def tables_of(truth, n, n_tables):
    """Yield tables of a truth, each with a generator of its own."""
    rows = truth.draw(n * n_tables, np.random.default_rng(n))
    for seed, X in enumerate(np.split(rows, n_tables)):
        yield X.copy(), np.random.default_rng([seed, n])


def false_and_found(truth, change, n, n_tables):
    """Return the mean shares of false edges, of true ones found, and of weak fits."""
    true = truth.adjacency
    shares = []
    for X, rng in tables_of(truth, n, n_tables):
        X, design = change(X, rng)
        field = fitted(truth, X, **design)
        edges = field.adjacency_
        n_right = (edges & true).sum()
        n_false = edges.sum() - n_right
        false = n_false / max(edges.sum(), 1)
        found = n_right / max(true.sum(), 1)
        shares.append([false, found, field.predictor_ is not field.model_])
    return np.mean(shares, axis=0)


def complete(X, rng):
    return X, {}


def gaps(X, rng):
    return with_gaps(X, 0.1, rng), {}


def gaps_at_random(X, rng):
    """Hide half of every third column, mostly where two other columns are high."""
    scores = (X - X.mean(axis=0)) / X.std(axis=0).clip(1e-9)
    for j in range(1, X.shape[1] - 2, 3):
        X[rng.random(len(X)) < expit(scores[:, j - 1] + scores[:, j + 2]), j] = np.nan
    return X, {}


def sampling_weights(X, rng):
    return X, {"sample_weight": np.exp(0.7 * rng.normal(size=len(X)))}


def groups(X, rng):
    """Let three rows in ten copy the first of their group."""
    labels = np.arange(len(X)) % N_GROUPS
    copies = rng.random(len(X)) < 0.3
    X[copies] = X[labels[copies]]
    return X, {"groups": labels}


def report(name, truth, change, tables):
    shares = {n: false_and_found(truth, change, n, k) for n, k in tables.items()}
    cells = [
        "n={}: {:.3f} / {:.2f} / {:.2f}".format(n, *cell) for n, cell in shares.items()
    ]
    print(f"{name}, {change.__name__}:", *cells, sep="  ", flush=True)


def mixed_edges():
    """Share false / share found / share of tables with weak pairs in predictions."""
    for (name, truth), change in product(truths().items(), (complete, gaps)):
        report(name, truth, change, TABLES)


def mixed_designs():
    """The same for a chain, under designs and with gaps that depend on other cells."""
    for change in gaps_at_random, sampling_weights, groups:
        report("chain", truths()["chain"], change, {500: 16, 2500: 8})


def mixed_tails():
    """The share of tables of noise with any edge, if the tails are heavy."""
    truth = truths()["noise"]
    measured = [table is None for table in truth.features]

    def log_normal(X, rng):
        X[:, measured] = np.exp(1.5 * X[:, measured])
        return X, {}

    def students_t(X, rng):
        X[:, measured] /= np.sqrt(rng.chisquare(3, (len(X), 1)))
        return X, {}

    for change in log_normal, students_t:
        report("noise", truth, change, {100: 100, 500: 100})


def curved_relations():
    """Percent false / found on a chain of normals, every other one exponentiated."""
    distances = np.abs(np.subtract.outer(range(9), range(9)))
    true = distances == 1
    root = np.linalg.cholesky(0.7**distances)
    for n, n_tables in {100: 100, 500: 50, 2500: 25, 20_000: 10}.items():
        found = []
        for seed in range(n_tables):
            X = np.random.default_rng([n, seed]).normal(size=(n, 9)) @ root.T
            X[:, 1::2] = np.exp(X[:, 1::2])
            with warnings.catch_warnings(action="ignore"):
                found.append(GaussianMRF().fit(X).adjacency_)
        right = (np.array(found) & true).sum()
        shares = 1 - right / np.sum(found), right / true.sum() / n_tables
        print("n={}: {:.1%} / {:.0%}".format(n, *shares), flush=True)


def skewed_graphs(n_tables=60):
    """Percent false / found where every column is a skewed function of a normal."""
    graphs = {
        "grid": nx.grid_2d_graph(4, 4),
        "chain": nx.path_graph(12),
        "hubs": nx.disjoint_union(nx.star_graph(7), nx.star_graph(7)),
        "random": nx.gnm_random_graph(16, 20, 0),
    }
    margins = stats.norm(), stats.lognorm(1), stats.chi2(1), stats.nbinom(1, 0.2)
    for (name, graph), n in product(graphs.items(), (100, 500)):
        true = nx.to_numpy_array(graph)
        K = np.eye(len(true)) - 0.9 * true / np.linalg.eigvalsh(true)[-1]
        root = np.linalg.cholesky(np.linalg.inv(K))
        root /= np.linalg.norm(root, axis=1, keepdims=True)
        normal = np.random.default_rng(n).normal(size=(n_tables, n, len(K))) @ root.T
        cells = []
        for margin in margins:
            with warnings.catch_warnings(action="ignore"):
                tables = margin.ppf(ndtr(normal))
                found = np.array([GaussianMRF().fit(X).adjacency_ for X in tables])
            false = found[:, true == 0].sum(axis=1) / found.sum(axis=(1, 2)).clip(1)
            shares = false.mean(), found[:, true == 1].mean()
            cells.append("{}: {:.1%} / {:.0%}".format(margin.dist.name, *shares))
        print(f"{name}, n={n}:", *cells, sep="  ", flush=True)


def mixed_group_lasso(n_tables=6):
    """Edges kept / true among them, on normal rows as collinear as breast cancer's."""
    X = load_breast_cancer().data
    truth = GaussianMRF().fit(X)
    tables = [truth.sample(len(X), seed) for seed in range(n_tables)]
    for one in MixedMRF(), MixedMRF("group-lasso"), GaussianMRF(alpha="ebic"):
        with warnings.catch_warnings(action="ignore"):
            real = one.fit(X).adjacency_.sum() // 2
            found = np.array([one.fit(table).adjacency_ for table in tables])
        kept = found.sum() / 2 / n_tables
        true = (found & (truth.precision_ != 0)).sum() / 2 / n_tables
        print(f"{one}: {real} on the real table; {kept:.0f} / {true:.0f}", flush=True)


def mixed_pairs():
    """The coverage of 95% intervals, and the share of absent pairs with p < 0.05."""
    truth = made_up(nx.gnm_random_graph(8, 9, 1), 0.35)
    pairs = np.triu_indices(len(truth.columns), 1)
    true = truth.sizes(truth.draw(50_000, np.random.default_rng(0)))[pairs]
    is_nominal = np.array([kind == "nominal" for kind, _ in truth.columns])
    unsigned = is_nominal[pairs[0]] | is_nominal[pairs[1]]
    for change in complete, gaps, gaps_at_random, sampling_weights, groups:
        for n, n_tables in PAIR_TABLES.items():
            found = []
            for X, rng in tables_of(truth, n, n_tables):
                X, design = change(X, rng)
                with warnings.catch_warnings(action="ignore"):
                    table = fitted(truth, X, **design).summary(truth.frame(X), **design)
                low, high, p = table[["low", "high", "p_value"]].to_numpy().T
                both = [(low <= true) & (true <= high), p < 0.05]
                found.append(np.where(np.isnan(p), np.nan, both))
            covered, rejected = 100 * np.nanmean(found, axis=0)
            cells = [
                f"{name}: {covered[kind & (true != 0)].mean():.1f}"
                f" / {covered[kind & (true == 0)].mean():.1f}"
                f" / {rejected[kind & (true == 0)].mean():.1f}"
                for name, kind in (("signed", ~unsigned), ("nominal", unsigned))
            ]
            print(f"{change.__name__}, n={n}:", *cells, sep="  ", flush=True)


def _report_links(name, kinds, tables, true):
    """Print how the summaries of some tables treat the true sizes that are not NaN."""
    with warnings.catch_warnings(action="ignore"):
        found = [MixedMRF(kinds=kinds).fit(X).summary(X) for X in tables]
    estimates, errors, low, high = (
        np.array([table[column] for table in found])[:, ~np.isnan(true)]
        for column in ("estimate", "std_error", "low", "high")
    )
    true = true[~np.isnan(true)]
    print(
        f"{name}: bias {np.abs(estimates.mean(axis=0) - true).max():.3f}",
        f"spread {estimates.std(axis=0).mean():.3f}",
        f"error {errors.mean():.3f}",
        f"coverage {np.mean((low <= true) & (true <= high)):.1%}",
        sep="  ",
        flush=True,
    )


def mixed_strong_pairs(n_tables=200):
    """The largest bias, spread, standard error and coverage of discrete links."""
    for name, (kinds, couplings, n) in TRIANGLES.items():
        model = triangle(kinds, couplings)
        true = np.full((3, 3), np.nan)
        for edge in network.edge_table(model).query("weight != 0").itertuples():
            true[edge.source, edge.target] = edge.weight
        tables = np.split(
            inference.sample(model, n * n_tables, random_state=0), n_tables
        )
        pairs = np.triu_indices(3, 1)
        _report_links(f"{name}, n={n}", dict(enumerate(kinds)), tables, true[pairs])
    kinds = {0: "nominal", 1: "binary"}
    rows = animals(1000 * n_tables, np.random.default_rng(0))
    true = np.full(10, np.nan)
    true[0] = MixedMRF(kinds=kinds).fit(rows).weights_[0, 1]
    _report_links("nearly separated, n=1000", kinds, np.split(rows, n_tables), true)


def by_regressions(X, n_levels):
    """Return the rows as IterativeImputer fills them, from one-hot columns."""
    blocks = [
        np.where(np.isnan(x), np.nan, x == np.arange(k)) if k else x
        for x, k in zip(np.hsplit(X, len(n_levels)), n_levels, strict=True)
    ]
    filled = IterativeImputer(random_state=0).fit_transform(np.hstack(blocks))
    blocks = np.hsplit(filled, np.maximum(n_levels, 1).cumsum()[:-1])
    best = [b.argmax(axis=1) if b.shape[1] > 1 else b[:, 0] for b in blocks]
    return np.column_stack(best)


def mixed_imputations():
    """The error of hidden measurements, and the share of hidden levels got wrong."""
    for name, n_masks in MASKS.items():
        if (table := data.read(f"mixed/{name}")) is None:
            continue
        levels = data.answers(f"mixed/{name}")["categories"]
        for column, labels in levels.items():
            table[column] = pd.Categorical(table[column], labels).codes
        n_levels = np.array([len(levels.get(column, [])) for column in table])
        X = table.to_numpy(float)
        X /= np.where(n_levels, 1, X.std(axis=0))
        kinds = {j: "nominal" if k else "continuous" for j, k in enumerate(n_levels)}
        errors = []
        for seed in range(n_masks):
            shown = with_gaps(X, 0.1, np.random.default_rng(seed))
            with warnings.catch_warnings(action="ignore"):
                ours = MixedMRF(kinds=kinds).fit_transform(shown)
                both = np.array([ours, by_regressions(shown, n_levels)]) - X
            measured = both[:, np.isnan(shown) & (n_levels == 0)]
            wrong = both[:, np.isnan(shown) & (n_levels > 0)] != 0
            errors.append([np.sqrt((measured**2).mean(axis=1)), wrong.mean(axis=1)])
        figures = np.mean(errors, axis=0).ravel()
        print(name, "{:.4f} ({:.4f})  {:.3f} ({:.3f})".format(*figures), flush=True)
