"""The path of the pseudo-likelihood under a group lasso, on working sets of edges.

The objective is half the mean loss, which holds each edge twice, plus
``alpha sum_e c_e |W_e|``. The norm is taken between standardised features, so an edge
of one weight enters an empty graph where alpha falls below the columns' correlation.
The factor c_e makes a larger block as unlikely to enter by chance.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri

from ..._utils.options import or_default
from ..._utils.parallel import blas_threads
from ..._utils.types import Floats, Ints
from ...models import MixedModel
from .._design import mean_design_effect
from .._lbfgs import Minimum
from .._learner import Fit
from .._prior import WEAK_PRIOR
from .._selection import (
    Candidate,
    PenaltyPath,
    edge_cost,
    flaw_of_choice,
    least_ebic,
    path_table,
    penalty_grid,
    select_penalty,
)
from .._settings import PathSettings
from ._basis import Basis
from ._canonical import Canonical
from ._data import MixedData
from ._finish import finished
from ._finite import minimise_unpenalised
from ._optimise import MAX_ITER, Problem, conditional_variances, usual_tolerance
from ._prior import HeldOutLoss
from ._proximal import Groups, minimise_grouped

_N_ALPHAS = 50
_MIN_RATIO = 1e-3
# The chi-square on 1 degree of freedom at whose tail blocks of all sizes are alike.
_TYPICAL_ENTRY = 10.0
# A measurement is collinear if the other columns leave less of its variance than this.
_COLLINEAR = 0.1
# Fits along a path need only be within this many standard errors,
_PATH_ERROR = 0.02
# or, far up the path, within this share of the penalty.
_PATH_SHARE = 0.04
# A given penalty is approached by these shares of the largest one.
_APPROACH = 0.6 ** np.arange(1, 15)
# A path has left its best behind once it has lost the cost of this many edges.
_EDGES_PAST_BEST = 5
_LEAST_TAIL = 1e-300
_LEAST_TOL = 1e-6


def _equivalent(worth: float, n_weights: Ints) -> Floats:
    """Return the chi-squares on so many degrees with the tail of ``worth`` on one."""
    distinct, which = np.unique(n_weights, return_inverse=True)
    return chdtri(distinct, max(chdtrc(1, worth), _LEAST_TAIL))[which]


class _Point(NamedTuple):
    """A solution, on the graph of its non-zero edges."""

    problem: Problem
    best: Minimum


class _Solver:
    """Follows one table's solution as the penalty falls."""

    def __init__(self, data: MixedData, pairs: Ints, settings: PathSettings) -> None:
        self.basis = basis = Basis.of(data)
        self._settings = settings
        # A constant column has no features.
        pairs = pairs[basis.n_features[pairs].all(axis=1)]
        self.whole = Problem(basis, pairs, settings)
        self._groups = Groups(self.whole.space)
        n_weights = np.diff(self.whole.space.weight_bounds)
        factors = np.sqrt(_equivalent(_TYPICAL_ENTRY, n_weights) / _TYPICAL_ENTRY)
        # The weights of a measurement grow as its conditional variance falls.
        units = np.sqrt(conditional_variances(self.whole.space) / _COLLINEAR).clip(
            max=1
        )
        reliefs = units[pairs].prod(axis=1)
        self._factors = Problem.uses * factors * reliefs
        #: The penalty keeps the weights finite, so by default there is no prior.
        self.l2 = 0.0 if settings.choose_l2 else settings.l2
        self._ridge = self.whole.ridge(self.l2)
        self._start = self.whole.space.independent()
        self._first_pulls = self._pulls(self._start)
        #: The least penalty that leaves no edge.
        self.largest = float(self._first_pulls.max(initial=0))
        plain = (self._first_pulls * reliefs).max(initial=0)
        #: What it would be without collinear measurements, as a share of it.
        self.plain_share = float(plain / self.largest) if self.largest else 1.0

    def _pulls(self, x: Floats) -> Floats:
        """Return the penalty that would just hold each pair where it is."""
        return self._groups.pulls(self.whole.loss(x)[1]) / self._factors

    def rough_tol(self, alpha: float) -> float:
        """Return the tolerance of a fit that is only a point of the path."""
        least = _PATH_ERROR / np.sqrt(self.basis.data.total)
        return max(least, _PATH_SHARE * self.plain_share * alpha)

    def _foreseen(self, before: Floats, x: Floats) -> Floats:
        """Return a start for the next penalty, on the line through two solutions."""
        space = self.whole.space
        ahead = 2 * x - before
        ahead[space.weight_part] *= x[space.weight_part] * ahead[space.weight_part] > 0
        return ahead if (ahead[space.precision_part] > 0).all() else x

    def walk(
        self,
        alphas: Floats,
        given_tol: float | None = None,
        start: _Point | None = None,
    ) -> Iterator[_Point]:
        """Yield the solution at each of some penalties, which fall by one ratio."""
        space = self.whole.space
        max_iter = or_default(self._settings.max_iter, MAX_ITER)
        x = self._start
        pulls = self._first_pulls
        if start is not None:
            x = space.carried(start.problem.space, start.best.x)
            pulls = self._pulls(x)
        before = x
        for alpha in alphas:
            tol = or_default(given_tol, self.rough_tol(alpha))
            working = self._groups.sizes(x) > 0
            before, x = x, self._foreseen(before, x)
            best = None
            while True:
                excess = np.where(working, 0, pulls - alpha - tol / self._factors)
                # Correlated pairs violate together, so only the worst few are let in.
                most = max(space.data.n_nodes, working.sum())
                n_entering = min((excess > 0).sum(), most)
                if best is not None and n_entering == 0:
                    break
                working[np.argsort(-excess)[:n_entering]] = True
                part = Problem(self.basis, space.edges[working], self._settings)
                penalties = alpha * self._factors[working]
                ridge = self._ridge[working[self._groups.edge_of]]
                near = part.space.carried(space, x)
                best = minimise_grouped(part, penalties, ridge, near, max_iter, tol)
                x = space.carried(part.space, best.x)
                pulls = self._pulls(x)
            edges = space.edges[self._groups.sizes(x) > 0]
            kept = Problem(self.basis, edges, self._settings)
            yield _Point(kept, best._replace(x=kept.space.carried(space, x)))


class _GroupLassoPath(PenaltyPath[MixedModel]):
    """The fits of one complete table along a path."""

    def __init__(self, data: MixedData, pairs: Ints, settings: PathSettings) -> None:
        self._data = data
        self._pairs = pairs
        self._settings = settings
        self.solver = _Solver(data, pairs, settings)

    def grid(self) -> Floats:
        n_alphas = or_default(self._settings.n_alphas, _N_ALPHAS)
        min_ratio = or_default(
            self._settings.min_ratio, _MIN_RATIO * self.solver.plain_share
        )
        return penalty_grid(self.solver.largest, n_alphas, min_ratio)

    def _polished(self, alpha: float, start: _Point | None) -> Fit[MixedModel]:
        """Return the precise fit at a penalty, from a rough one at or near it."""
        settings = self._settings
        whole = self.solver.whole
        if alpha == 0 and self.solver.l2 == 0:
            point = _Point(whole, minimise_unpenalised(whole, None, "alpha"))
        else:
            usual = max(usual_tolerance(whole.space), _LEAST_TOL)
            tol = or_default(settings.tol, usual)
            point = next(self.solver.walk(np.array([alpha]), tol, start))
        given = None if settings.criterion else alpha
        fit = finished(*point, given, calibrate=settings.calibrate)
        return replace(fit, alpha=alpha)

    def fit_at(self, alpha: float | Floats) -> Fit[MixedModel]:
        """Approach the penalty from above, which keeps the working sets small."""
        approach = self.solver.largest * _APPROACH
        approach = approach[(approach > alpha) & (alpha > 0)]
        points = deque([None, *self.solver.walk(approach)], maxlen=1)
        return self._polished(float(alpha), points.pop())

    def by_ebic(self) -> Fit[MixedModel]:
        """Score each graph on the path by its refit, and keep its smallest penalty.

        Scoring the shrunken fit itself would buy less shrinkage with false edges.
        """
        data = self._data
        # Grouped rows count as the independent ones that they are worth.
        n = data.total / mean_design_effect(data.rows, data)
        alphas = self.grid()
        cost = edge_cost(n, data.n_nodes**2, self._settings.gamma)

        def is_past_best(scores: list[float], _: Candidate) -> bool:
            margin = _EDGES_PAST_BEST * cost
            has_lost = len(scores) > 1 and min(scores[-2:]) > min(scores) + margin
            # An edge that enters at alpha gains about n alpha^2.
            return has_lost and n * alphas[len(scores) - 1] ** 2 < cost

        best = least_ebic(self._candidates(alphas, n, cost), cost, is_past_best)
        fit = self._polished(float(alphas[best.place]), best.fit)
        return replace(fit, path=path_table(alphas, best.scores, best.n_edges))

    def _candidates(
        self, alphas: Floats, n: float, cost: float
    ) -> Iterator[Candidate[_Point]]:
        refit = None
        for alpha, point in zip(alphas, self.solver.walk(alphas), strict=True):
            problem = point.problem
            space = problem.space
            if refit is None or not np.array_equal(
                refit.problem.space.edges, space.edges
            ):
                start = refit and space.carried(refit.problem.space, refit.best.x)
                l2 = problem.uses * WEAK_PRIOR
                best = problem.minimise(l2, start, self.solver.rough_tol(alpha))
                refit = _Point(problem, best)
            # Half of the pseudo-likelihood, which counts each edge's evidence twice.
            deviance = n * refit.best.value
            prices = _equivalent(cost, np.diff(space.weight_bounds))
            n_charged = prices.sum() / cost if cost else 0.0
            yield Candidate(point, deviance, len(space.edges), n_charged)

    @cached_property
    def _cases(self) -> MixedData:
        if self._settings.split_weights:
            return Canonical(self._data).cases
        return self._data

    def cases(self) -> MixedData:
        return self._cases

    def held_out(
        self, train: Floats, test: Floats, alphas: Floats
    ) -> Iterator[tuple[float, int]]:
        settings = self._settings
        solver = _Solver(self._cases.reweighted(train), self._pairs, settings)
        loss = HeldOutLoss(solver.basis, self._cases.reweighted(test), settings.n_jobs)
        for problem, best in solver.walk(alphas):
            yield loss(problem.space, best.x), len(problem.space.edges)


def group_lasso(
    data: MixedData, pairs: Ints, settings: PathSettings
) -> Fit[MixedModel]:
    """Return the fit at the given penalty, or at the one that its criterion picks."""
    with blas_threads(1):
        path = _GroupLassoPath(data, pairs, settings)
        fit = select_penalty(path, settings)
    n_pairs = len(path.solver.whole.space.edges)
    flaw = flaw_of_choice(fit, len(fit.model.edges), n_pairs, path, settings)
    return replace(fit, flaw=flaw, l2=path.solver.l2)
