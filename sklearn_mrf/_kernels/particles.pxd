"""Sequential Monte Carlo for the few discrete gaps of one row, past their tree's limit.

Particles start as draws from a product q of rough marginals, and move to the model p
through the mixtures q^(1 - beta) p^beta. Each rise in beta weighs them, and they are then
resampled and swept once. The mean weights multiply to an estimate of Z.

Where Gibbs chains stick in separate modes, their marginals say nothing of the modes'
masses. Then q is uniform instead, and each rise is followed by several sweeps.
"""

from libc.math cimport INFINITY, log, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from .arena cimport Arena, take, take_doubles, take_int32
from .elimination cimport Graph
from .mixed_tree cimport Chances, Discrete, draw_level, exponentiate
from .random cimport LANES, next_below, next_uniform
from .signals cimport allow_interrupt


cdef extern from "particles.h" nogil:
    enum: LEVEL_LANES

    ctypedef struct Update:
        int n_levels, padded, degree
        const int32_t* neighbours
        float** rows
        const float* base
        float beta
        float* weights

    void update_particles(
        const Update* update, int node, int32_t* states, Py_ssize_t n_nodes,
        Py_ssize_t n_particles, uint64_t* random, double* sums,
    )
    void add_picked_rows(
        double* fields, Py_ssize_t n_rows, Py_ssize_t width, const double* table,
        const double* draws, Py_ssize_t stride,
    )

cdef enum:
    # A forbidden pair costs this instead, so that particles can find their way out.
    FORBIDDEN_COST = 1000000
    MAX_PILOTS = 128  # the particles that find q
    PILOT_SWEEPS = 3  # before they count, and as many again while they do
    STICKY_DEVIATIONS = 3
    STICKY_SWEEPS = 6
    KEPT_PERCENT = 90  # each rise in beta keeps this share of the particles effective
    RISE_PERCENT = 70  # what is left of a rise that was too large
    MAX_RISES = 1000
    FINAL_SWEEPS = 2
    LEVEL_WORK = 20


cdef struct Swarm:
    const Discrete* model
    Py_ssize_t size
    int32_t* states  # a row a particle
    float** rows     # as in `Update`, for all arcs
    double* start    # log q, in the layout of `own`
    float* space     # for one node's base and weights
    uint64_t* random
    double work


cdef inline int64_t _padded(int64_t n_levels) noexcept nogil:
    return (n_levels + LEVEL_LANES - 1) // LEVEL_LANES * LEVEL_LANES


cdef inline double _pair_term(
    const Discrete* model, int node, int64_t arc, int64_t near, int64_t far
) noexcept nogil:
    """Return an edge's log potential at a level of a node and one of its neighbour."""
    cdef int other = model.graph.neighbours[arc]
    cdef const double* table = model.tables + model.table_starts[model.edge_of[arc]]
    cdef double term
    if node < other:
        term = table[near * model.levels[other] + far]
    else:
        term = table[far * model.levels[node] + near]
    return term if term > -INFINITY else -<double>FORBIDDEN_COST


cdef inline int _open_swarm(Swarm* swarm, Arena* arena) except -1 nogil:
    cdef const Discrete* model = swarm.model
    cdef const Graph* graph = &model.graph
    cdef int64_t arc, near, far, padded, n_far
    cdef int64_t widest = 0
    cdef int node
    swarm.start = take_doubles(arena, model.own_starts[graph.n])
    for node in range(graph.n):
        widest = max(widest, _padded(model.levels[node]))
    swarm.space = <float*>take(arena, (LANES + 1) * widest, sizeof(float))
    swarm.rows = <float**>take(arena, graph.starts[graph.n], sizeof(float*))
    for node in range(graph.n):
        padded = _padded(model.levels[node])
        for arc in range(graph.starts[node], graph.starts[node + 1]):
            n_far = model.levels[graph.neighbours[arc]]
            swarm.rows[arc] = <float*>take(arena, n_far * padded, sizeof(float))
            for far in range(n_far):
                for near in range(model.levels[node]):
                    swarm.rows[arc][far * padded + near] = _pair_term(model, node, arc, near, far)
    return 0


cdef inline int _sweep(Swarm* swarm, Py_ssize_t size, double beta, double* sums) except -1 nogil:
    """Redraw each node of the first particles, and add its chances to any ``sums``."""
    cdef const Discrete* model = swarm.model
    cdef const Graph* graph = &model.graph
    cdef const double* own
    cdef Update update
    cdef double peak
    cdef int64_t first
    cdef int node, level
    for node in range(graph.n):
        first = model.own_starts[node]
        own = model.own + first
        update = Update(
            n_levels=model.levels[node],
            padded=_padded(model.levels[node]),
            degree=graph.starts[node + 1] - graph.starts[node],
            neighbours=graph.neighbours + graph.starts[node],
            rows=swarm.rows + graph.starts[node],
            base=swarm.space,
            beta=beta,
            weights=swarm.space + _padded(model.levels[node]),
        )
        # Single precision is enough for what is left once the peak is taken out.
        peak = -INFINITY
        for level in range(update.n_levels):
            peak = max(peak, own[level])
        for level in range(update.n_levels):
            swarm.space[level] = -INFINITY
            if own[level] > -INFINITY:
                swarm.space[level] = beta * (own[level] - peak) + (1 - beta) * swarm.start[first + level]
        update_particles(
            &update, node, swarm.states, graph.n, size, swarm.random, sums + first if sums else NULL
        )
        swarm.work += size * update.padded * (LEVEL_WORK + update.degree)
        allow_interrupt(&swarm.work)
    return 0


cdef inline bint _run_pilots(Swarm* swarm, int32_t* halfway) except -1 nogil:
    """Sum the chances of short chains from random states; return whether they stick.

    They do if some node agrees with its own past clearly more often than chance has it.
    """
    cdef const Discrete* model = swarm.model
    cdef Py_ssize_t n = model.graph.n
    cdef Py_ssize_t n_pilots = min(swarm.size, <Py_ssize_t>MAX_PILOTS)
    cdef double excess, chance
    cdef Py_ssize_t k
    cdef int node
    for k in range(n_pilots * n):
        swarm.states[k] = next_below(swarm.random, model.levels[k % n])
    for k in range(PILOT_SWEEPS):
        _sweep(swarm, n_pilots, 1, NULL)
    memcpy(halfway, swarm.states, n_pilots * n * sizeof(int32_t))
    for k in range(PILOT_SWEEPS):
        _sweep(swarm, n_pilots, 1, swarm.start)
    for node in range(n):
        excess = 0
        for k in range(n_pilots):
            excess += halfway[k * n + node] == swarm.states[k * n + node]
        for k in range(model.own_starts[node], model.own_starts[node + 1]):
            chance = swarm.start[k] / (PILOT_SWEEPS * n_pilots)
            excess -= n_pilots * chance * chance
        # A count's standard deviation is at most half the root of its trials.
        if excess > STICKY_DEVIATIONS * sqrt(n_pilots) / 2:
            return True
    return False


cdef inline void _start_swarm(Swarm* swarm, bint sticky) noexcept nogil:
    """Turn the pilots' sums into log q, and draw the particles from q."""
    cdef const Discrete* model = swarm.model
    cdef int n = model.graph.n
    cdef double* start
    cdef double total
    cdef Py_ssize_t particle
    cdef int node, level, n_levels
    for node in range(n):
        n_levels = model.levels[node]
        start = swarm.start + model.own_starts[node]
        total = 0
        for level in range(n_levels):
            if sticky:
                start[level] = 0
            # One more draw, spread evenly, covers the levels that the pilots missed.
            if model.own[model.own_starts[node] + level] > -INFINITY:
                start[level] += 1.0 / n_levels
            total += start[level]
        for particle in range(swarm.size):
            swarm.states[particle * n + node] = draw_level(start, n_levels, swarm.random)
        for level in range(n_levels):
            start[level] = log(start[level] / total)


cdef inline void _log_ratios(const Swarm* swarm, double* ratios) noexcept nogil:
    """Write the log of each particle's potential over q."""
    cdef const Discrete* model = swarm.model
    cdef const Graph* graph = &model.graph
    cdef Py_ssize_t n = graph.n
    cdef const int32_t* near
    cdef const int32_t* far
    cdef const float* table
    cdef int64_t arc, cell, padded
    cdef Py_ssize_t k
    cdef int node
    for k in range(swarm.size):
        ratios[k] = 0
    for node in range(n):
        near = swarm.states + node
        padded = _padded(model.levels[node])
        for k in range(swarm.size):
            cell = model.own_starts[node] + near[k * n]
            ratios[k] += model.own[cell] - swarm.start[cell]
        for arc in range(graph.starts[node], graph.starts[node + 1]):
            far = swarm.states + graph.neighbours[arc]
            table = swarm.rows[arc]
            for k in range(swarm.size if far < near else 0):
                ratios[k] += table[far[k * n] * padded + near[k * n]]


cdef inline double effective_share(const double* weights, Py_ssize_t size) noexcept nogil:
    """Return Kish's effective number over the actual one, for weights that sum to 1."""
    cdef double squares = 0
    cdef Py_ssize_t k
    for k in range(size):
        squares += weights[k] * weights[k]
    return 1 / (squares * size)


cdef inline void _resample(Swarm* swarm, const double* weights, int32_t* old) noexcept nogil:
    """Copy particles in proportion to their weights, at evenly spaced points."""
    cdef Py_ssize_t n = swarm.model.graph.n
    cdef double point = next_uniform(swarm.random)
    cdef double covered = weights[0]
    cdef Py_ssize_t source = 0
    cdef Py_ssize_t particle
    memcpy(old, swarm.states, swarm.size * n * sizeof(int32_t))
    for particle in range(swarm.size):
        while covered * swarm.size <= particle + point and source < swarm.size - 1:
            source += 1
            covered += weights[source]
        memcpy(swarm.states + particle * n, old + source * n, n * sizeof(int32_t))


cdef inline bint _count_pairs(const Swarm* swarm, Chances* chances) noexcept nogil:
    """Add up the edges' marginals; return False if some particle is forbidden."""
    cdef const Discrete* model = swarm.model
    cdef const Graph* graph = &model.graph
    cdef const int32_t* state
    cdef int64_t arc, edge, cell
    cdef Py_ssize_t particle
    cdef int node, other
    for node in range(graph.n):
        for arc in range(graph.starts[node], graph.starts[node + 1]):
            other = graph.neighbours[arc]
            edge = model.edge_of[arc]
            for particle in range(swarm.size if node < other else 0):
                state = swarm.states + particle * graph.n
                cell = state[node] * model.levels[other] + state[other]
                if model.tables[model.table_starts[edge] + cell] == -INFINITY:
                    return False
                chances.pairs[chances.pair_starts[edge] + cell] += 1.0 / swarm.size
    return True


cdef inline double run_particles(
    const Discrete* model, Py_ssize_t size, uint64_t* random, Arena* arena, int32_t* states,
    Chances* chances, bint* sticky,
) except? -1 nogil:
    """Fill in draws and marginals, and return log Z; -inf if no allowed state is found."""
    cdef Swarm swarm = Swarm(model, size, states, NULL, NULL, NULL, random, 0)
    cdef Py_ssize_t n = model.graph.n
    cdef double* ratios = take_doubles(arena, size)
    cdef double* weights = take_doubles(arena, size)
    cdef int32_t* old = take_int32(arena, size * n)
    cdef double log_z = 0
    cdef double left = 1  # of beta
    cdef double rise, log_total, total
    cdef double* sums
    cdef int node
    cdef Py_ssize_t k
    cdef int n_rises = 0
    _open_swarm(&swarm, arena)
    sticky[0] = _run_pilots(&swarm, old)
    _start_swarm(&swarm, sticky[0])
    while left > 0:
        _log_ratios(&swarm, ratios)
        n_rises += 1
        rise = left
        while True:
            for k in range(size):
                weights[k] = rise * ratios[k]
            log_total = exponentiate(weights, size)
            if n_rises == MAX_RISES or not 100 * effective_share(weights, size) < KEPT_PERCENT:
                break
            rise *= RISE_PERCENT / 100.0
        log_z += log_total - log(size)
        left -= rise
        _resample(&swarm, weights, old)
        for k in range(STICKY_SWEEPS if sticky[0] else 1):
            _sweep(&swarm, size, 1 - left, NULL)
    for k in range(FINAL_SWEEPS):
        _sweep(&swarm, size, 1, chances.nodes)
    for node in range(n):
        sums = chances.nodes + model.own_starts[node]
        total = 0
        for k in range(model.levels[node]):
            total += sums[k]
        for k in range(model.levels[node]):
            sums[k] /= total
    return log_z if _count_pairs(&swarm, chances) else -INFINITY
