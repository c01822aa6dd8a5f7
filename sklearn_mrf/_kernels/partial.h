/* The loops over a node's candidates in the Gaussian graph search. */
#include "simd.h"

/* Others determine a column if they leave under this share of its variance. */
#define DETERMINED 1e-9
/* Below this r^2, three terms of the series give -log(1 - r^2) to nine digits. */
#define SMALL_ODDS 1e-3

/* Take the earlier rows out of the last one, over n cells. Then take that row, times the
 * node's loading, out of the m candidates' covariances, and its square out of their
 * variances. The neighbour that it stands for is the k-th candidate. */
CLONED static void take_out(const double *restrict basis, ptrdiff_t width, int n_earlier,
                            double *restrict row, int n, int m, int k, double scale,
                            double loading, double *restrict covariances,
                            double *restrict variances) {
    for (int a = 0; a < n_earlier; a++) {
        const double *earlier = basis + a * width;
        double factor = scale * earlier[k];
        SIMD for (int j = 0; j < n; j++) row[j] -= factor * earlier[j];
    }
    SIMD for (int j = 0; j < m; j++) {
        covariances[j] -= loading * row[j];
        variances[j] -= row[j] * row[j];
    }
}

/* Replace each number of degrees of freedom by -freedom log(1 - r^2), where r^2 is
 * explained / (explained + left). Without any, it is minus infinity. */
CLONED static void to_deviances(const double *restrict explained, const double *restrict left,
                                double *restrict freedom, int m) {
    SIMD for (int j = 0; j < m; j++) {
        double odds = explained[j] / max_f64(left[j], DETERMINED);
        double series = odds * (1 - odds * (0.5 - odds * (1.0 / 3)));
        double per_case = odds < SMALL_ODDS ? series : log_ratio_f64(1 + odds, 1);
        freedom[j] = freedom[j] > 0 ? freedom[j] * per_case : -INFINITY;
    }
}
