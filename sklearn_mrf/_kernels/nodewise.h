/* The row loops of l1-penalised logistic regression on 0/1 columns. */
#include "simd.h"

CLONED static double column_dot(const int8_t *restrict x, const double *restrict values,
                                ptrdiff_t n) {
    double lanes[64] = {0}, total = 0;
    ptrdiff_t r = 0;
    for (; r + 64 <= n; r += 64)
        SIMD for (int l = 0; l < 64; l++) lanes[l] += (double)(int32_t)x[r + l] * values[r + l];
    for (; r < n; r++) total += x[r] * values[r];
    return total + sum_of(lanes, 64);
}

CLONED static void add_column(const int8_t *restrict x, double factor, double *restrict sums,
                              ptrdiff_t n) {
    SIMD for (ptrdiff_t r = 0; r < n; r++) sums[r] += (double)(int32_t)x[r] * factor;
}

CLONED static void scale_column(const int8_t *restrict x, double centre,
                                const double *restrict factors, double *restrict out,
                                ptrdiff_t n) {
    SIMD for (ptrdiff_t r = 0; r < n; r++) out[r] = ((double)(int32_t)x[r] - centre) * factors[r];
}

/* Return the weighted log-loss at log-odds z, and write its two derivatives. */
CLONED static double logistic_terms(const double *restrict z, const int8_t *restrict y,
                                    const double *restrict weights, double *restrict slope,
                                    double *restrict curvature, ptrdiff_t n) {
    double loss = 0, small[512], terms[512];
    for (ptrdiff_t first = 0; first < n; first += 512) {
        int size = n - first < 512 ? (int)(n - first) : 512;
        SIMD for (int k = 0; k < size; k++) small[k] = exp_f64(-fabs(z[first + k]));
        SIMD for (int k = 0; k < size; k++) terms[k] = log_ratio_f64(1 + small[k], 1);
        SIMD for (int k = 0; k < size; k++) {
            ptrdiff_t r = first + k;
            double sign = 1 - 2 * (double)(int32_t)y[r], wrong = sign * z[r];
            double large = 1 / (1 + small[k]);
            terms[k] = weights[r] * (terms[k] + (wrong > 0 ? wrong : 0));
            slope[r] = weights[r] * sign * (wrong > 0 ? 1 : small[k]) * large;
            curvature[r] = weights[r] * small[k] * large * large;
        }
        loss += sum_of(terms, size);
    }
    return loss;
}
