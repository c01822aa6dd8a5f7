"""What each pair is worth to a node of any kind, for the graph search.

A pair enters and stays by one statistic: its score in the regression that lacks it.
Unlike Wald's, that does not collapse under separation. A block of several weights is
worth the chi-square on one degree of freedom that has the same tail.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._kernels.mixed_worths import (
    bartlett,
    block_squares,
    line_products,
    mixtures,
    whiten,
)
from ..._utils.types import TINY, Bools, Floats, Ints
from .._design import design_effects, unit_totals
from .._one_degree import on_one_degree
from .._pairs import shared_counts
from .._search import Regressions
from ._node_fits import NodeFit, Predictor, regress
from ._terms import DETERMINED, Terms

Nodes = NDArray[np.int32]

# No edge costs much less, so a pair whose rough worth is below this needs no other.
_NEGLIGIBLE = 4.0
# No edge costs nearly as much, so a Wald statistic beyond this needs no second look.
_BEYOND_DOUBT = 50.0
# A pair that was worth this much is not tested again, while its rough statistic stays
# within a share of what it was. Nearer to a price, the share is smaller.
_SAFE_WORTH = 30.0
_UNMOVED = 0.15
_UNMOVED_NEAR_PRICE = 0.04


def _deviances(squares: Floats, n_correlations: Ints | int) -> Floats:
    """Return a row's deviance, from a sum of squared canonical correlations."""
    count = np.maximum(n_correlations, 1)
    return -count * np.log(np.maximum(1 - squares / count, DETERMINED))


class _Evidence(NamedTuple):
    """A score statistic over the node's sample size, and the candidate's rank."""

    square: float
    rank: int
    #: The share of the statistic that can be believed.
    trust: float = 1.0


class _Test(NamedTuple):
    """An arc's last test: its rough and its believed sum of squares, and its rank."""

    was_linked: bool
    rough: float
    square: float
    rank: int


class LinearRegressions(Regressions):
    """Least squares for the features of every node, whose cost does not grow with n.

    The graph is only a start: a discrete node's means are not linear.
    """

    def __init__(self, terms: Terms) -> None:
        observed = terms.table.observed
        self.terms = terms
        self.n_samples = observed.total
        self.names = observed.names
        self.signatures = terms.squared_correlations.sum(axis=1)
        self.counts = shared_counts(~np.isnan(observed.rows), observed)
        #: Each pair's design effect.
        self.effects = np.ones(self.counts.shape)

    def _rough(
        self, scores: Floats, explained: Floats, nodes: Nodes
    ) -> tuple[Floats, Ints]:
        """Return the candidates' sums of squared partial correlations, and ranks."""
        terms = self.terms
        blocks = terms.starts[nodes], terms.widths[nodes]
        return block_squares(scores, terms.covariance, explained, *blocks, DETERMINED)

    def _explained(self, neighbours: Ints) -> tuple[Floats, Floats]:
        """Return the neighbours' whitener, and its covariances with every feature."""
        positions = self.terms.positions(neighbours)
        rows = self.terms.covariance.take(positions, axis=0)
        whitener = whiten(rows.take(positions, axis=1), DETERMINED)
        return whitener, whitener.dot(rows)

    def _scaled(
        self,
        node: int,
        candidates: Nodes,
        linked: Bools,
        deviances: Floats,
        ranks: Ints,
    ) -> Floats:
        """Return the worths, given the deviances for each row that shows the node."""
        widths = self.terms.widths
        pairs = self.counts[node], self.effects[node]
        statistics = bartlett(
            deviances, ranks, node, candidates, linked, widths, *pairs
        )
        return on_one_degree(statistics, widths[node] * ranks)

    def worths(self, node: int, candidates: Nodes, linked: Bools) -> Floats:
        terms = self.terms
        neighbours = candidates[linked].astype(np.int64)
        own = slice(terms.starts[node], terms.starts[node + 1])
        root, explained = self._explained(neighbours)
        left = terms.covariance[own] - explained[:, own].T.dot(explained)
        whitener = whiten(left[:, own] + DETERMINED * np.eye(len(left)), 0)
        squares, ranks = self._rough(whitener.dot(left), explained, candidates)
        deviances = _deviances(squares, np.minimum(ranks, len(left)))

        widths = terms.widths[neighbours]
        slopes = whitener @ explained[:, own].T @ root
        firsts = widths.cumsum() - widths
        losses, ranks[linked] = block_squares(
            slopes, root.T @ root, root[:0], firsts, widths, DETERMINED
        )
        count = np.minimum(widths, len(left))
        deviances[linked] = count * np.log1p(losses / count)
        return self._scaled(node, candidates, linked, deviances, ranks)


class MixedRegressions(LinearRegressions):
    """Each node's own kind of regression, on the rows that show it.

    ``guide`` marks the edges of the model under which any gaps were drawn. Work on an
    ``earlier`` completion of the same table is taken over where it still holds.
    """

    def __init__(
        self, terms: Terms, guide: Bools, earlier: "MixedRegressions | None" = None
    ) -> None:
        super().__init__(terms)
        self._guide = guide
        #: The pairs that are in the regressions, whether they are linked or not.
        self.held = np.zeros_like(guide)
        self._has_gaps = not terms.table.observed.complete
        #: Each discrete node's last fit: its terms, levels' own terms and slopes.
        self._starts: dict[int, tuple[Ints, Floats, Floats]] = {}
        #: What each column (row) last found each other one worth.
        self.found = np.full(self.counts.shape, -np.inf)
        self._tests: dict[tuple[int, int], _Test] = {}
        self._predictors: dict[int, Predictor] = {}
        if earlier is not None and np.array_equal(earlier.terms.widths, terms.widths):
            self._take_over(earlier)

    def _take_over(self, earlier: "MixedRegressions") -> None:
        for node, (positions, own, slopes) in earlier._starts.items():
            if len(own) == self.terms.response(node).features.shape[1]:
                self._starts[node] = positions, own, slopes
        self.found = earlier.found.copy()
        # The allowance for gaps depends on whether they were drawn under the edge.
        is_same = earlier._guide == self._guide
        self._tests = {
            arc: test for arc, test in earlier._tests.items() if is_same[arc]
        }

    def regress(self, node: int, neighbours: Ints) -> NodeFit:
        """Return the regression of a node on some others."""
        if not self.terms.is_discrete[node]:
            return regress(self.terms, node, neighbours)
        positions = np.append(-1, self.terms.positions(neighbours))
        start = None
        if node in self._starts:
            known, own, slopes = self._starts[node]
            start = own, slopes @ (known[:, None] == positions)
        fit = regress(self.terms, node, neighbours, start)
        self._starts[node] = positions, fit.own, fit.slopes
        return fit

    def _features(self, candidate: int, node: int) -> Floats:
        """Return a candidate's features, and at its gaps their means without the node.

        Draws would add noise there, and repeat the guide's edge. Leaving those rows out
        would bias the test where the gaps depend on the node and on a third column.
        """
        features = self.terms.of(candidate)
        if not self._has_gaps or not len(gaps := self.terms.gap_rows[candidate]):
            return features
        others = np.flatnonzero(self._guide[candidate])
        if candidate not in self._predictors:
            self._predictors[candidate] = self.regress(candidate, others).predictor(
                gaps
            )
        features = features.copy()
        means = self._predictors[candidate].means(self.terms.block(others, node))
        features[:, gaps] = means
        return features

    def _gap_factor(self, moves: Floats, weights: Floats, in_guide: bool) -> float:
        """Return the factor on a statistic for the gaps in the node's neighbours.

        The observed cells hold a share c of the information. Over m draws
        a score's variance is ``c + (1 - c) / m`` of the usual. An edge of the guide has
        also been repeated in the draws, until its score grew by ``1 / c``.
        """
        share, noise = self.terms.table.information(moves, weights)
        return (share**2 if in_guide else 1) / max(share + noise, TINY)

    def _evidence(self, fit: NodeFit, node: int, candidate: int) -> _Evidence:
        """Return the score test of a candidate, in a regression that lacks it."""
        features = fit.projected(self._features(candidate, node))
        spread = line_products(features, features, fit.loads)
        whitener = whiten(spread, DETERMINED * fit.total)
        sums = line_products(fit.residuals, features, fit.weights)
        scores = fit.whitener.dot(sums).dot(whitener.T)
        statistic = np.vdot(scores, scores)
        shifts = mixtures(fit.whitener.T.dot(scores).dot(whitener), features)
        trust = fit.trust(shifts, statistic, whitener.dot(features))
        if self._has_gaps:
            moves = np.einsum("ar,ar->r", shifts, fit.residuals)
            trust *= self._gap_factor(moves, fit.weights, self._guide[node, candidate])
        return _Evidence(statistic / fit.total, len(whitener), trust)

    def _tested(
        self,
        fit: NodeFit,
        node: int,
        other: int,
        rough: float,
        block: slice | None = None,
    ) -> tuple[float, int]:
        """Return a column's believed sum of squares, and its rank.

        A neighbour has a ``block`` of terms in the fit, and ``rough`` is Wald's.
        """
        is_linked = block is not None
        last = self._tests.get((node, other))
        if last is not None and last.was_linked == is_linked:
            is_safe = self.found[node, other] > _SAFE_WORTH
            share = _UNMOVED if is_safe else _UNMOVED_NEAR_PRICE
            if abs(rough - last.rough) < share * last.rough:
                return last.square * rough / last.rough, last.rank
        lacking = fit if block is None else fit.without(block)
        square, rank, trust = self._evidence(lacking, node, other)
        self._tests[node, other] = _Test(is_linked, rough, square * trust, rank)
        return square * trust, rank

    def worths(self, node: int, candidates: Nodes, linked: Bools) -> Floats:
        terms = self.terms
        linked = linked | self.held[node, candidates]
        neighbours = candidates[linked].astype(np.int64)
        fit = self.regress(node, neighbours)
        scores = terms.products(fit.scores) / fit.total
        squares, ranks = self._rough(scores, self._explained(neighbours)[1], candidates)

        # A candidate's gaps dilute its rough statistic by the share that they hide.
        diluted = self.counts[node, candidates] / fit.total
        rough = self._scaled(node, candidates, linked, squares, ranks)
        for k in np.flatnonzero((rough > _NEGLIGIBLE * diluted) & ~linked):
            squares[k], ranks[k] = self._tested(fit, node, candidates[k], squares[k])

        widths = terms.widths[neighbours]
        firsts = 1 + widths.cumsum() - widths
        slopes = fit.standard_slopes
        walds, ranks[linked] = block_squares(
            slopes, fit.inverse, slopes[:0], firsts, widths, 0
        )
        # These stand only where they are far above any price, despite any gaps.
        walds *= diluted[linked] * diluted[linked].min(initial=1) / fit.total
        squares[linked] = walds if fit.is_logistic else walds / (1 + walds)
        rough = self._scaled(node, candidates, linked, squares, ranks)
        for k, first, width in zip(np.flatnonzero(linked), firsts, widths, strict=True):
            block = slice(first, first + width)
            other = candidates[k]
            is_large = rough[k] > _BEYOND_DOUBT
            if not (is_large and fit.is_regular(block, terms.reaches[other])):
                squares[k], ranks[k] = self._tested(fit, node, other, squares[k], block)
        deviances = squares if fit.is_logistic else _deviances(squares, 1)
        worths = self._scaled(node, candidates, linked, deviances, ranks)
        self.found[node, candidates] = worths
        return worths

    def effects_on(self, graph: Bools) -> Floats:
        """Return each pair's design effect, from the residuals on a graph.

        A node of several features is judged by the mixture that varies most between
        the units, since that one would turn into false edges.
        """
        table = self.terms.table
        residuals = np.zeros(table.observed.rows.shape)
        for node, row in enumerate(graph):
            fit = self.regress(node, np.flatnonzero(row))
            lines = table.row_means(fit.scores / self.terms.data.frequencies.clip(TINY))
            if len(lines):
                totals = unit_totals(lines.T, table.observed)
                residuals[:, node] = np.linalg.eigh(totals.T @ totals)[1][:, -1] @ lines
        return np.asarray(design_effects(residuals, table.observed))
