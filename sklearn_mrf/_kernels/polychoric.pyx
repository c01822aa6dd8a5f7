"""Two-step correlations of latent normal columns, and each row's influence on them.

With the thresholds fixed, each pair maximises its own likelihood, by Newton's method on
Fisher's ``z = atanh(rho)``. A cell's probability is a signed sum over its corners (h, k)
of the distribution function, which is ``Phi(h) Phi(k)`` at z = 0 and has the slope

    exp(-((h - k)^2 (1 + e^2z) + (h + k)^2 (1 + e^-2z)) / 8) / (2 pi cosh z).
"""

import numpy as np

cimport cython
from libc.math cimport (
    INFINITY, M_PI, M_SQRT1_2, atanh, ceil, copysign, cosh, erfc, exp, fabs, isfinite, sqrt,
    tanh,
)
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int16_t, int64_t
from libc.string cimport memcpy, memset

from .signals cimport allow_interrupt


cdef extern from "polychoric.h" nogil:
    void add_densities(
        const double* apart, const double* together, double a, double b, double scale,
        double* sums, ptrdiff_t n,
    )

cdef enum:
    N_NODES = 8  # of either quadrature
    REGISTER = 8  # corners are padded to whole registers
    MAX_STEPS = 100
    ROW_COST = 100  # of a polyserial likelihood, in multiply-adds

# lavaan's limit on a correlation.
cdef double BOUND = atanh(0.999)
# Newton's method doubles the digits, so the error after such a step is near its square.
cdef double LAST_STEP = 1e-5
cdef double LONGEST_STEP = 0.5
# Over a stretch of z this long, Gauss-Legendre quadrature is exact to rounding.
cdef double PANEL = 0.5
# Below this, a cell's probability is mostly the rounding error of its corners.
cdef double FAINT = 1e-11
# From this exponent on, a corner's slope decays fast enough for Gauss-Laguerre.
cdef double STEEP = 4
# Past so many standard deviations the normal tail underflows, and its series is exact.
cdef double FAR = 30
# lavaan moves this count into the one empty cell of a two-by-two table.
cdef double HALF_CASE = 0.5
# An estimate is loose if a flat prior on rho would move its z by more than this.
cdef double LOOSE = 0.2
cdef double LEAST_INFORMATION = 1e-12
# A null this close to an estimate is moved away, lest rounding decide their ratio.
cdef double LEAST_STEP = 1e-2

# Those of Gauss-Legendre quadrature, from 0 to 1.
cdef double[::1] TWO_NODES = (1 + np.polynomial.legendre.leggauss(2)[0]) / 2
cdef double[::1] LEGENDRE_NODES, LEGENDRE_WEIGHTS, LAGUERRE_NODES, LAGUERRE_WEIGHTS
LEGENDRE_NODES, LEGENDRE_WEIGHTS = np.polynomial.legendre.leggauss(N_NODES)
LAGUERRE_NODES, LAGUERRE_WEIGHTS = np.polynomial.laguerre.laggauss(N_NODES)


cdef struct Column:
    int n_levels  # 1 if continuous. It is also the code of a gap.
    ptrdiff_t start
    const int16_t* codes
    const double* values  # if continuous
    const double* cuts  # n_levels + 1 of them, from minus to plus infinity
    const double* below  # the share of the cells below each cut
    double count  # the weight of the observed cells


cdef struct Slopes:
    double first
    double second


cdef struct Interval:
    # A latent cell's standardised ends, and the density at each over their probability.
    double low, high, at_low, at_high


cdef inline double _cdf(double x) noexcept nogil:
    return erfc(-x * M_SQRT1_2) / 2


cdef inline double _pdf(double x) noexcept nogil:
    return exp(-x * x / 2) / sqrt(2 * M_PI)


cdef inline Interval _interval(double low, double high) noexcept nogil:
    """Return the terms of a standard normal interval. An infinite end's are zero."""
    cdef Interval mirrored
    cdef double chance
    if low + high > 0:
        mirrored = _interval(-high, -low)
        return Interval(-mirrored.high, -mirrored.low, mirrored.at_high, mirrored.at_low)
    if high < -FAR:
        return Interval(0, high, 0, -high - 1 / high + 2 / (high * high * high))
    if not isfinite(low):
        return Interval(0, high, 0, _pdf(high) / _cdf(high))
    chance = _cdf(high) - _cdf(low)
    if not chance > 0:
        # A level of next to no weight, whose two cuts have rounded to the same number.
        return Interval(0, 0, 0, 0)
    return Interval(low, high, _pdf(low) / chance, _pdf(high) / chance)


cdef inline Interval _given(
    const Column* column, int level, double value, double rho, double spread
) noexcept nogil:
    """Return a level's interval, given the value of a column that correlates by rho."""
    cdef double mean = rho * value
    return _interval(
        (column.cuts[level] - mean) / spread, (column.cuts[level + 1] - mean) / spread
    )


cdef inline double _serial_score(
    Interval cell, double value, double rho, double spread
) noexcept nogil:
    """Return the slope in z of a row's polyserial log-likelihood."""
    cdef double shift = spread * value
    return cell.at_high * (rho * cell.high - shift) - cell.at_low * (rho * cell.low - shift)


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

    # The pair at hand. Its cells and its corners are both in rows of `width`, and the
    # last row and column of the cells are the gaps'.
    cdef Column one, other
    cdef ptrdiff_t width, n_inner
    cdef double shared
    cdef double[::1] cells, chances, scores, bends, apart, together, inner, corners
    cdef double[:, ::1] by_cut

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
        (
            self.cells, self.chances, self.scores, self.bends, self.apart, self.together,
            self.inner, self.corners,
        ) = np.zeros((8, widest**2 + REGISTER))
        self.by_cut = np.zeros((2, widest))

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
        self.width = self.other.n_levels + 1

    cdef void _place_corners(self) noexcept nogil:
        cdef double h, k
        cdef int a, b
        self.n_inner = 0
        for a in range(1, self.one.n_levels):
            for b in range(1, self.other.n_levels):
                h = self.one.cuts[a]
                k = self.other.cuts[b]
                self.apart[self.n_inner] = (h - k) * (h - k) / 8
                self.together[self.n_inner] = (h + k) * (h + k) / 8
                self.n_inner += 1

    cdef void _add_slopes(self, double z, double weight) noexcept nogil:
        cdef double growth = exp(z)
        add_densities(
            &self.apart[0], &self.together[0], 1 + growth * growth,
            1 + 1 / (growth * growth), weight / (M_PI * (growth + 1 / growth)),
            &self.inner[0], (self.n_inner + REGISTER - 1) // REGISTER * REGISTER,
        )

    cdef void _to_cells(self, double* cells) noexcept nogil:
        """Write each cell's signed sum of its inner corners' values."""
        cdef ptrdiff_t width = self.width, c
        cdef double* corners = &self.corners[0]
        cdef int a, b
        memset(corners, 0, (self.one.n_levels + 1) * width * sizeof(double))
        for a in range(1, self.one.n_levels):
            memcpy(
                corners + a * width + 1, &self.inner[(a - 1) * (width - 2)],
                (width - 2) * sizeof(double),
            )
        for a in range(self.one.n_levels):
            for b in range(width - 1):
                c = a * width + b
                cells[c] = corners[c] - corners[c + 1]
                cells[c] += corners[c + width + 1] - corners[c + width]

    cdef double _evaluate(self, double z) noexcept nogil:
        """Write each cell's chance, and its two derivatives over that chance.

        Return the Fisher information of a row.
        """
        cdef int n_panels = <int>ceil(fabs(z) / PANEL)
        cdef double half = z / (2 * max(n_panels, 1))
        cdef double growth = exp(2 * z), rho = tanh(z), information = 0
        cdef size_t size = (self.n_inner + REGISTER) * sizeof(double)
        cdef ptrdiff_t c
        cdef int a, b
        memset(&self.inner[0], 0, size)
        for a in range(n_panels):
            for b in range(N_NODES):
                self._add_slopes(
                    half * (2 * a + 1 + LEGENDRE_NODES[b]), half * LEGENDRE_WEIGHTS[b]
                )
        self._to_cells(&self.chances[0])
        memset(&self.inner[0], 0, size)
        self._add_slopes(z, 1)
        self._to_cells(&self.scores[0])
        for c in range(self.n_inner):
            self.inner[c] *= 2 * (self.together[c] / growth - self.apart[c] * growth) - rho
        self._to_cells(&self.bends[0])

        for a in range(self.one.n_levels):
            for b in range(self.other.n_levels):
                c = a * self.width + b
                self.chances[c] += (self.one.below[a + 1] - self.one.below[a]) * (
                    self.other.below[b + 1] - self.other.below[b]
                )
                if self.chances[c] > FAINT:
                    self.scores[c] /= self.chances[c]
                    self.bends[c] /= self.chances[c]
                    information += self.chances[c] * self.scores[c] * self.scores[c]
                else:
                    self.scores[c] = self.bends[c] = 0
                    if self.cells[c] > 0:
                        self._evaluate_far_cell(a, b, z)
        return max(information, LEAST_INFORMATION)

    cdef void _evaluate_far_cell(self, int a, int b, double z) noexcept nogil:
        """Write the derivatives of a cell so far from the diagonal that it underflows.

        Its chance is 0 at a correlation of 1, so its slope is integrated from there.
        """
        cdef double side = copysign(1, z), growth = exp(2 * fabs(z))
        cdef double least = INFINITY, chance = 0, first = 0, second = 0
        cdef double apart[4]
        cdef double together[4]
        cdef double h, k, slope, later, tail
        cdef int c, node
        for c in range(4):
            h = self.one.cuts[a + c // 2]
            k = side * self.other.cuts[b + c % 2]
            apart[c] = INFINITY
            if isfinite(h) and isfinite(k):
                apart[c] = (h - k) * (h - k) / 8
                together[c] = (h + k) * (h + k) / 8
                if apart[c] * growth < STEEP:
                    return
                least = min(least, apart[c] * (1 + growth))
        for c in range(4):
            if not isfinite(apart[c]):
                continue
            slope = exp(least - apart[c] * (1 + growth) - together[c] * (1 + 1 / growth))
            slope *= 1 if c == 0 or c == 3 else -1
            tail = 0
            for node in range(N_NODES):
                later = growth + LAGUERRE_NODES[node] / apart[c]
                tail += LAGUERRE_WEIGHTS[node] * (
                    exp(together[c] * (1 / growth - 1 / later)) / (sqrt(later) * (1 + later))
                )
            chance -= slope * tail * cosh(z) / apart[c]
            first += slope
            second += slope * (2 * (together[c] / growth - apart[c] * growth) - tanh(fabs(z)))
        if side * chance > 0:
            self.scores[a * self.width + b] = side * first / chance
            self.bends[a * self.width + b] = second / chance

    cdef Slopes _table_slopes(self, double z) noexcept nogil:
        cdef Slopes slopes = Slopes(0, 0)
        cdef ptrdiff_t c
        cdef int a
        self._evaluate(z)
        for a in range(self.one.n_levels):
            for c in range(a * self.width, (a + 1) * self.width - 1):
                slopes.first += self.cells[c] * self.scores[c]
                slopes.second += self.cells[c] * (self.bends[c] - self.scores[c] ** 2)
        return slopes

    cdef Slopes _serial_slopes(self, double z, double* sums) noexcept nogil:
        """Also write any ``sums``: of squared scores, and of the scores' slopes in the
        other column's mean and log scale. Those in the cuts then go in `by_cut`.
        """
        cdef Slopes slopes = Slopes(0, 0)
        cdef double rho = tanh(z), spread = 1 / cosh(z)
        cdef double value, weight, score, low, high, at_low, at_high, in_value
        cdef Interval cell
        cdef ptrdiff_t r
        cdef int level
        for r in range(self.n):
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

    cdef double _maximise(self, double z, double prior, double* curvature) noexcept nogil:
        """Return the z that maximises the log-likelihood plus ``prior log(1 - rho^2)``."""
        cdef double low = -INFINITY, high = INFINITY, step, rho
        cdef Slopes slopes
        for _ in range(MAX_STEPS):
            if self.other.values:
                slopes = self._serial_slopes(z, NULL)
            else:
                slopes = self._table_slopes(z)
            rho = tanh(z)
            slopes.first -= 2 * prior * rho
            curvature[0] = 2 * prior * (1 - rho * rho) - slopes.second
            if slopes.first == 0 or (fabs(z) == BOUND and slopes.first * z > 0):
                break
            if slopes.first > 0:
                low = z
            else:
                high = z
            step = copysign(LONGEST_STEP, slopes.first)
            if fabs(slopes.first) < LONGEST_STEP * curvature[0]:
                step = slopes.first / curvature[0]
            if not low <= z + step <= high:
                step = (low + high) / 2 - z
            z = min(max(z + step, -BOUND), BOUND)
            if fabs(step) < LAST_STEP:
                break
        return z

    cdef void _count(self) noexcept nogil:
        cdef double* cells = &self.cells[0]
        cdef const double* weights = &self.weights[0]
        cdef const int16_t* first = self.one.codes
        cdef const int16_t* second = self.other.codes
        cdef ptrdiff_t r, width = self.width
        cdef int a
        memset(cells, 0, (self.one.n_levels + 1) * width * sizeof(double))
        for r in range(self.n):
            cells[first[r] * width + second[r]] += weights[r]
        self.shared = 0
        for a in range(self.one.n_levels):
            for r in range(a * width, (a + 1) * width - 1):
                self.shared += cells[r]

    cdef int _direction(self) noexcept nogil:
        """Return 1 if no two rows are discordant, -1 if none are concordant, or else 0."""
        cdef bint rises = True, falls = True
        cdef int a, b, first, last, highest = 0, lowest = self.width
        for a in range(self.one.n_levels):
            first = self.width
            last = 0
            for b in range(self.other.n_levels):
                if self.cells[a * self.width + b] > 0:
                    first = min(first, b)
                    last = b
            rises &= first >= highest
            falls &= last <= lowest
            highest = max(highest, last)
            lowest = min(lowest, first)
        return rises - falls

    cdef double _two_by_two(self, int direction) noexcept nogil:
        """Return lavaan's correlation for such a table with an empty cell."""
        cdef double* cells = &self.cells[0]
        cdef double kept[5]
        cdef double moved, curvature, z
        if cells[0] + cells[4] == 0 or cells[1] + cells[3] == 0:
            return direction
        memcpy(kept, cells, sizeof(kept))
        moved = min(cells[0], cells[4]) if direction > 0 else min(cells[1], cells[3])
        moved = direction * min(HALF_CASE, moved / 2)
        cells[0] -= moved
        cells[4] -= moved
        cells[1] += moved
        cells[3] += moved
        z = self._maximise(0, 0, &curvature)
        memcpy(cells, kept, sizeof(kept))
        return tanh(z)

    cdef double _correlate(self, double* estimate, double* open_end) noexcept nogil:
        """Write the two-step estimate and any open end, and return the steadied z."""
        cdef int direction = 0 if self.other.values else self._direction()
        cdef double curvature, z
        open_end[0] = direction
        if direction and self.n_inner == 1:
            estimate[0] = self._two_by_two(direction)
        elif direction and self.shared >= (1 - FAINT) * max(self.one.count, self.other.count):
            # A correlation of 1 reproduces such a table, but the way there is flat.
            estimate[0] = direction * tanh(BOUND)
        else:
            z = self._maximise(0, 0, &curvature)
            estimate[0] = tanh(z)
            if fabs(z) == BOUND:
                open_end[0] = copysign(1, z)
            elif 2 * fabs(estimate[0]) <= LOOSE * curvature:
                return z
        return self._maximise(0, 1, &curvature)

    cdef void _through_cuts(self, const Column* column, double* slopes) noexcept nogil:
        """Replace a sum's slopes in the cuts, over the density there, by each code's effect.

        A row moves a cut by ``(it lies below - the share below) / density``.
        """
        cdef double mean = 0, above = 0, slope
        cdef int a
        for a in range(1, column.n_levels):
            mean += slopes[a] * column.below[a]
        slopes[column.n_levels] = 0
        for a in range(column.n_levels - 1, -1, -1):
            slope = slopes[a]
            slopes[a] = (above - mean) * self.total / column.count
            above += slope

    cdef void _cut_effects(
        self, const Column* own, const Column* given, ptrdiff_t step, ptrdiff_t across,
        double z, double* effects,
    ) noexcept nogil:
        """Write each code's effect on the mean score, through its column's cuts."""
        cdef double rho = tanh(z), stretch = cosh(z), before, up_to
        cdef ptrdiff_t c
        cdef int a, b
        for a in range(1, own.n_levels):
            effects[a] = before = 0
            for b in range(given.n_levels):
                up_to = _cdf((given.cuts[b + 1] - rho * own.cuts[a]) * stretch)
                c = a * step + b * across
                effects[a] += (up_to - before) * (self.scores[c] - self.scores[c - step])
                before = up_to
        self._through_cuts(own, effects)

    cdef double _table_influence(self, double z) noexcept nogil:
        """Fill the pair's part of `table`, and return its variance."""
        cdef double information = self._evaluate(z), squares = 0, influence
        cdef double scale = 1 / (information * cosh(z) ** 2)
        cdef ptrdiff_t c
        cdef int a, b
        self._cut_effects(&self.one, &self.other, self.width, 1, z, &self.by_cut[0, 0])
        self._cut_effects(&self.other, &self.one, 1, self.width, z, &self.by_cut[1, 0])
        for a in range(self.one.n_levels + 1):
            for b in range(self.width):
                c = a * self.width + b
                influence = self.by_cut[0, a] + self.by_cut[1, b]
                if a < self.one.n_levels and b < self.other.n_levels:
                    influence += self.scores[c] * self.total / self.shared
                    squares += self.cells[c] * self.scores[c] ** 2
                self.table[self.one.start + a, self.other.start + b] = scale * influence
        return squares / (self.shared * information**2)

    cdef double _serial_influence(self, double z, double* factors) noexcept nogil:
        """Fill the pair's part of `table` and its factors, and return its variance."""
        cdef double sums[3]
        cdef double curvature, scale
        cdef int a
        memset(sums, 0, sizeof(sums))
        self.by_cut[0, :] = 0
        curvature = -self._serial_slopes(z, sums).second
        # Where a value all but separates the levels, only the prior curves the likelihood.
        curvature = max(curvature, 2 / cosh(z) ** 2)
        scale = 1 / (curvature * cosh(z) ** 2)
        for a in range(1, self.one.n_levels):
            self.by_cut[0, a] /= _pdf(self.one.cuts[a])
        self._through_cuts(&self.one, &self.by_cut[0, 0])
        for a in range(self.one.n_levels + 1):
            self.table[self.one.start + a, self.other.start] = scale * self.by_cut[0, a]
        factors[0] = scale * self.total
        factors[1] = scale * sums[1] * self.total / self.other.count
        factors[2] = scale * sums[2] * self.total / self.other.count
        return self.shared * sums[0] / curvature**2

    cdef double _pearson(self) noexcept nogil:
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
        product = (xx - sum_x * sum_x / self.shared) * (yy - sum_y * sum_y / self.shared)
        if not product > 0:
            return 0
        return min(max((xy - sum_x * sum_y / self.shared) / sqrt(product), -1), 1)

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
        cdef double work = 0, z
        cdef ptrdiff_t i, j
        with nogil:
            for i in range(self.p):
                for j in range(i + 1, self.p):
                    if not wanted[i, j]:
                        continue
                    self._take(i, j)
                    self._count()
                    self._place_corners()
                    if self.one.values:
                        estimates[i, j] = self._pearson()
                        self.rho[i, j] = estimates[i, j]
                    else:
                        z = self._correlate(&estimates[i, j], &open_ends[i, j])
                        self.rho[i, j] = tanh(z)
                    if with_influence and self.one.values:
                        self.factors[i, j, 0] = self.total / self.shared
                    elif with_influence and self.other.values:
                        variances[i, j] = self._serial_influence(z, &self.factors[i, j, 0])
                    elif with_influence:
                        variances[i, j] = self._table_influence(z)
                    estimates[j, i] = estimates[i, j]
                    open_ends[j, i] = open_ends[i, j]
                    variances[j, i] = variances[i, j]
                    self.rho[j, i] = self.rho[i, j]
                    work += self.n * (ROW_COST if self.other.values else 1)
                    work += self.n_inner * ROW_COST
                    allow_interrupt(&work)
        self.steadied[:] = self.rho

    def likelihood_variances(self, const double[:, ::1] nulls):
        """Return the variances at which Wald's tests of these nulls are likelihood ratios.

        They are those of the steadied correlations, times the pair's rows. A pair with a
        continuous column gets NaN.
        """
        result = np.full((self.p, self.p), np.nan)
        cdef double[:, ::1] variances = result
        cdef double work = 0, limit = tanh(BOUND), z, step, slope, loss
        cdef ptrdiff_t i, j
        cdef int node
        with nogil:
            for i in range(self.p):
                for j in range(i + 1, self.p):
                    self._take(i, j)
                    if self.other.values:
                        continue
                    self._count()
                    self._place_corners()
                    z = atanh(self.rho[i, j])
                    step = atanh(min(max(nulls[i, j], -limit), limit)) - z
                    step = copysign(max(fabs(step), LEAST_STEP), step)
                    # The slope is integrated, since a far cell's own chance underflows.
                    loss = self._table_slopes(z).first * step
                    for node in range(2):
                        slope = self._table_slopes(z + step * TWO_NODES[node]).first
                        loss -= slope * step / 2
                    variances[i, j] = variances[j, i] = (
                        self.shared * (tanh(z + step) - self.rho[i, j]) ** 2
                        / max(2 * loss, LEAST_INFORMATION)
                    )
                    work += self.n + self.n_inner * ROW_COST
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
