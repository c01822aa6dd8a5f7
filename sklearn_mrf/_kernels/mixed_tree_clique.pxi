# One clique of a mixed junction tree: its factors, and their product a block at a time.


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
