from libc.stddef cimport ptrdiff_t


cdef extern from "team.h" nogil:
    ctypedef void (*Task)(void* job, ptrdiff_t first, ptrdiff_t last, int part) noexcept nogil

    ctypedef struct Board:
        pass


cdef class Team:
    cdef Board board
    cdef int n_threads
    cdef double unaided_work  # done short of helpers since they were last called

    cdef int share(
        self, Task task, void* job, ptrdiff_t n_items, double work
    ) except -1 nogil
    cdef int _call_helpers(self, int n_wanted) except -1 with gil


cdef Team team_of(int n_threads)
