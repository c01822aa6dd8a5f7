"""The pseudo-likelihood's Hessian, near enough to steer an optimiser by.

In the regression of node i, the weights' Hessian is the mean over rows of
``V_i(row) x f f'``, f being the neighbours' features. The product of the two means,
``V_i x C``, needs no pass over pairs of weights, and is exact for a continuous node.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import linalg

from ..._utils.types import Floats, Ints
from ...inference import sample
from .._prior import PSEUDO_USES
from ._conditionals import PseudoLikelihood
from ._space import Space

# More parameters than this use only the diagonal.
_MOST_DENSE = 3000
# A dense factor of n parameters takes about as long as n^3 / this many additions.
_FACTOR_SPEED = 30
# Python's share of a pass, and of each node's block, in additions.
_PASS_OVERHEAD = 5e5
_NODE_OVERHEAD = 1e5
# The curvature is first renewed after so many iterations, and then at doubling gaps.
_FIRST_RENEWAL = 4
_LONGEST_GAP = 64
# It is also renewed when a precision has changed by this factor.
_STALE_RATIO = 2.0
# No conditional variance counts as less than this share of the marginal one.
_LEAST_SPREAD = 1e-10
_JITTER = 1e-13
# The information is estimated from this many draws a parameter, and so many more,
_DRAWS_A_PARAMETER = 3
_LEAST_DRAWS = 1000
# for at most so many parameters, and only once so many iterations have not sufficed.
_MOST_SAMPLED = 1500
_SAMPLING_PATIENCE = 16


class Curvature:
    """A `Metric` that starts as a diagonal, and turns dense once that would pay.

    ``share`` scales the pseudo-likelihood's Hessian, and ``ridge`` is the prior's.
    """

    def __init__(
        self,
        space: Space,
        loss: PseudoLikelihood,
        ridge: Floats,
        share: float = 1.0,
        *,
        dense: bool = True,
    ) -> None:
        self._space = space
        self._loss = loss
        self._ridge = ridge
        self._share = share
        self._due = 0
        self._precisions = np.ones(len(space.measured))
        self._factor: tuple[Floats, bool] | None = None
        self._coupled = np.r_[space.weight_part, space.precision_part]
        size = len(self._coupled)
        cost = size**3 / _FACTOR_SPEED + _NODE_OVERHEAD * space.data.n_nodes
        #: The passes over the rows that a dense factor costs.
        self.dense_cost = cost / (loss.work + _PASS_OVERHEAD)
        if size > _MOST_DENSE or not space.n_weights:
            self.dense_cost = np.inf
        # Once the iterations have cost as much as a factor, it is time to make one.
        self._patience = self.dense_cost if dense else np.inf

    def update(self, x: Floats, n_iter: int) -> bool:
        space = self._space
        precisions = x[space.precision_part]
        drift = np.abs(np.log(precisions / self._precisions)).max(initial=0)
        if n_iter < self._due and drift < np.log(_STALE_RATIO):
            return False
        self._precisions = precisions
        self._due = n_iter + min(max(n_iter, _FIRST_RENEWAL), _LONGEST_GAP)
        flat = self._loss.spreads(space.potentials(x))
        spreads = self._feature_spreads(flat)
        self.diagonal = self._diagonal(x, flat, spreads)
        if n_iter < self._patience:
            return False
        self._factorise(self._hessian(x, spreads))
        return True

    def dense(self, x: Floats) -> tuple[Ints, Floats]:
        """Return the places of the weights and the precisions, and their Hessian."""
        flat = self._loss.spreads(self._space.potentials(x))
        return self._coupled, self._with_ridge(
            self._hessian(x, self._feature_spreads(flat))
        )

    def solve(self, gradient: Floats) -> Floats:
        result = gradient / self.diagonal
        if self._factor is not None:
            result[self._coupled] = linalg.cho_solve(
                self._factor, gradient[self._coupled], check_finite=False
            )
        return result

    def _feature_spreads(self, flat: Floats) -> list[Floats]:
        """Return each node's V over its features."""
        ends = pairwise(self._loss.spread_bounds.tolist())
        return [
            features.T.dot(flat[low:high].reshape(len(features), -1)).dot(features)
            for features, (low, high) in zip(
                self._space.basis.features, ends, strict=True
            )
        ]

    def _diagonal(self, x: Floats, flat: Floats, spreads: list[Floats]) -> Floats:
        space = self._space
        variances = space.basis.variances
        given = np.concatenate([spread.diagonal() for spread in spreads])
        given = np.maximum(given, _LEAST_SPREAD * variances)
        i, j = space.weight_features
        weights = given[i] * variances[j] + variances[i] * given[j]
        # Under independence this is the level's share, which inverts diag(p) - p p'.
        shares = space.basis.shares[space.levels]
        levels = flat[self._loss.diagonals[space.levels]] / (1 - shares).clip(1e-16)
        levels = np.maximum(levels, _LEAST_SPREAD * shares)
        # The mean m / k of a standardised node has a variance of about 1 - 1 / k.
        k = x[space.precision_part]
        precisions = (1 - 1 / k).clip(0) / k + 1 / (2 * k**2)
        return np.concatenate([self._share * weights + self._ridge, levels, precisions])

    @cached_property
    def _regressions(self) -> list[tuple[int, Ints, Floats]]:
        """Each node, its weights by own and by far feature, and the far ones' C."""
        space = self._space
        starts, neighbours, _ = space.arcs
        i, j = space.weight_features
        near = np.concatenate([i, j])
        order = np.lexsort([np.concatenate([j, i]), near])
        cuts = np.searchsorted(near[order], space.basis.bounds)
        weights = order % space.n_weights
        return [
            (
                node,
                weights[cuts[node] : cuts[node + 1]],
                space.basis.covariance(
                    np.sort(neighbours[starts[node] : starts[node + 1]])
                ),
            )
            for node in np.flatnonzero(space.basis.n_features).tolist()
        ]

    def _hessian(self, x: Floats, spreads: list[Floats]) -> Floats:
        """Return the loss's Hessian in the weights and the precisions."""
        space = self._space
        hessian = np.zeros((len(self._coupled), len(self._coupled)))
        measured = space.measured.tolist()
        places = {node: k for k, node in enumerate(measured, space.n_weights)}
        for node, at, covariance in self._regressions:
            block = spreads[node][:, None, :, None] * covariance[:, None, :]
            hessian[at[:, None], at] += block.reshape(len(at), len(at))
            if node in places:
                # The loss is k E(y - w'f / k)^2 / 2 - log(k) / 2, and V is 1 / k.
                variance = spreads[node].item()
                slopes = variance * x[at]
                cross = -variance * covariance @ slopes
                own = places[node]
                hessian[own, at] = cross
                hessian[at, own] = cross
                hessian[own, own] = variance**2 / 2 - cross @ slopes
        return self._share * hessian

    def _with_ridge(self, hessian: Floats) -> Floats:
        diagonal = np.einsum("ii->i", hessian)
        diagonal[self._space.weight_part] += self._ridge
        diagonal += _JITTER * (diagonal + self.diagonal[self._coupled])
        return hessian

    def _factorise(self, hessian: Floats) -> None:
        try:
            self._factor = linalg.cho_factor(
                self._with_ridge(hessian), check_finite=False
            )
        except linalg.LinAlgError:
            self._factor = None


class Information(Curvature):
    """The likelihood's Hessian: the covariance of the statistics, over exact draws.

    Where measurements tell levels far apart, a step in a weight needs a large one in
    the levels' own terms. Conditionals do not show that.
    """

    def __init__(self, space: Space, loss: PseudoLikelihood, ridge: Floats) -> None:
        super().__init__(space, loss, ridge, 1 / PSEUDO_USES)
        self._is_sampled = len(space.measured) > 0 and space.size <= _MOST_SAMPLED
        if self._is_sampled:
            self._coupled = np.arange(space.size)
            self._patience = _SAMPLING_PATIENCE

    def _hessian(self, x: Floats, spreads: list[Floats]) -> Floats:
        if not self._is_sampled:
            return super()._hessian(x, spreads)
        space = self._space
        data = space.data
        n_draws = _DRAWS_A_PARAMETER * space.size + _LEAST_DRAWS
        model = space.standard_model(space.potentials(x))
        draws = sample(model, n_draws, random_state=0)
        # Some of the rows join them, since draws may miss a rare level.
        rows = data.rows[:: len(data.rows) // _LEAST_DRAWS + 1]
        states = np.vstack([draws, (rows - data.centres) / data.scales])
        features = np.hstack(
            [
                table[column.astype(np.int64)] if n_levels else column[:, None] * table
                for table, column, n_levels in zip(
                    space.basis.features, states.T, data.n_levels, strict=True
                )
            ]
        )
        i, j = space.weight_features
        nodes = space.owners[space.levels]
        marks = states[:, nodes] == space.levels - data.starts[nodes]
        squares = states[:, space.measured] ** 2 / -2
        statistics = np.hstack([features[:, i] * features[:, j], marks, squares])
        statistics -= statistics.mean(axis=0)
        hessian = statistics.T @ statistics / len(states)
        # Adding a constant to a node's terms changes nothing, so any curvature will do.
        hessian[space.level_part, space.level_part] += nodes[:, None] == nodes
        return hessian
