/* The loops over one row of a block, in the mixed junction tree. */
#ifndef MRF_BLOCKS_H
#define MRF_BLOCKS_H

#include "simd.h"

/* Replace each number by its exponential, or by 0 if that would underflow. */
CLONED static void exponentials(double *values, ptrdiff_t n) {
    SIMD for (ptrdiff_t k = 0; k < n; k++) {
        double power = exp_f64(values[k]);
        values[k] = values[k] > -EXP_LIMIT_F64 ? power : 0;
    }
}

/* Write `source` times `common`, and times the entries at `offsets` of any `table`. */
CLONED static void multiply_row(double *row, const double *source, double common,
                                const double *table, const int64_t *offsets, ptrdiff_t n) {
    if (table) {
        SIMD for (ptrdiff_t k = 0; k < n; k++) row[k] = common * source[k] * table[offsets[k]];
    } else {
        SIMD for (ptrdiff_t k = 0; k < n; k++) row[k] = common * source[k];
    }
}

/* Multiply a row by any `ratios`, add it to `sums`, and return its total. */
CLONED static double add_up_row(double *row, const double *ratios, double *sums, ptrdiff_t n) {
    if (ratios) {
        SIMD for (ptrdiff_t k = 0; k < n; k++) row[k] *= ratios[k];
    }
    SIMD for (ptrdiff_t k = 0; k < n; k++) sums[k] += row[k];
    return sum_of(row, n);
}

/* Scale non-negative entries to a peak of 1. Return the peak; write the least positive. */
CLONED static double scale_to_peak(double *values, ptrdiff_t n, double *least) {
    double highs[8] = {0}, lows[8], peak = 0;
    ptrdiff_t k = 0;
    for (int l = 0; l < 8; l++) lows[l] = INFINITY;
    for (; k + 8 <= n; k += 8)
        SIMD for (ptrdiff_t l = 0; l < 8; l++) {
            double positive = values[k + l] > 0 ? values[k + l] : INFINITY;
            highs[l] = max_f64(values[k + l], highs[l]);
            lows[l] = positive < lows[l] ? positive : lows[l];
        }
    *least = INFINITY;
    for (int l = 0; l < 8; l++) {
        peak = max_f64(highs[l], peak);
        *least = lows[l] < *least ? lows[l] : *least;
    }
    for (; k < n; k++) {
        peak = max_f64(values[k], peak);
        *least = values[k] > 0 && values[k] < *least ? values[k] : *least;
    }
    double scale = 1 / peak;
    SIMD for (k = 0; k < n; k++) values[k] *= scale;
    *least *= scale;
    return peak;
}

#endif
