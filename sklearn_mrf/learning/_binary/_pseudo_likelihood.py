"""Maximum pseudo-likelihood (Besag 1977).

The loss is the mean of ``sum_i softplus(z_i) - x_i z_i``, with fields ``z = b + Wx``.
"""

from functools import cached_property

import numpy as np

from ..._utils.types import Floats, Ints
from ...models import BinaryModel
from .._learner import Fit
from .._settings import Settings
from ._conditionals import Conditionals, newton_time
from ._data import BinaryData
from ._lookup import lookup_loss, lookup_time
from ._optimise import Curvature, Loss, minimise

# A graph with this share of all pairs leaves a node few rows to merge.
_DENSE_SHARE = 0.5
# One with under this share never has its weights in a matrix.
_SPARSE_SHARE = 1 / 40
# Newton's method takes about this many steps, and is for Hessians of this many cells.
_NEWTON_STEPS = 4
_MOST_HESSIAN_CELLS = 2**24
# Rough times in nanoseconds of an iteration's own work, and of that for each parameter.
_ITERATION_TIME = 2e5
_PARAMETER_TIME = 200.0
# L-BFGS finishes an easy fit in this many iterations.
_LEAST_PATIENCE = 15


class _PseudoLikelihood:
    """The loss in its quickest form, and its curvature."""

    def __init__(
        self,
        data: BinaryData,
        edges: Ints,
        n_jobs: int | None,
        fill: Floats | None = None,
    ) -> None:
        if data.complete:
            fill = None
        elif fill is None:
            fill = data.means
        self._data = data
        self._edges = edges
        self._fill = fill
        self._n_jobs = n_jobs
        self._n_cases: Ints | int
        self.loss: Loss
        share = 2 * len(edges) / data.n_nodes**2
        if share < _SPARSE_SHARE or (
            share < _DENSE_SHARE * (1 - 1 / data.n_nodes)
            and self._conditionals.time < lookup_time(data)
        ):
            self.loss = self._conditionals
            self._time = self._conditionals.time
            self._n_cases = self._conditionals.n_cases
        else:
            self._data = data.collapsed()
            self.loss = lookup_loss(self._data, edges, fill, n_jobs)
            self._time = lookup_time(self._data)
            self._n_cases = len(self._data.rows)

    @cached_property
    def _conditionals(self) -> Conditionals:
        return Conditionals(self._data, self._edges, self._fill, self._n_jobs)

    def curvature(self) -> Curvature | None:
        """Return what Newton's method needs, or None if it cannot be used."""
        degrees = np.bincount(self._edges.ravel(), minlength=self._data.n_nodes)
        if not self._data.complete or degrees @ degrees > _MOST_HESSIAN_CELLS:
            return None
        n_parameters = len(self._edges) + len(degrees)
        iteration = self._time + _ITERATION_TIME + _PARAMETER_TIME * n_parameters
        patience = _NEWTON_STEPS * newton_time(self._n_cases, degrees) / iteration
        return Curvature(
            lambda weights, biases: self._conditionals.hessian(weights, biases),
            max(int(patience), _LEAST_PATIENCE),
        )


def pseudo_likelihood_loss(
    data: BinaryData, edges: Ints, n_jobs: int | None = None, fill: Floats | None = None
) -> Loss:
    """Return the mean negative log pseudo-likelihood, in its cheapest form.

    A gap has no term, and stands at ``fill`` in the others, by default at its column's
    mean. That is only a rough guide: consistent fits need EM.
    """
    return _PseudoLikelihood(data, edges, n_jobs, fill).loss


def pseudo_loss_of(model: BinaryModel, data: BinaryData) -> float:
    """Return a model's mean negative log pseudo-likelihood."""
    loss = pseudo_likelihood_loss(data, model.edges)
    return loss(model.edge_weights, model.biases)[0]


def maximum_pseudo_likelihood(
    data: BinaryData,
    edges: Ints,
    settings: Settings,
    start: BinaryModel | None = None,
    l1: float | Floats = 0.0,
) -> Fit[BinaryModel]:
    """Fit all the nodes' conditionals at once, with one weight an edge."""
    objective = _PseudoLikelihood(data, edges, settings.n_jobs)
    curvature = objective.curvature()
    return minimise(objective.loss, data, edges, settings, start, l1, 2, curvature)
