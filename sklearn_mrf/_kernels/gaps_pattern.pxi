# One set of gaps, and the inverse that conditions a row on its other cells.


@cython.final
cdef class Precision:
    """A precision matrix K, with its non-zero cells listed if they are few.

    Given the ``covariance`` W and ``log det W``, a row may invert its block of that.
    """

    cdef const double[:, ::1] K, W
    cdef double log_det_W
    cdef bint is_sparse, has_covariance
    cdef int64_t[::1] starts
    cdef int32_t[::1] neighbours
    cdef double[::1] values

    def __init__(self, K, covariance=None, double log_det_W=0):
        self.K = K
        self.W = covariance
        self.log_det_W = log_det_W
        self.has_covariance = covariance is not None
        cdef ptrdiff_t i, j, p = len(K), count = 0
        for i in range(p):
            for j in range(p):
                count += self.K[i, j] != 0
        self.is_sparse = SPARSE * count < p * p
        if not self.is_sparse:
            return
        self.starts = np.zeros(p + 1, dtype=np.int64)
        self.neighbours = np.empty(count + 1, dtype=np.int32)
        self.values = np.empty(count + 1)
        count = 0
        for i in range(p):
            for j in range(p):
                self.neighbours[count] = j
                self.values[count] = self.K[i, j]
                count += self.K[i, j] != 0
            self.starts[i + 1] = count

    cdef void times(
        self, const int32_t* listed, int n_listed, const double* x, double* out
    ) noexcept nogil:
        """Write the listed cells of ``K x``."""
        cdef int64_t arc
        cdef double total
        cdef ptrdiff_t a
        if not self.is_sparse:
            dot_rows(&self.K[0, 0], listed, n_listed, x, self.K.shape[0], out)
            return
        for a in range(n_listed):
            total = 0
            for arc in range(self.starts[listed[a]], self.starts[listed[a] + 1]):
                total += self.values[arc] * x[self.neighbours[arc]]
            out[a] = total


cdef inline int _padded(int n) noexcept nogil:
    return (n + 3) // 4 * 4


cdef inline double _cube(double n) noexcept nogil:
    return n * n * n


cdef void _gather(
    const double* matrix, ptrdiff_t p, const int32_t* columns, int size, double* out
) noexcept nogil:
    cdef const double* source
    cdef ptrdiff_t a, b, width = _padded(size)
    for a in range(size):
        source = matrix + columns[a] * p
        for b in range(width - 4, width):
            out[b] = 0
        for b in range(size):
            out[b] = source[columns[b]]
        out += width


cdef double _invert_large(double* C, int size) noexcept nogil:
    """Return the log-determinant, or NaN if rounding leaves no Cholesky factor."""
    cdef int info, width = _padded(size)
    cdef double log_det = 0
    cdef ptrdiff_t a, b
    dpotrf("U", &size, C, &width, &info)
    if info:
        return NAN
    for a in range(size):
        log_det += 2 * log(C[a * width + a])
    dpotri("U", &size, C, &width, &info)
    for a in range(size):
        for b in range(a):
            C[b * width + a] = C[a * width + b]
    return log_det


cdef struct Block:
    const int32_t* columns
    int first  # the place of its first column among all the blocks'
    int size
    int width
    double* inverse  # in rows that are ``width`` apart


@cython.final
cdef class _Pattern:
    """The inverse of ``K_UU`` in its connected blocks, or if ``is_flipped`` of ``W_OO``."""

    cdef Precision model
    cdef int p, n_gaps, n_next, size, n_blocks
    cdef bint is_flipped
    cdef double log_det  # of K_UU
    cdef double work
    cdef int32_t[::1] gaps, next_gaps, columns
    cdef uint8_t[::1] is_waiting
    cdef Block* blocks
    cdef double[::1] room, pull, solved, diagonal
    # Each column of the blocks has a row of the inverse times the whole matrix.
    cdef double[:, ::1] links, slopes

    def __init__(self, Precision model, int most, bint with_variances):
        self.model = model
        self.p = model.K.shape[0]
        self.n_gaps = -1
        self.gaps, self.next_gaps, self.columns = np.empty((3, self.p + 1), dtype=np.int32)
        self.is_waiting = np.zeros(self.p, dtype=np.uint8)
        self.pull, self.solved = np.empty((2, most + 1))
        self.room = np.empty((most + 1) * <ptrdiff_t>(most + 4))
        self.blocks = <Block*>malloc((most + 1) * sizeof(Block))
        if self.blocks == NULL:
            raise MemoryError
        if with_variances:
            self.diagonal = np.diagonal(model.K).copy()
            self.links, self.slopes = np.empty((2, most + 1, self.p))

    def __dealloc__(self):
        free(self.blocks)

    cdef bint is_that_of(self, const double* row) noexcept nogil:
        """Return whether a row has these gaps. They are listed in ``next_gaps`` anyway."""
        cdef int32_t* listed = &self.next_gaps[0]
        cdef ptrdiff_t j, size = 0
        cdef int32_t differences = 0
        for j in range(self.p):
            listed[size] = j
            size += row[j] != row[j]
        self.n_next = size
        if size != self.n_gaps:
            return False
        for j in range(size):
            differences |= listed[j] ^ self.gaps[j]
        return not differences

    cdef void solve(self, const double* row) noexcept nogil:
        """Take on the gaps of the row that was last compared."""
        cdef int j
        self.size = self.n_gaps = self.n_next
        memcpy(&self.gaps[0], &self.next_gaps[0], self.size * sizeof(int32_t))
        self.n_blocks = 0
        self.work = 0
        if self.model.is_sparse:
            self._split()
        else:
            memcpy(&self.columns[0], &self.gaps[0], self.size * sizeof(int32_t))
            self._add_block(0, self.size)
        self.is_flipped = (
            self.model.has_covariance
            and 2 * self.n_gaps > self.p
            and self.work > _cube(self.p - self.n_gaps)
        )
        if self.is_flipped:
            self.size = self.n_blocks = 0
            for j in range(self.p):
                self.columns[self.size] = j
                self.size += row[j] == row[j]
            self._add_block(0, self.size)
            self.log_det = self._invert(&self.model.W[0, 0]) - self.model.log_det_W
        else:
            self.log_det = self._invert(&self.model.K[0, 0])

    cdef inline void _add_block(self, int first, int last) noexcept nogil:
        cdef int size = last - first
        self.blocks[self.n_blocks] = Block(&self.columns[first], first, size, _padded(size), NULL)
        self.n_blocks += size > 0
        self.work += _cube(size)

    cdef void _split(self) noexcept nogil:
        """List the gaps by connected blocks, each found breadth first."""
        cdef uint8_t* is_waiting = &self.is_waiting[0]
        cdef int32_t* columns = &self.columns[0]
        cdef const int64_t* starts = &self.model.starts[0]
        cdef const int32_t* neighbours = &self.model.neighbours[0]
        cdef int a, first, node, other, n_visited = 0, n_found = 0
        cdef int64_t arc
        for a in range(self.n_gaps):
            is_waiting[self.gaps[a]] = True
        for a in range(self.n_gaps):
            node = self.gaps[a]
            if not is_waiting[node]:
                continue
            first = n_found
            columns[n_found] = node
            is_waiting[node] = False
            n_found += 1
            while n_visited < n_found:
                node = columns[n_visited]
                n_visited += 1
                for arc in range(starts[node], starts[node + 1]):
                    other = neighbours[arc]
                    columns[n_found] = other
                    n_found += is_waiting[other]
                    is_waiting[other] = False
            self._add_block(first, n_found)

    cdef double _invert(self, const double* matrix) noexcept nogil:
        """Invert each block, and return the sum of their log-determinants."""
        cdef double* room = &self.room[0]
        cdef double total = 0, product = 1, log_det
        cdef Block* block
        cdef ptrdiff_t k
        for k in range(self.n_blocks):
            block = &self.blocks[k]
            block.inverse = room
            _gather(matrix, self.p, block.columns, block.size, room)
            if block.size == 1:
                # Lone gaps are many, so they share a logarithm as far as is safe.
                log_det = 0
                if LEAST_PRODUCT < product * room[0] < 1 / LEAST_PRODUCT:
                    product *= room[0]
                else:
                    log_det = log(room[0])
                room[0] = 1 / room[0]
            elif block.size <= SMALL:
                log_det = invert_small(room, block.size, block.width)
            else:
                log_det = _invert_large(room, block.size)
                if isnan(log_det):
                    _gather(matrix, self.p, block.columns, block.size, room)
                    log_det = invert_small(room, block.size, block.width)
            total += log_det
            room += <ptrdiff_t>block.size * block.width
        return total if product == 1 else total + log(product)

    cdef void _solve_for_pull(self) noexcept nogil:
        cdef const double* row
        cdef const double* pull
        cdef Block block
        cdef double total
        cdef ptrdiff_t k, a, b
        for k in range(self.n_blocks):
            block = self.blocks[k]
            pull = &self.pull[block.first]
            for a in range(block.size):
                row = block.inverse + a * block.width
                total = 0
                for b in range(block.size):
                    total += row[b] * pull[b]
                self.solved[block.first + a] = total

    cdef void fill(self, double* away) noexcept nogil:
        """Replace the zeros in the gaps of a row's deviations by their expectations."""
        cdef const int32_t* columns = &self.columns[0]
        cdef ptrdiff_t a
        if self.is_flipped:
            for a in range(self.size):
                self.pull[a] = away[columns[a]]
            self._solve_for_pull()
            combine_rows(&self.model.W[0, 0], columns, self.size, &self.solved[0], self.p, away)
            for a in range(self.size):
                away[columns[a]] = self.pull[a]
        else:
            self.model.times(columns, self.size, away, &self.pull[0])
            self._solve_for_pull()
            for a in range(self.size):
                away[columns[a]] = -self.solved[a]

    cdef void add_half(self, double weight, double* total) noexcept nogil:
        """Add to a p x p matrix what, with its transpose, is the weighted inverse."""
        cdef const double* row
        cdef double* sums
        cdef Block block
        cdef ptrdiff_t k, a, b
        for k in range(self.n_blocks):
            block = self.blocks[k]
            for a in range(block.size):
                row = block.inverse + a * block.width
                sums = total + <ptrdiff_t>block.columns[a] * self.p
                for b in range(a):
                    sums[block.columns[b]] += weight * row[b]
                sums[block.columns[a]] += weight * row[a] / 2

    cdef void variances(self, double* out) noexcept nogil:
        """Write each cell's variance given the other observed cells, and the slopes."""
        cdef Block block
        cdef double own
        cdef ptrdiff_t k, a, j
        # The cells outside the blocks get a Schur complement: of W a variance, and of K
        # a precision.
        if self.is_flipped:
            for j in range(self.p):
                out[j] = self.model.W[j, j]
        else:
            memcpy(out, &self.diagonal[0], self.p * sizeof(double))
        for k in range(self.n_blocks):
            block = self.blocks[k]
            if self.is_flipped:
                self._take_out(block, &self.model.W[0, 0], out)
            elif self.model.is_sparse and block.size <= FEW:
                self._take_out_sparse(block, out)
            else:
                self._take_out(block, &self.model.K[0, 0], out)
        if not self.is_flipped:
            for j in range(self.p):
                out[j] = 1 / out[j]
        for k in range(self.n_blocks):
            block = self.blocks[k]
            for a in range(block.size):
                own = block.inverse[a * block.width + a]
                out[block.columns[a]] = 1 / own if self.is_flipped else own

    cdef void _take_out(self, Block block, const double* matrix, double* out) noexcept nogil:
        cdef double one = 1, zero = 0
        cdef double* links = &self.links[0, 0]
        cdef double* slopes = &self.slopes[block.first, 0]
        cdef ptrdiff_t a, p = self.p
        for a in range(block.size):
            memcpy(links + a * p, matrix + block.columns[a] * p, p * sizeof(double))
        dgemm(
            "N", "N", &self.p, &block.size, &block.size, &one, links, &self.p, block.inverse,
            &block.width, &zero, slopes, &self.p,
        )
        subtract_products(links, slopes, block.size, self.p, out)

    cdef void _take_out_sparse(self, Block block, double* out) noexcept nogil:
        cdef const int64_t* starts = &self.model.starts[0]
        cdef const int32_t* neighbours = &self.model.neighbours[0]
        cdef const double* values = &self.model.values[0]
        cdef double* slopes
        cdef double factor
        cdef int64_t arc
        cdef ptrdiff_t a, b
        for a in range(block.size):
            slopes = &self.slopes[block.first + a, 0]
            memset(slopes, 0, self.p * sizeof(double))
            for b in range(block.size):
                factor = block.inverse[a * block.width + b]
                for arc in range(starts[block.columns[b]], starts[block.columns[b] + 1]):
                    slopes[neighbours[arc]] += factor * values[arc]
            for arc in range(starts[block.columns[a]], starts[block.columns[a] + 1]):
                out[neighbours[arc]] -= values[arc] * slopes[neighbours[arc]]
