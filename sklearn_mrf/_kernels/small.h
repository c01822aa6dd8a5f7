/* Linear algebra on matrices so small that a call to LAPACK would cost more than its work. */
#ifndef MRF_SMALL_H
#define MRF_SMALL_H

#include "simd.h"

/* Return x . y, the same in every clone. */
CLONED static double dot_of(const double *restrict x, const double *restrict y, int n) {
    double lanes[8] = {0};
    int k = 0;
    for (; k + 8 <= n; k += 8)
        SIMD for (int l = 0; l < 8; l++) lanes[l] += x[k + l] * y[k + l];
    double total = ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) +
                   ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
    for (; k < n; k++) total += x[k] * y[k];
    return total;
}

/* out -= the sum of x * y over their rows of n cells. */
CLONED static void subtract_products(const double *restrict x, const double *restrict y,
                                     int n_rows, int n, double *restrict out) {
    for (int a = 0; a < n_rows; a++, x += n, y += n)
        SIMD for (int k = 0; k < n; k++) out[k] -= x[k] * y[k];
}

/* Invert a positive definite matrix in place, by Gauss-Jordan elimination, and return its
 * log-determinant. `width` is a multiple of four, and the cells past n are zero. */
CLONED static double invert_small(double *A, int n, int width) {
    /* The determinant is kept as a product, whose logarithm is taken before it overflows. */
    double log_det = 0, product = 1;
    for (int a = 0; a < n; a++) {
        double *pivot_row = A + (ptrdiff_t)a * width;
        double scale = 1 / pivot_row[a];
        double size = fabs(pivot_row[a]);
        if (size * product > 1e-100 && size * product < 1e100) {
            product *= size;
        } else {
            log_det += log(size);
        }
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
    return log_det + log(product);
}

#endif
