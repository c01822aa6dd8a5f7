"""The short cuts along the graphical lasso's path change none of its answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_mrf.learning import graphical_lasso, graphical_lasso_path
from sklearn_mrf.learning._gaussian._data import PublishedCovariance
from sklearn_mrf.learning._gaussian._path import GlassoPath
from sklearn_mrf.learning._selection import Candidate, bisect_ebic
from sklearn_mrf.learning._settings import PathSettings

from ..hard_cases import kkt_violation


def correlations(kind, n, p):
    X = np.random.default_rng(0).normal(size=(n, p))
    if kind == "walk":
        X = X.cumsum(axis=1)
    elif kind == "hub":
        X[:, 1:] += X[:, :1]
    return np.corrcoef(X.T)


def chosen(S, n, allowed, **options):
    settings = PathSettings(gamma=0.5, **options)
    return GlassoPath(PublishedCovariance(S, n), allowed, settings).by_ebic()


@pytest.mark.parametrize("restricted", [False, True])
@pytest.mark.parametrize(
    ("kind", "n", "p"), [("walk", 200, 12), ("hub", 300, 15), ("hub", 10, 14)]
)
def test_bisection_chooses_as_the_whole_path_does(kind, n, p, restricted):
    S = correlations(kind, n, p)
    allowed = np.add.outer(np.arange(p), np.arange(p)) % 3 > 0 if restricted else None
    whole = chosen(S, n, allowed, tol=1e-8)
    quick = chosen(S, n, allowed, keeps_path=False)
    assert quick.path is None
    assert quick.alpha == whole.alpha
    assert quick.model.n_edges == whole.model.n_edges
    assert_allclose(
        quick.model.solution.covariance, whole.model.solution.covariance, atol=1e-3
    )


def test_bisection_gives_way_where_the_path_ends_early():
    S = np.array([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]])
    assert chosen(S, 50, None, keeps_path=False).alpha == chosen(S, 50, None).alpha


def test_bisection_finds_the_least_of_many_dips_in_few_fits():
    rng = np.random.default_rng(0)
    n_fits = 0
    for _ in range(50):
        deviances = -np.cumsum(rng.exponential(np.geomspace(100, 1, 100)))
        edges = np.cumsum(rng.poisson(2, 100))

        def candidate_at(place, deviances=deviances, edges=edges):
            nonlocal n_fits
            n_fits += 1
            return Candidate(place, deviances[place], edges[place], edges[place])

        _, best = bisect_ebic(candidate_at, 100, 5, lambda first, _, e=edges: e[first])
        assert best == np.argmin(deviances + 5 * edges)
    assert n_fits < 50 * 40


def test_strong_correlation_takes_few_sweeps():
    """Without over-relaxation this takes 110."""
    S = 0.99 ** np.abs(np.subtract.outer(np.arange(80), np.arange(80)))
    fit = graphical_lasso(S, 0.1)
    assert kkt_violation(S, fit.precision, 0.1) <= 1e-4
    assert fit.n_iter < 70


def test_a_path_may_repeat_and_reverse_its_penalties():
    S = correlations("walk", 8, 12)
    alphas = [0.5, 0.5, 0.5, 0.3, 0.01, 0.02, 0.3, 0.2, 0.25, 2, 1.5, 0.9]
    for alpha, fit in zip(alphas, graphical_lasso_path(S, alphas), strict=True):
        assert kkt_violation(S, fit.precision, alpha) <= 1e-4
