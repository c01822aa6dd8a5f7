"""Giving a model's draws the margins of the columns that are not normal.

A rising map from the model's margin to the column's would weaken every correlation. So
the draws are first split into their mean given the other columns and normal noise, and
these are recombined with the stronger ties that the map brings back to the model's
(normal-to-anything sampling).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .._utils.linear import symmetric_root
from .._utils.types import TINY, Floats, Ints
from ..inference._mixed import measured_means
from ..models import MixedModel
from ._mixed_shapes import Shape

# Each round closes about half of the correlations' gap.
_N_ROUNDS = 8
# A margin is tabulated in so many bins, out to so many standard deviations of noise.
_N_BINS = 1025
_REACH = 6.0
# The noise keeps at least this share of the variance, in every direction.
_LEAST_NOISE = 1e-10
# A mean that holds less of the variance than this is left as it is.
_LEAST_SIGNAL = 1e-6


def _covariance(first: Floats, second: Floats) -> Floats:
    return (first - first.mean(axis=0)).T @ second / len(first)


def _correlation(columns: Floats) -> tuple[Floats, Floats]:
    """Return the columns' correlations, and the columns standardised."""
    centred = columns - columns.mean(axis=0)
    centred /= np.abs(centred).max(axis=0).clip(TINY)
    standard = centred / centred.std(axis=0).clip(TINY)
    return _covariance(standard, standard), standard


def _margin(signals: Floats, noise: float) -> tuple[Floats, Floats]:
    """Return the distribution function of these draws plus normal noise, at points."""
    span = signals.min() - _REACH * noise, signals.max() + _REACH * noise
    counts, borders = np.histogram(signals, _N_BINS, span)
    width = noise / (borders[1] - borders[0])
    masses = gaussian_filter1d(counts * 1.0, width, mode="constant", truncate=_REACH)
    return borders, np.r_[0, masses.cumsum() / masses.sum()]


@dataclass(frozen=True, eq=False)
class _Split:
    """Splits some continuous nodes' standardised draws into a mean and white noise."""

    model: MixedModel
    nodes: Ints
    centres: Floats
    scales: Floats

    @cached_property
    def _precision(self) -> Floats:
        places = (self.model.n_levels == 0).cumsum()[self.nodes] - 1
        block = self.model._precision[places][:, places].toarray()
        return block * self.scales * self.scales[:, None]

    def __call__(self, states: Floats) -> tuple[Floats, Floats]:
        own = states[:, self.nodes]
        errors = (own - measured_means(self.model, states, self.nodes)) / self.scales
        # Each cell's error given all others is the precision matrix times the noise.
        pulls = errors * self._precision.diagonal()
        noise = np.linalg.solve(self._precision, pulls.T).T
        signals = (own - self.centres) / self.scales - noise
        return signals, noise @ symmetric_root(self._precision, _LEAST_NOISE)


@dataclass(frozen=True, eq=False)
class Reshaping:
    """A fixed map of a model's draws, which changes only some continuous nodes."""

    _split: _Split
    _shapes: list[Shape]
    #: The factor on each node's mean given the other columns.
    _gains: Floats
    #: Takes white noise to that of the nodes.
    _mixing: Floats
    #: The distribution functions of the sums.
    _margins: list[tuple[Floats, Floats]]

    @classmethod
    def of(cls, model: MixedModel, shapes: dict[int, Shape], draws: Floats) -> Self:
        """Find the map that keeps the correlations of these draws of the model."""
        nodes = np.array(list(shapes))
        own = draws[:, nodes]
        split = _Split(model, nodes, own.mean(axis=0), own.std(axis=0))
        signals, white = split(draws)
        between = _covariance(signals, signals)
        wanted, standard = _correlation(own)
        wanted_ties = _covariance(standard, signals).diagonal()
        has_signal = between.diagonal() > _LEAST_SIGNAL
        most_gain = np.where(has_signal, between.diagonal(), 1) ** -0.5

        gains = np.ones(len(nodes))
        latent = wanted
        for _ in range(_N_ROUNDS):
            within = latent - between * gains * gains[:, None]
            mixing = symmetric_root(within, _LEAST_NOISE)
            noises = np.linalg.norm(mixing, axis=0)
            margins = list(map(_margin, (signals * gains).T, noises))
            found = cls(split, list(shapes.values()), gains, mixing, margins)
            reached, standard = _correlation(found._values(signals, white))
            ties = _covariance(standard, signals).diagonal()
            # The shortfall is made up in full, on the scale of a correlation.
            steps = has_signal * (wanted_ties - ties) * most_gain**2
            gains = (gains + steps).clip(0, most_gain)
            latent = (latent + wanted - reached).clip(-1, 1)
            np.fill_diagonal(latent, 1)
        return found

    def _values(self, signals: Floats, white: Floats) -> Floats:
        sums = signals * self._gains + white @ self._mixing
        columns = zip(self._shapes, self._margins, sums.T, strict=True)
        return np.column_stack(
            [shape.quantiles(np.interp(x, *margin)) for shape, margin, x in columns]
        )

    def apply(self, states: Floats) -> None:
        """Change draws of the model in place."""
        states[:, self._split.nodes] = self._values(*self._split(states))
