"""The graph search on Gaussian rows, and the unshrunken fit of what it finds.

Gaps, groups, sampling weights and heavy tails change what a pair's correlation is
worth. They are judged under the last graph's fit, which also completes the moments, and
the search is repeated until the graph stays as it is (structural EM).
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._utils.edges import symmetric_matrix
from ..._utils.linear import variance_inflations
from ..._utils.options import or_default
from ..._utils.types import Bools, Floats, Ints
from .._hubs import HubSearch
from .._learner import Fit
from .._search import GraphSearch, Regressions, Selected, slack
from .._settings import PathSettings
from ._blind import BlindRegressions, has_many_gaps
from ._bridges import with_bridges
from ._data import NOISE_SHARE, Data, GaussianData, Moments, Normal
from ._evidence import Shares, evidence_shares
from ._factors import fit_with_factors, without_factors
from ._gap_causes import linked_to_causes
from ._hubs import Hubs, edge_cost
from ._known_graph import complete_fit
from ._path import GlassoPath
from ._regressions import GaussianRegressions
from ._solver import NoSolutionError, inverse

# With gaps, the solver's own default is as precise as EM. Past so many columns it is
# kept too, since each further digit would take seconds.
_TOL = 1e-6
_MOST_PRECISE_NODES = 500
_MOST_ROUNDS = 6
# With this share of the rows complete, their own graph is tried as a start.
_LEAST_WHOLE_SHARE = 0.5
# With so many of them for each column, they can fill the gaps without any graph.
_AMPLE_ROWS_A_NODE = 3
# One badly filled cell matters only to a column whose variance inflation is over this.
_CLOSE_INFLATION = 5
# Past this one, a column's tails come from a missing edge rather than from wild rows.
_TIGHT_INFLATION = 20
# Chance all but never makes a pair worth this multiple of the first edge's price.
_BEYOND_DOUBT = 1.5


def refit(
    data: Data,
    edges: Ints,
    settings: PathSettings,
    start: Moments | None = None,
    *,
    n_factors: int = 0,
    rough: bool = False,
    brief: bool = False,
) -> Fit[Normal]:
    """Return the maximum of the likelihood on a graph, beside so many factors."""
    graph = symmetric_matrix(edges, np.ones(len(edges), dtype=bool), data.n_nodes)

    def fit_to(data: Data, start: Moments | None, tol: float | None) -> Fit[Normal]:
        tol = or_default(settings.tol, tol)
        if data.complete and not n_factors:
            return complete_fit(data, graph, tol, settings.max_iter)
        own = settings.amended(tol=tol)
        if n_factors:
            return fit_with_factors(data, graph, n_factors, own, start)
        return GlassoPath(data, graph, own, start).fit_at(0.0, rough=rough, brief=brief)

    is_precise = data.complete and data.n_nodes <= _MOST_PRECISE_NODES
    try:
        fit = fit_to(data, start, _TOL if is_precise else None)
    except NoSolutionError:
        return fit_to(data.lifted(NOISE_SHARE), None, None)
    if not fit.problem or settings.tol is not None:
        return fit
    if data.complete or fit.model.solution.inflations.max() > 1 / NOISE_SHARE:
        # Columns that all but determine each other stall the solver.
        noisy = fit_to(data.lifted(NOISE_SHARE), None, None)
        return fit if noisy.problem else noisy
    return fit


def _has_close_relation(S: Floats) -> bool:
    """Return whether the other columns all but determine one."""
    inverted = inverse(S)
    if inverted is None:
        return True
    return bool(variance_inflations(inverted[0], S).max() > _CLOSE_INFLATION)


class Found(NamedTuple):
    """A search, and the fit of its graph."""

    selected: Selected
    fit: Fit[Normal]

    @property
    def n_edges(self) -> int:
        return int(self.selected.chosen.sum())

    def bic(self, data: Data) -> float:
        n_parameters = self.n_edges + self.fit.model.n_factors * data.n_nodes
        return 2 * data.total * self.fit.loss + np.log(data.total) * n_parameters

    def beats(self, other: "Found", data: Data, cost: float) -> bool:
        """Return whether the likelihood is higher, after paying a cost an edge."""
        gain = 2 * data.effective_size * (other.fit.loss - self.fit.loss)
        # The luckier of two like graphs has more false edges, so it must win clearly.
        return gain > cost * (self.n_edges - other.n_edges + 1)


class Search:
    """The search among what so many factors leave, from no edges or those of hubs."""

    def __init__(
        self,
        data: Data,
        pairs: Ints,
        settings: PathSettings,
        n_factors: int = 0,
        hubs: Hubs | None = None,
    ) -> None:
        self._data = data
        self._pairs = pairs
        self._settings = settings
        self._n_factors = n_factors
        #: Whether any fit so far has left some rows far out in all their cells.
        self.saw_wild_rows = False
        if hubs is None:
            self._start = np.zeros(len(pairs), dtype=bool)
            self._search = GraphSearch(pairs, data.n_nodes, settings.fdr)
        else:
            self._start = hubs.graph[tuple(pairs.T)]
            shared = np.outer(~hubs.is_hub, hubs.is_hub & hubs.share_leaves)
            suspects = sparse.csr_array(shared)
            self._search = HubSearch(pairs, hubs.is_hub, settings.fdr, suspects)

    def _covariance(self, moments: Moments) -> Floats:
        return without_factors(moments.covariance, self._n_factors, self._data.total)

    def _select(
        self, moments: Moments, shares: Floats | None, start: Bools | None
    ) -> Selected:
        data = self._data
        S = self._covariance(moments)
        regressions = GaussianRegressions(S, data.total, shares, data.names)
        return self._bridged(regressions, self._search(regressions, start))

    def _bridged(self, regressions: Regressions, selected: Selected) -> Selected:
        if regressions.n_samples >= regressions.few_rows:
            return selected
        graph = self._graph(selected.chosen)
        graph = with_bridges(regressions, graph, self._allowed, self._settings.fdr)
        return selected.jumping_to(graph[tuple(self._pairs.T)])

    def _select_blind(
        self, rows: GaussianData, guide: Normal, shares: Shares, start: Bools
    ) -> Selected:
        """Search on the rows themselves, and again with each node's best rival linked.

        An edge that stands in for its rival can keep that just below its price.
        """
        n_jobs = self._settings.n_jobs
        S = self._covariance(rows.completed(guide, n_jobs))
        regressions = BlindRegressions(rows, guide, S, shares, self._allowed, n_jobs)
        selected = self._search(regressions, start)
        rivals = regressions.rivals(self._graph(selected.chosen))
        tried = selected.chosen | rivals[tuple(self._pairs.T)]
        again = self._search(regressions, tried)
        if not np.array_equal(again.chosen, selected.chosen):
            selected = selected.jumping_to(tried).then(again)
        return self._bridged(regressions, selected)

    @cached_property
    def _allowed(self) -> Bools:
        return self._graph(np.ones(len(self._pairs), dtype=bool))

    def _graph(self, chosen: Bools) -> Bools:
        return symmetric_matrix(self._pairs, chosen, self._data.n_nodes)

    def _fit(
        self, chosen: Bools, moments: Moments | None = None, *, rough: bool = False
    ) -> Fit[Normal]:
        edges = self._pairs.compress(chosen, axis=0)
        return refit(
            self._data,
            edges,
            self._settings,
            moments,
            n_factors=self._n_factors,
            rough=rough,
        )

    def _shares(self, rows: GaussianData, chosen: Bools, guide: Normal) -> Shares:
        terms = max(chosen.sum(), 1), len(self._pairs), rows.total, self._settings.fdr
        return evidence_shares(guide, rows, slack(*terms), self._settings.n_jobs)

    def _guide(self, chosen: Bools, moments: Moments | None = None) -> Fit[Normal]:
        """Return a fit that fills gaps and judges evidence."""
        return self._fit(chosen | self._caused, moments, rough=True)

    @cached_property
    def _caused(self) -> Bools:
        """The pairs of a column and a cause of its gaps, where gaps are many.

        A fit without such an edge fills the gaps wrongly, in a way that hides the edge.
        """
        if not (isinstance(self._data, GaussianData) and has_many_gaps(self._data)):
            return np.zeros_like(self._start)
        return linked_to_causes(self._data)[tuple(self._pairs.T)]

    def _in_rounds(
        self, rows: GaussianData, first: Found | None, start: Found | None = None
    ) -> Found:
        """Search under the last graph's fit, until the graph stays as it is.

        The rounds begin at any ``start``, or at ``first``, which they may leave alone.
        """
        tight = start and start.fit.model.solution.inflations > _TIGHT_INFLATION
        start = start or first
        if start is None:
            chosen = self._start
            guide = self._guide(chosen)
            so_far = None
        else:
            chosen = start.selected.chosen
            guide = start.fit
            so_far = start.selected
        is_blind = has_many_gaps(rows)
        earlier = [chosen]
        last = None
        for _ in range(_MOST_ROUNDS):
            moments = rows.completed(guide.model, self._settings.n_jobs)
            shares = self._shares(rows, chosen, guide.model)
            # The last fit decides, since missing edges make rows' spreads vary too.
            self.saw_wild_rows = shares.has_wild_rows
            if tight is not None:
                # In a close relation, a lost edge leaves heavy residuals, which would
                # cost the next edge. So such tails count as lightly as any fit says.
                shares = last = shares.with_lighter_tails(last or shares, tight)
            in_all = shares.in_all
            if first and self._leaves_alone(first, in_all):
                return first
            if is_blind:
                selected = self._select_blind(rows, guide.model, shares, chosen)
            else:
                selected = self._select(moments, in_all, chosen)
            # Tails that cost so few edges leave the graph of the covariance matrix.
            if (
                first
                and selected.chosen.sum() >= (1 - self._settings.fdr) * first.n_edges
            ):
                return first
            so_far = selected if so_far is None else so_far.then(selected)
            if np.array_equal(selected.chosen, chosen):
                break
            is_cycle = any(np.array_equal(selected.chosen, one) for one in earlier)
            if is_blind and (is_cycle or len(earlier) == _MOST_ROUNDS):
                # A pair that comes and goes with the fit is left out.
                chosen = chosen & selected.chosen
                so_far = so_far.jumping_to(chosen)
                break
            chosen = selected.chosen
            earlier.append(chosen)
            guide = self._guide(chosen, moments)
        assert so_far is not None
        # Only EM can leave a fit rough.
        return Found(so_far, guide if rows.complete else self._fit(chosen, moments))

    def _leaves_alone(self, found: Found, shares: Floats | None) -> bool:
        """Return whether no edge loses evidence. Tails add to no pair's."""
        if shares is None:
            return True
        edges = self._pairs.compress(found.selected.chosen, axis=0)
        return bool((shares[edges[:, 0], edges[:, 1]] == 1).all())

    def _or_from_whole_rows(self, rows: GaussianData, plain: Found) -> Found:
        """Search again from what the complete rows show, if that is clearly better.

        One gap that is first filled without its neighbours can hide a close relation
        among them from every later round.
        """
        whole, weights = rows.whole
        share = weights.sum() / rows.total
        are_ample = weights.sum() >= _AMPLE_ROWS_A_NODE * rows.n_nodes
        if share < _LEAST_WHOLE_SHARE and not are_ample:
            return plain
        if not rows.independent or has_many_gaps(rows):
            return plain
        if not _has_close_relation(rows.whole_covariance):
            return plain
        own = GaussianData(whole, weights, lift=rows.lift)
        moments = own.first_moments
        shares: Floats | None = np.full(moments.covariance.shape, share)
        if are_ample:
            # Their fit on all pairs fills the other rows without hiding any relation.
            every = np.column_stack(np.triu_indices(own.n_nodes, 1))
            saturated = refit(own, every, self._settings).model
            moments = rows.completed(saturated, self._settings.n_jobs)
            shares = None
        selected = self._select(moments, shares, self._start)
        if np.array_equal(selected.chosen, plain.selected.chosen):
            return plain
        cost = edge_cost(rows, self._allowed, self._settings)
        start = Found(selected, self._fit(selected.chosen, moments, rough=True))
        if not start.beats(plain, rows, cost):
            return plain
        found = self._in_rounds(rows, None, start)
        return found if found.beats(plain, rows, cost) else plain

    def refutes(self, chosen: Bools) -> bool:
        """Return whether the rows show a pair beyond doubt that a graph lacks."""
        rows = self._data
        assert isinstance(rows, GaussianData)
        fit = self._guide(chosen).model
        S = self._covariance(rows.completed(fit, self._settings.n_jobs))
        shares = self._shares(rows, chosen, fit).in_all
        regressions = GaussianRegressions(S, rows.total, shares)
        worths = self._search.worths(regressions, chosen)[~chosen]
        return bool((worths > _BEYOND_DOUBT * self._search.price(regressions, 1)).any())

    def run(self) -> Found:
        """Return the graph and its fit."""
        data = self._data
        rows = data if isinstance(data, GaussianData) and len(self._pairs) else None
        if rows is not None and not (rows.complete and rows.independent):
            return self._or_from_whole_rows(rows, self._in_rounds(rows, None))
        selected = self._select(data.first_moments, None, self._start)
        as_normal = Found(selected, self._fit(selected.chosen))
        return as_normal if rows is None else self._in_rounds(rows, as_normal)
