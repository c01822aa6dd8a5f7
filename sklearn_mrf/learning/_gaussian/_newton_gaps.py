"""Newton's method on the likelihood of the observed cells, where EM crawls.

If a block of gaps lies far from the rows that show its column, as in a series that
begins late, the gaps hold nearly all the information on some coefficients. A step of EM
may then cover a millionth of the way. The observed information is the complete one less
the missing one (Louis 1982). A share of the complete one is added to damp each step.

The parameters are the precision's cells on the graph. A last column of ones makes the
means such cells too, so that each one's statistic is the product of two columns.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..._utils.progress import counted
from ..._utils.types import Bools, Floats
from .._learner import Fit
from ._data import GaussianData, Moments, Normal
from ._newton import Cells, cholesky, products_covariance
from ._solver import SINGULAR, NoSolutionError, Solution, inverse

# EM gets so many steps, times what one of these costs in steps of its own.
_PATIENCE = 30
# In multiply-adds of a long loop: a step's fixed cost, and one in a short loop.
_FIXED_COST = 1e7
_SHORT_LOOPS = 50
# No array of a step is larger.
_MOST_CELLS = 2**22

_MOST_STEPS = 300
_FIRST_DAMPING = 1e-3
_LEAST_DAMPING = 1e-10
# A step that fails even at this damping is lost in rounding.
_MOST_DAMPING = 1e2
_DAMPING_FACTOR = 4
# The damping falls after a step that gains this share of what it promised.
_GOOD_GAIN = 0.5
# So little damping leaves Newton's own step.
_SLIGHT_DAMPING = 1e-8
# The optimum is near if a step promises so little log-likelihood.
_NEAR = 1e-4
# From there, each step about doubles the digits, so more than these fight rounding.
_MOST_NEAR_STEPS = 8
_UNSETTLED = (
    "The likelihood was still rising after {steps} of Newton's steps, and may have no"
    " maximum. Drop the columns that others determine, or that are mostly missing."
)


def em_patience(data: GaussianData, graph: Bools) -> float:
    """Return the number of EM's steps after which Newton's method is the better bet."""
    p = data.n_nodes
    n_cells = np.count_nonzero(graph) / 2 + 2 * p
    blocks = data.gaps.n_patterns * p**2
    if max(blocks, n_cells**2) > _MOST_CELLS:
        return np.inf
    step = _SHORT_LOOPS * (blocks * p + n_cells**2) + n_cells**3
    em_step = _SHORT_LOOPS * len(data.gappy.rows) * p**2
    return np.ceil(_PATIENCE * max((step + _FIXED_COST) / (em_step + _FIXED_COST), 1))


class _Missing(NamedTuple):
    """The information in the gaps, as two matrices for each pattern of them."""

    #: Of the gaps, given the observed cells.
    covariances: Floats
    #: The filled rows' products plus half that covariance, times the pattern's share.
    products: Floats

    def on(self, cells: Cells) -> Floats:
        """Return the covariance of the cells' statistics, given the observed ones."""
        i, j = cells
        matrix = np.zeros((len(i), len(i)))
        has_gap = self.covariances.diagonal(axis1=1, axis2=2) > 0
        for node in np.flatnonzero(has_gap.any(axis=0)):
            patterns = np.flatnonzero(has_gap[:, node])
            own = np.flatnonzero((i == node) | (j == node))
            others = i[own] + j[own] - node
            products = self.products[patterns[:, None], others]
            sums = self.covariances[patterns, node].T @ products.swapaxes(0, 1)
            matrix[own] += (sums + sums.mT)[:, i, j] * (1 + (others == node))[:, None]
        return matrix

    def times(self, change: Floats) -> Floats:
        """Return its product with a change of the precision on any pairs."""
        half = (self.covariances @ change @ self.products).sum(axis=0)
        return half + half.T


class _Patterns:
    """The rows with gaps, as the observed cells' products for each pattern of gaps."""

    def __init__(self, data: GaussianData) -> None:
        rows, weights = data.gappy
        gaps, numbers = np.unique(np.isnan(rows), return_inverse=True, axis=0)
        numbers = numbers.ravel()
        seen = np.column_stack([np.nan_to_num(rows), np.ones(len(rows))])
        seen *= np.sqrt(weights / data.total)[:, None]
        blocks = np.split(seen[numbers.argsort()], np.bincount(numbers).cumsum()[:-1])
        self._products = np.array([block.T @ block for block in blocks])
        self._are_gaps = gaps[:, :, None] & gaps[:, None]

    def missing(self, normal: Normal) -> _Missing:
        K = normal.solution.precision
        p = len(K)
        V = np.zeros(self._products.shape)
        blocks = np.where(self._are_gaps, K, np.eye(p))
        V[:, :p, :p] = np.linalg.inv(blocks) * self._are_gaps
        centring = np.eye(p + 1)
        centring[:p, p] = -normal.mean
        filling = (np.eye(p + 1) - V @ _bordered(K, 0)) @ centring
        shares = self._products[:, p:, p:]
        return _Missing(V, filling @ self._products @ filling.mT + shares / 2 * V)


def _bordered(matrix: Floats, corner: float) -> Floats:
    """Return a matrix with a row and a column more, for the column of ones."""
    whole = np.zeros((len(matrix) + 1, len(matrix) + 1))
    whole[:-1, :-1] = matrix
    whole[-1, -1] = corner
    return whole


class _Point(NamedTuple):
    """A normal, and the table's log-likelihood there, less the cost of any lift."""

    normal: Normal
    height: float
    #: A row's, in the cells.
    slope: Floats
    expected: Moments


class _Ascent:
    """Levenberg and Marquardt's steps on one table and graph."""

    def __init__(self, data: GaussianData, graph: Bools, n_jobs: int | None) -> None:
        self._data = data
        self._n_jobs = n_jobs
        self._patterns = _Patterns(data)
        graph = graph | np.eye(len(graph), dtype=bool)
        self._is_free = np.pad(graph, (0, 1), constant_values=True)
        self._is_free[-1, -1] = False
        i, j = np.triu(self._is_free).nonzero()
        self._cells = i, j
        self._order = np.argsort(data.counts, kind="stable")
        self._damping = _FIRST_DAMPING
        self.n_near_steps = 0
        #: What the last step promised, if damping hid none of it.
        self.gain_left = np.inf

    def point(self, origin: Normal, change: Floats) -> _Point | None:
        """Return the point that a change on the graph leads to, if it is definite."""
        change = change * self._is_free
        K = origin.solution.precision + change[:-1, :-1]
        if (inverted := inverse(K)) is None:
            return None
        C, log_det = inverted
        mean = origin.mean - C @ change[:-1, -1]
        normal = Normal(mean, Solution(K, C, log_det, np.nan, 0))
        expected = self._data.expect(normal, self._n_jobs)
        shift = np.append(expected.mean - mean, 1)
        slope = _bordered(C - expected.covariance, 0) - np.outer(shift, shift)
        cost = (K.diagonal() * self._data.lift).sum() / 2
        height = self._data.total * (expected.log_likelihood - cost)
        return _Point(normal, height, slope[self._cells], expected)

    def _solved(self, factor: Floats, slope: Floats) -> Floats:
        half = np.zeros(self._is_free.shape)
        half[self._cells] = linalg.cho_solve((factor, True), slope, check_finite=False)
        return half + half.T

    def _bend(self, K: Floats, change: Floats) -> Floats:
        """Return what a change adds if it moves K's Cholesky factor along a line.

        The factor regresses each column on those that more rows show. The likelihood's
        ridges are straight in such coefficients, and so curved in K.
        """
        order = self._order
        root = np.linalg.cholesky(K[order][:, order])
        whitening = np.linalg.inv(root).T
        moved = change[:, order] @ whitening
        white = whitening.T @ moved[order]
        moved[order] = root @ (np.tril(white) - np.diag(white.diagonal()) / 2)
        return moved @ moved.T

    def step(self, start: _Point) -> _Point | None:
        """Return a higher point, if any damping finds one."""
        normal = start.normal
        C = _bordered(normal.solution.covariance, 1)
        complete = products_covariance(C, self._cells)
        missing = self._patterns.missing(normal)
        observed = complete - missing.on(self._cells)
        while (damping := self._damping) < _MOST_DAMPING:
            self._damping *= _DAMPING_FACTOR
            if (factor := cholesky(observed + damping * complete)) is None:
                continue
            change = self._solved(factor, start.slope)
            half = np.triu(change) - np.diag(change.diagonal()) / 2
            promise = self._data.total * (half[self._cells] @ start.slope) / 2
            # The graph's cells make up for the part of the bend that lies off it.
            bend = self._bend(normal.solution.precision, change)
            off = np.where(self._is_free, 0, bend)
            off[-1, -1] = 0
            pull = (1 + damping) * C @ off @ C - missing.times(off)
            change += bend + self._solved(factor, pull[self._cells])
            if (end := self.point(normal, (change + change.T) / 2)) is None:
                continue
            gain = end.height - start.height
            is_near = damping <= _FIRST_DAMPING and max(promise, -gain) < _NEAR
            if not (is_near or gain > 0):
                continue
            self.n_near_steps = self.n_near_steps + 1 if is_near else 0
            self.gain_left = promise if damping < _SLIGHT_DAMPING else np.inf
            if is_near or gain > _GOOD_GAIN * promise:
                damping = max(damping / _DAMPING_FACTOR, _LEAST_DAMPING)
            self._damping = damping
            return end
        return None


def newton_gaps_fit(
    data: GaussianData, graph: Bools, start: Normal, aim: float, n_jobs: int | None
) -> tuple[Fit[Normal], Moments]:
    """Climb to within ``aim``, in a row's standard errors. Also return the moments."""
    ascent = _Ascent(data, graph, n_jobs)
    point = ascent.point(start, np.zeros((data.n_nodes + 1, data.n_nodes + 1)))
    step = counted(ascent.step, "Newton steps")
    n_steps = 0
    is_settled = False
    while not is_settled and n_steps < _MOST_STEPS:
        if point is None or point.normal.solution.inflations.max() > 1 / SINGULAR:
            raise NoSolutionError
        if (higher := step(point)) is None:
            break
        point = higher
        n_steps += 1
        is_close = ascent.gain_left < data.total * aim**2 / 2
        is_settled = is_close or ascent.n_near_steps > _MOST_NEAR_STEPS
    assert point is not None
    violation = float(np.abs(point.slope).max())
    solution = point.normal.solution._replace(violation=violation, n_iter=n_steps)
    problem = None if is_settled else _UNSETTLED.format(steps=n_steps)
    fit = Fit(Normal(point.normal.mean, solution), n_steps, problem)
    return fit, point.expected
