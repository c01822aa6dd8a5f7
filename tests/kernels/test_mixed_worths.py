"""The kernels of the mixed graph search, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax, softmax

from sklearn_mrf._kernels import mixed_worths

N_ROWS = 601


def test_softmax_and_cumulants():
    rng = np.random.default_rng(0)
    odds, values = rng.normal(size=(2, 4, N_ROWS))
    odds[:, 0] = [900, 0, -900, 5]
    seen = rng.integers(4, size=N_ROWS, dtype=np.int32)
    weights = rng.random(N_ROWS)
    chances = odds.copy()
    loss = mixed_worths.softmax_loss(chances, seen, weights)
    assert_allclose(loss, -log_softmax(odds, axis=0)[seen, range(N_ROWS)] @ weights)
    assert_allclose(chances, softmax(odds, axis=0), atol=1e-15)
    away = values - (chances * values).sum(axis=0)
    expected = [(chances * away**power).sum(axis=0) @ weights for power in (2, 3)]
    assert_allclose(mixed_worths.cumulants(values, chances, weights), expected)


def test_level_sums():
    rng = np.random.default_rng(0)
    places = rng.integers([0, 3], [3, 7], size=(N_ROWS, 2), dtype=np.int32)
    terms = rng.normal(size=(3, N_ROWS))
    expected = terms @ np.eye(7)[places].sum(axis=1)
    assert_allclose(mixed_worths.level_sums(places, terms, 7), expected)


def test_singular_blocks():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(6, 9))
    features[3] = features[1] - features[2]
    explained = features[:, :2].T
    left = features[:, 2:] @ features[:, 2:].T
    root = mixed_worths.whiten(left, 1e-9)
    assert_allclose(root @ left @ root.T, np.eye(5), atol=1e-9)

    scores = rng.normal(size=(2, 7)) @ features[:, 2:].T
    squares, ranks = mixed_worths.block_squares(
        scores,
        features @ features.T,
        explained,
        np.array([0, 1]),
        np.array([1, 4]),
        1e-9,
    )
    expected = [
        np.trace(scores[:, b] @ np.linalg.pinv(left[b, b], 1e-9) @ scores[:, b].T)
        for b in (slice(0, 1), slice(1, 5))
    ]
    assert_allclose(squares, expected)
    assert ranks.tolist() == [1, 3]


@pytest.mark.parametrize("n_lines", [1, 4, 7])
def test_products_of_long_lines(n_lines):
    rng = np.random.default_rng(0)
    lines = rng.random((n_lines, N_ROWS))
    others = rng.random((3, N_ROWS))
    weights = rng.random(N_ROWS)
    shares = rng.random((n_lines, 3)).T
    assert_allclose(mixed_worths.mixtures(shares, lines), shares @ lines)
    assert_allclose(
        mixed_worths.mixtures(shares, lines, others), others + shares @ lines
    )
    for left in lines, others:
        found = mixed_worths.line_products(left, lines, weights)
        assert_allclose(found, (left * weights) @ lines.T)
    chances = softmax(lines, axis=0)
    variances = (shares**2 @ chances - (shares @ chances) ** 2).sum(axis=0)
    found = mixed_worths.row_variances(shares.copy(), chances, weights)
    assert_allclose(found, variances * weights, atol=1e-12)


def test_draw_sums():
    rng = np.random.default_rng(0)
    n_draws = np.array([4, 1, 2])
    shares = rng.random(3)
    scores = rng.normal(size=(2, 7))
    weights = shares.repeat(n_draws)
    first = 4 * scores[:, :4].var(axis=1, ddof=1).sum()
    last = 2 * scores[:, 5:].var(axis=1, ddof=1).sum()
    within = np.array([first, 0, last])
    expected = (scores**2 @ weights).sum(), within @ shares, within @ shares**2
    assert_allclose(mixed_worths.draw_sums(scores, weights, n_draws), expected)


def test_bartlett():
    widths = np.array([2, 3, 1, 1, 1])
    counts = np.array([100.0, 80, 50, 5, 100])
    candidates = np.arange(1, 5, dtype=np.int32)
    ranks = np.array([3, 1, 1, 0])
    found = mixed_worths.bartlett(
        np.full(4, 0.1),
        ranks,
        0,
        candidates,
        candidates == 1,
        widths,
        counts,
        np.full(5, 2.0),
    )
    # The rows, less the mean, the other neighbours' terms and half of both ranks.
    freedom = np.array([80 - 1 - 0 - 2.5, 50 - 1 - 3 - 1.5])
    assert_allclose(found[:2], 0.1 * freedom / 2 * 100 / counts[1:3])
    assert (found[2:] == -np.inf).all()
