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
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from .._kernels.ledger import Ledger
from .._utils.edges import neighbourhoods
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


class Regressions(ABC):
    """What a family supplies: the regression of any node on any neighbours."""

    #: The sample size, for the least price.
    n_samples: float
    #: A number for each column that depends on its cells, and not on its position.
    signatures: Floats
    names: Names = None
    #: With fewer rows, missed edges leave stand-ins, which are false though not by
    #: chance. The level falls in proportion, to leave room for them.
    few_rows: float = 300

    @abstractmethod
    def worths(self, node: int, candidates: NDArray[np.int32], linked: Bools) -> Floats:
        """Return each candidate's worth to a node, given the ``linked`` candidates.

        It is on the scale of a chi-square on 1 degree of freedom. Minus infinity bars a
        candidate that the others determine, or for which too few rows are left.
        """


class Selected(NamedTuple):
    """Which of the allowed pairs are edges, and a row for each step of the search."""

    chosen: Bools
    path: pd.DataFrame


def threshold(
    k: int, n_pairs: int, n_samples: float, fdr: float, few_rows: float = 1
) -> float:
    """Return the worth at which the k-th edge keeps false ones to their share."""
    for_few = max(n_samples / few_rows, _LEAST_LEVEL)
    level = fdr * min(for_few, 1, math.sqrt(_AMPLE_ROWS / n_samples))
    return ndtri(level * k / n_pairs / 2) ** 2


def price(
    k: int, n_pairs: int, n_samples: float, fdr: float, few_rows: float = 1
) -> float:
    """Return the worth that the k-th edge needs."""
    consistent = math.log(n_samples) + 2 * math.log(_USUAL_FDR / fdr)
    return max(consistent, threshold(k, n_pairs, n_samples, fdr, few_rows))


def content_order(signatures: Floats, names: Names) -> Ints:
    """Return the columns in an order that follows them when they move."""
    labels = [str(name) for name in names or [""] * len(signatures)]
    return np.lexsort((np.array(labels), signatures.round(_DECIMALS)))


def _tie_breaks(regressions: Regressions) -> Floats:
    """Return a tiny number for each column, that follows it when the columns move."""
    order = content_order(regressions.signatures, regressions.names)
    p = len(order)
    ties = np.empty(p)
    ties[order] = _TIE * np.random.default_rng(0).random(p)
    return ties


class _Graph:
    """The graph so far, and each allowed pair's worth given it."""

    def __init__(self, regressions: Regressions, pairs: Ints, start: Bools) -> None:
        ties = _tie_breaks(regressions)
        self._regressions = regressions
        self._arcs = neighbourhoods(pairs, len(ties))
        self._linked = start[self._arcs.edge_of]
        self._frozen = np.zeros_like(self._linked)
        self.ledger = Ledger(*self._arcs, ties, self._linked, self._frozen)
        for node in np.flatnonzero(np.diff(self._arcs.starts)).tolist():
            self._regress(node)

    def _regress(self, node: int) -> None:
        own = slice(*self._arcs.starts[node : node + 2])
        candidates = self._arcs.neighbours[own]
        worths = self._regressions.worths(node, candidates, self._linked[own])
        self.ledger.record(node, np.ascontiguousarray(worths, dtype=np.float64))

    def _arc(self, source: int, target: int) -> int:
        first, last = self._arcs.starts[source : source + 2]
        return first + self._arcs.neighbours[first:last].searchsorted(np.int32(target))

    def toggle(self, i: int, j: int) -> None:
        """Add or drop a pair. Only its two nodes need new regressions."""
        self._linked[self._arc(i, j)] ^= True
        self._linked[self._arc(j, i)] ^= True
        self._regress(i)
        self._regress(j)

    def freeze(self, i: int, j: int) -> None:
        """Keep a pair out of later moves."""
        self._frozen[[self._arc(i, j), self._arc(j, i)]] = True

    @property
    def chosen(self) -> Bools:
        """Which of the allowed pairs are edges."""
        chosen = np.zeros(len(self._linked) // 2, dtype=bool)
        chosen[self._arcs.edge_of[self._linked]] = True
        return chosen


def joined_paths(paths: list[pd.DataFrame]) -> pd.DataFrame:
    """Return the steps of searches that each started where the last one ended."""
    tables = [paths[0].to_numpy()]
    score = paths[0].columns.get_loc("score")
    for path in paths[1:]:
        steps = path.to_numpy(copy=True)[1:]
        steps[:, score] += np.vstack(tables)[-1, score]
        tables.append(steps)
    whole = pd.DataFrame(np.vstack(tables), columns=paths[0].columns)
    return whole.astype({"n_edges": int})


def search_graph(
    regressions: Regressions, pairs: Ints, fdr: float, start: Bools | None = None
) -> Selected:
    """Drop the edge furthest below its price, or else add the pair furthest above.

    The path's ``score`` sums the prices less the worths, so a lower one is better.
    """
    if start is None:
        start = np.zeros(len(pairs), dtype=bool)
    graph = _Graph(regressions, pairs, start)
    n_samples = regressions.n_samples
    few_rows = regressions.few_rows
    n_edges = int(start.sum())
    score = 0.0
    steps = [(0.0, score, n_edges, np.nan, np.nan)]
    # A graph's key is the exclusive or of the hashes of the pairs that changed.
    key = 0
    visited = {key}
    while len(pairs):
        adding = False
        cost = price(max(n_edges, 1), len(pairs), n_samples, fdr, few_rows)
        move = graph.ledger.best(adding, -cost)
        if move is None:
            adding = True
            cost = price(
                min(n_edges + 1, len(pairs)), len(pairs), n_samples, fdr, few_rows
            )
            move = graph.ledger.best(adding, cost)
        if move is None:
            break
        i, j, worth = move
        next_key = key ^ hash((min(i, j), max(i, j)))
        if next_key in visited:
            # A pair whose two tests disagree is left out, and the search goes on.
            graph.freeze(i, j)
            if adding:
                continue
        key = next_key
        visited.add(key)
        graph.toggle(i, j)
        n_edges += 1 if adding else -1
        score -= abs(worth - cost) if np.isfinite(worth) else 0
        steps.append((0.0, score, n_edges, worth, cost))
    columns = ["alpha", "score", "n_edges", "worth", "price"]
    return Selected(graph.chosen, pd.DataFrame(steps, columns=columns))
