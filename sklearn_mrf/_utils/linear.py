"""Solves, determinants and noise from a dense or sparse positive definite matrix."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import cg, splu

from .parallel import interruptible, short_slices
from .types import Floats, Ints

# Up to this many nodes a sparse factor is cheap, however much it fills in.
_DIRECT_NODES = 3000
# Conjugate gradients start afresh for each column, while a factor serves them all.
_CG_COLUMNS = 32
# A matrix that needs more steps is like a lattice, for which a factor is quicker.
_CG_STEPS = 300
# Tight enough that either route gives the same answer, for any practical purpose.
_CG_TOLERANCE = 1e-12
# A pivot below this share of its diagonal entry is a zero blurred by rounding, which
# builds up further in the long eliminations of a sparse matrix.
_DENSE_ZERO_PIVOT = 1e-14
_SPARSE_ZERO_PIVOT = 1e-11
# As shares of the diagonal entry: the rounding error of a row's sum, and a margin of
# dominance that is clearly more than that.
_ROW_ROUNDING = 1e-14
_STRICT_MARGIN = 1e-12
# The rough number of multiply-adds a node in one solve.
_SOLVE_WORK = 100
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
        pivots = self._lower.diagonal() ** 2
        if (pivots < _DENSE_ZERO_PIVOT * matrix.diagonal()).any():
            raise ValueError(_INDEFINITE)

    def solve(self, right: Floats) -> Floats:
        """Return the inverse times ``right``."""
        return linalg.cho_solve((self._lower, True), right, check_finite=False)

    def log_determinant(self) -> float:
        """Return the log determinant, ``2 sum(log L_ii)``."""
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
        # Pivoting on the diagonal alone, without rescaling, makes U equal to D L'.
        decompose = partial(
            splu,
            sparse.csc_matrix(self._matrix),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0.0,
            options={"SymmetricMode": True, "Equil": False},
        )
        try:
            lu = interruptible(decompose)
        except RuntimeError:
            raise ValueError(_INDEFINITE) from None
        # SuperLU leaves the diagonal only where it meets a zero pivot.
        if (lu.perm_r != lu.perm_c).any():
            raise ValueError(_INDEFINITE)
        if not self._dominant:
            pivots = lu.U.diagonal()[lu.perm_c]
            if (pivots <= _SPARSE_ZERO_PIVOT * self._matrix.diagonal()).any():
                raise ValueError(_INDEFINITE)
        return lu

    @cached_property
    def _dominant(self) -> bool:
        """Whether diagonal dominance alone proves the matrix positive definite.

        It does if no row's other entries outweigh its diagonal, and in each connected
        component some row's fall short of it (Taussky's theorem).
        """
        diagonal = self._matrix.diagonal()
        slack = 2 * diagonal - abs(self._matrix).sum(axis=1)
        _, component = csgraph.connected_components(self._matrix, directed=False)
        anchored = np.bincount(component, slack > _STRICT_MARGIN * diagonal)
        return bool((slack >= -_ROW_ROUNDING * diagonal).all() and anchored.all())

    def solve(self, right: Floats) -> Floats:
        """Return the inverse times ``right``.

        Conjugate gradients are quick on the well-connected graphs whose factors fill
        in, and slow on the lattices whose factors do not.
        """
        n = len(right)
        few_columns = right.size <= _CG_COLUMNS * n
        factorised = "_lu" in vars(self)
        if n > _DIRECT_NODES and few_columns and not factorised and self._dominant:
            solution = self._conjugate_gradients(right)
            if solution is not None:
                return solution
        return interruptible(partial(self._lu.solve, right))

    def _conjugate_gradients(self, right: Floats) -> Floats | None:
        """Return the solution, or None if a column of it converges too slowly."""
        jacobi = sparse.diags_array(1 / self._matrix.diagonal())
        solve = partial(cg, rtol=_CG_TOLERANCE, maxiter=_CG_STEPS, M=jacobi)
        columns = []
        for column in right.reshape(len(right), -1).T:
            solution, failed = solve(self._matrix, column)
            if failed:
                return None
            columns.append(solution)
        return np.column_stack(columns).reshape(right.shape)

    def log_determinant(self) -> float:
        """Return the log determinant, ``sum(log D_ii)``."""
        return float(np.log(self._lu.U.diagonal()).sum())

    @cached_property
    def _root(self) -> Any:
        """``L sqrt(D)``, which is ``U' / sqrt(D)``."""
        root = self._lu.U.T
        root.data /= np.sqrt(root.diagonal())[root.indices]
        return root

    def colour(self, noise: Floats) -> Floats:
        """Turn columns of white noise into noise whose covariance is the inverse."""
        # With K = R R', the noise R z has covariance K, so K^-1 R z has K^-1.
        return self.solve((self._root @ noise)[self._lu.perm_c])


Factor = DenseFactor | SparseFactor


def factorise(matrix: Any) -> Factor:
    """Return the factor that suits the matrix's form."""
    return SparseFactor(matrix) if sparse.issparse(matrix) else DenseFactor(matrix)


def inverse_columns(
    factor: Factor, n: int, columns: Ints
) -> Iterator[tuple[Ints, Floats]]:
    """Yield the chosen columns of the inverse, a few at a time, with their numbers."""
    for part in short_slices(len(columns), _SOLVE_WORK * n):
        unit = np.zeros((n, part.stop - part.start))
        unit[columns[part], np.arange(unit.shape[1])] = 1
        yield columns[part], factor.solve(unit)
