# An order of elimination with little fill: approximate minimum degree.
#
# An eliminated node becomes an element, which stands for the clique of its neighbours.
# Nodes with the same neighbours merge, and degrees are upper bounds that are quick to find.

cdef enum:
    HUB_DEGREE = 10  # times the root of the size; such nodes go last, without upkeep
    VISIT_WORK = 10  # multiply-adds' worth of time to follow a link


cdef struct Node:
    # A node lists its elements and then its neighbours. An element lists its nodes.
    int32_t* items
    int32_t length
    int32_t n_elements
    int32_t weight   # the nodes that it stands for; 0 once it is merged or eliminated
    int32_t degree   # of an element, its nodes' total weight, or NONE once absorbed
    int32_t seen     # the last pivot that reached it
    int32_t outside  # of an element: its weight beyond that pivot's neighbours
    int32_t next     # among the nodes of its degree, or of its hash
    int32_t previous
    int32_t follower  # the nodes that it stands for form a ring
    uint32_t hash


@cython.final
cdef class _Quotient:
    """The graph that remains in the course of an elimination."""

    cdef Node* nodes
    cdef int32_t[::1] links, pool, by_degree, by_hash, pivots, order
    cdef int64_t[::1] marks
    cdef int64_t mark, used
    cdef int n, n_left, n_pivots, n_ordered, least
    cdef double work

    def __cinit__(self, const int64_t[::1] starts, const int32_t[::1] columns):
        cdef int n = starts.shape[0] - 1, i
        cdef int64_t k
        cdef Node* node
        self.n = self.n_left = n
        self.nodes = <Node*>calloc(n, sizeof(Node))
        if self.nodes == NULL:
            raise MemoryError
        self.links = np.empty(starts[n] + 1, np.int32)
        # Live elements never list more than the links that they replace.
        self.pool = np.empty(starts[n] + 3 * <int64_t>n, np.int32)
        self.by_degree, self.by_hash, self.pivots, self.order = np.full((4, n), NONE, np.int32)
        self.marks = np.zeros(n, np.int64)
        for i in range(n):
            self.nodes[i].weight = starts[i + 1] - starts[i] <= HUB_DEGREE * sqrt(n)
            if not self.nodes[i].weight:
                self.n_left -= 1
                self.order[self.n_left] = i
        for i in range(n):
            node = &self.nodes[i]
            node.items = &self.links[starts[i]]
            node.seen = NONE
            node.follower = i
            if node.weight:
                for k in range(starts[i], starts[i + 1]):
                    if columns[k] != i and self.nodes[columns[k]].weight:
                        node.items[node.length] = columns[k]
                        node.length += 1
                node.degree = node.length
                self.enlist(i)

    def __dealloc__(self):
        free(self.nodes)

    cdef inline void enlist(self, int i) noexcept nogil:
        cdef Node* node = &self.nodes[i]
        node.previous = NONE
        node.next = self.by_degree[node.degree]
        if node.next != NONE:
            self.nodes[node.next].previous = i
        self.by_degree[node.degree] = i
        self.least = min(self.least, node.degree)

    cdef inline void delist(self, Node* node) noexcept nogil:
        if node.next != NONE:
            self.nodes[node.next].previous = node.previous
        if node.previous == NONE:
            self.by_degree[node.degree] = node.next
        else:
            self.nodes[node.previous].next = node.next

    cdef inline void emit(self, int i) noexcept nogil:
        """Put next in the order all that a node stands for."""
        for _ in range(self.nodes[i].weight):
            self.order[self.n_ordered] = i
            self.n_ordered += 1
            self.n_left -= 1
            i = self.nodes[i].follower
        self.nodes[i].weight = 0

    cdef void compact(self) noexcept nogil:
        """Reclaim the lists of absorbed elements."""
        cdef int k, n_live = 0
        cdef Node* element
        self.used = 0
        for k in range(self.n_pivots):
            element = &self.nodes[self.pivots[k]]
            if element.degree != NONE:
                memmove(&self.pool[self.used], element.items, element.length * sizeof(int32_t))
                element.items = &self.pool[self.used]
                self.used += element.length
                self.pivots[n_live] = self.pivots[k]
                n_live += 1
        self.n_pivots = n_live

    cdef inline void gather(self, int p, const int32_t* items, int length) noexcept nogil:
        """Add to the new element those of the nodes that it lacks."""
        cdef int k
        cdef Node* node
        for k in range(length):
            node = &self.nodes[items[k]]
            if node.weight and node.seen != p:
                node.seen = p
                self.delist(node)
                self.pool[self.used] = items[k]
                self.used += 1

    cdef void form_element(self, int p) noexcept nogil:
        """Eliminate a node, whose element absorbs those that it was in."""
        cdef Node* pivot = &self.nodes[p]
        cdef Node* element
        cdef int k
        if self.used + self.n > self.pool.shape[0]:
            self.compact()
        cdef int64_t first = self.used
        self.delist(pivot)
        self.emit(p)
        for k in range(pivot.n_elements):
            element = &self.nodes[pivot.items[k]]
            if element.degree != NONE:
                self.gather(p, element.items, element.length)
                element.degree = NONE
        self.gather(p, pivot.items + pivot.n_elements, pivot.length - pivot.n_elements)
        pivot.items = &self.pool[first]
        pivot.length = self.used - first
        self.pivots[self.n_pivots] = p
        self.n_pivots += 1

    cdef void measure_elements(self, int p) noexcept nogil:
        """Find how far each element that meets the new one reaches beyond it."""
        cdef int a, k
        cdef Node* node
        cdef Node* element
        for a in range(self.nodes[p].length):
            node = &self.nodes[self.nodes[p].items[a]]
            self.work += VISIT_WORK * node.length
            for k in range(node.n_elements):
                element = &self.nodes[node.items[k]]
                if element.seen != p:
                    element.seen = p
                    element.outside = element.degree
                element.outside -= node.weight

    cdef void prune(self, int i, int p) noexcept nogil:
        """Replace by the new element all that it covers in a node's list."""
        cdef Node* node = &self.nodes[i]
        cdef Node* other
        cdef int32_t* items = node.items
        cdef int k, n_elements, length = 0
        cdef int64_t beyond = 0
        cdef uint32_t total = 0
        for k in range(node.n_elements):
            other = &self.nodes[items[k]]
            if other.outside <= 0:
                other.degree = NONE
            else:
                beyond += other.outside
                total += items[k]
                items[length] = items[k]
                length += 1
        n_elements = length
        for k in range(node.n_elements, node.length):
            other = &self.nodes[items[k]]
            if other.weight and other.seen != p:
                beyond += other.weight
                total += items[k]
                items[length] = items[k]
                length += 1
        if length == 0:
            # It has no neighbour but the pivot's, so eliminating it now fills nothing.
            self.emit(i)
            return
        # There is room, since the pivot or one of its elements has left the list.
        items[length] = items[n_elements]
        items[n_elements] = p
        node.length = length + 1
        node.n_elements = n_elements + 1
        node.degree = min(node.degree, beyond)
        node.hash = total % <uint32_t>self.nodes[p].length
        node.next = self.by_hash[node.hash]
        self.by_hash[node.hash] = i

    cdef inline bint is_twin(self, Node* marked, Node* other) noexcept nogil:
        cdef int k
        if other.weight == 0 or other.length != marked.length:
            return False
        for k in range(other.length):
            if self.marks[other.items[k]] != self.mark:
                return False
        return True

    cdef void merge_twins(self, int i) noexcept nogil:
        """Merge the nodes with equal lists, in the chain that starts at this one."""
        cdef int j, k
        cdef Node* node
        cdef Node* other
        while i != NONE:
            node = &self.nodes[i]
            i = j = node.next
            if node.weight == 0 or j == NONE:
                continue
            self.mark += 1
            for k in range(node.length):
                self.marks[node.items[k]] = self.mark
            while j != NONE:
                other = &self.nodes[j]
                j = other.next
                if self.is_twin(node, other):
                    node.weight += other.weight
                    other.weight = 0
                    node.follower, other.follower = other.follower, node.follower

    cdef void renew_degrees(self, int p) noexcept nogil:
        cdef Node* pivot = &self.nodes[p]
        cdef Node* node
        cdef int k, length = 0
        pivot.degree = 0
        for k in range(pivot.length):
            node = &self.nodes[pivot.items[k]]
            if node.weight:
                pivot.degree += node.weight
                pivot.items[length] = pivot.items[k]
                length += 1
        pivot.length = length
        for k in range(length):
            node = &self.nodes[pivot.items[k]]
            node.degree = min(node.degree + pivot.degree, self.n_left) - node.weight
            self.enlist(pivot.items[k])

    cdef int eliminate(self, double most_entries) except -1 nogil:
        """Fill in the order. Return False once the factor is seen to be too large."""
        cdef int p, k, width
        cdef Node* pivot
        cdef double entries = 0
        while self.n_left:
            while self.by_degree[self.least] == NONE:
                self.least += 1
            # Each link among the remaining nodes will be an entry.
            if entries + <double>self.least * self.n_left / 2 > most_entries:
                return False
            p = self.by_degree[self.least]
            pivot = &self.nodes[p]
            width = self.n_left
            self.form_element(p)
            self.measure_elements(p)
            for k in range(pivot.length):
                self.prune(pivot.items[k], p)
            for k in range(pivot.length):
                self.merge_twins(self.by_hash[k])
                self.by_hash[k] = NONE
            self.renew_degrees(p)
            width -= self.n_left
            entries += width * (pivot.degree + width / 2.0)
            allow_interrupt(&self.work)
        return True


def minimum_degree(const int64_t[::1] starts, const int32_t[::1] columns, double most_entries):
    """Return an order for a symmetric pattern, or None if its factor is too large."""
    cdef _Quotient graph = _Quotient(starts, columns)
    cdef bint fits
    with nogil:
        fits = graph.eliminate(most_entries)
    return np.array(graph.order) if fits else None
