"""Sums of softplus over rows, each with its derivative."""

import numpy as np

from libc.stddef cimport ptrdiff_t


cdef extern from "logistic.h" nogil:
    double logistic_row(
        double* z, const double* bias, const double* y, double weight, ptrdiff_t n
    )
    double softplus_row(double* z, ptrdiff_t n)


def residuals(
    double[:, ::1] fields,
    const double[::1] biases,
    const double[:, ::1] rows,
    const double[::1] weights,
):
    """Return the weighted log-loss, and turn ``fields`` into its derivative.

    A cell y at log-odds ``z = field + bias`` loses ``softplus(z) - y z``, whose
    derivative is ``sigmoid(z) - y``.
    """
    cdef double loss = 0
    cdef Py_ssize_t r
    with nogil:
        for r in range(rows.shape[0]):
            loss += weights[r] * logistic_row(
                &fields[r, 0], &biases[0], &rows[r, 0], weights[r], rows.shape[1]
            )
    return loss


def softplus_sums(double[:, ::1] fields):
    """Return each row's sum of softplus, and turn ``fields`` into their sigmoids."""
    result = np.zeros(fields.shape[0])
    cdef double[::1] sums = result
    cdef Py_ssize_t r
    if fields.shape[1] == 0:
        return result
    with nogil:
        for r in range(fields.shape[0]):
            sums[r] = softplus_row(&fields[r, 0], fields.shape[1])
    return result
