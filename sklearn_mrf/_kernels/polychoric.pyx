"""Two-step correlations of latent normal columns, and each row's influence on them.

With the thresholds fixed, each pair maximises its own likelihood, by Newton's method on
Fisher's ``z = atanh(rho)``. This file walks the pairs, and those that it includes fit one.
"""

import numpy as np

cimport cython
from libc.math cimport sqrt, tanh
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int16_t, int64_t
from libc.string cimport memcpy, memset

from .normal_interval cimport Interval
from .signals cimport allow_interrupt

include "latent_pair.pxi"
include "bivariate_cells.pxi"
include "polychoric_table.pxi"
include "polyserial.pxi"

cdef enum:
    ROW_COST = 100  # of a polyserial likelihood, in multiply-adds


@cython.final
cdef class LatentPairs:
    """The pairs of a table's columns, each in the rows that show both.

    ``codes`` has a row a column: levels from 0, and the number of levels at a gap. A
    continuous column has one level, and the next row of ``values``, which is standardised.
    Column j has the places from ``starts[j]`` in ``cuts`` and ``below``, which hold its
    thresholds, the two infinite ones included, and the share of its cells below each.
    """

    cdef const int16_t[:, ::1] codes
    cdef const double[:, ::1] values
    cdef const double[::1] weights, cuts, below, counts
    cdef const int64_t[::1] starts, value_rows
    cdef double total
    cdef ptrdiff_t p, n

    #: The two-step estimates; the same with the loose ones moved to their posterior
    #: mode under a flat prior; and the variance of each z, times the pair's rows.
    cdef readonly object estimates, steadied, variances
    #: 1 or -1 where the likelihood rises all the way to that correlation, and else 0.
    cdef readonly object open_ends
    cdef double[:, ::1] rho
    # For two ordinal columns, the influence of each pair of codes. Beside a continuous
    # one, that of each code through the thresholds, and three factors: on the score, and
    # on the row's influence on the mean and on the log of the scale.
    cdef float[:, ::1] table
    cdef double[:, :, ::1] factors

    cdef Column one, other  # the pair at hand
    cdef TablePair crossed
    cdef SerialPair serial

    def __init__(self, codes, values, weights, starts, cuts, below):
        self.codes = codes
        self.values = values
        self.weights = weights
        self.starts = starts
        self.cuts = cuts
        self.below = below
        self.p, self.n = codes.shape
        self.total = weights.sum()
        widths = np.diff(starts)
        self.value_rows = np.cumsum(widths == 2, dtype=np.int64) - 1
        self.counts = np.array([weights @ (x < w - 1) for x, w in zip(codes, widths)])
        widest = widths.max(initial=0)
        self.crossed = TablePair(weights, widest)
        self.serial = SerialPair(weights, widest)

    cdef Column _column(self, ptrdiff_t j) noexcept nogil:
        cdef ptrdiff_t start = self.starts[j]
        cdef int n_levels = self.starts[j + 1] - start - 1
        cdef const double* values = NULL
        if n_levels == 1:
            values = &self.values[self.value_rows[j], 0]
        return Column(
            n_levels, start, &self.codes[j, 0], values, &self.cuts[start],
            &self.below[start], self.counts[j],
        )

    cdef void _take(self, ptrdiff_t i, ptrdiff_t j) noexcept nogil:
        """Make this the pair at hand, with any lone continuous column as the other."""
        self.one = self._column(i)
        self.other = self._column(j)
        if self.one.values:
            self.one, self.other = self.other, self.one

    cdef double _pearson(self, double shared) noexcept nogil:
        cdef double x, y, weight, product
        cdef double sum_x = 0, sum_y = 0, xx = 0, yy = 0, xy = 0
        cdef ptrdiff_t r
        for r in range(self.n):
            weight = 0 if self.one.codes[r] | self.other.codes[r] else self.weights[r]
            x = self.one.values[r]
            y = self.other.values[r]
            sum_x += weight * x
            sum_y += weight * y
            xx += weight * x * x
            yy += weight * y * y
            xy += weight * x * y
        product = (xx - sum_x * sum_x / shared) * (yy - sum_y * sum_y / shared)
        if not product > 0:
            return 0
        return min(max((xy - sum_x * sum_y / shared) / sqrt(product), -1), 1)

    cdef double _influence(self, double z, double* factors) noexcept nogil:
        """Fill the pair's part of `table` and its factors, and return its variance."""
        cdef float* table = &self.table[self.one.start, self.other.start]
        if self.one.values:
            factors[0] = self.total / self.crossed.shared
            return 1
        if self.other.values:
            return self.serial.influence(z, table, self.table.shape[1], factors)
        return self.crossed.influence(z, table, self.table.shape[1])

    def estimate(self, const unsigned char[:, ::1] wanted, bint with_influence):
        """Set the estimates of the wanted pairs, and leave the others at 0.

        ``variances`` and `influences` need ``with_influence``.
        """
        self.estimates = np.eye(self.p)
        self.steadied = np.eye(self.p)
        self.variances = np.ones((self.p, self.p))
        self.open_ends = np.zeros((self.p, self.p))
        self.rho = self.steadied.copy()
        if with_influence:
            self.table = np.zeros((len(self.cuts), len(self.cuts)), dtype=np.float32)
            self.factors = np.zeros((self.p, self.p, 3))
        cdef double[:, ::1] estimates = self.estimates, variances = self.variances
        cdef double[:, ::1] open_ends = self.open_ends
        cdef double work = 0, z = 0, shared
        cdef ptrdiff_t i, j
        with nogil:
            for i in range(self.p):
                for j in range(i + 1, self.p):
                    if not wanted[i, j]:
                        continue
                    self._take(i, j)
                    self.crossed.take(self.one, self.other)
                    shared = self.crossed.shared
                    if self.one.values:
                        estimates[i, j] = self._pearson(shared)
                        self.rho[i, j] = estimates[i, j]
                    elif self.other.values:
                        self.serial.take(self.one, self.other, shared)
                        z = self.serial.correlate(&estimates[i, j], &open_ends[i, j])
                        self.rho[i, j] = tanh(z)
                    else:
                        z = self.crossed.correlate(&estimates[i, j], &open_ends[i, j])
                        self.rho[i, j] = tanh(z)
                    if with_influence:
                        variances[i, j] = self._influence(z, &self.factors[i, j, 0])
                    estimates[j, i] = estimates[i, j]
                    open_ends[j, i] = open_ends[i, j]
                    variances[j, i] = variances[i, j]
                    self.rho[j, i] = self.rho[i, j]
                    work += self.n * (ROW_COST if self.other.values else 1)
                    work += self.crossed.normal.n_inner * ROW_COST
                    allow_interrupt(&work)
        self.steadied[:] = self.rho

    def likelihood_variances(self, const double[:, ::1] nulls):
        """Return the variances at which Wald's tests of these nulls are likelihood ratios.

        They are those of the steadied correlations, times the pair's rows. A pair with a
        continuous column gets NaN.
        """
        result = np.full((self.p, self.p), np.nan)
        cdef double[:, ::1] variances = result
        cdef double work = 0
        cdef ptrdiff_t i, j
        with nogil:
            for i in range(self.p):
                for j in range(i + 1, self.p):
                    self._take(i, j)
                    if self.other.values:
                        continue
                    self.crossed.take(self.one, self.other)
                    variances[i, j] = variances[j, i] = self.crossed.likelihood_variance(
                        self.rho[i, j], nulls[i, j]
                    )
                    work += self.n + self.crossed.normal.n_inner * ROW_COST
                    allow_interrupt(&work)
        return result

    cdef void _write_influences(
        self, ptrdiff_t i, ptrdiff_t j, ptrdiff_t first, ptrdiff_t n, float* out
    ) noexcept nogil:
        cdef const float* table = &self.table[self.one.start, self.other.start]
        cdef const double* factors = &self.factors[i, j, 0]
        cdef const int16_t* levels = self.one.codes + first
        cdef const int16_t* others = self.other.codes + first
        cdef ptrdiff_t r, stride = self.table.shape[1]
        cdef double rho = self.rho[i, j], spread = sqrt(1 - rho * rho), x, y, influence
        cdef Interval cell
        if not self.other.values:
            for r in range(n):
                out[r] = table[levels[r] * stride + others[r]]
        elif self.one.values:
            for r in range(n):
                x = self.one.values[first + r]
                y = self.other.values[first + r]
                influence = factors[0] * (x * y - rho * (x * x + y * y) / 2)
                out[r] = 0 if levels[r] | others[r] else influence
        else:
            for r in range(n):
                influence = table[levels[r] * stride]
                y = self.other.values[first + r]
                if not others[r]:
                    influence += factors[1] * y + factors[2] * (y * y - 1) / 2
                    if levels[r] < self.one.n_levels:
                        cell = _given(&self.one, levels[r], y, rho, spread)
                        influence += factors[0] * _serial_score(cell, y, rho, spread)
                out[r] = influence

    def influences(self, ptrdiff_t first, ptrdiff_t last):
        """Return some rows' influence on each steadied correlation, by pair and row.

        To first order, an estimate's error is the weighted mean of these over all rows.
        """
        result = np.empty((self.p, self.p, last - first), dtype=np.float32)
        cdef float[:, :, ::1] out = result
        cdef size_t size = (last - first) * sizeof(float)
        cdef ptrdiff_t i, j
        with nogil:
            for i in range(self.p):
                memset(&out[i, i, 0], 0, size)
                for j in range(i + 1, self.p):
                    self._take(i, j)
                    self._write_influences(i, j, first, last - first, &out[i, j, 0])
                    memcpy(&out[j, i, 0], &out[i, j, 0], size)
        return result
