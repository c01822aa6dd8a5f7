"""The systems that a normal's rows pose for their unobserved cells.

With U unobserved, each row needs the inverse of ``K_UU``, which a sparse precision splits
into small blocks. If few cells O are observed, that of the covariance's ``W_OO`` serves
instead. A row with the same gaps as the one before it shares that one's inverse.
"""

import numpy as np

cimport cython
from libc.math cimport NAN, isnan, log, sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dgemm
from scipy.linalg.cython_lapack cimport dpotrf, dpotri

from .signals cimport allow_interrupt


cdef extern from "small.h" nogil:
    void dot_rows(
        const double* A, const int32_t* listed, int n_listed, const double* x, int n, double* out
    )
    void combine_rows(
        const double* A, const int32_t* listed, int n_listed, const double* factors, int n,
        double* out,
    )
    void subtract_products(const double* x, const double* y, int n_rows, int n, double* out)
    double invert_small(double* A, int n, int width)

cdef extern from "columns.h" nogil:
    void deviate_row(
        const double* x, ptrdiff_t p, double factor, const double* centre, double* out
    )

cdef enum:
    SMALL = 56  # past this size, LAPACK's blocked loops are the faster
    SPARSE = 8  # a precision is sparse if under one cell in this many is not zero
    FEW = 32    # past this size, a block's slopes are quicker as a dense product
    BATCH = 32  # rows whose products are summed in one call

cdef double LEAST_PRODUCT = 1e-100
# An odd multiplier, so that a pattern's key depends on every one of its gaps.
cdef uint64_t MIXER = 0x9E3779B97F4A7C15

include "gaps_pattern.pxi"


def count_gaps(const double[:, ::1] rows):
    """Return each row's number of NaN, and a key that rows with the same ones share."""
    result = np.empty((2, rows.shape[0]), dtype=np.int64)
    cdef int64_t[:, ::1] out = result
    cdef ptrdiff_t r, j
    cdef uint64_t key, is_gap
    cdef int64_t count
    with nogil:
        for r in range(rows.shape[0]):
            count = key = 0
            for j in range(rows.shape[1]):
                is_gap = rows[r, j] != rows[r, j]
                count += is_gap
                key += is_gap * (((j + 1) * MIXER) ^ ((j + 1) * MIXER >> 29))
            out[0, r] = count
            out[1, r] = key
    return result[0], result[1]


def solve_gaps(
    const double[:, ::1] rows,
    const double[::1] mean,
    Precision model,
    const int64_t[::1] listed,
    int most,
    const double[::1] weights,
    double[:, ::1] away,
    double[::1] log_dets,
    double[:, ::1] variances,
):
    """Condition the listed rows, none of which has over ``most`` unobserved cells.

    Write their expected deviations from the mean in ``away``, and ``log det K_UU``. Unless
    it is None, write in ``variances`` each cell's, given the other observed cells.

    Return the weighted sums of the inverses of ``K_UU`` and of ``W_OO``, as halves to be
    added to their transposes, and the weight of the latter. They need ``weights``.
    """
    cdef bint with_variances = variances is not None
    cdef bint with_weights = weights is not None
    cdef _Pattern pattern = _Pattern(model, most, with_variances)
    cdef ptrdiff_t p = pattern.p
    cdef ptrdiff_t side = p if with_weights else 0
    result = np.zeros((1 + model.has_covariance, side, side))
    cdef double[:, :, ::1] halves = result
    cdef ptrdiff_t k, row
    cdef double weight = 0, flipped_weight = 0, work = 0
    with nogil:
        for k in range(listed.shape[0]):
            row = listed[k]
            if not pattern.is_that_of(&rows[row, 0]):
                if weight:
                    pattern.add_half(weight, &halves[pattern.is_flipped, 0, 0])
                weight = 0
                pattern.solve(&rows[row, 0])
                if with_variances:
                    pattern.variances(&variances[row, 0])
                work += <double>pattern.size * pattern.size * p
            elif with_variances:
                memcpy(&variances[row, 0], &variances[listed[k - 1], 0], p * sizeof(double))
            deviate_row(&rows[row, 0], p, 1, &mean[0], &away[row, 0])
            pattern.fill(&away[row, 0])
            log_dets[row] = pattern.log_det
            if with_weights:
                weight += weights[row]
                flipped_weight += pattern.is_flipped * weights[row]
            work += (pattern.size + 1) * p
            allow_interrupt(&work)
        if weight:
            pattern.add_half(weight, &halves[pattern.is_flipped, 0, 0])
    return result, flipped_weight


cdef int _locate_slopes(
    _Pattern pattern, const double* row, int32_t* seen, int64_t* places, double* signs
) noexcept nogil:
    """List and count the observed cells, and say where a node finds each gap's slope.

    A flipped pattern has the slopes transposed and negated. An observed cell has none,
    and gets the sign 0.
    """
    cdef int a, j, n_seen = 0
    for j in range(pattern.p):
        seen[n_seen] = j
        n_seen += row[j] == row[j]
        places[j] = j * pattern.is_flipped
        signs[j] = (row[j] != row[j]) * (1 - 2 * pattern.is_flipped)
    if not pattern.is_flipped:
        for a in range(pattern.size):
            places[pattern.columns[a]] = <int64_t>a * pattern.p
    return n_seen


def blind_products(
    const double[:, ::1] rows,
    const double[::1] mean,
    Precision model,
    const int64_t[::1] listed,
    int most,
    const double[::1] weights,
    const int64_t[::1] starts,
    const int64_t[::1] members,
):
    """Sum the products of each node's members, with their gaps filled blind to the node.

    Node i has ``members[starts[i]:starts[i + 1]]``, where p is a column of ones. A row
    counts if it shows the node, by its weight times the node's precision given the row's
    other cells, over ``K_ii``.
    Return the nodes' square matrices, about the mean, one after another.
    """
    cdef _Pattern pattern = _Pattern(model, most, True)
    cdef int p = pattern.p, width = members.shape[0]
    result = np.zeros((np.diff(starts) ** 2).sum())
    cdef double[::1] sums = result
    cdef double[:, ::1] batch = np.empty((BATCH, width))
    cdef double[::1] away = np.ones(p + 1)
    cdef double[::1] variances = np.empty(p)
    cdef double[::1] pulls = np.empty(p)
    cdef int32_t[::1] seen = np.empty(p + 1, dtype=np.int32)
    cdef int64_t[::1] places = np.zeros(p + 1, dtype=np.int64)
    cdef double[::1] signs = np.zeros(p + 1)
    cdef const double* slopes
    cdef double one = 1, work = 0
    cdef double root, residual
    cdef double* block
    cdef double* cells
    cdef ptrdiff_t k, row, i, j, arc
    cdef int a, size, n_seen = 0, n_batched = 0
    pattern.slopes[:, :] = 0
    with nogil:
        for k in range(listed.shape[0]):
            row = listed[k]
            if not pattern.is_that_of(&rows[row, 0]):
                pattern.solve(&rows[row, 0])
                pattern.variances(&variances[0])
                n_seen = _locate_slopes(pattern, &rows[row, 0], &seen[0], &places[0], &signs[0])
            deviate_row(&rows[row, 0], p, 1, &mean[0], &away[0])
            pattern.fill(&away[0])
            model.times(&seen[0], n_seen, &away[0], &pulls[0])
            cells = &batch[n_batched, 0]
            memset(cells, 0, width * sizeof(double))
            for a in range(n_seen):
                i = seen[a]
                root = sqrt(weights[row] / (variances[i] * pattern.diagonal[i]))
                residual = variances[i] * pulls[a]
                slopes = &pattern.slopes[a, 0] if pattern.is_flipped else &pattern.slopes[0, i]
                # A filled cell gives back what the node's own residual added to it.
                for arc in range(starts[i], starts[i + 1]):
                    j = members[arc]
                    cells[arc] = root * (away[j] + signs[j] * slopes[places[j]] * residual)
            n_batched += 1
            if n_batched == BATCH or k == listed.shape[0] - 1:
                block = &sums[0]
                for i in range(p):
                    size = starts[i + 1] - starts[i]
                    cells = &batch[0, starts[i]]
                    dgemm(
                        "N", "T", &size, &size, &n_batched, &one, cells, &width, cells,
                        &width, &one, block, &size,
                    )
                    block += <ptrdiff_t>size * size
                n_batched = 0
            work += (<double>pattern.size * pattern.size + p) * p
            allow_interrupt(&work)
    return result
