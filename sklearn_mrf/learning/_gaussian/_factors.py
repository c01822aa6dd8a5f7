"""Common factors that a sparse graph cannot carry.

A factor that moves hundreds of columns links every pair by a partial correlation far
too small to detect. The graph then misses most of the variance of any sum of them. So
the rows are taken as ``L f + e``: standard normal factors f, and an e on the graph.
"""

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

from ..._utils.types import Floats
from .._em import Settling, expectation_maximisation
from .._learner import Fit
from .._settings import PathSettings
from ._data import Data, Moments, Normal
from ._known_graph import KnownGraphSolver
from ._path import MomentsStep
from ._solver import NoSolutionError, Solution

# Among fewer columns, or below this eigenvalue, a factor's pairs can be told apart.
_LEAST_NODES = 50
_LEAST_EIGENVALUE = 10
_MOST_FACTORS = 20
# An eigenvalue must be this many times the largest that the graph would give by chance.
_CLEARLY = 1.25
_SETTLING = Settling(
    tolerance=2e-3,
    max_steps=100,
    complaint="EM for the common factors stopped after {steps} steps, with a"
    " correlation still moving by {change:.2g}. Drop columns that are mostly missing.",
)


def _components(S: Floats, n_components: int) -> tuple[Floats, Floats]:
    """Return the correlations' leading eigenvalues, and their vectors as columns."""
    root = np.sqrt(S.diagonal())
    vectors, values, _ = randomized_svd(
        S / np.outer(root, root), n_components, n_iter=4, random_state=0
    )
    return values, vectors


def _count_factors(data: Data, fitted: Floats) -> int:
    """Return how many leading components include all that a fit falls short of."""
    p = data.n_nodes
    # Gaps that were filled without a factor would hide it, so pairs keep to their rows.
    filled = data.first_moments.covariance
    S = filled / np.where(data.coverage, data.coverage, np.inf)
    np.fill_diagonal(S, filled.diagonal())
    n_samples = data.total * np.mean(data.coverage)
    root = np.sqrt(S.diagonal())
    W = fitted / np.outer(root, root)
    values, vectors = _components(S, _MOST_FACTORS)
    carried = np.einsum("ik,ik->k", vectors, W @ vectors)
    # Chance raises an eigenvalue, up to the edge of the Marchenko-Pastur law.
    ratio = p / n_samples
    bulk = np.minimum(carried, np.vdot(W, W) / p)
    by_chance = carried + ratio + 2 * np.sqrt(ratio * bulk)
    missed = values > np.maximum(_CLEARLY * by_chance, _LEAST_EIGENVALUE)
    return int(np.flatnonzero(missed).max(initial=-1)) + 1


def _loadings(S: Floats, n_factors: int, n_samples: float) -> Floats:
    """Return those of probabilistic PCA, less what noise adds to each eigenvalue."""
    p = len(S)
    values, vectors = _components(S, n_factors)
    noise = (p - values.sum()) / (p - n_factors) * (1 + p / n_samples)
    strengths = np.sqrt((values - noise).clip(0))
    return np.sqrt(S.diagonal())[:, None] * vectors * strengths


def _plus_factors(rest: Solution, loadings: Floats) -> Solution:
    """Return the solution whose covariance has ``L L'`` more, by Woodbury's formula."""
    pulls = rest.precision @ loadings
    root = linalg.cholesky(np.eye(loadings.shape[1]) + loadings.T @ pulls, lower=True)
    relief = linalg.solve_triangular(root, pulls.T, lower=True)
    return rest._replace(
        precision=rest.precision - relief.T @ relief,
        covariance=rest.covariance + loadings @ loadings.T,
        log_det=rest.log_det - 2 * np.log(root.diagonal()).sum(),
    )


def with_any_factors(
    fit: Fit[Normal], data: Data, settings: PathSettings
) -> Fit[Normal]:
    """Refit a graph beside the factors that it misses, if there are any.

    The variances, and the covariances of the edges, stay those of the data.
    """
    plain = fit.model
    if data.n_nodes < _LEAST_NODES:
        return fit
    n_factors = _count_factors(data, plain.solution.covariance)
    if n_factors == 0:
        return fit
    solver = KnownGraphSolver(plain.solution.precision != 0)

    def maximise(moments: Moments, _: Fit | None) -> Fit[Normal]:
        S = moments.covariance
        loadings = _loadings(S, n_factors, data.total)
        rest = solver.solve(S - loadings @ loadings.T, settings.tol, settings.max_iter)
        whole = _plus_factors(rest, loadings)
        normal = Normal(moments.mean, whole, rest.precision, n_factors)
        return Fit(normal, rest.n_iter, rest.problem)

    moments = data.expect(plain, settings.n_jobs)
    e_step = MomentsStep(data, settings.n_jobs)
    try:
        if data.complete:
            return maximise(moments, None)
        settled = expectation_maximisation(moments, maximise, e_step, _SETTLING)
    except NoSolutionError:
        # The factors take up all that few rows vary by, which leaves no density.
        return fit
    return settled.annotate(settled.fit)
