"""Measures of the nodes, in the whole table's network and in those of resamples."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import networkx as nx
import numpy as np

from .._utils.messages import warn
from .._utils.types import Floats, Ints
from ..models import Network
from ._centrality import PREDICTABILITY, Centralities, Measure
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

    def of_estimate(self, network: Network, explain: Explain | None = None) -> Floats:
        """Return a row a measure. A faulty one fails here, before any resample."""
        return self._evaluate(network, explain, tolerated=())

    def of_resample(self, network: Network, explain: Explain | None = None) -> Floats:
        """Return a row a measure, of NaN where it is undefined on this network."""
        return self._evaluate(on_nodes(network, self.labels), explain, _UNDEFINED)

    def _evaluate(
        self,
        network: Network,
        explain: Explain | None,
        tolerated: tuple[type[Exception], ...],
    ) -> Floats:
        centralities = Centralities(network, self.membership)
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
