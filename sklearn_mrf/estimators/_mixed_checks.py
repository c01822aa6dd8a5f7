"""Checks of a mixed table for what breaks the model's assumptions."""

import numpy as np

from .._utils.messages import list_nodes, skips_checks, warn
from .._utils.types import MISSING, Floats, Ints, Names
from ..learning import binary_totals, determined_sets, nested_sets
from ..learning._mixed import MixedData
from ._diagnostics import (
    warn_if_collinear,
    warn_if_serial,
    without_stray_codes,
)
from ._runs import smooth_columns
from ._ticks import TICK_ADVICE
from ._variables import Variable, Variables
from ._wild_rows import WildRows
from ._words import as_number, is_word

# Fewer whole numbers than this may be consecutive by chance.
_LEAST_NUMBERED = 20


def check_mixed(data: MixedData, variables: Variables, wild: WildRows) -> bool:
    """Check the rows of a fit, and return whether they may hold a copy or a total."""
    if skips_checks():
        return True
    X = checked_amounts(data.rows, variables)[~wild.rows]
    wild.warn(data.names, "transform a skewed column")
    if data.groups is None:
        warn_if_serial(smooth_columns(X), data.names)
    _warn_of_row_numbers(data)
    sets = _tied_sets(data, X)
    warn_if_collinear(sets, data.names)
    return bool(sets)


def checked_amounts(rows: Floats, variables: Variables) -> Floats:
    """Return states as the user's own numbers. Warn of stray codes, and drop those."""
    columns = zip(variables.columns, rows.T, strict=True)
    amounts = np.column_stack([_amounts(one, states) for one, states in columns])
    return without_stray_codes(amounts, variables.names)


def _amounts(variable: Variable, states: Floats) -> Floats:
    """Return a column in the numbers that the user wrote, if it has any."""
    if variable.kind == "nominal":
        # It has no amounts. As a constant, it passes every check of those.
        return np.zeros(len(states))
    if not variable.is_discrete or any(map(is_word, variable.levels)):
        return states
    numbers = np.array([*map(as_number, variable.levels), np.nan])
    return numbers[np.fmax(states, MISSING).astype(np.intp)]


def _tied_sets(data: MixedData, amounts: Floats) -> list[Ints]:
    """Return the sets of columns in which one is a copy, a total or a grouping."""
    sets = determined_sets(amounts)
    others = [data.discrete[pair] for pair in nested_sets(data.codes.T)]
    binary = np.flatnonzero(data.n_levels == 2)
    if len(binary) > 2:
        codes = data.codes[data.places[binary]].T.astype(np.int8)
        others += [binary[part] for part in binary_totals(codes)]
    for columns in others:
        if not any(np.isin(columns, known).all() for known in sets):
            sets.append(columns)
    return sets


def _warn_of_row_numbers(data: MixedData) -> None:
    """Name the measurements that are really the rows' numbers."""
    n_rows = len(data.rows)
    spans = np.ptp(data.rows, axis=0)
    suspects = np.flatnonzero((spans == n_rows - 1) & (data.n_levels == 0)).tolist()
    numbered = [j for j in suspects if (np.diff(np.sort(data.rows[:, j])) == 1).all()]
    if numbered and n_rows >= _LEAST_NUMBERED:
        warn(
            f"Column {list_nodes(numbered, data.names)} numbers the rows, like an"
            " identifier, and was fitted as a measurement. Drop it, unless it is one."
        )


def warn_of_constants(rows: Floats, columns: Ints, names: Names) -> None:
    """Name columns that never vary. Those with gaps may be tick boxes."""
    if len(columns):
        has_gaps = np.isnan(rows[:, columns]).any()
        warn(
            f"Column {list_nodes(columns, names)} is constant, so it is isolated."
            + (f" {TICK_ADVICE}" if has_gaps else "")
        )
