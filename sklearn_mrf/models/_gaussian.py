"""The Gaussian Markov random field."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._utils.types import Floats, Ints, Names
from ._base import Model, check_names, finite_array


class GaussianModel(Model):
    """An immutable multivariate normal, given by its precision matrix.

    Parameters
    ----------
    precision : array or sparse matrix of shape (n_nodes, n_nodes)
        Symmetric. A sparse matrix stays sparse, as CSR. Inference needs the block
        of the unobserved nodes to be positive definite, so a graph Laplacian will
        do when each component has evidence.
    mean : array of shape (n_nodes,), optional
        Zero by default.
    names : sequence, optional
        One name a node.

    Examples
    --------
    >>> from sklearn_mrf import GaussianModel, inference
    >>> model = GaussianModel([[2, -1], [-1, 2]], [0, 0])
    >>> inference.marginals(model, {0: 3.0}).nodes
    array([3. , 1.5])
    """

    _fields = ("precision", "mean", "names")
    precision: Any
    mean: Floats

    def __init__(
        self, precision: Any, mean: ArrayLike | None = None, *, names: Names = None
    ) -> None:
        if sparse.issparse(precision):
            precision = sparse.csr_array(precision, dtype=np.float64)
            finite_array(precision.data, "precision", 1)
        else:
            precision = finite_array(precision, "precision", 2)
        p = precision.shape[0]
        mean = np.zeros(p) if mean is None else finite_array(mean, "mean", 1)
        if p == 0 or precision.shape != (p, p) or mean.shape != (p,):
            raise ValueError(
                "The precision must be square, with one row for each mean; got "
                f"shapes {precision.shape} and {mean.shape}."
            )
        if (precision.diagonal() < 0).any():
            raise ValueError("The precision has a negative diagonal entry.")
        self._set(
            precision=_symmetrised(precision), mean=mean, names=check_names(names, p)
        )

    @property
    def n_nodes(self) -> int:
        """The number of variables."""
        return len(self.mean)

    @cached_property
    def edges(self) -> Ints:
        """The sorted pairs ``(i, j)``, ``i < j``, with a non-zero precision."""
        pairs = np.column_stack(self.precision.nonzero()).astype(np.int64)
        pairs = pairs[pairs[:, 0] < pairs[:, 1]]
        pairs.flags.writeable = False
        return pairs

    def __repr__(self) -> str:
        return f"<GaussianModel: {self.n_nodes} nodes, {len(self.edges)} edges>"


def _symmetrised(precision: Any) -> Any:
    """Average away rounding errors, and refuse a real asymmetry."""
    i, j = (precision != precision.T).nonzero()
    if len(i):
        root = np.sqrt(precision.diagonal())
        if (abs(precision[i, j] - precision[j, i]) > 1e-8 * root[i] * root[j]).any():
            raise ValueError("The precision must be symmetric.")
        precision = (precision + precision.T) / 2
    if sparse.issparse(precision):
        precision = sparse.csr_array(precision, copy=True)
        precision.sum_duplicates()
        precision.data.flags.writeable = False
    return precision
