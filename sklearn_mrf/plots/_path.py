"""The path of a penalty, or of a graph search."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ..estimators import unwrap
from ._style import GREY, NEGATIVE, POSITIVE, add_legend, axes, tidy

_LINE = {"color": POSITIVE, "linewidth": 1.8}
_MARK = {"color": NEGATIVE, "marker": "o", "markersize": 7, "ls": "", "zorder": 3}
# With a path for each node, lighter lines and smaller marks keep them apart.
_NODE_LINE = _LINE | {"linewidth": 0.8, "alpha": 0.5}
_NODE_MARK = _MARK | {"markersize": 4}


class PenaltyPathDisplay:
    """The selection score and the number of edges along a path of penalties or steps.

    Parameters
    ----------
    path : DataFrame
        With ``alpha``, ``score`` and ``n_edges``, and ``node`` if each has its own
        path. With ``price``, its rows are the steps of a graph search.
    selected : float or array, optional
        The penalties to mark. By default, that of each path's lowest score.
    score_name : str, default="Score"
        What the score is.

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
        estimator : IsingStructure or GaussianMRF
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
            name = "Price less worth, summed"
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
        self.figure_, self.ax_ = axes(ax, (6, 5.2), (2, 1), sharex=True)
        upper, lower = np.ravel(self.ax_)
        is_search = "price" in self.path
        if is_search:
            mark, label = self._draw_search(upper, lower)
        elif "node" in self.path:
            mark, label = self._draw_nodewise(upper, lower)
        else:
            mark, label = self._draw_joint(upper, lower)
        for panel in (upper, lower):
            if not is_search:
                panel.set_xscale("log")
            tidy(panel)
        lower.set_xlabel("Step" if is_search else "Penalty, alpha")
        lower.yaxis.get_major_locator().set_params(integer=True)
        add_legend(upper, [mark], [label], loc="lower left", bbox_to_anchor=(0, 1))
        return self

    def _chosen(self, path: pd.DataFrame) -> Any:
        """Return the index of a path's selected row."""
        if self.selected is None:
            return path["score"].idxmin()
        return path.index[np.isin(path["alpha"], self.selected)].max()

    def _draw_path(
        self, path: pd.DataFrame, line: dict[str, Any], mark: dict[str, Any]
    ) -> Any:
        """Draw one path in both panels, and return the mark of its selected row."""
        chosen = self._chosen(path)
        for panel, column in zip(np.ravel(self.ax_), ("score", "n_edges"), strict=True):
            panel.plot(path["alpha"], path[column], **line)
            (dot,) = panel.plot(path["alpha"][chosen], path[column][chosen], **mark)
        return dot

    def _draw_search(self, upper: Any, lower: Any) -> tuple[Any, str]:
        """Draw a search, which selects its last step, and return the legend's entry."""
        last = len(self.path) - 1
        for panel, column in ((upper, "score"), (lower, "n_edges")):
            values = self.path[column].to_numpy()
            panel.plot(values, **_LINE)
            (dot,) = panel.plot(last, values[last], **_MARK)
        upper.set_ylabel(self.score_name)
        lower.set_ylabel("Edges")
        lower.xaxis.get_major_locator().set_params(integer=True)
        return dot, f"Selected: step {last}, {values[last]:.0f} edges"

    def _draw_joint(self, upper: Any, lower: Any) -> tuple[Any, str]:
        """Draw the whole network's path, and return the legend's entry."""
        dot = self._draw_path(self.path, _LINE, _MARK)
        chosen = self.path.loc[self._chosen(self.path)]
        alpha = chosen["alpha"]
        for panel in (upper, lower):
            panel.axvline(alpha, color=GREY, linewidth=0.7, linestyle=":")
        upper.set_ylabel(self.score_name)
        lower.set_ylabel("Edges")
        return dot, f"Selected: alpha = {alpha:.3g}, {chosen['n_edges']:.0f} edges"

    def _draw_nodewise(self, upper: Any, lower: Any) -> tuple[Any, str]:
        """Draw each node's path, and return the legend's entry."""
        for _, path in self.path.groupby("node", sort=False):
            # The nodes' scores differ in level far more than along a path.
            excess = path["score"] - path["score"].min()
            dot = self._draw_path(path.assign(score=excess), _NODE_LINE, _NODE_MARK)
        upper.set_yscale("symlog", linthresh=10)
        upper.set_ylim(bottom=-1)
        upper.set_ylabel(f"{self.score_name} above a node's best")
        lower.set_ylabel("Neighbours")
        return dot, "Selected for one node"
