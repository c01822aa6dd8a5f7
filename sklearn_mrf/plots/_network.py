"""The network diagram."""

import textwrap
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._utils.types import Floats
from ..estimators._edges import weighted_graph
from ._layout import spring_layout
from ._style import COLOURS, LITERAL, NEGATIVE, POSITIVE, add_legend, axes

_MAX_LABELLED_NODES, _MAX_LABELLED_EDGES, _MAX_INSIDE_LETTERS = 100, 25, 4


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
        self.labels, self.meaning = list(labels), meaning

    @classmethod
    def from_estimator(cls, estimator: Any, **options: Any) -> Self:
        """Draw a fitted estimator's, or a model's, network.

        Parameters
        ----------
        estimator : fitted estimator or model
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
        layout : dict or array of shape (n_nodes, 2), optional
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
        n = len(self.labels)
        if layout is None:
            positions = spring_layout(n, self.edges, self.weights, random_state)
        else:
            positions = np.array(self._by_node(layout, "layout"), dtype=np.float64)
        self.layout_ = dict(
            zip(self.labels, map(tuple, positions.tolist()), strict=True)
        )
        side = float(np.clip(4 + np.sqrt(n) / 1.8, 5, 10))
        self.figure_, self.ax_ = axes(ax, (side + 1.3, side))
        top = max_weight or np.abs(self.weights).max(initial=0) or 1.0
        self._draw_edges(positions, top)
        if (
            len(self.edges) <= _MAX_LABELLED_EDGES
            if edge_labels is None
            else edge_labels
        ):
            self._label_edges(positions)
        fills = self._draw_nodes(
            positions, None if groups is None else self._by_node(groups, "groups")
        )
        if legend:
            self._draw_key(fills, top)
        self.ax_.set_axis_off()
        self.ax_.set_aspect("equal", adjustable="datalim")
        self.ax_.margins(0.1)
        return self

    @property
    def _names_fit_inside(self) -> bool:
        longest = max(len(str(label)) for label in self.labels)
        return (
            longest <= _MAX_INSIDE_LETTERS and len(self.labels) <= _MAX_LABELLED_NODES
        )

    def _by_node(self, values: Any, name: str) -> list[Any]:
        if hasattr(values, "keys"):
            if absent := [label for label in self.labels if label not in values]:
                raise ValueError(f"{name} has nothing for the node {absent[0]!r}.")
            return [values[label] for label in self.labels]
        if len(values) != len(self.labels):
            raise ValueError(
                f"{name} needs one entry for each of the {len(self.labels)} nodes."
            )
        return list(values)

    def _edge_style(self, weight: float, top: float) -> dict[str, Any]:
        from matplotlib.colors import to_rgba

        size, widest = (
            min(abs(weight) / top, 1),
            min(5.0, 30 / np.sqrt(len(self.labels))),
        )
        return {
            "color": to_rgba(POSITIVE if weight > 0 else NEGATIVE, 0.25 + 0.7 * size),
            "linewidth": 0.4 + widest * size,
            "linestyle": "solid" if weight > 0 else (0, (3, 1.2)),
        }

    def _draw_edges(self, positions: Floats, top: float) -> None:
        from matplotlib.collections import LineCollection

        order = np.argsort(np.abs(self.weights))
        styles = [self._edge_style(weight, top) for weight in self.weights[order]]
        if styles:
            columns: dict[str, Any] = {
                key: [style[key] for style in styles] for key in styles[0]
            }
            self.ax_.add_collection(
                LineCollection(list(positions[self.edges[order]]), **columns)
            )

    def _label_edges(self, positions: Floats) -> None:
        """Slide each label along its edge, to where it is clearest of the others."""
        box = {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none", "alpha": 0.9}
        shares = np.array([0.5, 0.42, 0.58, 0.34, 0.66])[:, None]
        enough = 0.08 * np.ptp(positions, axis=0).max()
        # Long names hang below their nodes.
        captions = [positions + enough * np.array([x, -0.6]) for x in (-0.6, 0, 0.6)]
        taken = np.vstack([positions, *([] if self._names_fit_inside else captions)])
        for (i, j), weight in zip(self.edges, self.weights, strict=True):
            spots = (1 - shares) * positions[i] + shares * positions[j]
            clearance = np.linalg.norm(spots[:, None] - taken, axis=2).min(axis=1)
            spot = spots[clearance.clip(max=enough).argmax()]
            taken = np.vstack([taken, spot])
            text = f"{weight:.2f}".replace("-", "\N{MINUS SIGN}")
            self.ax_.text(*spot, text, fontsize=7.5, ha="center", va="center", bbox=box)

    def _draw_nodes(
        self, positions: Floats, groups: list[Hashable] | None
    ) -> dict[Hashable, Any]:
        """Return the colour of each group."""
        from matplotlib.colors import to_rgb
        from matplotlib.patheffects import withStroke

        texts, n = list(map(str, self.labels)), len(self.labels)
        inches = self.ax_.bbox.size.min() / self.figure_.dpi
        inside = self._names_fit_inside
        diameter = min(27 if inside else 15, 32 * inches / np.sqrt(n))
        fills = {
            group: tuple(0.4 + 0.6 * np.array(to_rgb(COLOURS[(k + 2) % len(COLOURS)])))
            for k, group in enumerate(dict.fromkeys(groups or ()))
        }
        colours = "#F2F2F2" if groups is None else [fills[group] for group in groups]
        self.ax_.scatter(
            *positions.T,
            s=diameter**2,
            c=colours,
            edgecolors="#333333",
            linewidths=0.9,
            zorder=3,
            clip_on=False,
        )
        for text, spot in zip(
            texts if n <= _MAX_LABELLED_NODES else (), positions, strict=False
        ):
            self.ax_.annotate(
                textwrap.fill(text, 16, break_long_words=False),
                spot,
                (0, 0 if inside else -diameter / 2 - 2),
                textcoords="offset points",
                ha="center",
                va="center_baseline" if inside else "top",
                fontsize=min(9, diameter / 2.4)
                if inside
                else min(9, 3.5 + diameter / 3),
                path_effects=[]
                if inside
                else [withStroke(linewidth=2.5, foreground="white")],
                zorder=4,
                **LITERAL,
            )
        return fills

    def _draw_key(self, fills: dict[Hashable, Any], top: float) -> None:
        from matplotlib.lines import Line2D

        sizes = [float(f"{top * share:.2g}") for share in (1, 0.5)]
        keys = (
            sizes + ([-sizes[1]] if (self.weights < 0).any() else [])
            if len(self.edges)
            else []
        )
        handles = [Line2D([], [], **self._edge_style(key, top)) for key in keys]
        handles += [
            Line2D([], [], ls="", marker="o", ms=9, mfc=fill, mec="#333333")
            for fill in fills.values()
        ]
        if handles:
            labels = [
                *(f"{key:+g}".replace("-", "\N{MINUS SIGN}") for key in keys),
                *fills,
            ]
            title = self.meaning.replace(" ", "\n")
            add_legend(
                self.ax_,
                handles,
                labels,
                title=title,
                loc="center left",
                bbox_to_anchor=(1, 0.5),
                fontsize=9,
                handlelength=2.6,
            )
