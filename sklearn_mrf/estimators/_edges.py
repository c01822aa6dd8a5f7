"""The weighted graph of any fitted estimator, as tables and plots need it."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from ..models import Network


def weighted_graph(fitted: Any) -> Network:
    """Return the edges of a fit or model. Gaussian ones are partial correlations."""
    if hasattr(fitted, "fit"):
        check_is_fitted(fitted)
    model = getattr(fitted, "model_", fitted)
    if not hasattr(model, "_network"):
        raise TypeError(
            "A network needs a model, or an estimator with model_; got"
            f" {type(fitted).__name__}."
        )
    return model._network()
