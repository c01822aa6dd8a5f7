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
    double column_dot(const int8_t*, const double*, ptrdiff_t)
    void add_column(const int8_t*, double, double*, ptrdiff_t)
    void scale_column(const int8_t*, double, const double*, double*, ptrdiff_t)
    double logistic_terms(
        const double*, const int8_t*, const double*, double*, double*, ptrdiff_t
    )

cdef enum:
    ROWS = 256  # in one block of the Hessian's product
    MAX_STEPS = 200


cdef class Regression:
    """Work space for the regressions of one table; use one a thread.

    ``columns`` is the transposed table with a last row of ones, for the intercept.
    ``weights`` sum to 1. A coefficient's penalty is ``alpha * factors[j]``.
    """

    cdef const int8_t[:, ::1] columns
    cdef const double[::1] weights, means, factors
    cdef const uint8_t[::1] allowed
    cdef Py_ssize_t n, p
    cdef int node, size, capacity
    cdef double tol, loss, work
    cdef double[::1] beta, gradient, z, slope, curvature
    cdef double[:, ::1] small
    cdef int32_t[::1] members  # the working set; the intercept is first
    cdef uint8_t[::1] is_member
    cdef double* hessian
    cdef readonly bint converged

    def __init__(self, columns, weights, means, factors, double tol):
        self.columns, self.weights, self.tol = columns, weights, tol
        self.p, self.n = columns.shape[0] - 1, columns.shape[1]
        # Centred columns are nearly orthogonal to the intercept.
        self.means, self.factors = np.append(means, 0.0), np.append(factors, 0.0)
        self.beta, self.gradient = np.zeros((2, self.p + 1))
        self.z, self.slope, self.curvature = np.empty((3, self.n))
        self.small = np.empty((4, self.p + 1))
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
        self.node, self.allowed, self.converged = node, allowed, True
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
        cdef int a, n_slopes = 0
        with nogil:
            self._choose_members(alpha)
            while True:
                self._fit_members(alpha)
                self._all_gradients()
                if not self._admit(alpha * (1 + 1e-9) + self.tol):
                    break
            for a in range(1, self.size):
                n_slopes += self.beta[self.members[a]] != 0
        return self.loss, n_slopes

    def shrinkage(self):
        """Return the loss that a Newton step without the penalty would save."""
        cdef int a
        for a in range(self.size):
            self.small[0, a] = self.gradient[self.members[a]]
        return inverse_form(self.hessian, self.size, &self.small[0, 0], self._scratch()) / 2

    @property
    def coefficients(self):
        return np.array(self.beta)

    cdef double* _scratch(self) noexcept nogil:
        return self.hessian + <size_t>self.capacity * self.capacity

    cdef void _choose_members(self, double alpha) noexcept nogil:
        cdef Py_ssize_t j
        self.members[0], self.size = self.p, 1
        for j in range(self.p):
            self.is_member[j] = self.beta[j] != 0
            if self.is_member[j]:
                self.members[self.size] = j
                self.size += 1
        self._admit(alpha * (1 + 1e-9))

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
                self.members[self.size], self.is_member[j] = j, True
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
        cdef double total = column_dot(&self.columns[j, 0], &self.slope[0], self.n)
        self.gradient[j] = total - self.means[j] * self.gradient[self.p]

    cdef void _all_gradients(self) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.p):
            if self.allowed[j] and not self.is_member[j]:
                self._set_gradient(j)

    cdef int _set_hessian(self) except -1 nogil:
        cdef int size = self.size, a, b, n_rows, r
        cdef double root[ROWS]
        cdef double one = 1, keep
        cdef Py_ssize_t block, first
        if size > self.capacity:
            self.capacity = 2 * size
            free(self.hessian)
            self.hessian = <double*>malloc(
                <size_t>self.capacity * (2 * self.capacity + ROWS) * sizeof(double)
            )
            if self.hessian == NULL:
                self.capacity = 0
                raise MemoryError
        cdef double* design = self._scratch()
        for block in range((self.n + ROWS - 1) // ROWS):
            first = block * ROWS
            n_rows, keep = min(<Py_ssize_t>ROWS, self.n - first), block > 0
            for r in range(n_rows):
                root[r] = sqrt(self.curvature[first + r])
            for a in range(size):
                scale_column(
                    &self.columns[self.members[a], first], self.means[self.members[a]],
                    root, design + <size_t>a * n_rows, n_rows,
                )
            dsyrk(
                "U", "T", &size, &n_rows, &one, design, &n_rows, &keep, self.hessian, &size
            )
        for a in range(size):
            # Duplicate columns would make it singular. The optimum does not move.
            self.hessian[<size_t>a * size + a] *= 1 + 1e-7
            self.hessian[<size_t>a * size + a] += 1e-14
            for b in range(a):
                self.hessian[<size_t>b * size + a] = self.hessian[<size_t>a * size + b]
        self.work += <double>self.n * size * size / 4
        return allow_interrupt(&self.work)

    cdef double _objective(self, double alpha) noexcept nogil:
        cdef double total = self.loss
        cdef int a, j
        for a in range(1, self.size):
            j = self.members[a]
            total += alpha * self.factors[j] * fabs(self.beta[j])
        return total

    cdef double _violation(self, double alpha) noexcept nogil:
        cdef double worst = 0, penalty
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
        cdef double* x = &self.small[0, 0]
        cdef double* slope = &self.small[1, 0]
        cdef double* penalty = &self.small[2, 0]
        cdef double* origin = &self.small[3, 0]
        cdef double violation, previous = 0, before, length
        cdef int a, j, _
        for _ in range(MAX_STEPS):
            violation = self._violation(alpha)
            # An old Hessian serves for as long as it converges quickly.
            if violation > previous / 5 or previous == 0:
                self._set_hessian()
            if violation <= self.tol:
                return 0
            previous, before = violation, self._objective(alpha)
            for a in range(self.size):
                j = self.members[a]
                origin[a] = x[a] = self.beta[j]
                slope[a], penalty[a] = self.gradient[j], alpha * self.factors[j]
            solve_lasso(
                self.hessian, self.size, penalty, x, slope, violation / 300, self._scratch()
            )
            length = 1
            while True:
                for a in range(self.size):
                    self.beta[self.members[a]] = (1 - length) * origin[a] + length * x[a]
                self._evaluate()
                if self._objective(alpha) <= before + 1e-14 or length < 1e-6:
                    break
                length /= 2
        self.converged = False
        return 0
