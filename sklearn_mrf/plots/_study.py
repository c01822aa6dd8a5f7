"""The results of a bias and variance study."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from .._utils.options import check_choice
from ._style import GREY, LITERAL, add_legend, axes, label_ticks, series_style, tidy

_PANELS = {
    "bias": "Mean absolute bias",
    "variance": "Mean variance",
    "mse": "Mean squared error",
    "frac_significant": "Share significantly biased",
    "frac_normal": "Share passing both normality tests",
    "precision": "Precision of edges",
    "recall": "Recall of edges",
    "fit_time": "Seconds a fit",
}
_LOGARITHMIC = ("bias", "variance", "mse", "fit_time")
_VARIED = {
    "n_samples": "Sample size, N",
    "d": "Interaction strength, d",
    "s": "Share of pairs linked, s",
}


class StudyDisplay:
    """Each estimator's errors against the property that a study varied.

    Parameters
    ----------
    summary : DataFrame
        A study's summary.
    varied : str, default="n_samples"
        The column on the horizontal axis. If it has one value, the estimators are.
    title : str, optional
        The figure's title.

    Attributes
    ----------
    figure_, ax_
        The figure, and its axes: one a panel.
    """

    def __init__(
        self,
        summary: pd.DataFrame,
        *,
        varied: str = "n_samples",
        title: str | None = None,
    ) -> None:
        self.summary, self.varied, self.title = summary, varied, title

    def plot(
        self,
        ax: Any = None,
        *,
        panels: Sequence[str] = ("bias", "variance", "frac_significant"),
    ) -> Self:
        """Draw the panels.

        Parameters
        ----------
        ax : matplotlib axes, optional
            One a panel. By default, a new figure's.
        panels : sequence of str
            Any of ``"bias"``, ``"variance"``, ``"mse"``, ``"frac_significant"``,
            ``"frac_normal"``, ``"precision"``, ``"recall"`` and ``"fit_time"``.

        Returns
        -------
        self
        """
        for name in panels:
            check_choice("panel", name, _PANELS)
        self.figure_, self.ax_ = axes(
            ax, (max(3.4 * len(panels), 5), 3.7), (1, len(panels))
        )
        keys: dict[str, Any] = {}
        for panel, name in zip(np.ravel(self.ax_), panels, strict=True):
            keys |= self._draw(panel, name)
        if ax is None:
            add_legend(
                self.figure_,
                list(keys.values()),
                keys,
                loc="outside lower center",
                ncols=min(len(keys), 2 * len(panels)),
                fontsize=9,
            )
            if self.title:
                self.figure_.suptitle(self.title, **LITERAL)
        else:
            add_legend(panel, list(keys.values()), keys, fontsize=8)
        return self

    def _draw(self, panel: Any, name: str) -> dict[str, Any]:
        """Draw one panel, and return its legend's entries."""
        groups, keys = dict(list(self.summary.groupby("estimator", sort=False))), {}
        values = self.summary[self.varied].unique()
        for k, (estimator, rows) in enumerate(groups.items()):
            rows = rows.sort_values(self.varied)
            x = rows[self.varied] if len(values) > 1 else [k]
            # Hollow markers of falling size stay visible where estimators coincide.
            style = series_style(k) | {
                "markersize": max(9 - 1.3 * k, 4),
                "fillstyle": "none",
                "linewidth": 1.2,
            }
            (keys[str(estimator)],) = panel.plot(x, rows[name], **style)
            if name == "variance" and rows["cramer_rao"].notna().any():
                bound = {
                    "color": "black",
                    "linestyle": "--",
                    "linewidth": 1,
                    "zorder": 1,
                }
                line = (
                    panel.plot(x, rows["cramer_rao"], **bound)[0]
                    if len(values) > 1
                    else panel.axhline(rows["cramer_rao"].iloc[0], **bound)
                )
                keys = {"Cramér-Rao bound": line} | keys
        if name == "frac_significant":
            keys["Chance, 5%"] = panel.axhline(
                0.05, color=GREY, linestyle=":", linewidth=1.2
            )
        shown = self.summary[name].dropna()
        if name not in _LOGARITHMIC:
            panel.set_ylim(-0.02, 1.02)
        elif len(shown) and shown.max() > 5 * shown.min() > 0:
            panel.set_yscale("log")
        else:
            panel.set_ylim(0, 1.15 * panel.get_ylim()[1])
        if len(values) == 1:
            label_ticks(panel.xaxis, list(groups))
            panel.set_xlim(-0.5, len(groups) - 0.5)
        else:
            panel.set_xlabel(_VARIED.get(self.varied, self.varied), **LITERAL)
            if self.varied == "n_samples":
                panel.set_xscale("log")
                ticks = np.sort(values)[:: -(-len(values) // 6)]
                panel.set_xticks(
                    ticks, [f"{t / 1000:g}k" if t >= 1000 else f"{t:g}" for t in ticks]
                )
                panel.set_xticks([], minor=True)
        panel.set_title(_PANELS[name], fontsize=10)
        tidy(panel)
        return keys
