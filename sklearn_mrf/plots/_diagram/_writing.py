"""The texts on a network, in the largest type at which they cover nothing."""

from collections.abc import Callable
from typing import Any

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
_WEIGHT_SHRINKS = (1, 0.85, 0.72)
# A name may fill this share of its node's diameter. Its letters are this high.
_FILLED = 0.88
_LETTER_HEIGHT = 0.75
# The names round the edge of the network get this share of the room on each side.
_MOST_MARGIN = 0.08
# Weights are written in their edge's colour, this much darker.
_INK = 0.7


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
            size = self._place_names(ground, _type_size(_NAME_TYPE, spacing), renderer)
            spots = to_data(np.array([spot for spot, _ in ground.labels]))
            for text, spot in zip(self.names, spots, strict=True):
                text.set(position=spot, fontsize=size)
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

    def _place_names(self, ground: Ground, full: float, renderer: Any) -> float:
        """Leave the names' spots in ``ground.labels``, and return their type's size."""
        # A node amid many others has the least choice, so it chooses first.
        order = list(np.argsort(np.abs(ground.centres - ground.centres.mean())))
        tries = []
        for size in np.maximum(full * _SHRINKS, 1):
            ground.labels = []
            blocked = []
            for node in order:
                half = self._half(self.names[node], size, renderer)
                spot, cost = ground.name_spot(node, half, size)
                ground.labels.append((spot, half))
                blocked.append(cost // BLOCKED)
            labels = [ground.labels[k] for k in np.argsort(order)]
            tries.append((sum(blocked), -size, labels))
            if not any(blocked):
                break
            order = [order[k] for k in np.argsort(np.negative(blocked), kind="stable")]
        _, size, ground.labels = min(tries, key=lambda attempt: attempt[:2])
        return -size

    def _half(self, text: Any, size: float, renderer: Any) -> complex:
        """Set a text's type, and return half its width and height in points."""
        text.set_fontsize(max(size, 1))
        pixels = text.get_window_extent(renderer).size
        return complex(*pixels) * POINTS_AN_INCH / self.ax.figure.dpi / 2


def _type_size(rule: tuple[float, float], spacing: float) -> float:
    return min(rule[0], rule[1] * spacing)
