"""The names of a model's variables, and evidence about their values."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.messages import listing
from .._utils.types import Evidence, Floats, Names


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


def in_order_of(names: Names, states: Any) -> Any:
    """Order a frame or a Series by the nodes' names; pass anything else on."""
    if names is None or not isinstance(states, pd.DataFrame | pd.Series):
        return states
    labels = states.axes[-1]
    if set(labels) == set(names):
        return states[list(names)]
    if not labels.equals(pd.RangeIndex(len(labels))):
        absent = listing(repr(name) for name in names if name not in labels)
        raise ValueError(
            f"The states' labels are not the nodes'. Missing: {absent or 'none'}."
        )
    return states


def evidence_vector(evidence: Evidence, n_nodes: int, names: Names) -> Floats:
    """Return evidence as one value a node, with NaN for the unobserved ones."""
    if evidence is None:
        return np.full(n_nodes, np.nan)
    if isinstance(evidence, pd.Series):
        labelled = names is not None or evidence.index.dtype.kind == "i"
        series = evidence.astype(np.float64)
        evidence = series.to_dict() if labelled else series.to_numpy()
    if isinstance(evidence, Mapping):
        return _from_mapping(evidence, n_nodes, names)
    values = np.array(evidence, dtype=np.float64)
    if values.shape != (n_nodes,):
        raise ValueError(
            f"Evidence needs one value for each of the {n_nodes} nodes, with NaN for "
            f"the unobserved ones, or a dict; got shape {values.shape}."
        )
    return values


def _from_mapping(evidence: Mapping, n_nodes: int, names: Names) -> Floats:
    values = np.full(n_nodes, np.nan)
    positions = {name: k for k, name in enumerate(names or ())}
    for node, value in evidence.items():
        position = positions.get(node, node)
        if not isinstance(position, int | np.integer) or not 0 <= position < n_nodes:
            raise ValueError(f"The evidence has a node {node!r}; the model has not.")
        values[position] = value
    return values
