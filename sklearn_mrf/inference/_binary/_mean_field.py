"""The naive mean-field approximation, and its lower bound on log Z."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..._kernels import propagation
from ..._utils.messages import warn
from ...models import BinaryModel
from .._results import LogPartition, Marginals
from ._propagation import binary_entropy


def mean_field_marginals(
    model: BinaryModel, max_iter: int = 2000, tol: float = 1e-9
) -> Marginals:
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
    return Marginals(means, edges, "approximation", change <= (tol or 1e-9))


def mean_field_log_partition(
    model: BinaryModel, max_iter: int = 2000, tol: float = 1e-9
) -> LogPartition:
    fit = mean_field_marginals(model, max_iter, tol)
    value = model.log_potential(fit.nodes) + binary_entropy(fit.nodes).sum()
    return LogPartition(float(value), "lower", converged=fit.converged)
