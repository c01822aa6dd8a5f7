"""The table of a fitted binary model's parameters and their standard errors."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

from ..._utils.edges import with_loops
from ..._utils.types import MISSING, TINY, Floats
from ..._utils.wide import graph_of
from ...models import BinaryModel
from .._design import effective_units, unit_totals
from .._few_groups import LOGISTIC, group_degrees, group_effects, group_loads
from .._pair_sandwich import group_leverages, standardised
from .._pairs import MANY_CASES, are_too_few, pair_summary, widen
from .._prior import WEAK_PRIOR
from .._settings import Settings
from .._uncertainty import (
    Information,
    check_size,
    inverse_precision,
    standard_errors,
    wald_table,
)
from ._crowding import deflated
from ._data import BinaryData
from ._pair_bounds import bias_bounding_cases, bounding_cases
from ._pairs import log_odds_ratios

# With more neighbours than groups the formula fails, and the rows within groups decide.
_MOST_ABSORBED = 0.75
# The more cautious of two tests' figures.
_OUTER = {"low": np.minimum, "high": np.maximum, "p_value": np.maximum}


def check_summary(model: BinaryModel, data: BinaryData) -> None:
    """Refuse a table that cannot be made, before any work is spent on it."""
    check_size(len(model.edges) + model.n_nodes)
    if len(data.rows) == 0:
        raise ValueError("No row is complete, so these are not the rows of the fit.")


def _absorbed_shares(model: BinaryModel, data: BinaryData) -> Floats:
    """Return the share of each node's residual variance between groups that it fits.

    Among G groups, a neighbour that is constant within each takes 1 / G of it. One that
    has a share r of its variance between groups takes ``r (2 - r) / G``.
    """
    assert data.groups is not None
    centred = np.where(data.rows == MISSING, 0, data.rows - data.means)
    group_weights = np.bincount(data.groups, data.frequencies)
    between = (1 / group_weights) @ unit_totals(centred, data) ** 2
    shares = between / (data.frequencies @ centred**2).clip(TINY)
    is_neighbour = model.weights != 0
    absorbed = is_neighbour @ (shares * (2 - shares)) / effective_units(data)
    return absorbed.clip(max=_MOST_ABSORBED)


def _jackknife_factor(model: BinaryModel, data: BinaryData) -> float:
    """Return about the jackknife's variances over the plain sandwich's."""
    assert data.groups is not None
    seen = data.rows != MISSING
    filled = np.where(seen, data.rows, data.means)
    residuals = filled - expit(filled @ model.weights + model.biases)
    cells, residuals = standardised(filled - data.means, residuals, seen, data)
    leverages = group_leverages(cells, residuals, np.diff(model._arcs.starts), data)
    plain, restored = group_loads(leverages, LOGISTIC.power, data)
    return np.average(
        restored / plain, weights=np.bincount(data.groups, data.frequencies)
    )


def _allow_for_few_cases(
    table: pd.DataFrame,
    model: BinaryModel,
    data: BinaryData,
    settings: Settings,
    level: float,
) -> None:
    """Widen the intervals that rest on a few cases, for which Wald's do not hold."""
    if data.complete and data.independent:
        # The whole graph gives the least counts, and ample ones need no pilot fit.
        graph = graph_of(model.edges, model.n_nodes)
        on = data.rows.T == 1
        least = bounding_cases(data, on, data.frequencies, graph, model.edges)
        if (least >= MANY_CASES).all():
            return
    found = log_odds_ratios(data, model.edges, None, settings.n_jobs)
    if found.bounding is None:
        return
    is_thin = are_too_few(found.bounding, found, level)
    of_biases = bias_bounding_cases(data, model.edges, found.bounding, is_thin)
    widen(table, np.hstack([found.bounding, of_biases]), level)
    # A case or two may be all that keeps a weight from zero. These tests know that.
    is_doubtful = np.where(model.edge_weights > 0, *is_thin)
    tests = pair_summary(model._labels, model.edges, found, level)[is_doubtful]
    for name, outer in _OUTER.items():
        table.loc[tests.index, name] = outer(table[name][tests.index], tests[name])


def parameter_summary(
    model: BinaryModel,
    data: BinaryData,
    measure: Callable[[BinaryModel, BinaryData, Settings], Information],
    settings: Settings,
    level: float,
    *,
    deflate: bool,
) -> pd.DataFrame:
    """Return Wald tests and intervals, from the information that a learner declares.

    To ``deflate`` is to remove the bias of many neighbours a row. A weight's error is
    scaled with it, so its p-value stays.
    """
    pairs = with_loops(model.edges, model.n_nodes)
    information = measure(model, data, settings)
    estimates = np.concatenate([model.edge_weights, model.biases])
    is_weight = np.arange(len(pairs)) < len(model.edges)
    held_at_zero = settings.positive & is_weight & (estimates == 0)
    free = ~data.constant[pairs].any(axis=1) & ~held_at_zero
    prior = settings.l2 * is_weight
    inverse = inverse_precision(information.curvature, data.total, prior, free)
    errors = standard_errors(information, data.total, inverse)
    degrees = None if data.independent else max(effective_units(data) - 1, 1)
    if data.groups is not None:
        degrees = group_degrees(data)
        left = 1 - _absorbed_shares(model, data)[pairs].mean(axis=1)
        errors /= np.sqrt(left)
        if (pooled := free & is_weight).any():
            # About the variances that the weights would have without the groups.
            yardsticks = information.uses * inverse.diagonal()[pooled]
            plain = errors[pooled] ** 2 / yardsticks
            restored = plain * left[pooled] * _jackknife_factor(model, data)
            effects = group_effects(
                plain, restored, pairs[pooled], degrees, LOGISTIC.pooling
            )
            errors[pooled] = np.sqrt(effects * yardsticks)
    if deflate:
        estimates, errors = deflated(model, errors, data, settings)
    table = wald_table(model._labels, pairs, estimates, errors, level, degrees)
    # So weak a prior only keeps a fit finite, and is no knowledge of the weights.
    if settings.l2 <= WEAK_PRIOR:
        _allow_for_few_cases(table, model, data, settings, level)
    return table
