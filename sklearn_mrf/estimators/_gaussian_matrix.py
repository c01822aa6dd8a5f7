"""Reading the matrix and the means that ``fit_covariance`` is given."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.arrays import finite_array
from .._utils.labels import aligned
from .._utils.types import Floats, Table
from ..learning._gaussian import read_covariance
from ._base import Estimator
from ._table import read_table


def read_matrix(estimator: Estimator, matrix: Table) -> Floats:
    """Put labelled rows in the columns' order, and mirror a lone triangle."""
    if isinstance(matrix, pd.DataFrame) and set(matrix.index) == set(matrix.columns):
        matrix = aligned(matrix, list(matrix.columns), "the matrix", axis=0)
    S = read_table(estimator, matrix, reset=True, dtype=np.float64)
    if S.shape[0] == S.shape[1]:
        S = np.where(np.isnan(S), S.T, S)
    return read_covariance(S, estimator._names)


def read_location(estimator: Estimator, location: ArrayLike | None) -> Floats:
    """Return the means in the order of the matrix's columns, or zeros."""
    p = estimator.n_features_in_
    if location is None:
        return np.zeros(p)
    location = aligned(location, estimator._names, "location")
    mean = finite_array(location, "location", 1)
    if mean.shape != (p,):
        raise ValueError(f"location needs one mean for each of the {p} variables.")
    return mean
