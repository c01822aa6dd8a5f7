"""Reading the input of a restricted Boltzmann machine: binary, or grey in [0, 1]."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse

from .._utils.messages import label
from .._utils.types import MISSING, Codes, Names, Table
from ._binary_table import (
    NotBinaryError,
    Pairs,
    check_ticks,
    decide_and_encode,
    declared_pairs,
    encode,
    encode_numbers,
    read_option,
)
from ._coding import Coding
from ._table import Cells

# A scaler can leave values this far outside [0, 1].
_ROUNDING = 1e-6


def _is_grey(X: Any) -> bool:
    """Whether every value is NaN or in [0, 1], up to the rounding of a scaler."""
    values = X.data if sparse.issparse(X) else X
    low = np.fmin.reduce(values, axis=None, initial=0)
    high = np.fmax.reduce(values, axis=None, initial=0)
    return bool(low >= -_ROUNDING and high <= 1 + _ROUNDING)


def decide_grey(
    cells: Cells, option: Any, binarize: float | None
) -> tuple[Codes | None, Coding]:
    """Return the codes, or None if the table is on the 0/1 scale, and the coding."""
    if binarize is not None:
        return decide_and_encode(cells, option, binarize)
    given = read_option(option, cells)
    coding = given if isinstance(given, Coding) else _grey_coding(cells, given)
    if not _may_be_grey(coding):
        return decide_and_encode(cells, option, None)
    if _is_grey(coding.numbers(cells)):
        check_ticks(cells, given, coding)
        return None, coding
    with _as_range_error(cells, coding):
        return decide_and_encode(cells, option, None)


def encode_grey(cells: Cells, coding: Coding, binarize: float | None) -> Codes | None:
    """Return the codes in a known coding, or None for a table on the 0/1 scale."""
    if binarize is not None or not _may_be_grey(coding):
        return encode(cells, coding, binarize)
    if _is_grey(coding.numbers(cells)):
        return None
    with _as_range_error(cells, coding):
        return encode(cells, coding, None)


def _grey_coding(cells: Cells, given: Pairs) -> Coding:
    """Return the coding in which every column that does not say otherwise is 0/1."""
    declared = declared_pairs(cells, given)
    if cells.values.dtype.kind == "b" and not given:
        return Coding(False, True)
    if not declared:
        return Coding(0, 1)
    pairs = [declared.get(j, (0, 1)) for j in range(cells.values.shape[1])]
    return Coding.of_columns(pairs, cells.names)


def _may_be_grey(coding: Coding) -> bool:
    off, on = coding.stand_ins()
    return bool(np.all(off == 0) and np.all(on == 1))


@contextmanager
def _as_range_error(cells: Cells, coding: Coding) -> Iterator[None]:
    """Where grey values would do, blame the cell outside [0, 1] and not a grey one."""
    try:
        yield
    except NotBinaryError as error:
        if error.in_other_codes:
            raise
        raise _range_error(coding.numbers(cells), cells.names) from None


def _range_error(X: Any, names: Names) -> ValueError:
    """Return an error that names the cell furthest outside [0, 1]."""
    cells = sparse.coo_array(X.astype(np.float64))
    worst = np.nanargmax(np.abs(cells.data - 0.5))
    return ValueError(
        f"Column {label(cells.col[worst], names)} holds the value"
        f" {cells.data[worst]:.7g}, but values must be binary or lie in [0, 1]. Scale"
        " them, for example with MinMaxScaler(clip=True) or by dividing by 255; or pass"
        " binarize=threshold. For measurements, pass visible='gaussian'. Replace a"
        " missing-answer code with NaN."
    )


def working_dtype(X: Table) -> type:
    """Return float32 for a table that is wholly so, and otherwise float64.

    Judge it before conversion, which makes float32 of small nullable integers too.
    """
    dtypes = getattr(X, "dtypes", [getattr(X, "dtype", None)])
    single = {str(dtype).lower() for dtype in dtypes} == {"float32"}
    return np.float32 if single else np.float64


def codes_to_grey(codes: Codes, dtype: type) -> np.ndarray:
    """Return codes as floats, with NaN for missing cells."""
    values: np.ndarray = codes.astype(dtype)
    values[codes == MISSING] = np.nan
    return values


def grey_to_codes(X: Any, names: Names) -> Codes:
    """Return the codes of a table on the 0/1 scale that has no grey value."""
    try:
        return encode_numbers(X, Coding(0, 1), names)
    except NotBinaryError as error:
        raise ValueError(
            f"{error.cell}, and grey values have no likelihood. Pass binarize=0.5, or "
            "round the values first. For measurements, pass visible='gaussian'."
        ) from None
