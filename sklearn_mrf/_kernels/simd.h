/* What the hot loops share: run-time SIMD dispatch, and exp and log written as
 * straight-line arithmetic so that loops over them vectorise. */
#ifndef MRF_SIMD_H
#define MRF_SIMD_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* CLONED compiles a function once an instruction set; the loader picks one. */
#if !defined(__x86_64__) || !defined(__GLIBC__)
#define CLONED
#elif !defined(__clang__) && __GNUC__ >= 12
#define CLONED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#elif __GNUC__ >= 6 || __clang_major__ >= 14
#define CLONED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define CLONED
#endif

/* A module need not call every function of a header that it includes. Clang refuses
 * the attribute `unused` on a cloned function, so the warning is turned off instead. */
#pragma GCC diagnostic ignored "-Wunused-function"

/* Helpers must be inlined to be compiled for their caller's instruction set. */
#define INLINE static inline __attribute__((always_inline))
#define SIMD _Pragma("omp simd")

#define LANES 16
#define EACH_LANE(l) SIMD for (int l = 0; l < LANES; l++)

/* Reductions over separate accumulators. OpenMP's own keep theirs in memory, which is
 * several times slower, and round differently in each clone. */
#define DEFINE_REDUCTION(name, unit, combine)                              \
    INLINE double name(const double *x, int n) {                           \
        double lanes[8] = {unit, unit, unit, unit, unit, unit, unit, unit}; \
        int k = 0;                                                         \
        for (; k + 8 <= n; k += 8)                                         \
            SIMD for (int l = 0; l < 8; l++) lanes[l] = combine(lanes[l], x[k + l]); \
        double total = combine(                                            \
            combine(combine(lanes[0], lanes[1]), combine(lanes[2], lanes[3])), \
            combine(combine(lanes[4], lanes[5]), combine(lanes[6], lanes[7]))); \
        for (; k < n; k++) total = combine(total, x[k]);                   \
        return total;                                                      \
    }

INLINE double add_f64(double a, double b) { return a + b; }
INLINE double multiply_f64(double a, double b) { return a * b; }
INLINE double max_f64(double a, double b) { return a > b ? a : b; }

DEFINE_REDUCTION(sum_of, 0, add_f64)
DEFINE_REDUCTION(product_of, 1, multiply_f64)
DEFINE_REDUCTION(largest_of, 0, max_f64)

typedef union { float value; int32_t bits; } float_bits;
typedef union { double value; int64_t bits; } double_bits;

/* exp(x) to 3e-7 relative; x is clamped to [-87, 87]. */
INLINE float exp_f32(float x) {
    x = x < -87.0f ? -87.0f : x;
    x = x > 87.0f ? 87.0f : x;
    /* Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits. */
    float_bits k = {x * 1.44269504f + 12582912.0f}, scale;
    float n = k.value - 12582912.0f;
    float r = x - n * 0.693359375f + n * 2.12194440e-4f;
    float p = 1.0f / 120 + r * (1.0f / 720);
    p = 1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24 + r * p))));
    scale.bits = (int32_t)((uint32_t)(k.bits + 127) << 23);
    return p * scale.value;
}

/* log(a / b) to 3e-7, for positive normal numbers, with one division. A power of two
 * brings b near a, and the series of 2 atanh does the rest. */
INLINE float log_ratio_f32(float a, float b) {
    float_bits top = {a}, near = {b};
    int32_t exponent = (top.bits - near.bits + (1 << 22)) >> 23;
    near.bits += exponent * (1 << 23);
    float s = (a - near.value) / (a + near.value), t = s * s;
    float series = (2 + t * (2.0f / 3)) + t * t * (2.0f / 5 + t * (2.0f / 7));
    return (float)exponent * 0.693147181f + s * series;
}

/* exp(x) to 5e-16 relative; x is clamped to [-708, 708]. */
INLINE double exp_f64(double x) {
    x = x < -708.0 ? -708.0 : x;
    x = x > 708.0 ? 708.0 : x;
    double_bits k = {x * 1.4426950408889634 + 6755399441055744.0}, scale;
    double n = k.value - 6755399441055744.0;
    double r = x - n * 6.93147180369123816490e-01 - n * 1.90821492927058770002e-10;
    double r2 = r * r, r4 = r2 * r2;
    double low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
    double mid = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
    double top = (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600);
    scale.bits = (int64_t)((uint64_t)(k.bits + 1023) << 52);
    return (1 + (r + r2 * (low + r4 * (mid + r4 * top)))) * scale.value;
}

/* log(a / b) to 5e-16, likewise. */
INLINE double log_ratio_f64(double a, double b) {
    double_bits top = {a}, near = {b}, exponent;
    uint64_t biased = ((uint64_t)(top.bits - near.bits) + 0x8008000000000000) >> 52;
    near.bits += (int64_t)((biased - 2048) << 52);
    exponent.bits = (int64_t)(biased | 0x4330000000000000); /* 2^52 + biased */
    double s = (a - near.value) / (a + near.value), t = s * s, t2 = t * t, t4 = t2 * t2;
    double low = (2 + t * (2.0 / 3)) + t2 * (2.0 / 5 + t * (2.0 / 7));
    double mid = (2.0 / 9 + t * (2.0 / 11)) + t2 * (2.0 / 13 + t * (2.0 / 15));
    double series = low + t4 * (mid + t4 * (2.0 / 17 + t * (2.0 / 19)));
    return (exponent.value - (4503599627370496.0 + 2048)) * 0.6931471805599453 + s * series;
}

INLINE float sigmoid_f32(float x) { return 1 / (1 + exp_f32(-x)); }

INLINE double sigmoid_f64(double x) { return 1 / (1 + exp_f64(-x)); }

INLINE double softplus_f64(double x) {
    return (x > 0 ? x : 0) + log_ratio_f64(1 + exp_f64(-fabs(x)), 1);
}

#endif
