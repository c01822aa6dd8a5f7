"""Trending series that begin late, on which EM alone takes thousands of steps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_mrf import GaussianMRF
from sklearn_mrf.learning._gaussian import _path
from sklearn_mrf.learning._gaussian._data import GaussianData
from sklearn_mrf.learning._gaussian._stepwise import refit
from sklearn_mrf.learning._settings import PathSettings


def late_series(n_whole, starts, seed=0, n_rows=200):
    """Return growing series, of which the last few begin at some rows."""
    rng = np.random.default_rng(seed)
    p = n_whole + len(starts)
    times = np.linspace(0, 1, n_rows)[:, None]
    X = np.exp(times * rng.uniform(-1, 4, p))
    X = X / X.std(axis=0) + 0.02 * rng.normal(size=X.shape)
    for j, start in enumerate(starts, n_whole):
        X[:start, j] = np.nan
    return X


def by_regressions(X, n_whole):
    """Return the maximum for nested gaps, by regressing each column on those before."""
    mean = X[:, :n_whole].mean(axis=0)
    C = np.cov(X[:, :n_whole].T, bias=True)
    for j in range(n_whole, X.shape[1]):
        rows = X[~np.isnan(X[:, j])]
        design = np.column_stack([rows[:, :j] - mean, np.ones(len(rows))])
        slopes, squares, *_ = np.linalg.lstsq(design, rows[:, j])
        cross = C @ slopes[:-1]
        variance = slopes[:-1] @ cross + squares / len(rows)
        C = np.block([[C, cross[:, None]], [cross, variance]])
        mean = np.append(mean, slopes[-1])
    return mean, C


def log_likelihood(X, mean, C):
    total = 0
    for seen in np.unique(~np.isnan(X), axis=0):
        rows = X[(np.isnan(X) != seen).all(axis=1)][:, seen]
        normal = stats.multivariate_normal(mean[seen], C[np.ix_(seen, seen)])
        total += normal.logpdf(rows).sum()
    return total


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(3))
def test_nested_gaps_reach_the_closed_form(seed):
    X = late_series(4, [100, 160], seed)
    fitted = GaussianMRF(method="exact").fit(X)
    mean, C = by_regressions(X, 4)
    assert_allclose(fitted.location_, mean, atol=1e-4)
    assert_allclose(fitted.covariance_, C, atol=1e-4)
    assert fitted.n_iter_ < 100


def test_a_cycle_with_crossing_gaps_ends_at_a_maximum():
    X = late_series(3, [120, 160])
    X[170:, 2] = np.nan
    X = (X - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0)
    edges = np.array([[0, 1], [1, 2], [2, 3], [3, 4], [0, 4], [1, 3]])
    fit = refit(GaussianData(X, np.ones(len(X))), edges, PathSettings())
    mean, K = fit.model.mean, fit.model.solution.precision
    assert fit.problem is None
    assert fit.n_iter < 200
    assert np.count_nonzero(np.triu(K, 1)) == len(edges)
    best = log_likelihood(X, mean, np.linalg.inv(K))
    assert_allclose(-fit.loss * len(X), best)
    for i, j in zip(*np.triu(K).nonzero(), strict=True):
        for factor in 1 - 1e-5, 1 + 1e-5:
            moved = K.copy()
            moved[i, j] = moved[j, i] = factor * K[i, j]
            assert log_likelihood(X, mean, np.linalg.inv(moved)) < best + 1e-8


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_the_default_search_takes_few_steps_a_fit(monkeypatch):
    steps = []
    call = _path._Fitter.__call__

    def counting(*arguments, **keywords):
        fit = call(*arguments, **keywords)
        steps.append(fit.n_iter)
        return fit

    monkeypatch.setattr(_path._Fitter, "__call__", counting)
    GaussianMRF().fit(late_series(7, [100, 150, 150]))
    assert np.mean(steps) < 150
