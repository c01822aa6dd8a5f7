"""Exact inference in Gaussian models."""

from ._rows import ConditionedRows, condition_rows, leave_one_out

__all__ = ["ConditionedRows", "condition_rows", "leave_one_out"]
