"""Deciding each column's kind and levels, from the options, its type and its values."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from math import gcd
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from .._utils.labels import NodeKeys, as_index
from .._utils.messages import label, listing
from .._utils.options import check_choice
from .._utils.types import Bools, Floats
from ..models import KINDS
from ._columns import declared_levels
from ._kind_warnings import Doubt, Doubts, looks_like_scale, warn_of_doubts
from ._outliers import stray_codes
from ._table import Cells, refuse_infinite
from ._variables import (
    MAX_LEVELS,
    Variable,
    Variables,
    plain_number,
    refuse_stray_words,
)
from ._words import (
    Levels,
    as_number,
    is_marker,
    is_word,
    meaning,
    rising,
    spelling_key,
    yes_and_no,
)

#: Whole numbers with more distinct values than this are continuous.
MOST_ORDINAL = 7
# The first few rows show most columns of measurements for what they are.
_FIRST_ROWS = 64
# Text is an identifier if it has more levels than the first of these, or at least the
# second with under two rows a level. Naming its kind overrules that.
_MOST_WORDS = 100
_LEAST_IDENTIFIERS = 10
_WRITTEN_DATE = re.compile(r"\s*\d{1,4}([-/.])\d{1,2}\1\d{1,4}([ T].*)?")
_WRITTEN_AMOUNT = re.compile(r"\W{0,3}\d[\d.,' ]*(?P<unit>[^\W\d]{1,4}|\W)?\s*")


def decide_variables(
    cells: Cells, kinds: Any, categories: Any, counted: Bools | None = None
) -> Variables:
    """Return a table's variables, by its ``counted`` rows, and warn of any doubts."""
    refuse_infinite(cells.values, cells.names)
    n_columns = cells.values.shape[1]
    given_kinds = _read_kinds(kinds, cells)
    given_levels = _read_categories(categories, cells)
    doubts: Doubts = defaultdict(list)
    rows = slice(None) if counted is None else counted
    columns = (
        _Column(cells, j, rows, given_kinds.get(j), doubts).decide(given_levels.get(j))
        for j in range(n_columns)
    )
    variables = Variables(tuple(columns), cells.names)
    warn_of_doubts(doubts, cells.names)
    return variables


def _by_position(option: Any, cells: Cells, name: str) -> dict[int, Any]:
    keys = NodeKeys(cells.names)
    n_columns = cells.values.shape[1]
    return {keys.position(key, n_columns, name): one for key, one in option.items()}


def _read_kinds(kinds: Any, cells: Cells) -> dict[int, str]:
    if kinds is None:
        return {}
    if isinstance(kinds, Mapping | pd.Series):
        given = _by_position(kinds, cells, "kinds")
    elif isinstance(kinds, str):
        given = dict.fromkeys(range(cells.values.shape[1]), kinds)
    else:
        raise ValueError(
            f"kinds must be one of {listing(map(repr, KINDS))}, or a dict of them by"
            f" column; got {kinds!r}."
        )
    for kind in given.values():
        check_choice("kinds", kind, KINDS)
    return given


def _read_categories(categories: Any, cells: Cells) -> dict[int, Levels]:
    if categories is None:
        return {}
    if not isinstance(categories, Mapping):
        raise ValueError(
            "categories must be a dict of levels by column, such as {'pain': ['none',"
            f" 'mild', 'severe']}}; got {categories!r}."
        )
    given = {}
    for j, listed in _by_position(categories, cells, "categories").items():
        # A set has no order, and text is not a list of letters.
        is_list = np.iterable(listed) and not isinstance(listed, str | set | frozenset)
        levels = tuple(map(_as_python, listed)) if is_list else ()
        index = as_index(levels)
        if not levels or index.hasnans or not index.is_unique:
            raise ValueError(
                f"categories must list the levels of column {label(j, cells.names)} in"
                f" order, each once and without NaN; got {listed!r}."
            )
        given[j] = levels
    return given


def _as_python(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def _in_order(values: list[Any]) -> Levels:
    """Sort numbers by size, then words by the alphabet, whatever their spelling."""

    def rank(value: Any) -> tuple[bool, float, str, str]:
        number = as_number(value)
        return number is None, number or 0.0, str(spelling_key(value)), str(value)

    return tuple(sorted(values, key=rank))


@dataclass
class _Column:
    """A column whose kind and levels are to be decided."""

    cells: Cells
    j: int
    #: The rows that have any weight.
    rows: Bools | slice
    #: What the user has said of it.
    kind: str | None
    doubts: Doubts

    @property
    def name(self) -> str:
        return label(self.j, self.cells.names)

    @property
    def dtype(self) -> Any:
        dtypes = self.cells.types.dtypes
        return dtypes[self.j] if dtypes else self.cells.values.dtype

    @property
    def is_categorical(self) -> bool:
        return isinstance(self.dtype, pd.CategoricalDtype)

    def doubt(self, cause: Doubt, values: Any = ()) -> None:
        self.doubts[cause].append((self.j, list(values)))

    def decide(self, listed: Levels | None) -> Variable:
        """Return the variable, given any levels that the user has listed."""
        if listed is not None:
            kind, levels = self._as_listed(listed)
        elif declared := declared_levels(self.dtype):
            kind, levels = self._as_declared(declared)
        elif self.j in self.cells.types.words:
            kind, levels = self._as_text()
        else:
            kind, levels = self._as_numbers(self.cells.values[self.rows, self.j])
        kind = self.kind or kind
        if kind == "continuous":
            words = levels if any(map(is_word, levels)) else ()
            return Variable(kind, words, self.dtype)
        if len(levels) > MAX_LEVELS:
            raise ValueError(
                f"Column {self.name} has {len(levels)} levels, and a discrete column"
                f" can have at most {MAX_LEVELS}. If it is an identifier, drop it, or"
                " pass it as groups=. Otherwise merge its rare levels, or read it as"
                " continuous."
            )
        if kind == "binary" and len(levels) > 2:
            raise ValueError(
                f"Column {self.name} cannot be binary: it holds"
                f" {listing(map(repr, levels))}. Replace a missing-answer code with"
                " NaN, or make its kind 'ordinal' or 'nominal'."
            )
        return Variable(kind, levels, self.dtype)

    def _as_listed(self, levels: Levels) -> tuple[str, Levels]:
        """The option ``categories`` gives the levels, and the type their kind."""
        are_numbers = not any(map(is_word, levels))
        is_ordered = self.dtype.ordered if self.is_categorical else are_numbers
        if len(levels) == 2:
            return "binary", levels
        return "ordinal" if is_ordered else "nominal", levels

    def _as_declared(self, levels: Levels) -> tuple[str, Levels]:
        """A categorical keeps its categories, whether or not any row has them."""
        if self.dtype.ordered:
            if markers := [one for one in levels if is_marker(one, False)]:
                self.doubt(Doubt.KEPT_MARKERS, markers)
            return "binary" if len(levels) == 2 else "ordinal", levels
        if pair := yes_and_no(levels):
            return "binary", pair
        self._refuse_identifier(levels)
        if not any(map(is_word, levels)):
            has_order = self.kind == "ordinal" or len(levels) == 2
            levels = _in_order(list(levels)) if has_order else levels
            return "binary" if len(levels) == 2 else "nominal", levels
        # astype("category") sorts by the alphabet, which says nothing of their order.
        if list(levels) == sorted(levels, key=str):
            self._refuse_unordered(levels)
            levels = rising(levels)
        if markers := [one for one in levels if is_marker(one, False)]:
            self.doubt(Doubt.KEPT_MARKERS, markers)
        if alike := [one for one in _by_spelling(levels) if len(one) > 1]:
            self.doubt(Doubt.KEPT_SPELLINGS, alike[0])
        return self._as_labels(levels)

    def _as_text(self) -> tuple[str, Levels]:
        """Text may be numbers with markers for gaps, yes and no, or labels."""
        words = self.cells.types.words[self.j]
        places = words.places[self.rows]
        counts = np.bincount(places[places >= 0], minlength=len(words.values))
        values = [words.values[k] for k in np.flatnonzero(counts)]
        if all(map(_is_moment, values)) and values:
            if self.kind in (None, "continuous"):
                self._refuse_dates(values)
            return "ordinal", tuple(sorted(values))
        # So many words need no closer look, which would take long.
        if sum(map(is_word, values[: 4 * MAX_LEVELS])) > 3 * MAX_LEVELS:
            self._refuse_identifier(values)
        odd = [value for value in values if is_word(value)]
        n_numbers = len(values) - len(odd)
        markers = [word for word in odd if is_marker(word, n_numbers > 0)]
        if markers:
            self.doubt(Doubt.MARKERS, markers)
            values = [value for value in values if value not in markers]
            odd = [word for word in odd if word not in markers]
        if not odd:
            numbers = [as_number(value) for value in words.values]
            return self._as_numbers(words.numbers(numbers)[self.rows])
        # Beside yes and no, 1 and 0 are two more spellings of them.
        if pair := yes_and_no([one for one in values if as_number(one) not in (0, 1)]):
            return "binary", pair
        is_mostly_numbers = n_numbers >= max(len(odd), 2)
        is_measured = is_mostly_numbers and n_numbers > MOST_ORDINAL
        if self.kind == "continuous" or (self.kind is None and is_measured):
            refuse_stray_words(odd, self.name)
        levels = _in_order(self._merged(values))
        self._refuse_identifier(levels)
        self._refuse_unordered(levels)
        if self.kind is None and is_mostly_numbers:
            self.doubt(Doubt.WORDS_AMONG_NUMBERS, odd)
        return self._as_labels(rising(levels))

    def _merged(self, values: list[Any]) -> list[Any]:
        """Return the commonest spelling of each word."""
        spellings = _by_spelling(values)
        if len(spellings) == 1:
            # If case is all that varies, as in AA, Aa and aa, it carries the meaning.
            return values
        for alike in spellings:
            differ_in_case = len({str(one).strip() for one in alike}) > 1
            if differ_in_case and is_word(alike[0]) and meaning(alike[0]) is None:
                self.doubt(Doubt.SPELLINGS, alike)
        return [alike[0] for alike in spellings]

    def _as_labels(self, levels: Levels) -> tuple[str, Levels]:
        """Two labels are binary, with the second as the higher, and others nominal."""
        if self.kind is None and looks_like_scale(levels):
            self.doubt(Doubt.SCALE)
        return "binary" if len(levels) == 2 else "nominal", levels

    def _as_numbers(self, column: Floats) -> tuple[str, Levels]:
        """Two values are binary, a few whole ones ordinal, and others continuous."""
        if self.kind == "continuous":
            return "continuous", ()
        if (
            self.kind is None
            and len(np.unique(column[:_FIRST_ROWS])) > MOST_ORDINAL + 1
        ):
            return "continuous", ()
        distinct = pd.unique(column).astype(np.float64)
        distinct = np.sort(distinct[~np.isnan(distinct)])
        are_whole = bool((distinct % 1 == 0).all())
        is_scale = are_whole and 0 < len(distinct) <= MOST_ORDINAL
        if self.kind is None and not is_scale and len(distinct) != 2:
            return "continuous", ()
        numbers = [plain_number(number) for number in distinct]
        if numbers in ([0], [1]):
            numbers = [0, 1]
        kind = self.kind or ("ordinal" if len(numbers) > 2 else "binary")
        if kind == "ordinal" and are_whole and len(numbers) > 2:
            numbers = _whole_scale(numbers, column)
            if self.kind is None:
                self.doubt(Doubt.ORDINAL)
        return kind, self._spelled(numbers)

    def _spelled(self, numbers: list[float]) -> Levels:
        """Return numbers as the column writes them, which may be as flags or text."""
        types = self.cells.types
        if self.dtype.kind == "b" or types.pairs.get(self.j) == (0, 1):
            return False, True
        words = types.words.get(self.j)
        written = words.values if words else types.spellings.get(self.j, [])
        spelled = {as_number(value): value for value in reversed(written)}
        is_text = any(isinstance(value, str) for value in written if not is_word(value))
        return tuple(spelled.get(one, str(one) if is_text else one) for one in numbers)

    def _refuse_unordered(self, levels: Levels) -> None:
        needs_order = self.kind == "ordinal" and len(levels) > 2
        if needs_order or self.kind == "continuous":
            raise ValueError(
                f"Column {self.name} cannot be {self.kind}, since its words have no"
                f" known order: {listing(map(repr, levels))}. List them from lowest to"
                f" highest, by categories={{{self.name}: [...]}} or in an ordered"
                " categorical."
            )

    def _refuse_identifier(self, levels: Sequence[Any]) -> None:
        """Refuse labels that seldom recur, and say what they seem to be."""
        if self.kind is not None or len(levels) <= MOST_ORDINAL:
            return
        shown = [str(level) for level in levels[:_FIRST_ROWS]]
        amounts = [_WRITTEN_AMOUNT.fullmatch(text) for text in shown]
        units = {match and (match["unit"] or "") for match in amounts}
        if None not in units and len(units) == 1 and any(map(is_word, shown)):
            raise ValueError(
                f"Column {self.name} holds amounts as text, such as {levels[-1]!r}."
                " Convert them to numbers, without any unit or decimal comma. If they"
                f" are labels, pass kinds={{{self.name}: 'nominal'}}."
            )
        words = self.cells.types.words.get(self.j)
        column = self.cells.values[:, self.j] if words is None else words.places
        observed = column[self.rows]
        observed = observed[observed >= 0 if words else ~np.isnan(observed)]
        n_shown = min(len(levels), len(pd.unique(observed)))
        seldom_recur = n_shown >= _LEAST_IDENTIFIERS and 2 * n_shown > len(observed)
        if len(levels) <= _MOST_WORDS and not seldom_recur:
            return
        if all(_WRITTEN_DATE.fullmatch(text) for text in shown):
            self._refuse_dates(levels)
        raise ValueError(
            f"Column {self.name} has {len(levels)} different values in {len(observed)}"
            f" rows, such as {listing(map(repr, levels[:2]))}, like an identifier or"
            " free text. Drop it, or pass it as groups= if it names clusters of rows."
            " If it is a variable, merge its rare levels, or give its kind, as in"
            f" kinds={{{self.name}: 'nominal'}}."
        )

    def _refuse_dates(self, values: Sequence[Any]) -> NoReturn:
        raise ValueError(
            f"Column {self.name} holds dates or times, such as {values[0]!r}. Drop it,"
            " or turn it into an amount, such as (column - column.min()).dt.days, or"
            " into a categorical, such as of its months."
        )


def _is_moment(value: Any) -> bool:
    return isinstance(value, date | time | timedelta | pd.Period | np.datetime64)


def _by_spelling(values: Any) -> list[list[Any]]:
    """Group the values that differ only in letter case and spacing."""
    groups = defaultdict(list)
    for value in values:
        groups[spelling_key(value)].append(value)
    return list(groups.values())


def _whole_scale(numbers: list[Any], column: Floats) -> list[Any]:
    """Put back the few steps of a scale that nobody chose, as 3 in 1, 2, 4, 5.

    Levels are equally spaced, so 2 and 4 would otherwise be neighbours.
    """
    step = gcd(*(number - numbers[0] for number in numbers))
    n_steps = (numbers[-1] - numbers[0]) // step + 1
    has_few_holes = len(numbers) < n_steps < min(2 * len(numbers), MAX_LEVELS)
    if not has_few_holes or stray_codes(column[:, None].astype(np.float64)).any():
        return numbers
    return list(range(numbers[0], numbers[-1] + 1, step))
