"""IsingStructure's default: the graph search, with gaps, designs and selected rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from statsmodels.api import Logit

from sklearn_mrf import (
    BinaryModel,
    BoltzmannMachine,
    IsingStructure,
    graphs,
    inference,
)
from sklearn_mrf.learning._binary import BinaryData, _calibrate, _unshrunken
from sklearn_mrf.learning._binary._patterns import PatternTable
from sklearn_mrf.learning._binary._stand_ins import StandIns
from sklearn_mrf.learning._binary._worths import BinaryRegressions

from ..helpers import binary_reference, random_model, with_gaps

GRID = BinaryModel.from_spins(0.3 * graphs.grid(3, 3), np.zeros(9))


def chain(n, p, stay, seed=0):
    """Return a Markov chain, whose weights are 2 logit(stay)."""
    limits = np.r_[0.5, [stay] * (p - 1)]
    flips = np.random.RandomState(seed).random_sample((n, p)) > limits
    return np.cumsum(flips, axis=1) % 2.0


def is_chain(fit):
    return (fit.adjacency_ == graphs.grid(1, fit.n_features_in_)).all()


def n_edges(X, **arguments):
    return IsingStructure().fit(X, **arguments).adjacency_.sum() // 2


@pytest.fixture(params=["likelihood", "pseudo-likelihood"])
def either_refit(request, monkeypatch):
    if request.param == "pseudo-likelihood":
        monkeypatch.setattr(_unshrunken, "likelihood_is_cheap", lambda *_: False)


@pytest.mark.parametrize("n", [150, 4000])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_worths_are_near_likelihood_ratios_on_a_pairs_own_rows(n, missing):
    X = inference.sample(random_model(0, 5, 1, 0.6), n, random_state=0).astype(np.int8)
    X[: int(missing * n), 3] = -1
    regressions = BinaryRegressions(PatternTable(BinaryData(X), None))
    rows = X[X[:, 3] >= 0]
    design = np.column_stack([np.ones(len(rows)), rows[:, 1:4]])
    full, reduced = (Logit(rows[:, 0], design[:, :k]).fit(disp=0).llf for k in (4, 3))
    for is_linked in (False, True):
        linked = np.array([True, True, is_linked, False])
        worths = regressions.worths(0, np.arange(1, 5, dtype=np.int32), linked)
        assert worths[2] == pytest.approx(2 * (full - reduced), rel=0.1, abs=0.1)


def test_stand_ins_give_the_exact_conditional_on_a_tree():
    tree = BinaryModel.from_edges(
        [(0, 1), (1, 2), (1, 3), (3, 4), (4, 5)],
        [2, -1, 3, 1, -2],
        [-1, -2, 0, -2, 1, 1],
    )
    X = with_gaps(inference.sample(tree, 40, random_state=0), 0.5)
    X = X[~np.isnan(X[:, 1])]
    data = BinaryData(np.nan_to_num(X, nan=-1).astype(np.int8))
    nodes = np.array([1, 0, 2, 3])
    offsets = StandIns(tree, data).offsets(
        nodes, np.arange(len(X)), data.rows.T[nodes], np.zeros(3)
    )
    fields = np.nan_to_num(X) @ tree.weights.toarray()[1] + tree.biases[1]
    X[:, 1] = np.nan
    exact = [inference.marginals(tree, row).nodes[1] for row in X]
    assert_allclose(expit(fields + offsets), exact, atol=2e-3)


def test_the_default_is_maximum_likelihood_on_the_true_graph():
    X = inference.sample(GRID, 3000, random_state=0)
    fit = IsingStructure().fit(X)
    known = BoltzmannMachine("exact", graph=graphs.grid(3, 3), l2=0).fit(X)
    assert_allclose(fit.weights_, known.weights_, atol=0.005)
    assert (fit.method_, fit.alpha_, fit.weight_scale_) == ("stepwise", 0, 1)
    assert (fit.intercepts_ == fit.biases_).all()
    assert fit.path_["n_edges"].iloc[[0, -1]].tolist() == [0, 12]


@pytest.mark.parametrize(
    "option",
    [
        {"alpha": "ebic"},
        {"gamma": 0.25},
        {"rule": "and"},
        {"n_alphas": 100},
        {"min_ratio": 1e-4},
    ],
)
def test_any_lasso_option_asks_for_the_lasso(option):
    X = chain(200, 4, 0.8)
    fit = IsingStructure(**option).fit(X)
    assert fit.method_ == "l1-logistic"
    assert (fit.weights_ == IsingStructure("l1-logistic").fit(X).weights_).all()
    assert IsingStructure("stepwise", **option).fit(X).alpha_ == 0


def test_a_larger_fdr_finds_more():
    X = inference.sample(GRID, 150, random_state=0)
    sizes = [IsingStructure(fdr=q).fit(X).adjacency_.sum() for q in (1e-4, 0.05, 0.5)]
    assert sizes[0] < sizes[1] < sizes[2]


def test_a_penalty_at_an_end_of_its_path_is_reported():
    noise = np.random.default_rng(0).random((100, 6)) < 0.5
    for method in ("l1-logistic", "pl"):
        with pytest.warns(UserWarning, match="kept no edge: EBIC preferred"):
            IsingStructure(method).fit(noise)
        with pytest.warns(UserWarning, match="smallest penalty.*Lower min_ratio"):
            IsingStructure(method, min_ratio=0.8).fit(chain(500, 6, 0.8))


@pytest.mark.parametrize(("n", "p", "rate"), [(50, 150, 0.5), (400, 120, 0.005)])
def test_independent_columns_stay_apart(n, p, rate):
    tables = (np.random.default_rng(seed).random((n, p)) < rate for seed in range(3))
    assert sum(n_edges(X) for X in tables) <= 1


@pytest.mark.parametrize(("n_cases", "n_shared"), [(1, 1), (4, 1), (12, 2)])
def test_rare_columns_that_coincide_by_chance_stay_apart(n_cases, n_shared):
    X = np.random.default_rng(0).random((1000, 30)) < 0.3
    X[:, :2] = False
    X[:n_cases, 0] = True
    X[n_cases - n_shared : 2 * n_cases - n_shared, 1] = True
    table = pd.crosstab(X[:, 0], X[:, 1])
    assert stats.chi2_contingency(table, correction=False).pvalue < 1e-6
    assert stats.fisher_exact(table).pvalue > 0.05 / 435
    assert not IsingStructure().fit(X).adjacency_[0, 1]


def test_more_columns_than_rows():
    found = IsingStructure().fit(chain(60, 100, 0.9)).adjacency_
    true = graphs.grid(1, 100).toarray()
    assert found[true].mean() > 0.8
    assert true[found].mean() > 0.9


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.usefixtures("either_refit")
@pytest.mark.filterwarnings("ignore:.*are collinear")
def test_copies_and_complements_leave_the_other_edges_alone(missing):
    X = with_gaps(chain(600, 6, 0.75), missing)
    source = np.r_[np.arange(6), 2, 2, 2, 3]
    wide = X[:, source]
    wide[:, 7] = 1 - wide[:, 7]
    fit = IsingStructure(random_state=0).fit(wide)
    links = [tuple(sorted(pair)) for pair in source[fit.model_.edges].tolist()]
    assert sorted(links) == sorted(
        [(k, k + 1) for k in range(5)] + 3 * [(2, 2)] + [(3, 3)]
    )
    chances = inference.marginals(fit.model_, {2: 1}).nodes
    assert_allclose(chances[6:9], [1, 0, 1], atol=0.02)


def test_one_hot_columns_exclude_each_other():
    levels = np.random.default_rng(0).integers(4, size=(800, 3))
    X = (levels[:, :, None] == np.arange(4)).reshape(800, 12)
    fit = IsingStructure().fit(X)
    blocks = np.kron(np.eye(3), 1 - np.eye(4))
    assert (np.sign(fit.weights_) == -blocks).all()
    assert fit.score(X) == pytest.approx(-3 * np.log(4), abs=0.1)


@pytest.mark.usefixtures("either_refit")
def test_gaps_leave_nothing_to_seeds_or_to_order():
    rng = np.random.default_rng(0)
    X = with_gaps(
        inference.sample(random_model(0, 12, 0.3, 2), 300, random_state=0), 0.4
    )
    first = IsingStructure(random_state=0).fit(X)
    order = rng.permutation(12)
    second = IsingStructure(random_state=1).fit(rng.permutation(X)[:, order])
    assert first.adjacency_.any()
    assert_allclose(second.weights_, first.weights_[np.ix_(order, order)], atol=1e-9)


def test_the_graph_of_a_real_table_ignores_order():
    X = binary_reference("house_votes")[0]
    first = IsingStructure().fit(X).adjacency_
    assert (
        IsingStructure().fit(X.iloc[::-1, ::-1]).adjacency_ == first[::-1, ::-1]
    ).all()


@pytest.mark.parametrize(("stay", "missing"), [(0.8, 0.1), (0.95, 0.5), (0.9, 0.7)])
def test_gaps_do_not_link_the_neighbours_of_an_unobserved_cell(stay, missing):
    fit = IsingStructure().fit(with_gaps(chain(10_000, 6, stay), missing, seed=1))
    assert is_chain(fit)
    assert_allclose(fit.model_.edge_weights, 2 * np.log(stay / (1 - stay)), rtol=0.15)


@pytest.mark.usefixtures("either_refit")
def test_gaps_that_depend_on_observed_cells():
    X = chain(10_000, 6, 0.85)
    hidden = np.random.default_rng(1).random(len(X)) < 0.7
    X[hidden & (X[:, 0] == 1), 1] = np.nan
    X[hidden & (X[:, 5] == 0), 3] = np.nan
    fit = IsingStructure().fit(X)
    assert is_chain(fit)
    assert_allclose(inference.marginals(fit.model_).nodes, 0.5, atol=0.02)


@pytest.mark.parametrize("shown", [5, 12, 40])
@pytest.mark.parametrize(
    ("method", "alpha"),
    [
        ("stepwise", None),
        ("l1-logistic", 0.005),
        ("pl", "ebic"),
        ("exact", "ebic"),
        ("glasso", "ebic"),
        ("glasso", 0.005),
        ("chow-liu", None),
    ],
)
@pytest.mark.filterwarnings("ignore:The pairs")
def test_a_seldom_seen_column_gets_no_edge_by_chance(method, alpha, shown):
    X = chain(400, 5, 0.8, seed=shown)
    X[:, 4] = np.random.default_rng(0).random(400) < 0.5
    X[shown:, 4] = np.nan
    fit = IsingStructure(method, alpha=alpha, random_state=0).fit(X)
    assert not fit.adjacency_[4].any()
    assert np.diag(fit.adjacency_, 1)[:3].all()


def test_frequencies_are_repeated_rows():
    X = with_gaps(chain(150, 6, 0.7), 0.1)
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    weighted = IsingStructure().fit(X, sample_weight=counts)
    assert_allclose(
        weighted.weights_, IsingStructure().fit(X.repeat(counts, 0)).weights_
    )


@pytest.mark.parametrize("missing", [0, 0.1])
def test_sampling_weights_make_no_edges(missing):
    rng = np.random.default_rng(0)
    X = with_gaps(rng.random((1000, 12)) < 0.4, missing)
    X[:, :2] = chain(1000, 2, 0.8, seed=1)
    fit = IsingStructure().fit(X, sample_weight=rng.lognormal(8, 0.8, 1000))
    assert fit.adjacency_[0, 1]
    assert fit.adjacency_.sum() // 2 <= 2


@pytest.mark.parametrize(("n_groups", "size"), [(23, 128), (100, 30)])
def test_groups_make_no_edges(n_groups, size):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(n_groups), size)
    X = rng.normal(size=(n_groups, 12))[groups] > rng.normal(size=(len(groups), 12))
    X[:, 1] = X[:, 0] ^ (rng.random(len(X)) < 0.2)
    fit = IsingStructure().fit(X, groups=groups)
    assert fit.adjacency_[0, 1]
    assert fit.adjacency_.sum() // 2 <= 3 < n_edges(X)


@pytest.mark.parametrize(("p", "rate", "min_sum"), [(9, 0.4, 5), (14, 0.2, 3)])
def test_diagnosed_cases_only(p, rate, min_sum):
    X = np.random.RandomState(226).random_sample((20000, p)) < rate
    X = X[X.sum(axis=1) >= min_sum][:2000]
    fit = IsingStructure(min_sum=min_sum).fit(X)
    assert not fit.adjacency_.any()
    assert_allclose(expit(fit.biases_), rate, atol=0.06)


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.filterwarnings("error")
def test_min_sum_recovers_the_population(missing):
    X = inference.sample(GRID, 20000, random_state=0)
    X = with_gaps(X[X.sum(axis=1) >= 4], missing)
    fit = IsingStructure(min_sum=4).fit(X)
    assert (fit.adjacency_ == graphs.grid(3, 3)).all()
    assert_allclose(fit.weights_, GRID.weights.toarray(), atol=0.2)
    assert_allclose(fit.sample(4000, random_state=0).mean(axis=0), 0.5, atol=0.05)


def test_a_column_that_is_always_on_counts_towards_min_sum():
    X = inference.sample(GRID, 2000, random_state=0)
    X = X[X.sum(axis=1) >= 4]
    wider = IsingStructure(min_sum=5).fit(np.column_stack([X, np.ones(len(X))]))
    assert_allclose(wider.weights_[:9, :9], IsingStructure(min_sum=4).fit(X).weights_)


def test_min_sum_refuses_what_it_cannot_honour():
    X = np.tril(np.ones((4, 4)))
    with pytest.raises(ValueError, match=r"min_sum=3.*2 of the 4 rows have fewer"):
        IsingStructure(min_sum=3).fit(X)
    with pytest.raises(ValueError, match="'l1-logistic' cannot honour min_sum"):
        IsingStructure(min_sum=1, alpha="ebic").fit(X)
    with pytest.raises(ValueError, match="No row has more than min_sum=1"):
        IsingStructure(min_sum=1).fit(np.eye(4))
    with pytest.raises(ValueError, match="min_sum must"):
        IsingStructure(min_sum=-1).fit(X)


def test_calibration_of_many_columns_needs_no_dense_matrix(monkeypatch):
    monkeypatch.setattr(_unshrunken, "likelihood_is_cheap", lambda *_: False)
    monkeypatch.setattr(_calibrate, "_CHEAP_ENTRIES", 0)
    monkeypatch.setattr(_calibrate, "_MAX_DENSE_NODES", 10)
    monkeypatch.setattr(_calibrate.linalg, "cho_factor", None)
    graph = graphs.grid(6, 6)
    truth = BinaryModel.from_spins(0.35 * graph, np.full(36, -0.03))
    X = inference.sample(truth, 200, random_state=0)
    errors = []
    for calibrate in (False, True):
        fit = IsingStructure(graph=graph, calibrate=calibrate, random_state=0).fit(X)
        errors.append(np.abs(inference.marginals(fit.model_).nodes - X.mean(0)).max())
    assert errors[1] < 0.01 < errors[0]
