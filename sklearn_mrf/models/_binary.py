"""The pairwise binary Markov random field."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._utils.arrays import finite_array
from .._utils.edges import Arcs, neighbourhoods, node_sums, transfer
from .._utils.labels import aligned, aligned_matrix
from .._utils.types import Bools, Evidence, Floats, Ints, Names
from ._base import Model, Network
from ._mixed import MixedModel
from ._variables import check_names, read_names, read_pairs, select_names

# A relative difference between W_ij and W_ji up to this is rounding, and is averaged.
_ROUNDING = 1e-10


class BinaryModel(Model):
    """An immutable Boltzmann machine, or Ising model, on 0/1 variables.

    ``log p(x) = sum_{i<j} W_ij x_i x_j + b . x - log Z``.

    Parameters
    ----------
    weights : array or sparse matrix of shape (n_nodes, n_nodes)
        Symmetric, with a zero diagonal. The edges are the non-zero cells of an
        array, or the stored cells of a sparse matrix.
    biases : array of shape (n_nodes,)
        The vector ``b``.
    names : sequence, optional
        One name a node. By default, the labels of a frame or a Series among the
        parameters, which are aligned by name in any case.
    offset : float, default=0
        A constant added to log Z. It leaves the probabilities unchanged.

    Attributes
    ----------
    edges : ndarray of shape (n_edges, 2)
        Sorted pairs ``(i, j)`` with ``i < j``.
    edge_weights : ndarray of shape (n_edges,)
        The weight of each edge, which may be zero.

    Examples
    --------
    >>> from sklearn_mrf import BinaryModel
    >>> model = BinaryModel([[0, 2], [2, 0]], [-1, -1], names=["rain", "wet"])
    >>> model.condition({"rain": 1}).biases
    array([1.])
    """

    _fields = ("edges", "edge_weights", "biases", "names", "offset")
    _domain = "0, 1"
    edge_weights: Floats
    biases: Floats

    def __init__(
        self,
        weights: Any,
        biases: ArrayLike,
        *,
        names: Names = None,
        offset: float = 0.0,
    ) -> None:
        names = read_names(names, weights, biases)
        weights = aligned_matrix(weights, names, "the weights")
        biases = finite_array(aligned(biases, names, "the biases"), "biases", 1)
        edges, edge_weights = _upper_triangle(weights, len(biases))
        self._fill(edges, edge_weights, biases, names, offset)

    @classmethod
    def from_edges(
        cls,
        edges: ArrayLike,
        edge_weights: ArrayLike,
        biases: ArrayLike,
        *,
        names: Names = None,
        offset: float = 0.0,
    ) -> Self:
        """Build a model from a list of edges.

        Parameters
        ----------
        edges : array of int, shape (n_edges, 2), or list of pairs
            Pairs of positions, in any order. The weights of a repeated pair add. A
            list may hold names instead, unless they could be positions too.
        edge_weights : array of shape (n_edges,)
            One weight a pair.
        biases, names, offset
            As in the constructor.

        Returns
        -------
        BinaryModel
        """
        names = read_names(names, None, biases)
        biases = finite_array(aligned(biases, names, "the biases"), "biases", 1)
        weights = finite_array(edge_weights, "edge_weights", 1)
        p = len(biases)
        pairs = read_pairs(edges, names)
        if (pairs.size or weights.size) and pairs.shape != (len(weights), 2):
            raise ValueError(
                f"Got {len(weights)} weights for edges of shape {pairs.shape}."
            )
        pairs = pairs.reshape(-1, 2)
        low = np.minimum(*pairs.T)
        high = np.maximum(*pairs.T)
        if ((low < 0) | (high >= p) | (low == high)).any():
            raise ValueError(f"An edge must join two different nodes in 0 to {p - 1}.")
        keys = low * p + high
        # Learners pass sorted, distinct edges, which need no second sort.
        if (keys[1:] <= keys[:-1]).any():
            keys, inverse = np.unique(keys, return_inverse=True)
            weights = np.bincount(inverse, weights)
            low, high = np.divmod(keys, p)
        edges = np.column_stack([low, high])
        return cls._from_sorted(edges, weights, biases, names, offset)

    @classmethod
    def _from_sorted(
        cls,
        edges: Ints,
        weights: Floats,
        biases: Floats,
        names: Names = None,
        offset: float = 0.0,
    ) -> Self:
        """Take over sorted, distinct edges and finite parameters, without a copy."""
        model = cls.__new__(cls)
        model._fill(edges, weights, biases, names, offset)
        return model

    @classmethod
    def from_spins(cls, J: Any, h: ArrayLike, *, names: Names = None) -> Self:
        """Build the model of ``sum_{i<j} J_ij s_i s_j + h . s``, with ``s = 2x - 1``.

        Parameters
        ----------
        J : array or sparse matrix of shape (n_nodes, n_nodes)
            Symmetric couplings.
        h : array of shape (n_nodes,)
            Fields.
        names : sequence, optional
            As in the constructor.

        Returns
        -------
        BinaryModel
            Its ``offset`` makes its log Z that of the spin model.
        """
        names = read_names(names, J, h)
        J = aligned_matrix(J, names, "J")
        h = finite_array(aligned(h, names, "h"), "h", 1)
        edges, couplings = _upper_triangle(J, len(h))
        # Expanding s = 2x - 1 gives W = 4J, b = 2h - 2 J1 and a constant.
        biases = 2 * h - 2 * node_sums(edges, couplings, len(h))
        offset = couplings.sum() - h.sum()
        return cls.from_edges(edges, 4 * couplings, biases, names=names, offset=offset)

    def _with(self, edge_weights: Floats, biases: Floats) -> Self:
        """Return other parameters on the same graph, without sorting it again."""
        model = self._from_sorted(
            self.edges, edge_weights.copy(), biases.copy(), self.names
        )
        model._set(_arcs=self._arcs)
        return model

    def _fill(
        self, edges: Ints, weights: Floats, biases: Floats, names: Names, offset: float
    ) -> None:
        self._set(
            edges=edges,
            edge_weights=weights,
            biases=biases,
            names=check_names(names, len(biases)),
            offset=float(finite_array(offset, "offset", 0)),
        )

    @property
    def n_nodes(self) -> int:
        """The number of variables."""
        return len(self.biases)

    @cached_property
    def _arcs(self) -> Arcs:
        return neighbourhoods(self.edges, self.n_nodes)

    @cached_property
    def weights(self) -> sparse.csr_array:
        """The symmetric weight matrix, with one stored cell for each end of an edge."""
        starts, neighbours, edge = self._arcs
        matrix = sparse.csr_array(
            (self.edge_weights[edge], neighbours, starts.astype(np.int32)),
            shape=(self.n_nodes, self.n_nodes),
        )
        for part in (matrix.data, matrix.indices, matrix.indptr):
            part.flags.writeable = False
        return matrix

    def to_spins(self) -> tuple[sparse.csr_array, Floats]:
        """Return the same distribution on ``s = 2x - 1``.

        Returns
        -------
        J : sparse array of shape (n_nodes, n_nodes)
            The couplings.
        h : ndarray of shape (n_nodes,)
            The fields.
        """
        totals = node_sums(self.edges, self.edge_weights, self.n_nodes)
        return self.weights / 4, self.biases / 2 + totals / 4

    def log_potential(self, X: ArrayLike) -> Floats:
        """Return the unnormalised log-probability of states, ``offset`` included.

        Parameters
        ----------
        X : array of 0 and 1, shape (n_rows, n_nodes) or (n_nodes,)
            The states.

        Returns
        -------
        ndarray of shape (n_rows,), or float
            Subtracting log Z gives the log-probability.
        """
        X = self._read_states(X)
        # x'Wx counts each pair twice.
        return (X * (X @ self.weights / 2 + self.biases)).sum(axis=-1) + self.offset

    def condition(self, evidence: Evidence) -> Self:
        """Return the model of the unobserved nodes, in their order.

        Parameters
        ----------
        evidence : array of shape (n_nodes,) or dict
            A vector with NaN for the unobserved nodes, or ``{node: value}``.

        Returns
        -------
        BinaryModel
            Its ``offset`` holds the observed nodes' terms, so its log Z minus this
            model's is the log-probability of the evidence.
        """
        values = self._read_evidence(evidence)
        free = np.isnan(values)
        if free.all():
            return self
        x = np.where(free, 0.0, values)
        inside = free[self.edges].all(axis=1)
        new_position = np.cumsum(free) - 1
        rest = self.from_edges(
            new_position[self.edges[inside]],
            self.edge_weights[inside],
            (self.biases + self.weights @ x)[free],
            names=select_names(self.names, np.flatnonzero(free)),
            offset=float(self.log_potential(x)),
        )
        rest._set(_modes=self._modes[:, free])
        return rest

    def _is_state(self, values: Floats) -> Bools:
        return (values == 0) | (values == 1)

    def _as_binary(self) -> Self:
        return self

    def _as_discrete(self) -> MixedModel:
        return MixedModel(
            np.full(self.n_nodes, 2),
            np.outer(self.biases, [0, 1]).ravel(),
            self.edges,
            np.outer(self.edge_weights, [0, 0, 0, 1]).ravel(),
            names=self.names,
            offset=self.offset,
        )

    def _network(self) -> Network:
        kept = self.edge_weights != 0
        edges = self.edges[kept]
        return Network(self._labels, edges, self.edge_weights[kept], "Weight")

    def _weights_on(self, edges: Ints) -> Floats:
        """Return the weight of each sorted edge, or 0 where the model lacks it."""
        return transfer(self.edges, self.edge_weights, edges, self.n_nodes)

    def _parameters(self, edges: Ints) -> Floats:
        return np.concatenate([self._weights_on(edges), self.biases])

    def _arrays(self) -> dict[str, np.ndarray]:
        return {
            "edges": self.edges,
            "edge_weights": self.edge_weights,
            "biases": self.biases,
        }

    @classmethod
    def _from_arrays(cls, arrays: dict[str, Any], names: Any, offset: float) -> Self:
        return cls.from_edges(**arrays, names=names, offset=offset)

    def __repr__(self) -> str:
        return f"<BinaryModel: {self.n_nodes} nodes, {len(self.edges)} edges>"


def _stored_cells(weights: Any) -> tuple[Ints, Ints, Floats]:
    """Return the rows, columns and values of a sparse or dense matrix's edges."""
    if sparse.issparse(weights):
        cells = weights.tocoo()
        values = finite_array(cells.data, "weights", 1)
        return cells.row.astype(np.int64), cells.col.astype(np.int64), values
    dense = finite_array(weights, "weights", 2)
    rows, columns = dense.nonzero()
    return rows, columns, dense[rows, columns]


def _upper_triangle(weights: Any, p: int) -> tuple[Ints, Floats]:
    """Return the sorted edges of a symmetric matrix, and their weights."""
    if np.shape(weights) != (p, p):
        raise ValueError(
            f"The weights must be {p} x {p}, one row a bias, got {np.shape(weights)}."
        )
    i, j, values = _stored_cells(weights)
    off_diagonal = i != j
    if values[~off_diagonal].any():
        raise ValueError(
            "The weights' diagonal must be zero; it belongs in the biases."
        )
    i = i[off_diagonal]
    j = j[off_diagonal]
    values = values[off_diagonal]
    keys, edge = np.unique(np.minimum(i, j) * p + np.maximum(i, j), return_inverse=True)
    edges = np.column_stack(np.divmod(keys, max(p, 1)))
    upper = np.bincount(edge, values * (i < j))
    lower = np.bincount(edge, values * (i > j))
    uneven = np.flatnonzero(np.abs(upper - lower) > _ROUNDING * (1 + np.abs(upper)))
    if uneven.size:
        first = uneven[0]
        a, b = edges[first]
        raise ValueError(
            f"The weights must be symmetric, but [{a}, {b}] is {upper[first]:g} and "
            f"[{b}, {a}] is {lower[first]:g}. For a triangular W, pass W + W.T."
        )
    return edges, (upper + lower) / 2
