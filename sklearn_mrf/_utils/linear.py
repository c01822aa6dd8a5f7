"""Solves, determinants and noise from a dense or sparse positive definite matrix."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from .cholesky import INDEFINITE, Cholesky, Pattern, analyse, too_large
from .multigrid import LANES, Multigrid
from .parallel import short_slices
from .types import Floats, Ints

# A pivot below this share of its diagonal entry is a zero blurred by rounding, which
# builds up further in the long eliminations of a sparse matrix.
_DENSE_ZERO_PIVOT = 1e-14
_SPARSE_ZERO_PIVOT = 1e-11
# A factor is cheap with so few nodes, within so narrow a band, or so near to a tree.
_DIRECT_NODES = 1000
_DIRECT_BAND = 16
_DIRECT_EDGES_PER_NODE = 1.05
# Steps of conjugate gradients: the usual number, and how many are taken before it is
# worth finding out what a factor would cost.
_USUAL_STEPS = 25
_PATIENT_STEPS = 80
# How closely a known solution must be recovered, in conditional standard deviations.
_PROBE_ERROR = 1e-8
# The rough number of multiply-adds a node in one solve.
_SOLVE_WORK = 100
# Fewer columns than this waste a pass over a large factor.
_LEAST_COLUMNS = 16

#: How many white shocks a column takes, and the function that colours them.
Colouring = tuple[int, Callable[[Floats], Floats]]


def variance_inflations(precision: Floats, covariance: Floats) -> Floats:
    """Return each variable's 1 / (1 - R^2), in its regression on all the others."""
    return precision.diagonal() * covariance.diagonal()


class DenseFactor:
    """The Cholesky factor of a dense matrix."""

    def __init__(self, matrix: Floats) -> None:
        try:
            self._lower = np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            raise ValueError(INDEFINITE) from None
        pivots = self._lower.diagonal() ** 2
        if (pivots < _DENSE_ZERO_PIVOT * matrix.diagonal()).any():
            raise ValueError(INDEFINITE)

    def solve(self, right: Floats) -> Floats:
        """Return the inverse times ``right``."""
        return linalg.cho_solve((self._lower, True), right, check_finite=False)

    def log_determinant(self) -> float:
        """Return the log determinant, ``2 sum(log L_ii)``."""
        return float(2 * np.log(self._lower.diagonal()).sum())

    def colour(self, noise: Floats) -> Floats:
        """Turn columns of white noise into noise whose covariance is the inverse."""
        return linalg.solve_triangular(self._lower, noise, lower=True, trans="T")

    def colouring(self, n_columns: int) -> Colouring:
        """Return the quickest way to so many columns of that noise."""
        return len(self._lower), self.colour

    def inverse_entries(
        self, rows: Ints, columns: Ints, overwrite: bool = False
    ) -> Floats:
        """Return entries of the inverse; ``overwrite`` lets it spend the factor."""
        if not len(rows):
            return np.empty(0)
        inverse, _ = linalg.lapack.dpotri(self._lower, lower=1, overwrite_c=overwrite)
        return inverse[np.maximum(rows, columns), np.minimum(rows, columns)]


class SparseFactor:
    """The same for a sparse matrix, which is factorised only when that pays.

    Solves iterate until they have cost as much as a factor would. ``direct`` says
    that a factor will be needed anyway.
    """

    def __init__(self, matrix: Any, direct: bool = False) -> None:
        self._matrix = sparse.csr_array(matrix)
        self._matrix.sum_duplicates()
        self._multigrid = Multigrid(self._matrix)
        self._is_direct = direct or self._fills_little()
        self._steps_taken = 0

    def _fills_little(self) -> bool:
        starts, columns = self._matrix.indptr, self._matrix.indices
        n = len(starts) - 1
        if n <= _DIRECT_NODES:
            return True
        band = (np.arange(n) - columns[starts[:-1]]).mean()
        n_edges = (len(columns) - n) / 2
        if band <= _DIRECT_BAND:
            return True
        return n_edges <= _DIRECT_EDGES_PER_NODE * n and self._pattern is not None

    @cached_property
    def _pattern(self) -> Pattern | None:
        return analyse(self._matrix)

    @cached_property
    def _cholesky(self) -> Cholesky:
        if self._pattern is None and self._multigrid.has_broken_down:
            raise ValueError(INDEFINITE)
        if self._pattern is None:
            raise too_large(self._matrix)
        zero_pivot = 0 if self._multigrid.is_dominant else _SPARSE_ZERO_PIVOT
        self._is_direct = True
        return Cholesky(self._pattern, zero_pivot)

    def _is_worth(self, n_steps: int) -> bool:
        """Whether so many more steps still leave iteration cheaper than a factor."""
        n_steps += self._steps_taken
        if n_steps <= _PATIENT_STEPS or self._pattern is None:
            return True
        return n_steps * self._multigrid.step_work < self._pattern.work

    def _iterate(self, right: Floats) -> Floats | None:
        """Return the solution for some columns, or None if a factor is better."""
        multigrid = self._multigrid
        solution = np.empty(right.shape)
        for first in range(0, right.shape[1], LANES):
            if not self._is_worth(_steps_for(right.shape[1] - first)):
                return None
            part = slice(first, first + LANES)
            found = multigrid.solve(right[:, part], self._may_go_on)
            if found is None:
                return None
            solution[:, part] = found
        return solution

    def _may_go_on(self, n_steps: int) -> bool:
        self._steps_taken += n_steps
        return self._is_worth(n_steps)

    def _iterate_with_probe(self, right: Floats) -> Floats | None:
        """The same, if a random vector is also recovered from its image.

        Steps of positive curvature never shrink an error along an eigenvector whose
        eigenvalue is not positive. So this shows that there is none.
        """
        scales = np.sqrt(self._matrix.diagonal())
        known = np.random.default_rng(0).standard_normal(len(scales))
        found = self._iterate(np.column_stack([self._matrix @ (known / scales), right]))
        if found is None or np.abs(scales * found[:, 0] - known).max() > _PROBE_ERROR:
            return None
        return found[:, 1:]

    def solve(self, right: Floats) -> Floats:
        """Return the inverse times ``right``."""
        columns = right.reshape(len(right), -1)
        found = None
        if not self._is_direct:
            is_sure = self._multigrid.is_laplacian
            found = (self._iterate if is_sure else self._iterate_with_probe)(columns)
        if found is None:
            found = self._cholesky.solve(columns)
        return found.reshape(right.shape)

    def log_determinant(self) -> float:
        """Return the log determinant."""
        return self._cholesky.log_determinant

    def colour(self, noise: Floats) -> Floats:
        """Turn columns of white noise into noise whose covariance is the inverse."""
        return self._cholesky.colour(noise)

    def colouring(self, n_columns: int) -> Colouring:
        """Return the quickest way to so many columns of that noise."""
        multigrid = self._multigrid
        can_iterate = multigrid.is_dominant and not self._is_direct
        if not (can_iterate and self._is_worth(_steps_for(n_columns))):
            return self._matrix.shape[0], self.colour
        # With K = R R', the noise R z has covariance K, so K^-1 R z has K^-1.
        root = _edgewise_root(self._matrix)
        return root.shape[1], lambda noise: self.solve(root @ noise)

    def inverse_entries(
        self, rows: Ints, columns: Ints, overwrite: bool = False
    ) -> Floats:
        """Return entries of the inverse, each at a cell that the matrix stores."""
        return self._cholesky.inverse_entries(rows, columns, overwrite)


def _steps_for(n_columns: int) -> int:
    return _USUAL_STEPS * math.ceil(n_columns / LANES)


def _edgewise_root(matrix: sparse.csr_array) -> Any:
    """Return R with R R' the dominant matrix: a column an edge, and one a node."""
    links = sparse.triu(matrix, 1, format="coo")
    sizes = np.sqrt(np.abs(links.data))
    cells = np.append(links.row, links.col), np.tile(np.arange(links.nnz), 2)
    values = np.append(sizes, np.sign(links.data) * sizes)
    edges = sparse.coo_array((values, cells), (matrix.shape[0], links.nnz))
    slack = 2 * matrix.diagonal() - abs(matrix).sum(axis=1)
    nodes = sparse.diags_array(np.sqrt(slack.clip(0)))
    return sparse.hstack([edges, nodes], format="csr")


Factor = DenseFactor | SparseFactor


def factorise(matrix: Any, direct: bool = False) -> Factor:
    """Return the factor that suits the matrix's form."""
    if sparse.issparse(matrix):
        return SparseFactor(matrix, direct)
    return DenseFactor(matrix)


def solve_slices(n_columns: int, n: int) -> Iterable[slice]:
    """Split columns of length n into sets that are worth a solve, and fit in memory."""
    return short_slices(n_columns, _SOLVE_WORK * n, _LEAST_COLUMNS, label="Solves")


def inverse_columns(
    factor: Factor, n: int, columns: Ints
) -> Iterator[tuple[Ints, Floats]]:
    """Yield the chosen columns of the inverse, a few at a time, with their numbers."""
    for part in solve_slices(len(columns), n):
        unit = np.zeros((n, part.stop - part.start))
        unit[columns[part], np.arange(unit.shape[1])] = 1
        yield columns[part], factor.solve(unit)


def symmetric_root(matrices: Floats, least: float = 0) -> Floats:
    """Return that of a matrix or of a stack, with eigenvalues raised to ``least``."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * np.sqrt(values.clip(least))[..., None, :]) @ vectors.mT
