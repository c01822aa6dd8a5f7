"""Elimination orders for the junction tree: try four, and keep the cheapest.

Nodes are binary, unless ``levels`` gives each its number of levels. An order then costs
the cells of its cliques: each step's own levels times those of its separator.
"""

from libc.math cimport INFINITY, fmin, ldexp, log2
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport calloc, free, malloc, realloc
from libc.string cimport memcpy

cdef enum:
    # The four orders, from the quickest to find.
    AS_GIVEN, BREADTH_FIRST, MIN_DEGREE, MIN_FILL, N_ORDERS

cdef enum:
    MAX_GREEDY_WIDTH = 63  # twice what any table can have, so it only cuts off the hopeless
    MAX_FILL_WEIGHT = 1 << 18
    TOO_WIDE = 1 << 30  # above any fill-in of a node within MAX_GREEDY_WIDTH
    MAX_MIN_FILL_NODES = 20000  # past this, counting fill-in takes too long
    # Roughly what a search costs a node, in table entries: a quick one, and min-fill.
    QUICK_SEARCH_COST = 8
    MIN_FILL_COST = 4096
    MAX_HOPELESS_STEPS = 10000000  # spent on measuring an order that is already too wide
    MAX_COUNTED_WIDTH = 900  # keeps a sum of 2^width finite
    PARTS_OF_A_BIT = 4  # the precision of a degree that is weighted by log2(levels)
    LEAST_NEIGHBOURS = 8  # a list's first capacity, enough for most sparse graphs
    LEAST_PAIRS = 256  # the edge set's first capacity, which must be a power of two


cdef Cost choose_order(const Graph* graph, int max_width, int32_t* order) noexcept nogil:
    """Write the cheapest order found. Greedy searches give up past ``max_width``."""
    return choose_weighted_order(graph, NULL, max_width, INFINITY, order)


cdef Cost choose_weighted_order(
    const Graph* graph, const int64_t* levels, int max_width, double max_cost, int32_t* order
) noexcept nogil:
    """The same for any numbers of levels. Searches also give up past ``max_cost``."""
    cdef int n = graph.n
    cdef Cost best = Cost(INFINITY, n)
    cdef Cost cost
    cdef int attempt, v
    # An order, then four arrays of work space.
    cdef int32_t* trial = <int32_t*>malloc((5 * <size_t>n + 1) * sizeof(int32_t))
    cdef double* cells = <double*>malloc((n + 1) * sizeof(double))
    if trial == NULL or cells == NULL:
        free(trial)
        free(cells)
        return Cost(-1, 0)
    for attempt in range(<int>N_ORDERS):
        if attempt == AS_GIVEN:
            for v in range(n):
                trial[v] = v
            cost = _cost_of(graph, levels, trial, trial + n, cells)
        elif attempt == BREADTH_FIRST:
            _reverse_breadth_first(graph, trial, trial + n)
            cost = _cost_of(graph, levels, trial, trial + n, cells)
        else:
            cost = _greedy(
                graph, levels, attempt == MIN_FILL, max_width, fmin(best.entries, max_cost),
                trial,
            )
        if attempt == AS_GIVEN or cost.entries < best.entries:
            best = cost
            memcpy(order, trial, n * sizeof(int32_t))
        # No order of a forest beats one without fill-in.
        if best.width <= 1 or not _worth_trying(graph, attempt + 1, best.entries):
            break
    free(trial)
    free(cells)
    return best


cdef inline bint _worth_trying(const Graph* graph, int attempt, double entries) noexcept nogil:
    """Whether a search would take less time than the tables that it could save."""
    cdef int n = graph.n
    if graph.starts[n] == <int64_t>n * (n - 1):
        return False  # all the orders of a complete graph are alike
    if attempt == MIN_FILL:
        return n <= MAX_MIN_FILL_NODES and entries > <double>MIN_FILL_COST * n
    return entries > <double>QUICK_SEARCH_COST * n


cdef inline double _table_entries(int width) noexcept nogil:
    return ldexp(1, min(width, <int>MAX_COUNTED_WIDTH))


cdef inline double _times_levels(double cells, int64_t levels) noexcept nogil:
    return min(cells * levels, _table_entries(MAX_COUNTED_WIDTH))


cdef Cost _cost_of(
    const Graph* graph, const int64_t* levels, const int32_t* order, int32_t* work,
    double* cells,
) noexcept nogil:
    """Count each separator by climbing the elimination tree (Liu 1990)."""
    cdef int n = graph.n
    cdef int t, s
    cdef int32_t* position = work
    cdef int32_t* parent = work + n
    cdef int32_t* visited = work + 2 * <size_t>n
    cdef int32_t* size = work + 3 * <size_t>n
    cdef int64_t steps = 0
    cdef int64_t k
    cdef Cost cost = Cost(0, 0)
    for t in range(n):
        position[order[t]] = t
        parent[t] = -1
        visited[t] = t
        size[t] = 0
        cells[t] = levels[order[t]] if levels else 0
    for t in range(n):
        for k in range(graph.starts[order[t]], graph.starts[order[t] + 1]):
            # Step t is in the separator of every step between this neighbour and t.
            s = position[graph.neighbours[k]]
            while s < t and visited[s] != t:
                visited[s] = t
                size[s] += 1
                if levels:
                    cells[s] = _times_levels(cells[s], levels[order[t]])
                steps += 1
                cost.width = max(cost.width, size[s])
                if parent[s] < 0:
                    parent[s] = t
                s = parent[s]
        if cost.width > MAX_GREEDY_WIDTH and steps > MAX_HOPELESS_STEPS:
            break  # hopeless already; the width is then a lower bound
    for t in range(n):
        cost.entries += cells[t] if levels else _table_entries(size[t])
    return cost


cdef void _reverse_breadth_first(
    const Graph* graph, int32_t* order, int32_t* seen
) noexcept nogil:
    """Reverse Cuthill-McKee: sweep each component from a far end of it."""
    cdef int n = graph.n
    cdef int done = 0
    cdef int tail = 0
    cdef int root, start, sweep, head, v
    cdef int64_t k
    for v in range(n):
        seen[v] = 0
    for root in range(n):
        if seen[root]:
            continue
        start = root
        # The first sweep only finds the far end, where the second starts.
        for sweep in range(1, 3):
            order[done] = start
            seen[start] = sweep
            head = done
            tail = done + 1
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
    int listed, capacity
    int degree           # counts only the neighbours that are left
    int score            # its degree or its fill-in; the least is eliminated next
    int slot             # its place in the heap, or -1 once eliminated


cdef struct Search:
    Node* nodes
    int32_t* heap    # the nodes that are left, as a binary heap by score
    int heap_size
    uint64_t* pairs  # an open-addressing set of the filled graph's edges
    uint64_t capacity, n_pairs
    const int64_t* levels  # NULL where all nodes are binary


cdef inline uint64_t _key(uint64_t a, uint64_t b) noexcept nogil:
    """Return an edge as one number. It is never 0, which marks an empty cell."""
    return (min(a, b) << 32) | max(a, b)


cdef inline uint64_t* _cell(const Search* search, uint64_t key) noexcept nogil:
    """Return the cell that holds the key, or the empty one where it belongs."""
    # Fibonacci hashing: multiply by 2^64 / golden ratio, and drop the ill-mixed low bits.
    cdef uint64_t at = (key * 0x9e3779b97f4a7c15ULL) >> 29
    while search.pairs[at & (search.capacity - 1)] not in (0, key):
        at += 1
    return &search.pairs[at & (search.capacity - 1)]


cdef inline bint _joined(const Search* search, int a, int b) noexcept nogil:
    return _cell(search, _key(a, b))[0] != 0


cdef bint _append(Node* node, int neighbour) noexcept nogil:
    """List a new neighbour; return False if memory runs out."""
    cdef void* grown
    cdef int capacity
    if node.listed == node.capacity:
        capacity = 2 * node.capacity + LEAST_NEIGHBOURS
        grown = realloc(node.neighbours, capacity * sizeof(int32_t))
        if grown == NULL:
            return False
        node.neighbours = <int32_t*>grown
        node.capacity = capacity
    node.neighbours[node.listed] = neighbour
    node.listed += 1
    node.degree += 1
    return True


cdef bint _grow_pairs(Search* search) noexcept nogil:
    """Double the edge set's capacity; return False if memory runs out."""
    cdef uint64_t* old = search.pairs
    cdef uint64_t old_capacity = search.capacity
    cdef uint64_t k
    search.capacity = max(2 * old_capacity, <uint64_t>LEAST_PAIRS)
    search.pairs = <uint64_t*>calloc(search.capacity, sizeof(uint64_t))
    if search.pairs != NULL:
        for k in range(old_capacity):
            if old[k]:
                _cell(search, old[k])[0] = old[k]
    free(old)
    return search.pairs != NULL


cdef bint _join(Search* search, int a, int b) noexcept nogil:
    """Add a new edge; return False if memory runs out."""
    # A set that is at most half full keeps its searches short.
    if 2 * search.n_pairs >= search.capacity and not _grow_pairs(search):
        return False
    _cell(search, _key(a, b))[0] = _key(a, b)
    search.n_pairs += 1
    return _append(&search.nodes[a], b) and _append(&search.nodes[b], a)


cdef void _forget_eliminated(Search* search, Node* node) noexcept nogil:
    """Drop the eliminated nodes from a node's list."""
    cdef int kept = 0
    cdef int k
    for k in range(node.listed):
        if search.nodes[node.neighbours[k]].slot >= 0:
            node.neighbours[kept] = node.neighbours[k]
            kept += 1
    node.listed = kept


cdef inline bint _before(const Search* search, int a, int b) noexcept nogil:
    """Whether a is eliminated before b. Ties go to the lower number."""
    cdef int gap = search.nodes[a].score - search.nodes[b].score
    return gap < 0 or (gap == 0 and a < b)


cdef void _settle(Search* search, int v) noexcept nogil:
    """Move a node up or down the heap to the place that its score earns."""
    cdef int32_t* heap = search.heap
    cdef int at = search.nodes[v].slot
    cdef int parent, child, to
    while True:
        parent = (at - 1) // 2
        child = 2 * at + 1
        if child + 1 < search.heap_size and _before(search, heap[child + 1], heap[child]):
            child += 1
        if at > 0 and _before(search, v, heap[parent]):
            to = parent
        elif child < search.heap_size and _before(search, heap[child], v):
            to = child
        else:
            break
        heap[at] = heap[to]
        search.nodes[heap[at]].slot = at
        at = to
    heap[at] = v
    search.nodes[v].slot = at


cdef double _clique_cells(Search* search, int v) noexcept nogil:
    """Return the product of the levels of a node and of its remaining neighbours."""
    cdef Node* node = &search.nodes[v]
    cdef double cells = search.levels[v]
    cdef int k
    _forget_eliminated(search, node)
    for k in range(node.degree):
        cells = _times_levels(cells, search.levels[node.neighbours[k]])
    return cells


cdef inline int _fill_weight(const Search* search, int a, int b) noexcept nogil:
    """Return what joining two nodes adds to the fill-in: the cells of their table."""
    if search.levels == NULL:
        return 1
    return <int>min(<double>search.levels[a] * search.levels[b], <double>MAX_FILL_WEIGHT)


cdef void _rescore(Search* search, int v, bint by_fill, int max_width) noexcept nogil:
    """Score a node by its degree, or by its fill-in: its neighbours' unjoined pairs."""
    cdef Node* node = &search.nodes[v]
    cdef int a, b
    if node.degree > max_width:
        node.score = TOO_WIDE
    elif by_fill:
        _forget_eliminated(search, node)
        node.score = 0
        for a in range(node.degree):
            for b in range(a):
                if not _joined(search, node.neighbours[a], node.neighbours[b]):
                    node.score += _fill_weight(search, node.neighbours[a], node.neighbours[b])
    elif search.levels:
        node.score = <int>(PARTS_OF_A_BIT * log2(_clique_cells(search, v)))
    else:
        node.score = node.degree
    _settle(search, v)


cdef void _credit_shared(Search* search, int a, int b) noexcept nogil:
    """Joining a and b saves one fill-in edge for each neighbour that they share."""
    cdef int k, v
    if search.nodes[a].listed > search.nodes[b].listed:
        a, b = b, a  # walk the shorter list
    for k in range(search.nodes[a].listed):
        v = search.nodes[a].neighbours[k]
        if (
            search.nodes[v].slot >= 0
            and search.nodes[v].score < TOO_WIDE
            and _joined(search, v, b)
        ):
            search.nodes[v].score -= _fill_weight(search, a, b)
            _settle(search, v)


cdef Cost _greedy(
    const Graph* graph, const int64_t* levels, bint by_fill, int max_width, double to_beat,
    int32_t* order,
) noexcept nogil:
    """Eliminate the node of least degree, or of least fill-in, until none is left."""
    cdef Search search = Search(NULL, order + graph.n, 0, NULL, 0, 0, levels)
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


cdef inline void _drop_first(Search* search) noexcept nogil:
    """Take the first node off the heap, and let the last one sink from its place."""
    cdef int first = search.heap[0]
    cdef int last = search.heap[search.heap_size - 1]
    search.heap_size -= 1
    if search.heap_size:
        search.nodes[last].slot = 0
        _settle(search, last)
    search.nodes[first].slot = -1


cdef inline bint _fill_in(Search* search, Node* node, bint by_fill) noexcept nogil:
    """Join all of an eliminated node's neighbours; return False if memory runs out."""
    cdef int i, j, a, b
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
                return False
    return True


cdef Cost _eliminate(
    Search* search, const Graph* graph, bint by_fill, int max_width, double to_beat,
    int32_t* order,
) noexcept nogil:
    """Run a greedy search. Its cost is infinite once it is too wide, or cannot win."""
    cdef Cost cost = Cost(0, 0)
    cdef Node* node
    cdef int t, v, i
    cdef int64_t k
    for v in range(graph.n):
        for k in range(graph.starts[v], graph.starts[v + 1]):
            if graph.neighbours[k] < v and not _join(search, v, graph.neighbours[k]):
                return Cost(-1, 0)
    for v in range(graph.n):
        search.nodes[v].slot = v
        search.heap_size = v + 1
        _rescore(search, v, by_fill, max_width)
    for t in range(graph.n):
        order[t] = search.heap[0]
        node = &search.nodes[order[t]]
        if search.levels:
            cost.entries += _clique_cells(search, order[t])
        else:
            cost.entries += _table_entries(node.degree)
        cost.width = max(cost.width, node.degree)
        if node.degree > max_width or cost.entries >= to_beat:
            return Cost(INFINITY, cost.width)
        _drop_first(search)
        _forget_eliminated(search, node)
        if not _fill_in(search, node, by_fill):
            return Cost(-1, 0)
        for i in range(node.degree):
            _rescore(search, node.neighbours[i], by_fill, max_width)
    return cost
