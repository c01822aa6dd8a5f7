"""The structure learners' intervals: closed forms, statsmodels, and coverage."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import optimize, stats
from sklearn.exceptions import NotFittedError

from sklearn_mrf import (
    BinaryModel,
    BoltzmannMachine,
    GaussianMRF,
    IsingStructure,
    MixedMRF,
    graphs,
    inference,
    network,
)

from ..helpers import with_gaps

NUMBERS = ["estimate", "std_error", "p_value", "low", "high"]


def chain(p):
    return graphs.grid(1, p).toarray()


def normal_rows(n, p, seed=0, partial=0.4):
    covariance = np.linalg.inv(np.eye(p) - partial * chain(p))
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, p)) @ np.linalg.cholesky(covariance).T


def binary_rows(n, p, seed=0, weight=1.0):
    model = BinaryModel(weight * chain(p), np.full(p, -weight))
    return inference.sample(model, n, random_state=seed).astype(float)


FAMILIES = pytest.mark.parametrize(
    ("family", "rows", "weight"),
    [(GaussianMRF, normal_rows, 0.4), (IsingStructure, binary_rows, 1.0)],
    ids=["gaussian", "binary"],
)


def summary(estimator, X, **given):
    """Return the summary, which must itself be silent, of a fit that need not be."""
    with warnings.catch_warnings(action="ignore"):
        estimator.fit(X, **given)
    return estimator.summary(X, **given)


def covers(table, weights):
    true = weights[table["source"], table["target"]]
    return ((table["low"] < true) & (true < table["high"])).to_numpy()


def residuals(X, pair, given):
    design = np.column_stack([np.ones(len(X)), X[:, given]])
    return (X[:, pair] - design @ np.linalg.lstsq(design, X[:, pair])[0]).T


def test_a_published_matrix_gives_fishers_interval():
    n, p = 40, 6
    X = normal_rows(n, p)
    field = GaussianMRF().fit_covariance(np.cov(X.T), n)
    for row in field.summary(level=0.9).itertuples():
        pair = [row.source, row.target]
        r = np.corrcoef(residuals(X, pair, np.delete(np.arange(p), pair)))[0, 1]
        z = stats.norm(np.arctanh(r), (n - p - 1) ** -0.5)
        assert_allclose(
            [row.estimate, row.low, row.high], [r, *np.tanh(z.interval(0.9))]
        )
        assert_allclose(row.p_value, 2 * min(z.cdf(0), z.sf(0)), atol=1e-12)
    with pytest.raises(ValueError, match="takes no rows"):
        field.summary(X)
    with pytest.raises(ValueError, match="needs the rows"):
        field.fit(X).summary()


def test_a_graph_conditions_each_pair_on_both_nodes_neighbours():
    X = normal_rows(20, 40)
    table = summary(GaussianMRF(graph=chain(40)), X)
    assert len(table) == 39
    expected = np.corrcoef(residuals(X, [5, 6], [4, 7]))[0, 1]
    assert table["estimate"][5] == pytest.approx(expected)


@pytest.mark.parametrize("design", ["uneven noise", "weights", "groups"])
def test_gaussian_tests_are_those_of_a_regression_with_a_sandwich(design):
    rng = np.random.default_rng(0)
    X = normal_rows(6000, 4) * rng.uniform(0.2, 2, (6000, 1))
    weights = np.ones(len(X))
    given = {}
    errors = {"cov_type": "HC3"}
    if design == "weights":
        weights = rng.lognormal(0, 0.5, len(X)) * (1 + X[:, 0] ** 2 / 4)
        given = {"sample_weight": weights}
    if design == "groups":
        given = {"groups": rng.integers(300, size=len(X))}
        X += normal_rows(300, 4, seed=1)[given["groups"]]
        errors = {"cov_type": "cluster", "cov_kwds": given}
    table = summary(GaussianMRF(), X, **given).query("source == 0 and target > 1")
    fit = sm.WLS(X[:, 0], sm.add_constant(X[:, 1:]), weights).fit(**errors)
    assert_allclose(table["estimate"] / table["std_error"], fit.tvalues[2:], rtol=0.03)


def test_errors_with_gaps_are_close_to_the_likelihoods_information():
    n, p = 4000, 5
    X = with_gaps(normal_rows(n, p), 0.3)
    saturated = GaussianMRF("exact").fit(X)
    table = saturated.summary(X)
    i, j = np.triu_indices(p, 1)
    assert_allclose(table["estimate"], saturated.partial_correlation_[i, j], atol=2e-3)

    # A row tells tr(K dS K dS') / 2 of two changes in S, with K that of its own cells.
    upper = np.triu_indices(p)
    changes = np.zeros((len(upper[0]), p, p))
    changes[np.arange(len(changes)), *upper] = 1
    changes += changes.transpose(0, 2, 1)
    information = 0
    S = saturated.covariance_
    for seen, count in zip(
        *np.unique(~np.isnan(X), return_counts=True, axis=0), strict=True
    ):
        pulls = np.linalg.solve(S[seen][:, seen], changes[:, seen][:, :, seen])
        information += count * np.einsum("aij,bji->ab", pulls, pulls) / 2
    K = np.linalg.inv(S + 1e-6j * changes)
    slopes = (K[:, i, j] / np.sqrt(K[:, i, i] * K[:, j, j])).imag / 1e-6
    expected = np.sqrt((slopes * np.linalg.solve(information, slopes)).sum(axis=0))
    # The allowance for gaps is of first order, and errs on the cautious side.
    ratios = table["std_error"] / expected
    assert ratios.min() > 0.98
    assert ratios.mean() < 1.06


@pytest.mark.parametrize("counts", [(30, 10, 8, 22), (30, 10, 0, 22), (9, 0, 0, 7)])
def test_two_binary_columns_give_haldanes_log_odds_ratio(counts):
    X = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], counts, axis=0)
    row = summary(IsingStructure(), X).iloc[0]
    cells = np.add(counts, 0.5)
    assert row["estimate"] == pytest.approx(np.log(cells) @ [1, -1, -1, 1], rel=0.03)
    assert row["std_error"] == pytest.approx(np.sqrt((1 / cells).sum()), rel=0.03)


def test_rare_columns_that_never_meet_are_not_called_linked():
    X = np.zeros((5000, 2))
    X[:3, 0] = X[3:6, 1] = 1
    row = summary(IsingStructure(), X).iloc[0]
    assert abs(row["estimate"]) < 0.5
    assert row["p_value"] > 0.5


def near_copies(n, single, double):
    """Return a chain of three items, with so many rows that break one link or both."""
    counts = [n - 2 * single - double, single, single, double]
    breaks = np.repeat([[0, 0, 0], [0, 1, 1], [0, 0, 1], [0, 1, 0]], counts, axis=0)
    return breaks ^ np.arange(n)[:, None] % 2


@pytest.mark.parametrize("family", [IsingStructure, MixedMRF])
@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize(
    ("n", "single", "double"), [(600, 10, 1), (1000, 14, 1), (2000, 36, 2)]
)
def test_a_row_or_two_do_not_link_the_ends_of_a_chain_of_near_copies(
    family, is_reversed, n, single, double
):
    broken = single + double
    assert stats.hypergeom.sf(double - 1, n, broken, broken) > 0.1
    X = near_copies(n, single, double) ^ [0, 0, is_reversed]
    table = summary(family(), X)
    assert_array_equal(table["p_value"] < 0.05, [True, False, True])
    assert_array_equal(table["low"] * table["high"] > 0, [True, False, True])


@pytest.mark.parametrize("double", [3, 5])
def test_a_few_more_rows_do_link_them(double):
    broken = 14 + double
    exact = stats.hypergeom.sf(double - 1, 1000, broken, broken)
    ends = summary(IsingStructure(), near_copies(1000, 14, double)).iloc[1]
    assert exact / 10 < ends["p_value"] < 0.01
    assert ends["low"] > 0


def beside_rows_without_the_middle(X):
    """Return the rows twice over, of which the copies say nothing of double breaks."""
    return np.vstack([X, X * [1, np.nan, 1]])


@pytest.mark.parametrize(("n", "single", "double"), [(300, 6, 1), (2000, 36, 2)])
def test_completed_rows_do_not_link_the_ends_of_a_chain_either(n, single, double):
    broken = single + double
    assert stats.hypergeom.sf(double - 1, n, broken, broken) > 0.1
    X = beside_rows_without_the_middle(near_copies(n, single, double))
    table = summary(IsingStructure(), X)
    assert_array_equal(table["p_value"] < 0.05, [True, False, True])
    assert_array_equal(table["low"] * table["high"] > 0, [True, False, True])


def test_rows_that_lack_the_middle_of_a_chain_hardly_narrow_its_intervals():
    X = beside_rows_without_the_middle(near_copies(20_000, 950, 50))
    # Each weight is a log odds ratio of the four kinds of complete rows.
    woolf = np.sqrt(1 / 18_050 + 2 / 950 + 1 / 50)
    assert_allclose(summary(IsingStructure(), X)["std_error"], woolf, rtol=0.05)


def flipped_chain(n, p, share, rng):
    """Return items of which each is the last with a share of its cells flipped."""
    flips = rng.random((n, p)) < [0.5, *[share] * (p - 1)]
    return np.logical_xor.accumulate(flips, axis=1).astype(float)


@pytest.mark.parametrize(
    ("n", "p", "share", "gaps"),
    [(200, 12, 0.02, 0), (1000, 8, 0.005, 0), (100, 40, 0.01, 0), (400, 8, 0.02, 0.3)],
)
def test_the_links_of_a_chain_of_near_copies_are_covered(n, p, share, gaps):
    rng = np.random.default_rng(0)
    weights = 2 * np.log(1 / share - 1) * chain(p)
    hits = []
    for _ in range(80 // p):
        X = flipped_chain(n, p, share, rng)
        X[rng.random(X.shape) < gaps] = np.nan
        table = summary(IsingStructure(calibrate=False), X)
        hits.append(covers(table.query("target == source + 1"), weights))
    assert np.mean(hits) >= 0.92


def is_unbounded(X, pair, sign):
    """Return whether a weight can move for ever, and no row lose to any other state."""
    i, j = np.triu_indices(X.shape[1])
    states = np.array(list(product((0, 1), repeat=X.shape[1])))
    terms, seen = (np.c_[S[:, i] * S[:, j], np.ones(len(S))] for S in (states, X))
    seen = np.vstack([seen, np.append((i == pair[0]) & (j == pair[1]), 0)])
    found = optimize.linprog(
        np.zeros(terms.shape[1]),
        terms,
        np.zeros(len(terms)),
        seen,
        np.append(np.zeros(len(X)), sign),
        bounds=(None, None),
    )
    return found.success


def test_an_end_is_infinite_just_where_the_likelihood_has_no_bound():
    rng = np.random.default_rng(0)
    n_infinite = 0
    for _ in range(15):
        X = np.abs(flipped_chain(60, 3, 0.1, rng) - rng.integers(2, size=3))
        for row in summary(IsingStructure(), X).itertuples():
            for sign, end in (-1, row.low), (1, row.high):
                expected = is_unbounded(X, (row.source, row.target), sign)
                assert np.isinf(end) == expected
                n_infinite += expected
    assert 10 < n_infinite < 45


@pytest.mark.parametrize("level", [0.9, 0.99])
def test_one_case_bounds_a_log_odds_ratio_as_in_fishers_exact_interval(level):
    counts = [[200, 1], [100, 200]]
    X = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], np.ravel(counts), axis=0)
    exact = stats.contingency.odds_ratio(counts).confidence_interval(level)
    [high] = IsingStructure().fit(X).summary(X, level=level)["high"]
    # The estimate has half a case more.
    assert high == pytest.approx(np.log(exact.high / 1.5), abs=0.05)


def test_a_measurement_beside_near_copies_does_not_make_a_total_of_one():
    X = near_copies(900, 16, 0)
    table = pd.DataFrame(X == 1).assign(size=np.random.default_rng(0).normal(size=900))
    found = MixedMRF().fit(table).summary(table).iloc[[0, 1, 3]]
    precision = np.linalg.inv(np.cov(X.T))
    partials = -precision / np.sqrt(np.outer(*[precision.diagonal()] * 2))
    assert covers(found.astype({"source": int, "target": int}), partials).all()


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("design", ["plain", "weights", "groups"])
def test_binary_estimates_and_errors_are_those_of_a_logistic_regression(design):
    rng = np.random.default_rng(0)
    X = binary_rows(8000, 4)
    weights = np.ones(len(X))
    given = {}
    errors = {"cov_type": "HC0"}
    if design == "weights":
        weights = rng.lognormal(0, 0.7, len(X)) * (1 + X[:, 0] * X[:, 1])
        given = {"sample_weight": weights}
    if design == "groups":
        given = {"groups": rng.integers(800, size=len(X))}
        X = np.where(rng.random((len(X), 1)) < 0.5, X[given["groups"]], X)
        errors = {"cov_type": "cluster", "cov_kwds": given}
    table = summary(IsingStructure(), X, **given).query("source == 0")
    others = sm.add_constant(X[:, 1:])
    fit = sm.GLM(X[:, 0], others, sm.families.Binomial(), var_weights=weights).fit(
        **errors
    )
    assert_allclose(table["estimate"], fit.params[1:], atol=0.01)
    assert_allclose(table["std_error"], fit.bse[1:], rtol=0.04)


def test_binary_rows_with_gaps_agree_with_the_exact_likelihood():
    X = with_gaps(binary_rows(4000, 5), 0.3)
    table = summary(IsingStructure(), X)
    exact = summary(BoltzmannMachine("exact"), X)[: len(table)]
    assert list(table.columns) == list(exact.columns)
    assert_allclose(table["estimate"], exact["estimate"], atol=0.03)
    assert_allclose(table["std_error"], exact["std_error"], rtol=0.06)


@pytest.mark.parametrize("share", [0, 0.1])
def test_min_sum_recovers_the_weights_before_selection(share):
    X = binary_rows(20_000, 6)
    X = with_gaps(X[X.sum(axis=1) >= 3], share)
    table = summary(IsingStructure(min_sum=3), X)
    true = chain(6)[table["source"], table["target"]]
    assert (np.abs(table["estimate"] - true) < 3.5 * table["std_error"]).all()
    assert table["std_error"].max() < 0.15
    assert covers(summary(IsingStructure(), X), chain(6)).mean() < 0.5


def test_ranks_see_through_a_rising_function():
    X = normal_rows(500, 4)
    table = summary(GaussianMRF(correlation="rank"), np.exp(2 * X))
    plain = summary(GaussianMRF(), X)
    assert_allclose(table[["low", "high"]], plain[["low", "high"]], atol=0.02)


@FAMILIES
@pytest.mark.parametrize("share", [0, 0.1])
def test_more_columns_than_rows_keep_their_coverage(family, rows, weight, share):
    X = with_gaps(rows(110, 120), share)
    table = summary(family(fdr=1e-4), X)
    hits = covers(table, weight * chain(120))
    is_edge = table["target"] - table["source"] == 1
    assert len(table) == 7140
    assert hits[is_edge].mean() > 0.9
    assert 0.94 < hits[~is_edge].mean() < 0.98


@pytest.mark.parametrize(("n_groups", "size"), [(23, 128), (8, 40)])
def test_groups_of_independent_columns_seldom_exclude_zero(n_groups, size):
    groups = np.repeat(np.arange(n_groups), size)
    p_values = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = 0.8 * rng.normal(size=(n_groups, 12))[groups]
        X += rng.normal(size=X.shape)
        p_values.append(summary(GaussianMRF(), X, groups=groups)["p_value"])
    assert 0.01 < np.mean(np.less(p_values, 0.05)) < 0.08


def test_heavy_tails_widen_the_intervals():
    rng = np.random.default_rng(0)
    X = normal_rows(600, 30) / np.sqrt(rng.chisquare(5, (600, 1)))
    assert 0.92 < covers(summary(GaussianMRF(), X), 0.4 * chain(30)).mean() < 0.98
    as_if_normal = GaussianMRF().fit_covariance(np.cov(X.T), len(X)).summary()
    assert covers(as_if_normal, 0.4 * chain(30)).mean() < 0.88


@FAMILIES
def test_method_seed_and_order_of_rows_do_not_matter(family, rows, weight):
    X = pd.DataFrame(with_gaps(rows(300, 5), 0.1), columns=list("abcde"))
    default = family(random_state=0)
    table = summary(default, X)
    assert_frame_equal(table, summary(family(alpha=0.2, random_state=1), X[::-1]))
    edges = network.edge_table(default).merge(table)
    assert len(edges) >= 3
    assert (np.abs(edges["weight"] - edges["estimate"]) < 2 * edges["std_error"]).all()


@FAMILIES
def test_frequencies_repeat_rows_and_sampling_weights_have_no_scale(
    family, rows, weight
):
    rng = np.random.default_rng(0)
    X = with_gaps(rows(200, 4), 0.1)
    counts = rng.integers(4, size=len(X))
    repeated = summary(family(), np.repeat(X, counts, axis=0))
    assert_frame_equal(summary(family(), X, sample_weight=counts), repeated)
    weights = rng.lognormal(size=len(X))
    scaled = summary(family(), X, sample_weight=1e6 * weights)
    assert_frame_equal(summary(family(), X, sample_weight=weights), scaled)


@FAMILIES
def test_rows_and_options_that_contradict_the_fit_are_refused(family, rows, weight):
    X = rows(90, 3)
    with pytest.raises(NotFittedError):
        family().summary(X)
    counts = np.arange(90) % 3 + 1
    with pytest.raises(ValueError, match="had frequency weights"):
        family().fit(X, sample_weight=counts).summary(X)
    with pytest.raises(ValueError, match="had 30 groups"):
        family().fit(X, groups=np.arange(90) % 30).summary(X)
    fit = family().fit(X)
    with pytest.raises(ValueError, match="sample size of 90"):
        fit.summary(X[:50])
    with pytest.raises(ValueError, match="level"):
        fit.summary(X, level=95)


@FAMILIES
def test_pairs_that_the_rows_cannot_tell_are_nan(family, rows, weight):
    X = rows(400, 5)
    X[:, 2] = 1
    X[:200, 0] = X[200:, 4] = np.nan
    table = summary(family(), X)
    untold = table.eval("source == 2 or target == 2 or (source == 0 and target == 4)")
    assert_array_equal(table[NUMBERS].isna(), np.tile(untold, (5, 1)).T)


@pytest.mark.parametrize("share", [0, 0.1])
@pytest.mark.parametrize("shape", [(300, 5), (40, 60)])
def test_a_copied_column_leaves_the_other_pairs_alone(shape, share):
    X = with_gaps(normal_rows(*shape), share)
    p = X.shape[1]
    table = summary(GaussianMRF(), np.column_stack([X, 3 * X[:, 0]]))
    of_copies = table.eval(f"target == {p}")
    assert table["estimate"][of_copies].isna().all()
    expected = summary(GaussianMRF(), X)
    assert_allclose(table[NUMBERS][~of_copies], expected[NUMBERS])
    # A fit that keeps the copy leaves nothing to measure of its original either.
    table = summary(GaussianMRF(alpha=0.5), np.column_stack([X, 3 * X[:, 0]]))
    of_copies = table.eval(f"source == 0 or target == {p}")
    assert table["estimate"][of_copies].isna().all()
    expected = expected.query("source > 0")
    misses = table["estimate"][~of_copies].to_numpy() - expected["estimate"]
    assert np.abs(misses).to_numpy().mean() < 0.01
