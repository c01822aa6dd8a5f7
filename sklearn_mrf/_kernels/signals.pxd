from cpython.exc cimport PyErr_CheckSignals

cdef enum:
    # About 10 ms: prompt for a person, and rare enough that taking the GIL is free.
    WORK_BETWEEN_CHECKS = 20000000


cdef inline int allow_interrupt(double* work) except -1 nogil:
    """Let Ctrl-C through once ``work``, in multiply-adds, has grown large."""
    if work[0] > <double>WORK_BETWEEN_CHECKS:
        work[0] = 0
        with gil:
            PyErr_CheckSignals()
    return 0
