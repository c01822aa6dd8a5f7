# The pseudo-likelihood on a dense graph, with look-ups in place of matrix products.

cdef extern from "logistic_lookup.h" nogil:
    enum: BAND
    double band_terms(
        const int8_t* cells, ptrdiff_t n_rows, const double* weights,
        const int64_t* starts, const int32_t* entries, const double* table,
        double* slopes, bint as_odds,
    )
    void set_entry(
        const double* values, int width, double factor, double* entry, bint as_odds
    )
    void combine_subsets(double* table, int n_codes, bint as_odds)
    void fold_subsets(double* table, int n_codes)

cdef enum:
    LINE_CELLS = 8  # doubles in a cache line

# Odds stay within range if no sum of log-odds can pass this.
cdef double LARGEST_FIELD = 600

#: The number of nodes whose terms one call of `CodedRows.terms` takes.
BAND_WIDTH = BAND


cdef class CodedRows:
    """Weighted rows, each as a list of entries in a table of sums of weights.

    The columns are cut into runs of ``run``, and the table holds the sum for every
    subset of each run. So a row costs one addition for each run that has a one, and one
    for each gap, which stands at ``fill``. The biases take entry 0, which no row names.
    """

    cdef int8_t[:, :, ::1] bands  # the cells, by band and row; the last is filled with gaps
    cdef Py_ssize_t p
    cdef const double[::1] weights, fill
    cdef int run
    cdef Py_ssize_t first_gap  # the entry of a gap in column 0
    cdef Py_ssize_t most_terms  # the most cells of a row that are not off
    cdef int64_t[::1] starts
    cdef int32_t[::1] entries

    def __init__(self, const int8_t[:, ::1] rows, weights, fill, int run):
        cdef Py_ssize_t n = rows.shape[0]
        cdef Py_ssize_t p = rows.shape[1]
        cdef Py_ssize_t n_runs = (p + run - 1) // run
        cdef Py_ssize_t r, band
        cdef double work = 0
        self.bands = np.full(((p + BAND - 1) // BAND, n, BAND), -1, dtype=np.int8)
        self.p = p
        self.weights = weights
        self.fill = fill
        self.run = run
        self.first_gap = n_runs << run
        self.starts = np.zeros(n + 1, dtype=np.int64)
        n_terms = np.count_nonzero(rows, axis=1)
        self.most_terms = n_terms.max()
        if fill is None:
            n_terms = n_terms.clip(max=n_runs)
        # Writing runs one entry ahead.
        self.entries = np.empty(n_terms.sum() + 1, dtype=np.int32)
        with nogil:
            for r in range(n):
                self.starts[r + 1] = self._code(&rows[r, 0], self.starts[r])
                for band in range(self.bands.shape[0]):
                    memcpy(
                        &self.bands[band, r, 0], &rows[r, band * BAND],
                        min(<Py_ssize_t>BAND, p - band * BAND),
                    )
                work += p
                allow_interrupt(&work)

    cdef int64_t _code(self, const int8_t* row, int64_t end) noexcept nogil:
        """Write a row's entries from position ``end``, and return their own end."""
        cdef Py_ssize_t p = self.p
        cdef int32_t* entries = &self.entries[0]
        cdef Py_ssize_t first = 0
        cdef int32_t base = 0
        cdef int32_t code
        cdef Py_ssize_t j
        while first < p:
            code = 0
            for j in range(min(<Py_ssize_t>self.run, p - first)):
                code |= (row[first + j] == 1) << j
            entries[end] = base + code
            end += code != 0
            first += self.run
            base += 1 << self.run
        if self.fill is not None:
            for j in range(p):
                entries[end] = self.first_gap + j
                end += row[j] < 0
        return end

    def terms(
        self,
        Py_ssize_t first,
        const double[:, ::1] W,
        const double[::1] biases,
        double[:, ::1] d_W,
        double[::1] d_biases,
    ):
        """Return the loss of a band of nodes from ``first``, and write its gradient.

        Column i of ``d_W`` is the derivative of node i's term alone.
        """
        cdef Py_ssize_t p = self.p
        cdef int width = min(<Py_ssize_t>BAND, p - first)
        cdef bint has_gaps = self.fill is not None
        cdef Py_ssize_t n_cells = (self.first_gap + has_gaps * p) * BAND
        cdef double[::1] space = np.zeros(2 * n_cells + LINE_CELLS)
        # An entry that straddled three cache lines would cost half as much again.
        cdef double* table = &space[-(<size_t>&space[0] // sizeof(double)) % LINE_CELLS]
        cdef double* slopes = table + n_cells
        cdef Py_ssize_t j, l, one, gap, k
        cdef double loss
        cdef bint as_odds
        with nogil:
            # Odds take an exp for each weight, and log-odds one for each cell.
            as_odds = (
                self.bands.shape[1] > p
                and self._largest_field(&W[0, first], &biases[first], width) < LARGEST_FIELD
            )
            while True:
                self._set_table(&W[0, first], &biases[first], width, table, as_odds)
                loss = band_terms(
                    &self.bands[first // BAND, 0, 0], self.bands.shape[1], &self.weights[0],
                    &self.starts[0], &self.entries[0], table, slopes, as_odds,
                )
                if not (as_odds and isnan(loss)):
                    break
                as_odds = False
                memset(slopes, 0, n_cells * sizeof(double))
            for k in range(self.first_gap >> self.run):
                fold_subsets(slopes + (k << self.run) * BAND, 1 << self.run)
            for j in range(p):
                one = self._entry_of(j) * BAND
                gap = (self.first_gap + j) * BAND
                for l in range(width):
                    d_W[j, first + l] = slopes[one + l]
                for l in range(width * has_gaps):
                    d_W[j, first + l] += self.fill[j] * slopes[gap + l]
            for l in range(width):
                d_biases[first + l] = slopes[l]
        return loss

    cdef double _largest_field(
        self, const double* W, const double* biases, int width
    ) noexcept nogil:
        """Return a bound on any part of a row's log-odds, in a band."""
        cdef Py_ssize_t p = self.p
        cdef double sums[BAND]
        cdef double largest[BAND]
        cdef double bound = 0
        cdef Py_ssize_t j, l
        memset(sums, 0, sizeof(sums))
        memset(largest, 0, sizeof(largest))
        for j in range(p):
            for l in range(width):
                sums[l] += fabs(W[j * p + l])
                largest[l] = max(largest[l], fabs(W[j * p + l]))
        for l in range(width):
            bound = max(bound, fabs(biases[l]) + min(sums[l], self.most_terms * largest[l]))
        return bound

    cdef void _set_table(
        self, const double* W, const double* biases, int width, double* table, bint as_odds
    ) noexcept nogil:
        cdef Py_ssize_t p = self.p
        cdef Py_ssize_t j, k
        set_entry(biases, width, 1, table, as_odds)
        for j in range(p):
            set_entry(W + j * p, width, 1, table + self._entry_of(j) * BAND, as_odds)
            if self.fill is not None:
                set_entry(
                    W + j * p, width, self.fill[j], table + (self.first_gap + j) * BAND,
                    as_odds,
                )
        for k in range(self.first_gap >> self.run):
            combine_subsets(table + (k << self.run) * BAND, 1 << self.run, as_odds)

    cdef inline Py_ssize_t _entry_of(self, Py_ssize_t column) noexcept nogil:
        """Return the entry of a run in which only this column is on."""
        return (column // self.run << self.run) + (1 << column % self.run)
