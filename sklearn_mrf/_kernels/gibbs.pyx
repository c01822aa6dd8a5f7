"""Gibbs sweeps on blocks of chains: plain, tempered and bounding.

States are float32 arrays indexed by block, node and lane. Each block has one row of
``streams``, which every call advances.
"""

import numpy as np

from cython.parallel cimport prange
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t

from .random cimport LANES, LaneRandom, seed_lanes, substream


cdef extern from "gibbs.h" nogil:
    ctypedef struct Network:
        ptrdiff_t n
        const int64_t* starts
        const int32_t* neighbours
        const float* weights
        const float* biases

    void sweep(const Network*, float*, LaneRandom*, uint64_t*)
    void tempered_sweep(const Network*, const float*, float, float*, LaneRandom*, double*)
    void bounding_sweep(const Network*, float*, LaneRandom*)
    void tally(
        const float*, ptrdiff_t, const int64_t*, ptrdiff_t, uint16_t*, int32_t*, int64_t*
    )

N_LANES = LANES


def aligned_zeros(shape):
    """Return states whose lanes never straddle a cache line, which stalls each update."""
    size = np.prod(shape)
    space = np.zeros(size + LANES, dtype=np.float32)
    skip = -space.ctypes.data // 4 % LANES
    return space[skip : skip + size].reshape(shape)


def make_streams(uint64_t seed, const int64_t[::1] blocks, uint64_t epoch=0):
    """Return the random streams of the numbered blocks."""
    result = np.empty((blocks.shape[0], 4 * LANES), dtype=np.uint32)
    cdef uint32_t[:, ::1] streams = result
    cdef Py_ssize_t k
    for k in range(blocks.shape[0]):
        seed_lanes(
            <LaneRandom*>&streams[k, 0], substream(substream(seed, blocks[k]), epoch)
        )
    return result


cdef class Sweeper:
    """A model of at least one node, in CSR form padded to four and single precision."""

    cdef Network net
    cdef int n_threads
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] neighbours
    cdef const float[::1] weights, biases

    def __init__(self, starts, neighbours, weights, biases, int n_threads):
        self.starts, self.neighbours, self.n_threads = starts, neighbours, n_threads
        self.weights, self.biases = weights.astype(np.float32), biases.astype(np.float32)
        self.net = Network(len(biases), &self.starts[0], NULL, NULL, &self.biases[0])
        if len(neighbours):
            self.net.neighbours = &self.neighbours[0]
            self.net.weights = &self.weights[0]

    def run(self, float[:, :, ::1] states, uint32_t[:, ::1] streams, int n_sweeps):
        """Sweep every chain."""
        cdef Py_ssize_t b, t
        for b in prange(states.shape[0], nogil=True, num_threads=self.n_threads):
            for t in range(n_sweeps):
                sweep(&self.net, &states[b, 0, 0], <LaneRandom*>&streams[b, 0], NULL)

    def count(
        self,
        float[:, :, ::1] states,
        uint32_t[:, ::1] streams,
        int n_sweeps,
        const int64_t[:, ::1] edges,
        int32_t[:, :, ::1] node_counts,
        int64_t[:, ::1] edge_counts,
    ):
        """Sweep, and after each sweep add to the counts of each chain and block."""
        cdef uint16_t[:, ::1] bits = np.empty((states.shape[0], self.net.n), np.uint16)
        cdef Py_ssize_t b, t, n_edges = edges.shape[0]
        cdef const int64_t* pairs = NULL
        cdef int64_t* counts = NULL
        if n_edges:
            pairs = &edges[0, 0]
            counts = &edge_counts[0, 0]
        for b in prange(states.shape[0], nogil=True, num_threads=self.n_threads):
            for t in range(n_sweeps):
                sweep(&self.net, &states[b, 0, 0], <LaneRandom*>&streams[b, 0], NULL)
                tally(
                    &states[b, 0, 0], self.net.n, pairs, n_edges, &bits[b, 0],
                    &node_counts[b, 0, 0], counts + b * n_edges,
                )

    def anneal(
        self,
        float[:, :, ::1] states,
        uint32_t[:, ::1] streams,
        const float[::1] base,
        const double[::1] betas,
        double[:, ::1] gaps,
        double[:, ::1] log_weights,
    ):
        """Step from ``betas[0]`` through the rest, adding to the importance weights.

        ``gaps`` holds each chain's score under the model minus that under ``base``.
        """
        cdef Py_ssize_t b, t, lane
        for b in prange(states.shape[0], nogil=True, num_threads=self.n_threads):
            for t in range(1, betas.shape[0]):
                for lane in range(LANES):
                    log_weights[b, lane] += (betas[t] - betas[t - 1]) * gaps[b, lane]
                tempered_sweep(
                    &self.net, &base[0], betas[t], &states[b, 0, 0],
                    <LaneRandom*>&streams[b, 0], &gaps[b, 0],
                )

    def bound(self, float[:, :, :, ::1] states, uint32_t[:, ::1] streams, int n_sweeps):
        """Sweep pairs of bounding chains, indexed by block, node, bound and lane."""
        cdef Py_ssize_t b, t
        for b in prange(states.shape[0], nogil=True, num_threads=self.n_threads):
            for t in range(n_sweeps):
                bounding_sweep(&self.net, &states[b, 0, 0, 0], <LaneRandom*>&streams[b, 0])
