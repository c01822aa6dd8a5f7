"""The shortcut of resampling gives the network of a plain fit, under any design."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from sklearn_mrf import GaussianMRF, IsingStructure, datasets, graphs, inference
from sklearn_mrf.estimators import read_design, table_refitter, weighted_graph

from ..helpers import with_gaps

N_ROWS = 200
NORMAL = datasets.make_gaussian_model(graphs.grid(2, 3), random_state=0)
ROWS = inference.sample(NORMAL, N_ROWS, random_state=0)
_rng = np.random.default_rng(0)
COUNTS = _rng.multinomial(N_ROWS, np.full(N_ROWS, 1 / N_ROWS))
DESIGNS = {
    "counts": (COUNTS, None),
    "sampling": (COUNTS * _rng.random(N_ROWS), None),
    "groups": (COUNTS, np.arange(N_ROWS) // 4),
}
OPTIONS = {
    "default": {},
    "rank": {"correlation": "rank"},
    "graph": {"graph": graphs.grid(3, 2), "missing": "drop"},
    "ebic": {"alpha": "ebic", "n_alphas": 5, "standardize": False},
    "cv": {"cv": 2, "n_alphas": 3},
}


def check_same_network(estimator, X, weights, groups=None):
    plain = clone(estimator).set_params(random_state=3)
    expected = weighted_graph(plain.fit(X, sample_weight=weights, groups=groups))
    design = read_design(estimator, X, weights, groups)
    network, had_constant = table_refitter(estimator, X)(design, 3)
    assert (network.labels, network.meaning) == (expected.labels, expected.meaning)
    assert_array_equal(network.edges, expected.edges)
    assert_allclose(network.weights, expected.weights, rtol=1e-12)
    assert len(network.edges) > 0
    assert had_constant == (len(plain.constant_columns_) > 0)


@pytest.mark.filterwarnings("ignore:.*smallest penalty")
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("options", OPTIONS)
def test_a_gaussian_refit_is_the_plain_fit(options, design):
    X = pd.DataFrame(with_gaps(ROWS, 0.05), columns=list("abcdef"))
    X.iloc[:3] = np.nan
    check_same_network(GaussianMRF(**OPTIONS[options]), X, *DESIGNS[design])


@pytest.mark.filterwarnings("ignore:Column 2 is constant")
@pytest.mark.parametrize("correlation", ["pearson", "rank"])
def test_a_column_may_be_constant_in_a_refit_alone(correlation):
    X = ROWS.copy()
    X[COUNTS > 0, 2] = 1
    check_same_network(GaussianMRF(correlation=correlation), X, COUNTS)


@pytest.mark.parametrize(
    ("options", "gaps", "design"),
    [
        ({}, 0.05, "counts"),
        ({}, 0, "sampling"),
        ({"graph": graphs.grid(2, 3)}, 0, "groups"),
        ({"cv": 2, "n_alphas": 3}, 0, "counts"),
    ],
)
def test_an_ising_refit_is_the_plain_fit(options, gaps, design):
    model = datasets.make_grid_model(2, 3, d=2, random_state=0)
    X = with_gaps(inference.sample(model, N_ROWS, random_state=0), gaps)
    check_same_network(IsingStructure(**options), X, *DESIGNS[design])


def test_a_subclass_gets_its_own_fit():
    class Squared(GaussianMRF):
        def fit(self, X, y=None, sample_weight=None, *, groups=None):
            return super().fit(X * np.abs(X), y, sample_weight, groups=groups)

    check_same_network(Squared(), ROWS, COUNTS)
