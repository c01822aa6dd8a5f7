/* The row loops of the mixed graph search. Tables have a line of n cells a level. */
#include "small.h"

#define STRIP 256 /* rows at a time, whose sums stay in the cache */

/* Turn the levels' log-odds into chances, and return minus the log-likelihood. */
CLONED static double to_chances(double *restrict odds, const int32_t *restrict seen,
                                const double *restrict weights, int n_levels, ptrdiff_t n) {
    double top[STRIP], total[STRIP], own[STRIP], loss = 0;
    for (ptrdiff_t first = 0; first < n; first += STRIP) {
        ptrdiff_t m = n - first < STRIP ? n - first : STRIP;
        for (ptrdiff_t r = 0; r < m; r++) {
            own[r] = top[r] = odds[seen[first + r] * n + first + r];
            total[r] = 0;
        }
        for (int l = 0; l < n_levels; l++) {
            const double *line = odds + l * n + first;
            SIMD for (ptrdiff_t r = 0; r < m; r++) top[r] = max_f64(top[r], line[r]);
        }
        for (int l = 0; l < n_levels; l++) {
            double *line = odds + l * n + first;
            SIMD for (ptrdiff_t r = 0; r < m; r++) {
                line[r] = exp_f64(line[r] - top[r]);
                total[r] += line[r];
            }
        }
        SIMD for (ptrdiff_t r = 0; r < m; r++) {
            own[r] = weights[first + r] * (top[r] - own[r] + log_ratio_f64(total[r], 1));
            total[r] = 1 / total[r];
        }
        for (int l = 0; l < n_levels; l++) {
            double *line = odds + l * n + first;
            SIMD for (ptrdiff_t r = 0; r < m; r++) line[r] *= total[r];
        }
        loss += sum_of(own, m);
    }
    return loss;
}

/* Sum over rows the second and third central moments of the levels' values. */
CLONED static void sum_cumulants(const double *restrict values,
                                 const double *restrict chances,
                                 const double *restrict weights, int n_levels, ptrdiff_t n,
                                 double *restrict sums) {
    double mean[STRIP], second[STRIP], third[STRIP];
    sums[0] = sums[1] = 0;
    for (ptrdiff_t first = 0; first < n; first += STRIP) {
        ptrdiff_t m = n - first < STRIP ? n - first : STRIP;
        SIMD for (ptrdiff_t r = 0; r < m; r++) mean[r] = second[r] = third[r] = 0;
        for (int l = 0; l < n_levels; l++) {
            const double *x = values + l * n + first, *p = chances + l * n + first;
            SIMD for (ptrdiff_t r = 0; r < m; r++) mean[r] += p[r] * x[r];
        }
        for (int l = 0; l < n_levels; l++) {
            const double *x = values + l * n + first, *p = chances + l * n + first;
            SIMD for (ptrdiff_t r = 0; r < m; r++) {
                double away = x[r] - mean[r], square = p[r] * away * away;
                second[r] += square;
                third[r] += square * away;
            }
        }
        sums[0] += dot_of(second, weights + first, m);
        sums[1] += dot_of(third, weights + first, m);
    }
}

/* BLAS is slow on products of a few long lines, since it first copies them. */
#define BUNCH 4 /* lines that share a pass over a strip */

/* Add to each of the n_out lines a mixture of the n_in lines. */
CLONED static void add_mixtures(const double *restrict shares, const double *restrict lines,
                                int n_out, int n_in, ptrdiff_t n, double *restrict out) {
    for (ptrdiff_t first = 0; first < n; first += STRIP) {
        ptrdiff_t m = n - first < STRIP ? n - first : STRIP;
        for (int a = 0; a < n_out; a++) {
            const double *c = shares + a * n_in, *x = lines + first;
            double *sums = out + a * n + first;
            int b = 0;
            for (; b + BUNCH <= n_in; b += BUNCH, x += BUNCH * n) {
                SIMD for (ptrdiff_t r = 0; r < m; r++)
                    sums[r] += (c[b] * x[r] + c[b + 1] * x[n + r]) +
                               (c[b + 2] * x[2 * n + r] + c[b + 3] * x[3 * n + r]);
            }
            for (; b < n_in; b++, x += n)
                SIMD for (ptrdiff_t r = 0; r < m; r++) sums[r] += c[b] * x[r];
        }
    }
}

/* Add the products of m cells of x with those of some lines, but at most a bunch. */
INLINE void add_bunch(const double *restrict x, const double *y, ptrdiff_t n, ptrdiff_t m,
                      int n_lines, double *restrict out) {
    /* A line that is not there repeats the first, which keeps one loop for all counts. */
    const double *y1 = y + (n_lines > 1) * n;
    const double *y2 = y + (n_lines > 2) * 2 * n;
    const double *y3 = y + (n_lines > 3) * 3 * n;
    double s0[4] = {0}, s1[4] = {0}, s2[4] = {0}, s3[4] = {0};
    ptrdiff_t r = 0;
    for (; r + 4 <= m; r += 4) {
        SIMD for (ptrdiff_t l = 0; l < 4; l++) {
            s0[l] += x[r + l] * y[r + l];
            s1[l] += x[r + l] * y1[r + l];
            s2[l] += x[r + l] * y2[r + l];
            s3[l] += x[r + l] * y3[r + l];
        }
    }
    double sums[BUNCH] = {(s0[0] + s0[2]) + (s0[1] + s0[3]), (s1[0] + s1[2]) + (s1[1] + s1[3]),
                          (s2[0] + s2[2]) + (s2[1] + s2[3]), (s3[0] + s3[2]) + (s3[1] + s3[3])};
    for (int b = 0; b < BUNCH && b < n_lines; b++) {
        for (ptrdiff_t k = r; k < m; k++) sums[b] += x[k] * y[b * n + k];
        out[b] += sums[b];
    }
}

/* Add the weighted products of each left line with each right one, or if `lower` with
 * those up to its own number. */
CLONED static void add_products(const double *left, const double *right,
                                const double *weights, int n_left, int n_right, ptrdiff_t n,
                                int lower, double *restrict out) {
    double x[STRIP];
    for (ptrdiff_t first = 0; first < n; first += STRIP) {
        ptrdiff_t m = n - first < STRIP ? n - first : STRIP;
        for (int a = 0; a < n_left; a++) {
            SIMD for (ptrdiff_t r = 0; r < m; r++)
                x[r] = left[a * n + first + r] * weights[first + r];
            int last = lower ? a + 1 : n_right;
            for (int b = 0; b < last; b += BUNCH)
                add_bunch(x, right + b * n + first, n, m, last - b, out + a * n_right + b);
        }
    }
}

/* Write each row's weight times the summed variances of some features of the levels. */
CLONED static void weigh_variances(const double *restrict features,
                                   const double *restrict chances,
                                   const double *restrict weights, int n_features,
                                   int n_levels, ptrdiff_t n, double *restrict out) {
    double mean[STRIP], total[STRIP];
    for (ptrdiff_t first = 0; first < n; first += STRIP) {
        ptrdiff_t m = n - first < STRIP ? n - first : STRIP;
        SIMD for (ptrdiff_t r = 0; r < m; r++) total[r] = 0;
        for (int a = 0; a < n_features; a++) {
            SIMD for (ptrdiff_t r = 0; r < m; r++) mean[r] = 0;
            for (int l = 0; l < n_levels; l++) {
                const double *p = chances + l * n + first, x = features[a * n_levels + l];
                SIMD for (ptrdiff_t r = 0; r < m; r++) mean[r] += x * p[r];
            }
            SIMD for (ptrdiff_t r = 0; r < m; r++) total[r] -= mean[r] * mean[r];
        }
        for (int l = 0; l < n_levels; l++) {
            const double *p = chances + l * n + first;
            double square = 0;
            for (int a = 0; a < n_features; a++)
                square += features[a * n_levels + l] * features[a * n_levels + l];
            SIMD for (ptrdiff_t r = 0; r < m; r++) total[r] += square * p[r];
        }
        SIMD for (ptrdiff_t r = 0; r < m; r++) out[first + r] = weights[first + r] * total[r];
    }
}
