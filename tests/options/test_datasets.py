"""The options of the model generators and of the digits."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_mrf import datasets, graphs

GRID = graphs.grid(4, 5)

# Each is large enough that its parameters come near the ends of their ranges.
GENERATORS = {
    "binary": partial(datasets.make_binary_model, graphs.grid(12, 12)),
    "grid": partial(datasets.make_grid_model, 12, 12),
    "random_edges": partial(datasets.make_random_edges_model, 12, 12, 0.05),
    "bipartite": partial(datasets.make_bipartite_model, 100, 40),
    "checkerboard": partial(datasets.make_checkerboard_model, 12, 12),
}


def draw(name, **options):
    model = GENERATORS[name](**options)
    return model.to_binary() if name in ("bipartite", "checkerboard") else model


@pytest.mark.parametrize("name", GENERATORS)
@pytest.mark.parametrize(("d", "attractive"), [(0.3, True), (4, False)])
def test_d_and_attractive_set_the_ranges(name, d, attractive):
    model = draw(name, d=d, attractive=attractive, random_state=0)
    weights = model.edge_weights / d
    biases = model.biases / d
    lowest = 0 if attractive else -1
    assert lowest <= weights.min() < lowest + 0.1
    assert 0.9 < weights.max() <= 1
    assert 0.45 < np.abs(biases).max() <= 0.5


@pytest.mark.parametrize("name", GENERATORS)
def test_random_state_seeds_a_binary_model(name):
    first, again, other = (draw(name, random_state=s).biases for s in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()


@pytest.mark.parametrize("strength", [0.2, 0.7])
def test_strength_is_a_rows_absolute_sum_over_its_diagonal(strength):
    model = datasets.make_gaussian_model(GRID, strength, random_state=0)
    sizes = np.abs(model.precision.toarray())
    assert_allclose(sizes.sum(axis=1) / sizes.diagonal(), 1 + strength)


def test_random_state_seeds_a_gaussian_model():
    first, again, other = (
        datasets.make_gaussian_model(GRID, random_state=seed).precision.toarray()
        for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()


def test_crop_keeps_the_central_pixels():
    whole, _ = datasets.load_binary_digits(crop=False)
    cropped, _ = datasets.load_binary_digits(crop=True)
    assert (whole.reshape(-1, 8, 8)[:, 1:7, 1:7] == cropped.reshape(-1, 6, 6)).all()
