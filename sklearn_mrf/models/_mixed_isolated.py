"""Two discrete nodes on their own, with a given table and given shares of levels.

The size ``V_i^(1/2) T V_j^(1/2)`` is a correlation to first order in T. A log odds
ratio has no bound, though, and V shrinks faster than it grows. In an isolated pair both
that size and the true correlation are known, so their ratio corrects the size.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from .._utils.types import TINY, Floats

_MOST_ROUNDS = 60
# The shares are matched to within this.
_TOLERANCE = 1e-11
# The longest of Newton's steps, in log odds.
_LONGEST_STEP = 2.0
_RIDGE = 1e-12
# A size below this is mostly rounding, in a pair whose levels fix each other.
_LOST = 1e-7
#: A size counts as at least this before it is raised.
LEAST_SIZE = 1e-12


def _joint(tables: Floats, first: Floats, second: Floats) -> Floats:
    """Return the joint distributions with these odds ratios and these margins."""
    logs = tables + np.log(second.clip(TINY))[:, None]
    joint = np.empty(tables.shape)
    identity = np.eye(tables.shape[2])
    active = np.arange(len(tables))
    for _ in range(_MOST_ROUNDS):
        rows, wanted = first[active, :, None], second[active]
        # Proportional fitting is safe but crawls near copies, so Newton follows it.
        shown = (rows * softmax(logs, axis=2)).sum(axis=1)
        logs += (np.log(wanted.clip(TINY)) - np.log(shown.clip(TINY)))[:, None]
        given = softmax(logs, axis=2)
        joint[active] = cells = rows * given
        shown = cells.sum(axis=1)
        off = np.abs(wanted - shown).max(axis=1) > _TOLERANCE
        if not off.any():
            break
        active, logs, shown = active[off], logs[off], shown[off]
        curvature = (shown[:, None] + _RIDGE) * identity
        curvature -= cells[off].swapaxes(1, 2) @ given[off]
        steps = np.linalg.solve(curvature, (wanted[off] - shown)[..., None])
        lengths = np.abs(steps).max(axis=1, keepdims=True) / _LONGEST_STEP
        logs += (steps / lengths.clip(1)).swapaxes(1, 2)
    return joint


def _left(correlations: Floats, weights: Floats) -> Floats:
    """Return ``V @ weights``, for the V that least squares on its log odds leave."""
    gram = weights @ weights.swapaxes(1, 2)
    ridge = _RIDGE * gram.trace(axis1=1, axis2=2) + TINY
    gram += ridge[:, None, None] * np.eye(gram.shape[1])
    cross = correlations @ weights.swapaxes(1, 2)
    return weights - cross @ np.linalg.solve(gram, cross.swapaxes(1, 2) @ weights)


def _along(cells: Floats, shares: Floats, scores: Floats) -> Floats:
    """Project the cells' columns on the levels' scores, where those are not all 0."""
    line = (scores - (shares * scores).sum(axis=1, keepdims=True)) * np.sqrt(shares)
    line /= np.linalg.norm(line, axis=1, keepdims=True).clip(TINY)
    projected = line[:, :, None] * (line[:, None] @ cells)
    return np.where(scores[:, :, None].any(axis=1, keepdims=True), projected, cells)


def isolated_pairs(
    tables: Floats, shares: Sequence[Floats], scores: Sequence[Floats]
) -> tuple[Floats, Floats]:
    """Return the correlations of some finite tables of one shape, and their sizes.

    Each end has a row of ``shares`` a table, and one of ``scores``, which is zero if
    all its contrasts count.
    """
    first, second = shares
    tables = tables - first[:, None] @ tables
    tables -= tables @ second[:, :, None]
    independent = first[:, :, None] * second[:, None]
    roots = np.sqrt(independent)
    excess = _joint(tables, first, second) - independent
    cells = np.divide(excess, roots, out=np.zeros(roots.shape), where=roots > 0)
    weights = roots * tables
    flipped = _left(cells.swapaxes(1, 2), weights.swapaxes(1, 2)).swapaxes(1, 2)
    alone = np.sqrt((_left(cells, weights) * flipped).sum(axis=(1, 2)).clip(0))
    cells = _along(_along(cells, first, scores[0]).swapaxes(1, 2), second, scores[1])
    correlations = np.linalg.norm(cells, axis=(1, 2))
    return correlations, np.where(alone > _LOST, alone, LEAST_SIZE)
