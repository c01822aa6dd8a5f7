# The pseudo-likelihood of completed rows, for hidden_cells.pyx.

cdef extern from "hidden_cells_copies.h" nogil:
    double copy_terms(
        const int8_t* row, const int8_t* first, const double* fields, const double* W,
        int p, double weight, double* sums, double* cross, double* z, int32_t* changes,
    )


def copy_residuals(
    const int8_t[:, ::1] rows,
    const double[::1] shares,
    const int64_t[::1] starts,
    const double[:, ::1] fields,
    const double[:, ::1] W,
):
    """Return the weighted log-loss of groups of rows, and two sums of their residuals.

    Group g has the rows from ``starts[g]`` to ``starts[g + 1]``, and ``fields[g]`` are
    the log-odds in its first. With residuals R, the sums are those of R by group, and
    ``D'R``, where D is each row less its group's first.
    """
    cdef int p = rows.shape[1]
    by_group = np.zeros((fields.shape[0], p))
    by_change = np.zeros((p, p))
    cdef double[:, ::1] sums = by_group, cross = by_change
    cdef double[::1] z = np.empty(p)
    cdef int32_t[::1] changes = np.empty(p, dtype=np.int32)
    cdef double loss = 0
    cdef Py_ssize_t g, r
    with nogil:
        for g in range(fields.shape[0]):
            for r in range(starts[g], starts[g + 1]):
                loss += copy_terms(
                    &rows[r, 0], &rows[starts[g], 0], &fields[g, 0], &W[0, 0], p, shares[r],
                    &sums[g, 0], &cross[0, 0], &z[0], &changes[0],
                )
    return loss, by_group, by_change
