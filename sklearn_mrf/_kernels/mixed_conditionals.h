/* The loops of a mixed node's regression, over a strip of rows.
 *
 * `fields` holds `stride` numbers a row. A stride is 1, 2 or a multiple of 4. */
#include "simd.h"

#define STRIP_ROWS 256
/* The most fields that are held in registers at once: six of AVX2's sixteen. */
#define PIECE 24

/* Run `call(width, at)` on each piece of a row, with a width known when compiling. */
#define IN_PIECES(stride, call)                                                           \
    for (ptrdiff_t at = 0; at < stride; at += PIECE) switch (stride - at) {               \
        case 1: call(1, at); break;                                                       \
        case 2: call(2, at); break;                                                       \
        case 4: call(4, at); break;                                                       \
        case 8: call(8, at); break;                                                       \
        case 12: call(12, at); break;                                                     \
        case 16: call(16, at); break;                                                     \
        case 20: call(20, at); break;                                                     \
        default: call(PIECE, at);                                                         \
    }
#define EACH_FIELD(s) for (int s = 0; s < width; s++)

/* The rows of a strip that show one level of a column. */
typedef struct {
    int16_t level;
    int16_t n_rows;
} level_run;

INLINE void add_runs_piece(double *restrict fields, const double *restrict table,
                           const level_run *runs, ptrdiff_t n_runs,
                           const uint8_t *restrict rows, ptrdiff_t stride, int width) {
    for (ptrdiff_t k = 0; k < n_runs; k++) {
        double term[PIECE];
        EACH_FIELD(s) term[s] = table[runs[k].level * stride + s];
        for (const uint8_t *end = rows + runs[k].n_rows; rows < end; rows++) {
            double *field = fields + *rows * stride;
            EACH_FIELD(s) field[s] += term[s];
        }
    }
}

/* Add to each listed row's fields the table's row for its level. */
CLONED static void add_runs(double *fields, const double *table, const level_run *runs,
                            ptrdiff_t n_runs, const uint8_t *rows, ptrdiff_t stride) {
#define CALL(width, at) add_runs_piece(fields + at, table + at, runs, n_runs, rows, stride, width)
    IN_PIECES(stride, CALL)
#undef CALL
}

INLINE void sum_runs_piece(const double *restrict fields, double *restrict table,
                           const level_run *runs, ptrdiff_t n_runs,
                           const uint8_t *restrict rows, ptrdiff_t stride, int width) {
    for (ptrdiff_t k = 0; k < n_runs; k++) {
        double *row = table + runs[k].level * stride;
        double total[PIECE];
        EACH_FIELD(s) total[s] = row[s];
        for (const uint8_t *end = rows + runs[k].n_rows; rows < end; rows++) {
            const double *field = fields + *rows * stride;
            SIMD EACH_FIELD(s) total[s] += field[s];
        }
        EACH_FIELD(s) row[s] = total[s];
    }
}

/* The transpose: add each listed row's fields to the table's row for its level. */
CLONED static void sum_runs(const double *fields, double *table, const level_run *runs,
                            ptrdiff_t n_runs, const uint8_t *rows, ptrdiff_t stride) {
#define CALL(width, at) sum_runs_piece(fields + at, table + at, runs, n_runs, rows, stride, width)
    IN_PIECES(stride, CALL)
#undef CALL
}

INLINE void add_scaled_piece(double *restrict fields, const double *restrict slopes,
                             const double *restrict values, ptrdiff_t n, ptrdiff_t stride,
                             int width) {
    for (ptrdiff_t r = 0; r < n; r++)
        SIMD EACH_FIELD(s) fields[r * stride + s] += values[r] * slopes[s];
}

/* Add to each row's fields its value times the slopes. */
CLONED static void add_scaled(double *restrict fields, const double *restrict slopes,
                              const double *restrict values, ptrdiff_t n, ptrdiff_t stride) {
    if (stride == 1) {
        SIMD for (ptrdiff_t r = 0; r < n; r++) fields[r] += values[r] * slopes[0];
        return;
    }
#define CALL(width, at) add_scaled_piece(fields + at, slopes + at, values, n, stride, width)
    IN_PIECES(stride, CALL)
#undef CALL
}

INLINE double dot_of(const double *restrict x, const double *restrict y, ptrdiff_t n) {
    double lanes[LANES] = {0};
    ptrdiff_t r = 0;
    for (; r + LANES <= n; r += LANES) EACH_LANE(l) lanes[l] += x[r + l] * y[r + l];
    double total = sum_of(lanes, LANES);
    for (; r < n; r++) total += x[r] * y[r];
    return total;
}

INLINE void sum_scaled_piece(const double *restrict fields, double *restrict slopes,
                             const double *restrict values, ptrdiff_t n, ptrdiff_t stride,
                             int width) {
    double total[PIECE];
    EACH_FIELD(s) total[s] = slopes[s];
    for (ptrdiff_t r = 0; r < n; r++)
        SIMD EACH_FIELD(s) total[s] += values[r] * fields[r * stride + s];
    EACH_FIELD(s) slopes[s] = total[s];
}

/* The transpose: add to the slopes each row's value times its fields. */
CLONED static void sum_scaled(const double *fields, double *slopes, const double *values,
                              ptrdiff_t n, ptrdiff_t stride) {
    if (stride == 1) {
        slopes[0] += dot_of(fields, values, n);
        return;
    }
#define CALL(width, at) sum_scaled_piece(fields + at, slopes + at, values, n, stride, width)
    IN_PIECES(stride, CALL)
#undef CALL
}

INLINE double softmax_strided(double *restrict fields, const double *restrict weights,
                              ptrdiff_t n, ptrdiff_t stride) {
    double tops[STRIP_ROWS], sums[STRIP_ROWS];
    /* Each row is shifted by its largest field, so that no exponential overflows. */
    for (ptrdiff_t r = 0; r < n; r++) {
        double *field = fields + r * stride;
        tops[r] = largest_of(field, stride);
        for (ptrdiff_t s = 0; s < stride; s++) field[s] -= tops[r];
    }
    SIMD for (ptrdiff_t k = 0; k < n * stride; k++) fields[k] = exp_f64(fields[k]);
    for (ptrdiff_t r = 0; r < n; r++) sums[r] = sum_of(fields + r * stride, stride);
    SIMD for (ptrdiff_t r = 0; r < n; r++) {
        double total = sums[r] + exp_f64(-tops[r]);
        tops[r] += log_ratio_f64(total, 1);
        sums[r] = weights[r] / total;
    }
    for (ptrdiff_t r = 0; r < n; r++)
        for (ptrdiff_t s = 0; s < stride; s++) fields[r * stride + s] *= sums[r];
    return dot_of(tops, weights, n);
}

/* Fields are log-odds against one more level. Turn them into chances times the row's
 * weight, and return the weighted sum of log(1 + sum exp(fields)). */
CLONED static double softmax_rows(double *fields, const double *weights, ptrdiff_t n,
                                  ptrdiff_t stride) {
    switch (stride) {
        case 1: return softmax_strided(fields, weights, n, 1);
        case 2: return softmax_strided(fields, weights, n, 2);
        case 4: return softmax_strided(fields, weights, n, 4);
        case 8: return softmax_strided(fields, weights, n, 8);
        default: return softmax_strided(fields, weights, n, stride);
    }
}

/* A field is a normal's mean times its precision. Turn it into the weighted error of that
 * mean, add sum(weight * (value^2 - mean^2)) to `excess`, and return the squared error. */
CLONED static double normal_rows(double *restrict fields, const double *restrict values,
                                 const double *restrict weights, double variance,
                                 ptrdiff_t n, double *excess) {
    double errors[STRIP_ROWS], sums[STRIP_ROWS];
    SIMD for (ptrdiff_t r = 0; r < n; r++) {
        double mean = fields[r] * variance;
        errors[r] = mean - values[r];
        sums[r] = mean + values[r];
        fields[r] = weights[r] * errors[r];
    }
    *excess -= dot_of(fields, sums, n);
    return dot_of(fields, errors, n);
}
