"""Least squares within families, each of which is a node and its neighbours."""

from functools import cached_property

import numpy as np

from ..._kernels.mixed_worths import whiten
from ..._utils.types import Bools, Floats, Ints
from .._controls import Controls
from ._terms import Terms

# Added to each variance, this keeps collinear features invertible.
_RIDGE = 1e-11
#: A direction left with less variance than this is determined by the others.
LEAST_LEFT = 1e-6


class Family:
    """The regression of each of some nodes' features on all their others."""

    def __init__(self, terms: Terms, nodes: Ints) -> None:
        self._terms = terms
        self._nodes = nodes
        at = terms.positions(nodes)
        ridged = terms.covariance[at[:, None], at] + _RIDGE * np.eye(len(at))
        root = whiten(ridged, 0)
        self.precision = root.T @ root
        #: The number of features that the others do not determine.
        self.rank = round(len(at) - _RIDGE * self.precision.trace())
        self._owners = nodes.repeat(terms.widths[nodes])
        self._lines: dict[int, Floats] = {}

    @cached_property
    def _features(self) -> Floats:
        return np.concatenate([self._terms.of(node) for node in self._nodes.tolist()])

    def places(self, node: int) -> Ints:
        """Return where a node's features lie in the precision."""
        return (self._owners == node).nonzero()[0]

    def among(self, nodes: Ints) -> Ints:
        """Return those of some nodes that belong to it."""
        return nodes[np.isin(nodes, self._nodes)]

    def closest(self, node: int, n_features: int) -> Floats:
        """Return the features with the most partial correlation with a node's."""
        places = self.places(node)
        sizes = (self.precision[places] ** 2).sum(axis=0) / self.precision.diagonal()
        order = np.argsort(-sizes, kind="stable")
        return self._features[order[~np.isin(order, places)][:n_features]]

    def lines(self, node: int) -> Floats:
        """Return a node's residuals over their variances, a line a feature."""
        if node not in self._lines:
            self._lines[node] = self.precision[self.places(node)] @ self._features
        return self._lines[node]


class Families:
    """Each node together with its neighbours in a graph."""

    def __init__(self, terms: Terms, graph: Bools, controls: Controls) -> None:
        self._terms = terms
        self._controls = controls
        self.members = graph | np.eye(len(graph), dtype=bool)
        self._last: tuple[Ints, Family] | None = None

    def of(self, *nodes: int) -> Family:
        """Return the union of some nodes' families, with any further controls."""
        further = self._controls.get(tuple(sorted(nodes)), False)
        members = np.flatnonzero(self.members.take(nodes, axis=0).any(axis=0) | further)
        # Given all their allowed neighbours, most nodes have the same one.
        if self._last is None or not np.array_equal(members, self._last[0]):
            self._last = members, Family(self._terms, members)
        return self._last[1]

    def variances(self) -> Floats:
        """Return the residual variance of every feature."""
        precisions = []
        for node in range(len(self.members)):
            family = self.of(node)
            precisions.append(family.precision.diagonal()[family.places(node)])
        return 1 / np.concatenate(precisions)

    def residuals(self) -> Floats:
        """Return every feature's residuals, or the feature if nothing is left of it."""
        variances = self.variances()[:, None]
        lines = np.vstack([self.of(j).lines(j) for j in range(len(self.members))])
        features = self._terms.of_all(slice(None))
        return np.where(variances > LEAST_LEFT, lines * variances, features)
