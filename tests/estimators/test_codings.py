"""Binary tables as people keep them give the fit of their 0/1 twin, and come back."""

import io
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_mrf import (
    BoltzmannMachine,
    GaussianMRF,
    HarmonicClassifier,
    IsingStructure,
    MRFClassifier,
    RestrictedBoltzmannMachine,
    network,
    plots,
)

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "ignore:Every column has only two values"
)

MACHINE = BoltzmannMachine("exact", l2=1, missing="drop", random_state=0)
RBM = RestrictedBoltzmannMachine(2, method="cd", n_iter=2, random_state=0)
ISING = IsingStructure("chow-liu", missing="drop", random_state=0)
FIELD = GaussianMRF("exact", missing="drop")
BINARY = [MACHINE, ISING, clone(RBM).set_params(missing="drop")]
ORDERED = pd.CategoricalDtype(["never", "daily"], ordered=True)


def name(estimator):
    return type(estimator).__name__


def chain(n_rows=150, seed=0, gaps=0.03):
    """Return four 0/1 columns, each of which mostly copies the one before."""
    rng = np.random.default_rng(seed)
    X = np.cumsum(rng.random((n_rows, 4)) < [0.4, 0.25, 0.25, 0.25], axis=1) % 2.0
    X[rng.random(X.shape) < gaps] = np.nan
    return pd.DataFrame(X, columns=list("abcd"))


def spelled(table, off, on):
    return table.astype(object).map({0: off, 1: on}.get)


def retyped(clean):
    """Return forms of a table that need no option."""
    typed = spelled(clean, "no", "yes")
    typed.iloc[::3] = spelled(clean, "No ", " YES").iloc[::3]
    typed.iloc[1::7] = spelled(clean, "n", "TRUE").iloc[1::7]
    polars = pl.read_csv(spelled(clean, "N", "Y").to_csv(index=False).encode())
    levels = polars.select(pl.all().replace({"N": "never", "Y": "daily"}))
    backwards = pd.CategoricalDtype(["yes", "no"], ordered=True)
    return {
        "yes and no": spelled(clean, "no", "yes"),
        "case and spaces": typed,
        "blank text": typed.fillna(" "),
        "spellings as categories": typed.astype("category"),
        "true and false": spelled(clean, "FALSE", "TRUE").astype("string"),
        "ordered": spelled(clean, "never", "daily").astype(ORDERED),
        "meaning before order": spelled(clean, "no", "yes").astype(backwards),
        "one column of words": clean.assign(c=spelled(clean.c, "N", "Y")),
        "booleans with gaps": spelled(clean, False, True),
        "polars text": polars,
        "polars categorical": polars.cast(pl.Categorical),
        "polars enum": levels.cast(pl.Enum(["never", "daily"])),
        "saved and read": pd.read_csv(io.StringIO(typed.to_csv(index=False))),
    }


CLEAN = chain()
FULL = chain(gaps=0)
MIXED = FULL.assign(
    a=spelled(FULL.a, "No", "Yes"),
    b=FULL.b + 1,
    c=spelled(FULL.c, "never", "daily").astype(ORDERED),
)


@pytest.mark.parametrize(
    ("estimator", "n_rows", "seed"),
    [(MACHINE, 1500, 0), (ISING, 60, 1), (BINARY[2], 40, 2), (FIELD, 200, 3)],
    ids=name,
)
def test_every_form_gives_the_clean_fit(estimator, n_rows, seed):
    clean = chain(n_rows, seed)
    expected = clone(estimator).fit(clean).score_samples(clean[:20])
    for form, table in retyped(clean).items():
        scores = clone(estimator).fit(table).score_samples(table[:20])
        assert_allclose(scores, expected, err_msg=form)


@pytest.mark.parametrize("estimator", [*BINARY, FIELD], ids=name)
def test_a_mask_is_nan(estimator):
    X = CLEAN.to_numpy()
    masked = np.ma.masked_equal(np.nan_to_num(X, nan=-999), -999)
    # Valid values under a mask must not be read either.
    hidden_ones = np.ma.array(np.nan_to_num(X, nan=1).astype(bool), mask=masked.mask)
    expected = clone(estimator).fit(X).score_samples(X)
    for table in (masked, masked.astype(int), hidden_ones, list(masked)):
        assert_allclose(clone(estimator).fit(table).score_samples(table), expected)


@pytest.mark.parametrize("estimator", BINARY, ids=name)
def test_a_mixed_table_warns_once_and_comes_back_in_its_own_terms(estimator):
    plain = clone(estimator).fit(FULL)
    with pytest.warns(UserWarning, match="'b' is coded 1/2.*2 was read as on") as seen:
        fit = pickle.loads(pickle.dumps(clone(estimator).fit(MIXED)))
    assert len(seen) == 1
    off, on = fit.coding_
    assert (off, on) == (("No", 1, "never", 0), ("Yes", 2, "daily", 1))
    assert fit.coding_.pair("c") == ("never", "daily")
    assert_allclose(fit.predict_proba(MIXED), plain.predict_proba(FULL))
    assert_array_equal(fit.predict(MIXED) == np.array(on, object), plain.predict(FULL))

    drawn = pd.DataFrame(fit.sample(50), columns=FULL.columns)
    plain_drawn = pd.DataFrame(plain.sample(50), columns=FULL.columns)
    assert_allclose(fit.score_samples(drawn), plain.score_samples(plain_drawn))
    assert (
        clone(estimator).set_params(coding=fit.coding_).fit(drawn).coding_
        == fit.coding_
    )


def test_transform_gives_numbers_that_the_fit_reads_again():
    plain = clone(MACHINE).fit(FULL)
    fit = clone(MACHINE).set_params(coding={"b": (1, 2)}).set_output(transform="pandas")
    filled = fit.fit_transform(MIXED)
    assert_array_equal(filled, FULL.assign(b=FULL.b + 1))
    assert_allclose(fit.score_samples(filled), plain.score_samples(FULL))
    expected = plain.transform(FULL.assign(a=np.nan, b=np.nan)) + np.array([0, 1, 0, 0])
    assert_allclose(fit.transform(MIXED.assign(a=None, b=np.nan)), expected)


@pytest.mark.parametrize(
    ("table", "coding"),
    [
        (spelled(FULL, "Absent", " present"), ("absent", "Present")),
        (spelled(FULL, "a", "A"), ["a", "A"]),
        (spelled(FULL, "yes", "no"), ("y", "n")),
        (FULL == 0, ("true", "false")),
        (spelled(FULL, 0, "x"), (0, "x")),
        (spelled(FULL, "7", "3"), ("7", "3")),
        (FULL.assign(b=2 - FULL.b), {"b": (2, 1)}),
        (FULL.assign(b=2 - FULL.b).to_numpy(), {1: (2, 1)}),
        (sparse.csr_array(FULL.assign(b=2 - FULL.b)), {1: (2, 1)}),
        (FULL.assign(b=0.1 + FULL.b).astype("float32"), {"b": (0.1, 1.1)}),
        (FULL.assign(d=spelled(FULL.d, "m", "f")), {"d": ("m", "f")}),
        (FULL.assign(a=2 * FULL.a - 1), "auto"),
        (FULL.assign(a=pd.Categorical(2 - FULL.a, [2, 1], ordered=True)), "auto"),
        (FULL.assign(a=pd.cut(FULL.a, 2)), "auto"),
        (spelled(FULL, "no", "yes").to_numpy().tolist(), "auto"),
    ],
)
def test_coding_takes_words_and_columns(table, coding):
    fit = clone(MACHINE).set_params(coding=coding).fit(table)
    expected = clone(MACHINE).fit(FULL).predict_proba(FULL)
    assert_allclose(fit.predict_proba(table), expected)


def test_a_uniform_table_unpacks_in_its_commonest_spelling():
    table = spelled(FULL, "No", "Yes")
    table.iloc[0] = " yes"
    fit = clone(MACHINE).fit(table)
    assert tuple(fit.coding_) == fit.coding_.pair("a") == ("No", "Yes")
    row = pd.DataFrame([["y", "FALSE", True, 0]], columns=FULL.columns)
    assert fit.transform(row).tolist() == [[1, 0, 1, 0]]


@pytest.mark.parametrize(
    ("others", "value", "pair"),
    [
        (FULL, 1, (0, 1)),
        (FULL + 1, 1, (1, 2)),
        (2 * FULL - 1, 1, (-1, 1)),
        (spelled(FULL, "no", "yes"), 1, (0, 1)),
        (FULL, "Yes", ("No", "Yes")),
        (spelled(FULL, "never", "daily").astype(ORDERED), "Daily", ("never", "daily")),
    ],
)
def test_a_column_of_one_value_takes_the_others_coding(others, value, pair):
    assert clone(MACHINE).fit(others.assign(d=value)).coding_.pair("d") == pair


def test_true_is_on_among_columns_in_which_one_is_off():
    with pytest.warns(UserWarning, match="'a', 'b', 'c' is coded 1/2"):
        fit = clone(MACHINE).fit((FULL + 1).assign(d=True))
    assert fit.coding_.pair("d") == (0, 1)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (spelled(FULL, "m", "f"), {}, r"'a' is not numeric.*coding=\(off, on\)"),
        (spelled(FULL, "m", "f").astype("category"), {}, "'a' is not numeric"),
        (MIXED.replace({"a": {"No": "maybe"}}), {}, "'a' is not numeric.*'maybe'"),
        (MIXED, {"coding": (1, 2)}, "'a' holds the value 'No', but reads as coded 1/2"),
        (MIXED[["a"]].assign(a="Yes"), {"coding": (1, 2)}, "holds the value 'Yes'"),
        (MIXED, {"binarize": 1.5}, "'a' is not numeric.*binarize"),
        (FULL.assign(b=[9, *(FULL.b[1:] + 1)]), {}, "'b' holds the value 9"),
        (FULL.assign(b=[2, *FULL.b[1:]]), {}, "'b' holds the value 2"),
        (FULL, {"coding": {"e": (0, 1)}}, "coding has 'e'"),
        (FULL.set_axis([1, 2, 3, 4], axis=1), {"coding": {0: (0, 1)}}, "coding has 0"),
        (FULL, {"coding": {"a": (0, 1)}, "binarize": 3}, "one threshold"),
        *(
            (FULL, {"coding": coding}, "two different numbers or words")
            for coding in ("ny", {"a": 1}, ("y", "yes"), ("", "x"), (np.nan, 1))
        ),
    ],
)
@pytest.mark.parametrize("estimator", [MACHINE, RBM], ids=name)
def test_what_cannot_be_read_is_named(estimator, table, options, message):
    with pytest.raises(ValueError, match=message):
        clone(estimator).set_params(**options).fit(table)


@pytest.mark.parametrize("mark", [1, True, "x", "Yes"])
@pytest.mark.parametrize(
    "estimator",
    [MACHINE, ISING, RBM, FIELD, MRFClassifier(MACHINE), HarmonicClassifier()],
    ids=name,
)
def test_tick_boxes_are_refused_with_the_way_out(estimator, mark):
    ticks = spelled(FULL, None, mark).assign(never_ticked=np.nan)
    with pytest.raises(ValueError, match=r"fillna\(0\).*notna\(\)"):
        clone(estimator).fit(ticks, np.arange(len(ticks)) % 2)


@pytest.mark.parametrize("estimator", BINARY, ids=name)
def test_one_tick_box_is_noticed_by_its_many_blanks(estimator):
    table = CLEAN.assign(c=CLEAN.c.replace(0, np.nan))
    with pytest.warns(UserWarning, match=r"'c' holds only 1.*fillna\(0\)"):
        clone(estimator).fit(table)
    clone(estimator).set_params(coding={"c": (0, 1)}).fit(table)
    # Here everyone who answered said yes.
    clone(estimator).fit(CLEAN.assign(c=CLEAN.c.replace(0, 1)))


def test_grey_values_may_stand_beside_words():
    grey = FULL.assign(b=FULL.b * 0.7)
    table = grey.assign(a=MIXED.a)
    expected = clone(RBM).fit_transform(grey)
    assert_allclose(clone(RBM).fit_transform(table), expected)


def test_a_gibbs_chain_runs_in_words():
    fit = clone(RBM).fit(spelled(FULL, "no", "yes").to_numpy())
    plain = clone(RBM).fit(FULL.to_numpy())
    state = fit.gibbs(fit.gibbs(["yes", "no", "no", "yes"]))
    assert_array_equal(state == "yes", plain.gibbs(plain.gibbs([1, 0, 0, 1])))


def test_classes_share_the_whole_tables_coding():
    # Each class shows one value of b, and the first would read its ones as on.
    y = FULL.b.astype(int)
    with pytest.warns(UserWarning, match="coded 1/2") as seen:
        fit = MRFClassifier(MACHINE).fit(MIXED, y)
    assert len(seen) == 1
    expected = MRFClassifier(MACHINE).fit(FULL, y).predict_proba(FULL)
    assert_allclose(fit.predict_proba(MIXED), expected)
    assert set(fit.estimators_[0].sample(50)[:, 2]) == {"never", "daily"}


@pytest.mark.parametrize(
    "estimator",
    [
        MACHINE,
        make_pipeline(FunctionTransformer(), MACHINE),
        GridSearchCV(MACHINE, {"l2": [1, 2]}, cv=2),
    ],
    ids=name,
)
def test_resamples_share_it_and_do_not_repeat_its_warning(estimator):
    with pytest.warns(UserWarning, match="coded 1/2") as seen:
        result = network.bootstrap(estimator, MIXED, 3, random_state=0, verbose=0)
    assert len(seen) == 1
    expected = network.bootstrap(estimator, FULL, 3, random_state=0, verbose=0)
    pd.testing.assert_frame_equal(result.edges, expected.edges)


def test_goodness_of_fit_counts_each_columns_on():
    with warnings.catch_warnings(action="ignore"):
        fit = clone(MACHINE).fit(MIXED)
    means = plots.GoodnessOfFitDisplay.from_estimator(fit, MIXED).means_
    assert_allclose(means["data"], FULL.mean())
    assert_allclose(means["model"], FULL.mean(), atol=0.03)


def scores_by_site(n_sites, seed):
    """Return two scores that are both higher at the second site, and the site."""
    rng = np.random.default_rng(seed)
    site = rng.integers(n_sites, size=200)
    scores = rng.standard_normal((200, 2)) + 1.5 * (site == 1)[:, None]
    return pd.DataFrame(scores, columns=["a", "b"]).assign(site=site)


@pytest.mark.parametrize(
    "estimator", [FIELD, HarmonicClassifier(), MRFClassifier(FIELD)], ids=name
)
@pytest.mark.parametrize("n_sites", [3, 7])
def test_an_unordered_categorical_is_not_a_measurement(estimator, n_sites):
    table = scores_by_site(n_sites, seed=n_sites)
    polars = pl.DataFrame(table.to_dict("list"))
    for nominal in (
        table.astype({"site": "category"}),
        table.assign(site=pd.Categorical(table.site.map("site {}".format))),
        polars.with_columns(pl.col("site").cast(pl.String).cast(pl.Categorical)),
    ):
        with pytest.raises(ValueError, match=r"'site' is an unordered.*get_dummies"):
            clone(estimator).fit(nominal, np.arange(200) % 2)


def test_ordered_words_count_up_and_keep_their_numbers_at_prediction():
    table = scores_by_site(3, seed=0)
    words = np.array(["low", "middle", "high"])
    ordered = table.assign(site=pd.Categorical(words[table.site], words, ordered=True))
    fit = clone(FIELD).fit(ordered)
    assert_allclose(fit.location_, table.mean())
    high = table[table.site == 2]
    assert_allclose(fit.transform(high.assign(site="High")), high)
    with pytest.raises(ValueError, match="'site' holds the value 'top'"):
        fit.transform(high.assign(site="top"))


def test_a_count_among_binary_columns_is_named_by_a_value_above_one():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random((200, 3)) < 0.5, rng.poisson(2.2, 200)])
    with pytest.raises(ValueError, match=r"Column 3 holds the value [2-9].*coded 0/1"):
        IsingStructure().fit(X)
