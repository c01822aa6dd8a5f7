"""One network's artists, and their sizes and places in a given room."""

from typing import Any

import numpy as np

from ..._utils.types import Floats
from ._edges import Edges
from ._geometry import TINY, Box, Points, as_points, as_xy, nearest_distances
from ._labels import Ground
from ._nodes import OUTLINE, RING, RING_TRACK, Nodes
from ._routes import route_edges
from ._writing import POINTS_AN_INCH, Writing

# A node's radius: in points at most, and as a share of the side over sqrt(n_nodes).
_RADIUS_WITH_NAME = (14.5, 0.2)
_RADIUS_OF_DOT = (8.0, 0.13)
# Nodes take this share of the distance between them at most, so that edges can pass.
_MOST_OF_DISTANCE = 0.66
_MOST_WITH_RINGS = 0.72
# In a layout with nodes on each other, the rest shrink only to this share.
_LEAST_SHRINK = 0.55
# A ring's outer radius, against 1 for its node.
_RING = 1.27
_ARC = np.linspace(0, 1, 49)
# The widest edge: in points at most, and as a share of the side over sqrt(n_nodes).
_WIDEST = (6.0, 0.085)
_MARGIN = 1.5
_MOST_ASPECT = 4.0
_SAME_SIZE = 0.02


def box_of(ax: Any) -> Box:
    """Return the axes' box in points."""
    return Box(*ax.bbox.extents * POINTS_AN_INCH / ax.figure.dpi)


class Panel:
    """Draws a network in the coordinates of its layout."""

    def __init__(
        self,
        ax: Any,
        positions: Points,
        nodes: Nodes,
        edges: Edges,
        edge_labels: bool | None,
    ) -> None:
        from matplotlib.collections import LineCollection

        self.ax = ax
        self.positions = positions
        self.nodes = nodes
        self.edges = edges
        #: The width of an edge of the top size, in points.
        self.widest = _WIDEST[0]
        self._ringed = ~np.isnan(nodes.rings)
        self._outer = nodes.sizes * np.where(self._ringed, _RING, 1)
        # What the axes already hold, such as a map, stays in view and the same way up.
        held = ax.dataLim.get_points() if ax.has_data() else np.empty((0, 2))
        held = as_points(held[np.isfinite(held).all(axis=1)])
        self._extent = Box.around(np.append(positions, held))
        self._signs = np.where([ax.xaxis_inverted(), ax.yaxis_inverted()], -1, 1)
        ax.set_axis_off()
        self._fit(box_of(ax), 0j)

        self.lines: Any = LineCollection(
            list(as_xy(positions[edges.pairs])),
            colors=edges.colours(),
            linewidths=self.widest * edges.widths(),
            linestyles=edges.dashes() or "solid",
        )
        ax.add_collection(self.lines, autolim=False)
        self.dots = ax.scatter(
            *as_xy(positions).T, c=nodes.fills(), edgecolors=OUTLINE, zorder=3
        )
        self.rings: Any = LineCollection([], capstyle="butt", zorder=2.5)
        if self._ringed.any():
            self.rings.set_color(
                np.repeat([RING_TRACK, RING], self._ringed.sum()).tolist()
            )
            ax.add_collection(self.rings, autolim=False)
        self.writing = Writing(ax, positions, nodes.names, edges, edge_labels)
        # New artists ask for new limits, which a sharing axes would set later.
        self._fit(box_of(ax), 0j)

    def is_drawn(self) -> bool:
        """Return whether the network is still in its figure."""
        return self.dots.axes is not None and self.ax.figure is not None

    def is_like(self, other: "Panel") -> bool:
        """Return whether another panel has the same layout, in axes of this size."""
        sizes = self.ax.bbox.size, other.ax.bbox.size
        same_layout = np.array_equal(self.positions, other.positions)
        return same_layout and np.allclose(*sizes, rtol=_SAME_SIZE)

    def limits(self) -> tuple[float, ...]:
        """Return the axes' limits."""
        return (*self.ax.get_xlim(), *self.ax.get_ylim())

    def aspect(self) -> float:
        """Return the layout's width over its height, within bounds."""
        ratio = (self._extent.width + TINY) / (self._extent.height + TINY)
        return float(np.clip(ratio, 1 / _MOST_ASPECT, _MOST_ASPECT))

    def reach(self) -> float:
        """Return the largest node's outer radius, against 1 for a plain node."""
        return float(self._outer.max())

    def arrange(self, room: Box, reach: float, renderer: Any) -> None:
        """Size the nodes, route the edges and place the texts, all in points."""
        side = min(room.width / self.aspect(), room.height) * np.sqrt(self.aspect())
        spacing = side / np.sqrt(len(self.positions))
        most, share = _RADIUS_WITH_NAME if self.nodes.names.inside else _RADIUS_OF_DOT
        radius = min(most, share * spacing / np.sqrt(max(reach, 1)))
        self.widest = min(_WIDEST[0], _WIDEST[1] * spacing)
        # Limits that a user has set, or zoomed to, are kept.
        if self.limits() == self._limits:
            margin = self.writing.margin(room, spacing, renderer)
            self._fit(room, margin + (1 + 1j) * (reach * radius + _MARGIN))
        else:
            room = box_of(self.ax)
        centres = self._to_points(self.positions)
        radii = self._fitting_radii(radius, reach, nearest_distances(centres))
        inner = radii * self.nodes.sizes
        outer = radii * self._outer

        widths = self.widest * self.edges.widths()
        paths = route_edges(centres, outer, self.edges.pairs, widths, room)
        self.lines.set_segments(self._to_segments(paths))
        self.lines.set_linewidth(widths if len(widths) else 1)
        self.dots.set_sizes((2 * inner) ** 2)
        self.dots.set_linewidth(min(0.9, radii.max() / 10))
        self._arrange_rings(centres, inner, outer)
        self.writing.fit_inside(inner, renderer)
        if self.writing.needs_ground():
            ground = Ground(room, centres, outer, paths, widths, self.edges.strengths())
            self.writing.place(ground, spacing, self._to_data, renderer)

    def _fitting_radii(self, radius: float, reach: float, nearest: Floats) -> Floats:
        """Shrink the nodes alike until edges can pass, but not all for a close pair."""
        fitting = min(_MOST_OF_DISTANCE, _MOST_WITH_RINGS / reach) * nearest / 2
        fitting = np.minimum(fitting, radius)
        usual = max(fitting.min(), _LEAST_SHRINK * np.median(fitting))
        usual = usual or _LEAST_SHRINK * radius
        if np.ptp(self.nodes.sizes) > 0:
            return np.full(len(nearest), usual)
        return fitting.clip(_LEAST_SHRINK * usual, usual)

    def _arrange_rings(self, centres: Points, inner: Floats, outer: Floats) -> None:
        """Fill each ring clockwise from the top, over a pale track."""
        if not self._ringed.any():
            return
        shares = self.nodes.rings[self._ringed]
        turns = np.outer(np.append(np.ones_like(shares), shares), _ARC)
        centres, inner, outer = (
            np.tile(x[self._ringed], 2) for x in (centres, inner, outer)
        )
        arcs = 1j * np.exp(-2j * np.pi * turns) * (inner + outer)[:, None] / 2
        self.rings.set_segments(self._to_segments(list(centres[:, None] + arcs)))
        self.rings.set_linewidth(outer - inner)

    def _fit(self, room: Box, margin: complex) -> None:
        """Set the limits that centre the layout in a room, without stretching it."""
        whole = np.array([room.width, room.height])
        free = np.maximum(whole - 2 * as_xy(np.array(margin)), whole / 4)
        span = np.array([self._extent.width, self._extent.height])
        units_a_point = (span / free).max() or 1 / free.min()
        corners = np.reshape(box_of(self.ax), (2, 2)) - as_xy(np.array(room.centre))
        limits = (
            as_xy(np.array(self._extent.centre)) + self._signs * units_a_point * corners
        )
        # Axes that share their limits each still need their own.
        self.ax.set_xlim(*limits[:, 0], emit=False)
        self.ax.set_ylim(*limits[:, 1], emit=False)
        self._limits = self.limits()

    def _to_points(self, data: Points) -> Points:
        pixels = self.ax.transData.transform(as_xy(data))
        return as_points(pixels) * POINTS_AN_INCH / self.ax.figure.dpi

    def _to_data(self, points: Points) -> Floats:
        pixels = as_xy(points) * self.ax.figure.dpi / POINTS_AN_INCH
        return self.ax.transData.inverted().transform(pixels)

    def _to_segments(self, paths: list[Points]) -> list[Floats]:
        if not paths:
            return []
        ends = np.cumsum([len(path) for path in paths])
        return np.split(self._to_data(np.concatenate(paths)), ends[:-1])
