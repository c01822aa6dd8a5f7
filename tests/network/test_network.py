import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

from sklearn_mrf import (
    BinaryModel,
    BoltzmannMachine,
    GaussianMRF,
    IsingStructure,
    datasets,
    graphs,
    inference,
    network,
)
from sklearn_mrf.network._stability import cs_coefficients

from .. import hard_cases
from ..helpers import reference_model

QUIET = {"random_state": 0, "verbose": 0}
CHAIN = BinaryModel.from_spins(0.375 * graphs.grid(1, 5), np.zeros(5))


def test_reference_centrality():
    table = network.centrality(reference_model())
    assert_allclose(table["strength"], [1.3, 1.5, 1.3, 1.1])
    assert_allclose(table["expected_influence"], [1.3, 0.5, 0.3, 1.1])
    assert table["betweenness"].tolist() == [0, 2, 2, 0]
    assert table["closeness"][1] == pytest.approx(0.16)


def test_an_isolated_node_keeps_its_place():
    model = BinaryModel.from_edges([(0, 2), (0, 1)], [-2, 0], np.zeros(3), names="abc")
    assert network.edge_table(model).to_numpy().tolist() == [["a", "c", -2]]
    assert list(network.to_networkx(model)) == ["a", "b", "c"]
    assert network.to_networkx(model)["a"]["c"] == {"weight": -2, "distance": 0.5}
    table = network.centrality(model, ["closeness", "strength"])
    assert_allclose(table, [[2, 2], [np.nan, 0], [2, 2]])


def test_gaussian_edges_are_partial_correlations():
    fit = GaussianMRF().fit(load_iris(as_frame=True).data)
    assert_allclose(
        network.edge_table(fit)["weight"],
        fit.partial_correlation_[np.triu(fit.adjacency_)],
    )
    with pytest.raises(NotFittedError):
        network.edge_table(GaussianMRF())


def test_bootstrap_spread_matches_the_standard_errors():
    X, machine = (
        inference.sample(CHAIN, 2000, random_state=0),
        BoltzmannMachine("exact"),
    )
    result, wald = (
        network.bootstrap(machine, X, 500, **QUIET),
        machine.fit(X).summary(X)[:10],
    )
    assert_allclose(result.edges["weight"], wald["estimate"])
    assert_allclose(
        result.edges["high"] - result.edges["low"],
        wald["high"] - wald["low"],
        rtol=0.15,
    )
    quantiles = np.quantile(
        result.samples.toarray(), [0.025, 0.975], axis=0, method="weibull"
    )
    assert_allclose(result.edges[["low", "high"]].T, quantiles)


@pytest.mark.slow
def test_intervals_of_strong_edges_mostly_cover():
    covered = []
    for seed in range(25):
        X = inference.sample(CHAIN, 1000, random_state=seed)
        edges = network.bootstrap(IsingStructure(), X, 80, **QUIET).edges.query(
            "target == source + 1"
        )
        assert (edges["inclusion"] == 1).all()
        covered += list((edges["low"] < 1.5) & (edges["high"] > 1.5))
    assert np.mean(covered) >= 0.9


def test_resamples_with_a_constant_item_count():
    X, _ = hard_cases.rare_item()
    result = network.bootstrap(IsingStructure(), X, 40, **QUIET)
    assert (result.n_failed, result.samples.shape) == (0, (40, 21))
    chances = np.full(len(X), 1 / len(X))
    draws = (np.random.default_rng([0, k]) for k in range(40))
    resamples = (X[rng.multinomial(len(X), chances) > 0] for rng in draws)
    expected = sum((np.ptp(rows, axis=0) == 0).any() for rows in resamples)
    assert result.n_constant == expected > 0


def test_the_coding_is_passed_to_resamples_of_all_ones():
    X = np.ones((40, 2))
    X[0] = 2
    assert network.bootstrap(IsingStructure(), X, 30, **QUIET).n_failed == 0


@pytest.mark.filterwarnings("ignore:The pairs")
@pytest.mark.parametrize("case", ["perfectly_separated_pair", "skip_logic_missing"])
def test_hard_cases_bootstrap(case):
    result = network.bootstrap(
        IsingStructure(), getattr(hard_cases, case)()[0], 8, **QUIET
    )
    assert (result.n_failed, result.n_unconverged, result.edges["inclusion"][0]) == (
        0,
        0,
        1,
    )
    low, high = result.edges[["low", "high"]].to_numpy().T
    # The likelihood of an empty cell rises for ever as the weight falls.
    is_separated = case == "perfectly_separated_pair"
    assert (np.isneginf(low) if is_separated else np.isfinite(low)).all()
    assert np.isfinite(high).all()
    assert np.isfinite(result.samples.data).all()


def test_failures_are_counted_with_their_reason():
    X = hard_cases.perfectly_separated_pair()[0]
    X[0] = 1
    with pytest.warns(UserWarning, match="resamples failed"):
        result = network.bootstrap(BoltzmannMachine(l2=0), X, 40, **QUIET)
    assert 5 < result.n_failed == 40 - result.samples.shape[0] < 25
    assert result.failures["reason"].str.contains("no finite optimum").all()


def test_frequencies_set_the_resamples_size():
    X = inference.sample(CHAIN, 3000, random_state=0)
    rows, counts = np.unique(X, axis=0, return_counts=True)
    full, short = (
        network.bootstrap(BoltzmannMachine(), *a, 300, sample_weight=w, **QUIET).edges
        for a, w in (((X,), None), ((rows,), counts))
    )
    assert_allclose(
        short[["weight", "low", "high"]], full[["weight", "low", "high"]], atol=0.08
    )


@pytest.mark.parametrize(
    "estimator", [IsingStructure(alpha="cv", n_alphas=8), GaussianMRF(n_alphas=8)]
)
def test_workers_do_not_change_the_result(estimator, capsys):
    X = inference.sample(CHAIN, 300, random_state=0)
    one, two = (
        network.bootstrap(estimator, X, 6, n_jobs=n, random_state=0).edges
        for n in (1, 2)
    )
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert "Resamples" in capsys.readouterr().err
    assert not hasattr(estimator, "model_")


def test_the_cs_coefficient_is_the_largest_stable_level():
    table = pd.DataFrame(
        {"dropped": np.repeat([0.1, 0.4, 0.7], 40), "a": 0.9, "b": 0.9, "c": np.nan}
    )
    table.loc[[40, 41, 80], "a"] = 0.7
    table.loc[[80, 81], "b"] = np.nan
    assert cs_coefficients(table, 0.7).to_dict() == {"a": 0.7, "b": 0.4, "c": 0}


def test_stability_grows_with_the_data():
    truth = datasets.make_grid_model(2, 4, 2, random_state=0)
    # Counts of the distinct rows are dropped as the rows would be, and far faster.
    tables = (
        np.unique(
            inference.sample(truth, n, random_state=0), axis=0, return_counts=True
        )
        for n in (150, 20_000)
    )
    few, many = (
        network.stability(IsingStructure(), rows, 100, sample_weight=counts, **QUIET)
        for rows, counts in tables
    )
    assert few.cs_coefficient["strength"] < 0.3
    assert many.cs_coefficient["strength"] == 0.75
    assert many.correlations["dropped"].nunique() == 10


@pytest.mark.filterwarnings("ignore:The selected graph is empty")
@pytest.mark.parametrize(
    "estimator",
    [
        GaussianMRF(alpha="cv", n_alphas=20),
        IsingStructure(alpha="cv", n_alphas=20, binarize=0),
    ],
)
def test_copies_of_a_case_stay_in_one_fold(estimator):
    noise = np.random.default_rng(1).normal(size=(100, 15))
    assert (
        network.bootstrap(estimator, noise, 20, **QUIET).edges["inclusion"].mean()
        < 0.15
    )
