"""The kernels of the binary graph search, each beside a naive twin."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

from sklearn_mrf._kernels.binary_worths import gains, losses
from sklearn_mrf._kernels.stepwise import describe_patterns, fit_logistic, group_rows
from sklearn_mrf.learning._binary import BinaryData
from sklearn_mrf.learning._binary._patterns import PatternTable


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
    means = rng.random(p)
    totals, cells, design = describe_patterns(
        rows.T.copy(), order, starts, weights, means
    )
    firsts = rows[[group[0] for group in found]]
    assert_allclose(totals, [weights[group].sum() for group in found])
    assert (firsts == cells.T).all()
    assert (design[0] == 1).all()
    assert (np.where(firsts < 0, means, firsts) == design.T)[:, 1:].all()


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


def regression_of_first(n, p, gaps, n_weights):
    """Return weighted rows, and the first column's regression on the next three."""
    rng = np.random.default_rng(0)
    chances = expit(rng.normal(size=(n, 1)) + rng.normal(size=p))
    rows = (rng.random((n, p)) < chances).astype(np.int8)
    rows[:, 1:][rng.random((n, p - 1)) < gaps] = -1
    data = BinaryData(rows, rng.choice(0.5 + rng.random(n_weights), n))
    return data, *PatternTable(data, None).regress(0, np.arange(1, 4, dtype=np.int32))


def design_of(data):
    filled = np.where(data.rows < 0, data.means, data.rows)
    return np.column_stack([np.ones(len(filled)), filled[:, 1:4]])


# The first has counts beyond a byte, and the last more than one block of them.
@pytest.mark.parametrize(
    ("n", "p", "gaps", "n_weights"),
    [(3000, 6, 0, 1), (90, 9, 0.1, 3), (200, 2000, 0.2, 99)],
)
def test_gains_are_score_statistics(n, p, gaps, n_weights):
    data, patterns, fit = regression_of_first(n, p, gaps, n_weights)
    Z = design_of(data)
    chances = expit(Z @ fit.coefficients)
    v = data.weights * chances * (1 - chances)
    means = v @ (data.rows == 1) / (v @ (data.rows >= 0))
    X = np.where(data.rows < 0, means, data.rows)
    scores = (data.weights * (X[:, 0] - chances)) @ X
    cross = (Z.T * v) @ X
    spreads = v @ X**2 - (cross * np.linalg.solve(fit.information, cross)).sum(axis=0)
    steps = scores / (spreads + 0.1)
    u = ((1 - 2 * v @ chances / v.sum()) * (1 - 2 * means) * steps).clip(1e-4)
    expected = scores * steps * 2 * ((1 + u) * np.log1p(u) - u) / u**2
    found = gains(patterns, fit, data.rows, data.weights, gaps > 0, 0.1)
    assert_allclose(found[4:], expected[4:], rtol=1e-6)


@pytest.mark.parametrize("gaps", [0, 0.3])
@pytest.mark.parametrize("n", [60, 2000])
def test_losses_are_wald_statistics_or_in_few_rows_likelihood_ratios(n, gaps):
    data, patterns, fit = regression_of_first(n, 4, gaps, 3)

    def refit(rows, terms):
        design = design_of(data)[rows][:, terms].T.copy()
        problem = np.zeros(rows.sum()), data.rows[rows, 0], data.weights[rows]
        return fit_logistic(
            design, *problem, patterns.ridges[terms], np.zeros(len(terms))
        )

    found = losses(patterns, fit, patterns.cells[1:] < 0, np.ones(3))
    for term in (1, 2, 3):
        own = data.rows[:, term] >= 0
        deviance, beta, information = refit(own, [0, 1, 2, 3])
        expected = beta[term] ** 2 / np.linalg.inv(information)[term, term]
        if n < 100:
            expected = refit(own, [k for k in range(4) if k != term])[0] - deviance
        assert found[term - 1] == pytest.approx(expected, rel=1e-4, abs=1e-8)
