"""The naive mean-field approximation, and its lower bound on log Z."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..._kernels import propagation
from ..._utils.messages import warn
from ..._utils.options import or_default
from ...models import BinaryModel
from .._messages import MAX_ITER, TOL
from .._results import LogPartition, Marginals
from .._settings import Settings
from ._propagation import binary_entropy


def mean_field_marginals(model: BinaryModel, settings: Settings) -> Marginals:
    """Iterate ``q_i = sigmoid(b_i + (Wq)_i)``, one node at a time."""
    max_iter = or_default(settings.max_iter, MAX_ITER)
    tol = or_default(settings.tol, TOL)
    starts, neighbours, edge_of = model._arcs
    # Exactly one half is a saddle point of any model without fields.
    means = np.full(model.n_nodes, 0.501)
    change = propagation.mean_field(
        starts,
        neighbours,
        model.edge_weights[edge_of],
        model.biases,
        means,
        max_iter,
        tol,
    )
    if change > tol > 0:
        warn(
            f"Mean field did not converge in {max_iter} sweeps: a mean still changed "
            f"by {change:.2g}. Raise max_iter.",
            ConvergenceWarning,
        )
    edges = means[model.edges].prod(axis=1)
    return Marginals(means, edges, "approximation", change <= (tol or TOL))


def mean_field_log_partition(model: BinaryModel, settings: Settings) -> LogPartition:
    """Return the mean potential plus the entropy, of independent nodes."""
    fit = mean_field_marginals(model, settings)
    value = model.log_potential(fit.nodes) + binary_entropy(fit.nodes).sum()
    return LogPartition(float(value), "lower", converged=fit.converged)
