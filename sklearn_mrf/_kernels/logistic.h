/* Sums of softplus, with their derivatives. */
#include "simd.h"

/* Each factor 1 + exp(-|z|) is at most 2, so this many can share one logarithm. */
#define STRIP 512

/* Return the sum of softplus(z) over a strip, and replace z by sigmoid(z). */
INLINE double softplus_strip(double *restrict z, int n) {
    double factor[STRIP], linear[STRIP];
    /* softplus(z) = max(z, 0) + log(1 + exp(-|z|)) */
    SIMD for (int j = 0; j < n; j++) factor[j] = exp_f64(-fabs(z[j]));
    SIMD for (int j = 0; j < n; j++) {
        linear[j] = z[j] > 0 ? z[j] : 0;
        z[j] = (z[j] > 0 ? 1 : factor[j]) / (1 + factor[j]);
        factor[j] += 1;
    }
    return sum_of(linear, n) + log(product_of(factor, n));
}

/* The same for any length. */
CLONED static double softplus_row(double *z, ptrdiff_t n) {
    double total = 0;
    for (ptrdiff_t first = 0; first < n; first += STRIP)
        total += softplus_strip(z + first, n - first < STRIP ? (int)(n - first) : STRIP);
    return total;
}
