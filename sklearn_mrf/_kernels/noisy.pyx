"""The graph search's regressions on correlations of columns that are seen through noise."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, log1p
from libc.stdint cimport int32_t, uint8_t

from .ledger cimport Worths

# A candidate of which the neighbours leave less variance is barred. So their block stays
# definite, whatever the whole matrix is.
cdef double DETERMINED = 1e-6
# An indefinite block can put a squared correlation above 1.
cdef double MOST_EXPLAINED = 0.999


@cython.final
cdef class NoisyDeviances(Worths):
    """Each candidate's worth to a node, if column k carries noise of variance ``noise[k]``.

    Let c be the covariance of the two residuals, given the node's other neighbours. Each
    residual's variance grows by the noise of its terms, to A and B. The worth is then
    ``-share (n - d - 2) log(1 - c^2 / AB)``, which without noise is the Gaussian one.
    """

    cdef const double[:, ::1] R, shares
    cdef const double[::1] noise
    cdef double n_samples
    cdef int32_t[::1] neighbours, places
    cdef double[::1] own, covariances, left, variances, references
    cdef double[:, ::1] inverse, slopes

    def __init__(self, R, noise, n_samples, shares):
        self.R = R
        self.noise = noise
        self.n_samples = n_samples
        self.shares = shares
        self.neighbours, self.places = np.zeros((2, len(R)), dtype=np.int32)
        self.own, self.covariances, self.left, self.variances, self.references = np.zeros(
            (5, len(R))
        )
        self.inverse = np.empty((0, 0))

    cdef void _invert(self, int d) noexcept nogil:
        """Write the inverse of the neighbours' block, by Gauss-Jordan elimination."""
        cdef double pivot, factor
        cdef int a, b, k
        for a in range(d):
            for b in range(d):
                self.inverse[a, b] = self.R[self.neighbours[a], self.neighbours[b]]
        for k in range(d):
            pivot = max(self.inverse[k, k], DETERMINED)
            self.inverse[k, k] = 1
            for b in range(d):
                self.inverse[k, b] /= pivot
            for a in range(d):
                if a != k:
                    factor = self.inverse[a, k]
                    self.inverse[a, k] = 0
                    for b in range(d):
                        self.inverse[a, b] -= factor * self.inverse[k, b]

    cdef void _project(self, int d) noexcept nogil:
        """Write each column's slopes on the neighbours other than itself."""
        cdef int a, b, j, p = self.R.shape[0]
        cdef const double* given
        cdef double* slopes
        cdef double factor
        self.places[:] = -1
        for a in range(d):
            slopes = &self.slopes[a, 0]
            for j in range(p):
                slopes[j] = 0
            for b in range(d):
                factor = self.inverse[a, b]
                given = &self.R[self.neighbours[b], 0]
                for j in range(p):
                    slopes[j] += factor * given[j]
        for b in range(d):
            j = self.neighbours[b]
            self.places[j] = b
            for a in range(d):
                self.slopes[a, j] = 0 if a == b else -self.inverse[a, b] / self.inverse[b, b]

    cdef int _regress(self, int node, int d) except -1:
        """Write, for each column, c, its own residual variance, AB and the reference."""
        cdef int a, j, k, p = self.R.shape[0]
        cdef double unexplained = 1, own_noise = self.noise[node]
        cdef double c, left, slope, dropped, node_noise, noise, r, bend
        if d >= self.inverse.shape[0]:
            self.inverse = np.empty((2 * d + 1, 2 * d + 1))
            self.slopes = np.empty((2 * d + 1, p))
        self._invert(d)
        self._project(d)
        for a in range(d):
            self.own[a] = self.slopes[a, node]
            unexplained -= self.own[a] * self.R[self.neighbours[a], node]
            own_noise += self.own[a] ** 2 * self.noise[self.neighbours[a]]
        for j in range(p):
            r = c = self.R[node, j]
            left = 1
            noise = self.noise[j]
            node_noise = self.noise[node]
            dropped = self.own[self.places[j]] if self.places[j] >= 0 else 0
            for a in range(d):
                k = self.neighbours[a]
                slope = self.slopes[a, j]
                c -= slope * self.R[k, node]
                left -= slope * self.R[k, j]
                noise += slope * slope * self.noise[k]
                if k != j:
                    node_noise += (self.own[a] + dropped * slope) ** 2 * self.noise[k]
            self.covariances[j] = c
            self.left[j] = left
            noise += max(left, DETERMINED)
            node_noise += max(unexplained + dropped * c, DETERMINED)
            self.variances[j] = node_noise * noise
            # What a fixed diagonal adds to the variance of normal residuals' product.
            if self.places[j] >= 0:
                bend = 1 - r * r - 2 * unexplained
            else:
                bend = 2 + r * r - 2 * (unexplained + left)
            self.references[j] = (max(unexplained, 0) + own_noise) * noise + bend * c * c
        return 0

    cdef int fill(
        self, int node, const int32_t* candidates, const uint8_t* linked, int m,
        double* worths,
    ) except -1:
        cdef int j, k, d = 0
        cdef double freedom, explained
        for k in range(m):
            if linked[k]:
                self.neighbours[d] = candidates[k]
                d += 1
        self._regress(node, d)
        for k in range(m):
            j = candidates[k]
            freedom = self.n_samples * self.shares[node, j] - (d + 2 - linked[k])
            explained = min(self.covariances[j] ** 2 / self.variances[j], MOST_EXPLAINED)
            worths[k] = -INFINITY
            if freedom > 0 and self.left[j] > DETERMINED:
                worths[k] = -freedom * log1p(-explained)
        return 0

    def regression(self, int node, const int32_t[::1] neighbours):
        """Return the columns' slopes on the neighbours, each c, and its reference variance.

        The last is n times the variance of ``a' R b`` if the noise is normal. Here a is
        the node's residual on all its neighbours, and b the column's on the others.
        """
        cdef int d = neighbours.shape[0]
        self.neighbours[:d] = neighbours
        self._regress(node, d)
        return np.array(self.slopes[:d]), np.array(self.covariances), np.array(self.references)
