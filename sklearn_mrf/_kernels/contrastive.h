/* The two halves of a contrastive-divergence gradient, on a batch of BLOCKS blocks. */
#include "gibbs.h"

#define BLOCKS 16
#define STRIP 64

/* One bit a chain of the batch. */
typedef union { uint16_t blocks[BLOCKS]; uint64_t words[BLOCKS / 4]; } Batch;

/* Start one block at the chosen rows, take k random-scan steps, and record both ends. */
CLONED static void contrast_block(const Network *net, const int8_t *rows, const int64_t *chosen,
                                  int k, uint64_t seed, int block, float *state,
                                  Batch *before, Batch *after) {
    LaneRandom random;
    uint64_t sites = substream(seed, 1);
    seed_lanes(&random, seed);
    for (ptrdiff_t first = 0; first < net->n; first += STRIP) {
        int n = net->n - first < STRIP ? (int)(net->n - first) : STRIP;
        uint16_t bits[STRIP] = {0};
        for (int l = LANES - 1; l >= 0; l--) {
            const int8_t *row = rows + chosen[l] * net->n + first;
            SIMD for (int t = 0; t < n; t++) bits[t] = 2 * bits[t] + row[t];
        }
        for (int t = 0; t < n; t++) {
            int32_t word = before[first + t].blocks[block] = bits[t];
            EACH_LANE(l) state[(first + t) * LANES + l] = (float)(word >> l & 1);
        }
    }
    for (int step = 0; step < k; step++) sweep(net, state, &random, &sites);
    pack_lanes(state, net->n, &after[0].blocks[block], BLOCKS);
}

/* For each pair, the share of chains with both nodes on before, minus after. */
CLONED static void contrast_pairs(const Batch *before, const Batch *after, const int64_t *pairs,
                                  ptrdiff_t n_pairs, double *change) {
    for (ptrdiff_t e = 0; e < n_pairs; e++) {
        int64_t i = pairs[2 * e], j = pairs[2 * e + 1], count = 0;
        for (int w = 0; w < BLOCKS / 4; w++)
            count += __builtin_popcountll(before[i].words[w] & before[j].words[w]) -
                     __builtin_popcountll(after[i].words[w] & after[j].words[w]);
        change[e] = (double)count / (BLOCKS * LANES);
    }
}
