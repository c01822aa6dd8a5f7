/* Turning a layer's inputs into chances and samples. */
#include "random.h"

/* Noise is made this much at a time, in whole lanes, and stays in the L1 cache. */
#define STRIP (32 * LANES)

/* Row by row, chances = sigmoid(chances + bias), and draws are sampled from them.
 * `draws` may be `chances` itself, or NULL for no samples. */
#define DEFINE_ACTIVATE(real, sigmoid)                                                       \
    CLONED static void activate_##real(real *chances, const real *restrict bias, int n_rows, \
                                       int width, real *draws, LaneRandom *random) {         \
        ptrdiff_t n = (ptrdiff_t)n_rows * width;                                             \
        for (real *row = chances; row < chances + n; row += width)                           \
            SIMD for (int j = 0; j < width; j++) row[j] += bias[j];                          \
        SIMD for (ptrdiff_t k = 0; k < n; k++) chances[k] = sigmoid(chances[k]);             \
        if (!draws) return;                                                                  \
        LaneRandom local = *random;                                                          \
        float noise[STRIP];                                                                  \
        for (ptrdiff_t first = 0; first < n; first += STRIP) {                               \
            int size = n - first < STRIP ? (int)(n - first) : STRIP;                         \
            for (int k = 0; k < size; k += LANES)                                            \
                EACH_LANE(l) noise[k + l] = lane_uniform(&local, l);                         \
            SIMD for (int k = 0; k < size; k++)                                              \
                draws[first + k] = noise[k] < chances[first + k] ? 1 : 0;                    \
        }                                                                                    \
        *random = local;                                                                     \
    }

DEFINE_ACTIVATE(float, sigmoid_f32)
DEFINE_ACTIVATE(double, sigmoid_f64)

/* W = (W + gain * change) / (1 + gain * decay), with a gain that grows with |W|.
 * The prior's decay takes the gain too, so the optimum stays where it is. */
CLONED static void add_with_gains(float *restrict W, const float *restrict change,
                                  ptrdiff_t size, float decay, float gain_slope,
                                  float max_gain) {
    SIMD for (ptrdiff_t k = 0; k < size; k++) {
        float gain = 1 + gain_slope * __builtin_fabsf(W[k]);
        gain = gain < max_gain ? gain : max_gain;
        W[k] = (W[k] + gain * change[k]) / (1 + gain * decay);
    }
}
