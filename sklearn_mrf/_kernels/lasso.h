/* Vector loops of the lasso solvers. */
#ifndef MRF_LASSO_H
#define MRF_LASSO_H

#include "square.h"

/* Entries that are tested at once, before those that pass are listed. */
#define TESTED_RUN 256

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

/* The step to a coordinate's optimum, by soft thresholding:
 * x = sign(pull) max(|pull| - penalty, 0) / curvature. */
INLINE double lasso_step(double x, double slope, double curvature, double penalty) {
    double pull = curvature * x - slope;
    double shrunk = pull - held(pull, 0, penalty);
    return (shrunk != 0 ? shrunk * (1 / curvature) : 0) - x;
}

/* One pass of coordinate descent on x'Hx / 2 + c'x + sum penalty |x|. `slope` is kept
 * equal to Hx + c. Return the largest change in a slope, in units of sqrt(H_aa). */
CLONED static double descend(const double *restrict H, int n, const double *restrict penalty,
                             double *restrict x, double *restrict slope) {
    double largest = 0;
    ptrdiff_t a = 0;
    /* Each step waits for the last, so four are taken before the other slopes follow. */
    for (; a + 4 <= n; a += 4) {
        const double *corner = H + a * n + a;
        double steps[4];
        for (int l = 0; l < 4; l++) {
            double own_slope = slope[a + l];
            for (int m = 0; m < l; m++) own_slope += steps[m] * corner[m * n + l];
            steps[l] = lasso_step(x[a + l], own_slope, corner[l * n + l], penalty[a + l]);
            x[a + l] += steps[l];
            largest = max_f64(steps[l] * steps[l] * corner[l * n + l], largest);
        }
        if (steps[0] || steps[1] || steps[2] || steps[3])
            add_four_rows(H + a * n, n, steps, slope);
    }
    for (; a < n; a++) {
        const double *row = H + a * n;
        double step = lasso_step(x[a], slope[a], row[a], penalty[a]);
        if (step == 0) continue;
        x[a] += step;
        SIMD for (int b = 0; b < n; b++) slope[b] += step * row[b];
        largest = max_f64(step * step * row[a], largest);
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

/* Copy n entries, and return how many are not zero. */
CLONED static int copy_counting(const double *restrict x, int n, double *restrict out) {
    int64_t count = 0;
    for (ptrdiff_t k = 0; k < n; k++) {
        out[k] = x[k];
        count += x[k] != 0;
    }
    return (int)count;
}

/* List the indices k below n that pass a test, which are usually few. The tests are made
 * in vector lanes, a byte each, and then eight failures at a time are skipped. */
#define LIST_PASSING(positions, count, k, n, test)                                        \
    for (ptrdiff_t first = 0; first < n; first += TESTED_RUN) {                           \
        ptrdiff_t length = n - first < TESTED_RUN ? n - first : TESTED_RUN;               \
        uint8_t passed[TESTED_RUN + 8];                                                   \
        SIMD for (ptrdiff_t k = first; k < first + length; k++) passed[k - first] = test; \
        memset(passed + length, 0, 8);                                                    \
        for (ptrdiff_t start = 0; start < length; start += 8) {                           \
            uint64_t any;                                                                 \
            memcpy(&any, passed + start, 8);                                              \
            for (ptrdiff_t l = start; any && l < start + 8 && l < length; l++) {          \
                positions[count] = (int32_t)(first + l); /* kept if the count moves on */ \
                count += passed[l];                                                       \
            }                                                                             \
        }                                                                                 \
    }

/* Write the positions of the non-zero entries; return how many. */
CLONED static int support_of(const double *restrict x, int n, int32_t *restrict positions) {
    int count = 0;
    LIST_PASSING(positions, count, k, n, x[k] != 0)
    return count;
}

/* Write the positions of the entries above `bar`; return how many. */
CLONED static int positions_above(const double *restrict x, int n, double bar,
                                  int32_t *restrict positions) {
    int count = 0;
    LIST_PASSING(positions, count, k, n, x[k] > bar)
    return count;
}

#endif
