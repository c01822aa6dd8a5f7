"""The weighted graph of any fitted estimator, as tables and plots need it."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._utils.types import Floats, Ints
from ..models import BipartiteModel, GaussianModel
from ..models._base import Model


class WeightedGraph(NamedTuple):
    """Node labels, and the non-zero edges with their weights."""

    labels: tuple[Hashable, ...]
    edges: Ints
    weights: Floats
    #: What the weights are, for an axis label.
    meaning: str


def weighted_graph(fitted: Any) -> WeightedGraph:
    """Return the edges of a fit or model. Gaussian ones are partial correlations."""
    if not isinstance(fitted, Model):
        check_is_fitted(fitted)
    model = getattr(fitted, "model_", fitted)
    if not isinstance(model, Model):
        raise TypeError(
            "A network needs a model, or an estimator with model_; got"
            f" {type(fitted).__name__}."
        )
    labels = model.names or tuple(range(model.n_nodes))
    if isinstance(model, GaussianModel):
        (i, j), root = model.edges.T, np.sqrt(model.precision.diagonal())
        cells = np.ravel(model.precision[i, j]) if len(i) else np.empty(0)
        return WeightedGraph(
            labels, model.edges, -cells / (root[i] * root[j]), "Partial correlation"
        )
    binary: Any = model.to_binary() if isinstance(model, BipartiteModel) else model
    kept = binary.edge_weights != 0
    return WeightedGraph(
        labels, binary.edges[kept], binary.edge_weights[kept], "Weight"
    )
