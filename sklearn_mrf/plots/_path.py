"""The path of a penalty, or of a graph search."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._utils.types import Floats
from ..estimators import unwrap
from ._rows import FULL_TYPE, inches_of, label_rows, one_line, room_for, type_size
from ._style import GREY, LITERAL, NEGATIVE, POSITIVE, add_legend, axes, tidy

_LINE = {"color": POSITIVE, "linewidth": 1.8}
_MARK = {"color": NEGATIVE, "marker": "o", "markersize": 7, "ls": "", "zorder": 3}
# In inches: a node's strip, and the least and the most that all of them take.
_STRIP = 0.18
_STRIPS = (1.0, 10.0)
# The share of its row that a strip fills.
_STRIP_FILL = 0.84
# A path of one penalty has a cell that reaches this far each way, in logarithms.
_LONE_HALF_STEP = 0.05
_SHADES = ("#E9F1F7", "#6FB0D6", "#0B3C5D")
# Shades follow a score's excess up to this, and its logarithm beyond.
_LINEAR_EXCESS = 10
# Penalties that span less than the first factor have even ticks, and those that span
# more than the second have only the powers of ten.
_NARROW_RANGE = 10
_WIDE_RANGE = 300


class PenaltyPathDisplay:
    """The selection score and the number of edges along a path of penalties or steps.

    Where each node has its own path, each is a strip, shaded by its score above the
    node's best and by its number of neighbours. A search shows the worth of the pair
    that each step added or dropped, against the price of an edge.

    Parameters
    ----------
    path : DataFrame
        With ``alpha``, ``score`` and ``n_edges``, and ``node`` if each has its own
        path. With ``worth`` and ``price``, its rows are the steps of a graph search.
    selected : float or array, optional
        The penalties to mark. By default, that of each path's lowest score.
    score_name : str, default="Score"
        What the score is, or in a search the worth.

    Attributes
    ----------
    figure_, ax_
        The figure and its two axes.
    """

    def __init__(
        self,
        path: pd.DataFrame,
        *,
        selected: ArrayLike | None = None,
        score_name: str = "Score",
    ) -> None:
        self.path = path
        self.selected = selected
        self.score_name = score_name

    @classmethod
    def from_estimator(cls, estimator: Any, **options: Any) -> Self:
        """Draw the path from which a fitted estimator chose its graph.

        Parameters
        ----------
        estimator : IsingStructure, GaussianMRF or MixedMRF
            Fitted by ``"stepwise"``, or with ``alpha="ebic"`` or ``"cv"``. It may end a
            pipeline or search.
        **options
            For :meth:`plot`.

        Returns
        -------
        PenaltyPathDisplay
        """
        estimator = unwrap(estimator).final
        check_is_fitted(estimator)
        if getattr(estimator, "path_", None) is None:
            raise ValueError(
                "This fit has no path. Fit with method='stepwise', or with alpha='ebic'"
                " or alpha='cv'."
            )
        if estimator.method_ == "stepwise":
            name = "Worth of the pair"
        elif estimator._cross_validates:
            name = "Held-out loss a row"
        else:
            name = "EBIC"
        display = cls(estimator.path_, selected=estimator.alpha_, score_name=name)
        return display.plot(**options)

    def plot(self, ax: Any = None) -> Self:
        """Draw the path.

        Parameters
        ----------
        ax : two matplotlib axes, optional
            For the score and the edges. By default, a new figure's.

        Returns
        -------
        self
        """
        if "price" in self.path:
            self._draw_search(ax)
        elif "node" in self.path:
            self._draw_nodewise(ax)
        else:
            self._draw_joint(ax)
        return self

    def _stacked_panels(self, ax: Any, xlabel: str) -> tuple[Any, Any]:
        """Set the figure, and return the axes of the score and of the edges."""
        layout = {"sharex": True, "height_ratios": [3, 2]}
        self.figure_, self.ax_ = axes(ax, (6, 5.2), (2, 1), **layout)
        upper, lower = np.ravel(self.ax_)
        upper.set_ylabel(self.score_name, **LITERAL)
        lower.set(xlabel=xlabel, ylabel="Edges")
        lower.yaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        tidy(upper)
        tidy(lower)
        return upper, lower

    def _draw_search(self, ax: Any) -> None:
        """Draw a search, which selects its last step."""
        upper, lower = self._stacked_panels(ax, "Step")
        n_edges = self.path["n_edges"].to_numpy()
        last = len(n_edges) - 1
        lower.plot(n_edges, **_LINE)
        (dot,) = lower.plot(last, n_edges[last], **_MARK)
        lower.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        label = f"Selected: step {last}, {n_edges[last]:.0f} edges"
        add_legend(lower, [dot], [label], loc="lower right", fontsize=9)
        _draw_worths(upper, self.path)

    def _draw_joint(self, ax: Any) -> None:
        """Draw the whole network's path."""
        upper, lower = self._stacked_panels(ax, "Penalty, alpha")
        chosen = _chosen(self.path, self.selected)
        alpha = chosen["alpha"]
        for panel, column in ((upper, "score"), (lower, "n_edges")):
            panel.plot(self.path["alpha"], self.path[column], **_LINE)
            (dot,) = panel.plot(alpha, chosen[column], **_MARK)
            panel.axvline(alpha, color=GREY, linewidth=0.7, linestyle=":")
            _scale_penalties(panel, self.path["alpha"])
        label = f"Selected: alpha = {alpha:.3g}, {chosen['n_edges']:.0f} edges"
        add_legend(upper, [dot], [label], loc="lower left", bbox_to_anchor=(0, 1))

    def _draw_nodewise(self, ax: Any) -> None:
        """Draw each node's path as a strip, with a dot at its selected penalty."""
        from matplotlib.colors import Normalize, SymLogNorm
        from matplotlib.ticker import MaxNLocator

        codes, nodes = pd.factorize(self.path["node"])
        paths = [path for _, path in self.path.groupby(codes)]
        if not paths:
            raise ValueError("The path is empty: no node has a penalty to choose.")
        chosen = list(map(_chosen, paths, self._by_path(len(paths))))
        names = one_line(nodes)
        height = float(np.clip(_STRIP * len(paths), *_STRIPS))
        room = height if ax is None else inches_of(np.ravel(ax)[0])[1]
        size = type_size(room, len(paths))
        inches = (7 + room_for(names, size), height + 1.5)
        self.figure_, self.ax_ = axes(ax, inches, (1, 2), sharex=True)
        left, right = np.ravel(self.ax_)

        # The nodes' scores differ in level far more than along a path.
        excess = np.concatenate([one["score"] - one["score"].min() for one in paths])
        counts = np.concatenate([one["n_edges"] for one in paths])
        top = excess[np.isfinite(excess)].max(initial=_LINEAR_EXCESS)
        cells = _cells(paths)
        scale = SymLogNorm(_LINEAR_EXCESS, vmin=0, vmax=top)
        _shade(left, cells, excess, scale, f"{self.score_name} above the node's best")
        linear = Normalize(0, counts.max() or 1)
        bar = _shade(right, cells, counts, linear, "Neighbours")
        bar.locator = MaxNLocator(5, integer=True)

        mark = _MARK | {"markersize": 0.7 * size or 2, "mec": "white", "mew": size / 12}
        for panel in (left, right):
            for row, point in enumerate(chosen):
                panel.plot(point["alpha"], row, **mark)
            _scale_penalties(panel, self.path["alpha"])
            panel.set_xlabel("Penalty, alpha (dot: selected)", fontsize=9)
            panel.set_ylim(len(paths) - 0.4, -0.6)
            panel.tick_params(labelsize=FULL_TYPE)
            panel.spines[["top", "right", "left"]].set_visible(False)
            label_rows(panel.yaxis, names, size)
        right.tick_params(labelleft=False)
        if size:
            beside = right.secondary_yaxis("right")
            label_rows(beside.yaxis, [f"{one['n_edges']:.0f}" for one in chosen], size)
            beside.set_ylabel("Neighbours selected", fontsize=9)
            beside.spines[:].set_visible(False)
        else:
            left.set_ylabel(f"{len(paths)} nodes, too many to name")

    def _by_path(self, n_paths: int) -> list[Any]:
        """Return the selected penalty of each path, or all that it may be."""
        if self.selected is None:
            return [None] * n_paths
        selected = np.ravel(self.selected)
        # A node without a path has NaN.
        selected = selected[~np.isnan(selected)]
        return list(selected) if len(selected) == n_paths else [selected] * n_paths


def _chosen(path: pd.DataFrame, selected: ArrayLike | None) -> pd.Series:
    """Return a path's row nearest to a selected penalty, or of its lowest score."""
    if selected is None:
        return path.iloc[path["score"].argmin()]
    gaps = np.abs(path["alpha"].to_numpy()[:, None] - np.ravel(selected))
    return path.iloc[np.nanmin(gaps, axis=1).argmin()]


def _scale_penalties(ax: Any, alphas: pd.Series) -> None:
    """Put the penalties on a logarithmic axis, written as plain numbers."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

    ax.set_xscale("log")
    if alphas.max() < _NARROW_RANGE * alphas.min():
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    elif alphas.max() < _WIDE_RANGE * alphas.min():
        ax.xaxis.set_major_locator(LogLocator(subs=[1, 3]))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())


def _draw_worths(ax: Any, path: pd.DataFrame) -> None:
    """Draw the worth of each step's pair, and the price that it was held to."""
    steps = np.arange(len(path))
    change = np.diff(path["n_edges"], prepend=np.nan)
    worth = path["worth"].to_numpy()
    known = np.isfinite(worth)
    if not known.any():
        note = "No pair was worth its price" if len(path) == 1 else "No finite worth"
        ax.text(0.5, 0.5, note, ha="center", color=GREY, transform=ax.transAxes)
        ax.set_yticks([])
        return
    key = {}
    for name, taken, style in (
        ("Added", known & (change > 0), {"c": POSITIVE, "marker": "o", "s": 9}),
        ("Dropped", known & (change < 0), {"c": NEGATIVE, "marker": "v", "s": 24}),
    ):
        if taken.any():
            key[name] = ax.scatter(steps[taken], worth[taken], **style, zorder=3)
    (key["Price of an edge"],) = ax.plot(steps, path["price"], c="black", lw=1, ls="--")
    # A dropped pair may be worth nothing, which a logarithm cannot show.
    ax.set_yscale("symlog", linthresh=1, linscale=0.3, subs=range(2, 10))
    heights = np.append(worth[known], path["price"].dropna())
    ax.set_ylim(heights.min() / 2 - 0.3, 2 * heights.max())
    ax.yaxis.set_major_formatter("{x:g}")
    add_legend(ax, list(key.values()), key, loc="upper right", fontsize=9)


def _cells(paths: list[pd.DataFrame]) -> Floats:
    """Return the corners of a rectangle about each penalty, in its node's row."""
    cells = []
    for row, path in enumerate(paths):
        logs = np.log(path["alpha"].to_numpy())
        half = np.gradient(logs) / 2 if len(logs) > 1 else _LONE_HALF_STEP
        start, stop = np.exp(logs - half), np.exp(logs + half)
        across = np.column_stack([start, stop, stop, start])
        down = row + _STRIP_FILL * np.array([-0.5, -0.5, 0.5, 0.5])
        cells.append(np.stack(np.broadcast_arrays(across, down), axis=2))
    return np.concatenate(cells)


def _shade(ax: Any, cells: Floats, values: Floats, scale: Any, name: str) -> Any:
    """Shade the cells by their values, and return the colour bar above them."""
    from matplotlib.collections import PolyCollection
    from matplotlib.colors import LinearSegmentedColormap

    shades = LinearSegmentedColormap.from_list("path", _SHADES)
    look = {"cmap": shades, "norm": scale, "edgecolors": "face", "linewidths": 0.2}
    strips = ax.add_collection(PolyCollection(list(cells), array=values, **look))
    bar = ax.figure.colorbar(strips, ax=ax, location="top", format="{x:g}", pad=0.01)
    bar.set_label(name, fontsize=9, **LITERAL)
    bar.ax.tick_params(labelsize=FULL_TYPE)
    bar.outline.set_visible(False)
    return bar
