/* The row loops of the pseudo-likelihood on a dense graph, for a band of nodes. */
#include "simd.h"

/* Nodes in a band: one for each lane, so that a row's fields stay in registers. */
#define BAND LANES
/* Rows worked at a time: few enough for the work arrays to stay in the L1 cache. */
#define BATCH 32
#define BATCH_CELLS (BATCH * BAND)
/* At these log-odds of the wrong answer, a cell has no loss. They stay far from
 * underflow, since subnormal numbers are slow. */
#define SURELY_RIGHT (-200.0)
/* A product of chances below this may have lost digits. */
#define LEAST_PRODUCT 1e-300

/* A table holds log-odds, which add, or odds, which multiply and need no exp. */
INLINE double combined(double a, double b, int as_odds) { return as_odds ? a * b : a + b; }

/* Replace the cells' log-odds by their slopes. Each cell's loss is linear - log(chance).
 * A negative y is a gap, and has no loss. */
INLINE void from_log_odds(double *restrict z, const double *restrict y, int n,
                          double *restrict chance, double *restrict linear) {
    /* The loss is softplus of the log-odds of the wrong answer. */
    SIMD for (int k = 0; k < n; k++) z[k] = y[k] < 0 ? SURELY_RIGHT : (1 - 2 * y[k]) * z[k];
    SIMD for (int k = 0; k < n; k++) chance[k] = exp_f64(-fabs(z[k]));
    SIMD for (int k = 0; k < n; k++) {
        double likelier = 1 / (1 + chance[k]);
        linear[k] = z[k] > 0 ? z[k] : 0;
        z[k] = (1 - 2 * y[k]) * (z[k] > 0 ? 1 : chance[k]) * likelier;
        chance[k] = likelier;
    }
}

/* The same for odds, with nothing linear. */
INLINE void from_odds(double *restrict z, const double *restrict y, int n,
                      double *restrict chance) {
    SIMD for (int k = 0; k < n; k++) {
        double odds = y[k] < 0 ? 0 : z[k];
        double off = 1 / (1 + odds);
        chance[k] = y[k] > 0 ? odds * off : off;
        z[k] = y[k] > 0 ? -off : odds * off;
    }
}

/* The product of a row's lanes, by halves, which vectorise. */
INLINE double band_product(const double *restrict x) {
    double quarter[BAND / 4];
    SIMD for (int l = 0; l < BAND / 4; l++)
        quarter[l] = (x[l] * x[l + BAND / 4]) * (x[l + BAND / 2] * x[l + 3 * BAND / 4]);
    return (quarter[0] * quarter[1]) * (quarter[2] * quarter[3]);
}

/* Compilers keep an array in memory, but these sixteen variables in registers. */
#define EACH_NODE(step)                                                                   \
    step(0) step(1) step(2) step(3) step(4) step(5) step(6) step(7) step(8) step(9)       \
    step(10) step(11) step(12) step(13) step(14) step(15)
#define LOAD_NODE(l) double node##l = from[l];
#define COMBINE_NODE(l) node##l = combined(node##l, part[l], as_odds);
#define STORE_NODE(l) to[l] = node##l;

/* Write the first row of the table, combined with those that the entries name. */
INLINE void look_up(const double *restrict from, const int32_t *entries, int64_t n,
                    double *restrict to, int as_odds) {
    EACH_NODE(LOAD_NODE)
    for (int64_t k = 0; k < n; k++) {
        const double *part = from + (ptrdiff_t)entries[k] * BAND;
        EACH_NODE(COMBINE_NODE)
    }
    EACH_NODE(STORE_NODE)
}

INLINE double band_terms_of(const int8_t *cells, ptrdiff_t n_rows, const double *weights,
                            const int64_t *starts, const int32_t *entries,
                            const double *restrict table, double *restrict slopes,
                            int as_odds) {
    double loss = 0;
    double z[BATCH_CELLS], y[BATCH_CELLS], chance[BATCH_CELLS], linear[BATCH_CELLS];
    double products[BATCH], losses[BATCH];
    for (ptrdiff_t first = 0; first < n_rows; first += BATCH) {
        int size = n_rows - first < BATCH ? (int)(n_rows - first) : BATCH;
        const int64_t *bounds = starts + first;
        const int8_t *codes = cells + first * BAND;
        for (int r = 0; r < size; r++)
            look_up(table, entries + bounds[r], bounds[r + 1] - bounds[r], z + r * BAND, as_odds);
        SIMD for (int k = 0; k < size * BAND; k++) y[k] = (double)(int32_t)codes[k];
        if (as_odds) from_odds(z, y, size * BAND, chance);
        else from_log_odds(z, y, size * BAND, chance, linear);
        for (int r = 0; r < size; r++) {
            products[r] = band_product(chance + r * BAND);
            if (as_odds && !(products[r] > LEAST_PRODUCT)) return NAN;
            losses[r] = as_odds ? 0 : sum_of(linear + r * BAND, BAND);
        }
        SIMD for (int r = 0; r < size; r++)
            losses[r] = weights[first + r] * (losses[r] + log_ratio_f64(1, products[r]));
        loss += sum_of(losses, size);
        for (int r = 0; r < size; r++) {
            double own[BAND];
            double weight = weights[first + r];
            EACH_LANE(l) own[l] = weight * z[r * BAND + l];
            EACH_LANE(l) slopes[l] += own[l];
            for (int64_t k = bounds[r], end = bounds[r + 1]; k < end; k++) {
                double *part = slopes + (ptrdiff_t)entries[k] * BAND;
                EACH_LANE(l) part[l] += own[l];
            }
        }
    }
    return loss;
}

/* Return the loss of a band's `cells`, or NaN if odds cannot express it. Row r's
 * fields combine the first row of `table` with those that entries[starts[r]:starts[r + 1]]
 * name, and its slopes are added to the same rows of `slopes`. */
CLONED static double band_terms(const int8_t *cells, ptrdiff_t n_rows, const double *weights,
                                const int64_t *starts, const int32_t *entries,
                                const double *table, double *slopes, int as_odds) {
    /* A constant compiles each form without the other's branches. */
    if (as_odds) return band_terms_of(cells, n_rows, weights, starts, entries, table, slopes, 1);
    return band_terms_of(cells, n_rows, weights, starts, entries, table, slopes, 0);
}

/* Set a row of the table from `width` log-odds, times a factor. */
CLONED static void set_entry(const double *restrict values, int width, double factor,
                             double *restrict entry, int as_odds) {
    EACH_LANE(l) entry[l] = 0;
    for (int l = 0; l < width; l++) entry[l] = factor * values[l];
    if (as_odds) EACH_LANE(l) entry[l] = exp_f64(entry[l]);
}

/* Row c of a run's table combines the rows 2^b for the bits b of c. Fill in the rest. */
CLONED static void combine_subsets(double *table, int n_codes, int as_odds) {
    for (int high = 2; high < n_codes; high *= 2)
        for (int low = 1; low < high; low++)
            EACH_LANE(l) table[(high + low) * BAND + l] =
                combined(table[high * BAND + l], table[low * BAND + l], as_odds);
}

/* Add each row c of a run's slopes to the rows 2^b. */
CLONED static void fold_subsets(double *table, int n_codes) {
    for (int high = n_codes / 2; high >= 2; high /= 2)
        for (int low = 1; low < high; low++) EACH_LANE(l) {
            table[high * BAND + l] += table[(high + low) * BAND + l];
            table[low * BAND + l] += table[(high + low) * BAND + l];
        }
}
