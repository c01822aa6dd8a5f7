"""The Gaussian Markov random field."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._utils.arrays import as_dense, finite_array
from .._utils.edges import with_loops
from .._utils.labels import aligned, aligned_matrix
from .._utils.linear import Factor, factorise
from .._utils.types import Bools, Evidence, Floats, Ints, Names
from ._base import Model, Network
from ._variables import check_names, read_names, select_names

# An asymmetry up to this, as a partial correlation, is rounding and is averaged away.
_ROUNDING = 1e-8


class GaussianModel(Model):
    """An immutable multivariate normal, given by its precision matrix.

    ``log p(x) = -(x - m)' K (x - m) / 2 - log Z``, with precision K and mean m.

    Parameters
    ----------
    precision : array or sparse matrix of shape (n_nodes, n_nodes)
        Symmetric. A sparse matrix stays sparse, as CSR. Inference needs the block
        of the unobserved nodes to be positive definite, so a graph Laplacian will
        do when each component has evidence.
    mean : array of shape (n_nodes,), optional
        Zero by default.
    names : sequence, optional
        One name a node. By default, the labels of a frame or a Series among the
        parameters, which are aligned by name in any case.
    offset : float, default=0
        A constant added to log Z. It leaves the density unchanged.

    Examples
    --------
    >>> from sklearn_mrf import GaussianModel, inference
    >>> model = GaussianModel([[2, -1], [-1, 2]], [0, 0])
    >>> inference.marginals(model, {0: 3.0}).nodes
    array([3. , 1.5])
    >>> model.condition({0: 3.0}).mean
    array([1.5])
    """

    _fields = ("precision", "mean", "names", "offset")
    _domain = "finite"
    precision: Any
    mean: Floats

    def __init__(
        self,
        precision: Any,
        mean: ArrayLike | None = None,
        *,
        names: Names = None,
        offset: float = 0.0,
    ) -> None:
        names = read_names(names, precision, mean)
        precision = aligned_matrix(precision, names, "the precision")
        mean = aligned(mean, names, "the mean")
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
            precision=_symmetrised(precision),
            mean=mean,
            names=check_names(names, p),
            offset=float(finite_array(offset, "offset", 0)),
        )

    @property
    def n_nodes(self) -> int:
        """The number of variables."""
        return len(self.mean)

    @cached_property
    def edges(self) -> Ints:  # type: ignore[override]
        """The sorted pairs ``(i, j)``, ``i < j``, with a non-zero precision."""
        pairs = np.column_stack(self.precision.nonzero()).astype(np.int64)
        pairs = pairs[pairs[:, 0] < pairs[:, 1]]
        pairs.flags.writeable = False
        return pairs

    def log_potential(self, X: ArrayLike) -> Floats:
        """Return the unnormalised log density of states, ``offset`` included.

        Parameters
        ----------
        X : array of shape (n_rows, n_nodes) or (n_nodes,)
            The states.

        Returns
        -------
        ndarray of shape (n_rows,), or float
            Subtracting log Z gives the log density.
        """
        deviations = self._read_states(X) - self.mean
        distances = (deviations * (deviations @ self.precision)).sum(axis=-1)
        return self.offset - distances / 2

    def condition(self, evidence: Evidence) -> Self:
        """Return the model of the unobserved nodes, in their order.

        Parameters
        ----------
        evidence : array of shape (n_nodes,) or dict
            A vector with NaN for the unobserved nodes, or ``{node: value}``.

        Returns
        -------
        GaussianModel
            Its ``offset`` holds the observed nodes' terms, so its log Z minus this
            model's is the log density of the evidence.
        """
        values = self._read_evidence(evidence)
        return self if np.isnan(values).all() else self._conditioned(values)[0]

    def _conditioned(self, values: Floats, direct: bool = False) -> tuple[Self, Factor]:
        """Return the model of the NaN nodes, and the factor of its precision."""
        free = np.flatnonzero(np.isnan(values))
        precision = _read_only(self.precision[free][:, free])
        factor = factorise(precision if len(free) else np.empty((0, 0)), direct)
        # With U unobserved and O observed, the mean is m_U - K_UU^-1 K_UO (x_O - m_O).
        mode = np.where(np.isnan(values), self.mean, values)
        if len(free):
            pull = (self.precision @ (mode - self.mean))[free]
            mode[free] -= factor.solve(pull)
        names = select_names(self.names, free)
        offset = self.log_potential(mode)
        return self._unchecked(precision, mode[free], names, offset), factor

    @classmethod
    def _unchecked(
        cls, precision: Any, mean: Floats, names: Names, offset: Any
    ) -> Self:
        """Return the model of a precision known to be valid, which may have no node."""
        model = cls.__new__(cls)
        model._set(
            precision=precision,
            mean=mean,
            names=check_names(names, len(mean)),
            offset=float(offset),
        )
        return model

    def _cells(self, pairs: Ints) -> Floats:
        """Return the precision at each pair of nodes."""
        return np.ravel(as_dense(self.precision[pairs[:, 0], pairs[:, 1]]))

    @property
    def _level_counts(self) -> Ints:
        return np.zeros(self.n_nodes, dtype=np.int64)

    def _is_state(self, values: Floats) -> Bools:
        return np.isfinite(values)

    def _network(self) -> Network:
        root = np.sqrt(self.precision.diagonal())
        partial = -self._cells(self.edges) / root[self.edges].prod(axis=1)
        return Network(self._labels, self.edges, partial, "Partial correlation")

    def _parameters(self, edges: Ints) -> Floats:
        return self._cells(with_loops(edges, self.n_nodes))

    def _arrays(self) -> dict[str, np.ndarray]:
        if not sparse.issparse(self.precision):
            return {"precision": self.precision, "mean": self.mean}
        return {
            "mean": self.mean,
            "data": self.precision.data,
            "indices": self.precision.indices,
            "indptr": self.precision.indptr,
        }

    @classmethod
    def _from_arrays(cls, arrays: dict[str, Any], names: Any, offset: float) -> Self:
        mean = arrays["mean"]
        precision = arrays.get("precision")
        if precision is None:
            parts = arrays["data"], arrays["indices"], arrays["indptr"]
            precision = sparse.csr_array(parts, shape=(len(mean), len(mean)))
            precision.check_format(full_check=True)
        if mean.shape == (0,) and precision.shape == (0, 0):
            # Conditioning on every node leaves this, which the constructor refuses.
            checked_offset = finite_array(offset, "offset", 0)
            return cls._unchecked(_read_only(precision), mean, names, checked_offset)
        return cls(precision, mean, names=names, offset=offset)

    def __repr__(self) -> str:
        return f"<GaussianModel: {self.n_nodes} nodes, {len(self.edges)} edges>"


def _symmetrised(precision: Any) -> Any:
    """Average away rounding errors, and refuse a real asymmetry."""
    i, j = (precision != precision.T).nonzero()
    if len(i):
        root = np.sqrt(precision.diagonal())
        asymmetry = abs(precision[i, j] - precision[j, i])
        if (asymmetry > _ROUNDING * root[i] * root[j]).any():
            raise ValueError("The precision must be symmetric.")
        precision = (precision + precision.T) / 2
    if sparse.issparse(precision):
        precision = sparse.csr_array(precision, copy=True)
    return _read_only(precision)


def _read_only(precision: Any) -> Any:
    """Sort and lock a sparse matrix of the model's own; `Model._set` locks arrays."""
    if sparse.issparse(precision):
        precision.sum_duplicates()
        precision.data.flags.writeable = False
    return precision
