"""The kernels of the binary graph search, each beside a naive twin."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

from sklearn_mrf._kernels.stepwise import count_matches, fit_logistic, group_rows


@pytest.mark.parametrize(("n", "p"), [(1, 1), (900, 1), (300, 4), (200, 70)])
@pytest.mark.parametrize("n_weights", [1, 3, 1000])
def test_patterns_and_their_counts(n, p, n_weights):
    rng = np.random.default_rng(0)
    rows = rng.choice(np.array([-1, 0, 1], np.int8), (n, p), p=[0.02, 0.08, 0.9])
    rows[n // 2 :] = rows[: n - n // 2]
    weights = np.sort(rng.choice(rng.random(n_weights), n))
    listed = np.flatnonzero(np.arange(n) % 7 != 3)
    groups = {}
    for r in listed:
        groups.setdefault(rows[r].tobytes(), []).append(r)

    order, starts = group_rows(rows.T.copy(), listed)
    found = [group.tolist() for group in np.split(order, starts[1:-1])]
    assert sorted(found) == sorted(groups.values())
    for value in (1, -1):
        expected = [weights[group] @ (rows[group] == value) for group in found]
        assert_allclose(count_matches(rows, weights, order, starts, value), expected)


@pytest.mark.parametrize("n", [0, 5, 700])
@pytest.mark.parametrize("start", [0.0, 8.0])
def test_logistic_regression(n, start):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(4, n))
    outcomes = (rng.random(n) < expit(design[0])).astype(np.int8)
    weights = rng.random(n)
    offsets = rng.normal(size=n)
    ridges = np.array([0.01, 0.1, 0.1, 2])

    def deviance(beta):
        z = offsets + beta @ design
        return 2 * weights @ (np.logaddexp(0, z) - outcomes * z) + ridges @ beta**2

    best = minimize(deviance, np.zeros(4), jac="3-point", tol=1e-9)
    value, beta, information = fit_logistic(
        design, offsets, outcomes, weights, ridges, np.full(4, start)
    )
    assert value == pytest.approx(best.fun, abs=1e-9)
    assert_allclose(beta, best.x, atol=1e-4)
    chances = expit(offsets + beta @ design)
    expected = design * (weights * chances * (1 - chances)) @ design.T
    assert_allclose(information, expected + np.diag(ridges))
