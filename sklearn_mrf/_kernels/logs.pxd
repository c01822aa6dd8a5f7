from libc.math cimport INFINITY


cdef inline double largest_log(const double* logs, Py_ssize_t n) noexcept nogil:
    """Return the largest of some log weights, which is -inf if all are forbidden."""
    cdef double peak = -INFINITY
    cdef Py_ssize_t k
    for k in range(n):
        peak = max(peak, logs[k])
    return peak
