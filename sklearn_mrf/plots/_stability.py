"""The stability of centrality as cases are dropped."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from ._rows import POINTS_AN_INCH, inches_of
from ._style import GREY, LITERAL, add_legend, axes, heading, series_style, tidy

# The CS coefficient lets 5% of resamples fail, so the band starts at that quantile.
_LOW_QUANTILE = 0.05
_HIGH_QUANTILE = 0.95
_LEAST_DEFINED = 0.95
# The key has a row a measure, of this many points, and at most this share of the axes.
_KEY_ROW = 20
_MAX_KEY_SHARE = 0.55
# The highest correlation, with room for its marker.
_TOP = 1.03


class StabilityDisplay:
    """Each measure's median correlation with the original, and its 5% to 95% band.

    A measure's CS coefficient is about where its band sinks below the threshold. The
    key under the curves writes it, on a bar that reaches that share of cases.

    Parameters
    ----------
    correlations : DataFrame
        One row a resample, with the share ``dropped`` and one column a measure.
        A level at which over 5% are undefined, and so fail, is left blank.
    threshold : float, default=0.7
        The correlation to mark.
    cs_coefficient : Series or dict, optional
        Each measure's CS coefficient, as in
        :class:`~sklearn_mrf.network.StabilityResult`.

    Attributes
    ----------
    figure_, ax_
        The figure and its axes.
    """

    def __init__(
        self,
        correlations: pd.DataFrame,
        *,
        threshold: float = 0.7,
        cs_coefficient: pd.Series | Mapping[str, float] | None = None,
    ) -> None:
        self.correlations = correlations
        self.threshold = threshold
        self.cs_coefficient = cs_coefficient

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
        table = self.correlations.set_index("dropped")
        defined = table.notna().groupby("dropped").mean() >= _LEAST_DEFINED
        by_level = table.groupby("dropped")
        low = by_level.quantile(_LOW_QUANTILE).where(defined)
        median = by_level.quantile(0.5).where(defined)
        high = by_level.quantile(_HIGH_QUANTILE).where(defined)
        percent = 100 * median.index

        n_measures = table.shape[1]
        key_height = n_measures * _KEY_ROW / POINTS_AN_INCH
        self.figure_, self.ax_ = axes(ax, (6, 3.9 + key_height))
        for k, measure in enumerate(table):
            style = series_style(k)
            colour = style["color"]
            band = {"color": colour, "alpha": 0.1, "linewidth": 0}
            self.ax_.fill_between(percent, low[measure], high[measure], **band)
            # Bands overlap, so the edge that decides the coefficient has a line.
            self.ax_.plot(percent, low[measure], color=colour, lw=0.8, ls=":")
            self.ax_.plot(percent, median[measure], **style, zorder=3)
        self.ax_.axhline(self.threshold, color=GREY, linewidth=1, linestyle="--")

        floor = min(low.fillna(1).to_numpy().min(initial=1), self.threshold - 0.1)
        floor = np.floor(10 * floor) / 10
        share = min(key_height / inches_of(self.ax_)[1], _MAX_KEY_SHARE)
        depth = (_TOP - floor) * share / (1 - share)
        rows = floor - depth * (np.arange(n_measures) + 1) / (n_measures + 0.4)
        for k, measure in enumerate(table):
            self._draw_key_row(k, measure, rows[k], defined[measure].all())
        self._frame(floor, depth)
        self._explain_lines()
        return self

    def _draw_key_row(self, k: int, measure: str, row: float, complete: bool) -> None:
        """Name a measure, on a bar as long as its CS coefficient."""
        style = series_style(k)
        text = heading(str(measure))
        reach = 0.0
        if self.cs_coefficient is not None and measure in self.cs_coefficient:
            found = self.cs_coefficient[measure]
            reach = np.nan_to_num(found)
            text += ": too few resamples" if np.isnan(found) else f": CS = {found:.2f}"
        if not complete:
            text += " (blank where undefined)"
        bar = {"markevery": [1], "linewidth": 2, "clip_on": False, "zorder": 3}
        self.ax_.plot([0, 100 * reach], [row, row], **style, **bar)
        offset = {"xytext": (5, 3), "textcoords": "offset points", "va": "bottom"}
        self.ax_.annotate(text, (0, row), fontsize=8.5, **offset, **LITERAL)

    def _frame(self, floor: float, depth: float) -> None:
        """Set the axes, whose scale of correlations stops above the key."""
        from matplotlib.ticker import MaxNLocator

        ticks = np.round(MaxNLocator(6, steps=[1, 2, 5]).tick_values(floor, 1), 2)
        self.ax_.set_yticks([tick for tick in ticks if floor <= tick <= 1])
        self.ax_.set(xlim=(0, 80), ylim=(floor - depth, _TOP))
        self.ax_.set_xlabel("Cases dropped, %")
        middle = 1 - (_TOP - floor) / (_TOP - floor + depth) / 2
        self.ax_.set_ylabel("Correlation with the full sample", y=middle)
        tidy(self.ax_)
        self.ax_.spines["left"].set_bounds(floor, _TOP)

    def _explain_lines(self) -> None:
        """Say above the axes what each kind of line is."""
        from matplotlib.lines import Line2D

        kinds = {"Median": "-", "5th percentile": ":", "Threshold": "--"}
        add_legend(
            self.ax_,
            [Line2D([], [], color=GREY, lw=1.2, ls=dash) for dash in kinds.values()],
            kinds,
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=len(kinds),
            fontsize=8.5,
            columnspacing=1,
            handlelength=1.6,
        )
