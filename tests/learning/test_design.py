"""Sandwiches, design effects and folds of weighted and grouped rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from sklearn_mrf.learning import PathSettings, kish_scaled
from sklearn_mrf.learning._design import (
    _sandwich_effects,
    design_effects,
    effective_units,
    sandwich_variances,
    unit_totals,
)
from sklearn_mrf.learning._gaussian import GaussianData
from sklearn_mrf.learning._selection import deal_folds, hold_out_units

PAIRS = np.triu_indices(12, 1)


def grouped(n_groups, size, correlation, seed=0):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(n_groups), size)
    means = np.sqrt(correlation) * rng.normal(size=(n_groups, 12))
    noise = np.sqrt(1 - correlation) * rng.normal(size=(len(groups), 12))
    return means[groups] + noise, groups


def effects(X, groups):
    return design_effects(X - X.mean(axis=0), GaussianData(X, groups=groups))


def uneven(sampling=True):
    """Return 60 weighted rows, in groups on both sides of the size that is small."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(6), [1, 2, 2, 5, 20, 30])
    weights = kish_scaled(rng.lognormal(0, 0.3, 60))
    rows = rng.normal(1, 1, (60, 3))
    return GaussianData(rows, weights, groups=groups, sampling=sampling)


def test_the_meat_of_counts_is_that_of_repeated_rows():
    scores = np.random.default_rng(0).normal(size=(4, 3))
    counts = np.array([1, 4, 2, 3])
    totals = unit_totals(scores, GaussianData(scores, counts.astype(float)))
    repeated = np.repeat(scores, counts, axis=0)
    assert_allclose(totals.T @ totals, repeated.T @ repeated)


@pytest.mark.parametrize("n_parts", [1, 7, 60])
def test_the_covariance_of_scores_does_not_depend_on_their_parts(n_parts):
    data = uneven()
    centred = data.rows - np.average(data.rows, axis=0, weights=data.weights)
    totals = np.array([(data.weights * (data.groups == g)) @ centred for g in range(6)])
    n_units = effective_units(data)
    meat = totals.T @ totals * n_units / (n_units - 1)
    bread = np.array([[2, 1, 0], [1, 3, -1], [0, -1, 1.0]])
    found = sandwich_variances(np.array_split(data.rows, n_parts), bread, data)
    assert_allclose(found, np.diag(bread @ meat @ bread))


def test_single_precision_suits_a_wide_sandwich_with_copied_columns():
    rng = np.random.default_rng(0)
    scores = np.tile(rng.normal(0.3, 1, (2000, 260)), 2)
    bread = np.linalg.inv(scores.T @ scores + 0.1 * np.eye(520))
    influences = (scores - scores.mean(axis=0)) @ bread
    found = sandwich_variances([scores], bread, GaussianData(scores))
    assert_allclose(found, (influences**2).sum(axis=0), rtol=0.01)


def test_each_pairs_sandwich_is_that_of_its_products():
    data = uneven()
    products = data.rows[:, 0] * data.rows[:, 2]
    products -= np.average(products, weights=data.weights)
    between = (np.bincount(data.groups, data.weights * products) ** 2).sum() * 6 / 5
    within = data.weights @ products**2 * data.total / (data.total - 1)
    found = _sandwich_effects(data.rows, data, 6)
    assert_allclose([found[0, 2], found[2, 0]], between / within)


@pytest.mark.parametrize("has_groups", [False, True])
def test_a_unit_drawn_twice_is_two_units(has_groups):
    data = uneven()
    copies = np.array([2.0, 1, 3, 1, 2, 1])[data.groups]
    index = np.repeat(np.arange(60), copies.astype(int))
    turn = np.concatenate([np.arange(k) for k in copies])
    relabelled = np.unique(6 * turn + data.groups[index], return_inverse=True)[1]
    drawn = GaussianData(
        data.rows,
        kish_scaled(data.weights * copies, copies),
        groups=data.groups if has_groups else None,
        sampling=True,
        copies=copies,
    )
    written_out = GaussianData(
        data.rows[index],
        kish_scaled(data.weights[index]),
        groups=relabelled if has_groups else None,
        sampling=True,
    )
    assert drawn.total == pytest.approx(written_out.total)
    assert_allclose(*(design_effects(d.rows, d) for d in (drawn, written_out)))


@pytest.mark.parametrize(
    ("n_groups", "size", "correlation"), [(23, 128, 0.4), (300, 2, 0.7), (15, 40, 0)]
)
def test_effects_are_those_of_scott_and_holt(n_groups, size, correlation):
    found = np.array(
        [effects(*grouped(n_groups, size, correlation, s))[PAIRS] for s in range(5)]
    )
    assert found.mean() == pytest.approx(1 + (size - 1) * correlation**2, rel=0.15)
    # A pair's own sandwich varies by 60% among 23 groups.
    assert found.std() < 0.35 * found.mean()


def test_random_slopes_inflate_their_pair_alone():
    X, groups = grouped(40, 50, 0)
    X[:, 1] += np.resize([-0.5, 0.5], 40)[groups] * X[:, 0]
    found = effects(X, groups)[PAIRS]
    # The products have a variance of 1.75, of which 0.25 is between groups.
    assert found[0] == pytest.approx(1 + 49 / 7, rel=0.3)
    assert np.median(found) < 1.25


def test_blocks_of_a_series_give_bartletts_variance():
    noise = np.random.default_rng(0).normal(size=(3000, 12))
    X = signal.lfilter([1], [1, -0.8], noise, axis=0)
    found = effects(X, np.arange(3000) // 100)[PAIRS]
    assert found.mean() == pytest.approx((1 + 0.64) / (1 - 0.64), rel=0.15)


def test_parts_of_sampled_rows_keep_kishs_size_and_their_respondents():
    data = uneven()
    part = data.take(data.groups != 3)
    kept = data.weights[data.groups != 3]
    assert part.total == pytest.approx(kept.sum() ** 2 / (kept @ kept))
    assert_array_equal(np.unique(part.groups), range(5))
    equal = GaussianData(np.ones((60, 1)), data.weights, sampling=True)
    assert len(equal.collapsed().rows) == 60
    assert len(GaussianData(equal.rows, groups=data.groups).collapsed().rows) == 6


@pytest.mark.parametrize("sampling", [False, True])
def test_no_fold_parts_a_group(sampling):
    data = uneven(sampling)
    tests = [test for _, test in deal_folds(data, PathSettings(n_folds=3))]
    assert_allclose(sum(tests), data.weights)
    for test in [*tests, hold_out_units(data, 0.1, np.random.default_rng(0))]:
        shares = np.bincount(data.groups, test) / np.bincount(data.groups, data.weights)
        assert set(shares) == {0, 1}
