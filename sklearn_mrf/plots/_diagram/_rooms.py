"""Sharing out the axes between the networks and their legend."""

from typing import Any, NamedTuple

import numpy as np

from ._geometry import Box
from ._legend import Setting

#: The size of the legend's type in points, where there is room.
FULL_TYPE = 9.0
# Type smaller than this is worth much of a network's size to avoid.
_LEGIBLE_TYPE = 7.0
#: The white between a network and the legend, in multiples of the type's size.
GAP = 1.4
# Smaller axes start from smaller type: a point for so many of their shorter side.
_POINTS_A_POINT = 26
_SMALL_TYPE = 7.0
_SHRINKS = 0.95 ** np.arange(45)
# What a broken line or block, and a thicker legend, take from a plan's worth.
_BREAK_COST = 0.004
_THICKNESS_COST = 0.05
# A new figure can grow instead, so there a break costs more.
_NATURAL_BREAK_COST = 0.02


class Plan(NamedTuple):
    """How the legend is set, in what size of type, and on which side."""

    setting: Setting
    size: float
    below: bool


def plan_legend(
    settings: list[Setting],
    frame: Box,
    boxes: list[Box],
    aspect: float,
    side: bool | None = None,
) -> Plan:
    """Return the plan with the greatest product of the network's size and the type's.

    The legend lies along a side of ``frame``, and takes its room from ``boxes``.
    ``side`` is True for below and False for the right, or None for the better.
    """
    shortest = min(frame.width, frame.height)
    sizes = np.clip(shortest / _POINTS_A_POINT, _SMALL_TYPE, FULL_TYPE) * _SHRINKS
    widths = np.outer([setting.width for setting in settings], sizes)
    heights = np.outer([setting.height for setting in settings], sizes)
    breaks = np.array([setting.breaks for setting in settings])[:, None]
    type_worth = sizes * np.minimum(sizes / _LEGIBLE_TYPE, 1)
    worths = []
    for below, thickness in enumerate([widths, heights]):
        free = [_free(box, frame, thickness + GAP * sizes, below) for box in boxes]
        width = np.min([np.broadcast_to(w, widths.shape) for w, _ in free], axis=0)
        height = np.min([np.broadcast_to(h, widths.shape) for _, h in free], axis=0)
        network = np.minimum(width, aspect * height)
        worth = (
            (network - _THICKNESS_COST * thickness)
            * type_worth
            / (1 + _BREAK_COST * breaks)
        )
        excess = np.maximum(widths / frame.width, heights / frame.height)
        worths.append(np.where((excess <= 1) & (worth > 0), worth, -excess))
    if side is not None:
        worths[not side][:] = -np.inf
    place, setting, size = np.unravel_index(np.argmax(worths), np.shape(worths))
    return Plan(settings[setting], float(sizes[size]), bool(place))


def _free(box: Box, frame: Box, thickness: Any, below: int) -> tuple[Any, Any]:
    """Return the width and height that a strip along the frame leaves of a box."""
    if box.right <= frame.left or box.left >= frame.right:
        return box.width, box.height
    if box.top <= frame.bottom or box.bottom >= frame.top:
        return box.width, box.height
    if below:
        return box.width, np.minimum(box.height, box.top - frame.bottom - thickness)
    return np.minimum(box.width, frame.right - thickness - box.left), box.height


def share_out(
    frame: Box,
    boxes: list[Box],
    aspect: float,
    legend: complex,
    gap: float,
    below: bool,
) -> tuple[list[Box], complex]:
    """Return rooms of one size, and the top left corner of a legend of this size."""
    thickness = gap + (legend.imag if below else legend.real)
    free = np.array([_free(box, frame, thickness, below) for box in boxes])
    width, height = free.min(axis=0).clip(1)
    if legend and below:
        # The legend follows the network, and not the foot of a tall axes.
        height = min(height, width / min(aspect, 2))
    elif legend:
        width = min(width, height * max(aspect, 1))
    rooms = []
    for box, (free_width, _) in zip(boxes, free, strict=True):
        left = box.left + (free_width - width) / 2
        rooms.append(Box(left, box.top - height, left + width, box.top))
    framed = [
        room for room in rooms if not frame.excess(np.array(room.centre))
    ] or rooms
    if below:
        left = frame.centre.real - legend.real / 2
        return rooms, complex(left, min(room.bottom for room in framed) - gap)
    top = frame.centre.imag + legend.imag / 2
    return rooms, complex(max(room.right for room in framed) + gap, top)


def natural_thickness(settings: list[Setting], length: float, below: bool) -> float:
    """Return the room that a legend in full type needs, along a side of this length."""
    costs = []
    for setting in settings:
        along, across = (setting.width, setting.height)[:: 1 if below else -1]
        thickness = (across + GAP) * FULL_TYPE
        # A legend may run a little over, and is then set in smaller type.
        excess = max(along * FULL_TYPE / length, 1)
        breaks = 1 + _NATURAL_BREAK_COST * setting.breaks
        costs.append(((length + thickness) * excess * breaks, thickness / excess))
    return min(costs)[1] if costs else 0.0
