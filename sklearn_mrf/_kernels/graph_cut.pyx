"""The minimum cut of an attractive model, by Boykov & Kolmogorov (2004).

Capacities are real numbers, so weights of any relative size are cut exactly. Repeated
cuts also improve a state of nodes with more levels.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int8_t, int32_t, int64_t

from .signals cimport allow_interrupt

cdef enum:
    # In place of a parent's arc: joined straight to the source or sink, or cut off.
    TERMINAL = -1
    ORPHAN = -2

cdef enum:
    # In multiply-adds, to pace the checks for Ctrl-C.
    NODE_WORK = 30
    ARC_WORK = 5
    PATH_STEP_WORK = 10

# A sum errs by less than this share of the sizes of its terms.
cdef double ROUNDING = 1e-13


@cython.final
cdef class _Trees:
    """Two search trees: side 1 grows from the source, side -1 from the sink."""

    cdef Py_ssize_t n
    cdef const int64_t[::1] starts, reverse
    cdef const int32_t[::1] heads
    cdef double[::1] capacity  # what is left of each arc's
    cdef double[::1] excess    # what is left from the source if > 0, to the sink if < 0
    cdef int8_t[::1] side      # 0 for a free node, which is in neither tree
    cdef int64_t[::1] parent   # the arc from a node towards its terminal
    # A node's distance from its terminal, and the time at which that was known.
    cdef int32_t[::1] depth
    cdef int64_t[::1] stamp
    cdef int64_t time          # the number of augmentations so far
    # Two circular queues: the active nodes, from which a tree may grow, and the orphans.
    cdef int32_t[::1] queue, orphans
    cdef Py_ssize_t first, n_queued, first_orphan, n_orphans
    cdef int8_t[::1] queued
    cdef double work

    def __init__(self, starts, heads, reverse, capacities, excess):
        self.n = len(excess)
        self.starts = starts
        self.heads = heads
        self.reverse = reverse
        self.capacity = np.array(capacities)
        self.excess = np.array(excess)
        self.side = np.sign(excess).astype(np.int8)
        self.parent = np.full(self.n, TERMINAL, dtype=np.int64)
        self.depth = np.ones(self.n, dtype=np.int32)
        self.stamp = np.zeros(self.n, dtype=np.int64)
        self.queue = np.empty(self.n, dtype=np.int32)
        self.orphans = np.empty(self.n, dtype=np.int32)
        self.queued = np.zeros(self.n, dtype=np.int8)

    cdef inline double _room(self, int side, int64_t arc) noexcept nogil:
        """The residual capacity for growing a tree along an arc."""
        return self.capacity[arc if side > 0 else self.reverse[arc]]

    cdef inline void _activate(self, int32_t v) noexcept nogil:
        if not self.queued[v]:
            self.queued[v] = True
            self.queue[(self.first + self.n_queued) % self.n] = v
            self.n_queued += 1

    cdef inline void _orphan(self, int32_t v) noexcept nogil:
        self.parent[v] = ORPHAN
        self.orphans[(self.first_orphan + self.n_orphans) % self.n] = v
        self.n_orphans += 1

    cdef int64_t _grow(self, int32_t v) noexcept nogil:
        """Claim v's free neighbours; return an arc from source side to sink side, or -1."""
        cdef int64_t arc
        cdef int32_t u
        for arc in range(self.starts[v], self.starts[v + 1]):
            u = self.heads[arc]
            if self._room(self.side[v], arc) <= 0:
                continue
            if self.side[u] == -self.side[v]:
                return arc if self.side[v] > 0 else self.reverse[arc]
            if self.side[u] == 0:
                self.side[u] = self.side[v]
                self._activate(u)
            elif self.stamp[u] > self.stamp[v] or self.depth[u] <= self.depth[v]:
                continue  # u is in this tree, and v is not known to be a shorter way
            self.parent[u] = self.reverse[arc]
            self.stamp[u] = self.stamp[v]
            self.depth[u] = self.depth[v] + 1
        return -1

    cdef inline double _bottleneck(self, int64_t bridge) noexcept nogil:
        """The least capacity on the path from source to sink through the bridge."""
        cdef double flow = self.capacity[bridge]
        cdef int32_t v
        cdef int side
        for side in range(-1, 2, 2):
            v = self.heads[bridge if side < 0 else self.reverse[bridge]]
            while self.parent[v] != TERMINAL:
                flow = min(flow, self._room(-side, self.parent[v]))
                v = self.heads[self.parent[v]]
                self.work += <double>PATH_STEP_WORK
            flow = min(flow, side * self.excess[v])
        return flow

    cdef void _augment(self, int64_t bridge) noexcept nogil:
        """Push all that fits through the bridge, and orphan the nodes that it cuts off."""
        cdef double flow = self._bottleneck(bridge)
        cdef int64_t up, arc
        cdef int32_t v
        cdef int side
        self.capacity[bridge] -= flow
        self.capacity[self.reverse[bridge]] += flow
        for side in range(-1, 2, 2):
            v = self.heads[bridge if side < 0 else self.reverse[bridge]]
            while self.parent[v] != TERMINAL:
                up = self.parent[v]
                arc = up if side < 0 else self.reverse[up]
                self.capacity[arc] -= flow
                self.capacity[self.reverse[arc]] += flow
                if self.capacity[arc] <= 0:
                    self._orphan(v)
                v = self.heads[up]
            self.excess[v] -= side * flow
            if self.excess[v] == 0:
                self._orphan(v)

    cdef int32_t _distance(self, int32_t start) noexcept nogil:
        """The length of a node's path to its terminal, or 0 if the path is broken."""
        cdef int32_t v = start
        cdef int32_t steps = 0
        cdef int32_t total
        while self.stamp[v] != self.time:
            if self.parent[v] == ORPHAN:
                return 0
            if self.parent[v] == TERMINAL:
                self.stamp[v] = self.time
                self.depth[v] = 1
                break
            v = self.heads[self.parent[v]]
            steps += 1
            self.work += <double>PATH_STEP_WORK
        total = steps + self.depth[v]

        # Stamp the path, so that later walks stop as soon as they meet it.
        steps = total
        v = start
        while self.stamp[v] != self.time:
            self.stamp[v] = self.time
            self.depth[v] = steps
            v = self.heads[self.parent[v]]
            steps -= 1
        return total

    cdef void _adopt(self, int32_t v) noexcept nogil:
        """Give an orphan the nearest sound parent, or else free it."""
        cdef int side = self.side[v]
        cdef int64_t best = -1
        cdef int32_t nearest = 0
        cdef int64_t arc
        cdef int32_t u, distance
        for arc in range(self.starts[v], self.starts[v + 1]):
            if self.side[self.heads[arc]] == side and self._room(-side, arc) > 0:
                distance = self._distance(self.heads[arc])
                if distance and (best < 0 or distance < nearest):
                    best = arc
                    nearest = distance
        if best >= 0:
            self.parent[v] = best
            self.stamp[v] = self.time
            self.depth[v] = nearest + 1
            return

        # Its neighbours may claim it again later, and its children become orphans.
        self.side[v] = 0
        for arc in range(self.starts[v], self.starts[v + 1]):
            u = self.heads[arc]
            if self.side[u] == side:
                if self._room(-side, arc) > 0:
                    self._activate(u)
                if self.parent[u] == self.reverse[arc]:
                    self._orphan(u)

    cdef int solve(self) except -1 nogil:
        """Grow, augment and adopt, until the two trees can no longer meet."""
        cdef int32_t v
        cdef int64_t bridge
        for v in range(self.n):
            if self.side[v]:
                self._activate(v)
        while self.n_queued:
            v = self.queue[self.first]
            bridge = self._grow(v) if self.side[v] else -1
            self.work += NODE_WORK + ARC_WORK * (self.starts[v + 1] - self.starts[v])
            allow_interrupt(&self.work)
            if bridge < 0:
                self.queued[v] = False
                self.first = (self.first + 1) % self.n
                self.n_queued -= 1
                continue
            self.time += 1
            self._augment(bridge)
            while self.n_orphans:
                v = self.orphans[self.first_orphan]
                self.first_orphan = (self.first_orphan + 1) % self.n
                self.n_orphans -= 1
                self._adopt(v)
        return 0


def source_side(starts, heads, reverse, capacities, excess):
    """Return which nodes lie on the source's side of a minimum cut.

    The arcs are in CSR form, and ``reverse`` gives each arc's opposite.
    """
    cdef _Trees trees = _Trees(starts, heads, reverse, capacities, excess)
    with nogil:
        trees.solve()
    return np.asarray(trees.side) > 0


@cython.final
cdef class Expansion:
    """Moves in which any nodes may take one level (Boykov, Veksler & Zabih 2001).

    The tables must be finite. Row e of ``edge_arcs`` has the arc of edge e from its first
    node, and then the arc back.
    """

    cdef object graph
    cdef const int64_t[::1] cell_starts, table_starts
    cdef const int64_t[:, ::1] edges, edge_arcs
    cdef const double[::1] own, tables
    cdef double[::1] capacity, excess
    cdef double[::1] halves  # each edge's capacity either way, before any flow
    cdef int32_t[::1] offered

    def __init__(self, cell_starts, own, edges, tables, table_starts, graph, edge_arcs):
        self.cell_starts = cell_starts
        self.own = own
        self.edges = np.ascontiguousarray(edges)
        self.tables = tables
        self.table_starts = table_starts
        self.graph = graph
        self.edge_arcs = edge_arcs
        self.capacity = np.empty(2 * len(edges))
        self.halves = np.empty(len(edges))
        self.excess = np.empty(len(cell_starts) - 1)
        self.offered = np.empty(len(cell_starts) - 1, dtype=np.int32)

    cdef inline double _term(self, Py_ssize_t e, int32_t a, int32_t b) noexcept nogil:
        cdef Py_ssize_t j = self.edges[e, 1]
        cdef Py_ssize_t width = self.cell_starts[j + 1] - self.cell_starts[j]
        return self.tables[self.table_starts[e] + a * width + b]

    cdef void _pose(self, const int32_t* x, int32_t level, const double* flows) noexcept nogil:
        """Write the choice between staying and moving as a cut, less the old flows."""
        cdef int32_t* y = &self.offered[0]
        cdef double stay, first, second, both, half, flow
        cdef Py_ssize_t i, j, e, cell
        for i in range(self.excess.shape[0]):
            cell = self.cell_starts[i]
            y[i] = x[i]
            if cell + level < self.cell_starts[i + 1] and self.own[cell + level] > -INFINITY:
                y[i] = level
            self.excess[i] = self.own[cell + y[i]] - self.own[cell + x[i]]
        for e in range(self.edges.shape[0]):
            i = self.edges[e, 0]
            j = self.edges[e, 1]
            stay = self._term(e, x[i], x[j])
            first = self._term(e, y[i], x[j])
            second = self._term(e, x[i], y[j])
            both = self._term(e, y[i], y[j])
            # A cut cannot hold a negative coupling. Dropping it undervalues moving one
            # node alone and nothing else, so the best cut is still no loss.
            half = max(((stay - first) + (both - second)) / 2, 0)
            # Any flow within the capacities leaves the minimum cut where it was.
            flow = min(max(flows[e], -half), half)
            self.excess[i] += ((first - stay) + (both - second)) / 2 - flow
            self.excess[j] += ((second - stay) + (both - first)) / 2 + flow
            self.halves[e] = half
            self.capacity[self.edge_arcs[e, 0]] = half - flow
            self.capacity[self.edge_arcs[e, 1]] = half + flow

    cdef bint _gains(self, const int32_t* x, const int32_t* y) noexcept nogil:
        """Whether the log potential is higher at y, by more than rounding explains."""
        cdef double gain = 0
        cdef double size = 0
        cdef double change
        cdef Py_ssize_t i, j, e
        for i in range(self.excess.shape[0]):
            change = self.own[self.cell_starts[i] + y[i]] - self.own[self.cell_starts[i] + x[i]]
            gain += change
            size += fabs(change)
        for e in range(self.edges.shape[0]):
            i = self.edges[e, 0]
            j = self.edges[e, 1]
            if x[i] != y[i] or x[j] != y[j]:
                change = self._term(e, y[i], y[j]) - self._term(e, x[i], x[j])
                gain += change
                size += fabs(change)
        return gain > ROUNDING * size

    def move(self, int32_t[::1] state, int32_t level, double[::1] flows):
        """Make the best move to a level, and return whether it gained anything.

        ``flows`` holds each edge's flow in the last move to this level, and is renewed.
        Few nodes change between the two, so little is left to push.
        """
        cdef Py_ssize_t i, e
        cdef bint gains
        with nogil:
            self._pose(&state[0], level, &flows[0] if flows.shape[0] else NULL)
        cdef _Trees trees = _Trees(*self.graph, self.capacity, self.excess)
        with nogil:
            trees.solve()
            for e in range(self.edges.shape[0]):
                flows[e] = self.halves[e] - trees.capacity[self.edge_arcs[e, 0]]
            for i in range(state.shape[0]):
                if trees.side[i] <= 0:
                    self.offered[i] = state[i]
            gains = self._gains(&state[0], &self.offered[0])
        if gains:
            state[:] = self.offered
        return gains
