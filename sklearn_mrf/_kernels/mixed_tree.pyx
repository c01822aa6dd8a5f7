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


cdef struct Factor:
    # A node's own potential, an edge's table or a child's message, within a clique.
    const double* table
    double* sums       # going down, its marginal is added here
    int64_t own_stride
    int64_t* strides   # one for each member of the separator; 0 if it does not matter
    int64_t base       # where the current block begins
    int64_t* offsets   # from there to each column of a block; NULL if all are 0
    bint moves         # whether it differs between blocks


cdef struct Clique:
    # The separator's fast digits are a block's columns, and the node's levels its rows.
    int n_levels, n_slow, n_factors
    int64_t n_columns
    bint in_logs
    int64_t radix[MAX_WIDTH]
    int64_t digits[MAX_WIDTH]
    Factor* factors
    double* fixed  # the product of the factors that are the same in every block
    double* block
    double log_scale  # taken out of the potentials
    double least      # a lower bound on any positive product


cdef int plan_tree(
    const Discrete* model, double max_cells, Arena* arena, Tree* tree
) except -1 nogil:
    """Choose an order, and list its steps if their cliques stay within ``max_cells``."""
    cdef int n = model.graph.n
    cdef int32_t* order = take_int32(arena, n)
    cdef int max_width = min(<int>log2(max_cells + 1) + 1, <int>MAX_WIDTH)
    cdef Cost cost = choose_weighted_order(
        &model.graph, model.levels, max_width, max_cells, order
    )
    cdef int t
    if cost.entries < 0:
        with gil:
            raise MemoryError
    tree[0] = Tree(cost.width, cost.entries, 0, NULL, NULL)
    if cost.entries > max_cells or cost.width > MAX_WIDTH:
        return 0
    tree.steps = <Step*>take(arena, n, sizeof(Step))
    tree.position = take_int32(arena, n)
    for t in range(n):
        tree.position[order[t]] = t
        tree.steps[t].node = order[t]
        tree.steps[t].first_child = -1
    _link_steps(model, tree, take_int32(arena, <size_t>n * cost.width))
    return 0


cdef inline void _add_member(Step* step, int32_t member) noexcept nogil:
    cdef int at = 0
    cdef int k
    while at < step.size and step.members[at] < member:
        at += 1
    if at == step.size or step.members[at] != member:
        for k in range(step.size, at, -1):
            step.members[k] = step.members[k - 1]
        step.members[at] = member
        step.size += 1


cdef void _link_steps(const Discrete* model, Tree* tree, int32_t* members) noexcept nogil:
    """Find each separator: the node's later neighbours, and what its children pass on."""
    cdef const Graph* graph = &model.graph
    cdef Step* steps = tree.steps
    cdef Step* step
    cdef int64_t k, received
    cdef int64_t offset = 0
    cdef int64_t most_received = 0
    cdef int t, child
    for t in range(graph.n):
        step = &steps[t]
        step.members = members
        received = 0
        child = step.first_child
        while child >= 0:
            for k in range(1, steps[child].size):
                _add_member(step, steps[child].members[k])
            received += steps[child].entries
            child = steps[child].sibling
        for k in range(graph.starts[step.node], graph.starts[step.node + 1]):
            if tree.position[graph.neighbours[k]] > t:
                _add_member(step, tree.position[graph.neighbours[k]])
        step.offset = offset
        step.entries = 1
        for k in range(step.size):
            step.entries *= model.levels[steps[step.members[k]].node]
        if step.size:
            step.sibling = steps[step.members[0]].first_child
            steps[step.members[0]].first_child = t
        offset += step.entries
        members += step.size
        most_received = max(most_received, received)
    tree.entries = offset + most_received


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


cdef const double* _scaled(
    Pass* run, Clique* clique, const double* logs, int64_t n
) except NULL nogil:
    """Return log potentials in the pass's algebra, scaled so that the largest is 1."""
    cdef double* table = take_doubles(run.arena, n)
    cdef double peak = largest_log(logs, n)
    cdef double least = 1
    cdef int64_t k
    if peak == -INFINITY:
        peak = 0
    clique.log_scale += peak
    for k in range(n):
        table[k] = logs[k] - peak
    if not clique.in_logs:
        exponentials(table, n)
        for k in range(n):
            if logs[k] > -INFINITY:
                least = min(least, table[k])
        clique.least *= least
    return table


cdef inline int _place(const Step* step, int32_t member) noexcept nogil:
    cdef int at = 0
    while step.members[at] != member:
        at += 1
    return at


cdef int _list_factors(Pass* run, int t, Chances* chances, Clique* clique) except -1 nogil:
    """List a step's factors: its children's messages, then its edges, then its own."""
    cdef const Discrete* model = run.model
    cdef const Step* steps = run.tree.steps
    cdef const Step* step = &steps[t]
    cdef int node = step.node
    cdef int n_levels = model.levels[node]
    cdef int n_children = 0
    cdef int child = step.first_child
    cdef int other, at
    cdef int64_t k, edge, stride
    while child >= 0:
        n_children += 1
        child = steps[child].sibling
    cdef size_t most = n_children + step.size + 1
    cdef int64_t* strides = take_int64(run.arena, most * step.size)
    cdef Factor* factor = <Factor*>take(run.arena, most, sizeof(Factor))
    for k in range(<int64_t>most):
        factor[k].strides = strides + k * step.size
    for k in range(step.size):
        clique.radix[k] = model.levels[steps[step.members[k]].node]
    clique.factors = factor
    clique.n_levels = n_levels
    clique.in_logs = run.algebra != PRODUCTS
    clique.log_scale = 0
    clique.least = 1

    child = step.first_child
    while child >= 0:
        factor.table = run.messages + steps[child].offset
        if chances:
            factor.sums = take_doubles(run.arena, steps[child].entries)
        stride = 1
        for k in range(steps[child].size - 1, 0, -1):
            at = _place(step, steps[child].members[k])
            factor.strides[at] = stride
            stride *= clique.radix[at]
        factor.own_stride = stride
        clique.least *= run.least[child]
        child = steps[child].sibling
        factor += 1

    for k in range(model.graph.starts[node], model.graph.starts[node + 1]):
        other = model.graph.neighbours[k]
        if run.tree.position[other] < t:
            continue
        edge = model.edge_of[k]
        at = _place(step, run.tree.position[other])
        factor.table = _scaled(
            run, clique, model.tables + model.table_starts[edge], n_levels * clique.radix[at]
        )
        if chances:
            factor.sums = chances.pairs + chances.pair_starts[edge]
        # The lower node has the table's rows.
        factor.own_stride = clique.radix[at] if node < other else 1
        factor.strides[at] = 1 if node < other else n_levels
        factor += 1

    factor.table = _scaled(run, clique, model.own + model.own_starts[node], n_levels)
    if chances:
        factor.sums = chances.nodes + model.own_starts[node]
    factor.own_stride = 1
    clique.n_factors = factor + 1 - clique.factors
    return 0


cdef inline double _times(bint in_logs, double a, double b) noexcept nogil:
    return a + b if in_logs else a * b


cdef inline void _gather(
    const Clique* clique, const Factor* factor, int level, double* row
) noexcept nogil:
    """Multiply a block's row by a factor."""
    cdef const double* table = factor.table + factor.base + level * factor.own_stride
    cdef const int64_t* offsets = factor.offsets
    cdef int64_t column
    if clique.in_logs:
        for column in range(clique.n_columns):
            row[column] += table[offsets[column]]
    else:
        for column in range(clique.n_columns):
            row[column] *= table[offsets[column]]


cdef inline void _scatter(
    const Clique* clique, const Factor* factor, int level, const double* row
) noexcept nogil:
    """Add a block's row to a factor's marginal."""
    cdef double* sums = factor.sums + factor.base + level * factor.own_stride
    cdef const int64_t* offsets = factor.offsets
    cdef int64_t column
    for column in range(clique.n_columns):
        sums[offsets[column]] += row[column]


cdef int _index_columns(Arena* arena, Clique* clique, int size, Factor* factor) except -1 nogil:
    """Find whether a factor differs between blocks, and where it keeps each column."""
    cdef bint varies = False
    cdef int64_t filled = 1
    cdef int64_t column
    cdef int k
    for k in range(size):
        if factor.strides[k] and k < clique.n_slow:
            factor.moves = True
        elif factor.strides[k]:
            varies = True
    if varies:
        factor.offsets = take_int64(arena, clique.n_columns)
        for k in range(size - 1, clique.n_slow - 1, -1):
            for column in range(filled, filled * clique.radix[k]):
                factor.offsets[column] = factor.offsets[column - filled] + factor.strides[k]
            filled *= clique.radix[k]
    return 0


cdef int _open_blocks(Arena* arena, Clique* clique, int size) except -1 nogil:
    """Split the separator into slow and fast digits, and stand at the first block."""
    cdef int64_t n_cells = clique.n_levels
    cdef int64_t k
    cdef int f, level
    cdef Factor* factor
    clique.n_slow = size
    while clique.n_slow and (
        clique.n_slow == size or n_cells * clique.radix[clique.n_slow - 1] <= BLOCK_CELLS
    ):
        clique.n_slow -= 1
        n_cells *= clique.radix[clique.n_slow]
    clique.n_columns = n_cells // clique.n_levels
    for k in range(clique.n_slow):
        clique.digits[k] = 0
    clique.fixed = take_doubles(arena, 2 * n_cells)
    clique.block = clique.fixed + n_cells
    if not clique.in_logs:
        for k in range(n_cells):
            clique.fixed[k] = 1
    for f in range(clique.n_factors):
        factor = &clique.factors[f]
        _index_columns(arena, clique, size, factor)
        if factor.offsets and not factor.moves:
            for level in range(clique.n_levels):
                _gather(clique, factor, level, clique.fixed + level * clique.n_columns)
    return 0


cdef void _next_block(Clique* clique) noexcept nogil:
    """Add one to the slow digits, with carries."""
    cdef int k, f
    cdef int64_t change
    for k in range(clique.n_slow - 1, -1, -1):
        change = 1 if clique.digits[k] + 1 < clique.radix[k] else -clique.digits[k]
        clique.digits[k] += change
        for f in range(clique.n_factors):
            clique.factors[f].base += change * clique.factors[f].strides[k]
        if change == 1:
            return


cdef void _fill_block(Clique* clique) noexcept nogil:
    """Multiply all the factors over the current block."""
    cdef int64_t n_columns = clique.n_columns
    cdef bint in_logs = clique.in_logs
    cdef const Factor* factor
    cdef const double* fixed
    cdef const double* table
    cdef bint taken
    cdef double* row
    cdef double common
    cdef int64_t column
    cdef int level, f
    for level in range(clique.n_levels):
        common = 0 if in_logs else 1
        for f in range(clique.n_factors):
            factor = &clique.factors[f]
            if not factor.offsets:
                common = _times(
                    in_logs, common, factor.table[factor.base + level * factor.own_stride]
                )
        row = clique.block + level * n_columns
        fixed = clique.fixed + level * n_columns
        factor = clique.factors
        # The first factor is usually a large message, so it is taken in the same loop.
        taken = not in_logs and factor.offsets != NULL and factor.moves
        if in_logs:
            for column in range(n_columns):
                row[column] = common + fixed[column]
        else:
            table = factor.table + factor.base + level * factor.own_stride
            multiply_row(row, fixed, common, table if taken else NULL, factor.offsets, n_columns)
        for f in range(taken, clique.n_factors):
            factor = &clique.factors[f]
            if factor.offsets and factor.moves:
                _gather(clique, factor, level, row)


cdef void _sum_out(Clique* clique, Algebra algebra, double* message) noexcept nogil:
    """Reduce each column of the block to an entry of the message."""
    cdef int64_t n_columns = clique.n_columns
    cdef double* row
    cdef double total
    cdef int64_t column
    cdef int level
    for column in range(n_columns):
        message[column] = clique.block[column]
    for level in range(1, clique.n_levels):
        row = clique.block + level * n_columns
        if algebra == PRODUCTS:
            for column in range(n_columns):
                message[column] += row[column]
        else:
            for column in range(n_columns):
                message[column] = max(message[column], row[column])
    if algebra == LOGS:
        for level in range(clique.n_levels):
            row = clique.block + level * n_columns
            for column in range(n_columns):
                if message[column] > -INFINITY:
                    row[column] -= message[column]
        exponentials(clique.block, clique.n_levels * n_columns)
        for column in range(n_columns):
            total = 0
            for level in range(clique.n_levels):
                total += clique.block[level * n_columns + column]
            message[column] += log(total)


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


cdef void _share_block(Clique* clique, const double* ratios, double* fixed_sums) noexcept nogil:
    """Turn the block into chances, and add them to every factor's marginal."""
    cdef int64_t n_columns = clique.n_columns
    cdef const Factor* factor
    cdef double* row
    cdef double* sums
    cdef double total
    cdef int64_t column
    cdef int level, f
    for level in range(clique.n_levels):
        row = clique.block + level * n_columns
        sums = fixed_sums + level * n_columns
        if clique.in_logs:
            for column in range(n_columns):
                row[column] += ratios[column]
            exponentials(row, n_columns)
            total = add_up_row(row, NULL, sums, n_columns)
        else:
            total = add_up_row(row, ratios, sums, n_columns)
        for f in range(clique.n_factors):
            factor = &clique.factors[f]
            if not factor.offsets:
                factor.sums[factor.base + level * factor.own_stride] += total
            elif factor.moves:
                _scatter(clique, factor, level, row)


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
