"""The graphical lasso by block coordinate ascent on its dual (Friedman et al. 2008).

``penalty`` is a matrix, or a single number in a 1 x 1 array.
"""

import numpy as np

from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport int32_t
from libc.stdlib cimport calloc, free, malloc, realloc
from libc.string cimport memset

from .lasso cimport add_scaled, excesses, overwrite, solve_lasso, support_of
from .signals cimport allow_interrupt

cdef enum:
    BATCH = 16  # new rows are copied into their columns this many at a time


cdef struct Term:
    double value
    int column


cdef struct Regression:
    Term* terms  # the non-zero coefficients
    int size, capacity


cdef class Dual:
    """The dual iterate ``W`` and each column's regression, improved in place.

    ``W`` must start positive definite. Its diagonal is lowered to ``diagonal`` as fast
    as that stays so. The regressions start from the precision ``K``, if there is one.
    """

    cdef const double[:, ::1] S, penalty
    cdef const double[::1] diagonal
    cdef double[:, ::1] W
    cdef Regression* regressions
    cdef double[::1] unit, column, excess, x, slope, limits
    cdef int32_t[::1] active
    cdef double* block
    cdef int p, size, capacity, stride, first
    cdef double work
    cdef readonly double least_variance

    def __init__(self, S, penalty, diagonal, W, const double[:, ::1] K):
        cdef int j, a, k
        self.S, self.penalty, self.diagonal, self.W = S, penalty, diagonal, W
        self.p, self.stride = len(S), penalty.size > 1
        self.unit = 1 / np.sqrt(diagonal)
        self.column, self.excess, self.x, self.slope, self.limits = np.empty((5, len(S)))
        self.active = np.empty(len(S), dtype=np.int32)
        self.regressions = <Regression*>calloc(self.p, sizeof(Regression))
        if self.regressions == NULL:
            raise MemoryError
        for j in range(0 if K is None else self.p):
            self.size = support_of(&K[j, 0], self.p, &self.active[0])
            for a in range(self.size):
                k = self.active[a]
                self.x[a] = -K[j, k] / K[j, j]
                if k == j or self.penalty[j * self.stride, k * self.stride] == INFINITY:
                    self.x[a] = 0
            self._keep(j)

    def __dealloc__(self):
        cdef int j
        for j in range(self.p if self.regressions != NULL else 0):
            free(self.regressions[j].terms)
        free(self.regressions)
        free(self.block)

    cdef int _keep(self, int j) except -1 nogil:
        """Store the active set's non-zero coefficients as column j's regression."""
        cdef Regression* regression = &self.regressions[j]
        cdef void* grown
        cdef int a
        if self.size > regression.capacity:
            grown = realloc(regression.terms, (self.size + 8) * sizeof(Term))
            if grown == NULL:
                raise MemoryError
            regression.terms, regression.capacity = <Term*>grown, self.size + 8
        regression.size = 0
        for a in range(self.size):
            if self.x[a] != 0:
                regression.terms[regression.size] = Term(self.x[a], self.active[a])
                regression.size += 1
        return 0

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
        self.size = self.regressions[j].size
        for a in range(self.size):
            self.x[a] = self.regressions[j].terms[a].value
            self.active[a] = self.regressions[j].terms[a].column
        while True:
            if self._regress(j, tol) < 0:
                return INFINITY
            if not self._admit(j, tol):
                break
        self._keep(j)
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
        return self.unit[j] * overwrite(
            &self.column[0], &self.unit[0], &self.W[j, 0], &self.excess[0], self.p
        )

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
        for a in range(self.size, count):
            self.x[a] = 0
        self.size, count = count, self.size
        return self.size > count

    def precision(self):
        """Return the symmetric matrix that the regressions imply, with exact zeros."""
        result = np.zeros((self.p, self.p))
        cdef double[:, ::1] K = result
        cdef const Term* terms
        cdef double explained
        cdef int j, k, a
        with nogil:
            for j in range(self.p):
                terms, explained = self.regressions[j].terms, 0
                for a in range(self.regressions[j].size):
                    explained += terms[a].value * self.W[j, terms[a].column]
                K[j, j] = 1 / (self.W[j, j] - explained)
                for a in range(self.regressions[j].size):
                    K[j, terms[a].column] = -terms[a].value * K[j, j]
            for j in range(self.p):
                for a in range(self.regressions[j].size):
                    k = self.regressions[j].terms[a].column
                    if K[j, k] != 0 and K[k, j] != 0:
                        K[j, k] = (K[j, k] + K[k, j]) / 2
                    else:
                        K[j, k] = 0
                    K[k, j] = K[j, k]
        return result

    def violation(self, const double[:, ::1] K, const double[:, ::1] C):
        """Return K's KKT residual, in S's units and as a correlation; C is inv(K)."""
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
