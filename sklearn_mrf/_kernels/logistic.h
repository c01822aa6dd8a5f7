/* The logistic loss and its residuals, in one pass. */
#ifndef MRF_LOGISTIC_H
#define MRF_LOGISTIC_H

#include "simd.h"

/* Return the sum of softplus(z) - y z, and replace z by weight * (sigmoid(z) - y). */
CLONED static double logistic_row(double *restrict z, const double *restrict bias,
                                  const int8_t *restrict y, double weight, ptrdiff_t n) {
    double loss = 0;
    /* Each factor is at most 2, so 512 of them share one logarithm. */
    for (ptrdiff_t first = 0; first < n; first += 512) {
        ptrdiff_t last = first + 512 < n ? first + 512 : n;
        double product = 1, linear = 0;
        _Pragma("omp simd reduction(*:product) reduction(+:linear) simdlen(8)")
        for (ptrdiff_t j = first; j < last; j++) {
            double sign = 1 - 2 * (double)(int32_t)y[j], wrong = sign * (z[j] + bias[j]);
            double small = exp_f64(-fabs(wrong));
            product *= 1 + small;
            linear += wrong > 0 ? wrong : 0;
            z[j] = weight * sign * (wrong > 0 ? 1 : small) / (1 + small);
        }
        loss += linear + log(product);
    }
    return loss;
}

/* Return the sum of softplus(z), and replace z by sigmoid(z). */
CLONED static double softplus_row(double *restrict z, ptrdiff_t n) {
    double total = 0;
    for (ptrdiff_t first = 0; first < n; first += 512) {
        ptrdiff_t last = first + 512 < n ? first + 512 : n;
        double product = 1, linear = 0;
        _Pragma("omp simd reduction(*:product) reduction(+:linear) simdlen(8)")
        for (ptrdiff_t j = first; j < last; j++) {
            double small = exp_f64(-fabs(z[j]));
            product *= 1 + small;
            linear += z[j] > 0 ? z[j] : 0;
            z[j] = (z[j] > 0 ? 1 : small) / (1 + small);
        }
        total += linear + log(product);
    }
    return total;
}

#endif
