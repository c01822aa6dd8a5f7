/* Products with visible rows that are mostly zero, which BLAS would multiply in full. */
#include "simd.h"

/* So many sums stay in registers while a list goes by. */
#define SPAN (4 * LANES)

/* The cells of a row or a column that are not at rest, less their value at rest. */
typedef struct {
    int32_t *places;
    float *values;
    ptrdiff_t n;
} Listed;

INLINE void list_cells(const float *cells, ptrdiff_t n, ptrdiff_t step, float rest,
                       Listed *listed) {
    int32_t *restrict places = listed->places;
    ptrdiff_t count = 0;
    for (ptrdiff_t k = 0; k < n; k++) {
        places[count] = (int32_t)k;
        count += fabsf(cells[k * step] - rest) > 0;
    }
    for (ptrdiff_t k = 0; k < count; k++) listed->values[k] = cells[places[k] * step] - rest;
    listed->n = count;
}

/* Add the listed multiples of a matrix's rows to `out`. */
INLINE void add_rows(const Listed *listed, const float *matrix, ptrdiff_t width,
                     float *restrict out) {
    ptrdiff_t first = 0;
    for (; first + SPAN <= width; first += SPAN) {
        float a[LANES], b[LANES], c[LANES], d[LANES];
        EACH_LANE(l) a[l] = b[l] = c[l] = d[l] = 0;
        for (ptrdiff_t k = 0; k < listed->n; k++) {
            const float *row = matrix + listed->places[k] * width + first;
            float value = listed->values[k];
            EACH_LANE(l) a[l] += value * row[l];
            EACH_LANE(l) b[l] += value * row[LANES + l];
            EACH_LANE(l) c[l] += value * row[2 * LANES + l];
            EACH_LANE(l) d[l] += value * row[3 * LANES + l];
        }
        EACH_LANE(l) out[first + l] += a[l];
        EACH_LANE(l) out[first + LANES + l] += b[l];
        EACH_LANE(l) out[first + 2 * LANES + l] += c[l];
        EACH_LANE(l) out[first + 3 * LANES + l] += d[l];
    }
    for (ptrdiff_t k = 0; first < width && k < listed->n; k++) {
        const float *row = matrix + listed->places[k] * width;
        float value = listed->values[k];
        SIMD for (ptrdiff_t j = first; j < width; j++) out[j] += value * row[j];
    }
}

/* H = V W', for n rows. `work` gets W transposed. */
CLONED static void sparse_inputs(const float *V, const float *W, ptrdiff_t n, ptrdiff_t p,
                                 ptrdiff_t q, float *H, float *restrict work,
                                 Listed *listed) {
    for (ptrdiff_t first = 0; first < q; first += LANES) {
        ptrdiff_t size = q - first < LANES ? q - first : LANES;
        for (ptrdiff_t i = 0; i < p; i++)
            for (ptrdiff_t j = first; j < first + size; j++) work[i * q + j] = W[j * p + i];
    }
    memset(H, 0, (size_t)(n * q) * sizeof(float));
    for (ptrdiff_t r = 0; r < n; r++) {
        list_cells(V + r * p, p, 1, 0, listed);
        add_rows(listed, work, q, H + r * q);
    }
}

/* W = keep W + H'V, where V is centred, so a cell that was zero is at minus its centre.
 * `work` has room for LANES + 1 rows of H. */
CLONED static void sparse_gradient(const float *V, const float *centre, const float *H,
                                   ptrdiff_t n, ptrdiff_t p, ptrdiff_t q, float keep,
                                   float *restrict W, float *restrict work, Listed *listed) {
    float *totals = work + LANES * q;
    memset(totals, 0, (size_t)q * sizeof(float));
    for (ptrdiff_t r = 0; r < n; r++)
        SIMD for (ptrdiff_t j = 0; j < q; j++) totals[j] += H[r * q + j];
    for (ptrdiff_t first = 0; first < p; first += LANES) {
        ptrdiff_t size = p - first < LANES ? p - first : LANES;
        for (ptrdiff_t i = 0; i < size; i++) {
            float rest = -centre[first + i];
            SIMD for (ptrdiff_t j = 0; j < q; j++) work[i * q + j] = rest * totals[j];
            list_cells(V + first + i, n, p, rest, listed);
            add_rows(listed, H, q, work + i * q);
        }
        for (ptrdiff_t j = 0; j < q; j++) {
            float *w = W + j * p + first;
            for (ptrdiff_t i = 0; i < size; i++) w[i] = keep * w[i] + work[i * q + j];
        }
    }
}
