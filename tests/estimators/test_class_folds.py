"""MRFClassifier on dependent rows: runs that it notices, and groups it is given."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import config_context
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_validate

from sklearn_mrf import BoltzmannMachine, GaussianMRF, MRFClassifier, datasets
from sklearn_mrf.estimators._class_folds import deal
from sklearn_mrf.estimators._classes import ClassTable
from sklearn_mrf.estimators._weights import Design

from ..helpers import with_gaps

FULL = GaussianMRF("exact")


def visits(n_subjects, n_visits, seed=0, correlation=0.5):
    """Subjects of two classes, each with a random effect and a run of rows."""
    rng = np.random.default_rng(seed)
    groups = np.arange(n_subjects).repeat(n_visits)
    y = groups % 2
    effects = rng.normal(0, np.sqrt(correlation), (n_subjects, 10))
    noise = rng.normal(0, np.sqrt(1 - correlation), (len(y), 10))
    return 0.6 * y[:, None] + effects[groups] + noise, y, groups


def shuffled(*arrays):
    order = np.random.default_rng(0).permutation(len(arrays[0]))
    return [array[order] for array in arrays]


def held(X, y, weights=None, groups=None):
    return deal(ClassTable(X, y, Design(weights, groups), None, np.asarray)).held


def is_in_stretches(X, y):
    """Return whether the fold's number never falls along a class."""
    folds = held(X, y).argmax(axis=0)
    return all((np.diff(folds[y == k]) >= 0).all() for k in np.unique(y))


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.slow
def test_new_subjects_get_probabilities_that_can_be_believed(labelled):
    X_new, y_new, _ = visits(3000, 1, seed=99)
    gains = []
    excesses = []
    # Two dozen subjects can mislead any calibration, so the claim is on the average.
    for seed in range(20):
        X, y, groups = visits(24, 20, seed)
        blind = MRFClassifier(FULL).fit(*shuffled(X, y))
        if labelled:
            X, y, groups = shuffled(X, y, groups)
        fit = MRFClassifier(FULL).fit(X, y, groups=groups if labelled else None)
        chances = fit.predict_proba(X_new)
        blind_loss = log_loss(y_new, blind.predict_proba(X_new))
        gains.append(blind_loss - log_loss(y_new, chances))
        excesses.append(chances.max(axis=1).mean() - fit.score(X_new, y_new))
    assert np.mean(gains) > 2 * stats.sem(gains)
    assert abs(np.mean(excesses)) < 0.05


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X,
        lambda X: with_gaps(X, 0.3),
        lambda X: sparse.csr_array(1.0 * (X > 0.5)),
        lambda X: np.column_stack([X, np.arange(len(X))]),
        lambda X: np.column_stack([X, np.arange(len(X)) < 10]),
        lambda X: np.column_stack([X, np.full(len(X), np.nan)]),
    ],
    ids=["plain", "gaps", "binary", "a time", "one subject's flag", "a blank column"],
)
@pytest.mark.parametrize("size", [(40, 10), (12, 1000)])
def test_runs_are_held_out_in_stretches(form, size):
    X, y, _ = visits(*size)
    assert is_in_stretches(form(X), y)
    assert_allclose(held(form(X), y).mean(axis=1), [1 / 3] * 3, atol=0.01)


@pytest.mark.parametrize(
    "keys",
    [
        lambda X: [X[:, 20]],
        lambda X: [-X[:, 20]],
        lambda X: [X.sum(axis=1)],
        lambda X: [X[:, 3], X[:, 28], X[:, 20]],
        lambda X: X.T,
        lambda X: X.T[::-1],
    ],
    ids=["a column", "falling", "a sum", "three", "all", "all from the left"],
)
@pytest.mark.parametrize("binary", [False, True])
def test_sorting_does_not_move_the_folds(keys, binary):
    load = datasets.load_binary_digits
    X, y = shuffled(*(load() if binary else load_breast_cancer(return_X_y=True)))
    order = np.lexsort(keys(X))
    assert not is_in_stretches(X, y)
    if binary:
        assert_array_equal(held(X[order], y[order]) @ X[order], held(X, y) @ X)
    else:
        assert_array_equal(held(X[order], y[order]), held(X, y)[:, order])


def test_neither_chance_nor_copies_make_runs():
    for seed in range(30):
        X, y, _ = visits(40 + 10 * seed, 1, seed)
        assert not is_in_stretches(X, y)
        assert not is_in_stretches(X.repeat(4, axis=0), y.repeat(4))


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("labelled", [False, True])
def test_a_weight_is_a_row_repeated_in_place(binary, labelled):
    X, y, groups = visits(60, 20, correlation=0.7)
    X = 1.0 * (X > 0.3) if binary else X
    counts = 1 + np.arange(len(y)) % 3
    rows = np.arange(len(y)).repeat(counts)
    weighted = held(X, y, 1.0 * counts, groups if labelled else None)
    repeated = held(X[rows], y[rows], None, groups[rows] if labelled else None)
    assert labelled or is_in_stretches(X[rows], y[rows])
    assert_allclose([np.bincount(rows, part) for part in repeated], weighted)


def test_copies_at_the_end_join_the_stretch_of_their_original():
    X, y, _ = visits(20, 10)
    rows = np.append(np.arange(200), np.arange(0, 200, 3))
    assert_array_equal(held(X[rows], y[rows]), held(X, y)[:, rows])


def test_groups_stay_whole_and_the_folds_are_stratified():
    rng = np.random.default_rng(0)
    groups = rng.geometric(0.03, 2000)
    y = np.where(groups % 5 == 0, 2, rng.integers(2, size=2000))
    parts = held(rng.normal(size=(2000, 3)), y, None, groups)
    assert (pd.Series(parts.argmax(axis=0)).groupby(groups).nunique() == 1).all()
    assert_allclose(parts.sum(axis=0), 1)
    for k in range(3):
        assert_allclose(parts[:, y == k].mean(axis=1), 1 / 3, atol=0.03)


def test_any_labels_in_any_order_give_the_same_fit():
    X, y, groups = visits(12, 10)
    expected = MRFClassifier(FULL).fit(X, y, groups=groups).predict_proba(X)
    rows, classes, groups = shuffled(X, y, groups)
    for labels in (
        -0.5 * groups,
        groups[:, None],
        groups.astype("datetime64[D]"),
        [(g % 3, str(g)) for g in groups],
        [g // 2 if g % 2 else str(g // 2) for g in groups],
        pd.Series(groups.astype(str), index=groups, dtype="category"),
        pl.Series(groups.astype(str)),
    ):
        fit = MRFClassifier(FULL).fit(rows, classes, groups=labels)
        assert_allclose(fit.predict_proba(X), expected, atol=1e-5)


def test_rows_without_weight_leave_with_their_labels():
    X, y, groups = visits(12, 10)
    kept = np.arange(120) % 7 > 0
    weighted = MRFClassifier(FULL).fit(X, y, 1.0 * kept, groups=groups)
    cut = MRFClassifier(FULL).fit(X[kept], y[kept], groups=groups[kept])
    assert_allclose(weighted.predict_proba(X), cut.predict_proba(X), atol=1e-5)


def test_two_sites_make_two_folds():
    X, y, subjects = visits(12, 10)
    sites = subjects // 6
    parts = held(X, y, None, sites)
    assert {tuple(part) for part in parts} == {tuple(sites), tuple(1 - sites)}


@pytest.mark.parametrize("n_groups", [(1, 1), (1, 6), (2, 6), (6, 6, 1), (6, 6, 2)])
def test_classes_with_few_groups_work(n_groups):
    y = np.arange(len(n_groups)).repeat(120)
    groups = 10 * y + np.arange(len(y)) % np.array(n_groups)[y]
    rng = np.random.default_rng(0)
    # Independent columns count these ten readings of one number ten times.
    X = rng.normal(3.0 * y)[:, None] + rng.normal(size=(len(y), 10))
    fit = MRFClassifier(GaussianMRF("exact", graph=[])).fit(X, y, groups=groups)
    assert fit.calibration_.temperature > 2
    assert fit.score(X, y) > 0.85


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (np.arange(59), "each of the 60 rows"),
        (np.zeros((60, 2)), "each of the 60 rows"),
        ("subject", "each of the 60 rows"),
        ([*range(59), None], "no label for row 59"),
        (np.full(60, np.nan), "no label for row 0"),
    ],
)
def test_bad_groups_are_refused(groups, message):
    X, y, _ = visits(6, 10)
    with pytest.raises(ValueError, match=message):
        MRFClassifier(FULL).fit(X, y, groups=groups)


def test_groups_are_routed():
    X, y, groups = shuffled(*visits(18, 10))
    with config_context(enable_metadata_routing=True):
        result = cross_validate(
            MRFClassifier(FULL).set_fit_request(groups=True),
            X,
            y,
            cv=GroupKFold(2),
            params={"groups": groups},
            return_estimator=True,
            return_indices=True,
        )
    train = result["indices"]["train"][0]
    direct = MRFClassifier(FULL).fit(X[train], y[train], groups=groups[train])
    assert_allclose(result["estimator"][0].predict_proba(X), direct.predict_proba(X))


def items(sizes, n_columns, seed=0, n_levels=2):
    """Answers that share a trait, in classes of these sizes."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(len(sizes)).repeat(sizes))
    shifts = np.resize([0.7, -0.7], n_columns)
    traits = rng.normal(size=(len(y), 1)) + rng.normal(size=(len(y), n_columns))
    cuts = 0.8 + np.arange(n_levels - 1)
    return 1.0 * np.digitize(traits + y[:, None] * shifts, cuts), y


def copies(kind, y):
    """Return how often each row is used, where class 1 is the rare one."""
    rng = np.random.default_rng(1)
    if kind == "bootstrap":
        return rng.poisson(1, len(y))
    if kind == "survey":
        return np.ceil(rng.lognormal(1, 0.5, len(y))).astype(int)
    return np.where(y, 1 + rng.poisson(19, len(y)) if kind == "random" else kind, 1)


@pytest.mark.parametrize("kind", [2, 5, 20, "random", "bootstrap", "survey"])
@pytest.mark.parametrize(("n_columns", "n_levels"), [(18, 2), (12, 3)])
def test_copies_of_discrete_rows_stay_in_one_fold(kind, n_columns, n_levels):
    X, y = items([1500, 50], n_columns, n_levels=n_levels)
    counts = copies(kind, y)
    parts = held(X, y, 1.0 * counts)
    # Rows that the sample itself has twice may be parted.
    _, equal, n_equal = np.unique(X, axis=0, return_inverse=True, return_counts=True)
    once = (y == 1) & (n_equal[equal] == 1)
    assert parts[:, once].max(axis=0).sum() > 0.95 * parts[:, once].sum()
    rows = np.random.default_rng(0).permutation(np.arange(len(y)).repeat(counts))
    repeated = held(X[rows], y[rows])
    assert_allclose(repeated @ X[rows], parts @ X)


@pytest.mark.parametrize(("kind", "n_columns"), [(20, 6), ("random", 12)])
def test_a_heavy_class_buys_no_confidence(kind, n_columns):
    X, y = items([600, 40], n_columns)
    X_new, y_new = items([1000, 1000], n_columns, seed=1)
    classifier = MRFClassifier(BoltzmannMachine(), priors=[0.5, 0.5])
    plain, weighted = (
        log_loss(y_new, classifier.fit(X, y, counts).predict_proba(X_new))
        for counts in (None, copies(kind, y))
    )
    assert weighted < plain + 0.05
    assert classifier.estimators_[1].n_samples_ < 2 * 40


@pytest.mark.parametrize(
    ("n_columns", "dummies"),
    [
        (2, False),
        (5, False),
        (10, False),
        (16, False),
        (2, True),
        (8, True),
        (16, True),
    ],
)
def test_the_cases_of_a_table_of_counts_are_dealt_one_by_one(n_columns, dummies):
    X, y = items([2000, 1000], n_columns)
    if dummies:
        X = np.eye(4)[(X[:, :-1:2] + 2 * X[:, 1::2]).astype(int)].reshape(len(X), -1)
    table, counts = np.unique(np.column_stack([X, y]), axis=0, return_counts=True)
    parts = held(table[:, :-1], table[:, -1].astype(int), 1.0 * counts)
    assert np.abs(parts - counts / 3).max() < 1


def waves(n_waves, share_changing, rng):
    """A panel of yes/no answers that seldom change."""
    changes = rng.random((600, n_waves)) < [0.5, *[share_changing] * (n_waves - 1)]
    return np.logical_xor.accumulate(changes, axis=1)


@pytest.mark.parametrize(
    "rows",
    [
        lambda rng: waves(16, 0.01, rng),
        lambda rng: waves(40, 0.005, rng),
        lambda rng: (rng.random((600, 30)) < 0.5) & (rng.random((600, 1)) < 0.5),
    ],
    ids=["panel", "long panel", "half say no to all"],
)
def test_common_patterns_of_closely_related_columns_are_separate_cases(rows):
    rng = np.random.default_rng(0)
    table = np.column_stack([rows(rng), rng.integers(2, size=600)])
    table, counts = np.unique(table, axis=0, return_counts=True)
    parts = held(1.0 * table[:, :-1], table[:, -1], 1.0 * counts)
    assert counts.max() > 50
    assert np.abs(parts - counts / 3)[:, counts > 6].max() < 1


@pytest.mark.parametrize(
    "coding",
    [
        lambda dummies: dummies,
        lambda dummies: dummies[:, :, 1:],
        lambda dummies: dummies.cumsum(axis=2),
        lambda dummies: dummies.transpose(0, 2, 1),
        lambda dummies: dummies[:, :, 1:] - dummies[:, :, :1],
    ],
    ids=["one-hot", "drop first", "cumulative", "level by level", "effects"],
)
@pytest.mark.parametrize(("n_variables", "n_levels"), [(16, 2), (10, 3), (4, 12)])
def test_the_coding_of_a_table_of_counts_plays_no_part(coding, n_variables, n_levels):
    rng = np.random.default_rng(0)
    levels = rng.integers(n_levels, size=(3000, n_variables))
    levels, counts = np.unique(levels, axis=0, return_counts=True)
    X = coding(np.eye(n_levels)[levels]).reshape(len(levels), -1)
    parts = held(X, np.zeros(len(X), dtype=int), 1.0 * counts)
    assert (counts > 1).sum() > 50
    assert np.abs(parts - counts / 3).max() < 1


@pytest.mark.parametrize(("n_variables", "n_levels"), [(5, 3), (3, 6), (2, 12)])
def test_an_effect_coded_table_with_many_repeats_holds_no_copies(n_variables, n_levels):
    rng = np.random.default_rng(0)
    levels = rng.integers(n_levels, size=(600, n_variables))
    levels, counts = np.unique(levels, axis=0, return_counts=True)
    dummies = np.eye(n_levels)[levels]
    X = (dummies[:, :, 1:] - dummies[:, :, :1]).reshape(len(levels), -1)
    parts = held(X, np.zeros(len(X), dtype=int), 1.0 * counts)
    assert np.abs(parts - counts / 3).max() < 1


@pytest.mark.parametrize("n_levels", [2, 5])
def test_a_few_copies_among_many_dummies_stay_in_one_fold(n_levels):
    levels = np.random.default_rng(0).integers(n_levels, size=(500, 30))
    X = np.eye(n_levels)[levels].reshape(500, -1)
    counts = 1.0 + (np.arange(500) < 50)
    assert_array_equal(held(X, np.arange(500) % 2, counts).max(axis=0), counts)
