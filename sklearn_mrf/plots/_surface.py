"""An objective over two parameters."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ._style import LITERAL, NEGATIVE, add_legend, axes


class SurfaceDisplay:
    """Contours of an objective, with its highest point on the grid marked.

    Parameters
    ----------
    surface : DataFrame
        The values. Its index and its columns hold the two parameters, and their names
        label the axes.
    meaning : str, default="Objective"
        The colour bar's label.

    Attributes
    ----------
    figure_, ax_
        The figure and its axes.
    """

    def __init__(self, surface: pd.DataFrame, *, meaning: str = "Objective") -> None:
        self.surface = surface
        self.meaning = meaning

    def plot(self, ax: Any = None) -> Self:
        """Draw the surface.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        self
        """
        self.figure_, self.ax_ = axes(ax, (6, 4.8))
        x = self.surface.columns
        y = self.surface.index
        values = self.surface.to_numpy()
        contours = self.ax_.contourf(x, y, values, levels=20, cmap="viridis")
        self.figure_.colorbar(contours, ax=self.ax_, label=self.meaning)
        row, column = np.unravel_index(values.argmax(), values.shape)
        best = self.ax_.plot(
            x[column],
            y[row],
            "*",
            color=NEGATIVE,
            mec="white",
            markersize=16,
            clip_on=False,
            zorder=5,
        )
        self.ax_.set_xlabel(x.name, **LITERAL)
        self.ax_.set_ylabel(y.name, **LITERAL)
        add_legend(
            self.ax_,
            best,
            ["Highest on this grid"],
            loc="lower center",
            bbox_to_anchor=(0.5, 1.01),
        )
        return self
