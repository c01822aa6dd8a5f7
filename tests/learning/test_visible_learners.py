"""The checks that each learner on a known graph must pass."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from sklearn.exceptions import ConvergenceWarning

from sklearn_mrf import BinaryModel, BoltzmannMachine, graphs, inference, learning
from sklearn_mrf.learning import Settings
from sklearn_mrf.learning._binary._data import BinaryData
from sklearn_mrf.learning._binary._gap_em import fit_with_gaps
from sklearn_mrf.learning._binary._likelihood import likelihood_loss, maximum_likelihood

from ..helpers import brute_force, brute_marginals, random_model, reference_model


def population_fit(method, truth, **options):
    states, chances, _ = brute_force(truth)
    machine = BoltzmannMachine(
        method, graph=truth.weights, l2=0, random_state=0, **options
    )
    return machine.fit(states, sample_weight=1e5 * chances).model_


def assert_same(model, truth, atol):
    assert_allclose(model.edge_weights, truth.edge_weights, atol=atol)
    assert_allclose(model.biases, truth.biases, atol=atol)


@pytest.mark.parametrize(
    ("method", "atol"), [("exact", 3e-4), ("pl", 3e-4), ("cd", 0.02)]
)
def test_the_population_gives_the_truth(method, atol):
    truth = random_model(0, scale=1.5)
    assert_same(population_fit(method, truth), truth, atol)


@pytest.mark.parametrize("method", ["pmm", "bp"])
def test_bethe_learners_are_exact_on_forests(method):
    truth = BinaryModel.from_edges(
        [(0, 1), (1, 2), (1, 3)], [1, -2, 0.5], [0.1, 0, 1, -1, 0.3]
    )
    assert_same(population_fit(method, truth), truth, 3e-4)
    assert population_fit(method, reference_model()).edge_weights[0] == pytest.approx(
        0.993158, abs=1e-4
    )


def test_bp_agrees_with_pmm_only_where_it_is_stable():
    def clique(weight, bias):
        return BinaryModel(weight * graphs.complete(5), np.full(5, bias))

    for method in ("pmm", "bp"):
        assert_allclose(
            population_fit(method, clique(0.4, -0.8)).edge_weights, 0.5446, atol=3e-4
        )
    assert_allclose(
        population_fit("pmm", clique(0.8, -1.6)).edge_weights, 1.4612, atol=1e-4
    )
    with pytest.warns(ConvergenceWarning, match="no stable fixed point"):
        population_fit("bp", clique(0.8, -1.6))
    assert_same(
        population_fit("bp", clique(0.8, 0)),
        population_fit("pmm", clique(0.8, 0)),
        0.01,
    )


def test_exact_matches_the_moments():
    X = inference.sample(random_model(1), 500, random_state=0)
    model = BoltzmannMachine("exact", l2=0).fit(X).model_
    nodes, edges = brute_marginals(model)
    assert_allclose(nodes, X.mean(axis=0), atol=1e-5)
    assert_allclose(edges, X[:, model.edges].prod(axis=2).mean(axis=0), atol=1e-5)


@pytest.mark.parametrize("method", ["exact", "pl", "bp", "pmm"])
def test_doubling_the_data_halves_the_prior(method):
    X = inference.sample(reference_model(), 60, random_state=0)
    doubled = BoltzmannMachine(method, l2=6).fit(np.vstack([X, X])).model_
    assert_same(BoltzmannMachine(method, l2=3).fit(X).model_, doubled, 1e-6)
    assert (
        np.abs(
            BoltzmannMachine(method, l2=6).fit(X).model_.edge_weights
            - doubled.edge_weights
        ).max()
        > 0.01
    )


@pytest.mark.parametrize(
    ("method", "atol"), [("exact", 1e-3), ("pl", 1e-3), ("cd", 0.03), ("bp", 0.03)]
)
def test_the_constraint_is_not_a_clipped_fit(method, atol):
    truth = BinaryModel.from_edges([(0, 1), (0, 2), (1, 2)], [2, -1.5, 2], [0, -2, 0])
    states, chances, _ = brute_force(truth)

    def loss(theta):
        model = BinaryModel.from_edges(truth.edges, theta[:3], theta[3:])
        if method == "pl":
            fields = states @ model.weights + model.biases
            return chances @ (np.logaddexp(0, fields) - states * fields).sum(axis=1)
        return -chances @ np.log(brute_force(model)[1])

    best = optimize.minimize(
        loss, np.zeros(6), bounds=[(0, None)] * 3 + [(None, None)] * 3, tol=1e-12
    ).x
    weights = population_fit(method, truth, positive=True).edge_weights
    assert weights.min() >= 0
    assert_allclose(weights, best[:3], atol=atol)
    assert weights.max() < 1.8


def test_em_never_lowers_the_likelihood_and_ends_at_the_direct_optimum():
    truth, rng = random_model(2, p=5, scale=2), np.random.default_rng(0)
    X = np.where(
        rng.random((800, 5)) < 0.35,
        np.nan,
        inference.sample(truth, 800, random_state=0),
    )
    data = BinaryData(np.nan_to_num(X, nan=-1).astype(np.int8))
    loss, history = likelihood_loss(data, truth.edges, Settings()), []

    def learn(rows, _):
        fit = maximum_likelihood(rows, truth.edges, Settings(tol=1e-7))
        history.append(loss(fit.model.edge_weights, fit.model.biases)[0])
        return fit

    fit = fit_with_gaps(data, learn, Settings())
    assert len(history) > 4
    assert (np.diff(history) < 1e-12).all()
    assert_same(
        BoltzmannMachine("exact", graph=truth.weights, l2=0).fit(X).model_,
        fit.model,
        0.01,
    )


def test_cardinality_pseudo_ml_sees_only_the_row_sums():
    truth = BinaryModel.from_spins(graphs.grid(2, 3) / 8, np.zeros(6))
    states, chances, _ = brute_force(truth)
    model = learning.cardinality_pseudo_ml(states, sample_weight=chances)
    assert_allclose(model.edge_weights, np.full(15, 0.223), atol=2e-3)
    shrunk = learning.cardinality_pseudo_ml(states, 0.005, sample_weight=chances)
    assert 0.05 < shrunk.edge_weights.min() <= shrunk.edge_weights.max() < 0.2
    with pytest.raises(ValueError, match="only 0 and 1"):
        learning.cardinality_pseudo_ml(states + 1)
