"""Bootstrap intervals of edges."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ._style import (
    GREY,
    NEGATIVE,
    POSITIVE,
    axes,
    inches_for,
    label_ticks,
    shortened,
    tidy,
)

_MAX_LABELLED = 80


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
        ranked = self.edges.assign(size=self.edges["weight"].abs()).sort_values(
            ["size", "inclusion"], ascending=False
        )
        shown = ranked[:max_edges].sort_values(["weight", "inclusion"])
        n, y = len(shown), np.arange(len(shown))
        labelled = n <= _MAX_LABELLED
        ends = zip(shortened(shown["source"]), shortened(shown["target"]), strict=True)
        pairs = [f"{a} \N{EN DASH} {b}" for a, b in ends] if labelled else []
        size = (5.5 + inches_for(pairs), 1.3 + 0.19 * n if labelled else 8)
        self.figure_, self.ax_ = axes(
            ax, size, (1, 2), sharey=True, width_ratios=[4, 1]
        )
        left, right = np.ravel(self.ax_)
        colours = np.select(
            [shown["weight"] > 0, shown["weight"] < 0], [POSITIVE, NEGATIVE], GREY
        )
        left.axvline(0, color="black", linewidth=0.7)
        left.hlines(
            y,
            shown["low"],
            shown["high"],
            colours,
            linewidth=2.2 if labelled else 1,
            alpha=0.5,
        )
        left.scatter(shown["weight"], y, s=18 if labelled else 4, c=colours, zorder=3)
        right.barh(
            y, shown["inclusion"], height=0.6 if labelled else 1, color="#AAAAAA"
        )
        label_ticks(left.yaxis, pairs, fontsize=8)
        left.set(
            xlabel="Weight, with its bootstrap interval", ylim=(-0.8, max(n, 1) - 0.2)
        )
        right.set(
            xlabel="Inclusion", xlim=(0, 1), xticks=[0, 0.5, 1], ylim=left.get_ylim()
        )
        right.tick_params(left=False, labelleft=False)
        if n < len(ranked):
            left.set_title(
                f"The {n} strongest of {len(ranked)} pairs", fontsize=10, loc="left"
            )
        tidy(left, "x")
        tidy(right, "x")
        return self
