"""Minimising a loss over the parameters of a mixed model, under a Gaussian prior."""

from functools import cached_property

import numpy as np

from ..._utils.options import or_default
from ..._utils.parallel import blas_threads
from ..._utils.types import Floats, Ints
from ...models import starts_of
from .._lbfgs import Minimum
from .._prior import PSEUDO_USES
from .._settings import Settings
from ._basis import Basis
from ._conditionals import PseudoLikelihood
from ._curvature import Curvature
from ._descent import descend
from ._measured import MeasuredLoss, is_quicker_by_moments
from ._space import Space

MAX_ITER = 2000
_TOL = 1e-7
# The last digits of a large model are dear, and its tolerance grows with its size,
_TOL_A_PARAMETER = 3e-9
# but only up to this many standard errors.
_MOST_ERROR = 0.1
# It keeps the covariance of collinear features invertible.
_JITTER = 1e-12


def usual_tolerance(space: Space) -> float:
    """Return the default ``tol``. A standard error is ``1 / sqrt(n)`` in its units."""
    loosest = _MOST_ERROR / np.sqrt(space.data.total)
    return max(_TOL, min(_TOL_A_PARAMETER * space.size, loosest))


def conditional_variances(space: Space) -> Floats:
    """Return each standardised measurement's variance given its neighbours, or 1."""
    shares, freedom = unexplained_shares(space)
    # One more row, which nothing explains, keeps these away from zero.
    variances = (space.data.total * shares + 1) / (freedom + 1)
    variances[shares == 0] = 1
    return variances.clip(max=1)


def unexplained_shares(space: Space) -> tuple[Floats, Floats]:
    """Return the share of each measurement's variance that its neighbours leave.

    It comes from least squares, whose degrees of freedom are returned too. Where those
    have run out, the share is 0.
    """
    basis = space.basis
    starts, neighbours, _ = space.arcs
    # Nodes with one closed neighbourhood, as in a complete graph, share an inverse.
    groups: dict[tuple[int, ...], list[int]] = {}
    for node in space.measured.tolist():
        closed = sorted([node, *neighbours[starts[node] : starts[node + 1]].tolist()])
        groups.setdefault(tuple(closed), []).append(node)
    shares = np.ones(space.data.n_nodes)
    freedom = np.full(space.data.n_nodes, space.data.total)
    for members, nodes in groups.items():
        bounds = starts_of(basis.n_features[list(members)])
        freedom[nodes] -= bounds[-1]
        if bounds[-1] >= len(space.data.rows):
            shares[nodes] = 0
        elif len(members) > 1:
            covariance = basis.covariance(np.array(members))
            covariance += np.diag(_JITTER * covariance.diagonal())
            at = bounds[np.searchsorted(members, nodes)]
            shares[nodes] = 1 / np.abs(np.linalg.inv(covariance).diagonal()[at])
    return shares, freedom.clip(0)


class Problem:
    """The pseudo-likelihood of a table on a graph. A subclass has another loss."""

    #: The terms of the loss that hold each weight.
    uses = PSEUDO_USES
    #: Whether the loss is the likelihood of whole rows.
    is_joint = False
    metric: type[Curvature] = Curvature

    def __init__(self, basis: Basis, edges: Ints, settings: Settings) -> None:
        self.space = Space(basis, edges)
        self.settings = settings
        self.conditionals = PseudoLikelihood(self.space, settings.n_jobs)

    def loss(self, x: Floats) -> tuple[float, Floats]:
        """Return the mean loss and its gradient, or infinity outside its domain."""
        if not (x[self.space.precision_part] > 0).all():
            return np.inf, np.zeros(len(x))
        measured = self._measured
        if measured is None or not measured.is_precise(x):
            return self._by_rows(x, only_discrete=False)
        value, gradient = measured(x)
        if len(self.space.data.discrete):
            rest, slopes = self._by_rows(x, only_discrete=True)
            value += rest
            gradient += slopes
        return value, gradient

    def _by_rows(self, x: Floats, only_discrete: bool) -> tuple[float, Floats]:
        value, slopes = self.conditionals(self.space.potentials(x), only_discrete)
        return value, self.space.gradient(slopes)

    @cached_property
    def _measured(self) -> MeasuredLoss | None:
        return MeasuredLoss(self.space) if is_quicker_by_moments(self.space) else None

    def feasible(self, x: Floats) -> Floats:
        """Return a start near ``x`` at which the loss is finite."""
        return x

    @cached_property
    def _unit_ridge(self) -> Floats:
        """Each weight's precision a row, under a prior of 1.

        A measurement counts in standard deviations given its neighbours. Its weights
        are then of the size of partial correlations, however well it is predicted.
        """
        space = self.space
        units = np.repeat(conditional_variances(space), space.basis.n_features)
        i, j = space.weight_features
        return units[i] * units[j] / space.data.total

    def ridge(self, l2: float) -> Floats:
        """Return the prior's precision a row, for each weight."""
        return l2 * self._unit_ridge if l2 else np.zeros(self.space.n_weights)

    def objective(self, x: Floats, ridge: Floats) -> tuple[float, Floats]:
        """Return the loss plus the prior's penalty, and their gradient."""
        space = self.space
        value, gradient = self.loss(x)
        pull = ridge * x[space.weight_part]
        gradient[space.weight_part] += pull
        return value + float(pull @ x[space.weight_part]) / 2, gradient

    def minimise(
        self, l2: float, start: Floats | None = None, tol: float | None = None
    ) -> Minimum:
        """Minimise ``loss + l2 |W|^2 / (2 n)``. The value returned is the loss."""
        space = self.space
        tol = or_default(tol, or_default(self.settings.tol, usual_tolerance(space)))
        with blas_threads(1):
            ridge = self.ridge(l2)
            best = descend(
                lambda x: self.objective(x, ridge),
                space.independent() if start is None else self.feasible(start),
                self.metric(space, self.conditionals, ridge),
                or_default(self.settings.max_iter, MAX_ITER),
                tol,
            )
        penalty = ridge @ best.x[space.weight_part] ** 2 / 2
        return best._replace(value=best.value - float(penalty))
