# Coarse matrices, whose nodes are small groups of strongly linked fine ones.
#
# A matrix is its strict lower triangle and its rows' sums. The diagonal then follows
# without a subtraction, so that weak links survive on every level.

# A row whose diagonal outweighs the rest by this share is left to the smoother.
cdef double EASY_MARGIN = 0.25
# A link joins two nodes only if it is this share of their reduced mass.
cdef double LEAST_STRENGTH = 0.25
# A link must be stronger by this factor to be preferred, which keeps lattices regular.
cdef double CLEARLY_MORE = 1.01


def lower_triangle(const int64_t[::1] starts, const int32_t[::1] columns, const double[::1] data):
    """Return a CSR matrix's non-zeros left of the diagonal, and its rows' sums."""
    cdef int n = starts.shape[0] - 1, i
    cdef int64_t k, end = 0
    cdef int64_t[::1] ends = np.zeros(n + 1, np.int64)
    cdef int32_t[::1] others = np.empty(starts[n], np.int32)
    cdef double[::1] links = np.empty(starts[n]), sums = np.zeros(n)
    with nogil:
        for i in range(n):
            for k in range(starts[i], starts[i + 1]):
                sums[i] += data[k]
                if columns[k] < i and data[k] != 0:
                    others[end] = columns[k]
                    links[end] = data[k]
                    end += 1
            ends[i + 1] = end
    return tuple(map(np.asarray, (ends, others[:end], links[:end], sums)))


cdef inline int root_of(int32_t* parents, int i) noexcept nogil:
    while parents[i] != i:
        parents[i] = parents[parents[i]]
        i = parents[i]
    return i


def components(const int64_t[::1] starts, const int32_t[::1] columns):
    """Return the first node of each node's connected component."""
    result = np.arange(starts.shape[0] - 1, dtype=np.int32)
    cdef int32_t[::1] parents = result
    cdef int i, own, other
    cdef int64_t k
    with nogil:
        for i in range(parents.shape[0]):
            own = i
            for k in range(starts[i], starts[i + 1]):
                other = root_of(&parents[0], columns[k])
                parents[max(own, other)] = min(own, other)
                own = min(own, other)
        for i in range(parents.shape[0]):
            parents[i] = parents[parents[i]]
    return result


def survey(
    const int64_t[::1] starts, const int32_t[::1] columns, const double[::1] data, double[::1] sums
):
    """Return the diagonal, the sizes of each row's links in all, and the nodes' masses.

    A mass is a node's heaviest link, or 0 if it needs no group.
    """
    cdef int n = sums.shape[0], i
    cdef int64_t k
    found = np.zeros((3, n))
    cdef double[::1] diagonal = found[0], totals = found[1], masses = found[2]
    with nogil:
        for i in range(n):
            diagonal[i] = sums[i]
            for k in range(starts[i], starts[i + 1]):
                diagonal[i] -= data[k]
                diagonal[columns[k]] -= data[k]
                totals[i] += fabs(data[k])
                totals[columns[k]] += fabs(data[k])
                masses[i] = max(masses[i], -data[k])
                masses[columns[k]] = max(masses[columns[k]], -data[k])
        for i in range(n):
            if totals[i] <= (1 - EASY_MARGIN) * diagonal[i]:
                masses[i] = 0
    return found


def pair_up(
    const int64_t[::1] starts,
    const int32_t[::1] columns,
    const double[::1] data,
    const double[::1] masses,
):
    """Return each node's group, or -1 for one without mass, and the number of groups.

    A node takes its strongest free neighbour, or else joins its strongest one's group.
    """
    cdef int n = masses.shape[0], i, j, partner, count = 0
    cdef int64_t k
    cdef double strength, best
    result = np.full(n, NONE, np.int32)
    cdef int32_t[::1] groups = result, hosts = np.full(n, NONE, np.int32)
    cdef double[::1] ties = LEAST_STRENGTH / 2 * np.asarray(masses)
    with nogil:
        for i in range(n - 1, -1, -1):
            if masses[i] == 0:
                continue
            partner = NONE
            best = LEAST_STRENGTH
            for k in range(starts[i + 1] - 1, starts[i] - 1, -1):
                j = columns[k]
                if masses[j] == 0:
                    continue
                strength = -data[k] / masses[i] - data[k] / masses[j]
                if strength > best and groups[j] == NONE:
                    partner = j
                    best = CLEARLY_MORE * strength
                # A heavy node may not follow a light one, which would bridge two groups.
                if -data[k] > ties[i]:
                    ties[i] = -data[k]
                    hosts[i] = j
                if -data[k] > ties[j]:
                    ties[j] = -data[k]
                    hosts[j] = i
            if groups[i] == NONE and partner != NONE:
                groups[i] = groups[partner] = count
                count += 1
        for i in range(n):
            if groups[i] == NONE and masses[i] > 0:
                j = i if hosts[i] == NONE else hosts[i]
                if groups[j] == NONE:
                    groups[j] = count
                    count += 1
                groups[i] = groups[j]
        # Number the groups in the order of their nodes, which keeps them near in memory.
        hosts[:] = NONE
        count = 0
        for i in range(n):
            if groups[i] != NONE:
                if hosts[groups[i]] == NONE:
                    hosts[groups[i]] = count
                    count += 1
                groups[i] = hosts[groups[i]]
    return result, count


def contract(
    const int64_t[::1] starts,
    const int32_t[::1] columns,
    const double[::1] data,
    const double[::1] sums,
    const int32_t[::1] groups,
    int count,
):
    """Return the matrix of the groups. A link to a node without one adds to the sum."""
    cdef int n = groups.shape[0], i, a, b
    cdef int64_t k, first = 0, end = 0
    cdef int64_t[::1] ends = np.zeros(count + 2, np.int64), places = np.full(count, NONE)
    cdef int32_t[::1] others = np.empty(starts[n], np.int32)
    cdef double[::1] links = np.empty(starts[n]), totals = np.zeros(count)
    with nogil:
        for i in range(n):
            for k in range(starts[i], starts[i + 1]):
                a, b = groups[i], groups[columns[k]]
                if a != b and min(a, b) != NONE:
                    ends[max(a, b) + 2] += 1
        for a in range(count):
            ends[a + 2] += ends[a + 1]
        for i in range(n):
            if groups[i] != NONE:
                totals[groups[i]] += sums[i]
            for k in range(starts[i], starts[i + 1]):
                a, b = max(groups[i], groups[columns[k]]), min(groups[i], groups[columns[k]])
                if a != b and b == NONE:
                    totals[a] -= data[k]
                elif a != b:
                    others[ends[a + 1]] = b
                    links[ends[a + 1]] = data[k]
                    ends[a + 1] += 1
        # Add up the links between the same two groups.
        for a in range(count):
            for k in range(first, ends[a + 1]):
                b = others[k]
                if places[b] >= ends[a]:
                    links[places[b]] += links[k]
                else:
                    places[b] = end
                    others[end] = b
                    links[end] = links[k]
                    end += 1
            first = ends[a + 1]
            ends[a + 1] = end
    return tuple(map(np.array, (ends[: count + 1], others[:end], links[:end], totals)))
