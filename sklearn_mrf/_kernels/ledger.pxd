from libc.stdint cimport int32_t, uint8_t


cdef class Worths:
    cdef int fill(
        self, int node, const int32_t* candidates, const uint8_t* linked, int n_candidates,
        double* worths,
    ) except -1
