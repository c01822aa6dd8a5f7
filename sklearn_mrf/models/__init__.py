"""Immutable model parameters."""

from ._binary import BinaryModel
from ._bipartite import BipartiteModel
from ._gaussian import GaussianModel

__all__ = ["BinaryModel", "BipartiteModel", "GaussianModel"]
