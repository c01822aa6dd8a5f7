"""The chains that keep a mixed model's continuous nodes."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from sklearn_mrf import MixedModel, datasets, graphs, inference, network
from sklearn_mrf.inference._mixed._alternating import alternating_trace


def test_the_chains_have_the_exact_moments_and_keep_a_constraint():
    model = MixedModel.from_tables(
        [[0, 0.5, -0.5], [0, 0.3], [1.0], [-0.5], [0, -np.inf, 0]],
        {
            (0, 1): [[0, -np.inf], [0, 0.5], [0.4, 0]],
            (0, 2): [-0.5, 0, 0.7],
            (1, 3): [0, 0.8],
            (2, 3): 0.5,
            (0, 4): np.eye(3),
        },
        precisions={2: 2.0, 3: 1.0},
    )
    rows = alternating_trace(model, 500, 20, 80, seed=0).reshape(-1, 5)
    exact = inference.sample(model, 100_000, method="exact", random_state=0)
    assert np.isfinite(model.log_potential(rows)).all()
    assert_allclose(rows.mean(axis=0), exact.mean(axis=0), atol=0.04)
    assert_allclose(np.cov(rows.T), np.cov(exact.T), atol=0.05)


def test_a_hub_that_is_too_wide_to_integrate_has_its_edges(monkeypatch):
    monkeypatch.setattr("sklearn_mrf.inference._mixed._scales._DRAWS", 64)
    n = 4000
    star = graphs.as_graph(nx.star_graph(n))
    kinds = ["continuous"] + ["binary"] * n
    model = datasets.make_mixed_model(star, kinds, 0.3, random_state=0)
    with pytest.raises(ValueError, match="Integrating out"):
        inference.marginals(model)
    # The hub hardly moves a leaf, whose variance is that of its own terms.
    chances = expit(np.diff(model.own[1:].reshape(n, 2)))
    expected = np.diff(model.tables.reshape(n, 2)) * np.sqrt(chances * (1 - chances))
    assert_allclose(network.edge_table(model)["weight"], expected.ravel(), rtol=0.02)
