"""The pseudo-likelihood under a group lasso, by proximal gradient steps.

Each step's length comes from the last change in the gradient (Barzilai and Borwein),
in units of each block's curvature. The loss may rise for a few steps. Where such steps
crawl, as among collinear columns, Newton's method on the present edges leaps ahead.
"""

from collections import deque

import numpy as np
from scipy import linalg

from ..._utils.progress import progress
from ..._utils.types import Floats
from .._lbfgs import Minimum
from ._curvature import Curvature
from ._descent import unconverged
from ._optimise import Problem
from ._space import Space

# A step must end below the highest of so many last values.
_WINDOW = 10
_SUFFICIENT = 1e-4
_ROUNDING = 1e-13
_MOST_HALVINGS = 60
_LENGTHS = (1e-6, 1e6)
# The first leap comes after at least so many steps, and the next after so many more.
_LEAST_PATIENCE = 12
_STEPS_BETWEEN = 2
# A leap is worked out again, at most so often, without the edges that it would reverse.
_MOST_SOLVES = 8
_LEAP_HALVINGS = 6


class Groups:
    """The edges' blocks of weights, each measured between standardised features."""

    def __init__(self, space: Space) -> None:
        i, j = space.weight_features
        variances = space.basis.variances
        #: Of the product of each weight's features, were they independent.
        self.variances = variances[i] * variances[j]
        self.n_edges = len(space.edges)
        #: The edge of each weight.
        self.edge_of = np.repeat(np.arange(self.n_edges), np.diff(space.weight_bounds))

    def sums(self, values: Floats) -> Floats:
        """Return each edge's sum of one value a weight."""
        return np.bincount(self.edge_of, values, self.n_edges)

    def sizes(self, x: Floats) -> Floats:
        """Return each edge's norm, which is what the penalty charges for."""
        return np.sqrt(self.sums(x[: len(self.variances)] ** 2 * self.variances))

    def pulls(self, gradient: Floats) -> Floats:
        """Return each edge's dual norm: the penalty that would just hold it at zero."""
        return np.sqrt(self.sums(gradient[: len(self.variances)] ** 2 / self.variances))


def _leap(
    x: Floats, gradient: Floats, groups: Groups, penalties: Floats, curvature: Curvature
) -> Floats:
    """Return Newton's step on the non-zero edges. One that would reverse goes to 0."""
    coupled, hessian = curvature.dense(x)
    edge_of = groups.edge_of
    weights = slice(len(edge_of))
    sizes = groups.sizes(x)
    is_kept = sizes > 0
    lengths = np.where(is_kept, sizes, 1)[edge_of]
    normals = x[weights] * groups.variances / lengths
    slopes = gradient[coupled]
    slopes[weights] += penalties[edge_of] * normals
    # A norm bends only across its own direction.
    bends = np.diag(groups.variances) - np.outer(normals, normals) * (
        edge_of[:, None] == edge_of
    )
    hessian[weights, weights] += bends * (penalties[edge_of] / lengths)
    is_free = np.ones(len(coupled), dtype=bool)
    for _ in range(_MOST_SOLVES):
        is_free[weights] = is_kept[edge_of]
        move = np.where(is_free, 0, -x[coupled])
        rows = hessian[is_free]
        try:
            factor = linalg.cho_factor(rows[:, is_free], check_finite=False)
        except linalg.LinAlgError:
            return np.zeros(len(x))
        move[is_free] = -linalg.cho_solve(factor, slopes[is_free] + rows @ move)
        reverses = is_kept & (sizes + groups.sums(move[weights] * normals) < 0)
        if not reverses.any():
            break
        is_kept &= ~reverses
    step = np.zeros(len(x))
    step[coupled] = move
    return step


def minimise_grouped(
    problem: Problem,
    penalties: Floats,
    ridge: Floats,
    x: Floats,
    max_iter: int,
    tol: float,
) -> Minimum:
    """Minimise the objective plus ``penalties @ sizes``, which the value omits."""
    space = problem.space
    groups = Groups(space)
    curvature = Curvature(space, problem.conditionals, ridge, dense=False)
    n_weights = np.diff(space.weight_bounds)
    value, gradient = problem.objective(x, ridge)
    recent = deque([value + penalties @ groups.sizes(x)], maxlen=_WINDOW)
    length = 1.0

    def proximal_step(length: float) -> Floats:
        moved = x - length * gradient / metric
        sizes = groups.sizes(moved)
        kept = (sizes - length * penalties / stiffness).clip(0)
        moved[space.weight_part] *= (kept / np.where(kept, sizes, 1))[groups.edge_of]
        return moved

    def leapt() -> tuple[Floats, float, Floats] | None:
        step = _leap(x, gradient, groups, penalties, curvature)
        for _ in range(_LEAP_HALVINGS):
            loss, moved = problem.objective(x + step, ridge)
            if loss + penalties @ groups.sizes(x + step) < recent[-1]:
                return x + step, loss, moved
            step /= 2
        return None

    patience = max(curvature.dense_cost, _LEAST_PATIENCE)
    due = patience
    for n_iter in progress(range(max_iter + 1), "Steps"):
        if n_iter >= due:
            due = n_iter + patience
            if found := leapt():
                gain = recent[-1] - found[1] - penalties @ groups.sizes(found[0])
                if gain > recent[0] - recent[-1]:
                    due = n_iter + _STEPS_BETWEEN
                x, value, gradient = found
                recent = deque([value + penalties @ groups.sizes(x)], maxlen=_WINDOW)
        curvature.update(x, n_iter)
        # A block is shrunk in closed form only if its weights share one curvature.
        metric = curvature.diagonal.copy()
        stiffness = (
            groups.sums(metric[space.weight_part] / groups.variances) / n_weights
        )
        metric[space.weight_part] = stiffness[groups.edge_of] * groups.variances
        residual = float(np.sqrt(((proximal_step(1) - x) ** 2 * metric).max(initial=0)))
        if residual <= tol:
            return Minimum(x, value, max(n_iter, 1), None)
        if n_iter == max_iter:
            break
        for _ in range(_MOST_HALVINGS):
            trial = proximal_step(length)
            step = trial - x
            distance = step**2 @ metric
            loss, moved = problem.objective(trial, ridge)
            total = loss + penalties @ groups.sizes(trial)
            slack = _ROUNDING * max(abs(value), 1) - _SUFFICIENT * distance / length
            if total <= max(recent) + slack:
                break
            length /= 2
        else:
            break
        change = moved - gradient
        bend = step @ change
        if bend > 0:
            # The long and the short estimate in turn do better than either alone.
            length = (
                distance / bend if n_iter % 2 else bend / (change**2 @ (1 / metric))
            )
            length = float(np.clip(length, *_LENGTHS))
        recent.append(total)
        x = trial
        value = loss
        gradient = moved
    return Minimum(x, value, max(n_iter, 1), unconverged(n_iter, residual, tol))
