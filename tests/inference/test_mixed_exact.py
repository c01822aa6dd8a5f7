"""Exact inference in mixed models, against enumeration, quadrature and peers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_mrf import inference
from sklearn_mrf.inference import _mixed
from sklearn_mrf.inference._mixed import _continuous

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
    for seed in range(dense_width, dense_width + 45):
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
    for seed in range(45):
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
