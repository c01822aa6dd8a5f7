"""The stability of centrality as cases are dropped."""

from typing import Any, Self

import pandas as pd

from ._style import GREY, add_legend, axes, heading, series_style, tidy


class StabilityDisplay:
    """Each measure's median correlation with the original, and its 5% to 95% band.

    A measure's CS coefficient is about where its band sinks below the threshold.

    Parameters
    ----------
    correlations : DataFrame
        One row a resample, with the share ``dropped`` and one column a measure.
        A level at which over 5% are undefined, and so fail, is left blank.
    threshold : float, default=0.7
        The correlation to mark.

    Attributes
    ----------
    figure_, ax_
        The figure and its axes.
    """

    def __init__(self, correlations: pd.DataFrame, *, threshold: float = 0.7) -> None:
        self.correlations, self.threshold = correlations, threshold

    def plot(self, ax: Any = None) -> Self:
        """Draw the correlations.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        self
        """
        self.figure_, self.ax_ = axes(ax, (6, 4.2))
        table = self.correlations.set_index("dropped")
        defined = table.notna().groupby("dropped").mean() >= 0.95
        low, middle, high = (
            table.groupby("dropped").quantile(q).where(defined)
            for q in (0.05, 0.5, 0.95)
        )
        names = [
            heading(name) + ("" if defined[name].all() else " (blank: undefined)")
            for name in table
        ]
        lines, x = [], 100 * middle.index
        for k, name in enumerate(middle):
            style = series_style(k)
            self.ax_.fill_between(
                x, low[name], high[name], color=style["color"], alpha=0.13, linewidth=0
            )
            lines += self.ax_.plot(x, middle[name], **style)
        self.ax_.axhline(self.threshold, color=GREY, linewidth=1, linestyle="--")
        self.ax_.set(
            xlabel="Cases dropped, %", ylabel="Correlation with the full sample"
        )
        self.ax_.set_ylim(low.fillna(0).min().min().clip(max=0) - 0.03, 1.03)
        self.ax_.set_xlim(0, 80)
        tidy(self.ax_)
        add_legend(
            self.ax_,
            lines,
            names,
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=2,
            fontsize=9,
        )
        return self
