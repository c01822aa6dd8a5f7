"""What a fitted MixedMRF says about rows, and its place in scikit-learn."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import trapezoid
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_mrf import MixedMRF, MRFClassifier
from sklearn_mrf.network import describe

from ..helpers import read_csv
from .mixed_tables import EDGES, PAIN, blanked, clinic, edges_of

pytestmark = pytest.mark.filterwarnings("error")

X = clinic()


@pytest.fixture(scope="module")
def field():
    return MixedMRF(random_state=0).fit(X)


def test_the_default_finds_the_tree_whatever_the_units_and_labels(field):
    assert edges_of(field) == EDGES
    renamed = X["site"].map({"east": "c", "north": "a", "west": "b"})
    other = X.assign(site=renamed, dose=1e6 + 1000 * X["dose"])[::-1]
    refit = MixedMRF().fit(other)
    assert_allclose(refit.weights_, field.weights_, atol=1e-4)
    assert refit.score(other) == pytest.approx(field.score(X) - np.log(1000), abs=1e-4)


def test_a_site_explains_two_scores():
    rng = np.random.RandomState(229)
    site = rng.randint(3, size=1000)
    scores = rng.standard_normal((1000, 2)) + 1.5 * (site == 1)[:, None]
    table = pd.DataFrame(scores, columns=["a", "b"]).assign(site=pd.Categorical(site))
    assert edges_of(MixedMRF().fit(table)) == {("a", "site"), ("b", "site")}


def test_scores_are_a_distribution_and_gaps_are_summed_out(field):
    doses = np.linspace(-8, 9, 69)
    sites = field.categories_["site"]
    cells = product(sites, doses, [np.nan], PAIN, ["no", "yes"])
    grid = pd.DataFrame(cells, columns=X.columns)
    chances = np.exp(field.score_samples(grid)).reshape(3, len(doses), 3, 2)
    joint = trapezoid(chances, doses, axis=1)
    assert joint.sum() == pytest.approx(1, abs=1e-6)

    row = grid.iloc[[0]].assign(site="west", dose=np.nan, pain=None, smokes="yes")
    assert np.exp(field.score(row)) == pytest.approx(joint[2, :, 1].sum(), abs=1e-6)
    given = field.predict_proba(row)
    assert list(given) == ["site", "pain", "smokes"]
    assert_allclose(given["pain"][0], joint[2, :, 1] / joint[2, :, 1].sum(), atol=1e-6)
    assert_allclose(given["site"][0], joint[..., 1].sum(1) / joint[..., 1].sum(), 1e-5)
    density = chances[2, :, :, 1].sum(axis=1)
    mean = density @ doses / density.sum()
    assert field.transform(row)["dose"].item() == pytest.approx(mean, abs=1e-6)
    drawn = field.sample(4000).query("site == 'west' and smokes == 'yes'")
    assert len(drawn) / 4000 == pytest.approx(joint[2, :, 1].sum(), abs=0.03)
    assert drawn["dose"].mean() == pytest.approx(mean, abs=0.12)


def test_the_pseudo_likelihood_sums_each_cells_share_of_the_score(field):
    rows = blanked(X[:12], 0.2)
    whole = field.score_samples(rows)
    parts = [whole - field.score_samples(rows.assign(**{name: np.nan})) for name in X]
    assert_allclose(field.pseudo_log_likelihood(rows), np.sum(parts, axis=0), atol=1e-8)


def test_a_level_never_seen_is_named_once_and_has_a_reserved_chance(field):
    rows = X[:6].assign(dose=np.nan, score=np.nan, pain=None, smokes=None)
    rows["site"] = ["east", "north", "west", "south", "moon", None]
    with pytest.warns(UserWarning, match="'south', 'moon' in column 'site'") as caught:
        chances = np.exp(field.score_samples(rows))
    assert len(caught) == 1
    assert 0 < chances[3] == chances[4] < 1e-6
    assert 1 - 1e-6 < chances[:5].sum() <= 1
    with pytest.warns(UserWarning, match="never saw"):
        filled = field.transform(rows)
    assert filled["site"][3] == "south"
    assert filled["dose"][3] == filled["dose"][5]


def test_a_declared_level_without_rows_gets_prior_mass(field):
    sites = pd.Categorical(X["site"], ["east", "north", "south", "west"])
    declared = MixedMRF().fit(X.assign(site=sites))
    assert edges_of(declared) == EDGES
    assert_allclose(declared.weights_, field.weights_, atol=0.02)
    row = X[:1].assign(site="south", dose=np.nan, score=np.nan, pain=None, smokes=None)
    assert 1e-6 < np.exp(declared.score(row)) < 2 / len(X)


def test_rows_without_weight_have_no_say(field):
    extra = X[:2].assign(site="south", dose=1e3)
    weights = np.r_[np.ones(len(X)), 0, 0]
    fitted = MixedMRF().fit(pd.concat([X, extra]), sample_weight=weights)
    assert fitted.categories_ == field.categories_
    assert_allclose(fitted.weights_, field.weights_)


def test_a_graph_is_given_by_name():
    assert edges_of(MixedMRF("pl", l2=1, graph=sorted(EDGES)).fit(X)) == EDGES


def test_a_search_survives_folds_that_lack_a_level():
    """Each rare value is in one fold, whose scores must stay of the usual size."""
    rare = np.arange(len(X)) == 0
    counts = np.where(rare, 7, np.random.default_rng(0).integers(7, size=len(X)))
    table = X.assign(site=X["site"].mask(rare, "south"), flag=1 * rare, count=counts)
    grid = {"graph": [[], sorted(EDGES)]}
    search = GridSearchCV(MixedMRF("pl", l2=1), grid, cv=KFold(3), error_score="raise")
    with pytest.warns(UserWarning, match="never saw|whole numbers|constant"):
        search.fit(table)
    assert search.best_params_["graph"]
    scores = np.array([search.cv_results_[f"split{k}_test_score"] for k in range(3)])
    assert np.ptp(scores, axis=0).max() < 1


def test_it_imputes_in_a_pipeline():
    encoder = make_column_transformer(
        (OneHotEncoder(), ["site", "pain"]), ("passthrough", ["dose", "score"])
    )
    pipeline = make_pipeline(MixedMRF("pl", l2=1), encoder, LogisticRegression())
    table = blanked(X.drop(columns="smokes"))
    assert pipeline.fit(table, X["smokes"]).score(table, X["smokes"]) > 0.68


def test_a_classifier_takes_text_and_gaps():
    """The classes differ only in a link, which a linear model cannot use."""

    def draw(n, seed):
        parts = clinic(n, seed), clinic(n, seed + 1, link=-0.8)
        return blanked(pd.concat(parts), 0.03, seed), np.repeat(["up", "down"], n)

    table, y = draw(150, 0)
    # One class lacks a level and has a constant. In the other, the level gives it.
    table["ward"] = np.where(np.arange(300) < 3, "rare", "usual")
    table["extra"] = np.where(np.arange(300) < 3, 0.5, 0.0)
    density = MixedMRF("pl", l2=1, kinds={"extra": "continuous"}, missing="drop")
    classifier = MRFClassifier(density, random_state=0).fit(table, y)
    new, truth = draw(300, 2)
    new = new.assign(ward="usual", extra=0.0)
    assert log_loss(truth, classifier.predict_proba(new)) < 0.5
    assert classifier.estimators_[0].categories_["ward"] == ["rare", "usual"]
    with pytest.warns(UserWarning, match="never saw 'moon'") as caught:
        chances = classifier.predict_proba(new[:3].assign(site="moon"))
    assert len(caught) == 1
    assert_allclose(chances, classifier.predict_proba(new[:3].assign(site=None)))


def test_the_default_classifier_matches_logistic_regression_on_heart():
    heart = read_csv("mixed/heart.csv")
    y = heart.pop("disease")
    classifier = MRFClassifier(MixedMRF(kinds={"ca": "ordinal"}), random_state=0)
    linear = make_pipeline(StandardScaler(), LogisticRegression())
    losses = [
        log_loss(y[1::2], model.fit(table[::2], y[::2]).predict_proba(table[1::2]))
        for model, table in [(classifier, heart), (linear, pd.get_dummies(heart))]
    ]
    assert losses[0] < losses[1] + 0.05


def test_threads_do_not_change_the_fit():
    table = blanked(X[:150])
    fits = [MixedMRF(n_jobs=n_jobs, random_state=0).fit(table) for n_jobs in (1, 2)]
    assert_allclose(fits[0].weights_, fits[1].weights_, rtol=0, atol=1e-12)
    assert fits[0].sample(5).equals(fits[1].sample(5))


@pytest.mark.parametrize("dtype", [object, "category"])
def test_two_words_are_binary_in_a_stated_order(dtype):
    rng = np.random.default_rng(0)
    is_male = np.append(True, rng.random(199) < 0.7)
    sex = pd.Series(np.where(is_male, "male", "female"), dtype=dtype)
    table = pd.DataFrame({"sex": sex, "height": is_male + rng.normal(size=200)})
    field = MixedMRF().fit(table)
    assert field.kinds_["sex"] == "binary"
    assert_allclose(field.weights_, MixedMRF().fit(table.assign(sex=is_male)).weights_)
    assert "'male' was counted as higher than 'female' in 'sex'" in describe(field)
    turned = MixedMRF(categories={"sex": ["male", "female"]}).fit(table)
    assert_allclose(turned.weights_, -field.weights_)
    assert "'female' was counted as higher than 'male'" in describe(turned)


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("words", [["Low", "High"], ["pre", "post"], ["bad", "good"]])
def test_the_ends_of_a_scale_are_ordered_by_their_meaning(words, dtype):
    is_upper = np.arange(60) % 2
    size = 2 * is_upper + np.random.default_rng(0).normal(size=60)
    group = pd.Series(np.array(words)[is_upper], dtype=dtype)
    field = MixedMRF().fit(pd.DataFrame({"group": group, "size": size}))
    assert field.categories_["group"] == words
    assert field.weights_[0, 1] > 0


def test_answers_keep_to_what_a_column_can_hold():
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    table = pd.DataFrame({"x": x, "cost": np.maximum(x + noise, 0), "fee": 3.5})
    with pytest.warns(UserWarning, match="'fee' is constant"):
        field = MixedMRF().fit(table)
    rows = pd.DataFrame({"x": [-3, np.nan], "cost": [np.nan, -2], "fee": 3.5})
    assert field.predict(rows)["cost"][0] == 0
    filled = field.transform(rows)
    assert filled["cost"].tolist() == [0, -2]
    assert filled["x"][1] < 0
    assert (field.sample(20)["fee"] == 3.5).all()


def test_a_row_or_a_columns_name_is_refused_with_the_way_out():
    table = pd.DataFrame({"site": list("abc") * 10, "w": np.sqrt(np.arange(30) % 11)})
    field = MixedMRF().fit(table)
    with pytest.raises(ValueError, match=r"X.iloc\[\[i\]\]"):
        field.predict(table.iloc[0])
    with pytest.raises(ValueError, match="got a dict"):
        field.predict({"site": "a", "w": 1})
    with pytest.raises(ValueError, match=r"X.pop\('w'\)"):
        field.fit(table, sample_weight="w")
