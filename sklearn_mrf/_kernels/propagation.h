/* The message update of belief propagation. Each function updates both messages of at
 * most RUN edges, and returns the largest undamped change in log-odds. */
#include "simd.h"

/* Few enough edges for the work arrays to stay in the L1 cache. */
#define RUN 256

/* For any sizes: m = softplus(a + w) - softplus(a), on log-odds. The cavity field a
 * is the sender's field without the message that came the other way. */
CLONED static double update_logs(int n, const int64_t *edges, const double *fields,
                                 const double *weights, double damping, double *forward,
                                 double *backward) {
    double cavity[2][RUN], top[RUN], bottom[RUN];
    double largest = 0;
    for (int e = 0; e < n; e++) {
        cavity[0][e] = fields[edges[2 * e]] - backward[e];
        cavity[1][e] = fields[edges[2 * e + 1]] - forward[e];
    }
    for (int side = 0; side < 2; side++) {
        double *restrict a = cavity[side];
        double *restrict old = side ? backward : forward;
        /* softplus(z) = max(z, 0) + log(1 + exp(-|z|)), and the two logs become one.
         * Short loops overlap better in the processor than one long one. */
        SIMD for (int e = 0; e < n; e++) top[e] = 1 + exp_f64(-fabs(a[e] + weights[e]));
        SIMD for (int e = 0; e < n; e++) bottom[e] = 1 + exp_f64(-fabs(a[e]));
        SIMD for (int e = 0; e < n; e++) {
            double on = a[e] + weights[e];
            double linear = (on > 0 ? on : 0) - (a[e] > 0 ? a[e] : 0);
            double change = linear + log_ratio_f64(top[e], bottom[e]) - old[e];
            top[e] = fabs(change); /* its first use is over */
            old[e] += (1 - damping) * change;
        }
        largest = max_f64(largest, largest_of(top, n));
    }
    return largest;
}

/* The same on odds, where nothing can overflow. It needs no exp and no log:
 * m = (1 + gain * a) / (1 + a), for gain = exp(w) and cavity odds a = field / reverse. */
CLONED static double update_odds(int n, const int64_t *edges, const double *fields,
                                 const double *gains, double damping,
                                 double *restrict forward, double *restrict backward) {
    double first[RUN], second[RUN], change[RUN];
    for (int e = 0; e < n; e++) {
        first[e] = fields[edges[2 * e]];
        second[e] = fields[edges[2 * e + 1]];
    }
    SIMD for (int e = 0; e < n; e++) {
        double f = forward[e];
        double b = backward[e];
        double to_f = (b + gains[e] * first[e]) / (b + first[e]);
        double to_b = (f + gains[e] * second[e]) / (f + second[e]);
        /* A small relative change in odds is the change in log-odds. */
        change[e] = max_f64(fabs(to_f / f - 1), fabs(to_b / b - 1));
        forward[e] = damping * f + (1 - damping) * to_f;
        backward[e] = damping * b + (1 - damping) * to_b;
    }
    return largest_of(change, n);
}
