# Sums over gaps that fall into small linked groups, for hidden_cells.pyx. Listing such a
# group's states takes less time than planning its junction tree.

cdef enum:
    LARGEST_GROUP = 8
    MOST_STATES = 256

# Products of potentials stay in range while the sum of their logs' sizes is below this.
cdef double LARGEST_LOG = 600


@cython.final
cdef class _Groups:
    """Work space for the groups of one row at a time."""

    cdef const double[::1] weights, odds_ratios  # by edge of the whole model
    cdef int32_t[::1] members  # the nodes, group after group
    cdef int32_t[::1] starts   # of each group among those
    cdef int32_t[::1] bit      # each node's place in its group
    cdef int n_groups
    cdef double table[MOST_STATES]

    def __init__(self, n_nodes, weights):
        self.weights = weights
        self.odds_ratios = np.exp(np.clip(weights, -LARGEST_LOG, LARGEST_LOG))
        self.members, self.starts, self.bit = np.zeros((3, n_nodes + 1), dtype=np.int32)

    cdef bint find(
        self, const Graph* graph, const int64_t* edge_of, const double* biases
    ) noexcept nogil:
        """List the groups; return whether all are small, and safe from overflow."""
        cdef int root, node, other, first, head = 0, tail = 0
        cdef int64_t k
        cdef double size
        self.n_groups = 0
        for node in range(graph.n):
            self.bit[node] = -1
        for root in range(graph.n):
            if self.bit[root] >= 0:
                continue
            first = tail
            self.bit[root] = 0
            self.members[tail] = root
            tail += 1
            size = 0
            while head < tail:
                node = self.members[head]
                head += 1
                size += fabs(biases[node])
                for k in range(graph.starts[node], graph.starts[node + 1]):
                    size += fabs(self.weights[edge_of[k]])
                    other = graph.neighbours[k]
                    if self.bit[other] < 0:
                        self.bit[other] = tail - first
                        self.members[tail] = other
                        tail += 1
                if tail - first > LARGEST_GROUP or not size < LARGEST_LOG:
                    return False
            self.n_groups += 1
            self.starts[self.n_groups] = tail
        return True

    cdef double sum_out(
        self, const Graph* graph, const int64_t* edge_of, const double* biases,
        double* means, double* pair_means,
    ) noexcept nogil:
        """Return the log Z of the groups found, and write the nodes' and edges' means."""
        cdef double log_z = 0, share
        cdef const int32_t* members
        cdef int g, t, size, both
        cdef int64_t k
        for g in range(self.n_groups):
            members = &self.members[self.starts[g]]
            size = self.starts[g + 1] - self.starts[g]
            self._list_states(graph, edge_of, biases, members, size)
            self._sum_supersets(size)
            log_z += log(self.table[0])
            share = 1 / self.table[0]
            for t in range(size):
                means[members[t]] = min(share * self.table[1 << t], 1)
                for k in range(graph.starts[members[t]], graph.starts[members[t] + 1]):
                    both = 1 << t | 1 << self.bit[graph.neighbours[k]]
                    pair_means[edge_of[k]] = share * self.table[both]
        return log_z

    cdef inline void _list_states(
        self, const Graph* graph, const int64_t* edge_of, const double* biases,
        const int32_t* members, int size,
    ) noexcept nogil:
        """Write each state's potential, doubling the table for one node at a time."""
        cdef double ratios[LARGEST_GROUP]
        cdef double* on
        cdef int t, s, state
        cdef int64_t k
        self.table[0] = 1
        for t in range(size):
            for s in range(t):
                ratios[s] = 1
            for k in range(graph.starts[members[t]], graph.starts[members[t] + 1]):
                ratios[self.bit[graph.neighbours[k]]] = self.odds_ratios[edge_of[k]]
            # First the node's odds in each state of the earlier ones.
            on = &self.table[1 << t]
            on[0] = exp(biases[members[t]])
            for s in range(t):
                for state in range(1 << s):
                    on[(1 << s) + state] = on[state] * ratios[s]
            for state in range(1 << t):
                on[state] *= self.table[state]

    cdef inline void _sum_supersets(self, int size) noexcept nogil:
        """Give each set of nodes the total potential of the states that have it on."""
        cdef int t, upper, state
        cdef double* off
        for t in range(size):
            for upper in range(1 << (size - 1 - t)):
                off = &self.table[upper << (t + 1)]
                for state in range(1 << t):
                    off[state] += off[(1 << t) + state]
