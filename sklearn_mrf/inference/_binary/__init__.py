"""Inference in binary models, with or without hidden units."""

from ._cardinality import first_multipliers, log_binomials, psi, subspace
from ._gibbs import LANES, GibbsChains
from ._harmonic import HarmonicField
from ._junction_tree import (
    MAX_MEMORY,
    TooWideError,
    compile_tree,
    fits,
    moments,
    require_fit,
    tree_of,
)
from ._layers import Enumeration, enumeration_is_best
from ._propagation import Beliefs, binary_entropy, propagate
from ._rows import rest_of, solve_in_parts
from ._visible_rows import flipped_fields, hidden_chances

__all__ = [
    "LANES",
    "MAX_MEMORY",
    "Beliefs",
    "Enumeration",
    "GibbsChains",
    "HarmonicField",
    "TooWideError",
    "binary_entropy",
    "compile_tree",
    "enumeration_is_best",
    "first_multipliers",
    "fits",
    "flipped_fields",
    "hidden_chances",
    "log_binomials",
    "moments",
    "propagate",
    "psi",
    "require_fit",
    "rest_of",
    "solve_in_parts",
    "subspace",
    "tree_of",
]
