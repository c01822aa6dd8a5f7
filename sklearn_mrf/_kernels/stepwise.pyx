"""Logistic regression on the distinct patterns of a few columns, for the graph search."""

import numpy as np

from libc.math cimport INFINITY
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int64_t, uint8_t
from scipy.linalg.cython_blas cimport ddot, dgemm, dgemv
from scipy.linalg.cython_lapack cimport dposv

from .signals cimport allow_interrupt


cdef extern from "stepwise.h" nogil:
    void append_digit(const int8_t* x, int64_t* keys, ptrdiff_t n)
    void add_matches(
        const int8_t* rows, ptrdiff_t width, const int64_t* listed, ptrdiff_t n_listed,
        const double* weights, int8_t value, uint8_t* counts, double* sums,
    )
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


def count_matches(
    const int8_t[:, ::1] rows,
    const double[::1] weights,
    const int64_t[::1] order,
    const int64_t[::1] starts,
    int8_t value,
):
    """Return, by pattern and column, the weight of the rows that show ``value``."""
    cdef Py_ssize_t g, width = rows.shape[1]
    result = np.zeros((starts.shape[0] - 1, width))
    cdef double[:, ::1] sums = result
    cdef uint8_t[::1] counts = np.empty(width, dtype=np.uint8)
    with nogil:
        for g in range(sums.shape[0]):
            add_matches(
                &rows[0, 0], width, &order[starts[g]], starts[g + 1] - starts[g],
                &weights[0], value, &counts[0], &sums[g, 0],
            )
    return result


cdef class _Logistic:
    """Half the penalised deviance of one regression, and its derivatives."""

    cdef const double[:, ::1] design
    cdef const int8_t[::1] outcomes
    cdef const double[::1] offsets, weights, ridges
    cdef double[::1] z, slope, curvature  # by pattern
    cdef double[:, ::1] scaled
    cdef int n, size

    def __init__(self, design, offsets, outcomes, weights, ridges):
        self.design = design
        self.offsets = offsets
        self.outcomes = outcomes
        self.weights = weights
        self.ridges = ridges
        self.size, self.n = design.shape
        self.z = np.empty(self.n)
        self.slope = np.empty(self.n)
        self.curvature = np.empty(self.n)
        self.scaled = np.empty((self.size, BLOCK))

    cdef double value(self, double[::1] beta) noexcept nogil:
        """Return the loss, and leave each pattern's slope and curvature."""
        cdef int k, unit = 1
        cdef double one = 1, loss = 0
        for k in range(self.size):
            loss += self.ridges[k] * beta[k] * beta[k] / 2
        if self.n == 0:
            return loss
        self.z[:] = self.offsets
        dgemv(
            "N", &self.n, &self.size, &one, <double*>&self.design[0, 0], &self.n,
            &beta[0], &unit, &one, &self.z[0], &unit,
        )
        return loss + logistic_terms(
            &self.z[0], &self.outcomes[0], &self.weights[0], &self.slope[0],
            &self.curvature[0], self.n,
        )

    cdef void derivatives(
        self, double[::1] beta, double[::1] gradient, double[:, ::1] hessian
    ) noexcept nogil:
        """Write both derivatives at the point of the last `value`."""
        cdef int k, r, length, first = 0, unit = 1, stride = BLOCK
        cdef double one = 1
        cdef double* block
        hessian[:, :] = 0
        for k in range(self.size):
            gradient[k] = self.ridges[k] * beta[k]
            hessian[k, k] = self.ridges[k]
        while first < self.n:
            length = min(<int>BLOCK, self.n - first)
            block = <double*>&self.design[0, first]
            for k in range(self.size):
                for r in range(length):
                    self.scaled[k, r] = self.design[k, first + r] * self.curvature[first + r]
            dgemv(
                "T", &length, &self.size, &one, block, &self.n, &self.slope[first], &unit,
                &one, &gradient[0], &unit,
            )
            dgemm(
                "T", "N", &self.size, &self.size, &length, &one, block, &self.n,
                &self.scaled[0, 0], &stride, &one, &hessian[0, 0], &self.size,
            )
            first += length


def fit_logistic(design, offsets, outcomes, weights, ridges, start):
    """Minimise ``deviance + sum(ridges * beta^2)`` by Newton's method, from ``start``.

    ``design`` has a row a coefficient and a column a pattern, and the log-odds are
    ``offsets + beta @ design``. Return the minimum, the coefficients and the information
    matrix, which includes the ridges.
    """
    cdef _Logistic problem = _Logistic(design, offsets, outcomes, weights, ridges)
    cdef int k, info, size = problem.size, unit = 1
    coefficients = np.array(start, dtype=np.float64)
    information = np.empty((size, size))
    cdef double[::1] beta = coefficients
    cdef double[:, ::1] hessian = information
    cdef double[:, ::1] factor = np.empty((size, size))
    cdef double[:, ::1] vectors = np.empty((3, size))
    cdef double[::1] gradient = vectors[0], step = vectors[1], trial = vectors[2]
    cdef double loss, trial_loss = INFINITY, length, work = 0
    with nogil:
        loss = problem.value(beta)
        for _ in range(MAX_STEPS):
            problem.derivatives(beta, gradient, hessian)
            factor[:, :] = hessian
            step[:] = gradient
            dposv("L", &size, &unit, &factor[0, 0], &size, &step[0], &size, &info)
            if info != 0 or ddot(&size, &step[0], &unit, &gradient[0], &unit) < LEAST_GAIN:
                break
            length = 1
            while length > SHORTEST_STEP:
                for k in range(size):
                    trial[k] = beta[k] - length * step[k]
                trial_loss = problem.value(trial)
                if trial_loss <= loss * (1 + ROUNDING):
                    break
                length /= 2
            if length <= SHORTEST_STEP:
                break
            beta[:] = trial
            loss = trial_loss
            work += <double>problem.n * size * size
            allow_interrupt(&work)
    return 2 * loss, coefficients, information
