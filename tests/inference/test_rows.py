import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from sklearn_mrf import BinaryModel, BipartiteModel, datasets, inference
from sklearn_mrf.inference import _weighing
from sklearn_mrf.inference._binary import _branching, _rows, _visible_rows

from ..helpers import brute_force, brute_marginals, random_evidence, random_model


def rows_of(p, shares):
    evidence = np.array(
        [random_evidence(k, p, share) for k, share in enumerate(shares)]
    )
    return evidence, np.nan_to_num(evidence, nan=-1).astype(np.int8)


def brute_cavity(model, row, n_cells):
    freed = [np.where(np.arange(len(row)) == i, np.nan, row) for i in range(n_cells)]
    return [brute_marginals(model, evidence)[0][i] for i, evidence in enumerate(freed)]


@pytest.mark.parametrize(("density", "scale"), [(0, 1), (0.3, 2), (1, 2), (0.6, 300)])
def test_exact_rows(density, scale):
    base = random_model(0, 8, density, scale)
    model = BinaryModel(base.weights, base.biases, offset=3)
    evidence, rows = rows_of(8, [0, 0.3, 0.5, 0.8, 1])
    assert_allclose(
        _rows.log_mass(model, rows, 0), [brute_force(model, e)[2] for e in evidence]
    )
    assert_allclose(
        _rows.expectations(model, rows, 0),
        [brute_marginals(model, e)[0] for e in evidence],
        atol=1e-10,
    )
    assert_allclose(
        expit(_rows.cavity_log_odds(model, rows, 0, 2)),
        [brute_cavity(model, e, 8) for e in evidence],
        atol=1e-10,
    )


@pytest.mark.parametrize("budget", [0, 2**26])
def test_two_layer_rows(budget, monkeypatch):
    monkeypatch.setattr(_visible_rows, "_ROW_CELLS", budget)
    model = datasets.make_bipartite_model(6, 3, 2, attractive=False, random_state=0)
    evidence, rows = rows_of(6, [0, 0.5, 0.7, 1])
    binary, padded = (
        model.to_binary(),
        np.pad(evidence, [(0, 0), (0, 3)], constant_values=np.nan),
    )
    assert_allclose(
        _visible_rows.log_mass(model, rows, 0),
        [brute_force(binary, e)[2] for e in padded],
    )
    assert_allclose(
        expit(_visible_rows.cavity_log_odds(model, rows, 0)),
        [brute_cavity(binary, e, 6) for e in padded],
    )
    assert_allclose(
        _visible_rows.hidden_chances(model, evidence, 0),
        [brute_marginals(binary, e)[0][6:] for e in padded],
    )


def test_wide_rows_are_sampled_whatever_their_order():
    model, (evidence, rows) = random_model(0, 26, 1, 0.6), rows_of(26, [1, 1])
    evidence[:, :22], rows[:, :22] = np.nan, -1
    rows[1, 22:], evidence[1, 22:] = 1 - rows[0, 22:], 1 - evidence[0, 22:]
    means = inference.marginals(model, evidence[0]).nodes
    freed = inference.marginals(model, np.r_[evidence[0, :-1], np.nan]).nodes[-1]
    for question, expected in [
        (_rows.log_mass, inference.log_partition(model, evidence[0]).value),
        (_rows.expectations, means),
    ]:
        found = question(model, rows, 0)
        assert_allclose(found[0], expected, atol=0.06 if found.ndim == 1 else 0.02)
        assert (found == question(model, rows[::-1].copy(), 0)[::-1]).all()
        assert (found != question(model, rows, 1)).any()
    cavity = expit(_rows.cavity_log_odds(model, rows, 0))[0]
    assert_allclose(cavity[[*range(22), 25]], [*means[:22], freed], atol=0.02)


def no_chains(monkeypatch):
    for name in ("weigh", "ensemble"):
        monkeypatch.setattr(_rows, name, None)


def test_rows_of_a_large_machine_need_no_chains(monkeypatch):
    no_chains(monkeypatch)
    rng = np.random.default_rng(0)
    W = rng.normal(0, 0.7, (32, 30))
    model = BipartiteModel(W, -W.sum(axis=0) / 2, -W.sum(axis=1) / 2, offset=2)
    rows = rng.integers(2, size=(2, 30)).astype(np.int8)
    rows[0, :15] = rows[1, -4:] = -1
    evidence = np.where(rows < 0, np.nan, rows)
    padded = np.pad(evidence, [(0, 0), (0, 32)], constant_values=np.nan)
    masses = [inference.log_partition(model, e).value for e in padded]
    means = np.array([inference.marginals(model, e).nodes for e in padded])
    assert_allclose(_visible_rows.log_mass(model, rows, 0), masses, atol=0.03)
    hidden = _visible_rows.hidden_chances(model, evidence, 0)
    assert_allclose(hidden, means[:, 30:], atol=0.01)
    odds = _visible_rows.cavity_log_odds(model, rows, 0)
    assert_allclose(expit(odds[0, :15]), means[0, :15], atol=0.01)
    assert_allclose(expit(odds[0, 27:]), brute_freed(model, padded[0], 27), atol=0.02)
    assert_allclose(expit(odds[1]), brute_freed(model, padded[1], 0))
    again = _visible_rows.cavity_log_odds(model, rows[::-1].copy(), 0, 2)
    assert (odds == again[::-1]).all()


def brute_freed(model, evidence, first):
    nodes = np.arange(model.n_nodes)
    return [
        inference.marginals(model, np.where(nodes == i, np.nan, evidence)).nodes[i]
        for i in range(first, model.n_visible)
    ]


def test_one_hot_gaps_need_no_chains(monkeypatch):
    no_chains(monkeypatch)
    biases = 10 + np.random.default_rng(0).normal(size=48)
    model = BinaryModel(
        -20 * (1 - np.eye(48)) * np.kron(np.eye(2), np.ones((24, 24))), biases
    )
    row = np.full((1, 48), -1, dtype=np.int8)
    expected = softmax(biases.reshape(2, 24), axis=1).ravel()
    assert_allclose(_rows.expectations(model, row, 0)[0], expected, atol=0.01)


def test_chains_answer_where_particles_do_not(monkeypatch):
    monkeypatch.setattr(_branching, "_MOST_GAPS", 0)
    test_wide_rows_are_sampled_whatever_their_order()


@pytest.mark.parametrize("rehearsed", [False, True])
def test_annealing_of_dense_layers(rehearsed, monkeypatch):
    if rehearsed:
        monkeypatch.setattr(_weighing._Weighing, "is_long", lambda *_: True)
    W = np.random.default_rng(0).normal(0, 1, (10, 40))
    model = BipartiteModel(W, -W.sum(axis=0) / 2, -W.sum(axis=1) / 2, offset=2)
    found = inference.log_partition(model, method="ais", random_state=0)
    assert found.stderr < 0.05
    assert abs(found.value - inference.log_partition(model).value) < 4 * found.stderr
    assert found == inference.log_partition(
        model, method="ais", random_state=0, n_jobs=2
    )


@pytest.mark.parametrize("seed", range(6))
def test_a_light_mode_among_several_is_not_lost(seed):
    rng = np.random.default_rng(seed)
    patterns = rng.choice([-1, 1], (3, 28))
    J = 0.2 * (patterns.T @ patterns) * (1 - np.eye(28))
    model = BinaryModel.from_spins(J, rng.normal(0, 0.1, 28))
    row = rng.integers(2, size=28).astype(np.int8)
    row[rng.permutation(28)[:22]] = -1
    exact = inference.marginals(model, np.where(row < 0, np.nan, row)).nodes
    assert_allclose(_rows.expectations(model, row[None], 0)[0], exact, atol=0.005)
