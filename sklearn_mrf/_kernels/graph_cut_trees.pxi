# The maximum flow, by two search trees that are mended after each path.

cdef enum:
    # In place of a parent's arc: joined straight to the source or sink, or cut off.
    TERMINAL = -1
    ORPHAN = -2
    # So many nodes become active at a time, which keeps the search within the cache.
    CACHED_NODES = 4096

cdef enum:
    # In multiply-adds, to pace the checks for Ctrl-C.
    NODE_WORK = 30
    ARC_WORK = 5
    PATH_STEP_WORK = 10


cdef struct Arc:
    double capacity  # what is left of it
    int32_t head, reverse


cdef struct Node:
    double excess   # what is left from the source if > 0, or to the sink if < 0
    int32_t first   # its arcs end at the next node's first
    int32_t parent  # the arc towards its terminal,
    int32_t above   # and that arc's head
    int32_t depth   # its distance from its terminal,
    int32_t stamp   # and the time at which that was known
    int8_t side     # 0 for a free node, which is in neither tree
    int8_t queued


cdef struct Queue:
    int32_t* slots
    Py_ssize_t size, front, back  # it is circular, with one slot to spare


cdef inline void _push(Queue* queue, int32_t v) noexcept nogil:
    queue.slots[queue.back] = v
    queue.back = queue.back + 1 if queue.back + 1 < queue.size else 0


cdef inline int32_t _pop(Queue* queue) noexcept nogil:
    cdef int32_t v = queue.slots[queue.front]
    queue.front = queue.front + 1 if queue.front + 1 < queue.size else 0
    return v


cdef inline double _fitting(double supply, double capacity, double demand) noexcept nogil:
    """The flow that an arc can take from an excess to a deficit, or 0."""
    cdef double half = min(min(supply, demand), capacity) / 2
    return half + fabs(half)  # a maximum with 0 would be compiled to a branch


@cython.final
cdef class _Trees:
    """Two search trees: side 1 grows from the source, side -1 from the sink.

    `link` each edge once. Before each `solve`, set the capacities and excesses.
    """

    cdef Py_ssize_t n
    cdef object memory
    cdef Node* nodes
    cdef Arc* arcs
    cdef Queue active  # the nodes from which a tree may grow
    cdef Queue orphans
    cdef int32_t time  # the number of augmentations so far
    cdef double work

    def __init__(self, Py_ssize_t n, const int64_t[:, ::1] edges):
        if max(n + 1, 2 * edges.shape[0]) > INT32_MAX:
            raise ValueError(
                f"A graph cut takes at most {INT32_MAX // 2} edges, got {edges.shape[0]}."
            )
        # NumPy asks for huge pages, which are far quicker to touch.
        cdef uint8_t[::1] nodes = np.zeros((n + 1) * sizeof(Node), np.uint8)
        cdef uint8_t[::1] arcs = np.empty((2 * edges.shape[0] + 1) * sizeof(Arc), np.uint8)
        cdef int32_t[:, ::1] slots = np.empty((2, n + 1), np.int32)
        cdef Py_ssize_t e, v
        self.n = n
        self.memory = nodes, arcs, slots
        self.nodes = <Node*>&nodes[0]
        self.arcs = <Arc*>&arcs[0]
        self.active = Queue(&slots[0, 0], n + 1, 0, 0)
        self.orphans = Queue(&slots[1, 0], n + 1, 0, 0)
        with nogil:
            # Each node starts at the end of its arcs, and `link` counts it down.
            for e in range(edges.shape[0]):
                self.nodes[edges[e, 0]].first += 1
                self.nodes[edges[e, 1]].first += 1
            for v in range(n):
                self.nodes[v + 1].first += self.nodes[v].first

    cdef inline int32_t link(self, int32_t i, int32_t j, double capacity) noexcept nogil:
        """Add an edge's two arcs, and return the one from i."""
        cdef int32_t forth = self.nodes[i].first - 1
        cdef int32_t back = self.nodes[j].first - 1
        self.nodes[i].first = forth
        self.nodes[j].first = back
        self.arcs[forth] = Arc(capacity, j, back)
        self.arcs[back] = Arc(capacity, i, forth)
        return forth

    cdef inline int32_t _along(self, int side, int32_t arc) noexcept nogil:
        """The arc that carries flow when a tree grows along this one, with no branch."""
        return arc + (side < 0) * (self.arcs[arc].reverse - arc)

    cdef inline double _room(self, int side, int32_t arc) noexcept nogil:
        """The residual capacity for growing a tree along an arc."""
        return self.arcs[self._along(side, arc)].capacity

    cdef inline void _send(self, int32_t arc, double flow) noexcept nogil:
        self.arcs[arc].capacity -= flow
        self.arcs[self.arcs[arc].reverse].capacity += flow

    cdef inline void _activate(self, int32_t v) noexcept nogil:
        if not self.nodes[v].queued:
            self.nodes[v].queued = True
            _push(&self.active, v)

    cdef inline void _orphan(self, int32_t v) noexcept nogil:
        self.nodes[v].parent = ORPHAN
        _push(&self.orphans, v)

    cdef void _plant(self) noexcept nogil:
        """Fill the paths of one arc, which need no trees, and root those at what is left.

        No arc then joins the two trees, so the roots need not be active.
        """
        cdef Node* node
        cdef Node* other
        cdef Arc* forth
        cdef Arc* back
        cdef double excess, flow
        cdef int32_t v, arc
        for v in range(self.n):
            node = &self.nodes[v]
            excess = node.excess
            for arc in range(node.first, node[1].first):
                forth = &self.arcs[arc]
                if forth.head < v:
                    continue
                back = &self.arcs[forth.reverse]
                other = &self.nodes[forth.head]
                flow = _fitting(excess, forth.capacity, -other.excess)
                flow -= _fitting(other.excess, back.capacity, -excess)
                forth.capacity -= flow
                back.capacity += flow
                other.excess += flow
                excess -= flow
            node.excess = excess
            node.side = (node.excess > 0) - (node.excess < 0)
            node.parent = TERMINAL
            node.depth = 1
            node.stamp = 0
            node.queued = False
        self.time = 0

    cdef inline void _join(self, int32_t v) noexcept nogil:
        """Attach a free node to any neighbour that could claim it."""
        cdef Node* node = &self.nodes[v]
        cdef Node* other
        cdef int32_t best = -1
        cdef int32_t arc
        cdef bint can_claim
        for arc in range(node.first, node[1].first):
            other = &self.nodes[self.arcs[arc].head]
            can_claim = (other.side != 0) & (self._room(-other.side, arc) > 0)
            best += can_claim * (arc - best)
        if best >= 0:
            other = &self.nodes[self.arcs[best].head]
            node.side = other.side
            node.parent = best
            node.above = self.arcs[best].head
            node.stamp = other.stamp
            node.depth = other.depth + 1
            self._activate(v)

    cdef inline int32_t _grow(self, int32_t v, int32_t start) noexcept nogil:
        """Claim v's free neighbours, up to an arc to the other tree; return it, or -1."""
        cdef Node* node = &self.nodes[v]
        cdef Node* other
        cdef int side = node.side
        cdef int32_t arc
        cdef bint is_shorter
        for arc in range(start, node[1].first):
            other = &self.nodes[self.arcs[arc].head]
            # Branches on noisy data are mostly mispredicted, so the tests share one.
            is_shorter = (other.stamp <= node.stamp) & (other.depth > node.depth)
            if not (self._room(side, arc) > 0) & ((other.side != side) | is_shorter):
                continue
            if other.side == -side:
                return arc
            if other.side == 0:
                other.side = side
                self._activate(self.arcs[arc].head)
            other.parent = self.arcs[arc].reverse
            other.above = v
            other.stamp = node.stamp
            other.depth = node.depth + 1
        return -1

    cdef inline double _bottleneck(self, int side, int32_t v, double flow) noexcept nogil:
        """The most of ``flow`` that fits between a node and its terminal."""
        cdef Node* node = &self.nodes[v]
        cdef Py_ssize_t steps = 0
        while node.parent != TERMINAL:
            flow = min(flow, self._room(-side, node.parent))
            node = &self.nodes[node.above]
            steps += 1
        self.work += steps * <double>PATH_STEP_WORK
        return min(flow, side * node.excess)

    cdef inline void _drain(self, int side, int32_t v, double flow) noexcept nogil:
        """Send flow between a node and its terminal, and orphan the nodes cut off."""
        cdef int32_t arc
        while self.nodes[v].parent != TERMINAL:
            arc = self._along(-side, self.nodes[v].parent)
            self._send(arc, flow)
            if self.arcs[arc].capacity <= 0:
                self._orphan(v)
            v = self.nodes[v].above
        self.nodes[v].excess -= side * flow
        if self.nodes[v].excess == 0:
            self._orphan(v)

    cdef void _augment(self, int32_t bridge) noexcept nogil:
        """Push all that fits through the bridge."""
        cdef int32_t head = self.arcs[bridge].head
        cdef int32_t tail = self.arcs[self.arcs[bridge].reverse].head
        cdef double flow = self._bottleneck(-1, head, self.arcs[bridge].capacity)
        flow = self._bottleneck(1, tail, flow)
        self._send(bridge, flow)
        self.work += <double>NODE_WORK
        self._drain(-1, head, flow)
        self._drain(1, tail, flow)

    cdef inline int32_t _distance(self, Node* start) noexcept nogil:
        """The length of a node's path to its terminal, or 0 if the path is broken."""
        cdef Node* node = start
        cdef int32_t time = self.time
        cdef int32_t steps = 0
        cdef int32_t total
        while node.stamp != time:
            if node.parent == ORPHAN:
                return 0
            if node.parent == TERMINAL:
                node.stamp = time
                node.depth = 1
                break
            node = &self.nodes[node.above]
            steps += 1
        self.work += steps * <double>PATH_STEP_WORK
        total = steps + node.depth

        # Stamp the path, so that later walks stop as soon as they meet it.
        steps = total
        node = start
        while node.stamp != time:
            node.stamp = time
            node.depth = steps
            node = &self.nodes[node.above]
            steps -= 1
        return total

    cdef void _adopt(self, int32_t v) noexcept nogil:
        """Give an orphan the nearest sound parent, or else free it."""
        cdef Node* node = &self.nodes[v]
        cdef Node* other
        cdef int side = node.side
        cdef int32_t best = -1
        cdef int32_t nearest = INT32_MAX
        cdef int32_t arc, distance
        for arc in range(node.first, node[1].first):
            other = &self.nodes[self.arcs[arc].head]
            if (other.side == side) & (self._room(-side, arc) > 0):
                distance = self._distance(other)
                if 0 < distance < nearest:
                    best = arc
                    nearest = distance
        if best >= 0:
            node.parent = best
            node.above = self.arcs[best].head
            node.stamp = self.time
            node.depth = nearest + 1
            return

        # Its neighbours may claim it again later, and its children become orphans.
        node.side = 0
        for arc in range(node.first, node[1].first):
            other = &self.nodes[self.arcs[arc].head]
            if (other.side != 0) & (not other.queued) & (self._room(-other.side, arc) > 0):
                self._activate(self.arcs[arc].head)
            if (other.side == side) & (other.parent == self.arcs[arc].reverse):
                self._orphan(self.arcs[arc].head)

    cdef inline void _tick(self) noexcept nogil:
        cdef Py_ssize_t v
        if self.time == INT32_MAX:
            # With equal depths, no node looks like a shorter way, which is always safe.
            for v in range(self.n):
                self.nodes[v].stamp = 0
                self.nodes[v].depth = 1
            self.time = 0
        self.time += 1

    cdef int _exhaust(self) except -1 nogil:
        """Grow, augment and adopt, until no node is active."""
        cdef int32_t v, arc
        while self.active.front != self.active.back:
            v = _pop(&self.active)
            self.nodes[v].queued = False
            arc = self.nodes[v].first
            self.work += NODE_WORK + ARC_WORK * <double>(self.nodes[v + 1].first - arc)
            while self.nodes[v].side:
                allow_interrupt(&self.work)
                arc = self._grow(v, arc)
                if arc < 0:
                    break
                self._tick()
                self._augment(self._along(self.nodes[v].side, arc))
                while self.orphans.front != self.orphans.back:
                    self._adopt(_pop(&self.orphans))
        return 0

    cdef int solve(self) except -1 nogil:
        """Push flow until the two trees can no longer meet."""
        cdef Py_ssize_t v
        self._plant()
        for v in range(self.n):
            if not self.nodes[v].side:
                self._join(v)
            if v % CACHED_NODES == CACHED_NODES - 1:
                self._exhaust()
        return self._exhaust()
