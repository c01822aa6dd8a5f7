from libc.stdint cimport int32_t, int64_t


cdef struct Graph:
    # CSR form: node v is joined to neighbours[starts[v]:starts[v + 1]].
    int n
    const int64_t* starts
    const int32_t* neighbours


cdef struct Cost:
    double entries  # over all tables; -1 when memory ran out
    int width       # the size of the largest separator


cdef Cost choose_order(const Graph* graph, int max_width, int32_t* order) noexcept nogil
cdef Cost choose_weighted_order(
    const Graph* graph, const int64_t* levels, int max_width, double max_cost, int32_t* order
) noexcept nogil
