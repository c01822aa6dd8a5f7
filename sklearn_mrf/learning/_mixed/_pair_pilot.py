"""Each node's regression on a generous graph, and its estimates of its pairs.

A regression gives one estimate of a pair's block. It is corrected by the products of
the node's residuals with what the other node's regression leaves.
"""

from typing import NamedTuple

import numpy as np

from ..._kernels.mixed_worths import whiten
from ..._utils.progress import progress
from ..._utils.types import Bools, Floats, Ints
from ._node_fits import PILOT_PRIOR, LinearFit, NodeFit, inverse_of, regress
from ._pair_follow_ups import FollowUps
from ._pair_gates import gates_of
from ._terms import DETERMINED, Terms

# The observed cells are taken to hold at least this share of a pair's information.
LEAST_SHARE = 0.05


class Sides(NamedTuple):
    """Some nodes' estimates of blocks of one shape, (its features, the other's)."""

    blocks: Floats
    #: A row moves a block by the outer product of its columns of these two.
    residuals: Floats
    levers: Floats
    #: The covariance of each row of a block, if the regression is true.
    covariances: Floats

    @property
    def noise(self) -> Floats:
        """The summed variance of each block's cells, or 0 if nothing is known."""
        return self.blocks.shape[1] * self.covariances.trace(axis1=1, axis2=2)


def least_squares(fit: NodeFit, features: Floats, design: Floats) -> NodeFit:
    """Return the linear regression of a node's features, over the rows of its fit."""
    if not fit.is_logistic:
        return fit
    return LinearFit.of(features, design, fit.weights)


def _scale(fit: NodeFit, line: NodeFit) -> Floats:
    """Return a node's V, which is the fit's own where least squares leave nothing."""
    if not fit.is_logistic or len(line.whitener) == len(line.covariance):
        return line.covariance
    values, vectors = np.linalg.eigh(line.covariance)
    determined = vectors[:, values <= DETERMINED]
    projector = determined @ determined.T
    return line.covariance + projector @ fit.covariance @ projector


class Pilot:
    """Each node's regression on a generous graph."""

    def __init__(self, terms: Terms, graph: Bools) -> None:
        self.follow_ups = FollowUps(terms, graph)
        self.terms = terms = self.follow_ups.terms
        self.graph = graph
        self.fits = [
            regress(terms, node, np.flatnonzero(row), prior=PILOT_PRIOR)
            for node, row in enumerate(progress(graph, "Regressions"))
        ]
        #: The same regressions, by least squares.
        self.lines = [
            least_squares(fit, terms.of(node), fit.design)
            for node, fit in enumerate(self.fits)
        ]
        scales = list(map(_scale, self.fits, self.lines))
        whiteners = [whiten(scale, DETERMINED) for scale in scales]
        #: These take a node's natural parameters to the units in which they are sizes.
        self.roots = list(map(np.dot, whiteners, scales))
        self.residuals = [
            root @ fit.whitener.T @ fit.whitener @ fit.residuals * (fit.weights > 0)
            for root, fit in zip(self.roots, self.fits, strict=True)
        ]
        self.shown = np.array([fit.weights > 0 for fit in self.fits])
        self.features = [
            whitener @ terms.of(node) for node, whitener in enumerate(whiteners)
        ]
        self.gates = gates_of(terms, self.fits)
        self._neighbours = [np.flatnonzero(row) for row in graph]

    def block(self, node: int, neighbour: int) -> slice:
        """Return where a neighbour's terms lie in a node's regression."""
        return self.terms.block(self._neighbours[node], neighbour)

    def left(self, node: int, other: int) -> Floats:
        """Return what a node's neighbours, but for the other, leave of its features.

        Logistic residuals keep a test valid if only this node's regression is true, but
        they vanish under separation. As far as they do, linear ones take their place.
        """
        fit, line = self.fits[node], self.lines[node]
        if self.graph[node, other]:
            block = self.block(node, other)
            fit = fit.without(block)
            line = line.without(block) if fit.is_logistic else fit
        if not fit.is_logistic:
            return fit.residuals
        # Directions that the neighbours determine stay out of both.
        inverse = line.whitener.T @ line.whitener
        kept = line.covariance @ inverse @ fit.covariance @ inverse
        return line.residuals + kept @ (fit.residuals - line.residuals)

    def _side(self, node: int, other: int) -> tuple[Floats, Floats, Floats, Floats]:
        """Return a node's figures, as in `Sides`.

        They come from what the other's neighbours leave of it, and the covariance is
        zero if that is nothing.
        """
        table = self.terms.table
        fit = self.fits[node]
        block = self.block(node, other) if self.graph[node, other] else None
        left = self.left(other, node) * self.shown[other]
        if block is not None and self.gates[other, node]:
            # A gate may stand in for the constant, which would then go with it.
            rest = np.delete(fit.design, block, axis=0)
            left = LinearFit.of(left, rest, fit.loads).residuals
        else:
            left = fit.projected(left, block)
        loaded = left * fit.loads
        root = whiten(loaded.dot(left.T), DETERMINED * fit.total)
        rates = root.dot(loaded.dot(self.features[other].T))
        # Skip logic can hide some levels of the other node, or all but one.
        inverse = inverse_of(rates.T.dot(rates), DETERMINED * fit.total).dot(rates.T)
        levers = inverse.dot(root).dot(left)
        # A node's own cells are the noisier, the more of V its logistic fit explains.
        to_size = self.roots[node] @ fit.whitener.T
        covariance = inverse.dot(inverse.T) * np.square(to_size).sum() / len(to_size)
        if not table.observed.complete:
            moves = self.follow_ups.influences(self.residuals[node][:, None] * levers)
            shares = table.information(moves.reshape(-1, left.shape[1]), fit.weights)
            share = max(shares[0], LEAST_SHARE)
            levers /= share
            covariance /= share
        estimate = fit.scores.dot(levers.T)
        if block is not None:
            estimate += fit.standard_slopes[:, block] @ self.roots[other].T
        return to_size @ estimate, self.residuals[node], levers, covariance

    def null_scores(self, *pair: int) -> Floats:
        """Return each row's scores of a link, in a regression without it.

        That is of the end whose levels are the less separated, unless it is the other's
        gate. There is a line a cell, whose total has a variance of 1 under the
        regression.
        """
        other, node = sorted(
            pair, key=lambda j: self.fits[j].covariance.diagonal().mean()
        )
        if self.gates[node, other]:
            other, node = node, other
        fit = self.fits[node].without(self.block(node, other))
        left = fit.projected(self.left(other, node) * self.shown[other])
        levers = whiten((left * fit.loads) @ left.T, DETERMINED * fit.total) @ left
        residuals = fit.whitener @ fit.residuals * self.shown[node]
        return (residuals[:, None] * levers).reshape(-1, left.shape[1])

    def sides(self, pairs: Ints) -> Sides:
        """Return the estimates of some pairs' first nodes."""
        found = [self._side(node, other) for node, other in pairs.tolist()]
        return Sides(*map(np.array, zip(*found, strict=True)))
