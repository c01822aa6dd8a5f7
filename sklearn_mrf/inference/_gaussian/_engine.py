"""Exact inference in a Gaussian field. Conditional means are the harmonic solution."""

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from ..._utils.edges import with_loops
from ..._utils.linear import factorise, inverse_columns
from ..._utils.parallel import short_slices
from ..._utils.random import draw_seed
from ..._utils.types import Evidence, Floats
from ...models import GaussianModel
from .._engine import Engine
from .._results import Entropy, LogPartition, Marginals
from .._settings import Settings

MAX_SPARSE_STD = 50_000


class _Conditional:
    """The model of the unobserved nodes, and the way back to all of them."""

    def __init__(self, model: GaussianModel, evidence: Evidence, method: str) -> None:
        if method not in ("auto", "exact", "harmonic"):
            raise ValueError(
                f"Unknown method {method!r} for a GaussianModel, whose inference is"
                " exact: use method='auto'. Any other is for binary models."
            )
        self.model = model
        #: Of all nodes: an observed one keeps its value.
        self.mean = model._read_evidence(evidence)
        self.free = np.flatnonzero(np.isnan(self.mean))
        self.rest, self.factor = model._conditioned(self.mean)
        self.mean[self.free] = self.rest.mean

    def covariances(self) -> tuple[Floats, Floats]:
        """Return each node's variance, and the covariance along each edge."""
        n_free = len(self.free)
        if n_free > MAX_SPARSE_STD:
            raise ValueError(
                f"Standard deviations need one solve a node, and are limited to "
                f"{MAX_SPARSE_STD} unobserved nodes; there are {n_free}. Estimate them"
                " from inference.sample."
            )
        variances = np.zeros(self.model.n_nodes)
        covariances = np.zeros(len(self.model.edges))
        place = np.full(self.model.n_nodes, -1)
        place[self.free] = np.arange(n_free)
        i, j = place[self.model.edges.T]
        for columns, block in inverse_columns(self.factor, n_free, np.arange(n_free)):
            variances[self.free[columns]] = block[columns, columns - columns[0]]
            here = (i >= 0) & (j >= columns[0]) & (j <= columns[-1])
            covariances[here] = block[i[here], j[here] - columns[0]]
        return variances, covariances


class GaussianEngine(Engine[GaussianModel]):
    """Answers every question from one factorisation of the precision."""

    def log_partition(
        self, model: GaussianModel, evidence: Evidence, method: str, settings: Settings
    ) -> LogPartition:
        given = _Conditional(model, evidence, method)
        # Over n nodes, exp(-x'Kx / 2) integrates to sqrt((2 pi)^n / det K).
        log_det = given.factor.log_determinant()
        log_integral = (len(given.free) * np.log(2 * np.pi) - log_det) / 2
        return LogPartition(
            float(given.rest.offset + log_integral), "exact", stderr=0.0
        )

    def entropy(
        self, model: GaussianModel, evidence: Evidence, method: str, settings: Settings
    ) -> Entropy:
        given = _Conditional(model, evidence, method)
        constant = len(given.free) * np.log(2 * np.pi * np.e)
        return Entropy(float(constant - given.factor.log_determinant()) / 2, "exact")

    def marginals(
        self, model: GaussianModel, evidence: Evidence, method: str, settings: Settings
    ) -> Marginals:
        given = _Conditional(model, evidence, method)
        if sparse.issparse(model.precision) and not settings.return_std:
            return Marginals(given.mean, None, "exact")
        variances, covariances = given.covariances()
        edges = covariances + given.mean[model.edges].prod(axis=1)
        return Marginals(given.mean, edges, "exact", std=np.sqrt(variances))

    def map_state(
        self, model: GaussianModel, evidence: Evidence, method: str, settings: Settings
    ) -> Floats:
        return _Conditional(model, evidence, method).mean

    def sample(
        self,
        model: GaussianModel,
        n_samples: int,
        evidence: Evidence,
        method: str,
        settings: Settings,
        dtype: DTypeLike,
    ) -> np.ndarray:
        if np.dtype(dtype).kind != "f":
            raise ValueError(f"Gaussian samples need a float dtype, got {dtype!r}.")
        given = _Conditional(model, evidence, method)
        rng = np.random.default_rng(draw_seed(settings.random_state))
        samples = np.tile(given.mean, (n_samples, 1))
        if n_free := len(given.free):
            for part in short_slices(n_samples, 100 * n_free):
                noise = rng.standard_normal((part.stop - part.start, n_free))
                samples[part, given.free] += given.factor.colour(noise.T).T
        return samples.astype(dtype, copy=False)

    def perfect_method(self, model: GaussianModel) -> str:
        # An improper model fails here, with its own message.
        self.sample(model, 1, None, "exact", Settings(random_state=0), float)
        return "exact"

    def fisher_information(self, model: GaussianModel, method: str) -> Floats:
        C = factorise(model.precision).solve(np.eye(model.n_nodes))
        i, j = with_loops(model.edges, model.n_nodes).T
        # Isserlis: Cov(x_i x_j, x_k x_l) = C_ik C_jl + C_il C_jk.
        products = C[np.ix_(i, i)] * C[np.ix_(j, j)] + C[np.ix_(i, j)] * C[np.ix_(j, i)]
        # A diagonal entry of the precision multiplies x_i^2 / 2.
        halves = np.where(i == j, 0.5, 1.0)
        return products * np.outer(halves, halves)
