/* The row loop of logistic regression on 0/1 columns. */
#include "simd.h"

/* Rows worked at a time: few enough for the work arrays to stay in the L1 cache. */
#define STRIP 512

/* Return the weighted log-loss at log-odds z, and write its two derivatives:
 * weight * (p - y) and weight * p (1 - p), for p = sigmoid(z). */
CLONED static double logistic_terms(const double *restrict z, const int8_t *restrict y,
                                    const double *restrict weights, double *restrict slope,
                                    double *restrict curvature, ptrdiff_t n) {
    double loss = 0;
    double small[STRIP]; /* the odds of the less likely answer */
    double terms[STRIP];
    for (ptrdiff_t first = 0; first < n; first += STRIP) {
        int size = n - first < STRIP ? (int)(n - first) : STRIP;
        SIMD for (int k = 0; k < size; k++) small[k] = exp_f64(-fabs(z[first + k]));
        SIMD for (int k = 0; k < size; k++) terms[k] = log_ratio_f64(1 + small[k], 1);
        SIMD for (int k = 0; k < size; k++) {
            ptrdiff_t r = first + k;
            double sign = 1 - 2 * (double)(int32_t)y[r];
            double wrong = sign * z[r]; /* the log-odds of the answer not seen */
            double large = 1 / (1 + small[k]); /* the chance of the likelier answer */
            terms[k] = weights[r] * (terms[k] + (wrong > 0 ? wrong : 0));
            slope[r] = weights[r] * sign * (wrong > 0 ? 1 : small[k]) * large;
            curvature[r] = weights[r] * small[k] * large * large;
        }
        loss += sum_of(terms, size);
    }
    return loss;
}
