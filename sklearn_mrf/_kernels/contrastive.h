/* The two halves of a contrastive-divergence gradient, on a batch of BLOCKS blocks. */
#include "gibbs.h"

/* A batch is 256 chains, so a node's states in it fill four 64-bit words. */
#define BLOCKS 16
#define WORDS (BLOCKS * LANES / 64)
/* Nodes read from the rows at a time: one cache line of each. */
#define STRIP 64

/* One bit a chain of the batch. */
typedef union { uint16_t blocks[BLOCKS]; uint64_t words[WORDS]; } Batch;

/* Start one block at the chosen rows, take k random-scan steps, and record both ends. */
CLONED static void contrast_block(const Network *net, const int8_t *rows, const int64_t *chosen,
                                  int k, uint64_t seed, int block, float *state,
                                  Batch *before, Batch *after) {
    LaneRandom random;
    uint64_t sites = substream(seed, 1);
    seed_lanes(&random, seed);
    for (ptrdiff_t first = 0; first < net->n; first += STRIP) {
        int n = net->n - first < STRIP ? (int)(net->n - first) : STRIP;
        /* Transpose by way of one bit a lane, so that both loops run along memory. */
        uint16_t bits[STRIP] = {0};
        for (int l = LANES - 1; l >= 0; l--) {
            const int8_t *row = rows + chosen[l] * net->n + first;
            SIMD for (int t = 0; t < n; t++) bits[t] = 2 * bits[t] + row[t];
        }
        for (int t = 0; t < n; t++) {
            int32_t word = bits[t];
            before[first + t].blocks[block] = (uint16_t)word;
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
        int64_t i = pairs[2 * e];
        int64_t j = pairs[2 * e + 1];
        int64_t count = 0;
        for (int w = 0; w < WORDS; w++)
            count += __builtin_popcountll(before[i].words[w] & before[j].words[w]) -
                     __builtin_popcountll(after[i].words[w] & after[j].words[w]);
        change[e] = (double)count / (BLOCKS * LANES);
    }
}
