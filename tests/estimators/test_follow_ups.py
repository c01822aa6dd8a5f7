"""Columns that are seen only above a cut-off on another, or seldom at all."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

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
