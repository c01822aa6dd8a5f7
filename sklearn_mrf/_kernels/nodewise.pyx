"""Logistic regressions of 0/1 columns on one another.

`Regression` is one node's, l1-penalised, by proximal Newton.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, copysign, fabs, log, sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport ddot, dsyrk
from scipy.linalg.cython_lapack cimport dpotrf, dpotri

from .lasso cimport combine_rows, inverse_form, solve_lasso
from .signals cimport allow_interrupt

include "nodewise_cases.pxi"
include "nodewise_conditionals.pxi"
include "nodewise_blocks.pxi"

cdef enum:
    MAX_STEPS = 200  # far more than Newton's method needs where there is an optimum
    # An old Hessian serves for as long as each step cuts the violation this many times.
    LEAST_PROGRESS = 5
    # Each step's lasso is solved this many times more finely than the violation, so
    # that its error does not slow Newton's method.
    INNER_ACCURACY = 300
    # Rows are merged if they leave at most one case for this many.
    ROWS_A_CASE = 2
    # Summing each column by group costs about this many passes over the table,
    PASSES_A_TALLY = 3
    # and is of use if the groups have this many rows each.
    ROWS_A_TALLY = 32
    PASS_WORDS = 32  # of rows whose slopes stay in the cache while each column is summed

# A column whose gradient equals its penalty but for rounding stays out.
cdef double ADMISSION_MARGIN = 1 + 1e-9
# Duplicate columns would make the Hessian singular, so its diagonal is raised by a
# factor and by a constant. The optimum does not move.
cdef double DIAGONAL_FACTOR = 1 + 1e-7
cdef double DIAGONAL_FLOOR = 1e-14
# The line search takes a rise this small for rounding, and gives up at this length.
cdef double OBJECTIVE_ROUNDING = 1e-14
cdef double SHORTEST_STEP = 1e-6


cdef inline void* resized(void* old, size_t n_words) except NULL nogil:
    """Return memory for this many doubles, in place of the old."""
    cdef void* fresh = realloc(old, (n_words + 1) * sizeof(double))
    if fresh == NULL:
        with gil:
            raise MemoryError
    return fresh


cdef class Regression:
    """The regression of one column on some candidates.

    ``bits`` has a string for each column and a last one of ones. ``columns`` lists the
    strings of the candidates, of that constant and of the response, and ``means`` has
    their means. ``weights`` sum to 1, and are padded with zeros to whole words. A rare
    column j also lists its ones, as ``ones[starts[j]:starts[j + 1]]``. A candidate's
    penalty is ``alpha * factors[k]``.
    """

    cdef const uint64_t[:, ::1] bits
    cdef const double[::1] weights, means, factors
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] ones, columns
    cdef Py_ssize_t n, p  # the numbers of rows and of candidates
    cdef int node         # the response's place in the columns
    cdef double tol, loss, work
    cdef double[::1] beta, gradient    # by column; the intercept is last
    cdef double[::1] slope, curvature  # by case: the loss's derivatives
    cdef double[::1] residuals         # by group: the slope for a unit of weight
    cdef double[::1] row_slope
    # The working set: the columns that may be non-zero, after the intercept.
    cdef int32_t[::1] members
    cdef uint8_t[::1] is_member
    cdef int size
    cdef double[:, ::1] by_member  # work space
    cdef double* hessian           # of the working set, followed by scratch space
    cdef int capacity              # the largest working set that it has room for
    # Rows that agree on the node and on all that have been members make one case.
    cdef Cases cases
    cdef Groups groups
    cdef int32_t[::1] parted       # their strings
    cdef int32_t[::1] place        # of each column among them, or -1
    cdef int n_parted
    cdef uint64_t* merged          # their values, by group
    cdef double* tallies           # the weight of each column's ones in each group
    cdef int n_passes              # over the table, since the groups last changed
    cdef readonly bint converged

    def __init__(
        self, bits, weights, Py_ssize_t n_rows, starts, ones, columns, means, factors,
        double tol,
    ):
        self.bits = bits
        self.weights = weights
        self.starts = starts
        self.ones = ones
        self.tol = tol
        self.columns = columns
        self.p = len(factors)
        self.node = self.p + 1
        self.n = n_rows
        # Centred columns are nearly orthogonal to the intercept.
        self.means = np.concatenate([means[:self.p], [0.0], means[self.node:]])
        self.factors = np.append(factors, 0.0)
        self.beta, self.gradient = np.zeros((2, self.p + 1))
        self.slope, self.curvature = np.empty((2, len(weights)))
        self.residuals, self.row_slope = np.empty((2, len(weights)))
        self.by_member = np.empty((6, self.p + 1))
        self.members, self.parted, self.place = np.empty((3, self.p + 2), dtype=np.int32)
        self.is_member = np.zeros(self.p + 1, dtype=np.uint8)
        self.groups = Groups(bits, weights, n_rows, n_rows // ROWS_A_CASE)
        self.cases.terms = <const uint64_t**>resized(self.cases.terms, self.p + 1)

    def __dealloc__(self):
        free(self.hessian)
        free(self.merged)
        free(self.tallies)
        free(self.cases.terms)

    def start(self, const double[::1] beta=None):
        """Begin from ``beta`` or from no slopes; return the largest useful alpha.

        The last of the coefficients is the intercept for centred columns.
        """
        cdef Py_ssize_t j
        cdef double largest = 0
        self.converged = True
        self.beta[:] = 0
        self.beta[self.p] = log(self.means[self.node] / (1 - self.means[self.node]))
        if beta is not None:
            self.beta[:] = beta
        self.place[:] = -1
        self.n_parted = 0
        with nogil:
            self.groups.restart()
            self._choose_members(INFINITY)
            self._set_cases()
            self._all_gradients()
            for j in range(self.p):
                largest = max(largest, fabs(self.gradient[j]) / self.factors[j])
        return largest

    def solve(self, double alpha):
        """Move to the optimum at ``alpha``; return the log-loss and support size."""
        cdef int n_slopes = 0
        cdef int a
        with nogil:
            self._choose_members(alpha)
            while True:
                self._set_cases()
                self._fit_members(alpha)
                self._all_gradients()
                if not self._admit(alpha * ADMISSION_MARGIN + self.tol):
                    break
            for a in range(1, self.size):
                n_slopes += self.beta[self.members[a]] != 0
        return self.loss, n_slopes

    def shrinkage(self):
        """Return the loss that a Newton step without the penalty would save.

        That is ``g' inv(H) g / 2``, on the working set.
        """
        cdef double* gradient = &self.by_member[0, 0]
        cdef int a
        for a in range(self.size):
            gradient[a] = self.gradient[self.members[a]]
        return inverse_form(self.hessian, self.size, gradient, self._scratch()) / 2

    @property
    def coefficients(self):
        """A copy of the slopes, then the intercept for centred columns."""
        return np.array(self.beta)

    cdef double* _scratch(self) noexcept nogil:
        return self.hessian + <size_t>self.capacity * self.capacity

    cdef void _choose_members(self, double alpha) noexcept nogil:
        """Restart the working set from the support, and the columns that would enter."""
        cdef Py_ssize_t j
        self.members[0] = self.p
        self.size = 1
        for j in range(self.p):
            self.is_member[j] = self.beta[j] != 0
            if self.is_member[j]:
                self.members[self.size] = j
                self.size += 1
        self._admit(alpha * ADMISSION_MARGIN)

    cdef bint _admit(self, double alpha) noexcept nogil:
        """Add the columns whose gradient exceeds the penalty; return whether any did."""
        cdef Py_ssize_t j
        cdef int before = self.size
        for j in range(self.p):
            if not self.is_member[j] and fabs(self.gradient[j]) > alpha * self.factors[j]:
                self.members[self.size] = j
                self.is_member[j] = True
                self.size += 1
        return self.size > before

    cdef int _set_cases(self) except -1 nogil:
        """Give the working set its strings, and part the rows by any new member."""
        cdef int before = self.n_parted
        cdef int a
        self._mark(self.node)
        for a in range(self.size):
            self._mark(self.members[a])
        cdef bint has_changed = self.n_parted > before and self.groups.count > 0
        if has_changed:
            self.groups.split(&self.parted[before], self.n_parted - before)
            self._merge()
        for a in range(self.size):
            self.cases.terms[a] = self._string(self.members[a])
        self.cases.size = self.size
        self.cases.response = self._string(self.node)
        if has_changed:
            self._evaluate()
        return 0

    cdef inline void _mark(self, int column) noexcept nogil:
        if self.place[column] < 0:
            self.place[column] = self.n_parted
            self.parted[self.n_parted] = self.columns[column]
            self.n_parted += 1

    cdef int _merge(self) except -1 nogil:
        """Make the groups the cases, or the rows if the groups are too many."""
        cdef Py_ssize_t n_words = words_for(self.groups.count)
        cdef int k
        self.merged = <uint64_t*>resized(self.merged, self.n_parted * n_words)
        for k in range(self.n_parted):
            self.groups.gather(self.parted[k], self.merged + k * n_words)
        self.cases.n = self.groups.count or self.n
        self.cases.weights = &self.weights[0]
        if self.groups.count:
            self.cases.weights = &self.groups.weights[0]
        self.n_passes = 0
        return 0

    cdef inline const uint64_t* _string(self, int column) noexcept nogil:
        if self.groups.count:
            return self.merged + self.place[column] * words_for(self.groups.count)
        return &self.bits[self.columns[column], 0]

    cdef void _evaluate(self) noexcept nogil:
        """Set the loss, its derivatives by case, and the members' gradients."""
        cdef double* beta = &self.by_member[4, 0]
        cdef double* sums = &self.by_member[5, 0]
        cdef int a, j
        for a in range(self.size):
            j = self.members[a]
            beta[a] = self.beta[j]
            beta[0] -= self.beta[j] * self.means[j]
        self.loss = evaluate(&self.cases, beta, sums, &self.slope[0], &self.curvature[0])
        for a in range(self.size):
            j = self.members[a]
            self.gradient[j] = sums[a] - self.means[j] * sums[0]

    cdef int _all_gradients(self) except -1 nogil:
        """Add the gradients of the columns outside the working set.

        Where the groups last for some penalties, tallies replace passes over the table.
        """
        cdef int count = self.groups.count
        cdef bint has_few_groups = 0 < count <= self.n // ROWS_A_TALLY
        cdef int one = 1
        cdef Py_ssize_t g, j
        for j in range(self.p):
            if not self.is_member[j]:
                self.gradient[j] = -self.means[j] * self.gradient[self.p]
        for g in range(count):
            self.residuals[g] = self.slope[g] / max(self.groups.weights[g], DBL_MIN)
        self.n_passes += 1
        if not has_few_groups or self.n_passes <= PASSES_A_TALLY:
            return self._add_sums(self._slope_by_row())
        if self.n_passes == PASSES_A_TALLY + 1:
            self._tally()
        for j in range(self.p):
            if not self.is_member[j]:
                self.gradient[j] += ddot(
                    &count, self.tallies + j * count, &one, &self.residuals[0], &one
                )
        return 0

    cdef const double* _slope_by_row(self) noexcept nogil:
        if not self.groups.count:
            return &self.slope[0]
        cdef double* slope = &self.row_slope[0]
        cdef const double* weights = &self.weights[0]
        cdef const int32_t* group = &self.groups.group[0]
        cdef double* residuals = &self.residuals[0]
        cdef Py_ssize_t r
        for r in range(self.weights.shape[0]):
            slope[r] = weights[r] * residuals[group[r]]
        return slope

    cdef int _add_sums(self, const double* slope) except -1 nogil:
        """Add to each outside column's gradient the slopes of the rows where it is on."""
        cdef Py_ssize_t word = 0
        cdef Py_ssize_t j, column, n_words, n_ones
        for j in range(self.p):
            column = self.columns[j]
            n_ones = self.starts[column + 1] - self.starts[column]
            if n_ones and not self.is_member[j]:
                self.gradient[j] += sum_at(&self.ones[self.starts[column]], n_ones, slope)
        while word < self.bits.shape[1]:
            n_words = min(<Py_ssize_t>PASS_WORDS, self.bits.shape[1] - word)
            for j in range(self.p):
                column = self.columns[j]
                if self.starts[column + 1] == self.starts[column] and not self.is_member[j]:
                    self.gradient[j] += bits_dot(
                        &self.bits[column, word], slope + word * WORD_BITS, n_words
                    )
            word += n_words
        self.work += <double>self.n * self.p
        return allow_interrupt(&self.work)

    cdef int _tally(self) except -1 nogil:
        cdef Py_ssize_t count = self.groups.count
        cdef Py_ssize_t j
        self.tallies = <double*>resized(self.tallies, self.p * count)
        memset(self.tallies, 0, self.p * count * sizeof(double))
        for j in range(self.p):
            sum_by_group(
                &self.bits[self.columns[j], 0], self.bits.shape[1], &self.groups.group[0],
                &self.weights[0], self.tallies + j * count,
            )
        return 0

    cdef int _set_hessian(self) except -1 nogil:
        cdef double* centres = &self.by_member[4, 0]
        cdef size_t room = 2 * self.size  # so that a growing set seldom needs more
        cdef int a
        if self.size > self.capacity:
            # The scratch space serves a lasso, or one strip of rows.
            self.hessian = <double*>resized(self.hessian, room * (2 * room + STRIP))
            self.capacity = room
        for a in range(self.size):
            centres[a] = self.means[self.members[a]]
        return set_hessian(
            &self.cases, centres, &self.curvature[0], self.hessian, self._scratch()
        )

    cdef double _objective(self, double alpha) noexcept nogil:
        """Return the loss plus the penalty."""
        cdef double total = self.loss
        cdef int a, j
        for a in range(1, self.size):
            j = self.members[a]
            total += alpha * self.factors[j] * fabs(self.beta[j])
        return total

    cdef double _violation(self, double alpha) noexcept nogil:
        """Return the members' largest departure from the KKT conditions."""
        cdef double worst = 0
        cdef double penalty
        cdef int a, j
        for a in range(self.size):
            j = self.members[a]
            penalty = alpha * self.factors[j]
            if self.beta[j] == 0:
                worst = max(worst, fabs(self.gradient[j]) - penalty)
            else:
                worst = max(worst, fabs(self.gradient[j] + copysign(penalty, self.beta[j])))
        return worst

    cdef int _fit_members(self, double alpha) except -1 nogil:
        """Minimise over the working set: each step is a lasso on the loss's quadratic."""
        cdef double* target = &self.by_member[0, 0]
        cdef double* slope = &self.by_member[1, 0]
        cdef double* penalty = &self.by_member[2, 0]
        cdef double* origin = &self.by_member[3, 0]
        cdef double previous = 0
        cdef double violation
        cdef int a, j, _
        for _ in range(MAX_STEPS):
            violation = self._violation(alpha)
            if violation > previous / <double>LEAST_PROGRESS or previous == 0:
                self._set_hessian()
            if violation <= self.tol:
                return 0
            previous = violation
            for a in range(self.size):
                j = self.members[a]
                origin[a] = self.beta[j]
                target[a] = self.beta[j]
                slope[a] = self.gradient[j]
                penalty[a] = alpha * self.factors[j]
            solve_lasso(
                self.hessian, self.size, penalty, target, slope,
                violation / <double>INNER_ACCURACY, self._scratch(),
            )
            self._search_line(origin, target, alpha)
        self.converged = False
        return 0

    cdef void _search_line(
        self, const double* origin, const double* target, double alpha
    ) noexcept nogil:
        """Move towards the target, halving the step until the objective does not rise."""
        cdef double highest = self._objective(alpha) + OBJECTIVE_ROUNDING
        cdef double length = 1
        cdef int a
        while True:
            for a in range(self.size):
                self.beta[self.members[a]] = (1 - length) * origin[a] + length * target[a]
            self._evaluate()
            if self._objective(alpha) <= highest or length < SHORTEST_STEP:
                return
            length /= 2
