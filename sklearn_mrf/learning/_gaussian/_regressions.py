"""Each pair's worth to a Gaussian node, from a covariance matrix alone.

With d other neighbours, and a partial correlation r given them, a pair of n rows is
worth ``-(n - d - 2) log(1 - r^2)``. So the search's cost does not grow with n.
"""

import numpy as np
from numpy.typing import NDArray

from ..._kernels.partial import partial_deviances
from ..._utils.types import Bools, Floats, Names
from .._search import Regressions


class GaussianRegressions(Regressions):
    """The regressions of complete rows, or of completed ones.

    Parameters
    ----------
    covariance : ndarray of shape (p, p)
    n_samples : float
    shares : ndarray of shape (p, p), optional
        Each pair's own sample size, over ``n_samples``.
    names : sequence, optional
    """

    # A measurement tells about twice as much as a binary answer.
    few_rows = 150

    def __init__(
        self,
        covariance: Floats,
        n_samples: float,
        shares: Floats | None = None,
        names: Names = None,
    ) -> None:
        root = np.sqrt(covariance.diagonal())
        self._correlation = covariance / root
        self._correlation /= root[:, None]
        self._shares = shares
        self.n_samples = n_samples
        self.names = names
        self.signatures = np.einsum("ij,ij->i", self._correlation, self._correlation)

    def worths(self, node: int, candidates: NDArray[np.int32], linked: Bools) -> Floats:
        return partial_deviances(
            self._correlation, node, candidates, linked, self.n_samples, self._shares
        )
