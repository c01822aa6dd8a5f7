from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t


cdef extern from "lasso.h" nogil:
    void add_scaled(const double* x, double factor, double* y, ptrdiff_t n)
    void combine_rows(
        const double* W, int p, const int32_t* rows, const double* x, int n, double* out
    )
    void gather_block(
        const double* W, int p, const int32_t* nodes, const double* x, int n, double* H,
        double* slope,
    )
    double descend(const double* H, int n, const double* penalty, double* x, double* slope)
    double excesses(
        const double* w, const double* s, const double* penalty, int stride,
        const double* scale, double* out, int n,
    )
    void overrelax(
        const double* old, double share, const double* s, const double* penalty,
        int stride, double* w, int n,
    )
    double overwrite(const double* fresh, const double* scale, double* old, int n)
    int support_of(const double* x, int n, int32_t* positions)


cdef int solve_lasso(
    const double* H, int n, const double* penalty, double* x, double* slope, double tol,
    double* work,
) noexcept nogil
cdef double inverse_form(
    const double* H, int n, const double* v, double* work
) noexcept nogil
