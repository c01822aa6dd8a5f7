"""Networks and their legend, kept in order whatever size their axes take."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._style import axes
from ._edges import Edges
from ._geometry import Box, Points
from ._legend import Entry, Setting, build_legend, set_line_widths, settings
from ._nodes import Nodes
from ._panel import POINTS_AN_INCH, Panel, box_of
from ._rooms import GAP, Plan, natural_thickness, plan_legend, share_out

# In a new figure, networks side by side are this much smaller, and have titles.
_ROW_SHRINK = 0.68
_TITLE_POINTS = 24
_MARGIN_POINTS = 8
# Type is measured again after it shrinks, as its width is rounded to pixels.
_REFITS = 8


def natural_side(n_nodes: int, ax: Any, n_panels: int = 1) -> float:
    """Return a network's size in points, in the given axes or in a new figure."""
    if ax is not None:
        box = box_of(np.ravel(ax)[0])
        return min(box.width, box.height)
    inches = float(np.clip(4 + np.sqrt(n_nodes) / 1.8, 5, 10))
    return POINTS_AN_INCH * inches * (1 if n_panels == 1 else _ROW_SHRINK)


def draw(
    ax: Any,
    positions: Points,
    networks: Sequence[tuple[Nodes, Edges]],
    edge_labels: bool | None,
    title: str,
    blocks: list[list[Entry]],
) -> tuple[Any, Any]:
    """Draw networks on one layout with one legend, and return the figure and axes."""
    from ._hook import Hook

    n_panels = len(networks)
    ways = settings(title, blocks)
    side = natural_side(len(positions), None, n_panels)
    if n_panels == 1:
        size = np.array([side + natural_thickness(ways, side, below=False), side])
    else:
        strip = natural_thickness(ways, n_panels * side, below=True)
        size = np.array([n_panels * side, side + strip + _TITLE_POINTS])
    width, height = (size + _MARGIN_POINTS) / POINTS_AN_INCH
    figure, ax = axes(ax, (width, height), (1, n_panels))
    panels = [
        Panel(own, positions, nodes, edges, edge_labels)
        for own, (nodes, edges) in zip(np.ravel(ax), networks, strict=True)
    ]
    scene = Scene(panels, ways)
    for panel in panels:
        panel.ax.add_artist(Hook(scene))
    return figure, ax


class Scene:
    """Panels of one size, and a legend that lies within their axes."""

    def __init__(self, panels: list[Panel], ways: list[Setting]) -> None:
        self.panels = panels
        self.ways = ways
        self.legend: Any = None
        self._plan: Plan | None = None
        self._state: Any = None
        self._place_legend(None)

    def arrange(self, renderer: Any) -> None:
        """Fit everything to the axes, unless nothing has changed."""
        self.panels = [panel for panel in self.panels if panel.is_drawn()]
        if not self.panels or self._state == self._current_state(renderer):
            return
        rooms = self._place_legend(renderer)
        # The same node is at the same place, and of the same scale, in every panel.
        reach = max(panel.reach() for panel in self.panels)
        for panel, room in zip(self.panels, rooms, strict=True):
            panel.arrange(room, reach, renderer)
        if self._has_legend():
            set_line_widths(self.legend, self.panels[0].widest)
        self._state = self._current_state(renderer)

    def _current_state(self, renderer: Any) -> Any:
        boxes = np.array([box_of(panel.ax) for panel in self.panels])
        # A tight bounding box moves all the axes alike, which changes nothing.
        boxes -= np.tile(boxes[0, :2], 2)
        limits = [panel.limits() for panel in self.panels]
        dpi = self.panels[0].ax.figure.dpi
        return boxes.round(1).tolist(), limits, dpi, type(renderer), self._has_legend()

    def _has_legend(self) -> bool:
        """Return whether the legend is there: a user may remove, hide or replace it."""
        in_place = self.panels[-1].ax.get_legend() is self.legend
        return self.legend is not None and in_place and self.legend.get_visible()

    def _place_legend(self, renderer: Any) -> list[Box]:
        """Set the legend, and return the rooms that it leaves for the networks."""
        boxes = [box_of(panel.ax) for panel in self.panels]
        frame = self._frame(boxes)
        aspect = self.panels[0].aspect()
        if not self.ways or (self.legend is not None and not self._has_legend()):
            return share_out(frame, boxes, aspect, 0j, 0, below=True)[0]
        plan = plan_legend(self.ways, frame, boxes, aspect)
        for _ in range(_REFITS):
            size = self._set_legend(plan, renderer)
            excess = max(size.real / frame.width, size.imag / frame.height)
            if excess <= 1:
                break
            plan = plan._replace(size=plan.size / max(excess, 1.03))
        rooms, corner = share_out(
            frame, boxes, aspect, size, GAP * plan.size, plan.below
        )
        own = boxes[-1]
        across = (corner.real - own.left) / own.width
        self.legend.set_bbox_to_anchor(
            (across, (corner.imag - own.bottom) / own.height)
        )
        return rooms

    def _set_legend(self, plan: Plan, renderer: Any) -> complex:
        """Follow a plan, and return the legend's true size in points."""
        ax = self.panels[-1].ax
        if plan != self._plan:
            if self.legend is not None:
                self.legend.set_visible(False)
            self.legend = build_legend(ax, plan.setting, plan.size)
            self._plan = plan
        pixels = self.legend.get_window_extent(renderer).size
        return complex(*pixels) * POINTS_AN_INCH / ax.figure.dpi

    def _frame(self, boxes: list[Box]) -> Box:
        """Return the box round all the axes or, if others lie in it, the last axes."""
        from matplotlib.transforms import Bbox

        own = [panel.ax for panel in self.panels]
        union = Bbox.union([ax.bbox for ax in own])
        others = [ax for ax in own[0].figure.figure.axes if ax not in own]
        if any(union.padded(-1).overlaps(ax.bbox) for ax in others):
            return boxes[-1]
        corners = np.array(boxes)
        return Box(*corners[:, :2].min(axis=0), *corners[:, 2:].max(axis=0))
