"""A small dense lasso: ``min x'Hx / 2 + c'x + sum(penalty |x|)``.

``work`` has room for ``n * (n + 2)`` numbers.
"""

from libc.math cimport INFINITY, copysign
from libc.string cimport memcpy
from scipy.linalg.cython_lapack cimport dposv

cdef enum:
    LEAST_PASSES = 8  # of descent before a Newton step: enough for most warm starts
    MAX_ROUNDS = 100  # of descent and Newton, in case rounding keeps tol out of reach

# Descent on an indefinite H grows without bound. This catches it before it overflows.
cdef double DIVERGED = 1e100


cdef int solve_lasso(
    const double* H, int n, const double* penalty, double* x, double* slope, double tol,
    double* work,
) noexcept nogil:
    """Improve x, with ``slope = Hx + c``. Return the passes, or -1 if H is indefinite.

    Coordinate descent finds the signs. Where it crawls, Newton's method finishes.
    """
    # A Newton step costs about n / 4 passes, so neither method takes most of the time.
    cdef int passes_per_round = LEAST_PASSES + n // 4
    cdef int passes = 0
    cdef int _
    cdef double change
    while passes < MAX_ROUNDS * passes_per_round:
        for _ in range(passes_per_round):
            change = descend(H, n, penalty, x, slope)
            passes += 1
            if change <= tol:
                return passes
            if not change < DIVERGED:
                return -1
        if _newton(H, n, penalty, x, slope, work) < 0:
            return -1
    return passes


cdef int _newton(
    const double* H, int n, const double* penalty, double* x, double* slope, double* work
) noexcept nogil:
    """Minimise with the signs fixed, dropping each variable that reaches zero."""
    cdef double* step = work + <size_t>n * n
    cdef int* support = <int*>(step + n)
    cdef int blocking = 0  # the variable that reaches zero first, or -1 if none does
    cdef int one = 1
    cdef int m, a, b, info
    cdef double length
    while blocking >= 0:
        # On the support, solve H step = -(slope + penalty sign(x)).
        m = 0
        for a in range(n):
            if x[a] != 0 or penalty[a] == 0:
                support[m] = a
                step[m] = -slope[a] - copysign(penalty[a], x[a])
                m += 1
        if m == 0:
            break
        for a in range(m):
            for b in range(a + 1):
                work[<size_t>a * m + b] = H[<size_t>support[a] * n + support[b]]
        dposv("U", &m, &one, work, &m, step, &m, &info)
        if info:
            return -1

        # Go only as far as the first change of sign.
        length = 1
        blocking = -1
        for a in range(m):
            b = support[a]
            if penalty[b] > 0 and x[b] * (x[b] + length * step[a]) < 0:
                length = -x[b] / step[a]
                blocking = a
        for a in range(m):
            b = support[a]
            step[a] = -x[b] if a == blocking else length * step[a]
            x[b] += step[a]
            add_scaled(H + <size_t>b * n, step[a], slope, n)
    return 0


cdef double inverse_form(
    const double* H, int n, const double* v, double* work
) noexcept nogil:
    """Return ``v' inv(H) v``, or infinity if H is singular."""
    cdef double* solution = work + <size_t>n * n
    cdef double total = 0
    cdef int one = 1
    cdef int a, info
    memcpy(work, H, <size_t>n * n * sizeof(double))
    memcpy(solution, v, n * sizeof(double))
    dposv("U", &n, &one, work, &n, solution, &n, &info)
    for a in range(n):
        total += v[a] * solution[a]
    return INFINITY if info else total
