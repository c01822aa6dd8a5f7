"""The weight matrix as a heat map."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._utils.edges import symmetric_matrix
from ..estimators._edges import weighted_graph
from ._style import NEGATIVE, POSITIVE, axes, inches_for, label_ticks, shortened

_MAX_LABELLED, _MAX_WRITTEN, _MAX_NODES = 60, 12, 5000


class WeightMatrixDisplay:
    """A network's weights as a heat map, in which an absent edge is white.

    Parameters
    ----------
    weights : array of shape (n_nodes, n_nodes)
        The signed weights.
    labels : sequence, optional
        One label a node.
    meaning : str, default="Weight"
        The colour bar's label.

    Attributes
    ----------
    im_ : matplotlib image
        The heat map.
    figure_, ax_
        The figure and its axes.
    """

    def __init__(
        self,
        weights: ArrayLike,
        labels: Sequence[Hashable] | None = None,
        *,
        meaning: str = "Weight",
    ) -> None:
        self.weights = np.asarray(weights, dtype=np.float64)
        self.labels, self.meaning = labels, meaning

    @classmethod
    def from_estimator(cls, estimator: Any, **options: Any) -> Self:
        """Draw a fitted estimator's, or a model's, weights.

        Parameters
        ----------
        estimator : fitted estimator or model
            Of at most 5000 nodes. Gaussian ones show partial correlations.
        **options
            For :meth:`plot`.

        Returns
        -------
        WeightMatrixDisplay
        """
        labels, edges, weights, meaning = weighted_graph(estimator)
        if len(labels) > _MAX_NODES:
            raise ValueError(
                f"A heat map is limited to {_MAX_NODES} nodes, got {len(labels)}."
            )
        return cls(
            symmetric_matrix(edges, weights, len(labels)), labels, meaning=meaning
        ).plot(**options)

    def plot(
        self, ax: Any = None, *, max_weight: float | None = None, colorbar: bool = True
    ) -> Self:
        """Draw the matrix.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw. By default, in a new figure.
        max_weight : float, optional
            The size drawn at full colour. Share it to compare matrices.
        colorbar : bool, default=True
            Add a colour bar.

        Returns
        -------
        self
        """
        from matplotlib.colors import LinearSegmentedColormap

        n, top = len(self.weights), max_weight or np.abs(self.weights).max() or 1.0
        side = float(np.clip(3.5 + 0.14 * n, 5, 9))
        labels = shortened(range(n) if self.labels is None else self.labels)
        room = inches_for(labels) if n <= _MAX_LABELLED else 0
        self.figure_, self.ax_ = axes(ax, (side + 0.6 + room, side - 0.4 + 0.75 * room))
        colours = LinearSegmentedColormap.from_list(
            "signed", [NEGATIVE, "white", POSITIVE], 255
        )
        self.im_ = self.ax_.imshow(self.weights, cmap=colours, vmin=-top, vmax=top)
        if n <= _MAX_LABELLED:
            slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
            long = max(len(str(label)) for label in labels) > 2
            label_ticks(self.ax_.xaxis, labels, fontsize=8, **(slanted if long else {}))
            label_ticks(self.ax_.yaxis, labels, fontsize=8)
        for i, j in np.argwhere(self.weights) if n <= _MAX_WRITTEN else ():
            ink = "white" if abs(self.weights[i, j]) > 0.7 * top else "black"
            self.ax_.text(
                j,
                i,
                f"{self.weights[i, j]:.2f}",
                ha="center",
                va="center",
                fontsize=7,
                color=ink,
            )
        if colorbar:
            self.figure_.colorbar(
                self.im_, ax=self.ax_, shrink=0.75, label=self.meaning
            )
        return self
