"""Reading weights and groups, the same way in every estimator."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from .._utils.options import check_choice
from .._utils.types import MISSING, Bools, Floats, Ints, Table
from ..learning import Links, WeightedRows, kish_scaled
from ._fingerprint import SAME_CELLS, Fingerprint, check_same_columns, fingerprint

R = TypeVar("R", bound=WeightedRows)
#: Numberings of the rows, within which a table of counts would not repeat one.
Strata = list[Ints | None]

WEIGHT_KINDS = ("auto", "frequency", "sampling")
# Every double from here on is whole, so that being whole says nothing.
_EXACT_INTEGERS = 2**53
# Cases are counted, dealt and drawn in 64-bit integers.
_MOST_CASES = 9e18
# A count that was computed as a share times a total is whole to within this.
_ROUNDING = 1e-9
# Whole weights whose median is above this are far above 1.
_LARGE_COUNT = 10
# Fewer distinct rows than this may well be a list of patterns.
_MANY_ROWS = 100
# A column of measurements has a value of its own in most rows.
_MEASURED_SHARE = 0.5
# Totals that differ by less than this share are the same, to rounding.
_SAME_TOTAL = 1e-6


@dataclass(frozen=True, eq=False)
class Design:
    """How a table's rows were sampled, in the terms of `WeightedRows`.

    A meta-estimator passes one to ``fit`` as ``sample_weight``, already read.
    """

    weights: Floats | None = None
    groups: Ints | None = None
    sampling: bool = False
    copies: Floats | None = None
    cv: int | Bools | None = None
    #: Whether the rows are one class of a classifier, which uses only their density.
    is_class: bool = False
    #: For resamples, the copies and totals that the whole table's fit set aside.
    links: Links | None = None

    def attach(self, data: R) -> R:
        """Return the table's rows with this design, less those of zero weight."""
        data = replace(
            data,
            weights=self.weights,
            groups=self.groups,
            sampling=self.sampling,
            copies=self.copies,
            cv=self.cv,
        )
        if self.weights is None:
            return data
        return data.reweighted(self.weights)

    def part(self, index: Bools, weights: Floats | None) -> "Design":
        """Return the design of some rows. Rows of a single group count as ungrouped."""
        groups = None
        if self.groups is not None and len(np.unique(self.groups[index])) > 1:
            groups = np.unique(self.groups[index], return_inverse=True)[1]
        cv = self.cv[index] if isinstance(self.cv, np.ndarray) else self.cv
        return Design(weights, groups, self.sampling, cv=cv)


def _aligned(values: Any, X: Table, name: str) -> Any:
    """Put a labelled Series in the order of a frame's rows; pass anything else on."""
    if not isinstance(values, pd.Series | pd.DataFrame) or not isinstance(
        X, pd.DataFrame
    ):
        return values
    if len(values) != len(X) or values.index.equals(X.index):
        return values
    if not (values.index.isin(X.index).all() and X.index.isin(values.index).all()):
        # Other labels altogether, as after reset_index, say nothing about the order.
        return values
    if not (values.index.is_unique and X.index.is_unique):
        raise ValueError(
            f"{name} has the labels of X's rows in another order, and they repeat, so"
            f" it cannot be aligned. Reorder it, or pass {name}.to_numpy()."
        )
    return values.reindex(X.index)


def read_weights(
    sample_weight: ArrayLike | Design | None, n_rows: int, X: Table = None
) -> Floats | None:
    """Return one non-negative weight a row, or None for unweighted rows."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Design):
        return sample_weight.weights
    if isinstance(sample_weight, str):
        raise ValueError(
            f"sample_weight needs the weights themselves, not {sample_weight!r}. Take a"
            f" column out of the table with X.pop({sample_weight!r}), and pass that."
        )
    given = _aligned(sample_weight, X, "sample_weight")
    if np.ma.isMaskedArray(given):
        given = np.ma.filled(given.astype(np.float64), np.nan)
    weights = np.array(given, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight needs one value for each of the {n_rows} rows, got shape "
            f"{weights.shape}."
        )
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; one must be non-zero.")
    return weights


def _flat_labels(groups: Any, n_rows: int, X: Table) -> np.ndarray:
    labels = _aligned(groups, X, "groups")
    if isinstance(labels, list | tuple):
        # NumPy would split tuples into columns, and turn 1 and "1" into one label.
        labels = pd.Series(labels, dtype=object)
    if np.ma.isMaskedArray(labels):
        labels = np.ma.filled(labels.astype(object), np.nan)
    labels = np.asarray(labels)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups needs one label for each of the {n_rows} rows, got shape"
            f" {labels.shape}."
        )
    return labels.ravel()


def read_groups(groups: Any, n_rows: int, X: Table = None) -> Ints | None:
    """Number the groups from 0, in their labels' order where those have one."""
    if groups is None:
        return None
    labels = pd.Series(_flat_labels(groups, n_rows, X))
    try:
        codes = labels.factorize(sort=True)[0]
    except TypeError:
        codes = labels.factorize()[0]
    if (codes < 0).any():
        raise ValueError(
            f"groups has no label for row {codes.argmin()}. Drop such rows, or give"
            " each a group of its own."
        )
    return codes.astype(np.int64)


def labels_for_splitter(groups: Any, codes: Ints | None, X: Table) -> Any:
    """Return the user's own labels of the groups if NumPy can hold them, else codes."""
    if groups is None or codes is None:
        return codes
    labels = pd.Series(_flat_labels(groups, len(codes), X)).infer_objects()
    is_mixed = pd.api.types.infer_dtype(labels).startswith("mixed")
    return codes if is_mixed else labels.to_numpy()


def _are_whole(weights: Floats) -> bool:
    positive = weights[weights > 0]
    nearest = positive.round().clip(1)
    is_whole = np.abs(positive - nearest) <= _ROUNDING
    return bool(is_whole.all() and positive.max() < _EXACT_INTEGERS)


def _why_not_counts(rows: Any, weights: Floats, strata: Strata) -> str | None:
    """Return what speaks against reading whole weights as counts of their rows."""
    kept = weights > 0
    if np.median(weights[kept]) <= _LARGE_COUNT:
        return None
    cells = rows.toarray() if sparse.issparse(rows) else np.asarray(rows)
    table = pd.DataFrame(cells[kept])
    n_rows = len(table)
    keys = [pd.Series(numbers[kept]) for numbers in strata if numbers is not None]
    if pd.concat([table, *keys], axis=1, ignore_index=True).duplicated().any():
        return "some rows also repeat, which a table of counts would have merged"
    shares = [table[j].value_counts(normalize=True, dropna=False) for j in table]
    if max(map(len, shares)) > max(_MEASURED_SHARE * n_rows, _LARGE_COUNT):
        return "the rows are measurements, which do not recur exactly"
    # Two rows agree in a column with the sum of its values' squared shares.
    chance = np.prod([share @ share for share in shares])
    if n_rows >= _MANY_ROWS and chance * n_rows**2 < 1:
        return "the rows are too varied for each to have recurred so often"
    return None


def _are_sampling(kind: str, rows: Any, weights: Floats, strata: Strata) -> bool:
    if kind != "auto":
        return kind == "sampling"
    if not _are_whole(weights):
        return True
    if reason := _why_not_counts(rows, weights, strata):
        typical = np.median(weights[weights > 0])
        raise ValueError(
            f"sample_weight holds whole numbers around {typical:g}, but {reason}. Set"
            " weight_kind='sampling' if they scale a sample up to a population, or"
            " weight_kind='frequency' if each row was observed that many times."
        )
    return False


def read_design(
    estimator: Any,
    rows: Any,
    sample_weight: ArrayLike | Design | None,
    groups: ArrayLike | None,
    X: Table = None,
    classes: Ints | None = None,
) -> Design:
    """Return the weights and groups of ``rows``, which are the table X as numbers.

    X only supplies the labels by which a Series is aligned. A table of counts may
    repeat a row in another group, or in another of the ``classes``.
    """
    if isinstance(sample_weight, Design):
        return sample_weight
    kind = getattr(estimator, "weight_kind", "frequency")
    check_choice("weight_kind", kind, WEIGHT_KINDS)
    X = rows if X is None else X
    # Anything but a table is left for the estimator to refuse.
    n_rows = (np.shape(rows) or (0,))[0]
    weights = read_weights(sample_weight, n_rows, X)
    codes = read_groups(groups, n_rows, X)
    if codes is not None:
        _refuse_one_group(codes if weights is None else codes[weights > 0])
    if weights is None:
        return Design(None, codes)
    if _are_sampling(kind, rows, weights, [codes, classes]):
        return Design(kish_scaled(weights), codes, sampling=True)
    if weights.max() > _MOST_CASES or weights.sum() > _MOST_CASES:
        raise ValueError(
            f"As frequencies, sample_weight adds up to more than {_MOST_CASES:g} cases,"
            " which cannot be counted. For weights without a scale, set"
            " weight_kind='sampling'."
        )
    return Design(weights, codes)


def check_groups(data: WeightedRows) -> None:
    """Refuse the rows that are left to learn from, if they are all of one group."""
    if data.groups is not None:
        _refuse_one_group(data.groups)


def _refuse_one_group(groups: Ints) -> None:
    if groups.min() == groups.max():
        raise ValueError(
            "groups puts every row in one group, which leaves nothing independent to"
            " compare. Leave it out, or name smaller groups, such as blocks of rows."
        )


class _Fitted(NamedTuple):
    """What a fit remembers of its rows."""

    total: float
    sampling: bool = False
    n_groups: int = 0
    #: Whether any weight differs from 1.
    weighted: bool = False
    #: None after a fit to a published matrix.
    columns: Fingerprint | None = None
    #: That matrix, as it was given.
    matrix: Floats | None = None
    #: The rows used, those of them with gaps, and the gaps, whatever their weights.
    n_rows: int = 0
    n_incomplete: int = 0
    n_gaps: int = 0


def _are_gaps(rows: np.ndarray) -> Bools:
    """Return which cells are unobserved, among measurements or among codes."""
    return np.isnan(rows) if rows.dtype.kind == "f" else rows == MISSING


def _describe(data: WeightedRows) -> _Fitted:
    n_groups = 0 if data.groups is None else int(data.groups.max(initial=-1)) + 1
    weighted = bool((data.frequencies != 1).any())
    gaps = np.zeros(0) if data.complete else _are_gaps(data.rows).sum(axis=1)
    return _Fitted(
        data.total,
        data.sampling,
        n_groups,
        weighted,
        fingerprint(data),
        n_rows=data.rows.shape[0],
        n_incomplete=int(np.count_nonzero(gaps)),
        n_gaps=int(gaps.sum()),
    )


def record_design(estimator: Any, data: Any, matrix: Floats | None = None) -> None:
    """Set ``n_samples_`` from the rows of a fit, or from a published ``matrix``."""
    estimator.n_samples_ = data.total
    estimator._design = _Fitted(data.total, matrix=matrix)
    if isinstance(data, WeightedRows):
        check_groups(data)
        estimator._design = _describe(data)


def check_same_design(estimator: Any, data: WeightedRows) -> None:
    """Refuse rows, weights or groups that contradict those of the fit.

    ``data`` must have lost the rows that the fit dropped. Groups may be added.
    """
    given = _describe(data)
    _check_same(estimator._design, given)
    check_same_columns(estimator._design.columns, given.columns, data.names, SAME_CELLS)


def check_same_fit(estimator: Any, refit: Any, tolerance: float = SAME_CELLS) -> None:
    """Refuse a refit whose rows, weights or groups contradict those of the fit.

    The columns' means and spreads may differ by ``tolerance`` standard deviations.
    """
    fitted = estimator._design
    _check_same(fitted, refit._design)
    check_same_columns(fitted.columns, refit._design.columns, refit._names, tolerance)


def _check_same(fitted: _Fitted, given: _Fitted) -> None:
    lacks_weights = not given.weighted or (fitted.sampling and not given.sampling)
    if fitted.weighted and lacks_weights:
        kind = "sampling" if fitted.sampling else "frequency"
        raise ValueError(f"The fit had {kind} weights. Pass the same sample_weight.")
    if abs(given.total - fitted.total) > _SAME_TOTAL * fitted.total:
        raise ValueError(
            f"The fit had a sample size of {fitted.total:.7g}, but these rows and"
            f" weights make {given.total:.7g}. Pass the X and sample_weight of the fit."
        )
    if fitted.n_groups and given.n_groups != fitted.n_groups:
        raise ValueError(
            f"The fit had {fitted.n_groups} groups, but {given.n_groups or 'none'} were"
            " given here. Pass the groups of the fit."
        )
