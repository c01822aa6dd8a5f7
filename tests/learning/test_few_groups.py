"""Tests and intervals that rest on few groups."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_mrf import BinaryModel, BoltzmannMachine, graphs, inference
from sklearn_mrf.learning._binary import BinaryData, log_odds_ratios
from sklearn_mrf.learning._design import design_effects
from sklearn_mrf.learning._few_groups import group_degrees, group_loads
from sklearn_mrf.learning._gaussian import GaussianData
from sklearn_mrf.learning._uncertainty import length_tests

SIZES = pytest.mark.parametrize("sizes", [[1, 2, 3, 6, 10], [40] + 12 * [3]])


def in_groups(sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return GaussianData(np.zeros((len(groups), 1)), groups=groups)


def errors_and_sandwiches(sizes, moves_as_one):
    """Return many sums of normal totals, and their sandwiches."""
    shares = np.divide(sizes, sum(sizes))
    spreads = shares if moves_as_one else np.sqrt(shares)
    totals = spreads * np.random.default_rng(0).normal(size=(40_000, len(sizes)))
    errors = totals.sum(axis=1)
    loads = group_loads(shares, 2, in_groups(sizes))[int(moves_as_one)]
    return errors, (totals - np.outer(errors, shares)) ** 2 @ loads


@pytest.mark.parametrize("n_groups", [2, 3, 10, 5000])
def test_equal_groups_lose_one_degree_of_freedom(n_groups):
    degrees = group_degrees(in_groups(n_groups * [2]))
    assert degrees == pytest.approx(n_groups - 1, rel=1e-3)


@SIZES
def test_a_mean_of_unequal_groups_is_tested_at_its_level(sizes):
    errors, variances = errors_and_sandwiches(sizes, False)
    quantile = stats.t(group_degrees(in_groups(sizes))).isf(0.025)
    assert_allclose(np.mean(errors**2 > quantile**2 * variances), 0.05, atol=0.004)


@SIZES
@pytest.mark.parametrize("moves_as_one", [False, True])
def test_the_sandwich_of_a_mean_is_unbiased(sizes, moves_as_one):
    errors, variances = errors_and_sandwiches(sizes, moves_as_one)
    assert variances.mean() == pytest.approx(errors.var(), rel=0.03)


def test_strong_binary_edges_are_covered_among_ten_groups_of_near_copies():
    truth = BinaryModel(1.5 * graphs.grid(1, 6).toarray(), np.full(6, -1.5))
    pairs = np.column_stack(np.triu_indices(6, 1))
    groups = np.arange(5000) % 10
    population = inference.sample(truth, 50_000, random_state=0).astype(np.int8)
    rng = np.random.default_rng(0)
    hits = []
    for _ in range(80):
        X = rng.choice(population, len(groups))
        X = np.where(rng.random((len(X), 1)) < 0.3, X[groups], X)
        found = log_odds_ratios(BinaryData(X, groups=groups), pairs, None, None)
        reach = stats.t.isf(0.025, found.degrees_of_freedom) * found.errors
        hits.extend((abs(found.estimates - 1.5) < reach)[np.diff(pairs)[:, 0] == 1])
    assert 0.92 <= np.mean(hits) <= 0.98


def test_a_machines_weights_are_covered_among_ten_groups_of_near_copies():
    truth = BinaryModel(graphs.grid(1, 6).toarray(), np.full(6, -1.0))
    true = truth.weights.toarray()[np.triu_indices(6, 1)]
    groups = np.arange(2000) % 10
    rng = np.random.default_rng(0)
    hits = []
    for X in np.split(inference.sample(truth, 50_000, random_state=0), 25):
        X = np.where(rng.random((len(X), 1)) < 0.3, X[groups], X)
        machine = BoltzmannMachine("exact").fit(X, groups=groups)
        table = machine.summary(X, groups=groups)[: len(true)]
        hits.extend((table["low"] < true) & (true < table["high"]))
    assert 0.92 <= np.mean(hits) <= 0.98


@pytest.mark.parametrize("spread", [0.15, 0.4])
def test_a_search_allows_for_one_pair_whose_slope_varies(spread):
    groups = np.arange(1000) % 20
    rng = np.random.default_rng(0)
    effects = []
    for _ in range(60):
        X = rng.normal(size=(1000, 12))
        X[:, 1] += spread * rng.normal(size=20)[groups] * X[:, 0]
        effects.append(design_effects(X, GaussianData(X, groups=groups))[0, 1])
    true = 1 + 49 * spread**2 / (1 + 3 * spread**2)
    assert (
        0.02 < 2 * stats.norm.sf(1.96 * np.sqrt(np.divide(effects, true))).mean() < 0.08
    )


@pytest.mark.parametrize("length", [0, 2.5, 20])
def test_intervals_of_a_length_keep_their_level_among_five_groups(length):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(800, 3)) + np.array([length, 0, 0])
    totals = rng.normal(size=(800, 4, 3))
    found = np.linalg.norm(vectors, axis=1)
    variances = (np.einsum("tgd,td->tg", totals, vectors) ** 2).mean(axis=1) / found**2
    dimensions = (totals**2).sum(axis=2).mean(axis=1) / variances
    _, _, low, high = length_tests(
        found, np.sqrt(variances), dimensions, 0.95, 4, dimensions.clip(max=3)
    ).T
    assert 0.92 <= np.mean((low <= length) & (length <= high)) <= 0.98
