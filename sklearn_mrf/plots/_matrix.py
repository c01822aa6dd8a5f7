"""The weight matrix as a heat map."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import as_floats
from .._utils.edges import symmetric_matrix
from .._utils.labels import aligned_matrix, names_of
from .._utils.options import check_number
from .._utils.types import Bools
from ..estimators import weighted_graph
from ._rows import (
    FULL_TYPE,
    POINTS_AN_INCH,
    inches_of,
    label_rows,
    one_line,
    room_for,
    signed,
    type_size,
)
from ._style import LITERAL, NEGATIVE, POSITIVE, UNSIGNED, add_legend, axes

# The most nodes at which the numbers in the cells are legible.
_MAX_WRITTEN = 12
# The matrix is dense, and takes 200 MB at this size.
_MAX_NODES = 5000
# An even number of shades puts the jump from one sign to the other at zero.
_N_SHADES = 256
# The weakest edge has this share of full colour, to stand out from no edge.
_LEAST_COLOUR = 0.25
_RULE = "#E3E3E3"
_DIAGONAL = "#8C8C8C"
# In points: a cell that holds a number, and the least that shows at all.
_WRITTEN_CELL = 20
_LEAST_CELL = 1.2
# Edges are enlarged to that least size only while they cover this share of the matrix.
_MAX_COVER = 0.5
# Above this share of full colour, a cell is too dark for black text.
_DARK = 0.7
# Longer labels would overlap along the bottom, so they are slanted.
_MAX_LEVEL_LETTERS = 2
# Beyond this many, slanted labels would touch, so they stand upright.
_MAX_SLANTED = 30
_SLANTED = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}


class WeightMatrixDisplay:
    """A network's weights as a heat map, in which only an absent edge is white.

    The colours start from a clear tint, so the weakest edge differs from none.

    Parameters
    ----------
    weights : array of shape (n_nodes, n_nodes)
        The signed weights.
    labels : sequence, optional
        One label a node. By default those of a frame, which is aligned by name.
    meaning : str, default="Weight"
        The colour bar's label.
    signed : array of bool, shape (n_nodes, n_nodes), optional
        False for an edge that has a size and no sign, which is drawn in grey.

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
        signed: ArrayLike | None = None,
    ) -> None:
        if labels is None:
            labels = names_of(weights)
        self.weights = as_floats(aligned_matrix(weights, labels, "the weights"))
        self.labels = labels
        self.meaning = meaning
        signed = aligned_matrix(signed, labels, "signed")
        self.signed = None if signed is None else np.asarray(signed, dtype=bool)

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
        labels, edges, weights, meaning, nominal, *_ = weighted_graph(estimator)
        if len(labels) > _MAX_NODES:
            raise ValueError(
                f"A heat map is limited to {_MAX_NODES} nodes, got {len(labels)}."
            )
        matrix = symmetric_matrix(edges, weights, len(labels))
        has_sign = None if nominal is None else np.outer(~nominal, ~nominal)
        return cls(matrix, labels, meaning=meaning, signed=has_sign).plot(**options)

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
            Add a colour bar, and a key to absent and weak edges.

        Returns
        -------
        self
        """
        check_number("max_weight", max_weight, 0, optional=True)
        n_nodes = len(self.weights)
        unsigned = self._unsigned()
        top = max_weight or np.abs(self.weights).max() or 1.0
        labels = one_line(range(n_nodes) if self.labels is None else self.labels)
        side = float(np.clip(2.8 + 0.12 * n_nodes, 4, 8.5))
        if ax is not None:
            side = min(inches_of(ax))
        size = type_size(side, n_nodes)
        # In inches: the cells, the labels, and the colour bar and the key.
        room = room_for(labels, size)
        self.figure_, self.ax_ = axes(ax, (side + room + 1.3, side + 0.75 * room + 0.7))

        edges = np.ma.masked_where((self.weights == 0) | unsigned, self.weights, False)
        shades = {"cmap": _colours(), "vmin": -top, "vmax": top}
        self.im_ = self.ax_.imshow(edges, interpolation="nearest", **shades)
        layers = [(edges, shades)]
        if unsigned.any():
            sizes = np.ma.masked_where(~unsigned, np.abs(self.weights), copy=False)
            greys = {"cmap": _greys(), "vmin": 0, "vmax": top}
            self.ax_.imshow(sizes, interpolation="nearest", **greys)
            layers.append((sizes, greys))
        cell = POINTS_AN_INCH * side / n_nodes
        if size:
            self._label_nodes(labels, size)
        if n_nodes <= _MAX_WRITTEN and cell >= _WRITTEN_CELL:
            self._write_weights(top)
        if cell < _LEAST_CELL:
            self._enlarge_edges(cell, layers)
        # A node has no edge to itself, which is not the same as an absent one.
        if not self.weights.diagonal().any():
            ends = (-0.5, n_nodes - 0.5)
            self.ax_.plot(ends, ends, c=_DIAGONAL, lw=0.6, scalex=False, scaley=False)
        self.ax_.spines[:].set_color(_DIAGONAL)
        if colorbar:
            self._draw_key(bool(unsigned.any()))
        return self

    def _unsigned(self) -> Bools:
        """Return which cells hold an edge that has no sign."""
        if self.signed is None:
            return np.zeros(self.weights.shape, dtype=bool)
        if self.signed.shape != self.weights.shape:
            raise ValueError(
                f"signed needs the weights' shape, {self.weights.shape}; got"
                f" {self.signed.shape}."
            )
        return ~self.signed & (self.weights != 0)

    def _label_nodes(self, labels: list[str], size: float) -> None:
        """Name the rows and the columns, and rule the cells."""
        slant: dict[str, Any] = {}
        if size < FULL_TYPE or len(labels) > _MAX_SLANTED:
            slant = {"rotation": 90}
        elif max(map(len, labels)) > _MAX_LEVEL_LETTERS:
            slant = _SLANTED
        label_rows(self.ax_.xaxis, labels, size, **slant)
        label_rows(self.ax_.yaxis, labels, size)
        borders = np.arange(len(labels) + 1) - 0.5
        rule = {"colors": _RULE, "linewidth": size / 16}
        self.ax_.hlines(borders, borders[0], borders[-1], **rule)
        self.ax_.vlines(borders, borders[0], borders[-1], **rule)

    def _write_weights(self, top: float) -> None:
        """Write each non-zero weight in its cell."""
        style = {"ha": "center", "va": "center", "fontsize": 7}
        for row, column in np.argwhere(self.weights):
            weight = self.weights[row, column]
            ink = "white" if abs(weight) > _DARK * top else "black"
            # A weak edge must not read as zero.
            text = signed(weight, ".2f" if round(weight, 2) else ".1g")
            self.ax_.text(column, row, text, color=ink, **style)

    def _enlarge_edges(self, cell: float, layers: list[tuple[Any, dict]]) -> None:
        """Mark the edges of a sparse matrix whose cells are smaller than a pixel."""
        cover = np.count_nonzero(self.weights) / self.weights.size
        if cover * (_LEAST_CELL / cell) ** 2 > _MAX_COVER:
            return
        mark = {"s": _LEAST_CELL**2, "marker": "s", "linewidths": 0}
        self.ax_.set_autoscale_on(False)
        for cells, shades in layers:
            rows, columns = cells.nonzero()
            self.ax_.scatter(columns, rows, c=cells[rows, columns], **mark, **shades)

    def _draw_key(self, has_unsigned: bool) -> None:
        """Add the colour bar, and set the weakest edges beside no edge."""
        from matplotlib.legend_handler import HandlerTuple
        from matplotlib.patches import Patch

        bar = self.figure_.colorbar(self.im_, ax=self.ax_, shrink=0.75)
        bar.set_label(self.meaning, **LITERAL)
        bar.outline.set_visible(False)
        weakest = self.im_.cmap([_N_SHADES // 2 - 1, _N_SHADES // 2])
        absent = Patch(fc="white", ec=_DIAGONAL, lw=0.6)
        key = {"No edge": absent, "Weakest edges": tuple(Patch(fc=c) for c in weakest)}
        if has_unsigned:
            ramp = _greys()([0.0, 0.5, 1.0])
            key["Size, no sign"] = tuple(Patch(fc=grey) for grey in ramp)
        add_legend(
            self.ax_,
            list(key.values()),
            key,
            handler_map={tuple: HandlerTuple(ndivide=None, pad=0)},
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=len(key),
            columnspacing=1 if has_unsigned else None,
            fontsize=9,
        )


def _tints(colour: str) -> Any:
    """Return one colour's shades, from that of the weakest edge to the full."""
    from matplotlib.colors import to_rgb

    shares = np.linspace(_LEAST_COLOUR, 1, _N_SHADES // 2)[:, None]
    return 1 - shares * (1 - np.array(to_rgb(colour)))


def _colours() -> Any:
    """Return the colour map, which has no white but for masked cells."""
    from matplotlib.colors import ListedColormap

    shades = np.vstack([_tints(NEGATIVE)[::-1], _tints(POSITIVE)])
    return ListedColormap(shades, "signed").with_extremes(bad="white")


def _greys() -> Any:
    """Return the colour map of sizes, through whose masked cells the rest shows."""
    from matplotlib.colors import ListedColormap

    return ListedColormap(_tints(UNSIGNED), "sizes").with_extremes(bad="none")
