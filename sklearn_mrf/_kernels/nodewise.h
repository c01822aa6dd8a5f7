/* The row loops of l1-penalised logistic regression on 0/1 columns. */
#include "simd.h"

CLONED static double column_dot(const int8_t *restrict x, const double *restrict values,
                                ptrdiff_t n) {
    double total = 0;
    _Pragma("omp simd reduction(+:total) simdlen(32)")
    for (ptrdiff_t r = 0; r < n; r++) total += (double)(int32_t)x[r] * values[r];
    return total;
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
    double loss = 0;
    SIMD for (ptrdiff_t r = 0; r < n; r++) curvature[r] = exp_f64(-fabs(z[r]));
    _Pragma("omp simd reduction(+:loss) simdlen(8)") for (ptrdiff_t r = 0; r < n; r++) {
        double sign = 1 - 2 * (double)(int32_t)y[r], wrong = sign * z[r];
        double small = curvature[r], large = 1 / (1 + small);
        loss += weights[r] * ((wrong > 0 ? wrong : 0) + log_ratio_f64(1 + small, 1));
        slope[r] = weights[r] * sign * (wrong > 0 ? 1 : small) * large;
        curvature[r] = weights[r] * small * large * large;
    }
    return loss;
}
