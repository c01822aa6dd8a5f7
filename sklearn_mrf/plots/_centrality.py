"""Node centrality."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ._style import (
    MAX_LABELLED_ROWS,
    POSITIVE,
    axes,
    heading,
    inches_for,
    label_ticks,
    shortened,
    tidy,
)


class CentralityDisplay:
    """One panel a measure of centrality, with the nodes sorted by the first.

    Parameters
    ----------
    centrality : DataFrame
        One row a node and one column a measure, as from
        :func:`sklearn_mrf.network.centrality`.

    Attributes
    ----------
    figure_, ax_
        The figure, and its axes: one a measure.
    """

    def __init__(self, centrality: pd.DataFrame) -> None:
        self.centrality = centrality

    def plot(self, ax: Any = None, *, standardize: bool = False) -> Self:
        """Draw the measures.

        Parameters
        ----------
        ax : matplotlib axes, optional
            One a measure. By default, a new figure's.
        standardize : bool, default=False
            Show z-scores. They hide how small the differences may be.

        Returns
        -------
        self
        """
        table = self.centrality.sort_values(self.centrality.columns[0])
        if standardize:
            z_scores = (table - table.mean()) / table.std()
            # A measure on which all nodes agree has no spread to divide by.
            table = z_scores.fillna(0)
        n_nodes, n_measures = table.shape
        names = shortened(table.index) if n_nodes <= MAX_LABELLED_ROWS else []
        suffix = ", z-score" if standardize else ""

        # In inches: a margin, the labels, a panel a measure and a line a node.
        width = 0.4 + inches_for(names) + 1.9 * n_measures
        height = 1.2 + 0.22 * min(n_nodes, MAX_LABELLED_ROWS)
        self.figure_, self.ax_ = axes(ax, (width, height), (1, n_measures), sharey=True)
        for place, measure in enumerate(table):
            panel = np.ravel(self.ax_)[place]
            _draw_measure(panel, table[measure])
            panel.set_xlabel(heading(measure) + suffix)
            label_ticks(panel.yaxis, names, fontsize=8)
            panel.tick_params(left=False, labelleft=place == 0)
        return self


def _draw_measure(ax: Any, values: pd.Series) -> None:
    """Draw each node's value as a dot, on a stem from zero."""
    rows = range(len(values))
    ax.axvline(0, color="black", linewidth=0.7)
    ax.hlines(rows, 0, values, POSITIVE, linewidth=1, alpha=0.4)
    ax.scatter(values, rows, s=22, color=POSITIVE, zorder=3)
    ax.set_ylim(-0.8, len(values) - 0.2)
    ax.locator_params("x", nbins=4)
    tidy(ax, "x")
    ax.spines["left"].set_visible(False)
