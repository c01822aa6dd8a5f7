"""Noticing tick boxes, whose blanks mean "no" and would be read as missing."""

from typing import Any

import numpy as np

from .._utils.messages import list_nodes, warn
from .._utils.types import Names

#: The way out, for a message about any mark and blanks.
TICK_ADVICE = (
    'If a blank means "not ticked", fill it: with fillna(0) where a tick is 1, or with'
    " notna() for any other mark."
)
# The first few rows clear most columns of an ordinary table, whose rest goes unread.
_FIRST_ROWS = (4, 64)
# A column has suspiciously many blanks this many Poisson deviations above the usual.
_DEVIATIONS = 3


def _ticked_columns(values: Any) -> np.ndarray:
    """Return the positions of the columns that hold nothing but 1 and NaN."""
    # Integers have no blanks, and those of a sparse table are zeros already.
    if not isinstance(values, np.ndarray) or values.dtype.kind != "f":
        return np.empty(0, dtype=np.int64)
    suspects = np.arange(values.shape[1])
    for n_rows in (*_FIRST_ROWS, len(values)):
        cells = values[:n_rows, suspects]
        suspects = suspects[((cells == 1) | np.isnan(cells)).all(axis=0)]
    return suspects


def refuse_ticks(values: Any) -> None:
    """Refuse a table of nothing but ones and blanks, in which no column varies."""
    if len(_ticked_columns(values)) < values.shape[1]:
        return
    blank = np.isnan(values)
    if blank.any() and not blank.all():
        rows = "Every row has" if blank.any(axis=1).all() else "Some rows have"
        raise ValueError(
            f"{rows} a NaN, and every other cell is 1 or yes, as in a table of tick"
            f" boxes. NaN is a missing answer, so no column varies. {TICK_ADVICE}"
        )


def warn_about_ticks(values: Any, decided: set[int], names: Names) -> None:
    """Name the columns of only 1 and blank that have more blanks than is usual here.

    With no more than the other columns have, everyone who answered simply said yes.
    """
    ticked = _ticked_columns(values)
    if not 0 < len(ticked) < values.shape[1]:
        return
    n_blank = np.isnan(values).sum(axis=0)
    usual = np.median(np.delete(n_blank, ticked))
    most = usual + _DEVIATIONS * np.sqrt(usual + 1)
    odd = [j for j in ticked if most < n_blank[j] < len(values) and j not in decided]
    if odd:
        warn(
            f"Column {list_nodes(odd, names)} holds only 1 or yes and blanks, as a tick"
            f" box does, so it is read as constant. {TICK_ADVICE} If blanks are missing"
            " answers, name the column in coding to say so."
        )
