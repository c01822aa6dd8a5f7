"""Single passes over weighted rows of measurements, with NaN for unobserved cells."""

import numpy as np

from libc.float cimport DBL_MIN
from libc.math cimport sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t, uint8_t


cdef extern from "columns.h" nogil:
    int64_t tally_row(
        const double* x, ptrdiff_t p, double weight, double* counts, double* sums,
        double* low, double* high,
    )
    void add_squares(
        const double* x, ptrdiff_t p, double weight, const double* centre, double* sums
    )
    void deviate_row(
        const double* x, ptrdiff_t p, double factor, const double* centre, double* out
    )
    void standardise_row(
        const double* x, ptrdiff_t p, const double* centre, const double* scale, double* out
    )
    void even_moments(
        const double* x, double offset, const double* weights, ptrdiff_t n, double* second,
        double* fourth,
    )
    void scale_column(double* x, double offset, double scale, double* totals, ptrdiff_t n)
    void judge_row(
        const double* x, ptrdiff_t p, const double* precisions, const double* spreads,
        double* scores, double* filled, double* variances, double* known,
    )
    double linked_fourth(
        const double* x, const double* y, double r, const double* weights, double* work, int n
    )


def tally(rows, weights):
    """Return the observed cells' weight, sum, least and greatest in each column.

    A column without any has infinite extremes. Last comes whether each row has a gap.
    """
    cdef const double[:, ::1] X = np.ascontiguousarray(rows, dtype=np.float64)
    cdef const double[::1] w = np.ascontiguousarray(weights, dtype=np.float64)
    cdef ptrdiff_t r, p = X.shape[1]
    result = np.zeros((4, p))
    result[2] = np.inf
    result[3] = -np.inf
    flags = np.zeros(X.shape[0], dtype=bool)
    cdef double[:, ::1] sums = result
    cdef uint8_t[::1] has_gap = flags
    with nogil:
        for r in range(X.shape[0] if p else 0):
            has_gap[r] = 0 < tally_row(
                &X[r, 0], p, w[r], &sums[0, 0], &sums[1, 0], &sums[2, 0], &sums[3, 0]
            )
    return result[0], result[1], result[2], result[3], flags


def squared_deviations(rows, weights, const double[::1] centre):
    """Return each column's weighted sum of its observed cells' squared deviations."""
    cdef const double[:, ::1] X = np.ascontiguousarray(rows, dtype=np.float64)
    cdef const double[::1] w = np.ascontiguousarray(weights, dtype=np.float64)
    cdef ptrdiff_t r, p = X.shape[1]
    result = np.zeros(p)
    cdef double[::1] sums = result
    with nogil:
        for r in range(X.shape[0] if p else 0):
            add_squares(&X[r, 0], p, w[r], &centre[0], &sums[0])
    return result


def scatter(rows, weights, const double[::1] centre):
    """Return the weighted sum of ``(x - centre)(x - centre)'``, with 0 in the gaps."""
    cdef const double[:, ::1] X = np.ascontiguousarray(rows, dtype=np.float64)
    cdef const double[::1] w = np.ascontiguousarray(weights, dtype=np.float64)
    cdef ptrdiff_t r, p = X.shape[1]
    scaled = np.empty((X.shape[0], p))
    cdef double[:, ::1] out = scaled
    with nogil:
        for r in range(X.shape[0] if p else 0):
            deviate_row(&X[r, 0], p, sqrt(w[r]), &centre[0], &out[r, 0])
    return scaled.T @ scaled


def standardised(rows, const double[::1] centre, const double[::1] scale):
    """Return ``(rows - centre) / scale``."""
    cdef const double[:, ::1] X = np.ascontiguousarray(rows, dtype=np.float64)
    cdef ptrdiff_t r, p = X.shape[1]
    result = np.empty((X.shape[0], p))
    cdef double[:, ::1] out = result
    with nogil:
        for r in range(X.shape[0] if p else 0):
            standardise_row(&X[r, 0], p, &centre[0], &scale[0], &out[r, 0])
    return result


def rescale(
    double[:, ::1] columns,
    const double[::1] offsets,
    const double[::1] weights,
    const double[::1] targets,
):
    """Take its offset from each column, and scale its weighted squares to its target.

    Return each column's weighted sum of fourth powers, and each row's sum of squares.
    """
    cdef ptrdiff_t j, n = columns.shape[1]
    by_column = np.empty(columns.shape[0])
    by_row = np.zeros(n)
    cdef double[::1] fourths = by_column, totals = by_row
    cdef double second, fourth, ratio
    with nogil:
        for j in range(columns.shape[0]):
            even_moments(&columns[j, 0], offsets[j], &weights[0], n, &second, &fourth)
            ratio = targets[j] / max(second, DBL_MIN)
            fourths[j] = fourth * ratio * ratio
            scale_column(&columns[j, 0], offsets[j], sqrt(ratio), &totals[0], n)
    return by_column, by_row


def gap_residuals(
    const double[:, ::1] rows,
    double[:, ::1] scores,
    double[:, ::1] filled,
    double[:, ::1] variances,
    const double[::1] precisions,
    const double[::1] spreads,
):
    """Return the share of each cell's variance that is known, and change three in place.

    ``variances`` holds each cell's, given its row's other observed cells. It becomes its
    sharpness: its precision over its column's in ``precisions``. In a gap, that and the
    score become zero, and the known share is 1 less its variance over ``spreads``; it is
    1 elsewhere. ``filled`` is squared.
    """
    result = np.empty((rows.shape[0], rows.shape[1]))
    cdef double[:, ::1] known = result
    cdef ptrdiff_t r
    with nogil:
        for r in range(rows.shape[0]):
            judge_row(
                &rows[r, 0], rows.shape[1], &precisions[0], &spreads[0], &scores[r, 0],
                &filled[r, 0], &variances[r, 0], &known[r, 0],
            )
    return result


def linked_fourths(
    const double[:, ::1] columns,
    const double[::1] weights,
    const int64_t[:] first,
    const int64_t[:] second,
    const double[::1] r,
):
    """Return the weighted sum of ``((x + r y)(y + r x))^2`` for pairs of columns.

    A row in which x or y is zero adds nothing.
    """
    cdef int n = columns.shape[1]
    result = np.empty(r.shape[0])
    cdef double[::1] sums = result
    cdef double[::1] work = np.empty(n)
    cdef ptrdiff_t k
    with nogil:
        for k in range(r.shape[0]):
            sums[k] = linked_fourth(
                &columns[first[k], 0], &columns[second[k], 0], r[k], &weights[0], &work[0], n
            )
    return result
