"""Exact nearest neighbours, screened a tile at a time by products in single precision.

A product of two sketches is a lower bound on a squared distance. Only the pairs that it
cannot rule out are measured, in double precision.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from scipy.linalg.cython_blas cimport sgemm

from .signals cimport allow_interrupt

cdef enum:
    SIZE = 256  # the rows of a tile
    STRETCH = 32  # the bounds that are checked at once

TILE = SIZE


cdef inline bint is_after(double a, int64_t i, double b, int64_t j) noexcept nogil:
    """Order by distance, and ties by row number, so that no schedule matters."""
    return a > b or (a == b and i > j)


cdef inline double squared_distance(
    const double* x, const double* y, int n, double scale
) noexcept nogil:
    cdef double sums[4]
    cdef int k, lane
    sums[:] = [0, 0, 0, 0]
    for k in range(n // 4):
        for lane in range(4):
            sums[lane] += ((x[4 * k + lane] - y[4 * k + lane]) * scale) ** 2
    for k in range(n - n % 4, n):
        sums[0] += ((x[k] - y[k]) * scale) ** 2
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


@cython.final
cdef class Search:
    """Each query's k nearest points so far, in a heap with the farthest first.

    Each side is a table, its rows' numbers in the order of the tiles, and their
    sketches in that order. Distances are squared, after multiplying by ``scale``.
    """

    cdef const double[:, ::1] queries, points
    cdef const int64_t[::1] query_rows, point_rows
    cdef const float[:, ::1] query_sketches, point_sketches
    cdef double scale
    cdef int k
    cdef float[::1] limits
    cdef readonly double[:, ::1] distances
    cdef readonly int64_t[:, ::1] neighbours
    #: The largest distance in any heap of each tile.
    cdef readonly double[::1] reaches

    def __init__(self, queries, points, double scale, int k):
        self.queries, self.query_rows, self.query_sketches = queries
        self.points, self.point_rows, self.point_sketches = points
        self.scale, self.k = scale, k
        n = self.query_rows.shape[0]
        self.distances = np.full((n, k), np.inf)
        self.neighbours = np.full((n, k), self.points.shape[0], np.int64)
        self.limits = np.full(n, np.inf, np.float32)
        self.reaches = np.full((n + SIZE - 1) // SIZE, np.inf)

    cdef inline void offer(self, int64_t query, double distance, int64_t row) noexcept nogil:
        cdef double* distances = &self.distances[query, 0]
        cdef int64_t* rows = &self.neighbours[query, 0]
        cdef int place = 0, child = 1
        if not is_after(distances[0], rows[0], distance, row):
            return
        while child < self.k:
            if child + 1 < self.k:
                child += is_after(distances[child + 1], rows[child + 1], distances[child], rows[child])
            if not is_after(distances[child], rows[child], distance, row):
                break
            distances[place], rows[place] = distances[child], rows[child]
            place = child
            child = 2 * place + 1
        distances[place], rows[place] = distance, row
        self.limits[query] = distances[0]

    cdef void renew_reach(self, int64_t tile) noexcept nogil:
        cdef int64_t query
        cdef double reach = 0
        for query in range(tile * SIZE, min((tile + 1) * SIZE, self.limits.shape[0])):
            reach = max(reach, self.distances[query, 0])
        self.reaches[tile] = reach

    cdef void compare(self, int64_t tile, int64_t other, bint mirrors, float* bounds) noexcept nogil:
        """Offer a tile of points to one of queries, and if it mirrors, the reverse."""
        cdef int64_t first = tile * SIZE, start = other * SIZE, query, row
        cdef int m = min(SIZE, self.query_rows.shape[0] - first)
        cdef int n = min(SIZE, self.point_rows.shape[0] - start)
        cdef int depth = self.query_sketches.shape[1], lead = SIZE, i, j, stretch
        cdef float one = 1, zero = 0
        cdef float theirs[SIZE]
        cdef float* line
        cdef double distance
        for j in range(SIZE):
            theirs[j] = self.limits[start + j] if mirrors and j < n else -INFINITY
        sgemm(
            "T", "N", &n, &m, &depth, &one, <float*>&self.point_sketches[start, 0], &depth,
            <float*>&self.query_sketches[first, 0], &depth, &zero, bounds, &lead,
        )
        for i in range(m):
            query = first + i
            line = bounds + i * SIZE
            if not any_within(line, theirs, self.limits[query], SIZE):
                continue
            for stretch in range(SIZE // STRETCH):
                j = stretch * STRETCH
                if not any_within(line + j, theirs + j, self.limits[query], STRETCH):
                    continue
                for j in range(j, min(j + STRETCH, n)):
                    if line[j] > max(self.limits[query], theirs[j]):
                        continue
                    row = self.point_rows[start + j]
                    distance = squared_distance(
                        &self.queries[self.query_rows[query], 0],
                        &self.points[row, 0],
                        self.points.shape[1],
                        self.scale,
                    )
                    self.offer(query, distance, row)
                    if line[j] <= theirs[j]:
                        self.offer(start + j, distance, self.query_rows[query])
                        theirs[j] = self.limits[start + j]
        self.renew_reach(tile)
        if mirrors:
            self.renew_reach(other)

    def visit(
        self,
        int64_t tile,
        const int64_t[::1] others,
        const double[::1] gaps,
        const unsigned char[::1] mirrors,
    ):
        """Compare a tile with some others, unless their gaps put them out of reach.

        Only where the queries are the points may a comparison mirror.
        """
        cdef float[::1] bounds = np.zeros(SIZE * SIZE, np.float32)
        cdef int64_t other
        cdef Py_ssize_t k
        cdef double work = 0
        with nogil:
            for k in range(others.shape[0]):
                other = others[k]
                if gaps[k] <= self.reaches[tile] or (mirrors[k] and gaps[k] <= self.reaches[other]):
                    self.compare(tile, other, mirrors[k], &bounds[0])
                    work += <double>SIZE * SIZE * self.points.shape[1]
                    allow_interrupt(&work)


cdef inline bint any_within(
    const float* bounds, const float* theirs, float limit, int n
) noexcept nogil:
    cdef int j, hits = 0
    for j in range(n):
        hits |= -(bounds[j] <= (limit if limit > theirs[j] else theirs[j]))
    return hits != 0
