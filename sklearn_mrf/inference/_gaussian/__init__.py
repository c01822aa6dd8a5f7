"""Exact inference in Gaussian models."""

from ._engine import GaussianEngine
from ._rows import ConditionedRows, GappyRows, condition_rows, leave_one_out

__all__ = [
    "ConditionedRows",
    "GappyRows",
    "GaussianEngine",
    "condition_rows",
    "leave_one_out",
]
