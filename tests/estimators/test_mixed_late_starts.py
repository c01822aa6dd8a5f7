"""Measurements that are seen only in a narrow range of their neighbours."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_mrf import GaussianMRF, MixedMRF
from tests.learning.test_newton_gaps import by_regressions, late_series

pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning", "error::sklearn.exceptions.ConvergenceWarning"
)

#: Of early and late in `chain`, from the precisions 2, 1.36 and -1 given the group.
TRUE_WEIGHT = 1 / np.sqrt(2 * 1.36)


def chain(n, seed=0):
    """Return group - early - late - last, with late in the top fifth of early alone."""
    rng = np.random.default_rng(seed)
    group = (rng.random(n) < 0.5) * 1.0
    early = group + rng.normal(size=n)
    late = early + rng.normal(size=n)
    last = 0.6 * late + rng.normal(size=n)
    late[early < np.quantile(early, 0.8)] = np.nan
    return pd.DataFrame({"group": group, "early": early, "late": late, "last": last})


def assert_gaussian_fit(X, weights=None):
    mixed = MixedMRF().fit(X, sample_weight=weights)
    gaussian = GaussianMRF().fit(X, sample_weight=weights)
    pairs = np.triu_indices(X.shape[1], 1)
    expected = gaussian.partial_correlation_[pairs]
    assert_allclose(mixed.weights_[pairs], expected, atol=1e-3)
    assert mixed.score(X) == pytest.approx(gaussian.score(X), abs=1e-3)


def test_measurements_that_begin_late_have_the_gaussian_fit():
    assert_gaussian_fit(late_series(4, [100, 160]))


def test_weighted_measurements_with_a_curved_copy_have_the_gaussian_fit():
    table = chain(500).drop(columns="group")
    table["again"] = np.exp(table["last"] / 4)
    assert_gaussian_fit(table, np.arange(500) % 3 + 1)


@pytest.mark.parametrize("share", [0, pytest.param(0.1, marks=pytest.mark.slow)])
def test_a_late_measurement_in_a_mixed_table_has_its_true_weight(share):
    table = chain(4000)
    is_gap = np.random.default_rng(1).random(len(table)) < share
    fit = MixedMRF().fit(table.assign(group=table["group"].mask(is_gap)))
    assert np.argwhere(np.triu(fit.adjacency_)).tolist() == [[0, 1], [1, 2], [2, 3]]
    # Three standard errors.
    assert fit.weights_[1, 2] == pytest.approx(TRUE_WEIGHT, abs=0.05)
    assert fit.n_iter_ < 10


def closed_form_partials(table):
    """Return early's partial correlations with late and last, at the maximum."""
    _, C = by_regressions(table[["group", "early", "last", "late"]].to_numpy(), 3)
    K = np.linalg.inv(C)
    return -K[1, [3, 2]] / np.sqrt(K[1, 1] * K.diagonal()[[3, 2]])


def test_summary_has_the_spread_of_the_maximum_beside_a_late_measurement():
    repeated = [closed_form_partials(chain(1500, seed)) for seed in range(150)]
    spreads = np.std(repeated, axis=0)
    table = chain(1500)
    pairs = MixedMRF().fit(table).summary(table).query("source == 'early'")
    assert_allclose(pairs["std_error"], spreads, rtol=0.3)
    assert (np.abs(pairs["estimate"] - closed_form_partials(table)) < spreads / 2).all()
