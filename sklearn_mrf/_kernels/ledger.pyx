"""The worth of each allowed pair during a graph search, and the best move."""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t


@cython.final
cdef class Ledger:
    """Holds each pair's deviance at both of its nodes, for the arcs of sorted pairs.

    A pair's worth is the mean of the two, times ``1 + ties[i] + ties[j]``. The caller
    keeps ``linked`` and ``frozen``, one flag an arc, equal on both arcs of a pair.
    """

    cdef const int64_t[::1] starts, edge_of
    cdef const int32_t[::1] neighbours
    cdef const double[::1] ties
    cdef const uint8_t[::1] linked, frozen
    cdef double[:, ::1] deviances
    # For each node, the most that dropping and adding one of its pairs could gain. A
    # pair changes only with one of its nodes, whose bound then covers it.
    cdef double[:, ::1] bounds

    def __init__(self, starts, neighbours, edge_of, ties, linked, frozen):
        self.starts = starts
        self.neighbours = neighbours
        self.edge_of = edge_of
        self.ties = ties
        self.linked = linked
        self.frozen = frozen
        self.deviances = np.zeros((len(neighbours) // 2, 2))
        self.bounds = np.full((2, len(ties)), np.inf)

    def record(self, int node, const double[::1] deviances):
        """Take a node's new deviances, one for each of its arcs."""
        cdef int64_t first = self.starts[node]
        cdef int64_t arc
        cdef bint is_second
        if len(deviances) != self.starts[node + 1] - first:
            raise ValueError("A node needs one deviance for each of its candidates.")
        for arc in range(first, self.starts[node + 1]):
            is_second = self.neighbours[arc] < node
            self.deviances[self.edge_of[arc], is_second] = deviances[arc - first]
        self.bounds[0, node] = INFINITY
        self.bounds[1, node] = INFINITY

    cdef int64_t _scan(self, int node, bint adding) noexcept nogil:
        """Make a node's bound exact, and return the arc that reaches it."""
        cdef double half = 0.5 if adding else -0.5
        cdef double best = -INFINITY
        cdef double gain
        cdef int64_t found = -1
        cdef int64_t arc, pair
        for arc in range(self.starts[node], self.starts[node + 1]):
            if self.linked[arc] == adding or self.frozen[arc]:
                continue
            pair = self.edge_of[arc]
            gain = half * (self.deviances[pair, 0] + self.deviances[pair, 1])
            gain *= 1 + (self.ties[node] + self.ties[self.neighbours[arc]])
            if gain > best:
                best = gain
                found = arc
        self.bounds[adding, node] = best
        return found

    def best(self, bint adding, double least_gain):
        """Return the two nodes whose pair gains most, and its worth, or else None.

        Adding a pair gains its worth, and dropping it gains minus that.
        """
        cdef const double* bounds = &self.bounds[adding, 0]
        cdef int scanned = -1
        cdef int64_t arc = -1
        cdef int node, k
        while True:
            node = 0
            for k in range(self.bounds.shape[1]):
                if bounds[k] > bounds[node]:
                    node = k
            if not bounds[node] > least_gain:
                return None
            if scanned >= 0 and bounds[scanned] == bounds[node]:
                gain = bounds[scanned]
                return scanned, self.neighbours[arc], gain if adding else -gain
            arc = self._scan(node, adding)
            scanned = node
