"""What the charts with a row a node, or a row an edge, share."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from ._style import inches_for, label_ticks, shortened

#: In points: the type of row labels, and the least that can be read in print.
FULL_TYPE = 8.0
LEAST_TYPE = 4.5
POINTS_AN_INCH = 72
# Type fills this share of a row's height.
_FILL = 0.9


def one_line(labels: Iterable[object]) -> list[str]:
    """Return labels as text of one line each, since a second would cover a row."""
    return shortened(" ".join(str(label).splitlines()) for label in labels)


def pair_labels(pairs: Sequence[Sequence[Hashable]]) -> list[str]:
    """Return the two ends of each edge, joined by a dash."""
    return [" \N{EN DASH} ".join(one_line(pair)) for pair in pairs]


def inches_of(ax: Any) -> tuple[float, float]:
    """Return the width and height of some axes."""
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def type_size(inches: float, n_rows: int) -> float:
    """Return the type in which labels of so many rows fit; 0 if none is legible."""
    size = min(FULL_TYPE, _FILL * POINTS_AN_INCH * inches / max(n_rows, 1))
    return size if size >= LEAST_TYPE else 0.0


def room_for(labels: Iterable[str], size: float) -> float:
    """Return the inches that the longest label takes in this type."""
    return inches_for(labels) * size / FULL_TYPE


def label_rows(axis: Any, labels: Sequence[str], size: float, **options: Any) -> None:
    """Name each row, or none if the type is 0."""
    label_ticks(axis, labels if size else [], fontsize=size or FULL_TYPE, **options)
    axis.set_tick_params(length=0)


def signed(number: float, form: str) -> str:
    """Return a number with a true minus sign."""
    return format(number, form).replace("-", "\N{MINUS SIGN}")
