"""Fixed-point iterations: reweighted belief propagation, and mean field."""

import numpy as np

from cython.parallel cimport prange
from libc.math cimport INFINITY, exp, fabs
from libc.stdint cimport int32_t, int64_t

from .signals cimport allow_interrupt


cdef extern from "propagation.h" nogil:
    enum: RUN
    double update_logs(
        int, const int64_t*, const double*, const double*, double, double*, double*
    )
    double update_odds(
        int, const int64_t*, const double*, const double*, double, double*, double*
    )


def propagate(
    const int64_t[:, ::1] edges,
    const double[::1] couplings,
    const double[::1] biases,
    const double[::1] rho,
    double[:, ::1] messages,
    double damping,
    int max_iter,
    double tol,
    int n_threads,
):
    """Update all messages in parallel, in place, until none changes by ``tol``.

    ``messages[0]`` run from each edge's first node to its second, and ``messages[1]``
    back. ``couplings`` are the weights over ``rho``. With ``rho=None``, for plain BP,
    they, the biases, the messages and the fields are all exponentials instead.
    Return the nodes' fields and the last change.
    """
    cdef Py_ssize_t n_edges = edges.shape[0], n_runs = (n_edges + RUN - 1) // RUN, r
    result = np.empty(biases.shape[0])
    cdef double[::1] fields = result, changes = np.empty(n_runs)
    cdef double change = INFINITY, work = 0
    cdef bint odds = rho is None
    cdef double (*update)(
        int, const int64_t*, const double*, const double*, double, double*, double*
    ) noexcept nogil
    cdef int _
    update = update_odds if odds else update_logs
    if n_runs < 16:
        n_threads = 1
    with nogil:
        _collect(edges, biases, rho, odds, messages, fields)
        for _ in range(max_iter):
            for r in prange(n_runs, num_threads=n_threads):
                changes[r] = update(
                    min(<Py_ssize_t>RUN, n_edges - r * RUN), &edges[r * RUN, 0],
                    &fields[0], &couplings[r * RUN], damping,
                    &messages[0, r * RUN], &messages[1, r * RUN],
                )
            _collect(edges, biases, rho, odds, messages, fields)
            change = 0
            for r in range(n_runs):
                change = max(change, changes[r])
            if change < tol:
                break
            work += 10.0 * n_edges + 100
            allow_interrupt(&work)
    return result, change


cdef void _collect(
    const int64_t[:, ::1] edges,
    const double[::1] biases,
    const double[::1] rho,
    bint odds,
    const double[:, ::1] messages,
    double[::1] fields,
) noexcept nogil:
    cdef Py_ssize_t i, e
    for i in range(biases.shape[0]):
        fields[i] = biases[i]
    for e in range(edges.shape[0]):
        if odds:
            fields[edges[e, 1]] *= messages[0, e]
            fields[edges[e, 0]] *= messages[1, e]
        else:
            fields[edges[e, 1]] += rho[e] * messages[0, e]
            fields[edges[e, 0]] += rho[e] * messages[1, e]


def mean_field(
    const int64_t[::1] starts,
    const int32_t[::1] neighbours,
    const double[::1] weights,
    const double[::1] biases,
    double[::1] means,
    int max_iter,
    double tol,
):
    """Update one mean at a time, in place; return the last sweep's largest change."""
    cdef double change = INFINITY, field, fresh, work = 0
    cdef Py_ssize_t i, k
    cdef int _
    with nogil:
        for _ in range(max_iter):
            change = 0
            for i in range(biases.shape[0]):
                field = biases[i]
                for k in range(starts[i], starts[i + 1]):
                    field += weights[k] * means[neighbours[k]]
                fresh = 1 / (1 + exp(-field))
                change = max(change, fabs(fresh - means[i]))
                means[i] = fresh
            if change < tol:
                break
            work += weights.shape[0] + 10.0 * biases.shape[0] + 10
            allow_interrupt(&work)
    return change
