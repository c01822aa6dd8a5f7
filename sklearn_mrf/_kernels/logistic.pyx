"""Sums of softplus over rows, each with its derivative."""

import numpy as np

from libc.math cimport fabs, isnan
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int32_t, int64_t
from libc.string cimport memcpy, memset

from .signals cimport allow_interrupt

include "logistic_lookup.pxi"


cdef extern from "logistic.h" nogil:
    double softplus_row(double* z, ptrdiff_t n)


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
