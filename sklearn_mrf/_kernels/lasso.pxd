from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t


cdef extern from "lasso.h" nogil:
    void add_scaled(const double* x, double factor, double* y, ptrdiff_t n)
    double descend(const double* H, int n, const double* penalty, double* x, double* slope)
    double excesses(
        const double* w, const double* s, const double* penalty, int stride,
        const double* scale, double* out, int n,
    )
    double overwrite(
        const double* fresh, const double* scale, double* old, double* work, int n
    )
    int support_of(const double* x, int n, int32_t* positions)


cdef int solve_lasso(
    const double* H, int n, const double* penalty, double* x, double* slope, double tol,
    double* work,
) noexcept nogil
cdef double inverse_form(
    const double* H, int n, const double* v, double* work
) noexcept nogil
