/* Random streams. A stream depends only on its seed and its number, never on the
 * thread that runs it, so results are the same for any thread count. */
#ifndef MRF_RANDOM_H
#define MRF_RANDOM_H

#include "simd.h"

/* SplitMix64 (Steele, Lea & Flood 2014): the scalar generator, and the seeder. Its
 * constants are part of the generator's definition. */
INLINE uint64_t next_u64(uint64_t *state) {
    *state += 0x9e3779b97f4a7c15;
    uint64_t z = *state;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
}

/* The seed of the numbered stream of a seed. Calls nest. */
INLINE uint64_t substream(uint64_t seed, uint64_t number) {
    uint64_t state = next_u64(&seed) ^ number;
    return next_u64(&state);
}

/* Uniform on [0, 1), from the top 53 bits: all that a double holds. */
INLINE double next_uniform(uint64_t *state) { return (double)(next_u64(state) >> 11) * 0x1p-53; }

/* Uniform on 0, ..., n - 1. */
INLINE uint32_t next_below(uint64_t *state, uint32_t n) {
    return (uint32_t)(next_uniform(state) * n);
}

/* One xoshiro128+ generator (Blackman & Vigna 2021) a SIMD lane. */
typedef struct { uint32_t a[LANES], b[LANES], c[LANES], d[LANES]; } LaneRandom;

INLINE void seed_lanes(LaneRandom *random, uint64_t seed) {
    for (int l = 0; l < LANES; l++) {
        uint64_t first = next_u64(&seed);
        uint64_t second = next_u64(&seed);
        random->a[l] = (uint32_t)first;
        random->b[l] = (uint32_t)(first >> 32);
        random->c[l] = (uint32_t)second;
        random->d[l] = (uint32_t)(second >> 32) | 1; /* the state must not be all zero */
    }
}

/* The next 32 bits of lane l. The high bits are the best. */
INLINE uint32_t lane_u32(LaneRandom *random, int l) {
    uint32_t a = random->a[l];
    uint32_t b = random->b[l];
    uint32_t c = random->c[l] ^ a;
    uint32_t d = random->d[l] ^ b;
    uint32_t result = a + random->d[l];
    random->a[l] = a ^ d;
    random->b[l] = b ^ c;
    random->c[l] = c ^ (b << 9);
    random->d[l] = (d << 11) | (d >> 21);
    return result;
}

/* Uniform on (0, 1), with 23 bits. SIMD converts signed integers faster than unsigned. */
INLINE float lane_uniform(LaneRandom *random, int l) {
    return ((float)(int32_t)(lane_u32(random, l) >> 9) + 0.5f) * 0x1p-23f;
}

/* Standard logistic noise t from uniform bits, so that [t < z] is on with probability
 * sigmoid(z). Mirroring one half gives both tails a resolution of 2^-32. */
INLINE float logistic_of(uint32_t bits) {
    const uint32_t sign_bit = 0x80000000;
    /* The low 31 bits give u in (0, 1/2], and so |t| = log((1 - u) / u). */
    float u = ((float)(int32_t)(bits & ~sign_bit) + 0.5f) * 0x1p-32f;
    float_bits t = {log_ratio_f32(1 - u, u)};
    t.bits ^= (int32_t)(bits & sign_bit);
    return t.value;
}

INLINE float lane_logistic(LaneRandom *random, int l) { return logistic_of(lane_u32(random, l)); }

#endif
