"""Conditioning a dense Gaussian on each row's observed cells.

With U unobserved and O observed, ``x_U`` has the covariance ``K_UU^-1`` and the mean
``m_U - K_UU^-1 K_UO (x_O - m_O)``. In terms of the covariance W, the first is also
``W - W_.O W_OO^-1 W_O.``, which is the quicker form for a row that is mostly gaps.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from ..._kernels.gaps import Precision, blind_products, count_gaps, solve_gaps
from ..._kernels.inverse import invert
from ..._utils.linear import variance_inflations
from ..._utils.parallel import interruptible, short_slices, thread_map
from ..._utils.progress import progress
from ..._utils.types import Bools, Floats, Ints

# Sorted rows are slow to fetch, which pays once this share of the gaps is repeated.
_LEAST_SHARED = 0.25
# What a multiply-add costs in such short loops, over its cost in a long one.
_SHORT_LOOPS = 10
# So many rows stay in the cache, and are sorted so that loops have steady lengths.
_RUN = 512
# Each call sums into a p x p matrix of its own, which so many rows make worthwhile.
_LEAST_ROWS = 16
# The covariance's form subtracts, which loses digits past this variance inflation.
_MOST_INFLATION = 1e5
# From this size, an inverse is too long to wait for after Ctrl-C.
_LONG_INVERSE = 1500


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
        self.n_patterns = n_rows - int(is_shared.sum())
        if counts[order[1:]] @ is_shared < _LEAST_SHARED * counts.sum():
            order = np.lexsort((counts, np.arange(n_rows) // _RUN))
        sizes = counts.astype(np.float64)
        work = (_SHORT_LOOPS * p * (1 + sizes) + sizes**3).sum() / max(n_rows, 1)
        self._parts = [order[part] for part in short_slices(n_rows, work, _LEAST_ROWS)]
        # Whether the observed cells' blocks would save more than the covariance costs.
        self._may_flip = (sizes**3 - (p - sizes) ** 3).clip(0).sum() > 2 * p**3

    def _model(self, precision: Floats) -> tuple[Precision, Floats | None]:
        """Return the precision for the kernels, and any covariance that they use."""
        K = np.ascontiguousarray(precision)
        inverted = None
        if self._may_flip:
            is_long = len(K) > _LONG_INVERSE
            inverted = interruptible(lambda: invert(K)) if is_long else invert(K)
        if inverted is not None:
            W, log_det = inverted
            if variance_inflations(K, W).max() < _MOST_INFLATION:
                return Precision(K, W, -log_det), W
        return Precision(K), None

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
        model, W = self._model(precision)
        away = np.empty(self.rows.shape)
        log_dets = np.empty(len(away))

        def solve(listed: Ints) -> tuple[Floats, float]:
            return solve_gaps(
                self.rows,
                mean,
                model,
                listed,
                self._most,
                weights,
                away,
                log_dets,
                variances,
            )

        side = 0 if weights is None else len(mean)
        halves = np.zeros((1 if W is None else 2, side, side))
        flipped_weight = 0.0
        parts = thread_map(solve, self._parts, n_jobs)
        for more, weight in progress(parts, "Blocks of rows", len(self._parts)):
            halves += more
            flipped_weight += weight
        half = halves[0]
        if W is not None and flipped_weight:
            half += flipped_weight / 2 * W - W @ halves[1] @ W
        # The observed cells' precision has the determinant det K / det K_UU.
        log_peaks = (log_det - log_dets - self._constants) / 2
        return FilledRows(away, log_peaks, half + half.T)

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
        model, _ = self._model(precision)
        starts = np.append(0, members.sum(axis=1).cumsum())
        columns = members.nonzero()[1].copy()

        def sum_over(listed: Ints) -> Floats:
            return blind_products(
                self.rows, mean, model, listed, self._most, weights, starts, columns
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
