"""How many rows' worth of evidence a table holds on each pair, judged under a fit.

If the observed cells hold a share c of the information on a pair, its completed
correlation has 1 / c times the usual variance where the fit has an edge, and c times
where the fit holds it at zero. Groups, sampling weights and heavy tails each multiply
the variance further. All are measured on the fit's residuals.
"""

import numpy as np
from scipy import sparse

from ..._utils.parallel import short_slices
from ..._utils.types import TINY, Bools, Floats
from ...inference._gaussian import leave_one_out
from .._design import design_effects
from ._data import GaussianData, Normal

# Tails count as heavy only past so many standard errors, so that normal rows give the
# graph of their covariance matrix: for a whole table, and for one column.
_TABLE_Z = 4
_COLUMN_Z = 3
# And only past these sizes: an excess in the variance of products, and in a kurtosis.
_LEAST_EXCESS = 0.05
_LEAST_KURTOSIS = 1.0
# Up to this effect, one figure serves all pairs better than a noisy sandwich for each.
_MOST_COMMON_EFFECT = 1.3
# The work for each cell of an edge's products, which also bounds their memory.
_EDGE_COST = 1000


class _Residuals:
    """Each cell's residual given its row, whose expected square is its sharpness.

    A cell's sharpness is 1 in a complete row, less where gaps among its neighbours blur
    its prediction, and 0 if it is a gap.
    """

    def __init__(self, guide: Normal, data: GaussianData, n_jobs: int | None) -> None:
        K = guide.solution.precision
        self._data = data
        self.shares = data.frequencies / data.total
        if data.complete:
            links = K if guide.n_factors else sparse.csr_array(K)
            scores = (data.rows - guide.mean) @ links
            self.sharpness = np.ones(scores.shape)
        else:
            self._means, self._variances = leave_one_out(
                data.rows, guide.mean, K, n_jobs
            )
            self._seen = ~np.isnan(data.rows)
            scores = np.where(
                self._seen, (data.rows - self._means) / self._variances, 0
            )
            self.sharpness = np.where(
                self._seen, 1 / (self._variances * K.diagonal()), 0
            )
        self.values = self._scaled(scores, self.sharpness)
        self.squares = self.values**2
        self._guide = guide
        self.network = K if guide.network is None else guide.network

    def _scaled(self, values: Floats, expected: Floats) -> Floats:
        """Scale each column, so that its squares sum as ``expected`` does."""
        squares = (self.shares @ values**2).clip(TINY)
        return values * np.sqrt(self.shares @ expected / squares)

    def mean_products(self, first: Floats, second: Floats) -> Floats:
        """Return the weighted mean product of each column of one and of the other."""
        return (first * self.shares[:, None]).T @ second

    def gap_shares(self) -> Floats:
        """Return the size at which a node (row) reads a completed candidate, over n."""
        # A candidate's filled cell still holds the variance that others explain.
        unexplained = self._variances / self._guide.solution.covariance.diagonal()
        explained = np.where(self._seen, 1, 1 - unexplained)
        filled = np.where(self._seen, self._data.rows, self._means) - self._guide.mean
        # In few rows the cells' own sizes matter, as they do in Student's t.
        by_node = self.mean_products(self.squares, explained)
        by_candidate = self.mean_products(
            self.sharpness, self._scaled(filled, explained) ** 2
        )
        expected = self.mean_products(self.sharpness, explained)
        at_zero = expected / (by_node * by_candidate).clip(TINY)
        at_edge = self.mean_products(self.sharpness, self.sharpness)
        return np.where(self.network != 0, at_edge, at_zero)

    def common_effect(self) -> float:
        """Return the mean variance of the pairs' products, over that of normal pairs.

        It is 1 unless some rows are clearly further out than others in all their cells.
        """
        n = self._data.total
        p = self._data.n_nodes

        def over_pairs(cells: Floats) -> float:
            """Return the mean over rows of the sum of products of different columns."""
            own = np.einsum("ij,ij->i", cells, cells)
            return self.shares @ (cells.sum(axis=1) ** 2 - own)

        # This is Mardia's kurtosis, without the columns' own.
        # For normal residuals that correlate by r, the mean of z^2 z'^2 is 1 + 2 r^2.
        unit = 1 / self.network.diagonal()
        squared_norm = np.einsum("ij,ij,i,j", self.network, self.network, unit, unit)
        normal = over_pairs(self.sharpness) * (
            1 + 2 * (squared_norm - p) / (p * (p - 1))
        )
        noise = np.sqrt(8 / n) * squared_norm / p**2
        effect = over_pairs(self.squares) / max(normal, TINY)
        return effect if effect > 1 + max(_TABLE_Z * noise, _LEAST_EXCESS) else 1.0

    def heavy_columns(self) -> Bools:
        """Return the columns whose own tails are clearly heavy."""
        n = self._data.total
        expected = (self.shares @ self.sharpness**2).clip(TINY)
        kurtosis = self.shares @ self.squares**2 / expected - 3
        return kurtosis > max(_COLUMN_Z * np.sqrt(24 / n), _LEAST_KURTOSIS)

    def tail_effects(self, heavy: Bools) -> Floats:
        """Return each pair's mean squared product over an unrelated normal pair's.

        This sandwich also keeps one row that is large in two columns from linking them.
        """
        squares = self.squares[:, heavy]
        sharpness = self.sharpness[:, heavy]
        values = self.values[:, heavy]
        expected = self.mean_products(sharpness, sharpness).clip(TINY)
        fourth = self.mean_products(squares, squares)
        # An edge's residuals have each other taken out, so that is put back.
        K = self.network[np.ix_(heavy, heavy)]
        root = np.sqrt(K.diagonal())
        edges = np.argwhere(np.triu(K, 1))
        by_column = np.ascontiguousarray(values.T)
        for part in short_slices(len(edges), _EDGE_COST * len(values)):
            i, j = edges[part].T
            r = -K[i, j] / (root[i] * root[j])
            first = by_column[i]
            second = by_column[j]
            products = (first + r[:, None] * second) * (second + r[:, None] * first)
            # A gap's residual is zero.
            products *= first * second != 0
            fourth[i, j] = fourth[j, i] = products**2 @ self.shares / (1 - r**2) ** 2
        effects = np.ones((len(heavy), len(heavy)))
        effects[np.ix_(heavy, heavy)] = np.maximum(fourth / expected, 1)
        return effects


def evidence_shares(
    guide: Normal, data: GaussianData, slack: float, n_jobs: int | None
) -> Floats | None:
    """Return the sample size at which a node (row) reads each candidate, over n.

    It is None for complete, independent rows with light tails. Tails count only by as
    much as they exceed ``slack``, the factor that the price of an edge has to spare.
    """
    residuals = _Residuals(guide, data, n_jobs)
    factors = []
    if not data.complete:
        factors.append(residuals.gap_shares())
    if not data.independent:
        factors.append(1 / np.asarray(design_effects(residuals.values, data)))
    common = residuals.common_effect()
    heavy = residuals.heavy_columns() | (common > _MOST_COMMON_EFFECT)
    # A correlation with one normal column has its usual distribution.
    if heavy.sum() > 1 or common > 1:
        least = min(common, _MOST_COMMON_EFFECT)
        effects = np.maximum(residuals.tail_effects(heavy), least)
        factors.append(np.minimum(slack / effects, 1))
    return np.prod(factors, axis=0) if factors else None
