"""Choosing a Gaussian prior on the weights, by held-out pseudo-likelihood.

The folds are dealt on the sorted distinct rows with a fixed seed. So the choice depends
neither on the rows' order nor on ``random_state``, and a weight is a repeated row.
"""

import math
from typing import NoReturn

import numpy as np

from .._utils.types import Floats
from ._selection import HeldOutPath, deal_folds, walk_folds
from ._settings import PathSettings

#: A standard deviation of 3.2 on each weight, which only keeps separated data finite.
WEAK_PRIOR = 0.1
#: A standard deviation of 1, for where held-out rows cannot tell.
UNIT_PRIOR = 1.0
#: The pseudo-likelihood holds each weight in two terms, and the likelihood in one.
PSEUDO_USES = 2
#: The ``tol`` of the fits along the path.
LOOSE_TOL = 2e-3
# At this many times the sample size, a prior leaves at most 3% of a chance association.
_STRONGEST = 4.0
# Between neighbours on the path. A parabola finds the best point between them.
_RATIO = 4.0
_PATIENCE = 2
# Large tables run only as many folds as this allows, in rows times terms. One is enough
# there, since the choice rests on many cells. A node costs as much as so many edges.
_WORK = 1e7
_NODE_COST = 20
_SEED = 0


def refuse_unbounded(cause: str, option: str = "l2") -> NoReturn:
    """Raise the error for a fit that needs the penalty that it was denied."""
    raise ValueError(
        f"With {option}=0 there is no finite optimum: {cause}. Use a positive {option},"
        " or its default."
    )


def prior_grid(least: float, n_samples: float) -> Floats:
    """Return a pseudo-likelihood's priors, falling to a likelihood's ``least``."""
    weakest = PSEUDO_USES * least
    strongest = max(_STRONGEST * n_samples, weakest)
    n_steps = math.ceil(math.log(strongest / weakest, _RATIO))
    return weakest * _RATIO ** np.arange(n_steps, -1, -1)


def _lowest_point(priors: Floats, losses: Floats) -> float:
    """Return the vertex of the parabola, in log prior, through the best three."""
    best = int(losses.argmin())
    if not 0 < best < len(losses) - 1:
        return float(priors[best])
    stronger, middle, weaker = losses[best - 1 : best + 2]
    shift = (weaker - stronger) / (2 * (stronger - 2 * middle + weaker))
    return float(priors[best] * _RATIO**shift)


def best_prior(path: HeldOutPath, n_terms: float) -> float:
    """Return the ``l2`` that predicts best, on the scale of a likelihood.

    The path's grid is a `prior_grid`, and its edges cost ``n_terms`` a row.
    """
    data = path.cases()
    folds = deal_folds(data, PathSettings(seed=_SEED))
    if not folds:
        return UNIT_PRIOR
    fold_work = len(data.rows) * (n_terms + _NODE_COST * data.n_nodes)
    # However many its cells, one fold of groups, or of the user's, may be untypical.
    are_alike = data.groups is None and data.cv is None
    n_run = math.ceil(_WORK / fold_work) if are_alike else len(folds)
    table = walk_folds(path, folds[:n_run], _PATIENCE)
    best = _lowest_point(table["alpha"].to_numpy(), table["score"].to_numpy())
    return best / PSEUDO_USES
