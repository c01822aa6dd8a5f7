"""The dense inverse of a positive definite matrix that is mostly zeros.

Nodes of low degree are eliminated first, which is cheap. LAPACK inverts what is left.
"""

import numpy as np

cimport cython
from libc.math cimport isnan, log
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy
from scipy.linalg.cython_lapack cimport dpotrf, dpotri

from .lasso cimport Square, combine_heads, copy_counting, mirror_rows, support_of

cdef enum:
    # Once every node is joined to more than one in this many of the rest, LAPACK's
    # dense loops are faster than sparse elimination.
    DENSE_RATIO = 5
    BATCH = 16  # rows that are copied into their columns at once
    DEGREE_SLACK = 8  # a round takes degrees above the least by one part in this many
    ELIMINATED = -1  # in place of a degree


def invert_dense(const double[:, ::1] matrix):
    """Return the inverse and the log-determinant, or None if it is not definite."""
    cdef int p = matrix.shape[0]
    result = np.empty((p, p))
    cdef double[:, ::1] C = result
    cdef double log_det = 0
    cdef int info, j, k
    memcpy(&C[0, 0], &matrix[0, 0], p * p * sizeof(double))
    dpotrf("U", &p, &C[0, 0], &p, &info)
    if info:
        return None
    for j in range(p):
        log_det += 2 * log(C[j, j])
    dpotri("U", &p, &C[0, 0], &p, &info)
    for j in range(p):
        for k in range(j):
            C[k, j] = C[j, k]
    return None if info or isnan(log_det) else (result, log_det)


def invert(const double[:, ::1] matrix):
    """Return the inverse and the log-determinant, or None if it is not definite."""
    result = np.empty((matrix.shape[0], matrix.shape[0]))
    cdef _Elimination elimination = _Elimination(result)
    cdef bint definite
    with nogil:
        elimination.load(matrix)
        definite = elimination.peel() and elimination.invert_core()
        if definite:
            elimination.substitute()
            elimination.restore_order()
    return (result, elimination.log_det) if definite else None


@cython.final
cdef class _Elimination:
    """Turns a matrix into its inverse, in place.

    The nodes take positions from the last one down as they are eliminated. The first
    ``n_left`` positions are the core's.
    """

    cdef double[:, ::1] A
    cdef Square square
    cdef int p, n_left
    cdef double log_det
    cdef int32_t[::1] degree, order, position, linked
    # The regression of the node at position t, on the nodes that were left at its turn,
    # lies from ``ends[t + 1]`` up to ``ends[t]``.
    cdef int64_t[::1] ends
    cdef int32_t[::1] parents
    cdef double[::1] slopes, variances, spare

    def __init__(self, room):
        self.A = room
        self.p = self.n_left = len(room)
        self.square = Square(&self.A[0, 0], self.p, False)
        self.degree, self.order, self.position, self.linked = np.empty((4, self.p), np.int32)
        self.variances, self.spare = np.empty((2, self.p))
        self.ends = np.zeros(self.p + 1, np.int64)
        most_terms = len(room) ** 2 // (2 * DENSE_RATIO) + 2 * self.p + 1
        self.parents = np.empty(most_terms, np.int32)
        self.slopes = np.empty(most_terms)

    cdef void load(self, const double[:, ::1] matrix) noexcept nogil:
        """Copy the matrix, and count each row's non-zero cells."""
        cdef int v
        for v in range(self.p):
            self.degree[v] = copy_counting(&matrix[v, 0], self.p, &self.A[v, 0])

    cdef bint peel(self) noexcept nogil:
        """Eliminate nodes of low degree, in rounds; return whether each pivot is positive."""
        cdef int v, least, bar
        while True:
            least = self.p + 1
            for v in range(self.p):
                if self.degree[v] != ELIMINATED:
                    least = min(least, max(self.degree[v], 1))
            if DENSE_RATIO * least > self.n_left:
                return True
            bar = least + least // DEGREE_SLACK
            for v in range(self.p):
                if self.degree[v] == ELIMINATED or self.degree[v] > bar:
                    continue
                if DENSE_RATIO * self.degree[v] <= self.n_left and not self._eliminate(v):
                    return False

    cdef bint _eliminate(self, int v) noexcept nogil:
        """Form the Schur complement, ``A_ij -= A_vi A_vj / A_vv``, on v's neighbours."""
        cdef double* row = &self.A[v, 0]
        cdef double pivot = row[v]
        cdef int32_t* parents = &self.parents[self.ends[self.n_left]]
        cdef double* slopes = &self.slopes[self.ends[self.n_left]]
        cdef double* other
        cdef double cell
        cdef int n, a, b, gained
        if not pivot > 0:
            return False
        n = 0
        for a in range(support_of(row, self.p, &self.linked[0])):
            b = self.linked[a]
            self.linked[n] = b
            n += b != v and self.degree[b] != ELIMINATED
        if DENSE_RATIO * n > self.n_left:
            # Rounding hid some fill-in. There is room only for short regressions.
            self.degree[v] = n + 1
            return True
        for a in range(n):
            parents[a] = self.linked[a]
            self.spare[a] = row[parents[a]]
            slopes[a] = -self.spare[a] / pivot
        for a in range(n):
            other = &self.A[parents[a], 0]
            gained = -1
            for b in range(n):
                cell = other[parents[b]]
                gained += cell == 0
                other[parents[b]] = cell + slopes[a] * self.spare[b]
            self.degree[parents[a]] = max(self.degree[parents[a]] + gained, 0)
        self.degree[v] = ELIMINATED
        self.n_left -= 1
        self.order[self.n_left] = v
        self.ends[self.n_left] = self.ends[self.n_left + 1] + n
        self.variances[self.n_left] = 1 / pivot
        self.log_det += log(pivot)
        return True

    cdef bint invert_core(self) noexcept nogil:
        """Invert what is left into the first block; return whether it is definite."""
        cdef int size = 0
        cdef int info = 0
        cdef int a, b, first, last
        for a in range(self.p):
            if self.degree[a] != ELIMINATED:
                self.order[size] = a
                size += 1
        # The core keeps its order, so no cell is overwritten before it has moved.
        if size < self.p:
            for a in range(size):
                for b in range(a, size):
                    self.A[a, b] = self.A[self.order[a], self.order[b]]
        # LAPACK reads by columns, so its lower triangle is this upper one.
        dpotrf("L", &size, &self.A[0, 0], &self.p, &info)
        if info:
            return False
        for a in range(size):
            self.log_det += 2 * log(self.A[a, a])
        dpotri("L", &size, &self.A[0, 0], &self.p, &info)
        first = 0
        while first < size:
            last = min(first + BATCH, size)
            for a in range(first, last):
                mirror_rows(&self.square, first, a, a, a + 1)
            mirror_rows(&self.square, first, last, last, size)
            first = last
        return info == 0 and not isnan(self.log_det)

    cdef void substitute(self) noexcept nogil:
        """Each eliminated node's row is its regression on the rows before it."""
        cdef int first = self.n_left  # the first row that is not yet in its column
        cdef int32_t* parents
        cdef double* slopes
        cdef int t, a, n
        for t in range(self.p):
            self.position[self.order[t]] = t
        for t in range(self.n_left, self.p):
            parents = &self.parents[self.ends[t + 1]]
            slopes = &self.slopes[self.ends[t + 1]]
            n = self.ends[t] - self.ends[t + 1]
            for a in range(n):
                parents[a] = self.position[parents[a]]
                if parents[a] < first:
                    mirror_rows(&self.square, first, t, parents[a], parents[a] + 1)
            combine_heads(&self.square, t, parents, slopes, n, &self.A[t, 0])
            self.A[t, t] = self.variances[t]
            for a in range(n):
                self.A[t, t] += slopes[a] * self.A[t, parents[a]]
            mirror_rows(&self.square, t, t + 1, first, t)
            if t + 1 - first == BATCH or t + 1 == self.p:
                mirror_rows(&self.square, first, t + 1, 0, first)
                first = t + 1

    cdef void restore_order(self) noexcept nogil:
        """Move rows and columns to the nodes' own places, along the order's cycles."""
        cdef const int32_t* position = &self.position[0]
        cdef const double* source
        cdef double* row
        cdef int start, v, k
        if self.n_left == self.p:
            return
        for start in range(self.p):
            if self.order[start] == ELIMINATED:
                continue
            memcpy(&self.spare[0], &self.A[start, 0], self.p * sizeof(double))
            v = start
            while self.order[v] != ELIMINATED:
                self.order[v] = ELIMINATED
                source = &self.spare[0] if position[v] == start else &self.A[position[v], 0]
                row = &self.A[v, 0]
                for k in range(self.p):
                    row[k] = source[position[k]]
                v = position[v]
