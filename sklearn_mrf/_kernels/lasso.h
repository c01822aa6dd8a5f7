/* Vector loops of the lasso solvers. */
#ifndef MRF_LASSO_H
#define MRF_LASSO_H

#include "simd.h"

/* Entries tested for zero at once: two cache lines. */
#define ZERO_RUN 16

/* The number nearest to w that is within `limit` of s. */
INLINE double held(double w, double s, double limit) {
    w = w < s - limit ? s - limit : w;
    return w > s + limit ? s + limit : w;
}

/* y += factor * x */
CLONED static void add_scaled(const double *restrict x, double factor, double *restrict y,
                              ptrdiff_t n) {
    SIMD for (ptrdiff_t k = 0; k < n; k++) y[k] += factor * x[k];
}

/* Write the sum of x[a] times row rows[a] of W, which has p columns. Four rows go at
 * once, since storing the partial sums would take longer than forming them. */
CLONED static void combine_rows(const double *W, int p, const int32_t *rows, const double *x,
                                int n, double *restrict out) {
    memset(out, 0, p * sizeof(double));
    int a = 0;
    for (; a + 4 <= n; a += 4) {
        const double *first = W + (size_t)rows[a] * p;
        const double *second = W + (size_t)rows[a + 1] * p;
        const double *third = W + (size_t)rows[a + 2] * p;
        const double *fourth = W + (size_t)rows[a + 3] * p;
        SIMD for (int k = 0; k < p; k++)
            out[k] += (x[a] * first[k] + x[a + 1] * second[k]) +
                      (x[a + 2] * third[k] + x[a + 3] * fourth[k]);
    }
    for (; a < n; a++) {
        const double *row = W + (size_t)rows[a] * p;
        SIMD for (int k = 0; k < p; k++) out[k] += x[a] * row[k];
    }
}

/* Copy the symmetric block of W on n of its nodes into H, and add Hx to `slope`. */
CLONED static void gather_block(const double *restrict W, int p, const int32_t *restrict nodes,
                                const double *restrict x, int n, double *restrict H,
                                double *restrict slope) {
    for (int a = 0; a < n; a++) {
        const double *row = W + (size_t)nodes[a] * p;
        SIMD for (int b = 0; b < n; b++) {
            double cell = row[nodes[b]];
            H[(size_t)a * n + b] = cell;
            slope[b] += x[a] * cell;
        }
    }
}

/* One pass of coordinate descent on x'Hx / 2 + c'x + sum penalty |x|. `slope` is kept
 * equal to Hx + c. Return the largest change in a slope, in units of sqrt(H_aa). */
CLONED static double descend(const double *restrict H, int n, const double *restrict penalty,
                             double *restrict x, double *restrict slope) {
    double largest = 0;
    /* Each step waits for the last, so the next slope is kept out of memory. */
    double own_slope = n ? slope[0] : 0;
    for (int a = 0; a < n; a++) {
        const double *row = H + (size_t)a * n;
        /* Soft thresholding: x_a = sign(pull) max(|pull| - penalty, 0) / H_aa. */
        double pull = row[a] * x[a] - own_slope;
        double shrunk = pull - held(pull, 0, penalty[a]);
        double step = (shrunk != 0 ? shrunk * (1 / row[a]) : 0) - x[a];
        int next = a + 1 < n ? a + 1 : a;
        own_slope = slope[next];
        if (step == 0) continue;
        own_slope += step * row[next];
        x[a] += step;
        SIMD for (int b = 0; b < n; b++) slope[b] += step * row[b];
        double size = step * step * row[a];
        largest = size > largest ? size : largest;
    }
    return sqrt(largest);
}

/* Raise `worst` to the largest of `value` over the indices k below n. It is found on the
 * way, in one register's worth of lanes, rather than in a second pass. */
#define MAXIMISE(worst, k, n, value)                                                      \
    do {                                                                                  \
        double lanes[8] = {0};                                                            \
        ptrdiff_t first = 0;                                                              \
        for (; first + 8 <= n; first += 8) SIMD for (ptrdiff_t l = 0; l < 8; l++) {       \
            ptrdiff_t k = first + l;                                                      \
            lanes[l] = max_f64(lanes[l], value);                                          \
        }                                                                                 \
        for (ptrdiff_t k = first; k < n; k++) worst = max_f64(worst, value);              \
        worst = max_f64(worst, largest_of(lanes, 8));                                     \
    } while (0)

/* Write how far each |w - s| exceeds its penalty, times `scale`; return the largest.
 * `penalty` is one number if `stride` is 0. */
CLONED static double excesses(const double *restrict w, const double *restrict s,
                              const double *restrict penalty, int stride,
                              const double *restrict scale, double *restrict out, int n) {
    double worst = 0;
    if (stride) {
        MAXIMISE(worst, k, n, out[k] = (fabs(w[k] - s[k]) - penalty[k]) * scale[k]);
    } else {
        MAXIMISE(worst, k, n, out[k] = (fabs(w[k] - s[k]) - penalty[0]) * scale[k]);
    }
    return worst;
}

/* Carry w on by a share of its step from `old`, but keep it within its penalty of s. */
CLONED static void overrelax(const double *restrict old, double share, const double *restrict s,
                             const double *restrict penalty, int stride, double *restrict w,
                             int n) {
    if (stride) {
        SIMD for (int k = 0; k < n; k++)
            w[k] = held(w[k] + share * (w[k] - old[k]), s[k], penalty[k]);
    } else {
        SIMD for (int k = 0; k < n; k++)
            w[k] = held(w[k] + share * (w[k] - old[k]), s[k], penalty[0]);
    }
}

/* Store `fresh`, and return how far it is from what was there. */
INLINE double exchange(double *cell, double fresh) {
    double change = fabs(fresh - *cell);
    *cell = fresh;
    return change;
}

/* Copy `fresh` over `old`, and return the largest change, times `scale`. */
CLONED static double overwrite(const double *restrict fresh, const double *restrict scale,
                               double *restrict old, int n) {
    double worst = 0;
    MAXIMISE(worst, k, n, exchange(old + k, fresh[k]) * scale[k]);
    return worst;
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
