"""Several networks of the same nodes: their edges side by side, and one layout."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._utils.messages import listing
from .._utils.types import Floats, Ints
from ..estimators import weighted_graph
from ..models import Network
from . import _diagram


def shared_layout(
    *estimators: Any, random_state: int = 0
) -> dict[Hashable, tuple[float, float]]:
    """Return the spring layout of several networks' mean absolute weights.

    Parameters
    ----------
    *estimators : fitted estimators, pipelines or searches, or models
        Or one list of them. Nodes are matched by name, and a network may lack some.
    random_state : int, default=0
        Seeds the layout.

    Returns
    -------
    dict
        ``{label: (x, y)}``, for the ``layout`` of :class:`NetworkDisplay`.

    Examples
    --------
    >>> from sklearn_mrf import datasets, plots
    >>> models = [datasets.make_grid_model(2, 3, random_state=k) for k in range(3)]
    >>> len(plots.shared_layout(*models))
    6
    """
    if len(estimators) == 1 and isinstance(estimators[0], list | tuple):
        estimators = tuple(estimators[0])
    if not estimators:
        raise ValueError("shared_layout needs at least one network.")
    labels, pairs, weights = stacked([weighted_graph(one) for one in estimators])
    sizes = np.abs(weights).mean(axis=0)
    no_groups = np.zeros(len(labels), dtype=np.int64)
    positions = _diagram.place_nodes(
        "spring", labels, pairs, sizes, no_groups, random_state
    )
    return _diagram.by_label(positions, labels)


def stacked(networks: Sequence[Network]) -> tuple[list[Hashable], Ints, Floats]:
    """Return all the nodes, all the edges, and a row of weights for each network."""
    labels = list(dict.fromkeys(label for one in networks for label in one.labels))
    position = {label: k for k, label in enumerate(labels)}
    own_pairs = [
        np.array([position[label] for label in one.labels])[one.edges]
        for one in networks
    ]
    every_pair = np.sort(np.concatenate(own_pairs), axis=1)
    pairs, columns = np.unique(every_pair, axis=0, return_inverse=True)
    rows = np.repeat(np.arange(len(networks)), [len(own) for own in own_pairs])
    weights = np.zeros((len(networks), len(pairs)))
    weights[rows, columns.ravel()] = np.concatenate([one.weights for one in networks])
    return labels, pairs, weights


def check_comparable(first: Network, second: Network) -> None:
    """Raise an error unless two networks have the same nodes and kind of weight."""
    shared = set(first.labels) & set(second.labels)
    odd = [label for label in (*first.labels, *second.labels) if label not in shared]
    if odd:
        raise ValueError(
            "The two networks must have the same nodes, but only one has"
            f" {listing(map(repr, odd))}."
        )
    if first.meaning != second.meaning:
        raise ValueError(
            f"The two networks' edges are not comparable: {first.meaning!r} and"
            f" {second.meaning!r}."
        )
