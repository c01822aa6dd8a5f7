"""Searching for a graph at a stated share of false edges, for any family.

Let D_ij be the deviance that j is worth in the unpenalised regression of i on its
neighbours: the loss from dropping it, or the gain from adding it. A pair's worth is
``(D_ij + D_ji) / 2``. Among m allowed pairs, the k-th edge costs

    max(log n + 2 log(0.05 / fdr), the upper q k / m quantile of chi-square on 1).

The second term is the threshold of Benjamini & Hochberg (1995), and rules in sparse
graphs. Its level q is ``fdr`` at a few hundred rows, and less on either side. The first
term is BIC's, and rules in dense graphs. Large samples therefore undercut ``fdr``.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from .._kernels.ledger import Ledger
from .._utils.edges import Arcs, neighbourhoods
from .._utils.progress import counted
from .._utils.types import Bools, Floats, Ints, Names

# At this share of false edges, the least price is that of BIC.
_USUAL_FDR = 0.05
# Past this many rows, the share of false edges falls as a Bayes factor's would.
_AMPLE_ROWS = 500
# On few rows, the level falls to at least this share of fdr.
_LEAST_LEVEL = 0.5
# Worths that differ by less than this share are a tie.
_TIE = 1e-7
# Signatures are compared to this many decimals, which hides the order of their sums.
_DECIMALS = 8
# The arcs of more pairs than this take too much memory to keep between searches.
_MOST_KEPT = 10**5
_PATH_COLUMNS = "alpha", "score", "n_edges", "worth", "price"


class Regressions:
    """What a family supplies: the regression of any node on any neighbours."""

    #: The sample size, for the least price.
    n_samples: float
    #: A number for each column that depends on its cells, and not on its position.
    signatures: Floats
    names: Names = None
    #: With fewer rows, missed edges leave stand-ins, which are false though not by
    #: chance. The level falls in proportion, to leave room for them.
    few_rows: float = 300
    #: Any ``hubs`` judge only each other, so their other worths may be rough.
    hubs: Bools | None = None
    #: ``worths(node, candidates, linked)`` returns each candidate's worth to a node,
    #: given the linked ones, on the scale of a chi-square on 1 degree of freedom. Minus
    #: infinity bars one that the others determine, or for which too few rows are left.
    #: With a compiled ``Worths``, the search never returns to Python.
    worths: Callable[[int, NDArray[np.int32], Bools], Floats]

    def worth_beside(self, node: int, end: int, near_copies: Ints) -> float:
        """Return what a column is worth to a node, given near copies of it alone."""
        given = np.union1d(near_copies, end).astype(np.int32)
        worths = self.worths(node, given, np.ones(len(given), dtype=bool))
        return float(worths[given == end].item())

    def unlinked_worths(self, graph: Bools, among: Bools) -> Floats:
        """Return what each node (row) would gain by a pair, or else minus infinity.

        Only the pairs ``among`` are tried, which must include the graph's.
        """
        worths = np.full(graph.shape, -np.inf)
        for node in np.flatnonzero(among.any(axis=1)).tolist():
            candidates = among[node].nonzero()[0].astype(np.int32)
            linked = graph[node, candidates]
            worths[node, candidates] = self.worths(node, candidates, linked)
        worths[graph] = -np.inf
        return worths


class Selected(NamedTuple):
    """Which of the allowed pairs are edges, and how the search came to them."""

    chosen: Bools
    #: For the start and each step: the score, the edges, the worth and the price.
    steps: Floats

    def then(self, later: "Selected") -> "Selected":
        """Return this search, followed by one that started where it ended."""
        steps = later.steps[1:].copy()
        steps[:, 0] += self.steps[-1, 0]
        return Selected(later.chosen, np.concatenate([self.steps, steps]))

    def jumping_to(self, chosen: Bools) -> "Selected":
        """Return this search, with one more step, which changes any pairs at once."""
        if np.array_equal(chosen, self.chosen):
            return self
        last = self.steps[-1, 0], chosen.sum(), np.nan, np.nan
        return Selected(chosen, np.vstack([self.steps, last]))

    @property
    def path(self) -> pd.DataFrame:
        """The steps as a table."""
        scores, n_edges, worths, prices = self.steps.T
        columns = np.zeros(len(scores)), scores, n_edges.astype(int), worths, prices
        return pd.DataFrame(dict(zip(_PATH_COLUMNS, columns, strict=True)))


def level(n_samples: float, fdr: float, few_rows: float = 1) -> float:
    """Return the share of false edges that is allowed in a sample of this size."""
    for_few = max(n_samples / few_rows, _LEAST_LEVEL)
    return fdr * min(for_few, 1, math.sqrt(_AMPLE_ROWS / n_samples))


def threshold(
    k: int | Ints, n_pairs: int, n_samples: float, fdr: float, few_rows: float = 1
) -> Any:
    """Return the worth at which the k-th edge keeps false ones to their share."""
    return ndtri(level(n_samples, fdr, few_rows) * k / n_pairs / 2) ** 2


def price(
    k: int | Ints, n_pairs: int, n_samples: float, fdr: float, few_rows: float = 1
) -> Any:
    """Return the worth that the k-th edge needs."""
    consistent = math.log(n_samples) + 2 * math.log(_USUAL_FDR / fdr)
    return np.maximum(consistent, threshold(k, n_pairs, n_samples, fdr, few_rows))


@lru_cache(maxsize=256)
def slack(k: int, n_pairs: int, n_samples: float, fdr: float) -> float:
    """Return the factor by which the k-th edge's price exceeds its threshold."""
    terms = k, n_pairs, n_samples, fdr
    return price(*terms) / threshold(*terms)


def content_order(signatures: Floats, names: Names) -> Ints:
    """Return the columns in an order that follows them when they move."""
    rounded = signatures.round(_DECIMALS)
    order = rounded.argsort(kind="stable")
    in_order = rounded[order]
    if names and (in_order[1:] == in_order[:-1]).any():
        # Shorter names come first: "x2" before "x10", and "age" before "adult_age".
        texts = np.array([str(name) for name in names])
        return np.lexsort((texts, np.char.str_len(texts), rounded))
    return order


@lru_cache(maxsize=8)
def _tiny_numbers(count: int) -> Floats:
    return _TIE * np.random.default_rng(0).random(count)


def _tie_breaks(regressions: Regressions) -> Floats:
    """Return a tiny number for each column, that follows it when the columns move."""
    order = content_order(regressions.signatures, regressions.names)
    ties = np.empty(len(order))
    ties[order] = _tiny_numbers(len(order))
    return ties


@lru_cache(maxsize=8)
def _prices(count: int, *terms: Any) -> Floats:
    """Return those of the first edges. Resamples of a table mostly share them."""
    return price(np.arange(1, count + 1), *terms)


@lru_cache(maxsize=2)
def _complete_arcs(n_nodes: int) -> Arcs:
    """Return those of all pairs. Resamples of a table mostly share them."""
    return neighbourhoods(np.column_stack(np.triu_indices(n_nodes, 1)), n_nodes)


class GraphSearch:
    """Searches among sorted pairs, at a share of false edges.

    A pair of one of the ``hubs`` and another node is judged by that node alone.
    """

    def __init__(
        self, pairs: Ints, n_nodes: int, fdr: float, hubs: Bools | None = None
    ) -> None:
        self._hubs = hubs
        self._pairs = pairs
        self._arcs = None
        if len(pairs) == n_nodes * (n_nodes - 1) // 2 <= _MOST_KEPT:
            self._arcs = _complete_arcs(n_nodes)
        elif len(pairs) <= _MOST_KEPT:
            self._arcs = neighbourhoods(pairs, n_nodes)
        self._fdr = fdr

    def __call__(
        self, regressions: Regressions, start: Bools | None = None
    ) -> Selected:
        """Drop the edge furthest below its price, or else add the pair furthest above.

        The path's ``score`` sums the prices less the worths, so a lower one is better.
        """
        ties = _tie_breaks(regressions)
        arcs = self._arcs or neighbourhoods(self._pairs, len(ties))
        edge_of = arcs.edge_of
        chosen = np.zeros(len(self._pairs), dtype=bool)
        linked = (chosen if start is None else start)[edge_of]
        terms = len(chosen), regressions.n_samples, self._fdr, regressions.few_rows
        worths = counted(regressions.worths, "Regressions")
        ledger = Ledger(*arcs, ties, linked, worths, self._hubs)
        steps = ledger.search(lambda count: _prices(count, *terms))
        chosen[edge_of[linked]] = True
        return Selected(chosen, steps)

    def worths(self, regressions: Regressions, chosen: Bools) -> Floats:
        """Return every pair's worth, given the chosen edges."""
        n_nodes = len(regressions.signatures)
        arcs = self._arcs or neighbourhoods(self._pairs, n_nodes)
        worths = np.zeros(len(chosen))
        is_hub = np.zeros(n_nodes) if self._hubs is None else self._hubs.astype(float)
        for node in np.flatnonzero(np.diff(arcs.starts)).tolist():
            own = slice(arcs.starts[node], arcs.starts[node + 1])
            pairs = arcs.edge_of[own]
            candidates = arcs.neighbours[own]
            shares = (1 + is_hub[candidates] - is_hub[node]) / 2
            judged = shares > 0
            found = regressions.worths(node, candidates, chosen[pairs])
            worths[pairs[judged]] += shares[judged] * found[judged]
        return worths

    def price(self, regressions: Regressions, k: int) -> float:
        """Return the worth that the k-th edge needs."""
        terms = regressions.n_samples, self._fdr, regressions.few_rows
        return float(price(k, len(self._pairs), *terms))
