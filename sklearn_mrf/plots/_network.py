"""The network diagram."""

import textwrap
from collections.abc import Hashable, Mapping, Sequence
from itertools import cycle
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.types import Floats
from ..estimators import weighted_graph
from ._layout import spring_layout
from ._style import COLOURS, LITERAL, NEGATIVE, POSITIVE, add_legend, axes

# Beyond these, the labels hide the network.
_MAX_LABELLED_NODES = 100
_MAX_LABELLED_EDGES = 25
# A longer name does not fit in its node. It hangs below, wrapped to short lines.
_MAX_INSIDE_LETTERS = 4
_CAPTION_LETTERS = 16
# Where along its edge a weight may be written, the best place first.
_LABEL_PLACES = np.array([0.5, 0.42, 0.58, 0.34, 0.66])[:, None]
# A label this far from all others, as a share of the layout's size, is clear of them.
_CLEARANCE = 0.08
_LABEL_BOX = {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none", "alpha": 0.9}
_DASHED = (0, (3, 1.2))
_NODE_FILL = "#F2F2F2"
_NODE_OUTLINE = "#333333"
# The palette's first two colours mean an edge's sign, so groups take them last.
_GROUP_COLOURS = COLOURS[2:] + COLOURS[:2]


class NetworkDisplay:
    """A signed, weighted network.

    Positive edges are blue and solid, and negative ones orange and dashed. Width and
    opacity follow a weight's size.

    Parameters
    ----------
    edges : array of int, shape (n_edges, 2)
        Pairs of positions in ``labels``.
    weights : array of shape (n_edges,)
        Their signed weights.
    labels : sequence
        One label a node.
    meaning : str, default="Weight"
        The legend's title.

    Attributes
    ----------
    layout_ : dict
        ``{label: (x, y)}``. Pass it as ``layout`` to draw another network alike.
    figure_, ax_
        The figure and its axes.

    Examples
    --------
    >>> from sklearn_mrf import datasets, plots
    >>> model = datasets.make_grid_model(3, 3, random_state=0)
    >>> len(plots.NetworkDisplay.from_estimator(model).layout_)
    9
    """

    def __init__(
        self,
        edges: ArrayLike,
        weights: ArrayLike,
        labels: Sequence[Hashable],
        *,
        meaning: str = "Weight",
    ) -> None:
        self.edges = np.asarray(edges, dtype=np.int64).reshape(-1, 2)
        self.weights = np.asarray(weights, dtype=np.float64)
        self.labels = list(labels)
        self.meaning = meaning

    @classmethod
    def from_estimator(cls, estimator: Any, **options: Any) -> Self:
        """Draw a fitted estimator's, or a model's, network.

        Parameters
        ----------
        estimator : fitted estimator, pipeline or search, or model
            Gaussian ones show partial correlations.
        **options
            For :meth:`plot`.

        Returns
        -------
        NetworkDisplay
        """
        labels, edges, weights, meaning = weighted_graph(estimator)
        return cls(edges, weights, labels, meaning=meaning).plot(**options)

    def plot(
        self,
        ax: Any = None,
        *,
        layout: Mapping[Any, ArrayLike] | ArrayLike | None = None,
        groups: Mapping[Any, Hashable] | Sequence[Hashable] | None = None,
        edge_labels: bool | None = None,
        max_weight: float | None = None,
        legend: bool = True,
        random_state: int = 0,
    ) -> Self:
        """Draw the network.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw. By default, in a new figure.
        layout : dict, DataFrame or array of shape (n_nodes, 2), optional
            The nodes' positions, such as another display's ``layout_``.
        groups : dict or sequence, optional
            Each node's group, which sets its colour.
        edge_labels : bool, optional
            Write each weight on its edge. By default, for up to 25 edges.
        max_weight : float, optional
            The size drawn at full width. Share it to compare networks.
        legend : bool, default=True
            Add a key to the edges and the groups.
        random_state : int, default=0
            Seeds the default layout.

        Returns
        -------
        self
        """
        n_nodes = len(self.labels)
        if layout is None:
            positions = spring_layout(n_nodes, self.edges, self.weights, random_state)
        else:
            positions = np.array(self._by_node(layout, "layout"), dtype=np.float64)
        points = map(tuple, positions.tolist())
        self.layout_ = dict(zip(self.labels, points, strict=True))
        if edge_labels is None:
            edge_labels = len(self.edges) <= _MAX_LABELLED_EDGES
        node_groups = [] if groups is None else self._by_node(groups, "groups")
        fills = _group_fills(node_groups)
        top = max_weight or np.abs(self.weights).max(initial=0) or 1.0

        # In inches: a square that grows with the network, and the key beside it.
        side = float(np.clip(4 + np.sqrt(n_nodes) / 1.8, 5, 10))
        self.figure_, self.ax_ = axes(ax, (side + 1.3, side))
        self._draw_edges(positions, top)
        if edge_labels:
            self._label_edges(positions)
        self._draw_nodes(positions, [fills[group] for group in node_groups])
        if legend:
            self._draw_key(fills, top)
        self.ax_.set_axis_off()
        self.ax_.set_aspect("equal", adjustable="datalim")
        self.ax_.margins(0.1)
        return self

    @property
    def _names_fit_inside(self) -> bool:
        longest = max(len(str(label)) for label in self.labels)
        labelled = len(self.labels) <= _MAX_LABELLED_NODES
        return labelled and longest <= _MAX_INSIDE_LETTERS

    def _by_node(self, values: Any, name: str) -> list[Any]:
        """Return an option's entry for each node, from a mapping or a sequence."""
        if isinstance(values, pd.DataFrame):
            values = dict(zip(values.index, values.to_numpy(), strict=True))
        if hasattr(values, "keys"):
            # A Series would take part of a date, or of a tuple, for a key.
            values = dict(values.items())
            absent = [label for label in self.labels if label not in values]
            if absent:
                raise ValueError(f"{name} has nothing for the node {absent[0]!r}.")
            return [values[label] for label in self.labels]
        if len(values) != len(self.labels):
            raise ValueError(
                f"{name} needs one entry for each of the {len(self.labels)} nodes."
            )
        return list(values)

    def _edge_style(self, weight: float, top: float) -> dict[str, Any]:
        """Return an edge's line. A weight of size ``top`` is the widest and darkest."""
        from matplotlib.colors import to_rgba

        size = min(abs(weight) / top, 1)
        # In points. A large network has shorter edges, which must be thinner.
        widest = min(5.0, 30 / np.sqrt(len(self.labels)))
        colour = POSITIVE if weight > 0 else NEGATIVE
        return {
            "color": to_rgba(colour, alpha=0.25 + 0.7 * size),
            "linewidth": 0.4 + widest * size,
            "linestyle": "solid" if weight > 0 else _DASHED,
        }

    def _draw_edges(self, positions: Floats, top: float) -> None:
        """Draw the edges, with the strongest on top."""
        from matplotlib.collections import LineCollection

        if len(self.edges) == 0:
            return
        order = np.argsort(np.abs(self.weights))
        segments = list(positions[self.edges[order]])
        styles = [self._edge_style(weight, top) for weight in self.weights[order]]
        options: dict[str, Any] = {key: [s[key] for s in styles] for key in styles[0]}
        self.ax_.add_collection(LineCollection(segments, **options))

    def _label_edges(self, positions: Floats) -> None:
        """Slide each label along its edge, to where it is clearest of the others."""
        enough = _CLEARANCE * np.ptp(positions, axis=0).max()
        taken = positions
        if not self._names_fit_inside:
            # Three points below each node stand for the name that hangs there.
            captions = [
                positions + enough * np.array([x, -0.6]) for x in (-0.6, 0, 0.6)
            ]
            taken = np.vstack([positions, *captions])
        style = {"fontsize": 7.5, "ha": "center", "va": "center", "bbox": _LABEL_BOX}
        for (i, j), weight in zip(self.edges, self.weights, strict=True):
            spots = (1 - _LABEL_PLACES) * positions[i] + _LABEL_PLACES * positions[j]
            clearance = np.linalg.norm(spots[:, None] - taken, axis=2).min(axis=1)
            # Spots that are clear enough tie, and the first of them wins.
            spot = spots[clearance.clip(max=enough).argmax()]
            taken = np.vstack([taken, spot])
            self.ax_.text(*spot, _with_minus_sign(f"{weight:.2f}"), **style)

    def _draw_nodes(self, positions: Floats, fills: list[Any]) -> None:
        """Draw the nodes, as large as the axes leave room for."""
        n_nodes = len(self.labels)
        inches = self.ax_.bbox.size.min() / self.figure_.dpi
        # In points. A node that holds its name must be larger.
        largest = 27 if self._names_fit_inside else 15
        diameter = min(largest, 32 * inches / np.sqrt(n_nodes))
        self.ax_.scatter(
            *positions.T,
            s=diameter**2,
            c=fills or _NODE_FILL,
            edgecolors=_NODE_OUTLINE,
            linewidths=0.9,
            zorder=3,
            clip_on=False,
        )
        if n_nodes <= _MAX_LABELLED_NODES:
            self._label_nodes(positions, diameter)

    def _label_nodes(self, positions: Floats, diameter: float) -> None:
        """Write the names inside the nodes or, with a white halo, below them."""
        from matplotlib.patheffects import withStroke

        style = {"textcoords": "offset points", "ha": "center", "zorder": 4, **LITERAL}
        if self._names_fit_inside:
            drop = 0.0
            style["va"] = "center_baseline"
            style["fontsize"] = min(9, diameter / 2.4)
        else:
            drop = diameter / 2 + 2
            style["va"] = "top"
            style["fontsize"] = min(9, 3.5 + diameter / 3)
            style["path_effects"] = [withStroke(linewidth=2.5, foreground="white")]
        for label, spot in zip(self.labels, positions, strict=True):
            text = textwrap.fill(str(label), _CAPTION_LETTERS, break_long_words=False)
            self.ax_.annotate(text, spot, (0, -drop), **style)

    def _key_weights(self, top: float) -> list[float]:
        """Return round weights for the key: full, half and, if need be, negative."""
        if len(self.edges) == 0:
            return []
        full = float(f"{top:.2g}")
        half = float(f"{top / 2:.2g}")
        return [full, half, -half] if (self.weights < 0).any() else [full, half]

    def _draw_key(self, fills: dict[Hashable, Any], top: float) -> None:
        """Add a legend of sample edges, and of the groups' colours."""
        from matplotlib.lines import Line2D

        handles = []
        labels: list[Hashable] = []
        for weight in self._key_weights(top):
            handles.append(Line2D([], [], **self._edge_style(weight, top)))
            labels.append(_with_minus_sign(f"{weight:+g}"))
        for group, fill in fills.items():
            dot = Line2D([], [], ls="", marker="o", ms=9, mfc=fill, mec=_NODE_OUTLINE)
            handles.append(dot)
            labels.append(group)
        if handles:
            add_legend(
                self.ax_,
                handles,
                labels,
                title=self.meaning.replace(" ", "\n"),
                loc="center left",
                bbox_to_anchor=(1, 0.5),
                fontsize=9,
                handlelength=2.6,
            )


def _group_fills(groups: list[Hashable]) -> dict[Hashable, Any]:
    """Return each group's colour, mixed with white so that black text shows on it."""
    from matplotlib.colors import to_rgb

    fills = {}
    for group, colour in zip(dict.fromkeys(groups), cycle(_GROUP_COLOURS)):
        fills[group] = tuple(0.4 + 0.6 * np.array(to_rgb(colour)))
    return fills


def _with_minus_sign(number: str) -> str:
    return number.replace("-", "\N{MINUS SIGN}")
