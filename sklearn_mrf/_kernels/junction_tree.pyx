"""Exact inference on one graph, compiled once and run for any parameters."""

import numpy as np

from libc.math cimport ldexp
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from .elimination cimport Graph
from .random cimport substream
from .schedule cimport (
    DRAWS, ENTRY_WORK, Pass, Schedule, close_pass, compile_schedule, draw_states,
    free_schedule, open_pass, step_down, step_up,
)
from .signals cimport allow_interrupt
from .team cimport Team, team_of

cdef enum:
    # Blocks times nodes drawn between two chances for Ctrl-C: about 10 ms.
    NODES_PER_BATCH = 100000
    DRAW_WORK = 4  # multiply-adds to draw one node of one sample


cdef struct Draws:
    # A batch of samples, in blocks of DRAWS. Each block has its own random stream.
    const Schedule* schedule
    const double* chances
    uint64_t seed
    ptrdiff_t first_block, n_samples
    uint8_t* states   # [part][step][draw]: work space
    uint8_t* samples  # [sample][node]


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
        """Whether the tree was small enough to be run."""
        return self.schedule.steps != NULL

    @property
    def width(self):
        """The number of nodes in the largest separator."""
        return self.schedule.width

    @property
    def entries(self):
        """The number of entries in all the separators' tables."""
        return self.schedule.entries

    @property
    def n_bytes(self):
        """The peak memory of a pass; a lower bound for a tree that is not compiled."""
        return sizeof(double) * (self.schedule.entries + self.schedule.transient)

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
        cdef Pass run
        run.schedule = &self.schedule
        run.weights = &weights[0] if weights.shape[0] else NULL
        run.biases = &biases[0]
        run.chances = &chances[0]
        cdef bint downward = nodes is not None
        cdef double* edge_means = &edges[0] if downward and weights.shape[0] else NULL
        cdef Team team = team_of(n_threads)
        cdef double work = 0
        cdef int t
        try:
            with nogil:
                open_pass(&run, maximise)
                for t in range(self.schedule.n):
                    step_up(&run, t, team)
                    work += ldexp(ENTRY_WORK, self.schedule.steps[t].size)
                    allow_interrupt(&work)
                if downward:
                    for t in reversed(range(self.schedule.n)):
                        step_down(&run, t, &nodes[0], edge_means, team)
                        work += ldexp(ENTRY_WORK, self.schedule.steps[t].size)
                        allow_interrupt(&work)
        finally:
            close_pass(&run)
        return run.log_z, tables

    def sample(
        self, const double[::1] chances, Py_ssize_t n_samples, uint64_t seed, int n_threads
    ):
        """Return samples drawn backwards through the tables that `run` gave."""
        cdef Py_ssize_t n = self.schedule.n
        result = np.empty((n_samples, n), dtype=np.uint8)
        if result.size == 0:
            return result
        cdef uint8_t[:, ::1] samples = result
        cdef uint8_t[:, ::1] states = np.empty((n_threads, n * DRAWS), dtype=np.uint8)
        cdef Draws job = Draws(
            schedule=&self.schedule,
            chances=&chances[0],
            seed=seed,
            first_block=0,
            n_samples=n_samples,
            states=&states[0, 0],
            samples=&samples[0, 0],
        )
        cdef Team team = team_of(n_threads)
        cdef Py_ssize_t n_blocks = (n_samples + DRAWS - 1) // DRAWS
        cdef Py_ssize_t batch = max(NODES_PER_BATCH // n, n_threads)
        cdef double block_work = <double>DRAW_WORK * n * DRAWS
        cdef double work = 0
        with nogil:
            while job.first_block < n_blocks:
                batch = min(batch, n_blocks - job.first_block)
                team.share(_draw_blocks, &job, batch, batch * block_work)
                job.first_block += batch
                work += batch * block_work
                allow_interrupt(&work)
        return result


cdef void _draw_blocks(void* data, ptrdiff_t first, ptrdiff_t last, int part) noexcept nogil:
    cdef const Draws* job = <Draws*>data
    cdef const Schedule* schedule = job.schedule
    cdef ptrdiff_t n = schedule.n
    cdef uint8_t* states = job.states + part * n * DRAWS
    cdef uint8_t* rows
    cdef uint8_t* column
    cdef ptrdiff_t block, n_rows, t, row
    for block in range(job.first_block + first, job.first_block + last):
        draw_states(schedule, job.chances, substream(job.seed, block), states)
        # Transpose, and put the nodes back from elimination order into their own.
        rows = job.samples + block * DRAWS * n
        n_rows = min(<ptrdiff_t>DRAWS, job.n_samples - block * DRAWS)
        for t in range(n):
            column = rows + schedule.steps[t].node
            for row in range(n_rows):
                column[row * n] = states[t * DRAWS + row]
