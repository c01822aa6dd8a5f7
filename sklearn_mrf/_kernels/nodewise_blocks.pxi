# A sum of small dense matrices, each on a few of the variables: a joint Hessian.

cdef class Blocks:
    """Block i is square, and lies on ``variables[starts[i]:starts[i + 1]]``.

    ``cells`` holds the blocks one after another. They are symmetric.
    """

    cdef const int64_t[::1] starts, variables
    cdef const double[::1] cells
    cdef Py_ssize_t n_blocks, widest

    def __init__(self, starts, variables, cells):
        self.starts = starts
        self.variables = variables
        self.cells = cells
        self.n_blocks = len(starts) - 1
        self.widest = np.diff(starts).max()

    def times(self, const double[::1] x):
        """Return the matrix times a vector."""
        result = np.zeros(x.shape[0])
        cdef double[::1] out = result
        cdef double[:, ::1] space = np.empty((2, self.widest))
        cdef int32_t[::1] rows = np.empty(self.widest, dtype=np.int32)
        cdef const double* block = &self.cells[0]
        cdef const int64_t* variables
        cdef Py_ssize_t i
        cdef int a, size, n_used
        with nogil:
            for i in range(self.n_blocks):
                size = self.starts[i + 1] - self.starts[i]
                variables = &self.variables[self.starts[i]]
                n_used = 0
                for a in range(size):
                    rows[n_used] = a
                    space[0, n_used] = x[variables[a]]
                    n_used += x[variables[a]] != 0
                combine_rows(block, size, &rows[0], &space[0, 0], n_used, &space[1, 0])
                for a in range(size):
                    out[variables[a]] += space[1, a]
                block += <size_t>size * size
        return result

    def local_inverses(self, const double[::1] diagonal, const uint8_t[::1] is_free):
        """Return each block's inverse on the free variables, with this diagonal.

        Their sum is the additive Schwarz preconditioner.
        """
        inverses = np.zeros(self.cells.shape[0])
        cdef double[::1] cells = inverses
        cdef double[::1] small = np.empty(self.widest * self.widest)
        cdef int32_t[::1] kept = np.empty(self.widest, dtype=np.int32)
        cdef const int64_t* variables
        cdef Py_ssize_t at = 0
        cdef Py_ssize_t i, a, b, size
        cdef double work = 0
        cdef int m, info
        with nogil:
            for i in range(self.n_blocks):
                size = self.starts[i + 1] - self.starts[i]
                variables = &self.variables[self.starts[i]]
                m = 0
                for a in range(size):
                    kept[m] = a
                    m += is_free[variables[a]]
                for a in range(m):
                    for b in range(a):
                        small[a * m + b] = self.cells[at + kept[a] * size + kept[b]]
                    small[a * m + a] = diagonal[variables[kept[a]]]
                if m:
                    dpotrf("U", &m, &small[0], &m, &info)
                if m and not info:
                    dpotri("U", &m, &small[0], &m, &info)
                for a in range(m):
                    for b in range(a + 1):
                        if info:  # not definite after rounding, so the diagonal must do
                            small[a * m + b] = (a == b) / diagonal[variables[kept[a]]]
                        cells[at + kept[a] * size + kept[b]] = small[a * m + b]
                        cells[at + kept[b] * size + kept[a]] = small[a * m + b]
                at += size * size
                work += <double>m * m * m
                allow_interrupt(&work)
        return Blocks(self.starts, self.variables, inverses)
