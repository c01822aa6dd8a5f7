"""The dense inverse of a positive definite matrix that is mostly zeros.

Nodes of low degree are eliminated first, which is cheap. LAPACK inverts what is left.
"""

import numpy as np

from libc.math cimport log
from libc.stdint cimport int32_t
from libc.string cimport memset
from scipy.linalg.cython_lapack cimport dpotrf, dpotri

from .lasso cimport add_scaled


def invert(const double[:, ::1] matrix):
    """Return the inverse and the log-determinant, or None if it is not definite."""
    cdef int p = matrix.shape[0], n_peeled, size, a, b, info = 0
    work, result = np.array(matrix), np.empty((p, p))
    cdef double[:, ::1] A = work, C = result
    cdef int32_t[::1] degree = np.count_nonzero(work, axis=1).astype(np.int32)
    cdef int32_t[::1] order = np.arange(p, dtype=np.int32)
    cdef int32_t[::1] linked = np.empty(p, dtype=np.int32)
    cdef double log_det = 0
    with nogil:
        n_peeled = _peel(A, degree, order, linked, &log_det)
    if n_peeled < 0:
        return None
    size = p - n_peeled
    with nogil:
        # C is built in elimination order, so its last block is the core's inverse.
        for a in range(n_peeled, p):
            for b in range(n_peeled, a + 1):
                C[a, b] = A[order[a], order[b]]
        dpotrf("U", &size, &C[n_peeled, n_peeled], &p, &info)
        if info == 0:
            for a in range(n_peeled, p):
                log_det += 2 * log(C[a, a])
            dpotri("U", &size, &C[n_peeled, n_peeled], &p, &info)
    if info or log_det != log_det:
        return None
    with nogil:
        for a in range(n_peeled, p):
            for b in range(n_peeled, a):
                C[b, a] = C[a, b]
        _substitute(A, order, n_peeled, C)
        for a in range(p):
            linked[order[a]] = a
        for a in range(p):
            for b in range(p):
                A[a, b] = C[linked[a], linked[b]]
    return work, log_det


cdef int _peel(
    double[:, ::1] A, int32_t[::1] degree, int32_t[::1] order, int32_t[::1] linked,
    double* log_det,
) noexcept nogil:
    """Eliminate by least degree while that is small; return how many, or -1."""
    cdef int p = A.shape[0], t, best, a, b, v, i, j, n
    cdef double factor
    for t in range(p):
        best = t
        for a in range(t + 1, p):
            if degree[order[a]] < degree[order[best]]:
                best = a
        v = order[best]
        if 5 * degree[v] > p - t:
            return t
        if not A[v, v] > 0:
            return -1
        order[t], order[best], n = v, order[t], 0
        log_det[0] += log(A[v, v])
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
                degree[i] += A[i, j] == 0
                A[i, j] -= factor * A[v, j]
    return p


cdef void _substitute(
    const double[:, ::1] A, const int32_t[::1] order, int n_peeled, double[:, ::1] C
) noexcept nogil:
    """Each eliminated node's row is its regression on the rows that come after it."""
    cdef int p = A.shape[0], t, a, v
    cdef double variance
    for t in range(n_peeled - 1, -1, -1):
        v, variance = order[t], 1
        memset(&C[t, t], 0, (p - t) * sizeof(double))
        for a in range(t + 1, p):
            if A[v, order[a]] != 0:
                add_scaled(&C[a, t + 1], -A[v, order[a]] / A[v, v], &C[t, t + 1], p - t - 1)
        for a in range(t + 1, p):
            variance -= A[v, order[a]] * C[t, a]
            C[a, t] = C[t, a]
        C[t, t] = variance / A[v, v]
