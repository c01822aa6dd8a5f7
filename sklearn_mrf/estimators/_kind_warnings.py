"""Warnings of what a mixed table's reader had to guess. Each cause gets one."""

import re
from enum import Enum
from typing import Any

from .._utils.messages import label, listing, warn
from .._utils.types import Names
from ._words import Levels

# Every column that was guessed at should be named, within reason.
_SHOWN_COLUMNS = 40
# The words of rating scales. Low and high, or good and poor, are as often mere names.
_SCALE_WORDS = re.compile(
    r"\b((dis)?agree|(dis|un)?satisfied|(un)?likely|(un)?important|neutral|neither"
    r"|never|rarely|seldom|sometimes|often|always|not at all|a little|somewhat"
    r"|slightly|moderately|quite a bit|extremely)\b",
    re.IGNORECASE,
)


class Doubt(Enum):
    """The causes, each with its message."""

    ORDINAL = (
        "Column {columns} holds a few whole numbers, which were read as ordinal levels."
        " If they are codes without an order, pass kinds={{{first}: 'nominal'}}."
        " Naming a column's kind keeps it out of this warning."
    )
    SCALE = (
        "Column {columns} holds the words of a rating scale, which were read as"
        " nominal, without an order. Its edges then have no sign, and need more rows"
        " to be found. Make it an ordered categorical, or pass kinds={{{first}:"
        " 'ordinal'}} and its levels in order as categories={{{first}: [...]}}."
    )
    MARKERS = (
        "Column {columns} holds {values}, which was read as missing. If it is a level,"
        " list the column's levels in categories=."
    )
    KEPT_MARKERS = (
        "Column {columns} has the category {values}, which was kept as a level. If it"
        " is a missing answer, drop it by column.cat.remove_categories. To keep it"
        " without a warning, list the column's levels in categories=."
    )
    SPELLINGS = (
        "Column {columns} holds words that differ only in letter case or spacing"
        " ({values}), which were read as one level. If they are different levels, list"
        " them in categories=."
    )
    KEPT_SPELLINGS = (
        "Column {columns} has categories that differ only in letter case or spacing"
        " ({values}), which were kept apart. If they are one level, pass the column as"
        " text. To keep them without a warning, list its levels in categories=."
    )
    WORDS_AMONG_NUMBERS = (
        "Column {columns} holds {values} among its numbers, so it was read as nominal,"
        " without an order. If that is no answer, replace it with NaN. If it is a step"
        " of the scale, pass kinds={{{first}: 'ordinal'}} and the levels in order as"
        " categories={{{first}: [...]}}."
    )


#: For each cause, the columns that show it, each with the values at issue.
Doubts = dict[Doubt, list[tuple[int, list[Any]]]]


def looks_like_scale(levels: Levels) -> bool:
    """Return whether most of three or more levels are words such as "agree"."""
    n_matches = sum(bool(_SCALE_WORDS.search(str(level))) for level in levels)
    return len(levels) > 2 and 2 * n_matches > len(levels)


def warn_of_doubts(doubts: Doubts, names: Names) -> None:
    """Give one warning for each cause."""
    for cause, found in doubts.items():
        columns = list(dict.fromkeys(label(j, names) for j, _ in found))
        values = dict.fromkeys(repr(value) for _, values in found for value in values)
        message = cause.value.format(
            columns=listing(columns, _SHOWN_COLUMNS),
            first=columns[0],
            values=listing(values),
        )
        warn(message)
