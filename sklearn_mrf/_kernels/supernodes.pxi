# The pattern of a Cholesky factor, as supernodes: runs of columns that share their rows.

cdef enum:
    MAX_WIDTH = 192  # enough for BLAS, while each call stays brief
    # A supernode may store so many zeros, and besides one entry in ZERO_RATIO.
    FREE_ZEROS = 8
    ZERO_RATIO = 10


def postorder(const int64_t[::1] starts, const int32_t[::1] columns, const int32_t[::1] order):
    """Return an order with the same fill, in which each subtree's nodes are a run."""
    cdef int n = order.shape[0], i, j, above
    cdef int64_t k
    cdef int32_t[::1] place, parents, ancestors, sizes, ends
    place, parents, ancestors = np.full((3, n), n, np.int32)
    sizes, ends = np.ones((2, n + 1), np.int32)
    result = np.empty(n, np.int32)
    cdef int32_t[::1] out = result
    with nogil:
        for j in range(n):
            place[order[j]] = j
            for k in range(starts[order[j]], starts[order[j] + 1]):
                i = place[columns[k]]
                while i < j:
                    above = ancestors[i]
                    ancestors[i] = j
                    if above == n:
                        parents[i] = j
                        sizes[j] += sizes[i]
                    i = above
        # The last child to be eliminated has the most rows, and stays by its parent.
        ends[n] = n
        for j in range(n - 1, -1, -1):
            ends[j] = ends[parents[j]] - 1
            ends[parents[j]] -= sizes[j]
            out[ends[j]] = order[j]
    return result


@cython.final
cdef class _Pattern:
    """The supernodes so far, and the rows of the open one at the end of ``rows``."""

    cdef int32_t[::1] firsts, rows, marks, first_child, sibling
    cdef int64_t[::1] starts
    cdef int64_t end
    cdef int n, count, chain
    cdef double entries

    def __cinit__(self, int n):
        self.n = n
        self.firsts = np.zeros(n + 1, np.int32)
        self.starts = np.zeros(n + 1, np.int64)
        self.rows = np.empty(4 * <int64_t>n, np.int32)
        self.marks, self.first_child, self.sibling = np.full((3, n), NONE, np.int32)

    cdef inline void add(self, const int32_t* rows, int64_t length, int j) noexcept nogil:
        """Add the rows from j on that are new to this chain of parents."""
        cdef int64_t k
        for k in range(length):
            if rows[k] >= j and self.marks[rows[k]] != self.chain:
                self.marks[rows[k]] = self.chain
                self.rows[self.end] = rows[k]
                self.end += 1

    cdef int close(self, int j, int64_t end) except -1 nogil:
        """End the open supernode before column j, and before ``end`` in ``rows``."""
        cdef int64_t k, start = self.starts[self.count]
        cdef int parent = self.n
        self.entries += <double>(end - start) * (j - self.firsts[self.count])
        for k in range(start, end):
            if self.rows[k] >= j:
                parent = min(parent, self.rows[k])
        if parent == j:
            # The chain goes on, so the next supernode inherits the rows.
            for k in range(start, end):
                if self.rows[k] >= j:
                    self.rows[self.end] = self.rows[k]
                    self.end += 1
        elif parent < self.n:
            self.sibling[self.count] = self.first_child[parent]
            self.first_child[parent] = self.count
        self.count += 1
        self.firsts[self.count] = j
        self.starts[self.count] = end
        if self.end + 2 * <int64_t>self.n > self.rows.shape[0]:
            with gil:
                self.rows = np.concatenate([self.rows, np.empty_like(self.rows)])
        return 0


def supernodes(const int64_t[::1] starts, const int32_t[::1] columns, double most_entries):
    """Return each supernode's first column, the start of its rows, and those, unsorted.

    The pattern is the upper triangle of a matrix in postorder. The rows include the
    supernode's own columns. None means that the factor has too many entries.
    """
    cdef int n = starts.shape[0] - 1, child, width
    cdef int32_t j
    cdef int64_t before, zeros = 0
    cdef double work = 0
    cdef _Pattern found = _Pattern(n)
    with nogil:
        for j in range(n):
            if j and found.marks[j] != found.chain:
                found.close(j, found.end)
                found.chain = j
                zeros = 0
            before = found.end
            found.add(&j, 1, j)
            found.add(&columns[0] + starts[j], starts[j + 1] - starts[j], j)
            child = found.first_child[j]
            while child != NONE:
                found.add(
                    &found.rows[found.starts[child]],
                    found.starts[child + 1] - found.starts[child],
                    j,
                )
                child = found.sibling[child]
            width = j - found.firsts[found.count]
            zeros += width * (found.end - before)
            if width == MAX_WIDTH or zeros > (
                FREE_ZEROS + width * (before - found.starts[found.count]) // ZERO_RATIO
            ):
                found.close(j, before)
                zeros = 0
            if found.entries > most_entries:
                break
            work += VISIT_WORK * (found.end - before)
            allow_interrupt(&work)
        found.close(n, found.end)
    if found.entries > most_entries:
        return None
    return (
        np.array(found.firsts[: found.count + 1]),
        np.array(found.starts[: found.count + 1]),
        np.array(found.rows[: found.end]),
    )
