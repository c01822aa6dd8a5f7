"""The junction tree as a compiled list of elimination steps, and the steps themselves.

Step t sums out one node, which leaves a message on its separator: the later nodes that
it is joined to, directly or through earlier steps. A pass goes up the steps for log Z,
and back down them for the marginals.
"""

from libc.math cimport exp, fabs, fmax, ldexp, log, log1p, log2
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, malloc

from .elimination cimport Cost, Graph, choose_order
from .random cimport LaneRandom, seed_lanes
from .team cimport Team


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
        double factor[MAX_SEPARATOR]
        double bias, scale

    size_t half_size(const Child* child)
    void index_children(Clique* clique)
    void expand_potential(Clique* clique)
    void send_up(const Clique* clique, uint32_t begin, uint32_t end)
    void send_down(const Clique* clique, uint32_t split, uint32_t part, double* sums)
    void draw_node(
        const double* chance, const int32_t* separator, int size, const uint8_t* states,
        LaneRandom* random, uint8_t* out,
    )

cdef enum:
    SPLIT_SIZE = 14  # a table of this many bits takes long enough to share among threads
    # Going down, such a table is summed in up to this many slices. It does not depend
    # on the threads, so neither does the rounding.
    MAX_SLICES = 8
    N_SUMS = 32  # one for each of MAX_SEPARATOR members, and one for the node
    # Orders are followed this far past the width that fits, to report what is needed.
    SPARE_WIDTH = 8
    MAX_EXPONENT = 700  # exp overflows a double at 709.8


cdef struct Slices:
    # A clique's blocks, sliced by the values of some bits of the block's number.
    const Clique* clique
    int n
    uint32_t bits
    uint32_t values[MAX_SLICES]
    double sums[MAX_SLICES][N_SUMS]


cdef int compile_schedule(
    const Graph* graph, const int64_t* edge_of, double max_entries, Schedule* schedule
) noexcept nogil:
    """Choose an order, and compile it if its tables stay within ``max_entries``.

    Return -1 if memory runs out.
    """
    cdef size_t n = graph.n
    # The order, then two arrays of work space. A spare cell avoids malloc(0).
    cdef int32_t* order = <int32_t*>malloc((3 * n + 1) * sizeof(int32_t))
    cdef int status = 0
    schedule[0] = Schedule(n, 0, 0, 0, 0, NULL, NULL, NULL)
    if order == NULL:
        return -1
    cdef int max_width = <int>log2(max_entries + 1) + SPARE_WIDTH
    cdef Cost cost = choose_order(graph, max_width, order)
    schedule.entries = cost.entries
    schedule.width = cost.width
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
    cdef int at = 0
    cdef int k
    while at < size[0] and members[at] > member:
        at += 1
    if at == size[0] or members[at] != member:
        for k in range(size[0], at, -1):
            members[k] = members[k - 1]
        members[at] = member
        size[0] += 1


cdef inline void _find_separator(
    const Graph* graph, const int32_t* position, Schedule* schedule, int t
) noexcept nogil:
    """List step t's later neighbours, and what its children's separators pass on."""
    cdef Step* steps = schedule.steps
    cdef Step* step = &steps[t]
    cdef int32_t* members = schedule.members + step.start
    cdef int c = step.first_child
    cdef int64_t k
    while c >= 0:
        # A child's last member is step t itself.
        for k in range(steps[c].size - 1):
            _insert(members, &step.size, schedule.members[steps[c].start + k])
        c = steps[c].sibling
    for k in range(graph.starts[step.node], graph.starts[step.node + 1]):
        if position[graph.neighbours[k]] > t:
            _insert(members, &step.size, position[graph.neighbours[k]])


cdef void _link_steps(
    const Graph* graph, const int64_t* edge_of, int32_t* order, Schedule* schedule
) noexcept nogil:
    """Fill in the steps of an order, which is followed by two arrays of work space."""
    cdef int32_t* position = order + graph.n  # each node's step
    cdef int32_t* bit = position + graph.n    # each step's place in the current separator
    cdef int32_t* members
    cdef Step* steps = schedule.steps
    cdef Step* step
    cdef Step* parent
    cdef int t, c, n_children, later
    cdef int64_t k
    cdef int64_t start = 0
    cdef int64_t offset = 0
    cdef double alive = 0  # entries of the messages sent and not yet consumed
    for t in range(graph.n):
        position[order[t]] = t
        steps[t] = Step(
            node=order[t], size=0, first_child=-1, sibling=-1, mask=0, start=0, offset=0
        )
    for t in range(graph.n):
        step = &steps[t]
        step.start = start
        step.offset = offset
        members = schedule.members + start
        _find_separator(graph, position, schedule, t)

        # Members that are there only through fill-in keep the edge -1.
        for k in range(step.size):
            bit[members[k]] = k
            schedule.edges[start + k] = -1
        for k in range(graph.starts[step.node], graph.starts[step.node + 1]):
            later = position[graph.neighbours[k]]
            if later > t:
                schedule.edges[start + bit[later]] = edge_of[k]

        alive += ldexp(1, step.size)
        schedule.transient = max(schedule.transient, alive)
        n_children = 0
        c = step.first_child
        while c >= 0:
            for k in range(steps[c].size - 1):
                steps[c].mask |= 1u << bit[schedule.members[steps[c].start + k]]
            alive -= ldexp(1, steps[c].size)
            n_children += 1
            c = steps[c].sibling
        schedule.max_children = max(schedule.max_children, n_children)

        if step.size:
            parent = &steps[members[step.size - 1]]
            step.sibling = parent.first_child
            parent.first_child = t
        start += step.size
        offset += <int64_t>1 << step.size


cdef void free_schedule(Schedule* schedule) noexcept nogil:
    free(schedule.steps)
    free(schedule.members)
    free(schedule.edges)
    schedule.steps = NULL
    schedule.members = NULL
    schedule.edges = NULL


cdef bint _products_are_safe(const Pass* run, double* reach) noexcept nogil:
    """Whether no product can overflow or underflow; ``reach`` is zeroed work space.

    A message is scaled to start with 1, so its logs lie within the total absolute
    weight of the edges that leave its subtree.
    """
    cdef const Schedule* schedule = run.schedule
    cdef const Step* step
    cdef double* arriving = reach + schedule.n
    cdef int t, parent
    cdef int64_t k
    for t in range(schedule.n):
        step = &schedule.steps[t]
        for k in range(step.start, step.start + step.size):
            if schedule.edges[k] >= 0:
                reach[t] += fabs(run.weights[schedule.edges[k]])
                arriving[schedule.members[k]] += fabs(run.weights[schedule.edges[k]])
        if not reach[t] + fabs(run.biases[step.node]) < <double>MAX_EXPONENT:
            return False
        if step.size:
            # The edges that end at this node do not leave the parent's subtree.
            parent = schedule.members[step.start + step.size - 1]
            reach[parent] += reach[t] - arriving[t]
    return True


cdef int _out_of_memory() except -1 with gil:
    raise MemoryError


cdef int open_pass(Pass* run, bint maximise) except -1 nogil:
    """Prepare a pass and choose its arithmetic. Close it even if this fails."""
    cdef size_t n = run.schedule.n
    cdef double* reach = <double*>calloc(2 * n + 1, sizeof(double))
    run.tables = <double**>calloc(n + 1, sizeof(double*))
    run.children = malloc((run.schedule.max_children + 1) * sizeof(Child))
    run.log_z = 0
    if reach == NULL or run.tables == NULL or run.children == NULL:
        free(reach)
        return _out_of_memory()
    if maximise:
        run.mode = LOG_MAXIMA
    elif _products_are_safe(run, reach):
        run.mode = PRODUCTS
    else:
        run.mode = LOG_SUMS
    free(reach)
    return 0


cdef void close_pass(Pass* run) noexcept nogil:
    cdef int t
    if run.tables != NULL:
        for t in range(run.schedule.n):
            free(run.tables[t])
    free(run.tables)
    free(run.children)
    run.tables = NULL
    run.children = NULL


cdef void _gather(const Pass* run, int t, Clique* clique) noexcept nogil:
    """Point a clique at step t's tables and at its children's."""
    cdef const Step* steps = run.schedule.steps
    cdef int c = steps[t].first_child
    clique.size = steps[t].size
    clique.mode = run.mode
    clique.table = run.tables[t]
    clique.chance = run.chances + steps[t].offset
    clique.children = <Child*>run.children
    clique.n_children = 0
    while c >= 0:
        clique.children[clique.n_children].table = run.tables[c]
        clique.children[clique.n_children].mask = steps[c].mask
        clique.n_children += 1
        c = steps[c].sibling
    index_children(clique)


cdef inline void _set_potential(const Pass* run, int t, Clique* clique) noexcept nogil:
    """Give a clique its node's bias and edge weights, or their exponentials."""
    cdef const Step* step = &run.schedule.steps[t]
    cdef const int64_t* edges = run.schedule.edges + step.start
    cdef bint products = run.mode == PRODUCTS
    cdef double bias = run.biases[step.node]
    cdef int k
    for k in range(step.size):
        if edges[k] < 0:
            clique.factor[k] = 1 if products else 0
        elif products:
            clique.factor[k] = exp(run.weights[edges[k]])
        else:
            clique.factor[k] = run.weights[edges[k]]
    clique.bias = exp(bias) if products else bias
    expand_potential(clique)


cdef inline double _set_scale(Clique* clique) noexcept nogil:
    """Scale the message to start with 1 (0 in logs); return the log of what is removed."""
    cdef bint products = clique.mode == PRODUCTS
    # The node's odds (or log-odds) when its whole separator is off.
    cdef double odds = clique.bias
    cdef double message
    cdef int c
    for c in range(clique.n_children):
        message = clique.children[c].table[half_size(&clique.children[c])]
        odds = odds * message if products else odds + message
    if products:
        clique.scale = 1 / (1 + odds)
        return log1p(odds)
    clique.scale = -fmax(odds, 0)
    if clique.mode == LOG_SUMS:
        clique.scale -= log1p(exp(-fabs(odds)))
    return -clique.scale


cdef void _send_blocks_up(
    void* clique, ptrdiff_t first, ptrdiff_t last, int part
) noexcept nogil:
    send_up(<Clique*>clique, first, last)


cdef int step_up(Pass* run, int t, Team team) except -1 nogil:
    """Eliminate step t's node, and consume its children's messages."""
    cdef const Step* step = &run.schedule.steps[t]
    cdef uint32_t n_blocks = 1u << max(step.size - <int>LOW_BITS, 0)
    cdef Clique clique
    run.tables[t] = <double*>malloc(sizeof(double) << step.size)
    if run.tables[t] == NULL:
        return _out_of_memory()
    _gather(run, t, &clique)
    _set_potential(run, t, &clique)
    run.log_z += _set_scale(&clique)
    if step.size < SPLIT_SIZE:
        send_up(&clique, 0, n_blocks)
    else:
        team.share(_send_blocks_up, &clique, n_blocks, ldexp(ENTRY_WORK, step.size))
    cdef int c = step.first_child
    while c >= 0:
        free(run.tables[c])
        run.tables[c] = NULL
        c = run.schedule.steps[c].sibling
    return 0


cdef inline void _choose_slices(const Clique* clique, Slices* slices) noexcept nogil:
    """Slice a large clique on the highest bits that every child has.

    Slices that differ in such a bit write to different cells of each child.
    """
    slices.clique = clique
    slices.n = 1
    slices.bits = 0
    slices.values[0] = 0
    if clique.size < SPLIT_SIZE:
        return
    cdef int n_bits = clique.size - LOW_BITS
    cdef uint32_t shared = (1u << n_bits) - 1
    cdef uint32_t bit
    cdef int c, k, s
    for c in range(clique.n_children):
        shared &= clique.children[c].mask >> LOW_BITS
    for k in reversed(range(n_bits)):
        bit = 1u << k
        if shared & bit and slices.n < MAX_SLICES:
            for s in range(slices.n):
                slices.values[slices.n + s] = slices.values[s] | bit
            slices.bits |= bit
            slices.n *= 2


cdef void _send_slices_down(
    void* data, ptrdiff_t first, ptrdiff_t last, int part
) noexcept nogil:
    cdef Slices* slices = <Slices*>data
    cdef ptrdiff_t s
    for s in range(first, last):
        send_down(slices.clique, slices.bits, slices.values[s], slices.sums[s])


cdef int step_down(
    Pass* run, int t, double* nodes, double* edges, Team team
) except -1 nogil:
    """Write the marginals of step t's node and edges; run from the last step back."""
    cdef const Step* steps = run.schedule.steps
    cdef const int64_t* edge = run.schedule.edges + steps[t].start
    cdef int size = steps[t].size
    cdef int c = steps[t].first_child
    cdef Clique clique
    cdef Slices slices
    cdef int s, k
    if size == 0:
        run.tables[t][0] = 1  # a root's empty separator has one state
    while c >= 0:
        run.tables[c] = <double*>calloc(<size_t>1 << steps[c].size, sizeof(double))
        if run.tables[c] == NULL:
            return _out_of_memory()
        c = steps[c].sibling
    _gather(run, t, &clique)

    _choose_slices(&clique, &slices)
    cdef double* sums = slices.sums[0]
    if slices.n == 1:
        send_down(&clique, 0, 0, sums)
    else:
        team.share(_send_slices_down, &slices, slices.n, ldexp(ENTRY_WORK, size))
    for s in range(1, slices.n):
        for k in range(size + 1):
            sums[k] += slices.sums[s][k]

    # Rounding can carry a probability just past 1.
    nodes[steps[t].node] = min(sums[size], 1.0)
    for k in range(size):
        if edge[k] >= 0:
            edges[edge[k]] = min(sums[k], 1.0)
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
    for t in reversed(range(schedule.n)):
        step = &schedule.steps[t]
        draw_node(
            chances + step.offset, schedule.members + step.start, step.size, states,
            &random, states + <size_t>t * DRAWS,
        )
