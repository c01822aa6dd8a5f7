"""The screened search for neighbours, against all the distances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from sklearn_mrf.estimators._neighbours import EuclideanSearch

K = 6
NOISE = np.random.default_rng(0).standard_normal((900, 21))
TABLES = {
    "plane": NOISE[:, :2],
    "wide": NOISE,
    "ties and copies": np.sign(NOISE[:, :7]),
    "all equal": np.ones((600, 2)),
    "beyond single precision": NOISE[:, 1:] + 1e7 * np.sign(NOISE[:, :1]),
    "outlier": np.vstack([NOISE[:300], np.full(21, 1e40)]),
    "tiny": 1e-100 * NOISE[:300],
    "as few as asked for": NOISE[:K],
}


def check(found, queries, X):
    distances = cdist(queries, X)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :K]
    assert_array_equal(np.sort(found[1]), np.sort(nearest))
    assert_allclose(found[0], np.take_along_axis(distances, found[1], axis=1))
    assert_array_equal(found[0][:, -1], found[0].max(axis=1))


@pytest.mark.parametrize(("most", "n_jobs"), [(K, 1), (2, 2)])
@pytest.mark.parametrize("name", TABLES)
def test_the_neighbours_are_exact(name, most, n_jobs):
    X = TABLES[name]
    search = EuclideanSearch(X, most, n_jobs)
    check(search.nearest(X, K, True), X, X)
    queries = X[:300] * 2
    check(search.nearest(queries, K, False), queries, X)


def test_a_query_too_far_for_single_precision():
    X = np.zeros((300, 2))
    X[:, 0] = np.arange(300)
    distances, _ = EuclideanSearch(X, K, 1).nearest(np.array([[0, 1e60]]), K, False)
    assert_allclose(distances, 1e60)
