"""Conditioning a dense Gaussian on each row's observed cells.

With U unobserved and O observed, ``x_U`` has the covariance ``K_UU^-1`` and the mean
``m_U - K_UU^-1 K_UO (x_O - m_O)``. The ``pull`` of a row is ``K (x - m)`` with zeros
in the unobserved cells.
"""

from typing import NamedTuple

import numpy as np

from ..._kernels.gaps import solve_gaps
from ..._utils.parallel import short_slices, thread_map
from ..._utils.types import Bools, Floats

# Systems larger than this are worth sorting, so that equal ones are solved once.
_SMALL_SYSTEM = 8
# What a multiply-add costs in such short loops, over its cost in a long one.
_SHORT_LOOPS = 10


class ConditionedRows(NamedTuple):
    """What follows from each row's observed cells."""

    #: The rows, with conditional means in place of NaN.
    means: Floats
    #: Of the observed cells: the squared Mahalanobis distance, and the log density.
    distances: Floats
    log_likelihoods: Floats
    #: The weighted sum of the rows' conditional covariances, if weights were given.
    covariance: Floats


class _Solved(NamedTuple):
    """The rows less the mean, with conditional means in their gaps."""

    away: Floats
    unseen: Bools
    n_unseen: Floats
    pull: Floats
    #: Of each row's ``K_UU``.
    log_dets: Floats
    covariance: Floats


def _solve(
    rows: Floats,
    mean: Floats,
    precision: Floats,
    n_jobs: int | None,
    *,
    weights: Floats | None = None,
    variances: Floats | None = None,
) -> _Solved:
    """Any ``variances`` get those of the rows with gaps, given their other cells."""
    p = len(mean)
    K = np.ascontiguousarray(precision)
    away = np.subtract(rows, mean, order="C")
    unseen = np.isnan(away)
    np.putmask(away, unseen, 0)
    pull = away @ K
    counts = unseen @ np.ones(p)
    listed = counts.nonzero()[0]
    most = int(counts.max(initial=0))
    if counts @ counts > _SMALL_SYSTEM**2 * len(listed):
        # Skipped blocks of questions make many rows share one large system.
        keys = unseen @ np.sin(np.arange(1, p + 1))
        listed = listed[np.argsort(keys[listed].astype(np.float32), kind="stable")]
    log_dets = np.zeros(len(rows))

    def solve(part: slice) -> Floats:
        return solve_gaps(
            K, unseen, pull, listed[part], most, weights, away, log_dets, variances
        )

    work = _SHORT_LOOPS * p * float(counts @ counts) / max(len(listed), 1)
    covariance = np.zeros((0, 0) if weights is None else (p, p))
    for part in thread_map(solve, short_slices(len(listed), work), n_jobs):
        covariance += part
    return _Solved(away, unseen, counts, pull, log_dets, covariance)


def condition_rows(
    rows: Floats,
    mean: Floats,
    precision: Floats,
    log_det: float,
    weights: Floats | None = None,
    n_jobs: int | None = None,
) -> ConditionedRows:
    """Return what follows from each row's observed cells."""
    solved = _solve(rows, mean, precision, n_jobs, weights=weights)
    means = np.where(solved.unseen, mean + solved.away, rows)
    distances = np.maximum(np.einsum("ij,ij->i", solved.away, solved.pull), 0)
    constants = (len(mean) - solved.n_unseen) * np.log(2 * np.pi)
    # The observed cells' precision has the determinant det K / det K_UU.
    log_likelihoods = (log_det - solved.log_dets - constants - distances) / 2
    return ConditionedRows(means, distances, log_likelihoods, solved.covariance)


def leave_one_out(
    rows: Floats, mean: Floats, precision: Floats, n_jobs: int | None = None
) -> tuple[Floats, Floats]:
    """Return each cell's mean and variance, given the row's other observed cells."""
    variances = np.empty(rows.shape)
    variances[:] = 1 / precision.diagonal()
    solved = _solve(rows, mean, precision, n_jobs, variances=variances)
    residuals = (solved.away @ precision) * variances
    np.putmask(residuals, solved.unseen, 0)
    return mean + solved.away - residuals, variances
