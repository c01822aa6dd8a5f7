"""The polychoric correlation of two items, in rows that were selected by the first.

The likelihood is that of the second item's level given the first's, which no such
selection changes.
"""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import ndtr, ndtri

from ..._utils.types import TINY, Floats
from ._latent import MOST_CORRELATION, Thresholds

# A level's latent values are summed by Gauss-Legendre quadrature on their quantiles.
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(24)
# A threshold is bisected so often, from so many standard deviations on either side.
_HALVINGS = 26
_REACH = 9.0
_TOLERANCE = 1e-4


def gate_correlation(counts: Floats, low: Floats, high: Floats) -> float:
    """Return the correlation's mode under a flat prior.

    ``counts`` has a row for each level of the gate, whose latent values lie between
    ``low`` and ``high``. Its columns are the other item's levels, in order.
    """
    first, last = ndtr([low, high])[:, :, None]
    quantiles = first + (last - first) * (1 + _NODES) / 2
    values = ndtri(quantiles).clip(-_REACH, _REACH)
    shares = counts.sum(axis=1) / counts.sum()
    wanted = Thresholds.of(counts.sum(axis=0)).below[1:-1]

    def below(cuts: Floats, z: float) -> Floats:
        """Return each level's chance of an answer below each cut."""
        standardised = cuts[:, None, None] * np.cosh(z) - values * np.sinh(z)
        return ndtr(standardised) @ _NODE_WEIGHTS / 2

    def loss(z: float) -> float:
        # The item's thresholds are those that give the selected rows their shares.
        cuts = np.zeros(len(wanted))
        for step in _REACH * 0.5 ** np.arange(1, _HALVINGS):
            cuts += np.copysign(step, wanted - below(cuts, z) @ shares)
        chances = np.diff(below(cuts, z).T, prepend=0, append=1)
        return 2 * np.log(np.cosh(z)) - np.vdot(counts, np.log(chances.clip(TINY)))

    bound = np.arctanh(MOST_CORRELATION)
    best = minimize_scalar(loss, bounds=(-bound, bound), options={"xatol": _TOLERANCE})
    return float(np.tanh(best.x))
