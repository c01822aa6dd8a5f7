"""Zeroed work space that is given back all at once, down to an earlier mark."""

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

cdef enum:
    ARENA_WORDS = 8192  # small requests come from these, and cost no call to malloc


cdef struct Mark:
    size_t used   # of the words
    void** block  # the latest large request; each begins with a link to the one before


cdef struct Arena:
    Mark mark
    double words[ARENA_WORDS]


cdef inline void open_arena(Arena* arena) noexcept nogil:
    arena.mark = Mark(0, NULL)


cdef inline void* take(Arena* arena, size_t count, size_t size) except NULL nogil:
    cdef size_t n_words = count * size // sizeof(double) + 1
    cdef void** block
    if arena.mark.used + n_words <= ARENA_WORDS:
        arena.mark.used += n_words
        return memset(&arena.words[arena.mark.used - n_words], 0, n_words * sizeof(double))
    block = <void**>calloc(n_words + 1, sizeof(double))
    if block == NULL:
        with gil:
            raise MemoryError
    block[0] = arena.mark.block
    arena.mark.block = block
    return <double*>block + 1


cdef inline double* take_doubles(Arena* arena, size_t count) except NULL nogil:
    return <double*>take(arena, count, sizeof(double))


cdef inline int32_t* take_int32(Arena* arena, size_t count) except NULL nogil:
    return <int32_t*>take(arena, count, sizeof(int32_t))


cdef inline int64_t* take_int64(Arena* arena, size_t count) except NULL nogil:
    return <int64_t*>take(arena, count, sizeof(int64_t))


cdef inline void give_back(Arena* arena, Mark mark) noexcept nogil:
    """Free all that was taken since ``arena.mark`` was ``mark``."""
    cdef void** block
    while arena.mark.block != mark.block:
        block = arena.mark.block
        arena.mark.block = <void**>block[0]
        free(block)
    arena.mark.used = mark.used


cdef inline void close_arena(Arena* arena) noexcept nogil:
    give_back(arena, Mark(0, NULL))
