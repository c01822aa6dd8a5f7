/* The innermost loop of the bivariate normal distribution function. */
#include "simd.h"

/* Add scale * exp(-(a * apart + b * together)) to each of n sums. */
CLONED static void add_densities(const double *restrict apart, const double *restrict together,
                                 double a, double b, double scale, double *restrict sums,
                                 ptrdiff_t n) {
    SIMD for (ptrdiff_t k = 0; k < n; k++)
        sums[k] += scale * exp_f64(-(a * apart[k] + b * together[k]));
}
