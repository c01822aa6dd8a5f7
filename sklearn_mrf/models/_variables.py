"""The names of a model's variables, and evidence about their values."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.arrays import as_floats
from .._utils.labels import NodeKeys, names_of
from .._utils.messages import listing
from .._utils.types import Evidence, Floats, Ints, Names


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


def read_names(names: Names, matrix: Any, *vectors: Any) -> Names:
    """Return the names given, or else the labels of a model's own parameters."""
    if names is not None:
        return tuple(names)
    if (labels := names_of(matrix)) is not None:
        return labels
    labels = names_of(*vectors)
    # Shuffled positions, as after sorting a Series, are still positions.
    if labels is not None and set(labels) == set(range(len(labels))):
        return None
    return labels


def read_pairs(edges: Any, names: Names) -> Ints:
    """Return pairs of positions, which are given as such or, in a list, by name."""
    if names is None or not isinstance(edges, list | tuple) or len(edges) == 0:
        return np.array(edges, dtype=np.int64, order="C")
    position = {name: k for k, name in enumerate(names)}
    if not all(node in position for pair in edges for node in pair):
        return np.array(edges, dtype=np.int64)
    by_name = [[position[node] for node in pair] for pair in edges]
    may_be_positions = all(node in range(len(names)) for pair in edges for node in pair)
    if may_be_positions and not np.array_equal(by_name, edges):
        raise ValueError(
            "The nodes are named by numbers, so the edges could hold names or"
            " positions. Pass them as an array of positions, counted from 0."
        )
    return np.array(by_name, dtype=np.int64)


def evidence_vector(evidence: Evidence, n_nodes: int, names: Names) -> Floats:
    """Return evidence as one value a node, with NaN for the unobserved ones."""
    if evidence is None:
        return np.full(n_nodes, np.nan)
    if isinstance(evidence, Mapping):
        return _from_items(evidence.items(), n_nodes, names)
    # To a model without names, only labels that are positions say anything.
    if isinstance(evidence, pd.Series) and (names or evidence.index.dtype.kind in "iu"):
        items = zip(evidence.index, as_floats(evidence), strict=True)
        return _from_items(items, n_nodes, names)
    values = as_floats(evidence)
    if values.shape != (n_nodes,):
        raise ValueError(
            f"Evidence needs one value for each of the {n_nodes} nodes, with NaN for "
            f"the unobserved ones, or a dict; got shape {values.shape}."
        )
    return values


def _from_items(
    items: Iterable[tuple[Hashable, Any]], n_nodes: int, names: Names
) -> Floats:
    values = np.full(n_nodes, np.nan)
    keys = NodeKeys(names)
    for node, value in items:
        values[keys.position(node, n_nodes, "The evidence")] = value
    return values
