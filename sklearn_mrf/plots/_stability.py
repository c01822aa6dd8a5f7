"""The stability of centrality as cases are dropped."""

from typing import Any, Self

import pandas as pd

from ._style import GREY, add_legend, axes, heading, series_style, tidy

# The CS coefficient lets 5% of resamples fail, so the band starts at that quantile.
_LOW_QUANTILE = 0.05
_HIGH_QUANTILE = 0.95
_LEAST_DEFINED = 0.95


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
        self.correlations = correlations
        self.threshold = threshold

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
        defined = table.notna().groupby("dropped").mean() >= _LEAST_DEFINED
        by_level = table.groupby("dropped")
        low = by_level.quantile(_LOW_QUANTILE).where(defined)
        median = by_level.quantile(0.5).where(defined)
        high = by_level.quantile(_HIGH_QUANTILE).where(defined)
        percent = 100 * median.index

        lines = []
        names = []
        for k, measure in enumerate(table):
            style = series_style(k)
            band = {"color": style["color"], "alpha": 0.13, "linewidth": 0}
            self.ax_.fill_between(percent, low[measure], high[measure], **band)
            lines += self.ax_.plot(percent, median[measure], **style)
            note = "" if defined[measure].all() else " (blank: undefined)"
            names.append(heading(measure) + note)
        self.ax_.axhline(self.threshold, color=GREY, linewidth=1, linestyle="--")
        self.ax_.set_xlabel("Cases dropped, %")
        self.ax_.set_ylabel("Correlation with the full sample")
        lowest = min(low.fillna(0).min().min(), 0)
        self.ax_.set_ylim(lowest - 0.03, 1.03)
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
