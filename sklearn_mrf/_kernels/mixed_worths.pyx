"""The passes over rows, and over small blocks, of the mixed graph search."""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint8_t


cdef extern from "mixed_worths.h" nogil:
    double to_chances(
        double* odds, const int32_t* seen, const double* weights, int n_levels, ptrdiff_t n
    )
    void sum_cumulants(
        const double* values, const double* chances, const double* weights, int n_levels,
        ptrdiff_t n, double* sums,
    )
    void add_mixtures(
        const double* shares, const double* lines, int n_out, int n_in, ptrdiff_t n,
        double* out,
    )
    void add_products(
        const double* left, const double* right, const double* weights, int n_left,
        int n_right, ptrdiff_t n, int lower, double* out,
    )
    void weigh_variances(
        const double* features, const double* chances, const double* weights,
        int n_features, int n_levels, ptrdiff_t n, double* out,
    )


def mixtures(shares, const double[:, ::1] lines, start=None):
    """Return ``shares @ lines``, plus any ``start``."""
    cdef const double[:, ::1] rows = np.ascontiguousarray(shares)
    cdef Py_ssize_t n = lines.shape[1]
    result = np.zeros((rows.shape[0], n)) if start is None else start.copy()
    cdef double[:, ::1] out = result
    with nogil:
        add_mixtures(&rows[0, 0], &lines[0, 0], rows.shape[0], lines.shape[0], n, &out[0, 0])
    return result


def line_products(
    const double[:, ::1] left, const double[:, ::1] right, const double[::1] weights
):
    """Return ``(left * weights) @ right.T``."""
    cdef Py_ssize_t a, b, n_left = left.shape[0], n_right = right.shape[0]
    cdef bint is_symmetric = &left[0, 0] == &right[0, 0] and n_left == n_right
    result = np.zeros((n_left, n_right))
    cdef double[:, ::1] out = result
    with nogil:
        add_products(
            &left[0, 0], &right[0, 0], &weights[0], n_left, n_right, weights.shape[0],
            is_symmetric, &out[0, 0],
        )
        if is_symmetric:
            for a in range(n_left):
                for b in range(a):
                    out[b, a] = out[a, b]
    return result


def row_variances(
    const double[:, ::1] features, const double[:, ::1] chances, const double[::1] weights
):
    """Return each row's weight times the summed variances of the levels' features."""
    result = np.empty(weights.shape[0])
    cdef double[::1] out = result
    with nogil:
        weigh_variances(
            &features[0, 0], &chances[0, 0], &weights[0], features.shape[0],
            chances.shape[0], weights.shape[0], &out[0],
        )
    return result


def softmax_loss(double[:, ::1] odds, const int32_t[::1] seen, const double[::1] weights):
    """Turn log-odds, by level and row, into chances. Return minus the log-likelihood."""
    cdef double loss
    with nogil:
        loss = to_chances(&odds[0, 0], &seen[0], &weights[0], odds.shape[0], odds.shape[1])
    return loss


def cumulants(
    const double[:, ::1] values, const double[:, ::1] chances, const double[::1] weights
):
    """Return the weighted sums of the variance and third cumulant of each row's value."""
    cdef double sums[2]
    with nogil:
        sum_cumulants(
            &values[0, 0], &chances[0, 0], &weights[0], values.shape[0], values.shape[1], sums
        )
    return sums[0], sums[1]


def level_sums(
    const int32_t[:, ::1] places, const double[:, ::1] terms, Py_ssize_t n_places
):
    """Sum each line of ``terms`` over the rows at each level of some discrete columns.

    ``places`` has a line a row, and numbers the levels of all the columns through.
    """
    result = np.zeros((terms.shape[0], n_places))
    cdef double[:, ::1] sums = result
    cdef const int32_t* row
    cdef double* line
    cdef double term
    cdef Py_ssize_t a, r, j, width = places.shape[1]
    if width == 0:
        return result
    with nogil:
        for r in range(places.shape[0]):
            row = &places[r, 0]
            for a in range(terms.shape[0]):
                term = terms[a, r]
                line = &sums[a, 0]
                for j in range(width):
                    line[row[j]] += term
    return result


def whiten(const double[:, :] covariance, double least):
    """Return W with ``W C W' = I``, on the directions of a variance above ``least``."""
    cdef Py_ssize_t size = covariance.shape[0]
    work = np.zeros((size, 2 * size))
    cdef double[:, ::1] rows = work
    cdef Py_ssize_t a, b
    for a in range(size):
        for b in range(size):
            rows[a, b] = covariance[a, b]
        rows[a, size + a] = 1
    return work[: _eliminate(rows, size, 2 * size, least), size:]


cdef Py_ssize_t _eliminate(
    double[:, ::1] rows, Py_ssize_t size, Py_ssize_t width, double least
) noexcept nogil:
    """Turn ``[C, U]`` into ``[L', L^-1 U]`` by Cholesky's method, and return the rank.

    The largest variance goes first, and the rows are left in that order.
    """
    cdef Py_ssize_t a, b, c, pivot
    cdef double scale, factor
    for a in range(size):
        pivot = a
        for b in range(a + 1, size):
            if rows[b, b] > rows[pivot, pivot]:
                pivot = b
        if not rows[pivot, pivot] > least:
            return a
        for c in range(width):
            rows[a, c], rows[pivot, c] = rows[pivot, c], rows[a, c]
        for b in range(size):
            rows[b, a], rows[b, pivot] = rows[b, pivot], rows[b, a]
        scale = 1 / sqrt(rows[a, a])
        for c in range(a, width):
            rows[a, c] *= scale
        for b in range(a + 1, size):
            factor = rows[a, b]
            for c in range(a, width):
                rows[b, c] -= factor * rows[a, c]
    return size


def block_squares(
    const double[:, :] scores,
    const double[:, :] covariance,
    const double[:, :] explained,
    const int64_t[::1] firsts,
    const int64_t[::1] widths,
    double least,
):
    """Return ``tr(U S^-1 U')`` and the rank of S, for each block of features.

    U is the block's columns of ``scores``, and S its part of ``covariance`` less
    ``explained' explained``. Directions of a variance up to ``least`` are left out.
    """
    cdef Py_ssize_t k, a, b, c, first, size, widest = 1, n_scores = scores.shape[0]
    for k in range(widths.shape[0]):
        widest = max(widest, widths[k])
    result = np.zeros(firsts.shape[0]), np.zeros(firsts.shape[0], dtype=np.int64)
    cdef double[::1] squares = result[0]
    cdef int64_t[::1] ranks = result[1]
    cdef double[:, ::1] rows = np.empty((widest, widest + n_scores))
    with nogil:
        for k in range(firsts.shape[0]):
            first = firsts[k]
            size = widths[k]
            for a in range(size):
                for b in range(size):
                    rows[a, b] = covariance[first + a, first + b]
                    for c in range(explained.shape[0]):
                        rows[a, b] -= explained[c, first + a] * explained[c, first + b]
                for c in range(n_scores):
                    rows[a, size + c] = scores[c, first + a]
            ranks[k] = _eliminate(rows, size, size + n_scores, least)
            for a in range(ranks[k]):
                for c in range(size, size + n_scores):
                    squares[k] += rows[a, c] * rows[a, c]
    return result


def draw_sums(
    const double[:, :] scores, const double[::1] weights, const int64_t[::1] n_draws
):
    """Return three weighted sums over the lines of scores, whose rows come in runs.

    They are of the squares, of the runs' unbiased variances, and of those times the
    weights again. The rows of a run have one weight.
    """
    cdef Py_ssize_t line, run, r, first, count
    cdef double total = 0, within = 0, noise = 0
    cdef double weight, mean, squares
    with nogil:
        for line in range(scores.shape[0]):
            first = 0
            for run in range(n_draws.shape[0]):
                count = n_draws[run]
                weight = weights[first]
                mean = 0
                for r in range(first, first + count):
                    mean += scores[line, r]
                mean /= count
                squares = 0
                for r in range(first, first + count):
                    squares += (scores[line, r] - mean) * (scores[line, r] - mean)
                total += weight * (squares + count * mean * mean)
                if count > 1:
                    squares *= weight * count / (count - 1)
                    within += squares
                    noise += weight * squares
                first += count
    return total, within, noise


def bartlett(
    const double[::1] deviances,
    const int64_t[::1] ranks,
    int node,
    const int32_t[::1] candidates,
    const uint8_t[::1] linked,
    const int64_t[::1] widths,
    const double[:] counts,
    const double[:] effects,
):
    """Return statistics with Bartlett's correction, from deviances for each row.

    ``counts`` has the rows that each column shares with the node, and ``effects`` the
    pairs' design effects. A candidate without rank or rows to spare gets minus infinity.
    """
    result = np.empty(candidates.shape[0])
    cdef double[::1] statistics = result
    cdef Py_ssize_t k, other, n_terms = 1
    cdef double freedom
    for k in range(candidates.shape[0]):
        n_terms += linked[k] * widths[candidates[k]]
    for k in range(candidates.shape[0]):
        other = candidates[k]
        freedom = counts[other] - n_terms + linked[k] * widths[other]
        freedom -= (widths[node] + ranks[k]) / 2.0
        statistics[k] = -INFINITY
        if freedom > 0 and ranks[k] > 0:
            statistics[k] = deviances[k] * freedom / effects[other]
            statistics[k] *= counts[node] / counts[other]
    return result
