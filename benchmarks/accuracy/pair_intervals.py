"""How often the structure learners' 95% intervals hold the true weights.

Each cell is the share of edges covered / the share of absent pairs covered.
"""

import time
import warnings
from itertools import product

import networkx as nx
import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit, softmax
from sklearn.datasets import load_breast_cancer

from sklearn_mrf import BinaryModel, GaussianMRF, IsingStructure, graphs, inference

from . import gaussian_graphs, ising_graphs
from .tables import with_gaps

#: For each number of rows, the least number of edges' intervals in a truth's cell.
#: 400 give a standard error of 1.1%, and the mean of five truths one of 0.5%.
SIZES = {100: 400, 500: 400, 2500: 250, 20_000: 80}
#: The share of a row's variance that comes from its group.
INTRACLASS = 0.1


class Gaussian:
    """A normal population, with its true partial correlations."""

    #: Smaller weights are the rounding errors of absent pairs.
    least_edge = 1e-9

    def __init__(self, precision):
        root = np.sqrt(precision.diagonal())
        self.weights = -precision / np.outer(root, root)
        self._factor = np.linalg.cholesky(np.linalg.inv(precision))
        # The summary is the same under every method, so the fit is the cheapest.
        self.estimator = GaussianMRF(alpha=1e6)

    def draw(self, n, rng):
        return rng.normal(size=(n, len(self._factor))) @ self._factor.T

    def draw_in(self, groups, rng):
        """Return rows of the population that share a part with their group."""
        shared = self.draw(groups.max() + 1, rng)[groups]
        own = self.draw(len(groups), rng)
        return np.sqrt(INTRACLASS) * shared + np.sqrt(1 - INTRACLASS) * own


class Binary:
    """A binary population, with its true log odds ratios."""

    least_edge = 0

    def __init__(self, model):
        self.weights = model.weights.toarray()
        self._model = model
        self.estimator = IsingStructure(fdr=1e-6, calibrate=False)

    def draw(self, n, rng):
        return inference.sample(self._model, n, random_state=rng).astype(float)

    def draw_in(self, groups, rng):
        """Return rows of the population, some of which copy their group's leader."""
        shared = self.draw(groups.max() + 1, rng)[groups]
        copies = rng.random((len(groups), 1)) < np.sqrt(INTRACLASS)
        return np.where(copies, shared, self.draw(len(groups), rng))


class Likert(Gaussian):
    """Five skewed levels of a normal population. The truth is that of many rows."""

    least_edge = 0.05

    def __init__(self, precision):
        super().__init__(precision)
        rows = self.draw(10**6, np.random.default_rng(0))
        self.weights = Gaussian(np.linalg.inv(np.cov(rows.T))).weights

    def draw(self, n, rng):
        scores = super().draw(n, rng) / np.linalg.norm(self._factor, axis=1)
        return np.digitize(scores, [0, 0.7, 1.3, 1.8]).astype(float)


class Skewed(Gaussian):
    """A log-normal population, fitted by its ranks."""

    def __init__(self, precision):
        super().__init__(precision)
        self.estimator.set_params(correlation="rank")

    def draw(self, n, rng):
        return np.exp(super().draw(n, rng))


class Selected(Binary):
    """The rows of a population that have at least ``min_sum`` cells on."""

    def __init__(self, model, min_sum):
        super().__init__(model)
        self.estimator.set_params(min_sum=min_sum)

    def draw(self, n, rng):
        X = super().draw(4 * n, rng)
        return X[X.sum(axis=1) >= self.estimator.min_sum][:n]


def plain(truth, n, rng):
    return truth.draw(n, rng), {}


def gaps(truth, n, rng, share=0.1):
    return with_gaps(truth.draw(n, rng), share, rng), {}


def many_gaps(truth, n, rng):
    return gaps(truth, n, rng, 0.4)


def gaps_by_a_column(truth, n, rng):
    """Missing at random: the first column decides how often the others are."""
    X = truth.draw(n, rng)
    shares = np.where(X[:, :1] > X[:, 0].mean(), 0.2, 0.02)
    X[:, 1:] = with_gaps(X[:, 1:], shares, rng)
    return X, {}


def weights(truth, n, rng):
    return truth.draw(n, rng), {"sample_weight": rng.lognormal(8, 0.6, n)}


def informative_weights(truth, n, rng):
    """Rows far from the centre, or high in sum, are up to five times as likely kept."""
    X = truth.draw(3 * n, rng)
    scores = stats.zscore(X)
    lure = stats.zscore(scores.sum(axis=1)) + stats.zscore((scores**2).sum(axis=1))
    chances = 0.2 + 0.8 * expit(2 * lure)
    kept = np.flatnonzero(rng.random(len(X)) < chances)[:n]
    return X[kept], {"sample_weight": 1 / chances[kept]}


def groups(truth, n, rng, n_groups=40):
    labels = rng.integers(n_groups, size=n)
    return truth.draw_in(labels, rng), {"groups": labels}


def ten_groups(truth, n, rng):
    return groups(truth, n, rng, 10)


def five_groups(truth, n, rng):
    return groups(truth, n, rng, 5)


def unequal_groups(truth, n, rng):
    """Eight groups, of which the largest has ten times the rows of the smallest."""
    sizes = np.geomspace(1, 10, 8)
    labels = rng.choice(len(sizes), n, p=sizes / sizes.sum())
    return truth.draw_in(labels, rng), {"groups": labels}


def survey(truth, n, rng):
    """Gaps, sampling weights and groups at once."""
    X, design = groups(truth, n, rng)
    return with_gaps(X, 0.1, rng), design | {"sample_weight": rng.lognormal(8, 0.6, n)}


def heavy_tails(truth, n, rng):
    """Student's t on 5 degrees of freedom has the normal's partial correlations."""
    return truth.draw(n, rng) / np.sqrt(rng.chisquare(5, (n, 1))), {}


DESIGNS = (plain, gaps, weights, informative_weights)
GROUPINGS = (five_groups, unequal_groups, ten_groups, groups, survey)


def covered(truth, design, n, n_intervals):
    """Return the shares of edges, and of absent pairs, that their intervals cover."""
    true = truth.weights[np.triu_indices(len(truth.weights), 1)]
    is_edge = np.abs(true) > truth.least_edge
    hits = []
    for seed in range(-(-n_intervals // is_edge.sum())):
        X, given = design(truth, n, np.random.default_rng([seed, n, len(true)]))
        with warnings.catch_warnings(action="ignore"):
            truth.estimator.fit(X, **given)
        table = truth.estimator.summary(X, **given)
        inside = (table["low"] <= true) & (true <= table["high"])
        hits.append(inside.astype(float).where(table["low"].notna()))
    hits = np.array(hits)
    # A dense truth has no absent pair.
    with warnings.catch_warnings(action="ignore"):
        return np.nanmean(hits[:, is_edge]), np.nanmean(hits[:, ~is_edge])


def _print_table(truths, designs, sizes):
    """Print a line for each design and truth, and their mean for each design."""

    def print_line(design, name, shares):
        cells = (f"{100 * edges:5.1f} /{100 * rest:5.1f}" for edges, rest in shares)
        print(f"{design.__name__:<21}{name:<16}", *cells, flush=True)

    print(f"{'':<37}", *(f"{f'n = {n}':>12}" for n in sizes))
    for design in designs:
        lines = []
        for name, truth in truths.items():
            lines.append([covered(truth, design, *size) for size in sizes.items()])
            print_line(design, name, lines[-1])
        if len(truths) > 1:
            print_line(design, "mean", np.mean(lines, axis=0))


def gaussian_truths():
    return {name: Gaussian(K) for name, K in gaussian_graphs.truths().items()}


def binary_truths():
    return {name: Binary(model) for name, model in ising_graphs.truths().items()}


def gaussian_pairs(designs=(*DESIGNS, heavy_tails), sizes=SIZES):
    """Partial correlations, on every truth and design."""
    _print_table(gaussian_truths(), designs, sizes)


def binary_pairs(designs=DESIGNS, sizes=SIZES):
    """Log odds ratios, on every truth and design."""
    _print_table(binary_truths(), designs, sizes)


def grouped_pairs(designs=GROUPINGS):
    """Both families, with 12 columns, from five groups up."""
    random = nx.gnm_random_graph(12, 18, seed=0)
    truths = {
        "normal": Gaussian(gaussian_graphs.made_up(nx.grid_2d_graph(3, 4))),
        "binary": Binary(ising_graphs.made_up(graphs.grid(3, 4), 0.5)),
        "binary, 5% on": Binary(ising_graphs.made_up(random, 0.05, (1, 2), 0)),
    }
    for name, truth in truths.items():
        _print_table({name: truth}, designs, {300: 400, 3000: 400})


def large_groups():
    """The five binary truths, in 10 groups of 2000 rows."""
    _print_table(binary_truths(), [ten_groups], {20_000: 160})


def _pair_chances(weight, share_on):
    """Return the chances of the cells 11, 10, 01 and 00 of two like columns."""

    def chances(bias):
        return softmax([2 * bias + weight, bias, bias, 0])

    return chances(brentq(lambda bias: chances(bias)[:2].sum() - share_on, -20, 20))


def _exact_p_values(both, first, second, n, weight):
    """Return Fisher's conditional p-value of a weight, its mid-p form, and Blaker's."""
    law = stats.nchypergeom_fisher
    masses = law.pmf(
        np.arange(min(first, second) + 1), n, first, second, np.exp(weight)
    )
    tails = np.minimum(masses.cumsum(), masses[::-1].cumsum()[::-1])
    blaker = masses[tails <= tails[both] * (1 + 1e-9)].sum()
    return 2 * tails[both], 2 * tails[both] - masses[both], blaker


def rare_pairs(n=100, share_on=0.05):
    """The coverage over all tables of two rare columns, beside exact methods."""
    print("weight  summary  Fisher  mid-p  Blaker  never both on")
    cells = np.array([[1, 1], [1, 0], [0, 1], [0, 0]])
    tables = []
    for both, first, second in product(range(7), range(13), range(13)):
        # A table stands for its mirror image too.
        if first <= second and both + first > 0:
            counts = [both, first, second, n - both - first - second]
            X = np.repeat(cells, counts, axis=0)
            with warnings.catch_warnings(action="ignore"):
                tables.append((counts, IsingStructure().fit(X).summary(X).iloc[0]))
    for weight in (0, 1, 1.5, 2):
        law = stats.multinomial(n, _pair_chances(weight, share_on))
        masses = []
        hits = []
        for counts, row in tables:
            both, first, second, _ = counts
            masses.append(law.pmf(counts) * (1 + (first != second)))
            exact = _exact_p_values(both, both + first, both + second, n, weight)
            holds = row["low"] <= weight <= row["high"]
            hits.append([holds, *np.greater(exact, 0.05), both == 0])
        shares = 100 * np.average(hits, axis=0, weights=masses)
        print(f"{weight:<6}", *(f"{share:7.1f}" for share in shares), flush=True)


def _print_chain(p, flipped, n, n_tables, missing=0, n_groups=0):
    """Print the shares that `near_copy_pairs` lists, for one kind of table."""
    rng = np.random.default_rng([p, n])
    chances = [0.5, *[flipped] * (p - 1)]
    tables = []
    for _ in range(n_tables):
        X = np.logical_xor.accumulate(rng.random((n, p)) < chances, axis=1)
        given = {}
        if n_groups:
            labels = given["groups"] = rng.integers(n_groups, size=n)
            X = np.where(rng.random((n, 1)) < np.sqrt(INTRACLASS), X[labels], X)
        if missing:
            X = with_gaps(X, missing, rng)
        with warnings.catch_warnings(action="ignore"):
            table = IsingStructure().fit(X, **given).summary(X, **given)
        tables.append(table[["p_value", "low", "high"]])
    p_values, low, high = np.transpose(tables)
    first, second = np.triu_indices(p, 1)
    steps = second - first
    links = steps == 1
    weight = -2 * logit(flipped)
    events = [p_values[kind] < 0.05 for kind in (steps == p - 1, ~links, links)]
    events += [((low < weight) & (weight < high))[links], np.isinf(high[links])]
    name = f"{n} x {p}, {flipped:.1%} flipped, {missing:.0%} gaps, {n_groups} groups:"
    print(name, *(f"{event.mean():.1%}" for event in events), flush=True)


def near_copy_pairs(n_tables=1000):
    """Chains in which each item is the last with some cells flipped.

    The shares with p < 0.05 are those of the two ends, all absent pairs, and the links.
    Then come the shares of the links that are covered, and that have no upper limit.
    """
    designs = (3, 0.015, 1000), (3, 0.02, 600), (4, 0.02, 2000), (6, 0.05, 1000)
    for design in (*designs, (12, 0.1, 500), (12, 0.02, 200), (8, 0.005, 1000)):
        _print_chain(*design, n_tables)


def near_copy_gaps(n_tables=1000):
    """The same shares, with missing cells and with groups."""
    for missing in 0.1, 0.3, 0.4:
        _print_chain(3, 0.02, 600, n_tables, missing)
    for design in (3, 0.01, 2000), (3, 0.05, 600), (3, 0.05, 20_000), (4, 0.03, 3000):
        _print_chain(*design, n_tables, 0.4)
    _print_chain(6, 0.05, 1000, n_tables, 0.3)
    for design in (3, 0.02, 600), (3, 0.05, 5000):
        for missing in 0, 0.3:
            _print_chain(*design, n_tables, missing, n_groups=40)


def _evenly_linked(p, weight, share_on):
    """Return a model of one weight on every pair, and about this share of cells on."""
    weights = weight * (1 - np.eye(p))
    return BinaryModel(weights, logit(share_on) - share_on * weights.sum(axis=1))


def dense_truths():
    """Return truths in which every pair is weakly linked, as by a common factor."""
    return {
        "normal": Gaussian(np.linalg.inv(0.3 + 0.7 * np.eye(30))),
        "binary": Binary(_evenly_linked(30, 0.12, 0.5)),
        "binary, 5% on": Binary(_evenly_linked(30, 0.2, 0.05)),
        "binary, 0.5% on": Binary(_evenly_linked(30, 0.2, 0.005)),
    }


def wide_gaussian_truths():
    made_up = gaussian_graphs.made_up
    return {
        "chain": Gaussian(np.eye(200) - 0.4 * graphs.grid(1, 200).toarray()),
        "hubs": Gaussian(made_up(nx.disjoint_union_all([nx.star_graph(9)] * 20))),
        "grid": Gaussian(made_up(nx.grid_2d_graph(14, 14))),
        "random": Gaussian(made_up(nx.gnm_random_graph(200, 300, 0))),
    }


def wide_binary_truths():
    made_up = ising_graphs.made_up
    return {
        "chain": Binary(made_up(graphs.grid(1, 200), 0.5, sizes=(1, 2))),
        "hubs": Binary(made_up(nx.disjoint_union_all([nx.star_graph(9)] * 20), 0.5)),
        "grid": Binary(made_up(graphs.grid(5, 40), 0.5)),
    }


def wide_pairs():
    """About 200 columns, and fewer rows."""
    for truths in (wide_gaussian_truths(), wide_binary_truths()):
        _print_table(truths, [plain], {50: 500, 100: 500})
        _print_table(truths, [gaps, groups], {100: 150})


def other_pairs():
    """Dense truths, Likert items, ranks, selection on the sum, and harder gaps."""
    sizes = {100: 600, 1000: 600}
    _print_table(dense_truths(), [plain], {40: 1000, **sizes})
    precision = list(gaussian_graphs.truths().values())[-1]
    model = next(iter(ising_graphs.truths().values()))
    special = {
        "Likert": Likert(precision),
        "ranks": Skewed(precision),
        "min_sum": Selected(model, model.n_nodes // 2),
    }
    _print_table(special, [plain], sizes)
    usual = {"normal": Gaussian(precision), "binary": Binary(model)}
    _print_table(usual, [gaps_by_a_column, many_gaps], {1000: 300})


def _with_twins(covariance, closeness=(0.95, 0.97, 0.99)):
    """Return the covariance with a noisy copy of each of its first columns."""
    columns = [*range(len(covariance)), *range(len(closeness))]
    wider = covariance[np.ix_(columns, columns)]
    for copy, r in enumerate(closeness, len(covariance)):
        wider[copy, copy] /= r**2
    return wider


def collinear_pairs(n_tables=200):
    """Short tables: the share covered of close pairs, and of other strong edges."""
    lags = np.abs(np.subtract.outer(np.arange(97), np.arange(97)))
    truths = {
        "breast cancer": (np.corrcoef(load_breast_cancer().data.T), (20, 28, 40)),
        "chain": (_with_twins(0.6 ** lags[:27, :27]), (20, 40)),
        "one factor": (_with_twins(0.5 + 0.5 * np.eye(27)), (20, 40)),
        "long chain": (_with_twins(0.6**lags), (50,)),
    }
    rng = np.random.default_rng(0)
    for name, (covariance, sizes) in truths.items():
        truth = Gaussian(np.linalg.inv(covariance))
        root = np.sqrt(covariance.diagonal())
        cells = np.triu_indices(len(root), 1)
        is_close = np.abs(covariance / np.outer(root, root))[cells].round(2) >= 0.95
        weights = truth.weights[cells]
        kinds = {"close": is_close, "strong": ~is_close & (np.abs(weights) > 0.2)}
        for n in sizes:
            covered = []
            for _ in range(n_tables):
                X = truth.draw(n, rng)
                with warnings.catch_warnings(action="ignore"):
                    table = truth.estimator.fit(X).summary(X)
                covered.append((table["low"] <= weights) & (weights <= table["high"]))
            shares = np.mean(covered, axis=0)
            found = (
                f"{kind} {shares[at].mean():.1%}"
                for kind, at in kinds.items()
                if at.any()
            )
            print(f"{name}, {n} x {len(root)}:", *found, flush=True)


def _chain(family, p):
    links = graphs.grid(1, p).toarray()
    if family is GaussianMRF:
        return Gaussian(np.eye(p) - 0.4 * links)
    return Binary(BinaryModel(links, np.full(p, -1.0)))


def pair_times(shapes=((1000, 20), (20_000, 50), (200, 500), (200, 2000))):
    """The CPU seconds of `summary` on a chain, complete and with 10% gaps."""
    for family, (n, p) in product((GaussianMRF, IsingStructure), shapes):
        truth = _chain(family, p)
        seconds = []
        for design in (plain, gaps):
            X, _ = design(truth, n, np.random.default_rng(0))
            with warnings.catch_warnings(action="ignore"):
                truth.estimator.fit(X)
            start = time.process_time()
            truth.estimator.summary(X)
            seconds.append(f"{time.process_time() - start:.2f} s")
        print(f"{family.__name__}, {n} x {p}:", *seconds, flush=True)
