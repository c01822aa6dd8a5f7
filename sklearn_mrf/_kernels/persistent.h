/* Gibbs sweeps in which each chain holds its own set of nodes fixed. */
#include "gibbs.h"

/* Update, in order, the nodes whose bit in `held` is clear: one word a node, and one bit
 * a lane. */
CLONED static void clamped_sweep(const Network *network, const uint16_t *held, float *state,
                                 LaneRandom *random) {
    Network net = *network;
    LaneRandom local = *random;
    float field[LANES];
    for (ptrdiff_t i = 0; i < net.n; i++) {
        int32_t word = held[i];
        if (word == UINT16_MAX) continue;
        local_field(&net, state, i, field);
        EACH_LANE(l) {
            float drawn = field[l] > lane_logistic(&local, l) ? 1.0f : 0.0f;
            state[i * LANES + l] = (word >> l) & 1 ? state[i * LANES + l] : drawn;
        }
    }
    *random = local;
}

/* Write the state as bits, one word a node, every `stride` words. */
CLONED static void record(const float *state, ptrdiff_t n, uint16_t *bits, ptrdiff_t stride) {
    pack_lanes(state, n, bits, stride);
}
