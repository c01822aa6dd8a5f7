"""Reading what a user gives for each node: its community, or a measure's value."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._utils.labels import NodeKeys, as_index
from .._utils.messages import list_nodes, listing
from .._utils.types import Floats, Ints

# What can list a community's nodes. A tuple cannot, since it may be a label.
_LISTS = (list, set, frozenset, range, np.ndarray, pd.Index)


def _in_order(
    items: Iterable[tuple[Any, Any]], labels: Sequence[Hashable], what: str
) -> list[Any]:
    """Return the values of ``(node, value)`` pairs by position, or else None."""
    keys = NodeKeys(tuple(labels))
    found: dict[int, Any] = {}
    unknown = []
    for key, value in items:
        position = keys.find(key)
        if position is None or not 0 <= position < len(labels):
            unknown.append(key)
        elif position in found:
            raise ValueError(f"{what} has the node {labels[position]!r} twice.")
        else:
            found[position] = value
    if unknown:
        absent = [k for k in range(len(labels)) if k not in found]
        lacks = f" It lacks {list_nodes(absent, tuple(labels))}." if absent else ""
        raise ValueError(
            f"{what} has {listing(map(repr, unknown))}, which the network does not:"
            f" {keys.describe()}.{lacks}"
        )
    return [found.get(position) for position in range(len(labels))]


def _by_node(given: Any, labels: Sequence[Hashable], what: str) -> list[Any]:
    """Return a dict's, a Series's or a sequence's values, in the nodes' order."""
    if isinstance(given, Mapping | pd.Series):
        return _in_order(given.items(), labels, what)
    is_flat = isinstance(given, Iterable) and getattr(given, "ndim", 1) == 1
    if not is_flat or isinstance(given, str | set | frozenset):
        raise TypeError(
            f"{what} must be a dict, a Series or a sequence, with one value a node; got"
            f" {type(given).__name__}."
        )
    values = list(given)
    if len(values) != len(labels):
        raise ValueError(
            f"{what} needs one value for each of the {len(labels)} nodes, but has"
            f" {len(values)}."
        )
    return values


def read_numbers(given: Any, labels: Sequence[Hashable], what: str) -> Floats:
    """Return one number a node, with NaN for those left out."""
    # networkx gives degrees as a view of (node, value) pairs.
    is_degree_view = callable(given) and isinstance(given, Iterable)
    values = _by_node(dict(given) if is_degree_view else given, labels, what)
    try:
        return np.array(values, dtype=np.float64).reshape(len(labels))
    except (TypeError, ValueError):
        raise TypeError(f"{what} must hold one number a node.") from None


def read_communities(given: Any, labels: Sequence[Hashable]) -> Ints | None:
    """Return the number of each node's community, or None if none are given."""
    if given is None:
        return None
    if isinstance(given, list | tuple) and _are_lists(given):
        given = dict(enumerate(given))
    if isinstance(given, Mapping) and _are_lists(given.values()):
        members = [(node, name) for name, nodes in given.items() for node in nodes]
        names = _in_order(members, labels, "communities")
    else:
        names = _by_node(given, labels, "communities")
    membership = as_index(names).factorize()[0]
    if (membership < 0).any():
        nodes = list_nodes(np.flatnonzero(membership < 0), tuple(labels))
        raise ValueError(
            f"communities has no label for the node {nodes}. A node that belongs to no"
            " community needs a label of its own."
        )
    return membership


def _are_lists(values: Iterable[Any]) -> bool:
    return all(isinstance(value, _LISTS) for value in values)
