"""One node's l1-penalised logistic regression on the others, by proximal Newton."""

import numpy as np

from libc.math cimport INFINITY, copysign, fabs, log, sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int32_t, uint8_t
from libc.stdlib cimport free, malloc
from scipy.linalg.cython_blas cimport dsyrk

from .lasso cimport inverse_form, solve_lasso
from .signals cimport allow_interrupt


cdef extern from "nodewise.h" nogil:
    double column_dot(const int8_t* x, const double* values, ptrdiff_t n)
    void add_column(const int8_t* x, double factor, double* sums, ptrdiff_t n)
    void scale_column(
        const int8_t* x, double centre, const double* factors, double* out, ptrdiff_t n
    )
    double logistic_terms(
        const double* z, const int8_t* y, const double* weights, double* slope,
        double* curvature, ptrdiff_t n,
    )

cdef enum:
    ROWS = 256  # in one block of the Hessian's product, which then stays in the cache
    MAX_STEPS = 200  # far more than Newton's method needs where there is an optimum
    # An old Hessian serves for as long as each step cuts the violation this many times.
    LEAST_PROGRESS = 5
    # Each step's lasso is solved this many times more finely than the violation, so
    # that its error does not slow Newton's method.
    INNER_ACCURACY = 300

# A column whose gradient equals its penalty but for rounding stays out.
cdef double ADMISSION_MARGIN = 1 + 1e-9
# Duplicate columns would make the Hessian singular, so its diagonal is raised by a
# factor and by a constant. The optimum does not move.
cdef double DIAGONAL_FACTOR = 1 + 1e-7
cdef double DIAGONAL_FLOOR = 1e-14
# The line search takes a rise this small for rounding, and gives up at this length.
cdef double OBJECTIVE_ROUNDING = 1e-14
cdef double SHORTEST_STEP = 1e-6


cdef class Regression:
    """Work space for the regressions of one table; use one a thread.

    ``columns`` is the transposed table with a last row of ones, for the intercept.
    ``weights`` sum to 1. A coefficient's penalty is ``alpha * factors[j]``.
    """

    cdef const int8_t[:, ::1] columns
    cdef const double[::1] weights, means, factors
    cdef const uint8_t[::1] allowed
    cdef Py_ssize_t n, p
    cdef int node
    cdef double tol, loss, work
    cdef double[::1] beta, gradient       # by column; the intercept is last
    cdef double[::1] z, slope, curvature  # by row: log-odds, and the loss's derivatives
    # The working set: the columns that may be non-zero, after the intercept.
    cdef int32_t[::1] members
    cdef uint8_t[::1] is_member
    cdef int size
    cdef double[:, ::1] by_member  # work space
    cdef double* hessian           # of the working set, followed by scratch space
    cdef int capacity              # the largest working set that it has room for
    cdef readonly bint converged

    def __init__(self, columns, weights, means, factors, double tol):
        self.columns = columns
        self.weights = weights
        self.tol = tol
        self.p = columns.shape[0] - 1
        self.n = columns.shape[1]
        # Centred columns are nearly orthogonal to the intercept.
        self.means = np.append(means, 0.0)
        self.factors = np.append(factors, 0.0)
        self.beta, self.gradient = np.zeros((2, self.p + 1))
        self.z, self.slope, self.curvature = np.empty((3, self.n))
        self.by_member = np.empty((4, self.p + 1))
        self.members = np.empty(self.p + 1, dtype=np.int32)
        self.is_member = np.zeros(self.p + 1, dtype=np.uint8)

    def __dealloc__(self):
        free(self.hessian)

    def start(self, int node, const uint8_t[::1] allowed, const double[::1] beta=None):
        """Begin a node from ``beta`` or from no slopes; return its largest useful alpha.

        The last of the coefficients is the intercept for centred columns.
        """
        cdef Py_ssize_t j
        cdef double largest = 0
        self.node = node
        self.allowed = allowed
        self.converged = True
        self.beta[:] = 0
        self.beta[self.p] = log(self.means[node] / (1 - self.means[node]))
        if beta is not None:
            self.beta[:] = beta
        with nogil:
            self._choose_members(INFINITY)
            self._evaluate()
            self._all_gradients()
            for j in range(self.p):
                if allowed[j]:
                    largest = max(largest, fabs(self.gradient[j]) / self.factors[j])
        return largest

    def solve(self, double alpha):
        """Move to the optimum at ``alpha``; return the log-loss and support size."""
        cdef int n_slopes = 0
        cdef int a
        with nogil:
            self._choose_members(alpha)
            while True:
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
            if (
                self.allowed[j]
                and not self.is_member[j]
                and fabs(self.gradient[j]) > alpha * self.factors[j]
            ):
                self.members[self.size] = j
                self.is_member[j] = True
                self.size += 1
        return self.size > before

    cdef void _evaluate(self) noexcept nogil:
        """Set the loss, its derivatives by row, and the members' gradients."""
        cdef int a, j
        cdef double intercept = self.beta[self.p]
        cdef Py_ssize_t r
        for a in range(1, self.size):
            intercept -= self.beta[self.members[a]] * self.means[self.members[a]]
        for r in range(self.n):
            self.z[r] = intercept
        for a in range(1, self.size):
            j = self.members[a]
            if self.beta[j] != 0:
                add_column(&self.columns[j, 0], self.beta[j], &self.z[0], self.n)
        self.loss = logistic_terms(
            &self.z[0], &self.columns[self.node, 0], &self.weights[0], &self.slope[0],
            &self.curvature[0], self.n,
        )
        for a in range(self.size):
            self._set_gradient(self.members[a])

    cdef inline void _set_gradient(self, Py_ssize_t j) noexcept nogil:
        """Set centred column j's gradient. The intercept's must be set first."""
        cdef double total = column_dot(&self.columns[j, 0], &self.slope[0], self.n)
        self.gradient[j] = total - self.means[j] * self.gradient[self.p]

    cdef void _all_gradients(self) noexcept nogil:
        """Add the gradients of the columns outside the working set."""
        cdef Py_ssize_t j
        for j in range(self.p):
            if self.allowed[j] and not self.is_member[j]:
                self._set_gradient(j)

    cdef int _make_room(self) except -1 nogil:
        """Allocate a Hessian, and scratch for a lasso or for one block of rows."""
        self.capacity = 2 * self.size  # so that a growing set seldom needs another
        cdef size_t n_cells = <size_t>self.capacity * (2 * self.capacity + ROWS)
        free(self.hessian)
        self.hessian = <double*>malloc(n_cells * sizeof(double))
        if self.hessian == NULL:
            self.capacity = 0
            raise MemoryError
        return 0

    cdef int _set_hessian(self) except -1 nogil:
        """Set ``H = D'D``, for D the centred members times the root of the curvature."""
        cdef int size = self.size
        cdef int a, b, j, n_rows, r
        cdef double root[ROWS]
        cdef double one = 1
        cdef double keep
        cdef Py_ssize_t block, first
        if size > self.capacity:
            self._make_room()
        cdef double* design = self._scratch()
        for block in range((self.n + ROWS - 1) // ROWS):
            first = block * ROWS
            n_rows = min(<Py_ssize_t>ROWS, self.n - first)
            keep = block > 0  # the first block overwrites, and the others add
            for r in range(n_rows):
                root[r] = sqrt(self.curvature[first + r])
            for a in range(size):
                j = self.members[a]
                scale_column(
                    &self.columns[j, first], self.means[j], root,
                    design + <size_t>a * n_rows, n_rows,
                )
            dsyrk(
                "U", "T", &size, &n_rows, &one, design, &n_rows, &keep, self.hessian, &size
            )
        for a in range(size):
            self.hessian[<size_t>a * size + a] *= DIAGONAL_FACTOR
            self.hessian[<size_t>a * size + a] += DIAGONAL_FLOOR
            for b in range(a):
                self.hessian[<size_t>b * size + a] = self.hessian[<size_t>a * size + b]
        self.work += <double>self.n * size * size / 4
        return allow_interrupt(&self.work)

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
