"""Elimination orders for the junction tree: try four, and keep the cheapest."""

from libc.math cimport INFINITY, ldexp
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport calloc, free, malloc, realloc
from libc.string cimport memcpy

cdef enum:
    MAX_GREEDY_WIDTH = 63
    MAX_MIN_FILL_NODES = 20000
    TOO_WIDE = 4096  # above any fill-in count of a node within MAX_GREEDY_WIDTH


cdef Cost choose_order(const Graph* graph, int max_width, int32_t* order) noexcept nogil:
    """Write the cheapest order found. Greedy searches give up past ``max_width``."""
    cdef int n = graph.n, attempt, v
    cdef Cost best = Cost(INFINITY, n), cost
    cdef int32_t* trial = <int32_t*>malloc((5 * <size_t>n + 1) * sizeof(int32_t))
    if trial == NULL:
        return Cost(-1, 0)
    for attempt in range(4):
        if attempt == 0:
            for v in range(n):
                trial[v] = v
        elif attempt == 1:
            _reverse_breadth_first(graph, trial, trial + n)
        if attempt < 2:
            cost = _cost_of(graph, trial, trial + n)
        else:
            cost = _greedy(graph, attempt == 3, max_width, best.entries, trial)
        if attempt == 0 or cost.entries < best.entries:
            best = cost
            memcpy(order, trial, n * sizeof(int32_t))
        # Stop once searching would take longer than the tables that it could save.
        if (
            best.entries <= (4096 if attempt == 2 else 8) * <double>n
            or graph.starts[n] == <int64_t>n * (n - 1)
            or (attempt == 2 and n > MAX_MIN_FILL_NODES)
        ):
            break
    free(trial)
    return best


cdef Cost _cost_of(const Graph* graph, const int32_t* order, int32_t* work) noexcept nogil:
    """Count each separator by climbing the elimination tree (Liu 1990)."""
    cdef int n = graph.n, t, s
    cdef int32_t* position = work
    cdef int32_t* parent = work + n
    cdef int32_t* visited = work + 2 * <size_t>n
    cdef int32_t* size = work + 3 * <size_t>n
    cdef int64_t k, steps = 0
    cdef Cost cost = Cost(0, 0)
    for t in range(n):
        position[order[t]], parent[t], visited[t], size[t] = t, -1, t, 0
    for t in range(n):
        for k in range(graph.starts[order[t]], graph.starts[order[t] + 1]):
            s = position[graph.neighbours[k]]
            while s < t and visited[s] != t:
                visited[s] = t
                size[s] += 1
                steps += 1
                cost.width = max(cost.width, size[s])
                if parent[s] < 0:
                    parent[s] = t
                s = parent[s]
        if cost.width > MAX_GREEDY_WIDTH and steps > 10000000:
            break  # hopeless already; the width is then a lower bound
    for t in range(n):
        cost.entries += ldexp(1, min(size[t], 900))
    return cost


cdef void _reverse_breadth_first(
    const Graph* graph, int32_t* order, int32_t* seen
) noexcept nogil:
    """Reverse Cuthill-McKee: sweep each component from a far end of it."""
    cdef int n = graph.n, done = 0, root, start, sweep, head, tail = 0, v
    cdef int64_t k
    for v in range(n):
        seen[v] = 0
    for root in range(n):
        if seen[root]:
            continue
        start = root
        for sweep in range(1, 3):
            order[done], seen[start], head, tail = start, sweep, done, done + 1
            while head < tail:
                v = order[head]
                head += 1
                for k in range(graph.starts[v], graph.starts[v + 1]):
                    if seen[graph.neighbours[k]] != sweep:
                        seen[graph.neighbours[k]] = sweep
                        order[tail] = graph.neighbours[k]
                        tail += 1
            start = order[tail - 1]
        done = tail
    for v in range(n // 2):
        order[v], order[n - 1 - v] = order[n - 1 - v], order[v]


cdef struct Node:
    int32_t* neighbours  # may still list eliminated nodes
    int listed, capacity, degree, score, slot  # slot: place in the heap, -1 once gone


cdef struct Search:
    Node* nodes
    int32_t* heap
    int heap_size
    uint64_t* pairs  # an open-addressing set of the filled graph's edges
    uint64_t capacity, n_pairs


cdef inline uint64_t _key(uint64_t a, uint64_t b) noexcept nogil:
    return (min(a, b) << 32) | max(a, b)


cdef inline uint64_t* _cell(const Search* search, uint64_t key) noexcept nogil:
    cdef uint64_t at = (key * 0x9e3779b97f4a7c15ULL) >> 29
    while search.pairs[at & (search.capacity - 1)] not in (0, key):
        at += 1
    return &search.pairs[at & (search.capacity - 1)]


cdef inline bint _joined(const Search* search, int a, int b) noexcept nogil:
    return _cell(search, _key(a, b))[0] != 0


cdef bint _append(Node* node, int neighbour) noexcept nogil:
    cdef void* grown
    if node.listed == node.capacity:
        grown = realloc(node.neighbours, (2 * node.capacity + 8) * sizeof(int32_t))
        if grown == NULL:
            return False
        node.neighbours, node.capacity = <int32_t*>grown, 2 * node.capacity + 8
    node.neighbours[node.listed] = neighbour
    node.listed += 1
    node.degree += 1
    return True


cdef bint _join(Search* search, int a, int b) noexcept nogil:
    cdef uint64_t* old = search.pairs
    cdef uint64_t k, old_capacity = search.capacity
    if 2 * search.n_pairs >= old_capacity:
        search.capacity = max(2 * old_capacity, <uint64_t>256)
        search.pairs = <uint64_t*>calloc(search.capacity, sizeof(uint64_t))
        for k in range(old_capacity if search.pairs != NULL else 0):
            if old[k]:
                _cell(search, old[k])[0] = old[k]
        free(old)
        if search.pairs == NULL:
            return False
    _cell(search, _key(a, b))[0] = _key(a, b)
    search.n_pairs += 1
    return _append(&search.nodes[a], b) and _append(&search.nodes[b], a)


cdef void _forget_eliminated(Search* search, Node* node) noexcept nogil:
    cdef int k, kept = 0
    for k in range(node.listed):
        if search.nodes[node.neighbours[k]].slot >= 0:
            node.neighbours[kept] = node.neighbours[k]
            kept += 1
    node.listed = kept


cdef inline bint _before(const Search* search, int a, int b) noexcept nogil:
    cdef int gap = search.nodes[a].score - search.nodes[b].score
    return gap < 0 or (gap == 0 and a < b)


cdef void _settle(Search* search, int v) noexcept nogil:
    """Move a node up or down the heap to the place that its score earns."""
    cdef int at = search.nodes[v].slot, to
    while True:
        to = 2 * at + 1
        if to + 1 < search.heap_size and _before(
            search, search.heap[to + 1], search.heap[to]
        ):
            to += 1
        if at > 0 and _before(search, v, search.heap[(at - 1) // 2]):
            to = (at - 1) // 2
        elif to >= search.heap_size or not _before(search, search.heap[to], v):
            break
        search.heap[at] = search.heap[to]
        search.nodes[search.heap[at]].slot = at
        at = to
    search.heap[at], search.nodes[v].slot = v, at


cdef void _rescore(Search* search, int v, bint by_fill, int max_width) noexcept nogil:
    cdef Node* node = &search.nodes[v]
    cdef int a, b
    if node.degree > max_width:
        node.score = TOO_WIDE
    elif by_fill:
        _forget_eliminated(search, node)
        node.score = 0
        for a in range(node.degree):
            for b in range(a):
                node.score += not _joined(search, node.neighbours[a], node.neighbours[b])
    else:
        node.score = node.degree
    _settle(search, v)


cdef void _credit_shared(Search* search, int a, int b) noexcept nogil:
    """Joining a and b saves one fill-in edge for each neighbour that they share."""
    cdef int k, v
    if search.nodes[a].listed > search.nodes[b].listed:
        a, b = b, a
    for k in range(search.nodes[a].listed):
        v = search.nodes[a].neighbours[k]
        if (
            search.nodes[v].slot >= 0
            and search.nodes[v].score < TOO_WIDE
            and _joined(search, v, b)
        ):
            search.nodes[v].score -= 1
            _settle(search, v)


cdef Cost _greedy(
    const Graph* graph, bint by_fill, int max_width, double to_beat, int32_t* order
) noexcept nogil:
    """Eliminate the node of least degree, or of least fill-in, until none is left."""
    cdef Search search = Search(NULL, order + graph.n, 0, NULL, 0, 0)
    cdef Cost cost = Cost(-1, 0)
    cdef int v
    search.nodes = <Node*>calloc(graph.n, sizeof(Node))
    if search.nodes != NULL:
        max_width = min(max_width, <int>MAX_GREEDY_WIDTH)
        cost = _eliminate(&search, graph, by_fill, max_width, to_beat, order)
        for v in range(graph.n):
            free(search.nodes[v].neighbours)
    free(search.nodes)
    free(search.pairs)
    return cost


cdef Cost _eliminate(
    Search* search, const Graph* graph, bint by_fill, int max_width, double to_beat,
    int32_t* order,
) noexcept nogil:
    cdef Cost cost = Cost(0, 0)
    cdef Node* node
    cdef int t, v, i, j, a, b
    cdef int64_t k
    for v in range(graph.n):
        for k in range(graph.starts[v], graph.starts[v + 1]):
            if graph.neighbours[k] < v and not _join(search, v, graph.neighbours[k]):
                return Cost(-1, 0)
    for v in range(graph.n):
        search.nodes[v].slot, search.heap_size = v, v + 1
        _rescore(search, v, by_fill, max_width)
    for t in range(graph.n):
        order[t] = search.heap[0]
        node = &search.nodes[order[t]]
        cost.entries += ldexp(1, min(node.degree, 900))
        cost.width = max(cost.width, node.degree)
        if node.degree > max_width or cost.entries >= to_beat:
            return Cost(INFINITY, cost.width)
        search.heap_size -= 1
        if search.heap_size:
            search.nodes[search.heap[search.heap_size]].slot = 0
            _settle(search, search.heap[search.heap_size])
        node.slot = -1
        _forget_eliminated(search, node)
        for i in range(node.degree):
            a = node.neighbours[i]
            search.nodes[a].degree -= 1
            for j in range(i):
                b = node.neighbours[j]
                if _joined(search, a, b):
                    continue
                if by_fill:
                    _credit_shared(search, a, b)
                if not _join(search, a, b):
                    return Cost(-1, 0)
        for i in range(node.degree):
            _rescore(search, node.neighbours[i], by_fill, max_width)
    return cost
