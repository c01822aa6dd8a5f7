"""Learners of Gaussian models."""

from ._data import GaussianData, PublishedCovariance
from ._graphical_lasso import (
    GraphicalLassoResult,
    graphical_lasso,
    graphical_lasso_path,
)
from ._learners import GAUSSIAN_LEARNERS, GaussianFit, GaussianLearner
from ._matrices import check_size, no_solution, read_covariance, read_penalty
from ._pairs import partial_correlations, partial_correlations_of_rows
from ._regressions import GaussianRegressions
from ._solver import GlassoSolver, NoSolutionError
from ._standardise import (
    Standardised,
    column_moments,
    standardise_covariance,
    standardise_rows,
)

__all__ = [
    "GAUSSIAN_LEARNERS",
    "GaussianData",
    "GaussianFit",
    "GaussianLearner",
    "GaussianRegressions",
    "GlassoSolver",
    "GraphicalLassoResult",
    "NoSolutionError",
    "PublishedCovariance",
    "Standardised",
    "check_size",
    "column_moments",
    "graphical_lasso",
    "graphical_lasso_path",
    "no_solution",
    "partial_correlations",
    "partial_correlations_of_rows",
    "read_covariance",
    "read_penalty",
    "standardise_covariance",
    "standardise_rows",
]
