"""The minimum cut of an attractive model, by Boykov & Kolmogorov (2004).

Capacities are real numbers, so weights of any relative size are cut exactly.
"""

import numpy as np

cimport cython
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
