"""Inference on each row's unobserved cells, by one small junction tree a row."""

import numpy as np

cimport cython
from libc.math cimport NAN, exp, fabs, log, log2
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from .elimination cimport Graph
from .random cimport LANES, LaneRandom, seed_lanes, substream
from .schedule cimport (
    DRAWS, Pass, Schedule, close_pass, compile_schedule, draw_states, free_schedule,
    open_pass, step_down, step_up,
)
from .signals cimport allow_interrupt
from .team cimport Team, team_of

include "hidden_cells_chains.pxi"
include "hidden_cells_groups.pxi"

cdef enum:
    FEW_ARCS = 4  # with up to so many a cell, a tree is quicker than Gibbs sampling

# Kinds of cell, each as the bit of its value plus one.
cdef enum:
    HIDDEN = 1
    OFF = 2
    ON = 4


@cython.final
cdef class RowSolver:
    """A model in CSR form, and the work space to condition it on one row at a time.

    Rows hold 0, 1, or -1 for a hidden cell. A row that needs a tree of more than
    ``max_entries`` gets a log mass of NaN and no other result. Use one a thread.
    """

    cdef const int64_t[::1] starts, edge_of
    cdef const int32_t[::1] neighbours
    cdef const double[::1] weights, biases
    cdef double max_entries
    cdef double observed_score  # the row's log potential with its hidden cells off
    cdef int n_hidden
    cdef Schedule schedule
    cdef double* chances
    cdef Team alone  # threads share out the rows, not one row's tables
    cdef double[::1] fields  # each node's bias, plus its weights to the observed ones
    cdef int32_t[::1] hidden  # the hidden cells' nodes
    cdef int32_t[::1] place  # each hidden node's place among them
    # The hidden cells' own graph, and its parameters and marginals.
    cdef int64_t[::1] sub_starts, sub_edge_of
    cdef int32_t[::1] sub_neighbours
    cdef double[::1] sub_biases, sub_means
    cdef double[::1] pair_means  # by edge of the whole model

    def __init__(self, starts, neighbours, edge_of, weights, biases, max_entries):
        p = len(biases)
        self.starts = starts
        self.neighbours = neighbours
        self.edge_of = edge_of
        # One spare cell keeps the first address valid on a graph without edges.
        self.weights = np.append(weights, 0.0)
        self.biases = biases
        self.max_entries = max_entries
        self.alone = team_of(1)
        self.sub_starts = np.zeros(p + 1, dtype=np.int64)
        self.sub_edge_of = np.empty(len(neighbours) + 1, dtype=np.int64)
        self.sub_neighbours = np.empty(len(neighbours) + 1, dtype=np.int32)
        self.hidden, self.place = np.empty((2, p), dtype=np.int32)
        self.fields, self.sub_biases, self.sub_means = np.empty((3, p))
        self.pair_means = np.empty(len(weights) + 1)

    def __dealloc__(self):
        self._release()

    cdef void _release(self) noexcept nogil:
        free_schedule(&self.schedule)
        free(self.chances)
        self.chances = NULL

    cdef void _set_subgraph(self, const int8_t* row, int kinds) noexcept nogil:
        """Set the model of the hidden cells given the others, and the others' score.

        Only cells of these ``kinds`` get their fields. The score needs those that are on.
        """
        cdef int n = 0
        cdef int64_t n_arcs = 0
        cdef int i, j
        cdef int64_t k
        cdef double field
        for i in range(self.biases.shape[0]):
            self.hidden[n] = i
            self.place[i] = n
            n += row[i] < 0
        self.n_hidden = n
        self.observed_score = 0
        for i in range(self.biases.shape[0]):
            if not kinds & 1 << (row[i] + 1):
                continue
            field = self.biases[i]
            for k in range(self.starts[i], self.starts[i + 1]):
                j = self.neighbours[k]
                field += self.weights[self.edge_of[k]] * (row[j] == 1)
                # Every arc is written and few are kept, since a branch would be slower.
                self.sub_neighbours[n_arcs] = self.place[j]
                self.sub_edge_of[n_arcs] = self.edge_of[k]
                n_arcs += (row[i] & row[j]) < 0
            self.fields[i] = field
            if row[i] < 0:
                self.sub_biases[self.place[i]] = field
                self.sub_starts[self.place[i] + 1] = n_arcs
            elif row[i] == 1:
                # The bias, and half of each weight: the other end adds the other half.
                self.observed_score += (field + self.biases[i]) / 2

    cdef inline Graph _subgraph(self) noexcept nogil:
        return Graph(self.n_hidden, &self.sub_starts[0], &self.sub_neighbours[0])

    cdef int _compile(self) except -1 nogil:
        """Compile the row's hidden cells; return whether their tree is small enough."""
        self._release()
        cdef Graph graph = self._subgraph()
        # Some clique is at least as large as half the mean degree.
        if graph.starts[graph.n] > 2 * graph.n * log2(self.max_entries + 1):
            return False
        cdef int status = compile_schedule(
            &graph, &self.sub_edge_of[0], self.max_entries, &self.schedule
        )
        if status < 0:
            raise MemoryError
        if self.schedule.steps == NULL:
            return False
        self.chances = <double*>malloc(<size_t>(self.schedule.entries + 1) * sizeof(double))
        if self.chances == NULL:
            raise MemoryError
        return True

    cdef double _sum_out(self, bint marginals) except? -1 nogil:
        """Return the hidden cells' log Z under ``sub_biases``."""
        cdef Pass run
        cdef int t
        run.schedule = &self.schedule
        run.weights = &self.weights[0]
        run.biases = &self.sub_biases[0]
        run.chances = self.chances
        try:
            open_pass(&run, False)
            for t in range(self.n_hidden):
                step_up(&run, t, self.alone)
            if marginals:
                for t in reversed(range(self.n_hidden)):
                    step_down(&run, t, &self.sub_means[0], &self.pair_means[0], self.alone)
        finally:
            close_pass(&run)
        return run.log_z

    def expect(
        self,
        const int8_t[:, ::1] rows,
        double[:, ::1] means=None,
        const double[::1] frequencies=None,
        double[::1] edge_sums=None,
    ):
        """Return each row's log mass: the log sum of potentials that agree with it.

        ``means`` gets each cell's expectation, and ``edge_sums`` gains each edge's,
        times the row's frequency.
        """
        result = np.full(rows.shape[0], NAN)
        cdef double[::1] log_mass = result
        cdef bint want_means = means is not None
        cdef bint want_edges = edge_sums is not None and edge_sums.shape[0] > 0
        cdef Py_ssize_t r
        cdef int i
        cdef _Groups groups = _Groups(rows.shape[1], self.weights)
        cdef Graph graph
        cdef double log_z
        with nogil:
            for r in range(rows.shape[0]):
                self._set_subgraph(&rows[r, 0], HIDDEN | ON)
                graph = self._subgraph()
                if groups.find(&graph, &self.sub_edge_of[0], &self.sub_biases[0]):
                    log_z = groups.sum_out(
                        &graph, &self.sub_edge_of[0], &self.sub_biases[0],
                        &self.sub_means[0], &self.pair_means[0],
                    )
                elif self._compile():
                    log_z = self._sum_out(want_means)
                else:
                    continue
                log_mass[r] = self.observed_score + log_z
                if want_means:
                    for i in range(rows.shape[1]):
                        means[r, i] = rows[r, i]
                        if rows[r, i] < 0:
                            means[r, i] = self.sub_means[self.place[i]]
                if want_edges:
                    self._add_edges(
                        &rows[r, 0], &means[r, 0], frequencies[r], &edge_sums[0]
                    )
        return result

    cdef void _add_edges(
        self, const int8_t* row, const double* means, double frequency, double* sums
    ) noexcept nogil:
        """Add ``frequency * E[x_i x_j]`` to each edge's sum."""
        cdef int i, j
        cdef int64_t k, e
        for i in range(self.biases.shape[0]):
            if row[i] == 0:
                continue
            for k in range(self.starts[i], self.starts[i + 1]):
                j = self.neighbours[k]
                e = self.edge_of[k]
                if j > i:
                    break  # neighbours are sorted, and an edge counts at its later end
                if row[i] < 0 and row[j] < 0:
                    sums[e] += frequency * self.pair_means[e]
                else:
                    sums[e] += frequency * means[i] * means[j]

    def cavity(self, const int8_t[:, ::1] rows):
        """Return each cell's log-odds of being on, given the other observed cells."""
        result = np.full((rows.shape[0], rows.shape[1]), NAN)
        cdef double[:, ::1] log_odds = result
        cdef Py_ssize_t r
        cdef int i
        cdef double log_z, mean
        with nogil:
            for r in range(rows.shape[0]):
                self._set_subgraph(&rows[r, 0], HIDDEN | OFF | ON)
                if not self._compile():
                    continue
                log_z = self._sum_out(True)
                for i in range(rows.shape[1]):
                    if rows[r, i] < 0:
                        mean = self.sub_means[self.place[i]]
                        log_odds[r, i] = log(mean) - log(1 - mean)
                    else:
                        log_odds[r, i] = self._observed_log_odds(&rows[r, 0], i, log_z)
        return result

    cdef inline double _observed_log_odds(
        self, const int8_t* row, int i, double log_z
    ) except? -1 nogil:
        """Return cell i's field, plus the hidden cells' log Z with i on minus off."""
        cdef int flip = 1 - 2 * row[i]
        cdef double log_odds = self.fields[i]
        if self._shift_neighbours(row, i, flip):
            log_odds += flip * (self._sum_out(False) - log_z)
            self._shift_neighbours(row, i, 0)
        return log_odds

    cdef bint _shift_neighbours(self, const int8_t* row, int i, int change) noexcept nogil:
        """Set the biases for cell i changed by this much; return whether any moved."""
        cdef bint moved = False
        cdef int64_t k
        cdef int j
        for k in range(self.starts[i], self.starts[i + 1]):
            j = self.neighbours[k]
            if row[j] < 0:
                self.sub_biases[self.place[j]] = (
                    self.fields[j] + change * self.weights[self.edge_of[k]]
                )
                moved = True
        return moved

    def complete(
        self, const int8_t[:, ::1] rows, const uint64_t[::1] seeds, int8_t[:, :, ::1] draws
    ):
        """Fill the hidden cells of ``draws[row, draw]``.

        Gibbs sampling serves where it mixes quickly, and past ``max_entries``.
        A row's draws are stratified, so they are not independent of each other.
        """
        cdef int d, node, n_sweeps, n_draws = draws.shape[1]
        if n_draws > min(<int>DRAWS, <int>MOST_DRAWS):
            raise ValueError(f"At most {DRAWS} completions are drawn at a time.")
        cdef _Chains chains = _Chains(rows.shape[1], self.neighbours.shape[0], n_draws)
        cdef uint8_t[::1] states = np.empty(rows.shape[1] * DRAWS, dtype=np.uint8)
        cdef Graph graph
        cdef Py_ssize_t r
        cdef double work = 0
        with nogil:
            for r in range(rows.shape[0]):
                self._set_subgraph(&rows[r, 0], HIDDEN)
                graph = self._subgraph()
                chains.open(
                    &graph, &self.sub_edge_of[0], &self.weights[0], &self.sub_biases[0],
                    seeds[r],
                )
                n_sweeps = MOST_SWEEPS
                if graph.starts[graph.n] > FEW_ARCS * graph.n:
                    n_sweeps = chains.sweeps_needed(seeds[r])
                if n_sweeps == MOST_SWEEPS and self._compile():
                    self._start_exactly(chains, seeds[r], &states[0])
                else:
                    chains.burn_in(n_sweeps, seeds[r])
                chains.even_out()
                for d in range(n_draws):
                    for node in range(graph.n):
                        draws[r, d, self.hidden[node]] = <int8_t>chains.cell(d, node)[0]
                work += <double>n_sweeps * n_draws * graph.starts[graph.n]
                allow_interrupt(&work)

    cdef int _start_exactly(
        self, _Chains chains, uint64_t seed, uint8_t* states
    ) except -1 nogil:
        """Start the chains at draws from the compiled tree."""
        cdef int t, d
        self._sum_out(False)
        draw_states(&self.schedule, self.chances, seed, states)
        for t in range(self.n_hidden):
            for d in range(chains.n_draws):
                chains.cell(d, self.schedule.steps[t].node)[0] = states[t * DRAWS + d]
        return 0
