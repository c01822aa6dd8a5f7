"""What a sandwich over groups needs in order to keep its level among few of them."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

from .._utils.edges import node_sums
from .._utils.types import TINY, Floats, Ints
from ._rows import WeightedRows

#: A unit that alone decides a regression has a leverage of 1, and no residual.
MOST_LEVERAGE = 0.75
# Approximations are made exact for tests at this level.
_LEVEL = 0.05
# The midpoints that integrate a normal tail over a quarter turn.
_ANGLES = (np.arange(32) + 0.5) * np.pi / 64
# Keeps a group that dwarfs the others apart from the whole table.
_MOST_SHARE = 1 - 1e-9
# A pair takes at most this multiple of its own nodes' design effect from the others.
_MOST_BORROWED = 2.0


class Allowances(NamedTuple):
    """How far a family's sandwich must be raised. Simulation chose the values."""

    #: Of a group's leverage: 1 is the bias-reduced sandwich, and 2 is the jackknife.
    power: float
    #: The degrees of freedom of the pairs' mean design effect, over a pair's own.
    pooling: float


#: The jackknife counts a product of two groups' means twice, and the bias-reduced
#: sandwich misses it where the fit absorbs them.
LINEAR = Allowances(power=1.5, pooling=np.inf)
#: A logistic fit inflates its weights as it absorbs a group. And a sample that lacks
#: the rare groups lacks them for many pairs at once.
LOGISTIC = Allowances(power=2.0, pooling=2.0)


def _shares(weights: Floats, data: WeightedRows) -> Floats:
    """Return each group's share of some weights of the rows."""
    assert data.groups is not None
    return (np.bincount(data.groups, weights) / weights.sum()).clip(TINY, _MOST_SHARE)


def group_degrees(data: WeightedRows) -> float:
    """Return the degrees of freedom of Student's t for a sandwich over the groups.

    They give a 5% test of a normal mean its level, which Satterthwaite's do not among
    few unequal groups. Equal groups have one fewer than their number.

    The variance is a quadratic form Q, and ``P(Z^2 > t^2 Q)`` is the mean over angles
    of ``det(I + t^2 Q / sin^2)^(-1/2)``. Q is diagonal but for the centring.
    """
    shares = _shares(data.squared_weights, data)
    if len(shares) <= 2:
        return 1.0
    shares, repeats = np.unique(shares, return_counts=True)

    def excess(degrees: float) -> float:
        scales = (stdtrit(degrees, _LEVEL / 2) / np.sin(_ANGLES)) ** 2
        terms = np.outer(scales, shares / (1 - shares))
        logs = np.log1p(terms) @ repeats + np.log((shares / (1 + terms)) @ repeats)
        return np.exp(-logs / 2).mean() - _LEVEL

    most = float(repeats.sum() - 1)
    if excess(most) <= 0:
        return most
    return 1.0 if excess(1) >= 0 else brentq(excess, 1, most)


def group_loads(leverages: Floats, power: float, data: WeightedRows) -> Floats:
    """Return two rows of factors that restore the groups' squared totals of scores.

    The first is for independent rows, whose totals lose only their mean. The second is
    for groups that move as one, whose totals the fit also shrinks by its ``leverages``.
    """
    sizes = _shares(data.frequencies, data)
    variances = np.stack(
        [_shares(data.squared_weights, data), sizes**2 / (sizes @ sizes)]
    )
    left = variances * (1 - sizes) ** 2 + (1 - variances) * sizes**2
    loads = variances / left.clip(TINY)
    shrinkage = (1 - sizes) / (1 - leverages.clip(max=MOST_LEVERAGE))
    loads[1] *= shrinkage.clip(1) ** power
    return loads


def _around(values: Floats, pairs: Ints) -> Floats:
    """Return for each pair the mean of the values on the pairs of its two nodes."""
    n_pairs = np.bincount(pairs.ravel()).clip(1)
    return (node_sums(pairs, values, len(n_pairs)) / n_pairs)[pairs].mean(axis=1)


def group_effects(
    plain: Floats, restored: Floats, pairs: Ints, degrees: float, pooling: float
) -> Floats:
    """Return each pair's design effect, from its sandwiches under the `group_loads`.

    It lies between the two, by the share ``1 - 1 / d`` of its nodes' variances that the
    dependence makes. Their design effect d lies likewise, and so solves a quadratic.

    Skewed totals, as of a log odds ratio, vary least in the samples that lack the rare
    groups, which are those that err most. So no interval is narrower than that under
    the pairs' mean effect, which has ``pooling`` times the degrees of freedom.
    """
    excess = (restored - plain).clip(0)
    least = _around(plain, pairs).clip(1)
    gain = _around(excess, pairs)
    most = least + gain
    dependent = 1 - 2 / (most + np.sqrt((most**2 - 4 * gain).clip(0)))
    pooled = dependent * np.minimum(plain.mean(), _MOST_BORROWED * least)
    pooled *= (
        stdtrit(pooling * degrees, _LEVEL / 2) / stdtrit(degrees, _LEVEL / 2)
    ) ** 2
    return np.maximum(plain + dependent * excess, pooled)
