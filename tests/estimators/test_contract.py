"""scikit-learn's estimator checks, and what all the densities promise alike."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_mrf import (
    BoltzmannMachine,
    GaussianMRF,
    HarmonicClassifier,
    IsingStructure,
    MixedMRF,
    MRFClassifier,
    RestrictedBoltzmannMachine,
    inference,
)

from ..helpers import random_model, with_gaps

CHECKED = [
    *(BoltzmannMachine(m, binarize=0.5) for m in ("pl", "pmm")),
    *(BoltzmannMachine(m, binarize=0.5, max_iter=8) for m in ("auto", "mcmc")),
    # One check has 30 columns, whose complete graph is too wide for a junction tree.
    BoltzmannMachine("exact", binarize=0.5, graph=[(0, 1)]),
    BoltzmannMachine("bp", binarize=0.5, l2=10),
    BoltzmannMachine("cd", binarize=0.5, max_iter=40),
    *(
        IsingStructure(m, binarize=0.5, n_alphas=10)
        for m in ("stepwise", "l1-logistic", "pl", "glasso", "chow-liu")
    ),
    # With a cv option, that check repeats its 15 rows, which then support many edges.
    IsingStructure("exact", binarize=0.5, n_alphas=10, graph=[(0, 1)]),
    GaussianMRF(n_alphas=10),
    GaussianMRF(correlation="rank"),
    GaussianMRF(alpha="cv", n_alphas=5),
    # The same check has fewer rows than columns, which the complete graph cannot fit.
    GaussianMRF("exact", graph=[(0, 1)]),
    *(
        RestrictedBoltzmannMachine(3, method=m, n_iter=5, binarize=0.5)
        for m in ("pcd", "cd", "exact", "bp", "pl")
    ),
    MixedMRF(),
    MixedMRF("group-lasso", alpha=0.1),
    MixedMRF("pl", l2=1),
    MixedMRF("exact", l2=1, graph=[(0, 1)]),
    RestrictedBoltzmannMachine(1, visible="gaussian"),
    MRFClassifier(BoltzmannMachine("pl", binarize=0.5)),
    MRFClassifier(GaussianMRF(alpha=0.1)),
    HarmonicClassifier(),
    HarmonicClassifier("precomputed"),
]


def expected_failures(estimator):
    if isinstance(estimator, HarmonicClassifier):
        return {"check_classifiers_classes": "-1 means unlabelled"}
    if isinstance(
        estimator, BoltzmannMachine | IsingStructure | RestrictedBoltzmannMachine
    ):
        reason = "assumes a classifier's output shape"
        return {
            f"check_estimator_sparse_{form}": reason for form in ("array", "matrix")
        }
    return {}


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(CHECKED, expected_failed_checks=expected_failures)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


BINARY = [
    BoltzmannMachine(random_state=0),
    IsingStructure(random_state=0),
    RestrictedBoltzmannMachine(4, n_iter=3, random_state=0),
]
DENSITIES = [*BINARY, GaussianMRF(alpha=0.05)]


def name(estimator):
    return type(estimator).__name__


@pytest.fixture(scope="module")
def X():
    return inference.sample(random_model(0, 6, scale=2.5), 400, random_state=0)


@pytest.fixture(scope="module")
def frame(X):
    return pd.DataFrame(with_gaps(X, 0.05), columns=list("abcdef"))


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.parametrize("estimator", DENSITIES, ids=name)
def test_every_container_gives_the_same_fit(estimator, X, tmp_path):
    np.save(tmp_path / "X.npy", X)
    forms = [
        read_only(X),
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        X.astype(np.uint8),
        X.astype(bool),
        X.astype(">f8"),
        X.astype(int).astype(str),
        X.tolist(),
        pd.DataFrame(X),
        pl.DataFrame(X.astype(bool), orient="row"),
    ]
    if estimator in BINARY:
        forms += [sparse.csr_matrix(X), sparse.coo_array(X)]
    expected = clone(estimator).fit(X).score_samples(X)
    for form in forms:
        assert_allclose(
            clone(estimator).fit(form).score_samples(form), expected, atol=1e-9
        )


@pytest.mark.parametrize("estimator", DENSITIES, ids=name)
def test_every_spelling_of_a_gap_gives_the_same_fit(estimator, frame):
    text = frame.map(lambda x: " " if np.isnan(x) else f" {x:.0f}")
    forms = [
        frame.astype("Int64"),
        frame.astype("boolean"),
        frame.astype("category"),
        frame.astype("Int8").astype(object),
        frame.astype(object).where(frame.notna(), None),
        text,
        pl.DataFrame(frame.to_dict("list")).fill_nan(None).cast(pl.Int8),
        pl.DataFrame(frame.to_dict("list")).fill_nan(None).cast(pl.Boolean),
    ]
    expected = clone(estimator).fit(frame).score_samples(frame)
    for form in forms:
        assert_allclose(
            clone(estimator).fit(form).score_samples(form), expected, atol=1e-9
        )


@pytest.mark.parametrize("estimator", BINARY, ids=name)
@pytest.mark.parametrize(
    ("codes", "coding"),
    [((-1, 1), "auto"), ((1, 2), "auto"), ((False, True), "auto"), ((5, 3), (5, 3))],
)
def test_codings_give_the_same_model_and_come_back(estimator, X, codes, coding):
    plain, coded = clone(estimator).fit(X), np.where(X == 1, codes[1], codes[0])
    fitted = clone(estimator).set_params(coding=coding).fit(coded)
    assert tuple(fitted.coding_) == codes
    assert_allclose(fitted.predict_proba(coded), plain.predict_proba(X))
    assert (
        fitted.predict(coded) == np.where(plain.predict(X) == 1, codes[1], codes[0])
    ).all()
    assert set(fitted.sample(200).ravel().tolist()) == set(codes)
    assert (fitted.predict(coded).dtype == bool) == (coded.dtype == bool)


@pytest.mark.parametrize("estimator", DENSITIES, ids=name)
def test_bad_cells_are_named_and_the_old_fit_stays(estimator, frame):
    fitted = clone(estimator).fit(frame)
    before = fitted.score(frame)
    cases = [(np.inf, "'c' contains infinity"), ("yes", "'c' is not numeric.*'yes'")]
    if estimator in BINARY:
        cases.append((9, "'c' holds the value 9.*binarize="))
    for value, message in cases:
        broken = frame.iloc[:, :4].astype(object)
        broken.iloc[7, 2] = value
        with pytest.raises(ValueError, match=message):
            fitted.fit(broken)
    with pytest.raises(ValueError, match="'c' is NaN in every row"):
        fitted.fit(frame.assign(c=np.nan))
    with pytest.raises(ValueError, match="Unknown method 'best'; choose from"):
        fitted.set_params(method="best").fit(frame)
    assert fitted.score(frame) == before


@pytest.mark.parametrize("estimator", DENSITIES, ids=name)
def test_one_row_and_one_column(estimator, X):
    column = clone(estimator).fit(X[:, :1])
    assert np.isfinite(column.score(X[:, :1]))
    assert column.sample(3).shape == column.predict(X[:3, :1]).shape == (3, 1)
    if estimator in BINARY:
        assert (clone(estimator).fit(X[:1]).predict(X[:1]) == X[:1]).all()
    else:
        with pytest.raises(ValueError, match="1 sample"):
            clone(estimator).fit(X[:1])


@pytest.mark.parametrize("estimator", DENSITIES, ids=name)
def test_pipelines_search_and_pickle(estimator, X, frame):
    y = X[:, 0].astype(int)
    pipeline = make_pipeline(clone(estimator), LogisticRegression()).set_output(
        transform="pandas"
    )
    assert cross_val_score(pipeline, frame, y, cv=3).mean() > 0.5
    assert not pipeline.fit(frame, y)[0].transform(frame).isna().any().any()
    option = "l2" if "l2" in estimator.get_params() else "alpha"
    search = GridSearchCV(estimator, {option: [1e4, 0.01]}, cv=2).fit(frame)
    assert search.best_params_ == {option: 0.01}
    copy = pickle.loads(pickle.dumps(search.best_estimator_))
    assert (copy.score_samples(frame) == search.score_samples(frame)).all()
    assert copy.model_.names[:6] == tuple("abcdef")


@pytest.mark.parametrize("estimator", DENSITIES, ids=name)
def test_drop_uses_the_complete_rows(estimator, frame):
    dropped = clone(estimator).set_params(missing="drop")
    assert_allclose(
        dropped.fit(frame).score(frame),
        clone(estimator).fit(frame.dropna()).score(frame),
    )
    with pytest.raises(ValueError, match="Every row has a NaN"):
        dropped.fit(np.where(np.eye(6), np.nan, 1))


@pytest.mark.parametrize("estimator", BINARY, ids=name)
def test_likelihoods_sum_to_one_and_marginalise(estimator, X):
    fitted = clone(estimator).fit(X)
    states = (np.arange(64)[:, None] >> np.arange(6) & 1).astype(float)
    chances = np.exp(fitted.score_samples(states))
    assert chances.sum() == pytest.approx(1)
    row = [1, np.nan, 0, np.nan, np.nan, 1]
    agree = (states[:, [0, 2, 5]] == [1, 0, 1]).all(axis=1)
    assert_allclose(
        np.exp(fitted.score_samples([row, [np.nan] * 6])), [chances[agree].sum(), 1]
    )
    assert fitted.predict_proba([row])[0, 1] == pytest.approx(
        chances[agree] @ states[agree, 1] / chances[agree].sum()
    )
    own = np.where(X == 1, fitted.predict_proba(X), 1 - fitted.predict_proba(X))
    assert_allclose(fitted.pseudo_log_likelihood(X), np.log(own).sum(axis=1))
    assert_allclose(fitted.sample(40_000).mean(axis=0), chances @ states, atol=0.01)
    assert fitted.score(states, sample_weight=chances) == pytest.approx(
        chances @ np.log(chances)
    )
