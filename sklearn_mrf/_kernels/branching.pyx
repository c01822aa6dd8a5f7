"""Distinct weighted states of a row's gaps, grown one cell at a time.

Each particle branches on the next cell. When there are too many, the heavy ones all
stay and the light ones are sampled, which keeps every weighted sum unbiased.
"""

import numpy as np

from libc.math cimport INFINITY, NAN, exp, log
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, uint64_t

from .random cimport next_u64, next_uniform


cdef extern from "branching.h" nogil:
    enum: UNIT_BLOCK

    void branch(
        const double* parents, const int32_t* picks, ptrdiff_t n, const double* off,
        const double* last, const double* next, ptrdiff_t width, ptrdiff_t stride,
        double* particles, double* products,
    )
    double sum_of(const double* x, int n)
    void exponentials(const double* weights, double scale, ptrdiff_t n, double* factors)
    double sum_below(const double* weights, ptrdiff_t n, double threshold, double* n_above)
    double changed_product(
        const double* off, const double* on, const double* change, ptrdiff_t width
    )
    void both_chances(const double* fields, ptrdiff_t n, double* off, double* on)

cdef enum:
    SWAP_BITS = 64

# The search for a threshold ends once this share of the places is filled.
cdef double FULL = 0.9
# Below this total, weights that matter may have underflowed.
cdef double LEAST_TOTAL = 1e-200


cdef inline ptrdiff_t _padded(ptrdiff_t n_units) noexcept nogil:
    return (n_units + UNIT_BLOCK - 1) // UNIT_BLOCK * UNIT_BLOCK


cdef double _threshold(
    const double* weights, ptrdiff_t n, ptrdiff_t size, double total
) noexcept nogil:
    """Return c, such that the chances ``min(weight / c, 1)`` add up to nearly ``size``."""
    cdef double threshold = total / size
    cdef double light, n_heavy
    while True:
        light = sum_below(weights, n, threshold, &n_heavy)
        if light == 0 or n_heavy + light / threshold >= FULL * size:
            return threshold
        threshold = light / (size - n_heavy)


cdef ptrdiff_t _pick(
    const double* weights, ptrdiff_t n, double threshold, uint64_t* seed, int32_t* picks
) noexcept nogil:
    """Sample systematically by those chances, and return the number picked.

    Siblings come in random order. Else equal parents would all keep the same child.
    """
    cdef double scale = 1 / threshold
    cdef double position = next_uniform(seed)
    cdef uint64_t swaps = 0
    cdef ptrdiff_t k, child, n_picked = 0
    for k in range(n):
        if k % SWAP_BITS == 0:
            swaps = next_u64(seed)
        child = k ^ <ptrdiff_t>(swaps >> (k % SWAP_BITS & ~1) & 1)
        picks[n_picked] = <int32_t>child
        position += min(weights[child] * scale, 1.0)
        n_picked = <ptrdiff_t>position
    return n_picked


def grow(
    const double[:, ::1] links,
    const double[::1] fields,
    const double[::1] guesses,
    ptrdiff_t size,
    uint64_t seed,
):
    """Return the log sum over m cells, some states, their shares and their chances.

    ``links[t]`` has cell t's weights to the hidden units, and then to the cells from
    the last to the first. ``fields`` has the biases of all those units. Until its turn
    a cell acts on the others by its guess, and is itself summed out like a hidden unit.

    There are about ``size`` states at most, one a column. A chance is that with which
    its state was kept. The log sum is NaN if a product left the floating-point range.
    """
    cdef ptrdiff_t m = links.shape[0], n_units = links.shape[1]
    cdef ptrdiff_t stride = _padded(n_units)
    cdef ptrdiff_t room = size + 2  # rounding may pick one more, and `_pick` writes ahead
    cdef double[:, :, ::1] terms = np.empty((2, room, stride))
    cdef double[:, :, ::1] changes = np.zeros((2, 2, stride))
    cdef double[::1] off = np.ones(stride), start = np.array(fields)
    cdef int32_t[:, ::1] picks = np.zeros((m + 1, room), dtype=np.int32)
    # For each child: its weight, that without the units' product, and its chance.
    cdef double[:, ::1] children = np.empty((3, 2 * room))
    cdef double* weights = &children[0, 0]
    cdef double* bares = &children[1, 0]
    cdef double* chances = &children[2, 0]
    kept = np.ones((3, room))
    cdef double[:, ::1] particles = kept
    cdef double log_sum = 0, total, scale, threshold, lift, chance
    cdef ptrdiff_t t, j, k, child, own, now, n = 1
    with nogil:
        for t in range(m):
            for j in range(n_units):
                start[j] += guesses[t] * links[t, j]
        for j in range(stride):
            terms[1, 0, j] = 0
            changes[1, 0, j] = 1
        both_chances(&start[0], n_units, &off[0], &terms[1, 0, 0])
        for j in range(n_units - m):
            log_sum -= log(off[j])
        for t in range(m):
            now = t % 2
            own = n_units - 1 - t
            # From a cell's term to its true odds, without the later cells' guesses.
            lift = 0
            for k in range(t + 1, m):
                lift -= guesses[k] * links[k, own]
            lift = exp(lift) / off[own]
            for k in range(2):
                exponentials(&links[t, 0], k - guesses[t], own, &changes[now, k, 0])
                for j in range(own, _padded(own + 1)):
                    changes[now, k, j] = 0
            off[own] = 1
            branch(
                &terms[1 - now, 0, 0], &picks[t, 0], n, &off[0], &changes[1 - now, 0, 0],
                &changes[now, 0, 0], _padded(own + 1), stride, &terms[now, 0, 0], weights,
            )
            for k in range(n):
                bares[2 * k] = particles[1, k]
                bares[2 * k + 1] = particles[1, k] * terms[now, k, own] * lift
                weights[2 * k] *= bares[2 * k]
                weights[2 * k + 1] *= bares[2 * k + 1]
                chances[k] = particles[2, k]
            total = sum_of(weights, <int>(2 * n))
            if not LEAST_TOTAL < total < INFINITY:
                log_sum = NAN
                break
            log_sum += log(total)
            scale = 1 / total
            if 2 * n <= size:
                threshold = 0
                n *= 2
                for k in range(n):
                    picks[t + 1, k] = <int32_t>k
            else:
                threshold = _threshold(weights, 2 * n, size, total)
                n = _pick(weights, 2 * n, threshold, &seed, &picks[t + 1, 0])
            for k in range(n):
                child = picks[t + 1, k]
                chance = min(weights[child] / threshold, 1.0) if threshold else 1.0
                particles[0, k] = max(weights[child], threshold) * scale
                particles[1, k] = bares[child] * scale / chance
                particles[2, k] = chances[child >> 1] * chance
    return log_sum, _states(picks, n), kept[0, :n] / kept[0, :n].sum(), kept[2, :n]


cdef _states(const int32_t[:, ::1] picks, ptrdiff_t n):
    """Trace the last n particles back through their parents."""
    result = np.empty((picks.shape[0] - 1, n))
    cdef double[:, ::1] states = result
    cdef int32_t[::1] line = np.arange(n, dtype=np.int32)
    cdef ptrdiff_t t, k
    cdef int32_t child
    with nogil:
        for t in reversed(range(states.shape[0])):
            for k in range(n):
                child = picks[t + 1, line[k]]
                states[t, k] = child & 1
                line[k] = child >> 1
    return result


def flip_ratios(
    const double[:, ::1] fields,
    const double[:, ::1] links,
    const double[::1] biases,
    const double[:, :] states,
):
    """Return the factor on a potential if a cell flips, with hidden units summed out.

    Those units' ``fields`` have a row a state, and ``links`` a row a cell. The cells'
    ``states`` and the result have a column a state.
    """
    cdef ptrdiff_t p = links.shape[0], q = links.shape[1]
    result = np.empty((p, fields.shape[0]))
    cdef double[:, ::1] ratios = result
    cdef double[:, :, ::1] changes = np.empty((2, p, q))
    cdef double[::1] off = np.empty(q), on = np.empty(q)
    cdef double[:, ::1] own = np.exp(np.outer([1, -1], biases))
    cdef ptrdiff_t k, i, state
    with nogil:
        exponentials(&links[0, 0], 1, p * q, &changes[0, 0, 0])
        exponentials(&links[0, 0], -1, p * q, &changes[1, 0, 0])
        for k in range(fields.shape[0]):
            both_chances(&fields[k, 0], q, &off[0], &on[0])
            for i in range(p):
                state = <ptrdiff_t>states[i, k]
                ratios[i, k] = own[state, i] * changed_product(
                    &off[0], &on[0], &changes[state, i, 0], q
                )
    return result
