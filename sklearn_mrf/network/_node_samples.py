"""Measures of the nodes, in the whole table's network and in those of resamples."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import networkx as nx
import numpy as np

from .._utils.messages import warn
from .._utils.types import Bools, Floats, Ints
from ..models import Network
from ._centrality import PREDICTABILITY, Centralities, Measure, shared_components
from ._resample import Explain
from ._tables import node_index, on_nodes

# What a user's measure raises on a graph for which it is undefined.
_UNDEFINED = (nx.NetworkXException, ValueError, ArithmeticError)


@dataclass(frozen=True, eq=False)
class NodeMeasures:
    """What to measure, on the nodes of the whole table's network."""

    measures: dict[str, Measure]
    labels: Sequence[Hashable]
    membership: Ints | None
    #: Closeness is over the largest of these in every network, so it has one scale.
    components: Ints | None = None

    def take(self, is_wanted: Bools) -> Self:
        """Return some of the measures."""
        return replace(self, measures=dict(compress(self.measures.items(), is_wanted)))

    def of_estimate(self, network: Network, explain: Explain | None = None) -> Floats:
        """Return a row a measure. A faulty one fails here, before any resample."""
        return self._evaluate(network, explain, tolerated=())

    def of_resample(self, network: Network, explain: Explain | None = None) -> Floats:
        """Return a row a measure, of NaN where it is undefined on this network."""
        return self._evaluate(on_nodes(network, self.labels), explain, _UNDEFINED)

    def of_pair(self, first: Network, second: Network) -> tuple[Floats, Floats]:
        """Return the measures of two networks on these nodes, and how far apart.

        Closeness is over the nodes that both join. Its difference is that of one over
        the mean distance, whose scale does not go by the number of those nodes.
        """
        if not self.measures:
            nothing = np.empty((2, 0, len(self.labels)))
            return nothing, nothing[0]
        is_closeness = [one == "closeness" for one in self.measures.values()]
        shared = self
        units = np.ones((len(is_closeness), 1))
        if any(is_closeness):
            components = shared_components(first, second)
            shared = replace(self, components=components)
            units[is_closeness] = np.bincount(components).max() - 1
        values = np.array([shared.of_resample(one) for one in (first, second)])
        return values, units * np.abs(values[0] - values[1])

    def _evaluate(
        self,
        network: Network,
        explain: Explain | None,
        tolerated: tuple[type[Exception], ...],
    ) -> Floats:
        centralities = Centralities(network, self.membership, self.components)
        values = np.full((len(self.measures), len(self.labels)), np.nan)
        for row, measure in enumerate(self.measures.values()):
            with suppress(*tolerated):
                if measure == PREDICTABILITY:
                    assert explain is not None
                    values[row] = explain().reindex(node_index(self.labels))
                else:
                    values[row] = centralities.of(measure)
        return np.where(np.isfinite(values), values, np.nan)

    def warn_of_undefined(self, resampled: list[Floats]) -> None:
        """Say how often each of the user's own measures gave nothing."""
        for row, (name, measure) in enumerate(self.measures.items()):
            if not callable(measure):
                continue
            if n_undefined := sum(np.isnan(one[row]).all() for one in resampled):
                warn(
                    f"The measure {name!r} raised an error, or gave no number, in"
                    f" {n_undefined} of {len(resampled)} resamples."
                )
