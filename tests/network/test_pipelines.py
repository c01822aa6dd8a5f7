"""Pipelines and searches, against bare estimators and loops written out by hand."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    KFold,
    RandomizedSearchCV,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection

from sklearn_mrf import (
    BoltzmannMachine,
    GaussianMRF,
    IsingStructure,
    RestrictedBoltzmannMachine,
    network,
    plots,
)

QUIET = {"random_state": 0, "verbose": 0}
N = 90
WALK = np.random.default_rng(0).normal(size=(N, 4)).cumsum(axis=1)
X = pd.DataFrame(WALK, columns=list("abcd"))
GAPS = X.mask(np.random.default_rng(1).random(X.shape) < 0.15)
COUNTS = np.random.default_rng(2).integers(0, 4, N).astype(float)
FIELD = GaussianMRF(alpha=0.05, tol=1e-9, weight_kind="frequency")

pytestmark = pytest.mark.filterwarnings("ignore:The selected graph is empty")


def draws(n_resamples, weights=None):
    """Yield the rows of each resample that `QUIET` seeds, copies and all."""
    weights = np.ones(N) if weights is None else weights
    for number in range(n_resamples):
        rng = np.random.default_rng([0, number])
        counts = rng.multinomial(int(weights.sum()), weights / weights.sum())
        yield np.repeat(np.arange(N), counts)


def upper(fit):
    return fit.partial_correlation_[np.triu_indices(fit.n_features_in_, 1)]


def one_candidate(estimator):
    return GridSearchCV(estimator, {}, cv=2)


def no_op(estimator):
    return make_pipeline(FunctionTransformer(), "passthrough", estimator)


def assert_same_resamples(wrapped, bare, table, **options):
    for function, part in (
        (network.bootstrap, "edges"),
        (network.stability, "correlations"),
    ):
        found = function(wrapped, table, 3, **options, **QUIET)
        expected = function(bare, table, 3, **options, **QUIET)
        assert found.n_failed == 0
        assert_frame_equal(getattr(found, part), getattr(expected, part), atol=1e-6)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda e: make_pipeline(StandardScaler(), e),
        lambda e: make_pipeline(make_pipeline(StandardScaler()), no_op(e)),
        lambda e: one_candidate(make_pipeline(StandardScaler(), e)),
        lambda e: make_pipeline(StandardScaler(), one_candidate(e)),
        lambda e: one_candidate(no_op(one_candidate(e))),
    ],
)
def test_wrappers_that_change_nothing(wrap, routing):
    wrapped = wrap(clone(FIELD))
    with sklearn.config_context(enable_metadata_routing=routing):
        assert_same_resamples(wrapped, FIELD, X, sample_weight=COUNTS)
        assert_same_resamples(wrapped.fit(X), FIELD, X)


@pytest.mark.parametrize("weights", [COUNTS + 0.3, COUNTS * 1e7])
def test_weights_that_rows_cannot_be_repeated_by(weights):
    wrapped = make_pipeline(StandardScaler(), FIELD)
    assert_same_resamples(wrapped, FIELD, X, sample_weight=weights)


@pytest.mark.parametrize("wrap", [no_op, one_candidate])
@pytest.mark.parametrize(
    ("bare", "table"),
    [
        (GaussianMRF(alpha="cv", n_alphas=4), GAPS),
        (IsingStructure(alpha="cv", n_alphas=4), (X > 0) + 1),
        (BoltzmannMachine("exact"), (GAPS > 0).astype(float).mask(GAPS.isna())),
    ],
)
def test_inner_folds_gaps_and_codings_are_those_of_a_bare_fit(wrap, bare, table):
    assert_same_resamples(wrap(bare), bare, table)


@pytest.mark.parametrize(
    "container", [np.asarray, np.ndarray.tolist, sparse.coo_array, pl.DataFrame]
)
def test_any_table(container):
    bare = BoltzmannMachine("exact")
    table = container((WALK > 0).astype(float))
    assert_same_resamples(one_candidate(no_op(bare)), bare, table)


@pytest.mark.parametrize("weights", [None, COUNTS])
def test_an_imputer_is_refitted_on_each_resample(weights):
    pipeline = make_pipeline(SimpleImputer(strategy="median"), FIELD)
    result = network.bootstrap(pipeline, GAPS, 4, sample_weight=weights, **QUIET)
    expected = [
        upper(clone(pipeline).fit(GAPS.iloc[rows])[-1]) for rows in draws(4, weights)
    ]
    assert_allclose(result.samples.toarray(), expected, atol=1e-6)
    assert result.edges["source"].tolist() == list("aaabbc")
    whole = GAPS if weights is None else GAPS.loc[GAPS.index.repeat(weights)]
    estimate = upper(clone(pipeline).fit(whole)[-1])
    assert_allclose(result.edges["weight"], estimate, atol=1e-6)


@pytest.mark.parametrize("unit", [0.5, 1e9])
def test_a_step_without_weights_gets_rows_in_proportion(unit):
    pipeline = make_pipeline(SimpleImputer(), FIELD)
    weights = np.tile([1.0, 3.0], N // 2)
    found = network.bootstrap(pipeline, GAPS, 1, sample_weight=unit * weights, **QUIET)
    means = GAPS.mul(weights, axis=0).sum() / GAPS.notna().mul(weights, axis=0).sum()
    expected = clone(FIELD).fit(GAPS.fillna(means), sample_weight=weights)
    # Halves are rounded to whole rows; a million rows leave next to no error.
    tolerance = 0.01 if unit < 1 else 1e-5
    assert_allclose(found.edges["weight"], upper(expected), atol=tolerance)


def squared_error(fitted, table):
    return -np.nanmean((fitted.predict(table) - np.asarray(table)) ** 2)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scoring": squared_error},
        {"scoring": {"error": squared_error}, "refit": "error"},
    ],
)
def test_a_search_selects_anew_with_copies_in_one_fold(options):
    pipeline = make_pipeline(SimpleImputer(), FIELD)
    grid = {"gaussianmrf__alpha": np.geomspace(0.005, 0.15, 6)}
    search = GridSearchCV(pipeline, grid, cv=3, **options)
    result = network.bootstrap(search, GAPS, 5, **QUIET)
    chosen = set()
    for rows, found in zip(draws(5), result.samples.toarray(), strict=True):
        fold = rows // (N // 3)
        cv = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(3)]
        best = clone(search).set_params(cv=cv).fit(GAPS.iloc[rows]).best_estimator_[-1]
        assert_allclose(found, upper(best), atol=1e-6)
        chosen.add(best.alpha)
    assert len(chosen) > 1


def test_candidates_are_scored_with_the_users_options():
    seen = set()

    def record(fitted, table):
        seen.add((fitted.calibrate, fitted.split_weights))
        return 0.0

    search = GridSearchCV(IsingStructure(), {"alpha": [0.02]}, scoring=record, cv=2)
    network.bootstrap(search, X > 0, 1, **QUIET)
    assert seen == {(True, True), (True, False)}


def test_a_searched_graph():
    graphs = [[("a", "b"), ("b", "c"), ("c", "d"), (end, "d")] for end in "ab"]
    search = GridSearchCV(GaussianMRF("exact"), {"graph": graphs}, cv=3)
    result = network.bootstrap(search, X, 12, **QUIET)
    edges = result.edges.set_index(["source", "target"])
    rivals = edges.loc[[("a", "d"), ("b", "d")]]
    assert len(edges) == 5
    assert rivals["inclusion"].sum() == pytest.approx(1)
    assert (rivals["weight"] != 0).sum() == 1


def test_a_searched_estimator_and_a_halving_search():
    pipeline = Pipeline([("scale", StandardScaler()), ("net", "passthrough")])
    grid = {"net": [GaussianMRF(alpha=0.95), FIELD]}
    for search in (GridSearchCV, HalvingGridSearchCV):
        assert_same_resamples(search(pipeline, grid, cv=2), FIELD, X)


def with_rare_column():
    return X.assign(a=np.arange(N) == 0).astype(float)


@pytest.mark.parametrize("container", [pd.DataFrame, np.asarray])
@pytest.mark.filterwarnings("ignore:Column")
def test_a_column_that_a_resample_drops_is_isolated(container):
    table = container(with_rare_column())
    pipeline = make_pipeline(VarianceThreshold(), FIELD)
    with pytest.warns(UserWarning, match="kept other columns"):
        found = network.bootstrap(pipeline, table, 8, **QUIET)
    expected = network.bootstrap(FIELD, table, 8, **QUIET)
    assert expected.n_constant > 0
    assert_frame_equal(found.edges, expected.edges, atol=1e-6)

    options = {"measures": ["strength"], **QUIET}
    with pytest.warns(UserWarning, match="kept other columns"):
        found = network.stability(pipeline, table, 8, **options)
    expected = network.stability(FIELD, table, 8, **options)
    assert_frame_equal(found.correlations, expected.correlations, atol=1e-6)


class WidestFirst(TransformerMixin, BaseEstimator):
    """Keep the three columns of largest variance, in that order."""

    def fit(self, X, y=None):
        self.kept_ = list(X.var().nlargest(3).index)
        return self

    def transform(self, X):
        return X[self.kept_]


def test_columns_in_another_order_or_newly_kept_are_matched_by_name():
    table = X / X.std() * [1, 1.01, 1.02, 1.03]
    pipeline = make_pipeline(WidestFirst(), FIELD)
    with pytest.warns(UserWarning, match="kept other columns"):
        result = network.bootstrap(pipeline, table, 8, **QUIET)
    pairs = list(zip(result.edges["source"], result.edges["target"], strict=True))
    assert pairs == [("d", "c"), ("d", "b"), ("c", "b")]
    for rows, found in zip(draws(8), result.samples.toarray(), strict=True):
        graph = network.to_networkx(clone(pipeline).fit(table.iloc[rows])[-1])
        expected = [
            graph.get_edge_data(*pair, {"weight": 0})["weight"] for pair in pairs
        ]
        assert_allclose(found, expected, atol=1e-6)


def test_columns_that_cannot_be_matched_fail_their_resample():
    pipeline = make_pipeline(VarianceThreshold(), FunctionTransformer(np.cbrt), FIELD)
    with pytest.warns(UserWarning, match="resamples failed.*get_feature_names_out"):
        result = network.bootstrap(pipeline, with_rare_column(), 8, **QUIET)
    lacking = [k for k, rows in enumerate(draws(8)) if 0 not in rows]
    assert result.failures["resample"].tolist() == lacking


def test_unseeded_steps_searches_and_folds_get_seeds():
    pipeline = make_pipeline(GaussianRandomProjection(3), GaussianMRF())
    search = RandomizedSearchCV(
        pipeline,
        {"gaussianmrf__alpha": np.linspace(0.01, 0.3, 30)},
        n_iter=2,
        cv=KFold(2, shuffle=True),
    )
    one = network.bootstrap(search, X, 4, n_jobs=1, **QUIET)
    two = network.bootstrap(search, X, 4, n_jobs=2, **QUIET)
    assert_frame_equal(one.edges, two.edges, check_exact=True)
    assert search.cv.random_state is None
    assert not hasattr(search, "best_estimator_")

    seen = network.edge_table(search.fit(X))
    edges = network.bootstrap(search, X, 1, **QUIET).edges.query("weight != 0")
    assert_frame_equal(edges[list(seen)].reset_index(drop=True), seen)


def test_tables_and_plots_take_a_fitted_wrapper():
    bare = GaussianMRF().fit(X)
    wrapped = one_candidate(make_pipeline(StandardScaler(), GaussianMRF())).fit(X)
    assert_frame_equal(network.edge_table(wrapped), network.edge_table(bare))
    assert_frame_equal(network.centrality(wrapped), network.centrality(bare))
    assert plots.NetworkDisplay.from_estimator(wrapped).labels == list("abcd")
    matrix = plots.WeightMatrixDisplay.from_estimator(wrapped)
    assert_allclose(matrix.weights, bare.partial_correlation_)
    path = plots.PenaltyPathDisplay.from_estimator(wrapped)
    assert path.selected == pytest.approx(bare.alpha_)


@pytest.mark.parametrize(
    ("steps", "table", "labels"),
    [
        ([SimpleImputer(), VarianceThreshold()], X.assign(b=0), ["a", "c", "d"]),
        ([SimpleImputer(), VarianceThreshold()], X.assign(b=0).to_numpy(), [0, 2, 3]),
        ([ColumnTransformer([("t", "passthrough", ["d", "a"])])], X, ["t__d", "t__a"]),
        ([StandardScaler(), FunctionTransformer()], X, list("abcd")),
        ([StandardScaler(), FunctionTransformer(np.fliplr)], X, [0, 1, 2, 3]),
        ([FunctionTransformer(np.tanh), StandardScaler()], X, list("abcd")),
    ],
)
def test_names_follow_the_steps(steps, table, labels):
    pipeline = make_pipeline(*steps, clone(FIELD)).fit(table)
    assert list(network.to_networkx(pipeline)) == labels


@pytest.mark.parametrize("wrap", [clone, no_op, one_candidate])
@pytest.mark.parametrize("final", [RestrictedBoltzmannMachine(2), StandardScaler()])
def test_only_a_network_is_resampled(wrap, final):
    with pytest.raises(TypeError, match=type(final).__name__):
        network.bootstrap(wrap(final), X > 0, 2, **QUIET)


def test_a_search_must_hold_a_fit():
    with pytest.raises(NotFittedError):
        network.edge_table(no_op(one_candidate(FIELD)))
    search = one_candidate(FIELD).set_params(refit=False)
    with pytest.raises(ValueError, match="refit=False"):
        network.bootstrap(search, X, 2, **QUIET)
    with pytest.raises(ValueError, match="refit=False"):
        network.centrality(search.fit(X))


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_a_search_without_scores_does_not_pick_blindly():
    search = GridSearchCV(FIELD, {"alpha": [0.1, 0.2]}, scoring=lambda *_: np.nan)
    with pytest.raises(ValueError, match="No candidate"):
        network.bootstrap(search, X, 2, **QUIET)


@pytest.mark.filterwarnings("error:X .* feature names")
@pytest.mark.parametrize(("fitted_to", "given"), [(X, WALK), (WALK, X)])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda e: make_pipeline(SimpleImputer(), e),
        lambda e: no_op(make_pipeline(SimpleImputer(), StandardScaler(), e)),
        lambda e: one_candidate(make_pipeline(SimpleImputer(), e)),
        one_candidate,
    ],
)
def test_fitted_to_a_frame_and_given_its_array_or_the_reverse(wrap, fitted_to, given):
    wrapped = wrap(clone(FIELD)).fit(fitted_to)
    assert_same_resamples(wrapped, clone(FIELD).fit(fitted_to), given)
