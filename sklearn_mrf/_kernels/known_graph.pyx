"""The Gaussian likelihood's maximum on a known graph, by regressions on neighbours."""

import numpy as np

from libc.math cimport INFINITY, NAN, fabs, log, sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy
from scipy.linalg.cython_blas cimport ddot
from scipy.linalg.cython_lapack cimport dpotrf, dpotri

from .lasso cimport combine_rows
from .signals cimport allow_interrupt

cdef enum:
    MOST = 48  # neighbours in a sweep's regression, whose cost is their cube
    LONG_SUM = 24  # terms, from which a call to BLAS pays


cdef double _regress(
    const double* W, ptrdiff_t p, const int32_t* parents, int d, const double* s,
    double variance, double* slopes, double* L, ptrdiff_t width, int n_known,
) noexcept nogil:
    """Solve ``W[parents, parents] slopes = s[parents]``; return the variance left.

    It is NaN unless that block is positive definite. The block and then the node's own
    row are factored as L D L', in rows of ``width`` with 1 / D on the diagonal. The
    first ``n_known`` rows are there already.
    """
    cdef double* scaled = slopes  # a row of L D
    cdef const double* given
    cdef double* above
    cdef double* row = L
    cdef double total, pivot = variance
    cdef int a, b, k, length, one = 1
    for a in range(n_known, d + 1):
        given = W + parents[a] * p if a < d else s
        pivot = given[parents[a]] if a < d else variance
        row = L + a * width
        for b in range(a):
            above = L + b * width
            total = given[parents[b]]
            if b < LONG_SUM:
                for k in range(b):
                    total -= scaled[k] * above[k]
            else:
                length = b
                total -= ddot(&length, scaled, &one, above, &one)
            scaled[b] = total
            row[b] = total * above[b]
            pivot -= total * row[b]
        if not pivot > 0:
            return NAN
        row[a] = 1 / pivot
    for a in range(d):
        slopes[a] = row[a]
    for a in reversed(range(d)):
        total = slopes[a]
        for b in range(a):
            slopes[b] -= total * L[a * width + b]
    return pivot


cdef int _neighbours(
    const uint8_t[:, ::1] graph, int node, const uint8_t* is_left, int32_t* listed
) noexcept nogil:
    """List a node's neighbours among those that are left, and return their number."""
    cdef int k, d = 0
    for k in range(graph.shape[0]):
        if graph[node, k] and is_left[k] and k != node:
            listed[d] = k
            d += 1
    return d


cdef bint _are_linked(
    const uint8_t[:, ::1] graph, const int32_t* nodes, int d, const int32_t* degrees
) noexcept nogil:
    """Whether one node's d neighbours are all linked to each other."""
    cdef int a, b
    for a in range(d):
        if degrees[nodes[a]] < d:
            return False
    for a in range(d):
        for b in range(a):
            if not graph[nodes[a], nodes[b]]:
                return False
    return True


def peel(const uint8_t[:, ::1] graph, int largest_clique):
    """Return the nodes that can be peeled off in turn, and which nodes are left.

    Each one's neighbours at its turn are all linked. The peeling stops early if what is
    left is one clique of more than ``largest_clique`` nodes.
    """
    cdef int p = graph.shape[0]
    left = np.ones(p, dtype=bool)
    cdef uint8_t[::1] is_left = left
    cdef int32_t[:, ::1] room = np.empty((3, p + 1), dtype=np.int32)
    cdef int32_t* degrees = &room[0, 0]
    cdef int32_t* parents = &room[1, 0]
    cdef int32_t* failed_at = &room[2, 0]  # the degree at which a node was last refused
    cdef double work = 0
    cdef int node, d, a
    for node in range(p):
        degrees[node] = _neighbours(graph, node, &is_left[0], parents)
        failed_at[node] = -1
    waiting = list(range(p))
    peeled = []
    while waiting:
        node = waiting.pop()
        if not is_left[node] or failed_at[node] == degrees[node]:
            continue
        d = _neighbours(graph, node, &is_left[0], parents)
        work += p + <double>d * d
        allow_interrupt(&work)
        if not _are_linked(graph, parents, d, degrees):
            failed_at[node] = d
            continue
        if d >= largest_clique and d + 1 == p - len(peeled):
            break
        peeled.append(node)
        is_left[node] = False
        for a in range(d):
            degrees[parents[a]] -= 1
            waiting.append(parents[a])
    return np.array(peeled, dtype=np.int64), left


def put_back(
    const double[:, ::1] S,
    const uint8_t[:, ::1] graph,
    const int64_t[::1] peeled,
    double[:, ::1] K,
    double[:, ::1] W,
    double singular,
):
    """Add peeled nodes to the precision and covariance of the rest, which are in place.

    Return what they add to ``log det K``. It is NaN if a node's neighbours leave it no
    more than the share ``singular`` of its variance.
    """
    cdef int p = S.shape[0]
    cdef uint8_t[::1] is_in = np.ones(p, dtype=np.uint8)
    cdef double[::1] column = np.empty(2 * p)
    cdef int32_t[::1] listed = np.empty(2 * p, dtype=np.int32)
    cdef double[:, ::1] L = np.empty((MOST, MOST))
    cdef int32_t* family = &listed[p]
    cdef double* slopes = &column[p]
    cdef double variance, log_det = 0, work = 0
    cdef int k, node, d, a, b, n_known, n_factored = 0
    for k in range(peeled.shape[0]):
        is_in[peeled[k]] = False
    for k in reversed(range(peeled.shape[0])):
        node = peeled[k]
        d = _neighbours(graph, node, &is_in[0], &listed[0])
        is_in[node] = True
        if d >= L.shape[0]:
            L = np.empty((min(2 * d, p), min(2 * d, p)))
            n_factored = 0
        # Within a clique, the parents are the last node's family, whose factor is known.
        n_known = d if d == n_factored else 0
        for a in range(n_known):
            if not graph[node, family[a]]:
                n_known = 0
        if not n_known:
            memcpy(family, &listed[0], d * sizeof(int32_t))
        variance = _regress(
            &S[0, 0], p, family, d, &S[node, 0], S[node, node], slopes, &L[0, 0], L.shape[1],
            n_known,
        )
        n_factored = d + 1
        if not variance > singular * S[node, node]:
            return NAN
        work += <double>d * (p + <double>d * (d - n_known))
        allow_interrupt(&work)
        log_det -= log(variance)
        combine_rows(&W[0, 0], p, family, slopes, d, &column[0])
        column[node] = variance
        for a in range(d):
            column[node] += slopes[a] * column[family[a]]
        for a in range(p):
            W[node, a] = W[a, node] = column[a]
        # The node adds (x - slopes . parents)^2 / variance to x'Kx.
        family[d] = node
        slopes[d] = -1
        for a in range(d + 1):
            for b in range(d + 1):
                K[family[a], family[b]] += slopes[a] * slopes[b] / variance
    return log_det


cdef class Completion:
    """Completes a covariance off a graph's edges, so that its inverse is zero there.

    Each step sets a node's covariances to those that its regression on its neighbours
    implies (Hastie, Tibshirani & Friedman 2009, algorithm 17.1).
    """

    cdef int p
    cdef bint is_crowded
    cdef int32_t[:, ::1] neighbours
    cdef int32_t[::1] degrees
    cdef double[:, ::1] slopes
    cdef double[::1] left, unit, column

    def __init__(self, const uint8_t[:, ::1] graph):
        cdef int node
        self.p = graph.shape[0]
        cdef uint8_t[::1] everyone = np.ones(self.p, dtype=np.uint8)
        self.neighbours = np.empty((self.p, self.p), dtype=np.int32)
        self.degrees = np.empty(self.p, dtype=np.int32)
        self.slopes = np.empty((self.p, MOST))
        self.left = np.empty(self.p)
        self.unit = np.empty(self.p)
        self.column = np.empty(self.p)
        for node in range(self.p):
            self.degrees[node] = _neighbours(
                graph, node, &everyone[0], &self.neighbours[node, 0]
            )
            self.is_crowded |= self.degrees[node] > MOST

    cdef double _sweep(
        self, const double[:, ::1] S, double[:, ::1] W, double singular
    ) noexcept nogil:
        """Return the largest change as a correlation, or infinity if W is singular."""
        cdef double* column = &self.column[0]
        cdef double change = 0
        cdef double L[(MOST + 1) * (MOST + 1)]
        cdef double own
        cdef int j, k
        for j in range(self.p):
            self.left[j] = _regress(
                &W[0, 0], self.p, &self.neighbours[j, 0], self.degrees[j], &S[j, 0], S[j, j],
                &self.slopes[j, 0], L, self.degrees[j] + 1, 0,
            )
            if not self.left[j] > singular * S[j, j]:
                return INFINITY
            combine_rows(
                &W[0, 0], self.p, &self.neighbours[j, 0], &self.slopes[j, 0], self.degrees[j],
                column,
            )
            column[j] = S[j, j]
            own = 0
            for k in range(self.p):
                own = max(own, fabs(column[k] - W[j, k]) * self.unit[k])
                W[j, k] = W[k, j] = column[k]
            change = max(change, own * self.unit[j])
        return change

    cdef double _certify(
        self, const double[:, ::1] S, double[:, ::1] K, double[:, ::1] C, double* log_det,
        double* relative,
    ) noexcept nogil:
        """Write the precision that the regressions imply, and its inverse.

        Return that one's largest gap from S on the graph, or infinity if there is none.
        """
        cdef double half, gap, worst = 0
        cdef int j, k, a, info
        K[:, :] = 0
        for j in range(self.p):
            K[j, j] = 1 / self.left[j]
            for a in range(self.degrees[j]):
                k = self.neighbours[j, a]
                half = self.slopes[j, a] * K[j, j] / 2
                K[j, k] -= half
                K[k, j] -= half
        memcpy(&C[0, 0], &K[0, 0], <size_t>self.p * self.p * sizeof(double))
        relative[0] = INFINITY
        dpotrf("L", &self.p, &C[0, 0], &self.p, &info)
        if info:
            return INFINITY
        log_det[0] = 0
        for j in range(self.p):
            log_det[0] += 2 * log(C[j, j])
        dpotri("L", &self.p, &C[0, 0], &self.p, &info)
        relative[0] = 0
        for j in range(self.p):
            for k in range(j):
                C[j, k] = C[k, j]
        for j in range(self.p):
            for a in range(-1, self.degrees[j]):
                k = j if a < 0 else self.neighbours[j, a]
                gap = fabs(C[j, k] - S[j, k])
                worst = max(worst, gap)
                relative[0] = max(relative[0], gap * self.unit[j] * self.unit[k])
        return worst

    def solve(
        self, const double[:, ::1] S, const double[:, ::1] start, double tol, int max_iter,
        double singular,
    ):
        """Return the precision, its inverse and log-determinant, a residual, the sweeps.

        The residual is within ``tol``, also as a correlation. Return None if so many
        sweeps do not get there, if a node has too many neighbours, or if a regression
        leaves no more than the share ``singular`` of a variance.
        """
        if self.is_crowded:
            return None
        precision = np.empty((self.p, self.p))
        covariance = np.empty((self.p, self.p))
        cdef double[:, ::1] K = precision, C = covariance
        cdef double[:, ::1] W = np.empty((self.p, self.p))
        cdef double change = INFINITY, largest = 1, log_det = 0, work = 0
        cdef double violation = INFINITY, relative = INFINITY
        cdef double previous, left, threshold
        cdef int j, k, n_iter = 0
        with nogil:
            # Rescaling keeps the start definite, and gives it the right diagonal.
            for j in range(self.p):
                self.unit[j] = 1 / sqrt(S[j, j])
                self.column[j] = sqrt(S[j, j] / start[j, j])
                largest = max(largest, S[j, j])
            for j in range(self.p):
                for k in range(self.p):
                    W[j, k] = start[j, k] * (self.column[j] * self.column[k])
            threshold = tol / largest
            while n_iter < max_iter and not max(violation, relative) <= tol:
                previous = change
                change = self._sweep(S, W, singular)
                n_iter += 1
                if change == INFINITY:
                    break
                # A certificate costs an inverse, so it waits until little change is left.
                # The sweeps converge linearly, so the last two predict that.
                left = change * min(2 * change / previous, 1) if n_iter > 1 else change
                if not left > threshold:
                    violation = self._certify(S, K, C, &log_det, &relative)
                    threshold = left / 4
                work += <double>self.p * self.p * MOST
                allow_interrupt(&work)
        if not max(violation, relative) <= tol:
            return None
        return precision, covariance, log_det, violation, n_iter
