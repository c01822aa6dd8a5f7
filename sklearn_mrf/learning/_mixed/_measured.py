"""The measurements' part of the pseudo-likelihood, from the features' covariance.

A standardised measurement y, of precision k and weights w on the features f, has the
loss ``E(k y - w'f)^2 / (2 k) + log(2 pi / k) / 2``, which needs no pass over the rows.
"""

import math

import numpy as np

from ..._utils.types import Floats
from ._space import Space

# Past this precision, the sum of squares would lose too many digits to cancellation.
_MOST_PRECISION = 1e4
# A cell of a pass over the rows takes as long as this many terms of a matrix product.
_PRODUCT_SPEED = 4


def is_quicker_by_moments(space: Space) -> bool:
    """Return whether the covariance would spare the measurements' regressions work."""
    n_arcs = np.count_nonzero(space.data.n_levels[space.edges] == 0)
    by_rows = _PRODUCT_SPEED * len(space.data.rows) * n_arcs
    by_moments = len(space.measured) * space.basis.bounds[-1] ** 2
    return bool(space.basis.keeps_covariance and 0 < by_moments < by_rows)


class MeasuredLoss:
    """The summed mean loss of the continuous nodes on a graph."""

    def __init__(self, space: Space) -> None:
        basis = space.basis
        self._space = space
        self._covariance = basis.covariance(np.arange(space.data.n_nodes))
        size = len(self._covariance)
        own = basis.bounds[space.measured]
        # Each measurement has a line of terms. A last one takes the discrete ends.
        lines = np.full(size, len(own))
        lines[own] = np.arange(len(own))
        i, j = space.weight_features
        self._ends = lines[i] * size + j, lines[j] * size + i
        self._own = lines[own] * size + own
        self._constant = len(space.data.continuous) * math.log(2 * math.pi) / 2

    def is_precise(self, x: Floats) -> bool:
        """Return whether the loss at ``x`` keeps enough digits."""
        return bool((x[self._space.precision_part] < _MOST_PRECISION).all())

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        """Return the loss and its gradient."""
        space = self._space
        k = x[space.precision_part]
        terms = np.zeros((len(k) + 1, len(self._covariance)))
        for end in self._ends:
            terms.put(end, -x[space.weight_part])
        terms.put(self._own, k)
        # The residuals' covariances with all the features.
        products = np.zeros(terms.shape)
        products[:-1] = terms[:-1] @ self._covariance / k[:, None]
        squares = np.einsum("af,af->a", terms[:-1], products[:-1])
        gradient = np.zeros(len(x))
        for end in self._ends:
            gradient[space.weight_part] -= products.take(end)
        gradient[space.precision_part] = products.take(self._own) - (squares + 1) / (
            2 * k
        )
        return float((squares - np.log(k)).sum()) / 2 + self._constant, gradient
