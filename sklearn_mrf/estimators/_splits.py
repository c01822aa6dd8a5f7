"""Turning the option ``cv`` into each row's part in each split."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit, check_cv

from .._utils.options import check_number
from .._utils.types import Bools, Table
from ._weights import Design, labels_for_splitter


def is_fixed(cv: Any) -> bool:
    """Return whether ``cv`` names rows by position, so that it suits only one table."""
    if cv is None or isinstance(cv, Integral):
        return False
    return isinstance(cv, PredefinedSplit) or not hasattr(cv, "split")


def read_splits(cv: Any, X: Table, y: Any, groups: Any) -> Bools:
    """Return which rows train and which test, by row, split and side."""
    n_rows = np.shape(X)[0]
    splits = list(check_cv(cv).split(X, y, groups))
    if not splits:
        raise ValueError("cv gives no split. A generator lasts one fit; pass a list.")
    sides = np.zeros((n_rows, len(splits), 2), dtype=bool)
    try:
        for number, (train, test) in enumerate(splits):
            sides[train, number, 0] = True
            sides[test, number, 1] = True
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"cv must give (train, test) positions among the {n_rows} rows: {error}"
        ) from None
    return sides


def with_splits(design: Design, cv: Any, X: Table, groups: Any) -> Design:
    """Return the design with the user's folds. They also split dropped rows."""
    if cv is None or design.cv is not None:
        return design
    if isinstance(cv, Integral | float):
        check_number("cv", cv, 2, integer=True)
        return replace(design, cv=int(cv))
    labels = labels_for_splitter(groups, design.groups, X)
    return replace(design, cv=read_splits(cv, X, None, labels))
