"""Fixed-point iterations: reweighted belief propagation, and mean field."""

import numpy as np

from libc.math cimport INFINITY, exp, fabs
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t

from .signals cimport allow_interrupt
from .team cimport Team, team_of


cdef extern from "propagation.h" nogil:
    enum: RUN
    double update_logs(
        int n, const int64_t* edges, const double* fields, const double* weights,
        double damping, double* forward, double* backward,
    )
    double update_odds(
        int n, const int64_t* edges, const double* fields, const double* gains,
        double damping, double* forward, double* backward,
    )

cdef enum:
    # With fewer runs, passing the messages between caches costs what a thread saves.
    LEAST_RUNS_TO_SHARE = 16
    # In multiply-adds: updating an edge or a mean, and going round the loop at all.
    UPDATE_WORK = 10
    ROUND_WORK = 100


cdef struct Round:
    # One update of every message, in runs of RUN edges.
    bint odds
    ptrdiff_t n_edges
    const int64_t* edges
    const double* fields
    const double* couplings
    double damping
    double* forward
    double* backward
    double* changes  # the largest in each run


cdef void _update_runs(void* data, ptrdiff_t first, ptrdiff_t last, int part) noexcept nogil:
    cdef const Round* job = <Round*>data
    cdef ptrdiff_t run, e
    cdef int n
    update = update_odds if job.odds else update_logs
    for run in range(first, last):
        e = run * RUN
        n = min(<ptrdiff_t>RUN, job.n_edges - e)
        job.changes[run] = update(
            n, job.edges + 2 * e, job.fields, job.couplings + e, job.damping,
            job.forward + e, job.backward + e,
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
    cdef Py_ssize_t n_edges = edges.shape[0]
    cdef Py_ssize_t n_runs = (n_edges + RUN - 1) // RUN
    cdef bint odds = rho is None
    result = np.empty(biases.shape[0])
    cdef double[::1] fields = result
    cdef double[::1] changes = np.empty(n_runs)
    cdef Round job = Round(odds, n_edges, NULL, NULL, NULL, damping, NULL, NULL, NULL)
    if n_edges:
        job.edges = &edges[0, 0]
        job.fields = &fields[0]
        job.couplings = &couplings[0]
        job.forward = &messages[0, 0]
        job.backward = &messages[1, 0]
        job.changes = &changes[0]
    cdef Team team = team_of(n_threads if n_runs >= LEAST_RUNS_TO_SHARE else 1)
    cdef double round_work = UPDATE_WORK * n_edges + ROUND_WORK
    cdef double change = INFINITY
    cdef double work = 0
    cdef Py_ssize_t run
    cdef int _
    with nogil:
        _collect(edges, biases, rho, odds, messages, fields)
        for _ in range(max_iter):
            team.share(_update_runs, &job, n_runs, round_work)
            _collect(edges, biases, rho, odds, messages, fields)
            change = 0
            for run in range(n_runs):
                change = max(change, changes[run])
            if change < tol:
                break
            work += round_work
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
    """Set each node's field: its bias plus its incoming messages, each times rho."""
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
    """Update one mean at a time, in place; return the last sweep's largest change.

    The update is ``m_i = sigmoid(b_i + sum_j w_ij m_j)``.
    """
    cdef double sweep_work = weights.shape[0] + UPDATE_WORK * biases.shape[0] + ROUND_WORK
    cdef double change = INFINITY
    cdef double work = 0
    cdef double field, fresh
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
            work += sweep_work
            allow_interrupt(&work)
    return change
