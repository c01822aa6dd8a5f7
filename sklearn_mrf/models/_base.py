"""What every model shares: read-only parameters, node names and evidence."""

from collections import Counter
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.messages import label, listing
from .._utils.types import Evidence, Floats, Names


class Model:
    """Base of the immutable models."""

    #: The attributes that define the model. The others are caches.
    _fields: tuple[str, ...]
    names: tuple[Hashable, ...] | None

    @property
    def n_nodes(self) -> int:
        """The number of variables."""
        raise NotImplementedError

    @cached_property
    def _memo(self) -> dict[Hashable, Any]:
        """Answers that inference has worked out for this model; never pickled."""
        return {}

    def _set(self, **fields: Any) -> None:
        for value in fields.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        self.__dict__.update(fields)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable; build a new one.")

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._fields}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)


def finite_array(values: ArrayLike, name: str, ndim: int) -> Floats:
    """Return a private float copy of a parameter."""
    array = np.array(values, dtype=np.float64, order="C")
    if array.ndim != ndim:
        raise ValueError(f"{name} must have {ndim} dimension(s), got {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, but holds NaN or infinity.")
    return array


def check_names(names: Names, n_nodes: int) -> tuple[Hashable, ...] | None:
    """Return one distinct name a node, as a tuple, or None."""
    if names is None:
        return None
    names = tuple(n.item() if isinstance(n, np.generic) else n for n in names)
    if len(names) != n_nodes:
        raise ValueError(f"Got {len(names)} names for {n_nodes} nodes.")
    if len(set(names)) != n_nodes:
        repeated = listing(repr(n) for n, k in Counter(names).items() if k > 1)
        raise ValueError(f"Node names must differ, but these repeat: {repeated}.")
    return names


def select_names(names: Names, nodes: ArrayLike) -> Names:
    """Return the names of some nodes, given by position."""
    return None if names is None else [names[k] for k in np.asarray(nodes)]


def read_evidence(evidence: Evidence, model: Model, *, binary: bool = True) -> Floats:
    """Return evidence as one value a node, with NaN for the unobserved ones."""
    p = model.n_nodes
    values = np.full(p, np.nan)
    if isinstance(evidence, pd.Series):
        by_name = model.names is not None or evidence.index.dtype.kind == "i"
        series = evidence.astype(np.float64)
        evidence = series.to_dict() if by_name else series.to_numpy()
    if isinstance(evidence, Mapping):
        position = {name: k for k, name in enumerate(model.names or ())}
        for node, value in evidence.items():
            k = position.get(node, node)
            if not isinstance(k, int | np.integer) or not 0 <= k < p:
                raise ValueError(
                    f"The evidence has a node {node!r}; the model has not."
                )
            values[k] = value
    elif evidence is not None:
        values = np.array(evidence, dtype=np.float64)
        if values.shape != (p,):
            raise ValueError(
                f"Evidence needs one value for each of the {p} nodes, with NaN for "
                f"the unobserved ones, or a dict; got shape {values.shape}."
            )
    valid = (values == 0) | (values == 1) if binary else np.isfinite(values)
    wrong = np.flatnonzero(~valid & ~np.isnan(values))
    if wrong.size:
        raise ValueError(
            f"The evidence for node {label(wrong[0], model.names)} is "
            f"{values[wrong[0]]:g}; it must be {'0, 1' if binary else 'finite'} or NaN."
        )
    return values
