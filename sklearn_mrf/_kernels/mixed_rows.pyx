"""The gaps in the rows of a mixed table.

Given a row's observed cells, its gaps fall into independent components. In each, the
continuous nodes are integrated out, and the discrete ones go to a junction tree of their
own, or to particles if that is too large.

With precision K = L L' among a component's continuous nodes, each discrete level's links
b to them are whitened to w = L^-1 b, and so is their field h. Integration adds
|w_h + sum of the levels' w|^2 / 2 to the log potential, and given the levels the
continuous nodes are L'^-1 (w_h + sum of w + white noise).
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, M_PI, NAN, cos, isnan, log, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from .arena cimport (
    Arena, Mark, close_arena, give_back, open_arena, take_doubles, take_int32, take_int64,
)
from .elimination cimport Graph
from .mixed_tree cimport (
    Chances, Discrete, Pass, Tree, draw_level, draw_states, exponentiate, pass_down,
    pass_up, plan_tree,
)
from .particles cimport add_picked_rows, effective_share, run_particles
from .random cimport next_uniform, substream
from .signals cimport allow_interrupt

cdef enum:
    OUTSIDE = -1  # the place of a node that is not in the current component
    # Particles take longer on more nodes than these, so the tree's limit grows with them,
    USUAL_NODES = 16
    MOST_CELLS = 1 << 26  # up to a few hundred megabytes.
    # Reweighted draws answer for an observed cell if this share of them stays effective.
    LEAST_EFFECTIVE_PERCENT = 25

# That share misses states which the cell's value keeps out of the draws, so the cell's ties
# to the gaps must be loose as well. These limit what one discrete gap can change, and the
# variance that all the gaps cause: of its log-odds, or of its mean in standard deviations.
cdef double MAX_LOG_ODDS_RANGE = 4
cdef double MAX_LOG_ODDS_VARIANCE = 2
cdef double MAX_MEAN_RANGE = 2
cdef double MAX_MEAN_VARIANCE = 0.25


cdef struct Link:
    # An edge's table as one of its ends sees it.
    const double* table
    int64_t near_stride, far_stride


cdef struct Component:
    int n_discrete, n_continuous
    int32_t* discrete    # their numbers in the whole model
    int32_t* continuous
    double* lower        # L, row by row
    double* pull         # w_h
    double* links        # w, a row for each discrete level
    Discrete rest        # what integration leaves
    int64_t n_pair_cells
    double log_z
    Tree tree
    Chances chances


cdef inline double _dot(const double* a, const double* b, int n) noexcept nogil:
    cdef double total = 0
    cdef int k
    for k in range(n):
        total += a[k] * b[k]
    return total


cdef inline void _whiten(const double* lower, double* vector, int n) noexcept nogil:
    """Multiply by L^-1, in place."""
    cdef Py_ssize_t k
    for k in range(n):
        vector[k] = (vector[k] - _dot(lower + k * n, vector, k)) / lower[k * n + k]


cdef inline void _colour(const double* lower, double* vector, int n) noexcept nogil:
    """Multiply by L'^-1, in place."""
    cdef Py_ssize_t k, j
    for k in range(n - 1, -1, -1):
        vector[k] /= lower[k * n + k]
        for j in range(k):
            vector[j] -= lower[k * n + j] * vector[k]


cdef inline double _normal(uint64_t* random) noexcept nogil:
    """Return a standard normal draw, by the Box-Muller transform."""
    cdef double radius = sqrt(-2 * log(1 - next_uniform(random)))
    return radius * cos(2 * M_PI * next_uniform(random))


cdef inline bint _overlap(const double* a, const double* b, int n) noexcept nogil:
    cdef int k
    for k in range(n):
        if a[k] and b[k]:
            return True
    return False


cdef inline int32_t* _add_pair(int32_t* end, int a, int b) noexcept nogil:
    end[0] = a
    end[1] = b
    return end + 2


cdef int _set_graph(
    Arena* arena, Component* part, const int32_t* edges, int64_t n_edges
) except -1 nogil:
    """Give a component these edges, with both arcs of each and room for its table."""
    cdef int m = part.n_discrete
    cdef int64_t* starts = take_int64(arena, m + 1)
    cdef int32_t* neighbours = take_int32(arena, 2 * n_edges)
    cdef int64_t* edge_of = take_int64(arena, 2 * n_edges)
    cdef int64_t* table_starts = take_int64(arena, n_edges)
    cdef int64_t k
    for k in range(2 * n_edges):
        starts[edges[k]] += 1
    for k in range(m):
        starts[k + 1] += starts[k]
    # Each node's arcs are filled in from their end, which leaves `starts` at their start.
    for k in range(2 * n_edges - 1, -1, -1):
        starts[edges[k]] -= 1
        neighbours[starts[edges[k]]] = edges[k ^ 1]
        edge_of[starts[edges[k]]] = k // 2
    part.n_pair_cells = 0
    for k in range(n_edges):
        table_starts[k] = part.n_pair_cells
        part.n_pair_cells += part.rest.levels[edges[2 * k]] * part.rest.levels[edges[2 * k + 1]]
    part.rest.graph = Graph(m, starts, neighbours)
    part.rest.edge_of = edge_of
    part.rest.table_starts = table_starts
    return 0


cdef double _range(const double* values, int64_t n) noexcept nogil:
    cdef double low = INFINITY
    cdef double high = -INFINITY
    cdef int64_t k
    for k in range(n):
        low = min(low, values[k])
        high = max(high, values[k])
    return high - low


cdef double _widest_contrast(
    const double* table, int64_t n_rows, int64_t width, int64_t level
) noexcept nogil:
    """Return the widest range, over the rows, of any column less that of ``level``."""
    cdef double widest = 0
    cdef double low, high, contrast
    cdef int64_t row, column
    for column in range(width):
        low = INFINITY
        high = -INFINITY
        for row in range(n_rows):
            if table[row * width + column] == -INFINITY:
                return INFINITY
            contrast = table[row * width + column] - table[row * width + level]
            low = min(low, contrast)
            high = max(high, contrast)
        widest = max(widest, high - low)
    return widest


cdef double _variance(
    const double* values, const double* less, Py_ssize_t n, Py_ssize_t stride
) noexcept nogil:
    """Return the variance of a column, or of its difference from another."""
    cdef double first = values[0] - (less[0] if less else 0)
    cdef double total = 0
    cdef double squares = 0
    cdef double value
    cdef Py_ssize_t k
    for k in range(n):
        value = values[k * stride] - (less[k * stride] if less else 0) - first
        total += value
        squares += value * value
    return (squares - total * total / n) / n


@cython.final
cdef class MixedRows:
    """Answers for rows with NaN in their gaps. One solver serves one thread.

    A component is exact if its tree has at most ``max_cells``, and otherwise gets
    ``n_particles``, which are seeded by ``seed`` and the row's contents.
    """

    cdef const int64_t[::1] starts, edge_of, n_levels, own_starts, table_starts
    cdef const int32_t[::1] neighbours
    cdef const double[::1] own, precisions, tables
    cdef int n
    cdef double max_cells, work
    cdef Py_ssize_t n_particles
    cdef uint64_t seed, random
    cdef Arena arena
    cdef Mark clean       # the arena between rows
    cdef double* row      # a copy, in which an observed cell can be hidden for a while
    cdef int32_t* place   # each node's number among the component's nodes of its kind
    cdef int32_t* queue   # the component's nodes
    cdef int n_queued
    cdef int32_t* solved  # whether each gap's component has been dealt with
    cdef bint sticky      # whether any particles of this row have met separate modes

    def __cinit__(
        self, starts, neighbours, edge_of, n_levels, own, own_starts, precisions, tables,
        table_starts, double max_cells, Py_ssize_t n_particles, uint64_t seed,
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
        self.max_cells = max_cells
        self.n_particles = n_particles
        self.seed = seed
        self.row = take_doubles(&self.arena, self.n)
        self.place = take_int32(&self.arena, self.n)
        self.queue = take_int32(&self.arena, self.n)
        self.solved = take_int32(&self.arena, self.n)
        self.clean = self.arena.mark
        for node in range(self.n):
            self.place[node] = OUTSIDE

    def __dealloc__(self):
        close_arena(&self.arena)

    def log_masses(self, const double[:, ::1] rows):
        """Return each row's log potential, without the offset, summed over its gaps."""
        result = np.empty(rows.shape[0])
        cdef double[::1] masses = result
        cdef Component part
        cdef Py_ssize_t r
        cdef int node
        with nogil:
            for r in range(rows.shape[0]):
                self._read(&rows[r, 0], 0)
                masses[r] = self._observed_terms()
                for node in range(self.n):
                    if isnan(self.row[node]) and not self.solved[node]:
                        self._reduce(node, &part)
                        self._solve(&part, False, 0, NULL)
                        self._mark_solved()
                        masses[r] += part.log_z
                        give_back(&self.arena, self.clean)
        return result

    def conditionals(
        self, const double[:, ::1] rows, double[:, ::1] means, double[:, ::1] variances,
        bint gaps_only,
    ):
        """Write each cell's distribution given the others; NaN where they are impossible.

        With ``gaps_only``, an observed cell is certain of its own value.
        """
        cdef Py_ssize_t r
        with nogil:
            for r in range(rows.shape[0]):
                self._read(&rows[r, 0], 0)
                self._describe_gaps(&means[r, 0], &variances[r, 0])
                if gaps_only:
                    self._copy_observed(&means[r, 0])
                else:
                    self._describe_observed(&means[r, 0], &variances[r, 0])

    def draw(self, const double[:, ::1] rows, double[:, :, ::1] draws, const int64_t[::1] streams):
        """Write completions of each row; gaps stay NaN where no state is allowed."""
        cdef Py_ssize_t r
        with nogil:
            for r in range(rows.shape[0]):
                self._read(&rows[r, 0], streams[r])
                self._complete(draws.shape[1], &draws[r, 0, 0])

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

    cdef inline int64_t _width(self, int node) noexcept nogil:
        return self.own_starts[node + 1] - self.own_starts[node]

    cdef inline Link _link(self, int node, int64_t arc) noexcept nogil:
        cdef const double* table = &self.tables[self.table_starts[self.edge_of[arc]]]
        if node < self.neighbours[arc]:
            return Link(table, self._width(self.neighbours[arc]), 1)
        return Link(table, 1, self._width(node))

    cdef inline void _add_arc(self, int node, int64_t arc, double value, double* field) noexcept nogil:
        """Add to a node's field what a neighbour with this value contributes."""
        cdef Link link = self._link(node, arc)
        cdef int64_t level
        if self.n_levels[self.neighbours[arc]]:
            link.table += <int64_t>value * link.far_stride
            value = 1
        for level in range(self._width(node)):
            field[level] += value * link.table[level * link.near_stride]

    cdef void _field(self, int node, double* field) noexcept nogil:
        """Write a node's own terms, with those from its observed neighbours."""
        cdef int64_t arc
        memcpy(field, &self.own[self.own_starts[node]], self._width(node) * sizeof(double))
        for arc in range(self.starts[node], self.starts[node + 1]):
            if not isnan(self.row[self.neighbours[arc]]):
                self._add_arc(node, arc, self.row[self.neighbours[arc]], field)
        self.work += (self.starts[node + 1] - self.starts[node] + 1) * self._width(node)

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

    cdef int _collect(self, int first, Component* part) except -1 nogil:
        """List the gaps that are joined to one, in place of the last component."""
        cdef int head, node, other
        cdef int64_t arc
        for head in range(self.n_queued):
            self.place[self.queue[head]] = OUTSIDE
        self.queue[0] = first
        self.place[first] = 0
        self.n_queued = 1
        head = 0
        while head < self.n_queued:
            node = self.queue[head]
            head += 1
            for arc in range(self.starts[node], self.starts[node + 1]):
                other = self.neighbours[arc]
                if isnan(self.row[other]) and self.place[other] == OUTSIDE:
                    self.place[other] = 0
                    self.queue[self.n_queued] = other
                    self.n_queued += 1
        part.discrete = take_int32(&self.arena, 2 * self.n_queued)
        part.continuous = part.discrete + self.n_queued
        part.n_discrete = 0
        part.n_continuous = 0
        for head in range(self.n_queued):
            node = self.queue[head]
            if self.n_levels[node]:
                self.place[node] = part.n_discrete
                part.discrete[part.n_discrete] = node
                part.n_discrete += 1
            else:
                self.place[node] = part.n_continuous
                part.continuous[part.n_continuous] = node
                part.n_continuous += 1
        return 0

    cdef void _mark_solved(self) noexcept nogil:
        cdef int k
        for k in range(self.n_queued):
            self.solved[self.queue[k]] = True

    cdef int _factorise(self, Component* part) except -1 nogil:
        """Find L, the whitened field and links, and the integral at no level's links."""
        cdef Py_ssize_t n = part.n_continuous
        cdef const int64_t* firsts = part.rest.own_starts
        cdef double* lower = take_doubles(&self.arena, n * n)
        cdef double* line
        cdef Link link
        cdef int64_t arc, level
        cdef Py_ssize_t k, j
        cdef int node, other
        part.lower = lower
        part.pull = take_doubles(&self.arena, n)
        part.links = take_doubles(&self.arena, firsts[part.n_discrete] * n)
        part.log_z = 0
        for k in range(n):
            node = part.continuous[k]
            line = lower + k * n
            self._field(node, &part.pull[k])
            for arc in range(self.starts[node], self.starts[node + 1]):
                other = self.neighbours[arc]
                if self.place[other] == OUTSIDE:
                    continue
                link = self._link(node, arc)
                for level in range(self.n_levels[other]):
                    part.links[(firsts[self.place[other]] + level) * n + k] = link.table[level]
                if not self.n_levels[other]:
                    line[self.place[other]] = -link.table[0]
            for j in range(k):
                line[j] = (line[j] - _dot(line, lower + j * n, j)) / lower[j * n + j]
            line[k] = sqrt(self.precisions[node] - _dot(line, line, k))
            part.log_z += log(sqrt(2 * M_PI) / line[k])
            self.work += k * k
            allow_interrupt(&self.work)
        _whiten(lower, part.pull, n)
        part.log_z += _dot(part.pull, part.pull, n) / 2
        for level in range(firsts[part.n_discrete] if n else 0):
            _whiten(lower, part.links + level * n, n)
            self.work += n * n
            allow_interrupt(&self.work)
        return 0

    cdef int _join(self, Component* part) except -1 nogil:
        """Find the graph that integration leaves."""
        cdef Py_ssize_t m = part.n_discrete
        cdef Py_ssize_t n = part.n_continuous
        cdef const int64_t* firsts = part.rest.own_starts
        # Two nodes gain an edge if their whitened links are non-zero in the same place.
        cdef double* reach = take_doubles(&self.arena, m * n)
        cdef int32_t* linked = take_int32(&self.arena, m)  # the nodes that have any links
        cdef int64_t n_linked = 0
        cdef int64_t capacity = 0
        cdef int64_t arc, k, level
        cdef int a, b, node, other
        for a in range(m):
            node = part.discrete[a]
            capacity += self.starts[node + 1] - self.starts[node]
            for level in range(firsts[a], firsts[a + 1]):
                for k in range(n):
                    reach[a * n + k] += part.links[level * n + k] != 0
            if _overlap(reach + a * n, reach + a * n, n):
                linked[n_linked] = a
                n_linked += 1
        cdef int32_t* edges = take_int32(&self.arena, capacity + n_linked * n_linked)
        cdef int32_t* end = edges
        cdef int32_t* listed_by = take_int32(&self.arena, m)
        for a in range(m):
            node = part.discrete[a]
            for arc in range(self.starts[node], self.starts[node + 1]):
                other = self.neighbours[arc]
                if self.place[other] > a and self.n_levels[other]:
                    listed_by[self.place[other]] = a + 1
                    end = _add_pair(end, a, self.place[other])
            for k in range(n_linked):
                b = linked[k]
                if b > a and listed_by[b] != a + 1 and _overlap(reach + a * n, reach + b * n, n):
                    end = _add_pair(end, a, b)
        return _set_graph(&self.arena, part, edges, (end - edges) // 2)

    cdef int _reduce(self, int first, Component* part) except -1 nogil:
        """Find a gap's component, the graph that integration leaves, and its tree."""
        self._collect(first, part)
        cdef int64_t* levels = take_int64(&self.arena, 2 * part.n_discrete + 1)
        cdef int64_t* firsts = levels + part.n_discrete
        cdef double growth
        cdef int a
        for a in range(part.n_discrete):
            levels[a] = self.n_levels[part.discrete[a]]
            firsts[a + 1] = firsts[a] + levels[a]
        part.rest.levels = levels
        part.rest.own_starts = firsts
        self._factorise(part)
        self._join(part)
        if part.n_discrete > 1:
            growth = max(1.0, <double>part.n_discrete / USUAL_NODES)
            plan_tree(
                &part.rest, min(growth * self.max_cells, <double>MOST_CELLS), &self.arena,
                &part.tree,
            )
        return 0

    cdef inline bint _is_exact(self, const Component* part) noexcept nogil:
        return part.n_discrete <= 1 or part.tree.steps != NULL

    cdef int _fill_potentials(self, Component* part) except -1 nogil:
        """Work out the own terms and the tables that integration leaves."""
        cdef Discrete* rest = &part.rest
        cdef Py_ssize_t n = part.n_continuous
        cdef double* own = take_doubles(&self.arena, rest.own_starts[part.n_discrete])
        cdef double* tables = take_doubles(&self.arena, part.n_pair_cells)
        cdef int64_t* table_with = take_int64(&self.arena, part.n_discrete)
        cdef const double* links
        cdef double* table
        cdef Link link
        cdef int64_t arc, near, far
        cdef int a, b, node
        rest.own = own
        rest.tables = tables
        for a in range(part.n_discrete):
            node = part.discrete[a]
            self._field(node, own + rest.own_starts[a])
            for near in range(rest.own_starts[a], rest.own_starts[a + 1]):
                links = part.links + near * n
                own[near] += _dot(links, part.pull, n) + _dot(links, links, n) / 2
            for arc in range(rest.graph.starts[a], rest.graph.starts[a + 1]):
                b = rest.graph.neighbours[arc]
                table_with[b] = rest.table_starts[rest.edge_of[arc]]
                for near in range(rest.levels[a] if n and a < b else 0):
                    links = part.links + (rest.own_starts[a] + near) * n
                    table = tables + table_with[b] + near * rest.levels[b]
                    for far in range(rest.levels[b]):
                        table[far] = _dot(links, part.links + (rest.own_starts[b] + far) * n, n)
            for arc in range(self.starts[node], self.starts[node + 1]):
                b = self.place[self.neighbours[arc]]
                if b <= a or not self.n_levels[self.neighbours[arc]]:
                    continue
                link = self._link(node, arc)
                for near in range(rest.levels[a]):
                    table = tables + table_with[b] + near * rest.levels[b]
                    for far in range(rest.levels[b]):
                        table[far] += link.table[near * link.near_stride + far * link.far_stride]
        self.work += part.n_pair_cells * (n + 1)
        return allow_interrupt(&self.work)

    cdef int _solve(
        self, Component* part, bint marginals, Py_ssize_t n_draws, int32_t* draws
    ) except -1 nogil:
        """Find a component's log Z, and its discrete nodes' marginals and draws if asked."""
        cdef Discrete* rest = &part.rest
        cdef Py_ssize_t m = part.n_discrete
        cdef Py_ssize_t size = max(self.n_particles, n_draws)
        cdef int32_t* particles
        cdef bint sticky = False
        cdef Py_ssize_t k
        cdef Pass run
        self._fill_potentials(part)
        part.chances = Chances(
            take_doubles(&self.arena, rest.own_starts[m]),
            take_doubles(&self.arena, part.n_pair_cells),
            rest.table_starts,
        )
        for k in range(m):
            # Were each node alone, these would be its marginals.
            memcpy(part.chances.nodes, rest.own + rest.own_starts[k], rest.levels[k] * sizeof(double))
            run.log_z = exponentiate(part.chances.nodes, rest.levels[k])
            if m == 1 or run.log_z == -INFINITY:
                part.log_z += run.log_z
                for k in range(n_draws):
                    draws[k] = draw_level(part.chances.nodes, rest.levels[0], &self.random)
                return 0
            memset(part.chances.nodes, 0, rest.levels[k] * sizeof(double))
        if m and self._is_exact(part):
            pass_up(rest, &part.tree, False, &self.arena, &run)
            part.log_z += run.log_z
            if run.log_z > -INFINITY:
                draw_states(&run, n_draws, &self.random, draws)
                if marginals:
                    pass_down(&run, &part.chances)
            self.work += run.work
        elif m:
            particles = take_int32(&self.arena, size * m)
            part.log_z += run_particles(
                rest, size, &self.random, &self.arena, particles, &part.chances, &sticky
            )
            self.sticky |= sticky
            # Neighbouring particles may share a parent, so draws are taken far apart.
            for k in range(n_draws):
                memcpy(draws + k * m, particles + k * size // n_draws * m, m * sizeof(int32_t))
            self.work += <double>size * part.n_pair_cells
        return allow_interrupt(&self.work)

    cdef int _describe(
        self, const Component* part, int node, double* means, double* variances
    ) except -1 nogil:
        """Write one node's distribution, from its solved component."""
        cdef double* mean = means + self.own_starts[node]
        cdef int64_t level
        if part.log_z == -INFINITY:
            for level in range(self._width(node)):
                mean[level] = NAN
        elif self.n_levels[node]:
            for level in range(self.n_levels[node]):
                mean[level] = part.chances.nodes[part.rest.own_starts[self.place[node]] + level]
        else:
            self._describe_continuous(part, self.place[node], mean, &variances[node])
        return 0

    cdef int _describe_continuous(
        self, const Component* part, int place, double* mean, double* variance
    ) except -1 nogil:
        """The variance is that given the levels, plus that of the levels' shifts."""
        cdef Mark mark = self.arena.mark
        cdef const Discrete* rest = &part.rest
        cdef const int64_t* firsts = rest.own_starts
        cdef const double* chances = part.chances.nodes
        cdef Py_ssize_t n = part.n_continuous
        cdef double* unit = take_doubles(&self.arena, n)
        cdef double* shifts = take_doubles(&self.arena, firsts[part.n_discrete])
        cdef const double* pairs
        cdef double spread = 0
        cdef double centre
        cdef int64_t level, arc
        cdef int a, b
        unit[place] = 1
        _whiten(part.lower, unit, n)
        mean[0] = _dot(unit, part.pull, n)
        for a in range(part.n_discrete):
            for level in range(firsts[a], firsts[a + 1]):
                shifts[level] = _dot(unit, part.links + level * n, n)
            centre = _dot(chances + firsts[a], shifts + firsts[a], rest.levels[a])
            mean[0] += centre
            for level in range(firsts[a], firsts[a + 1]):
                shifts[level] -= centre
                spread += chances[level] * shifts[level] * shifts[level]
        for a in range(part.n_discrete):
            for arc in range(rest.graph.starts[a], rest.graph.starts[a + 1]):
                b = rest.graph.neighbours[arc]
                pairs = part.chances.pairs + rest.table_starts[rest.edge_of[arc]]
                for level in range(rest.levels[a] if a < b else 0):
                    spread += 2 * shifts[firsts[a] + level] * _dot(
                        pairs + level * rest.levels[b], shifts + firsts[b], rest.levels[b]
                    )
        variance[0] = _dot(unit, unit, n) + max(spread, 0.0)
        give_back(&self.arena, mark)
        self.work += n * n + part.n_pair_cells
        return allow_interrupt(&self.work)

    cdef int _describe_gaps(self, double* means, double* variances) except -1 nogil:
        cdef Component part
        cdef int node, k
        for node in range(self.n):
            if isnan(self.row[node]) and not self.solved[node]:
                self._reduce(node, &part)
                self._solve(&part, True, 0, NULL)
                self._mark_solved()
                for k in range(self.n_queued):
                    self._describe(&part, self.queue[k], means, variances)
                give_back(&self.arena, self.clean)
        return 0

    cdef void _copy_observed(self, double* means) noexcept nogil:
        cdef int node
        for node in range(self.n):
            if isnan(self.row[node]):
                continue
            if self.n_levels[node]:
                means[self.own_starts[node] + <int64_t>self.row[node]] = 1
            else:
                means[self.own_starts[node]] = self.row[node]

    cdef int _describe_observed(self, double* means, double* variances) except -1 nogil:
        """Hide each observed cell in turn, and solve the component that it then joins."""
        cdef Mark mark = self.arena.mark
        cdef double* draws = NULL
        cdef bint probed = False
        cdef bint exact
        cdef double value
        cdef Component part
        cdef int node
        for node in range(self.n):
            value = self.row[node]
            if isnan(value):
                continue
            exact = self._is_exact_when_hidden(node, &part)
            if not exact and probed and not self.sticky:
                # One set of completions can serve the other such cells of the row, unless
                # the particles of the first found separate modes.
                give_back(&self.arena, mark)
                if draws == NULL:
                    draws = take_doubles(&self.arena, self.n_particles * self.n)
                    mark = self.arena.mark
                    self._complete(self.n_particles, draws)
                if self._reweigh(node, draws, means, variances):
                    continue
                self._is_exact_when_hidden(node, &part)
            probed |= not exact
            self.row[node] = NAN
            self._solve(&part, True, 0, NULL)
            self.row[node] = value
            self._describe(&part, node, means, variances)
            give_back(&self.arena, mark)
        return 0

    cdef bint _is_exact_when_hidden(self, int node, Component* part) except -1 nogil:
        """Find the component that an observed cell would be in, were it a gap."""
        cdef double value = self.row[node]
        self.row[node] = NAN
        self._reduce(node, part)
        self.row[node] = value
        return self._is_exact(part)

    cdef bint _reweigh(
        self, int node, const double* draws, double* means, double* variances
    ) except -1 nogil:
        """Describe an observed cell from completions of its row, if they can tell.

        Dividing a completion by the chance that it gives the cell's value takes that
        value's influence out.
        """
        cdef Mark mark = self.arena.mark
        cdef Py_ssize_t size = self.n_particles
        cdef int64_t width = self._width(node)
        cdef double* fields = take_doubles(&self.arena, size * width)
        cdef double* weights = take_doubles(&self.arena, size)
        cdef double* mean = means + self.own_starts[node]
        cdef double value = self.row[node]
        cdef double precision = self.precisions[node]
        cdef bint reliable = not self.sticky
        cdef double* field
        cdef int64_t arc, level
        cdef Py_ssize_t k
        cdef int other
        self._field(node, fields)
        for k in range(1, size):
            memcpy(fields + k * width, fields, width * sizeof(double))
        for arc in range(self.starts[node], self.starts[node + 1]):
            other = self.neighbours[arc]
            if isnan(self.row[other]):
                reliable = reliable and self._add_draws(node, arc, draws + other, fields)
        if precision:
            reliable &= _variance(fields, NULL, size, 1) <= MAX_MEAN_VARIANCE * precision
        for level in range(self.n_levels[node]):
            # The variance is NaN for a level that the observed cells forbid.
            if _variance(fields + level, fields + <int64_t>value, size, width) > MAX_LOG_ODDS_VARIANCE:
                reliable = False
        for k in range(size):
            field = fields + k * width
            if precision:
                field[0] /= precision
                weights[k] = precision * (value - field[0]) * (value - field[0]) / 2
            else:
                weights[k] = -field[<int64_t>value]
                weights[k] += exponentiate(field, width)
        exponentiate(weights, size)
        reliable = reliable and 100 * effective_share(weights, size) >= LEAST_EFFECTIVE_PERCENT
        if reliable:
            for k in range(size):
                for level in range(width):
                    mean[level] += weights[k] * fields[k * width + level]
            if precision:
                variances[node] = 1 / precision
                for k in range(size):
                    variances[node] += weights[k] * (fields[k] - mean[0]) * (fields[k] - mean[0])
        give_back(&self.arena, mark)
        self.work += <double>size * width * (self.starts[node + 1] - self.starts[node])
        allow_interrupt(&self.work)
        return reliable

    cdef bint _add_draws(
        self, int node, int64_t arc, const double* draws, double* fields
    ) except -1 nogil:
        """Add a gap's terms in each completion; return False if it is tied too closely."""
        cdef int64_t width = self._width(node)
        cdef int64_t n_far = self.n_levels[self.neighbours[arc]]
        cdef double* table = take_doubles(&self.arena, n_far * width)
        cdef Py_ssize_t k
        if isnan(draws[0]):
            return False
        if not n_far:
            for k in range(self.n_particles):
                self._add_arc(node, arc, draws[k * self.n], fields + k * width)
            return True
        for k in range(n_far):
            self._add_arc(node, arc, k, table + k * width)
        add_picked_rows(fields, self.n_particles, width, table, draws, self.n)
        if self.n_levels[node]:
            return _widest_contrast(table, n_far, width, <int64_t>self.row[node]) <= MAX_LOG_ODDS_RANGE
        return _range(table, n_far) <= MAX_MEAN_RANGE * sqrt(self.precisions[node])

    cdef int _complete(self, Py_ssize_t n_draws, double* draws) except -1 nogil:
        """Write whole rows, with the gaps drawn given the observed cells."""
        cdef Mark mark = self.arena.mark
        cdef Component part
        cdef int32_t* levels
        cdef double* values
        cdef Py_ssize_t k
        cdef int node
        for k in range(n_draws):
            memcpy(draws + k * self.n, self.row, self.n * sizeof(double))
        memset(self.solved, 0, self.n * sizeof(int32_t))
        for node in range(self.n):
            if isnan(self.row[node]) and not self.solved[node]:
                self._reduce(node, &part)
                levels = take_int32(&self.arena, n_draws * part.n_discrete)
                values = take_doubles(&self.arena, part.n_continuous)
                self._solve(&part, False, n_draws, levels)
                self._mark_solved()
                for k in range(n_draws if part.log_z > -INFINITY else 0):
                    self._write_draw(&part, levels + k * part.n_discrete, values, draws + k * self.n)
                give_back(&self.arena, mark)
        return 0

    cdef int _write_draw(
        self, const Component* part, const int32_t* levels, double* values, double* row
    ) except -1 nogil:
        """Put drawn levels in a row, and draw the continuous nodes given them."""
        cdef Py_ssize_t n = part.n_continuous
        cdef const double* links
        cdef int a, k
        for k in range(n):
            values[k] = part.pull[k] + _normal(&self.random)
        for a in range(part.n_discrete):
            row[part.discrete[a]] = levels[a]
            links = part.links + (part.rest.own_starts[a] + levels[a]) * n
            for k in range(n):
                values[k] += links[k]
        _colour(part.lower, values, n)
        for k in range(n):
            row[part.continuous[k]] = values[k]
        self.work += (n + 1) * (n + part.n_discrete)
        return allow_interrupt(&self.work)
