"""Searching for a graph at a stated share of false edges, for any family.

Let D_ij be the deviance that j is worth in the unpenalised regression of i on its
neighbours: the loss from dropping it, or the gain from adding it. A pair's worth is
``(D_ij + D_ji) / 2``. Among m allowed pairs, the k-th edge costs

    max(log n + 2 log(0.05 / fdr), the upper q k / m quantile of chi-square on 1),

with ``q = fdr min(1, sqrt(500 / n))``. The second term is the threshold of Benjamini &
Hochberg (1995), and rules in sparse graphs. The first is BIC's, and rules in dense
ones. Both grow with n, so that large samples undercut ``fdr``.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from .._utils.edges import neighbourhoods
from .._utils.types import Bools, Floats, Ints, Names

# At this share of false edges, the least price is that of BIC.
_USUAL_FDR = 0.05
# Past this many rows, the share of false edges falls as a Bayes factor's would.
_AMPLE_ROWS = 500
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


def price(k: int, n_pairs: int, n_samples: float, fdr: float) -> float:
    """Return the worth that the k-th edge needs."""
    consistent = math.log(n_samples) + 2 * math.log(_USUAL_FDR / fdr)
    level = fdr * min(math.sqrt(_AMPLE_ROWS / n_samples), 1)
    return max(consistent, ndtri(level * k / n_pairs / 2) ** 2)


def _tie_breaks(regressions: Regressions, pairs: Ints) -> Floats:
    """Return a factor near 1 for each pair, that follows its columns when they move."""
    p = len(regressions.signatures)
    names = [str(name) for name in regressions.names or [""] * p]
    order = np.lexsort((np.array(names), regressions.signatures.round(_DECIMALS)))
    shares = np.empty(p)
    shares[order] = np.random.default_rng(0).random(p)
    return 1 + _TIE * (shares[pairs[:, 0]] + shares[pairs[:, 1]])


class _Graph:
    """The graph so far, and each allowed pair's worth given it."""

    def __init__(self, regressions: Regressions, pairs: Ints, start: Bools) -> None:
        p = len(regressions.signatures)
        self._regressions = regressions
        self._pairs = pairs
        arcs = neighbourhoods(pairs, p)
        self._candidates = np.split(arcs.neighbours, arcs.starts[1:-1])
        self._numbers = np.split(arcs.edge_of, arcs.starts[1:-1])
        self._halves = _tie_breaks(regressions, pairs) / 2
        self.linked = start.copy()
        #: Pairs that stay out, since changing them repeated a graph.
        self.frozen = np.zeros(len(pairs), dtype=bool)
        # Each pair's D at its first node, and at its second.
        self._deviances = np.zeros((len(pairs), 2))
        # For each node, the most that dropping and adding one of its pairs could gain.
        # A pair changes only with one of its nodes, so a stale bound is never too low.
        self._bounds = np.full((2, p), np.inf)
        for node in range(p):
            self._regress(node)

    def _regress(self, node: int) -> None:
        numbers = self._numbers[node]
        candidates = self._candidates[node]
        if len(numbers):
            worths = self._regressions.worths(node, candidates, self.linked[numbers])
            is_second = (self._pairs[numbers, 1] == node).view(np.int8)
            self._deviances[numbers, is_second] = worths
        self._bounds[:, node] = np.inf

    def _best_at(self, node: int, adding: bool) -> tuple[int, float]:
        """Return a node's best pair to add or drop, and what that gains."""
        numbers = self._numbers[node]
        numbers = numbers[(self.linked[numbers] != adding) & ~self.frozen[numbers]]
        if len(numbers) == 0:
            return -1, -np.inf
        deviances = self._deviances[numbers]
        worths = (deviances[:, 0] + deviances[:, 1]) * self._halves[numbers]
        gains = worths if adding else -worths
        best = gains.argmax()
        return numbers[best], gains[best]

    def best(self, adding: bool, least_gain: float) -> tuple[int, float] | None:
        """Return the pair whose change gains most, and its worth, if that is enough."""
        bounds = self._bounds[int(adding)]
        while bounds[node := int(bounds.argmax())] > least_gain:
            pair, gain = self._best_at(node, adding)
            bounds[node] = gain
            if gain > least_gain and gain >= bounds.max():
                return pair, abs(gain)
        return None

    def toggle(self, pair: int) -> None:
        """Add or drop a pair. Only its two nodes need new regressions."""
        self.linked[pair] = not self.linked[pair]
        for node in self._pairs[pair]:
            self._regress(node)


def joined_paths(paths: list[pd.DataFrame]) -> pd.DataFrame:
    """Return the steps of searches that each started where the last one ended."""
    whole = paths[0]
    for path in paths[1:]:
        steps = path[1:].assign(score=path["score"] + whole["score"].iloc[-1])
        whole = pd.concat([whole, steps], ignore_index=True) if len(steps) else whole
    return whole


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
    n_edges = int(start.sum())
    score = 0.0
    steps = [(0.0, score, n_edges, np.nan, np.nan)]
    # A graph's key is the exclusive or of the hashes of the pairs that changed.
    key = 0
    visited = {key}
    while len(pairs):
        adding = False
        cost = price(max(n_edges, 1), len(pairs), n_samples, fdr)
        move = graph.best(adding, -cost)
        if move is None:
            adding = True
            cost = price(min(n_edges + 1, len(pairs)), len(pairs), n_samples, fdr)
            move = graph.best(adding, cost)
        if move is None:
            break
        pair, worth = move
        next_key = key ^ hash((int(pair), 0))
        if next_key in visited:
            graph.frozen[pair] = True
            # A pair whose two tests disagree is left out.
            if adding:
                continue
        key = next_key
        visited.add(key)
        graph.toggle(pair)
        n_edges += 1 if adding else -1
        score -= abs(worth - cost) if np.isfinite(worth) else 0
        steps.append((0.0, score, n_edges, worth, cost))
    columns = ["alpha", "score", "n_edges", "worth", "price"]
    return Selected(graph.linked, pd.DataFrame(steps, columns=columns))
