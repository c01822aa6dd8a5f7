"""The interface of a model, through which the rest of the library uses any family.

Members with a leading underscore are for the library's own layers.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.arrays import as_floats
from .._utils.edges import with_loops
from .._utils.labels import aligned
from .._utils.messages import label
from .._utils.types import Bools, Evidence, Floats, Ints
from ._patterns import Pattern
from ._variables import evidence_vector

if TYPE_CHECKING:
    from ._binary import BinaryModel
    from ._mixed import MixedModel


class Network(NamedTuple):
    """Node labels, and the non-zero edges with their weights."""

    labels: tuple[Hashable, ...]
    edges: Ints
    weights: Floats
    #: What the weights are, for an axis label.
    meaning: str
    #: Which nodes have levels without an order, in a family that may have such nodes.
    #: An edge to one has no sign, and its weight is its positive size.
    nominal: Bools | None = None
    #: Returns the scaled tables of the edges without a sign, by their nodes' positions.
    #: They are worked out on demand, since only a comparison needs them.
    patterns: Callable[[], dict[tuple[int, int], Pattern]] | None = None
    #: The labels of the copies and totals that a search set aside. Their edges are
    #: arithmetic.
    derived: frozenset[Hashable] = frozenset()

    @property
    def is_derived(self) -> Bools:
        """Whether each node is a copy or a total that was set aside."""
        return np.array([label in self.derived for label in self.labels], dtype=bool)

    def with_derived(self, nodes: Iterable[int]) -> "Network":
        """Return it with the nodes at these positions marked as set aside."""
        return self._replace(derived=frozenset(self.labels[node] for node in nodes))

    def with_edges(self, is_kept: Bools) -> "Network":
        """Return it with only some of its edges."""
        return self._replace(edges=self.edges[is_kept], weights=self.weights[is_kept])

    def without_arithmetic(self) -> "Network":
        """Return it without the edges of the nodes that were set aside."""
        if not self.derived:
            return self
        first, second = self.is_derived[self.edges.T]
        return self.with_edges(~(first | second))

    @property
    def signed(self) -> Bools | None:
        """Whether each edge has a sign; None in a family whose edges all have."""
        return None if self.nominal is None else self.has_sign(self.edges)

    def has_sign(self, pairs: Ints) -> Bools:
        """Return whether an edge on each pair has a sign, or would have."""
        if self.nominal is None:
            return np.ones(len(pairs), dtype=bool)
        return ~(self.nominal[pairs[:, 0]] | self.nominal[pairs[:, 1]])


def nominal_among(
    labels: Sequence[Hashable], networks: Sequence[Network]
) -> Bools | None:
    """Return which nodes are nominal in any of the networks; None if none can be."""
    mixed = [(one.labels, one.nominal) for one in networks if one.nominal is not None]
    nominal = {label for own, marks in mixed for label in compress(own, marks)}
    return np.array([one in nominal for one in labels], dtype=bool) if mixed else None


class Model(ABC):
    """An immutable pairwise Markov random field."""

    #: The attributes that define the model. The others are caches.
    _fields: ClassVar[tuple[str, ...]]
    #: The values that a node can take, for messages. Equal text means equal values.
    _domain: ClassVar[str]
    names: tuple[Hashable, ...] | None
    #: Sorted pairs ``(i, j)`` with ``i < j``.
    edges: Ints
    #: A constant in the log potential, and so in log Z.
    offset: float

    @property
    @abstractmethod
    def n_nodes(self) -> int:
        """The number of variables."""

    @abstractmethod
    def log_potential(self, X: ArrayLike) -> Floats:
        """Return the unnormalised log-probability of states, ``offset`` included."""

    @abstractmethod
    def condition(self, evidence: Evidence) -> Self:
        """Return the model of the unobserved nodes, with the rest in its ``offset``."""

    @abstractmethod
    def _is_state(self, values: Floats) -> Bools:
        """Return whether each node can take its value."""

    @abstractmethod
    def _network(self) -> Network:
        """Return the weighted graph, as tables and plots show it."""

    @abstractmethod
    def _parameters(self, edges: Ints) -> Floats:
        """Return the parameter of each sorted edge, 0 if absent, then of each node."""

    @abstractmethod
    def _arrays(self) -> dict[str, np.ndarray]:
        """Return what a model file holds, besides ``names`` and ``offset``."""

    @classmethod
    @abstractmethod
    def _from_arrays(cls, arrays: dict[str, Any], names: Any, offset: float) -> Self:
        """Rebuild a model from `_arrays`, checking them as the constructor does."""

    def _as_binary(self) -> "BinaryModel":
        """Return the same distribution as a general binary model."""
        raise TypeError(f"This needs a binary model, not a {type(self).__name__}.")

    def _parameter_terms(self) -> dict[str, Any]:
        """Return columns that say whose each of the model's own `_parameters` is."""
        sources, targets = with_loops(self.edges, self.n_nodes).T
        return {"source": sources, "target": targets}

    def _on_levels_of(self, truth: Self) -> Self:
        """Return the model with its levels in the order of another's on these nodes."""
        return self

    def _as_table(self, states: Floats) -> np.ndarray | pd.DataFrame:
        """Return rows of the visible nodes, as an estimator is best given them."""
        labels = list(self._labels[: self._n_visible])
        # Text is the only kind of name that scikit-learn keeps.
        if all(isinstance(one, str) for one in labels):
            return pd.DataFrame(states, columns=labels)
        return states

    def _as_discrete(self) -> "MixedModel":
        """Return the same distribution as tables over discrete nodes."""
        raise TypeError(f"This needs a discrete model, not a {type(self).__name__}.")

    def _distinct_categories(self) -> list[tuple[Hashable, ...]] | None:
        """Return the lists of level labels that `_arrays` refers to, if it does."""
        return None

    @property
    def _n_visible(self) -> int:
        """The number of nodes that data show. They come before any hidden ones."""
        return self.n_nodes

    @property
    def _level_counts(self) -> Ints:
        """Each node's number of levels, or 0 if it is continuous."""
        return self._as_discrete().n_levels

    @property
    def _labels(self) -> tuple[Hashable, ...]:
        """The nodes' names, or else their positions."""
        return self.names or tuple(range(self.n_nodes))

    def _node_of(self, cell: int) -> int:
        """Return the node to which a cell of the flat means belongs."""
        return cell

    def _read_states(self, X: ArrayLike) -> Floats:
        """Return one state, or rows of them. Labels put them in the nodes' order."""
        states = as_floats(aligned(X, self.names, "the states"), copy=False)
        if states.shape[-1:] != (self.n_nodes,):
            raise ValueError(
                f"A state needs one value for each of the {self.n_nodes} nodes; got"
                f" shape {states.shape}."
            )
        return states

    def _read_evidence(self, evidence: Evidence) -> Floats:
        """Return evidence as one valid value a node, with NaN for the unobserved."""
        values = evidence_vector(evidence, self.n_nodes, self.names)
        wrong = np.flatnonzero(~self._is_state(values) & ~np.isnan(values))
        if wrong.size:
            raise ValueError(
                f"The evidence for node {label(wrong[0], self.names)} is "
                f"{values[wrong[0]]:g}; it must be {self._domain} or NaN."
            )
        return values

    @cached_property
    def _memo(self) -> dict[Hashable, Any]:
        """Answers that inference has worked out for this model; never pickled."""
        return {}

    @cached_property
    def _modes(self) -> np.ndarray:
        """A few states near which a fit's data lay, where inference looks for modes."""
        return self._find_modes()

    def _find_modes(self) -> np.ndarray:
        """Return no states. `_with_modes_from` puts another function in its place."""
        return np.empty((0, self.n_nodes), dtype=np.uint8)

    def _with_modes_from(self, find: Callable[[], np.ndarray]) -> Self:
        """Return the same model, whose `_modes` are found when first needed."""
        model = self.__new__(type(self))
        fields = {name: getattr(self, name) for name in self._fields}
        model._set(**fields, _find_modes=find)
        return model

    def _with_modes(self, states: np.ndarray) -> Self:
        """Return the same model, with these states in place of its `_modes`."""
        model = self.__new__(type(self))
        model.__setstate__(self.__getstate__() | {"_modes": states})
        return model

    def _set(self, **fields: Any) -> None:
        for value in fields.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        self.__dict__.update(fields)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable; build a new one.")

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*self._fields, "_modes")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)


def check_model(candidate: object, need: str) -> Model:
    """Return a model, or raise a TypeError that opens with what was needed."""
    if not isinstance(candidate, Model):
        hint = " Pass its model_." if hasattr(candidate, "fit") else ""
        raise TypeError(f"{need}, got {type(candidate).__name__}.{hint}")
    return candidate
