"""The minimum cut of an attractive model, by Boykov & Kolmogorov (2004).

Capacities are real numbers, so weights of any relative size are cut exactly.
"""

import numpy as np

from libc.stdint cimport int8_t, int32_t, int64_t

from .signals cimport allow_interrupt

cdef enum:
    TERMINAL = -1
    ORPHAN = -2


cdef class _Trees:
    """Two search trees: side 1 grows from the source, side -1 from the sink."""

    cdef const int64_t[::1] starts, reverse
    cdef const int32_t[::1] heads
    cdef double[::1] capacity, excess  # excess > 0 is from the source, < 0 to the sink
    cdef int8_t[::1] side, queued
    cdef int64_t[::1] parent, stamp  # parent: the arc from a node towards its terminal
    cdef int32_t[::1] depth, queue, orphans
    cdef Py_ssize_t n, first, n_queued, first_orphan, n_orphans
    cdef int64_t time
    cdef double work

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
                continue
            self.parent[u] = self.reverse[arc]
            self.stamp[u], self.depth[u] = self.stamp[v], self.depth[v] + 1
        return -1

    cdef void _augment(self, int64_t bridge) noexcept nogil:
        cdef double flow = self.capacity[bridge]
        cdef int64_t up, arc
        cdef int32_t v
        cdef int side
        for side in range(-1, 2, 2):
            v = self.heads[bridge if side < 0 else self.reverse[bridge]]
            while self.parent[v] != TERMINAL:
                flow = min(flow, self._room(-side, self.parent[v]))
                v = self.heads[self.parent[v]]
                self.work += 10
            flow = min(flow, side * self.excess[v])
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
        cdef int32_t v = start, steps = 0, total
        while self.stamp[v] != self.time:
            if self.parent[v] == ORPHAN:
                return 0
            if self.parent[v] == TERMINAL:
                self.stamp[v], self.depth[v] = self.time, 1
                break
            v, steps = self.heads[self.parent[v]], steps + 1
            self.work += 10
        total = steps = steps + self.depth[v]
        v = start
        while self.stamp[v] != self.time:
            self.stamp[v], self.depth[v] = self.time, steps
            v, steps = self.heads[self.parent[v]], steps - 1
        return total

    cdef void _adopt(self, int32_t v) noexcept nogil:
        """Give an orphan the nearest sound parent, or else free it."""
        cdef int side = self.side[v]
        cdef int64_t arc, best = -1
        cdef int32_t u, distance, nearest = 0
        for arc in range(self.starts[v], self.starts[v + 1]):
            if self.side[self.heads[arc]] == side and self._room(-side, arc) > 0:
                distance = self._distance(self.heads[arc])
                if distance and (best < 0 or distance < nearest):
                    best, nearest = arc, distance
        if best >= 0:
            self.parent[v], self.stamp[v], self.depth[v] = best, self.time, nearest + 1
            return
        self.side[v] = 0
        for arc in range(self.starts[v], self.starts[v + 1]):
            u = self.heads[arc]
            if self.side[u] == side:
                if self._room(-side, arc) > 0:
                    self._activate(u)
                if self.parent[u] == self.reverse[arc]:
                    self._orphan(u)

    cdef int solve(self) except -1 nogil:
        cdef int32_t v
        cdef int64_t bridge
        for v in range(self.n):
            if self.side[v]:
                self._activate(v)
        while self.n_queued:
            v = self.queue[self.first]
            bridge = self._grow(v) if self.side[v] else -1
            self.work += 30 + 5 * (self.starts[v + 1] - self.starts[v])
            allow_interrupt(&self.work)
            if bridge < 0:
                self.queued[v] = False
                self.first, self.n_queued = (self.first + 1) % self.n, self.n_queued - 1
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
    cdef _Trees trees = _Trees()
    n = len(excess)
    side = np.sign(excess).astype(np.int8)
    trees.n, trees.starts, trees.heads, trees.reverse = n, starts, heads, reverse
    trees.capacity, trees.excess = np.array(capacities), np.array(excess)
    trees.side, trees.queued = side, np.zeros(n, dtype=np.int8)
    trees.parent, trees.stamp = np.full(n, TERMINAL, np.int64), np.zeros(n, np.int64)
    trees.depth, trees.queue, trees.orphans = np.ones((3, n), dtype=np.int32)
    with nogil:
        trees.solve()
    return side > 0
