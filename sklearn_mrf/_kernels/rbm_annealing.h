/* Annealing two layers, on a block of LANES chains whose state is [lane][unit].
 *
 * A layer's inputs are sums of the weights of the other's units that are on. Those sums
 * are tabulated for groups of GROUP units, so a product takes one addition a group. */
#include "mixture.h"

#define GROUP 4
#define PATTERNS (1 << GROUP)
/* So many sums stay in registers while the groups go by. */
#define TILE (4 * LANES)

typedef struct {
    ptrdiff_t n;           /* units; this and the width are multiples of LANES */
    ptrdiff_t width;       /* of what it sends: inputs to the other layer, then scores */
    const float *table;    /* [tile][group][pattern][TILE] */
    const float *biases;
    const float *log_odds; /* [component][unit] */
    float *state;
    float *sent;           /* [lane][width] */
    int32_t *patterns;     /* [lane][group]: work space */
} Layer;

INLINE void sum_tile(const float *table, const int32_t *patterns, ptrdiff_t n_groups,
                     float *restrict out) {
    float a[LANES], b[LANES], c[LANES], d[LANES];
    EACH_LANE(j) a[j] = b[j] = c[j] = d[j] = 0;
    for (ptrdiff_t g = 0; g < n_groups; g++) {
        const float *row = table + patterns[g];
        EACH_LANE(j) a[j] += row[j];
        EACH_LANE(j) b[j] += row[LANES + j];
        EACH_LANE(j) c[j] += row[2 * LANES + j];
        EACH_LANE(j) d[j] += row[3 * LANES + j];
    }
    EACH_LANE(j) out[j] = a[j];
    EACH_LANE(j) out[LANES + j] = b[j];
    EACH_LANE(j) out[2 * LANES + j] = c[j];
    EACH_LANE(j) out[3 * LANES + j] = d[j];
}

/* The same for a quarter of a tile. The groups come in fours, as n is padded. */
INLINE void sum_lanes(const float *table, const int32_t *patterns, ptrdiff_t n_groups,
                      float *restrict out) {
    float sum[LANES] = {0};
    for (const int32_t *at = patterns; at < patterns + n_groups; at += 4) {
        const float *a = table + at[0], *b = table + at[1];
        const float *c = table + at[2], *d = table + at[3];
        EACH_LANE(j) sum[j] += (a[j] + b[j]) + (c[j] + d[j]);
    }
    EACH_LANE(j) out[j] = sum[j];
}

/* Work out what a layer sends. Group g has the units g, g + n_groups, and so on. */
CLONED static void send(const Layer *layer) {
    ptrdiff_t n_groups = layer->n / GROUP;
    for (int l = 0; l < LANES; l++) {
        const float *x = layer->state + l * layer->n;
        int32_t *patterns = layer->patterns + l * n_groups;
        SIMD for (int g = 0; g < (int)n_groups; g++) {
            float low = x[g] + 2 * x[n_groups + g];
            float high = x[2 * n_groups + g] + 2 * x[3 * n_groups + g];
            patterns[g] = (g * PATTERNS + (int32_t)(low + 4 * high)) * TILE;
        }
    }
    for (ptrdiff_t first = 0; first < layer->width; first += TILE) {
        const float *table = layer->table + first * n_groups * PATTERNS;
        for (int l = 0; l < LANES; l++) {
            const int32_t *patterns = layer->patterns + l * n_groups;
            float *out = layer->sent + l * layer->width + first;
            if (layer->width - first >= TILE)
                sum_tile(table, patterns, n_groups, out);
            else
                for (ptrdiff_t j = 0; first + j < layer->width; j += LANES)
                    sum_lanes(table + j, patterns, n_groups, out + j);
        }
    }
}

/* Draw a layer at base + beta * (model - base), where each chain has its chosen base,
 * and track each chain's log potential under the model. */
CLONED static void draw_layer(const Layer *layer, const Layer *other, const int64_t *chosen,
                              float beta, LaneRandom *random, double *restrict potentials) {
    LaneRandom local = *random;
    ptrdiff_t n = layer->n;
    const float *restrict biases = layer->biases;
    for (int chain = 0; chain < LANES; chain++) {
        const float *restrict inputs = other->sent + chain * other->width;
        const float *restrict base = layer->log_odds + chosen[chain] * n;
        float *restrict state = layer->state + chain * n;
        float gains[LANES] = {0};
        double wide[LANES];
        for (ptrdiff_t i = 0; i < n; i += LANES)
            EACH_LANE(l) {
                float field = biases[i + l] + inputs[i + l];
                float tempered = base[i + l] + beta * (field - base[i + l]);
                float x = tempered > lane_logistic(&local, l) ? 1.0f : 0.0f;
                gains[l] += (x - state[i + l]) * field;
                state[i + l] = x;
            }
        EACH_LANE(l) wide[l] = gains[l];
        potentials[chain] += sum_of(wide, LANES);
    }
    *random = local;
}
