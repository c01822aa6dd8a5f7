"""The pseudo-likelihood, the likelihood and the group lasso on complete mixed rows."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, optimize
from scipy.special import log_softmax
from sklearn.datasets import load_breast_cancer

from sklearn_mrf import (
    BoltzmannMachine,
    GaussianMRF,
    IsingStructure,
    MixedMRF,
    inference,
)
from sklearn_mrf.learning import PathSettings
from sklearn_mrf.learning._mixed import MIXED_LEARNERS, _margins
from sklearn_mrf.learning._mixed._group_lasso import _Solver

from ..helpers import read_csv, read_json

METHODS = ["pl", "exact", "group-lasso"]
KINDS = {"flag": "binary", "grade": "ordinal", "site": "nominal"}


def survey(n=400, seed=0):
    """Return a chain of every kind: site, x, y, grade, flag."""
    rng = np.random.default_rng(seed)
    site = rng.integers(3, size=n)
    x = 1.2 * (site == 1) + rng.normal(size=n)
    y = 0.6 * x + rng.normal(size=n)
    grade = (np.outer(y, range(4)) * 0.6 + rng.gumbel(size=(n, 4))).argmax(axis=1)
    flag = (0.8 * grade - 1.5 > rng.logistic(size=n)).astype(int)
    return pd.DataFrame({"site": site, "x": x, "y": y, "grade": grade, "flag": flag})


def fit(method, X, **options):
    return MixedMRF(method, **{"kinds": KINDS, "random_state": 0, **options}).fit(X)


def test_pl_is_the_optimum_that_a_plain_optimiser_finds():
    X = survey(150)[["site", "x", "grade"]]
    site, x, grade = X.to_numpy().T
    contrasts = linalg.helmert(3).T
    f = contrasts[site.astype(int)]
    rows = np.arange(len(X))

    def loss(theta):
        sites, grades, a, b, (c, h, log_k) = np.split(theta, [3, 7, 9, 11])
        by_site = sites + (np.outer(x, a) + np.outer(grade, b)) @ contrasts.T
        by_grade = grades + np.outer(f @ b + c * x, range(4))
        mean = (h + f @ a + c * grade) / np.exp(log_k)
        return np.mean(
            (np.exp(log_k) * (x - mean) ** 2 - log_k + np.log(2 * np.pi)) / 2
            - log_softmax(by_site, axis=1)[rows, site.astype(int)]
            - log_softmax(by_grade, axis=1)[rows, grade.astype(int)]
        )

    best = optimize.minimize(loss, np.zeros(14))
    field = fit("pl", X, l2=0, kinds={"site": "nominal", "grade": "ordinal"})
    assert -field.pseudo_log_likelihood(X).mean() == pytest.approx(best.fun, abs=1e-6)
    want = contrasts @ best.x[7:9]
    np.testing.assert_allclose(
        field.model_.couplings("site", "x")[:, 0], want, atol=1e-3
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_can_be_the_only_measurement(method):
    X = survey(100)[["site", "grade", "flag"]]
    with pytest.warns(UserWarning, match="constant"):
        field = fit(method, X.assign(dose=1.5))
    assert not field.adjacency_[3].any()
    np.testing.assert_allclose(
        field.weights_[:3, :3], fit(method, X).weights_, atol=1e-4
    )


@pytest.mark.parametrize("method", METHODS)
def test_order_of_levels_and_units_change_nothing(method):
    X = survey()
    other = X.assign(site=(X.site + 1) % 3, grade=3 - X.grade, x=1e4 * X.x + 1e6)
    options = {"n_alphas": 8} if method == "group-lasso" else {}
    first = fit(method, X, **options)
    second = fit(method, other, n_jobs=2, **options)
    np.testing.assert_allclose(abs(first.weights_), abs(second.weights_), atol=1e-5)
    assert first.score(X) - second.score(other) == pytest.approx(np.log(1e4), abs=1e-4)


def test_threads_change_no_digit():
    X = np.random.default_rng(0).integers(6, size=(3000, 14))
    fits = [fit("pl", X, kinds="nominal", l2=300, tol=1e-2, n_jobs=k) for k in (1, 2)]
    np.testing.assert_array_equal(fits[0].model_.tables, fits[1].model_.tables)


@pytest.mark.parametrize("method", ["pl", "exact"])
@pytest.mark.parametrize("l2", [0, 3])
def test_binary_tables_give_the_boltzmann_machine(method, l2):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(500, 1)) * 0.6 + rng.normal(size=(500, 5)) > 0.3).astype(int)
    machine = BoltzmannMachine(method, l2=l2, tol=1e-8).fit(X)
    field = MixedMRF(method, l2=l2).fit(X)
    np.testing.assert_allclose(
        field.score_samples(X), machine.score_samples(X), atol=1e-5
    )


def test_a_selected_binary_graph_gets_the_ising_fit():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(800, 5)).cumsum(axis=1) > 0.3).astype(int)
    want = IsingStructure().fit(X).score_samples(X)
    np.testing.assert_allclose(MixedMRF().fit(X).score_samples(X), want, atol=1e-3)


@pytest.mark.parametrize("method", ["pl", "exact"])
@pytest.mark.parametrize("graph", [None, [(0, 1), (1, 2), (2, 3), (0, 3)]])
def test_continuous_tables_give_the_gaussian_fit(method, graph):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 4)) @ rng.normal(size=(4, 4)) + 7
    normal = GaussianMRF("exact", graph=graph).fit(X)
    field = MixedMRF(method, l2=0, graph=graph).fit(X)
    root = np.sqrt(normal.precision_.diagonal())
    partial = np.eye(4) - normal.precision_ / np.outer(root, root)
    np.testing.assert_allclose(field.weights_, partial, atol=1e-7)
    assert field.score(X) == pytest.approx(normal.score(X), abs=1e-8)


def test_exact_is_the_log_linear_fit_of_housing():
    reference = read_json("categorical/housing.json")
    field = MixedMRF("exact", l2=0).fit(read_csv("categorical/housing.csv"))
    levels = [reference["categories"][name] for name in reference["variables"]]
    cells = pd.DataFrame(product(*levels), columns=reference["variables"])
    chances = np.exp(field.score_samples(cells))
    np.testing.assert_allclose(chances, reference["probabilities"], atol=1e-7)


@pytest.mark.parametrize("method", ["pl", "exact"])
def test_titanic_names_its_empty_cell_and_fits_by_default(method):
    X = read_csv("categorical/titanic.csv")
    with pytest.raises(ValueError, match="'class' = 'Crew' with 'age' = 'Child'"):
        MixedMRF(method, l2=0).fit(X)
    supremum = read_json("categorical/titanic.json")["log_likelihood"]
    assert supremum - 2e-3 < MixedMRF(method).fit(X).score(X) < supremum


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_other_unbounded_fits_are_refused_and_finite_by_default():
    X = survey(100)
    separated = X.assign(flag=(X.grade > 1).astype(int))
    determined = X.assign(y=2 * X.x + X.grade)
    for table, cause in (separated, "'grade', 'flag'"), (determined, "determine 'x'"):
        with pytest.raises(ValueError, match=f"no finite optimum.*{cause}"):
            fit("pl", table, l2=0)
        assert np.isfinite(fit("pl", table).score(table))


def test_exact_converges_where_a_measurement_tells_levels_far_apart():
    X = survey().assign(x=lambda X: X.x + 30 * X.site)
    model = fit("exact", X, l2=0.1, max_iter=150).model_
    found = inference.marginals(model, return_std=True)
    np.testing.assert_allclose(found.nodes[0], np.bincount(X.site) / len(X), atol=1e-5)
    assert found.std[1] == pytest.approx(X.x.std(ddof=0), rel=1e-5)


def test_exact_refuses_a_wide_graph():
    X = np.random.default_rng(0).integers(5, size=(100, 30))
    with pytest.raises(ValueError, match=r"too wide for method='exact'.*method='pl'"):
        fit("exact", X, kinds="nominal")


@pytest.mark.parametrize("method", METHODS)
def test_a_declared_level_without_rows_gets_a_little_mass_and_moves_nothing(method):
    X = survey()
    options = {"alpha": 0.1} if method == "group-lasso" else {"l2": 1}
    plain = fit(method, X, **options)
    levels = {"site": [0, 9, 1, 2], "grade": list(range(7))}
    wider = fit(method, X, categories=levels, **options)
    np.testing.assert_allclose(wider.weights_, plain.weights_, atol=1e-5)
    shares = inference.marginals(wider.model_).nodes
    for share in shares[0][1], *shares[3][4:]:
        assert 0.2 < share * len(X) <= 0.51


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_default_prior_beats_independence_on_a_short_table():
    def table(n, seed):
        noise = np.random.default_rng(seed).integers(4, size=(n, 4))
        return survey(n, seed).join(pd.DataFrame(noise.astype(str)).add_prefix("n"))

    train = table(40, 1)
    test = table(1000, 2)
    alone = fit("pl", train, graph=[]).score(test)
    assert fit("pl", train, l2=0.2).score(test) < alone
    assert fit("pl", train).score(test) > alone


@pytest.mark.parametrize("max_memory", [2**30, 1000], ids=["tree", "chains"])
def test_rare_correlated_levels_do_not_collapse(max_memory):
    rng = np.random.default_rng(0)
    latent = 0.8 * rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 7))
    X = np.digitize(latent, [2, 2.5, 3, 3.5])
    field = fit("pl", X, kinds="ordinal", l2=1, max_memory=max_memory)

    def shares_at_floor(model):
        return np.array([node[0] for node in inference.marginals(model).nodes])

    # The fit to the conditionals alone has a false mode near the ceiling.
    shares = (X == 0).mean(axis=0)
    data, pairs = field._table_of(X.astype(float)), field.model_.edges
    plain = MIXED_LEARNERS["pl"].fit(data, pairs, PathSettings(l2=1, calibrate=False))
    assert (shares_at_floor(plain.model) < shares - 0.1).all()
    np.testing.assert_allclose(shares_at_floor(field.model_), shares, atol=0.01)
    sizes = [model._network().weights for model in (field.model_, plain.model)]
    np.testing.assert_allclose(*sizes)
    assert field.predictor_ is field.model_


def test_a_large_fit_at_a_given_penalty_warns_if_its_shares_are_off(monkeypatch):
    monkeypatch.setattr(_margins, "_LARGE", 0)
    # Most rows are near one pattern, which a fit to conditionals gives too little mass.
    rng = np.random.default_rng(0)
    is_noise = rng.random((300, 8)) < rng.choice([0.02, 1], (300, 1), p=[0.4, 0.6])
    X = rng.integers(6, size=(300, 8)) * is_noise
    options = {"kinds": "nominal", "max_memory": 1000}
    field = fit("pl", X, l2=10, **options)
    with pytest.warns(UserWarning, match="shares of the levels are up to") as caught:
        drawn = field.sample(4000)
    stated = float(re.search(r"up to ([\d.]+)", str(caught[0].message))[1])
    gap = np.abs((drawn == 0).mean(axis=0) - (X == 0).mean(axis=0)).max()
    assert stated == pytest.approx(gap, abs=0.03)
    with pytest.warns(UserWarning, match="samples and scores mislead"):
        field.score(X[:5])
    field.predict_proba(X[:5])


def test_measurements_keep_their_variances_where_conditionals_have_no_joint():
    # On a cycle of nearly equal columns, each regression alone looks sound.
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 1)) + 0.2 * rng.normal(size=(300, 8))
    X = np.column_stack([values, values[:, 0] + rng.normal(size=300) > 0])
    cycle = [(k, (k + 1) % 8) for k in range(8)] + [(0, 8)]
    model = MixedMRF("pl", l2=1, graph=cycle).fit(X).model_
    found = inference.marginals(model, return_std=True)
    np.testing.assert_allclose(found.std[:8], values.std(axis=0), rtol=0.02)
    np.testing.assert_allclose(
        np.ravel(found.nodes[:8]), values.mean(axis=0), atol=0.03
    )


def test_group_lasso_finds_the_chain_by_either_criterion():
    X = survey(800)
    chain = np.eye(5, k=1) + np.eye(5, k=-1) > 0
    field = fit("group-lasso", X)
    np.testing.assert_array_equal(field.adjacency_, chain)
    assert list(field.path_) == ["alpha", "score", "n_edges"]
    again = fit("group-lasso", X, alpha=field.alpha_)
    np.testing.assert_allclose(again.weights_, field.weights_, atol=1e-4)
    validated = fit("group-lasso", X, alpha="cv", n_alphas=6, n_folds=2)
    assert validated.adjacency_[chain].all()


@pytest.mark.filterwarnings("ignore:Column")
def test_group_lasso_reaches_its_optimum_among_collinear_columns():
    X = load_breast_cancer().data[:, [0, 1, 2, 3, 4, 20, 21, 22, 23, 24]]
    alpha = 0.02
    field = MixedMRF("group-lasso", alpha=alpha, max_iter=100)
    data = field.fit(X)._table_of(X)
    solver = _Solver(data, np.column_stack(np.triu_indices(10, 1)), PathSettings())
    problem, best = next(solver.walk(np.array([alpha]), 1e-7))
    assert best.n_iter < 100

    # The conditions for a minimum, from the rows and the manual's formula.
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    K = np.diag(best.x[problem.space.precision_part])
    i, j = problem.space.edges.T
    K[i, j] = K[j, i] = -best.x[problem.space.weight_part]
    pulls = Z.T @ (Z @ K / K.diagonal()) / len(Z)
    pulls = (pulls + pulls.T) / 2
    left = (len(Z) / np.linalg.inv(np.corrcoef(Z.T)).diagonal() + 1) / (len(Z) - 9)
    units = np.sqrt(left / 0.1).clip(max=1)
    bounds = alpha * np.outer(units, units)
    np.testing.assert_allclose(pulls[i, j], -np.sign(K[i, j]) * bounds[i, j], atol=1e-5)
    assert (np.abs(pulls[K == 0]) <= bounds[K == 0] + 1e-5).all()
    np.testing.assert_array_equal(field.model_.edges, problem.space.edges)


def test_group_lasso_runs_from_the_correlation_to_the_plain_fit():
    X = survey()[["x", "grade"]]
    kinds = {"grade": "ordinal"}
    r = X.corr().iloc[0, 1]
    assert not fit("group-lasso", X, kinds=kinds, alpha=1.01 * r).adjacency_.any()
    assert fit("group-lasso", X, kinds=kinds, alpha=0.99 * r).adjacency_.any()
    plain = fit("pl", survey(), l2=0).weights_
    tiny = fit("group-lasso", survey(), alpha=1e-7).weights_
    np.testing.assert_allclose(tiny, plain, atol=1e-3)
