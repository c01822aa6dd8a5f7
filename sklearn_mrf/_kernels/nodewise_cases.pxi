# The cases of one logistic regression: a table's rows, merged where they agree.

cdef extern from "nodewise_bits.h" nogil:
    enum: WORD_BITS, STRIP
    double bits_dot(const uint64_t* x, const double* values, ptrdiff_t n_words)
    void add_bits(const uint64_t* x, double factor, double* sums, ptrdiff_t n_words)
    void scale_bits(
        const uint64_t* x, double centre, const double* factors, double* out,
        ptrdiff_t n_words,
    )
    void append_bits(const uint64_t* x, int32_t* keys, ptrdiff_t n_words)
    void unpack_bits(const uint64_t* x, int8_t* out, ptrdiff_t n_words)
    void gather_bits(const uint64_t* x, const int32_t* rows, ptrdiff_t n, uint64_t* out)
    void sum_by_group(
        const uint64_t* x, ptrdiff_t n_words, const int32_t* groups,
        const double* weights, double* sums,
    )
    double sum_of(const double* x, int n)
    double sum_at(const int32_t* rows, ptrdiff_t n, const double* values)
    double logistic_terms(
        const double* z, const int8_t* y, const double* weights, double* slope,
        double* curvature, ptrdiff_t n,
    )


cdef enum:
    BATCH = 8  # rows whose keys are tested for zero at once


cdef struct Cases:
    Py_ssize_t n
    const double* weights       # with `unseen`, padded to whole words
    const uint64_t* response
    const uint64_t* unseen      # the cases without a response, or NULL
    const uint64_t** terms      # the predictors, of which term 0 is the constant
    int size


cdef inline Py_ssize_t words_for(Py_ssize_t n_rows) noexcept nogil:
    return (n_rows + WORD_BITS - 1) // WORD_BITS


cdef double evaluate(
    const Cases* cases, const double* beta, double* gradient, double* slope,
    double* curvature,
) noexcept nogil:
    """Return the loss and write its gradient, and unless NULL its derivatives by case."""
    cdef double z[STRIP]
    cdef double seen[STRIP]
    cdef double spare[2][STRIP]
    cdef int8_t y[STRIP]
    cdef double loss = 0
    cdef Py_ssize_t word = 0
    cdef Py_ssize_t first, n, n_words, r
    cdef const double* weights
    cdef double* slopes
    cdef int a
    memset(gradient, 0, cases.size * sizeof(double))
    while word * WORD_BITS < cases.n:
        first = word * WORD_BITS
        n = min(<Py_ssize_t>STRIP, cases.n - first)
        n_words = words_for(n)
        for r in range(n_words * WORD_BITS):
            z[r] = beta[0]
        for a in range(1, cases.size):
            if beta[a] != 0:
                add_bits(cases.terms[a] + word, beta[a], z, n_words)
        weights = cases.weights + first
        if cases.unseen != NULL:
            scale_bits(cases.unseen + word, 1, weights, seen, n_words)
            for r in range(n):
                seen[r] = -seen[r]
            weights = seen
        unpack_bits(cases.response + word, y, n_words)
        slopes = &spare[0][0] if slope == NULL else slope + first
        memset(slopes + n, 0, (n_words * WORD_BITS - n) * sizeof(double))
        loss += logistic_terms(
            z, y, weights, slopes,
            &spare[1][0] if curvature == NULL else curvature + first, n,
        )
        for a in range(cases.size):
            gradient[a] += bits_dot(cases.terms[a] + word, slopes, n_words)
        word += STRIP // WORD_BITS
    return loss


cdef int set_hessian(
    const Cases* cases, const double* centres, const double* curvature, double* hessian,
    double* design,
) except -1 nogil:
    """Write ``H = D'D``, for D the centred terms times the root of the curvature.

    ``design`` has room for a strip of each term.
    """
    cdef int size = cases.size
    cdef int stride = min(<Py_ssize_t>STRIP, words_for(cases.n) * WORD_BITS)
    cdef int a, b, n, r
    cdef double root[STRIP]
    cdef double one = 1
    cdef double keep = 0  # the first strip overwrites, and the others add
    cdef double work = 0
    cdef Py_ssize_t word = 0
    memset(root, 0, sizeof(root))
    while word * WORD_BITS < cases.n:
        n = min(<Py_ssize_t>STRIP, cases.n - word * WORD_BITS)
        for r in range(n):
            root[r] = sqrt(curvature[word * WORD_BITS + r])
        for a in range(size):
            scale_bits(
                cases.terms[a] + word, centres[a], root, design + <size_t>a * stride,
                words_for(n),
            )
        dsyrk("U", "T", &size, &n, &one, design, &stride, &keep, hessian, &size)
        keep = 1
        word += STRIP // WORD_BITS
        work += <double>n * size * size / 4
        allow_interrupt(&work)
    for a in range(size):
        hessian[<size_t>a * size + a] *= DIAGONAL_FACTOR
        hessian[<size_t>a * size + a] += DIAGONAL_FLOOR
        for b in range(a):
            hessian[<size_t>b * size + a] = hessian[<size_t>a * size + b]
    return 0


cdef class Groups:
    """A table's rows, in groups that agree on some of its columns.

    Past ``most`` groups, merging is given up.
    """

    cdef const uint64_t[:, ::1] bits
    cdef const double[::1] row_weights
    cdef Py_ssize_t n_rows, most
    cdef Py_ssize_t count            # of the groups, or 0 once merging is given up
    cdef int32_t[::1] group          # by row
    cdef int32_t[::1] first          # a row of each group
    cdef double[::1] weights         # by group, padded with zeros to whole words
    cdef int32_t[::1] numbers        # work space: each key's group

    def __init__(self, bits, weights, Py_ssize_t n_rows, Py_ssize_t most):
        self.bits = bits
        self.row_weights = weights
        self.n_rows = n_rows
        self.most = max(most, 1)
        self.group = np.empty(len(weights), dtype=np.int32)
        self.first = np.empty(self.most, dtype=np.int32)
        self.weights = np.empty(words_for(self.most) * WORD_BITS)
        self.numbers = np.empty(4 * max(n_rows, self.most), dtype=np.int32)

    cdef void restart(self) noexcept nogil:
        """Put all rows in one group. They have no weights until the first split."""
        memset(&self.group[0], 0, self.group.shape[0] * sizeof(int32_t))
        self.count = 1

    cdef void split(self, const int32_t* columns, int n_columns) noexcept nogil:
        """Part the rows that differ in any of these columns."""
        cdef int done = 0
        cdef Py_ssize_t n_keys
        while self.count and done < n_columns:
            # As many columns go at once as leave a key short enough to look up.
            n_keys = self.count
            while done < n_columns and 2 * n_keys <= self.numbers.shape[0]:
                append_bits(&self.bits[columns[done], 0], &self.group[0], self.bits.shape[1])
                n_keys *= 2
                done += 1
            self._renumber(n_keys)

    cdef void _renumber(self, Py_ssize_t n_keys) noexcept nogil:
        """Replace each row's key by a group's number, in the order of appearance."""
        cdef int32_t* group = &self.group[0]
        cdef int32_t* numbers = &self.numbers[0]
        cdef double* weights = &self.weights[0]
        cdef const double* row_weights = &self.row_weights[0]
        cdef int32_t count = 0
        cdef int32_t number, keys
        cdef Py_ssize_t batch, first, r
        memset(numbers, -1, n_keys * sizeof(int32_t))
        for batch in range((self.n_rows + BATCH - 1) // BATCH):
            first = batch * BATCH
            keys = 0
            for r in range(BATCH):
                keys |= group[first + r]
            # With rare columns, most rows are all off, and stay where they are.
            if keys == 0 and numbers[0] == 0:
                weights[0] += sum_of(row_weights + first, BATCH)
                continue
            for r in range(first, min(first + BATCH, self.n_rows)):
                number = numbers[group[r]]
                if number < 0:
                    if count == self.most:
                        self.count = 0
                        return
                    number = count
                    count += 1
                    numbers[group[r]] = number
                    self.first[number] = r
                    weights[number] = 0
                group[r] = number
                weights[number] += row_weights[r]
        for r in range(self.n_rows, self.group.shape[0]):
            group[r] = 0
        for r in range(count, words_for(count) * WORD_BITS):
            weights[r] = 0
        self.count = count

    cdef void gather(self, Py_ssize_t column, uint64_t* out) noexcept nogil:
        """Write the groups' values in a column that they agree on."""
        gather_bits(&self.bits[column, 0], &self.first[0], self.count, out)
