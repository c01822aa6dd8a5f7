/* Products over units that are summed out, which need neither exp nor log.
 *
 * A unit adds the factor `off + on`: its two states' terms, on any common scale. */
#include "simd.h"

/* Rows of units are padded to a multiple of this many, with factors of 1. */
#define UNIT_BLOCK 8
#define EACH_UNIT(l) SIMD for (int l = 0; l < UNIT_BLOCK; l++)

INLINE double block_product(const double *x) {
    return ((x[0] * x[4]) * (x[2] * x[6])) * ((x[1] * x[5]) * (x[3] * x[7]));
}

/* Make n particles, and the products of the two children of each.
 *
 * Particle k is child `picks[k] % 2` of row `picks[k] / 2` of `parents`. A child's terms
 * are its parent's times a row of `last`, and its own children's use `next`. All rows
 * are `stride` apart, and only `width` units still count. */
CLONED static void branch(const double *restrict parents, const int32_t *restrict picks,
                          ptrdiff_t n, const double *restrict off,
                          const double *restrict last, const double *restrict next,
                          ptrdiff_t width, ptrdiff_t stride, double *restrict particles,
                          double *restrict products) {
    for (ptrdiff_t k = 0; k < n; k++) {
        const double *parent = parents + (picks[k] >> 1) * stride;
        const double *change = last + (picks[k] & 1) * stride;
        double *on = particles + k * stride;
        double low[UNIT_BLOCK], high[UNIT_BLOCK];
        EACH_UNIT(l) low[l] = high[l] = 1;
        for (ptrdiff_t j = 0; j < width; j += UNIT_BLOCK)
            EACH_UNIT(l) {
                double term = parent[j + l] * change[j + l];
                on[j + l] = term;
                low[l] *= off[j + l] + term * next[j + l];
                high[l] *= off[j + l] + term * next[stride + j + l];
            }
        products[2 * k] = block_product(low);
        products[2 * k + 1] = block_product(high);
    }
}

/* factors = exp(scale * weights) */
CLONED static void exponentials(const double *restrict weights, double scale, ptrdiff_t n,
                                double *restrict factors) {
    SIMD for (ptrdiff_t j = 0; j < n; j++) factors[j] = exp_f64(scale * weights[j]);
}

INLINE double light_part(double weight, double threshold) {
    return weight >= threshold ? 0 : weight;
}

/* Return the sum of the weights below a threshold, and count the others. */
CLONED static double sum_below(const double *weights, ptrdiff_t n, double threshold,
                               double *n_above) {
    double sums[UNIT_BLOCK] = {0}, tail = 0;
    ptrdiff_t k = 0;
    int64_t count = 0;
    for (; k + UNIT_BLOCK <= n; k += UNIT_BLOCK)
        EACH_UNIT(l) sums[l] += light_part(weights[k + l], threshold);
    for (; k < n; k++) tail += light_part(weights[k], threshold);
    for (k = 0; k < n; k++) count += weights[k] >= threshold;
    *n_above = (double)count;
    return tail + sum_of(sums, UNIT_BLOCK);
}

/* The product of `off + on * change`. */
CLONED static double changed_product(const double *restrict off, const double *restrict on,
                                     const double *restrict change, ptrdiff_t width) {
    double even[UNIT_BLOCK], odd[UNIT_BLOCK];
    EACH_UNIT(l) even[l] = odd[l] = 1;
    ptrdiff_t j = 0;
    /* Two products at a time shorten the chain of dependent multiplications. */
    for (; j + 2 * UNIT_BLOCK <= width; j += 2 * UNIT_BLOCK) {
        ptrdiff_t i = j + UNIT_BLOCK;
        EACH_UNIT(l) even[l] *= off[j + l] + on[j + l] * change[j + l];
        EACH_UNIT(l) odd[l] *= off[i + l] + on[i + l] * change[i + l];
    }
    for (; j < width; j++) even[0] *= off[j] + on[j] * change[j];
    return block_product(even) * block_product(odd);
}

/* Each unit's chances of being off and on. Neither is 1 less the other, to keep digits. */
CLONED static void both_chances(const double *restrict fields, ptrdiff_t n,
                                double *restrict off, double *restrict on) {
    SIMD for (ptrdiff_t j = 0; j < n; j++) {
        double odds = exp_f64(fields[j]);
        off[j] = 1 / (1 + odds);
        on[j] = odds * off[j];
    }
}
