"""Wolff's cluster algorithm, on a spin model whose fields are bonds to a ghost spin."""

import numpy as np

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t

from .random cimport next_below, next_u64, next_uniform, substream
from .team cimport Team, team_of

cdef enum:
    VISIT_WORK = 10  # multiply-adds' worth of time to visit a spin or try a bond


cdef struct Flips:
    const int64_t* starts
    const int32_t* neighbours
    const double* bonds
    ptrdiff_t n_spins, n_clusters, n_flips
    int8_t* spins       # [chain][spin]
    uint64_t* streams   # [chain]
    double* mean_sizes  # [chain]
    int32_t* members    # [part][spin]: work space for a growing cluster


def make_streams(uint64_t seed, const int64_t[::1] chains):
    """Return the random streams of the numbered chains."""
    return np.array([substream(seed, chain) for chain in chains], dtype=np.uint64)


def flip_clusters(
    const int64_t[::1] starts,
    const int32_t[::1] neighbours,
    const double[::1] bonds,
    int8_t[:, ::1] spins,
    uint64_t[::1] streams,
    double[::1] mean_sizes,
    Py_ssize_t n_clusters,
    Py_ssize_t n_flips,
    int n_threads,
):
    """Flip at least ``n_clusters`` and ``n_flips`` spins in each chain.

    ``bonds`` holds ``sign(J) (1 - exp(-2 |J|))``, and the last spin is the ghost. A
    coin adds one cluster, to break the period of two that free spins would have.
    """
    cdef Py_ssize_t n_chains = spins.shape[0]
    cdef Py_ssize_t n_spins = spins.shape[1]
    cdef int32_t[:, ::1] members = np.empty((n_threads, n_spins), dtype=np.int32)
    cdef Flips job = Flips(
        starts=&starts[0],
        neighbours=NULL,
        bonds=NULL,
        n_spins=n_spins,
        n_clusters=n_clusters,
        n_flips=n_flips,
        spins=&spins[0, 0],
        streams=&streams[0],
        mean_sizes=&mean_sizes[0],
        members=&members[0, 0],
    )
    if bonds.shape[0]:
        job.neighbours = &neighbours[0]
        job.bonds = &bonds[0]
    # A call is one sweep, which flips each spin about once.
    cdef double work = <double>VISIT_WORK * n_chains * (n_spins + bonds.shape[0])
    cdef Team team = team_of(n_threads)
    with nogil:
        team.share(_flip_chains, &job, n_chains, work)


cdef void _flip_chains(void* data, ptrdiff_t first, ptrdiff_t last, int part) noexcept nogil:
    cdef const Flips* job = <Flips*>data
    cdef int32_t* members = job.members + part * job.n_spins
    cdef int8_t* spins
    cdef ptrdiff_t chain, wanted, clusters, flips
    cdef int32_t root
    cdef uint64_t stream
    for chain in range(first, last):
        spins = job.spins + chain * job.n_spins
        # A local copy, since neighbouring chains' streams share a cache line.
        stream = job.streams[chain]
        wanted = job.n_clusters + <ptrdiff_t>(next_u64(&stream) & 1)
        clusters = 0
        flips = 0
        while clusters < wanted or flips < job.n_flips:
            root = next_below(&stream, job.n_spins - 1)  # any spin but the ghost
            flips += _flip_cluster(job, spins, root, members, &stream)
            clusters += 1
        job.streams[chain] = stream
        job.mean_sizes[chain] = <double>flips / clusters


cdef inline ptrdiff_t _flip_cluster(
    const Flips* job, int8_t* spins, int32_t root, int32_t* members, uint64_t* stream
) noexcept nogil:
    """Grow a cluster, flip it and return its size.

    A member's spin is doubled while the cluster grows, so outsiders are the odd ones.
    """
    cdef const int64_t* starts = job.starts
    cdef const int32_t* neighbours = job.neighbours
    cdef const double* bonds = job.bonds
    cdef ptrdiff_t head = 0
    cdef ptrdiff_t size = 1
    cdef ptrdiff_t k
    cdef int32_t i, j
    cdef double chance
    members[0] = root
    spins[root] *= 2
    while head < size:
        i = members[head]
        head += 1
        for k in range(starts[i], starts[i + 1]):
            j = neighbours[k]
            # Positive only for a satisfied bond to a spin outside the cluster.
            chance = bonds[k] * (spins[i] // 2 * spins[j] * (spins[j] & 1))
            if chance > 0 and next_uniform(stream) < chance:
                spins[j] *= 2
                members[size] = j
                size += 1
    for k in range(size):
        spins[members[k]] //= -2
    return size
