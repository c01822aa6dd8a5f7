"""Measure a drawn network in pixels, from matplotlib's own artists."""

from itertools import combinations

import numpy as np
from matplotlib.transforms import Bbox
from scipy.spatial.distance import cdist


def discs(ax):
    """Return the nodes' centres and radii, their rings included."""
    dots = ax.collections[1]
    centres = ax.transData.transform(dots.get_offsets())
    radii = np.sqrt(dots.get_sizes()) / 2
    if len(ax.collections) > 2:
        radii = radii + ax.collections[2].get_linewidths()[: len(radii)]
    return centres, radii * ax.figure.dpi / 72


def strokes(ax):
    """Return each edge as close points, with half its width."""
    lines = ax.collections[0]
    found = []
    for path, width in zip(lines.get_segments(), lines.get_linewidths(), strict=False):
        path = ax.transData.transform(path)
        shares = np.linspace(0, 1, 2 + 300 // len(path))[:, None, None]
        points = (path[:-1] + shares * np.diff(path, axis=0)).swapaxes(0, 1)
        found.append((points.reshape(-1, 2), width * ax.figure.dpi / 144))
    return found


def distance(box, points):
    return np.hypot(*np.maximum(np.maximum(box.min - points, points - box.max), 0).T)


def faults(ax, weights=()):
    """List what touches. ``weights`` are those of the edges, if labels stand free."""
    centres, radii = discs(ax)
    edges = strokes(ax)
    found = []
    if (cdist(centres, centres) < radii + radii[:, None]).sum() > len(radii):
        found.append("nodes overlap")
    for points, half in edges:
        apart = cdist(centres, points)
        passed = apart[:, [0, -1]].min(axis=1) > 1e-3
        if (apart.min(axis=1) < radii + half)[passed].any():
            found.append("an edge touches a node")
    sizes = np.sort(np.abs(weights))
    strong = [edges[k] for k in np.flatnonzero(sizes >= 0.4 * sizes.max(initial=0))]
    boxes = [text.get_window_extent() for text in ax.texts if text.get_visible()]
    for box in boxes:
        if cdist(centres, [box.get_points().mean(axis=0)]).min() < radii.min() / 2:
            continue
        if (distance(box, centres) < radii).any():
            found.append("a label covers a node")
        if any(distance(box, points).min() < half for points, half in strong):
            found.append("a label covers a strong edge")
    if any(a.overlaps(b) for a, b in combinations(boxes, 2)):
        found.append("labels overlap")
    if not contains(ax.bbox, ink(ax)):
        found.append("the network is clipped")
    return found


def ink(ax):
    """Return the box round the nodes, the edges and the labels."""
    centres, radii = discs(ax)
    parts = [centres - radii[:, None], centres + radii[:, None]]
    parts += [points for points, _ in strokes(ax)]
    parts += [t.get_window_extent().get_points() for t in ax.texts if t.get_visible()]
    points = np.vstack(parts)
    return Bbox([points.min(axis=0), points.max(axis=0)])


def contains(outer, inner):
    return (inner.min > outer.min - 1).all() and (inner.max < outer.max + 1).all()


def legend_faults(figure):
    """List the legends that collide, cover a network or leave the figure."""
    legends = [ax.get_legend() for ax in figure.axes if ax.get_legend()]
    boxes = [legend.get_window_extent() for legend in legends]
    inks = [ink(ax) for ax in figure.axes if ax.collections]
    found = []
    if any(a.padded(-0.5).overlaps(b) for a, b in combinations(boxes, 2)):
        found.append("legends collide")
    if any(box.overlaps(network) for box in boxes for network in inks):
        found.append("a legend covers a network")
    if not all(contains(figure.bbox, box) for box in boxes):
        found.append("a legend is clipped")
    return found
