"""Partial correlations of one node with each candidate, given its neighbours."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, log1p, sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, uint8_t

from .ledger cimport Worths


cdef extern from "small.h" nogil:
    void subtract_rows(
        const double* rows, ptrdiff_t width, const double* factors, int n_rows, double* y,
        int n,
    )

# Others determine a column if they leave under this share of its variance.
cdef double DETERMINED = 1e-9
# Below this r^2, three terms of the series give -log(1 - r^2) to nine digits.
cdef double SMALL = 1e-3


cdef inline double deviance(double explained, double left, double freedom) noexcept nogil:
    """Return ``-freedom log(1 - r^2)``, where r^2 is ``explained / (explained + left)``."""
    if freedom <= 0:
        return -INFINITY
    cdef double odds = explained / max(left, DETERMINED)
    if odds < SMALL:
        return freedom * odds * (1 - odds * (0.5 - odds / 3))
    return freedom * log1p(odds)


@cython.final
cdef class PartialDeviances(Worths):
    """Each candidate's worth to a node, given the other linked ones.

    ``R`` holds correlations, and ``shares`` each pair's sample size over ``n_samples``,
    or is None. A candidate that the linked ones determine gets minus infinity.
    """

    cdef const double[:, ::1] R, shares
    cdef double n_samples
    cdef bint has_shares
    cdef double[::1] room

    def __init__(self, R, n_samples, shares):
        self.R = R
        self.n_samples = n_samples
        self.shares = shares
        self.has_shares = shares is not None
        self.room = np.empty(0)

    cdef int fill(
        self, int node, const int32_t* candidates, const uint8_t* linked, int m,
        double* worths,
    ) except -1:
        cdef ptrdiff_t d = 0
        cdef int k
        for k in range(m):
            d += linked[k]
        cdef ptrdiff_t needed = (d + 2) * (m + d)
        if needed > self.room.shape[0]:
            self.room = np.empty(4 * needed)
        with nogil:
            self._regress(node, candidates, linked, m, d, worths)
        return 0

    cdef void _regress(
        self, int node, const int32_t* candidates, const uint8_t* linked, int m, int d,
        double* worths,
    ) noexcept nogil:
        # Row a is the a-th neighbour, made orthogonal to those before it: its correlation
        # with each candidate, and then its row of the inverse of the neighbours' Cholesky
        # factor. Below are the candidates' residual covariances with the node, beside the
        # node's loadings, and their residual variances.
        cdef ptrdiff_t width = m + d
        cdef double* basis = &self.room[0]
        cdef double* inverse = basis + m
        cdef double* covariances = basis + d * width
        cdef double* loadings = covariances + m
        cdef double* variances = covariances + width
        cdef double* factors = variances + m
        cdef const double* given = &self.R[node, 0]
        cdef double* row
        cdef double left = 1
        cdef double scale, loading, size, slope, precision, explained
        cdef int a = 0, b, k, j
        for j in range(m):
            covariances[j] = given[candidates[j]]
            variances[j] = 1
        for k in range(m):
            if not linked[k]:
                continue
            row = basis + a * width
            given = &self.R[candidates[k], 0]
            scale = 1 / sqrt(variances[k]) if variances[k] > DETERMINED else 0
            for j in range(m):
                row[j] = scale * given[candidates[j]]
            for b in range(d):
                row[m + b] = scale if b == a else 0
            for b in range(a):
                factors[b] = scale * basis[b * width + k]
            subtract_rows(basis, width, factors, a, row, m + a)
            loading = loadings[a] = scale * covariances[k]
            left -= loading * loading
            for j in range(m):
                covariances[j] -= loading * row[j]
                variances[j] -= row[j] * row[j]
            a += 1

        a = 0
        for k in range(m):
            size = self.n_samples
            if self.has_shares:
                size *= self.shares[node, candidates[k]]
            worths[k] = -INFINITY
            if linked[k]:
                # Dropping a neighbour loses its slope squared, over that slope's variance.
                slope = 0
                precision = 0
                for b in range(a, d):
                    slope += inverse[b * width + a] * loadings[b]
                    precision += inverse[b * width + a] * inverse[b * width + a]
                if precision > 0:
                    worths[k] = deviance(slope * slope / precision, left, size - d - 1)
                a += 1
            elif variances[k] > DETERMINED:
                explained = min(covariances[k] * covariances[k] / variances[k], max(left, 0))
                worths[k] = deviance(explained, left - explained, size - d - 2)
