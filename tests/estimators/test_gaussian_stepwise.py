"""The default Gaussian network: its edges, its fit, and its way with gaps."""

import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.datasets import load_breast_cancer
from statsmodels.datasets import star98

from sklearn_mrf import GaussianMRF, graphs, network

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def chain_rows(n, p, rho, seed):
    X = np.random.default_rng(seed).normal(size=(n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    return X


def with_gaps(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def true_and_false(fit):
    """Count a fit's edges on the chain, and off it."""
    return np.diag(fit.adjacency_, 1).sum(), np.triu(fit.adjacency_, 2).sum()


def test_auto_is_the_search_unless_an_option_of_the_lasso_is_given():
    X = chain_rows(200, 5, 0.5, 0)
    fit = GaussianMRF().fit(X)
    assert (fit.method_, fit.alpha_, fit.n_factors_) == ("stepwise", 0, 0)
    recipe = GaussianMRF("glasso").fit(X)
    defaults = {"alpha": "ebic", "gamma": 0.5, "n_alphas": 100, "min_ratio": 0.01}
    for name, value in defaults.items():
        lasso = GaussianMRF(**{name: value}).fit(X)
        assert lasso.method_ == "glasso"
        assert_array_equal(lasso.precision_, recipe.precision_)
    named = GaussianMRF("stepwise", alpha=0.3).fit(X)
    assert_array_equal(named.precision_, fit.precision_)


@pytest.mark.parametrize("fdr", [0, 1, -0.1, np.nan, "0.05"])
def test_a_share_outside_its_range_is_an_error(fdr):
    with pytest.raises((ValueError, TypeError), match="fdr"):
        GaussianMRF(fdr=fdr).fit(chain_rows(20, 3, 0.5, 0))


@pytest.mark.parametrize(("n", "gaps", "most"), [(100, 0, 0.07), (2500, 0.1, 0.03)])
def test_few_edges_are_false(n, gaps, most):
    tables = (with_gaps(chain_rows(n, 20, 0.5, seed), gaps) for seed in range(12))
    true, false = np.sum([true_and_false(GaussianMRF().fit(X)) for X in tables], 0)
    assert false / (true + false) <= most
    assert true >= 0.9 * 12 * 19


def test_the_share_of_false_edges_follows_fdr():
    tables = [chain_rows(500, 30, 0.6, seed) for seed in range(10)]
    for fdr, least in [(0.01, 0), (0.3, 0.08)]:
        fits = (GaussianMRF(fdr=fdr).fit(X) for X in tables)
        true, false = np.sum([true_and_false(fit) for fit in fits], axis=0)
        assert least <= false / (true + false) <= fdr


@pytest.mark.parametrize("seed", range(3))
def test_a_small_study_shows_its_strong_chain(seed):
    true, false = true_and_false(GaussianMRF().fit(chain_rows(60, 40, 0.6, seed)))
    assert true >= 30
    assert false <= 4


def test_the_fit_is_unshrunken_on_its_graph():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12)) @ (np.eye(12) + 0.3 * rng.normal(size=(12, 12)))
    fit = GaussianMRF().fit(X)
    matched = fit.adjacency_ | np.eye(12, dtype=bool)
    assert 12 < matched.sum() < 144
    assert_allclose(fit.covariance_[matched], np.cov(X.T, ddof=0)[matched], atol=1e-4)
    assert_allclose(fit.covariance_ @ fit.precision_, np.eye(12), atol=1e-8)
    assert fit.kkt_violation_ <= 1e-5
    assert fit.path_["n_edges"].iloc[-1] == fit.adjacency_.sum() // 2


def test_a_matrix_and_frequencies_give_the_graph_of_the_rows():
    X = chain_rows(150, 8, 0.4, 0)
    counts = np.random.default_rng(0).integers(1, 4, len(X))
    rows = X.repeat(counts, axis=0)
    expected = GaussianMRF().fit(rows).precision_
    weighted = GaussianMRF(weight_kind="frequency").fit(X, sample_weight=counts)
    published = GaussianMRF().fit_covariance(np.cov(rows.T, ddof=0), len(rows))
    assert_allclose(weighted.precision_, expected, atol=1e-5)
    assert_allclose(published.precision_, expected, atol=1e-5)


def test_it_keeps_to_a_given_graph():
    fit = GaussianMRF(graph=[(0, 1), (3, 4), (1, 4)]).fit(chain_rows(300, 5, 0.1, 0))
    assert not fit.adjacency_[1, 2]
    fit = GaussianMRF(graph=[(0, 1), (3, 4)]).fit(chain_rows(300, 5, 0.6, 0))
    assert fit.model_.edges.tolist() == [[0, 1], [3, 4]]


@pytest.mark.parametrize("gaps", [0, 0.15])
def test_the_graph_follows_its_columns_and_ignores_the_seed(gaps):
    X = with_gaps(chain_rows(300, 10, 0.5, 0), gaps)
    frame = pd.DataFrame(np.column_stack([X, X[:, 4]]), columns=list("abcdefghijk"))

    def edges(frame, seed):
        table = network.edge_table(GaussianMRF(random_state=seed).fit(frame))
        return set(map(frozenset, table[["source", "target"]].to_numpy()))

    expected = edges(frame, 0)
    assert frozenset("ek") in expected
    for seed in (1, 2):
        shuffled = frame.sample(frac=1, axis=1, random_state=seed)[::-1]
        assert edges(shuffled, seed) == expected


def test_a_copy_and_a_total_leave_the_rest_of_a_chain_alone():
    X = chain_rows(500, 12, 0.5, 0)
    for extra in (X[:, 0], X[:, 0] + X[:, 1]):
        fit = GaussianMRF().fit(np.column_stack([X, extra]))
        assert_array_equal(fit.adjacency_[3:12, 3:12], graphs.grid(1, 9).toarray())
        assert fit.adjacency_[0, 12]


@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize(
    "terms",
    [
        [{0: 1}, {1: 1}],
        [{2: -3}, {2: 1e6}, {3: 1}],
        [{1: 1, 2: 1, 3: 1}],
        [{2: -1, 3: 1}],
        [{1: 2}, {0: 0.5, 1: 0.5}],
    ],
)
def test_derived_columns_leave_the_others_their_network(terms, gaps):
    X = with_gaps(chain_rows(400, 6, 0.6, 0), gaps)
    extra = [7 + sum(slope * X[:, j] for j, slope in one.items()) for one in terms]
    table = np.column_stack([X, *extra])
    alone = GaussianMRF().fit(X)
    fit = GaussianMRF().fit(table)
    assert_allclose(fit.partial_correlation_[:6, :6], alone.partial_correlation_)
    assert_allclose(fit.covariance_[:6, :6], alone.covariance_)
    assert [set(np.flatnonzero(row)) for row in fit.adjacency_[6:]] == [
        set(one) for one in terms
    ]
    rows = table[~np.isnan(table).any(axis=1)]
    hidden = np.where(np.arange(table.shape[1]) < 6, rows, np.nan)
    assert_allclose(fit.transform(hidden), rows, rtol=1e-6)
    spreads = np.sqrt(fit.covariance_.diagonal())
    normal = stats.multivariate_normal(cov=fit.covariance_ / np.outer(spreads, spreads))
    expected = normal.logpdf((rows - fit.location_) / spreads) - np.log(spreads).sum()
    assert_allclose(fit.score_samples(rows), expected, atol=1e-5)


@pytest.mark.parametrize(("n", "gaps"), [(100, 0), (400, 0.1)])
@pytest.mark.parametrize(
    ("spreads", "noise", "slips"),
    [
        ([1, 4], 0.1, []),
        ([1, 1, 5], 0.03, []),
        ([1, 4], 0, [3.5]),
        ([1, 2, 3], 0, [3.5, -1]),
        ([1], 0, [2]),
    ],
)
def test_unequal_parts_and_slips_leave_the_others_their_network(
    n, gaps, spreads, noise, slips
):
    k = len(spreads)
    X = chain_rows(n, 6, 0.4, 0) * np.pad(spreads, (0, 6 - k), constant_values=1)
    total = X[:, :k].sum(axis=1)
    errors = noise * np.random.default_rng(1).normal(size=n)
    errors[: len(slips)] = slips
    table = np.column_stack([X, total + total.std() * errors])
    table[2:] = with_gaps(table[2:], gaps)
    with pytest.warns(UserWarning, match="collinear") as caught:
        fit = GaussianMRF().fit(table)
    assert f"Columns {(*range(k), 6)} are" in str(caught[0].message)
    alone = GaussianMRF().fit(table[:, :6])
    assert_allclose(fit.partial_correlation_[:6, :6], alone.partial_correlation_)
    assert_array_equal(fit.adjacency_[6].nonzero()[0], range(k))
    # The variance allows for the slips, so each costs at most half the rows' number.
    assert fit.score_samples(table).min() > -n


def test_a_total_is_set_aside_before_a_part_with_a_longer_name():
    rng = np.random.default_rng(0)
    for _ in range(6):
        base, bonus, noise = rng.normal(size=(3, 1000)) * [[4], [1], [1]]
        parts = pd.DataFrame({"base": base, "bonus": bonus, "joy": bonus + noise})
        with pytest.warns(UserWarning, match="collinear"):
            fit = GaussianMRF().fit(parts.assign(pay=base + bonus))
        alone = GaussianMRF().fit(parts)
        assert_allclose(fit.partial_correlation_[:3, :3], alone.partial_correlation_)


def test_a_matrix_of_fewer_rows_than_columns_gives_their_network():
    X = chain_rows(40, 60, 0.98, 0)
    published = GaussianMRF().fit_covariance(np.cov(X.T, bias=True), 40)
    assert_allclose(published.precision_, GaussianMRF().fit(X).precision_, atol=1e-8)


def test_a_wide_table_that_is_all_copied_keeps_its_network():
    X = chain_rows(50, 60, 0.7, 0)
    expected = GaussianMRF().fit(X).adjacency_
    table = np.hstack([X, -X])
    published = GaussianMRF().fit_covariance(np.cov(table.T), 50)
    for fit in GaussianMRF().fit(table), published:
        assert_array_equal(fit.adjacency_[:60], np.hstack([expected, np.eye(60)]))


def test_a_wide_strong_chain_with_many_gaps_has_few_false_edges():
    fit = GaussianMRF().fit(with_gaps(chain_rows(70, 80, 0.9, 0), 0.3))
    true, false = true_and_false(fit)
    assert false / (true + false) <= 0.07
    assert true >= 40


def test_hubs_with_many_gaps_leave_their_doubtful_edges_to_the_model():
    rng = np.random.default_rng(0)
    hubs = np.arange(40) // 5 * 5
    X = rng.normal(size=(150, 40))
    X = 0.8 * X[:, hubs] + 0.6 * X * (hubs != np.arange(40))
    with pytest.warns(UserWarning, match="undecided_ lists them"):
        fit = GaussianMRF().fit(with_gaps(X, 0.45))
    first, second = fit.adjacency_.nonzero()
    assert np.mean((hubs[first] != second) & (hubs[second] != first)) <= 0.07
    assert len(first) >= 2 * 12
    for pair in fit.undecided_:
        assert fit.precision_[pair] != 0
        assert not fit.adjacency_[pair]


def statsmodels_table(name):
    datasets = pytest.importorskip("statsmodels.datasets")
    return getattr(datasets, name).load_pandas().data.to_numpy(float)


def tree_rows(n, parents, rho, seed):
    X = np.random.default_rng(seed).normal(size=(n, len(parents)))
    for j, parent in enumerate(parents):
        if parent != j:
            X[:, j] = (-1) ** j * rho * X[:, parent] + np.sqrt(1 - rho**2) * X[:, j]
    return X


@pytest.mark.parametrize(
    ("n", "size", "rho", "gaps"),
    [(50, 60, 0.9, 0), (50, 30, 0.7, 0), (50, 12, 0.8, 0), (80, 20, 0.8, 0.1)],
)
def test_the_leaves_of_strong_hubs_are_not_linked_to_each_other(n, size, rho, gaps):
    nodes = np.arange(60)
    # The hubs form a chain.
    parents = (nodes - 1).clip(0) // size * size
    counts = []
    for seed in range(3):
        fit = GaussianMRF().fit(with_gaps(tree_rows(n, parents, rho, seed), gaps))
        counts.append([fit.adjacency_[nodes, parents].sum(), fit.adjacency_.sum() / 2])
        assert fit.path_["n_edges"].iloc[-1] == counts[-1][1] + len(fit.undecided_)
    true, found = np.sum(counts, axis=0)
    assert 1 - true / found <= 0.07
    assert true >= 0.9 * 3 * 59


@pytest.mark.parametrize(
    ("n", "n_hubs", "gaps"), [(120, 2, 0), (150, 3, 0), (200, 2, 0.1)]
)
def test_hubs_that_drive_the_same_leaves_are_found(n, n_hubs, gaps):
    rng = np.random.default_rng(7)
    counts = []
    for _ in range(5):
        hubs = rng.normal(size=(n, n_hubs))
        driven = hubs @ rng.uniform(0.4, 0.6, (n_hubs, 25))
        leaves = driven + rng.normal(0, 0.6, (n, 25))
        X = np.hstack([hubs, leaves, rng.normal(size=(n, 10))])
        graph = np.triu(GaussianMRF().fit(with_gaps(X, gaps)).adjacency_)
        counts.append([graph[:n_hubs, : n_hubs + 25].sum(), graph.sum()])
    true, found = np.mean(counts, axis=0)
    assert 1 - true / found <= 0.07
    assert true >= 0.9 * n_hubs * 25


def test_a_seldom_seen_column_settles_soon_at_the_closed_form():
    X = chain_rows(1500, 4, 0.6, 0)
    X[30:, -1] = np.nan
    fit = GaussianMRF("exact").fit(X)
    # The likelihood splits into that of the others, and the column's regression.
    design = np.column_stack([X[:30, :-1], np.ones(30)])
    slopes, (squares,), *_ = np.linalg.lstsq(design, X[:30, -1])
    assert_allclose(fit.precision_[-1] * squares / 30, [*-slopes[:-1], 1], atol=1e-4)
    # Plain steps would each cover a fiftieth of the way, and number over 500.
    assert fit.n_iter_ <= 50


def test_a_path_with_gaps_scores_each_penalty_as_its_own_fit_would():
    X = with_gaps(chain_rows(300, 8, 0.6, 0), 0.3)
    path = GaussianMRF(alpha="ebic").fit(X).path_[5::15]
    fits = [GaussianMRF(alpha=alpha, tol=1e-6).fit(X) for alpha in path["alpha"]]
    deviances = np.array([-2 * 300 * fit.score(X) for fit in fits])
    cost = np.log(300) + 2 * np.log(8)
    assert np.ptp(path["score"] - cost * path["n_edges"] - deviances) < cost / 2


def test_columns_that_decide_their_neighbours_gaps_keep_their_edges():
    X = chain_rows(600, 12, 0.5, 0)
    X[:, 1::3][X[:, ::3] > 0] = np.nan
    true, false = true_and_false(GaussianMRF().fit(X))
    assert true == 11
    assert false <= 1


@pytest.mark.parametrize("is_two_sided", [False, True])
@pytest.mark.slow
def test_half_the_columns_may_have_gaps_that_their_neighbours_decide(is_two_sided):
    counts = []
    for seed in range(4):
        X = chain_rows(500, 24, 0.5, seed)
        causes = X[:, ::2]
        X[:, 1::2][np.abs(causes) > 0.9 if is_two_sided else causes > 0] = np.nan
        counts.append(true_and_false(GaussianMRF().fit(X)))
    true, false = np.mean(counts, axis=0)
    assert false / (true + false) <= 0.07
    assert true >= 0.9 * 23


@pytest.mark.slow
def test_rows_with_a_gap_add_to_the_edges_among_products():
    def selected(fit):
        return {*map(tuple, np.argwhere(np.triu(fit.adjacency_))), *fit.undecided_}

    X = statsmodels_table("star98")
    whole = selected(GaussianMRF().fit(X))
    kept = []
    for seed in range(4):
        holed = with_gaps(X, 0.02, seed)
        fits = GaussianMRF().fit(holed), GaussianMRF(missing="drop").fit(holed)
        kept.append([len(selected(fit) & whole) for fit in fits])
    from_all, from_complete = np.mean(kept, axis=0)
    assert from_all >= 0.75 * len(whole)
    assert from_all >= 1.15 * from_complete


@pytest.mark.parametrize(("name", "gaps"), [("ccard", 0.25), ("cancer", 0.5)])
def test_many_gaps_are_imputed_as_well_as_by_the_lasso(name, gaps):
    X = load_breast_cancer().data[::3, :10]
    X = stats.zscore(X if name == "cancer" else statsmodels_table(name))
    errors = []
    for seed in range(3):
        holed = with_gaps(X, gaps, seed)
        fits = GaussianMRF().fit(holed), GaussianMRF(alpha="ebic").fit(holed)
        errors.append([np.linalg.norm(fit.transform(holed) - X) for fit in fits])
    default, lasso = np.mean(errors, axis=0)
    assert default <= 1.05 * lasso


def test_the_predictor_fills_gaps_in_the_tables_units_and_keeps_a_total():
    X = load_breast_cancer().data[::3, [0, 1, 4, 5, 6, 7, 8, 9, 24, 27]]
    holed = with_gaps(X, 0.3)
    fit = GaussianMRF().fit(np.column_stack([holed, 2 * holed[:, 0], 0 * X[:, 0]]))
    assert fit.predictor_ is not fit.model_
    row = np.append([np.nan, np.nan], [*X[0, 2:], np.nan, 0])
    gaps = np.isnan(row)
    K, mean = fit.predictor_.precision, fit.predictor_.mean
    pulls = K[np.ix_(gaps, ~gaps)] @ (row - mean)[~gaps]
    expected = mean[gaps] - np.linalg.solve(K[np.ix_(gaps, gaps)], pulls)
    assert_allclose(fit.transform([row])[0, gaps], expected)
    assert_allclose(fit.predict([row])[0, gaps], expected)
    assert expected[2] == pytest.approx(2 * expected[0])


def test_a_graph_that_explains_its_table_is_its_own_predictor():
    fit = GaussianMRF().fit(with_gaps(chain_rows(500, 20, 0.7, 0), 0.3))
    assert fit.predictor_ is fit.model_


@pytest.mark.parametrize(
    "options", [{}, {"alpha": "ebic"}, {"alpha": 0.01}, {"method": "exact"}]
)
@pytest.mark.parametrize("shown", [2, 5, 10, 19])
def test_a_seldom_seen_column_gets_no_edge(options, shown):
    X = chain_rows(300, 8, 0.8, shown)
    X[:, 7] = np.random.default_rng(0).normal(size=300)
    X[shown:, 7] = np.nan
    with pytest.warns(UserWarning, match="too few rows"):
        fit = GaussianMRF(**options).fit(X)
    assert not fit.adjacency_[7].any()
    assert np.diag(fit.adjacency_, 1)[:6].all()


def test_gaps_that_depend_on_an_answer_leave_the_weights_right():
    X = chain_rows(4000, 6, 0.6, 0)
    whole = GaussianMRF().fit(X)
    X[X[:, 2] > 0, 3] = np.nan
    fit = GaussianMRF().fit(X)
    assert true_and_false(fit) == (5, 0)
    assert_allclose(fit.partial_correlation_, whole.partial_correlation_, atol=0.04)


def test_wide_noise_has_no_edge_and_no_factor():
    with warnings.catch_warnings(action="error"):
        fit = GaussianMRF().fit(np.random.default_rng(0).normal(size=(50, 150)))
    assert not fit.adjacency_.any()
    assert fit.n_factors_ == 0


def test_a_wide_chain_needs_no_factor():
    fit = GaussianMRF().fit(chain_rows(60, 300, 0.9, 0))
    assert fit.n_factors_ == 0
    assert_array_equal(fit.precision_ != 0, fit.adjacency_ | np.eye(300, dtype=bool))


@pytest.mark.parametrize(("loading", "gaps"), [(0.4, 0), (0.8, 0), (0.8, 0.25)])
def test_a_shared_factor_keeps_the_variance_of_the_row_mean(loading, gaps):
    rng = np.random.default_rng(0)
    X = loading * rng.normal(size=(80, 1)) + rng.normal(size=(80, 150))
    X *= rng.uniform(0.5, 2, 150)
    fit = GaussianMRF().fit(with_gaps(X, gaps))
    assert fit.n_factors_ == 1
    spread = np.sqrt(fit.covariance_.mean())
    assert spread == pytest.approx(X.mean(axis=1).std(), rel=0.1)
    assert fit.adjacency_.sum() < 4 * 150
    assert_array_equal(fit.partial_correlation_ != 0, fit.adjacency_)
    normal = stats.multivariate_normal(fit.location_, fit.covariance_)
    assert_allclose(fit.score_samples(X), normal.logpdf(X))


@pytest.mark.parametrize(("n", "gaps"), [(80, 0), (600, 0), (400, 0.1)])
def test_a_chain_shows_through_a_factor(n, gaps):
    rng = np.random.default_rng(0)
    X = chain_rows(n, 60, 0.6, 1) + rng.normal(size=(n, 1)) * rng.uniform(0.7, 1.3, 60)
    fit = GaussianMRF().fit(with_gaps(X, gaps))
    true, false = true_and_false(fit)
    assert fit.n_factors_ == 1
    assert true >= 50
    assert false <= 4


def test_large_hubs_are_not_taken_for_factors():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 60))
    X[:, 1:30] += X[:, [0]]
    X[:, 31:] += X[:, [30]]
    fit = GaussianMRF().fit(X)
    assert fit.n_factors_ == 0
    assert fit.adjacency_[[0, 30]].sum() >= 58


def student_rows(X, rng):
    return X / np.sqrt(rng.chisquare(4, (len(X), 1)))


def answers_with_styles(X, rng):
    """Some people use the ends of a scale more than others."""
    return np.round(X * rng.lognormal(0, 0.6, (len(X), 1))).clip(-3, 3)


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("distort", [student_rows, answers_with_styles])
def test_rows_of_unequal_spread_give_few_false_edges(distort, gaps):
    rng = np.random.default_rng(0)
    tables = (distort(chain_rows(500, 15, 0.5, seed), rng) for seed in range(1, 11))
    fits = (GaussianMRF().fit(with_gaps(X, gaps)) for X in tables)
    true, false = np.sum([true_and_false(fit) for fit in fits], axis=0)
    assert false / (true + false) <= 0.07
    assert true >= 0.85 * 140


@pytest.mark.parametrize("gaps", [0, 0.03])
def test_a_close_block_of_very_heavy_rows_gives_few_false_edges(gaps):
    rng = np.random.default_rng(0)
    counts = []
    for seed in range(1, 9):
        X = np.hstack([chain_rows(300, 8, 0.985, seed), rng.normal(size=(300, 7))])
        X = with_gaps(X / np.sqrt(rng.chisquare(3, (300, 1))), gaps)
        fit = GaussianMRF().fit(X)
        counts.append([np.diag(fit.adjacency_, 1)[:7].sum(), fit.adjacency_.sum() / 2])
    true, found = np.mean(counts, axis=0)
    assert 1 - true / found <= 0.07
    assert true >= 0.95 * 7


def test_heavy_rows_are_fitted_as_they_are_and_weights_count_as_copies():
    rng = np.random.default_rng(0)
    X = student_rows(chain_rows(150, 10, 0.5, 1), rng)
    counts = rng.integers(1, 3, len(X))
    repeated = X.repeat(counts, axis=0)
    fit = GaussianMRF().fit(X, sample_weight=counts)
    assert_array_equal(fit.adjacency_, GaussianMRF().fit(repeated).adjacency_)
    exact = GaussianMRF("exact", graph=fit.adjacency_).fit(repeated)
    assert_allclose(fit.precision_, exact.precision_, atol=1e-3)


def test_an_edge_that_only_the_far_rows_have_is_kept():
    X = chain_rows(4000, 10, 0.5, 0)
    X[:200] *= 3
    X[:200, 9] += 2 * X[:200, 0]
    assert GaussianMRF().fit(X).adjacency_[0, 9]


def test_a_row_that_is_large_in_two_skewed_columns_does_not_link_them():
    rng = np.random.default_rng(0)
    tables = rng.lognormal(0, 1.2, (10, 200, 20))
    assert sum(GaussianMRF().fit(X).adjacency_.sum() // 2 for X in tables) <= 2


@pytest.mark.parametrize("seed", range(6))
def test_a_known_graph_with_a_chordal_fringe_meets_the_likelihood_equations(seed):
    graph = nx.to_numpy_array(nx.gnm_random_graph(14, 12 + 4 * seed, seed)) > 0
    X = chain_rows(40, 14, 0.7, seed)
    fit = GaussianMRF("exact", graph=graph).fit(X)
    matched = graph | np.eye(14, dtype=bool)
    assert_array_equal(fit.adjacency_, graph)
    implied = np.linalg.inv(fit.precision_)
    assert_allclose(implied[matched], np.cov(X.T, ddof=0)[matched], atol=1e-7)
    assert_allclose(fit.covariance_, implied, atol=1e-9)
    normal = stats.multivariate_normal(fit.location_, implied)
    assert_allclose(fit.score_samples(X), normal.logpdf(X))


def test_a_lasso_path_that_ends_on_its_choice_says_so():
    with pytest.warns(
        UserWarning, match="EBIC chose the path's smallest penalty"
    ) as caught:
        GaussianMRF(min_ratio=0.5).fit(chain_rows(500, 6, 0.6, 0))
    assert "min_ratio" in str(caught[0].message)
    assert "may be false" not in str(caught[0].message)


@pytest.mark.filterwarnings("error")
def test_cross_validation_reaches_the_columns_in_small_units():
    # The loss first rises, while only the large and unrelated columns can have edges.
    noise = 1000 * np.random.default_rng(1).normal(size=(200, 6))
    X = np.hstack([chain_rows(200, 4, 0.8, 0), noise])
    fit = GaussianMRF(alpha="cv", standardize=False).fit(X)
    assert fit.adjacency_.diagonal(1)[:3].all()
    assert fit.score(X) > GaussianMRF().fit(X).score(X) - 0.1


@pytest.mark.filterwarnings("ignore:.*(collinear|smallest penalty)")
def test_a_total_in_large_units_ends_a_cross_validated_path():
    X = chain_rows(100, 3, 0.5, 0) * [1, 1e4, 1e4]
    fit = GaussianMRF(alpha="cv", standardize=False)
    fit.fit(np.column_stack([X, X[:, 1] + X[:, 2]]))
    assert len(fit.path_) < 100


@pytest.mark.parametrize("n_gaps", [1, 10])
def test_a_few_gaps_hide_no_close_relation(n_gaps):
    # These schools' columns include products of others.
    X = star98.load_pandas().data.to_numpy(float)
    gappy = X.copy()
    gappy.flat[np.random.default_rng(0).choice(X.size, n_gaps)] = np.nan
    complete = GaussianMRF().fit(X)
    fit = GaussianMRF().fit(gappy)
    assert (fit.adjacency_ != complete.adjacency_).sum() < 0.1 * fit.adjacency_.sum()
    assert fit.score(X) > complete.score(X) - 0.5


def test_few_rows_show_hubs_whose_sum_drives_the_leaves():
    rng = np.random.default_rng(0)
    counts = []
    for _ in range(6):
        hubs = rng.normal(size=(50, 4))
        leaves = hubs @ rng.uniform(0.4, 0.6, (4, 48)) + rng.normal(size=(50, 48))
        fit = GaussianMRF().fit(np.hstack([hubs, leaves]))
        graph = np.triu(fit.adjacency_)
        counts.append([graph[:4].sum(), graph.sum()])
        assert all(first < 4 for first, _ in fit.undecided_)
        assert np.count_nonzero(np.triu(fit.precision_, 1)) == graph.sum() + len(
            fit.undecided_
        )
    true, found = np.mean(counts, axis=0)
    assert 1 - true / found <= 0.07
    assert true >= 0.5 * 4 * 48


def test_the_items_of_a_hidden_factor_are_not_taken_for_shared_hubs():
    rng = np.random.default_rng(0)
    for _ in range(4):
        fit = GaussianMRF().fit(rng.normal(size=(50, 1)) + rng.normal(size=(50, 30)))
        assert not fit.undecided_
        assert not fit.unexplained_
        assert fit.adjacency_.sum() // 2 < 2 * 29


def test_a_short_chain_or_scale_is_not_taken_for_shared_hubs():
    rng = np.random.default_rng(0)
    for seed in range(8):
        scale = 1.5 * rng.normal(size=(50, 1)) + rng.normal(size=(50, 10))
        for X in scale, chain_rows(30, 30, 0.8, seed):
            assert not GaussianMRF().fit(X).undecided_


def test_the_points_of_a_smooth_curve_are_not_taken_for_totals():
    lags = np.subtract.outer(range(10), range(10))
    root = np.linalg.cholesky(np.exp(-(lags**2) / 8) + 1e-3 * np.eye(10))
    rng = np.random.default_rng(0)
    for _ in range(12):
        with warnings.catch_warnings(action="error"):
            GaussianMRF().fit(rng.normal(size=(50, 10)) @ root.T)


@pytest.mark.parametrize(
    ("n", "size", "gaps"), [(400, 4, 0), (60, 12, 0), (300, 4, 0.15)]
)
@pytest.mark.parametrize("noise", [0, 0.05])
def test_nested_totals_leave_the_items_their_network(n, size, gaps, noise):
    rng = np.random.default_rng(0)
    p = 4 * size
    items = (3 + 1.2 * chain_rows(n, p, 0.5, 0)).round().clip(1, 5)

    def blurred(means):
        if noise:
            return means + noise * means.std(axis=0) * rng.normal(size=means.shape)
        return means.round(1)

    subscales = blurred(items.reshape(n, 4, size).mean(axis=2))
    table = np.column_stack([items, subscales, blurred(subscales.mean(axis=1))])
    table = with_gaps(table, gaps)
    with pytest.warns(UserWarning, match="collinear"):
        fit = GaussianMRF().fit(table)
    alone = GaussianMRF().fit(table[:, :p])
    assert_allclose(fit.partial_correlation_[:p, :p], alone.partial_correlation_)
    assert_array_equal(fit.adjacency_[p:-1, :p], np.eye(4).repeat(size, axis=1))
    assert_array_equal(fit.adjacency_[-1].nonzero()[0], np.arange(p, p + 4))


@pytest.mark.parametrize(("n", "loading"), [(30, 0.7), (50, 0.55), (100, 0.4)])
def test_the_lucky_edges_of_a_weak_factor_predict_no_worse_than_none(n, loading):
    rng = np.random.default_rng(0)
    gains = []
    for _ in range(6):
        X = loading * rng.normal(size=(n + 1000, 1)) + rng.normal(size=(n + 1000, 45))
        train, test = X[:n], X[n:]
        fit = GaussianMRF().fit(train)
        apart = stats.norm.logpdf(test, train.mean(axis=0), train.std(axis=0))
        gains.append(fit.score(test) - apart.sum(axis=1).mean())
        exact = GaussianMRF("exact", graph=fit.adjacency_).fit(train)
        assert_allclose(fit.partial_correlation_, exact.partial_correlation_, atol=1e-4)
        kept = np.eye(45) + fit.weight_scale_ * fit.adjacency_
        expected = kept * np.cov(train.T, ddof=0)
        assert_allclose(fit.covariance_[kept > 0], expected[kept > 0], atol=1e-3)
    assert np.mean(gains) >= 0


@pytest.mark.parametrize("n", [30, 64])
def test_few_rows_of_a_near_singular_grid_leave_stand_ins_undecided(n):
    grid = graphs.grid(6, 6).toarray() != 0
    precision = np.eye(36) - 0.98 * grid / np.linalg.eigvalsh(grid.astype(float))[-1]
    root = np.linalg.cholesky(np.linalg.inv(precision))
    rng = np.random.default_rng(n)
    shares = []
    for _ in range(40):
        fit = GaussianMRF().fit(rng.normal(size=(n, 36)) @ root.T)
        shares.append((fit.adjacency_ & ~grid).sum() / max(fit.adjacency_.sum(), 1))
        for pair in fit.undecided_:
            assert fit.precision_[pair] != 0
            assert not fit.adjacency_[pair]
    assert np.mean(shares) <= 0.07
