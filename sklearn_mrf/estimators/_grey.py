"""Reading the input of a restricted Boltzmann machine: binary, or grey in [0, 1]."""

from typing import Any

import numpy as np
from scipy import sparse

from .._utils.messages import label
from .._utils.types import MISSING, Bools, Codes, Names, Table
from ._coding import Coding, NotBinaryError, candidate_codings, encode

# A scaler can leave values this far outside [0, 1].
_ROUNDING = 1e-6


def _is_grey(X: Any) -> bool:
    """Whether every value is NaN or in [0, 1], up to the rounding of a scaler."""
    values = X.data if sparse.issparse(X) else X
    low = np.fmin.reduce(values, axis=None, initial=0)
    high = np.fmax.reduce(values, axis=None, initial=0)
    return bool(low >= -_ROUNDING and high <= 1 + _ROUNDING)


def grey_coding(
    X: Any, coding: Any, binarize: float | None, names: Names
) -> tuple[Codes | None, Coding]:
    """Return the codes, or None if X is on the 0/1 scale already, and the coding."""
    candidates = candidate_codings(coding, X.dtype)
    may_be_grey = binarize is None and tuple(candidates[0]) == (0, 1)
    if may_be_grey and _is_grey(X):
        return None, candidates[0]
    try:
        return encode(X, coding, binarize, names)
    except NotBinaryError:
        if may_be_grey and not _mostly_other_codes(X, candidates[1:]):
            raise _range_error(X, names) from None
        raise


def _out_of_range(values: np.ndarray) -> Bools:
    return (values < -_ROUNDING) | (values > 1 + _ROUNDING)


def _mostly_other_codes(X: Any, codings: list[Coding]) -> bool:
    """Whether a coding such as 1/2 explains most cells, and more than [0, 1] does."""
    values = X.data if sparse.issparse(X) else X
    n_seen = np.prod(X.shape) - np.isnan(values).sum()
    n_in_range = n_seen - _out_of_range(values).sum()
    n_coded = max((np.isin(values, list(pair)).sum() for pair in codings), default=0)
    return bool(n_coded > max(n_in_range, n_seen / 2))


def _range_error(X: Any, names: Names) -> ValueError:
    """Return an error that names the cell furthest outside [0, 1]."""
    cells = sparse.coo_array(X.astype(np.float64))
    worst = np.nanargmax(np.abs(cells.data - 0.5))
    return ValueError(
        f"Column {label(cells.col[worst], names)} holds the value"
        f" {cells.data[worst]:.7g}, but values must be binary or lie in [0, 1]. Scale"
        " them, for example with MinMaxScaler(clip=True) or by dividing by 255; or pass"
        " binarize=threshold. Replace a missing-answer code with NaN."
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
        return encode(X, (0, 1), None, names)[0]
    except NotBinaryError as error:
        raise ValueError(
            f"{error.cell}, and grey values have no likelihood. Pass binarize=0.5, or "
            "round the values first."
        ) from None
