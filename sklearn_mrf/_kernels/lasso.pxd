from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t


cdef extern from "lasso.h" nogil:
    void add_scaled(const double*, double, double*, ptrdiff_t)
    double descend(const double*, int, const double*, double*, double*)
    double excesses(
        const double*, const double*, const double*, int, const double*, double*, int
    )
    double overwrite(const double*, const double*, double*, double*, int)
    int support_of(const double*, int, int32_t*)


cdef int solve_lasso(
    const double* H, int n, const double* penalty, double* x, double* slope, double tol,
    double* work,
) noexcept nogil
cdef double inverse_form(
    const double* H, int n, const double* v, double* work
) noexcept nogil
