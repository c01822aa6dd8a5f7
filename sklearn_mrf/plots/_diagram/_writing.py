"""The texts on a network, in the largest type at which they cover nothing."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._utils.types import Floats
from .._style import LITERAL
from ._edges import Edges
from ._geometry import TINY, Box, Points
from ._labels import BLOCKED, Ground
from ._names import Names

POINTS_AN_INCH = 72
# The type of names and of weights: in points at most, and as a share of the nodes'
# spacing.
_NAME_TYPE = (9.0, 0.15)
_WEIGHT_TYPE = (7.5, 0.115)
_INSIDE_TYPE = 10.0
# Names that find no free spot are tried again in type smaller by each of these.
_SHRINKS = 0.88 ** np.arange(8)
# Until the type is this small, only this share of them may be far off, on a leader.
_SMALL = 0.8
_FEW_LEADERS = 0.12
_LEADER = {
    "color": "black",
    "linewidth": 0.8,
    "linestyle": (0, (1, 1.5)),
    "zorder": 2.4,
}
_WEIGHT_SHRINKS = (1, 0.85, 0.72)
# A name may fill this share of its node's diameter. Its letters are this high.
_FILLED = 0.88
_LETTER_HEIGHT = 0.75
# The names round the edge of the network get this share of the room on each side.
_MOST_MARGIN = 0.08
# Weights are written in their edge's colour, this much darker.
_INK = 0.7


class _Attempt(NamedTuple):
    """The names' places in one size of type."""

    size: float
    #: The centre and half size of each node's name.
    boxes: dict[int, tuple[complex, complex]]
    #: The nodes whose names need a leader, and those whose names cover something.
    far: list[int]
    blocked: list[int]


class Writing:
    """The names of a network's nodes, and the weights of its edges."""

    def __init__(
        self,
        ax: Any,
        positions: Points,
        names: Names,
        edges: Edges,
        edge_labels: bool | None,
    ) -> None:
        self.ax = ax
        self.inside = names.inside
        self.names = [
            self._text(spot, name)
            for spot, name in zip(positions, names.texts, strict=False)
        ]
        (self.leaders,) = ax.plot([], [], **_LEADER)
        colours = edges.colours()
        self.weights = {
            edge: self._text(positions[edges.pairs[edge]].mean(), text)
            for edge, text in edges.texts(edge_labels).items()
        }
        for edge, text in self.weights.items():
            text.set_color(_INK * colours[edge, :3])
        for text in self.names if self.inside else ():
            text.set_verticalalignment("center_baseline")
        for text in [*self.weights.values(), *([] if self.inside else self.names)]:
            # A weak edge may lie behind. A box, unlike a halo, leaves the text as
            # text in a vector file.
            text.set_bbox(
                {"boxstyle": "round,pad=0.05", "fc": "white", "lw": 0, "alpha": 0.9}
            )

    def _text(self, spot: complex, text: str) -> Any:
        style = {"ha": "center", "va": "center", "zorder": 4, "linespacing": 1.05}
        # Every text lies on a pale node or a white box, whatever the figure's style.
        style["color"] = "black"
        return self.ax.text(
            spot.real,
            spot.imag,
            text,
            clip_on=True,
            in_layout=False,
            **style,
            **LITERAL,
        )

    def needs_ground(self) -> bool:
        """Return whether any text must find a spot among the edges."""
        return bool(self.weights or (self.names and not self.inside))

    def margin(self, room: Box, spacing: float, renderer: Any) -> complex:
        """Return the room that names need on each side of the network."""
        if self.inside or not self.names:
            return 0j
        size = _type_size(_NAME_TYPE, spacing)
        halves = np.array([self._half(text, size, renderer) for text in self.names])
        across = min(halves.real.max(), _MOST_MARGIN * room.width)
        return complex(across, min(2 * halves.imag.max(), _MOST_MARGIN * room.height))

    def fit_inside(self, radii: Floats, renderer: Any) -> None:
        """Give the names one size of type, and a smaller one in a node too small."""
        if not self.inside:
            return
        widths = [self._half(text, _INSIDE_TYPE, renderer).real for text in self.names]
        corners = np.hypot(np.array(widths) / _INSIDE_TYPE, _LETTER_HEIGHT / 2)
        usual = min(_INSIDE_TYPE, _FILLED * np.median(radii) / (corners.max() + TINY))
        sizes = np.minimum(usual, _FILLED * radii / corners)
        for text, size in zip(self.names, sizes, strict=True):
            text.set_fontsize(max(size, 1))

    def place(
        self,
        ground: Ground,
        spacing: float,
        to_data: Callable[[Points], Floats],
        renderer: Any,
    ) -> None:
        """Put the names beside their nodes, then the weights beside their edges."""
        if self.names and not self.inside:
            names = self._place_names(ground, _type_size(_NAME_TYPE, spacing), renderer)
            ground.labels = list(names.boxes.values())
            for node, (spot, _) in names.boxes.items():
                self.names[node].set(position=to_data(np.array(spot)), size=names.size)
            # NaN lifts the pen between two leaders.
            ends = [[*ground.leader(k, *names.boxes[k]), np.nan] for k in names.far]
            self.leaders.set_data(*to_data(np.array(ends, complex).ravel()).T)
        full = _type_size(_WEIGHT_TYPE, spacing)
        for edge, text in self.weights.items():
            text.set_visible(True)
            for shrink in _WEIGHT_SHRINKS:
                half = self._half(text, shrink * full, renderer)
                spot, cost = ground.weight_spot(edge, half)
                if cost < BLOCKED:
                    ground.labels.append((spot, half))
                    text.set_position(to_data(np.array(spot)))
                    break
            else:
                text.set_visible(False)

    def _place_names(self, ground: Ground, full: float, renderer: Any) -> _Attempt:
        """Shrink the type until no name is blocked, and few are far from home."""
        # A node amid many others has the least choice, so it chooses first.
        order = np.argsort(np.abs(ground.centres - ground.centres.mean())).tolist()
        attempts = []
        for shrink in _SHRINKS:
            attempt = self._try_names(ground, order, max(full * shrink, 1), renderer)
            few = len(attempt.far) <= _FEW_LEADERS * len(order)
            if not attempt.blocked and (few or shrink < _SMALL):
                return attempt
            attempts.append(attempt)
            order = list(dict.fromkeys(attempt.blocked + attempt.far + order))
        return min(attempts, key=lambda attempt: len(attempt.blocked))

    def _try_names(
        self, ground: Ground, order: list[int], size: float, renderer: Any
    ) -> _Attempt:
        attempt = _Attempt(size, {}, [], [])
        ground.labels = []
        for node in order:
            half = self._half(self.names[node], size, renderer)
            spot, cost = ground.name_spot(node, half, size, far=False)
            if cost >= BLOCKED:
                far_spot, far_cost = ground.name_spot(node, half, size, far=True)
                if far_cost < BLOCKED:
                    spot = far_spot
                (attempt.far if far_cost < BLOCKED else attempt.blocked).append(node)
            attempt.boxes[node] = spot, half
            ground.labels.append((spot, half))
        return attempt

    def _half(self, text: Any, size: float, renderer: Any) -> complex:
        """Set a text's type, and return half its width and height in points."""
        text.set_fontsize(max(size, 1))
        pixels = text.get_window_extent(renderer).size
        return complex(*pixels) * POINTS_AN_INCH / self.ax.figure.dpi / 2


def _type_size(rule: tuple[float, float], spacing: float) -> float:
    return min(rule[0], rule[1] * spacing)
