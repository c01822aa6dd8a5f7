from libc.stdint cimport int32_t, int64_t, uint64_t

from .arena cimport Arena
from .elimination cimport Graph
from .random cimport next_uniform


cdef struct Discrete:
    # An all-discrete model, in the layout of MixedModel.
    Graph graph
    const int64_t* edge_of
    const int64_t* levels
    const int64_t* own_starts
    const int64_t* table_starts
    const double* own
    const double* tables


cdef struct Chances:
    # Zeroed room for the marginals. Those of the nodes have the layout of `own`.
    double* nodes
    double* pairs
    const int64_t* pair_starts


cdef struct Step:
    int32_t node, size  # the node summed out, and the members of its separator
    int32_t first_child, sibling
    int32_t* members  # steps, ascending: the first is the parent, and the slowest digit
    int64_t offset, entries  # of its message


cdef struct Tree:
    int width
    double cells    # over all cliques: the work of a pass
    double entries  # over all messages, and the room that going down needs
    Step* steps     # NULL for a tree past its limit
    int32_t* position  # each node's step


cdef enum Algebra:
    PRODUCTS, LOGS, MAXIMA


cdef struct Pass:
    const Discrete* model
    const Tree* tree
    Arena* arena
    Algebra algebra
    double* messages  # each scaled so that its largest entry is 1, or 0 in logs
    double* peaks     # what each was divided by, or in logs lowered by
    double* least     # each one's smallest positive entry, among products
    double log_z      # or the mode's log potential; -inf if no state is allowed
    double work


cdef int plan_tree(const Discrete* model, double max_cells, Arena* arena, Tree* tree) except -1 nogil
cdef int pass_up(
    const Discrete* model, const Tree* tree, bint maximise, Arena* arena, Pass* run
) except -1 nogil
cdef int pass_down(Pass* run, Chances* chances) except -1 nogil
cdef int draw_states(Pass* run, Py_ssize_t n_draws, uint64_t* random, int32_t* states) except -1 nogil
cdef double exponentiate(double* values, Py_ssize_t n) noexcept nogil


cdef inline int draw_level(const double* weights, int n, uint64_t* random) noexcept nogil:
    """Draw a level in proportion to its weight, and never one whose weight is zero."""
    cdef double left = 0
    cdef int level
    cdef int chosen = 0
    for level in range(n):
        left += weights[level]
    left *= next_uniform(random)
    for level in range(n):
        if weights[level] > 0:
            chosen = level
            left -= weights[level]
            if left < 0:
                break
    return chosen
