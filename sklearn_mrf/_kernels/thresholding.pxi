# What the cells of S beyond their penalties say of the solution, before any sweep.


@cython.final
cdef class _Links:
    """Lists the cells below the diagonal with ``|S| > penalty``, a row at a time."""

    cdef const double[:, ::1] S, penalty
    cdef double[:, ::1] room
    cdef double* excess  # of each cell of the row
    cdef int32_t[::1] columns

    def __init__(self, S, penalty):
        self.S = S
        self.penalty = penalty
        self.room = np.zeros((3, len(S)))
        self.room[1, :] = 1
        self.excess = &self.room[2, 0]
        self.columns = np.empty(len(S), dtype=np.int32)

    cdef int find(self, int j) noexcept nogil:
        """List row j's columns, and return their number."""
        cdef int stride = self.penalty.shape[0] > 1
        cdef double worst = excesses(
            &self.S[j, 0], &self.room[0, 0], &self.penalty[j * stride, 0], stride,
            &self.room[1, 0], self.excess, j,
        )
        return positions_above(self.excess, j, 0, &self.columns[0]) if worst > 0 else 0


cdef inline int _root(int32_t* parent, int node) noexcept nogil:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


def components(S, penalty):
    """Return the first node of each node's component, in the graph ``|S| > penalty``."""
    cdef _Links links = _Links(S, penalty)
    result = np.arange(len(S), dtype=np.int32)
    cdef int32_t[::1] parent = result
    cdef int j, a, own, other
    with nogil:
        for j in range(parent.shape[0]):
            own = j
            for a in range(links.find(j)):
                other = _root(&parent[0], links.columns[a])
                parent[max(own, other)] = min(own, other)
                own = min(own, other)
        for j in range(parent.shape[0]):
            parent[j] = _root(&parent[0], j)
    return result


def thresholded(S, penalty, const double[::1] diagonal, dtype):
    """Return the matrix nearest to zero that is within the penalties of S.

    Return None if it looks indefinite: if a node's squared correlations add up to 1.
    """
    cdef _Links links = _Links(S, penalty)
    result = np.zeros(S.shape, dtype)
    cdef Square W = _square(result)
    cdef double[::1] explained = np.zeros(len(S))
    cdef double size, squared
    cdef int j, k, a
    for j in range(W.p):
        set_cell(&W, j, j, diagonal[j])
        for a in range(links.find(j)):
            k = links.columns[a]
            size = links.excess[k]
            set_cell(&W, j, k, copysign(size, links.S[j, k]))
            set_cell(&W, k, j, copysign(size, links.S[j, k]))
            squared = (size / diagonal[j]) * (size / diagonal[k])
            explained[j] += squared
            explained[k] += squared
            if max(explained[j], explained[k]) >= 1:
                return None
    return result
