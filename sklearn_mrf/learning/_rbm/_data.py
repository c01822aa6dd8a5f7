"""The rows that a restricted Boltzmann machine learns from."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from ..._utils.parallel import short_slices
from ..._utils.types import Floats, Ints
from ...models import BipartiteModel


class VisibleRows:
    """Weighted rows in [0, 1], dense or CSR, with NaN for unobserved cells."""

    def __init__(self, X: Any, weights: Floats) -> None:
        self.complete = not np.isnan(X.sum())
        self.X = X.toarray() if sparse.issparse(X) and not self.complete else X
        self.weights, self.total = weights, float(weights.sum())

    def take(self, index: Ints | slice) -> np.ndarray:
        """Return a dense copy of some rows."""
        rows = self.X[index]
        if isinstance(index, slice):
            rows = rows.copy()
        return rows.toarray() if sparse.issparse(rows) else np.ascontiguousarray(rows)

    @cached_property
    def _scan(self) -> tuple[Floats, Floats, Floats]:
        n, p = self.X.shape
        probe = (
            np.random.default_rng(0).integers(2**53 // (2 * p), size=p).astype(float)
        )
        keys, sums, counts = np.empty(n), np.zeros(p), np.full(p, self.total)
        for part in short_slices(n, 2000 * p):
            rows = self.take(part).astype(np.float64, copy=False)
            keys[part] = 0
            if not self.complete:
                unseen = np.isnan(rows)
                rows[unseen], keys[part] = 0, 2 * (unseen @ probe)
                counts -= self.weights[part] @ unseen
            keys[part] += rows @ probe
            sums += self.weights[part] @ rows
        return keys, sums, counts

    @cached_property
    def order(self) -> Ints:
        """An order by contents alone, so that weights equal repeated rows."""
        return np.argsort(self._scan[0], kind="stable")

    @property
    def means(self) -> Floats:
        """Each column's mean, with half a row added each way."""
        _, sums, counts = self._scan
        return (sums + 0.5) / (counts + 1)


def first_model(
    rows: VisibleRows,
    mask: np.ndarray,
    spread: float,
    positive: bool,
    rng: np.random.Generator,
) -> BipartiteModel:
    """Return small random weights, and biases that give each column its mean."""
    weights = rng.normal(0, spread, mask.shape) * mask
    weights = np.abs(weights) if positive else weights
    visible = logit(rows.means) - weights.sum(axis=0) / 2
    return BipartiteModel(weights, visible, -weights @ rows.means, connectivity=mask)
