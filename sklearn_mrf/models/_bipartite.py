"""The two-layer binary model of a restricted Boltzmann machine."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.arrays import as_dense, finite_array
from .._utils.labels import aligned, as_index
from .._utils.types import Bools, Evidence, Floats, Ints, Names
from ._base import Model, Network
from ._binary import BinaryModel
from ._mixed import MixedModel
from ._variables import check_names, read_names, select_names


class BipartiteModel(Model):
    """An immutable restricted Boltzmann machine.

    ``log p(x, h) = h' W x + a . x + c . h - log Z``. As nodes, the visible units come
    first and the hidden units after them.

    Parameters
    ----------
    weights : array or sparse matrix of shape (n_hidden, n_visible)
        The matrix ``W``.
    visible_biases : array of shape (n_visible,)
        The vector ``a``.
    hidden_biases : array of shape (n_hidden,)
        The vector ``c``.
    connectivity : array of bool, shape (n_hidden, n_visible), optional
        Which pairs are edges. By default, those with a non-zero weight.
    names : sequence, optional
        One name for each node, or for each visible unit alone. By default, the labels
        of a frame or a Series among the parameters, which are aligned by name in any
        case.
    offset : float, default=0
        A constant added to log Z.

    Examples
    --------
    >>> from sklearn_mrf import BipartiteModel
    >>> BipartiteModel([[1.0, 0.0, -2.0]], [0, 0, 0], [0.5]).to_binary().edges.tolist()
    [[0, 3], [2, 3]]
    """

    _fields = (
        "weights",
        "visible_biases",
        "hidden_biases",
        "connectivity",
        "names",
        "offset",
    )
    _domain = BinaryModel._domain
    weights: Floats
    visible_biases: Floats
    hidden_biases: Floats
    connectivity: Bools

    def __init__(
        self,
        weights: Any,
        visible_biases: ArrayLike,
        hidden_biases: ArrayLike,
        *,
        connectivity: Any = None,
        names: Names = None,
        offset: float = 0.0,
    ) -> None:
        layers = _Layers.of(names, weights, visible_biases, hidden_biases)
        visible_biases = aligned(visible_biases, layers.visible, "the visible biases")
        hidden_biases = aligned(hidden_biases, layers.hidden, "the hidden biases")
        weights = layers.aligned(weights, "the weights")
        connectivity = layers.aligned(connectivity, "connectivity")
        visible = finite_array(visible_biases, "visible_biases", 1)
        hidden = finite_array(hidden_biases, "hidden_biases", 1)
        shape = len(hidden), len(visible)
        weights = finite_array(as_dense(weights), "weights", 2)
        if weights.shape != shape:
            raise ValueError(
                f"The weights must be (n_hidden, n_visible) = {shape}, got "
                f"{weights.shape}."
            )
        if connectivity is None:
            connectivity = weights
        mask = read_connectivity(connectivity, shape)
        if weights[~mask].any():
            raise ValueError("A weight is non-zero where connectivity has no edge.")
        if names is None:
            names = layers.visible
        if names is not None and len(names) == len(visible):
            names = with_hidden_names(names, len(hidden))
        self._set(
            weights=weights,
            visible_biases=visible,
            hidden_biases=hidden,
            connectivity=mask,
            names=check_names(names, sum(shape)),
            offset=float(finite_array(offset, "offset", 0)),
        )

    def _with(self, weights: Floats, visible: Floats, hidden: Floats) -> Self:
        """Return other parameters on the same graph, without checking it again."""
        model = self.__new__(type(self))
        model._set(
            weights=finite_array(weights, "weights", 2),
            visible_biases=finite_array(visible, "visible_biases", 1),
            hidden_biases=finite_array(hidden, "hidden_biases", 1),
            connectivity=self.connectivity,
            names=self.names,
            offset=0.0,
        )
        return model

    @property
    def n_visible(self) -> int:
        """The number of visible units."""
        return len(self.visible_biases)

    @property
    def n_hidden(self) -> int:
        """The number of hidden units."""
        return len(self.hidden_biases)

    @property
    def n_nodes(self) -> int:
        """The number of units in both layers."""
        return self.n_visible + self.n_hidden

    @property
    def edges(self) -> Ints:  # type: ignore[override]
        """The sorted pairs of nodes, as in :meth:`to_binary`."""
        return self._binary.edges

    @cached_property
    def _binary(self) -> BinaryModel:
        visible, hidden = self.connectivity.T.nonzero()
        binary = BinaryModel.from_edges(
            np.column_stack([visible, self.n_visible + hidden]),
            self.weights[hidden, visible],
            np.concatenate([self.visible_biases, self.hidden_biases]),
            names=self.names,
            offset=self.offset,
        )
        binary._set(_modes=self._modes)
        return binary

    def to_binary(self) -> BinaryModel:
        """Return the same distribution as a general model.

        Returns
        -------
        BinaryModel
            With the visible nodes first.
        """
        return self._binary

    def log_potential(self, X: ArrayLike) -> Floats:
        """Return the unnormalised log-probability of states, ``offset`` included.

        Parameters
        ----------
        X : array of 0 and 1, shape (n_rows, n_nodes) or (n_nodes,)
            The states of the visible units, then of the hidden ones.

        Returns
        -------
        ndarray of shape (n_rows,), or float
            Subtracting log Z gives the log-probability.
        """
        x, h = np.split(self._read_states(X), [self.n_visible], axis=-1)
        hidden_fields = x @ self.weights.T + self.hidden_biases
        return x @ self.visible_biases + (h * hidden_fields).sum(axis=-1) + self.offset

    def condition(self, evidence: Evidence) -> Self:
        """Return the model of the unobserved units, in their order.

        Parameters
        ----------
        evidence : array of shape (n_nodes,) or dict
            A vector with NaN for the unobserved nodes, or ``{node: value}``.

        Returns
        -------
        BipartiteModel
            Its ``offset`` holds the observed units' terms.
        """
        values = self._read_evidence(evidence)
        free = np.isnan(values)
        if free.all():
            return self
        x, h = np.split(np.where(free, 0.0, values), [self.n_visible])
        visible, hidden = np.split(free, [self.n_visible])
        hidden_fields = self.hidden_biases + self.weights @ x
        rest = type(self)(
            self.weights[np.ix_(hidden, visible)],
            (self.visible_biases + h @ self.weights)[visible],
            hidden_fields[hidden],
            connectivity=self.connectivity[np.ix_(hidden, visible)],
            names=select_names(self.names, np.flatnonzero(free)),
            offset=self.offset + self.visible_biases @ x + hidden_fields @ h,
        )
        rest._set(_modes=self._modes[:, free])
        return rest

    @property
    def _n_visible(self) -> int:
        return self.n_visible

    def _is_state(self, values: Floats) -> Bools:
        return np.isin(values, (0, 1))

    def _as_binary(self) -> BinaryModel:
        return self._binary

    def _as_discrete(self) -> MixedModel:
        return self._binary._as_discrete()

    def _network(self) -> Network:
        return self._binary._network()

    def _parameters(self, edges: Ints) -> Floats:
        return self._binary._parameters(edges)

    def _arrays(self) -> dict[str, np.ndarray]:
        return {
            "weights": self.weights,
            "visible_biases": self.visible_biases,
            "hidden_biases": self.hidden_biases,
            "connectivity": self.connectivity,
        }

    @classmethod
    def _from_arrays(cls, arrays: dict[str, Any], names: Any, offset: float) -> Self:
        connectivity = arrays.pop("connectivity")
        return cls(**arrays, connectivity=connectivity, names=names, offset=offset)

    def __repr__(self) -> str:
        return f"<BipartiteModel: {self.n_visible} visible, {self.n_hidden} hidden>"


class _Layers(NamedTuple):
    """The labels with which each layer's parameters are aligned."""

    visible: Names
    hidden: Names

    @classmethod
    def of(cls, names: Names, weights: Any, visible: Any, hidden: Any) -> Self:
        """Return the names given, and for a layer without any its parameters' own."""
        n_visible = np.size(visible)
        given = () if names is None else tuple(names)
        by_row = weights.T if isinstance(weights, pd.DataFrame) else None
        return cls(
            read_names(given[:n_visible] or None, weights, visible),
            read_names(given[n_visible:] or None, by_row, hidden),
        )

    def aligned(self, matrix: Any, what: str) -> Any:
        """Put a frame's rows in the hidden units' order, and its columns likewise."""
        by_column = aligned(matrix, self.visible, what)
        return aligned(by_column, self.hidden, f"the rows of {what}", axis=0)


def with_hidden_names(names: Any, n_hidden: int) -> Names:
    """Extend the visible units' names by ones that cannot clash with them."""
    prefix = "hidden "
    while any(str(name).startswith(prefix) for name in names):
        prefix = "_" + prefix
    return [*names, *(f"{prefix}{j}" for j in range(n_hidden))]


def read_connectivity(
    connectivity: Any, shape: tuple[int, int], names: Names = None
) -> Bools:
    """Return a matrix of allowed edges as a boolean mask, given the columns' names."""
    connectivity = aligned(connectivity, names, "connectivity")
    mask = finite_array(as_dense(connectivity), "connectivity", 2) != 0
    if mask.shape != shape:
        raise ValueError(
            f"connectivity must be (n_hidden, n_visible) = {shape}, got {mask.shape}."
        )
    return mask


def read_start(init: object, shape: tuple[int, int], names: Names) -> BipartiteModel:
    """Return a model to start training at, which must have these layers."""
    if not isinstance(init, BipartiteModel):
        raise TypeError(f"init must be a BipartiteModel, got {type(init).__name__}.")
    if init.weights.shape != shape:
        raise ValueError(
            f"init has {init.n_hidden} hidden and {init.n_visible} visible units,"
            f" but n_components is {shape[0]} and X has {shape[1]} columns."
        )
    if init.names is None:
        return init
    positions = pd.Series(range(init.n_visible), as_index(init.names[: init.n_visible]))
    order = aligned(positions, names, "init").to_numpy()
    return BipartiteModel(
        init.weights[:, order],
        init.visible_biases[order],
        init.hidden_biases,
        connectivity=init.connectivity[:, order],
    )


def read_normal_start(init: object, shape: tuple[int, int]) -> MixedModel:
    """Return the same of a machine with Gaussian visible units."""
    if not isinstance(init, MixedModel):
        raise TypeError(
            "With visible='gaussian', init must be a MixedModel, got"
            f" {type(init).__name__}."
        )
    n_hidden, n_visible = shape
    has_layers = np.array_equal(init.n_levels, np.repeat([0, 2], [n_visible, n_hidden]))
    if not (has_layers and ((init.edges < n_visible) == [True, False]).all()):
        raise ValueError(
            f"init must have {n_visible} continuous nodes, one a column, then"
            f" n_components={n_hidden} binary ones, and edges only between the layers."
        )
    return init
