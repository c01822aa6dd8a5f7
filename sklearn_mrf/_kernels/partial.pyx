"""Partial correlations of one node with each candidate, given its neighbours."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from .ledger cimport Worths


cdef extern from "partial.h" nogil:
    const double DETERMINED
    void take_out(
        const double* basis, ptrdiff_t width, int n_earlier, double* row, int n, int m, int k,
        double scale, double loading, double* covariances, double* variances,
    )
    void to_deviances(const double* explained, const double* left, double* freedom, int m)

cdef enum:
    REGISTER = 4  # rows are padded to whole registers, since short loops' tails are slow


cdef inline int _padded(int n) noexcept nogil:
    return (n + REGISTER - 1) // REGISTER * REGISTER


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
        cdef ptrdiff_t needed = (d + 3) * (_padded(m) + _padded(d))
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
        # node's loadings, then their residual variances, and their degrees of freedom.
        cdef int span = _padded(m)
        cdef ptrdiff_t width = span + _padded(d)
        cdef double* basis = &self.room[0]
        cdef double* inverse = basis + span
        cdef double* covariances = basis + d * width
        cdef double* loadings = covariances + span
        cdef double* variances = covariances + width
        cdef double* freedom = variances + width
        cdef const double* given = &self.R[node, 0]
        cdef double* row
        cdef double left = 1
        cdef double scale, slope, precision, explained
        cdef int a = 0, b, k, j
        memset(basis, 0, (d + 3) * width * sizeof(double))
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
            row[span + a] = scale
            loadings[a] = scale * covariances[k]
            left -= loadings[a] * loadings[a]
            take_out(
                basis, width, a, row, span + _padded(a), span, k, scale, loadings[a],
                covariances, variances,
            )
            a += 1

        # The last rows now take what each candidate explains, and what it leaves.
        a = 0
        for k in range(m):
            freedom[k] = self.n_samples
            if self.has_shares:
                freedom[k] *= self.shares[node, candidates[k]]
            freedom[k] -= d + 2 - linked[k]
            explained = 0
            if linked[k]:
                # Dropping a neighbour loses its slope squared, over that slope's variance.
                slope = 0
                precision = 0
                for b in range(a, d):
                    slope += inverse[b * width + a] * loadings[b]
                    precision += inverse[b * width + a] * inverse[b * width + a]
                if precision > 0:
                    explained = slope * slope / precision
                else:
                    freedom[k] = 0
                a += 1
            elif variances[k] > DETERMINED:
                explained = min(covariances[k] * covariances[k] / variances[k], max(left, 0))
            else:
                freedom[k] = 0
            covariances[k] = explained
            variances[k] = left if linked[k] else left - explained
        to_deviances(covariances, variances, freedom, span)
        memcpy(worths, freedom, m * sizeof(double))


@cython.final
cdef class ShortlistDeviances(Worths):
    """Worths from each node's ``own`` regressions, and at most those of ``most``.

    ``places[i, j]`` is column j's place in the matrix of node i. A candidate whose place
    is negative gets minus infinity, and must not be linked.
    """

    cdef list own
    cdef const int32_t[:, ::1] places
    cdef Worths most
    cdef int32_t[::1] columns, inside
    cdef uint8_t[::1] flags
    cdef double[::1] found, limits

    def __init__(self, own, places, most):
        self.own = own
        self.places = places
        self.most = most
        self.columns, self.inside = np.empty((2, len(own)), dtype=np.int32)
        self.flags = np.empty(len(own), dtype=np.uint8)
        self.found, self.limits = np.empty((2, len(own)))

    cdef int fill(
        self, int node, const int32_t* candidates, const uint8_t* linked, int m,
        double* worths,
    ) except -1:
        cdef const int32_t* places = &self.places[node, 0]
        cdef int k, size = 0
        for k in range(m):
            if places[candidates[k]] >= 0:
                self.columns[size] = candidates[k]
                self.inside[size] = places[candidates[k]]
                self.flags[size] = linked[k]
                size += 1
        if size:
            (<Worths>self.own[node]).fill(
                places[node], &self.inside[0], &self.flags[0], size, &self.found[0]
            )
            self.most.fill(node, &self.columns[0], &self.flags[0], size, &self.limits[0])
        size = 0
        for k in range(m):
            worths[k] = -INFINITY
            if places[candidates[k]] >= 0:
                worths[k] = min(self.found[size], self.limits[size])
                size += 1
        return 0
