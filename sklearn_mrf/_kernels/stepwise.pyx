"""Logistic regression on the distinct patterns of a few columns, for the graph search."""

import numpy as np

from libc.math cimport INFINITY
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int64_t
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport ddot, dgemm, dgemv
from scipy.linalg.cython_lapack cimport dposv

from .signals cimport allow_interrupt


cdef extern from "stepwise.h" nogil:
    void append_digit(const int8_t* x, int64_t* keys, ptrdiff_t n)
    double logistic_terms(
        const double* z, const int8_t* y, const double* weights, double* slope,
        double* curvature, ptrdiff_t n,
    )

cdef enum:
    BLOCK = 256  # patterns in one block of a product, which then stays in the cache
    MAX_STEPS = 200  # far more than Newton's method needs under a ridge

# Newton's method ends when a step would gain less deviance than this.
cdef double LEAST_GAIN = 1e-12
# The line search takes a rise of this share for rounding, and gives up at this length.
cdef double ROUNDING = 1e-13
cdef double SHORTEST_STEP = 1e-12


cdef Py_ssize_t _renumber(int64_t[::1] keys, int64_t[::1] table) noexcept nogil:
    """Replace the keys by 0, 1, ... in order of appearance, and return their number."""
    cdef Py_ssize_t r, n_keys = 0
    table[:] = -1
    for r in range(keys.shape[0]):
        if table[keys[r]] < 0:
            table[keys[r]] = n_keys
            n_keys += 1
        keys[r] = table[keys[r]]
    return n_keys


def group_rows(const int8_t[:, ::1] columns, const int64_t[::1] listed):
    """Sort the listed rows by their pattern in some columns of -1, 0 and 1.

    Return ``(order, starts)``: pattern g has the rows ``order[starts[g]:starts[g + 1]]``,
    in the order in which they were listed.
    """
    cdef Py_ssize_t n = columns.shape[1]
    cdef Py_ssize_t k, key, count, n_keys = 1, n_patterns = 0, filled = 0
    cdef int64_t[::1] keys = np.zeros(n, dtype=np.int64)
    cdef int64_t[::1] table = np.empty(3 * n, dtype=np.int64)
    sorted_rows = np.empty(listed.shape[0], dtype=np.int64)
    bounds = np.empty(listed.shape[0] + 1, dtype=np.int64)
    cdef int64_t[::1] order = sorted_rows
    cdef int64_t[::1] starts = bounds
    with nogil:
        for k in range(columns.shape[0]):
            if n_keys > n:
                n_keys = _renumber(keys, table[:n_keys])
            append_digit(&columns[k, 0], &keys[0], n)
            n_keys *= 3
        # A counting sort: the table holds each key's count, and then its next place.
        table[:n_keys] = 0
        for k in range(listed.shape[0]):
            table[keys[listed[k]]] += 1
        for key in range(n_keys):
            count = table[key]
            table[key] = filled
            starts[n_patterns] = filled
            n_patterns += count > 0
            filled += count
        starts[n_patterns] = filled
        for k in range(listed.shape[0]):
            key = keys[listed[k]]
            order[table[key]] = listed[k]
            table[key] += 1
    return sorted_rows, bounds[: n_patterns + 1]


def describe_patterns(
    const int8_t[:, ::1] columns,
    const int64_t[::1] order,
    const int64_t[::1] starts,
    const double[::1] frequencies,
    const double[::1] means,
):
    """Return the patterns' weights, their cells, and the design of a regression on them.

    The design has ones in place of the first column, and a column's mean at its gaps.
    """
    cdef Py_ssize_t g, k, size = columns.shape[0], n = starts.shape[0] - 1
    result = np.zeros(n), np.empty((size, n), dtype=np.int8), np.empty((size, n))
    cdef double[::1] weights = result[0]
    cdef int8_t[:, ::1] cells = result[1]
    cdef double[:, ::1] design = result[2]
    cdef double values[3]
    cdef double total
    with nogil:
        for g in range(n):
            total = 0
            for k in range(starts[g], starts[g + 1]):
                total += frequencies[order[k]]
            weights[g] = total
        for k in range(size):
            values[0] = means[k] if k else 1
            values[1] = 0 if k else 1
            values[2] = 1
            for g in range(n):
                cells[k, g] = columns[k, order[starts[g]]]
                design[k, g] = values[cells[k, g] + 1]
    return result


cdef class Logistic:
    """Half the penalised deviance of one regression, its derivatives and its minimum."""

    def __init__(self, design, offsets, outcomes, weights, ridges):
        self.design = design
        self.offsets = offsets
        self.outcomes = outcomes
        self.weights = weights
        self.ridges = ridges
        self.size = self.design.shape[0]
        self.n = self.design.shape[1]
        self.left_out = -1
        self.room = np.empty(3 * <ptrdiff_t>self.n + self.size * (BLOCK + 2 * self.size + 3))
        self.z = &self.room[0]
        self.slope = self.z + self.n
        self.curvature = self.slope + self.n
        self.scaled = self.curvature + self.n
        self.hessian = self.scaled + self.size * BLOCK
        self.factor = self.hessian + self.size * self.size
        self.gradient = self.factor + self.size * self.size
        self.step = self.gradient + self.size
        self.trial = self.step + self.size

    cdef double value(self, const double* beta) noexcept nogil:
        """Return the loss, and leave each pattern's slope and curvature."""
        cdef int k, unit = 1
        cdef double one = 1, loss = 0
        for k in range(self.size):
            loss += self.ridges[k] * beta[k] * beta[k] / 2
        if self.n == 0:
            return loss
        memcpy(self.z, &self.offsets[0], self.n * sizeof(double))
        dgemv(
            "N", &self.n, &self.size, &one, <double*>&self.design[0, 0], &self.n,
            <double*>beta, &unit, &one, self.z, &unit,
        )
        return loss + logistic_terms(
            self.z, &self.outcomes[0], &self.weights[0], self.slope, self.curvature, self.n
        )

    cdef void derivatives(self, const double* beta) noexcept nogil:
        """Write both derivatives at the point of the last `value`."""
        cdef int k, r, length, first = 0, unit = 1, stride = BLOCK, size = self.size
        cdef double one = 1
        cdef double* block
        cdef double* scaled
        cdef const double* term
        cdef const double* curvature
        memset(self.hessian, 0, size * size * sizeof(double))
        for k in range(size):
            self.gradient[k] = self.ridges[k] * beta[k]
            self.hessian[k * size + k] = self.ridges[k]
        while first < self.n:
            length = min(<int>BLOCK, self.n - first)
            block = <double*>&self.design[0, first]
            curvature = self.curvature + first
            for k in range(size):
                term = &self.design[k, first]
                scaled = self.scaled + k * BLOCK
                for r in range(length):
                    scaled[r] = term[r] * curvature[r]
            dgemv(
                "T", &length, &size, &one, block, &self.n, self.slope + first, &unit, &one,
                self.gradient, &unit,
            )
            dgemm(
                "T", "N", &size, &size, &length, &one, block, &self.n, self.scaled, &stride,
                &one, self.hessian, &size,
            )
            first += length
        if self.left_out >= 0:
            self.gradient[self.left_out] = 0
            for k in range(size):
                self.hessian[k * size + self.left_out] = k == self.left_out
                self.hessian[self.left_out * size + k] = k == self.left_out

    cdef double minimise(self, double* beta) except -1 nogil:
        """Run Newton's method in place, and return the penalised deviance."""
        cdef int k, info, size = self.size, unit = 1
        cdef double trial_loss = INFINITY, length, work = 0
        cdef double loss = self.value(beta)
        for _ in range(MAX_STEPS):
            self.derivatives(beta)
            memcpy(self.factor, self.hessian, size * size * sizeof(double))
            memcpy(self.step, self.gradient, size * sizeof(double))
            dposv("L", &size, &unit, self.factor, &size, self.step, &size, &info)
            if info != 0 or ddot(&size, self.step, &unit, self.gradient, &unit) < LEAST_GAIN:
                break
            length = 1
            while length > SHORTEST_STEP:
                for k in range(size):
                    self.trial[k] = beta[k] - length * self.step[k]
                trial_loss = self.value(self.trial)
                if trial_loss <= loss * (1 + ROUNDING):
                    break
                length /= 2
            if length <= SHORTEST_STEP:
                break
            memcpy(beta, self.trial, size * sizeof(double))
            loss = trial_loss
            work += <double>self.n * size * size
            allow_interrupt(&work)
        return 2 * loss


def fit_logistic(design, offsets, outcomes, weights, ridges, start):
    """Minimise ``deviance + sum(ridges * beta^2)`` by Newton's method, from ``start``.

    ``design`` has a row a coefficient and a column a pattern, and the log-odds are
    ``offsets + beta @ design``. Return the minimum, the coefficients and the information
    matrix, which includes the ridges.
    """
    cdef Logistic problem = Logistic(design, offsets, outcomes, weights, ridges)
    coefficients = np.array(start, dtype=np.float64)
    information = np.empty((problem.size, problem.size))
    cdef double[::1] beta = coefficients
    cdef double[:, ::1] hessian = information
    cdef double deviance
    with nogil:
        deviance = problem.minimise(&beta[0])
        memcpy(&hessian[0, 0], problem.hessian, problem.size * problem.size * sizeof(double))
    return deviance, coefficients, information
