"""The options of the learning functions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from sklearn_mrf import learning

from .tables import distance, gaussian_chain, two_clusters

S = np.corrcoef(gaussian_chain(links=(1.5, -1, 1, 1)).T)


def end_of_path(S, alpha, **options):
    return learning.graphical_lasso_path(S, [2 * alpha, alpha], **options)[-1]


alone_or_on_a_path = pytest.mark.parametrize(
    "solve", [learning.graphical_lasso, end_of_path]
)


@alone_or_on_a_path
def test_tol_is_the_residual_reached(solve):
    loose, tight = (solve(S, 0.02, tol=tol) for tol in (1e-2, 1e-11))
    assert tight.kkt_violation <= 1e-11 < loose.kkt_violation <= 1e-2
    assert loose.n_iter < tight.n_iter


@alone_or_on_a_path
@pytest.mark.parametrize("max_iter", [1, 2])
def test_max_iter_cuts_the_sweeps_short(solve, max_iter):
    with pytest.warns(ConvergenceWarning):
        assert solve(S, 0.02, tol=1e-11, max_iter=max_iter).n_iter == max_iter


@alone_or_on_a_path
@pytest.mark.parametrize(("penalize", "variance"), [(False, 1), (True, 1.2)])
def test_a_penalised_diagonal_adds_alpha_to_each_variance(solve, penalize, variance):
    fit = solve(S, 0.2, penalize_diagonal=penalize, tol=1e-8)
    assert_allclose(fit.covariance.diagonal(), variance, atol=1e-6)


def test_cardinality_pseudo_ml_nears_its_optimum_with_max_iter():
    X = two_clusters()[:, :3]
    short, longer, optimum = (
        learning.cardinality_pseudo_ml(X, max_iter=max_iter).edge_weights
        for max_iter in (1, 10, 40)
    )
    assert distance(short, optimum) > 2 * distance(longer, optimum)
