"""The weighted graph of any fitted estimator, as tables and plots need it."""

from collections.abc import Hashable, Sequence
from typing import Any

from sklearn.utils.validation import check_is_fitted

from ..inference import engine_of
from ..models import Network
from ._wrappers import unwrap


def weighted_graph(fitted: Any) -> Network:
    """Return the edges of a model, a fit, or a pipeline or search that ends in one.

    Gaussian edges are partial correlations.
    """
    unwrapped = unwrap(fitted)
    final = unwrapped.final
    if hasattr(final, "fit"):
        check_is_fitted(final)
    model = getattr(final, "model_", final)
    if not hasattr(model, "_network"):
        raise TypeError(
            "A network needs a model, or an estimator with model_; got"
            f" {type(final).__name__}."
        )
    estimate = getattr(final, "_estimate", model)
    network = engine_of(estimate).network(estimate)
    if (labels := unwrapped.nodes().labels) is not None:
        network = _relabelled(network, labels)
    return network.with_derived(getattr(final, "_derived", ()))


def _relabelled(network: Network, labels: Sequence[Hashable]) -> Network:
    if len(set(labels)) < len(labels):
        raise ValueError("The pipeline gives two columns one name; nodes' must differ.")
    # Hidden nodes come after the columns, and no step has named them.
    hidden = [f"hidden {k}" for k in range(len(network.labels) - len(labels))]
    return network._replace(labels=(*labels, *hidden))
