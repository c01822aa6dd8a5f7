"""Exact inference on one graph, compiled once and run for any parameters."""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.math cimport ldexp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from .elimination cimport Graph
from .random cimport substream
from .schedule cimport (
    DRAWS, Pass, Schedule, close_pass, compile_schedule, draw_states, free_schedule,
    open_pass, step_down, step_up,
)
from .signals cimport allow_interrupt


cdef class JunctionTree:
    """The schedule for a graph in CSR form, if it has at most ``max_entries``."""

    cdef Schedule schedule

    def __cinit__(
        self,
        const int64_t[::1] starts,
        const int32_t[::1] neighbours,
        const int64_t[::1] edge_of,
        double max_entries,
    ):
        cdef Graph graph = Graph(starts.shape[0] - 1, &starts[0], NULL)
        cdef const int64_t* edges = NULL
        cdef int status
        if neighbours.shape[0]:
            graph.neighbours = &neighbours[0]
            edges = &edge_of[0]
        with nogil:
            status = compile_schedule(&graph, edges, max_entries, &self.schedule)
        if status < 0:
            raise MemoryError

    def __dealloc__(self):
        free_schedule(&self.schedule)

    @property
    def compiled(self):
        return self.schedule.steps != NULL

    @property
    def width(self):
        return self.schedule.width

    @property
    def entries(self):
        return self.schedule.entries

    @property
    def n_bytes(self):
        """The peak memory of a pass; a lower bound for a tree that is not compiled."""
        return 8 * (self.schedule.entries + self.schedule.transient)

    def run(
        self,
        const double[::1] weights,
        const double[::1] biases,
        *,
        bint maximise=False,
        double[::1] nodes=None,
        double[::1] edges=None,
        int n_threads=1,
    ):
        """Return log Z, or the best score, and each node's conditional table.

        With ``nodes`` and ``edges``, the marginals are written there.
        """
        if not self.compiled:
            raise ValueError("This junction tree was too large to compile.")
        tables = np.empty(int(self.schedule.entries))
        if self.schedule.n == 0:
            return 0.0, tables
        cdef double[::1] chances = tables
        cdef Pass run = Pass(
            &self.schedule, NULL, &biases[0], &chances[0], NULL, NULL, 0, 0, n_threads
        )
        cdef double* edge_means = NULL
        cdef bint downward = nodes is not None
        cdef int t, n = self.schedule.n, status
        cdef double work = 0
        if weights.shape[0]:
            run.weights = &weights[0]
            if downward:
                edge_means = &edges[0]
        try:
            with nogil:
                status = open_pass(&run, maximise)
                for t in range(n):
                    if status == 0:
                        status = step_up(&run, t)
                    work += ldexp(4, self.schedule.steps[t].size)
                    allow_interrupt(&work)
                for t in range(n - 1 if downward else -1, -1, -1):
                    if status == 0:
                        status = step_down(&run, t, &nodes[0], edge_means)
                    work += ldexp(4, self.schedule.steps[t].size)
                    allow_interrupt(&work)
        finally:
            close_pass(&run)
        if status < 0:
            raise MemoryError
        return run.log_z, tables

    def sample(
        self, const double[::1] chances, Py_ssize_t n_samples, uint64_t seed, int n_threads
    ):
        """Return samples drawn backwards through the tables that `run` gave."""
        cdef Py_ssize_t n = self.schedule.n, n_blocks = (n_samples + DRAWS - 1) // DRAWS
        result = np.empty((n_samples, n), dtype=np.uint8)
        if result.size == 0:
            return result
        cdef uint8_t[:, ::1] samples = result
        cdef uint8_t[:, ::1] states = np.empty((n_threads, n * DRAWS), dtype=np.uint8)
        cdef Py_ssize_t batch = max(100000 // n, n_threads), first = 0, last, block
        cdef double work = 0
        with nogil:
            while first < n_blocks:
                last = min(first + batch, n_blocks)
                for block in prange(first, last, num_threads=n_threads):
                    _draw_rows(
                        &self.schedule, &chances[0], substream(seed, block),
                        &states[threadid(), 0], &samples[block * DRAWS, 0],
                        min(<Py_ssize_t>DRAWS, n_samples - block * DRAWS),
                    )
                first = last
                work += 4.0 * batch * n * DRAWS
                allow_interrupt(&work)
        return result


cdef void _draw_rows(
    const Schedule* schedule, const double* chances, uint64_t seed, uint8_t* states,
    uint8_t* rows, Py_ssize_t n_rows,
) noexcept nogil:
    cdef Py_ssize_t t, row, n = schedule.n
    cdef uint8_t* column
    draw_states(schedule, chances, seed, states)
    for t in range(n):
        column = rows + schedule.steps[t].node
        for row in range(n_rows):
            column[row * n] = states[t * DRAWS + row]
