/* Gibbs updates of a row's gaps, in which the draws share out their noise evenly. */
#include "gibbs.h"

/* The most draws of one row. */
#define MOST_DRAWS 64

/* Sweep `n_draws` chains, whose state is [block][node][lane]. At each node they take one
 * number each from equal strata of the noise, in a random order. Every chain is then an
 * ordinary Gibbs chain, but their mean is far nearer its expectation. */
CLONED static void stratified_sweep(const Network *network, float *state, int n_draws,
                                    LaneRandom *random, uint64_t *shuffles) {
    Network net = *network;
    LaneRandom local = *random;
    float field[LANES];
    float strata[MOST_DRAWS] = {0};
    for (int d = 0; d < n_draws; d++) strata[d] = (float)d;
    for (ptrdiff_t i = 0; i < net.n; i++) {
        for (int d = n_draws - 1; d > 0; d--) {
            uint32_t other = next_below(shuffles, (uint32_t)d + 1);
            float kept = strata[d];
            strata[d] = strata[other];
            strata[other] = kept;
        }
        for (int first = 0; first < n_draws; first += LANES) {
            float *block = state + first * net.n;
            local_field(&net, block, i, field);
            EACH_LANE(l) {
                float within = lane_uniform(&local, l);
                float below = strata[first + l] + within;
                float above = ((float)n_draws - strata[first + l]) - within;
                block[i * LANES + l] = field[l] > log_ratio_f32(below, above) ? 1.0f : 0.0f;
            }
        }
    }
    *random = local;
}
