"""Bootstrap intervals of edges."""

import math
import textwrap
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from .._utils.options import check_number
from ._intervals import draw_intervals
from ._rows import (
    FULL_TYPE,
    LEAST_TYPE,
    POINTS_AN_INCH,
    inches_of,
    label_rows,
    pair_labels,
    room_for,
    type_size,
)
from ._style import COLOURS, MAX_LABELLED_ROWS, add_legend, axes, tidy

# The kinds of pair, with their colours, markers and names.
_FIRM, _DOUBTFUL, _ABSENT = range(3)
_COLOURS = np.array([COLOURS[0], COLOURS[4], "#808080"])
_MARKERS = "oDs"
_NAMES = ("firm edge", "doubtful edge", "absent pair")
_KEY = ("Firm: clear of zero", "Doubtful: reaches zero", "Absent")
# By default this many pairs are named, which with the overview fill a page.
_NAMED = 60
# Darker than in a diagram, so as not to be taken for an absent pair.
_UNSIGNED = "#222222"
# An absent pair is as much in doubt as an edge once this share of resamples include it.
_MOST = 0.5
# In inches: the panels, a named row, the overview, and rows that have no names.
_WIDTH = 6.0
_ROW = 0.12
_OVERVIEW = 1.6
_UNNAMED = 7.0
# In inches: what named rows share beyond their least, and the key in one line.
_SLACK = 0.6
_KEY_WIDTH = 5.0
# In users' axes, the default takes as many rows as fit at this many points each.
_LEAST_ROW = 1.6 * LEAST_TYPE


class BootstrapDisplay:
    """Each edge's weight and interval, beside how often resamples include it.

    An edge is firm if its interval is clear of zero, and doubtful if it reaches zero. A
    pair of weight zero is absent. The key counts each kind. An edge that has a size and
    no sign is black.

    Parameters
    ----------
    edges : DataFrame
        With ``source``, ``target``, ``weight``, ``low``, ``high`` and ``inclusion``.
        It may have ``signed``, which is False for an edge that has no sign.

    Attributes
    ----------
    shown_ : DataFrame
        The rows of ``edges`` that have a row in the figure, from the top.
    figure_, ax_
        The figure, and the two axes of the intervals and the inclusion.
    overview_ax_ : matplotlib axes or None
        Those of the overview, if there is one.
    """

    def __init__(self, edges: pd.DataFrame) -> None:
        self.edges = edges

    def plot(
        self, ax: Any = None, *, max_edges: int | Literal["auto"] | None = "auto"
    ) -> Self:
        """Draw the edges, sorted by weight.

        Parameters
        ----------
        ax : two or three matplotlib axes, optional
            For the intervals, the inclusion and, if there is a third, the overview. By
            default, a new figure's.
        max_edges : "auto", int or None, default="auto"
            ``"auto"`` names up to 60 pairs, and fewer in low axes. Of more, it takes
            first the doubtful edges and the absent pairs that most resamples include,
            then the firm edges, the least certain first, under an overview of all the
            intervals. A number shows that many of the strongest pairs, and None all.
            Above 80 they have no names.

        Returns
        -------
        self
        """
        automatic = isinstance(max_edges, str) and max_edges == "auto"
        if not automatic:
            check_number("max_edges", max_edges, 0, integer=True, optional=True)
        if ax is not None and np.size(ax) not in (2, 3):
            raise ValueError(f"This figure needs 2 axes, or 3, got {np.size(ax)}.")
        edges = self.edges.reset_index(drop=True)
        inches = None if ax is None else inches_of(np.ravel(ax)[0])[1]
        if isinstance(max_edges, str):
            shown, title = _most_doubtful(edges, _rows_that_fit(inches))
        else:
            shown, title = _strongest(edges, max_edges)
        shown = _by_weight(shown)
        self.shown_ = self.edges.iloc[shown.index]

        named = len(shown) <= MAX_LABELLED_ROWS
        pairs = list(zip(shown["source"], shown["target"], strict=True))
        names = pair_labels(pairs) if named else []
        rows = _ROW * len(shown) + _SLACK if named else _UNNAMED
        size = type_size(inches or rows, len(shown)) if named else 0
        overview = automatic and len(shown) < len(edges)
        self._make_axes(ax, _WIDTH + room_for(names, size), rows, overview)

        left, right = np.ravel(self.ax_)
        _draw_weights(left, shown, size)
        _draw_inclusion(right, shown, size)
        label_rows(left.yaxis, names, size)
        if ax is None:
            _set_title(left, title, _WIDTH)
            columns = 2 if _is_unsigned(edges).any() else 3
            _draw_key(self.figure_, edges, loc="outside upper center", ncols=columns)
        else:
            _title_and_key(left, title, edges)
        if self.overview_ax_ is not None:
            _draw_overview(self.overview_ax_, edges)
        return self

    def _make_axes(self, ax: Any, width: float, rows: float, overview: bool) -> None:
        """Set the figure and its axes: the given ones, or new ones of these inches."""
        import matplotlib.pyplot as plt

        self.overview_ax_ = None
        if ax is not None and np.size(ax) == 3:
            *ax, self.overview_ax_ = np.ravel(ax)
        if ax is not None or not overview:
            layout = {"sharey": True, "width_ratios": [4, 1]}
            self.figure_, self.ax_ = axes(ax, (width, rows + 1.2), (1, 2), **layout)
            return
        self.figure_, panels = plt.subplot_mosaic(
            "OO;LR",
            figsize=(width, _OVERVIEW + rows + 1.7),
            width_ratios=[4, 1],
            height_ratios=[_OVERVIEW, rows],
            layout="constrained",
        )
        panels["R"].sharey(panels["L"])
        self.ax_ = np.array([panels["L"], panels["R"]])
        self.overview_ax_ = panels["O"]


def _kinds(edges: pd.DataFrame) -> Any:
    """Return whether each pair is a firm edge, a doubtful one, or none."""
    reaches_zero = (edges["low"] <= 0) & (edges["high"] >= 0)
    return np.select([edges["weight"] == 0, reaches_zero], [_ABSENT, _DOUBTFUL], _FIRM)


def _is_unsigned(edges: pd.DataFrame) -> Any:
    """Return which pairs are edges that have a size and no sign."""
    signed = np.asarray(edges.get("signed", True), dtype=bool)
    return ~signed & (edges["weight"] != 0).to_numpy()


def _colours(edges: pd.DataFrame) -> Any:
    """Return each pair's colour: its kind's, or a neutral one if it has no sign."""
    return np.where(_is_unsigned(edges), _UNSIGNED, _COLOURS[_kinds(edges)])


def _is_blank(edges: pd.DataFrame) -> Any:
    """Return which pairs are zero, in weight and throughout their interval."""
    return (edges[["weight", "low", "high"]] == 0).all(axis=1).to_numpy()


def _rows_that_fit(inches: float | None) -> int:
    """Return how many pairs the default names, in axes of this height."""
    if inches is None:
        return _NAMED
    return int(np.clip(inches * POINTS_AN_INCH / _LEAST_ROW, 1, _NAMED))


def _by_weight(edges: pd.DataFrame) -> pd.DataFrame:
    """Sort from the greatest weight down; absent pairs by the way that they lean."""
    lean = np.sign(edges["low"] + edges["high"]) * edges["inclusion"]
    return edges.iloc[np.lexsort((-lean, -edges["weight"]))]


def _strongest(edges: pd.DataFrame, n_rows: int | None) -> tuple[pd.DataFrame, str]:
    """Return the strongest pairs, and a title that says what is left out."""
    order = np.lexsort((-edges["inclusion"], -edges["weight"].abs()))
    shown = edges.iloc[order[:n_rows]]
    if len(shown) == len(edges):
        return shown, ""
    return shown, f"The {len(shown)} strongest of {len(edges):,} pairs"


def _most_doubtful(edges: pd.DataFrame, n_rows: int) -> tuple[pd.DataFrame, str]:
    """Return the pairs to name by default, and a title that says what is left out."""
    if len(edges) <= n_rows:
        return edges, ""
    blank = _is_blank(edges)
    if np.sum(~blank) <= n_rows:
        return edges[~blank], f"Not shown: {_blanks(blank.sum())}"
    kinds = _kinds(edges)
    # The share of resamples that disagree with the fit; and for a dense fit, in which
    # none do, how near the weight is to zero for the length of its interval.
    dissent = np.where(kinds == _ABSENT, edges["inclusion"], 1 - edges["inclusion"])
    clearance = edges["weight"].abs() / (edges["high"] - edges["low"])
    absent = kinds == _ABSENT
    in_doubt = (kinds == _DOUBTFUL) | (absent & (dissent > _MOST))
    order = np.lexsort((clearance, -dissent, absent & ~in_doubt, ~in_doubt, blank))
    chosen = order[:n_rows]
    shares = []
    for kind in (_DOUBTFUL, _FIRM, _ABSENT):
        n_shown = np.sum(kinds[chosen] == kind)
        total = np.sum(kinds == kind)
        if n_shown:
            share = "all" if n_shown == total > 1 else f"{n_shown} of"
            shares.append(f"{share} {_counted(total, _NAMES[kind])}")
    return edges.iloc[chosen], "Least certain: " + ", ".join(shares)


def _counted(count: int, noun: str) -> str:
    """Return a number with its noun."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def _blanks(count: int) -> str:
    """Return the words for pairs that have nothing to draw."""
    return f"{_counted(count, 'pair')} with weight and interval 0"


def _draw_weights(ax: Any, edges: pd.DataFrame, size: float) -> None:
    """Draw a dot for each weight on a line for its interval."""
    rows = np.arange(len(edges))
    kinds = _kinds(edges)
    ax.axvline(0, color="black", linewidth=0.7)
    colours = _colours(edges)
    ends = edges["low"], edges["high"]
    line: dict[str, Any] = {"lw": size / 4 or 0.8, "alpha": 0.6}
    draw_intervals(ax, rows, edges["weight"], ends, colours, **line)
    for kind, marker in enumerate(_MARKERS):
        mine = kinds == kind
        dot = {"color": colours[mine], "marker": marker, "s": size**2 / 4 or 3}
        ax.scatter(edges["weight"][mine], rows[mine], lw=0, zorder=3, **dot)
    ax.set_xlabel("Weight, with its bootstrap interval", fontsize=9)
    _frame(ax, len(edges))


def _draw_inclusion(ax: Any, edges: pd.DataFrame, size: float) -> None:
    """Draw a bar for the share of resamples that include each edge."""
    rows = np.arange(len(edges))
    # Lines, since thousands of rectangles would take seconds.
    line = {"colors": _colours(edges), "lw": 0.7 * size or 0.8, "alpha": 0.6}
    ax.hlines(rows, 0, edges["inclusion"], **line)
    ax.set(xlim=(0, 1), xticks=[0, 0.5, 1])
    ax.set_xlabel("Inclusion", fontsize=9)
    ax.tick_params(left=False, labelleft=False)
    _frame(ax, len(edges))


def _set_title(ax: Any, title: str, inches: float, pad: float | None = None) -> None:
    """Write a title in lines no longer than these inches."""
    letters = max(int(inches / room_for(["n"], FULL_TYPE)), 1)
    ax.set_title(textwrap.fill(title, letters), fontsize=FULL_TYPE, loc="left", pad=pad)


def _frame(ax: Any, n_rows: int) -> None:
    """Put the first row at the top."""
    ax.set_ylim(max(n_rows, 1) - 0.2, -0.8)
    ax.tick_params("x", labelsize=FULL_TYPE)
    tidy(ax, "x")


def _draw_overview(ax: Any, edges: pd.DataFrame) -> None:
    """Draw every interval that is more than zero, without names."""
    blank = _is_blank(edges)
    drawn = _by_weight(edges[~blank])
    places = np.arange(len(drawn))
    colours = _colours(drawn)
    pitch = POINTS_AN_INCH * inches_of(ax)[0] / max(len(drawn), 1)
    thickness = float(np.clip(0.8 * pitch, 0.3, 2))
    ax.axhline(0, color="black", linewidth=0.7)
    ends = drawn["low"], drawn["high"]
    line: dict[str, Any] = {"lw": thickness, "alpha": 0.6}
    draw_intervals(ax, places, drawn["weight"], ends, colours, vertical=True, **line)
    dot = {"c": colours, "s": max(2 * thickness**2, 2), "lw": 0, "zorder": 3}
    ax.scatter(places, drawn["weight"], **dot)
    title = f"All {len(edges):,} pairs by weight"
    if blank.any():
        title = f"{len(drawn):,} pairs by weight. Not shown: {_blanks(blank.sum())}"
    _set_title(ax, title, inches_of(ax)[0])
    ax.set_ylabel("Weight", fontsize=9)
    ax.set_xticks([])
    ax.margins(x=0.01)
    ax.tick_params(labelsize=FULL_TYPE)
    tidy(ax)
    ax.spines["bottom"].set_visible(False)


def _title_and_key(ax: Any, title: str, edges: pd.DataFrame) -> None:
    """Put the key above one of a user's panels, and the title above the key."""
    width = inches_of(ax)[0]
    n_kinds = max(len(np.unique(_kinds(edges))), 1) + int(_is_unsigned(edges).any())
    n_lines = math.ceil(n_kinds / len(_KEY)) if width >= _KEY_WIDTH else n_kinds
    place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
    _draw_key(ax, edges, ncols=n_kinds // n_lines, labelspacing=0.2, **place)
    _set_title(ax, title, width, pad=FULL_TYPE * (1 + 1.2 * n_lines))


def _draw_key(owner: Any, edges: pd.DataFrame, **place: Any) -> None:
    """Name and count the kinds of pair."""
    from matplotlib.lines import Line2D

    kinds, counts = np.unique(_kinds(edges), return_counts=True)
    if not len(kinds):
        return
    handles = [Line2D([], [], c=_COLOURS[k], marker=_MARKERS[k], ms=4) for k in kinds]
    names = [f"{_KEY[k]} ({n:,})" for k, n in zip(kinds, counts, strict=True)]
    if n_unsigned := _is_unsigned(edges).sum():
        handles.append(Line2D([], [], c=_UNSIGNED))
        names.append(f"Black: a size, with no sign ({n_unsigned:,})")
    add_legend(owner, handles, names, fontsize=FULL_TYPE, **place)
