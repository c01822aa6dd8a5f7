"""The look that all figures share. Matplotlib is imported only when one is drawn."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

# The colour-blind safe palette of Okabe & Ito (2008).
COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#F0E442",
    "#000000",
)
POSITIVE = COLOURS[0]
NEGATIVE = COLOURS[1]
#: The colour of an edge that has a size and no sign.
UNSIGNED = "#555555"
GREY = "#777777"
MARKERS = "os^Dv<>P"
#: More rows than this have no labels, which would overlap on a page.
MAX_LABELLED_ROWS = 80
# Enough for a whole survey question, and still leaves room for the data.
_MAX_LETTERS = 70
# The mean width of a letter in the tick labels' 8-point type.
_INCHES_A_LETTER = 0.062
#: For users' text, in which a dollar sign or an underscore means itself.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(
    ax: Any, size: tuple[float, float], shape: tuple[int, int] = (1, 1), **options: Any
) -> tuple[Any, Any]:
    """Return the figure and the given axes, or new ones of this size and shape."""
    import matplotlib.pyplot as plt

    if ax is None:
        _, ax = plt.subplots(*shape, figsize=size, layout="constrained", **options)
    n_needed = shape[0] * shape[1]
    if np.size(ax) != n_needed:
        raise ValueError(f"This figure needs {n_needed} axes, got {np.size(ax)}.")
    return np.ravel(ax)[0].figure, ax


def tidy(ax: Any, grid: str = "y") -> None:
    """Keep two spines and a faint grid."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis=grid, color="#E5E5E5", linewidth=0.6)
    ax.set_axisbelow(True)


def series_style(k: int) -> dict[str, Any]:
    """Return the k-th colour, with a marker that tells it apart in grey too."""
    return {
        "color": COLOURS[k % len(COLOURS)],
        "marker": MARKERS[k % len(MARKERS)],
        "markersize": 5,
    }


def shortened(labels: Iterable[object]) -> list[str]:
    """Return labels as text. A very long one keeps only its two ends."""
    return [_shorten(str(label)) for label in labels]


def _shorten(text: str) -> str:
    if len(text) <= _MAX_LETTERS:
        return text
    keep = _MAX_LETTERS // 2
    return f"{text[:keep]}\N{HORIZONTAL ELLIPSIS}{text[-keep:]}"


def inches_for(texts: Iterable[str]) -> float:
    """Return the room that the longest of some tick labels takes."""
    return _INCHES_A_LETTER * max(map(len, texts), default=0)


def label_ticks(axis: Any, labels: Sequence[object], **options: Any) -> None:
    """Label the positions 0, 1, ... with users' text."""
    axis.set_ticks(range(len(labels)), list(map(str, labels)), **LITERAL, **options)


def add_legend(
    owner: Any, handles: Sequence[Any], labels: Iterable[object], **options: Any
) -> None:
    """Add a legend whose labels stay as they are, a leading underscore included."""
    box = owner.legend(handles, [" "] * len(handles), frameon=False, **options)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=str(label), **LITERAL)


def heading(name: str) -> str:
    """Turn a column's name into an axis label."""
    return name.replace("_", " ").capitalize()
