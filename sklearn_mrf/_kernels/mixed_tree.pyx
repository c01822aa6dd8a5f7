"""The junction tree for any numbers of levels, with tables in mixed radix.

Step t sums out one node, which leaves a message on its separator. Only the messages are
stored. A clique's table, which is larger by the node's levels, is formed a block at a
time whenever it is needed.
"""

from libc.math cimport INFINITY, log, log2
from libc.stdint cimport int32_t, int64_t, uint64_t

from .arena cimport (
    Arena, Mark, close_arena, give_back, open_arena, take, take_doubles, take_int32,
    take_int64,
)
from .elimination cimport Cost, Graph, choose_weighted_order
from .logs cimport largest_log
from .signals cimport allow_interrupt


cdef extern from "blocks.h" nogil:
    double sum_of(const double* values, int n)
    void multiply_row(
        double* row, const double* source, double common, const double* table,
        const int64_t* offsets, Py_ssize_t n,
    )
    double add_up_row(double* row, const double* ratios, double* sums, Py_ssize_t n)
    double scale_to_peak(double* values, Py_ssize_t n, double* least)
    void exponentials(double* values, Py_ssize_t n)

cdef enum:
    MAX_WIDTH = 62  # the orders' costs are exact up to here
    BLOCK_CELLS = 1024  # a few such blocks stay in the first-level cache
    CELL_WORK = 10  # multiply-adds, roughly, for a cell of a clique
    STEP_WORK = 500
    DRAWS_A_BATCH = 512

# A product that may fall below this could underflow, so the pass is redone in logs.
cdef double LEAST_PRODUCT = 1e-280

include "mixed_tree_plan.pxi"
include "mixed_tree_clique.pxi"


cdef double exponentiate(double* values, Py_ssize_t n) noexcept nogil:
    """Turn log weights into chances, in place, and return the log of their total."""
    cdef double peak = largest_log(values, n)
    cdef double total, scale
    cdef Py_ssize_t k
    if peak == -INFINITY:
        for k in range(n):
            values[k] = 0
        return peak
    for k in range(n):
        values[k] -= peak
    exponentials(values, n)
    total = sum_of(values, n)
    scale = 1 / total
    for k in range(n):
        values[k] *= scale
    return peak + log(total)


cdef double _normalise(Pass* run, int t) noexcept nogil:
    """Scale a message to a peak of 1, and return the log of what was taken out."""
    cdef const Step* step = &run.tree.steps[t]
    cdef double* message = run.messages + step.offset
    cdef int64_t k
    if run.algebra == PRODUCTS:
        run.peaks[t] = scale_to_peak(message, step.entries, &run.least[t])
        return log(run.peaks[t])
    run.peaks[t] = largest_log(message, step.entries)
    for k in range(step.entries):
        message[k] -= run.peaks[t]
    return run.peaks[t]


cdef int _count_block(Pass* run, const Clique* clique) except -1 nogil:
    run.work += CELL_WORK * clique.n_levels * clique.n_columns + STEP_WORK
    return allow_interrupt(&run.work)


cdef bint _send_all(Pass* run) except -1 nogil:
    """Send every message up; return False if products could underflow."""
    cdef Mark mark = run.arena.mark
    cdef const Step* step
    cdef Clique clique
    cdef int64_t block
    cdef int t
    run.log_z = 0
    for t in range(run.model.graph.n):
        step = &run.tree.steps[t]
        _list_factors(run, t, NULL, &clique)
        if run.algebra == PRODUCTS and clique.least < LEAST_PRODUCT:
            give_back(run.arena, mark)
            return False
        _open_blocks(run.arena, &clique, step.size)
        for block in range(step.entries // clique.n_columns):
            _fill_block(&clique)
            _sum_out(
                &clique, run.algebra, run.messages + step.offset + block * clique.n_columns
            )
            _next_block(&clique)
            _count_block(run, &clique)
        give_back(run.arena, mark)
        run.log_z += clique.log_scale + _normalise(run, t)
        if run.log_z == -INFINITY:
            break
    return True


cdef int pass_up(
    const Discrete* model, const Tree* tree, bint maximise, Arena* arena, Pass* run
) except -1 nogil:
    """Find the messages and log Z, or with ``maximise`` the mode's log potential."""
    cdef int n = model.graph.n
    run.model = model
    run.tree = tree
    run.arena = arena
    run.work = 0
    run.messages = take_doubles(arena, tree.steps[n - 1].offset + 1 if n else 0)
    run.peaks = take_doubles(arena, n)
    run.least = take_doubles(arena, n)
    run.algebra = MAXIMA if maximise else PRODUCTS
    if not _send_all(run):
        run.algebra = LOGS
        _send_all(run)
    return 0


cdef void _leave_ratios(Pass* run, int t, const double* marginal) noexcept nogil:
    """Replace a message by its separator's marginal over the unscaled message.

    A clique's table times these ratios is the clique's marginal.
    """
    cdef const Step* step = &run.tree.steps[t]
    cdef double* message = run.messages + step.offset
    cdef double peak = run.peaks[t]
    cdef int64_t k
    if run.algebra == PRODUCTS:
        for k in range(step.entries):
            message[k] = marginal[k] / (message[k] * peak) if marginal[k] > 0 else 0
    else:
        for k in range(step.entries):
            message[k] = log(marginal[k]) - message[k] - peak if marginal[k] > 0 else -INFINITY


cdef int pass_down(Pass* run, Chances* chances) except -1 nogil:
    """Add up the marginals of the nodes and edges. This uses up the messages."""
    cdef Mark mark = run.arena.mark
    cdef const Step* steps = run.tree.steps
    cdef const Factor* factor
    cdef Clique clique
    cdef double* fixed_sums
    cdef double certain = 1
    cdef int64_t block
    cdef int t, f, level, child
    for t in range(run.model.graph.n - 1, -1, -1):
        if steps[t].size == 0:
            _leave_ratios(run, t, &certain)
        _list_factors(run, t, chances, &clique)
        _open_blocks(run.arena, &clique, steps[t].size)
        fixed_sums = take_doubles(run.arena, clique.n_levels * clique.n_columns)
        for block in range(steps[t].entries // clique.n_columns):
            _fill_block(&clique)
            _share_block(
                &clique, run.messages + steps[t].offset + block * clique.n_columns, fixed_sums
            )
            _next_block(&clique)
            _count_block(run, &clique)
        for f in range(clique.n_factors):
            factor = &clique.factors[f]
            if factor.offsets and not factor.moves:
                for level in range(clique.n_levels):
                    _scatter(&clique, factor, level, fixed_sums + level * clique.n_columns)
        factor = clique.factors
        child = steps[t].first_child
        while child >= 0:
            _leave_ratios(run, child, factor.sums)
            factor += 1
            child = steps[child].sibling
        give_back(run.arena, mark)
    return 0


cdef int _choose_level(
    const Pass* run, const Step* step, const Clique* clique, const int32_t* state,
    double* weights, uint64_t* random,
) noexcept nogil:
    """Draw a node given its separator, or among maxima take its best level."""
    cdef const Factor* factor
    cdef const double* table
    cdef int64_t[MAX_WIDTH] digits
    cdef int level, f, k
    cdef int best = 0
    for k in range(step.size):
        digits[k] = state[run.tree.steps[step.members[k]].node]
    for level in range(clique.n_levels):
        weights[level] = 0 if clique.in_logs else 1
    for f in range(clique.n_factors):
        factor = &clique.factors[f]
        table = factor.table
        for k in range(step.size):
            table += digits[k] * factor.strides[k]
        for level in range(clique.n_levels):
            weights[level] = _times(
                clique.in_logs, weights[level], table[level * factor.own_stride]
            )
    if run.algebra == MAXIMA:
        for level in range(clique.n_levels):
            if weights[level] > weights[best]:
                best = level
        return best
    if run.algebra == LOGS:
        exponentiate(weights, clique.n_levels)
    return draw_level(weights, clique.n_levels, random)


cdef int draw_states(
    Pass* run, Py_ssize_t n_draws, uint64_t* random, int32_t* states
) except -1 nogil:
    """Fill ``states``, a row a draw, from the messages that `pass_up` left."""
    cdef Mark mark = run.arena.mark
    cdef Py_ssize_t n = run.model.graph.n
    cdef const Step* step
    cdef Clique clique
    cdef double* weights
    cdef Py_ssize_t first = 0
    cdef Py_ssize_t last, draw
    cdef int t
    while first < n_draws:
        last = min(first + DRAWS_A_BATCH, n_draws)
        for t in range(n - 1, -1, -1):
            step = &run.tree.steps[t]
            _list_factors(run, t, NULL, &clique)
            weights = take_doubles(run.arena, clique.n_levels)
            for draw in range(first, last):
                states[draw * n + step.node] = _choose_level(
                    run, step, &clique, states + draw * n, weights, random
                )
            give_back(run.arena, mark)
            run.work += STEP_WORK + (
                <double>CELL_WORK * (last - first) * clique.n_factors * clique.n_levels
            )
            allow_interrupt(&run.work)
        first = last
    return 0


cdef class MixedTree:
    """The steps for a graph in CSR form, if its cliques have at most ``max_cells``."""

    cdef Arena arena
    cdef Tree tree
    cdef Discrete shape  # a model without potentials
    cdef object arrays   # keeps what `shape` points to alive

    def __cinit__(
        self,
        const int64_t[::1] starts,
        const int32_t[::1] neighbours,
        const int64_t[::1] edge_of,
        const int64_t[::1] levels,
        double max_cells,
    ):
        open_arena(&self.arena)
        self.arrays = starts, neighbours, edge_of, levels
        self.shape.graph = Graph(levels.shape[0], &starts[0], NULL)
        if levels.shape[0]:
            self.shape.levels = &levels[0]
        if neighbours.shape[0]:
            self.shape.graph.neighbours = &neighbours[0]
            self.shape.edge_of = &edge_of[0]
        with nogil:
            plan_tree(&self.shape, max_cells, &self.arena, &self.tree)

    def __dealloc__(self):
        close_arena(&self.arena)

    @property
    def compiled(self):
        """Whether the tree was small enough to be run."""
        return self.tree.steps != NULL

    @property
    def width(self):
        """The number of nodes in the largest separator."""
        return self.tree.width

    @property
    def cells(self):
        """The number of cells in all the cliques, to which a pass's time is proportional."""
        return self.tree.cells

    @property
    def n_bytes(self):
        """The peak memory of a pass over a compiled tree."""
        return sizeof(double) * self.tree.entries

    def run(
        self,
        const double[::1] own,
        const int64_t[::1] own_starts,
        const double[::1] tables,
        const int64_t[::1] table_starts,
        *,
        bint maximise=False,
        int32_t[:, ::1] states=None,
        uint64_t seed=0,
        double[::1] nodes=None,
        double[::1] pairs=None,
        const int64_t[::1] pair_starts=None,
    ):
        """Return log Z, or the mode's log potential; -inf if no state is allowed.

        ``states`` is filled with draws, or with the mode. The marginals are added to
        ``nodes``, and to ``pairs`` where ``pair_starts`` puts each edge's table.
        """
        if not self.compiled:
            raise ValueError("This junction tree was too large to compile.")
        if self.shape.graph.n == 0:
            return 0.0
        cdef Discrete model = self.shape
        cdef Chances chances = Chances(NULL, NULL, NULL)
        cdef Py_ssize_t n_draws = 0 if states is None else states.shape[0]
        model.own = &own[0]
        model.own_starts = &own_starts[0]
        if table_starts.shape[0]:
            model.tables = &tables[0]
            model.table_starts = &table_starts[0]
        if nodes is not None:
            chances.nodes = &nodes[0]
            if table_starts.shape[0]:
                chances.pairs = &pairs[0]
                chances.pair_starts = &pair_starts[0]
        cdef Pass run
        cdef Arena arena
        open_arena(&arena)
        try:
            with nogil:
                pass_up(&model, &self.tree, maximise, &arena, &run)
                if n_draws and run.log_z > -INFINITY:
                    draw_states(&run, n_draws, &seed, &states[0, 0])
                if chances.nodes and run.log_z > -INFINITY:
                    pass_down(&run, &chances)
        finally:
            close_arena(&arena)
        return run.log_z
