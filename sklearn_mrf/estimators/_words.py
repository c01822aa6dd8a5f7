"""Columns of words: which words are the same, and the numbers that stand for them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._utils.types import Floats, Ints

#: The pairs of words that have one meaning, as (off, on).
_KNOWN_PAIRS = (("no", "yes"), ("n", "y"), ("false", "true"))
_MEANINGS = {word: on for pair in _KNOWN_PAIRS for on, word in enumerate(pair)}
_OPPOSITES = dict(_KNOWN_PAIRS) | {on: off for off, on in _KNOWN_PAIRS}
# The lower and the higher end of scales that the alphabet would put upside down.
_RISING_PAIRS = (
    ("before", "after"),
    ("below", "above"),
    ("control", "case"),
    ("disagree", "agree"),
    ("light", "heavy"),
    ("low", "high"),
    ("lower", "higher"),
    ("minor", "major"),
    ("never", "ever"),
    ("none", "any"),
    ("poor", "good"),
    ("pre", "post"),
    ("short", "long"),
    ("slow", "fast"),
    ("small", "big"),
    ("small", "large"),
    ("weak", "strong"),
    ("worse", "better"),
    ("young", "old"),
    ("younger", "older"),
)
# What files hold in place of a missing answer. The second kind can be a level, as a
# dash is in an alignment, and so marks a gap only among numbers.
_MARKERS = frozenset(("na", "n/a", "n.a.", "#n/a", "<na>", "null", "?", "."))
_MARKERS_AMONG_NUMBERS = _MARKERS | {"-", "--", "missing", "unknown", "#null!"}

#: A column's values from the lowest to the highest; for a binary one, (off, on).
Levels = tuple[Any, ...]


def as_number(value: Any) -> float | None:
    """Return a number, also one written as text; NaN for a blank; None for a word."""
    if isinstance(value, str | bytes) and not value.strip():
        return np.nan
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def is_word(value: Any) -> bool:
    """Return whether a value is anything but a number."""
    return as_number(value) is None


def _plain(word: Any) -> Any:
    """Return text without its letter case and spacing."""
    return " ".join(word.casefold().split()) if isinstance(word, str) else word


def meaning(value: Any) -> int | None:
    """Return 1 for yes, y and true, 0 for their opposites, and otherwise None."""
    return _MEANINGS.get(_plain(value))


def spelling_key(value: Any) -> Hashable:
    """Return what all the spellings of a value share: "Y" and "true" are "yes"."""
    if (number := as_number(value)) is not None:
        return number
    if (on := meaning(value)) is not None:
        return _KNOWN_PAIRS[0][on]
    return _plain(value)


def is_marker(value: Any, among_numbers: bool) -> bool:
    """Return whether a value, such as "NA" or "?", stands for a missing answer."""
    return _plain(value) in (_MARKERS_AMONG_NUMBERS if among_numbers else _MARKERS)


def stand_ins(levels: Levels) -> Levels:
    """Return the numbers that stand for a column's levels.

    Numbers stand for themselves, and yes and no are 1 and 0. Other words count up
    from 0, or from a number among them, so that 1, 2, "3+" are 1, 2, 3.
    """
    if not any(map(is_word, levels)):
        return levels
    meanings = tuple(map(meaning, levels))
    if None not in meanings:
        return meanings
    numbers = enumerate(map(as_number, levels))
    start = next((number - k for k, number in numbers if number is not None), 0)
    return tuple(start + k for k in range(len(levels)))


def find_levels(values: Sequence[Any], levels: Levels) -> list[int | None]:
    """Return each value's place among the levels, or None if it is not one of them."""
    exact = {level: place for place, level in enumerate(levels)}
    # An exact match comes first, since levels such as "a" and "A" share their key.
    loose = {spelling_key(level): place for place, level in enumerate(levels)}
    for off, on in (0, 1), ("no", "yes"):
        if {*loose} == {off, on}:
            # These two are the same coding. In any other, such as 1/2, yes is not 1.
            loose = {0: loose[off], 1: loose[on], "no": loose[off], "yes": loose[on]}
    return [exact.get(value, loose.get(spelling_key(value))) for value in values]


def lookup(values: Sequence[Any], levels: Levels) -> list[float | None]:
    """Return the stand-in of each value, or None for one that is not a level."""
    numbers = stand_ins(levels)
    places = find_levels(values, levels)
    return [None if place is None else numbers[place] for place in places]


def opposite(word: str) -> str:
    """Return "No" for "Yes", and so on, in the same letter case."""
    other = _OPPOSITES[_plain(word)]
    if word.isupper():
        return other.upper()
    return other.title() if word.istitle() else other


def yes_and_no(values: Sequence[Any]) -> Levels | None:
    """Return the first spellings of no and of yes, if the values are nothing else."""
    spelled: dict[int | None, Any] = {}
    for value in values:
        spelled.setdefault(meaning(value), value)
    if None in spelled:
        return None
    off = spelled.get(0) or opposite(spelled[1])
    on = spelled.get(1) or opposite(spelled[0])
    return off, on


def rising(levels: Levels) -> Levels:
    """Return two words with the lower first, if they are such as "high" and "low"."""
    is_falling = tuple(map(_plain, levels[::-1])) in _RISING_PAIRS
    return levels[::-1] if is_falling else levels


@dataclass(frozen=True, eq=False)
class Words:
    """A column that holds something other than numbers."""

    #: Its distinct values, the commonest first.
    values: list[Any]
    #: Each row's place among those, or -1 for a missing cell.
    places: Ints
    #: The categories of an ordered categorical.
    order: Levels | None

    @property
    def is_one_word(self) -> bool:
        """Whether all the values are spellings of the same."""
        return len(set(map(spelling_key, self.values))) == 1

    @property
    def third_answers(self) -> list[Any]:
        """What a column of yes and no holds besides, such as "Don't know"."""
        if not {0, 1} <= set(map(meaning, self.values)):
            return []
        return [value for value in self.values if meaning(value) is None]

    def own_levels(self) -> Levels | None:
        """Return the levels that the words' meaning gives, or else their order.

        Of several spellings the commonest is kept, for predictions to be written in.
        """
        return yes_and_no((*self.values, *(self.order or ()))) or self.order

    def numbers(self, translated: Sequence[float | None]) -> Floats:
        """Return the column, given the number of each distinct value."""
        return np.array([*translated, np.nan], dtype=np.float64)[self.places]
