from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int64_t, uint8_t


cdef extern from "stepwise.h" nogil:
    void add_matches(
        const int8_t* rows, ptrdiff_t width, const int64_t* listed, ptrdiff_t n_listed,
        const double* weights, int8_t value, uint8_t* counts, double* sums,
    )


cdef class Logistic:
    cdef const double[:, ::1] design
    cdef const int8_t[::1] outcomes
    cdef const double[::1] offsets, weights, ridges
    cdef int n, size
    cdef int left_out  # a term whose coefficient stays as it starts, or -1
    cdef double[::1] room
    cdef double* z
    cdef double* slope
    cdef double* curvature
    cdef double* scaled
    cdef double* hessian
    cdef double* factor
    cdef double* gradient
    cdef double* step
    cdef double* trial

    cdef double value(self, const double* beta) noexcept nogil
    cdef void derivatives(self, const double* beta) noexcept nogil
    cdef double minimise(self, double* beta) except -1 nogil
