import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from sklearn_mrf.learning import graphical_lasso, graphical_lasso_path

from ..hard_cases import empirical_covariance, kkt_violation
from ..helpers import continuous_reference


def random_problem(seed):
    """Vary the size, the rank, the conditioning and the penalty."""
    rng = np.random.default_rng(seed)
    p = int(rng.integers(2, 90 if seed % 10 == 0 else 35))
    n, rank = int(rng.integers(3, 3 * p + 4)), int(rng.integers(1, p + 1))
    signal = rng.normal(size=(n, rank)) @ (
        rng.normal(size=(rank, p)) * np.logspace(0, -rng.uniform(0, 3), rank)[:, None]
    )
    X = signal + 10 ** rng.uniform(-4, 0.5) * rng.normal(size=(n, p))
    return np.corrcoef(X.T), 10 ** rng.uniform(-3, -0.1)


@pytest.mark.parametrize("first", range(0, 500, 50))
def test_random_problems_reach_the_default_tolerance(first):
    for seed in range(first, first + 50):
        S, alpha = random_problem(seed)
        fit = graphical_lasso(S, alpha)
        violation = kkt_violation(S, fit.precision, alpha)
        assert violation <= min(1e-4, alpha / 100), seed
        assert fit.kkt_violation == pytest.approx(violation, abs=1e-9)
        assert (fit.precision == fit.precision.T).all()


@pytest.mark.parametrize("name", ["bfi", "marks", "sachs"])
def test_r_glasso_objectives(name):
    X, reference = continuous_reference(name)
    S = X.corr().to_numpy()
    for expected in reference["fits"]:
        K = graphical_lasso(S, expected["alpha"], tol=1e-9).precision
        objective = (
            (S * K).sum()
            - np.linalg.slogdet(K)[1]
            + 2 * expected["alpha"] * np.abs(np.triu(K, 1)).sum()
        )
        assert objective == pytest.approx(expected["objective"], rel=1e-6)
        assert np.count_nonzero(np.triu(K, 1)) == expected["n_edges"]


@pytest.mark.parametrize("r", [-0.9, -0.05, 0.3])
def test_two_variables_are_soft_thresholded(r):
    shrunk = np.sign(r) * max(abs(r) - 0.1, 0)
    assert_allclose(
        graphical_lasso([[1, r], [r, 1]], 0.1).covariance,
        [[1, shrunk], [shrunk, 1]],
        atol=1e-9,
    )
    fit = graphical_lasso([[1, r], [r, 1]], 0.1, penalize_diagonal=True)
    assert_allclose(fit.covariance, [[1.1, shrunk], [shrunk, 1.1]], atol=1e-9)


@pytest.mark.parametrize("n", [8, 200])
def test_a_matrix_forces_edges_in_and_out(n):
    S = empirical_covariance(
        np.random.default_rng(0).normal(size=(n, 20)).cumsum(axis=1)
    )
    alpha = np.full((20, 20), 0.3)
    alpha[0, 19] = alpha[19, 0] = 0
    alpha[3, 4] = alpha[4, 3] = np.inf
    K = graphical_lasso(S, alpha).precision
    assert K[0, 19] != 0
    assert K[3, 4] == 0
    assert kkt_violation(S, K, alpha) <= 1e-4


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_units_only_rescale_the_answer(unit):
    S, _ = random_problem(3)
    expected = graphical_lasso(S, 0.1, tol=1e-9).precision
    assert_allclose(
        graphical_lasso(S * unit**2, 0.1 * unit**2).precision * unit**2,
        expected,
        atol=0.02,
    )


def test_a_path_in_any_order_equals_single_fits():
    rng = np.random.default_rng(0)
    S, alphas = (
        np.corrcoef(rng.normal(size=(60, 150)).T),
        [0.9, 0.42, 0.36, 0.3, 0.05, 0.4],
    )
    for alpha, fit in zip(
        alphas, graphical_lasso_path(S, alphas, tol=1e-8), strict=True
    ):
        assert kkt_violation(S, fit.precision, alpha) <= 1e-8
        assert_allclose(
            fit.precision, graphical_lasso(S, alpha, tol=1e-8).precision, atol=1e-6
        )
        assert_allclose(fit.covariance @ fit.precision, np.eye(150), atol=1e-10)


def test_a_path_holds_only_a_few_dense_matrices():
    S = np.corrcoef(np.random.default_rng(0).normal(size=(300, 300)).T)
    tracemalloc.start()
    fits = graphical_lasso_path(S, np.geomspace(0.25, 0.13, 100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(fits) == 100
    assert peak < 10 * S.nbytes


INDEFINITE = np.array([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]])


def test_an_indefinite_matrix_is_solved_when_it_can_be():
    """Shrinking each entry to 0.5 makes it singular, so alpha must exceed 0.4."""
    assert (
        kkt_violation(INDEFINITE, graphical_lasso(INDEFINITE, 0.41).precision, 0.41)
        <= 1e-4
    )
    with pytest.raises(ValueError, match=r"indefinite.*Raise alpha"):
        graphical_lasso(INDEFINITE, 0.39)


@pytest.mark.parametrize(
    ("S", "alpha", "message"),
    [
        (np.ones((3, 3)), 0, "singular"),
        ([[1, np.inf], [np.inf, 1]], 0.1, "infinity"),
        ([[1, 0.5], [0, 1]], 0.1, "symmetric"),
        ([[1, 0], [0, 0]], 0.1, "column 1 is not positive"),
        (np.ones((2, 3)), 0.1, "square"),
        (np.eye(2), -1, "non-negative"),
        (np.eye(2), np.ones((3, 3)), "2 x 2"),
    ],
)
def test_bad_input(S, alpha, message):
    with pytest.raises(ValueError, match=message):
        graphical_lasso(S, alpha)


def test_an_unfinished_fit_warns_and_is_still_definite():
    S = np.corrcoef(np.random.default_rng(0).normal(size=(10, 30)).T)
    with pytest.warns(ConvergenceWarning, match="KKT residual"):
        fit = graphical_lasso(S, 1e-3, max_iter=1)
    assert np.linalg.eigvalsh(fit.precision)[0] > 0
    assert fit.kkt_violation == pytest.approx(kkt_violation(S, fit.precision, 1e-3))
