"""Solves, determinants and noise from a dense or sparse positive definite matrix."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import cg, splu

from .parallel import interruptible, short_slices
from .types import Floats, Ints

_DIRECT_NODES = 3000
_CG_STEPS = 300
_INDEFINITE = (
    "The precision of the unobserved nodes is not positive definite, so they have no "
    "distribution. With a graph Laplacian, observe a node in every component."
)


class DenseFactor:
    """The Cholesky factor of a dense matrix."""

    def __init__(self, matrix: Floats) -> None:
        try:
            self._lower = np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            raise ValueError(_INDEFINITE) from None
        if (self._lower.diagonal() ** 2 < 1e-14 * matrix.diagonal()).any():
            raise ValueError(_INDEFINITE)

    def solve(self, right: Floats) -> Floats:
        """Return the inverse times ``right``."""
        return linalg.cho_solve((self._lower, True), right, check_finite=False)

    def log_determinant(self) -> float:
        return float(2 * np.log(self._lower.diagonal()).sum())

    def colour(self, noise: Floats) -> Floats:
        """Turn columns of white noise into noise whose covariance is the inverse."""
        return linalg.solve_triangular(self._lower, noise, lower=True, trans="T")


class SparseFactor:
    """The same for a sparse matrix, which is factorised only when that is needed."""

    def __init__(self, matrix: Any) -> None:
        self._matrix = sparse.csr_array(matrix)

    @cached_property
    def _lu(self) -> Any:
        """``L D L'`` of a symmetric permutation, held as an LU factorisation."""
        options = {"SymmetricMode": True, "Equil": False}
        matrix = sparse.csc_matrix(self._matrix)
        try:
            lu = interruptible(
                lambda: splu(matrix, "MMD_AT_PLUS_A", 0.0, options=options)
            )
        except RuntimeError:
            raise ValueError(_INDEFINITE) from None
        if (lu.perm_r != lu.perm_c).any():
            raise ValueError(_INDEFINITE)
        if not self._dominant:
            pivots = lu.U.diagonal()[lu.perm_c]
            if (pivots <= 1e-11 * self._matrix.diagonal()).any():
                raise ValueError(_INDEFINITE)
        return lu

    @cached_property
    def _dominant(self) -> bool:
        """Whether diagonal dominance alone proves the matrix positive definite."""
        diagonal = self._matrix.diagonal()
        slack = 2 * diagonal - abs(self._matrix).sum(axis=1)
        _, component = csgraph.connected_components(self._matrix, directed=False)
        anchored = np.bincount(component, slack > 1e-12 * diagonal)
        return bool((slack >= -1e-14 * diagonal).all() and anchored.all())

    def solve(self, right: Floats) -> Floats:
        """Return the inverse times ``right``.

        Conjugate gradients are quick on the well-connected graphs whose factors fill
        in, and slow on the lattices whose factors do not.
        """
        n = len(right)
        few = right.size <= 32 * n
        if n > _DIRECT_NODES and few and "_lu" not in vars(self) and self._dominant:
            jacobi = sparse.diags_array(1 / self._matrix.diagonal())
            columns = []
            for b in right.reshape(n, -1).T:
                x, failed = cg(self._matrix, b, rtol=1e-12, maxiter=_CG_STEPS, M=jacobi)
                if failed:
                    break
                columns.append(x)
            else:
                return np.column_stack(columns).reshape(right.shape)
        lu = self._lu
        return interruptible(lambda: lu.solve(right))

    def log_determinant(self) -> float:
        return float(np.log(self._lu.U.diagonal()).sum())

    @cached_property
    def _root(self) -> Any:
        """``L sqrt(D)``, which is ``U' / sqrt(D)``."""
        root = self._lu.U.T
        root.data /= np.sqrt(root.diagonal())[root.indices]
        return root

    def colour(self, noise: Floats) -> Floats:
        """Turn columns of white noise into noise whose covariance is the inverse."""
        return self.solve((self._root @ noise)[self._lu.perm_c])


Factor = DenseFactor | SparseFactor


def factorise(matrix: Any) -> Factor:
    """Return the factor that suits the matrix's form."""
    return SparseFactor(matrix) if sparse.issparse(matrix) else DenseFactor(matrix)


def inverse_columns(factor: Factor, n: int, columns: Ints) -> Any:
    """Yield the chosen columns of the inverse, a few at a time, with their numbers."""
    for part in short_slices(len(columns), 100 * n):
        unit = np.zeros((n, part.stop - part.start))
        unit[columns[part], np.arange(unit.shape[1])] = 1
        yield columns[part], factor.solve(unit)
