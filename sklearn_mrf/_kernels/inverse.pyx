"""The dense inverse of a positive definite matrix that is mostly zeros.

Nodes of low degree are eliminated first, which is cheap. LAPACK inverts what is left.
"""

import numpy as np

from libc.math cimport isnan, log
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset
from scipy.linalg.cython_lapack cimport dpotrf, dpotri

from .lasso cimport add_scaled

cdef enum:
    # Once every node is joined to more than one in this many of the rest, LAPACK's
    # dense loops are faster than sparse elimination.
    DENSE_RATIO = 5


def invert_dense(const double[:, ::1] matrix):
    """Return the inverse and the log-determinant, or None if it is not definite."""
    cdef int p = matrix.shape[0]
    result = np.empty((p, p))
    cdef double[:, ::1] C = result
    cdef double log_det = 0
    cdef int info, j, k
    memcpy(&C[0, 0], &matrix[0, 0], p * p * sizeof(double))
    dpotrf("U", &p, &C[0, 0], &p, &info)
    if info:
        return None
    for j in range(p):
        log_det += 2 * log(C[j, j])
    dpotri("U", &p, &C[0, 0], &p, &info)
    for j in range(p):
        for k in range(j):
            C[k, j] = C[j, k]
    return None if info or isnan(log_det) else (result, log_det)


def invert(const double[:, ::1] matrix):
    """Return the inverse and the log-determinant, or None if it is not definite."""
    cdef int p = matrix.shape[0]
    result = np.array(matrix)
    cdef double[:, ::1] A = result  # eliminated in place, and at last overwritten
    cdef double[:, ::1] C = np.empty((p, p))  # the inverse, in elimination order
    cdef int32_t[::1] degree = np.count_nonzero(result, axis=1).astype(np.int32)
    cdef int32_t[::1] order = np.arange(p, dtype=np.int32)
    cdef int32_t[::1] work = np.empty(p, dtype=np.int32)
    cdef double log_det = 0
    cdef int n_peeled
    cdef bint definite
    with nogil:
        n_peeled = _peel(A, degree, order, work, &log_det)
        definite = n_peeled >= 0 and _invert_core(A, order, n_peeled, C, &log_det)
        if definite:
            _substitute(A, order, n_peeled, C)
            _restore_order(C, order, work, A)
    return (result, log_det) if definite else None


cdef int _peel(
    double[:, ::1] A, int32_t[::1] degree, int32_t[::1] order, int32_t[::1] linked,
    double* log_det,
) noexcept nogil:
    """Eliminate by least degree while that is small; return how many, or -1."""
    cdef int p = A.shape[0]
    cdef int t, best, a, b, v, i, j, n
    cdef double factor
    for t in range(p):
        best = t
        for a in range(t + 1, p):
            if degree[order[a]] < degree[order[best]]:
                best = a
        v = order[best]
        if DENSE_RATIO * degree[v] > p - t:
            return t
        if not A[v, v] > 0:
            return -1
        order[best] = order[t]
        order[t] = v
        log_det[0] += log(A[v, v])

        # The Schur complement, A_ij -= A_vi A_vj / A_vv, changes only v's neighbours.
        n = 0
        for a in range(t + 1, p):
            if A[v, order[a]] != 0:
                linked[n] = order[a]
                n += 1
        for a in range(n):
            i = linked[a]
            factor = A[v, i] / A[v, v]
            degree[i] -= 1
            for b in range(n):
                j = linked[b]
                degree[i] += A[i, j] == 0  # fill-in
                A[i, j] -= factor * A[v, j]
    return p


cdef bint _invert_core(
    const double[:, ::1] A, const int32_t[::1] order, int n_peeled, double[:, ::1] C,
    double* log_det,
) noexcept nogil:
    """Invert what is left into C's last block; return whether it is definite."""
    cdef int p = A.shape[0]
    cdef int size = p - n_peeled
    cdef int info = 0
    cdef int a, b
    for a in range(n_peeled, p):
        for b in range(n_peeled, a + 1):
            C[a, b] = A[order[a], order[b]]
    # LAPACK reads by columns, so its upper triangle is this lower one.
    dpotrf("U", &size, &C[n_peeled, n_peeled], &p, &info)
    if info:
        return False
    for a in range(n_peeled, p):
        log_det[0] += 2 * log(C[a, a])
    dpotri("U", &size, &C[n_peeled, n_peeled], &p, &info)
    for a in range(n_peeled, p):
        for b in range(n_peeled, a):
            C[b, a] = C[a, b]
    return info == 0 and not isnan(log_det[0])


cdef void _substitute(
    const double[:, ::1] A, const int32_t[::1] order, int n_peeled, double[:, ::1] C
) noexcept nogil:
    """Each eliminated node's row is its regression on the rows that come after it."""
    cdef int p = A.shape[0]
    cdef int t, a, v
    cdef double slope, variance
    for t in reversed(range(n_peeled)):
        v = order[t]
        memset(&C[t, t], 0, (p - t) * sizeof(double))
        for a in range(t + 1, p):
            if A[v, order[a]] != 0:
                slope = -A[v, order[a]] / A[v, v]
                add_scaled(&C[a, t + 1], slope, &C[t, t + 1], p - t - 1)
        # The diagonal follows from (A C)_vv = 1.
        variance = 1
        for a in range(t + 1, p):
            variance -= A[v, order[a]] * C[t, a]
            C[a, t] = C[t, a]
        C[t, t] = variance / A[v, v]


cdef void _restore_order(
    const double[:, ::1] C, const int32_t[::1] order, int32_t[::1] position,
    double[:, ::1] out,
) noexcept nogil:
    """Copy C from elimination order into the nodes' own; ``position`` is work space."""
    cdef int p = C.shape[0]
    cdef int a, b
    for a in range(p):
        position[order[a]] = a
    for a in range(p):
        for b in range(p):
            out[a, b] = C[position[a], position[b]]
