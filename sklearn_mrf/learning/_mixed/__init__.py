"""Learners of models with discrete and continuous variables."""

from ._copies import near_copies_of
from ._data import MixedData
from ._known_graph import fit_graph
from ._methods import MIXED_LEARNERS, MixedLearner
from ._pairs import pair_sizes

__all__ = [
    "MIXED_LEARNERS",
    "MixedData",
    "MixedLearner",
    "fit_graph",
    "near_copies_of",
    "pair_sizes",
]
