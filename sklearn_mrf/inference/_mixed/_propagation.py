"""Loopy belief propagation in a model whose nodes are all discrete."""

import numpy as np

from ..._kernels.level_propagation import Propagation
from ..._utils.types import Floats
from ...models import MixedModel
from .._messages import Limits
from .._results import LogPartition, Marginals
from .._settings import Settings
from ._groups import edge_values, flattened, groups_of, n_pair_cells
from ._junction_tree import NoStateError


def _beliefs(
    model: MixedModel, settings: Settings, pairs: Floats
) -> tuple[Floats, float, bool]:
    """Return the nodes' beliefs, the Bethe log Z, and whether the messages settled."""
    groups = groups_of(model)
    tables = flattened(groups, lambda t: t - t.max(axis=(1, 2), keepdims=True))
    offset = model.offset + edge_values(groups, lambda t: t.max(axis=(1, 2))).sum()
    kernel = Propagation(model.own_starts, model.own, model.edges, *tables, model._arcs)
    limits = Limits.of(settings)
    change = kernel.run(*limits)
    nodes, log_z = kernel.beliefs(pairs)
    if kernel.contradicted:
        raise NoStateError
    return nodes, float(log_z + offset), limits.check(change)


def bp_marginals(model: MixedModel, settings: Settings) -> Marginals:
    """Return the beliefs of the nodes and the edges."""
    pairs = np.empty(n_pair_cells(model))
    nodes, _, converged = _beliefs(model, settings, pairs)
    return Marginals(nodes, pairs, "approximation", converged)


def bp_log_partition(model: MixedModel, settings: Settings) -> LogPartition:
    """Return the Bethe value."""
    _, log_z, converged = _beliefs(model, settings, np.empty(0))
    return LogPartition(log_z, "approximation", converged=converged)
