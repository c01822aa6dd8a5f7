"""The graphical lasso by block coordinate ascent on its dual (Friedman et al. 2008).

``penalty`` is a matrix, or a single number in a 1 x 1 array.
"""

import numpy as np

from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport int32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from .lasso cimport add_scaled, excesses, overwrite, solve_lasso
from .signals cimport allow_interrupt

cdef enum:
    BATCH = 16  # new rows are copied into their columns this many at a time


cdef class Dual:
    """The dual iterate ``W`` and each column's regression ``B``, improved in place.

    ``W`` must start positive definite. Its diagonal is lowered to ``diagonal`` as fast
    as that stays so.
    """

    cdef const double[:, ::1] S, penalty
    cdef const double[::1] diagonal
    cdef double[:, ::1] W, B
    cdef double[::1] unit, column, excess, x, slope, limits
    cdef int32_t[::1] active
    cdef double* block
    cdef int p, size, capacity, stride, first
    cdef double work
    cdef readonly double least_variance

    def __init__(self, S, penalty, diagonal, W, B):
        self.S, self.penalty, self.diagonal, self.W, self.B = S, penalty, diagonal, W, B
        self.p, self.stride = len(S), penalty.size > 1
        self.unit = 1 / np.sqrt(diagonal)
        self.column, self.excess, self.x, self.slope, self.limits = np.empty((5, len(S)))
        self.active = np.empty(len(S), dtype=np.int32)

    def __dealloc__(self):
        free(self.block)

    def sweep(self, double tol):
        """Update each column, to ``tol``; return the largest change, as a correlation.

        It is infinite if ``W`` has proved not to be positive definite.
        """
        cdef double change = 0
        cdef int j, k
        self.least_variance, self.first = INFINITY, 0
        with nogil:
            for j in range(self.p):
                change = max(change, self._update(j, tol))
                if change == INFINITY:
                    break
                if j + 1 - self.first == BATCH or j + 1 == self.p:
                    for k in range(self.p):
                        self._refresh(k, j + 1)
                    self.first = j + 1
                allow_interrupt(&self.work)
        return change

    cdef inline void _refresh(self, int k, int j) noexcept nogil:
        """Bring row k up to date with the rows of this batch before j."""
        cdef int i
        for i in range(self.first, j):
            self.W[k, i] = self.W[i, k]

    cdef double _update(self, int j, double tol) except -1 nogil:
        cdef double explained = 0, variance
        cdef int k, a
        self.size = 0
        for k in range(self.p):
            if self.B[j, k] != 0:
                self.active[self.size] = k
                self.size += 1
        while True:
            if self._regress(j, tol) < 0:
                return INFINITY
            if not self._admit(j, tol):
                break
        for a in range(self.size):
            explained += self.x[a] * self.column[self.active[a]]
        if not explained < self.W[j, j]:
            return INFINITY
        variance = max(self.diagonal[j], explained + 0.3 * (self.W[j, j] - explained))
        self.column[j] = variance = min(variance, self.W[j, j])
        self.least_variance = min(self.least_variance, 1 - explained / variance)
        self._refresh(j, j)
        for k in range(self.first, j):
            self.W[k, j] = self.column[k]
        return self.unit[j] * overwrite(&self.column[0], &self.unit[0], &self.W[j, 0], self.p)

    cdef int _regress(self, int j, double tol) except -2 nogil:
        """Solve column j's lasso on the active set, and predict the whole column."""
        cdef int size = self.size, a, b, k, passes
        cdef const double* row
        cdef double total
        if size > self.capacity:
            self.capacity = min(2 * size, self.p)
            free(self.block)
            self.block = <double*>malloc(
                <size_t>self.capacity * (2 * self.capacity + 2) * sizeof(double)
            )
            if self.block == NULL:
                self.capacity = 0
                raise MemoryError
        for a in range(size):
            k = self.active[a]
            self._refresh(k, j)
            self.x[a] = self.B[j, k]
            self.limits[a] = self.penalty[j * self.stride, k * self.stride]
        for a in range(size):
            row, total = &self.W[self.active[a], 0], -self.S[j, self.active[a]]
            for b in range(size):
                self.block[<size_t>a * size + b] = row[self.active[b]]
                total += row[self.active[b]] * self.x[b]
            self.slope[a] = total
        passes = solve_lasso(
            self.block, size, &self.limits[0], &self.x[0], &self.slope[0],
            tol / self.unit[j], self.block + <size_t>size * size,
        )
        memset(&self.column[0], 0, self.p * sizeof(double))
        for a in range(size):
            self.B[j, self.active[a]] = self.x[a]
            if self.x[a] != 0:
                add_scaled(&self.W[self.active[a], 0], self.x[a], &self.column[0], self.p)
        self.work += <double>size * (self.p + passes * size) + 4 * self.p
        return passes

    cdef bint _admit(self, int j, double tol) noexcept nogil:
        """Activate the worst of the cells that break their bound; return whether any do."""
        cdef double least = tol / self.unit[j], worst = 0
        cdef int room = 10 + self.size, a, k, count
        self.column[j] = self.S[j, j]
        if least >= excesses(
            &self.column[0], &self.S[j, 0], &self.penalty[j * self.stride, 0], self.stride,
            &self.unit[0], &self.excess[0], self.p,
        ):
            return False
        for a in range(self.size):
            self.excess[self.active[a]] = 0
        count = self.size
        for k in range(self.p):
            if self.excess[k] > least:
                self.active[count], worst = k, max(worst, self.excess[k])
                count += 1
        while count - self.size > room and worst - least > 1e-3 * worst:
            least, k = least + (worst - least) / 4, self.size
            for a in range(self.size, count):
                if self.excess[self.active[a]] > least:
                    self.active[k] = self.active[a]
                    k += 1
            count = k
        self.size, count = count, self.size
        return self.size > count

    def precision(self):
        """Return the symmetric matrix that the regressions imply, with exact zeros."""
        result = np.zeros((self.p, self.p))
        cdef double[:, ::1] K = result
        cdef double explained
        cdef int j, k
        with nogil:
            for j in range(self.p):
                explained = 0
                for k in range(self.p):
                    if self.B[j, k] != 0:
                        explained += self.B[j, k] * self.W[j, k]
                K[j, j] = 1 / (self.W[j, j] - explained)
                for k in range(j):
                    if self.B[j, k] != 0 and self.B[k, j] != 0:
                        K[j, k] = K[k, j] = -(self.B[j, k] * K[j, j] + self.B[k, j] * K[k, k]) / 2
        return result

    def violation(self, const double[:, ::1] K, const double[:, ::1] C):
        """Return the KKT residual of K, with inverse C: in S's units, and as a correlation."""
        cdef double worst = 0, relative = 0, gap, limit
        cdef int j, k
        with nogil:
            for j in range(self.p):
                for k in range(j + 1):
                    gap = C[j, k] - self.S[j, k]
                    limit = self.penalty[j * self.stride, k * self.stride]
                    if k == j:
                        gap = fabs(C[j, j] - self.diagonal[j])
                    elif K[j, k] == 0:
                        gap = fabs(gap) - limit
                    else:
                        gap = fabs(gap - copysign(limit, K[j, k]))
                    if gap > 0:
                        worst = max(worst, gap)
                        relative = max(relative, gap * self.unit[j] * self.unit[k])
        return worst, relative
