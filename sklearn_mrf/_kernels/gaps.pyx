"""The systems that a normal's rows pose for their unobserved cells.

With U unobserved, each row needs the inverse of ``K_UU``. A row with the same gaps as
the one before it shares that one's inverse.
"""

import numpy as np

cimport cython
from libc.math cimport log
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcmp, memcpy
from scipy.linalg.cython_blas cimport dgemm
from scipy.linalg.cython_lapack cimport dpotrf, dpotri

from .signals cimport allow_interrupt


cdef extern from "small.h" nogil:
    double invert_small(double* A, int n, int width)

cdef enum:
    SMALL = 48  # past this size, LAPACK's blocked loops are the faster


@cython.final
cdef class _Pattern:
    """One set of unobserved cells, and their covariance given the others."""

    cdef const double[:, ::1] K
    cdef int32_t[::1] columns
    cdef int size, width
    cdef double[::1] covariance  # in rows that are ``width`` apart
    cdef double log_det          # of K_UU
    cdef double[:, ::1] links, products

    def __init__(self, K, int most, bint with_variances):
        self.K = K
        self.columns = np.empty(len(K) + 1, dtype=np.int32)
        self.covariance = np.empty((most + 1) * <ptrdiff_t>(most + 4))
        if with_variances:
            self.links = np.empty((most + 1, len(K)))
            self.products = np.empty((most + 1, len(K)))

    cdef void solve(self, const uint8_t* unseen) noexcept nogil:
        cdef int j, size = 0
        for j in range(self.K.shape[0]):
            self.columns[size] = j
            size += unseen[j]
        self.size = size
        self.width = (size + 3) // 4 * 4
        if size <= SMALL or not self._invert_large():
            self._gather()
            self.log_det = invert_small(&self.covariance[0], size, self.width)

    cdef void _gather(self) noexcept nogil:
        cdef const double* source
        cdef double* row
        cdef int a, b
        for a in range(self.size):
            source = &self.K[self.columns[a], 0]
            row = &self.covariance[<ptrdiff_t>a * self.width]
            for b in range(self.size):
                row[b] = source[self.columns[b]]
            for b in range(self.size, self.width):
                row[b] = 0

    cdef bint _invert_large(self) noexcept nogil:
        """Return False if rounding has left the block without a Cholesky factor."""
        cdef double* C = &self.covariance[0]
        cdef ptrdiff_t a, b
        cdef int info
        self._gather()
        dpotrf("U", &self.size, C, &self.width, &info)
        if info:
            return False
        self.log_det = 0
        for a in range(self.size):
            self.log_det += 2 * log(C[a * self.width + a])
        dpotri("U", &self.size, C, &self.width, &info)
        for a in range(self.size):
            for b in range(a):
                C[b * self.width + a] = C[a * self.width + b]
        return True

    cdef void shift(self, const double* pull, double* away) noexcept nogil:
        """Write the unobserved cells' conditional means, less the model's means."""
        cdef const double* row
        cdef double total
        cdef int a, b
        for a in range(self.size):
            row = &self.covariance[<ptrdiff_t>a * self.width]
            total = 0
            for b in range(self.size):
                total -= row[b] * pull[self.columns[b]]
            away[self.columns[a]] = total

    cdef void add_covariance(self, double weight, double* total) noexcept nogil:
        cdef const double* row
        cdef double* sums
        cdef int a, b
        for a in range(self.size):
            row = &self.covariance[<ptrdiff_t>a * self.width]
            sums = total + self.columns[a] * self.K.shape[0]
            for b in range(self.size):
                sums[self.columns[b]] += weight * row[b]

    cdef void variances(self, double* out) noexcept nogil:
        """Write each cell's variance, given the other observed cells."""
        cdef int a, j, p = self.K.shape[0]
        cdef double one = 1, zero = 0
        cdef double* links = &self.links[0, 0]
        cdef double* products = &self.products[0, 0]
        # The observed cells' own precision is a Schur complement.
        for j in range(p):
            out[j] = self.K[j, j]
        for a in range(self.size):
            memcpy(&self.links[a, 0], &self.K[self.columns[a], 0], p * sizeof(double))
        if self.size:
            dgemm(
                "N", "N", &p, &self.size, &self.size, &one, links, &p, &self.covariance[0],
                &self.width, &zero, products, &p,
            )
        for a in range(self.size):
            for j in range(p):
                out[j] -= links[j] * products[j]
            links += p
            products += p
        for j in range(p):
            out[j] = 1 / out[j]
        for a in range(self.size):
            out[self.columns[a]] = self.covariance[<ptrdiff_t>a * self.width + a]


def solve_gaps(
    const double[:, ::1] K,
    const uint8_t[:, ::1] unseen,
    const double[:, ::1] pull,
    const int64_t[::1] listed,
    int most,
    const double[::1] weights,
    double[:, ::1] away,
    double[::1] log_dets,
    double[:, ::1] variances,
):
    """Condition the listed rows, none of which has over ``most`` unobserved cells.

    Write those cells' deviations from the mean in ``away``, and ``log det K_UU``. Unless
    it is None, write in ``variances`` each cell's, given the other observed cells.
    Return the weighted sum of the rows' covariances, which is empty without weights.
    """
    cdef bint with_variances = variances is not None
    cdef bint with_weights = weights is not None
    cdef _Pattern pattern = _Pattern(K, most, with_variances)
    cdef ptrdiff_t p = K.shape[0]
    result = np.zeros((p, p)) if with_weights else np.zeros((0, 0))
    cdef double[:, ::1] covariance = result
    cdef ptrdiff_t k = 0, first, row
    cdef double weight, work = 0
    with nogil:
        while k < listed.shape[0]:
            first = listed[k]
            pattern.solve(&unseen[first, 0])
            if with_variances:
                pattern.variances(&variances[first, 0])
            weight = 0
            while k < listed.shape[0] and not memcmp(
                &unseen[listed[k], 0], &unseen[first, 0], p
            ):
                row = listed[k]
                pattern.shift(&pull[row, 0], &away[row, 0])
                log_dets[row] = pattern.log_det
                if with_weights:
                    weight += weights[row]
                if with_variances and row != first:
                    memcpy(&variances[row, 0], &variances[first, 0], p * sizeof(double))
                k += 1
            if with_weights:
                pattern.add_covariance(weight, &covariance[0, 0])
            work += <double>pattern.size * pattern.size * p
            allow_interrupt(&work)
    return result
