"""Learners of fully visible binary models."""

from ._data import BinaryData

__all__ = ["BinaryData"]
