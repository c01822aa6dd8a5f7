"""What a discrete node brings to its pairs' sizes, and how far each row moves that."""

import numpy as np
from scipy.special import softmax

from ..._kernels.mixed_worths import whiten
from ..._utils.types import Floats
from ._pair_pilot import Pilot
from ._terms import DETERMINED


class Scale:
    """A node's shares of levels and its V, which its regression gives as a model does.

    Both are over all the completed rows. Features are those of the pilot's terms.
    """

    def __init__(self, pilot: Pilot, node: int) -> None:
        fit = pilot.fits[node]
        self._levels, features = pilot.terms.response(node)
        self._total = pilot.terms.data.total
        weights = pilot.terms.data.frequencies / self._total
        #: A column a level.
        self.features = features
        #: This takes the rows of a block to weights on the features.
        self.to_weights = np.linalg.pinv(pilot.roots[node])
        fields = fit.slopes @ fit.design
        chances = softmax(fit.own[:, None] + features.T @ fields, axis=0)
        self.shares = chances @ weights

        centred = features - (features @ self.shares)[:, None]
        fields -= (fields @ weights)[:, None]
        whitener = whiten((fields * weights) @ fields.T, DETERMINED)
        fields = whitener @ fields
        line = centred @ (chances * weights) @ fields.T
        self.covariance = (centred * self.shares) @ centred.T - line @ line.T
        self._left = centred[:, self._levels] - line @ fields

        # A row also turns the log odds, towards or away from what they leave.
        to_slopes = fit.whitener.T @ fit.whitener
        self._turns = line @ whitener @ to_slopes @ fit.residuals * pilot.shown[node]
        self._levers = (self._left * weights) @ fit.design.T @ fit.inverse @ fit.design

    def share_moves(self, rates: Floats) -> Floats:
        """Return each row's moves of some figures, given their rates in each share."""
        return rates[:, self._levels] / self._total

    def covariance_moves(self, rates: Floats) -> Floats:
        """Return each row's moves of a figure, given its rates in the cells of V."""
        squares = (rates @ self._left * self._left).sum(axis=0)
        squares -= np.vdot(rates, self.covariance)
        turns = (rates @ self._turns * self._levers).sum(axis=0)
        return squares / self._total - 2 * turns
