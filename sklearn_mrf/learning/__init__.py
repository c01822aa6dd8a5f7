"""From data to a model: plain functions, one file a method."""

from ._binary._cardinality import cardinality_pseudo_ml
from ._gaussian._graphical_lasso import (
    GraphicalLassoResult,
    graphical_lasso,
    graphical_lasso_path,
)

__all__ = [
    "GraphicalLassoResult",
    "cardinality_pseudo_ml",
    "graphical_lasso",
    "graphical_lasso_path",
]
