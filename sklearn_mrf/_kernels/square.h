/* Vector loops over the rows of a symmetric matrix, which are bound by memory's speed.
 * A rough matrix is therefore stored in single precision. */
#ifndef MRF_SQUARE_H
#define MRF_SQUARE_H

#include "simd.h"

typedef struct {
    void *cells;
    int p;
    int is_single;
} Square;

/* Run the statements with `cells` pointing at W's, of the type `real` that they have. */
#define WITH_CELLS(W, ...)                                                                \
    if ((W)->is_single) {                                                                 \
        typedef float real;                                                               \
        real *cells = (W)->cells;                                                         \
        __VA_ARGS__                                                                       \
    } else {                                                                              \
        typedef double real;                                                              \
        real *cells = (W)->cells;                                                         \
        __VA_ARGS__                                                                       \
    }

/* Smaller numbers are stored as 0 in single precision, since subnormal ones are slow. */
#define LEAST_SINGLE 1e-25
#define STORED(value) \
    ((real)(sizeof(real) == sizeof(float) && fabs(value) < LEAST_SINGLE ? 0 : (value)))

INLINE double cell_at(const Square *W, ptrdiff_t j, ptrdiff_t k) {
    WITH_CELLS(W, return cells[j * W->p + k];)
}

INLINE void set_cell(const Square *W, ptrdiff_t j, ptrdiff_t k, double value) {
    WITH_CELLS(W, cells[j * W->p + k] = STORED(value);)
}

CLONED static void read_row(const Square *W, ptrdiff_t j, double *restrict out) {
    ptrdiff_t p = W->p;
    WITH_CELLS(W, SIMD for (ptrdiff_t k = 0; k < p; k++) out[k] = cells[j * p + k];)
}

#define OVERWRITE(worst, k)                                                               \
    {                                                                                     \
        worst = max_f64(fabs(fresh[k] - row[k]) * scale[k], worst);                       \
        row[k] = STORED(fresh[k]);                                                        \
    }

/* Copy `fresh` over row j, and return the largest change, times `scale`. */
CLONED static double overwrite(const Square *W, ptrdiff_t j, const double *restrict fresh,
                               const double *restrict scale) {
    ptrdiff_t p = W->p;
    double worst = 0;
    WITH_CELLS(W,
        real *restrict row = cells + j * p;
        double lanes[LANES] = {0};
        ptrdiff_t first = 0;
        for (; first + LANES <= p; first += LANES) EACH_LANE(l) OVERWRITE(lanes[l], first + l)
        for (; first < p; first++) OVERWRITE(worst, first)
        worst = max_f64(worst, largest_of(lanes, LANES));
    )
    return worst;
}

/* Write near + share (far - near), or 0 where near's sign is to be kept and is not. */
CLONED static void along_line(const double *restrict near, const double *restrict far,
                              double share, int keep_signs, const Square *out) {
    ptrdiff_t n = (ptrdiff_t)out->p * out->p;
    double least = keep_signs ? 0 : -INFINITY;
    WITH_CELLS(out, SIMD for (ptrdiff_t k = 0; k < n; k++) {
        double cell = near[k] + share * (far[k] - near[k]);
        cell = cell * near[k] <= least ? 0 : cell;
        cells[k] = STORED(cell);
    })
}

#define FOUR_ROWS(k)                                                                      \
    ((weight[0] * row[0][k] + weight[1] * row[1][k]) +                                    \
     (weight[2] * row[2][k] + weight[3] * row[3][k]))

/* Write the sum of x[a] times the first `length` cells of row rows[a]. Four rows go at
 * once, since storing the partial sums would take longer than forming them. A last group
 * that is short is filled up with rows of no weight. */
CLONED static void combine_heads(const Square *W, int length, const int32_t *rows,
                                 const double *x, int n, double *restrict out) {
    ptrdiff_t p = W->p;
    if (n == 0) memset(out, 0, length * sizeof(double));
    WITH_CELLS(W, for (int a = 0; a < n; a += 4) {
        const real *row[4];
        real weight[4];
        for (int l = 0; l < 4; l++) {
            row[l] = cells + rows[a + l < n ? a + l : a] * p;
            weight[l] = a + l < n ? (real)x[a + l] : 0;
        }
        if (a == 0) {
            SIMD for (ptrdiff_t k = 0; k < length; k++) out[k] = FOUR_ROWS(k);
        } else {
            SIMD for (ptrdiff_t k = 0; k < length; k++) out[k] += FOUR_ROWS(k);
        }
    })
}

/* The same for the whole rows of a plain matrix. */
INLINE void combine_rows(const double *W, int p, const int32_t *rows, const double *x, int n,
                         double *out) {
    Square square = {(void *)W, p, 0};
    combine_heads(&square, p, rows, x, n, out);
}

/* Copy the rows from `first` up to `last` into their columns, in the rows from `top` up to
 * `bottom`. */
CLONED static void mirror_rows(const Square *W, int first, int last, int top, int bottom) {
    ptrdiff_t p = W->p;
    WITH_CELLS(W,
        ptrdiff_t i;
        ptrdiff_t past_fours = last - (last - first) % 4;
        for (ptrdiff_t k = top; k < bottom && first < past_fours; k++)
            for (i = first; i < past_fours; i += 4) {
                const real *from = cells + i * p + k;
                real four[4] = {from[0], from[p], from[2 * p], from[3 * p]};
                for (int l = 0; l < 4; l++) cells[k * p + i + l] = four[l];
            }
        for (i = past_fours; i < last; i++)
            for (ptrdiff_t k = top; k < bottom; k++) cells[k * p + i] = cells[i * p + k];
    )
}

/* Add four rows of length n, which lie one after another, each times its weight. */
INLINE void add_four_rows(const double *restrict rows, ptrdiff_t n,
                          const double *restrict weights, double *restrict out) {
    SIMD for (ptrdiff_t b = 0; b < n; b++)
        out[b] = out[b] + weights[0] * rows[b] + weights[1] * rows[n + b] +
                 weights[2] * rows[2 * n + b] + weights[3] * rows[3 * n + b];
}

/* Copy the block on n of the nodes into H, and add Hx to `slope`. Only one triangle is
 * read, four rows at a time, since the cells are scattered and far away. */
CLONED static void gather_block(const Square *W, const int32_t *restrict nodes,
                                const double *restrict x, int n, double *restrict H,
                                double *restrict slope) {
    ptrdiff_t p = W->p;
    ptrdiff_t a;
    WITH_CELLS(W,
        for (a = 0; a + 4 <= n; a += 4) {
            const real *row[4];
            for (int l = 0; l < 4; l++) row[l] = cells + nodes[a + l] * p;
            for (ptrdiff_t b = 0; b < a + 4; b++) {
                int k = nodes[b];
                double four[4] = {row[0][k], row[1][k], row[2][k], row[3][k]};
                for (int l = 0; l < 4; l++) H[(a + l) * n + b] = four[l];
                for (int l = 0; l < 4; l++) H[b * n + a + l] = four[l];
            }
        }
        for (; a < n; a++)
            for (ptrdiff_t b = 0; b <= a; b++)
                H[a * n + b] = H[b * n + a] = cells[nodes[a] * p + nodes[b]];
    )
    for (a = 0; a + 4 <= n; a += 4) add_four_rows(H + a * n, n, x + a, slope);
    for (; a < n; a++) SIMD for (int b = 0; b < n; b++) slope[b] += x[a] * H[a * n + b];
}

#endif
