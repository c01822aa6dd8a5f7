"""A table of measurements alone is fitted by the Gaussian family's own solver."""

import numpy as np

from ..._utils.edges import symmetric_matrix
from .._gaussian import GAUSSIAN_LEARNERS, GaussianData, NoSolutionError
from .._lbfgs import Minimum
from .._settings import PathSettings, Settings
from ._space import Space


def normal_likelihood(space: Space, settings: Settings) -> Minimum | None:
    """Return the maximum likelihood fit, or None for levels or if there is none."""
    data = space.data
    if len(space.measured) < data.n_nodes:
        return None
    linked = np.ones(len(space.edges), dtype=bool)
    graph = symmetric_matrix(space.edges, linked, data.n_nodes)
    rows = GaussianData(np.ascontiguousarray(data.values.T), data.frequencies)
    limits = PathSettings(max_iter=settings.max_iter, n_jobs=settings.n_jobs)
    try:
        fit = GAUSSIAN_LEARNERS["exact"].fit(rows, graph, limits)
    except NoSolutionError:
        return None
    K = fit.model.solution.precision
    x = np.concatenate([-K[tuple(space.edges.T)], K.diagonal()])
    return Minimum(x, fit.loss, fit.n_iter, fit.problem)
