"""Wolff's cluster algorithm, on a spin model whose fields are bonds to a ghost spin."""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t

from .random cimport next_below, next_u64, next_uniform, substream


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
    cdef Py_ssize_t n = spins.shape[1], chain, wanted, clusters, flips
    cdef int32_t[:, ::1] members = np.empty((n_threads, n), dtype=np.int32)
    cdef uint64_t stream
    for chain in prange(spins.shape[0], nogil=True, num_threads=n_threads):
        stream = streams[chain]
        wanted = n_clusters + <Py_ssize_t>(next_u64(&stream) & 1)
        clusters = 0
        flips = 0
        while clusters < wanted or flips < n_flips:
            clusters = clusters + 1
            flips = flips + _flip_cluster(
                starts, neighbours, bonds, &spins[chain, 0], next_below(&stream, n - 1),
                &members[threadid(), 0], &stream,
            )
        streams[chain] = stream
        mean_sizes[chain] = <double>flips / clusters


cdef inline Py_ssize_t _flip_cluster(
    const int64_t[::1] starts,
    const int32_t[::1] neighbours,
    const double[::1] bonds,
    int8_t* spins,
    int32_t root,
    int32_t* members,
    uint64_t* stream,
) noexcept nogil:
    """Grow a cluster and flip it. A member's spin is doubled while the cluster grows."""
    cdef Py_ssize_t head = 0, size = 1, k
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
