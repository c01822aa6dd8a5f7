"""The survey's inputs. Each is a function of the scale, 1 or 10, and is made once."""

from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.base import clone

import sklearn_mrf as mrf
from sklearn_mrf import datasets, graphs, inference, network, study

from . import data, ordinary

KINDS = ["binary", "ordinal", "nominal", "continuous"]
N_RESAMPLES = 50
GAP_SHARE = 0.1


class AbsentError(Exception):
    """A reference data set is not beside the checkout."""


def hubs(n_nodes):
    return graphs.as_graph(nx.barabasi_albert_graph(n_nodes, 2, seed=0))


def same(value):
    return lambda scale: value


def times(size):
    """Return the input that is a number or a list, times the scale."""
    return lambda scale: size * scale


@cache
def graph(scale):
    return hubs(200 * scale)


@cache
def large_graph(scale):
    return hubs(5000 * scale)


@cache
def dag(scale):
    return nx.DiGraph(graphs.edge_list(large_graph(scale))[:, ::-1].tolist())


@cache
def binary_model(scale):
    return datasets.make_binary_model(graph(scale), d=0.5, random_state=0)


@cache
def mixed_model(scale):
    return datasets.make_mixed_model(
        hubs(40 * scale), KINDS * 10 * scale, random_state=0
    )


@cache
def gaussian_model(scale):
    return datasets.make_gaussian_model(graph(scale), random_state=0)


@cache
def large_binary(scale):
    return datasets.make_binary_model(large_graph(scale), random_state=0)


@cache
def large_potts(scale):
    return datasets.make_potts_model(large_graph(scale), 3, field=1, random_state=0)


@cache
def large_mixed(scale):
    kinds = KINDS * 1250 * scale
    return datasets.make_mixed_model(large_graph(scale), kinds, random_state=0)


@cache
def large_gaussian(scale):
    return datasets.make_gaussian_model(large_graph(scale), random_state=0)


@cache
def bipartite_model(scale):
    return datasets.make_bipartite_model(50 * scale, 30, random_state=0)


def drawn_model(scale):
    return datasets.make_gaussian_model(hubs(20 * scale), random_state=0)


def edge_tables(scale):
    return dict.fromkeys(map(tuple, graphs.edge_list(large_graph(scale))), np.eye(3))


def evidence(scale):
    return dict.fromkeys(range(5000 * scale), 1)


def states_of(model):
    return lambda scale: np.zeros((100, model(scale).n_nodes))


def points(scale):
    return ordinary.slabs(1000 * scale)[0]


def labels(scale):
    return ordinary.slabs(1000 * scale)[1]


def correlation(scale):
    return np.corrcoef(ordinary.autoregressive(1000, 30 * scale, 0.9).T)


def surface(scale):
    return study.pseudo_likelihood_surface(
        np.linspace(-3, 3, 5 * scale), random_state=0
    )


@cache
def binary(scale):
    """Binary rows with hubs; the columns grow."""
    model = datasets.make_binary_model(hubs(10 * scale), d=0.5, random_state=0)
    return inference.sample(model, 1000, random_state=0)


@cache
def mixed(scale):
    """Rows of all four kinds with hubs; the columns grow."""
    kinds = (KINDS * 3 * scale)[: 10 * scale]
    model = datasets.make_mixed_model(hubs(10 * scale), kinds, random_state=0)
    table = pd.DataFrame(inference.sample(model, 1000, random_state=0))
    return table.astype({j: "category" for j in table if kinds[j] == "nominal"})


@cache
def many_levels(scale):
    """Few columns, one of them nominal with 20 levels; the rows grow."""
    table = pd.DataFrame(ordinary.factors(200 * scale, 8))
    shuffled = np.random.default_rng(0).permutation(20)
    table[0] = pd.Categorical(shuffled[pd.qcut(table[0], 20, labels=False)])
    table[1] = 1.0 * (table[1] > 0)
    table[2] = table[2].round().clip(-2, 2)
    return table


@cache
def correlated(scale):
    """A chain with correlations of 0.9; the columns grow."""
    return ordinary.autoregressive(1000, 10 * scale, 0.9)


@cache
def wide(scale):
    """More columns than rows; the columns grow."""
    return ordinary.autoregressive(50, 100 * scale, 0.5)


@cache
def long(scale):
    """A data frame of 20 columns; the rows grow."""
    return pd.DataFrame(ordinary.factors(20_000 * scale, 20)).add_prefix("x")


@cache
def words(scale):
    """Answers in words; the rows grow."""
    return pd.DataFrame(np.where(long(scale) > 0, "yes", "no")[:, :10])


@cache
def real(stem, n_rows):
    """Return the input that is the first ``n_rows`` of a data set, times the scale."""

    @cache
    def first_rows(scale):
        if (table := data.read(stem)) is None:
            raise AbsentError(stem)
        return table[: n_rows * scale]

    return first_rows


@cache
def gaps(rows):
    """Return the same input with a tenth of its cells hidden."""

    @cache
    def with_gaps(scale):
        table = pd.DataFrame(rows(scale))
        return table.mask(np.random.default_rng(0).random(table.shape) < GAP_SHARE)

    return with_gaps


def head(rows, n_rows=100):
    return lambda scale: rows(scale)[:n_rows]


def half(rows, first):
    return lambda scale: rows(scale)[first::2]


def classes(rows):
    return lambda scale: np.arange(len(rows(scale))) % 2


@cache
def fitted(estimator, *inputs):
    """Return the input that is a copy of the estimator, fitted to other inputs."""
    return cache(lambda scale: clone(estimator).fit(*(each(scale) for each in inputs)))


@cache
def bootstrapped(scale):
    X = ordinary.factors(500, 5 * scale)
    return network.bootstrap(
        mrf.GaussianMRF(), X, N_RESAMPLES, random_state=0, verbose=0
    )


@cache
def compared(scale):
    halves = np.split(ordinary.factors(1000, 5 * scale), 2)
    return network.compare(
        mrf.GaussianMRF(), *halves, N_RESAMPLES, random_state=0, verbose=0
    )


@cache
def thinned(scale):
    X = ordinary.factors(500, 8)
    return network.stability(
        mrf.GaussianMRF(), X, N_RESAMPLES * scale, random_state=0, verbose=0
    )


@cache
def studied(scale):
    truth = datasets.make_grid_model(3, 3, random_state=0)
    return mrf.bias_variance_study(
        truth, ["pl"], [500, 1000], n_datasets=5 * scale, random_state=0
    )
