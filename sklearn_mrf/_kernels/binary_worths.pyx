"""What each candidate is worth to a binary node, given its logistic regression.

The arguments ``patterns`` and ``fit`` are the node's `Patterns` and `Regression`.
"""

import numpy as np

from libc.math cimport exp, log1p
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dgemm

from .signals cimport allow_interrupt
from .stepwise cimport Logistic, add_matches

include "binary_worths_ties.pxi"


cdef extern from "small.h" nogil:
    double invert_small(double* A, int n, int width)

cdef enum:
    BLOCK_ENTRIES = 65536  # in a table of counts at a time, to stay in the cache

cdef double TINY = 1e-300
# A variance that the neighbours cut to this share is lost in rounding.
cdef double ROUNDING = 1e-11
# Below this relative excess, the Poisson correction is 1 to within rounding.
cdef double LEAST_EXCESS = 1e-4
# Up to this standard error, a weight's Wald statistic is near its likelihood ratio.
cdef double TRUSTED_ERROR = 0.25
# No edge costs half as much, so a Wald statistic beyond this needs no second look,
cdef double BEYOND_DOUBT = 80
# if its own rows are at least this share of the regression's.
cdef double NEARLY_ALL = 0.8


cdef double[:, ::1] _room_for_inverse(int size):
    return np.empty((size, (size + 3) // 4 * 4))


cdef void _invert(const double* matrix, double[:, ::1] inverse) noexcept nogil:
    cdef int a, size = inverse.shape[0]
    memset(&inverse[0, 0], 0, size * inverse.shape[1] * sizeof(double))
    for a in range(size):
        memcpy(&inverse[a, 0], matrix + a * size, size * sizeof(double))
    invert_small(&inverse[0, 0], size, inverse.shape[1])


cdef inline double _tail_factor(double excess) noexcept nogil:
    """Return a Poisson count's deviance over its Pearson statistic.

    ``excess`` is u = (observed - expected) / expected, and the ratio is
    ``2 ((1 + u) log(1 + u) - u) / u^2``. A deficit needs no correction.
    """
    cdef double u = max(excess, LEAST_EXCESS)
    return 2 * ((1 + u) * log1p(u) - u) / (u * u)


cdef int _add_terms(
    const int8_t[:, ::1] rows, const double[::1] frequencies, const int64_t[::1] order,
    const int64_t[::1] starts, double[:, ::1] terms, int8_t value, double[:, ::1] sums,
) except -1:
    """Add each pattern's terms, times the weight of its rows that show ``value``."""
    cdef int width = rows.shape[1], n = terms.shape[0], size = terms.shape[1]
    cdef int height = min(max(BLOCK_ENTRIES // width, 1), n)
    cdef double[:, ::1] table = np.empty((height + 1, width))
    cdef uint8_t* counts = <uint8_t*>&table[height, 0]
    cdef double one = 1, work = 0
    cdef int g, length, first = 0
    with nogil:
        while first < n:
            length = min(height, n - first)
            memset(&table[0, 0], 0, <size_t>length * width * sizeof(double))
            for g in range(first, first + length):
                add_matches(
                    &rows[0, 0], width, &order[starts[g]], starts[g + 1] - starts[g],
                    &frequencies[0], value, counts, &table[g - first, 0],
                )
            dgemm(
                "N", "T", &width, &size, &length, &one, &table[0, 0], &width,
                &terms[first, 0], &size, &one, &sums[0, 0], &width,
            )
            work += <double>width * (length * size + starts[first + length] - starts[first])
            allow_interrupt(&work)
            first += length
    return 0


def gains(patterns, fit, rows, frequencies, bint has_gaps, double prior):
    """Return each column's score statistic, with the tails of rare columns corrected.

    With residuals r, variances v and design Z, a candidate x has the score
    ``U = r'x``, whose variance is ``x'vx - x'vZ (Z'vZ)^-1 Z'vx``.
    """
    cdef const double[:, ::1] design = patterns.design, information = fit.information
    cdef const int8_t[:, ::1] cells = patterns.cells
    cdef const double[::1] weights = patterns.weights, offsets = patterns.offsets
    cdef const double[::1] beta = fit.coefficients
    cdef int size = design.shape[0], n = design.shape[1], width = rows.shape[1]
    # By pattern, the residual and then the variance times each term of the design.
    cdef double[:, ::1] terms = np.empty((n, size + 1))
    cdef double odds, chance, variance, total = TINY, node_mean = 0
    cdef int g, a, b, j
    for g in range(n):
        odds = offsets[g]
        for a in range(size):
            odds += beta[a] * design[a, g]
        chance = 1 / (1 + exp(-odds))
        variance = chance * (1 - chance)
        terms[g, 0] = cells[0, g] - chance
        for a in range(size):
            terms[g, a + 1] = variance * design[a, g]
        total += variance * weights[g]
        node_mean += variance * chance * weights[g]
    node_mean /= total

    cdef double[:, :, ::1] sums = np.zeros((2, size + 1, width))
    cdef double[:, ::1] on = sums[0], gaps = sums[1]
    _add_terms(rows, frequencies, patterns.order, patterns.starts, terms, 1, on)
    if has_gaps:
        _add_terms(rows, frequencies, patterns.order, patterns.starts, terms, -1, gaps)

    cdef double[:, ::1] inverse = _room_for_inverse(size)
    _invert(&information[0, 0], inverse)
    result = np.empty(width)
    cdef double[::1] worths = result
    cdef double* products = &terms[0, 0]
    cdef double mean, squares, explained, pull, step, jump
    with nogil:
        for j in range(width):
            # A candidate's gaps take its mean, at which they say nothing about it.
            mean = min(max(on[1, j] / max(total - gaps[1, j], ROUNDING * total), 0), 1)
            for a in range(size + 1):
                products[a] = on[a, j] + mean * gaps[a, j]
            squares = on[1, j] + mean * mean * gaps[1, j]
            explained = 0
            for a in range(size):
                pull = 0
                for b in range(size):
                    pull += inverse[a, b] * products[b + 1]
                explained += products[a + 1] * pull
            step = products[0] / (max(squares - explained, ROUNDING * squares) + prior)
            # One case moves the score by about this much, in the direction of its skew.
            jump = (1 - 2 * node_mean) * (1 - 2 * mean)
            worths[j] = products[0] * step * _tail_factor(jump * step)
    return result


def losses(patterns, fit, const uint8_t[:, ::1] unseen, const double[::1] effects):
    """Return the deviance that dropping each neighbour would cost, on its own rows.

    ``unseen`` marks, for each neighbour, the patterns that are not among those.
    """
    cdef const double[:, ::1] information = fit.information
    cdef const double[::1] beta = fit.coefficients, weights = patterns.weights
    cdef double[:, ::1] inverse = _room_for_inverse(beta.shape[0])
    _invert(&information[0, 0], inverse)
    result = np.empty(unseen.shape[0])
    cdef double[::1] worths = result
    cdef double variance, total, hidden
    cdef bint is_plain, is_normal, is_whole
    cdef _SecondLook second_look = None
    cdef ptrdiff_t k, g
    for k in range(unseen.shape[0]):
        variance = inverse[k + 1, k + 1]
        worths[k] = beta[k + 1] * beta[k + 1] / variance
        total = hidden = 0
        is_whole = True
        for g in range(weights.shape[0]):
            total += weights[g]
            hidden += unseen[k, g] * weights[g]
            is_whole &= not unseen[k, g]
        is_plain = worths[k] > BEYOND_DOUBT * effects[k] and 1 - hidden / total > NEARLY_ALL
        is_normal = variance < TRUSTED_ERROR * TRUSTED_ERROR and is_whole
        if not is_plain and not is_normal:
            if second_look is None:
                second_look = _SecondLook(patterns, fit)
            worths[k] = second_look.loss(k + 1, &unseen[k, 0], is_whole, variance)
    return result


cdef class _SecondLook:
    """Refits of a regression on some of its patterns, and without one of its terms."""

    cdef Logistic problem
    cdef const double[::1] weights, fitted
    cdef double[::1] kept, beta
    cdef double[:, ::1] inverse
    cdef double deviance

    def __init__(self, patterns, fit):
        self.weights = patterns.weights
        self.fitted = fit.coefficients
        self.deviance = fit.deviance
        self.kept = kept = np.empty(self.weights.shape[0])
        self.beta = np.empty(self.fitted.shape[0])
        self.inverse = _room_for_inverse(self.fitted.shape[0])
        self.problem = Logistic(
            patterns.design, patterns.offsets, patterns.cells[0], kept, patterns.ridges
        )

    cdef double loss(
        self, int term, const uint8_t* unseen, bint is_whole, double variance
    ) except -1:
        """Return one term's worth on the patterns that show it, which may be all."""
        cdef double* beta = &self.beta[0]
        cdef double deviance = self.deviance, total = 0, term_total = 0
        cdef ptrdiff_t g
        with nogil:
            memcpy(beta, &self.fitted[0], self.beta.shape[0] * sizeof(double))
            for g in range(self.weights.shape[0]):
                self.kept[g] = 0 if unseen[g] else self.weights[g]
                total += self.weights[g]
                term_total += self.weights[g] * self.problem.design[term, g]
            if not is_whole:
                self.problem.left_out = -1
                deviance = self.problem.minimise(beta)
                _invert(self.problem.hessian, self.inverse)
                variance = self.inverse[term, term]
            if variance < TRUSTED_ERROR * TRUSTED_ERROR:
                return beta[term] * beta[term] / variance
            # Wald statistics collapse under separation, and overstate a few coincidences.
            beta[0] += beta[term] * term_total / total
            beta[term] = 0
            self.problem.left_out = term
            return max(self.problem.minimise(beta) - deviance, 0)
