/* The row loops of the mixed graph search. Tables have a line of n cells a level. */
#include "small.h"

#define STRIP 256 /* rows at a time, whose sums stay in the cache */

/* Turn the levels' log-odds into chances, and return minus the log-likelihood. */
CLONED static double to_chances(double *restrict odds, const int32_t *restrict seen,
                                const double *restrict weights, int n_levels, ptrdiff_t n) {
    double top[STRIP], total[STRIP], own[STRIP], loss = 0;
    for (ptrdiff_t first = 0; first < n; first += STRIP) {
        int m = n - first < STRIP ? (int)(n - first) : STRIP;
        for (int r = 0; r < m; r++) {
            own[r] = top[r] = odds[seen[first + r] * n + first + r];
            total[r] = 0;
        }
        for (int l = 0; l < n_levels; l++) {
            const double *line = odds + l * n + first;
            SIMD for (int r = 0; r < m; r++) top[r] = max_f64(top[r], line[r]);
        }
        for (int l = 0; l < n_levels; l++) {
            double *line = odds + l * n + first;
            SIMD for (int r = 0; r < m; r++) {
                line[r] = exp_f64(line[r] - top[r]);
                total[r] += line[r];
            }
        }
        SIMD for (int r = 0; r < m; r++) {
            own[r] = weights[first + r] * (top[r] - own[r] + log_ratio_f64(total[r], 1));
            total[r] = 1 / total[r];
        }
        for (int l = 0; l < n_levels; l++) {
            double *line = odds + l * n + first;
            SIMD for (int r = 0; r < m; r++) line[r] *= total[r];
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
        int m = n - first < STRIP ? (int)(n - first) : STRIP;
        SIMD for (int r = 0; r < m; r++) mean[r] = second[r] = third[r] = 0;
        for (int l = 0; l < n_levels; l++) {
            const double *x = values + l * n + first, *p = chances + l * n + first;
            SIMD for (int r = 0; r < m; r++) mean[r] += p[r] * x[r];
        }
        for (int l = 0; l < n_levels; l++) {
            const double *x = values + l * n + first, *p = chances + l * n + first;
            SIMD for (int r = 0; r < m; r++) {
                double away = x[r] - mean[r], square = p[r] * away * away;
                second[r] += square;
                third[r] += square * away;
            }
        }
        sums[0] += dot_of(second, weights + first, m);
        sums[1] += dot_of(third, weights + first, m);
    }
}
