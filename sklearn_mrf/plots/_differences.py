"""Bootstrap tests of the difference between two edges, or two nodes."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd

from .._utils.options import check_choice, check_number
from .._utils.types import Floats
from ._rows import (
    inches_of,
    label_rows,
    one_line,
    pair_labels,
    room_for,
    signed,
    type_size,
)
from ._style import LITERAL, add_legend, axes

# What a cell can say, and its shade. These differ in lightness alone.
_NOT_SIGNIFICANT, _SIGNIFICANT, _UNTESTED = range(3)
_SHADES = ("#DCDCDC", "#1B3A57", "white")
_KEY = {_SIGNIFICANT: "Significant", _NOT_SIGNIFICANT: "Not significant"}
# In inches: a roomy cell, and the least and the greatest side of the matrix.
_CELL = 0.21
_SIDES = (2.8, 9.5)
# Up to this many items, it grows further to keep cells of these inches, with names.
_MAX_NAMED = 200
_LEAST_CELL = 0.072
# Columns with longer names than this are numbered, and their rows with them.
_MAX_COLUMN_LETTERS = 24
# Names lie level if they take less than this share of a column.
_LEVEL_FILL = 0.7


class DifferenceDisplay:
    """Which edges, or which nodes' centralities, differ from which.

    Rows and columns are sorted by value, the greatest first, and each row ends in its
    value. A dark cell is a significant difference.

    Parameters
    ----------
    differences : DataFrame
        One row a pair of items, with ``first``, ``second``, ``first_value``,
        ``second_value`` and ``significant``, as from
        :meth:`sklearn_mrf.network.BootstrapResult.differences`.
    items : {"auto", "edges", "nodes"}, default="auto"
        What the items are. By default they are edges if each is a tuple of two.
    meaning : str, optional
        What the values are. By default, "Weight" or "Centrality".

    Attributes
    ----------
    order_ : list
        The items drawn, from the top.
    im_ : matplotlib image
        The cells.
    figure_, ax_
        The figure and its axes.
    """

    def __init__(
        self,
        differences: pd.DataFrame,
        *,
        items: str = "auto",
        meaning: str | None = None,
    ) -> None:
        check_choice("items", items, ("auto", "edges", "nodes"))
        self.differences = differences
        self.items = items
        self.meaning = meaning

    def plot(self, ax: Any = None, *, max_items: int | None = None) -> Self:
        """Draw the tests.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw. By default, in a new figure.
        max_items : int, optional
            Show only this many items, those of the greatest absolute value. A new
            figure has room to name 200.

        Returns
        -------
        self
        """
        from matplotlib.colors import ListedColormap

        check_number("max_items", max_items, 1, integer=True, optional=True)
        everything = _values(self.differences)
        values = _sorted_values(everything, max_items)
        self.order_: list[Any] = list(values)
        n_items = len(values)
        name = pair_labels if self._are_edges() else one_line
        rows, columns = _headings(name(self.order_))

        side = float(np.clip(_CELL * n_items, *_SIDES))
        if n_items <= _MAX_NAMED:
            side = max(side, _LEAST_CELL * n_items)
        size = type_size(side if ax is None else min(inches_of(ax)), n_items)
        # In inches: the matrix, its names, and margins for the values and the key.
        width = side + room_for(rows, size) + 0.8
        self.figure_, self.ax_ = axes(ax, (width, side + room_for(columns, size) + 0.5))
        if not n_items:
            self.ax_.text(0.5, 0.5, "Nothing to compare", ha="center")
            self.ax_.set_axis_off()
            return self

        cells = _cells(self.differences, self.order_)
        shades = {"cmap": ListedColormap(_SHADES), "vmin": 0, "vmax": len(_SHADES) - 1}
        # The figure's size squares the cells. A fixed aspect would clip long names.
        self.im_ = self.ax_.imshow(
            cells, interpolation="nearest", aspect="auto", **shades
        )
        self._label(rows, columns, np.array(list(values.values())), size)
        self._draw_key(cells)
        if n_items < len(everything):
            self.ax_.set_xlabel(f"The {n_items} strongest of {len(everything)}")
        return self

    def _are_edges(self) -> bool:
        """Return whether the items drawn are edges."""
        if self.items != "auto":
            return self.items == "edges"
        return all(isinstance(one, tuple) and len(one) == 2 for one in self.order_)

    def _label(
        self, rows: list[str], columns: list[str], values: Floats, size: float
    ) -> None:
        """Name the rows and the columns, and write the values on the right."""
        cell = inches_of(self.ax_)[0] / len(columns)
        level = room_for(columns, size) < _LEVEL_FILL * cell
        label_rows(self.ax_.yaxis, rows, size)
        label_rows(self.ax_.xaxis, columns, size, rotation=0 if level else 90)
        self.ax_.spines[:].set_visible(False)
        right = self.ax_.secondary_yaxis("right")
        right.spines[:].set_visible(False)
        meaning = self.meaning or ("Weight" if self._are_edges() else "Centrality")
        right.set_ylabel(meaning, fontsize=9, **LITERAL)
        written = _written(values)
        if size:
            label_rows(right.yaxis, written, size)
            borders = np.arange(len(rows) + 1) - 0.5
            rule = {"colors": "white", "linewidth": size / 12}
            self.ax_.hlines(borders, borders[0], borders[-1], **rule)
            self.ax_.vlines(borders, borders[0], borders[-1], **rule)
        else:
            some = np.linspace(0, len(rows) - 1, 6).astype(int)
            right.set_ticks(some, [written[k] for k in some], fontsize=8)
            self.ax_.set_ylabel(f"All {len(rows)} by value, too many to name")

    def _draw_key(self, cells: Any) -> None:
        """Say what the shades mean."""
        from matplotlib.patches import Patch

        key = dict(_KEY)
        if np.sum(cells == _UNTESTED) > len(cells):
            key[_UNTESTED] = "Not tested"
        add_legend(
            self.ax_,
            [Patch(fc=_SHADES[kind], ec="#999999", lw=0.5) for kind in key],
            key.values(),
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=len(key),
            fontsize=9,
            handlelength=1,
            handleheight=1,
            columnspacing=1.2,
        )


def _values(table: pd.DataFrame) -> dict[Hashable, float]:
    """Return each item's value."""
    values = dict(zip(table["first"], table["first_value"], strict=True))
    return values | dict(zip(table["second"], table["second_value"], strict=True))


def _sorted_values(
    values: dict[Hashable, float], max_items: int | None
) -> dict[Hashable, float]:
    """Return the strongest items, from the greatest value down, and undefined last."""
    items = list(values)
    numbers = np.array(list(values.values()), dtype=float)
    kept = np.argsort(-np.abs(numbers), kind="stable")[:max_items]
    order = kept[np.argsort(-numbers[kept], kind="stable")]
    return {items[k]: numbers[k] for k in order}


def _cells(table: pd.DataFrame, order: list[Hashable]) -> Any:
    """Return what each cell of the matrix says."""
    # Items that are left out go to a last row and column, which are cut off.
    spare = len(order)
    place = {item: k for k, item in enumerate(order)}
    rows = [place.get(item, spare) for item in table["first"]]
    columns = [place.get(item, spare) for item in table["second"]]
    tests = table.filter(["first_value", "second_value", "p_value", "significant"])
    significant = table["significant"].to_numpy(dtype=bool, na_value=False)
    verdicts = np.where(significant, _SIGNIFICANT, _NOT_SIGNIFICANT)
    verdicts[tests.isna().any(axis=1)] = _UNTESTED
    cells = np.full((spare + 1, spare + 1), _UNTESTED, dtype=np.uint8)
    cells[rows, columns] = verdicts
    cells[columns, rows] = verdicts
    return cells[:spare, :spare]


def _headings(names: list[str]) -> tuple[list[str], list[str]]:
    """Return the labels of the rows and of the columns."""
    if max(map(len, names), default=0) <= _MAX_COLUMN_LETTERS:
        return names, names
    numbers = [str(k + 1) for k in range(len(names))]
    return [f"{name} ({k})" for name, k in zip(names, numbers, strict=True)], numbers


def _written(values: Floats) -> list[str]:
    """Return values with the decimals that give the largest three figures."""
    defined = values[np.isfinite(values)]
    decimals = 0
    if np.any(defined != np.round(defined)):
        decimals = max(2 - int(np.floor(np.log10(np.abs(defined).max()))), 0)
    form = f".{decimals}f"
    return ["undefined" if np.isnan(one) else signed(one, form) for one in values]
