"""The minimum cut of an attractive model, by Boykov & Kolmogorov (2004).

Capacities are real numbers, so weights of any relative size are cut exactly. Repeated
cuts also improve a state of nodes with more levels.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT32_MAX, int8_t, int32_t, int64_t, uint8_t

from .signals cimport allow_interrupt

include "graph_cut_trees.pxi"

# A sum errs by less than this share of the sizes of its terms.
cdef double ROUNDING = 1e-13


def source_side(
    const int64_t[:, ::1] edges, const double[::1] weights, const double[::1] biases
):
    """Return the mode of ``sum W_ij x_i x_j + b . x``, for weights that are not negative.

    ``x_i x_j = (x_i + x_j - |x_i - x_j|) / 2``, so a cut edge costs half its weight,
    and each node is drawn to the source by its bias plus half of its weights.
    """
    cdef _Trees trees = _Trees(biases.shape[0], edges)
    result = np.empty(biases.shape[0], dtype=bool)
    cdef uint8_t[::1] is_on = result
    cdef Py_ssize_t e, v
    with nogil:
        for e in range(edges.shape[0]):
            trees.link(edges[e, 0], edges[e, 1], weights[e] / 2)
            trees.nodes[edges[e, 0]].excess += weights[e] / 2
            trees.nodes[edges[e, 1]].excess += weights[e] / 2
        for v in range(trees.n):
            trees.nodes[v].excess += biases[v]
        trees.solve()
        for v in range(trees.n):
            is_on[v] = trees.nodes[v].side > 0
    return result


@cython.final
cdef class Expansion:
    """Moves in which any nodes may take one level (Boykov, Veksler & Zabih 2001).

    The tables must be finite.
    """

    cdef _Trees trees
    cdef const int64_t[::1] cell_starts, table_starts
    cdef const int64_t[:, ::1] edges
    cdef int32_t[::1] edge_arcs  # each edge's arc from its first node
    cdef const double[::1] own, tables
    cdef double[::1] halves  # each edge's capacity either way, before any flow
    cdef int32_t[::1] offered

    def __init__(self, cell_starts, own, edges, tables, table_starts):
        cdef Py_ssize_t e
        self.cell_starts = cell_starts
        self.own = own
        self.edges = np.ascontiguousarray(edges)
        self.tables = tables
        self.table_starts = table_starts
        self.trees = _Trees(len(cell_starts) - 1, self.edges)
        self.edge_arcs = np.empty(len(edges), dtype=np.int32)
        for e in range(self.edges.shape[0]):
            self.edge_arcs[e] = self.trees.link(self.edges[e, 0], self.edges[e, 1], 0)
        self.halves = np.empty(len(edges))
        self.offered = np.empty(len(cell_starts) - 1, dtype=np.int32)

    cdef inline double _term(self, Py_ssize_t e, int32_t a, int32_t b) noexcept nogil:
        cdef Py_ssize_t j = self.edges[e, 1]
        cdef Py_ssize_t width = self.cell_starts[j + 1] - self.cell_starts[j]
        return self.tables[self.table_starts[e] + a * width + b]

    cdef void _pose(self, const int32_t* x, int32_t level, const double* flows) noexcept nogil:
        """Write the choice between staying and moving as a cut, less the old flows."""
        cdef int32_t* y = &self.offered[0]
        cdef Node* nodes = self.trees.nodes
        cdef Arc* arc
        cdef double stay, first, second, both, half, flow
        cdef Py_ssize_t i, j, e, cell
        for i in range(self.trees.n):
            cell = self.cell_starts[i]
            y[i] = x[i]
            if cell + level < self.cell_starts[i + 1] and self.own[cell + level] > -INFINITY:
                y[i] = level
            nodes[i].excess = self.own[cell + y[i]] - self.own[cell + x[i]]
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
            nodes[i].excess += ((first - stay) + (both - second)) / 2 - flow
            nodes[j].excess += ((second - stay) + (both - first)) / 2 + flow
            self.halves[e] = half
            arc = &self.trees.arcs[self.edge_arcs[e]]
            arc.capacity = half - flow
            self.trees.arcs[arc.reverse].capacity = half + flow

    cdef bint _gains(self, const int32_t* x, const int32_t* y) noexcept nogil:
        """Whether the log potential is higher at y, by more than rounding explains."""
        cdef double gain = 0
        cdef double size = 0
        cdef double change
        cdef Py_ssize_t i, j, e
        for i in range(self.trees.n):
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
            self.trees.solve()
            for e in range(self.edges.shape[0]):
                flows[e] = self.halves[e] - self.trees.arcs[self.edge_arcs[e]].capacity
            for i in range(state.shape[0]):
                if self.trees.nodes[i].side <= 0:
                    self.offered[i] = state[i]
            gains = self._gains(&state[0], &self.offered[0])
        if gains:
            state[:] = self.offered
        return gains
