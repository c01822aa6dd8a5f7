"""What some methods need of a binary model."""

import numpy as np

from ..._utils.messages import list_pairs
from ...models import BinaryModel

# Naming millions of edges, only to show six, would take seconds.
_MOST_LISTED = 1000


def is_attractive(model: BinaryModel) -> bool:
    """Return whether no weight is negative."""
    return bool((model.edge_weights >= 0).all())


def require_attractive(model: BinaryModel, method: str) -> None:
    """Raise an error that names the negative edges, if there are any."""
    if not is_attractive(model):
        negative = model.edges[np.flatnonzero(model.edge_weights < 0)[:_MOST_LISTED]]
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
