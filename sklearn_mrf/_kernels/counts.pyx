"""Sufficient statistics of 0/1 tables, by popcount on bit-packed columns."""

import numpy as np

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int64_t, uint64_t


cdef extern from "counts.h" nogil:
    enum: PACK_WIDTH, WORD_BITS
    void pack_word(
        const int8_t* rows, int n_rows, ptrdiff_t row_stride, int width, uint64_t* out,
        ptrdiff_t out_stride,
    )
    double count_both(
        const uint64_t* a, const uint64_t* b, ptrdiff_t n_words, const double* weights
    )


cdef const double* _first(const double[::1] values) noexcept:
    """Return the address of the values, or NULL for None."""
    if values is None:
        return NULL
    return &values[0]


def pack_columns(const int8_t[:, ::1] rows):
    """Return one bit string a column, with a bit set where the cell is 1."""
    cdef Py_ssize_t n = rows.shape[0]
    cdef Py_ssize_t p = rows.shape[1]
    cdef Py_ssize_t n_words = (n + WORD_BITS - 1) // WORD_BITS
    cdef Py_ssize_t word, strip, first, width, row, n_rows
    packed = np.empty((p, n_words), dtype=np.uint64)
    cdef uint64_t[:, ::1] bits = packed
    with nogil:
        for strip in range((p + PACK_WIDTH - 1) // PACK_WIDTH):
            first = strip * PACK_WIDTH
            width = min(<Py_ssize_t>PACK_WIDTH, p - first)
            for word in range(n_words):
                row = word * WORD_BITS
                n_rows = min(<Py_ssize_t>WORD_BITS, n - row)
                pack_word(&rows[row, first], n_rows, p, width, &bits[first, word], n_words)
    return packed


def pair_counts(
    const uint64_t[:, ::1] bits, const int64_t[:, ::1] pairs, const double[::1] weights
):
    """Return, for each pair of columns, the weight of the rows where both are on."""
    cdef const double* weight = _first(weights)
    cdef Py_ssize_t e
    result = np.empty(pairs.shape[0])
    cdef double[::1] counts = result
    with nogil:
        for e in range(pairs.shape[0]):
            counts[e] = count_both(
                &bits[pairs[e, 0], 0], &bits[pairs[e, 1], 0], bits.shape[1], weight
            )
    return result
