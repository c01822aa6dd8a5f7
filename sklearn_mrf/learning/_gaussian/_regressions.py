"""Each pair's worth to a Gaussian node, from a covariance matrix alone.

With d other neighbours, and a partial correlation r given them, a pair of n rows is
worth ``-(n - d - 2) log(1 - r^2)``. So the search's cost does not grow with n.
"""

import numpy as np

from ..._kernels.partial import PartialDeviances
from ..._utils.types import Floats, Names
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
    worths: PartialDeviances

    def __init__(
        self,
        covariance: Floats,
        n_samples: float,
        shares: Floats | None = None,
        names: Names = None,
    ) -> None:
        root = np.sqrt(covariance.diagonal())
        R = np.divide(covariance, root, order="C")
        R /= root[:, None]
        self.n_samples = n_samples
        self.names = names
        self.signatures = np.einsum("ij,ij->i", R, R)
        self.worths = PartialDeviances(R, n_samples, shares)
