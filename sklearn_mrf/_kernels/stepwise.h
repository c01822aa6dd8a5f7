/* The row loops of the binary graph search. */
#include "nodewise.h"

/* Append a cell of -1, 0 or 1 to each row's key, as a digit in base three. */
CLONED static void append_digit(const int8_t *restrict x, int64_t *restrict keys,
                                ptrdiff_t n) {
    SIMD for (ptrdiff_t r = 0; r < n; r++) keys[r] = 3 * keys[r] + x[r] + 1;
}

/* Add to `sums` the weight of the listed rows in which each column equals `value`.
 * Rows of one weight are counted in bytes, of which a register holds the most. */
CLONED static void add_matches(const int8_t *restrict rows, ptrdiff_t width,
                               const int64_t *restrict listed, ptrdiff_t n_listed,
                               const double *restrict weights, int8_t value,
                               uint8_t *restrict counts, double *restrict sums) {
    for (ptrdiff_t k = 0; k < n_listed;) {
        double weight = weights[listed[k]];
        ptrdiff_t end = n_listed - k < UINT8_MAX ? n_listed : k + UINT8_MAX;
        memset(counts, 0, width);
        do {
            const int8_t *row = rows + listed[k] * width;
            SIMD for (ptrdiff_t j = 0; j < width; j++) counts[j] += row[j] == value;
        } while (++k < end && weights[listed[k]] == weight);
        SIMD for (ptrdiff_t j = 0; j < width; j++) sums[j] += weight * (int32_t)counts[j];
    }
}
