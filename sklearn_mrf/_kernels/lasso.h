/* Vector loops of the lasso solvers. */
#ifndef MRF_LASSO_H
#define MRF_LASSO_H

#include "simd.h"

/* Entries tested for zero at once: two cache lines. */
#define ZERO_RUN 16

/* y += factor * x */
CLONED static void add_scaled(const double *restrict x, double factor, double *restrict y,
                              ptrdiff_t n) {
    SIMD for (ptrdiff_t k = 0; k < n; k++) y[k] += factor * x[k];
}

/* One pass of coordinate descent on x'Hx / 2 + c'x + sum penalty |x|. `slope` is kept
 * equal to Hx + c. Return the largest change in a slope, in units of sqrt(H_aa). */
CLONED static double descend(const double *restrict H, int n, const double *restrict penalty,
                             double *restrict x, double *restrict slope) {
    double largest = 0;
    for (int a = 0; a < n; a++) {
        const double *row = H + (size_t)a * n;
        /* Soft thresholding: x_a = sign(pull) max(|pull| - penalty, 0) / H_aa. */
        double pull = row[a] * x[a] - slope[a];
        double excess = fabs(pull) - penalty[a];
        double step = (excess > 0 ? copysign(excess, pull) / row[a] : 0) - x[a];
        if (step == 0) continue;
        x[a] += step;
        SIMD for (int b = 0; b < n; b++) slope[b] += step * row[b];
        double size = step * step * row[a];
        largest = size > largest ? size : largest;
    }
    return sqrt(largest);
}

/* Write how far each |w - s| exceeds its penalty, times `scale`; return the largest.
 * `penalty` is one number if `stride` is 0. */
CLONED static double excesses(const double *restrict w, const double *restrict s,
                              const double *restrict penalty, int stride,
                              const double *restrict scale, double *restrict out, int n) {
    if (stride) {
        SIMD for (int k = 0; k < n; k++) out[k] = (fabs(w[k] - s[k]) - penalty[k]) * scale[k];
    } else {
        SIMD for (int k = 0; k < n; k++) out[k] = (fabs(w[k] - s[k]) - penalty[0]) * scale[k];
    }
    return largest_of(out, n);
}

/* Copy `fresh` over `old`, and return the largest change, times `scale`. */
CLONED static double overwrite(const double *restrict fresh, const double *restrict scale,
                               double *restrict old, double *restrict work, int n) {
    SIMD for (int k = 0; k < n; k++) {
        work[k] = fabs(fresh[k] - old[k]) * scale[k];
        old[k] = fresh[k];
    }
    return largest_of(work, n);
}

/* Write the positions of the non-zero entries, which are usually few; return how many. */
CLONED static int support_of(const double *x, int n, int32_t *positions) {
    int count = 0;
    for (int first = 0; first < n; first += ZERO_RUN) {
        int last = first + ZERO_RUN < n ? first + ZERO_RUN : n;
        /* Skip a run whose bits are all zero. A short last run is always looked through. */
        uint64_t words[ZERO_RUN] = {0};
        uint64_t any = last - first < ZERO_RUN;
        if (!any) memcpy(words, x + first, sizeof(words));
        for (int l = 0; l < ZERO_RUN; l++) any |= words[l];
        for (int k = first; any && k < last; k++) {
            positions[count] = k; /* kept only if the count moves on, which needs no branch */
            count += x[k] != 0;
        }
    }
    return count;
}

#endif
