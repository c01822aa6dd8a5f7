# The correlation that chains of gaps carry, for binary_worths.pyx.


cdef class GapChains:
    """A graph in CSR form, with each arc's correlation and each node's missing share."""

    cdef const int64_t[::1] starts
    cdef const int32_t[::1] neighbours
    cdef const double[::1] correlations, shares
    # What reaches each node, and the nodes reached, by this step and by the next. The
    # former is zero between calls, so that a call's time does not grow with the graph.
    cdef double[:, ::1] reach
    cdef int32_t[:, ::1] reached

    def __init__(self, starts, neighbours, correlations, shares):
        self.starts = starts
        self.neighbours = neighbours
        self.correlations = correlations
        self.shares = shares
        self.reach = np.zeros((2, len(shares)))
        self.reached = np.empty((2, len(shares)), dtype=np.int32)

    def carried(self, int node, const int64_t[::1] ends, int longest):
        """Return what the chains of up to ``longest`` edges carry between two ``ends``.

        A chain carries the product of its correlations and its inner nodes' shares. It
        passes through neither ``node`` nor its own start.
        """
        result = np.zeros((ends.shape[0], ends.shape[0]))
        cdef double[:, ::1] sums = result
        cdef int j, k, step, n_reached
        for j in range(ends.shape[0]):
            self.reached[0, 0] = ends[j]
            self.reach[0, ends[j]] = 1
            n_reached = 1
            for step in range(longest):
                n_reached = self._extend(step, n_reached, node, ends[j])
                for k in range(ends.shape[0]):
                    sums[j, k] += self.reach[1 - step % 2, ends[k]]
            for k in range(n_reached):
                self.reach[longest % 2, self.reached[longest % 2, k]] = 0
        return result

    cdef int _extend(self, int step, int n_reached, int node, int start) noexcept:
        """Add an edge to every chain, and return the number of nodes then reached."""
        cdef int now = step % 2, then = 1 - now, n_next = 0, k, last, other
        cdef double passed, added
        cdef int64_t arc
        for k in range(n_reached):
            last = self.reached[now, k]
            passed = self.reach[now, last] * (self.shares[last] if step else 1)
            self.reach[now, last] = 0
            for arc in range(self.starts[last], self.starts[last + 1]):
                other = self.neighbours[arc]
                added = passed * self.correlations[arc]
                if other == node or other == start or not added > 0:
                    continue
                if self.reach[then, other] == 0:
                    self.reached[then, n_next] = other
                    n_next += 1
                self.reach[then, other] += added
        return n_next
