"""Reading an option that has a value for each node."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.labels import NodeKeys, are_positions, as_pandas
from ..._utils.messages import listing
from ..._utils.types import Floats


def by_node(values: Any, labels: Sequence[Hashable], name: str) -> list[Any]:
    """Return each node's entry, from a dict, Series or frame by name, or in order."""
    values = as_pandas(values)
    if isinstance(values, pd.Series | pd.DataFrame):
        values = _by_index(values, labels, name)
    if hasattr(values, "keys"):
        absent = [label for label in labels if label not in values]
        if absent:
            raise ValueError(
                f"{name} has nothing for the node {listing(map(repr, absent))}. It"
                f" names {listing(map(repr, values.keys())) or 'none'}."
            )
        return [values[label] for label in labels]
    if isinstance(values, str | set) or not hasattr(values, "__len__"):
        raise TypeError(
            f"{name} must be a dict, a Series or a sequence with an entry for each"
            f" node, got {values!r}."
        )
    if len(values) != len(labels):
        raise ValueError(
            f"{name} needs one entry for each of the {len(labels)} nodes, got"
            f" {len(values)}."
        )
    return list(values)


def _by_index(values: Any, labels: Sequence[Hashable], name: str) -> Any:
    """Return a pandas object as a dict, or as a list if it has no labels of its own."""
    if values.index.has_duplicates:
        repeated = values.index[values.index.duplicated()][0]
        raise ValueError(f"{name} has more than one entry for {repeated!r}.")
    rows = list(values.to_numpy() if values.ndim == 2 else values)
    named = not are_positions(labels) and not NodeKeys(tuple(labels)).numbered
    if named and are_positions(values.index):
        return rows
    # A Series would take part of a date, or of a tuple, for a key.
    return dict(zip(values.index, rows, strict=True))


def numbers_by_node(values: Any, labels: Sequence[Hashable], name: str) -> Floats:
    """Return one number a node, with NaN for a missing one."""
    numbers = np.empty(len(labels))
    for k, entry in enumerate(by_node(values, labels, name)):
        try:
            (value,) = np.ravel(entry)
            numbers[k] = np.nan if pd.isna(value) else value
        except (TypeError, ValueError):
            raise ValueError(
                f"{name} needs one number for each node, but {labels[k]!r} has"
                f" {entry!r}. From a table, pass one column."
            ) from None
        if np.isinf(numbers[k]):
            raise ValueError(f"{name} is infinite for the node {labels[k]!r}.")
    return numbers
