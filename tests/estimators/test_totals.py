"""A total beside its parts leaves the other columns all that they would have alone."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from sklearn_mrf import GaussianMRF, MixedMRF, network

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FAMILIES = pytest.mark.parametrize("family", [GaussianMRF, MixedMRF])
SCALES = {
    "binary": lambda z: (z > 0) * 1.0,
    "ordinal": lambda z: np.digitize(z, [-0.6, 0.6]) + 1.0,
    "uneven": lambda z: np.array([0.0, 1, 2, 5])[np.digitize(z, [-0.7, 0, 0.7])],
    "continuous": lambda z: 50 + 3 * z,
}


def slow(value):
    return pytest.param(value, marks=pytest.mark.slow)


def questionnaire(kind, n_items=3, n=200, noise=0.0):
    """Return related items, a measurement that depends on one, and the items' sum."""
    rng = np.random.default_rng(0)
    traits = 0.6 * rng.normal(size=(n, 1)) + 0.8 * rng.normal(size=(n, n_items))
    items = pd.DataFrame(SCALES[kind](traits)).add_prefix("item")
    total = items.sum(axis=1)
    return items.assign(
        outcome=traits[:, 0] + rng.normal(size=n),
        total=total + noise * total.std() * rng.normal(size=n),
    )


def with_slip(table):
    return table.assign(total=table["total"].mask(table.index == 0, table["total"][1]))


def with_gaps(table, share=0.1):
    return table.mask(np.random.default_rng(1).random(table.shape) < share)


def assert_set_aside(family, table, weights=None):
    rest = table.drop(columns="total")
    fit = family().fit(table, sample_weight=weights)
    alone = family().fit(rest, sample_weight=weights)
    edges = network.edge_table(fit)
    is_link = edges["target"] == "total"
    assert list(edges["source"][is_link]) == list(table.filter(like="item"))
    assert (edges["weight"][is_link] > 0).all()
    assert_allclose(edges["weight"][~is_link], network.edge_table(alone)["weight"])
    assert fit.undecided_ == alone.undecided_
    pairs = fit.summary(table, weights)
    is_own = pairs["target"] == "total"
    assert pairs[is_own].iloc[:, 2:].isna().all(axis=None)
    expected = alone.summary(rest, weights)
    assert_frame_equal(pairs[~is_own].reset_index(drop=True), expected)


@FAMILIES
@pytest.mark.parametrize("noise", [0, 0.05])
def test_summary_is_that_of_the_table_without_the_total(family, noise):
    assert_set_aside(family, with_slip(questionnaire("continuous", noise=noise)))


@pytest.mark.parametrize("kind", ["binary", slow("ordinal"), slow("uneven")])
def test_a_sum_score_leaves_its_items_their_network(kind):
    assert_set_aside(MixedMRF, questionnaire(kind))


def test_three_binary_items_have_enough_patterns_to_show_their_sum():
    assert_set_aside(MixedMRF, questionnaire("binary").drop(columns="outcome"))


@pytest.mark.slow
def test_a_sum_score_is_set_aside_under_survey_weights():
    weights = np.random.default_rng(2).gamma(3, size=200)
    assert_set_aside(MixedMRF, questionnaire("binary"), weights)


@pytest.mark.slow
@FAMILIES
@pytest.mark.parametrize(("kind", "n_items"), [("binary", 12), ("ordinal", 4)])
@pytest.mark.parametrize("weights", [None, np.arange(600) % 3])
def test_a_sum_score_is_set_aside_among_gaps(family, kind, n_items, weights):
    table = questionnaire(kind, n_items, 600)
    table.insert(0, "age", np.random.default_rng(2).normal(size=600))
    assert_set_aside(family, with_gaps(table, 0.06), weights)


@pytest.mark.parametrize("kind", [slow("continuous"), "binary"])
def test_a_total_of_many_items_is_not_taken_for_their_hub(kind):
    assert_set_aside(GaussianMRF, questionnaire(kind, 20, 400, noise=0.1))


@pytest.mark.parametrize("n", [14, slow(20)])
def test_a_short_table_of_a_few_factors_has_no_total(n):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 3)) @ rng.normal(size=(3, 15))
    X += 0.05 * rng.normal(size=X.shape)
    assert GaussianMRF().fit(X).summary(X)["estimate"].notna().all()


@pytest.mark.slow
def test_a_close_fit_among_the_smallest_cases_makes_no_total():
    table = questionnaire("continuous", noise=0.05)
    table.loc[50:, "item0"] = np.nan
    table.loc[50:, "total"] += np.random.default_rng(2).exponential(50, 150)
    assert GaussianMRF().fit(table).summary(table)["estimate"].notna().all()


def test_a_published_matrix_has_the_summary_without_its_total():
    S = questionnaire("continuous", noise=0.05).cov()
    pairs = GaussianMRF().fit_covariance(S, 200).summary()
    expected = GaussianMRF().fit_covariance(S.iloc[:-1, :-1], 200).summary()
    assert_frame_equal(pairs.dropna().reset_index(drop=True), expected)


def test_measurements_with_a_total_have_the_gaussian_fit():
    table = with_slip(questionnaire("continuous"))
    mixed, normal = MixedMRF().fit(table), GaussianMRF().fit(table)
    assert_allclose(mixed.weights_, normal.partial_correlation_, atol=1e-5)
    assert_allclose(mixed.score_samples(table), normal.score_samples(table), atol=1e-3)


def test_units_and_the_order_of_levels_change_no_edge_beside_a_total():
    table = questionnaire("ordinal")
    other = table.assign(
        item0=pd.Categorical(table["item0"], [3, 2, 1], ordered=True),
        item1=pd.Categorical.from_codes(
            table["item1"].astype(int) - 1, list("lmh"), ordered=True
        ),
        outcome=1e9 - 1e6 * table["outcome"],
        total=table["total"] / 3,
    )
    sizes = [np.abs(MixedMRF().fit(one).weights_) for one in (table, other)]
    assert_allclose(*sizes, atol=1e-4)


@pytest.mark.parametrize("total_kind", ["ordinal", "continuous"])
def test_the_density_is_the_items_own_times_the_arithmetic(total_kind):
    table = questionnaire("binary")
    rest = table.drop(columns="total")
    fit = MixedMRF(kinds={"total": total_kind}).fit(table)
    # Half a miss in 200 rows is all that a discrete total may move the items by.
    expected = MixedMRF().fit(rest).score_samples(rest)
    found = fit.score_samples(table.assign(total=np.nan))
    assert_allclose(found, expected, atol=0.5 / 200)
    for column in "item1", "total":
        filled = fit.transform(table.assign(**{column: np.nan}))
        assert_allclose(filled[column], table[column], atol=1e-6)


@FAMILIES
def test_predictability_takes_no_help_from_a_total(family):
    table = questionnaire("ordinal", noise=0.05)
    rest = table.drop(columns="total")
    found = network.predictability(family().fit(table), table)
    assert_frame_equal(found[:-1], network.predictability(family().fit(rest), rest))
    assert found["r2"]["total"] > 0.99


@pytest.mark.parametrize("family", [GaussianMRF, slow(MixedMRF)])
def test_every_resample_sets_aside_a_total_that_is_barely_found(family):
    table = questionnaire("continuous", n=100, noise=0.12)
    table["item0_again"] = 2 * table["item0"]
    options = {"n_resamples": 8, "random_state": 0, "verbose": 0}
    found = network.bootstrap(family(), table, **options)
    alone = network.bootstrap(family(), table.iloc[:, :-2], **options)
    is_other = ~found.edges["target"].isin(["total", "item0_again"]).to_numpy()
    assert_allclose(found.samples.toarray()[:, is_other], alone.samples.toarray())
    links = found.edges[~is_other]
    assert_array_equal(links["inclusion"], links["weight"] != 0)
    assert_allclose(links["low"], links["weight"], atol=0.05)


@pytest.mark.slow
@FAMILIES
def test_a_comparison_has_the_edges_of_the_tables_without_the_total(family):
    table = with_slip(questionnaire("ordinal", n=400))
    options = {"n_permutations": 5, "random_state": 0, "verbose": 0}
    found, alone = (
        network.compare(family(), one[:200], one[200:], **options).edges
        for one in (table, table.drop(columns="total"))
    )
    sides = ["first", "second"]
    assert_allclose(found.query("target != 'total'")[sides], alone[sides])


def with_total_and_copy():
    table = questionnaire("continuous")
    return table.assign(outcome_again=2 * table["outcome"])


@FAMILIES
def test_the_paragraph_names_what_was_set_aside_and_counts_its_edges_apart(family):
    table = with_total_and_copy()
    text = network.describe(family().fit(table))
    alone = network.describe(family().fit(table.iloc[:, :-2]))
    counts = alone[alone.index("network has") :].partition(".")[0]
    assert f"Without what was set aside, the {counts}." in text
    assert "set aside 2 variables" in text
    assert "'total' from 'item0', 'item1' and 'item2'" in text
    assert "'outcome_again' from 'outcome'" in text
    assert "4 further edges" in text
    assert "set aside" not in alone


@FAMILIES
def test_centrality_is_that_of_the_table_without_totals_and_copies(family):
    table = with_total_and_copy().iloc[:, ::-1]
    measures = ["strength", "expected_influence", "closeness", "betweenness"]
    measures += ["bridge_strength", nx.degree_centrality]
    found, alone = (
        network.centrality(
            family().fit(one), measures, communities=[name[-1] for name in one]
        )
        for one in (table, table.iloc[:, 2:])
    )
    assert found[:2].isna().all(axis=None)
    assert_frame_equal(found[2:], alone)


@pytest.mark.parametrize("family", [GaussianMRF, slow(MixedMRF)])
def test_resampled_centrality_is_that_of_the_table_without_the_total(family):
    table = questionnaire("continuous", n=400).assign(constant=1.0).iloc[:, ::-1]
    both = table, table.drop(columns="total")
    options = {"random_state": 0, "verbose": 0}
    options["measures"] = ["strength", "closeness", "betweenness", nx.degree]
    found, alone = (network.stability(family(), one, 4, **options) for one in both)
    assert_frame_equal(found.correlations, alone.correlations)

    found, alone = (network.bootstrap(family(), one, 4, **options) for one in both)
    is_own = found.centrality["node"] == "total"
    assert found.centrality[is_own].iloc[:, 2:].isna().all(axis=None)
    assert_allclose(found.centrality["value"][~is_own], alone.centrality["value"])

    found, alone = (
        network.compare(family(), one[:200], one[200:], 2, **options) for one in both
    )
    assert_allclose(found.global_strengths, alone.global_strengths)
    sides = ["first", "second"]
    others = found.centrality.query("node != 'total'")
    assert_allclose(others[sides], alone.centrality[sides])
