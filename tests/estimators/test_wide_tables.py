"""A sparse graph on a wide table: no matrix of all pairs, and the same answers."""

import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_mrf import BoltzmannMachine, IsingStructure, network
from sklearn_mrf._utils import wide
from sklearn_mrf.learning import _landmarks


def chain(p):
    """Return a chain that stops after some columns, which keeps the tests quick."""
    links = np.arange(p - 1) < 20
    return sparse.diags_array([links, links], offsets=[-1, 1], dtype=float)


def table(n, p, on=0.5):
    """Return rows in which the first few columns often copy the one before."""
    rng = np.random.default_rng(0)
    X = rng.random((n, p), np.float32) < on
    for j in range(1, 12):
        X[:, j] = np.where(rng.random(n) < 0.6, X[:, j - 1], X[:, j])
    return X


@contextmanager
def within(n_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < n_bytes
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        IsingStructure(),
        *(
            IsingStructure(m, alpha=0.1)
            for m in ("l1-logistic", "pl", "exact", "glasso")
        ),
        BoltzmannMachine(),
    ],
    ids=lambda estimator: f"{type(estimator).__name__}-{estimator.method}",
)
def test_a_chain_needs_no_matrix_of_all_pairs(estimator, monkeypatch):
    # Each candidate landmark takes some bytes a column, which would hide a matrix.
    monkeypatch.setattr(_landmarks, "N_CANDIDATES", 32)
    # So would the folds that choose a prior.
    p = 1100 if isinstance(estimator, BoltzmannMachine) else 520
    X = sparse.csr_array(table(16, p))
    estimator.set_params(graph=chain(p))
    with within(np.float32().nbytes * p**2):
        estimator.fit(X).score(X)
        estimator.sample(2)
        network.edge_table(estimator)
        if getattr(estimator, "method_", None) == "stepwise":
            estimator.summary(X)


def test_sparse_rows_are_never_floats():
    n, p = 20000, 100
    X = sparse.csr_array(table(n, p, on=0.02), dtype=float)
    with within(np.float64().nbytes * n * p):
        BoltzmannMachine("pl", graph=chain(p)).fit(X)


@pytest.mark.parametrize(
    ("shape", "has_graph", "limit"),
    [((10**5, 6000), False, "5000 columns"), ((10**6, 20000), True, "1e\\+10 cells")],
)
def test_a_table_past_a_limit_is_not_written_out(shape, has_graph, limit):
    X = sparse.csr_array(shape)
    search = IsingStructure(graph=chain(shape[1]) if has_graph else None)
    with within(10**7), pytest.raises(ValueError, match=limit):
        search.fit(X)


def test_blocks_serve_every_pair_once():
    pairs = np.random.default_rng(0).integers(2000, size=(5000, 2))
    pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)
    blocks = list(wide.column_blocks(pairs, 2000))
    assert sorted(np.concatenate([served for _, served in blocks])) == [
        *range(len(pairs))
    ]
    for columns, served in blocks:
        assert len(columns) <= 128
        assert np.isin(pairs[served], columns).all()


def test_wide_tables_get_the_answers_of_narrow_ones(monkeypatch):
    X = table(300, 16).astype(float)
    graph = chain(16) + sparse.eye_array(16, k=2) + sparse.eye_array(16, k=-2)
    weights = np.linspace(0.5, 2, 300)

    def answers():
        lasso = IsingStructure("glasso", graph=graph, alpha=0.02, tol=1e-9).fit(X)
        # Few rows leave the pilot some pairs unlinked.
        search = IsingStructure(graph=graph, weight_kind="sampling")
        search.fit(X[:25], sample_weight=weights[:25])
        summary = search.summary(X[:25], weights[:25])
        return lasso.weights_, lasso.intercepts_, summary[["estimate", "std_error"]]

    narrow = answers()
    monkeypatch.setattr(wide, "_NARROW", 0)
    monkeypatch.setattr(wide, "_CELLS_A_PAIR", 0)
    for found, expected in zip(answers(), narrow, strict=True):
        assert_allclose(found, expected, atol=1e-6)
