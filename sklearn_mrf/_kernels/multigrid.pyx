"""Flexible conjugate gradients, preconditioned by aggregation multigrid.

A step smooths by a forward Gauss-Seidel sweep, corrects by a step or two of the same
kind on the next level, and sweeps back. Up to four right-hand sides share each pass.
"""

import numpy as np

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from .signals cimport allow_interrupt

cdef enum:
    NONE = -1
    MAX_LANES = 4
    LINK_WORK = 20  # multiply-adds' worth of time that a step spends on a link

# Less than this share of a direction's curvature is left only by rounding.
cdef double LOST_CURVATURE = 1e-14

include "aggregation.pxi"


cdef struct One:
    double at[1]

cdef struct Two:
    double at[2]

cdef struct Four:
    double at[4]

ctypedef fused Lanes:
    One
    Two
    Four


@cython.final
cdef class Level:
    """One matrix of the hierarchy, and the state of conjugate gradients on it.

    ``groups`` gives each node's place in ``coarser``, where ``n_steps`` are taken, or
    is -1.
    """

    cdef const int64_t[::1] starts
    cdef const int32_t[::1] groups
    cdef const double[::1] reciprocals
    cdef const int32_t* columns
    cdef const double* data
    cdef object owned
    cdef Level coarser
    cdef int n, n_steps, n_lanes
    # Each has a spare first row, for the nodes of the finer level without a group.
    cdef double[:, :, ::1] vectors
    cdef double curvatures[MAX_LANES]
    cdef double changes[MAX_LANES]
    cdef bint settled[MAX_LANES]

    def __init__(
        self,
        starts,
        const int32_t[::1] columns,
        const double[::1] data,
        diagonal,
        groups=None,
        coarser=None,
        n_steps=0,
    ):
        self.starts = starts
        self.owned = columns, data
        if data.shape[0]:
            self.columns, self.data = &columns[0], &data[0]
        self.reciprocals = 1 / diagonal
        self.groups, self.coarser, self.n_steps = groups, coarser, n_steps
        self.n = len(diagonal)

    cdef int reserve(self, int n_lanes) except -1:
        self.n_lanes = n_lanes
        self.vectors = np.zeros((N_VECTORS, self.n + 1, n_lanes))
        for lane in range(MAX_LANES):
            self.curvatures[lane] = self.settled[lane] = 0
        return 0 if self.coarser is None else self.coarser.reserve(n_lanes)

    cdef inline void* vector(self, int which) noexcept nogil:
        return &self.vectors[which, 0, 0] + self.n_lanes

    def start(self, right):
        """Begin to solve for up to four columns."""
        count = right.shape[1]
        self.reserve(count if count <= 2 else MAX_LANES)
        np.asarray(self.vectors)[RESIDUAL, 1:, :count] = right

    def advance(self, int most_steps, double tolerance):
        """Step until no entry moves by that share of its column's largest.

        Return whether that happened, or None if a direction had no positive curvature.
        """
        cdef int lane, n_settled = 0
        cdef bint is_broken = False
        cdef double work = 0
        with nogil:
            for _ in range(most_steps):
                if self.n_lanes == 1:
                    step(self, <One*>self.vector(RESIDUAL))
                elif self.n_lanes == 2:
                    step(self, <Two*>self.vector(RESIDUAL))
                else:
                    step(self, <Four*>self.vector(RESIDUAL))
                n_settled = 0
                for lane in range(self.n_lanes):
                    self.settled[lane] |= self.changes[lane] <= tolerance
                    n_settled += self.settled[lane]
                    is_broken |= not (self.settled[lane] or self.curvatures[lane] > 0)
                if is_broken or n_settled == self.n_lanes:
                    break
                work += <double>LINK_WORK * (self.n + self.starts[self.n])
                allow_interrupt(&work)
        return None if is_broken else n_settled == self.n_lanes

    @property
    def solution(self):
        """The columns so far, and any that pad them."""
        return np.asarray(self.vectors)[SOLUTION, 1:]


cdef enum:
    SOLUTION, RESIDUAL, GUESS, GUESS_IMAGE, DIRECTION, DIRECTION_IMAGE, N_VECTORS


cdef void sweep_forward(Level level, const Lanes* r, Lanes* z, Lanes* left) noexcept nogil:
    """Solve (D + L) z = r, and add up by groups what is left of r, which is -L' z."""
    cdef const int32_t* groups = &level.groups[0] if left != NULL else NULL
    cdef const int64_t* starts = &level.starts[0]
    cdef const int32_t* columns = level.columns
    cdef const double* data = level.data
    cdef int i, l, n_lanes = sizeof(Lanes) // sizeof(double)
    cdef int64_t k
    cdef double link, reciprocal
    cdef Lanes value
    for i in range(level.n):
        # Each row waits for the last, so the division is kept out of that chain.
        reciprocal = level.reciprocals[i]
        for l in range(n_lanes):
            value.at[l] = reciprocal * r[i].at[l]
        for k in range(starts[i], starts[i + 1]):
            link = reciprocal * data[k]
            for l in range(n_lanes):
                value.at[l] -= link * z[columns[k]].at[l]
        z[i] = value
        if left != NULL:
            for k in range(starts[i], starts[i + 1]):
                link = data[k]
                for l in range(n_lanes):
                    left[groups[columns[k]]].at[l] -= link * value.at[l]


cdef void descend(Level level, const Lanes* right, Lanes* z) noexcept nogil:
    """Sweep forward, and add to z the next level's answer to what is left."""
    cdef const int32_t* groups = &level.groups[0]
    cdef Lanes* r = <Lanes*>level.coarser.vector(RESIDUAL)
    cdef Lanes* x = <Lanes*>level.coarser.vector(SOLUTION)
    cdef int i, l, n_lanes = sizeof(Lanes) // sizeof(double)
    memset(r, 0, level.coarser.n * sizeof(Lanes))
    memset(x, 0, level.coarser.n * sizeof(Lanes))
    sweep_forward(level, right, z, r)
    for l in range(n_lanes):
        level.coarser.curvatures[l] = 0
    for _ in range(level.n_steps):
        step(level.coarser, r)
    for i in range(level.n):
        for l in range(n_lanes):
            z[i].at[l] += x[groups[i]].at[l]


cdef void sweep_back(Level level, const Lanes* r, Lanes* z, Lanes* image) noexcept nogil:
    """Write r - L z as the image, and replace z by its solution by D + L'."""
    cdef const int64_t* starts = &level.starts[0]
    cdef const int32_t* columns = level.columns
    cdef const double* data = level.data
    cdef int i, l, n_lanes = sizeof(Lanes) // sizeof(double)
    cdef int64_t k
    cdef double link
    cdef Lanes total, value
    # Until its row's turn, the image gathers the terms of the later rows.
    memset(image, 0, level.n * sizeof(Lanes))
    for i in range(level.n - 1, -1, -1):
        total = r[i]
        for k in range(starts[i], starts[i + 1]):
            for l in range(n_lanes):
                total.at[l] -= data[k] * z[columns[k]].at[l]
        for l in range(n_lanes):
            value.at[l] = (total.at[l] - image[i].at[l]) * level.reciprocals[i]
        z[i] = value
        image[i] = total
        for k in range(starts[i], starts[i + 1]):
            link = data[k]
            for l in range(n_lanes):
                image[columns[k]].at[l] += link * value.at[l]


cdef void step(Level level, Lanes* r) noexcept nogil:
    """Take one step, and note how far it moved each lane's solution."""
    cdef const int64_t* starts = &level.starts[0]
    cdef const int32_t* columns = level.columns
    cdef const double* data = level.data
    cdef Lanes* x = <Lanes*>level.vector(SOLUTION)
    cdef Lanes* z = <Lanes*>level.vector(GUESS)
    cdef Lanes* Az = <Lanes*>level.vector(GUESS_IMAGE)
    cdef Lanes* p = <Lanes*>level.vector(DIRECTION)
    cdef Lanes* Ap = <Lanes*>level.vector(DIRECTION_IMAGE)
    cdef int i, l, n_lanes = sizeof(Lanes) // sizeof(double)
    cdef int64_t k
    cdef double curvature
    cdef Lanes total, zAz, zAp, zr, turn, length, moved, largest, along, image, here
    if level.n_steps:
        descend(level, r, z)
    else:
        sweep_forward(level, r, z, <Lanes*>NULL)
    sweep_back(level, r, z, Az)

    for l in range(n_lanes):
        zAz.at[l] = zAp.at[l] = zr.at[l] = moved.at[l] = largest.at[l] = 0
    for i in range(level.n):
        total = Az[i]
        for k in range(starts[i], starts[i + 1]):
            for l in range(n_lanes):
                total.at[l] += data[k] * z[columns[k]].at[l]
        for l in range(n_lanes):
            zAz.at[l] += z[i].at[l] * total.at[l]
            zAp.at[l] += z[i].at[l] * Ap[i].at[l]
            zr.at[l] += z[i].at[l] * r[i].at[l]
        Az[i] = total

    for l in range(n_lanes):
        turn.at[l] = zAp.at[l] / level.curvatures[l] if level.curvatures[l] else 0
        curvature = zAz.at[l] - turn.at[l] * zAp.at[l]
        if level.settled[l] or not curvature > LOST_CURVATURE * fabs(zAz.at[l]):
            curvature = turn.at[l] = 0
        length.at[l] = zr.at[l] / curvature if curvature else 0
        level.curvatures[l] = curvature
    for i in range(level.n):
        for l in range(n_lanes):
            along.at[l] = z[i].at[l] - turn.at[l] * p[i].at[l]
            image.at[l] = Az[i].at[l] - turn.at[l] * Ap[i].at[l]
            here.at[l] = x[i].at[l] + length.at[l] * along.at[l]
            total.at[l] = r[i].at[l] - length.at[l] * image.at[l]
            moved.at[l] = max(moved.at[l], fabs(along.at[l]))
            largest.at[l] = max(largest.at[l], fabs(here.at[l]))
        p[i], Ap[i], x[i], r[i] = along, image, here, total
    for l in range(n_lanes):
        # A short step proves nothing, so it counts as a whole one.
        level.changes[l] = moved.at[l] * max(length.at[l], 1)
        if level.changes[l]:
            level.changes[l] /= largest.at[l]
