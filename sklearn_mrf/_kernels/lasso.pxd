from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t


cdef extern from "square.h" nogil:
    ctypedef struct Square:
        void* cells
        int p
        bint is_single

    double cell_at(const Square* W, ptrdiff_t j, ptrdiff_t k)
    void set_cell(const Square* W, ptrdiff_t j, ptrdiff_t k, double value)
    void read_row(const Square* W, ptrdiff_t j, double* out)
    double overwrite(const Square* W, ptrdiff_t j, const double* fresh, const double* scale)
    void along_line(
        const double* near, const double* far, double share, bint keep_signs,
        const Square* out,
    )
    void combine_heads(
        const Square* W, int length, const int32_t* rows, const double* x, int n, double* out
    )
    void combine_rows(
        const double* W, int p, const int32_t* rows, const double* x, int n, double* out
    )
    void mirror_rows(const Square* W, int first, int last, int top, int bottom)
    void gather_block(
        const Square* W, const int32_t* nodes, const double* x, int n, double* H,
        double* slope,
    )


cdef extern from "lasso.h" nogil:
    void add_scaled(const double* x, double factor, double* y, ptrdiff_t n)
    double descend(const double* H, int n, const double* penalty, double* x, double* slope)
    double excesses(
        const double* w, const double* s, const double* penalty, int stride,
        const double* scale, double* out, int n,
    )
    void overrelax(
        const double* old, double share, const double* s, const double* penalty,
        int stride, double* w, int n,
    )
    int copy_counting(const double* x, int n, double* out)
    int support_of(const double* x, int n, int32_t* positions)
    int positions_above(const double* x, int n, double bar, int32_t* positions)


cdef int solve_lasso(
    const double* H, int n, const double* penalty, double* x, double* slope, double tol,
    double* work,
) noexcept nogil
cdef double inverse_form(
    const double* H, int n, const double* v, double* work
) noexcept nogil
