"""The penalty path."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ._style import GREY, NEGATIVE, POSITIVE, add_legend, axes, tidy


class PenaltyPathDisplay:
    """The selection score and the number of edges along a path of penalties.

    Parameters
    ----------
    path : DataFrame
        With ``alpha``, ``score`` and ``n_edges``, and ``node`` if each has its own
        path.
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
        self.path, self.selected, self.score_name = path, selected, score_name

    @classmethod
    def from_estimator(cls, estimator: Any, **options: Any) -> Self:
        """Draw the path from which a fitted estimator chose its penalty.

        Parameters
        ----------
        estimator : IsingStructure or GaussianMRF
            Fitted with ``alpha="ebic"`` or ``"cv"``.
        **options
            For :meth:`plot`.

        Returns
        -------
        PenaltyPathDisplay
        """
        check_is_fitted(estimator)
        if getattr(estimator, "path_", None) is None:
            raise ValueError(
                "This fit has no path. Fit with alpha='ebic' or alpha='cv'."
            )
        name = "EBIC" if estimator.alpha == "ebic" else "Held-out loss a row"
        return cls(estimator.path_, selected=estimator.alpha_, score_name=name).plot(
            **options
        )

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
        nodewise = "node" in self.path
        paths = (
            [part for _, part in self.path.groupby("node", sort=False)]
            if nodewise
            else [self.path]
        )
        line = {
            "color": POSITIVE,
            "linewidth": 0.8 if nodewise else 1.8,
            "alpha": 0.5 if nodewise else 1,
        }
        mark = {
            "color": NEGATIVE,
            "marker": "o",
            "markersize": 4 if nodewise else 7,
            "linestyle": "",
            "zorder": 3,
        }
        for part in paths:
            scores = part["score"] - (part["score"].min() if nodewise else 0)
            chosen = part["score"].idxmin()
            if self.selected is not None:
                chosen = part.index[np.isin(part["alpha"], self.selected)].max()
            for panel, values in ((upper, scores), (lower, part["n_edges"])):
                panel.plot(part["alpha"], values, **line)
                (dot,) = panel.plot(part["alpha"][chosen], values[chosen], **mark)
        if nodewise:
            upper.set_yscale("symlog", linthresh=10)
            upper.set_ylim(bottom=-1)
            label = "Selected for one node"
        else:
            label = (
                f"Selected: alpha = {part['alpha'][chosen]:.3g},"
                f" {part['n_edges'][chosen]:.0f} edges"
            )
            for panel in (upper, lower):
                panel.axvline(
                    part["alpha"][chosen], color=GREY, linewidth=0.7, linestyle=":"
                )
        upper.set(
            xscale="log",
            ylabel=self.score_name + (" above a node's best" if nodewise else ""),
        )
        lower.set(
            xscale="log",
            xlabel="Penalty, alpha",
            ylabel="Neighbours" if nodewise else "Edges",
        )
        lower.yaxis.get_major_locator().set_params(integer=True)
        tidy(upper)
        tidy(lower)
        add_legend(upper, [dot], [label], loc="lower left", bbox_to_anchor=(0, 1))
        return self
