"""Conditioning a dense Gaussian on each row's observed cells.

With U unobserved and O observed, ``x_U`` has the covariance ``K_UU^-1`` and the mean
``m_U - K_UU^-1 K_UO (x_O - m_O)``.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from ..._kernels.gaps import blind_products, count_gaps, solve_gaps
from ..._utils.parallel import short_slices, thread_map
from ..._utils.progress import progress
from ..._utils.types import Bools, Floats, Ints

# Sorted rows are slow to fetch, which pays once this share of the gaps is repeated.
_LEAST_SHARED = 0.25
# What a multiply-add costs in such short loops, over its cost in a long one.
_SHORT_LOOPS = 10


class ConditionedRows(NamedTuple):
    """What follows from each row's observed cells."""

    #: The rows, with conditional means in place of NaN.
    means: Floats
    #: Of the observed cells: the squared Mahalanobis distance, and the log density.
    distances: Floats
    log_likelihoods: Floats


class FilledRows(NamedTuple):
    """The rows less the mean, with conditional means in their gaps."""

    away: Floats
    #: The log density of the observed cells, were they all at their means.
    log_peaks: Floats
    #: The weighted sum of the rows' conditional covariances, if weights were given.
    covariance: Floats


class GappyRows:
    """Rows with NaN in their gaps, to be conditioned under one normal after another."""

    def __init__(self, rows: Floats) -> None:
        self.rows = np.ascontiguousarray(rows, dtype=np.float64)
        n_rows, p = rows.shape
        counts, keys = count_gaps(self.rows)
        self._most = int(counts.max(initial=0))
        self._constants = (p - counts) * np.log(2 * np.pi)
        # Rows with the same gaps, as from a skipped block of questions, share a system.
        order = np.argsort(keys, kind="stable")
        is_shared = np.diff(keys[order]) == 0
        if counts[order[1:]] @ is_shared < _LEAST_SHARED * counts.sum():
            order = np.arange(n_rows)
        mean_square = float(counts @ counts) / max(n_rows, 1)
        work = _SHORT_LOOPS * p * (1 + mean_square)
        self._parts = [order[part] for part in short_slices(n_rows, work)]

    def filled(
        self,
        mean: Floats,
        precision: Floats,
        log_det: float = 0.0,
        n_jobs: int | None = None,
        *,
        weights: Floats | None = None,
        variances: Floats | None = None,
    ) -> FilledRows:
        """Any ``variances`` get each cell's, given its row's other observed cells."""
        mean = np.ascontiguousarray(mean)
        K = np.ascontiguousarray(precision)
        away = np.empty(self.rows.shape)
        log_dets = np.empty(len(away))

        def solve(listed: Ints) -> Floats:
            return solve_gaps(
                self.rows,
                mean,
                K,
                listed,
                self._most,
                weights,
                away,
                log_dets,
                variances,
            )

        covariance = np.zeros((0, 0) if weights is None else precision.shape)
        parts = thread_map(solve, self._parts, n_jobs)
        for part in progress(parts, "Blocks of rows", len(self._parts)):
            covariance += part
        # The observed cells' precision has the determinant det K / det K_UU.
        return FilledRows(away, (log_det - log_dets - self._constants) / 2, covariance)

    def blind_products(
        self,
        mean: Floats,
        precision: Floats,
        weights: Floats,
        members: Bools,
        n_jobs: int | None = None,
    ) -> Floats:
        """Return the kernel's sums, for the columns that each node's row marks."""
        mean = np.ascontiguousarray(mean)
        K = np.ascontiguousarray(precision)
        starts = np.append(0, members.sum(axis=1).cumsum())
        columns = members.nonzero()[1].copy()

        def sum_over(listed: Ints) -> Floats:
            return blind_products(
                self.rows, mean, K, listed, self._most, weights, starts, columns
            )

        return reduce(np.add, thread_map(sum_over, self._parts, n_jobs))


def condition_rows(
    rows: Floats,
    mean: Floats,
    precision: Floats,
    log_det: float,
    n_jobs: int | None = None,
) -> ConditionedRows:
    """Return what follows from each row's observed cells."""
    away, log_peaks, _ = GappyRows(rows).filled(mean, precision, log_det, n_jobs)
    means = np.where(np.isnan(rows), mean + away, rows)
    distances = np.maximum(np.einsum("ij,ij->i", away, away @ precision), 0)
    return ConditionedRows(means, distances, log_peaks - distances / 2)


def leave_one_out(
    rows: Floats, mean: Floats, precision: Floats, n_jobs: int | None = None
) -> tuple[Floats, Floats]:
    """Return each cell's mean and variance, given the row's other observed cells."""
    variances = np.empty(rows.shape)
    away = (
        GappyRows(rows).filled(mean, precision, n_jobs=n_jobs, variances=variances).away
    )
    residuals = (away @ precision) * variances
    np.putmask(residuals, np.isnan(rows), 0)
    return mean + away - residuals, variances
