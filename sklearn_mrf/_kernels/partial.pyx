"""Partial correlations of one node with each candidate, given its neighbours."""

import numpy as np

from libc.math cimport INFINITY, log1p, sqrt
from libc.stdint cimport int32_t, uint8_t

from .lasso cimport add_scaled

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


def partial_deviances(
    const double[:, ::1] R,
    int node,
    const int32_t[::1] candidates,
    const uint8_t[::1] linked,
    double n_samples,
    const double[:, ::1] shares,
):
    """Return each candidate's worth to ``node``, given the other ``linked`` ones.

    ``R`` holds correlations, and ``shares`` each pair's sample size over ``n_samples``,
    or is None. A candidate that the linked ones determine gets minus infinity.
    """
    cdef int m = candidates.shape[0]
    cdef int d = 0
    cdef int a, b, k, j
    for k in range(m):
        d += linked[k]
    result = np.empty(m)
    cdef double[::1] worths = result
    # Row a is the a-th neighbour, made orthogonal to those before it, by its
    # correlation with each candidate. The last two rows are the candidates' residual
    # covariances with the node, and their residual variances.
    cdef double[:, ::1] basis = np.empty((d + 2, m))
    # The inverse of the neighbours' Cholesky factor, beside the node's loadings.
    cdef double[:, ::1] inverse = np.zeros((d + 1, d + 1))
    cdef double* loadings = &inverse[d, 0]
    cdef double* covariances = &basis[d, 0]
    cdef double* variances = &basis[d + 1, 0]
    cdef double* row
    cdef double left = 1
    cdef double scale, size, slope, precision, explained

    with nogil:
        for j in range(m):
            covariances[j] = R[node, candidates[j]]
            variances[j] = 1
        a = 0
        for k in range(m):
            if not linked[k]:
                continue
            row = &basis[a, 0]
            scale = 1 / sqrt(variances[k]) if variances[k] > DETERMINED else 0
            for j in range(m):
                row[j] = scale * R[candidates[k], candidates[j]]
            inverse[a, a] = scale
            for b in range(a):
                add_scaled(&basis[b, 0], -scale * basis[b, k], row, m)
                add_scaled(&inverse[b, 0], -scale * basis[b, k], &inverse[a, 0], a)
            loadings[a] = scale * covariances[k]
            left -= loadings[a] * loadings[a]
            add_scaled(row, -loadings[a], covariances, m)
            for j in range(m):
                variances[j] -= row[j] * row[j]
            a += 1

        a = 0
        for k in range(m):
            size = n_samples if shares is None else n_samples * shares[node, candidates[k]]
            worths[k] = -INFINITY
            if linked[k]:
                # Dropping a neighbour loses its slope squared, over that slope's variance.
                slope = 0
                precision = 0
                for b in range(a, d):
                    slope += inverse[b, a] * loadings[b]
                    precision += inverse[b, a] * inverse[b, a]
                if precision > 0:
                    worths[k] = deviance(slope * slope / precision, left, size - d - 1)
                a += 1
            elif variances[k] > DETERMINED:
                explained = min(covariances[k] * covariances[k] / variances[k], max(left, 0))
                worths[k] = deviance(explained, left - explained, size - d - 2)
    return result
