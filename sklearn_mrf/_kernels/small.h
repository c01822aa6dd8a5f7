/* Linear algebra on matrices so small that a call to LAPACK would cost more than its work. */
#ifndef MRF_SMALL_H
#define MRF_SMALL_H

#include "simd.h"

/* y = factors @ rows[listed], for rows of n cells. */
CLONED static void combine_rows(const double *restrict rows, int n,
                                const int32_t *restrict listed,
                                const double *restrict factors, int n_listed,
                                double *restrict y) {
    SIMD for (int k = 0; k < n; k++) y[k] = 0;
    for (int a = 0; a < n_listed; a++) {
        const double *row = rows + (ptrdiff_t)listed[a] * n;
        double factor = factors[a];
        SIMD for (int k = 0; k < n; k++) y[k] += factor * row[k];
    }
}

/* Invert a positive definite matrix in place, by Gauss-Jordan elimination, and return its
 * log-determinant. `width` is a multiple of four, and the cells past n are zero. */
CLONED static double invert_small(double *A, int n, int width) {
    double log_det = 0;
    for (int a = 0; a < n; a++) {
        double *pivot_row = A + (ptrdiff_t)a * width;
        double scale = 1 / pivot_row[a];
        log_det += log(fabs(pivot_row[a]));
        pivot_row[a] = 1;
        SIMD for (int k = 0; k < width; k++) pivot_row[k] *= scale;
        for (int b = 0; b < n; b++) {
            double *row = A + (ptrdiff_t)b * width;
            double factor = row[a];
            /* A sparse precision leaves most of these zero. */
            if (b == a || factor == 0) continue;
            for (int k = 0; k < width; k += 4)
                SIMD for (int l = 0; l < 4; l++) row[k + l] -= factor * pivot_row[k + l];
            row[a] = -factor * scale;
        }
    }
    return log_det;
}

#endif
