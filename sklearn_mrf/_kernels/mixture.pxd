from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t

from .random cimport LaneRandom


cdef extern from "mixture.h" nogil:
    ctypedef struct Mixture:
        ptrdiff_t n_components
        const float* log_odds
        const double* constants

    void score_components(
        const Mixture* mixture, const float* state, ptrdiff_t n, double* scores
    )
    void add_log_sum(
        const double* scores, ptrdiff_t n_components, double power, double sign,
        double* running, double* total,
    )
    void draw_components(
        const Mixture* mixture, const double* running, ptrdiff_t n, LaneRandom* random,
        int64_t* chosen, float* pull,
    )
