# The likelihood of two ordinal columns' table, and each cell's influence on its maximum.

from libc.math cimport atanh, copysign, cosh, fabs, tanh
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int16_t
from libc.string cimport memcpy, memset

from .normal_interval cimport cdf

# lavaan moves this count into the one empty cell of a two-by-two table.
cdef double HALF_CASE = 0.5
# A null this close to an estimate is moved away, lest rounding decide their ratio.
cdef double LEAST_STEP = 1e-2

# The nodes of Gauss-Legendre quadrature, from 0 to 1.
cdef double[::1] TWO_NODES = (1 + np.polynomial.legendre.leggauss(2)[0]) / 2


@cython.final
cdef class TablePair(Pair):
    """Its cells are in rows of `width`, and the last row and column are the gaps'."""

    cdef BivariateCells normal
    cdef ptrdiff_t width
    cdef const double[::1] weights
    cdef double[::1] cells

    def __init__(self, weights, ptrdiff_t widest):
        super().__init__(weights.sum(), widest)
        self.weights = weights
        self.normal = BivariateCells(widest)
        self.cells = np.zeros(widest**2)

    cdef void take(self, Column one, Column other) noexcept nogil:
        """Make this the pair at hand, and count its cells."""
        self.one = one
        self.other = other
        self.width = other.n_levels + 1
        self.normal.place_corners(one, other)
        self._count()

    cdef void _count(self) noexcept nogil:
        cdef double* cells = &self.cells[0]
        cdef const double* weights = &self.weights[0]
        cdef const int16_t* first = self.one.codes
        cdef const int16_t* second = self.other.codes
        cdef ptrdiff_t r, width = self.width
        cdef int a
        memset(cells, 0, (self.one.n_levels + 1) * width * sizeof(double))
        for r in range(self.weights.shape[0]):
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
        z = self.maximise(0, 0, &curvature)
        memcpy(cells, kept, sizeof(kept))
        return tanh(z)

    cdef Slopes slopes(self, double z) noexcept nogil:
        cdef const double* scores = &self.normal.scores[0]
        cdef const double* bends = &self.normal.bends[0]
        cdef Slopes slopes = Slopes(0, 0)
        cdef ptrdiff_t c
        cdef int a
        self.normal.evaluate(z, &self.cells[0])
        for a in range(self.one.n_levels):
            for c in range(a * self.width, (a + 1) * self.width - 1):
                slopes.first += self.cells[c] * scores[c]
                slopes.second += self.cells[c] * (bends[c] - scores[c] ** 2)
        return slopes

    cdef double correlate(self, double* estimate, double* open_end) noexcept nogil:
        cdef int direction = self._direction()
        cdef double curvature
        open_end[0] = direction
        if direction and self.normal.n_inner == 1:
            estimate[0] = self._two_by_two(direction)
        elif direction and self.shared >= (1 - FAINT) * max(self.one.count, self.other.count):
            # A correlation of 1 reproduces such a table, but the way there is flat.
            estimate[0] = direction * tanh(BOUND)
        else:
            return Pair.correlate(self, estimate, open_end)
        return self.maximise(0, 1, &curvature)

    cdef void _cut_effects(
        self, const Column* own, const Column* given, ptrdiff_t step, ptrdiff_t across,
        double z, double* effects,
    ) noexcept nogil:
        """Write each code's effect on the mean score, through its column's cuts."""
        cdef const double* scores = &self.normal.scores[0]
        cdef double rho = tanh(z), stretch = cosh(z), before, up_to
        cdef ptrdiff_t c
        cdef int a, b
        for a in range(1, own.n_levels):
            effects[a] = before = 0
            for b in range(given.n_levels):
                up_to = cdf((given.cuts[b + 1] - rho * own.cuts[a]) * stretch)
                c = a * step + b * across
                effects[a] += (up_to - before) * (scores[c] - scores[c - step])
                before = up_to
        self.through_cuts(own, effects)

    cdef double influence(self, double z, float* table, ptrdiff_t stride) noexcept nogil:
        """Write the influence of each pair of codes, and return the variance."""
        cdef double information = self.normal.evaluate(z, &self.cells[0])
        cdef double scale = 1 / (information * cosh(z) ** 2), squares = 0, influence
        cdef ptrdiff_t c
        cdef int a, b
        self._cut_effects(&self.one, &self.other, self.width, 1, z, &self.by_cut[0, 0])
        self._cut_effects(&self.other, &self.one, 1, self.width, z, &self.by_cut[1, 0])
        for a in range(self.one.n_levels + 1):
            for b in range(self.width):
                c = a * self.width + b
                influence = self.by_cut[0, a] + self.by_cut[1, b]
                if a < self.one.n_levels and b < self.other.n_levels:
                    influence += self.normal.scores[c] * self.total / self.shared
                    squares += self.cells[c] * self.normal.scores[c] ** 2
                table[a * stride + b] = scale * influence
        return squares / (self.shared * information**2)

    cdef double likelihood_variance(self, double rho, double null) noexcept nogil:
        """Return the variance at which Wald's test of a null is the likelihood ratio."""
        cdef double limit = tanh(BOUND), z = atanh(rho), step, loss
        cdef int node
        step = atanh(min(max(null, -limit), limit)) - z
        step = copysign(max(fabs(step), LEAST_STEP), step)
        # The slope is integrated, since a far cell's own chance underflows.
        loss = self.slopes(z).first * step
        for node in range(2):
            loss -= self.slopes(z + step * TWO_NODES[node]).first * step / 2
        return self.shared * (tanh(z + step) - rho) ** 2 / max(2 * loss, LEAST_INFORMATION)
