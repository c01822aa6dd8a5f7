from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from .elimination cimport Graph
from .team cimport Team


cdef extern from "clique.h":
    enum: MAX_SEPARATOR, DRAWS, PRODUCTS, LOG_SUMS, LOG_MAXIMA


cdef enum:
    ENTRY_WORK = 4  # multiply-adds for one entry of a table, in one direction


cdef struct Step:
    # The elimination of one node. Its parent is the step of its separator's last member.
    int32_t node
    int32_t size         # of its separator
    int32_t first_child  # a step, or -1
    int32_t sibling      # the parent's next child, or -1
    uint32_t mask        # which bits of the parent's separator this one has
    int64_t start        # in Schedule.members and Schedule.edges
    int64_t offset       # in the table of chances


cdef struct Schedule:
    int n, width, max_children
    double entries     # over all separator tables
    double transient   # the most message entries alive at once
    Step* steps        # NULL when the tree is too large to compile
    int32_t* members   # separators, as steps, latest first
    int64_t* edges     # the edge from the step's node to each member, or -1


cdef struct Pass:
    # Set by the caller:
    const Schedule* schedule
    const double* weights
    const double* biases
    double* chances  # gets each node's P(x = 1 | separator)
    # Set by open_pass:
    double** tables  # each step's message going up, and its separator's marginal going down
    void* children   # work space for one clique's children
    double log_z
    int mode         # PRODUCTS, LOG_SUMS or LOG_MAXIMA


cdef int compile_schedule(
    const Graph* graph, const int64_t* edge_of, double max_entries, Schedule* schedule
) noexcept nogil
cdef void free_schedule(Schedule* schedule) noexcept nogil
cdef int open_pass(Pass* run, bint maximise) except -1 nogil
cdef void close_pass(Pass* run) noexcept nogil
cdef int step_up(Pass* run, int t, Team team) except -1 nogil
cdef int step_down(
    Pass* run, int t, double* nodes, double* edges, Team team
) except -1 nogil
cdef void draw_states(
    const Schedule* schedule, const double* chances, uint64_t seed, uint8_t* states
) noexcept nogil
