"""Bending edges round the nodes that they would otherwise seem to end at."""

import numpy as np

from ..._utils.types import Floats, Ints
from ._geometry import TINY, Box, Points, as_xy, direction, resampled, segment_distance

# Only so many edges are bent, the strongest, so that a huge network draws quickly.
_MAX_ROUTED_EDGES = 2000
# The curves on offer, as heights of a half sine wave and of a whole one.
_ARCS, _WAVES = (
    grid.ravel()
    for grid in np.meshgrid(np.linspace(-1, 1, 25), np.linspace(-0.5, 0.5, 7))
)
# One arc is easier to follow than an S.
_BENDING_COSTS = _ARCS**2 + 10 * _WAVES**2
_TOUCHING_COST = 7.0
# The highest arc, as a share of the edge's length and in clearances.
_STEEPEST = 0.36
_HIGHEST = 3.0
_SHARES = np.linspace(0, 1, 25)
# On a circle, a short chord bows by this share of its length. With fewer nodes, the
# chords are far enough apart.
_BOW = 0.24
_LEAST_ON_CIRCLE = 10
_ROUNDNESS = 1e-3
# The white between an edge and a node that it passes, as shares of the node's radius.
_WANTED_GAP = 0.7
_LEAST_GAP = 0.25
# A detour's points are this share of a clearance apart.
_DETOUR_STEP = 0.35
_SMOOTHING_ROUNDS = 10
_SMOOTHING = np.array([1, 2, 2, 2, 1]) / 8


def route_edges(
    centres: Points, radii: Floats, pairs: Ints, widths: Floats, room: Box
) -> list[Points]:
    """Return each edge's path, straight where that is clear. The last matter most."""
    paths = list(centres[pairs])
    middle = _middle_of_circle(centres)
    for k in range(len(pairs))[-_MAX_ROUTED_EDGES:]:
        start, end = paths[k]
        distances = segment_distance(centres, start, end)
        distances[pairs[k]] = np.inf
        wanted = (1 + _WANTED_GAP) * radii + widths[k] / 2
        if middle is not None and _skips_nodes(centres, start, end):
            near = np.isfinite(distances)
            arc = _inward_arc(start, end, middle)
        elif (distances < wanted).any() and start != end:
            height = min(_STEEPEST * abs(end - start), _HIGHEST * wanted.max())
            near = distances < 1.5 * height + wanted
            arc = _best_arc(start, end, height, centres[near], wanted[near], room)
        else:
            continue
        least = (1 + _LEAST_GAP) * radii[near] + widths[k] / 2
        paths[k] = _detour(arc, centres[near], least)
    return paths


def _middle_of_circle(centres: Points) -> complex | None:
    """Return the middle of the circle that many nodes lie round, if there is one."""
    if len(centres) < _LEAST_ON_CIRCLE:
        return None
    offsets = centres - centres.mean()
    design = np.column_stack([2 * as_xy(offsets), np.ones(len(offsets))])
    x, y, _ = np.linalg.lstsq(design, np.abs(offsets) ** 2, rcond=None)[0]
    radii = np.abs(offsets - complex(x, y))
    is_round = np.ptp(radii) < _ROUNDNESS * radii.mean()
    surrounded = np.hypot(x, y) < radii.mean() / 2
    return centres.mean() + complex(x, y) if is_round and surrounded else None


def _skips_nodes(centres: Points, start: complex, end: complex) -> bool:
    """Return whether a chord has nodes on both of its sides."""
    sides = ((centres - start) / direction(np.array(end - start))).imag
    return start != end and sides.min() < -_ROUNDNESS and sides.max() > _ROUNDNESS


def _inward_arc(start: complex, end: complex, middle: complex) -> Points:
    """Bow a chord towards the middle, so that the short ones do not run together."""
    inward = (middle - (start + end) / 2) / abs(start - middle)
    bow = _BOW * abs(end - start) * inward * np.sin(np.pi * _SHARES)
    return start + (end - start) * _SHARES + bow


def _best_arc(
    start: complex,
    end: complex,
    height: float,
    nodes: Points,
    wanted: Floats,
    room: Box,
) -> Points:
    """Return the gentlest curve among those that keep furthest from the nodes."""
    length = abs(end - start)
    heading = (end - start) / length
    local = (nodes - start) / heading
    angles = np.pi * (local.real / length).clip(0, 1)
    beyond = local.real - angles * length / np.pi
    slopes = np.outer(_ARCS, np.cos(angles)) + np.outer(_WAVES, 2 * np.cos(2 * angles))
    slopes *= height * np.pi / length
    # Near a node, the curve is taken for its tangent.
    across = (height * _offsets(angles) - local.imag) ** 2 / (1 + slopes**2)
    touching = np.maximum(1 - np.sqrt(across + beyond**2) / wanted, 0)
    costs = _BENDING_COSTS + _TOUCHING_COST * (touching**2).sum(axis=1)
    curves = start + heading * (length * _SHARES + 1j * height * _CURVES)
    inside = (k for k in np.argsort(costs) if not room.excess(curves[k]).any())
    return curves[next(inside, costs.argmin())]


def _offsets(angles: Floats) -> Floats:
    return np.outer(_ARCS, np.sin(angles)) + np.outer(_WAVES, np.sin(2 * angles))


_CURVES = _offsets(np.pi * _SHARES)


def _detour(path: Points, nodes: Points, least: Floats) -> Points:
    """Lead a path round the nodes that it still touches, like a taut thread."""
    distances = segment_distance(nodes[:, None], path[:-1], path[1:]).min(axis=1)
    if (distances >= least).all():
        return path
    near = distances < 2 * least
    nodes, least = nodes[near], least[near]
    step = max(_DETOUR_STEP * least.min(), TINY)
    path = _step_aside(resampled(path, step), nodes, least)
    for _ in range(_SMOOTHING_ROUNDS):
        path = resampled(path, step)
        if len(path) > len(_SMOOTHING):
            path[2:-2] = np.convolve(path, _SMOOTHING, mode="valid")
        offsets = path[1:-1, None] - nodes
        depths = np.maximum(least - np.abs(offsets), 0)
        inside, node = depths.nonzero()
        path[1 + inside] += depths[inside, node] * direction(offsets[inside, node])
    return path


def _step_aside(path: Points, nodes: Points, least: Floats) -> Points:
    """Move the points within a node sideways, all to the side that is nearer."""
    heading = direction(path[-1] - path[0])
    for node, radius in zip(nodes, least, strict=True):
        local = (path[1:-1] - node) / heading
        (inside,) = np.nonzero(np.abs(local) < radius)
        if len(inside):
            along = local.real[inside]
            aside = np.copysign(np.sqrt(radius**2 - along**2), local.imag[inside].sum())
            path[1 + inside] = node + heading * (along + 1j * aside)
    return path
