"""Node centrality."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ._style import POSITIVE, axes, heading, inches_for, label_ticks, shortened, tidy

_MAX_LABELLED = 80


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
            table = ((table - table.mean()) / table.std()).fillna(0)
        n, k = table.shape
        names = shortened(table.index) if n <= _MAX_LABELLED else []
        size = (0.4 + inches_for(names) + 1.9 * k, 1.2 + 0.22 * min(n, _MAX_LABELLED))
        self.figure_, self.ax_ = axes(ax, size, (1, k), sharey=True)
        for place, (panel, name) in enumerate(
            zip(np.ravel(self.ax_), table, strict=True)
        ):
            panel.axvline(0, color="black", linewidth=0.7)
            panel.hlines(range(n), 0, table[name], POSITIVE, linewidth=1, alpha=0.4)
            panel.scatter(table[name], range(n), s=22, color=POSITIVE, zorder=3)
            panel.set(
                xlabel=heading(name) + (", z-score" if standardize else ""),
                ylim=(-0.8, n - 0.2),
            )
            panel.locator_params("x", nbins=4)
            label_ticks(panel.yaxis, names, fontsize=8)
            panel.tick_params(left=False, labelleft=place == 0)
            tidy(panel, "x")
            panel.spines["left"].set_visible(False)
        return self
