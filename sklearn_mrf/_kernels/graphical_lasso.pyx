"""The graphical lasso by block coordinate ascent on its dual (Friedman et al. 2008).

The dual maximises ``log det W`` subject to ``|W - S| <= penalty``. With the rest fixed,
the best column j is ``W x``, for the x that solves a lasso:
``min x'Wx / 2 - S_j'x + sum(penalty_j |x|)``, with ``x_j = 0``.

``penalty`` is a matrix, or a single number in a 1 x 1 array.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport int32_t
from libc.stdlib cimport calloc, free, malloc, realloc

from .lasso cimport (
    Square, along_line, cell_at, combine_heads, excesses, gather_block, mirror_rows,
    overrelax, overwrite, positions_above, read_row, set_cell, solve_lasso, support_of,
)
from .signals cimport allow_interrupt

cdef enum:
    # Writing a column touches a cache line a row, so new rows are copied into their
    # columns this many at a time.
    BATCH = 16
    CACHED_SIZE = 100  # up to which W is near enough to hand for one at a time
    N_VECTORS = 6  # of work space
    SPARE_TERMS = 8  # room for a regression to grow without moving
    # An active set may double at once, and gain this many more. Most of the other
    # cells that break their bound stop doing so once the worst are in.
    LEAST_ADMITTED = 10
    LONG_REGRESSION = 16  # past which a round costs far more than a look at the bounds

# A lowered diagonal keeps this share of its residual variance, so W stays definite.
cdef double KEPT_VARIANCE = 0.3
# When too many cells break their bound, the bar rises by this share of its distance to
# the worst, until it is this close and the rest count as tied.
cdef double BAR_STEP = 0.25
cdef double TIED = 1e-3



cdef Square _square(matrix) except *:
    """Return a view of a matrix in single or double precision, which must outlive it."""
    cdef float[:, ::1] singles
    cdef double[:, ::1] doubles
    if matrix.itemsize == sizeof(float):
        singles = matrix
        return Square(&singles[0, 0], singles.shape[0], True)
    doubles = matrix
    return Square(&doubles[0, 0], doubles.shape[0], False)


include "thresholding.pxi"


cdef struct Term:
    double value
    int column


cdef struct Regression:
    Term* terms  # the non-zero coefficients
    int size, capacity


def blend(
    const double[:, ::1] near, const double[:, ::1] far, double share, bint keep_signs,
    dtype=np.float64,
):
    """Return ``near + share (far - near)``, or 0 where a sign is not kept."""
    result = np.empty((near.shape[0], near.shape[1]), dtype)
    cdef Square out = _square(result)
    with nogil:
        along_line(&near[0, 0], &far[0, 0], share, keep_signs, &out)
    return result


def shared_edges(const double[:, ::1] first, const double[:, ::1] second):
    """Count the edges that two precisions both have, with one sign."""
    cdef Py_ssize_t count = 0
    cdef int j, k
    for j in range(first.shape[0]):
        for k in range(j):
            count += first[j, k] * second[j, k] > 0
    return count


def upper_triangle(const double[:, ::1] matrix):
    """Return the triangle's non-zero cells in CSR form: values, columns and rows' starts."""
    cdef int p = matrix.shape[0]
    cdef int32_t[::1] starts = np.zeros(p + 1, dtype=np.int32)
    cdef int32_t[::1] found = np.empty(p, dtype=np.int32)
    cdef int j, a
    for j in range(p):
        starts[j + 1] = starts[j] + support_of(&matrix[j, j], p - j, &found[0])
    cdef int32_t[::1] columns = np.empty(starts[p], dtype=np.int32)
    cdef double[::1] values = np.empty(starts[p])
    for j in range(p):
        for a in range(support_of(&matrix[j, j], p - j, &found[0])):
            columns[starts[j] + a] = j + found[a]
            values[starts[j] + a] = matrix[j, j + found[a]]
    return np.asarray(values), np.asarray(columns), np.asarray(starts)


@cython.final
cdef class Dual:
    """The dual iterate ``W`` and each column's regression, improved in place.

    ``W`` must start positive definite. Its diagonal is lowered to ``diagonal`` as fast
    as that stays so. The regressions start from the precision ``K``, if there is one.
    A ``W`` in single precision halves the traffic with memory, until it is widened.
    """

    cdef const double[:, ::1] S, penalty
    cdef const double[::1] diagonal
    cdef readonly object W
    cdef Square square       # W's cells
    cdef Regression* regressions
    cdef int p
    cdef int stride          # 1 for a matrix of penalties, and 0 for a single number
    cdef int first           # the first row that has not been copied into its column
    cdef double* unit        # 1 / standard deviation, to put cells on one scale
    cdef double* column      # the column being updated
    cdef double* excess      # how far each of its cells breaks its bound
    # Its lasso, on the active set: coefficients, slopes, penalties and block of W.
    cdef int32_t* active
    cdef int size
    cdef double* x
    cdef double* slope
    cdef double* limits
    cdef double* block
    cdef int capacity        # the largest active set that the block has room for
    cdef double work
    cdef readonly double largest_variance
    # The least share of a variance that its regression left, in the last sweep.
    cdef readonly double least_variance
    # Whether that sweep left any of W's diagonal above its target.
    cdef readonly bint is_raised

    def __init__(self, S, penalty, diagonal, W, const double[:, ::1] K):
        cdef int j
        self.S = S
        self.penalty = penalty
        self.diagonal = diagonal
        self.W = W
        self.square = _square(W)
        self.p = len(S)
        self.stride = penalty.size > 1
        self.unit = <double*>malloc(N_VECTORS * self.p * sizeof(double))
        self.active = <int32_t*>malloc(self.p * sizeof(int32_t))
        self.regressions = <Regression*>calloc(self.p, sizeof(Regression))
        if self.unit == NULL or self.active == NULL or self.regressions == NULL:
            raise MemoryError
        self.column = self.unit + self.p
        self.excess = self.column + self.p
        self.x = self.excess + self.p
        self.slope = self.x + self.p
        self.limits = self.slope + self.p
        for j in range(self.p):
            self.unit[j] = 1 / sqrt(self.diagonal[j])
            self.largest_variance = max(self.largest_variance, self.diagonal[j])
        if K is not None:
            self._start_from(K)

    def __dealloc__(self):
        cdef int j
        if self.regressions != NULL:
            for j in range(self.p):
                free(self.regressions[j].terms)
        free(self.regressions)
        free(self.unit)
        free(self.active)
        free(self.block)

    cdef inline double _limit(self, int j, int k) noexcept nogil:
        """The penalty on cell (j, k), which is infinite for a forbidden edge."""
        return self.penalty[j * self.stride, k * self.stride]

    cdef int _start_from(self, const double[:, ::1] K) except -1:
        """Set each column's regression to the one that K implies: ``-K_jk / K_jj``."""
        cdef int j, a, k
        for j in range(self.p):
            self.size = support_of(&K[j, 0], self.p, self.active)
            for a in range(self.size):
                k = self.active[a]
                self.x[a] = -K[j, k] / K[j, j]
                if k == j or K[j, j] == 0 or self._limit(j, k) == INFINITY:
                    self.x[a] = 0
            self._keep(j)
        return 0

    cdef int _keep(self, int j) except -1 nogil:
        """Store the active set's non-zero coefficients as column j's regression."""
        cdef Regression* regression = &self.regressions[j]
        cdef void* grown
        cdef int a
        if self.size > regression.capacity:
            grown = realloc(regression.terms, (self.size + SPARE_TERMS) * sizeof(Term))
            if grown == NULL:
                raise MemoryError
            regression.terms = <Term*>grown
            regression.capacity = self.size + SPARE_TERMS
        regression.size = 0
        for a in range(self.size):
            if self.x[a] != 0:
                regression.terms[regression.size] = Term(self.x[a], self.active[a])
                regression.size += 1
        return 0

    def widen(self):
        """Go on in double precision, from a ``W`` whose diagonal was not raised."""
        self.W = self.W.astype(np.float64)
        self.square = _square(self.W)
        np.fill_diagonal(self.W, self.diagonal)

    def sweep(self, double tol, double overshoot=0):
        """Update each column, to ``tol``; return the largest change, as a correlation.

        It is infinite if ``W`` has proved not to be positive definite. Each column goes
        past its optimum by the share ``overshoot`` of its step, as far as its bounds let it.
        """
        cdef double change = 0
        cdef int batch = BATCH if self.p > CACHED_SIZE else 1
        cdef int j
        self.least_variance = INFINITY
        self.is_raised = False
        self.first = 0
        with nogil:
            for j in range(self.p):
                change = max(change, self._update(j, tol, overshoot))
                if change == INFINITY:
                    break
                if j + 1 - self.first == batch or j + 1 == self.p:
                    self._end_batch(j + 1)
                allow_interrupt(&self.work)
        return change

    cdef inline void _end_batch(self, int j) noexcept nogil:
        """Copy the rows of this batch before j into their columns."""
        mirror_rows(&self.square, self.first, j, 0, self.first)
        mirror_rows(&self.square, self.first, j, j, self.p)
        self.first = j

    cdef inline void _refresh(self, int k, int j) noexcept nogil:
        """Bring row k up to date with the rows of this batch before j."""
        if self.first < j and not self.first <= k < j:
            mirror_rows(&self.square, self.first, j, k, k + 1)

    cdef double _update(self, int j, double tol, double overshoot) except -1 nogil:
        """Replace row j of W; return its largest change, or infinity on failure."""
        cdef double explained = 0
        cdef double current = cell_at(&self.square, j, j)
        cdef double residual, variance, change
        cdef int a, n_fresh
        self.size = self.regressions[j].size
        for a in range(self.size):
            self.x[a] = self.regressions[j].terms[a].value
            self.active[a] = self.regressions[j].terms[a].column
        self._refresh(j, j)
        if self.size > LONG_REGRESSION:
            # Cells that other columns took to their bound will mostly join. Admitting
            # them now spares a second round.
            read_row(&self.square, j, self.column)
            self._admit(j, -tol)
        n_fresh = 0  # the active rows that are up to date
        while True:
            for a in range(n_fresh, self.size):
                self._refresh(self.active[a], j)
            if self._regress(j, tol) < 0:
                return INFINITY
            n_fresh = self.size
            if not self._admit(j, tol):
                break
        self._keep(j)

        # W stays definite as long as its diagonal exceeds the explained variance, x'Wx.
        for a in range(self.size):
            explained += self.x[a] * self.column[self.active[a]]
        if not explained < current:
            return INFINITY
        residual = current - explained
        variance = max(self.diagonal[j], explained + KEPT_VARIANCE * residual)
        variance = min(variance, current)
        self.is_raised |= variance > self.diagonal[j]
        self.least_variance = min(self.least_variance, 1 - explained / variance)

        if overshoot:
            read_row(&self.square, j, self.excess)
            overrelax(
                self.excess, overshoot, &self.S[j, 0], &self.penalty[j * self.stride, 0],
                self.stride, self.column, self.p,
            )
        self.column[j] = variance
        change = overwrite(&self.square, j, self.column, self.unit)
        mirror_rows(&self.square, j, j + 1, self.first, j)
        return self.unit[j] * change

    cdef int _make_room(self) except -1 nogil:
        """Allocate a block of W, followed by the lasso's work space."""
        self.capacity = min(2 * self.size, self.p)
        cdef size_t n_cells = <size_t>self.capacity * (2 * self.capacity + 2)
        free(self.block)
        self.block = <double*>malloc(n_cells * sizeof(double))
        if self.block == NULL:
            self.capacity = 0
            raise MemoryError
        return 0

    cdef int _regress(self, int j, double tol) except -2 nogil:
        """Solve column j's lasso on the active set, and predict the whole column.

        Return the number of passes, or -1 if W is indefinite.
        """
        cdef int size = self.size
        cdef int a, k, passes
        if size > self.capacity:
            self._make_room()
        for a in range(size):
            k = self.active[a]
            self.limits[a] = self._limit(j, k)
            self.slope[a] = -self.S[j, k]
        gather_block(&self.square, self.active, self.x, size, self.block, self.slope)
        passes = solve_lasso(
            self.block, size, self.limits, self.x, self.slope,
            tol / self.unit[j], self.block + <size_t>size * size,
        )
        combine_heads(&self.square, self.p, self.active, self.x, size, self.column)
        self.work += <double>size * (self.p + passes * size) + 4 * self.p
        return passes

    cdef bint _admit(self, int j, double least) noexcept nogil:
        """Activate the worst of the cells that break their bound; return whether any do.

        They must do so by more than ``least``, as a correlation.
        """
        cdef double bar = least / self.unit[j]
        cdef int before = self.size
        cdef int a, count
        self.column[j] = self.S[j, j]  # the diagonal has no bound to break
        cdef double worst = excesses(
            self.column, &self.S[j, 0], &self.penalty[j * self.stride, 0], self.stride,
            self.unit, self.excess, self.p,
        )
        if worst <= bar:
            return False
        worst = 0
        self.excess[j] = -INFINITY
        for a in range(before):
            self.excess[self.active[a]] = -INFINITY

        # List the candidates after the active cells.
        count = before + positions_above(self.excess, self.p, bar, self.active + before)
        for a in range(before, count):
            worst = max(worst, self.excess[self.active[a]])
        while count - before > before + LEAST_ADMITTED and worst - bar > TIED * worst > 0:
            bar += (worst - bar) * BAR_STEP
            count = self._drop_candidates(count, bar)
        for a in range(before, count):
            self.x[a] = 0
        self.size = count
        return count > before

    cdef inline int _drop_candidates(self, int count, double bar) noexcept nogil:
        """Keep those of ``active[size:count]`` above the bar; return the new count."""
        cdef int kept = self.size
        cdef int a
        for a in range(self.size, count):
            if self.excess[self.active[a]] > bar:
                self.active[kept] = self.active[a]
                kept += 1
        return kept

    def precision(self):
        """Return the symmetric matrix that the regressions imply, with exact zeros."""
        result = np.zeros((self.p, self.p))
        cdef double[:, ::1] K = result
        cdef const Term* terms
        cdef double explained
        cdef int j, k, a
        with nogil:
            # K_jj is 1 / residual variance, and K_jk = -x_k K_jj.
            for j in range(self.p):
                terms = self.regressions[j].terms
                explained = 0
                for a in range(self.regressions[j].size):
                    explained += terms[a].value * cell_at(&self.square, j, terms[a].column)
                K[j, j] = 1 / (cell_at(&self.square, j, j) - explained)
                for a in range(self.regressions[j].size):
                    K[j, terms[a].column] = -terms[a].value * K[j, j]
            # An edge needs both of its regressions, and gets their mean.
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
        """Return K's KKT residual, in S's units and as a correlation; C is inv(K).

        At the optimum, ``C - S`` is ``penalty sign(K)`` on the edges, and within the
        penalty elsewhere.
        """
        cdef double worst = 0
        cdef double relative = 0
        cdef double[::1] ones = np.ones(self.p)
        cdef const double* penalty
        cdef double gap
        cdef int j, k, a
        with nogil:
            for j in range(self.p):
                # An edge breaks its equality by at least as much as it does this bound.
                penalty = &self.penalty[j * self.stride, 0]
                gap = excesses(
                    &C[j, 0], &self.S[j, 0], penalty, self.stride, &ones[0], self.excess, j
                )
                worst = max(worst, gap)
                if gap > 0:
                    gap = excesses(
                        &C[j, 0], &self.S[j, 0], penalty, self.stride, self.unit,
                        self.excess, j,
                    )
                    relative = max(relative, gap * self.unit[j])
                for a in range(support_of(&K[j, 0], j + 1, self.active)):
                    k = self.active[a]
                    if k == j:
                        gap = fabs(C[j, j] - self.diagonal[j])
                    else:
                        gap = C[j, k] - self.S[j, k]
                        gap = fabs(gap - copysign(self._limit(j, k), K[j, k]))
                    worst = max(worst, gap)
                    relative = max(relative, gap * self.unit[j] * self.unit[k])
        return worst, relative
