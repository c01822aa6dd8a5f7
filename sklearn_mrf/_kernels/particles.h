/* The Gibbs update of one node in many particles. Its neighbours' terms are summed with
 * the levels in SIMD lanes, and the draw is then made with the particles in them. */
#ifndef MRF_PARTICLES_H
#define MRF_PARTICLES_H

#include "random.h"

/* Tables are padded to whole groups of this many levels. */
#define LEVEL_LANES 8
#define EACH_LEVEL(l) SIMD for (ptrdiff_t l = 0; l < LEVEL_LANES; l++)

typedef struct {
    int n_levels, padded, degree;
    const int32_t *neighbours;
    float *const *rows; /* each arc's table, with a row for each level of its far end */
    const float *base;  /* the log weights without the neighbours */
    float beta;         /* the factor on the neighbours' terms */
    float *weights;     /* work space: [level][lane] */
} Update;

/* Write the neighbours' terms for each level, given a state, into one lane of the work space. */
INLINE void write_fields(const Update *update, const int32_t *state, float *lane) {
    ptrdiff_t padded = update->padded;
    for (ptrdiff_t first = 0; first < padded; first += LEVEL_LANES) {
        float field[LEVEL_LANES] = {0};
        for (int arc = 0; arc < update->degree; arc++) {
            const float *row = update->rows[arc] + state[update->neighbours[arc]] * padded;
            EACH_LEVEL(l) field[l] += row[first + l];
        }
        for (ptrdiff_t l = 0; l < LEVEL_LANES; l++) lane[(first + l) * LANES] = field[l];
    }
}

/* Redraw `node` in each row of `states`, and add its chances to any `sums`. */
CLONED static void update_particles(const Update *update, int node, int32_t *states,
                                    ptrdiff_t n_nodes, ptrdiff_t n_particles,
                                    uint64_t *random, double *sums) {
    ptrdiff_t n_levels = update->n_levels;
    float beta = update->beta;
    for (ptrdiff_t first = 0; first < n_particles; first += LANES) {
        int32_t *group = states + first * n_nodes;
        int size = n_particles - first < LANES ? n_particles - first : LANES;
        float peak[LANES], total[LANES] = {0}, left[LANES] = {0};
        int32_t chosen[LANES] = {0};
        for (int l = 0; l < size; l++) {
            write_fields(update, group + l * n_nodes, update->weights + l);
            left[l] = (float)next_uniform(random);
        }
        EACH_LANE(l) peak[l] = -INFINITY;
        for (ptrdiff_t level = 0; level < n_levels; level++) {
            float *row = update->weights + level * LANES;
            float base = update->base[level];
            EACH_LANE(l) {
                row[l] = base + beta * (l < size ? row[l] : 0);
                peak[l] = row[l] > peak[l] ? row[l] : peak[l];
            }
        }
        for (ptrdiff_t level = 0; level < n_levels; level++) {
            float *row = update->weights + level * LANES;
            EACH_LANE(l) {
                /* Dropping the negligible keeps subnormal numbers, which are slow, away. */
                float gap = row[l] - peak[l];
                float weight = exp_f32(gap);
                row[l] = gap > -EXP_LIMIT_F32 / 2 ? weight : 0;
                total[l] += row[l];
            }
        }
        /* The last possible level that begins before the uniform draw. */
        EACH_LANE(l) left[l] *= total[l];
        for (int32_t level = 0; level < n_levels; level++) {
            const float *row = update->weights + (ptrdiff_t)level * LANES;
            EACH_LANE(l) {
                chosen[l] = ((left[l] >= 0) & (row[l] > 0)) ? level : chosen[l];
                left[l] -= row[l];
            }
        }
        for (int l = 0; l < size; l++) group[l * n_nodes + node] = chosen[l];
        for (ptrdiff_t level = 0; sums && level < n_levels; level++)
            for (int l = 0; l < size; l++)
                sums[level] += update->weights[level * LANES + l] / total[l];
    }
}

/* Add to each row of `fields` the row of `table` that a column of `draws` picks. */
CLONED static void add_picked_rows(double *fields, ptrdiff_t n_rows, ptrdiff_t width,
                                   const double *table, const double *draws,
                                   ptrdiff_t stride) {
    for (ptrdiff_t row = 0; row < n_rows; row++) {
        const double *picked = table + (ptrdiff_t)draws[row * stride] * width;
        SIMD for (ptrdiff_t k = 0; k < width; k++) fields[row * width + k] += picked[k];
    }
}

#endif
