import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_mrf import datasets, graphs

from ..helpers import brute_force


@pytest.mark.parametrize("attractive", [False, True])
def test_grid_parameters_fill_their_ranges(attractive):
    model = datasets.make_grid_model(20, 20, 2, attractive=attractive, random_state=0)
    assert (model.edges == graphs.edge_list(graphs.grid(20, 20))).all()
    span = [model.edge_weights.min(), model.edge_weights.max()]
    assert_allclose(span, [0 if attractive else -2, 2], atol=0.05)
    assert_allclose([model.biases.min(), model.biases.max()], [-1, 1], atol=0.05)


@pytest.mark.parametrize(("s", "n_edges"), [(0.071, 84), (0.4, 470), (1, 1176)])
def test_random_edges_grow_from_the_grid(s, n_edges):
    model = datasets.make_random_edges_model(7, 7, s, random_state=0)
    assert len(model.edges) == n_edges
    assert (model.weights[graphs.grid(7, 7).nonzero()] > 0).all()


def test_a_checkerboard_has_the_grids_edges():
    model = datasets.make_checkerboard_model(7, 10, random_state=0)
    degrees = np.bincount(model.edges.ravel())
    assert sorted(degrees) == sorted(graphs.grid(7, 10).sum(axis=0))


def test_a_huge_checkerboard_is_refused():
    with pytest.raises(ValueError, match=r"40000 cells.*201 x 200.*make_grid_model"):
        datasets.make_checkerboard_model(201, 200)


def test_gaussian_models_are_definite():
    model = datasets.make_gaussian_model(graphs.grid(4, 4), 0.99, random_state=0)
    assert np.linalg.eigvalsh(model.precision.toarray())[0] > 0
    assert len(model.edges) == 24


def test_segmentation_charges_for_the_boundary():
    scores = np.random.default_rng(0).normal(size=(3, 4))
    model = datasets.segmentation_model(scores, 0.7)
    states = brute_force(model)[0]
    images = states.reshape(-1, 3, 4)
    boundary = sum(np.abs(np.diff(images, axis=a)).sum(axis=(1, 2)) for a in (1, 2))
    assert_allclose(
        model.log_potential(states),
        states @ scores.ravel() - 0.7 * boundary,
        atol=1e-12,
    )
