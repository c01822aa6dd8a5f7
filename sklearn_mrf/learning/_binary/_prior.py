"""Choosing the Gaussian prior on the weights, by held-out pseudo-likelihood.

The folds are dealt on the sorted distinct rows with a fixed seed. So the choice depends
neither on the rows' order nor on ``random_state``, and a weight is a repeated row.
Gaps need no EM: observed cells are predicted with the others at their columns' means.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat

import numpy as np

from ..._utils.types import TINY, Floats, Ints
from .._selection import HeldOutPath, deal_folds, walk_folds
from .._settings import PathSettings, Settings
from ._data import BinaryData
from ._isolate import Isolation
from ._optimise import minimise
from ._pseudo_likelihood import pseudo_likelihood_loss

#: A standard deviation of 3.2 on each weight, which only keeps separated data finite.
WEAK_PRIOR = 0.1
#: A standard deviation of 1, for where held-out rows cannot tell.
UNIT_PRIOR = 1.0
#: The pseudo-likelihood holds each weight in two terms, and the likelihood in one.
PSEUDO_USES = 2
# At this many times the sample size, a prior leaves at most 3% of a chance association.
_STRONGEST = 4.0
# Between neighbours on the path. A parabola finds the best point between them.
_RATIO = 4.0
_PATIENCE = 2
_TOL = 2e-3
# Large tables run only as many folds as this allows, in rows times terms. One is enough
# there, since the choice rests on many cells. A node costs as much as so many edges.
_WORK = 1e7
_NODE_COST = 20
_SEED = 0


def diluted(data: BinaryData, edges: Ints) -> float:
    """Return the share of the edges' products that is seen, were gaps unrelated."""
    if data.complete or len(edges) == 0:
        return 1.0
    shares = data.observed / data.total
    return max(float(shares[edges].prod(axis=1).mean()), TINY)


def loose_tolerance(data: BinaryData, edges: Ints) -> float:
    """Return a ``tol`` for fits that need only be near. Gaps flatten every slope."""
    return _TOL * diluted(data, edges)


class _RidgePath(HeldOutPath):
    """Loose pseudo-likelihood fits under a falling prior, each from the last."""

    def __init__(self, data: BinaryData, edges: Ints, settings: Settings) -> None:
        self._data = data
        self._edges = edges
        tol = loose_tolerance(data, edges)
        self._settings = replace(
            settings.resources(), positive=settings.positive, tol=tol
        )
        self._weakest = settings.l2

    def grid(self) -> Floats:
        weakest = PSEUDO_USES * self._weakest
        strongest = max(_STRONGEST * self._data.total, weakest)
        n_steps = math.ceil(math.log(strongest / weakest, _RATIO))
        return weakest * _RATIO ** np.arange(n_steps, -1, -1)

    def cases(self) -> BinaryData:
        return self._data

    def held_out(
        self, train: Floats, test: Floats, alphas: Floats
    ) -> Iterator[tuple[float, int]]:
        seen = self._data.reweighted(train)
        unseen = self._data.reweighted(test)
        # A column that is constant in training has the same loss under every prior.
        if seen.constant.all():
            yield from repeat((0.0, 0))
        varying = Isolation(seen, self._edges, seen.constant)
        if seen.constant.any():
            unseen = unseen.select(~seen.constant)
        edges = varying.edges
        n_jobs = self._settings.n_jobs
        train_loss = pseudo_likelihood_loss(varying.rest, edges, n_jobs)
        test_loss = pseudo_likelihood_loss(unseen, edges, n_jobs, varying.rest.means)
        model = None
        for l2 in alphas:
            settings = replace(self._settings, l2=l2)
            fit = minimise(
                train_loss, varying.rest, edges, settings, model, uses=PSEUDO_USES
            )
            model = fit.model
            loss = test_loss(model.edge_weights, model.biases)[0]
            yield test.sum() * loss, len(edges)


def _lowest_point(priors: Floats, losses: Floats) -> float:
    """Return the vertex of the parabola, in log prior, through the best three."""
    best = int(losses.argmin())
    if not 0 < best < len(losses) - 1:
        return float(priors[best])
    stronger, middle, weaker = losses[best - 1 : best + 2]
    shift = (weaker - stronger) / (2 * (stronger - 2 * middle + weaker))
    return float(priors[best] * _RATIO**shift)


def choose_prior(data: BinaryData, edges: Ints, settings: Settings) -> float:
    """Return the ``l2`` that predicts best, on the scale of a likelihood.

    It is at least ``settings.l2``, which must be positive.
    """
    if len(edges) == 0:
        return settings.l2
    data = data.collapsed()
    folds = deal_folds(data, PathSettings(seed=_SEED))
    if not folds:
        return UNIT_PRIOR
    fold_work = len(data.rows) * (len(edges) + _NODE_COST * data.n_nodes)
    # However many its cells, one fold of groups, or of the user's, may be untypical.
    are_alike = data.groups is None and data.cv is None
    n_run = math.ceil(_WORK / fold_work) if are_alike else len(folds)
    table = walk_folds(_RidgePath(data, edges, settings), folds[:n_run], _PATIENCE)
    best = _lowest_point(table["alpha"].to_numpy(), table["score"].to_numpy())
    return best / PSEUDO_USES
