"""Stochastic ascent along the contrastive-divergence gradient of a visible model."""

import numpy as np

from .gibbs import aligned_zeros

from cython.parallel cimport prange, threadid
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t

from .random cimport LANES, substream
from .signals cimport allow_interrupt


cdef extern from "contrastive.h" nogil:
    enum: BLOCKS

    ctypedef struct Network:
        ptrdiff_t n
        const int64_t* starts
        const int32_t* neighbours
        const float* weights
        const float* biases

    ctypedef struct Batch:
        pass

    void contrast_block(
        const Network*, const int8_t*, const int64_t*, int, uint64_t, int, float*,
        Batch*, Batch*,
    )
    void contrast_pairs(const Batch*, const Batch*, const int64_t*, ptrdiff_t, double*)

BATCH_SIZE = BLOCKS * LANES


def ascend(
    const int8_t[:, ::1] rows,
    const int64_t[:, ::1] batches,
    const double[::1] steps,
    *,
    const int64_t[::1] starts,
    const int32_t[::1] neighbours,
    const int64_t[::1] edge_of,
    const int64_t[:, ::1] pairs,
    const double[::1] centre,
    const double[::1] scale,
    double[::1] theta,
    double[::1] velocity,
    double[::1] theta_sum,
    double momentum,
    double ridge,
    bint positive,
    int k,
    uint64_t seed,
    int n_threads,
):
    """Take one step for each batch of row numbers, and add each iterate to the sum.

    ``theta`` holds the weights, then the centred biases ``b + W @ centre``. ``pairs``
    lists the edges, at least one, then each node paired with itself. The arcs are
    padded to four.
    """
    cdef Py_ssize_t p = rows.shape[1], size = theta.shape[0], n_edges = size - p
    cdef Py_ssize_t t, a, i, j, block
    cdef float[::1] weights = np.zeros(edge_of.shape[0], dtype=np.float32)
    cdef float[::1] biases = np.empty(p, dtype=np.float32)
    cdef float[:, ::1] states = aligned_zeros((n_threads, p * LANES))
    cdef uint64_t[:, ::1] ends = np.empty((2, p * BLOCKS // 4), dtype=np.uint64)
    cdef Batch* before = <Batch*>&ends[0, 0]
    cdef Batch* after = <Batch*>&ends[1, 0]
    cdef double[::1] gradient = np.empty(size)
    cdef Network net = Network(p, &starts[0], &neighbours[0], &weights[0], &biases[0])
    cdef double bias, work = 0
    with nogil:
        for t in range(batches.shape[0]):
            for i in range(p):
                bias = theta[n_edges + i]
                for a in range(starts[i], starts[i + 1]):
                    if edge_of[a] >= 0:
                        weights[a] = theta[edge_of[a]]
                        bias -= theta[edge_of[a]] * centre[neighbours[a]]
                biases[i] = bias
            for block in prange(BLOCKS, num_threads=n_threads):
                contrast_block(
                    &net, &rows[0, 0], &batches[t, block * LANES], k,
                    substream(seed, t * BLOCKS + block), block,
                    &states[threadid(), 0], before, after,
                )
            contrast_pairs(before, after, &pairs[0, 0], size, &gradient[0])
            for a in range(n_edges):
                i, j = pairs[a, 0], pairs[a, 1]
                gradient[a] -= (
                    centre[i] * gradient[n_edges + j]
                    + centre[j] * gradient[n_edges + i]
                    + ridge * theta[a]
                )
            for a in range(size):
                velocity[a] = momentum * velocity[a] + (1 - momentum) * gradient[a]
                theta[a] += steps[t] * scale[a] * velocity[a]
                if positive and a < n_edges and theta[a] < 0:
                    theta[a] = 0
                theta_sum[a] += theta[a]
            work += 4.0 * BLOCKS * k * size
            allow_interrupt(&work)
