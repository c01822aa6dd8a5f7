"""The Cholesky factor of a sparse matrix, whose size is known before it is made."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu

from .._kernels.cholesky import Panels, minimum_degree, postorder, supernodes
from .messages import gibibytes
from .types import Floats, Ints

MAX_BYTES = 2**32
_MAX_ENTRIES = MAX_BYTES // 8
# Up to this size SciPy's order is cheap, and it fixes the seeded samples of a model.
_FEW_NODES = 500
# The multiply-adds that BLAS does in the time it takes to fetch and update an entry.
_ENTRY_WORK = 400
INDEFINITE = (
    "The precision of the unobserved nodes is not positive definite, so they have no "
    "distribution. With a graph Laplacian, observe a node in every component."
)


class Pattern(NamedTuple):
    """Where a factor's entries are, in the terms of the kernel's `supernodes`."""

    #: The nodes in the order of their elimination, and each one's place in that.
    order: NDArray[np.int32]
    places: NDArray[np.int32]
    #: Each place's row of white noise, by the order before subtrees were gathered.
    shocks: NDArray[np.int32]
    #: The matrix's upper triangle in that order.
    upper: sparse.csr_array
    firsts: NDArray[np.int32]
    starts: Ints
    rows: NDArray[np.int32]

    @property
    def work(self) -> float:
        """The time that the factor takes, in multiply-adds of BLAS."""
        heights = np.diff(self.starts).astype(float)
        return float(np.diff(self.firsts) @ (heights * (heights / 2 + _ENTRY_WORK)))


def index_arrays(matrix: sparse.csr_array) -> tuple[Ints, NDArray[np.int32]]:
    """Return the rows' starts and the columns, in the kernels' types."""
    return (
        np.ascontiguousarray(matrix.indptr, np.int64),
        np.ascontiguousarray(matrix.indices, np.int32),
    )


def _inverted(order: NDArray[np.int32]) -> NDArray[np.int32]:
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def _sparing_order(matrix: sparse.csr_array) -> NDArray[np.int32] | None:
    """Return an order with little fill, or None if even that is too much."""
    n = matrix.shape[0]
    starts, columns = index_arrays(matrix)
    if n > _FEW_NODES:
        return minimum_degree(starts, columns, _MAX_ENTRIES)
    # SciPy gives its order only with a factor, so it gets values that have one.
    values = np.where(columns == np.repeat(np.arange(n), np.diff(starts)), n, 1.0)
    stand_in = sparse.csc_array((values, columns, starts.astype(np.int32)), (n, n))
    factor = splu(stand_in, "MMD_AT_PLUS_A", options={"SymmetricMode": True})
    return np.argsort(factor.perm_c).astype(np.int32)


def analyse(matrix: sparse.csr_array) -> Pattern | None:
    """Return the pattern of a symmetric matrix's factor, or None if it is too large."""
    sparing = _sparing_order(matrix)
    if sparing is None:
        return None
    order = postorder(*index_arrays(matrix), sparing)
    places = _inverted(order)
    shocks = _inverted(sparing)[order]
    i = np.repeat(places, np.diff(matrix.indptr))
    j = places[matrix.indices]
    kept = np.flatnonzero(i <= j)
    upper = sparse.csr_array((matrix.data[kept], (i[kept], j[kept])), matrix.shape)
    found = supernodes(*index_arrays(upper), _MAX_ENTRIES)
    if found is None:
        return None
    firsts, starts, rows = found
    listed = sparse.csr_array(
        (np.empty(len(rows), bool), rows, starts), (len(starts) - 1, len(order))
    )
    listed.sort_indices()
    return Pattern(order, places, shocks, upper, firsts, *index_arrays(listed))


def too_large(matrix: sparse.csr_array) -> ValueError:
    """Return the error for a matrix that has no `Pattern`."""
    return ValueError(
        f"This needs the Cholesky factor of a precision of {matrix.shape[0]} unobserved"
        f" nodes, which would fill in beyond the limit of {gibibytes(MAX_BYTES)}."
        " Observe more nodes, or use a graph with fewer long-range edges."
    )


class Cholesky:
    """``L L'`` of a reordered matrix.

    A pivot must exceed the share ``zero_pivot`` of its diagonal entry.
    """

    def __init__(self, pattern: Pattern, zero_pivot: float) -> None:
        self._order, self._places, self._shocks, upper, firsts, starts, rows = pattern
        self._panels = Panels(firsts, starts, rows)
        least = zero_pivot * upper.diagonal()
        log_det = self._panels.factorise(*index_arrays(upper), upper.data, least)
        if log_det is None:
            raise ValueError(INDEFINITE)
        self.log_determinant = log_det

    def solve(self, right: Floats) -> Floats:
        """Return the inverse times the columns of ``right``."""
        half = np.ascontiguousarray(right[self._order], np.float64)
        self._panels.solve(half, False)
        self._panels.solve(half, True)
        return half[self._places]

    def colour(self, noise: Floats) -> Floats:
        """Turn columns of white noise into noise whose covariance is the inverse."""
        coloured = np.ascontiguousarray(noise[self._shocks], np.float64)
        self._panels.solve(coloured, True)
        return coloured[self._places]

    def inverse_entries(self, rows: Ints, columns: Ints, overwrite: bool) -> Floats:
        """Return entries of the inverse, which must be within the pattern."""
        inverse = self._panels if overwrite else self._panels.copy()
        inverse.invert()
        return inverse.entries(self._places[rows], self._places[columns])
