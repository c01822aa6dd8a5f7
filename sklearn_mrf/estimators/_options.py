"""Checking the options that estimators share, and aligning them with the columns."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from .._utils.options import check_choice, check_number
from .._utils.types import Ints, Names
from ..graphs import edge_list
from ._table import column_names

MAX_COMPLETE_NODES = 5000


def check_flags(estimator: BaseEstimator, *names: str) -> None:
    """Raise an error unless each named option is True or False."""
    for name in names:
        if not isinstance(value := getattr(estimator, name), bool | np.bool_):
            raise ValueError(f"{name} must be True or False, got {value!r}.")


def check_selection(estimator: BaseEstimator) -> None:
    """Check the options that the two structure learners share."""
    if isinstance(estimator.alpha, str):
        check_choice("alpha", estimator.alpha, ("ebic", "cv"))
    check_flags(estimator, "split_weights")
    check_number("gamma", estimator.gamma, 0)
    check_number("n_folds", estimator.n_folds, 2, integer=True)
    check_number("n_alphas", estimator.n_alphas, 2, integer=True, optional=True)
    check_number("min_ratio", estimator.min_ratio, 1e-12, 1, optional=True)
    check_number("max_iter", estimator.max_iter, 1, integer=True, optional=True)
    check_number("tol", estimator.tol, 0, optional=True)


def allowed_edges(estimator: BaseEstimator) -> Ints:
    """Return the edges of a binary estimator's ``graph``, aligned with its columns."""
    p = estimator.n_features_in_
    if estimator.graph is None and p > MAX_COMPLETE_NODES:
        raise ValueError(
            f"The complete graph is limited to {MAX_COMPLETE_NODES} columns, and X has "
            f"{p}, which make {p * (p - 1) // 2} pairs. Pass a graph of the pairs to "
            "consider, or check that rows are cases and columns are variables."
        )
    return edge_list(estimator.graph, p, column_names(estimator))


def aligned_matrix(matrix: Any, names: Names) -> Any:
    """Put a labelled square table in the columns' order; pass anything else on."""
    if not isinstance(matrix, pd.DataFrame) or names is None:
        return matrix
    if not set(matrix.index) == set(matrix.columns) == set(names):
        raise ValueError(
            "A labelled alpha needs the columns' names on both of its axes."
        )
    return matrix.loc[list(names), list(names)]
