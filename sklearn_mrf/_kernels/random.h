/* Random streams. A stream depends only on its seed and its number, never on the
 * thread that runs it, so results are the same for any thread count. */
#ifndef MRF_RANDOM_H
#define MRF_RANDOM_H

#include "simd.h"

/* SplitMix64 (Steele, Lea & Flood 2014): the scalar generator, and the seeder. */
INLINE uint64_t next_u64(uint64_t *state) {
    uint64_t z = (*state += 0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
}

/* The seed of the numbered stream of a seed. Calls nest. */
INLINE uint64_t substream(uint64_t seed, uint64_t number) {
    uint64_t state = next_u64(&seed) ^ number;
    return next_u64(&state);
}

INLINE double next_uniform(uint64_t *state) { return (double)(next_u64(state) >> 11) * 0x1p-53; }

INLINE uint32_t next_below(uint64_t *state, uint32_t n) {
    return (uint32_t)(next_uniform(state) * n);
}

/* One xoshiro128+ generator (Blackman & Vigna 2021) a SIMD lane. */
typedef struct { uint32_t a[LANES], b[LANES], c[LANES], d[LANES]; } LaneRandom;

INLINE void seed_lanes(LaneRandom *random, uint64_t seed) {
    for (int l = 0; l < LANES; l++) {
        uint64_t first = next_u64(&seed), second = next_u64(&seed);
        random->a[l] = (uint32_t)first;
        random->b[l] = (uint32_t)(first >> 32);
        random->c[l] = (uint32_t)second;
        random->d[l] = (uint32_t)(second >> 32) | 1;
    }
}

/* The next 32 bits of lane l. The high bits are the best. */
INLINE uint32_t lane_u32(LaneRandom *random, int l) {
    uint32_t a = random->a[l], b = random->b[l];
    uint32_t c = random->c[l] ^ a, d = random->d[l] ^ b, result = a + random->d[l];
    random->a[l] = a ^ d;
    random->b[l] = b ^ c;
    random->c[l] = c ^ (b << 9);
    random->d[l] = (d << 11) | (d >> 21);
    return result;
}

/* Uniform on (0, 1), with 23 bits. */
INLINE float lane_uniform(LaneRandom *random, int l) {
    return ((float)(int32_t)(lane_u32(random, l) >> 9) + 0.5f) * 0x1p-23f;
}

/* Standard logistic noise t, so that [t < z] is on with probability sigmoid(z).
 * Mirroring one half gives both tails a resolution of 2^-32. */
INLINE float lane_logistic(LaneRandom *random, int l) {
    uint32_t bits = lane_u32(random, l);
    float u = ((float)(int32_t)(bits & 0x7fffffff) + 0.5f) * 0x1p-32f;
    float_bits t = {log_ratio_f32(1 - u, u)};
    t.bits ^= (int32_t)(bits & 0x80000000);
    return t.value;
}

#endif
