"""EM on binary rows with gaps."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_mrf import BinaryModel, BoltzmannMachine, IsingStructure, graphs, inference
from sklearn_mrf.learning import _landmarks
from sklearn_mrf.learning._binary import _missing
from sklearn_mrf.learning._binary._data import BinaryData
from sklearn_mrf.learning._binary._impute import _closest, _pairwise
from sklearn_mrf.learning._binary._missing import complete_rows
from sklearn_mrf.learning._settings import Settings


@pytest.mark.parametrize("pattern", ["seldom asked", "set by answers"])
def test_drawn_completions_end_near_the_exact_fit(pattern):
    truth = BinaryModel.from_spins(0.35 * graphs.grid(2, 8), np.zeros(16))
    X = inference.sample(truth, 1000, random_state=0).astype(float)
    if pattern == "seldom asked":
        X[150:, 8:] = np.nan
    else:
        chances = 0.25 + 0.45 * X[:, :1]
        X[:, 1:][np.random.default_rng(0).random((1000, 15)) < chances] = np.nan
    exact, drawn = (
        BoltzmannMachine(method, graph=truth.weights, random_state=0).fit(X).model_
        for method in ("exact", "pl")
    )
    error = np.linalg.norm(exact.edge_weights - truth.edge_weights)
    # The pseudo-likelihood is itself a little less efficient.
    assert np.linalg.norm(drawn.edge_weights - exact.edge_weights) < error / 2


def test_a_pair_is_measured_on_the_rows_that_show_it():
    rng = np.random.default_rng(0)
    rows = rng.integers(-1, 2, size=(90, 50), dtype=np.int8)
    data = BinaryData(rows, rng.random(90) + 0.5)
    pairs = np.column_stack(np.triu_indices(50, 1))
    counts, strengths = _pairwise(data, pairs)

    seen = (rows >= 0) * np.sqrt(data.frequencies[:, None])
    scores = seen * (rows - data.means) / np.sqrt(data.means * (1 - data.means))
    z = np.abs(scores.T @ scores) / np.sqrt(seen.T @ seen)
    assert_allclose(counts, (seen.T @ seen)[tuple(pairs.T)])
    assert_allclose(strengths, z[tuple(pairs.T)])
    np.fill_diagonal(z, 0)
    is_close = z >= np.sort(z)[:, -40, None]
    expected = np.argwhere(np.triu(is_close | is_close.T))
    assert np.array_equal(_closest(pairs, strengths, 50), expected)


def test_a_frequent_row_is_completed_as_closely_as_its_cases_would_be():
    model = BinaryModel.from_spins(0.5 * graphs.grid(1, 20), np.zeros(20))
    rows = np.full((2, 20), -1, dtype=np.int8)
    rows[:, 0] = 0, 1
    completed = complete_rows(model, BinaryData(rows, np.array([900.0, 1])), Settings())
    assert_allclose(completed.total, 901)
    # Given the first, the spins' means fall by tanh(J) a step.
    expected = (1 - 899 / 901 * np.tanh(0.5) ** np.arange(20)) / 2
    # Four standard errors of 64 independent draws a case.
    assert_allclose(completed.means, expected, atol=4 * 0.5 / np.sqrt(64 * 900))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("estimator", "p"),
    [
        (IsingStructure(), 600),
        (IsingStructure("chow-liu"), 600),
        (BoltzmannMachine(), 1500),
    ],
    ids=["stepwise", "chow-liu", "machine"],
)
def test_a_sparse_graph_needs_no_matrix_of_all_pairs(estimator, p, monkeypatch):
    # Landmarks and completions take some bytes a column, which would hide a matrix.
    monkeypatch.setattr(_landmarks, "N_CANDIDATES", 32)
    monkeypatch.setattr(_missing, "_LEAST_CELLS", 0)
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(30, p)).astype(float)
    X[:, :10] = (np.cumsum(rng.random((30, 10)) < 0.1, axis=1) + X[:, :1]) % 2
    # A chain that stops after some columns keeps the test quick.
    graph = sparse.block_diag([graphs.grid(1, 10), sparse.csr_array((p - 10, p - 10))])
    X[rng.random(X.shape) < 0.15] = np.nan
    tracemalloc.start()
    try:
        estimator.set_params(graph=graph).fit(X)
        assert tracemalloc.get_traced_memory()[1] < np.float64().nbytes * p**2
    finally:
        tracemalloc.stop()
