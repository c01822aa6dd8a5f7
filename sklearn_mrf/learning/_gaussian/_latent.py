"""The correlations of normal columns, some of which are seen only as ordered levels.

Each pair is estimated on its own, in the rows that show it: polychoric for two ordinal
columns, polyserial for one, and Pearson's for none. So the matrix is noisier than the
latent columns' own would be, and need not be definite.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ..._kernels.polychoric import LatentPairs
from ..._utils.types import TINY, Bools, Floats
from .._design import mean_design_effect
from ._data import GaussianData, Moments, PublishedCovariance
from ._known_graph import KnownGraphSolver
from ._solver import NoSolutionError
from ._standardise import column_moments

# Influences are taken in blocks of about this many cells, and of at least so many rows.
_BLOCK_CELLS = 2**21
_LEAST_BLOCK_ROWS = 16
# No share of a column is taken as closer to 0 or 1, where its threshold is infinite.
_LEAST_SHARE = 1e-15
# An eigenvalue is never trusted below this, which a correlation of 0.999 leaves.
_LEAST_NOISE = 2e-3
MOST_CORRELATION = 0.999
_SQRT_2_PI = float(np.sqrt(2 * np.pi))


class Thresholds(NamedTuple):
    """Where a standard normal is cut into levels. The outermost cuts are infinite."""

    cuts: Floats
    #: The share of the cells below each cut.
    below: Floats

    @classmethod
    def of(cls, masses: Floats) -> "Thresholds":
        """Return the thresholds of levels with these weights."""
        inner = (masses.cumsum()[:-1] / masses.sum()).clip(
            _LEAST_SHARE, 1 - _LEAST_SHARE
        )
        below = np.concatenate([[0], inner, [1]])
        return cls(ndtri(below), below)

    @property
    def means(self) -> Floats:
        """The normal's mean within each level."""
        densities = np.exp(-(self.cuts**2) / 2) / _SQRT_2_PI
        shares = self.below[1:] - self.below[:-1]
        return (densities[:-1] - densities[1:]) / np.maximum(shares, _LEAST_SHARE)

    @property
    def reliability(self) -> float:
        """The share of the normal's variance that its level explains."""
        shares = self.below[1:] - self.below[:-1]
        return max(float(shares @ self.means**2), _LEAST_SHARE)


_UNCUT = Thresholds.of(np.ones(1))


def lifts(first: float) -> Iterator[float]:
    """Yield 0, and then doubling amounts to add to a diagonal until it is enough."""
    yield 0.0
    while True:
        yield first
        first *= 2


def floored(R: Floats, floor: float) -> Floats:
    """Return correlation matrices whose small eigenvalues are raised to their noise.

    A negative eigenvalue shows that noise is at least as large as itself. Raising it
    only to zero, as the nearest correlation matrix does, would make columns determine
    each other.
    """
    values, vectors = np.linalg.eigh(R)
    values = np.maximum(values, np.maximum(floor, -values[..., :1]))
    factors = vectors * np.sqrt(values)[..., None, :]
    factors /= np.linalg.norm(factors, axis=-1, keepdims=True)
    return factors @ factors.swapaxes(-1, -2)


def _normal_shape(estimates: Floats, nulls: Floats) -> Floats:
    """Return a Pearson correlation's likelihood ratio, over its Wald statistic."""
    r, null = np.clip([estimates, nulls], -MOST_CORRELATION, MOST_CORRELATION)
    overlap = 1 - r * null
    # The ratio is -n log(1 - t^2), where t is tanh of the distance in Fisher's z.
    squares = np.maximum(((r - null) / overlap) ** 2, TINY)
    return -np.log1p(-squares) / squares * ((1 - r**2) / overlap) ** 2


class LatentCorrelations(PublishedCovariance):
    """A table's latent correlations, and what is known of their sampling errors.

    Parameters
    ----------
    data : GaussianData
        An ordinal cell is its level's number from 0. Levels may be absent, and a
        constant column correlates with none.
    is_ordinal : bool ndarray of shape (n_nodes,)
    """

    coverage: Floats

    def __init__(self, data: GaussianData, is_ordinal: Bools) -> None:
        self.data = data
        self.is_ordinal = is_ordinal
        self.names = data.names
        self.total = data.total
        self.n_nodes = data.n_nodes
        means, variances = column_moments(data.rows, data.frequencies)
        varies = variances > 0
        #: The share of the rows that show each pair, or 0 if they tell nothing of it.
        self.coverage = data.coverage * np.outer(varies, varies)
        self.is_seen = self.coverage > 0
        np.fill_diagonal(self.is_seen, False)

        columns = np.ascontiguousarray(data.rows.T)
        self._is_cut = is_ordinal & varies
        self._codes = np.isnan(columns).astype(np.int16)
        self._thresholds = [_UNCUT] * self.n_nodes
        for j in np.flatnonzero(self._is_cut).tolist():
            self._code(j, columns[j])
        rest = ~self._is_cut
        spreads = np.sqrt(np.where(varies, variances, np.inf))
        self._values = np.nan_to_num(
            (columns[rest] - means[rest, None]) / spreads[rest, None]
        )
        cuts, below = (
            np.concatenate([np.empty(0), *(one[k] for one in self._thresholds)])
            for k in range(2)
        )
        starts = np.cumsum([0, *(len(one.cuts) for one in self._thresholds)])
        weights = np.ascontiguousarray(data.frequencies, dtype=np.float64)
        self._pairs = LatentPairs(
            self._codes, self._values, weights, starts, cuts, below
        )
        self._has_influence: bool | None = None
        #: What each estimate has gained, for gaps that depend on other answers.
        self._corrections: Floats | float = 0.0
        #: Each latent column's mean and standard deviation, in the rows that show it.
        self.shown_means = np.zeros(self.n_nodes)
        self.shown_spreads = np.ones(self.n_nodes)
        #: The columns whose gaps were found to depend on other answers.
        self.is_selected = np.zeros(self.n_nodes, dtype=bool)

    def _code(self, j: int, cells: Floats) -> None:
        """Number the levels that a column shows, and then its gaps."""
        levels = np.fmax(cells + 1, 0).astype(np.intp)
        masses = np.bincount(levels, self.data.frequencies)[1:]
        is_shown = masses > 0
        codes = np.concatenate([[is_shown.sum()], is_shown.cumsum() - 1])
        self._codes[j] = codes[levels]
        self._thresholds[j] = Thresholds.of(masses[is_shown])

    def _estimated(self, with_influence: bool) -> LatentPairs:
        if self._has_influence is None or with_influence > self._has_influence:
            self._pairs.estimate(self.is_seen, with_influence)
            self._has_influence = with_influence
        return self._pairs

    @property
    def estimates(self) -> Floats:
        """The two-step estimates, with 0 for a pair that the rows do not show."""
        return self._estimated(False).estimates

    @property
    def pairwise(self) -> Floats:
        """The steadied estimates of the seen pairs, each from its own rows alone."""
        return self._estimated(False).steadied

    def intervals(self, j: int) -> tuple[Floats, Floats]:
        """Return the bounds of a column's latent cells, which are equal if measured."""
        if self._is_cut[j]:
            cuts = np.append(self._thresholds[j].cuts, np.inf)
            bounds = cuts[self._codes[j]], cuts[self._codes[j] + 1]
        else:
            bounds = (self._values[np.count_nonzero(~self._is_cut[:j])],) * 2
        low, high = self.shown_means[j] + self.shown_spreads[j] * np.array(bounds)
        is_gap = np.isnan(self.data.rows[:, j])
        return np.where(is_gap, -np.inf, low), np.where(is_gap, np.inf, high)

    @cached_property
    def steadied(self) -> Floats:
        """The estimates, with the mode under a flat prior in place of any loose one.

        One empty corner of a table can send its estimate to 1, on next to no evidence.
        An unseen pair has the correlation that the others imply, if it has no edge.
        """
        return self._filled(self.pairwise + self._corrections)

    def _filled(self, R: Floats) -> Floats:
        """Return a matrix with its unseen pairs completed, to the most determinant."""
        is_unseen = ~self.is_seen & ~np.eye(self.n_nodes, dtype=bool)
        if not is_unseen.any():
            return R
        for lift in lifts(self.noise_floor):
            with suppress(NoSolutionError):
                lifted = R + lift * np.eye(self.n_nodes)
                solution = KnownGraphSolver(self.is_seen).solve(lifted, None, None)
                if not solution.problem or lift > self.n_nodes:
                    break
        return np.where(is_unseen, solution.covariance.clip(-1, 1), R)

    @cached_property
    def first_moments(self) -> Moments:  # type: ignore[override]
        """The estimates, with the unseen pairs completed."""
        R = np.where(self.is_seen, self.estimates, self.steadied)
        return Moments(np.zeros(self.n_nodes), R)

    @cached_property
    def repaired(self) -> Floats:
        """The steadied estimates, with no eigenvalue below their noise."""
        return floored(self.steadied, self.noise_floor)

    @cached_property
    def reliabilities(self) -> Floats:
        """The share of each latent column's variance that an observed cell shows."""
        each = [one.reliability for one in self._thresholds]
        return np.where(self._is_cut, each, 1.0)

    @cached_property
    def _observed_shares(self) -> Floats:
        shares = self.coverage.diagonal()
        return np.where(shares > 0, shares, 1)

    @cached_property
    def noise(self) -> Floats:
        """The variance of a normal error as harmful as each column's cuts and gaps.

        An unrelated pair's estimate has the variance ``(1 + noise)(1 + noise') / n``.
        """
        return 1 / (self.reliabilities * self._observed_shares) - 1

    @cached_property
    def inflation(self) -> float:
        """A typical pair's variance, over that of the latent columns' correlation."""
        return float(np.median(1 + self.noise) ** 2) if self.n_nodes else 1.0

    @cached_property
    def noise_floor(self) -> float:
        """The standard error that cuts and gaps alone give a typical correlation."""
        return max(np.sqrt(max(self.inflation - 1, 0) / self.total), _LEAST_NOISE)

    @cached_property
    def overlaps(self) -> Floats:
        """Each pair's rows, over those that unrelated gaps would leave it."""
        return self.coverage / np.outer(self._observed_shares, self._observed_shares)

    @cached_property
    def scores(self) -> Floats:
        """Cells whose products have, near enough, the latent correlations as means."""
        scores = np.empty(self._codes.shape)
        scores[~self._is_cut] = self._values
        for j in np.flatnonzero(self._is_cut):
            scores[j] = np.append(self._thresholds[j].means, 0)[self._codes[j]]
        return scores.T * (1 + self.noise)

    def as_published(self, R: Floats, inflation: float = 1.0) -> PublishedCovariance:
        """Return a matrix for the Gaussian learners, at the pairs' mean size."""
        shown = self.coverage[self.is_seen].mean() if self.is_seen.any() else 1.0
        matrix = PublishedCovariance(R, self.total, self.data.names)
        matrix.effective_size = self.total * shown / inflation
        if self.data.groups is not None:
            cells = np.where(np.isnan(self.data.rows), np.nan, self.scores)
            matrix.effective_size /= mean_design_effect(cells, self.data)
        return matrix

    def will_need_influences(self) -> None:
        """Have them worked out along with the estimates, which spares a second pass."""
        self._estimated(True)

    def influences(self) -> Iterator[NDArray[np.float32]]:
        """Yield the steadied estimates' influences by pair and row, in blocks of rows.

        They are scaled so that the sum of a linear function's squares is n times its
        variance, for independent rows.
        """
        pairs = self._estimated(True)
        roots = np.sqrt(self.data.frequencies / self.total).astype(np.float32)
        step = max(_BLOCK_CELLS // max(self.n_nodes, 1) ** 2, _LEAST_BLOCK_ROWS)
        for first in range(0, len(roots), step):
            block = pairs.influences(first, min(first + step, len(roots)))
            block *= roots[first : first + step]
            yield block

    def shortfalls(self, nulls: Floats) -> Floats:
        """Return n times the variance that each pair's sandwich lacks, at a null.

        Much of a variance can come from rare cells, which a sample may lack, and the
        likelihood is then far from quadratic. With this much more, Wald's test agrees
        with the likelihood ratio. It is unrelated to the other pairs' errors.
        """
        pairs = self._estimated(True)
        left = 1 - self.steadied**2
        reliabilities = np.outer(self.reliabilities, self.reliabilities)
        own_nulls = np.ascontiguousarray(nulls - self._corrections)
        expected = pairs.likelihood_variances(own_nulls)
        # The search's worths already allow for the shape of the normal's likelihood.
        expected *= _normal_shape(*np.sqrt(reliabilities) * [self.steadied, nulls])
        # Beside a continuous column, the floor is the variance under normal noise.
        normal = left**2 + (1 / reliabilities - 1) * left
        expected = np.where(np.isnan(expected), normal, expected)
        # The kernel's sandwich is of Fisher's z, in the pair's own rows.
        lacking = (expected - pairs.variances * left**2).clip(0)
        return lacking / np.where(self.is_seen, self.coverage, np.inf)

    @property
    def open_ends(self) -> Floats:
        """1 or -1 where a likelihood rises all the way to that value, and else 0."""
        return self._estimated(True).open_ends

    @cached_property
    def is_gated(self) -> Bools:
        """The pairs of which one column is shown for only one value of the other."""
        if self.data.complete:
            return np.zeros_like(self.is_seen)
        varies = self.coverage.diagonal() > 0
        return self.data.is_gated & np.outer(varies, varies)

    @cached_property
    def _sandwiches(self) -> Floats:
        """Each pair's sandwich variance, times n."""
        of_rows = self._estimated(True).variances * (1 - self.steadied**2) ** 2
        return of_rows / np.where(self.is_seen, self.coverage, np.inf)

    @cached_property
    def standard_errors(self) -> Floats:
        """Those of the steadied estimates, for independent rows."""
        return np.sqrt((self._sandwiches + self.shortfalls(self.steadied)) / self.total)

    @cached_property
    def own_shortfalls(self) -> Floats:
        """Those near the estimates. An open end allows any value up to itself."""
        ends = self.open_ends
        # This is the mean square of a uniform error.
        anywhere = self.total * (ends - self.steadied) ** 2 / 3
        return np.where(ends == 0, self.shortfalls(self.steadied), anywhere)
