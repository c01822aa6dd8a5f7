"""Bootstrap intervals of edges."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ._style import (
    GREY,
    MAX_LABELLED_ROWS,
    NEGATIVE,
    POSITIVE,
    axes,
    inches_for,
    label_ticks,
    shortened,
    tidy,
)


class BootstrapDisplay:
    """Each edge's weight and interval, beside how often resamples include it.

    Parameters
    ----------
    edges : DataFrame
        With ``source``, ``target``, ``weight``, ``low``, ``high`` and ``inclusion``.

    Attributes
    ----------
    figure_, ax_
        The figure and its two axes.
    """

    def __init__(self, edges: pd.DataFrame) -> None:
        self.edges = edges

    def plot(self, ax: Any = None, *, max_edges: int | None = 40) -> Self:
        """Draw the edges, sorted by weight.

        Parameters
        ----------
        ax : two matplotlib axes, optional
            For the intervals and the inclusion. By default, a new figure's.
        max_edges : int or None, default=40
            Show only this many of the strongest pairs. Above 80 they have no labels.

        Returns
        -------
        self
        """
        sized = self.edges.assign(size=self.edges["weight"].abs())
        ranked = sized.sort_values(["size", "inclusion"], ascending=False)
        shown = ranked[:max_edges].sort_values(["weight", "inclusion"])
        labelled = len(shown) <= MAX_LABELLED_ROWS
        pairs = _pair_labels(shown) if labelled else []

        # In inches: the panels, with room for the labels and a line for each.
        width = 5.5 + inches_for(pairs)
        height = 1.3 + 0.19 * len(shown) if labelled else 8
        layout = {"sharey": True, "width_ratios": [4, 1]}
        self.figure_, self.ax_ = axes(ax, (width, height), (1, 2), **layout)
        left, right = np.ravel(self.ax_)
        _draw_intervals(left, shown, labelled)
        _draw_inclusion(right, shown, labelled)
        label_ticks(left.yaxis, pairs, fontsize=8)
        for panel in (left, right):
            panel.set_ylim(-0.8, max(len(shown), 1) - 0.2)
            tidy(panel, "x")
        if len(shown) < len(ranked):
            title = f"The {len(shown)} strongest of {len(ranked)} pairs"
            left.set_title(title, fontsize=10, loc="left")
        return self


def _pair_labels(edges: pd.DataFrame) -> list[str]:
    """Return the two ends of each edge, joined by a dash."""
    ends = zip(shortened(edges["source"]), shortened(edges["target"]), strict=True)
    return [f"{source} \N{EN DASH} {target}" for source, target in ends]


def _draw_intervals(ax: Any, edges: pd.DataFrame, roomy: bool) -> None:
    """Draw a dot for each weight on a line for its interval, coloured by sign."""
    rows = np.arange(len(edges))
    weights = edges["weight"]
    colours = np.select([weights > 0, weights < 0], [POSITIVE, NEGATIVE], GREY)
    thickness = 2.2 if roomy else 1
    dot_area = 18 if roomy else 4
    ax.axvline(0, color="black", linewidth=0.7)
    ax.hlines(rows, edges["low"], edges["high"], colours, lw=thickness, alpha=0.5)
    ax.scatter(weights, rows, s=dot_area, c=colours, zorder=3)
    ax.set_xlabel("Weight, with its bootstrap interval")


def _draw_inclusion(ax: Any, edges: pd.DataFrame, roomy: bool) -> None:
    """Draw a bar for the share of resamples that include each edge."""
    thickness = 0.6 if roomy else 1
    ax.barh(range(len(edges)), edges["inclusion"], height=thickness, color="#AAAAAA")
    ax.set(xlabel="Inclusion", xlim=(0, 1), xticks=[0, 0.5, 1])
    ax.tick_params(left=False, labelleft=False)
