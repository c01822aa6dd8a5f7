"""The weight matrix as a heat map."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import as_floats
from .._utils.edges import symmetric_matrix
from .._utils.labels import aligned_matrix, names_of
from ..estimators import weighted_graph
from ._style import NEGATIVE, POSITIVE, axes, inches_for, label_ticks, shortened

# The most nodes at which the labels, and the numbers in the cells, are legible.
_MAX_LABELLED = 60
_MAX_WRITTEN = 12
# The matrix is dense, and takes 200 MB at this size.
_MAX_NODES = 5000
# An odd number of shades puts pure white at zero.
_N_SHADES = 255
# Above this share of full colour, a cell is too dark for black text.
_DARK = 0.7
# Longer labels would overlap along the bottom, so they are slanted.
_MAX_LEVEL_LETTERS = 2
_SLANTED = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}


class WeightMatrixDisplay:
    """A network's weights as a heat map, in which an absent edge is white.

    Parameters
    ----------
    weights : array of shape (n_nodes, n_nodes)
        The signed weights.
    labels : sequence, optional
        One label a node. By default those of a frame, which is aligned by name.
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
        if labels is None:
            labels = names_of(weights)
        self.weights = as_floats(aligned_matrix(weights, labels, "the weights"))
        self.labels = labels
        self.meaning = meaning

    @classmethod
    def from_estimator(cls, estimator: Any, **options: Any) -> Self:
        """Draw a fitted estimator's, or a model's, weights.

        Parameters
        ----------
        estimator : fitted estimator, pipeline or search, or model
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
        matrix = symmetric_matrix(edges, weights, len(labels))
        return cls(matrix, labels, meaning=meaning).plot(**options)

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

        n_nodes = len(self.weights)
        top = max_weight or np.abs(self.weights).max() or 1.0
        labels = shortened(range(n_nodes) if self.labels is None else self.labels)
        self.figure_, self.ax_ = axes(ax, _figure_size(labels))
        shades = [NEGATIVE, "white", POSITIVE]
        colours = LinearSegmentedColormap.from_list("signed", shades, _N_SHADES)
        self.im_ = self.ax_.imshow(self.weights, cmap=colours, vmin=-top, vmax=top)
        if n_nodes <= _MAX_LABELLED:
            self._label_nodes(labels)
        if n_nodes <= _MAX_WRITTEN:
            self._write_weights(top)
        if colorbar:
            bar = self.figure_.colorbar(self.im_, ax=self.ax_, shrink=0.75)
            bar.set_label(self.meaning)
        return self

    def _label_nodes(self, labels: list[str]) -> None:
        """Name the rows and the columns."""
        slant = _SLANTED if max(map(len, labels)) > _MAX_LEVEL_LETTERS else {}
        label_ticks(self.ax_.xaxis, labels, fontsize=8, **slant)
        label_ticks(self.ax_.yaxis, labels, fontsize=8)

    def _write_weights(self, top: float) -> None:
        """Write each non-zero weight in its cell."""
        style = {"ha": "center", "va": "center", "fontsize": 7}
        for row, column in np.argwhere(self.weights):
            weight = self.weights[row, column]
            ink = "white" if abs(weight) > _DARK * top else "black"
            self.ax_.text(column, row, f"{weight:.2f}", color=ink, **style)


def _figure_size(labels: list[str]) -> tuple[float, float]:
    """Return the inches for a square of cells, its labels and the colour bar."""
    side = float(np.clip(3.5 + 0.14 * len(labels), 5, 9))
    room = inches_for(labels) if len(labels) <= _MAX_LABELLED else 0
    width = side + 0.6 + room
    # Slanted labels take less height than their length.
    height = side - 0.4 + 0.75 * room
    return width, height
