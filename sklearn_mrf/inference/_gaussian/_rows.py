"""Conditioning a dense Gaussian on each row's observed cells.

With U unobserved and O observed, ``x_U`` has the covariance ``K_UU^-1`` and the mean
``m_U - K_UU^-1 K_UO (x_O - m_O)``. The ``pull`` of a row is ``K (x - m)`` with zeros
in the unobserved cells.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._utils.parallel import count_threads, short_slices, thread_map
from ..._utils.types import Bools, Floats, Ints

# Systems larger than this are worth sorting, so that equal ones are solved once.
_SMALL_SYSTEM = 8
_STACKS_A_THREAD = 4


class ConditionedRows(NamedTuple):
    """What follows from each row's observed cells."""

    #: The rows, with conditional means in place of NaN.
    means: Floats
    #: Of the observed cells: the squared Mahalanobis distance, and the log density.
    distances: Floats
    log_likelihoods: Floats
    #: The weighted sum of the rows' conditional covariances, if weights were given.
    covariance: Floats


class _Stack(NamedTuple):
    """Rows with equally many unobserved cells, which are solved together."""

    rows: Ints
    pattern: Ints  # of each row
    columns: Ints  # of each pattern
    covariances: Floats  # of each pattern's unobserved cells

    @property
    def cells(self) -> tuple[Ints, Ints]:
        return self.rows[:, None], self.columns[self.pattern]

    def shifts(self, pull: Floats) -> Floats:
        """Return the unobserved cells' conditional means, less the model's means."""
        covariances = self.covariances[self.pattern]
        return -np.einsum("rab,rb->ra", covariances, pull[self.cells])


def _stacks(
    unseen: Bools, precision: Floats, n_jobs: int | None, width: int = 0
) -> Iterator[_Stack]:
    """``width`` is the length of any further vector that each cell will need."""
    counts = unseen.sum(axis=1)
    parts = []
    for k in np.unique(counts[counts > 0]).tolist():
        group = np.flatnonzero(counts == k)
        work = k * (k + width) * (100 + k / 10)
        parts += [group[part] for part in short_slices(len(group), work)]

    def solve(rows: Ints) -> _Stack:
        columns = unseen[rows].nonzero()[1].reshape(len(rows), -1)
        pattern = np.arange(len(rows))
        if columns.shape[1] > _SMALL_SYSTEM:
            # Skipped blocks of questions make many rows share one large system.
            columns, pattern = np.unique(columns, axis=0, return_inverse=True)
        blocks = precision[columns[:, :, None], columns[:, None, :]]
        return _Stack(rows, pattern.ravel(), columns, np.linalg.inv(blocks))

    # A few stacks a thread at a time, since all the inverses may not fit in memory.
    step = _STACKS_A_THREAD * count_threads(n_jobs)
    for first in range(0, len(parts), step):
        yield from thread_map(solve, parts[first : first + step], n_jobs)


def condition_rows(
    rows: Floats,
    mean: Floats,
    precision: Floats,
    log_det: float,
    weights: Floats | None = None,
    n_jobs: int | None = None,
) -> ConditionedRows:
    """Return what follows from each row's observed cells."""
    unseen = np.isnan(rows)
    p = len(mean)
    pull = np.where(unseen, 0, rows - mean) @ precision
    means = rows.copy()
    # The observed cells' precision has the determinant det K / det K_UU.
    log_dets = np.full(len(rows), log_det)
    covariance = np.zeros((0, 0) if weights is None else (p, p))
    for stack in _stacks(unseen, precision, n_jobs):
        means[stack.cells] = mean[stack.cells[1]] + stack.shifts(pull)
        log_dets[stack.rows] += np.linalg.slogdet(stack.covariances)[1][stack.pattern]
        if weights is not None:
            counts = np.bincount(stack.pattern, weights[stack.rows])[:, None, None]
            block = stack.columns[:, :, None], stack.columns[:, None, :]
            np.add.at(covariance, block, counts * stack.covariances)
    distances = np.einsum("ij,ij->i", means - mean, pull).clip(0)
    constants = (p - unseen.sum(axis=1)) * np.log(2 * np.pi)
    log_likelihoods = (log_dets - constants - distances) / 2
    return ConditionedRows(means, distances, log_likelihoods, covariance)


def leave_one_out(
    rows: Floats, mean: Floats, precision: Floats, n_jobs: int | None = None
) -> tuple[Floats, Floats]:
    """Return each cell's mean and variance, given the row's other observed cells."""
    unseen = np.isnan(rows)
    away = np.where(unseen, 0, rows - mean)
    pull = away @ precision
    variances = np.zeros(rows.shape)
    # The diagonal of the precision of each row's observed cells: a Schur complement.
    diagonals = np.tile(precision.diagonal(), (len(rows), 1))
    for stack in _stacks(unseen, precision, n_jobs, len(mean)):
        links = precision[stack.columns]
        explained = (links * (stack.covariances @ links)).sum(axis=1)
        diagonals[stack.rows] -= explained[stack.pattern]
        away[stack.cells] = stack.shifts(pull)
        variances[stack.cells] = np.einsum("raa->ra", stack.covariances)[stack.pattern]
    np.divide(1, diagonals, out=variances, where=~unseen)
    residuals = np.where(unseen, 0, (away @ precision) * variances)
    return mean + away - residuals, variances
