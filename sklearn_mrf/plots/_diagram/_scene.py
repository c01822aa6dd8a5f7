"""Networks and their legend, kept in order whatever size their axes take."""

from typing import Any

import numpy as np

from ._geometry import Box
from ._legend import Contents, build_legend, join, set_line_widths
from ._panel import Panel, box_of
from ._rooms import GAP, Plan, plan_legend, share_out
from ._writing import POINTS_AN_INCH

# Type is measured again after it shrinks, as its width is rounded to pixels.
_REFITS = 8
_LEAST_REFIT = 1.03


class Scene:
    """Panels of one size, and a legend that lies within their axes.

    Scenes of one figure that share a layout, in axes of one size, are twins. They are
    drawn at one scale, and become one scene if their legends would repeat each other.
    """

    def __init__(self, panels: list[Panel], contents: Contents) -> None:
        self.panels = panels
        self.contents = contents
        self.legend: Any = None
        self._plan: Plan | None = None
        self._state: Any = None
        self._rooms_state: Any = None
        self._corner = 0j
        plan = self._plan_for(contents) if contents.settings else None
        self._rooms = self._place_legend(plan, None)
        self._move_legend(0)

    def arrange(self, renderer: Any) -> None:
        """Fit everything to the axes, unless nothing has changed."""
        self.panels = [panel for panel in self.panels if panel.is_drawn()]
        if not self.panels:
            return
        self._join_twins()
        twins = self._twins()
        own = self._make_room(twins, renderer)
        rooms = [twin._make_room(twins, renderer)[0] for twin in twins]
        width = min(room.width for room in rooms)
        height = min(room.height for room in rooms)
        if self._state == (self._rooms_state, self._limits()):
            return
        reach = max(panel.reach() for twin in twins for panel in twin.panels)
        for panel, room in zip(self.panels, own, strict=True):
            left = room.centre.real - width / 2
            room = Box(left, room.top - height, left + width, room.top)
            panel.arrange(room, reach, renderer)
        self._move_legend(own[0].height - height)
        if self._has_legend():
            set_line_widths(self.legend, self.panels[0].widest)
        self._state = self._rooms_state, self._limits()

    def _limits(self) -> list[tuple[float, ...]]:
        return [panel.limits() for panel in self.panels]

    def _boxes(self) -> list[Box]:
        return [box_of(panel.ax) for panel in self.panels]

    def _hooks(self) -> list[Any]:
        from ._hook import Hook

        axes = self.panels[0].ax.figure.axes
        return [a for ax in axes for a in ax.artists if isinstance(a, Hook)]

    def _join_twins(self) -> None:
        """Take over the twins whose legend repeats this one, and set one for all."""
        alike = [
            twin
            for twin in self._twins()
            if twin._has_legend() and twin.contents.can_join(self.contents)
        ]
        panels = [panel for twin in alike for panel in twin.panels]
        if len(alike) < 2 or self not in alike or _frame_round(panels) is None:
            return
        names = [
            twin.panels[0].ax.get_title() or f"Panel {k + 1}"
            for k, twin in enumerate(alike)
        ]
        self.contents = join([twin.contents for twin in alike], names)
        for hook in self._hooks():
            if hook.scene in alike:
                hook.scene = self
        for twin in alike:
            # Its axes may already have listed it among what they will draw.
            twin.legend.set_visible(False)
            twin.legend.remove()
        self.panels = panels
        self._plan = None
        self._rooms = self._place_legend(self._plan_for(self.contents), None)

    def _twins(self) -> list["Scene"]:
        """Return this scene and its twins, in the order of their axes."""
        scenes = dict.fromkeys(hook.scene for hook in self._hooks())
        twins = [s for s in scenes if s.panels and s.panels[0].is_like(self.panels[0])]
        return twins if self in twins else [self]

    def _make_room(self, twins: list["Scene"], renderer: Any) -> list[Box]:
        """Return the rooms beside the legend, which is set again only if need be."""
        state = (
            np.round(self._boxes(), 2).tolist(),
            self.panels[0].ax.figure.dpi,
            type(renderer),
            [twin._has_legend() for twin in twins],
        )
        if state != self._rooms_state:
            self._rooms = self._place_legend(self._plan_among(twins), renderer)
            self._rooms_state = state
        return self._rooms

    def _has_legend(self) -> bool:
        """Return whether the legend is there: a user may remove, hide or replace it."""
        in_place = self.panels[-1].ax.get_legend() is self.legend
        return self.legend is not None and in_place and self.legend.get_visible()

    def _plan_among(self, twins: list["Scene"]) -> Plan | None:
        """Return the legend's plan, on the side and in the type of the twins'."""
        if not self._has_legend():
            return None
        plans = [twin._plan_for(twin.contents) for twin in twins if twin._has_legend()]
        tightest = min(plans, key=lambda plan: plan.size)
        plan = self._plan_for(self.contents, tightest.below)
        return plan._replace(size=min(plan.size, tightest.size))

    def _plan_for(self, contents: Contents, side: bool | None = None) -> Plan:
        space = self._frame(), self._boxes(), self.panels[0].aspect()
        return plan_legend(contents.settings, *space, side)

    def _place_legend(self, plan: Plan | None, renderer: Any) -> list[Box]:
        """Set the legend, and return the rooms that it leaves for the networks."""
        frame = self._frame()
        space = frame, self._boxes(), self.panels[0].aspect()
        if plan is None:
            return share_out(*space, 0j, 0, below=True)[0]
        for _ in range(_REFITS):
            size = self._set_legend(plan, renderer)
            excess = max(size.real / frame.width, size.imag / frame.height)
            if excess <= 1:
                break
            plan = plan._replace(size=plan.size / max(excess, _LEAST_REFIT))
        rooms, self._corner = share_out(*space, size, GAP * plan.size, plan.below)
        return rooms

    def _move_legend(self, rise: float) -> None:
        """Put the legend in its corner. Below a network that has shrunk, it rises."""
        if self._plan is None or not self._has_legend():
            return
        own = self._boxes()[-1]
        across = self._corner.real - own.left
        up = self._corner.imag - own.bottom + rise * self._plan.below
        self.legend.set_bbox_to_anchor((across / own.width, up / own.height))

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

    def _frame(self) -> Box:
        """Return the box round all the axes or, if others lie in it, the last axes."""
        return _frame_round(self.panels) or box_of(self.panels[-1].ax)


def _frame_round(panels: list[Panel]) -> Box | None:
    """Return the box round the panels' axes, or None if other axes lie in it."""
    from matplotlib.transforms import Bbox

    own = [panel.ax for panel in panels]
    union = Bbox.union([ax.bbox for ax in own])
    others = [ax for ax in own[0].figure.figure.axes if ax not in own]
    if any(union.padded(-1).overlaps(ax.bbox) for ax in others):
        return None
    return Box(*union.extents * POINTS_AN_INCH / own[0].figure.dpi)
