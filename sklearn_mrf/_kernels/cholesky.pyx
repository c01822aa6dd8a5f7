"""The sparse Cholesky factor, its solves, and the inverse within its pattern.

Each supernode is a dense panel, stored by rows, with its diagonal block on top.
"""

import numpy as np

cimport cython
from libc.math cimport log, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memmove, memset
from scipy.linalg.cython_blas cimport dgemm, dtrsm
from scipy.linalg.cython_lapack cimport dpotrf

from .signals cimport allow_interrupt

cdef enum:
    NONE = -1
    LEAST_FOR_BLAS = 200  # multiply-adds, below which plain loops are quicker

include "minimum_degree.pxi"
include "supernodes.pxi"


cdef struct Panel:
    double* values
    const int32_t* rows
    int first
    int width
    int height


cdef inline void multiply(
    bint flip_a, bint flip_b, int m, int n, int depth,
    double scale, double* a, double* b, bint adds, double* out,
) noexcept nogil:
    """Write or add ``scale * a @ b``, which is m by n. A flip transposes."""
    cdef int i, j, k
    cdef int lead_a = m if flip_a else depth, lead_b = depth if flip_b else n
    cdef double total, kept = adds
    if <int64_t>m * n * depth >= LEAST_FOR_BLAS:
        dgemm(
            b"T" if flip_b else b"N", b"T" if flip_a else b"N", &n, &m, &depth,
            &scale, b, &lead_b, a, &lead_a, &kept, out, &n,
        )
        return
    for i in range(m):
        for j in range(n):
            total = 0
            for k in range(depth):
                total += (
                    a[k * m + i if flip_a else i * depth + k]
                    * b[j * depth + k if flip_b else k * n + j]
                )
            out[i * n + j] = scale * total + (out[i * n + j] if adds else 0)


cdef inline void substitute(
    double* lower, int width, bint flip, double* x, int count, bint by_rows
) noexcept nogil:
    """Solve by a triangle or its transpose, for ``count`` rows or columns of ``x``."""
    cdef int c, i, k
    cdef int along = 1 if by_rows else count, across = width if by_rows else 1
    cdef double total, one = 1
    cdef double* vector
    if <int64_t>width * width * count >= LEAST_FOR_BLAS:
        if by_rows:
            dtrsm("L", "U", b"N" if flip else b"T", "N", &width, &count, &one, lower, &width, x, &width)
        else:
            dtrsm("R", "U", b"T" if flip else b"N", "N", &count, &width, &one, lower, &width, x, &count)
        return
    for c in range(count):
        vector = x + c * across
        if flip:
            for i in range(width - 1, -1, -1):
                total = vector[i * along]
                for k in range(i + 1, width):
                    total -= lower[k * width + i] * vector[k * along]
                vector[i * along] = total / lower[i * width + i]
        else:
            for i in range(width):
                total = vector[i * along]
                for k in range(i):
                    total -= lower[i * width + k] * vector[k * along]
                vector[i * along] = total / lower[i * width + i]


cdef inline int find_row(const Panel* panel, int row, int low) noexcept nogil:
    """Return the first place from ``low`` on whose row is at least this one."""
    cdef int middle, stride = 1, high = low
    while high < panel.height and panel.rows[high] < row:
        low = high + 1
        high += stride
        stride *= 2
    high = min(high, panel.height)
    while low < high:
        middle = (low + high) // 2
        if panel.rows[middle] < row:
            low = middle + 1
        else:
            high = middle
    return low


@cython.final
cdef class Panels:
    """A lower triangle on the pattern of `supernodes`, whose rows must be sorted."""

    cdef const int32_t[::1] firsts, rows
    cdef const int64_t[::1] starts
    cdef int32_t[::1] owners
    cdef int64_t[::1] offsets
    cdef double[::1] values
    cdef int count, tallest, largest

    def __init__(self, firsts, starts, rows):
        self.firsts, self.starts, self.rows = firsts, starts, rows
        widths, heights = np.diff(firsts), np.diff(starts)
        self.count = len(widths)
        self.tallest = heights.max()
        self.largest = self.tallest * widths.max()
        self.owners = np.repeat(np.arange(self.count, dtype=np.int32), widths)
        self.offsets = np.append(0, np.cumsum(widths * heights))
        self.values = np.zeros(self.offsets[self.count])

    def copy(self):
        """Return panels with values of their own."""
        cdef Panels other = Panels(*map(np.asarray, (self.firsts, self.starts, self.rows)))
        other.values[:] = self.values
        return other

    cdef inline Panel panel(self, int s) noexcept nogil:
        return Panel(
            values=&self.values[self.offsets[s]],
            rows=&self.rows[self.starts[s]],
            first=self.firsts[s],
            width=self.firsts[s + 1] - self.firsts[s],
            height=self.starts[s + 1] - self.starts[s],
        )

    cdef inline double* cell(self, int row, int column) noexcept nogil:
        """Return the address of an entry, or NULL if it is outside the pattern."""
        cdef Panel panel = self.panel(self.owners[column])
        cdef int place = find_row(&panel, row, 0)
        if place == panel.height or panel.rows[place] != row:
            return NULL
        return panel.values + place * panel.width + column - panel.first

    cdef inline int meet(self, const Panel* panel, int top, double** lines) noexcept nogil:
        """Find the panel's rows from ``top`` on in the later panel that owns that row.

        Return how many of them are its columns. ``lines[i][j]`` becomes the entry in
        the i-th of the rows and in column j.
        """
        cdef Panel target = self.panel(self.owners[panel.rows[top]])
        cdef int i, place = 0, n_columns = 0
        for i in range(top, panel.height):
            place = find_row(&target, panel.rows[i], place)
            lines[i - top] = target.values + place * target.width - target.first
            n_columns += place < target.width
            place += 1
        return n_columns

    def factorise(
        self,
        const int64_t[::1] starts,
        const int32_t[::1] columns,
        const double[::1] data,
        const double[::1] least_pivots,
    ):
        """Become the factor of an upper triangle, and return the log determinant.

        Return None unless every pivot is above its least.
        """
        cdef double[::1] update = np.empty(self.largest)
        cdef size_t[::1] addresses = np.empty(self.tallest, np.uintp)
        cdef double** lines = <double**>&addresses[0]
        cdef int s, i, j, top, m, n, info = 0
        cdef int64_t k
        cdef double pivot, log_det = 0, work = 0
        cdef double* below
        cdef Panel panel
        with nogil:
            for s in range(self.count):
                panel = self.panel(s)
                for j in range(panel.first, panel.first + panel.width):
                    for k in range(starts[j], starts[j + 1]):
                        self.cell(columns[k], j)[0] += data[k]
                if panel.width == 1:
                    panel.values[0] = sqrt(panel.values[0])
                else:
                    dpotrf("U", &panel.width, panel.values, &panel.width, &info)
                for j in range(panel.width):
                    pivot = panel.values[j * panel.width + j] ** 2
                    if info or not pivot > least_pivots[panel.first + j]:
                        with gil:
                            return None
                    log_det += log(pivot)
                top = panel.width
                below = panel.values + top * panel.width
                substitute(panel.values, panel.width, False, below, panel.height - top, True)
                while top < panel.height:
                    m = panel.height - top
                    n = self.meet(&panel, top, lines)
                    below = panel.values + top * panel.width
                    multiply(False, True, m, n, panel.width, 1, below, below, False, &update[0])
                    for i in range(m):
                        for j in range(n):
                            lines[i][panel.rows[top + j]] -= update[i * n + j]
                    top += n
                    work += <double>m * n * panel.width
                    allow_interrupt(&work)
        return log_det

    def solve(self, double[:, ::1] x, bint transposed):
        """Replace the columns of ``x`` by their solutions, by L or by its transpose."""
        cdef int count = x.shape[1], s, i, c, m
        cdef double[:, ::1] gathered = np.empty((self.tallest, count))
        cdef double* own
        cdef double* below
        cdef double work = 0
        cdef Panel panel
        if count == 0:
            return
        with nogil:
            for s in range(self.count):
                panel = self.panel(self.count - 1 - s if transposed else s)
                own = &x[panel.first, 0]
                below = panel.values + panel.width * panel.width
                m = panel.height - panel.width
                if transposed:
                    for i in range(m):
                        for c in range(count):
                            gathered[i, c] = x[panel.rows[panel.width + i], c]
                    multiply(True, False, panel.width, count, m, -1, below, &gathered[0, 0], True, own)
                    substitute(panel.values, panel.width, True, own, count, False)
                else:
                    substitute(panel.values, panel.width, False, own, count, False)
                    multiply(False, False, m, count, panel.width, 1, below, own, False, &gathered[0, 0])
                    for i in range(m):
                        for c in range(count):
                            x[panel.rows[panel.width + i], c] -= gathered[i, c]
                work += <double>panel.height * panel.width * count
                allow_interrupt(&work)

    def invert(self):
        """Turn the factor into the matrix's inverse, by Takahashi's recurrences.

        With Z the inverse and Y = L21 L11^-1, a panel gets Z21 = -Z22 Y and
        Z11 = (L11 L11')^-1 - Y' Z21. Later panels hold all of Z22 that is needed.
        """
        cdef double[:, ::1] scratch = np.empty((2, self.largest))
        cdef double* fresh = &scratch[0, 0]
        cdef double* block = &scratch[1, 0]
        cdef size_t[::1] addresses = np.empty(self.tallest, np.uintp)
        cdef double** lines = <double**>&addresses[0]
        cdef int s, i, j, top, m, n, w
        cdef double work = 0
        cdef double* Y
        cdef Panel panel
        with nogil:
            for s in range(self.count - 1, -1, -1):
                panel = self.panel(s)
                top = w = panel.width
                Y = panel.values
                memset(fresh, 0, panel.height * w * sizeof(double))
                for j in range(w):
                    fresh[j * w + j] = 1
                substitute(panel.values, w, False, fresh, w, True)
                substitute(panel.values, w, True, fresh, w, True)
                substitute(panel.values, w, True, Y + w * w, panel.height - w, True)
                while top < panel.height:
                    m = panel.height - top
                    n = self.meet(&panel, top, lines)
                    for i in range(m):
                        for j in range(n):
                            block[i * n + j] = lines[i][panel.rows[top + j]]
                    multiply(False, False, m, w, n, -1, block, Y + top * w, True, fresh + top * w)
                    multiply(
                        True, False, n, w, m - n,
                        -1, block + n * n, Y + (top + n) * w, True, fresh + top * w,
                    )
                    top += n
                    work += 2.0 * m * n * w
                    allow_interrupt(&work)
                m = panel.height - w
                multiply(True, False, w, w, m, -1, Y + w * w, fresh + w * w, True, fresh)
                # Rounding leaves an asymmetry, which the recurrences would amplify.
                for i in range(w):
                    for j in range(i):
                        fresh[j * w + i] = fresh[i * w + j]
                memcpy(panel.values, fresh, panel.height * w * sizeof(double))

    def entries(self, const int32_t[::1] rows, const int32_t[::1] columns):
        """Return entries of the lower triangle, or of its mirror image."""
        result = np.empty(rows.shape[0])
        cdef double[::1] out = result
        cdef double* found
        cdef Py_ssize_t k
        for k in range(rows.shape[0]):
            found = self.cell(max(rows[k], columns[k]), min(rows[k], columns[k]))
            if found == NULL:
                raise IndexError("An entry is outside the factor's pattern.")
            out[k] = found[0]
        return result
