"""The kernels for gaps in binary rows, against brute force and plain NumPy."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

from sklearn_mrf import datasets, graphs
from sklearn_mrf._kernels.binary_worths import GapChains
from sklearn_mrf._kernels.hidden_cells import RowSolver

ROW = np.array([-1, 1, -1, -1, 0, -1, -1, 1, -1], dtype=np.int8)


def draws_of(model, n_draws, max_entries, n_repeats=2000):
    rows = np.tile(ROW, (n_repeats, 1))
    draws = np.repeat(rows[:, None], n_draws, axis=1)
    solver = RowSolver(*model._arcs, model.edge_weights, model.biases, max_entries)
    solver.complete(rows, np.arange(n_repeats, dtype=np.uint64), draws)
    return draws


@pytest.mark.parametrize("n_draws", [1, 5, 20])
@pytest.mark.parametrize(("strength", "max_entries"), [(0.1, 999), (6, 999), (3, 1)])
def test_every_draw_has_the_conditional_law(strength, max_entries, n_draws):
    model = datasets.make_binary_model(graphs.complete(9), strength, random_state=1)
    states = np.tile(ROW, (64, 1))
    states[:, ROW < 0] = list(itertools.product([0, 1], repeat=6))
    chances = softmax(model.log_potential(states))
    expected = (states.T * chances) @ states
    draws = draws_of(model, n_draws, max_entries).astype(float)
    # Four standard errors, were a row's draws all alike.
    for draw in draws[:, 0], draws[:, -1]:
        assert_allclose(draw.T @ draw / len(draw), expected, atol=0.045)


def test_stratified_draws_have_steadier_means_than_independent_ones():
    model = datasets.make_binary_model(graphs.complete(9), 0.5, random_state=1)
    draws = draws_of(model, 8, 999)[:, :, ROW < 0]
    independent = draws.var(axis=(0, 1)) / 8
    assert (draws.mean(axis=1).var(axis=0) < independent / 3).all()


@pytest.mark.parametrize("strength", [1, 400])
@pytest.mark.parametrize("graph", [graphs.complete(10), graphs.grid(2, 5)])
def test_expectations_equal_brute_force_for_any_number_of_gaps(graph, strength):
    rng = np.random.default_rng(0)
    model = datasets.make_binary_model(graph, strength, random_state=0)
    rows = rng.integers(2, size=(33, 10), dtype=np.int8)
    rows[rng.random(rows.shape) < np.linspace(0, 1, 33)[:, None]] = -1
    frequencies = rng.random(33)
    means = np.empty(rows.shape)
    sums = np.zeros(len(model.edges))
    solver = RowSolver(*model._arcs, model.edge_weights, model.biases, 2**12)
    log_mass = solver.expect(rows, means, frequencies, sums)

    states = np.array(list(itertools.product([0, 1], repeat=10)))
    agree = ((rows[:, None] == states) | (rows[:, None] < 0)).all(axis=2)
    scores = np.where(agree, model.log_potential(states), -np.inf)
    chances = softmax(scores, axis=1)
    assert_allclose(log_mass, logsumexp(scores, axis=1), atol=1e-10)
    assert_allclose(means, chances @ states, atol=1e-10)
    products = states[:, model.edges].prod(axis=2)
    assert_allclose(sums, frequencies @ chances @ products, atol=1e-10)


@pytest.mark.parametrize("longest", [1, 4, 5])
def test_chains_of_gaps_carry_what_matrix_powers_do(longest):
    model = datasets.make_binary_model(
        graphs.grid(4, 5), attractive=True, random_state=0
    )
    shares = np.random.default_rng(0).random(20).round(1)
    starts, neighbours, edge_of = model._arcs
    chains = GapChains(starts, neighbours, model.edge_weights[edge_of], shares)
    for node, ends in (6, np.array([1, 5, 7, 11, 12])), (0, np.array([1, 5])):
        reach = model.weights.toarray()[ends]
        expected = np.zeros((len(ends), len(ends)))
        for _ in range(longest):
            reach[:, node] = 0
            reach[np.arange(len(ends)), ends] = 0
            expected += reach[:, ends]
            reach = (reach * shares) @ model.weights
        assert_allclose(chains.carried(node, ends, longest), expected)
