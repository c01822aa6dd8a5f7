"""The kinds of a mixed model's nodes, and the labels of their levels."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._utils.labels import NodeKeys
from .._utils.messages import label, listing
from .._utils.types import Ints, Names

KINDS = ("binary", "ordinal", "nominal", "continuous")

Levels = tuple[Hashable, ...] | None


def per_node(given: Any, defaults: list, names: Names, what: str) -> list:
    """Return one entry a node, from a sequence or from a dict for some nodes."""
    if isinstance(given, pd.Series):
        given = given.to_dict()
    if isinstance(given, Mapping):
        keys = NodeKeys(names)
        for node, entry in given.items():
            defaults[keys.position(node, len(defaults), what)] = entry
        return defaults
    if isinstance(given, str) or len(given) != len(defaults):
        raise ValueError(
            f"{what} needs one entry for each of the {len(defaults)} nodes, or a dict."
        )
    return list(given)


def read_kinds(kinds: Any, n_levels: Ints, names: Names) -> tuple[str, ...]:
    """Return each node's kind. By default, more than two levels are nominal."""
    by_levels = np.array(["continuous", "nominal", "binary", "nominal"], dtype=object)
    defaults = by_levels[np.minimum(n_levels, 3)].tolist()
    if kinds is None:
        return tuple(defaults)
    if isinstance(kinds, str):
        kinds = [kinds] * len(n_levels)
    kinds = np.array(per_node(kinds, defaults, names, "kinds"), dtype=object)
    for kind in set(kinds) - set(KINDS):
        raise ValueError(f"A kind is one of {', '.join(KINDS)}; got {kind!r}.")
    wrong = (kinds == "continuous") != (n_levels == 0)
    wrong |= (kinds == "binary") & (n_levels > 2)
    for node in np.flatnonzero(wrong).tolist():
        has = f"has {n_levels[node]} levels" if n_levels[node] else "has a precision"
        raise ValueError(
            f"Node {label(node, names)} {has}, so it cannot be {kinds[node]}."
        )
    return tuple(map(str, kinds))


def read_categories(
    categories: Any, n_levels: Ints, names: Names
) -> tuple[Levels, ...]:
    """Return each node's distinct level labels, or None."""
    read: list = [None] * len(n_levels)
    if categories is None:
        return tuple(read)
    given = per_node(categories, read.copy(), names, "categories")
    # Nodes that are given the same labels share them, as a grid's pixels do.
    seen: dict[int, tuple] = {}
    for node, (levels, count) in enumerate(zip(given, n_levels.tolist(), strict=True)):
        if levels is None:
            continue
        if id(levels) not in seen:
            seen[id(levels)] = _distinct_labels(levels, label(node, names))
        read[node] = seen[id(levels)]
        if len(read[node]) != count or not count:
            has = f"has {count} levels" if count else "is continuous"
            raise ValueError(
                f"Node {label(node, names)} {has}, but got {len(read[node])} labels."
            )
    return tuple(read)


def _distinct_labels(levels: Any, node: str) -> tuple[Hashable, ...]:
    if isinstance(levels, str) or not np.iterable(levels):
        raise ValueError(f"The categories of node {node} must be a list of labels.")
    labels = tuple(map(_plain, levels))
    if any(map(is_missing, labels)):
        raise ValueError(f"A label of node {node} is missing, which means unobserved.")
    if len(set(labels)) != len(labels):
        raise ValueError(f"The labels of node {node} must differ, but some repeat.")
    return labels


def factorised(categories: tuple[Levels, ...]) -> tuple[Ints, list[tuple]]:
    """Return the number of each node's list of labels, or -1, and the lists."""
    lists: list[tuple] = []
    # Equality would take the labels (0, 1) for (False, True), but their text does not.
    by_text: dict[str, int] = {}
    by_identity = {id(None): -1}
    for levels in categories:
        if levels is not None and id(levels) not in by_identity:
            by_identity[id(levels)] = by_text.setdefault(repr(levels), len(lists))
            if len(by_text) > len(lists):
                lists.append(levels)
    numbers = [by_identity[id(levels)] for levels in categories]
    return np.array(numbers, dtype=np.int64), lists


def _plain(value: Any) -> Any:
    """Return a NumPy scalar as Python's or pandas' own."""
    # Their item() would turn nanoseconds into a bare integer.
    if isinstance(value, np.datetime64):
        return pd.Timestamp(value)
    if isinstance(value, np.timedelta64):
        return pd.Timedelta(value)
    return value.item() if isinstance(value, np.generic) else value


def is_missing(value: Any) -> bool:
    """Return whether a cell is None, NaN, or one of pandas' gaps."""
    return pd.isna(value) is True or pd.isna(value) is np.True_


def state_of(value: Any, levels: Levels, node: str) -> float:
    """Return the number of the level that a label names, or a value as a float.

    A number stands for a level's number only if none of the node's labels is a number.
    """
    value = _plain(value)
    if is_missing(value):
        return np.nan
    if levels is not None and value in levels:
        return levels.index(value)
    is_numbered = any(isinstance(level, Real) for level in levels or ())
    if isinstance(value, Real) and not is_numbered:
        return float(value)
    wanted = "a number" if levels is None else f"one of {listing(map(repr, levels))}"
    raise ValueError(f"The value of node {node} is {value!r}; it must be {wanted}.")
