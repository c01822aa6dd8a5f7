"""Learners of Gaussian models."""

from ._curved import for_resampling
from ._data import GaussianData, Moments, Normal, PublishedCovariance
from ._derived import Derived, as_linked, links_among
from ._graphical_lasso import (
    GraphicalLassoResult,
    graphical_lasso,
    graphical_lasso_path,
)
from ._latent import LatentCorrelations, Thresholds
from ._latent_gaps import standardise_latent
from ._latent_learners import LATENT_LEARNERS
from ._latent_pairs import latent_partial_correlations
from ._learners import GAUSSIAN_LEARNERS, GaussianFit, GaussianLearner, derived_among
from ._matrices import check_size, no_solution, read_covariance, read_penalty
from ._missed import missed_edges, misses_of_graph, tail_inflation
from ._pairs import partial_correlations, partial_correlations_of_rows
from ._regressions import GaussianRegressions
from ._solver import GlassoSolver, NoSolutionError
from ._standardise import (
    Standardised,
    column_moments,
    standardise_covariance,
    standardise_rows,
)
from ._stepwise import refit

__all__ = [
    "GAUSSIAN_LEARNERS",
    "LATENT_LEARNERS",
    "Derived",
    "GaussianData",
    "GaussianFit",
    "GaussianLearner",
    "GaussianRegressions",
    "GlassoSolver",
    "GraphicalLassoResult",
    "LatentCorrelations",
    "Moments",
    "NoSolutionError",
    "Normal",
    "PublishedCovariance",
    "Standardised",
    "Thresholds",
    "as_linked",
    "check_size",
    "column_moments",
    "derived_among",
    "for_resampling",
    "graphical_lasso",
    "graphical_lasso_path",
    "latent_partial_correlations",
    "links_among",
    "missed_edges",
    "misses_of_graph",
    "no_solution",
    "partial_correlations",
    "partial_correlations_of_rows",
    "read_covariance",
    "read_penalty",
    "refit",
    "standardise_covariance",
    "standardise_latent",
    "standardise_rows",
    "tail_inflation",
]
