/* The pseudo-likelihood of a row's completions, from the few cells in which they differ. */
#include "logistic.h"

/* List the cells in which two rows differ, and return their number. */
INLINE int list_changes(const int8_t *row, const int8_t *first, int p, int32_t *changes) {
    int n = 0, j = 0;
    for (; j + 8 <= p; j += 8) {
        if (memcmp(row + j, first + j, 8) == 0) continue;
        for (int k = j; k < j + 8; k++) {
            changes[n] = k;
            n += row[k] != first[k];
        }
    }
    for (; j < p; j++) {
        changes[n] = j;
        n += row[j] != first[j];
    }
    return n;
}

/* Return the log-loss of a row, given the `fields` of another, the `first`. Its weighted
 * residuals are added to `sums`, and times each change to that cell's row of `cross`.
 * `z` and `changes` are work space. */
CLONED static double copy_terms(const int8_t *restrict row, const int8_t *restrict first,
                                const double *restrict fields, const double *restrict W,
                                int p, double weight, double *restrict sums,
                                double *restrict cross, double *restrict z,
                                int32_t *restrict changes) {
    int n_changes = list_changes(row, first, p, changes);
    memcpy(z, fields, (size_t)p * sizeof(double));
    for (int k = 0; k < n_changes; k++) {
        const double *w = W + (size_t)changes[k] * p;
        double change = 2 * row[changes[k]] - 1;
        SIMD for (int j = 0; j < p; j++) z[j] += change * w[j];
    }
    /* The loss is softplus of the log-odds of the wrong answer. */
    SIMD for (int j = 0; j < p; j++) z[j] *= (double)(1 - 2 * (int32_t)row[j]);
    double loss = softplus_row(z, p);
    SIMD for (int j = 0; j < p; j++) {
        z[j] *= weight * (double)(1 - 2 * (int32_t)row[j]);
        sums[j] += z[j];
    }
    for (int k = 0; k < n_changes; k++) {
        double *out = cross + (size_t)changes[k] * p;
        double change = 2 * row[changes[k]] - 1;
        SIMD for (int j = 0; j < p; j++) out[j] += change * z[j];
    }
    return weight * loss;
}
