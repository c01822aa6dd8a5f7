"""Exact inference in a Gaussian field. Conditional means are the harmonic solution."""

import numpy as np
from scipy import sparse

from ..._utils.linear import Factor, factorise, inverse_columns
from ..._utils.parallel import short_slices
from ..._utils.random import draw_seed
from ..._utils.types import Evidence, Floats, Seed
from ...models import GaussianModel
from .._results import LogPartition, Marginals

MAX_SPARSE_STD = 50_000


class Conditional:
    """The distribution of a Gaussian model's unobserved nodes."""

    def __init__(self, model: GaussianModel, evidence: Evidence, method: str) -> None:
        if method not in ("auto", "exact", "harmonic"):
            raise ValueError(
                f"method={method!r} is for binary models. Inference in a GaussianModel "
                "is exact: use method='auto'."
            )
        values = model._read_evidence(evidence)
        self.model, self.free = model, np.flatnonzero(np.isnan(values))
        self.mean = np.where(np.isnan(values), model.mean, values)
        self.factor: Factor | None = None
        if len(self.free):
            self.factor = factorise(model.precision[self.free][:, self.free])
            pull = (model.precision @ (self.mean - model.mean))[self.free]
            self.mean[self.free] -= self.factor.solve(pull)

    def log_partition(self) -> LogPartition:
        """The log integral of ``exp(-(x - m)'K(x - m) / 2)`` over the free nodes."""
        away = self.mean - self.model.mean
        value = len(self.free) * np.log(2 * np.pi) - away @ (
            self.model.precision @ away
        )
        if self.factor is not None:
            value -= self.factor.log_determinant()
        return LogPartition(float(value / 2) + self.model.offset, "exact", stderr=0.0)

    def marginals(self, return_std: bool) -> Marginals:
        if sparse.issparse(self.model.precision) and not return_std:
            return Marginals(self.mean, None, "exact")
        variances, covariances = self._covariances()
        edges = covariances + self.mean[self.model.edges].prod(axis=1)
        return Marginals(self.mean, edges, "exact", std=np.sqrt(variances))

    def _covariances(self) -> tuple[Floats, Floats]:
        n, edges = len(self.free), self.model.edges
        if n > MAX_SPARSE_STD:
            raise ValueError(
                f"Standard deviations need one solve a node, and are limited to "
                f"{MAX_SPARSE_STD} unobserved nodes; there are {n}. Estimate them from "
                "inference.sample."
            )
        variances, covariances = np.zeros(len(self.mean)), np.zeros(len(edges))
        if self.factor is not None:
            place = np.full(len(self.mean), -1)
            place[self.free] = np.arange(n)
            i, j = place[edges.T]
            for columns, block in inverse_columns(self.factor, n, np.arange(n)):
                variances[self.free[columns]] = block[columns, columns - columns[0]]
                here = (i >= 0) & (j >= columns[0]) & (j <= columns[-1])
                covariances[here] = block[i[here], j[here] - columns[0]]
        return variances, covariances

    def sample(self, n_samples: int, random_state: Seed) -> Floats:
        rng, n = np.random.default_rng(draw_seed(random_state)), len(self.free)
        samples = np.tile(self.mean, (n_samples, 1))
        if self.factor is not None:
            for part in short_slices(n_samples, 100 * n):
                noise = rng.standard_normal((part.stop - part.start, n))
                samples[part, self.free] += self.factor.colour(noise.T).T
        return samples
