"""Minibatch training of a restricted Boltzmann machine, around BLAS."""

import numpy as np

from cython cimport floating
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy
from scipy.linalg.cython_blas cimport dgemm, sgemm

from .random cimport LaneRandom, seed_lanes
from .signals cimport allow_interrupt


cdef extern from "rbm.h" nogil:
    void activate_float(float*, const float*, int, int, float*, LaneRandom*)
    void activate_double(double*, const double*, int, int, double*, LaneRandom*)


cdef inline void _product(
    char* flip_a, char* flip_b, int m, int n, int k, floating* a, floating* b,
    floating keep, floating* c,
) noexcept nogil:
    """``c = keep * c + a @ b`` for C-ordered matrices; "T" transposes an operand."""
    cdef floating one = 1
    cdef int lda = m if flip_a[0] == b"T" else k, ldb = k if flip_b[0] == b"T" else n
    if floating is float:
        sgemm(flip_b, flip_a, &n, &m, &k, &one, b, &ldb, a, &lda, &keep, c, &n)
    else:
        dgemm(flip_b, flip_a, &n, &m, &k, &one, b, &ldb, a, &lda, &keep, c, &n)


cdef inline void _layer(
    floating* inputs, int n_rows, floating[:, ::1] W, bint upward, floating[::1] bias,
    floating* chances, floating* draws, LaneRandom* random,
) noexcept nogil:
    """Find the other layer's chances and, unless ``draws`` is NULL, sample it."""
    cdef int width = bias.shape[0]
    if upward:
        _product("N", "T", n_rows, width, W.shape[1], inputs, &W[0, 0], 0, chances)
    else:
        _product("N", "N", n_rows, width, W.shape[0], inputs, &W[0, 0], 0, chances)
    if floating is float:
        activate_float(chances, &bias[0], n_rows, width, draws, random)
    else:
        activate_double(chances, &bias[0], n_rows, width, draws, random)


cdef inline void _centre(
    floating* rows, int n_rows, int width, const floating* centre
) noexcept nogil:
    cdef Py_ssize_t r, j
    for r in range(n_rows):
        for j in range(width):
            rows[r * width + j] -= centre[j]


def train(
    floating[:, ::1] rows,
    const uint8_t[:, ::1] unobserved,
    const double[::1] steps,
    *,
    floating[:, ::1] W,
    floating[::1] visible_biases,
    floating[::1] hidden_biases,
    floating[:, ::1] chains,
    floating[::1] visible_centre,
    floating[::1] hidden_centre,
    floating[:, ::1] mask,
    bint persistent,
    int k,
    double ridge,
    bint positive,
    uint64_t seed,
):
    """Update the parameters and ``chains`` in place, with one step a batch of rows.

    A batch has as many rows as there are chains; a shorter last one moves in
    proportion. Cells marked in ``unobserved`` hold guesses, which are resampled.
    The gradient is that of centred units (Montavon & Mueller 2012), which keeps the
    weights from acting as biases.
    """
    cdef int size = chains.shape[0], q = W.shape[0], p = W.shape[1], n, m, r, i, j, step
    dtype = np.float32 if floating is float else np.float64
    # The data's rows come first and the model's after them, so one product serves both.
    cdef floating[:, ::1] V = np.empty((2 * size, p), dtype)
    cdef floating[:, ::1] H = np.empty((2 * size, q), dtype)
    cdef floating[:, ::1] draws = np.empty((2 * size, q), dtype)
    cdef floating[::1] rate = np.empty(2 * size, dtype), pull = np.empty(2 * size, dtype)
    cdef floating* none = NULL
    cdef floating* cell
    cdef bint masked = mask is not None, impute = unobserved is not None
    cdef double shrink = 1, work = 0
    cdef Py_ssize_t t, first, c, n_weights = <Py_ssize_t>p * q
    cdef LaneRandom random
    seed_lanes(&random, seed)
    with nogil:
        for t in range(steps.shape[0]):
            first = t * size
            n = min(<Py_ssize_t>size, rows.shape[0] - first)
            m = size if persistent else n
            for step in range(2 if impute else 0):
                _layer(&rows[first, 0], n, W, True, hidden_biases, &H[0, 0], &H[0, 0], &random)
                _layer(&H[0, 0], n, W, False, visible_biases, &V[0, 0], &V[0, 0], &random)
                for r in range(n):
                    for i in range(p):
                        if unobserved[first + r, i]:
                            rows[first + r, i] = V[r, i]
            memcpy(&V[0, 0], &rows[first, 0], <size_t>n * p * sizeof(floating))
            if not persistent:
                _layer(&V[0, 0], n, W, True, hidden_biases, &H[0, 0], &chains[0, 0], &random)
            for step in range(k):
                _layer(&chains[0, 0], m, W, False, visible_biases, &V[n, 0], &V[n, 0], &random)
                if persistent and step == k - 1:
                    _layer(&V[0, 0], n + m, W, True, hidden_biases, &H[0, 0], &draws[0, 0], &random)
                    memcpy(&chains[0, 0], &draws[n, 0], <size_t>m * q * sizeof(floating))
                else:
                    _layer(&V[n, 0], m, W, True, hidden_biases, &H[n, 0], &chains[0, 0], &random)

            _centre(&V[0, 0], n + m, p, &visible_centre[0])
            _centre(&H[0, 0], n + m, q, &hidden_centre[0])
            for r in range(n + m):
                rate[r] = steps[t] / size * (1 if r < n else -<double>n / m)
                pull[r] = 0.01 / size
            _product("N", "N", 1, q, n, &pull[0], &H[0, 0], 1, &hidden_centre[0])
            _product("N", "N", 1, p, n + m, &rate[0], &V[0, 0], 1, &visible_biases[0])
            _product("N", "N", 1, q, n + m, &rate[0], &H[0, 0], 1, &hidden_biases[0])
            for r in range(n + m):
                for j in range(q):
                    H[r, j] *= rate[r]

            # The biases take up the change in W @ centre, so the centred ones stay put.
            shrink *= 1 / (1 + steps[t] * ridge * n / size)
            if masked or positive or shrink < 0.999 or t == steps.shape[0] - 1:
                _shift_biases(W, 1, visible_centre, hidden_centre, visible_biases, hidden_biases)
                _product("T", "N", q, p, n + m, &H[0, 0], &V[0, 0], shrink, &W[0, 0])
                shrink, cell = 1, &W[0, 0]
                for c in range(n_weights if masked else 0):
                    cell[c] *= (&mask[0, 0])[c]
                for c in range(n_weights if positive else 0):
                    cell[c] = max(cell[c], 0)
                _shift_biases(W, -1, visible_centre, hidden_centre, visible_biases, hidden_biases)
            else:
                _product("T", "N", q, p, n + m, &H[0, 0], &V[0, 0], 1, &W[0, 0])
                _subtract_update(&H[0, 0], q, &V[0, 0], p, n + m, &visible_centre[0], &pull[0], &hidden_biases[0])
                _subtract_update(&V[0, 0], p, &H[0, 0], q, n + m, &hidden_centre[0], &pull[0], &visible_biases[0])
            work += <double>n_weights * size * (k + 2) / 4 + 1000
            allow_interrupt(&work)


cdef void _shift_biases(
    floating[:, ::1] W, int sign, floating[::1] visible_centre, floating[::1] hidden_centre,
    floating[::1] visible_biases, floating[::1] hidden_biases,
) noexcept nogil:
    """Add ``sign * W @ centre`` to the biases of both layers."""
    cdef int q = W.shape[0], p = W.shape[1], i
    _product("N", "N", 1, p, q, &hidden_centre[0], &W[0, 0], sign, &visible_biases[0])
    _product("N", "T", 1, q, p, &visible_centre[0], &W[0, 0], sign, &hidden_biases[0])
    for i in range(p):
        visible_biases[i] *= sign
    for i in range(q):
        hidden_biases[i] *= sign


cdef void _subtract_update(
    floating* A, int width, floating* B, int other, int n_rows, floating* centre,
    floating* work, floating* biases,
) noexcept nogil:
    """Subtract ``A' B @ centre``, without another pass over the weights."""
    cdef int r
    _product("N", "T", 1, n_rows, other, centre, B, 0, work)
    for r in range(n_rows):
        work[r] = -work[r]
    _product("N", "N", 1, width, n_rows, work, A, 1, biases)
