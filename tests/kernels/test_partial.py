"""The partial-correlation kernel against one regression a candidate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_mrf._kernels.partial import PartialDeviances, ShortlistDeviances


def naive_deviances(R, node, candidates, linked, sizes):
    worths = []
    for candidate in candidates:
        given = [k for k in candidates[linked] if k != candidate]
        nodes = [node, candidate, *given]
        K = np.linalg.inv(R[np.ix_(nodes, nodes)])
        freedom = sizes[candidate] - len(given) - 2
        worth = -freedom * np.log1p(-(K[0, 1] ** 2) / (K[0, 0] * K[1, 1]))
        worths.append(worth if freedom > 0 else -np.inf)
    return worths


@pytest.mark.parametrize("seed", range(20))
def test_it_matches_its_twin(seed):
    rng = np.random.default_rng(seed)
    p = rng.integers(2, 14)
    mixing = np.eye(p) + rng.choice([0, 0.5]) * rng.normal(size=(p, p))
    R = np.corrcoef(mixing @ rng.normal(size=(p, 300)))
    node, *others = rng.permutation(p)
    candidates = np.sort(others[: rng.integers(1, p)]).astype(np.int32)
    linked = rng.random(len(candidates)) < rng.random()
    shares = rng.random((p, p)) if seed % 2 else None
    sizes = np.full(p, 30.0) if shares is None else 30 * shares[node]
    found = PartialDeviances(R, 30, shares)(node, candidates, linked)
    expected = naive_deviances(R, node, candidates, linked, sizes)
    assert_allclose(found, expected, rtol=1e-7, atol=1e-10)


def test_a_candidate_that_the_neighbours_determine_is_barred():
    X = np.random.default_rng(0).normal(size=(4, 50))
    R = np.corrcoef(np.vstack([X, X[1] + X[2]]))
    linked = np.array([True, True, False, False])
    worths = PartialDeviances(R, 50, None)(0, np.arange(1, 5, dtype=np.int32), linked)
    assert np.isfinite(worths).tolist() == [True, True, True, False]


def test_a_shortlist_takes_the_lesser_of_two_worths():
    rng = np.random.default_rng(0)
    own, whole = (np.corrcoef(rng.normal(size=(6, 20))) for _ in range(2))
    members = np.array([0, 2, 3, 5])
    places = np.tile(np.array([0, -1, 1, 2, -1, 3], dtype=np.int32), (6, 1))
    block = PartialDeviances(own[np.ix_(members, members)], 20, None)
    worths = ShortlistDeviances([block] * 6, places, PartialDeviances(whole, 20, None))
    candidates = np.array([0, 1, 3, 4, 5], dtype=np.int32)
    linked = candidates == 3
    terms = 2, candidates[::2], linked[::2], np.full(6, 20)
    expected = np.full(5, -np.inf)
    expected[::2] = np.minimum(*(naive_deviances(R, *terms) for R in (own, whole)))
    assert_allclose(worths(2, candidates, linked), expected)
