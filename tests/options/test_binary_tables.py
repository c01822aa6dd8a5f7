"""The options by which every binary estimator reads its table, under each method."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from sklearn_mrf import BoltzmannMachine, IsingStructure, RestrictedBoltzmannMachine

from .tables import all_states, gaussian_chain

# A loose tol keeps these fits short; each is compared with one just as loose.
ESTIMATORS = [
    *(
        BoltzmannMachine(method=method, l2=1, max_iter=100, tol=0.01, random_state=0)
        for method in ("exact", "pl", "bp", "pmm")
    ),
    BoltzmannMachine(method="cd", l2=1, max_iter=100, tol=10, random_state=0),
    *(
        IsingStructure(method=method, alpha=0.02, random_state=0)
        for method in ("l1-logistic", "pl", "exact", "glasso", "chow-liu")
    ),
    *(
        RestrictedBoltzmannMachine(1, method=method, l2=1, tol=0.01, random_state=0)
        for method in ("exact", "bp", "pl")
    ),
    *(
        RestrictedBoltzmannMachine(1, method=method, n_iter=30, random_state=0)
        for method in ("pcd", "cd")
    ),
]
MEASURED = gaussian_chain(links=(0.9, -0.6))
X = (MEASURED > 0).astype(float)
STATES = all_states(3)


@pytest.fixture(params=ESTIMATORS, ids=lambda e: f"{type(e).__name__}-{e.method}")
def estimator(request):
    return clone(request.param)


def first_mean(fit):
    return np.exp(fit.score_samples(STATES)) @ STATES[:, 0]


def test_binarize_is_the_threshold(estimator):
    expected = clone(estimator).fit(MEASURED > 0.7).score_samples(MEASURED > 0.7)
    fit = estimator.set_params(binarize=0.7).fit(MEASURED)
    assert_allclose(fit.score_samples(MEASURED), expected)


def test_coding_says_which_value_is_on(estimator):
    expected = clone(estimator).fit(1 - X).predict_proba(1 - X)
    fit = estimator.set_params(coding=(1, 0)).fit(X)
    assert_allclose(fit.predict_proba(X), expected)


def test_em_undoes_the_bias_of_dropping_rows(estimator):
    gaps = X.copy()
    lost = (X[:, 0] == 1) & (np.arange(len(X)) % 3 > 0)
    gaps[lost, 2] = np.nan
    dropped = clone(estimator).set_params(missing="drop").fit(gaps)
    completed = estimator.set_params(missing="em").fit(gaps)
    assert first_mean(dropped) == pytest.approx(X[~lost, 0].mean(), abs=0.05)
    assert first_mean(completed) == pytest.approx(X[:, 0].mean(), abs=0.05)


def test_sample_weight_tilts_the_means(estimator):
    weights = 1 + 3 * X[:, 0]
    fit = estimator.fit(X, sample_weight=weights)
    expected = np.average(X[:, 0], weights=weights)
    assert first_mean(fit) == pytest.approx(expected, abs=0.05)


def test_the_seed_of_sample_overrides_the_estimators(estimator):
    fit = estimator.fit(X)
    assert fit.sample(30).shape == (30, 3)
    assert (fit.sample(30) == fit.sample(30, random_state=0)).all()
    assert (fit.sample(30) != fit.sample(30, random_state=1)).any()
