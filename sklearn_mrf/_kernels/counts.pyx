"""Sufficient statistics of 0/1 tables, by popcount on bit-packed columns."""

import numpy as np

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t

from .signals cimport allow_interrupt


cdef extern from "counts.h" nogil:
    enum: PACK_WIDTH, WORD_BITS
    void pack_word(
        const int8_t* rows, int n_rows, ptrdiff_t row_stride, int width, uint64_t* out,
        ptrdiff_t out_stride,
    )
    double count_both(
        const uint64_t* a, const uint64_t* b, ptrdiff_t n_words, const double* weights
    )

cdef enum:
    TILE = 32  # bit strings that stay in the cache while all the others pass by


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


cdef inline Py_ssize_t _first_pairing(
    const int64_t[:, ::1] pairs, const int32_t[:, ::1] places, Py_ssize_t e, Py_ssize_t f
) noexcept nogil:
    """Return the cell, in the lower triangle, that counts the columns of pairs e and f.

    It is that of their two lowest columns and their two highest, if both are pairs.
    """
    cdef int64_t inner_low = max(pairs[e, 0], pairs[f, 0])
    cdef int64_t inner_high = min(pairs[e, 1], pairs[f, 1])
    cdef Py_ssize_t low = places[min(pairs[e, 0], pairs[f, 0]), min(inner_low, inner_high)]
    cdef Py_ssize_t high = places[max(inner_low, inner_high), max(pairs[e, 1], pairs[f, 1])]
    if low < 0 or high < 0:
        low = e
        high = f
    return max(low, high) * pairs.shape[0] + min(low, high)


def add_pair_products(
    const uint64_t[:, ::1] bits, const int64_t[:, ::1] pairs, double[:, ::1] totals
):
    """Add, for every two pairs of columns, the number of rows where all four are on.

    Each pair has its lower column first, and ``totals`` holds only earlier such counts.
    Four columns can be paired in three ways, which are counted once.
    """
    cdef Py_ssize_t size = pairs.shape[0]
    first, second = np.asarray(pairs).T
    place_array = np.full((bits.shape[0], bits.shape[0]), -1, np.int32)
    place_array[first, second] = np.arange(size)
    cdef const int32_t[:, ::1] places = place_array
    cdef const uint64_t[:, ::1] both = np.asarray(bits)[first] & np.asarray(bits)[second]
    cdef double* cells = &totals[0, 0]
    cdef double work = 0
    cdef Py_ssize_t tile, last, e, f
    with nogil:
        for tile in range((size + TILE - 1) // TILE):
            last = min((tile + 1) * TILE, size)
            for f in range(last):
                for e in range(max(tile * TILE, f), last):
                    if _first_pairing(pairs, places, e, f) == e * size + f:
                        totals[e, f] += count_both(&both[e, 0], &both[f, 0], both.shape[1], NULL)
            work += <double>TILE * last * both.shape[1]
            allow_interrupt(&work)
        for e in range(size):
            for f in range(e + 1):
                totals[e, f] = totals[f, e] = cells[_first_pairing(pairs, places, e, f)]
