"""What methods need of a model, and the public functions of their options."""

from typing import Any

import numpy as np

from .._utils.messages import list_pairs
from .._utils.options import check_choice, check_number
from ..models import BinaryModel, BipartiteModel, GaussianModel

AnyModel = BinaryModel | BipartiteModel | GaussianModel


def check_call(
    model: object, method: str, methods: Any, options: dict[str, Any]
) -> None:
    """Raise an error for a wrong model, an unknown method or an option out of range."""
    if not isinstance(model, AnyModel):
        hint = " Pass its model_." if hasattr(model, "fit") else ""
        raise TypeError(
            "Inference needs a BinaryModel, BipartiteModel or GaussianModel, got "
            f"{type(model).__name__}.{hint}"
        )
    check_choice("method", method, ["auto", *methods])
    for name in ("n_chains", "n_sweeps", "max_iter"):
        check_number(name, options.get(name), 1, 2**31 - 1, integer=True, optional=True)
    check_number("max_memory", options.get("max_memory"), 1, optional=True)
    check_number("tol", options.get("tol"), 0, optional=True)
    check_number("damping", options.get("damping"), 0, 0.999, optional=True)


def is_attractive(model: BinaryModel) -> bool:
    """Return whether no weight is negative."""
    return bool((model.edge_weights >= 0).all())


def require_attractive(model: BinaryModel, method: str) -> None:
    """Raise an error that names the negative edges, if there are any."""
    if not is_attractive(model):
        negative = model.edges[np.flatnonzero(model.edge_weights < 0)[:1000]]
        raise ValueError(
            f"method={method!r} needs attractive weights, W >= 0, but these edges are "
            f"negative: {list_pairs(negative, model.names)}. Use method='auto'."
        )


def require_small(model: BinaryModel, limit: int, method: str) -> None:
    """Refuse a model too large for a method that works on dense matrices."""
    if model.n_nodes > limit:
        raise ValueError(
            f"method={method!r} works on dense matrices and is limited to {limit} "
            f"nodes, but the model has {model.n_nodes}. method='trw' gives an upper "
            "bound at any size."
        )
