"""The results of a bias and variance study."""

import math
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
# Values that span more than this factor get a logarithmic axis.
_LOG_SPAN = 5
# More sample sizes than this would overlap on a panel's axis.
_MAX_TICKS = 6
# The level of the study's test of bias: the share of unbiased parameters that fail it.
_CHANCE = 0.05
_BOUND = {"color": "black", "linestyle": "--", "linewidth": 1, "zorder": 1}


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
        self.summary = summary
        self.varied = varied
        self.title = title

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
        width = max(3.4 * len(panels), 5)
        self.figure_, self.ax_ = axes(ax, (width, 3.7), (1, len(panels)))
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
        groups = dict(list(self.summary.groupby("estimator", sort=False)))
        keys: dict[str, Any] = {}
        for k, (estimator, rows) in enumerate(groups.items()):
            rows = rows.sort_values(self.varied)
            x = rows[self.varied] if self._varies else [k]
            (line,) = panel.plot(x, rows[name], **_estimator_style(k))
            keys[str(estimator)] = line
            if name == "variance" and rows["cramer_rao"].notna().any():
                keys = {"Cramér-Rao bound": self._draw_bound(panel, rows)} | keys
        if name == "frac_significant":
            chance = panel.axhline(_CHANCE, color=GREY, linestyle=":", linewidth=1.2)
            keys[f"Chance, {_CHANCE:.0%}"] = chance
        self._scale_y(panel, name)
        self._label_x(panel, list(groups))
        panel.set_title(_PANELS[name], fontsize=10)
        tidy(panel)
        return keys

    @property
    def _varies(self) -> bool:
        """Whether the varied property has more than one value."""
        return len(self.summary[self.varied].unique()) > 1

    def _draw_bound(self, panel: Any, rows: pd.DataFrame) -> Any:
        """Draw the Cramér-Rao bound, and return its line."""
        if self._varies:
            return panel.plot(rows[self.varied], rows["cramer_rao"], **_BOUND)[0]
        return panel.axhline(rows["cramer_rao"].iloc[0], **_BOUND)

    def _scale_y(self, panel: Any, name: str) -> None:
        """Show shares from 0 to 1, and sizes from 0 or on a logarithmic scale."""
        shown = self.summary[name].dropna()
        if name not in _LOGARITHMIC:
            panel.set_ylim(-0.02, 1.02)
        elif len(shown) and shown.max() > _LOG_SPAN * shown.min() > 0:
            panel.set_yscale("log")
        else:
            panel.set_ylim(0, 1.15 * panel.get_ylim()[1])

    def _label_x(self, panel: Any, estimators: list[Any]) -> None:
        """Label the axis with the varied property or, failing that, the estimators."""
        if not self._varies:
            label_ticks(panel.xaxis, estimators)
            panel.set_xlim(-0.5, len(estimators) - 0.5)
            return
        panel.set_xlabel(_VARIED.get(self.varied, self.varied), **LITERAL)
        if self.varied == "n_samples":
            sizes = np.unique(self.summary[self.varied])
            ticks = sizes[:: math.ceil(len(sizes) / _MAX_TICKS)]
            panel.set_xscale("log")
            panel.set_xticks(ticks, [_in_thousands(size) for size in ticks])
            panel.set_xticks([], minor=True)


def _estimator_style(k: int) -> dict[str, Any]:
    """Hollow markers of falling size stay visible where estimators coincide."""
    size = max(9 - 1.3 * k, 4)
    return series_style(k) | {"markersize": size, "fillstyle": "none", "linewidth": 1.2}


def _in_thousands(size: float) -> str:
    return f"{size / 1000:g}k" if size >= 1000 else f"{size:g}"
