from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from .elimination cimport Graph


cdef extern from "clique.h":
    enum: MAX_SEPARATOR, DRAWS, PRODUCTS, LOG_SUMS, LOG_MAXIMA


cdef struct Step:
    int32_t node, size, first_child, sibling
    uint32_t mask    # which bits of the parent's separator this one has
    int64_t start    # in Schedule.members and Schedule.edges
    int64_t offset   # in the table of chances


cdef struct Schedule:
    int n, width, max_children
    double entries     # over all separator tables
    double transient   # the most message entries alive at once
    Step* steps        # NULL when the tree is too large to compile
    int32_t* members   # separators, as steps, latest first
    int64_t* edges     # the edge from the step's node to each member, or -1


cdef struct Pass:
    const Schedule* schedule
    const double* weights
    const double* biases
    double* chances
    double** tables
    void* children
    double log_z
    int mode, n_threads


cdef int compile_schedule(
    const Graph* graph, const int64_t* edge_of, double max_entries, Schedule* schedule
) noexcept nogil
cdef void free_schedule(Schedule* schedule) noexcept nogil
cdef int open_pass(Pass* run, bint maximise) noexcept nogil
cdef void close_pass(Pass* run) noexcept nogil
cdef int step_up(Pass* run, int t) noexcept nogil
cdef int step_down(Pass* run, int t, double* nodes, double* edges) noexcept nogil
cdef void draw_states(
    const Schedule* schedule, const double* chances, uint64_t seed, uint8_t* states
) noexcept nogil
