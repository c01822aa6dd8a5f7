"""Columns that are seen only above a cut-off on another, or seldom at all."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtri
from scipy.stats import chi2_contingency
from sklearn.linear_model import LogisticRegression

from sklearn_mrf import GaussianMRF, MixedMRF

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def screened_scores(seed, hidden):
    """Return a screening score, and a follow-up with a correlation of 0.3."""
    rng = np.random.default_rng(seed)
    X = rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], 1500)
    X[hidden(X[:, 0]), 1] = np.nan
    return X


def corrected_correlation(X):
    """Return the maximum of the likelihood, by Pearson's formula for selection."""
    x, y = X[~np.isnan(X[:, 1])].T
    slope, intercept = np.polyfit(x, y, 1)
    explained = slope * X[:, 0].std()
    return explained / np.hypot(explained, (y - slope * x - intercept).std())


@pytest.mark.parametrize("hidden", [lambda x: x < 0, lambda x: np.abs(x) > 1])
def test_a_gaussian_error_is_the_spread_of_a_range_corrected_correlation(hidden):
    tables = [screened_scores(seed, hidden) for seed in range(300)]
    spread = np.std([corrected_correlation(X) for X in tables])
    [error] = GaussianMRF().fit(tables[0]).summary(tables[0])["std_error"]
    assert error == pytest.approx(spread, rel=0.15)


def test_a_gaussian_follow_up_is_not_bypassed():
    n_bypassed = 0
    for seed in range(30):
        X = np.random.default_rng(seed).normal(size=(2000, 3)) * [0.4, 1, 1]
        X = X.cumsum(axis=1)
        X[X[:, 0] < np.quantile(X[:, 0], 0.8), 1] = np.nan
        n_bypassed += GaussianMRF().fit(X).adjacency_[0, 2]
    # At most 5% of the two edges a table.
    assert n_bypassed <= 3


def screened_answers(n, share_asked, seed=0):
    """Return the chain score - answer - outcome, with answers from high scorers."""
    rng = np.random.default_rng(seed)
    score = rng.normal(size=n)
    answer = (rng.random(n) < expit(0.8 * score)) * 1.0
    outcome = answer + rng.normal(size=n)
    answer[score < np.quantile(score, 1 - share_asked)] = np.nan
    return pd.DataFrame({"score": score, "answer": answer, "outcome": outcome})


def test_a_follow_up_question_keeps_its_edges_and_their_weights():
    whole = screened_answers(20000, 1, seed=9)
    true = MixedMRF().fit(whole).weights_[0, 1]
    table = screened_answers(3000, 0.25)
    fit = MixedMRF().fit(table)
    assert np.argwhere(np.triu(fit.adjacency_)).tolist() == [[0, 1], [1, 2]]
    pair = fit.summary(table).iloc[0]
    assert pair["low"] < true < pair["high"]
    assert pair["low"] < fit.weights_[0, 1] < pair["high"]


def test_with_few_answers_their_link_to_the_score_stays_in_the_model():
    fits = [MixedMRF().fit(screened_answers(400, 0.2, seed)) for seed in range(16)]
    n_edges = sum(fit.adjacency_.sum() / 2 for fit in fits)
    assert sum(fit.adjacency_[0, 2] for fit in fits) / n_edges < 0.07
    doubtful = [fit for fit in fits if not fit.adjacency_[0, 1]]
    assert doubtful
    assert all(fit.undecided_ == [("score", "answer")] for fit in doubtful)


@pytest.mark.slow
def test_a_seldom_seen_column_does_not_lose_an_edge_to_its_neighbour():
    is_false = np.zeros((4, 4), dtype=bool)
    is_false[0, 2:] = True
    shares = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        proxy = rng.normal(size=2000)
        rare = proxy + rng.normal(size=2000)
        group = rng.integers(3, size=2000)
        outcome = 0.6 * rare + 0.8 * (group == 0) + rng.normal(size=2000)
        rare[rng.random(2000) < 0.8] = np.nan
        X = np.column_stack([proxy, rare, group, outcome])
        fit = MixedMRF(kinds={2: "nominal"}).fit(X)
        shares.append(2 * fit.adjacency_[is_false].sum() / fit.adjacency_.sum())
    assert np.mean(shares) < 0.07


@pytest.mark.parametrize("asked", [(3, 4), (1, 2, 3, 4), (1, 2, 3)])
@pytest.mark.parametrize("slope", [0.3, 1])
def test_an_ordinal_gate_has_the_correlation_that_all_answers_would_give(slope, asked):
    # The expected counts, which leave an estimate no excuse.
    gate = np.arange(5).repeat(1000)
    answer = np.tile(np.arange(1000), 5) + 0.5 < 1000 * expit(slope * (gate - 2))
    true = np.corrcoef(gate, answer)[0, 1]
    X = np.column_stack([gate, np.where(np.isin(gate, asked), answer, np.nan)])
    [pair] = MixedMRF(kinds={0: "ordinal"}).fit(X).summary(X).itertuples()
    assert pair.estimate == pytest.approx(true, abs=0.015)
    assert pair.low < true < pair.high


def gated_choices(gate, n_levels, share_asked, rng):
    """Return a gate, and a choice that only its highest rows are asked to make."""
    odds = np.outer(gate, [0, 1, 0.4][:n_levels])
    choice = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
    is_asked = gate > np.quantile(gate, 1 - share_asked)
    return np.column_stack([gate, np.where(is_asked, choice, np.nan)])


def extrapolated_correlation(X):
    """Return the multiple correlation, with gaps as the asked rows predict them."""
    gate, choice = X.T
    is_asked = ~np.isnan(choice)
    regression = LogisticRegression(C=1e6).fit(X[is_asked, :1], choice[is_asked])
    chances = regression.predict_proba(X[:, :1])
    chances[is_asked] = choice[is_asked, None] == regression.classes_
    means = gate @ chances / chances.sum(axis=0)
    return np.sqrt((means - gate.mean()) ** 2 @ chances.mean(axis=0)) / gate.std()


@pytest.mark.slow
@pytest.mark.parametrize("share_asked", [0.3, 0.6])
def test_a_skewed_gate_does_not_bend_its_follow_ups_regression(share_asked):
    rng = np.random.default_rng(0)
    X = gated_choices(rng.exponential(size=4000) - 1, 2, share_asked, rng)
    [estimate] = MixedMRF().fit(X).summary(X)["estimate"]
    assert estimate == pytest.approx(extrapolated_correlation(X), abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["binary", "nominal"])
def test_a_follow_ups_error_is_the_spread_of_its_extrapolated_correlation(kind):
    rng = np.random.default_rng(0)
    n_levels = 2 if kind == "binary" else 3
    tables = [
        gated_choices(rng.normal(size=3000), n_levels, 0.3, rng) for _ in range(200)
    ]
    expected = np.array([extrapolated_correlation(X) for X in tables])
    found = pd.concat(MixedMRF(kinds={1: kind}).fit(X).summary(X) for X in tables[:10])
    assert found["std_error"].mean() == pytest.approx(expected.std(), rel=0.2)
    # A nominal size has its noise taken out, which lowers all the tables' alike.
    assert (found["estimate"] - expected[:10]).std() < expected.std() / 5


def test_a_binary_gate_gets_no_slope_that_its_rows_cannot_show():
    rng = np.random.default_rng(0)
    score = rng.normal(size=3000)
    gate = score + rng.normal(size=3000) > 0.7
    answer = rng.random(3000) < expit(1 + 0.5 * score)
    X = np.column_stack([score, gate, answer, answer + rng.normal(size=3000)])
    expected = MixedMRF().fit(X).summary(X)["estimate"]
    X[~gate, 2] = np.nan
    found = MixedMRF().fit(X).summary(X)
    assert found["estimate"].isna().tolist() == [False] * 3 + [True] + [False] * 2
    assert ((found["estimate"] - expected).abs() / found["std_error"]).max() < 2


def regional_survey(seed, slope):
    """Return a region, an age, a habit, and an answer from those with the habit."""
    rng = np.random.default_rng(seed)
    region = rng.integers(4, size=600)
    age = rng.normal(size=600)
    has_child = rng.random(600) < expit(-age)
    habit = rng.random(600) < expit(0.6 * region - 1.5 * has_child - 0.5)
    answer = rng.random(600) < expit(slope * (region - 1.5))
    columns = {"age": age, "has_child": has_child, "habit": habit}
    columns["answer"] = np.where(habit, answer, np.nan)
    return pd.DataFrame({"region": pd.Categorical(region), **columns})


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("others", [["region"], ["age", "has_child"]])
@pytest.mark.parametrize("seed", range(4))
def test_an_unrelated_follow_up_leaves_the_other_pairs_as_they_were(others, seed):
    X = regional_survey(seed, slope=0)[[*others, "habit", "answer"]]
    without = X.drop(columns="answer")
    expected = MixedMRF().fit(without).summary(without)
    found = MixedMRF().fit(X).summary(X).query("target != 'answer'")
    figures = ["estimate", "low", "high"]
    assert found[figures].values == pytest.approx(expected[figures].values, abs=0.02)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(4))
def test_a_follow_up_has_about_the_test_that_the_asked_rows_give(seed):
    X = regional_survey(seed, slope=0.2)[["region", "habit", "answer"]]
    expected = chi2_contingency(pd.crosstab(X["region"], X["answer"])).pvalue
    found = MixedMRF().fit(X).summary(X)["p_value"][1]
    assert ndtri(found) == pytest.approx(ndtri(expected), abs=0.3)
