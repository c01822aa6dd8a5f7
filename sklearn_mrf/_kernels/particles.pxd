"""Sequential Monte Carlo for the few discrete gaps of one row, past their tree's limit.

Particles start as draws from a product q of rough marginals, and move to the model p
through the mixtures q^(1 - beta) p^beta. Each rise in beta weighs them, and they are then
resampled and swept once. The mean weights multiply to an estimate of Z.
"""

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from .arena cimport Arena, take, take_doubles, take_int32
from .elimination cimport Graph
from .mixed_tree cimport Chances, Discrete, draw_level, exponentiate
from .random cimport next_below, next_uniform
from .signals cimport allow_interrupt

cdef enum:
    # A forbidden pair costs this instead, so that particles can find their way out.
    FORBIDDEN_COST = 1000000
    PILOT_SHARE = 4  # one particle in so many helps to find q
    PILOT_SWEEPS = 4
    KEPT_PERCENT = 90  # each rise in beta keeps this share of the particles effective
    MAX_RISES = 1000
    FINAL_SWEEPS = 2
    LEVEL_WORK = 20


cdef struct Swarm:
    const Discrete* model
    Py_ssize_t size
    int32_t* states  # a row a particle
    double** rows    # each arc's table, with a row for each level of its far end
    double* start    # log q, in the layout of `own`
    double* weights  # work space for one node
    uint64_t* random
    double work


cdef inline int _open_swarm(Swarm* swarm, Arena* arena) except -1 nogil:
    cdef const Discrete* model = swarm.model
    cdef const Graph* graph = &model.graph
    cdef const double* table
    cdef int64_t arc, near, far, n_near, n_far, cell
    cdef int node
    swarm.start = take_doubles(arena, model.own_starts[graph.n])
    swarm.weights = take_doubles(arena, model.own_starts[graph.n])
    swarm.rows = <double**>take(arena, graph.starts[graph.n], sizeof(double*))
    for node in range(graph.n):
        n_near = model.levels[node]
        for arc in range(graph.starts[node], graph.starts[node + 1]):
            n_far = model.levels[graph.neighbours[arc]]
            table = model.tables + model.table_starts[model.edge_of[arc]]
            swarm.rows[arc] = take_doubles(arena, n_near * n_far)
            for far in range(n_far):
                for near in range(n_near):
                    cell = near * n_far + far if node < graph.neighbours[arc] else far * n_near + near
                    swarm.rows[arc][far * n_near + near] = (
                        table[cell] if table[cell] > -INFINITY else -<double>FORBIDDEN_COST
                    )
    return 0


cdef inline int _sweep(Swarm* swarm, Py_ssize_t size, double beta, double* sums) except -1 nogil:
    """Redraw each node of the first particles, and add its chances to any ``sums``."""
    cdef const Discrete* model = swarm.model
    cdef const Graph* graph = &model.graph
    cdef double* weights = swarm.weights
    cdef const double* row
    cdef int32_t* state
    cdef int64_t arc, first
    cdef Py_ssize_t particle
    cdef int node, level, n_levels
    for node in range(graph.n):
        n_levels = model.levels[node]
        first = model.own_starts[node]
        for particle in range(size):
            state = swarm.states + particle * graph.n
            memcpy(weights, model.own + first, n_levels * sizeof(double))
            for arc in range(graph.starts[node], graph.starts[node + 1]):
                row = swarm.rows[arc] + state[graph.neighbours[arc]] * n_levels
                for level in range(n_levels):
                    weights[level] += row[level]
            if beta < 1:
                for level in range(n_levels):
                    weights[level] = beta * weights[level] + (1 - beta) * swarm.start[first + level]
            exponentiate(weights, n_levels)
            state[node] = draw_level(weights, n_levels, swarm.random)
            if sums:
                for level in range(n_levels):
                    sums[first + level] += weights[level]
        swarm.work += size * n_levels * (LEVEL_WORK + graph.starts[node + 1] - graph.starts[node])
        allow_interrupt(&swarm.work)
    return 0


cdef inline int _start_swarm(Swarm* swarm) except -1 nogil:
    """Find q from short chains that start anywhere, and draw the particles from it."""
    cdef const Discrete* model = swarm.model
    cdef int n = model.graph.n
    cdef Py_ssize_t n_pilots = swarm.size // PILOT_SHARE + 1
    cdef double* start
    cdef double total
    cdef Py_ssize_t particle
    cdef int node, level, sweep, n_levels
    for particle in range(n_pilots):
        for node in range(n):
            swarm.states[particle * n + node] = next_below(swarm.random, model.levels[node])
    for sweep in range(PILOT_SWEEPS):
        _sweep(swarm, n_pilots, 1, swarm.start if 2 * sweep >= PILOT_SWEEPS else NULL)
    for node in range(n):
        n_levels = model.levels[node]
        start = swarm.start + model.own_starts[node]
        total = 0
        for level in range(n_levels):
            # One more draw, spread evenly, covers the levels that the pilots missed.
            if model.own[model.own_starts[node] + level] > -INFINITY:
                start[level] += 1.0 / n_levels
            total += start[level]
        for particle in range(swarm.size):
            swarm.states[particle * n + node] = draw_level(start, n_levels, swarm.random)
        for level in range(n_levels):
            start[level] = log(start[level] / total)
    return 0


cdef inline double _log_ratio(const Swarm* swarm, const int32_t* state) noexcept nogil:
    """Return the log of a state's potential over q."""
    cdef const Discrete* model = swarm.model
    cdef const Graph* graph = &model.graph
    cdef double total = 0
    cdef int64_t arc, cell
    cdef int node, other
    for node in range(graph.n):
        cell = model.own_starts[node] + state[node]
        total += model.own[cell] - swarm.start[cell]
        for arc in range(graph.starts[node], graph.starts[node + 1]):
            other = graph.neighbours[arc]
            if other < node:
                total += swarm.rows[arc][state[other] * model.levels[node] + state[node]]
    return total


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
    Chances* chances,
) except? -1 nogil:
    """Fill in draws and marginals, and return log Z; -inf if no allowed state is found."""
    cdef Swarm swarm = Swarm(model, size, states, NULL, NULL, NULL, random, 0)
    cdef Py_ssize_t n = model.graph.n
    cdef double* ratios = take_doubles(arena, size)
    cdef double* weights = take_doubles(arena, size)
    cdef int32_t* old = take_int32(arena, size * n)
    cdef double log_z = 0
    cdef double left = 1  # of beta
    cdef double rise, log_total
    cdef Py_ssize_t k
    cdef int n_rises = 0
    _open_swarm(&swarm, arena)
    _start_swarm(&swarm)
    while left > 0:
        for k in range(size):
            ratios[k] = _log_ratio(&swarm, states + k * n)
        n_rises += 1
        rise = left
        while True:
            for k in range(size):
                weights[k] = rise * ratios[k]
            log_total = exponentiate(weights, size)
            if n_rises == MAX_RISES or not 100 * effective_share(weights, size) < KEPT_PERCENT:
                break
            rise *= 0.7
        log_z += log_total - log(size)
        left -= rise
        _resample(&swarm, weights, old)
        _sweep(&swarm, size, 1 - left, NULL)
    for k in range(FINAL_SWEEPS):
        _sweep(&swarm, size, 1, chances.nodes)
    for k in range(model.own_starts[n]):
        chances.nodes[k] /= FINAL_SWEEPS * size
    return log_z if _count_pairs(&swarm, chances) else -INFINITY
