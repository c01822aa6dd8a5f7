# Every node's regression on its neighbours: the pseudo-likelihood on a sparse graph.

cdef class Conditionals:
    """The regressions on the strings ``terms[starts[i]:starts[i + 1]]``, for each i.

    Node i's response is string i. Its first term is the last string, of ones. If
    ``has_gaps``, string ``n_nodes + i`` marks the rows that it leaves out. ``weights``
    is padded with zeros to whole words. Rows are merged into at most ``most`` cases a
    node, or else not at all.
    """

    cdef const uint64_t[:, ::1] bits
    cdef const double[::1] weights
    cdef const int64_t[::1] starts
    cdef Cases* cases
    cdef const uint64_t** strings
    cdef list tables  # what the merged cases point into
    #: The number of each node's cases.
    cdef readonly object n_cases

    def __init__(
        self, bits, weights, Py_ssize_t n_rows, starts, const int32_t[::1] terms,
        bint has_gaps, Py_ssize_t most,
    ):
        cdef Py_ssize_t p = len(starts) - 1
        cdef Groups groups = Groups(bits, weights, n_rows, most)
        cdef int32_t[::1] columns = np.empty(len(bits) + 1, dtype=np.int32)
        cdef Cases* cases
        cdef Py_ssize_t i
        cdef int a
        self.bits = bits
        self.weights = weights
        self.starts = starts
        self.tables = []
        self.cases = <Cases*>malloc(p * sizeof(Cases))
        self.strings = <const uint64_t**>malloc(terms.shape[0] * sizeof(uint64_t*))
        if self.cases == NULL or self.strings == NULL:
            raise MemoryError
        for i in range(p):
            cases = &self.cases[i]
            cases.size = self.starts[i + 1] - self.starts[i]
            cases.terms = self.strings + self.starts[i]
            for a in range(cases.size):
                columns[a] = terms[self.starts[i] + a]
            columns[cases.size] = i
            columns[cases.size + has_gaps] = i + has_gaps * p
            with nogil:
                groups.restart()
                groups.split(&columns[1], cases.size + has_gaps)
            self._point(cases, groups, &columns[0], has_gaps)
            PyErr_CheckSignals()
        self.n_cases = np.array([self.cases[i].n for i in range(p)])

    def __dealloc__(self):
        free(self.cases)
        free(self.strings)

    cdef _point(self, Cases* cases, Groups groups, const int32_t* columns, bint has_gaps):
        """Give a node its strings: its terms', its own, and that of its gaps."""
        cdef Py_ssize_t n_words = words_for(groups.count)
        cdef int n_strings = cases.size + 1 + has_gaps
        cdef uint64_t[::1] table
        cdef const uint64_t* string
        cdef Py_ssize_t n_weights
        cdef int a
        cases.n = groups.count or groups.n_rows
        cases.weights = &self.weights[0]
        cases.unseen = NULL
        if groups.count:
            # Only the masking of gaps reads the weights' padding.
            n_weights = n_words * WORD_BITS if has_gaps else groups.count
            table = block = np.empty(n_strings * n_words + n_weights, dtype=np.uint64)
            self.tables.append(block)
            cases.weights = <double*>memcpy(
                &table[n_strings * n_words], &groups.weights[0], n_weights * sizeof(double)
            )
        for a in range(n_strings):
            string = &self.bits[columns[a], 0]
            if groups.count:
                groups.gather(columns[a], &table[a * n_words])
                string = &table[a * n_words]
            if a < cases.size:
                cases.terms[a] = string
            elif a == cases.size:
                cases.response = string
            else:
                cases.unseen = string

    def terms(
        self, Py_ssize_t first, Py_ssize_t last, const double[::1] beta,
        double[::1] gradient,
    ):
        """Return the loss of a range of nodes, and write their part of its gradient."""
        cdef double loss = 0
        cdef Py_ssize_t i, at
        with nogil:
            for i in range(first, last):
                at = self.starts[i]
                loss += evaluate(&self.cases[i], &beta[at], &gradient[at], NULL, NULL)
        return loss

    def hessian(
        self, Py_ssize_t node, const double[::1] beta, const double[::1] centres,
        double[::1] out,
    ):
        """Write a node's square Hessian, for terms that have these centres."""
        cdef const Cases* cases = &self.cases[node]
        cdef Py_ssize_t at = self.starts[node]
        cdef double[::1] space = np.empty(cases.n + cases.size * STRIP)
        cdef double* design = &space[cases.n]
        with nogil:
            evaluate(cases, &beta[at], design, NULL, &space[0])
            set_hessian(cases, &centres[at], &space[0], &out[0], design)
