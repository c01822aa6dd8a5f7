# An observed cell's distribution, from completions of its row that were drawn with it.

cdef enum:
    # Reweighted draws answer for an observed cell if this share of them stays effective.
    LEAST_EFFECTIVE_PERCENT = 25

# That share misses states which the cell's value keeps out of the draws, so the cell's ties
# to the gaps must be loose as well. These limit what one discrete gap can change, and the
# variance that all the gaps cause: of its log-odds, or of its mean in standard deviations.
cdef double MAX_LOG_ODDS_RANGE = 4
cdef double MAX_LOG_ODDS_VARIANCE = 2
cdef double MAX_MEAN_RANGE = 2
cdef double MAX_MEAN_VARIANCE = 0.25


cdef double _range(const double* values, int64_t n) noexcept nogil:
    cdef double low = INFINITY
    cdef double high = -INFINITY
    cdef int64_t k
    for k in range(n):
        low = min(low, values[k])
        high = max(high, values[k])
    return high - low


cdef double _widest_contrast(
    const double* table, int64_t n_rows, int64_t width, int64_t level
) noexcept nogil:
    """Return the widest range, over the rows, of any column less that of ``level``."""
    cdef double widest = 0
    cdef double low, high, contrast
    cdef int64_t row, column
    for column in range(width):
        low = INFINITY
        high = -INFINITY
        for row in range(n_rows):
            if table[row * width + column] == -INFINITY:
                return INFINITY
            contrast = table[row * width + column] - table[row * width + level]
            low = min(low, contrast)
            high = max(high, contrast)
        widest = max(widest, high - low)
    return widest


cdef double _variance(
    const double* values, const double* less, Py_ssize_t n, Py_ssize_t stride
) noexcept nogil:
    """Return the variance of a column, or of its difference from another."""
    cdef double first = values[0] - (less[0] if less else 0)
    cdef double total = 0
    cdef double squares = 0
    cdef double value
    cdef Py_ssize_t k
    for k in range(n):
        value = values[k * stride] - (less[k * stride] if less else 0) - first
        total += value
        squares += value * value
    return (squares - total * total / n) / n


cdef bint _reweigh(
    _Components solver, int node, const double* draws, double* means, double* variances
) except -1 nogil:
    """Describe an observed cell from completions of its row, if they can tell.

    Dividing a completion by the chance that it gives the cell's value takes that
    value's influence out.
    """
    cdef Mark mark = solver.arena.mark
    cdef Py_ssize_t size = solver.n_particles
    cdef int64_t width = solver._width(node)
    cdef double* fields = take_doubles(&solver.arena, size * width)
    cdef double* weights = take_doubles(&solver.arena, size)
    cdef double* mean = means + solver.own_starts[node]
    cdef double value = solver.row[node]
    cdef double precision = solver.precisions[node]
    cdef bint reliable = not solver.sticky
    cdef double* field
    cdef int64_t arc, level
    cdef Py_ssize_t k
    cdef int other
    solver._field(node, fields)
    for k in range(1, size):
        memcpy(fields + k * width, fields, width * sizeof(double))
    for arc in range(solver.starts[node], solver.starts[node + 1]):
        other = solver.neighbours[arc]
        if isnan(solver.row[other]):
            reliable = reliable and _add_draws(solver, node, arc, draws + other, fields)
    if precision:
        reliable &= _variance(fields, NULL, size, 1) <= MAX_MEAN_VARIANCE * precision
    for level in range(solver.n_levels[node]):
        # The variance is NaN for a level that the observed cells forbid.
        if _variance(fields + level, fields + <int64_t>value, size, width) > MAX_LOG_ODDS_VARIANCE:
            reliable = False
    for k in range(size):
        field = fields + k * width
        if precision:
            field[0] /= precision
            weights[k] = precision * (value - field[0]) * (value - field[0]) / 2
        else:
            weights[k] = -field[<int64_t>value]
            weights[k] += exponentiate(field, width)
    exponentiate(weights, size)
    reliable = reliable and 100 * effective_share(weights, size) >= LEAST_EFFECTIVE_PERCENT
    if reliable:
        for k in range(size):
            for level in range(width):
                mean[level] += weights[k] * fields[k * width + level]
        if precision:
            variances[node] = 1 / precision
            for k in range(size):
                variances[node] += weights[k] * (fields[k] - mean[0]) * (fields[k] - mean[0])
    give_back(&solver.arena, mark)
    solver.work += <double>size * width * (solver.starts[node + 1] - solver.starts[node])
    allow_interrupt(&solver.work)
    return reliable


cdef bint _add_draws(
    _Components solver, int node, int64_t arc, const double* draws, double* fields
) except -1 nogil:
    """Add a gap's terms in each completion; return False if it is tied too closely."""
    cdef int64_t width = solver._width(node)
    cdef int64_t n_far = solver.n_levels[solver.neighbours[arc]]
    cdef double* table = take_doubles(&solver.arena, n_far * width)
    cdef Py_ssize_t k
    if isnan(draws[0]):
        return False
    if not n_far:
        for k in range(solver.n_particles):
            solver._add_arc(node, arc, draws[k * solver.n], fields + k * width)
        return True
    for k in range(n_far):
        solver._add_arc(node, arc, k, table + k * width)
    add_picked_rows(fields, solver.n_particles, width, table, draws, solver.n)
    if solver.n_levels[node]:
        return _widest_contrast(table, n_far, width, <int64_t>solver.row[node]) <= MAX_LOG_ODDS_RANGE
    return _range(table, n_far) <= MAX_MEAN_RANGE * sqrt(solver.precisions[node])
