# Two latent normal columns, and Newton's method on their likelihood in Fisher's z.

from libc.math cimport INFINITY, atanh, copysign, fabs, tanh
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int16_t

cdef enum:
    MAX_STEPS = 100

# lavaan's limit on a correlation.
cdef double BOUND = atanh(0.999)
# Newton's method doubles the digits, so the error after such a step is near its square.
cdef double LAST_STEP = 1e-5
cdef double LONGEST_STEP = 0.5
# An estimate is loose if a flat prior on rho would move its z by more than this.
cdef double LOOSE = 0.2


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


cdef class Pair:
    """The pair at hand, of which the first column is ordinal."""

    cdef Column one, other
    # The weight of all the rows, and of those that show both columns.
    cdef double total, shared
    cdef double[:, ::1] by_cut

    def __init__(self, double total, ptrdiff_t widest):
        self.total = total
        self.by_cut = np.zeros((2, widest))

    cdef Slopes slopes(self, double z) noexcept nogil:
        """Return the log-likelihood's two derivatives. Each kind of pair has its own."""
        return Slopes(0, 0)

    cdef double maximise(self, double z, double prior, double* curvature) noexcept nogil:
        """Return the z that maximises the log-likelihood plus ``prior log(1 - rho^2)``."""
        cdef double low = -INFINITY, high = INFINITY, step, rho
        cdef Slopes slopes
        for _ in range(MAX_STEPS):
            slopes = self.slopes(z)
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

    cdef double correlate(self, double* estimate, double* open_end) noexcept nogil:
        """Write the two-step estimate and any open end, and return the steadied z."""
        cdef double curvature
        cdef double z = self.maximise(0, 0, &curvature)
        estimate[0] = tanh(z)
        if fabs(z) == BOUND:
            open_end[0] = copysign(1, z)
        elif 2 * fabs(estimate[0]) <= LOOSE * curvature:
            return z
        return self.maximise(0, 1, &curvature)

    cdef void through_cuts(self, const Column* column, double* slopes) noexcept nogil:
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
