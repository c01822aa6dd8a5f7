"""Placing a network's nodes."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..._utils.options import check_choice
from ..._utils.types import Floats, Ints
from ._geometry import Points, as_points
from ._spring import spring_layout
from ._values import by_node

# The extra room between two groups on the circle, in steps between nodes.
_GROUP_GAP = 0.6


def place_nodes(
    layout: Any,
    labels: Sequence[Hashable],
    pairs: Ints,
    weights: Floats,
    groups: Ints,
    seed: int,
) -> Points:
    """Return the nodes' positions, under the ``layout`` option of a display."""
    if layout is not None and not isinstance(layout, str):
        return _given_layout(layout, labels)
    if layout is not None:
        check_choice("layout", layout, ("spring", "circle"))
    linked = weights != 0
    if layout == "circle" or len(labels) < 3 or not linked.any():
        return _circle_layout(groups)
    return spring_layout(len(labels), pairs[linked], weights[linked], seed)


def by_label(
    positions: Points, labels: Sequence[Hashable]
) -> dict[Hashable, tuple[float, float]]:
    """Return positions as users see them: ``{label: (x, y)}``."""
    points = zip(labels, positions.tolist(), strict=True)
    return {label: (point.real, point.imag) for label, point in points}


def _circle_layout(groups: Ints) -> Points:
    """Go clockwise from the top, group by group."""
    order = np.argsort(groups, kind="stable")
    ordered = groups[order]
    steps = 1 + _GROUP_GAP * (ordered != np.roll(ordered, -1))
    turns = (steps.cumsum() - steps) / steps.sum()
    positions = np.empty(len(groups), dtype=np.complex128)
    positions[order] = 1j * np.exp(-2j * np.pi * turns)
    return positions


def _given_layout(layout: Any, labels: Sequence[Hashable]) -> Points:
    entries = by_node(layout, labels, "layout")
    for label, entry in zip(labels, entries, strict=True):
        if not _is_position(entry):
            raise ValueError(
                f"layout needs a finite x and y for each node, but {label!r} has"
                f" {entry!r}."
            )
    return as_points(np.array(entries, dtype=np.float64))


def _is_position(entry: Any) -> bool:
    try:
        xy = np.asarray(entry, dtype=np.float64)
    except (TypeError, ValueError):
        return False
    return xy.shape == (2,) and bool(np.isfinite(xy).all())
