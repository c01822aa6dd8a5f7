# The likelihood of an ordinal column given a continuous one, and the rows' influences.

from libc.math cimport cosh, tanh
from libc.stddef cimport ptrdiff_t
from libc.string cimport memset

from .normal_interval cimport Interval, interval, pdf


cdef inline Interval _given(
    const Column* column, int level, double value, double rho, double spread
) noexcept nogil:
    """Return a level's interval, given the value of a column that correlates by rho."""
    cdef double mean = rho * value
    return interval(
        (column.cuts[level] - mean) / spread, (column.cuts[level + 1] - mean) / spread
    )


cdef inline double _serial_score(
    Interval cell, double value, double rho, double spread
) noexcept nogil:
    """Return the slope in z of a row's polyserial log-likelihood."""
    cdef double shift = spread * value
    return cell.at_high * (rho * cell.high - shift) - cell.at_low * (rho * cell.low - shift)


@cython.final
cdef class SerialPair(Pair):
    """Its other column is continuous."""

    cdef const double[::1] weights

    def __init__(self, weights, ptrdiff_t widest):
        super().__init__(weights.sum(), widest)
        self.weights = weights

    cdef void take(self, Column one, Column other, double shared) noexcept nogil:
        self.one = one
        self.other = other
        self.shared = shared

    cdef Slopes slopes(self, double z) noexcept nogil:
        return self._sum_rows(z, NULL)

    cdef Slopes _sum_rows(self, double z, double* sums) noexcept nogil:
        """Also write any ``sums``: of squared scores, and of the scores' slopes in the
        other column's mean and log scale. Those in the cuts then go in `by_cut`.
        """
        cdef Slopes slopes = Slopes(0, 0)
        cdef double rho = tanh(z), spread = 1 / cosh(z)
        cdef double value, weight, score, low, high, at_low, at_high, in_value
        cdef Interval cell
        cdef ptrdiff_t r
        cdef int level
        for r in range(self.weights.shape[0]):
            level = self.one.codes[r]
            if level == self.one.n_levels or self.other.codes[r]:
                continue
            value = self.other.values[r]
            weight = self.weights[r]
            cell = _given(&self.one, level, value, rho, spread)
            score = _serial_score(cell, value, rho, spread)
            # An end u = cut cosh z - value sinh z has these slopes, and is its own second.
            low = rho * cell.low - spread * value
            high = rho * cell.high - spread * value
            slopes.first += weight * score
            slopes.second += weight * (
                cell.at_high * cell.high * (1 - high * high)
                - cell.at_low * cell.low * (1 - low * low)
                - score * score
            )
            if sums:
                at_high = cell.at_high * (rho - cell.high * high - score) / spread
                at_low = -cell.at_low * (rho - cell.low * low - score) / spread
                self.by_cut[0, level + 1] += weight * at_high
                self.by_cut[0, level] += weight * at_low
                in_value = -rho * (at_high + at_low) - spread * (cell.at_high - cell.at_low)
                sums[0] += weight * score * score
                sums[1] -= weight * in_value
                sums[2] -= weight * in_value * value
        return slopes

    cdef double influence(
        self, double z, float* table, ptrdiff_t stride, double* factors
    ) noexcept nogil:
        """Write each code's influence and the three factors, and return the variance."""
        cdef double sums[3]
        cdef double curvature, scale
        cdef int a
        memset(sums, 0, sizeof(sums))
        self.by_cut[0, :] = 0
        curvature = -self._sum_rows(z, sums).second
        # Where a value all but separates the levels, only the prior curves the likelihood.
        curvature = max(curvature, 2 / cosh(z) ** 2)
        scale = 1 / (curvature * cosh(z) ** 2)
        for a in range(1, self.one.n_levels):
            self.by_cut[0, a] /= pdf(self.one.cuts[a])
        self.through_cuts(&self.one, &self.by_cut[0, 0])
        for a in range(self.one.n_levels + 1):
            table[a * stride] = scale * self.by_cut[0, a]
        factors[0] = scale * self.total
        factors[1] = scale * sums[1] * self.total / self.other.count
        factors[2] = scale * sums[2] * self.total / self.other.count
        return self.shared * sums[0] / curvature**2
