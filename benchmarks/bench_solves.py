"""Sparse solves and the harmonic solution, against SciPy, pyamg and scikit-learn."""

import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg
from sklearn.semi_supervised import LabelSpreading

import sklearn_mrf as mrf

from .ordinary import Array, lattice, slabs
from .peers import timed
from .released import against_release
from .report import Row

Solver = Callable[[sparse.csr_array, Array, float], Array]


def _scipy_cg(matrix: sparse.csr_array, right: Array, tolerance: float) -> Array:
    return cg(matrix, right, rtol=tolerance)[0]


def _pyamg(matrix: sparse.csr_array, right: Array, tolerance: float) -> Array:
    """The classical hierarchy, which is pyamg's quickest on a grid."""
    import pyamg

    matrix.indices, matrix.indptr = np.int32(matrix.indices), np.int32(matrix.indptr)
    return pyamg.ruge_stuben_solver(matrix).solve(right, tol=tolerance, accel="cg")


def _mean(shape: tuple[int, ...], peer: str, solver: Solver | None) -> Row:
    """Ours builds the model. The peer starts from the system, and stops as close."""
    laplacian, evidence = lattice(*shape)
    seconds, means = timed(
        lambda: mrf.inference.marginals(mrf.GaussianModel(laplacian), evidence).nodes
    )
    free = np.isnan(evidence)
    matrix = laplacian[free][:, free]
    right = -(laplacian @ np.nan_to_num(evidence))[free]
    residual = np.linalg.norm(matrix @ means[free] - right) / np.linalg.norm(right)
    workload = f"Gaussian mean, {'x'.join(map(str, shape))} lattice"
    is_solved = bool(residual < 1e-11)
    if solver is None:
        return Row(workload, seconds, peer, None, 1, is_solved)
    peer_seconds, theirs = timed(lambda: solver(matrix, right, residual))
    agrees = is_solved and np.allclose(means[free], theirs, rtol=0, atol=1e-9)
    return Row(workload, seconds, peer, peer_seconds, 1, agrees)


def _is_close(ours: Array, theirs: Array) -> bool:
    return np.allclose(ours, theirs, rtol=0, atol=1e-9)


def _deviations() -> Row:
    laplacian, evidence = lattice(100, 100)

    def job() -> Array:
        model = mrf.GaussianModel(laplacian)
        found = mrf.inference.marginals(model, evidence, return_std=True)
        return np.concatenate([found.nodes, found.std, found.edges])

    return against_release("Gaussian std, 100x100 lattice", job, 50, _is_close)


def _slabs() -> Row:
    X, y = slabs(100_000)
    return against_release(
        "HarmonicClassifier, 100000 x 3",
        lambda: mrf.HarmonicClassifier().fit(X, y).label_distributions_,
        8,
        _is_close,
    )


def _spreading(n: int, p: int) -> Row:
    """Two overlapping classes, with a label on one row in a hundred."""
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, n)
    X = rng.standard_normal((n, p)) + truth[:, None] * 4 / np.sqrt(p)
    y = np.where(np.arange(n) % 100, -1, truth)
    seconds, ours = timed(lambda: mrf.HarmonicClassifier().fit(X, y))
    with warnings.catch_warnings(action="ignore"):
        peer, theirs = timed(lambda: LabelSpreading("knn", n_neighbors=11).fit(X, y))
    right = [np.mean(fit.transduction_ == truth) for fit in (ours, theirs)]
    workload = f"HarmonicClassifier, {n} x {p}"
    return Row(workload, seconds, "LabelSpreading", peer, 2, right[0] >= right[1])


def rows() -> Iterator[Row]:
    yield _mean((40, 40, 40), "SciPy cg", _scipy_cg)
    yield _mean((1000, 1000), "pyamg", _pyamg if find_spec("pyamg") else None)
    yield _deviations()
    yield _slabs()
    yield _spreading(100_000, 50)
