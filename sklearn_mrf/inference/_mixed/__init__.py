"""Inference in models of discrete and continuous variables."""

from ._engine import MixedEngine, normaliser
from ._rows import Conditionals, conditionals, draw_gaps, observed_log_potential
from ._statistics import Statistics, expected_statistics

__all__ = [
    "Conditionals",
    "MixedEngine",
    "Statistics",
    "conditionals",
    "draw_gaps",
    "expected_statistics",
    "normaliser",
    "observed_log_potential",
]
