"""Exact inference in Gaussian models."""

from ._engine import GaussianEngine
from ._rows import ConditionedRows, condition_rows, leave_one_out

__all__ = ["ConditionedRows", "GaussianEngine", "condition_rows", "leave_one_out"]
