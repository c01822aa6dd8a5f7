from cpython.exc cimport PyErr_CheckSignals


cdef inline int allow_interrupt(double* work) except -1 nogil:
    """Let Ctrl-C through once ``work``, in multiply-adds, has grown large."""
    if work[0] > 2e7:
        work[0] = 0
        with gil:
            PyErr_CheckSignals()
    return 0
