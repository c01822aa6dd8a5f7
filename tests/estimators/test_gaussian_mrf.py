import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from sklearn_mrf import GaussianMRF, datasets, graphs, inference
from sklearn_mrf.learning._gaussian import _path

from .. import hard_cases
from ..helpers import continuous_reference, with_gaps


@pytest.fixture(scope="module")
def wine():
    return load_wine().data


@pytest.mark.parametrize("name", ["bfi", "marks", "sachs"])
def test_qgraph_reference(name):
    X, reference = continuous_reference(name)
    fit, expected = GaussianMRF(alpha="ebic").fit(X), reference["ebic"]
    assert fit.alpha_ == pytest.approx(expected["alpha"], rel=1e-8)
    assert_allclose(
        fit.partial_correlation_, expected["partial_correlations"], atol=2e-3
    )
    assert fit.adjacency_.sum() == 2 * expected["n_edges"]


def test_butterfly_deviance():
    X, reference = continuous_reference("marks")
    machine = GaussianMRF("exact", graph=reference["butterfly"]["edges"])
    assert machine.fit(X).deviance_ == pytest.approx(0.895712, abs=1e-5)
    assert machine.degrees_of_freedom_ == 4
    triangle = X.corr().where(np.tri(5, dtype=bool))
    assert machine.fit_covariance(triangle, 88).deviance_ == pytest.approx(
        0.895712, abs=1e-5
    )


def wide_data(kind):
    rng = np.random.default_rng(0)
    if kind == "factors":
        return rng.normal(size=(150, 4)) @ rng.normal(size=(4, 110)) + 1.5 * rng.normal(
            size=(150, 110)
        )
    return inference.sample(
        datasets.make_gaussian_model(graphs.grid(10, 11), random_state=0),
        int(kind),
        random_state=0,
    )


@pytest.mark.parametrize("name", ["marks", "sachs", "wine", "factors", "80", "600"])
@pytest.mark.filterwarnings("ignore:The selected graph is empty")
def test_ending_the_path_early_changes_nothing(name, wine, monkeypatch):
    X = (
        continuous_reference(name)[0].to_numpy()
        if name in ("marks", "sachs")
        else wine
        if name == "wine"
        else wide_data(name)
    )
    monkeypatch.setattr(_path, "_ALWAYS_FULL_PATH", 0)
    early = GaussianMRF("glasso").fit(X)
    monkeypatch.setattr(_path, "_ALWAYS_FULL_PATH", np.inf)
    full = GaussianMRF("glasso").fit(X)
    assert early.alpha_ == full.alpha_
    assert len(full.path_) == 100
    assert len(early.path_) < 100 or not name.isdigit()


@pytest.mark.parametrize(
    "case", ["ill_conditioned_factors", "more_features_than_rows", "near_collinear"]
)
def test_hard_cases(case):
    X, alpha = getattr(hard_cases, case)()
    fit = GaussianMRF(alpha=alpha).fit(X)
    assert hard_cases.kkt_violation(
        hard_cases.empirical_covariance(X), fit.precision_, alpha
    ) < min(1e-4, alpha / 100)
    if case == "near_collinear":
        assert (fit.partial_correlation_[-1, :-1] > 0).all()


def test_disconnected_graph():
    X, alpha, K = hard_cases.disconnected_graph()
    fit = GaussianMRF(alpha=alpha).fit(X)
    assert_allclose(fit.precision_, K, atol=1e-4)
    assert ((fit.precision_ != 0) == (K != 0)).all()
    assert_allclose(
        np.cov(fit.sample(50_000, random_state=0).T), np.linalg.inv(K), atol=0.03
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"alpha": 0.1}, {"alpha": "cv", "random_state": 0}, {"method": "exact"}],
)
def test_constant_columns(options):
    X, constant = hard_cases.constant_column()
    with pytest.warns(UserWarning, match="Column 2, 5 is constant"):
        fit = GaussianMRF(**options).fit(X)
    rest = np.setdiff1d(range(8), constant)
    assert not fit.adjacency_[constant].any()
    assert_allclose(
        fit.precision_[np.ix_(rest, rest)],
        GaussianMRF(**options).fit(X[:, rest]).precision_,
    )
    assert np.isfinite(fit.score(X + 1))


def test_units_do_not_change_the_graph(wine):
    units = np.logspace(-9, 9, 13)
    plain, scaled = GaussianMRF().fit(wine), GaussianMRF().fit((wine + 1000) * units)
    assert (plain.adjacency_ == scaled.adjacency_).all()
    assert_allclose(
        scaled.covariance_ / np.outer(units, units), plain.covariance_, rtol=1e-6
    )
    assert scaled.score((wine + 1000) * units) == pytest.approx(plain.score(wine))


def test_unstandardised_penalties_are_in_the_datas_units(wine):
    fit = GaussianMRF(alpha=0.5, standardize=False).fit(wine)
    assert (
        hard_cases.kkt_violation(
            hard_cases.empirical_covariance(wine), fit.precision_, 0.5
        )
        <= 1e-4
    )


def test_a_covariance_gives_the_fit_of_its_rows(wine):
    rows = GaussianMRF().fit(wine)
    published = GaussianMRF().fit_covariance(
        np.cov(wine.T, ddof=0), len(wine), wine.mean(axis=0)
    )
    assert_allclose(published.score_samples(wine), rows.score_samples(wine))
    with pytest.raises(ValueError, match="needs the rows"):
        GaussianMRF(alpha="cv").fit_covariance(np.eye(3), 50)


def test_a_labelled_penalty_follows_the_names():
    X = load_wine(as_frame=True).data.iloc[:, :4]
    alpha = pd.DataFrame(0.0, X.columns[::-1], X.columns[::-1])
    alpha.loc["alcohol", "ash"] = alpha.loc["ash", "alcohol"] = np.inf
    assert np.argwhere(GaussianMRF(alpha=alpha).fit(X).precision_ == 0).tolist() == [
        [0, 2],
        [2, 0],
    ]


def test_conditionals_equal_the_covariance_formulas(wine):
    fit, X = (
        GaussianMRF().fit(wine),
        with_gaps(wine[:8], np.linspace(0, 0.9, 8)[:, None]),
    )
    (means, stds), C, mu = (
        fit.predict(X, return_std=True),
        fit.covariance_,
        fit.location_,
    )
    for r, row in enumerate(X):
        seen = ~np.isnan(row)
        away, block = (row - mu)[seen], C[np.ix_(seen, seen)]
        density = (
            stats.multivariate_normal(mu[seen], block, allow_singular=True).logpdf(
                row[seen]
            )
            if seen.any()
            else 0
        )
        assert fit.score_samples(X)[r] == pytest.approx(density, abs=1e-8)
        assert fit.mahalanobis(X)[r] == pytest.approx(
            away @ np.linalg.solve(block, away)
        )
        for i in range(13):
            others = seen & (np.arange(13) != i)
            gain = np.linalg.solve(C[np.ix_(others, others)], C[others, i])
            assert means[r, i] == pytest.approx(mu[i] + gain @ (row - mu)[others])
            assert stds[r, i] ** 2 == pytest.approx(C[i, i] - gain @ C[others, i])
    assert_allclose(fit.transform(X), np.where(np.isnan(X), means, X))
    assert_allclose(
        fit.pseudo_log_likelihood(X),
        np.nansum(stats.norm(means, stds).logpdf(X), axis=1),
    )


def test_em_maximises_the_observed_likelihood():
    X = with_gaps(np.random.default_rng(0).normal(size=(150, 3)).cumsum(axis=1), 0.25)
    X = X[~np.isnan(X).all(axis=1)]
    patterns = np.unique(~np.isnan(X), axis=0)

    def loss(theta):
        root = np.zeros((3, 3))
        root[np.tril_indices(3)] = theta[3:]
        C, total = root @ root.T, 0
        for seen in patterns:
            rows = X[(~np.isnan(X) == seen).all(axis=1)][:, seen]
            total -= np.sum(
                stats.multivariate_normal(
                    theta[:3][seen], C[np.ix_(seen, seen)]
                ).logpdf(rows)
            )
        return total / len(X)

    best = optimize.minimize(loss, [0, 0, 0, 1, 1, 1, 1, 1, 1])
    fit = GaussianMRF("exact").fit(X)
    assert fit.score(X) == pytest.approx(-best.fun, abs=1e-7)
    assert_allclose(fit.location_, best.x[:3], atol=1e-3)


@pytest.mark.parametrize("alpha", ["ebic", "cv"])
def test_selection_when_no_row_is_complete(alpha):
    truth = datasets.make_gaussian_model(graphs.grid(1, 10), random_state=0)
    X = with_gaps(inference.sample(truth, 1000, random_state=0), 0.15)
    X[np.arange(1000), np.arange(1000) % 10] = np.nan
    fit = GaussianMRF(alpha=alpha, random_state=0).fit(X)
    assert np.diag(fit.adjacency_, 1).all()
    assert np.abs(fit.precision_ - truth.precision).max() < 0.45


def test_a_known_graph_needs_fewer_rows_than_columns():
    X, graph = hard_cases.more_features_than_rows()[0], graphs.grid(6, 10)
    fit, free = (
        GaussianMRF("exact", graph=graph).fit(X),
        graph.toarray() | np.eye(60, dtype=bool),
    )
    assert_allclose(
        fit.covariance_[free], hard_cases.empirical_covariance(X)[free], atol=1e-7
    )
    assert not fit.precision_[~free].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "exact"}, "more rows than columns"),
        ({"alpha": 0}, "singular, from too few rows"),
        (
            {
                "method": "exact",
                "graph": ~np.eye(60, k=5, dtype=bool) & np.tri(60, dtype=bool).T,
            },
            "too few rows",
        ),
        ({"alpha": "bic"}, "Unknown alpha"),
        ({"var_smoothing": 0}, "var_smoothing"),
    ],
)
def test_no_estimate(options, message):
    with pytest.raises(ValueError, match=message):
        GaussianMRF(**options).fit(hard_cases.more_features_than_rows()[0])


def test_an_empty_selection_says_what_to_try():
    with pytest.warns(UserWarning, match="EBIC chose the largest.*stepwise"):
        GaussianMRF(alpha="ebic").fit(np.random.default_rng(0).normal(size=(50, 8)))


def test_in_linear_discriminant_analysis():
    X, y = load_wine(return_X_y=True)
    ours = LinearDiscriminantAnalysis(
        "lsqr", covariance_estimator=GaussianMRF("exact")
    ).fit(X, y)
    assert_allclose(
        ours.coef_, LinearDiscriminantAnalysis("lsqr").fit(X, y).coef_, rtol=1e-6
    )


def test_seldom_asked_items_keep_their_edges():
    truth = datasets.make_gaussian_model(graphs.grid(1, 10), random_state=0)
    X = inference.sample(truth, 1000, random_state=0)
    X[100:, 7:] = np.nan
    em, drop = (GaussianMRF(missing=m).fit(X) for m in ("em", "drop"))
    assert np.diag(em.adjacency_, 1).all()
    assert (
        np.abs(em.precision_ - truth.precision).sum()
        < np.abs(drop.precision_ - truth.precision).sum()
    )


@pytest.mark.parametrize("method", ["exact", "glasso"])
def test_a_pair_never_seen_together_gets_no_edge(method):
    X = np.random.default_rng(0).normal(size=(400, 3)).cumsum(axis=1)
    X[:200, 0] = X[200:, 1] = np.nan
    with pytest.warns(UserWarning, match=r"\(0, 1\) are never observed together"):
        assert GaussianMRF(method).fit(X).adjacency_[0].tolist() == [False, False, True]


@pytest.mark.parametrize(
    "options", [{}, {"method": "exact"}, {"alpha": 0.01}, {"correlation": "rank"}]
)
def test_a_question_and_its_gate_get_no_edge(options):
    X = np.random.default_rng(0).normal(size=(400, 4)).cumsum(axis=1)
    X[:, 0] = X[:, 0] > 0
    X[X[:, 0] == 0, 1] = np.nan
    with pytest.warns(UserWarning, match=r"pairs \(0, 1\) are.*skip logic"):
        field = GaussianMRF(**options).fit(X)
    assert not field.adjacency_[0, 1]
    assert field.summary(X)["p_value"].isna().tolist() == [True] + [False] * 5
    # The gate varies if even the last rows answer despite it.
    X[-3:, :2] = 0
    assert GaussianMRF(**options).fit(X).summary(X)["p_value"].notna().all()


def test_a_dense_selection_from_a_few_rows_warns():
    with pytest.warns(UserWarning, match="no more rows than columns"):
        GaussianMRF("glasso").fit(np.random.default_rng(0).normal(size=(3, 5)))
