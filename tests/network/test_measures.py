"""Centrality, bridges, communities and predictability of one network."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_mrf import (
    BinaryModel,
    BoltzmannMachine,
    GaussianModel,
    GaussianMRF,
    IsingStructure,
    RestrictedBoltzmannMachine,
    inference,
    network,
)

from ..helpers import continuous_reference, random_model, read_json, with_gaps

PATH = BinaryModel.from_edges(
    [(0, 1), (1, 2), (2, 3)], [2, -1, 0.5], np.zeros(4), names="abcd"
)
WALK = np.random.default_rng(0).normal(size=(300, 4)).cumsum(axis=1)
COUNTS = np.random.default_rng(1).integers(0, 4, len(WALK))


def star_and_pair():
    K = np.eye(7)
    K[0, 1:5] = K[1:5, 0] = K[5, 6] = K[6, 5] = -0.4
    return K


def test_closeness_is_within_the_largest_component():
    table = network.centrality(GaussianModel(star_and_pair()))
    assert_allclose(table["closeness"], [1 / 10, *[1 / 17.5] * 4, np.nan, np.nan])
    assert table["betweenness"].tolist() == [12, 0, 0, 0, 0, 0, 0]


def test_components_that_tie_all_have_a_closeness_and_lone_nodes_none():
    pairs = BinaryModel.from_edges([(0, 1), (3, 4)], [2, 3], np.zeros(5))
    assert_allclose(network.centrality(pairs)["closeness"], [2, 2, np.nan, 3, 3])
    assert network.centrality(GaussianModel(np.eye(3)))["closeness"].isna().all()


def test_bridges_and_communities_of_bfi():
    X, _ = continuous_reference("bfi")
    expected = read_json("groups/bfi_groups.json")["bridge"]
    lasso = GaussianMRF(alpha="ebic").fit(X)
    table = network.centrality(lasso, communities=expected["communities"])
    for name in ("strength", "expected_influence"):
        assert_allclose(table[f"bridge_{name}"], expected[name], atol=5e-3)
    for fit in (lasso, GaussianMRF().fit(X)):
        assert network.communities(fit).tolist() == list(np.arange(25) // 5)


@pytest.mark.parametrize(
    "communities",
    [
        [7, 7, "7", "7"],
        {"d": (1, 2), "c": (1, 2), "b": (0,), "a": (0,)},
        pd.Series([1, 0, 1, 0], list("dacb")),
        pd.Categorical(list("xxyy")),
        {"mood": ["b", "a"], "sleep": {"c", "d"}},
        [{"c", "d"}, {"a", "b"}],
    ],
)
def test_forms_of_communities(communities):
    table = network.centrality(PATH, communities=communities)
    assert table["bridge_strength"].tolist() == [0, 1, 1, 0]
    assert table["bridge_expected_influence"].tolist() == [0, -1, -1, 0]


@pytest.mark.parametrize(
    ("communities", "message"),
    [
        (None, "needs communities"),
        ({"a": 0, "b": 0, "d": 1}, "no label for the node 'c'"),
        ([0, 0, np.nan, 1], "no label for the node 'c'"),
        ({"a": 0, "b": 0, "C": 1, "d": 1}, "has 'C'.*lacks 'c'"),
        ({0: ["a", "b"], 1: ["b", "c", "d"]}, "'b' twice"),
        ([0, 1], "each of the 4 nodes"),
    ],
)
def test_faulty_communities(communities, message):
    with pytest.raises(ValueError, match=message):
        network.centrality(PATH, "bridge_strength", communities=communities)


def test_measures_of_the_users_own():
    measures = [nx.degree, lambda g: {"b": 5}, lambda g: range(len(g)), "strength"]
    table = network.centrality(PATH, measures)
    assert list(table) == ["degree", "custom", "custom_2", "strength"]
    assert_allclose(table.T[:3], [[1, 2, 2, 1], [np.nan, 5, np.nan, np.nan], range(4)])
    assert list(network.centrality(PATH, {"k": nx.degree})) == ["k"]
    with pytest.raises(TypeError, match="'density' must be a dict"):
        network.centrality(PATH, nx.density)


def test_planted_blocks_with_signs_and_an_isolated_node():
    rng = np.random.default_rng(0)
    blocks = np.repeat([0, 1, 2, 3], [9, 7, 5, 1])
    chances = np.where(blocks[:, None] == blocks, 0.8, 0.06)
    W = np.triu(rng.random(chances.shape) < chances, 1) * rng.choice([-1, 1], (22, 22))
    W[:, -1] = 0
    found = network.communities(BinaryModel(W + W.T, np.zeros(22)))
    assert found.tolist() == blocks.tolist()
    assert network.communities(GaussianModel(np.eye(3))).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "W", [nx.to_numpy_array(nx.cycle_graph(12)), random_model(0, 12).weights.toarray()]
)
def test_communities_do_not_depend_on_the_order_of_the_columns(W):
    names = np.array(list("abcdefghijkl"))
    rng = np.random.default_rng(0)
    first, second = (
        network.communities(BinaryModel(W[k][:, k], np.zeros(12), names=names[k]))
        for k in (rng.permutation(12), rng.permutation(12))
    )
    assert first.to_dict() == second.to_dict()
    assert first.nunique() > 1
    model = BinaryModel(W, np.zeros(12))
    assert network.communities(model, resolution=5).nunique() > first.nunique()


def scores_of(regression, X, weights=None):
    """Return the score of each column's regression on the others."""
    tasks = [(np.delete(X, j, axis=1), X[:, j], weights) for j in range(X.shape[1])]
    return [regression.fit(*task).score(*task) for task in tasks]


@pytest.mark.parametrize("weights", [None, COUNTS, COUNTS * 0.3])
def test_r2_is_that_of_least_squares(weights):
    fit = GaussianMRF("exact").fit(WALK, sample_weight=weights)
    table = network.predictability(fit, WALK, sample_weight=weights)
    assert list(table) == ["r2"]
    assert_allclose(table["r2"], scores_of(LinearRegression(), WALK, weights))


def test_r2_of_ranks_through_a_pipeline():
    X = pd.DataFrame(np.exp(WALK), columns=list("abcd"))
    fit = make_pipeline(StandardScaler(), GaussianMRF("exact", correlation="rank"))
    table = network.predictability(fit.fit(X), X)
    scores = stats.norm.ppf(stats.rankdata(WALK, axis=0) / (len(X) + 1))
    assert list(table.index) == list("abcd")
    assert_allclose(table["r2"], scores_of(LinearRegression(), scores))


@pytest.mark.filterwarnings("ignore:Column")
def test_a_node_is_scored_where_it_is_seen_given_what_else_is():
    X = with_gaps(np.c_[WALK[:60], np.full(60, 0.1)], 0.2)
    fit = GaussianMRF("exact").fit(X)
    S = fit.covariance_
    errors = []
    for row in X[~np.isnan(X[:, 0])] - fit.location_:
        seen = np.flatnonzero(~np.isnan(row))[1:]
        errors.append(
            row[0] - S[0, seen] @ np.linalg.solve(S[seen][:, seen], row[seen])
        )
    r2 = network.predictability(fit, X)["r2"]
    assert r2[0] == pytest.approx(1 - np.mean(np.square(errors)) / np.nanvar(X[:, 0]))
    assert np.isnan(r2[4])


def test_accuracy_is_that_of_logistic_regression_in_any_coding():
    X = inference.sample(random_model(0, 4, 1, scale=3), 2000, random_state=0)
    table = network.predictability(BoltzmannMachine("exact", l2=0).fit(X), X)
    accuracy = np.array(scores_of(LogisticRegression(C=1e6), X))
    guess = np.maximum(X.mean(axis=0), 1 - X.mean(axis=0))
    assert_allclose(table["accuracy"], accuracy, atol=0.005)
    normalized = (table["accuracy"] - guess) / (1 - guess)
    assert_allclose(table["normalized_accuracy"], normalized, atol=1e-12)

    numbers = pd.DataFrame(with_gaps(np.c_[X, np.ones(len(X))][:300], 0.1))
    words = numbers.map({0: "no", 1: "yes"}.get)
    found, expected = (
        network.predictability(IsingStructure().fit(one), one)
        for one in (words, numbers)
    )
    assert_frame_equal(found, expected)
    assert_allclose(found.loc[4], [1, np.nan])


def test_predictability_needs_conditionals():
    X = WALK > 0
    for fit in (PATH, RestrictedBoltzmannMachine(2, n_iter=1).fit(X)):
        with pytest.raises(TypeError, match="needs a fitted estimator"):
            network.predictability(fit, X)
    with pytest.raises(ValueError, match=r"call network\.predictability"):
        network.centrality(PATH, "predictability")
