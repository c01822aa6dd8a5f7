"""The junction tree as a compiled list of elimination steps, and the steps themselves.

Functions that allocate return -1 when memory runs out.
"""

from cython.parallel cimport prange
from libc.math cimport exp, fabs, fmax, ldexp, log, log1p, log2
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, malloc

from .elimination cimport Cost, Graph, choose_order
from .random cimport LaneRandom, seed_lanes


cdef extern from "clique.h" nogil:
    enum: LOW_BITS

    ctypedef struct Child:
        double* table
        uint32_t mask

    ctypedef struct Clique:
        int size, n_children, mode
        Child* children
        double* table
        double* chance
        double factor[31]
        double bias, scale

    size_t half_size(const Child*)
    void index_children(Clique*)
    void expand_potential(Clique*)
    void send_up(const Clique*, uint32_t, uint32_t)
    void send_down(const Clique*, uint32_t, uint32_t, double*)
    void draw_node(
        const double*, const int32_t*, int, const uint8_t*, LaneRandom*, uint8_t*
    )

cdef enum:
    SPLIT_SIZE = 14  # tables of this many bits are worked in parts, for the threads
    PARTS = 8


cdef int compile_schedule(
    const Graph* graph, const int64_t* edge_of, double max_entries, Schedule* schedule
) noexcept nogil:
    """Choose an order, and compile it if its tables stay within ``max_entries``."""
    cdef size_t n = graph.n
    cdef int32_t* order = <int32_t*>malloc((3 * n + 1) * sizeof(int32_t))
    cdef int status = 0
    schedule[0] = Schedule(n, 0, 0, 0, 0, NULL, NULL, NULL)
    if order == NULL:
        return -1
    cdef Cost cost = choose_order(graph, <int>log2(max_entries + 1) + 8, order)
    schedule.entries, schedule.width = cost.entries, cost.width
    if cost.entries < 0:
        status = -1
    elif cost.entries <= max_entries and cost.width <= MAX_SEPARATOR:
        schedule.steps = <Step*>malloc((n + 1) * sizeof(Step))
        schedule.members = <int32_t*>malloc((n * cost.width + 1) * sizeof(int32_t))
        schedule.edges = <int64_t*>malloc((n * cost.width + 1) * sizeof(int64_t))
        if schedule.steps and schedule.members and schedule.edges:
            _link_steps(graph, edge_of, order, schedule)
        else:
            status = -1
    free(order)
    return status


cdef inline void _insert(int32_t* members, int32_t* size, int32_t member) noexcept nogil:
    """Add a member to a descending list, unless it is there."""
    cdef int at = 0, k
    while at < size[0] and members[at] > member:
        at += 1
    if at == size[0] or members[at] != member:
        for k in range(size[0], at, -1):
            members[k] = members[k - 1]
        members[at] = member
        size[0] += 1


cdef void _link_steps(
    const Graph* graph, const int64_t* edge_of, int32_t* order, Schedule* schedule
) noexcept nogil:
    cdef int32_t* position = order + graph.n
    cdef int32_t* bit = position + graph.n
    cdef int32_t* members
    cdef Step* steps = schedule.steps
    cdef Step* step
    cdef int t, c, n_children
    cdef int64_t k, start = 0, offset = 0
    cdef double alive = 0
    for t in range(graph.n):
        position[order[t]] = t
        steps[t] = Step(order[t], 0, -1, -1, 0, 0, 0)
    for t in range(graph.n):
        step, members = &steps[t], schedule.members + start
        step.start, step.offset = start, offset
        c = step.first_child
        while c >= 0:
            for k in range(steps[c].size - 1):
                _insert(members, &step.size, schedule.members[steps[c].start + k])
            c = steps[c].sibling
        for k in range(graph.starts[step.node], graph.starts[step.node + 1]):
            if position[graph.neighbours[k]] > t:
                _insert(members, &step.size, position[graph.neighbours[k]])
        for k in range(step.size):
            bit[members[k]], schedule.edges[start + k] = k, -1
        for k in range(graph.starts[step.node], graph.starts[step.node + 1]):
            if position[graph.neighbours[k]] > t:
                schedule.edges[start + bit[position[graph.neighbours[k]]]] = edge_of[k]
        alive += ldexp(1, step.size)
        schedule.transient = max(schedule.transient, alive)
        c, n_children = step.first_child, 0
        while c >= 0:
            for k in range(steps[c].size - 1):
                steps[c].mask |= 1u << bit[schedule.members[steps[c].start + k]]
            alive -= ldexp(1, steps[c].size)
            c, n_children = steps[c].sibling, n_children + 1
        schedule.max_children = max(schedule.max_children, n_children)
        if step.size:
            step.sibling = steps[members[step.size - 1]].first_child
            steps[members[step.size - 1]].first_child = t
        start += step.size
        offset += <int64_t>1 << step.size


cdef void free_schedule(Schedule* schedule) noexcept nogil:
    free(schedule.steps)
    free(schedule.members)
    free(schedule.edges)
    schedule.steps, schedule.members, schedule.edges = NULL, NULL, NULL


cdef bint _products_are_safe(const Pass* run, double* reach) noexcept nogil:
    """Whether no product can overflow or underflow; ``reach`` is zeroed work space.

    A message is scaled to start with 1, so its logs lie within the total absolute
    weight of the edges that leave its subtree.
    """
    cdef const Schedule* schedule = run.schedule
    cdef const Step* step
    cdef double* arriving = reach + schedule.n
    cdef int t
    cdef int64_t k
    for t in range(schedule.n):
        step = &schedule.steps[t]
        for k in range(step.start, step.start + step.size):
            if schedule.edges[k] >= 0:
                reach[t] += fabs(run.weights[schedule.edges[k]])
                arriving[schedule.members[k]] += fabs(run.weights[schedule.edges[k]])
        if not reach[t] + fabs(run.biases[step.node]) < 700:
            return False
        if step.size:
            reach[schedule.members[step.start + step.size - 1]] += reach[t] - arriving[t]
    return True


cdef int open_pass(Pass* run, bint maximise) noexcept nogil:
    """Prepare a pass whose schedule, parameters, chances and threads are set."""
    cdef size_t n = run.schedule.n
    cdef double* reach = <double*>calloc(2 * n + 1, sizeof(double))
    run.tables = <double**>calloc(n + 1, sizeof(double*))
    run.children = malloc((run.schedule.max_children + 1) * sizeof(Child))
    run.log_z, run.mode = 0, LOG_MAXIMA
    cdef bint ready = reach != NULL and run.tables != NULL and run.children != NULL
    if ready and not maximise:
        run.mode = PRODUCTS if _products_are_safe(run, reach) else LOG_SUMS
    free(reach)
    return 0 if ready else -1


cdef void close_pass(Pass* run) noexcept nogil:
    cdef int t
    for t in range(run.schedule.n if run.tables != NULL else 0):
        free(run.tables[t])
    free(run.tables)
    free(run.children)
    run.tables, run.children = NULL, NULL


cdef void _gather(const Pass* run, int t, Clique* clique) noexcept nogil:
    cdef const Step* steps = run.schedule.steps
    cdef int c = steps[t].first_child
    clique.size, clique.mode, clique.n_children = steps[t].size, run.mode, 0
    clique.table, clique.chance = run.tables[t], run.chances + steps[t].offset
    clique.children = <Child*>run.children
    while c >= 0:
        clique.children[clique.n_children].table = run.tables[c]
        clique.children[clique.n_children].mask = steps[c].mask
        clique.n_children += 1
        c = steps[c].sibling
    index_children(clique)


cdef int step_up(Pass* run, int t) noexcept nogil:
    """Eliminate step t's node, and consume its children's messages."""
    cdef const Step* step = &run.schedule.steps[t]
    cdef const int64_t* edges = run.schedule.edges + step.start
    cdef bint products = run.mode == PRODUCTS
    cdef Clique clique
    cdef int k, c, part
    cdef uint32_t n_blocks = 1u << max(step.size - <int>LOW_BITS, 0)
    cdef double first, message
    run.tables[t] = <double*>malloc(sizeof(double) << step.size)
    if run.tables[t] == NULL:
        return -1
    _gather(run, t, &clique)
    for k in range(step.size):
        clique.factor[k] = products
        if edges[k] >= 0:
            clique.factor[k] = run.weights[edges[k]]
            if products:
                clique.factor[k] = exp(clique.factor[k])
    clique.bias = exp(run.biases[step.node]) if products else run.biases[step.node]
    expand_potential(&clique)

    first = clique.bias
    for c in range(clique.n_children):
        message = clique.children[c].table[half_size(&clique.children[c])]
        first = first * message if products else first + message
    if products:
        clique.scale = 1 / (1 + first)
        run.log_z += log1p(first)
    else:
        clique.scale = -fmax(first, 0)
        if run.mode == LOG_SUMS:
            clique.scale -= log1p(exp(-fabs(first)))
        run.log_z -= clique.scale

    if step.size < SPLIT_SIZE or run.n_threads == 1:
        send_up(&clique, 0, n_blocks)
    else:
        for part in prange(PARTS, num_threads=run.n_threads):
            send_up(&clique, part * (n_blocks // PARTS), (part + 1) * (n_blocks // PARTS))
    c = step.first_child
    while c >= 0:
        free(run.tables[c])
        run.tables[c] = NULL
        c = run.schedule.steps[c].sibling
    return 0


cdef int step_down(Pass* run, int t, double* nodes, double* edges) noexcept nogil:
    """Write the marginals of step t's node and edges; run from the last step back."""
    cdef const Step* steps = run.schedule.steps
    cdef const int64_t* edge = run.schedule.edges + steps[t].start
    cdef Clique clique
    cdef double sums[8][32]
    cdef uint32_t parts[8]
    cdef uint32_t shared = 0, split = 0, bit
    cdef int size = steps[t].size, c = steps[t].first_child, n_parts = 1, part, k
    if size == 0:
        run.tables[t][0] = 1
    elif size >= SPLIT_SIZE:
        shared = (1u << (size - LOW_BITS)) - 1
    while c >= 0:
        run.tables[c] = <double*>calloc(<size_t>1 << steps[c].size, sizeof(double))
        if run.tables[c] == NULL:
            return -1
        shared &= steps[c].mask >> LOW_BITS
        c = steps[c].sibling
    _gather(run, t, &clique)

    # Parts that differ in a bit which every child has write to different cells.
    parts[0] = 0
    for k in range(size - LOW_BITS - 1, -1, -1):
        bit = 1u << k
        if shared & bit and n_parts < PARTS:
            for part in range(n_parts):
                parts[n_parts + part] = parts[part] | bit
            split, n_parts = split | bit, 2 * n_parts
    if n_parts == 1:
        send_down(&clique, 0, 0, sums[0])
    else:
        for part in prange(n_parts, num_threads=run.n_threads):
            send_down(&clique, split, parts[part], sums[part])
    for part in range(1, n_parts):
        for k in range(size + 1):
            sums[0][k] += sums[part][k]
    nodes[steps[t].node] = min(sums[0][size], 1.0)
    for k in range(size):
        if edge[k] >= 0:
            edges[edge[k]] = min(sums[0][k], 1.0)
    free(run.tables[t])
    run.tables[t] = NULL
    return 0


cdef void draw_states(
    const Schedule* schedule, const double* chances, uint64_t seed, uint8_t* states
) noexcept nogil:
    """Draw DRAWS samples into ``states[step][sample]``."""
    cdef LaneRandom random
    cdef const Step* step
    cdef int t
    seed_lanes(&random, seed)
    for t in range(schedule.n - 1, -1, -1):
        step = &schedule.steps[t]
        draw_node(
            chances + step.offset, schedule.members + step.start, step.size, states,
            &random, states + <size_t>t * DRAWS,
        )
