# One row under a mixed model, and what its observed cells contribute.


cdef struct Link:
    # An edge's table as one of its ends sees it.
    const double* table
    int64_t near_stride, far_stride


cdef class _Row:
    """A model, and the row that is being worked on."""

    cdef const int64_t[::1] starts, edge_of, n_levels, own_starts, table_starts
    cdef const int32_t[::1] neighbours
    cdef const double[::1] own, precisions, tables
    cdef int n
    cdef double work
    cdef uint64_t seed, random
    cdef Arena arena
    cdef Mark clean       # the arena between rows
    cdef double* row      # a copy, in which an observed cell can be hidden for a while
    cdef int32_t* solved  # whether each gap's component has been dealt with
    cdef bint sticky      # whether any particles of this row have met separate modes

    def __cinit__(
        self, starts, neighbours, edge_of, n_levels, own, own_starts, precisions, tables,
        table_starts, max_cells, n_particles, uint64_t seed,
    ):
        open_arena(&self.arena)
        self.starts = starts
        self.neighbours = neighbours
        self.edge_of = edge_of
        self.n_levels = n_levels
        self.own = own
        self.own_starts = own_starts
        self.precisions = precisions
        self.tables = tables
        self.table_starts = table_starts
        self.n = len(n_levels)
        self.seed = seed
        self.row = take_doubles(&self.arena, self.n)
        self.solved = take_int32(&self.arena, self.n)
        self.clean = self.arena.mark

    def __dealloc__(self):
        close_arena(&self.arena)

    @cython.final
    cdef int _read(self, const double* row, uint64_t stream) except -1 nogil:
        """Begin on a row, with a random stream that depends on its contents."""
        cdef uint64_t bits
        cdef double value
        cdef int node
        give_back(&self.arena, self.clean)
        self.sticky = False
        self.random = substream(self.seed, stream)
        for node in range(self.n):
            self.row[node] = row[node]
            self.solved[node] = False
            # Equal values must have equal bits, which neither NaNs nor zeros do.
            value = INFINITY if isnan(row[node]) else row[node] + 0.0
            memcpy(&bits, &value, sizeof(double))
            self.random = substream(self.random, bits)
        self.work += self.n + self.starts[self.n]
        return allow_interrupt(&self.work)

    @cython.final
    cdef inline int64_t _width(self, int node) noexcept nogil:
        return self.own_starts[node + 1] - self.own_starts[node]

    @cython.final
    cdef inline Link _link(self, int node, int64_t arc) noexcept nogil:
        cdef const double* table = &self.tables[self.table_starts[self.edge_of[arc]]]
        if node < self.neighbours[arc]:
            return Link(table, self._width(self.neighbours[arc]), 1)
        return Link(table, 1, self._width(node))

    @cython.final
    cdef inline void _add_arc(self, int node, int64_t arc, double value, double* field) noexcept nogil:
        """Add to a node's field what a neighbour with this value contributes."""
        cdef Link link = self._link(node, arc)
        cdef int64_t level
        if self.n_levels[self.neighbours[arc]]:
            link.table += <int64_t>value * link.far_stride
            value = 1
        for level in range(self._width(node)):
            field[level] += value * link.table[level * link.near_stride]

    @cython.final
    cdef void _field(self, int node, double* field) noexcept nogil:
        """Write a node's own terms, with those from its observed neighbours."""
        cdef int64_t arc
        memcpy(field, &self.own[self.own_starts[node]], self._width(node) * sizeof(double))
        for arc in range(self.starts[node], self.starts[node + 1]):
            if not isnan(self.row[self.neighbours[arc]]):
                self._add_arc(node, arc, self.row[self.neighbours[arc]], field)
        self.work += (self.starts[node + 1] - self.starts[node] + 1) * self._width(node)

    @cython.final
    cdef double _observed_terms(self) noexcept nogil:
        """Return the sum of the terms that involve no gap."""
        cdef double total = 0
        cdef double value, term, far
        cdef int64_t arc, level
        cdef Link link
        cdef int node, other
        for node in range(self.n):
            value = self.row[node]
            if isnan(value):
                continue
            level = <int64_t>value if self.n_levels[node] else 0
            term = self.own[self.own_starts[node] + level]
            for arc in range(self.starts[node], self.starts[node + 1]):
                other = self.neighbours[arc]
                far = self.row[other]
                if other < node and not isnan(far):
                    link = self._link(node, arc)
                    link.table += level * link.near_stride
                    if self.n_levels[other]:
                        term += link.table[<int64_t>far * link.far_stride]
                    else:
                        term += link.table[0] * far
            if not self.n_levels[node]:
                term = value * (term - self.precisions[node] * value / 2)
            total += term
        return total
