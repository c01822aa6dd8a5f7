"""Gibbs sweeps of nodes with any numbers of levels, on one block of chains a call.

A block's state is an int32 array indexed by node and lane, and its stream is one row of
``gibbs.make_streams``. Every call releases the GIL, so threads can share out the blocks.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint32_t

from .gibbs import aligned_zeros
from .mixture cimport Mixture, add_log_sum, draw_components
from .random cimport LANES, LaneRandom


cdef extern from "level_gibbs.h" nogil:
    enum: STRIP

    ctypedef struct Entry:
        pass

    ctypedef struct Arc:
        pass

    ctypedef struct Links:
        const int64_t* starts
        const Arc* arcs
        const Entry* entries
        const float* rows

    ctypedef struct Field:
        ptrdiff_t n
        const int64_t* cell_starts
        const float* own
        const float* barred
        Links soft
        Links hard

    ctypedef struct Heat:
        float beta
        float penalty
        const float* pull

    void sweep_levels(
        const Field* model, Heat heat, const int32_t* order, ptrdiff_t n_updates,
        int32_t* state, LaneRandom* random, float* space, double* totals,
    )
    void tally_levels(const Field* model, const int32_t* state, int32_t* counts)
    void score_levels(
        const Field* model, const Mixture* mixture, const double* by_cell,
        const int32_t* state, double* sums, double* scores,
    )

ROW_STRIP = STRIP
ENTRY = np.dtype([("own", np.int32), ("other", np.int32), ("value", np.float32)])
ARC = np.dtype([("first", np.int64), ("neighbour", np.int32), ("size", np.int32)])
# The penalty that makes a forbidden pair impossible. As a power of two, it sums exactly.
HARD = 2.0**70
# A forbidden level loses even to one that is in many forbidden pairs.
_BARRED = -(2.0**110)


cdef const void* _address(array):
    return <const void*><size_t>array.ctypes.data


cdef Links _view(links):
    starts, arcs, entries, rows = links
    return Links(
        <const int64_t*>_address(starts),
        <const Arc*>_address(arcs),
        <const Entry*>_address(entries),
        <const float*>_address(rows),
    )


@cython.final
cdef class Sweeper:
    """A model of discrete nodes, with its ``soft`` and ``hard`` links in single precision.

    Each of those holds the four contiguous arrays of ``Links`` in ``level_gibbs.h``.
    """

    cdef Field field
    cdef object arrays  # those into which `field` points
    cdef Py_ssize_t widest
    cdef const int64_t[::1] cell_starts, table_starts
    cdef const int64_t[:, ::1] edges
    cdef const double[::1] own, tables

    def __init__(self, cell_starts, own, edges, tables, table_starts, soft, hard):
        self.cell_starts = cell_starts
        self.own = own
        self.edges = np.ascontiguousarray(edges)
        self.tables = tables
        self.table_starts = table_starts
        n_levels = np.diff(cell_starts)
        self.widest = n_levels.max()
        # Single precision is finest near zero, so each node's best level goes there.
        best = np.maximum.reduceat(own, cell_starts[: len(n_levels)])
        gaps = own - np.repeat(best, n_levels)
        finite = np.where(np.isfinite(own), gaps, 0).astype(np.float32)
        barred = np.where(np.isfinite(own), 0, _BARRED).astype(np.float32)
        self.arrays = finite, barred, soft, hard
        self.field = Field(
            len(n_levels),
            &self.cell_starts[0],
            <const float*>_address(finite),
            <const float*>_address(barred),
            _view(soft),
            _view(hard),
        )

    cdef float[::1] _space(self):
        return aligned_zeros((3 * self.widest * LANES,))

    def cool(
        self,
        int32_t[:, ::1] state,
        uint32_t[::1] stream,
        const double[::1] betas,
        const double[::1] penalties,
        const int32_t[::1] order=None,
    ):
        """Sweep once at each beta and penalty, over the nodes in ``order`` or else all."""
        cdef float[::1] space = self._space()
        cdef const int32_t* nodes = NULL
        cdef Py_ssize_t n_updates = self.field.n if order is None else order.shape[0]
        cdef Py_ssize_t t
        if order is not None and n_updates:
            nodes = &order[0]
        with nogil:
            for t in range(betas.shape[0]):
                sweep_levels(
                    &self.field, Heat(betas[t], penalties[t], NULL), nodes, n_updates,
                    &state[0, 0], <LaneRandom*>&stream[0], &space[0], NULL,
                )

    def count(
        self,
        int32_t[:, ::1] state,
        uint32_t[::1] stream,
        Py_ssize_t n_sweeps,
        int32_t[:, ::1] counts,
        double[::1] pairs,
    ):
        """Sweep, and add up each lane's levels, and all lanes' pairs if there is room."""
        cdef float[::1] space = self._space()
        cdef const double[::1] ones = np.ones(LANES)
        cdef Heat heat = Heat(1, HARD, NULL)
        cdef Py_ssize_t _
        with nogil:
            for _ in range(n_sweeps):
                sweep_levels(
                    &self.field, heat, NULL, self.field.n, &state[0, 0],
                    <LaneRandom*>&stream[0], &space[0], NULL,
                )
                tally_levels(&self.field, &state[0, 0], &counts[0, 0])
                if pairs.shape[0]:
                    self._add_pairs(&state[0, 0], &ones[0], &pairs[0])

    def add_pairs(self, const int32_t[:, ::1] state, const double[::1] weights, double[::1] pairs):
        """Add each lane's weight to its cell of each edge's table, one after another."""
        if pairs.shape[0]:
            with nogil:
                self._add_pairs(&state[0, 0], &weights[0], &pairs[0])

    cdef inline Py_ssize_t _width(self, Py_ssize_t node) noexcept nogil:
        return self.cell_starts[node + 1] - self.cell_starts[node]

    cdef void _add_pairs(
        self, const int32_t* state, const double* weights, double* table
    ) noexcept nogil:
        cdef Py_ssize_t e, i, j, width, lane
        for e in range(self.edges.shape[0]):
            i = self.edges[e, 0]
            j = self.edges[e, 1]
            width = self._width(j)
            for lane in range(LANES):
                table[state[i * LANES + lane] * width + state[j * LANES + lane]] += weights[lane]
            table += self._width(i) * width

    def totals(self, const int32_t[:, ::1] state):
        """Return each lane's sum of finite terms, and below it its number of others."""
        result = np.zeros((2, LANES))
        cdef double[:, ::1] totals = result
        cdef const double* table
        cdef Py_ssize_t e, i, j, width, lane
        with nogil:
            for i in range(self.field.n):
                for lane in range(LANES):
                    _add_term(self.own[self.cell_starts[i] + state[i, lane]], &totals[0, lane])
            for e in range(self.edges.shape[0]):
                i = self.edges[e, 0]
                j = self.edges[e, 1]
                width = self._width(j)
                table = &self.tables[self.table_starts[e]]
                for lane in range(LANES):
                    _add_term(table[state[i, lane] * width + state[j, lane]], &totals[0, lane])
        return result

    def anneal(
        self,
        int32_t[:, ::1] state,
        uint32_t[::1] stream,
        const float[:, ::1] bases,
        const double[:, ::1] by_cell,
        const double[::1] constants,
        const double[::1] betas,
        const double[::1] penalties,
        double[:, ::1] totals,
        double[::1] log_weights,
    ):
        """Sweep at each step after the first, and add to the lanes' importance weights.

        The base is a mixture, with the log-shares ``constants`` and the log-chances
        ``bases``, whose transpose is ``by_cell``. The ``totals`` are kept up to date.
        """
        cdef Py_ssize_t m = bases.shape[0]
        cdef Py_ssize_t n_cells = bases.shape[1]
        cdef Mixture mixture = Mixture(m, &bases[0, 0], &constants[0])
        cdef float[::1] space = self._space()
        cdef float[::1] pull = aligned_zeros((n_cells * LANES,))
        cdef double[::1] scores = np.empty(m * LANES)
        cdef double[::1] running = np.empty(m * LANES)
        cdef int64_t[::1] chosen = np.full(LANES, -1, dtype=np.int64)
        cdef LaneRandom* random = <LaneRandom*>&stream[0]
        cdef Py_ssize_t t, lane
        with nogil:
            for t in range(1, betas.shape[0]):
                # The weight gains p_t(x) / p_(t-1)(x), before x moves (Neal 2001).
                score_levels(
                    &self.field, &mixture, &by_cell[0, 0], &state[0, 0], &running[0], &scores[0]
                )
                for lane in range(LANES):
                    log_weights[lane] += (betas[t] - betas[t - 1]) * totals[0, lane]
                    log_weights[lane] -= (penalties[t] - penalties[t - 1]) * totals[1, lane]
                add_log_sum(&scores[0], m, 1 - betas[t - 1], -1, &running[0], &log_weights[0])
                add_log_sum(&scores[0], m, 1 - betas[t], 1, &running[0], &log_weights[0])
                # Given its component, a chain's distribution is pairwise again.
                draw_components(&mixture, &running[0], n_cells, random, &chosen[0], &pull[0])
                sweep_levels(
                    &self.field, Heat(betas[t], penalties[t], &pull[0]), NULL, self.field.n,
                    &state[0, 0], random, &space[0], &totals[0, 0],
                )


cdef inline void _add_term(double term, double* total) noexcept nogil:
    if term > -INFINITY:
        total[0] += term
    else:
        total[LANES] += 1
