"""Starting a diagram, in the given axes or in a new figure of a fitting size."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._style import axes
from ._edges import Edges
from ._geometry import Points
from ._legend import Contents, Entry
from ._nodes import Nodes
from ._panel import Panel, box_of
from ._rooms import natural_thickness
from ._scene import Scene
from ._writing import POINTS_AN_INCH

# In a new figure, networks side by side are this much smaller, and have titles.
_ROW_SHRINK = 0.72
_TITLE_POINTS = 24
_MARGIN_POINTS = 8
# The space between them, as a share of the figure.
_BETWEEN_PANELS = 0.07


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
    contents = Contents(title, blocks)
    size = _figure_inches(len(positions), n_panels, contents)
    is_new = ax is None
    figure, ax = axes(ax, size, (1, n_panels))
    if is_new:
        figure.get_layout_engine().set(wspace=_BETWEEN_PANELS)
    panels = [
        Panel(own, positions, nodes, edges, edge_labels)
        for own, (nodes, edges) in zip(np.ravel(ax), networks, strict=True)
    ]
    scene = Scene(panels, contents)
    for panel in panels:
        panel.ax.add_artist(Hook(scene))
    return figure, ax


def _figure_inches(
    n_nodes: int, n_panels: int, contents: Contents
) -> tuple[float, float]:
    """Make room for the legend beside one network, or below several."""
    side = natural_side(n_nodes, None, n_panels)
    width, height = n_panels * side, side
    if n_panels == 1:
        width += natural_thickness(contents.settings, height, below=False)
    else:
        height += natural_thickness(contents.settings, width, below=True)
        height += _TITLE_POINTS
        width *= 1 + _BETWEEN_PANELS
    width, height = (np.array([width, height]) + _MARGIN_POINTS) / POINTS_AN_INCH
    return width, height
