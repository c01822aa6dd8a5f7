"""Centrality under resampling, tests of differences, and the rows behind a matrix."""

import pickle
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse
from scipy.stats import binom, norm

from sklearn_mrf import (
    BinaryModel,
    GaussianModel,
    GaussianMRF,
    IsingStructure,
    MixedMRF,
    graphs,
    inference,
    network,
    plots,
)
from sklearn_mrf.estimators import weighted_graph
from sklearn_mrf.network import _resampled_centrality
from sklearn_mrf.network._centrality import Centralities, shared_components
from sklearn_mrf.network._compare_tests import node_tests
from sklearn_mrf.network._differences import Resampled, difference_table
from sklearn_mrf.network._open_pairs import OpenPairs
from sklearn_mrf.network._pair_evidence import PairEvidence
from sklearn_mrf.network._plausible_networks import (
    SPARSE,
    PlausibleNetworks,
    size_shares,
)
from sklearn_mrf.network._stability import _correlation, cs_coefficients

QUIET = {"random_state": 0, "verbose": 0}
WALK = np.random.default_rng(0).normal(size=(200, 5)).cumsum(axis=1)
X = pd.DataFrame(WALK, columns=list("abcde"))
HALVES = dict(zip("abcde", "xxyyy", strict=True))
TAILS = [0.025, 0.975]


def quantiles(values, shares):
    return np.quantile(values, shares, axis=0, method="weibull")


def strength(graph):
    return np.abs(nx.to_numpy_array(graph)).sum(axis=1)


@pytest.fixture(scope="module")
def result():
    measures = ["strength", "bridge_strength", "predictability"]
    fit = GaussianMRF().fit(X)
    return network.bootstrap(fit, X, 60, measures=measures, communities=HALVES, **QUIET)


def test_an_interval_of_strong_edges_is_about_the_centred_quantiles(result):
    table = result.centrality.query("measure == 'strength'").set_index("node")
    assert list(table) == ["measure", "value", "low", "high"]
    fit = GaussianMRF().fit(X)
    assert_allclose(table["value"], network.centrality(fit)["strength"])
    touches = (result.edges[["source", "target"]] == "c").any(axis=1).to_numpy()
    samples = np.abs(result.samples.toarray()[:, touches]).sum(axis=1)
    centred = samples - np.median(samples) + table["value"]["c"]
    least, most = quantiles(centred, TAILS)
    low, high = table.loc["c", ["low", "high"]]
    assert low < table["value"]["c"] < most <= high
    assert high - low < 1.5 * (most - least)

    table = result.centrality.query("measure == 'predictability'")
    assert_allclose(table["value"], network.predictability(fit, X)["r2"])
    assert ((table["low"] < table["value"]) & (table["value"] < table["high"])).all()


def test_the_predictability_shown_is_that_of_the_users_fit():
    fit = IsingStructure(alpha=0.03, binarize=0.8).fit(X)
    found = network.bootstrap(fit, X, 1, measures="predictability", **QUIET)
    expected = network.predictability(fit, X)["normalized_accuracy"]
    assert_allclose(found.centrality["value"], expected)

    # A matrix comes without the rows' means and units.
    fit = GaussianMRF().fit_covariance(X.corr(), len(X))
    found = network.bootstrap(fit, X, 1, measures="predictability", **QUIET)
    expected = network.predictability(GaussianMRF().fit(X), X)["r2"]
    assert_allclose(found.centrality["value"], expected)


def test_intervals_cover_where_percentiles_drift():
    truth = GaussianModel(np.eye(25) - 0.22 * graphs.grid(5, 5).toarray())
    true = network.centrality(truth).T.stack().to_numpy()
    tables = []
    for seed in range(3):
        rows = inference.sample(truth, 500, random_state=seed)
        found = network.bootstrap(GaussianMRF(), rows, 60, **QUIET).centrality
        tables.append(found.assign(covers=(found.low <= true) & (true <= found.high)))
    table = pd.concat(tables)
    # Plain percentiles hold the true closeness one time in five.
    assert table.groupby("measure")["covers"].mean().min() > 0.85
    assert ((table["low"] <= table["value"]) & (table["value"] <= table["high"])).all()


@pytest.mark.parametrize(("method", "faint"), [("exact", 0), ("stepwise", 0.05)])
def test_strength_is_covered_among_noisy_edges_and_missed_ones(method, faint):
    signs = np.triu(np.random.default_rng(0).choice([-1, 1], (20, 20)), 2)
    weights = 0.25 * np.eye(20, k=1) + faint * signs
    truth = GaussianModel(np.eye(20) - weights - weights.T)
    true = np.tile(network.centrality(truth)["strength"], 2)
    measures = ["strength", lambda graph: strength(graph), nx.degree]
    covers = []
    for seed in range(2):
        rows = inference.sample(truth, 500, random_state=seed)
        fit = GaussianMRF(method)
        table = network.bootstrap(fit, rows, 40, measures=measures, **QUIET).centrality
        low, high = table[["low", "high"]][:40].to_numpy().T
        covers.append((low <= true) & (true <= high))
        assert np.mean((high - low)[:20]) < 1
    # Quantiles, centred or not, cover under half the time in both.
    assert np.mean(covers) >= 0.9
    if faint:
        assert table["high"][40:].mean() < 10


@pytest.mark.slow
def test_strength_is_covered_in_the_complete_graph_of_a_chain():
    chain = np.eye(20, k=1) + np.eye(20, k=-1)
    truth = GaussianModel(np.eye(20) - 0.25 * chain)
    true = network.centrality(truth)["strength"].to_numpy()
    covers = []
    for seed in range(100, 120):
        rows = inference.sample(truth, 500, random_state=seed)
        found = network.bootstrap(GaussianMRF("exact"), rows, 200, **QUIET)
        table = found.centrality[:20]
        covers.append((table["low"] <= true) & (true <= table["high"]))
    assert np.mean(covers) >= 0.9


def test_a_bridge_of_pure_noise_may_be_zero():
    rows = np.random.default_rng(0).normal(size=(200, 4))
    rows[:, 0] = rows[:, 0].argsort() % 4
    field = MixedMRF("pl", kinds={0: "nominal"})
    options = {"measures": "bridge_strength", "communities": [0, 1, 1, 1]}
    found = network.bootstrap(field, rows, 15, **options, **QUIET).centrality
    assert (found["low"] == 0).all()


def test_the_reweighted_prior_is_that_which_em_finds():
    chances = binom.pmf(np.arange(9)[:, None], 8, [0.1, 0.3, 0.5, 0.7, 0.9])
    rng = np.random.default_rng(0)
    counts = expected = 1.0 * rng.multinomial(5000, chances @ [0.7, 0, 0.2, 0, 0.1])
    for _ in range(3):
        shares = size_shares(chances, counts, expected)
        expected = counts.sum() * chances @ shares
    likeliest = np.full(5, 0.2)
    for _ in range(5000):
        likeliest *= counts / (chances @ likeliest) @ chances / counts.sum()
    assert_allclose(shares, likeliest, atol=1e-3)


def test_a_lasso_does_not_shrink_the_intervals_below_the_truth():
    truth = GaussianModel(np.eye(9) - 0.22 * graphs.grid(3, 3).toarray())
    true = network.centrality(truth)["strength"].to_numpy()
    rows = inference.sample(truth, 2000, random_state=0)
    lasso = GaussianMRF(alpha=0.15)
    table = network.bootstrap(lasso, rows, 40, measures="strength", **QUIET).centrality
    assert (table["value"] < 0.7 * true).all()
    assert ((table["low"] < true) & (true < table["high"])).sum() >= 8


def test_differences_of_edges_are_those_of_the_resamples(result):
    assert len(result.differences("edges")) == 6
    (row,) = result.differences("edges", [("e", "d"), ("a", "c")]).itertuples()
    edges = result.edges.set_index(["source", "target"])
    samples = pd.DataFrame(result.samples.toarray(), columns=edges.index)
    assert (row.first, row.second) == (("e", "d"), ("a", "c"))
    assert row.difference == edges["weight"]["d", "e"]
    differences = samples["d", "e"] - samples["a", "c"]
    assert_allclose([row.low, row.high], quantiles(differences, TAILS))
    assert (row.significant, row.p_value) == (True, 2 / 61)


def test_too_few_resamples_for_the_level_bound_no_difference():
    samples = np.array([np.linspace(1, 2, 40), np.zeros(40)])
    values = np.array([1.5, 0])
    (row,) = difference_table("ab", Resampled(values, samples), 0.95).itertuples()
    assert row.significant
    assert row.low > 0
    with pytest.warns(UserWarning, match="needs at least 40 resamples"):
        table = difference_table("ab", Resampled(values, samples[:, 1:]), 0.95)
    (row,) = table.itertuples()
    assert (row.low, row.high, row.significant) == (-np.inf, np.inf, False)


def test_differences_of_nodes(result):
    every = result.differences("betweenness").set_index(["first", "second"])
    (row,) = result.differences("betweenness", ["c", "a"]).itertuples()
    assert (row.difference, row.significant) == (8, True)
    assert -row.high == every["low"]["a", "c"]
    assert not every["significant"]["a", "e"]
    restored = pickle.loads(pickle.dumps(result))
    assert_frame_equal(
        restored.differences("closeness"), result.differences("closeness")
    )


@pytest.mark.parametrize("corrections", [(0,), (0, 1), (1, 2)])
@pytest.mark.parametrize("decimals", [0, 8])
def test_a_p_value_is_the_level_at_which_the_interval_reaches_zero(
    corrections, decimals
):
    rng = np.random.default_rng(0)
    values = rng.normal(0, 2, 30).round(decimals)
    samples = (values[:, None] + rng.normal(0.5, 1, (30, 99))).round(decimals)
    samples[rng.random(samples.shape) < 0.05] = np.nan
    for level in (0.5, 0.83, 0.95):
        resampled = Resampled(values, samples, corrections)
        table = difference_table(range(30), resampled, level)
        excludes = (table["low"] > 0) | (table["high"] < 0)
        assert 0 < excludes.mean() < 1
        assert excludes.tolist() == table["significant"].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("weights",), "Unknown of 'weights'"),
        (("strength", ["a", "z"]), "'z', which is not one"),
        (("strength", "a"), "two or more"),
        (("edges", ["a", "b"]), r"is \(source, target\)"),
    ],
)
def test_faulty_questions(result, arguments, message):
    with pytest.raises(ValueError, match=message):
        result.differences(*arguments)


@pytest.mark.filterwarnings("ignore:A test at level")
def test_a_wide_network_computes_only_what_is_asked(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(100, 60))
    found = network.bootstrap(GaussianMRF("exact"), rows, 2, **QUIET)
    with pytest.raises(ValueError, match=r"1770 edges.*in items"):
        found.differences("edges")
    monkeypatch.delattr(_resampled_centrality.Centralities, "_paths")
    assert len(found.differences("strength")) == 1770


def test_closeness_survives_a_node_that_comes_and_goes():
    table = X.assign(f=0.3 * (X.e - X.d) + np.random.default_rng(1).normal(size=len(X)))
    found = network.bootstrap(GaussianMRF(), table, 40, measures="closeness", **QUIET)
    touches = (found.edges["target"] == "f").to_numpy()
    assert (found.samples.toarray()[:, touches] == 0).all(axis=1).any()
    assert (found.centrality["low"][:5] > 0).all()
    stable = network.stability(GaussianMRF(), table, 20, measures="closeness", **QUIET)
    assert stable.correlations["closeness"].notna().all()

    before = np.arange(8.0)
    assert _correlation(before, np.where(before < 5, before, np.nan)) == 1
    assert np.isnan(_correlation(before, np.where(before < 4, before, np.nan)))


@pytest.mark.filterwarnings("ignore:A test at level")
def test_callables_agree_with_the_built_in_measures_in_any_number_of_workers():
    def r2(graph):
        precision = np.eye(len(graph)) - nx.to_numpy_array(graph)
        return 1 - 1 / np.linalg.inv(precision).diagonal()

    # On the complete graph, the model's R^2 is that of the rows.
    complete = GaussianMRF("exact")
    measures = ["strength", lambda graph: strength(graph), "predictability", r2]
    one, two = (
        network.stability(
            complete, X, 6, measures=measures, n_jobs=n_jobs, **QUIET
        ).correlations
        for n_jobs in (1, 2)
    )
    assert_frame_equal(one, two, check_exact=True)
    assert_allclose(one["custom"], one["strength"])
    assert_allclose(one["r2"], one["predictability"], atol=1e-6)
    found = network.bootstrap(GaussianMRF(), X, 6, measures=measures[:2], **QUIET)
    built_in, own = (found.differences(name) for name in ("strength", "custom"))
    assert_allclose(own["difference"], built_in["difference"])
    # Nothing is known of a function, so its intervals allow for more.
    built_in, own = found.centrality[["low", "high"]].to_numpy().reshape(2, -1, 2)
    assert ((own - built_in) * [-1, 1] > -1e-9).all()


def test_a_measure_that_fails_on_some_resamples_loses_only_those():
    fit = GaussianMRF().fit(X)
    most = network.to_networkx(fit).size("weight") + 1e-6

    def picky(graph):
        if graph.size("weight") > most:
            raise nx.PowerIterationFailedConvergence(100)
        return strength(graph)

    with pytest.warns(UserWarning, match="'picky' raised an error"):
        found = network.stability(fit, X, 20, measures=picky, **QUIET)
    assert 0 < found.correlations["picky"].isna().mean() < 1


SKEWED = np.exp(X / 2)


@pytest.mark.parametrize(
    "matrix",
    [
        SKEWED.corr().round(2),
        SKEWED.cov(),
        SKEWED.cov(ddof=0).round(2),
        SKEWED.iloc[:, ::-1].corr(),
        1e-9 * SKEWED.cov().to_numpy(),
    ],
)
def test_rows_that_reproduce_a_matrix_are_resampled(matrix):
    fit = GaussianMRF().fit_covariance(matrix, len(X))
    assert network.bootstrap(fit, SKEWED, 1, **QUIET).n_failed == 0


@pytest.mark.parametrize("resample", [network.bootstrap, network.stability])
@pytest.mark.parametrize("scale", [1, 1e-9])
def test_rows_that_do_not_are_refused(resample, scale):
    fit = GaussianMRF().fit_covariance(scale * SKEWED.corr("spearman"), len(X))
    with pytest.raises(ValueError, match=r"do not reproduce.*correlation='rank'"):
        resample(fit, SKEWED, 1, **QUIET)
    assert resample(fit, SKEWED.rank(), 1, **QUIET).n_failed == 0


def test_units_matter_only_to_an_unstandardised_penalty():
    fit = GaussianMRF(alpha=0.1, standardize=False)
    network.bootstrap(fit.fit_covariance(X.cov(), len(X)), X, 1, **QUIET)
    with pytest.raises(ValueError, match="variances differ"):
        network.bootstrap(fit.fit_covariance(X.corr(), len(X)), X, 1, **QUIET)


def test_a_matrix_from_pairwise_deletion():
    gaps = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    fit = GaussianMRF().fit_covariance(gaps.corr(), len(X))
    with pytest.warns(UserWarning, match="pairwise deletion"):
        network.bootstrap(fit, gaps, 1, **QUIET)
    with pytest.raises(ValueError, match="do not reproduce"):
        network.bootstrap(fit, np.exp(gaps / 2), 1, **QUIET)


def test_slips_are_refused_by_their_cause():
    fit = GaussianMRF().fit(X)
    for resample in network.bootstrap, network.stability:
        with pytest.raises(TypeError, match=r"parentheses: GaussianMRF\(\)"):
            resample(GaussianMRF, X)
        with pytest.raises(ValueError, match=r"another order .* 'e' has moved"):
            resample(fit, X[list("edcba")])
    with pytest.raises(TypeError, match="parentheses"):
        network.compare(GaussianMRF, X[:100], X[100:])
    with pytest.raises(ValueError, match="order"):
        fit.summary(X[list("edcba")])
    with pytest.raises(ValueError, match="another order"):
        GaussianMRF().fit(WALK).summary(WALK[:, ::-1])
    with pytest.raises(ValueError, match="among its measures"):
        network.bootstrap(fit, X, 2, **QUIET).differences("predictability")
    with pytest.raises(ValueError, match=r"^communities has nothing for"):
        plots.CentralityDisplay(network.centrality(fit)).plot(communities={"a": 0})


def test_a_cs_coefficient_rests_only_on_levels_that_were_tried():
    few = network.stability(GaussianMRF(), X, 5, **QUIET)
    assert few.cs_coefficient.isna().all()
    assert "Strength: too few resamples" in [t.get_text() for t in few.plot().ax_.texts]
    tried = network.stability(GaussianMRF(), X, 10, **QUIET).correlations["dropped"]
    assert_allclose(tried, np.linspace(0.05, 0.75, 10))
    lucky = pd.DataFrame({"dropped": [0.1, 0.4, 0.7], "a": [0.9, 0.2, 0.9]})
    assert cs_coefficients(lucky, 0.7)["a"] == 0.1


def test_edges_of_opposite_signs_differ_in_weight_and_not_in_size(result):
    flipped = network.bootstrap(GaussianMRF(), X.assign(e=-X.e), 60, **QUIET)
    pair = [("c", "d"), ("d", "e")]
    assert flipped.differences("edges", pair)["difference"].item() > 1
    sizes = flipped.differences("edges", pair, absolute=True)
    assert_frame_equal(sizes, result.differences("edges", pair))
    with pytest.raises(ValueError, match="compares edges"):
        flipped.differences("strength", absolute=True)


def of_links(*edges):
    return BinaryModel.from_edges(list(edges), np.ones(len(edges)), np.zeros(6))


def test_a_resample_has_closeness_over_the_component_of_the_estimate():
    components = np.array([0, 0, 0, 0, 1, 2])

    def closeness(*edges):
        found = Centralities(weighted_graph(of_links(*edges)))
        return found.closeness_within(components)

    path = [(0, 1), (1, 2), (2, 3)]
    assert_allclose(1 / closeness(*path, (3, 4), (4, 5)), [6, 4, 4, 6, np.nan, np.nan])
    assert_allclose(1 / closeness(*path[:2]), [4.5, 3, 4.5, *[np.nan] * 3])
    assert np.isnan(closeness((0, 1), (2, 3))).all()


def test_shared_nodes_are_joined_without_the_help_of_others():
    # Node 3 is cut off in the second, and only through it does the first reach node 4.
    first = weighted_graph(of_links((0, 1), (1, 2), (2, 3), (3, 4)))
    second = weighted_graph(of_links((0, 1), (1, 2), (2, 4)))
    shared = shared_components(first, second)
    assert np.bincount(shared)[shared].tolist() == [3, 3, 3, 1, 1, 1]


def test_groups_are_compared_in_closeness_over_the_same_nodes():
    # The same rows, but for a last column that is cut off in one group.
    steps = np.random.default_rng(1).normal(size=(1500, 6))
    walk = pd.DataFrame(steps[:, :5].cumsum(axis=1), columns=X.columns)
    # The walk's distances sum to at most 20, and this column's one edge is 15 long.
    noise = steps[:, 5] - walk @ np.linalg.lstsq(walk, steps[:, 5])[0]
    first, second = walk.assign(f=walk.e + 15 * noise), walk.assign(f=15 * noise)
    field = GaussianMRF()
    raw = [network.centrality(field.fit(one))["closeness"] for one in (first, second)]
    assert (raw[1] > 1.5 * raw[0])[:5].all()
    table = network.compare(field, first, second, 19, measures="closeness", **QUIET)
    table = table.centrality.set_index("node")
    assert_allclose(table["second"], raw[1])
    assert_allclose(table["first"], raw[1], rtol=0.1)
    assert (table["p_value"][:5] > 0.05).all()
    assert table.loc["f", ["p_value", "p_adjusted"]].isna().all()


def test_a_node_that_is_often_undefined_hides_no_other_finding():
    null = np.random.default_rng(0).random((99, 3))
    null[::2, 2] = np.nan
    plain, adjusted = node_tests(np.array([5, 0.5, 2]), null, 99)
    assert_allclose([plain[::2], adjusted[::2]], [[0.01, 0.51]] * 2)


@pytest.mark.parametrize("second", [[], [(3, 4), (4, 5), (3, 5)]])
def test_a_smaller_component_is_not_drawn_as_closer(second):
    whole = network.centrality(of_links(*combinations(range(6), 2)), "closeness")
    part = network.centrality(of_links((0, 1), (1, 2), (0, 2), *second), "closeness")
    (ax,) = np.ravel(plots.CentralityDisplay({"a": whole, "b": part}).plot().ax_)
    assert_allclose([dots.get_offsets()[:, 0].max() for dots in ax.collections], 1)
    assert "components differ" in ax.get_xlabel()
    (ax,) = np.ravel(plots.CentralityDisplay({"a": part, "b": part}).plot().ax_)
    assert ax.get_xlabel() == "Closeness"


def test_closeness_allows_for_a_node_whose_one_edge_was_missed():
    weights = np.diag([0.4, 0.4, 0.4, 0.4, 0.04], 1)
    truth = GaussianModel(np.eye(6) - weights - weights.T)
    true = network.centrality(truth)["closeness"].to_numpy()
    covers = []
    for seed in range(5):
        rows = inference.sample(truth, 1000, random_state=seed)
        table = network.bootstrap(
            GaussianMRF(), rows, 40, measures="closeness", **QUIET
        )
        covers.append(
            table.centrality.assign(true=true).dropna().eval("low <= true <= high")
        )
    assert sum(len(one) == 5 for one in covers) >= 2
    assert pd.concat(covers).mean() >= 0.8


def test_closeness_stays_clear_of_zero_where_several_modest_edges_join_two_parts():
    weights = np.diag([0.35] * 9 + [0] + [0.35] * 9, 1)
    weights[[0, 3, 6, 9], [10, 13, 16, 19]] = 0.14
    truth = GaussianModel(np.eye(20) - weights - weights.T)
    true = network.centrality(truth)["closeness"].to_numpy()
    lows = []
    for seed in range(3):
        rows = inference.sample(truth, 400, random_state=seed)
        options = {"measures": "closeness", **QUIET}
        table = network.bootstrap(GaussianMRF(), rows, 40, **options).centrality
        lows.append(table["low"] / true)
    # Bridges of a third of their true weights would leave more closeness than this.
    assert 1 / 3 < np.nanmedian(lows, axis=1).min() < 1


def closeness_across(bridge):
    """Return the bootstrap of 700 rows whose two parts have that edge between them."""
    weights = np.diag([0.45, 0.45, bridge, 0.5], 1)
    covariance = np.linalg.inv(np.eye(5) - weights - weights.T)
    noise = np.random.default_rng(0).normal(size=(700, 5))
    white = np.linalg.qr(noise - noise.mean(axis=0))[0]
    rows = white @ np.linalg.cholesky(covariance).T
    options = {"measures": "closeness", **QUIET}
    return network.bootstrap(GaussianMRF(), rows, 40, **options).centrality


def test_closeness_allows_that_a_doubtful_bridge_is_false():
    table = closeness_across(0.1)
    assert table["value"].notna().all()
    apart = 0.45 / np.array([3, 2, 3])
    assert (table["low"][:3] < table["value"][:3]).all()
    assert (table["high"][:3] > apart).all()


def test_a_clear_bridge_keeps_closeness_on_the_scale_of_the_whole_network():
    table = closeness_across(0.16)
    # Without the far pair, the mean distance of the first three is under half as long.
    assert (table["high"] < 2 * table["value"]).all()


@pytest.mark.parametrize("score", [3.25, 3.75, 4.25])
def test_a_lone_modest_edge_is_dropped_about_as_often_as_bayes_rule_says(score):
    pairs = np.column_stack(np.triu_indices(5, 1))
    scores = np.array([score, 12, 12, 12, *[0] * 6])
    estimate = weighted_graph(of_links(*pairs[:4]))
    samples = sparse.csc_array((40, len(pairs)))
    none = OpenPairs(np.full((2, 10), np.nan), 2)
    evidence = PairEvidence(estimate, pairs, samples, scores, np.ones(10), scores, none)
    plausible = PlausibleNetworks(evidence, SPARSE, 0)
    # Nine absent pairs, counting the leaning's, and four edges of up to 8 errors.
    odds = 9 * 2 * norm.pdf(score, scale=SPARSE.noise) / (4 / 8)
    expected = 25
    numbers = range(round(expected * (1 + 1 / odds)))
    dropped = sum(plausible.weights(number)[0] == 0 for number in numbers)
    assert expected / 2 < dropped < 2 * expected


def test_no_bound_is_a_value_that_its_measure_cannot_take():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(80, 1)) * [2, 1, 1, 1, 1] + rng.normal(size=(80, 5))
    measures = [nx.clustering, "betweenness"]
    table = network.bootstrap(GaussianMRF(), rows, 40, measures=measures, **QUIET)
    most = table.centrality["measure"].map({"clustering": 1, "betweenness": 4 * 3})
    assert (table.centrality["low"] >= 0).all()
    assert (table.centrality["high"] <= most).all()
