"""The kernels of the default Gaussian fit, each beside a naive twin."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sklearn_mrf._kernels import columns
from sklearn_mrf._kernels.known_graph import Completion, peel
from sklearn_mrf.inference._gaussian import GappyRows, condition_rows, leave_one_out
from sklearn_mrf.learning._gaussian._known_graph import KnownGraphSolver


def covariance(p, n, seed=0):
    X = np.random.default_rng(seed).normal(size=(n, p))
    X += X[:, ::-1] / 2 + X[:, :1]
    return X.T @ X / n


@pytest.mark.parametrize(("n", "p"), [(1, 1), (37, 5), (20, 19)])
def test_passes_over_columns(n, p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    X[1:][rng.random((n - 1, p)) < 0.1] = np.nan
    weights = rng.random(n)
    centre, scale = rng.random((2, p))
    seen = ~np.isnan(X)
    away = np.nan_to_num(X - centre)
    extremes = np.nanmin(X, axis=0), np.nanmax(X, axis=0)
    *found, has_gaps = columns.tally(X, weights)
    assert_allclose(found, [weights @ seen, weights @ np.nan_to_num(X), *extremes])
    assert_array_equal(has_gaps, ~seen.all(axis=1))
    assert_allclose(columns.squared_deviations(X, weights, centre), weights @ away**2)
    assert_allclose(columns.scatter(X, weights, centre), away.T * weights @ away)
    assert_allclose(columns.standardised(X, centre, scale), (X - centre) / scale)

    scores, filled, variances = given = 0.1 + rng.random((3, n, p))
    changed = given.copy()
    known = columns.gap_residuals(X, *changed, centre, scale)
    assert_allclose(known, np.where(seen, 1, 1 - variances / scale))
    assert_allclose(changed, [scores * seen, filled**2, seen / variances / centre])

    Z = (away + centre).T.copy()
    fourths, by_row = columns.rescale(Z, centre, weights, scale)
    assert_allclose(Z.T, away * np.sqrt(scale / (weights @ away**2)))
    assert_allclose(fourths, Z**4 @ weights)
    assert_allclose(by_row, (Z**2).sum(axis=0))
    i, j = rng.integers(p, size=(2, p))
    r = centre[:, None]
    products = (Z[i] + r * Z[j]) * (Z[j] + r * Z[i]) * (seen.T[i] & seen.T[j])
    found = columns.linked_fourths(Z, weights, i, j, centre)
    assert_allclose(found, products**2 @ weights)


def dense(p):
    return np.linalg.inv(covariance(p, 3 * p + 30))


def ring(p):
    """Return a sparse precision, whose gaps fall into blocks out of order."""
    order = np.random.default_rng(0).permutation(p)
    K = np.diag(np.linspace(1, 2, p))
    K[order, np.roll(order, 1)] = K[np.roll(order, 1), order] = 0.45
    return K


def near_copies(p):
    """Return a precision whose covariance has lost the digits that gaps need."""
    K = dense(p)
    K[:2, :2] += 1e6 * np.array([[1, -1], [-1, 1]])
    return K


# Past half of the cells, and with enough rows, the observed block is inverted instead.
@pytest.mark.parametrize(
    ("precision", "p", "share"),
    [
        (dense, 1, 0.5),
        (dense, 7, 0.3),
        (dense, 30, 0.5),
        (dense, 70, 0.85),
        (dense, 130, 0.48),
        (ring, 30, 0.3),
        (ring, 40, 0.9),
        (ring, 130, 0.5),
        (near_copies, 9, 0.8),
    ],
)
def test_rows_with_gaps_against_the_covariance_form(precision, p, share):
    rng = np.random.default_rng(0)
    K = precision(p)
    C = np.linalg.inv(K)
    mean = rng.normal(size=p)
    X = rng.normal(size=(8, p))
    # Rows come in pairs with the same gaps.
    X[np.tile(rng.random((4, p)) < share, (2, 1))] = np.nan
    weights = rng.random(8)
    found = condition_rows(X, mean, K, -np.linalg.slogdet(C)[1])
    summed = GappyRows(X).filled(mean, K, weights=weights).covariance
    means, variances = leave_one_out(X, mean, K)

    def given(x, seen):
        slopes = np.linalg.solve(C[np.ix_(seen, seen)], C[seen])
        return mean + (x - mean)[seen] @ slopes, C - C[:, seen] @ slopes

    total = np.zeros((p, p))
    for r, x in enumerate(X):
        seen = ~np.isnan(x)
        filled, spread = given(x, seen)
        total += weights[r] * spread
        assert_allclose(found.means[r], filled)
        if seen.any():
            normal = stats.multivariate_normal(mean[seen], C[np.ix_(seen, seen)])
            assert found.log_likelihoods[r] == pytest.approx(normal.logpdf(x[seen]))
        for j in range(min(p, 7)):
            filled, spread = given(x, seen & (np.arange(p) != j))
            assert_allclose([means[r, j], variances[r, j]], [filled[j], spread[j, j]])
    assert_allclose(summed, total, atol=1e-10)


@pytest.mark.parametrize(
    ("precision", "p", "share"),
    [(dense, 1, 0.3), (dense, 6, 0.1), (dense, 9, 0.6), (ring, 26, 0.7)],
)
def test_blind_products_match_one_conditional_a_cell(precision, p, share):
    rng = np.random.default_rng(0)
    K = precision(p)
    C = np.linalg.inv(K)
    mean = rng.normal(size=p)
    X = rng.normal(size=(40, p))
    X[np.tile(rng.random((20, p)) < share, (2, 1))] = np.nan
    weights = rng.random(40)
    members = (rng.random((p, p + 1)) < 0.6) | np.eye(p, p + 1, dtype=bool)
    expected = []
    for node, own in enumerate(members):
        total = np.zeros((p + 1, p + 1))
        for away, weight in zip(X - mean, weights, strict=True):
            if np.isnan(away[node]):
                continue
            seen = ~np.isnan(away) & (np.arange(p) != node)
            slopes = np.linalg.solve(C[np.ix_(seen, seen)], C[seen])
            cells = np.append(np.where(np.isnan(away), away[seen] @ slopes, away), 1)
            variance = (C - C[:, seen] @ slopes)[node, node]
            total += weight / variance / K[node, node] * np.outer(cells, cells)
        expected += total[np.ix_(own, own)].ravel().tolist()
    found = GappyRows(X).blind_products(mean, K, weights, members)
    assert_allclose(found, expected, atol=1e-9)


# They are peeled wholly, in part and not at all. The fourth has a singular matrix,
# and the last has too many neighbours for plain regressions.
@pytest.mark.parametrize(
    ("p", "n", "density"),
    [(6, 40, 1), (20, 60, 0.15), (12, 40, 0.6), (30, 12, 0.12), (56, 200, 0.95)],
)
def test_a_graphs_fit_meets_the_likelihood_equations(p, n, density):
    graph = np.triu(np.random.default_rng(0).random((p, p)) < density, 1)
    graph |= graph.T
    free = graph | np.eye(p, dtype=bool)
    solver = KnownGraphSolver(graph)
    for seed in (0, 1):
        S = covariance(p, n, seed)
        K, W, log_det, *_ = solver.solve(S, 1e-8, None)
        assert not K[~free].any()
        assert_allclose(np.linalg.inv(K), W, atol=1e-8)
        assert_allclose(W[free], S[free], atol=1e-7)
        assert log_det == pytest.approx(np.linalg.slogdet(K)[1])


def test_a_cycle_is_left_to_the_sweeps_which_know_when_they_fail():
    graph = np.zeros((6, 6), dtype=bool)
    graph[[0, 1, 2, 3, 3, 4], [1, 2, 3, 0, 4, 5]] = True
    graph |= graph.T
    peeled, left = peel(graph, 16)
    assert (peeled.tolist(), left.tolist()) == ([5, 4], [True] * 4 + [False] * 2)
    S = covariance(6, 30)
    assert Completion(graph).solve(S, S, 1e-8, 100, 1e-11)[3] <= 1e-8
    assert Completion(graph).solve(S, S, 1e-8, 1, 1e-11) is None
    S = covariance(6, 1)
    assert Completion(graph).solve(S, S, 1e-8, 100, 1e-11) is None
