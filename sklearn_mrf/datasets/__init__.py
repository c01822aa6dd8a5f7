"""Generators of models and data."""

# Names outside __all__ are for the higher layers, and are not public.
from ._binary import grow_grid as grow_grid
from ._binary import make_binary_model, make_grid_model, make_random_edges_model
from ._bipartite import make_bipartite_model, make_checkerboard_model
from ._digits import load_binary_digits
from ._gaussian import make_gaussian_model
from ._mixed import make_mixed_model, make_potts_model
from ._segmentation import segmentation_model

__all__ = [
    "load_binary_digits",
    "make_binary_model",
    "make_bipartite_model",
    "make_checkerboard_model",
    "make_gaussian_model",
    "make_grid_model",
    "make_mixed_model",
    "make_potts_model",
    "make_random_edges_model",
    "segmentation_model",
]
