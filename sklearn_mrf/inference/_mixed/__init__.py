"""Inference in models of discrete and continuous variables."""

from ._continuous import Integral
from ._engine import MixedEngine, normaliser
from ._measured import measured_means
from ._rows import Conditionals, conditionals, draw_gaps, observed_log_potential
from ._statistics import Statistics, expected_statistics
from ._survey import is_tractable, weighted_chains

__all__ = [
    "Conditionals",
    "Integral",
    "MixedEngine",
    "Statistics",
    "conditionals",
    "draw_gaps",
    "expected_statistics",
    "is_tractable",
    "measured_means",
    "normaliser",
    "observed_log_potential",
    "weighted_chains",
]
