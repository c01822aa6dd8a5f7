"""Choosing the Gaussian prior on the weights, by held-out pseudo-likelihood.

Gaps need no EM: observed cells are predicted with the others at their columns' means.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat

from ..._utils.types import TINY, Floats, Ints
from .._prior import LOOSE_TOL, PSEUDO_USES, best_prior, prior_grid
from .._selection import HeldOutPath
from .._settings import Settings
from ._data import BinaryData
from ._isolate import Isolation
from ._optimise import minimise
from ._pseudo_likelihood import pseudo_likelihood_loss


def diluted(data: BinaryData, edges: Ints) -> float:
    """Return the share of the edges' products that is seen, were gaps unrelated."""
    if data.complete or len(edges) == 0:
        return 1.0
    shares = data.observed / data.total
    return max(float(shares[edges].prod(axis=1).mean()), TINY)


def loose_tolerance(data: BinaryData, edges: Ints) -> float:
    """Return a ``tol`` for fits that need only be near. Gaps flatten every slope."""
    return LOOSE_TOL * diluted(data, edges)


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
        return prior_grid(self._weakest, self._data.total)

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


def choose_prior(data: BinaryData, edges: Ints, settings: Settings) -> float:
    """Return the ``l2`` that predicts best, on the scale of a likelihood.

    It is at least ``settings.l2``, which must be positive.
    """
    if len(edges) == 0:
        return settings.l2
    return best_prior(_RidgePath(data.collapsed(), edges, settings), len(edges))
