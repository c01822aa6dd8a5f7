from libc.stdint cimport uint32_t, uint64_t


cdef extern from "random.h" nogil:
    enum: LANES

    ctypedef struct LaneRandom:
        pass

    uint64_t next_u64(uint64_t* state)
    uint64_t substream(uint64_t seed, uint64_t number)
    double next_uniform(uint64_t* state)
    uint32_t next_below(uint64_t* state, uint32_t n)
    void seed_lanes(LaneRandom* random, uint64_t seed)
