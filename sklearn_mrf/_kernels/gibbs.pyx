"""Gibbs sweeps on blocks of chains: plain, tempered and bounding.

States are float32 arrays indexed by block, node and lane. Each block has one row of
``streams``, which every call advances. Threads share out the blocks.
"""

import numpy as np

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from .mixture cimport Mixture, add_log_sum, draw_components, score_components
from .random cimport LANES, LaneRandom, seed_lanes, substream
from .team cimport Task, Team, team_of


cdef extern from "gibbs.h" nogil:
    enum: UPDATE_WORK

    ctypedef struct Network:
        ptrdiff_t n
        const int64_t* starts
        const int32_t* neighbours
        const float* weights
        const float* biases

    void sweep(const Network* network, float* state, LaneRandom* random, uint64_t* sites)
    void tempered_sweep(
        const Network* network, const float* pull, float beta, float* state,
        LaneRandom* random, double* potential,
    )
    void bounding_sweep(const Network* network, float* state, LaneRandom* random)
    void tally(
        const float* state, ptrdiff_t n, const int64_t* edges, ptrdiff_t n_edges,
        uint16_t* bits, int32_t* node_counts, int64_t* edge_counts,
    )

N_LANES = LANES


def aligned_zeros(shape):
    """Return states whose lanes never straddle a cache line, which stalls each update."""
    size = np.prod(shape)
    space = np.zeros(size + LANES, dtype=np.float32)
    # The number of floats from the start of the array to the next multiple of LANES.
    skip = -space.ctypes.data // space.itemsize % LANES
    return space[skip : skip + size].reshape(shape)


def make_streams(uint64_t seed, const int64_t[::1] blocks, uint64_t epoch=0):
    """Return the random streams of the numbered blocks."""
    n_words = sizeof(LaneRandom) // sizeof(uint32_t)
    result = np.empty((blocks.shape[0], n_words), dtype=np.uint32)
    cdef uint32_t[:, ::1] streams = result
    cdef uint64_t block_seed
    cdef Py_ssize_t k
    for k in range(blocks.shape[0]):
        block_seed = substream(seed, blocks[k])
        seed_lanes(<LaneRandom*>&streams[k, 0], substream(block_seed, epoch))
    return result


cdef struct Sweeps:
    # One call's work. Every array that is written has one stretch a block.
    const Network* net
    float* states
    LaneRandom* streams
    ptrdiff_t n_sweeps
    # Only for counting:
    const int64_t* edges
    ptrdiff_t n_edges
    uint16_t* bits
    int32_t* node_counts
    int64_t* edge_counts
    # Only for cooling and annealing:
    const double* betas
    # Only for annealing:
    Mixture mixture
    double* potentials
    double* log_weights
    float* pulls  # [part][node][lane]: work space
    double* scores  # [part][2][component][lane]: work space


cdef class Sweeper:
    """A model of at least one node, in CSR form padded to four and single precision."""

    cdef Network net
    cdef int n_threads
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] neighbours
    cdef const float[::1] weights, biases

    def __init__(self, starts, neighbours, weights, biases, int n_threads):
        self.n_threads = n_threads
        self.starts = starts
        self.neighbours = neighbours
        self.weights = weights.astype(np.float32)
        self.biases = biases.astype(np.float32)
        self.net = Network(len(biases), &self.starts[0], NULL, NULL, &self.biases[0])
        if len(neighbours):
            self.net.neighbours = &self.neighbours[0]
            self.net.weights = &self.weights[0]

    def run(self, float[:, :, ::1] states, uint32_t[:, ::1] streams, int n_sweeps):
        """Sweep every chain."""
        cdef Sweeps job
        job.states = &states[0, 0, 0]
        self._share(_run_blocks, &job, streams, n_sweeps)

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
        cdef Sweeps job
        job.states = &states[0, 0, 0]
        job.bits = &bits[0, 0]
        job.node_counts = &node_counts[0, 0, 0]
        job.n_edges = edges.shape[0]
        job.edges = &edges[0, 0] if job.n_edges else NULL
        job.edge_counts = &edge_counts[0, 0] if job.n_edges else NULL
        self._share(_count_blocks, &job, streams, n_sweeps)

    def cool(
        self, float[:, :, ::1] states, uint32_t[:, ::1] streams, const double[::1] betas
    ):
        """Sweep once at each of these multiples of the model."""
        cdef Sweeps job
        job.states = &states[0, 0, 0]
        job.betas = &betas[0]
        self._share(_cool_blocks, &job, streams, betas.shape[0])

    def anneal(
        self,
        float[:, :, ::1] states,
        uint32_t[:, ::1] streams,
        const float[:, ::1] log_odds,
        const double[::1] constants,
        const double[::1] betas,
        double[:, ::1] potentials,
        double[:, ::1] log_weights,
    ):
        """Step from ``betas[0]`` through the rest, adding to the importance weights.

        The distribution at beta is ``p(x)^beta sum_k exp((1 - beta) score_k(x))``, where
        ``score_k(x) = constants[k] + log_odds[k] @ x``. ``potentials`` holds each chain's
        ``log p(x)``, and is kept up to date.
        """
        cdef ptrdiff_t n_components = log_odds.shape[0]
        cdef ptrdiff_t n_parts = min(<ptrdiff_t>self.n_threads, states.shape[0])
        cdef float[:, ::1] pulls = aligned_zeros((n_parts, self.net.n * LANES))
        cdef double[:, ::1] scores = np.empty((n_parts, 2 * n_components * LANES))
        cdef Sweeps job
        job.states = &states[0, 0, 0]
        job.betas = &betas[0]
        job.mixture = Mixture(n_components, &log_odds[0, 0], &constants[0])
        job.potentials = &potentials[0, 0]
        job.log_weights = &log_weights[0, 0]
        job.pulls = &pulls[0, 0]
        job.scores = &scores[0, 0]
        self._share(_anneal_blocks, &job, streams, betas.shape[0] - 1)

    def bound(self, float[:, :, :, ::1] states, uint32_t[:, ::1] streams, int n_sweeps):
        """Sweep pairs of bounding chains, indexed by block, node, bound and lane."""
        cdef Sweeps job
        job.states = &states[0, 0, 0, 0]
        self._share(_bound_blocks, &job, streams, n_sweeps)

    cdef int _share(
        self, Task task, Sweeps* job, uint32_t[:, ::1] streams, ptrdiff_t n_sweeps
    ) except -1:
        """Fill in what all jobs have in common, and run the task on every block."""
        cdef Team team = team_of(self.n_threads)
        cdef ptrdiff_t n_blocks = streams.shape[0]
        cdef double sweep_work = UPDATE_WORK * self.net.n + self.neighbours.shape[0]
        job.net = &self.net
        job.streams = <LaneRandom*>&streams[0, 0]
        job.n_sweeps = n_sweeps
        with nogil:
            team.share(task, job, n_blocks, sweep_work * n_sweeps * n_blocks)
        return 0


cdef void _run_blocks(void* data, ptrdiff_t first, ptrdiff_t last, int part) noexcept nogil:
    cdef const Sweeps* job = <Sweeps*>data
    cdef float* state
    cdef ptrdiff_t block, _
    for block in range(first, last):
        state = job.states + block * job.net.n * LANES
        for _ in range(job.n_sweeps):
            sweep(job.net, state, &job.streams[block], NULL)


cdef void _count_blocks(
    void* data, ptrdiff_t first, ptrdiff_t last, int part
) noexcept nogil:
    cdef const Sweeps* job = <Sweeps*>data
    cdef ptrdiff_t n = job.net.n
    cdef float* state
    cdef uint16_t* bits
    cdef int32_t* node_counts
    cdef int64_t* edge_counts
    cdef ptrdiff_t block, _
    for block in range(first, last):
        state = job.states + block * n * LANES
        bits = job.bits + block * n
        node_counts = job.node_counts + block * n * LANES
        edge_counts = job.edge_counts + block * job.n_edges
        for _ in range(job.n_sweeps):
            sweep(job.net, state, &job.streams[block], NULL)
            tally(state, n, job.edges, job.n_edges, bits, node_counts, edge_counts)


cdef void _cool_blocks(void* data, ptrdiff_t first, ptrdiff_t last, int part) noexcept nogil:
    cdef const Sweeps* job = <Sweeps*>data
    cdef double unused[LANES]
    cdef float* state
    cdef ptrdiff_t block, t
    memset(unused, 0, sizeof(unused))
    for block in range(first, last):
        state = job.states + block * job.net.n * LANES
        for t in range(job.n_sweeps):
            tempered_sweep(job.net, NULL, job.betas[t], state, &job.streams[block], unused)


cdef void _anneal_blocks(
    void* data, ptrdiff_t first, ptrdiff_t last, int part
) noexcept nogil:
    cdef const Sweeps* job = <Sweeps*>data
    cdef const double* betas = job.betas
    cdef ptrdiff_t n = job.net.n
    cdef ptrdiff_t n_components = job.mixture.n_components
    cdef float* pull = job.pulls + part * n * LANES
    cdef double* scores = job.scores + part * 2 * n_components * LANES
    cdef double* running = scores + n_components * LANES
    cdef int64_t chosen[LANES]
    cdef float* state
    cdef double* potentials
    cdef double* log_weights
    cdef LaneRandom* random
    cdef ptrdiff_t block, t, lane
    for lane in range(LANES):
        chosen[lane] = -1
    for block in range(first, last):
        state = job.states + block * n * LANES
        potentials = job.potentials + block * LANES
        log_weights = job.log_weights + block * LANES
        random = &job.streams[block]
        for t in range(1, job.n_sweeps + 1):
            # The weight gains p_t(x) / p_(t-1)(x), before x moves (Neal 2001).
            score_components(&job.mixture, state, n, scores)
            for lane in range(LANES):
                log_weights[lane] += (betas[t] - betas[t - 1]) * potentials[lane]
            add_log_sum(scores, n_components, 1 - betas[t - 1], -1, running, log_weights)
            add_log_sum(scores, n_components, 1 - betas[t], 1, running, log_weights)
            # Given its component, a chain's distribution is pairwise again.
            draw_components(&job.mixture, running, n, random, chosen, pull)
            tempered_sweep(job.net, pull, betas[t], state, random, potentials)


cdef void _bound_blocks(
    void* data, ptrdiff_t first, ptrdiff_t last, int part
) noexcept nogil:
    cdef const Sweeps* job = <Sweeps*>data
    cdef float* bounds
    cdef ptrdiff_t block, _
    for block in range(first, last):
        bounds = job.states + block * job.net.n * 2 * LANES
        for _ in range(job.n_sweeps):
            bounding_sweep(job.net, bounds, &job.streams[block])
