"""Log odds ratios at a column that its neighbours all but determine, as at a hub.

A pair's table rests on the rows in which both columns are in doubt, and such a column
has next to none. But its partner's logistic regression still measures the pair, from
what the column adds to a weighted sum of the others.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from ..._kernels.mixed_worths import whiten
from ..._utils.types import Bools, Floats, Ints
from ..._utils.wide import at_pairs
from .._pairs import DETERMINED, MOST_GIVEN
from ._data import BinaryData
from ._pair_tables import PilotRows

# A column is determined if the others leave it under this share of its variance,
_LEFT_SHARE = 0.2
# and under this much information for each neighbour.
_LEAST_INFORMATION = 5.0
# Its partner is free if that has so many times its information.
_FREE_RATIO = 4.0
# A table whose log odds ratio has a greater variance rests on a few cases a cell.
_THIN_VARIANCE = 0.5
# A regression with a greater variance tells nothing that the table does not.
_MOST_VARIANCE = 25.0


def determined_nodes(
    rows: PilotRows, data: BinaryData, graph: sparse.csr_array
) -> Bools:
    """Return the columns whose regressions are nearly separated."""
    alone = data.total * data.means * (1 - data.means)
    needed = np.minimum(_LEFT_SHARE * alone, _LEAST_INFORMATION * graph.sum(axis=1))
    return rows.information < needed


class _Step(NamedTuple):
    """One step of Newton's method from the pilot, which undoes the prior's pull."""

    estimate: float
    variance: float
    #: Each completed row's influence on the estimate.
    scores: Floats


class FreeEnds:
    """The pilot's edges that are taken from the regression of one end."""

    def __init__(
        self,
        rows: PilotRows,
        graph: sparse.csr_array,
        is_determined: Bools,
        pairs: Ints,
        table_variances: Floats,
    ) -> None:
        self._rows = rows
        self._graph = graph
        self.pairs = pairs
        is_thin = is_determined[pairs].any(axis=1) & (table_variances > _THIN_VARIANCE)
        found = {}
        for place in np.flatnonzero(is_thin & at_pairs(graph, pairs)):
            held, free = self._ends(pairs[place])
            if rows.information[free] > _FREE_RATIO * rows.information[held]:
                step = self._regress(held, free)
                if step.variance < _MOST_VARIANCE:
                    found[place] = step.estimate, step.variance
        #: Their positions among the pairs.
        self.places = np.array(list(found), dtype=np.int64)
        self.estimates, self.variances = np.reshape(list(found.values()), (-1, 2)).T
        self._taken = set(map(tuple, pairs[self.places].tolist()))

    def replace_scores(self, scores: Floats, pairs: Ints) -> None:
        """Put in the observed rows' influences, for those of the pairs that it took."""
        for place, pair in enumerate(pairs.tolist() if self._taken else []):
            if tuple(pair) in self._taken:
                step = self._regress(*self._ends(np.array(pair)))
                scores[place] = self._rows.averages @ step.scores

    def _ends(self, pair: Ints) -> Ints:
        return pair[np.argsort(self._rows.information[pair])]

    def _controls(self, held: int, free: int) -> Ints:
        """Return both ends' other neighbours, or only the free one's if rows lack."""
        own = self._graph[[free]].indices
        both = np.union1d(own, self._graph[[held]].indices)
        most = min(self._rows.information[free], MOST_GIVEN)
        return np.setdiff1d(both if len(both) <= most else own, [held, free])

    def _regress(self, held: int, free: int) -> _Step:
        rows = self._rows
        counts = rows.seen[held] & rows.seen[free] & (rows.spare >= rows.on[free])
        couplings = rows.model.weights[[free]]
        chances = expit((couplings @ rows.on).ravel() + rows.model.biases[free])
        spreads = counts * rows.weights * chances * (1 - chances)
        others = np.vstack([rows.on[self._controls(held, free)], np.ones(len(counts))])
        white = whiten((others * spreads) @ others.T, DETERMINED) @ others
        left = rows.on[held] - (white @ (spreads * rows.on[held])) @ white
        variance = 1 / max(spreads @ left**2, DETERMINED)
        scores = variance * counts * left * (rows.on[free] - chances)
        # Firth's term, without which so few cases make the weight too large.
        leverages = spreads * ((white**2).sum(axis=0) + variance * left**2)
        step = scores @ rows.weights + variance * (leverages * left) @ (0.5 - chances)
        return _Step(couplings[0, held] + step, variance, scores)
