"""On a short table, the default densities count half a case more of each value."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit

from sklearn_mrf import BoltzmannMachine, IsingStructure, inference

from ..helpers import with_gaps


def half_smoothed(X):
    return (np.nansum(X, axis=0) + 0.5) / (np.isfinite(X).sum(axis=0) + 1)


def rare_columns(n, p):
    return (np.random.default_rng(p).random((n, p)) < 0.08).astype(float)


@pytest.mark.parametrize("density", [BoltzmannMachine, IsingStructure])
@pytest.mark.parametrize("share", [0, 0.3])
def test_lone_columns_predict_as_under_jeffreys_prior(density, share):
    X = with_gaps(rare_columns(30, 8), share)
    fit = density(graph=[]).fit(X)
    assert_allclose(fit.biases_, logit(half_smoothed(X)), atol=1e-3)


@pytest.mark.parametrize("density", [BoltzmannMachine, IsingStructure])
def test_linked_columns_have_the_smoothed_means(density):
    X = rare_columns(40, 12)
    X[:, 1] = np.maximum(X[:, 0], X[:, 1])
    fit = density().fit(X)
    assert fit.weights_[0, 1] > 0
    assert_allclose(inference.marginals(fit.model_).nodes, half_smoothed(X), atol=1e-4)


@pytest.mark.filterwarnings("ignore:The pairs .* rest on their neighbours")
@pytest.mark.parametrize("share", [0, 0.1])
def test_wide_tables_are_smoothed_too(share):
    X = with_gaps(rare_columns(25, 50), share)
    fit = BoltzmannMachine(random_state=0).fit(X)
    assert fit.method_ == ("mcmc" if share else "pl")
    means = inference.marginals(fit.model_, random_state=0).nodes
    # Smoothing adds 0.016 to the mean.
    assert means.mean() == pytest.approx(half_smoothed(X).mean(), abs=0.004)


@pytest.mark.filterwarnings("ignore:The pairs .* rest on their neighbours")
def test_the_noise_of_completed_gaps_stays_out_of_the_biases():
    rng = np.random.default_rng(1)
    X = with_gaps(1.0 * (rng.random((300, 30)) < rng.uniform(0.2, 0.8, 30)), 0.5)
    # So strong a prior leaves independent columns, whose estimate is their means.
    fit = BoltzmannMachine("mcmc", l2=1e4, max_iter=800, random_state=0).fit(X)
    means = np.nanmean(X, axis=0)
    errors = fit.biases_ + fit.weights_ @ means - logit(means)
    information = np.isfinite(X).sum(axis=0) * means * (1 - means)
    # One completion's noise is a quarter of the estimate's own variance.
    assert np.mean(errors**2 * information) < 0.04


@pytest.mark.parametrize(
    "density",
    [
        BoltzmannMachine("exact", l2="cv"),
        BoltzmannMachine(l2=1),
        IsingStructure(calibrate=False),
        IsingStructure(alpha=0.01),
    ],
    ids=repr,
)
def test_other_fits_keep_the_datas_own_means(density):
    X = rare_columns(40, 12)
    X = X[:, X.any(axis=0)]
    means = inference.marginals(density.fit(X).model_).nodes
    assert_allclose(means, X.mean(axis=0), atol=1e-3)


@pytest.mark.parametrize("density", [BoltzmannMachine, IsingStructure])
def test_a_longer_table_keeps_its_own_means(density):
    X = rare_columns(300, 6)
    means = inference.marginals(density().fit(X).model_).nodes
    assert_allclose(means, X.mean(axis=0), atol=1e-4)
