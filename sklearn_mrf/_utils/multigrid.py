"""Iterative solves by a sparse symmetric matrix, which need no factor.

A diagonally dominant matrix, such as a Laplacian with evidence, gets a hierarchy of
coarser ones. Any other is only smoothed.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from .._kernels.multigrid import (
    Level,
    components,
    contract,
    lower_triangle,
    pair_up,
    survey,
)
from .cholesky import INDEFINITE, index_arrays
from .types import Bools, Floats, Ints

#: The right-hand sides that share a step.
LANES = 4
# The last step moves no entry by more than this share of the largest. Where the levels
# cannot see every slow error, steps understate what is left.
_TOLERANCE = 1e-11
_BLIND_TOLERANCE = 1e-14
# As shares of the diagonal entry: the rounding error of a row's sum, and a margin of
# dominance that is clearly more than that.
_ROW_ROUNDING = 1e-14
_STRICT_MARGIN = 1e-12
# Groups are paired until the matrix has shrunk by this factor, or at most so often.
_COARSENING = 3.5
_MOST_PAIRINGS = 5
# A level is visited twice, if all its visits cost at most this share of the last one's.
_WORK_DECAY = 0.7
_BATCH = 5
_MOST_STEPS = 20_000
# The multiply-adds that BLAS does in the time that a step spends on an entry.
_ENTRY_WORK = 100

# A strict lower triangle's starts, columns and links, and the whole rows' sums.
_Lower = tuple[Ints, np.ndarray, Floats, Floats]


class Multigrid:
    """Solves by one matrix, which is refused if it is plainly singular."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self._diagonal = matrix.diagonal()
        if not (self._diagonal > 0).all():
            raise ValueError(INDEFINITE)
        self._lower = lower_triangle(*index_arrays(matrix), matrix.data)
        starts, columns, links, sums = self._lower
        self._components = components(starts, columns)
        slack = 1 - survey(*self._lower)[1] / self._diagonal
        # Where a component's rows all sum to zero, a constant is in the null space.
        if not self._is_in_each_component(abs(sums) > _ROW_ROUNDING * self._diagonal):
            raise ValueError(INDEFINITE)
        #: No row's other entries outweigh its diagonal, and in each component some
        #: row's fall short of it. That proves it positive definite (Taussky's theorem).
        self.is_dominant = bool(
            (slack >= -_ROW_ROUNDING).all()
            and self._is_in_each_component(slack > _STRICT_MARGIN)
        )
        #: It is dominant and no link is positive, so the levels see every slow error.
        self.is_laplacian = self.is_dominant and bool((links < 0).all())
        #: Whether a step has met a direction without positive curvature.
        self.has_broken_down = False
        self.step_work = _ENTRY_WORK * matrix.nnz

    def _is_in_each_component(self, marks: Bools) -> bool:
        return bool(np.bincount(self._components, marks)[self._components].all())

    @cached_property
    def _finest(self) -> Level:
        starts, columns, links, sums = self._lower
        if not self.is_dominant:
            return Level(starts, columns, links, self._diagonal)
        # Only rounding makes a sum negative.
        matrix = starts, columns, links, sums.clip(0)
        return _hierarchy(matrix, _size(matrix), self._diagonal)

    def solve(self, right: Floats, may_go_on: Callable[[int], bool]) -> Floats | None:
        """Return the solution for up to `LANES` columns, or None if the steps fail.

        ``may_go_on`` is told of each batch of steps, and can stop them.
        """
        scales = np.abs(right).max(axis=0)
        if not scales.any():
            return np.zeros(right.shape)
        scales[scales == 0] = 1
        self._finest.start(right / scales)
        tolerance = _TOLERANCE if self.is_laplacian else _BLIND_TOLERANCE
        for _ in range(_MOST_STEPS // _BATCH):
            has_settled = self._finest.advance(_BATCH, tolerance)
            self.has_broken_down = has_settled is None
            is_allowed = may_go_on(_BATCH)
            if has_settled:
                solution = self._finest.solution[:, : len(scales)] * scales
                return solution if np.isfinite(solution).all() else None
            if self.has_broken_down or not is_allowed:
                break
        return None


def _size(matrix: _Lower) -> int:
    starts, columns, *_ = matrix
    return len(starts) + len(columns)


def _hierarchy(
    matrix: _Lower, allowance: float, diagonal: Floats | None = None
) -> Level:
    """Return a level and those below it. A visit to it may cost ``allowance``."""
    own_diagonal, _, masses = survey(*matrix)
    diagonal = own_diagonal if diagonal is None else diagonal
    if not masses.any():
        return Level(*matrix[:3], diagonal)
    coarse = matrix
    groups = np.arange(len(masses), dtype=np.int32)
    for _ in range(_MOST_PAIRINGS):
        pairs, count = pair_up(*coarse[:3], masses)
        coarse = contract(*coarse, pairs, count)
        masses = np.bincount(pairs + 1, masses)[1:]
        groups = np.append(pairs, np.int32(-1))[groups]
        if _COARSENING * _size(coarse) <= _size(matrix):
            break
    allowance *= _WORK_DECAY
    n_steps = 2 if 2 * _size(coarse) <= allowance else 1
    coarser = _hierarchy(coarse, allowance / n_steps)
    return Level(*matrix[:3], diagonal, groups, coarser, n_steps)
