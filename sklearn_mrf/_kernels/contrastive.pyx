"""Stochastic ascent along the contrastive-divergence gradient of a visible model."""

import numpy as np

from .gibbs import aligned_zeros

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int32_t, int64_t, uint32_t, uint64_t

from .random cimport LANES, LaneRandom, seed_lanes, substream
from .signals cimport allow_interrupt
from .team cimport Team, team_of


cdef extern from "contrastive.h" nogil:
    enum: BLOCKS, POOL, WIDTH

    ctypedef struct Network:
        ptrdiff_t n
        const int64_t* starts
        const int32_t* neighbours
        const float* weights
        const float* biases

    ctypedef struct Batch:
        pass

    void fill_pool(const uint32_t* strata, LaneRandom* random, float* pool)
    void contrast_block(
        const Network* net, const int8_t* rows, const int64_t* chosen, int k,
        const float* pool, uint64_t seed, int block, float* state, Batch* before,
        Batch* after,
    )
    void contrast_pairs(
        const Batch* before, const Batch* after, const int64_t* pairs, ptrdiff_t n_pairs,
        double* change,
    )

BATCH_SIZE = BLOCKS * WIDTH


cdef struct Chains:
    # One batch of chains, each started at a row of the data.
    const Network* net
    const int8_t* rows
    const int64_t* chosen  # the batch's row numbers
    int k
    const float* pool
    uint64_t seed
    ptrdiff_t step
    float* states  # [part][node][chain]: work space
    Batch* before  # [node]
    Batch* after   # [node]


cdef void _run_blocks(void* data, ptrdiff_t first, ptrdiff_t last, int part) noexcept nogil:
    cdef const Chains* job = <Chains*>data
    cdef float* state = job.states + part * job.net.n * WIDTH
    cdef uint64_t seed
    cdef ptrdiff_t block
    for block in range(first, last):
        seed = substream(job.seed, job.step * BLOCKS + block)
        contrast_block(
            job.net, job.rows, job.chosen + block * WIDTH, job.k, job.pool, seed, block,
            state, job.before, job.after,
        )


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
    cdef Py_ssize_t p = rows.shape[1]
    cdef Py_ssize_t size = theta.shape[0]
    cdef Py_ssize_t n_edges = size - p
    cdef float[::1] weights = np.zeros(edge_of.shape[0], dtype=np.float32)
    cdef float[::1] biases = np.empty(p, dtype=np.float32)
    cdef float[:, ::1] states = aligned_zeros((n_threads, p * WIDTH))
    cdef float[::1] pool = np.empty(POOL + WIDTH, dtype=np.float32)
    # Shuffled, so that the chains of a block get unrelated noise.
    cdef uint32_t[::1] strata = np.random.default_rng(seed).permutation(POOL).astype(np.uint32)
    cdef LaneRandom random
    seed_lanes(&random, seed)
    n_words = p * sizeof(Batch) // sizeof(uint64_t)
    cdef uint64_t[:, ::1] ends = np.empty((2, n_words), dtype=np.uint64)
    cdef double[::1] gradient = np.empty(size)
    cdef Network net = Network(p, &starts[0], &neighbours[0], &weights[0], &biases[0])
    cdef Chains chains = Chains(
        net=&net,
        rows=&rows[0, 0],
        chosen=NULL,
        k=k,
        pool=&pool[0],
        seed=seed,
        step=0,
        states=&states[0, 0],
        before=<Batch*>&ends[0, 0],
        after=<Batch*>&ends[1, 0],
    )
    cdef Team team = team_of(n_threads)
    cdef double batch_work = <double>BLOCKS * WIDTH / LANES * k * (p + edge_of.shape[0])
    cdef double work = 0
    cdef double bias
    cdef Py_ssize_t t, a, i, j
    with nogil:
        for t in range(batches.shape[0]):
            # The sampler's model has the plain biases, b = centred - W @ centre.
            for i in range(p):
                bias = theta[n_edges + i]
                for a in range(starts[i], starts[i + 1]):
                    if edge_of[a] >= 0:
                        weights[a] = theta[edge_of[a]]
                        bias -= theta[edge_of[a]] * centre[neighbours[a]]
                biases[i] = bias

            fill_pool(&strata[0], &random, &pool[0])
            chains.step = t
            chains.chosen = &batches[t, 0]
            team.share(_run_blocks, &chains, BLOCKS, batch_work)
            contrast_pairs(chains.before, chains.after, &pairs[0, 0], size, &gradient[0])

            # A centred weight's statistic is (x_i - c_i)(x_j - c_j), not x_i x_j.
            for a in range(n_edges):
                i = pairs[a, 0]
                j = pairs[a, 1]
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
            work += batch_work
            allow_interrupt(&work)
