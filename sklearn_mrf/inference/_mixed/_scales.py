"""The covariances that put the edges of a model without data on a common scale.

A fit takes each node's residual covariance over its rows. Here it is taken over the
model's own distribution.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtri, softmax
from scipy.stats import qmc

from ..._kernels.mixed_conditionals import Cells, Conditionals
from ..._utils.linear import DenseFactor
from ..._utils.messages import collect_warnings
from ..._utils.types import Floats
from ...models import MixedModel, edge_gains, forbidding, mean_covariances
from ._rows import conditionals

# The most combinations of levels that are listed, without and with continuous nodes.
_MOST_STATES = 2**14
_MOST_MIXED_STATES = 2**10
_MOST_CONTINUOUS = 64
# The rows that are spread over those combinations, and the fewest for any one.
_QUADRATURE_ROWS = 2**15
_LEAST_POINTS = 2**6
# Beyond that, so many draws fix V to about 1%. A huge model gets fewer.
_DRAWS = 4096
_LEAST_DRAWS = 4
_MOST_CELLS = 2**24
# The fewest rows whose counts give the shares of the levels.
_COUNTABLE = 256
# The kernel takes finite terms, so a forbidden level gets these log-odds.
_FORBIDDEN = -1e4


def with_scales(model: MixedModel, draw: Callable[[int], Floats]) -> MixedModel:
    """Return the model with its V and its gains, given a function that draws rows."""
    needs_gains = (model.n_levels[model.edges] > 1).all(axis=1).any()
    if model._covariances is not None and not needs_gains:
        return model
    rows, weights = _typical_rows(model, draw)
    if model._covariances is None:
        model = model._replace(_covariances=_covariances(model, rows, weights))
    if not needs_gains:
        return model
    # The few draws of a huge model would only add noise to its partial correlations.
    n_rows = _DRAWS if _MOST_CELLS // len(model.own) >= _DRAWS else 0
    shares = _shares(model, rows, weights)
    return model._replace(_gains=edge_gains(model, shares, rows, weights, n_rows))


def _shares(model: MixedModel, rows: Floats, weights: Floats) -> Floats:
    """Return the levels' shares, from their chances if the rows are few."""
    weights = weights / weights.sum()
    if len(rows) < _COUNTABLE:
        return weights @ conditionals(model, rows).means
    cells = np.where(model.n_levels > 0, rows, 0).astype(np.int64)
    cells += model.own_starts[:-1]
    return np.bincount(cells.ravel(), weights.repeat(model.n_nodes), len(model.own))


def _typical_rows(
    model: MixedModel, draw: Callable[[int], Floats]
) -> tuple[Floats, Floats]:
    """Return weighted rows that stand for the model's distribution."""
    n_continuous = np.count_nonzero(model.n_levels == 0)
    limit = _MOST_MIXED_STATES if n_continuous else _MOST_STATES
    n_bits = np.log2(model.widths).sum()
    affordable = _MOST_CELLS // len(model.own)
    is_small = n_bits <= math.log2(min(limit, max(affordable, 1)))
    if is_small and n_continuous <= _MOST_CONTINUOUS:
        rows, weights = _weighted_states(model)
    else:
        # Chains that miss a mode still show how far the neighbours fix each node.
        with collect_warnings():
            rows = draw(int(np.clip(affordable, _LEAST_DRAWS, _DRAWS)))
        weights = np.ones(len(rows))
    return rows, weights


def _covariances(model: MixedModel, rows: Floats, weights: Floats) -> Floats:
    """Return the matrices V."""
    covariances = _linear_covariances(model, rows, weights)
    if -np.inf in model.tables:
        # No line fits infinite log-odds, so those nodes vary about their chances.
        is_hard = np.isin(np.arange(model.n_nodes), model.edges[forbidding(model)])
        plain = mean_covariances(model, conditionals(model, rows).means, weights)
        covariances = np.where(is_hard.repeat(model.widths**2), plain, covariances)
    return covariances


def _linear_covariances(model: MixedModel, rows: Floats, weights: Floats) -> Floats:
    """Return what least squares on each node's log-odds leave of its covariance."""
    discrete = model.n_levels > 0
    places = np.where(discrete, discrete.cumsum(), (~discrete).cumsum()) - 1
    codes = rows.T[discrete].astype(np.int16, order="C")
    values = np.ascontiguousarray(rows.T[~discrete])
    modes = np.where(discrete, rows[weights.argmax()], 0).astype(np.int64)
    cells = Cells(codes, values, weights / weights.sum(), model.n_levels, places, modes)
    tops = np.maximum.reduceat(model.own, model.own_starts[:-1]).repeat(model.widths)
    own = np.where(model.own > -np.inf, model.own, tops + _FORBIDDEN)
    covariances = np.empty((model.widths**2).sum())
    Conditionals(cells, *model._arcs, model.table_starts).spreads(
        0, model.n_nodes, own, model.precisions, model.tables, covariances, True
    )
    return covariances


def _weighted_states(model: MixedModel) -> tuple[Floats, Floats]:
    """Return every allowed combination of levels, with its probability.

    Each comes with the same quasi-random normal points for the continuous nodes, so the
    result depends neither on the order of the levels nor on the units.
    """
    continuous = model.n_levels == 0
    states = np.zeros((model.widths.prod(), model.n_nodes))
    numbers = np.arange(len(states))
    for node, width in enumerate(model.widths):
        numbers, states[:, node] = np.divmod(numbers, width)
    logs = model.log_potential(states)
    states = states[logs > -np.inf]
    logs = logs[logs > -np.inf]
    if not len(states):
        raise ValueError("The model forbids every state, so it has no distribution.")
    if not continuous.any():
        return states, softmax(logs)

    # Given the levels, the continuous nodes are normal with mean K^-1 h, and their
    # integral is proportional to exp(h' K^-1 h / 2).
    factor = DenseFactor(model._precision.toarray())
    given = np.where(continuous, np.nan, states)
    fields = np.array([model.condition(levels).own for levels in given])
    means = factor.solve(fields.T).T
    weights = softmax(logs + (fields * means).sum(axis=1) / 2)
    n_bits = int(math.log2(max(_QUADRATURE_ROWS / len(states), _LEAST_POINTS)))
    sobol = qmc.Sobol(continuous.sum(), seed=0)
    # The points lie on a grid of 30 bits, and half a step keeps them off zero.
    points = ndtri(sobol.random_base2(n_bits - 1) + 0.5**31)
    noise = factor.colour(np.vstack([points, -points]).T).T
    rows = np.repeat(states, len(noise), axis=0)
    rows[:, continuous] = (means[:, None] + noise).reshape(len(rows), -1)
    return rows, np.repeat(weights, len(noise))
