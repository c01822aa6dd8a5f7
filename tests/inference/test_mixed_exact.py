"""Exact inference in mixed models, against enumeration, quadrature and peers."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_mrf import GaussianModel, MixedModel, graphs, inference, io
from sklearn_mrf.inference import _mixed
from sklearn_mrf.inference._mixed import _continuous, _rows

from .. import helpers
from .mixed_oracle import Enumerated, random_model


def random_case(seed):
    """Return a model, and evidence that may be impossible."""
    rng = np.random.default_rng(seed)
    n_continuous = seed % 3
    n_discrete = rng.integers(8 - 3 * n_continuous) + (n_continuous < 2)
    n_levels = rng.permutation([*rng.integers(1, 5, n_discrete), *[0] * n_continuous])
    model = random_model(
        rng,
        n_levels,
        density=rng.uniform(0.3, 1),
        zeros=rng.choice([0, 0.25]),
        scale=rng.choice([1, 1, 2000]),
    )
    values = np.where(
        n_levels, rng.integers(model.widths), rng.normal(size=len(n_levels))
    )
    return model, np.where(rng.random(len(values)) < 0.25, values, np.nan)


@pytest.mark.parametrize("dense_width", [0, 100])
def test_random_models_equal_enumeration_and_quadrature(dense_width, monkeypatch):
    monkeypatch.setattr(_continuous, "_DENSE_WIDTH", dense_width)
    for seed in range(dense_width, dense_width + 36):
        model, evidence = random_case(seed)
        truth = Enumerated(model, evidence)
        if truth.log_z == -np.inf:
            with pytest.raises(ValueError, match="evidence is impossible"):
                inference.marginals(model, evidence)
            continue
        assert_allclose(inference.log_partition(model, evidence).value, truth.log_z)
        assert_allclose(
            inference.entropy(model, evidence).value, truth.entropy, atol=1e-7
        )
        found = inference.marginals(model, evidence)
        for node, entry in enumerate(found.nodes):
            assert_allclose(entry, truth.mean(node).squeeze(), atol=1e-8)
            if not model.n_levels[node]:
                assert_allclose(found.std[node] ** 2, truth.variance(node), atol=1e-8)
        for pair, table in zip(model.edges, found.edges, strict=True):
            assert_allclose(table, truth.pair(*pair), atol=1e-8)
        mode = inference.map_state(model, evidence)
        assert model.log_potential(mode) >= truth.scores.max() - 1e-9
        rows = inference.sample(model, 2000, evidence, random_state=seed)
        assert np.isfinite(model.log_potential(rows)).all()
        assert_draws_follow(truth, rows)


def assert_draws_follow(truth, rows):
    """The mean log potential involves every node and every edge."""
    scores = truth.model.log_potential(rows)
    possible = truth.chances > 0
    mean = truth.log_z - truth.entropy
    variance = truth.chances[possible] @ (truth.scores[possible] - mean) ** 2
    assert abs(scores.mean() - mean) <= 4.5 * np.sqrt(variance / len(rows)) + 1e-6


def test_rows_equal_enumeration_and_quadrature():
    for seed in range(36):
        model, row = random_case(seed)
        truth = Enumerated(model, row)
        assert_allclose(_mixed.observed_log_potential(model, row), truth.log_z)
        if truth.log_z == -np.inf:
            with pytest.raises(ValueError, match="row 0 are impossible"):
                _mixed.conditionals(model, row)
            with pytest.raises(ValueError, match="row 0 are impossible"):
                _mixed.draw_gaps(model, row, 1, 0)
            continue
        assert_draws_follow(truth, _mixed.draw_gaps(model, row, 2000, seed)[0])
        means, variances = _mixed.conditionals(model, row)
        imputed = _mixed.conditionals(model, row, gaps_only=True).means
        for node, cells in enumerate(
            map(slice, model.own_starts, model.own_starts[1:])
        ):
            others = np.where(np.arange(len(row)) == node, np.nan, row)
            hidden = truth if np.isnan(row[node]) else Enumerated(model, others)
            assert_allclose(means[0, cells], hidden.mean(node), atol=1e-8)
            assert_allclose(imputed[0, cells], truth.mean(node), atol=1e-8)
            if not model.n_levels[node]:
                assert_allclose(variances[0, node], hidden.variance(node), atol=1e-8)


def test_expected_statistics_are_the_gradient_of_log_z():
    rng = np.random.default_rng(0)
    model = random_model(rng, [3, 0, 2, 0, 1, 4, 0])
    expected = _mixed.expected_statistics(model)
    for name in "own", "precisions", "tables":
        values = getattr(model, name)
        step = 1e-6 * rng.normal(size=len(values)) * (values != 0)
        above, below = (
            inference.log_partition(model._replace(**{name: moved})).value
            for moved in (values + step, values - step)
        )
        assert_allclose(getattr(expected, name) @ step, (above - below) / 2, rtol=1e-6)


def potts(edges, n_nodes, table, own=None):
    k = len(table)
    own = np.zeros(n_nodes * k) if own is None else own
    starts = np.zeros(len(edges), dtype=int)
    return MixedModel([k] * n_nodes, own, edges, table.ravel(), table_starts=starts)


def chain(n_nodes):
    return np.column_stack([np.arange(n_nodes - 1), np.arange(1, n_nodes)])


def test_a_binary_model_gets_the_binary_engines_answers():
    binary = helpers.random_model(0, p=18, density=0.7)
    evidence = helpers.random_evidence(0, 18, share=0.1)
    pairs = zip(map(tuple, binary.edges), binary.edge_weights, strict=True)
    model = MixedModel.from_tables(
        [[0, bias] for bias in binary.biases],
        {pair: [[0, 0], [0, weight]] for pair, weight in pairs},
        offset=binary.offset,
    )
    ours, theirs = (inference.marginals(m, evidence) for m in (model, binary))
    assert_allclose(np.array(ours.nodes)[:, 1], theirs.nodes)
    assert_allclose(np.array(ours.edges)[:, 1, 1], theirs.edges)
    assert_allclose(*(inference.map_state(m, evidence) for m in (model, binary)))
    for question in inference.log_partition, inference.entropy:
        assert_allclose(*(question(m, evidence).value for m in (model, binary)))


@pytest.mark.parametrize("side", [3, 26])
def test_a_continuous_model_gets_the_gaussian_engines_answers(side):
    rng = np.random.default_rng(0)
    p = side**2
    precision = 4.5 * np.eye(p) - graphs.grid(side, side)
    gaussian = GaussianModel(precision, rng.normal(size=p))
    linear = gaussian.precision @ gaussian.mean
    model = MixedModel(
        [0] * p,
        linear,
        gaussian.edges,
        np.ones(len(gaussian.edges)),
        precisions=np.full(p, 4.5),
        offset=-linear @ gaussian.mean / 2,
    )
    evidence = {1: 2.0, 5: -1.0}
    ours, theirs = (inference.marginals(m, evidence) for m in (model, gaussian))
    assert_allclose(ours.nodes, theirs.nodes)
    assert_allclose(ours.std, theirs.std)
    assert_allclose(np.ravel(ours.edges), theirs.edges)
    assert_allclose(inference.map_state(model, evidence), theirs.nodes)
    for question in inference.log_partition, inference.entropy:
        assert_allclose(*(question(m, evidence).value for m in (model, gaussian)))


@pytest.mark.parametrize(
    ("name", "log10_z"),
    [("ObjectDetection_11", -74.8804), ("CSP_11", 13.563)],
)
def test_the_published_answers_of_a_competition_model(name, log10_z):
    path = helpers.data_path(f"uai/{name}.uai")
    model = io.read_uai(path)
    expected = _mixed.expected_statistics(model)
    assert expected.log_z / np.log(10) == pytest.approx(log10_z, abs=5e-5)
    published = np.array(path.with_suffix(".uai.MAR").read_text().split()[2:], float)
    # Each node's chances follow its number of levels.
    counts = model.own_starts[:-1] + np.arange(model.n_nodes)
    assert_allclose(expected.own, np.delete(published, counts), atol=1e-6)


def test_a_chain_of_implications():
    model = potts(chain(5), 5, np.array([[0, 0], [-np.inf, 0]]))
    assert inference.log_partition(model).value == pytest.approx(np.log(6))
    assert_allclose(np.array(inference.marginals(model).nodes)[:, 1] * 6, range(1, 6))
    with pytest.raises(ValueError, match="evidence is impossible"):
        inference.sample(model, 1, {0: 1, 4: 0})


def test_a_model_without_an_allowed_state_says_so():
    triangle = potts([(0, 1), (0, 2), (1, 2)], 3, np.where(np.eye(2), -np.inf, 0))
    for question in inference.log_partition, inference.marginals, inference.map_state:
        with pytest.raises(ValueError, match="no allowed state"):
            question(triangle)


def test_evidence_at_the_far_end_overturns_what_would_underflow():
    # All nodes are equal. One half favours level 0 by exp(5000), the other level 1.
    n = 10_000
    own = np.repeat([[1, 0], [0, 1]], n // 2, axis=0).ravel()
    model = potts(chain(n), n, np.where(np.eye(2), 0, -np.inf), own)
    assert inference.log_partition(model).value == pytest.approx(n / 2 + np.log(2))
    assert_allclose(inference.marginals(model).nodes, 0.5)
    assert _mixed.observed_log_potential(model, np.full(n, np.nan)) == pytest.approx(
        n / 2 + np.log(2)
    )


def test_models_past_the_limits_are_refused():
    model = potts(list(combinations(range(8), 2)), 8, np.eye(4))
    with pytest.raises(ValueError, match=r"too wide.*raise max_memory"):
        inference.marginals(model, method="exact", max_memory=10**5)
    n = 400
    # A continuous hub joins all of its neighbours.
    spokes = [(k, n) for k in range(n)]
    precisions = [0] * n + [1]
    own = np.zeros(2 * n + 1)
    hub = MixedModel([2] * n + [0], own, spokes, own[1:] + 1, precisions=precisions)
    with pytest.raises(ValueError, match="Integrating out"):
        inference.log_partition(hub, max_memory=10**6)
    with pytest.raises(ValueError, match="float dtype"):
        inference.sample(hub, 1, dtype=int)
    with pytest.raises(ValueError, match="cannot hold 4 levels"):
        inference.sample(model, 1, dtype=bool)


def test_ctrl_c_ends_a_long_pass():
    model = potts(list(combinations(range(4), 2)), 4, np.eye(220))
    helpers.assert_ctrl_c_ends(lambda: inference.marginals(model, method="exact"), 0.05)


def test_the_next_query_prevents_the_most_errors():
    model = random_model(np.random.default_rng(1), [3, 2, 4, 3, 2], scale=2)
    truth = Enumerated(model)
    right = [
        sum(truth.pair(asked, other).max(axis=1).sum() for other in range(5))
        for asked in range(5)
    ]
    chosen = inference.next_query(model, None, n_samples=20_000, random_state=0)
    assert chosen == np.argmax(right)
    mixed = random_model(np.random.default_rng(1), [3, 0])
    assert inference.next_query(mixed, {1: 0.5}) == 0
    with pytest.raises(ValueError, match="must be discrete"):
        inference.next_query(mixed, None)


def hard_rows():
    rng = np.random.default_rng(0)
    complete = list(combinations(range(10), 2))
    yield "mixed", random_model(rng, [3, 0, 2, 4, 0, 3, 9, 0, 2, 3], density=1)
    yield "forbidden", random_model(rng, [3] * 10, zeros=0.1)
    yield "modes", potts(complete, 10, 1.5 * np.eye(3), 0.3 * rng.normal(size=30))
    yield "twins", potts(chain(10), 10, 9 * np.eye(3), rng.normal(size=30))


@pytest.mark.parametrize("model", [pytest.param(m, id=n) for n, m in hard_rows()])
def test_particles_agree_with_the_tree(model, monkeypatch):
    rows = helpers.with_gaps(inference.sample(model, 6, random_state=0), 0.7)
    masses = _mixed.observed_log_potential(model, rows)
    exact = _mixed.conditionals(model, rows)
    for name in "_FOR_MASS", "_FOR_ALL_CELLS":
        monkeypatch.setattr(_rows, name, getattr(_rows, name)._replace(max_cells=1))
    estimates = _mixed.observed_log_potential(model, rows)
    assert 0 < abs(estimates - masses).max() < 0.2
    estimated = _mixed.conditionals(model, rows)
    for ours, truth in zip(estimated, exact, strict=True):
        assert_allclose(ours, truth, atol=0.1)
        assert abs(ours - truth).mean() < 0.015
    # A row's answer is the same in any company, and on any number of threads.
    others = _mixed.conditionals(model, rows[:2:-1], n_jobs=2)
    assert (others.means == estimated.means[:2:-1]).all()


def test_equal_rows_share_their_draws_unless_independent():
    model = random_model(np.random.default_rng(0), [3, 0])
    rows = np.full((2, 2), np.nan)
    for independent in False, True:
        first, second = _mixed.draw_gaps(model, rows, 3, 0, independent=independent)
        assert (first == second).all() != independent
