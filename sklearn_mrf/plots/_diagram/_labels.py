"""Finding free spots for the names beside nodes and the weights beside edges."""

import numpy as np
from scipy.spatial import KDTree

from ..._utils.types import Floats
from ._geometry import Box, Points, as_xy, box_distance, direction, resampled

#: An edge of at least this share of the largest drawn is strong: no label covers it.
STRONG = 0.4
#: The cost of a spot that covers a node, a label or a strong edge, or leaves the room.
BLOCKED = 1e4
# In points: the spacing of the dots that stand for an edge, and a label's margin.
_DOT_STEP = 1.5
_PAD = 1.0
# Zoomed far in, the dots are further apart.
_MAX_DOTS = 400_000
# A label is easily taken for that of another edge or node within this many of its
# heights.
_DOUBT = 1.0
_DOUBT_COST = 4.0
_COMPASS = np.exp(2j * np.pi * np.arange(24) / 24)
# A name's distances from its node, in heights of a line. Each step out has this cost.
_NEAR_STEPS = np.array([0, 0.4, 0.8])[:, None]
_FAR_STEPS = np.array([1.4, 2, 3, 4, 5.5, 7])[:, None]
_STEP_COST = 6.0
# Where along its edge a weight may be written.
_PLACES = np.linspace(0.14, 0.86, 19)
# An edge is short if it is under this many halves of its weight's width.
_SHORT_EDGE = 5


class Ground:
    """What is already drawn in a room, in points."""

    def __init__(
        self,
        room: Box,
        centres: Points,
        radii: Floats,
        paths: list[Points],
        widths: Floats,
        strengths: Floats,
    ) -> None:
        self.room = room
        self.centres = centres
        self.radii = radii
        self.paths = paths
        self.widths = widths
        self.strengths = strengths
        #: The centre and half size of each label so far.
        self.labels: list[tuple[complex, complex]] = []
        length = sum(abs(path[-1] - path[0]) for path in paths)
        step = max(_DOT_STEP, length / _MAX_DOTS)
        dots = [resampled(path, step) for path in paths]
        self._dots = np.concatenate([np.empty(0, complex), *dots])
        self._edge_of_dot = np.repeat(np.arange(len(dots)), [len(d) for d in dots])
        self._tree = KDTree(as_xy(self._dots))

    def name_spot(
        self, node: int, half: complex, line: float, *, far: bool
    ) -> tuple[complex, float]:
        """Return the best centre for a node's name, and its cost."""
        centre = self.centres[node]
        steps = _FAR_STEPS if far else _NEAR_STEPS
        gaps = self.radii[node] + 2 * _PAD + line * steps
        spots = (centre + _beside(_COMPASS, half, gaps)).ravel()
        # Names read best on the outside, and squarely above, below or beside a node.
        outward = (_COMPASS / direction(centre - self.room.centre)).real
        taste = _STEP_COST * steps + (1 - outward) + (1 - _COMPASS**4).real / 2
        others = np.arange(len(self.centres)) != node
        apart = box_distance(spots[:, None] - self.centres[others], half)
        doubt = np.maximum(1 - (apart - self.radii[others]) / (2 * _DOUBT * line), 0)
        costs = taste.ravel() + 7 * _DOUBT_COST * doubt.sum(axis=1)
        return self._best(spots, half, costs)

    def leader(self, node: int, spot: complex, half: complex) -> list[complex]:
        """Return a line from a node's rim to the nearest point of its distant name."""
        offset = self.centres[node] - spot
        across = np.clip(offset.real, -half.real, half.real)
        end = spot + complex(across, np.clip(offset.imag, -half.imag, half.imag))
        heading = direction(end - self.centres[node])
        return [self.centres[node] + self.radii[node] * heading, end]

    def weight_spot(self, edge: int, half: complex) -> tuple[complex, float]:
        """Return the best centre for an edge's weight, and its cost."""
        path = self.paths[edge]
        along = np.linspace(0, 1, len(path))
        points = np.interp(_PLACES, along, path)
        normals = 1j * direction(np.interp(_PLACES + 0.01, along, path) - points)
        normals = np.array([normals, -normals])
        reach = np.abs(normals.real) * half.real + np.abs(normals.imag) * half.imag
        spots = points + normals * (reach + self.widths[edge] / 2 + 1.2 * _PAD)
        # On its edge, a weight cannot be taken for another's. Only a strong edge, or
        # a short one, must stay whole.
        spots = np.vstack([points, spots])
        short = abs(path[-1] - path[0]) < _SHORT_EDGE * half.real
        on_edge = BLOCKED if short or self.strengths[edge] >= STRONG else 0
        costs = np.array([on_edge, _DOUBT_COST, _DOUBT_COST])[:, None]
        costs = costs + 3 * _DOUBT_COST * np.abs(_PLACES - 0.5)
        return self._best(spots.ravel(), half, costs.ravel(), own_edge=edge)

    def _best(
        self, spots: Points, half: complex, costs: Floats, own_edge: int | None = None
    ) -> tuple[complex, float]:
        to_nodes = box_distance(spots[:, None] - self.centres, half)
        clashes = (to_nodes < self.radii + _PAD).sum(axis=1)
        clashes += self.room.excess(spots, half) > 0
        if self.labels:
            centres, halves = np.array(self.labels).T
            apart = box_distance(spots[:, None] - centres, half + halves)
            # Two texts on each other are the worst, as neither can be read.
            clashes += 3 * (apart < 2 * _PAD).sum(axis=1)
        costs = costs + BLOCKED * clashes + self._edge_costs(spots, half, own_edge)
        return spots[costs.argmin()], costs.min()

    def _edge_costs(self, spots: Points, half: complex, own_edge: int | None) -> Floats:
        middle = spots.mean()
        doubt = 2 * _DOUBT * half.imag
        reach = (
            np.abs(spots - middle).max()
            + abs(half)
            + doubt
            + self.widths.max(initial=0)
        )
        near = self._tree.query_ball_point([middle.real, middle.imag], reach)
        near = np.array(near, dtype=np.int64)
        edges = self._edge_of_dot[near]
        strengths = self.strengths[edges]
        apart = box_distance(spots[:, None] - self._dots[near], half)
        apart -= self.widths[edges] / 2
        covered = apart < _PAD
        costs = covered @ ((0.2 + 3 * strengths) * (edges != own_edge))
        costs += BLOCKED * covered[:, strengths >= STRONG].any(axis=1)
        if own_edge is not None:
            nearest = apart[:, edges != own_edge].min(axis=1, initial=doubt)
            costs += 2 * _DOUBT_COST * (1 - nearest / doubt)
        return costs


def _beside(headings: Points, half: complex, gaps: Floats) -> Points:
    """Return the centres of boxes ``gaps`` from the origin, at each heading."""
    # The box slides round the origin, and meets it with a side or a corner.
    across = (1.6 * headings.real).clip(-1, 1) * half.real
    up = (1.6 * headings.imag).clip(-1, 1) * half.imag
    spots = across + 1j * up + gaps * headings
    return spots + headings * (gaps - box_distance(spots, half))
