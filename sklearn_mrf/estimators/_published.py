"""Telling whether rows are those behind the matrix that ``fit_covariance`` got."""

from typing import Any

import numpy as np
import pandas as pd

from .._utils.labels import aligned_matrix
from .._utils.messages import list_pairs, warn
from .._utils.types import Floats, Names, Table
from ._wrappers import unwrap

# Papers print correlations to two decimals, and a covariance may be built from those.
_PRINTED = 0.005
# The decimals to which a covariance may have been rounded, and the slack of doubles.
_DECIMALS = (2, 3, 4, 5, 6)
_SLACK = 1e-6
# A variance may have come from a standard deviation that was rounded, by this share.
_SAME_VARIANCE = 0.01


def _correlations(covariance: Floats) -> Floats:
    spreads = np.sqrt(covariance.diagonal())
    return covariance / np.outer(spreads, spreads)


def _rounding(matrix: Floats) -> float:
    """Return the most by which printing can have moved a cell."""
    for decimals in _DECIMALS:
        scaled = matrix * 10**decimals
        # Tiny cells are all near zero, without having been rounded to it.
        is_coarse = scaled.diagonal().min() > 1 / 2
        if is_coarse and np.allclose(scaled, scaled.round(), rtol=0, atol=_SLACK):
            return 10**-decimals / 2
    return 0.0


def _room(matrix: Floats) -> Floats:
    """Return how far rounding can have moved each correlation of a matrix."""
    variances = matrix.diagonal()
    if (variances == 1).all():
        return np.full(matrix.shape, _PRINTED + _SLACK)
    # r = s_ij / sqrt(s_ii s_jj), and each of the three may be off by the same amount.
    error = _rounding(matrix)
    shares = error / (variances - error)
    of_variances = np.abs(_correlations(matrix)) * np.add.outer(shares, shares) / 2
    of_covariance = np.sqrt(np.outer(shares, shares))
    return np.maximum(of_covariance + of_variances, _PRINTED) + _SLACK


def _in_order_of(matrix: Floats, names: Names, wanted: Names) -> Floats:
    """Return a matrix in the order of a table's columns, by name if both have them."""
    if names is None or wanted is None or set(names) != set(wanted):
        return matrix
    index = pd.Index(list(names), tupleize_cols=False)
    frame = pd.DataFrame(matrix, index, index)
    return aligned_matrix(frame, wanted, "the matrix").to_numpy()


def _check_variances(matrix: Floats, refit: Any) -> None:
    """Refuse rows in other units than a matrix's, where the penalty depends on them."""
    given = matrix.diagonal()
    found = refit._design.columns.spreads**2
    # The matrix's divisor may have been n - 1.
    room = (_SAME_VARIANCE + 1 / refit.n_samples_) * given + _rounding(matrix)
    if (np.abs(given - found) > room).any():
        raise ValueError(
            "These rows do not reproduce the matrix given to fit_covariance: their"
            " variances differ, and with standardize=False the network depends on"
            " them. Rescale the columns, or fit the rows."
        )


def published_matrix(estimator: Any) -> Floats | None:
    """Return what an estimator's ``fit_covariance`` was given, if that was its fit."""
    return estimator._design.matrix if hasattr(estimator, "_design") else None


def check_behind_matrix(estimator: Any, refit: Any, X: Table) -> None:
    """If an estimator was fitted to a matrix, refuse rows that do not reproduce it.

    ``refit`` is its fit to the rows X, which is what resamples of them vary around.
    """
    matrix = published_matrix(estimator)
    if matrix is None:
        return
    refit = unwrap(refit).final
    if refit.n_features_in_ != len(matrix):
        raise ValueError(
            f"The matrix given to fit_covariance had {len(matrix)} columns, but these"
            f" rows have {refit.n_features_in_}. Pass the rows behind it."
        )
    matrix = _in_order_of(matrix, estimator._names, refit._names)
    if not refit.standardize and np.any(refit.alpha_):
        _check_variances(matrix, refit)
    given = _correlations(matrix)
    room = _room(matrix)
    found = refit.correlation_
    if (np.abs(given - found) <= room).all():
        return
    rows = refit._read(X)
    if np.isnan(rows).any():
        table = pd.DataFrame(rows)
        by_pairs = table.corr().to_numpy()
        candidates = (by_pairs, _correlations(table.cov().to_numpy()))
        if any((np.abs(given - one) <= room).all() for one in candidates):
            warn(
                "The matrix given to fit_covariance came from pairwise deletion. The"
                " rows and their resamples are fitted by EM instead, so the estimates"
                " here differ slightly from that fit's. To make them agree, fit the"
                " rows."
            )
            return
        found = np.where(np.isnan(by_pairs), found, by_pairs)
    pair = divmod(int(np.argmax(np.abs(given - found) - room)), len(given))
    raise ValueError(
        "These rows do not reproduce the matrix given to fit_covariance: the pair"
        f" {list_pairs([pair], refit._names)} has a correlation of {given[pair]:.3f}"
        f" there, and of {found[pair]:.3f} here. Each resample would estimate another"
        " network. For rank or polychoric correlations, fit and resample the rows with"
        " GaussianMRF(correlation='rank') or 'polychoric', or for Spearman's pass"
        " X.rank(). Otherwise pass the rows behind the matrix, or resample an unfitted"
        " estimator."
    )
