"""Exact inference in Gaussian models."""

from ._engine import MAX_SPARSE_STD, GaussianEngine
from ._rows import ConditionedRows, GappyRows, condition_rows, leave_one_out

__all__ = [
    "MAX_SPARSE_STD",
    "ConditionedRows",
    "GappyRows",
    "GaussianEngine",
    "condition_rows",
    "leave_one_out",
]
