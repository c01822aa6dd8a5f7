/* Passes over one row of measurements, in which NaN is an unobserved cell. */
#include "simd.h"

/* Add a row to its columns' weights, sums and extremes. Return its number of gaps. */
CLONED static int64_t tally_row(const double *restrict x, ptrdiff_t p, double weight,
                                double *restrict counts, double *restrict sums,
                                double *restrict low, double *restrict high) {
    int64_t n_gaps = 0;
    for (ptrdiff_t j = 0; j < p; j++) {
        double cell = x[j];
        n_gaps += cell != cell;
        counts[j] += cell == cell ? weight : 0;
        sums[j] += cell == cell ? weight * cell : 0;
        low[j] = cell < low[j] ? cell : low[j];
        high[j] = cell > high[j] ? cell : high[j];
    }
    return n_gaps;
}

/* Add a row's weighted squared deviations to its columns' sums. */
CLONED static void add_squares(const double *restrict x, ptrdiff_t p, double weight,
                               const double *restrict centre, double *restrict sums) {
    SIMD for (ptrdiff_t j = 0; j < p; j++) {
        double deviation = x[j] - centre[j];
        sums[j] += x[j] == x[j] ? weight * (deviation * deviation) : 0;
    }
}

/* out = factor * (x - centre), and zero in a gap. */
CLONED static void deviate_row(const double *restrict x, ptrdiff_t p, double factor,
                               const double *restrict centre, double *restrict out) {
    SIMD for (ptrdiff_t j = 0; j < p; j++)
        out[j] = x[j] == x[j] ? factor * (x[j] - centre[j]) : 0;
}

/* out = (x - centre) / scale */
CLONED static void standardise_row(const double *restrict x, ptrdiff_t p,
                                   const double *restrict centre,
                                   const double *restrict scale, double *restrict out) {
    SIMD for (ptrdiff_t j = 0; j < p; j++) out[j] = (x[j] - centre[j]) / scale[j];
}

/* Return the weighted sum of ((x + r y)(y + r x))^2, over the rows where neither is 0. */
CLONED static double linked_fourth(const double *restrict x, const double *restrict y,
                                   double r, const double *restrict weights,
                                   double *restrict work, int n) {
    SIMD for (int k = 0; k < n; k++) {
        double product = (x[k] + r * y[k]) * (y[k] + r * x[k]);
        work[k] = x[k] * y[k] != 0 ? weights[k] * (product * product) : 0;
    }
    return sum_of(work, n);
}

/* Write the weighted sums of the squares and fourth powers of x - offset. */
CLONED static void even_moments(const double *restrict x, double offset,
                                const double *restrict weights, ptrdiff_t n,
                                double *restrict second, double *restrict fourth) {
    double seconds[8] = {0}, fourths[8] = {0};
    ptrdiff_t k = 0;
    for (; k + 8 <= n; k += 8)
        SIMD for (int l = 0; l < 8; l++) {
            double square = (x[k + l] - offset) * (x[k + l] - offset);
            seconds[l] += weights[k + l] * square;
            fourths[l] += weights[k + l] * square * square;
        }
    *second = sum_of(seconds, 8);
    *fourth = sum_of(fourths, 8);
    for (; k < n; k++) {
        double square = (x[k] - offset) * (x[k] - offset);
        *second += weights[k] * square;
        *fourth += weights[k] * square * square;
    }
}

/* Shift and scale a column, and add its squares to the rows' totals. */
CLONED static void scale_column(double *restrict x, double offset, double scale,
                                double *restrict totals, ptrdiff_t n) {
    SIMD for (ptrdiff_t k = 0; k < n; k++) {
        x[k] = (x[k] - offset) * scale;
        totals[k] += x[k] * x[k];
    }
}

/* One row of `gap_residuals`. */
CLONED static void judge_row(const double *restrict x, ptrdiff_t p,
                             const double *restrict precisions,
                             const double *restrict spreads, double *restrict scores,
                             double *restrict filled, double *restrict variances,
                             double *restrict known) {
    SIMD for (ptrdiff_t j = 0; j < p; j++) {
        double sharpness = 1 / (variances[j] * precisions[j]);
        double explained = 1 - variances[j] / spreads[j];
        double score = scores[j];
        known[j] = x[j] == x[j] ? 1 : explained;
        variances[j] = x[j] == x[j] ? sharpness : 0;
        scores[j] = x[j] == x[j] ? score : 0;
        filled[j] *= filled[j];
    }
}
