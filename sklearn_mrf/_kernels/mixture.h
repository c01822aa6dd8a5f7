/* The base of an annealing run: a mixture of K independent models, on a block of chains.
 *
 * Component k has the log-odds log_odds[k][node]. Its score at a state x is
 * log(share_k q_k(x)) = constant[k] + log_odds[k] . x, one a lane. */
#ifndef MRF_MIXTURE_H
#define MRF_MIXTURE_H

#include "gibbs.h"

typedef struct {
    ptrdiff_t n_components;
    const float *log_odds;
    const double *constants;
} Mixture;

/* Single precision sums this many nodes at a time without a loss that matters. */
#define SCORE_STRIP 64

CLONED static void score_components(const Mixture *mixture, const float *state, ptrdiff_t n,
                                    double *restrict scores) {
    for (ptrdiff_t k = 0; k < mixture->n_components; k++) {
        const float *w = mixture->log_odds + k * n;
        double *score = scores + k * LANES;
        EACH_LANE(l) score[l] = mixture->constants[k];
        for (ptrdiff_t first = 0; first < n; first += SCORE_STRIP) {
            ptrdiff_t last = first + SCORE_STRIP < n ? first + SCORE_STRIP : n;
            float sum[LANES] = {0};
            ptrdiff_t i = first;
            /* Four at a time shortens the chain of dependent additions. */
            for (; i + 4 <= last; i += 4) {
                const float *x = state + i * LANES;
                EACH_LANE(l)
                    sum[l] += (w[i] * x[l] + w[i + 1] * x[LANES + l]) +
                              (w[i + 2] * x[2 * LANES + l] + w[i + 3] * x[3 * LANES + l]);
            }
            for (; i < last; i++)
                EACH_LANE(l) sum[l] += w[i] * state[i * LANES + l];
            EACH_LANE(l) score[l] += sum[l];
        }
    }
}

/* Add `sign` times log sum_k exp(power * score_k) to each lane's total. `running` gets
 * the partial sums over k, in units of the largest term. */
CLONED static void add_log_sum(const double *scores, ptrdiff_t n_components, double power,
                               double sign, double *restrict running, double *restrict total) {
    double peak[LANES], sum[LANES] = {0};
    EACH_LANE(l) peak[l] = scores[l];
    for (ptrdiff_t k = 1; k < n_components; k++)
        EACH_LANE(l) peak[l] = max_f64(peak[l], scores[k * LANES + l]);
    for (ptrdiff_t k = 0; k < n_components; k++)
        EACH_LANE(l) {
            sum[l] += exp_f64(power * (scores[k * LANES + l] - peak[l]));
            running[k * LANES + l] = sum[l];
        }
    EACH_LANE(l) total[l] += sign * (power * peak[l] + log_ratio_f64(sum[l], 1));
}

/* Draw each lane's component from the partial sums, and give the lane its log-odds in
 * `pull`, which is [node][lane]. `chosen` holds the components that `pull` has now. */
static void draw_components(const Mixture *mixture, const double *running, ptrdiff_t n,
                            LaneRandom *random, int64_t *chosen, float *pull) {
    ptrdiff_t last = mixture->n_components - 1;
    for (int l = 0; l < LANES; l++) {
        double point = lane_uniform(random, l) * running[last * LANES + l];
        ptrdiff_t k = 0;
        while (k < last && running[k * LANES + l] <= point) k++;
        if (k == chosen[l]) continue;
        chosen[l] = k;
        for (ptrdiff_t i = 0; i < n; i++) pull[i * LANES + l] = mixture->log_odds[k * n + i];
    }
}

#endif
