"""Exact inference in a Gaussian field. Conditional means are the harmonic solution."""

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from ..._utils.edges import with_loops
from ..._utils.linear import factorise, solve_slices
from ..._utils.random import draw_seed
from ..._utils.types import Evidence, Floats
from ...models import GaussianModel
from .._engine import Engine
from .._results import Entropy, LogPartition, Marginals
from .._settings import Settings


class _Conditional:
    """The model of the unobserved nodes, and the way back to all of them.

    ``direct`` says that more than the mean is wanted, which takes a whole factor.
    """

    def __init__(
        self, model: GaussianModel, evidence: Evidence, method: str, direct: bool
    ) -> None:
        if method not in ("auto", "exact", "harmonic"):
            raise ValueError(
                f"Unknown method {method!r} for a GaussianModel, whose inference is"
                " exact: use method='auto'. Any other is for binary models."
            )
        self.model = model
        #: Of all nodes: an observed one keeps its value.
        self.mean = model._read_evidence(evidence)
        self.free = np.flatnonzero(np.isnan(self.mean))
        self.rest, self.factor = model._conditioned(self.mean, direct)
        self.mean[self.free] = self.rest.mean

    def covariances(self) -> tuple[Floats, Floats]:
        """Return each node's variance, and the covariance along each edge.

        This spends the factor.
        """
        model = self.model
        place = np.full(model.n_nodes, -1)
        place[self.free] = np.arange(len(self.free))
        i, j = place[with_loops(model.edges, model.n_nodes).T]
        varies = (i >= 0) & (j >= 0)
        entries = np.zeros(len(varies))
        i, j = i[varies], j[varies]
        entries[varies] = self.factor.inverse_entries(i, j, overwrite=True)
        covariances, variances = np.split(entries, [len(model.edges)])
        return variances, covariances


class GaussianEngine(Engine[GaussianModel]):
    """Answers every question by solves with the precision, or from its factor."""

    def log_partition(
        self, model: GaussianModel, evidence: Evidence, method: str, settings: Settings
    ) -> LogPartition:
        given = _Conditional(model, evidence, method, direct=True)
        # Over n nodes, exp(-x'Kx / 2) integrates to sqrt((2 pi)^n / det K).
        log_det = given.factor.log_determinant()
        log_integral = (len(given.free) * np.log(2 * np.pi) - log_det) / 2
        return LogPartition(
            float(given.rest.offset + log_integral), "exact", stderr=0.0
        )

    def entropy(
        self, model: GaussianModel, evidence: Evidence, method: str, settings: Settings
    ) -> Entropy:
        given = _Conditional(model, evidence, method, direct=True)
        constant = len(given.free) * np.log(2 * np.pi * np.e)
        return Entropy(float(constant - given.factor.log_determinant()) / 2, "exact")

    def marginals(
        self, model: GaussianModel, evidence: Evidence, method: str, settings: Settings
    ) -> Marginals:
        has_std = settings.return_std or not sparse.issparse(model.precision)
        given = _Conditional(model, evidence, method, direct=has_std)
        if not has_std:
            return Marginals(given.mean, None, "exact")
        variances, covariances = given.covariances()
        edges = covariances + given.mean[model.edges].prod(axis=1)
        return Marginals(given.mean, edges, "exact", std=np.sqrt(variances))

    def map_state(
        self, model: GaussianModel, evidence: Evidence, method: str, settings: Settings
    ) -> Floats:
        return _Conditional(model, evidence, method, direct=False).mean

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
        given = _Conditional(model, evidence, method, direct=False)
        rng = np.random.default_rng(draw_seed(settings.random_state))
        samples = np.tile(given.mean, (n_samples, 1))
        if n_free := len(given.free):
            n_shocks, colour = given.factor.colouring(n_samples)
            for part in solve_slices(n_samples, n_free):
                noise = rng.standard_normal((part.stop - part.start, n_shocks))
                samples[part, given.free] += colour(noise.T).T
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
