"""The chains of Monte Carlo maximum likelihood: free, or held at a row's seen cells.

States and streams are laid out as in ``gibbs.pyx``. Threads share out the blocks.
"""

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t

from .random cimport LANES, LaneRandom
from .team cimport Team, team_of


cdef extern from "persistent.h" nogil:
    enum: UPDATE_WORK

    ctypedef struct Network:
        ptrdiff_t n
        const int64_t* starts
        const int32_t* neighbours
        const float* weights
        const float* biases

    void clamped_sweep(
        const Network* network, const uint16_t* held, float* state, LaneRandom* random
    )
    void record(const float* state, ptrdiff_t n, uint16_t* bits, ptrdiff_t stride)


cdef struct Sweeps:
    Network net
    float* states
    LaneRandom* streams
    const uint16_t* held
    uint16_t* bits
    ptrdiff_t n_blocks
    ptrdiff_t n_sweeps


def sweep(
    const int64_t[::1] starts,
    const int32_t[::1] neighbours,
    const float[::1] weights,
    const float[::1] biases,
    float[:, :, ::1] states,
    uint32_t[:, ::1] streams,
    const uint16_t[:, ::1] held,
    uint16_t[:, :, ::1] bits,
    int n_threads,
):
    """Sweep every chain, and record its state after each sweep.

    The model has at least one edge, and its arcs are padded to four. ``held`` is indexed
    by block and node, and ``bits`` by node, sweep and block. Both have one bit a lane.
    """
    cdef Team team = team_of(n_threads)
    cdef Sweeps job
    job.net = Network(biases.shape[0], &starts[0], &neighbours[0], &weights[0], &biases[0])
    job.states = &states[0, 0, 0]
    job.streams = <LaneRandom*>&streams[0, 0]
    job.held = &held[0, 0]
    job.bits = &bits[0, 0, 0]
    job.n_blocks = states.shape[0]
    job.n_sweeps = bits.shape[1]
    cdef double sweep_work = UPDATE_WORK * job.net.n + neighbours.shape[0]
    with nogil:
        team.share(_sweep_blocks, &job, job.n_blocks, sweep_work * job.n_sweeps * job.n_blocks)


cdef void _sweep_blocks(
    void* data, ptrdiff_t first, ptrdiff_t last, int part
) noexcept nogil:
    cdef const Sweeps* job = <Sweeps*>data
    cdef ptrdiff_t n = job.net.n
    cdef ptrdiff_t words_a_node = job.n_sweeps * job.n_blocks
    cdef float* state
    cdef ptrdiff_t block, t
    for block in range(first, last):
        state = job.states + block * n * LANES
        for t in range(job.n_sweeps):
            clamped_sweep(&job.net, job.held + block * n, state, &job.streams[block])
            record(state, n, job.bits + t * job.n_blocks + block, words_a_node)
