"""On a short table, a close pair must not keep what its hidden neighbours explain."""

import numpy as np
import pandas as pd
import pytest

from sklearn_mrf import GaussianMRF, MixedMRF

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
