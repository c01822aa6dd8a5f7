/* Gibbs updates of nodes with any numbers of levels, on a block of LANES chains.
 *
 * A state is [node][lane], and holds a level's number, or -1 for a node that has none
 * yet and so pulls on no neighbour. A node's fields are [level][lane]. Indices are
 * ptrdiff_t, since Python's -fwrapv keeps loops with int indices from being vectorised. */
#include "mixture.h"

/* A dense table's rows are padded to a multiple of this many levels: one register. */
#define STRIP 8
/* So many lanes sum their rows at once, each in a register of its own. */
#define HALF (LANES / 2)
/* A level this far below the likeliest has no chance at all. */
#define NEGLIGIBLE 80.0f

typedef struct { int32_t own, other; float value; } Entry;

/* An arc reads its table from `first` on: `size` entries, or rows if the size is 0. */
typedef struct { int64_t first; int32_t neighbour, size; } Arc;

/* The tables, as each node sees them. Those with few cells that are not zero, as in a
 * Potts model, are lists of entries. The others have one row for each of the
 * neighbour's levels, after a row of zeros. */
typedef struct {
    const int64_t *starts; /* node i's lists begin at arc [2 i], its rows at [2 i + 1] */
    const Arc *arcs;
    const Entry *entries;
    const float *rows;
} Links;

typedef struct {
    ptrdiff_t n;
    const int64_t *cell_starts;
    const float *own;
    const float *barred; /* 0, or a huge negative number for a forbidden level */
    Links soft;          /* the finite log potentials */
    Links hard;          /* 1 for each forbidden pair of levels */
} Field;

/* Add the row that each neighbour's level picks, in each lane. */
INLINE void add_rows(const float *rows, const Arc *first, const Arc *last, ptrdiff_t k,
                     const int32_t *state, float *restrict field) {
    ptrdiff_t width = (k + STRIP - 1) / STRIP * STRIP;
    for (ptrdiff_t low = 0; low < k; low += STRIP)
        for (ptrdiff_t half = 0; half < LANES; half += HALF) {
            float sums[HALF][STRIP] = {{0}};
            for (const Arc *arc = first; arc < last; arc++) {
                const int32_t *x = state + (ptrdiff_t)arc->neighbour * LANES + half;
                const float *table = rows + arc->first + low;
                for (ptrdiff_t l = 0; l < HALF; l++) {
                    const float *row = table + x[l] * width;
                    SIMD for (ptrdiff_t a = 0; a < STRIP; a++) sums[l][a] += row[a];
                }
            }
            for (ptrdiff_t a = 0; a < STRIP && low + a < k; a++)
                SIMD for (ptrdiff_t l = 0; l < HALF; l++)
                    field[(low + a) * LANES + half + l] += sums[l][a];
        }
}

/* Add what node i's neighbours say for each of its k levels. */
INLINE void add_links(const Links *links, ptrdiff_t i, ptrdiff_t k, const int32_t *state,
                      float *restrict field) {
    const Arc *arc = links->arcs + links->starts[2 * i];
    const Arc *dense = links->arcs + links->starts[2 * i + 1];
    const Arc *last = links->arcs + links->starts[2 * i + 2];
    for (; arc < dense; arc++) {
        const int32_t *x = state + (ptrdiff_t)arc->neighbour * LANES;
        for (ptrdiff_t e = 0; e < arc->size; e++) {
            Entry entry = links->entries[arc->first + e];
            float *target = field + (ptrdiff_t)entry.own * LANES;
            EACH_LANE(l) target[l] += x[l] == entry.other ? entry.value : 0.0f;
        }
    }
    if (dense < last) add_rows(links->rows, dense, last, k, state, field);
}

/* Draw each lane's level with chances proportional to exp(scores), which are lost. */
INLINE void draw_levels(float *restrict scores, ptrdiff_t k, LaneRandom *random,
                        int32_t *restrict drawn) {
    float peak[LANES], total[LANES] = {0};
    EACH_LANE(l) peak[l] = scores[l];
    for (ptrdiff_t a = 1; a < k; a++)
        EACH_LANE(l) peak[l] = scores[a * LANES + l] > peak[l] ? scores[a * LANES + l] : peak[l];
    for (ptrdiff_t a = 0; a < k; a++)
        EACH_LANE(l) {
            float gap = scores[a * LANES + l] - peak[l];
            float chance = exp_f32(gap);
            total[l] += gap > -NEGLIGIBLE ? chance : 0.0f;
            scores[a * LANES + l] = total[l];
        }
    EACH_LANE(l) {
        total[l] *= lane_uniform(random, l);
        drawn[l] = 0;
    }
    for (ptrdiff_t a = 0; a < k - 1; a++)
        EACH_LANE(l) drawn[l] += scores[a * LANES + l] < total[l];
}

/* Add to each lane's total the change in its field, from one level to another. */
INLINE void add_change(const float *field, ptrdiff_t k, const int32_t *before, const int32_t *after,
                       double *restrict totals) {
    float change[LANES] = {0};
    for (int32_t a = 0; a < k; a++, field += LANES)
        EACH_LANE(l) change[l] += (float)((after[l] == a) - (before[l] == a)) * field[l];
    EACH_LANE(l) totals[l] += change[l];
}

/* The distribution of one sweep: pull + beta * (model - pull), less `penalty` for each
 * forbidden pair. `pull` holds each lane's own independent log-chances; NULL is zeros. */
typedef struct { float beta, penalty; const float *pull; } Heat;

/* Update the nodes in `order`, or else all. If `totals` is given, it tracks each lane's
 * finite log potential, and then its number of forbidden pairs. `space` holds three
 * fields of the widest node. */
CLONED static void sweep_levels(const Field *model, Heat heat, const int32_t *order,
                                ptrdiff_t n_updates, int32_t *state, LaneRandom *random,
                                float *space, double *totals) {
    static const float no_pull[LANES] = {0};
    /* Local copies can stay in registers, since no write to `state` can change them. */
    Field net = *model;
    LaneRandom local = *random;
    int32_t drawn[LANES];
    for (ptrdiff_t t = 0; t < n_updates; t++) {
        ptrdiff_t i = order ? order[t] : t;
        ptrdiff_t cell = net.cell_starts[i];
        ptrdiff_t k = net.cell_starts[i + 1] - cell;
        float *field = space, *scores = space + k * LANES, *broken = space + 2 * k * LANES;
        int32_t *x = state + i * LANES;
        for (ptrdiff_t a = 0; a < k; a++)
            EACH_LANE(l) field[a * LANES + l] = net.own[cell + a];
        add_links(&net.soft, i, k, state, field);
        for (ptrdiff_t a = 0; a < k; a++) {
            const float *base = heat.pull ? heat.pull + (cell + a) * LANES : no_pull;
            float barred = net.barred[cell + a];
            EACH_LANE(l)
                scores[a * LANES + l] =
                    base[l] + heat.beta * (field[a * LANES + l] - base[l]) + barred;
        }
        int constrained = net.hard.starts[2 * i] < net.hard.starts[2 * i + 2];
        if (constrained) {
            for (ptrdiff_t a = 0; a < k; a++) EACH_LANE(l) broken[a * LANES + l] = 0;
            add_links(&net.hard, i, k, state, broken);
            for (ptrdiff_t a = 0; a < k; a++)
                EACH_LANE(l) scores[a * LANES + l] -= heat.penalty * broken[a * LANES + l];
        }
        draw_levels(scores, k, &local, drawn);
        if (totals) add_change(field, k, x, drawn, totals);
        if (totals && constrained) add_change(broken, k, x, drawn, totals + LANES);
        EACH_LANE(l) x[l] = drawn[l];
    }
    *random = local;
}

/* Count each lane's level of each node, in `counts`, which is [cell][lane]. */
CLONED static void tally_levels(const Field *model, const int32_t *state,
                                int32_t *restrict counts) {
    for (ptrdiff_t i = 0; i < model->n; i++) {
        ptrdiff_t cell = model->cell_starts[i];
        for (ptrdiff_t a = 0; a < model->cell_starts[i + 1] - cell; a++)
            EACH_LANE(l) counts[(cell + a) * LANES + l] += state[i * LANES + l] == a;
    }
}

/* Score each component of a mixture, from log-chances that are [cell][component].
 * `sums` is work space of the size of `scores`, which is [component][lane]. */
CLONED static void score_levels(const Field *model, const Mixture *mixture,
                                const double *by_cell, const int32_t *state,
                                double *restrict sums, double *restrict scores) {
    ptrdiff_t m = mixture->n_components;
    memset(sums, 0, m * LANES * sizeof(double));
    for (ptrdiff_t i = 0; i < model->n; i++) {
        const double *table = by_cell + model->cell_starts[i] * m;
        const int32_t *x = state + i * LANES;
        if (m == 1) {
            EACH_LANE(l) sums[l] += table[x[l]];
            continue;
        }
        for (ptrdiff_t l = 0; l < LANES; l++) {
            const double *row = table + x[l] * m;
            SIMD for (ptrdiff_t c = 0; c < m; c++) sums[l * m + c] += row[c];
        }
    }
    for (ptrdiff_t c = 0; c < m; c++)
        for (ptrdiff_t l = 0; l < LANES; l++)
            scores[c * LANES + l] = mixture->constants[c] + sums[l * m + c];
}
