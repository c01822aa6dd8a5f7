"""What a mixed table's columns are, and the way from their cells to a model's states.

A state is a level's number from 0, or a measurement, and NaN where unobserved.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from .._utils.labels import as_index
from .._utils.messages import label, listing, warn
from .._utils.types import Bools, Floats, Ints, Names
from ._table import Cells, refuse_infinite
from ._words import Levels, as_number, find_levels, is_marker, is_word, lookup

#: A discrete column has at most so many levels. An edge's table grows as their square.
MAX_LEVELS = 256
# In a column of states, the mark of a value that is not a level.
_UNSEEN = -1


class Variable(NamedTuple):
    """One column."""

    #: "binary", "ordinal", "nominal" or "continuous".
    kind: str
    #: As the user writes them. A continuous column has any only if it holds words.
    levels: Levels
    #: The type in which samples are written.
    dtype: Any

    @property
    def is_discrete(self) -> bool:
        """Whether its states are levels."""
        return self.kind != "continuous"


class States(NamedTuple):
    """A table as states, with NaN also for values that are not levels."""

    rows: Floats
    #: For each column that has such values, which cells hold one, and what they are.
    unseen: dict[int, tuple[Bools, list[Any]]]

    def list_unseen(self, names: Names) -> str:
        """Return, for example, ``'maybe' in column 'vote'``."""
        return listing(
            f"{listing(map(repr, values))} in column {label(j, names)}"
            for j, (_, values) in self.unseen.items()
        )

    def warn_of_unseen(self, names: Names) -> None:
        """Name all such values in one warning."""
        if self.unseen:
            warn(
                f"The fit never saw {self.list_unseen(names)}. Such a cell tells"
                " nothing about the rest of its row, and a score gives it a small"
                " reserved probability. To have a level known in advance, declare it"
                " in a categorical or in categories=."
            )


@dataclass(frozen=True, eq=False)
class Variables:
    """The columns of a table."""

    columns: tuple[Variable, ...]
    names: Names

    @cached_property
    def n_levels(self) -> Ints:
        """Each column's number of levels, and 0 for a continuous one."""
        counts = [len(one.levels) * one.is_discrete for one in self.columns]
        return np.array(counts, dtype=np.int64)

    @property
    def labels(self) -> tuple[Any, ...]:
        """The columns' names, or else their positions."""
        return tuple(self.names or range(len(self.columns)))

    def as_options(self) -> dict[str, Any]:
        """Return the options under which any part of the table is read the same way."""
        named = list(zip(self.labels, self.columns, strict=True))
        return {
            "kinds": {name: one.kind for name, one in named},
            "categories": {name: one.levels for name, one in named if one.levels},
        }

    def encode(self, cells: Cells) -> States:
        """Return a table's states."""
        refuse_infinite(cells.values, self.names)
        rows = np.array(cells.values, dtype=np.float64, order="C")
        unseen = {}
        for j, variable in enumerate(self.columns):
            words = cells.types.words.get(j)
            if not variable.is_discrete:
                if words is not None:
                    rows[:, j] = words.numbers(self._amounts(words.values, j))
                continue
            if words is None:
                places, distinct = pd.factorize(rows[:, j])
                values = [plain_number(number) for number in distinct]
            else:
                places, values = words.places, words.values
            states = _states(values, variable.levels)
            # A missing cell's place is -1, which is the NaN at the end.
            column = np.append(states, np.nan)[places]
            if (states == _UNSEEN).any():
                is_unseen = column == _UNSEEN
                others = [values[k] for k in np.flatnonzero(states == _UNSEEN)]
                unseen[j] = is_unseen, others
                column[is_unseen] = np.nan
            rows[:, j] = column
        refuse_infinite(rows, self.names)
        return States(rows, unseen)

    def own_states(self, cells: Cells, weights: Floats | None) -> Floats:
        """Return the states of the table on which these variables were decided."""
        states = self.encode(cells)
        for j, (is_unseen, values) in states.unseen.items():
            if weights is None or weights[is_unseen].any():
                raise ValueError(
                    f"Column {label(j, self.names)} holds {listing(map(repr, values))},"
                    " which categories does not list. Add each such level there, or"
                    " replace it with NaN."
                )
        return states.rows

    def numbers(self, cells: Cells) -> Floats:
        """Return the states alone, and warn of values that are not levels."""
        states = self.encode(cells)
        states.warn_of_unseen(self.names)
        return states.rows

    def _amounts(self, values: list[Any], j: int) -> list[float | None]:
        """Return the numbers for the distinct values of a continuous column of text."""
        levels = self.columns[j].levels
        found = lookup(values, levels) if levels else map(as_number, values)
        amounts = [
            np.nan if amount is None and is_marker(value, True) else amount
            for value, amount in zip(values, found, strict=True)
        ]
        if None in amounts:
            words = [v for v, one in zip(values, amounts, strict=True) if one is None]
            refuse_stray_words(words, label(j, self.names))
        return amounts

    def as_table(self, rows: Floats) -> pd.DataFrame:
        """Return states as a frame of categoricals and floats, gaps included."""
        columns: dict[int, Any] = {}
        for j, variable in enumerate(self.columns):
            columns[j] = rows[:, j]
            if variable.is_discrete:
                codes = np.fmax(rows[:, j], -1).astype(np.int64)
                levels = as_index(variable.levels)
                is_ordered = variable.kind != "nominal"
                columns[j] = pd.Categorical.from_codes(codes, levels, is_ordered)
        return pd.DataFrame(columns).set_axis(as_index(self.labels), axis=1)

    def expanded(
        self, rows: Floats, kinds: tuple[str, ...]
    ) -> tuple[Floats, list[Any]]:
        """Return states with an indicator for each level of columns of these kinds.

        The new columns' labels come with them.
        """
        blocks = []
        labels = []
        for name, variable, column in zip(
            self.labels, self.columns, rows.T, strict=True
        ):
            if variable.kind in kinds:
                indicators = column[:, None] == np.arange(len(variable.levels))
                blocks.append(np.where(np.isnan(column)[:, None], np.nan, indicators))
                labels += [f"{name} = {level}" for level in variable.levels]
            else:
                blocks.append(column)
                labels.append(name)
        return np.column_stack(blocks), labels


def plain_number(number: float) -> float:
    """Return a Python number, which is an int if it is whole."""
    return int(number) if float(number).is_integer() else float(number)


def _states(values: list[Any], levels: Levels) -> Floats:
    """Return each value's level, NaN for a missing answer, and otherwise `_UNSEEN`."""
    places = find_levels(values, levels)
    states = np.array(places, dtype=np.float64)
    if None not in places:
        return states
    among_numbers = not any(map(is_word, levels))
    # A fraction such as 0.1 may have come through single precision on one side only.
    fractions = {
        np.float32(level): place
        for place, level in enumerate(levels)
        if isinstance(level, float) and not level.is_integer()
    }
    for k in np.flatnonzero(np.isnan(states)):
        if isinstance(values[k], float) and np.float32(values[k]) in fractions:
            states[k] = fractions[np.float32(values[k])]
        elif not is_marker(values[k], among_numbers):
            states[k] = _UNSEEN
    return states


def refuse_stray_words(words: list[Any], column: str) -> NoReturn:
    """Raise an error that names the words in a column of measurements."""
    raise ValueError(
        f"Column {column} is continuous, but holds {listing(map(repr, words))}."
        " Replace each such word with a number, or with NaN if it is no answer, as"
        " pandas.to_numeric(column, errors='coerce') does."
    )
