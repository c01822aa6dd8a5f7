"""The options of GaussianMRF, apart from those that choose its penalty."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from sklearn_mrf import GaussianMRF

from .tables import distance, gaussian_chain

# A cycle has no closed form, so both methods must iterate.
CYCLE = [(0, 1), (1, 2), (2, 3), (3, 4), (0, 4)]
X = gaussian_chain(links=(1.5, -1, 1, 1))

every_method = pytest.mark.parametrize("method", ["glasso", "exact"])


def field(method, **options):
    penalty = {"alpha": 0.02} if method == "glasso" else {}
    return GaussianMRF(method=method, **penalty | options)


@every_method
def test_graph_holds_the_only_edges(method):
    fit = field(method, graph=CYCLE).fit(X)
    assert set(map(tuple, np.argwhere(np.triu(fit.adjacency_)))) <= set(CYCLE)
    assert np.diag(fit.adjacency_, 1).all()


@every_method
def test_tol_is_the_residual_reached(method):
    loose = field(method, graph=CYCLE, tol=1e-2).fit(X)
    tight = field(method, graph=CYCLE, tol=1e-11).fit(X)
    assert tight.kkt_violation_ <= 1e-11 < loose.kkt_violation_ <= 1e-2
    assert loose.n_iter_ < tight.n_iter_


@every_method
@pytest.mark.parametrize("max_iter", [1, 2])
def test_max_iter_cuts_the_sweeps_short(method, max_iter):
    with pytest.warns(ConvergenceWarning):
        fit = field(method, graph=CYCLE, tol=1e-11, max_iter=max_iter).fit(X)
    assert fit.n_iter_ == max_iter


@pytest.mark.parametrize("standardize", [True, False])
def test_standardize_sets_the_scale_of_the_penalty(standardize):
    """For two columns the lasso takes alpha off the correlation or the covariance."""
    pair = X[:, :2] * [2, 5]
    S = np.cov(pair.T, ddof=0)
    unit = np.sqrt(S[0, 0] * S[1, 1]) if standardize else 1
    fit = field("glasso", alpha=0.3, standardize=standardize).fit(pair)
    assert fit.covariance_[0, 1] == pytest.approx(S[0, 1] - 0.3 * unit, abs=1e-3)


@every_method
@pytest.mark.parametrize("share", [0.003, 0.2])
def test_var_smoothing_is_a_constant_columns_share_of_the_variance(method, share):
    padded = np.column_stack([X, np.ones(len(X))])
    with pytest.warns(UserWarning, match="constant"):
        fit = field(method, var_smoothing=share).fit(padded)
    assert fit.covariance_[5, 5] == pytest.approx(share * X.var(axis=0).max())


@every_method
def test_an_array_of_var_smoothing_is_each_columns_least_variance(method):
    floors = np.array([7, 0.1, 0.1, 50, 0.1])
    fit = field(method, var_smoothing=floors).fit(X)
    expected = np.maximum(X.var(axis=0), floors)
    assert_allclose(fit.covariance_.diagonal(), expected, rtol=1e-3)


@every_method
def test_em_undoes_the_bias_of_dropping_rows(method):
    gaps = X.copy()
    gaps[X[:, 0] > 0, 1] = np.nan
    dropped = field(method, missing="drop").fit(gaps)
    completed = field(method, missing="em").fit(gaps)
    assert_allclose(dropped.location_, X[X[:, 0] <= 0].mean(axis=0))
    assert distance(dropped.location_, X.mean(axis=0)) > 1
    assert distance(completed.location_, X.mean(axis=0)) < 0.2


@every_method
def test_sample_weight_repeats_rows(method):
    counts = 1 + 3 * (X[:, 0] > 0)
    weighted = field(method).fit(X, sample_weight=counts)
    repeated = field(method).fit(np.repeat(X, counts, axis=0))
    assert_allclose(weighted.location_, np.average(X, axis=0, weights=counts))
    assert_allclose(weighted.precision_, repeated.precision_, atol=1e-6)


def test_fit_covariance_takes_its_size_and_means_as_given():
    S = np.cov(X.T, ddof=0)
    small = field("exact", graph=CYCLE).fit_covariance(S, 50)
    large = field("exact", graph=CYCLE).fit_covariance(S, 150, location=np.arange(5))
    assert large.deviance_ == pytest.approx(3 * small.deviance_)
    assert_allclose(small.location_, 0)
    assert_allclose(large.location_, np.arange(5))


def test_the_seed_of_sample_overrides_the_estimators():
    one = field("exact", random_state=1).fit(X)
    two = field("exact", random_state=2).fit(X)
    assert one.sample(7).shape == (7, 5)
    assert (one.sample(7, random_state=2) == two.sample(7)).all()
    assert (one.sample(7) != two.sample(7)).all()
