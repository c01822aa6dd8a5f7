"""On a short table, a close pair must not keep what its hidden neighbours explain."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

from sklearn_mrf import GaussianMRF, MixedMRF
from sklearn_mrf.learning import _controls

pytestmark = pytest.mark.filterwarnings("ignore")

N_TWINS = 6
NOISE = 0.1
# Given its causes, each twin has a variance of 1 + NOISE^2, of which 1 is shared.
PARTIAL = 1 / (1 + NOISE**2)


def twins(n, seed):
    """Two measurements of each of some effects, and then each effect's two causes."""
    rng = np.random.default_rng(seed)
    causes = rng.normal(size=(n, 2, N_TWINS))
    effects = 1.2 * causes.sum(axis=1) + rng.normal(size=(n, N_TWINS))
    measured = np.tile(effects, 2) + NOISE * rng.normal(size=(n, 2 * N_TWINS))
    return pd.DataFrame(np.hstack([measured, causes.reshape(n, -1)]))


def of_twins(summary):
    is_twin = summary["target"] - summary["source"] == N_TWINS
    return summary[is_twin & (summary["source"] < N_TWINS)]


def from_matrix(X):
    return GaussianMRF(alpha=1e6).fit_covariance(X.cov(), len(X)).summary()


def from_rows(X):
    return GaussianMRF().fit(X).summary(X)


def beside_a_binary_column(X):
    X[X.shape[1]] = X.index % 2 == 0
    return MixedMRF().fit(X).summary(X)


@pytest.mark.parametrize(
    ("summarise", "n"),
    [
        (from_matrix, 32),
        pytest.param(from_rows, 22, marks=pytest.mark.slow),
        pytest.param(beside_a_binary_column, 32, marks=pytest.mark.slow),
    ],
)
def test_close_pairs_are_covered_by_intervals_of_the_usual_width(summarise, n):
    table = pd.concat([of_twins(summarise(twins(n, seed))) for seed in range(50)])
    assert ((table["low"] < PARTIAL) & (table["high"] > PARTIAL)).mean() >= 0.92
    # Were its two causes known, a pair's z would have a variance of 1 / (n - 5).
    widths = np.arctanh(table["high"]) - np.arctanh(table["low"])
    assert widths.mean() < 1.5 * 2 * 1.96 / np.sqrt(n - 5)


def test_a_published_matrix_has_the_estimates_of_its_rows():
    X = twins(32, 0)
    published, of_rows = (
        of_twins(summarise(X))["estimate"] for summarise in (from_matrix, from_rows)
    )
    assert published.to_numpy() == pytest.approx(of_rows.to_numpy())


@pytest.mark.parametrize(
    ("summarise", "n", "n_tables"),
    [
        (from_matrix, 36, 15),
        pytest.param(from_rows, 28, 40, marks=pytest.mark.slow),
        pytest.param(beside_a_binary_column, 36, 20, marks=pytest.mark.slow),
    ],
)
def test_strong_edges_of_a_dense_truth_are_covered(summarise, n, n_tables):
    R = np.corrcoef(load_breast_cancer().data.T)
    K = np.linalg.inv(R)
    truth = -K / np.sqrt(np.outer(K.diagonal(), K.diagonal()))
    rng = np.random.default_rng(0)
    tables = rng.normal(size=(n_tables, n, len(R))) @ np.linalg.cholesky(R).T
    table = pd.concat([summarise(pd.DataFrame(X)) for X in tables])
    table = table[table["target"] < len(R)]
    true = truth[table["source"], table["target"]]
    is_covered = (table["low"] < true) & (true < table["high"])
    assert is_covered[np.abs(true) > 0.2].mean() >= 0.92


def test_a_wide_table_s_close_pairs_get_the_controls_of_a_narrow_one(monkeypatch):
    X = twins(32, 1)
    expected = of_twins(from_matrix(X))["estimate"].to_numpy()
    monkeypatch.setattr(_controls, "_MOST_CELLS", 0)
    monkeypatch.setattr(_controls, "_BATCH_CELLS", 50)
    assert of_twins(from_matrix(X))["estimate"].to_numpy() == pytest.approx(expected)


def test_a_hidden_cause_is_held_fixed_with_all_its_features():
    # Two effects of node 2's second feature. Node 3 is unrelated.
    covariance = np.eye(5)
    covariance[np.ix_([0, 1, 3], [0, 1, 3])] = 0.6 + 0.4 * np.eye(3)
    pairs = np.column_stack(np.triu_indices(4, 1))
    controls = _controls.pair_controls(
        covariance,
        np.array([1, 1, 2, 1]),
        np.zeros((4, 4), dtype=bool),
        pairs,
        np.full((4, 4), 30.0),
    )
    assert controls[0, 1].tolist() == [False, False, True, False]
