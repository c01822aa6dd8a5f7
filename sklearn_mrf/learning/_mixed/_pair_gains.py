"""From the blocks of discrete pairs to the sizes that a model would give them.

A size joins three smooth *parts*, as in `edge_gains`: the correlation that the pair
would have alone, its scaled table with the gain of that, and its partial correlation.
An interval is the range of sizes over a confidence ellipse, of the block's length and
of all else that a part depends on. So it holds 0 just where that of the length does.
"""

from typing import NamedTuple

import numpy as np

from ..._utils.types import TINY, Floats
from ...models import isolated_pairs, strengths
from ._pair_scales import Scale

#: The parts that the couplings decide come before the partial correlation.
N_COUPLED = 2
N_PARTS = 3
# The step of a finite difference, in a share or relative to a block's length.
_STEP = 1e-5
# Rounding would swamp the gain of a shorter block.
_LEAST_LENGTH = 1e-3
# An ellipse is followed through these angles and their opposites. The middle one is
# at the estimate's length.
_TURNS = np.linspace(0, np.pi, 9)
# No error multiplies a part by more than the exponential of this.
_MOST_LOG = 20


class Ends(NamedTuple):
    """The first or second nodes of some pairs, padded to one number of levels."""

    #: These are as in `Scale`.
    features: Floats
    to_weights: Floats
    shares: Floats
    covariances: Floats

    @classmethod
    def of(cls, scales: list[Scale]) -> "Ends":
        sizes = np.max([scale.features.shape for scale in scales], axis=0)
        n_features, n_levels = sizes
        features = np.zeros((len(scales), n_features, n_levels))
        shares = np.zeros((len(scales), n_levels))
        for k, scale in enumerate(scales):
            features[k, :, : len(scale.shares)] = scale.features
            shares[k, : len(scale.shares)] = scale.shares
        return cls(
            features,
            np.array([scale.to_weights for scale in scales]),
            shares,
            np.array([scale.covariance for scale in scales]),
        )


class Rates(NamedTuple):
    """How the logarithms of the coupled parts change. The first axis is of parts."""

    #: In the cells of the blocks, across their directions.
    blocks: Floats
    #: For each end, in a step towards each of its levels.
    shares: tuple[Floats, Floats]
    #: For each end, in the cells of its V. The first part does not depend on those.
    covariances: tuple[Floats, Floats]


class Gains:
    """The coupled parts of some pairs' sizes, whose blocks have these directions."""

    def __init__(self, first: Ends, second: Ends, directions: Floats) -> None:
        self._ends = first, second
        self._directions = directions

    def _weights(self, blocks: Floats) -> Floats:
        first, second = (end.to_weights[:, None] for end in self._ends)
        return first @ blocks @ second.mT

    def _parts(self, blocks: Floats, shares: list[Floats] | None = None) -> Floats:
        """Return both parts for each of each pair's blocks, under its own shares."""
        first, second = self._ends
        weights = self._weights(blocks)
        tables = first.features.mT[:, None] @ weights @ second.features[:, None]
        n_pairs, n_blocks = blocks.shape[:2]
        if shares is None:
            shares = [end.shares[:, None].repeat(n_blocks, 1) for end in self._ends]
        scores = [
            end.features[:, 0].repeat(n_blocks, 0) * (end.features.shape[1] == 1)
            for end in self._ends
        ]
        margins = [np.concatenate(own) for own in shares]
        found = isolated_pairs(np.concatenate(tables), margins, scores)
        correlations, alone = np.reshape(found, (2, n_pairs, n_blocks)).clip(TINY)
        scaled = first.covariances[:, None] @ weights @ second.covariances[:, None]
        sizes = np.sqrt((scaled * weights).sum(axis=(2, 3)).clip(TINY))
        return np.stack([correlations, correlations * sizes / alone])

    def along(self, lengths: Floats) -> Floats:
        """Return both parts, without a sign, at some signed lengths for each pair."""
        kept = np.copysign(np.abs(lengths).clip(_LEAST_LENGTH), lengths)
        blocks = kept[:, :, None, None] * self._directions[:, None]
        return self._parts(blocks) * lengths / kept

    def rates(self, lengths: Floats, turns: bool) -> Rates:
        """Return the rates at some lengths, mostly by finite differences.

        Those in the blocks take a step a cell, and are zero without ``turns``.
        """
        directions = self._directions
        _, a, b = directions.shape
        lengths = lengths.clip(_LEAST_LENGTH)[:, None, None]
        steps = np.eye(a * b if turns else 0, a * b).reshape(-1, a, b)
        counts = [len(steps), *(end.shares.shape[1] for end in self._ends)]
        starts = np.cumsum([1, *counts])
        blocks = (lengths * directions)[:, None].repeat(starts[-1], axis=1)
        blocks[:, 1 : starts[1]] += _STEP * lengths[:, None] * steps
        shares = [end.shares[:, None].repeat(starts[-1], 1) for end in self._ends]
        for own, start in zip(shares, starts[1:], strict=False):
            moved = own[:, start : start + own.shape[2]]
            moved += _STEP * (np.eye(own.shape[2]) - moved)
        logs = np.log(self._parts(blocks, shares).clip(TINY))
        rates = (logs[:, :, 1:] - logs[:, :, :1]) / _STEP
        of_blocks, left, right = np.split(rates, starts[1:-1] - 1, axis=2)
        of_blocks = np.tensordot(of_blocks, steps, 1) / lengths
        of_length = (of_blocks * directions).sum(axis=(2, 3), keepdims=True)
        of_blocks -= of_length * directions

        weights = self._weights(directions[:, None])[:, 0]
        first, second = (end.covariances for end in self._ends)
        of_first = weights @ second @ weights.mT
        of_second = weights.mT @ first @ weights
        twice = 2 * (first * of_first).sum(axis=(1, 2), keepdims=True).clip(TINY)
        return Rates(of_blocks, (left, right), (of_first / twice, of_second / twice))


class Ellipses(NamedTuple):
    """What some pairs' sizes take besides their lengths. The last axis is of pairs."""

    #: For each part, the standard error of its logarithm or its angle at a given
    #: length, and the correlation of that error with the length's.
    errors: Floats
    correlations: Floats
    #: These are as in `Angles`.
    angles: Floats
    largest: Floats


def size_limits(
    gains: Gains, ellipses: Ellipses, lengths: Floats, quantile: float
) -> Floats:
    """Return the lower limits, estimates and upper limits, given those of lengths."""
    low, found, high = lengths[:, :, None]
    cosines, sines = np.cos(_TURNS), np.sin(_TURNS)
    steps = found + cosines * np.where(cosines > 0, high - found, found - low)
    middle = len(_TURNS) // 2
    steps[:, middle], steps[:, -1] = lengths[1], lengths[0]
    coupled = gains.along(steps)
    has_partial = ~np.isnan(ellipses.angles[:, None])

    def sizes(shifts: Floats) -> Floats:
        alone, scaled = coupled * np.exp(shifts[:N_COUPLED].clip(max=_MOST_LOG))
        weak = np.minimum(alone, scaled)
        angles = np.nan_to_num(ellipses.angles[:, None]) - shifts[N_COUPLED]
        strong = np.cos(angles.clip(0, np.pi / 2)).clip(_LEAST_LENGTH)
        strong *= ellipses.largest[:, None]
        return np.sign(steps) * (
            weak + has_partial * strengths(alone) * (strong - weak)
        )

    c = ellipses.correlations[:, :, None]
    radii = quantile * ellipses.errors[:, :, None]
    along, across = radii * c * cosines, radii * np.sqrt(1 - c**2) * sines
    around = np.hstack([sizes(along + across), sizes(along - across)])
    estimates = sizes(np.zeros(along.shape))[:, middle]
    # A faint block has no known direction. Its own may level off as a cell empties, so
    # it also reaches as far as a partial correlation of zero does.
    of_zero = np.sin(radii[N_COUPLED, :, 0].clip(max=np.pi / 2)) * ellipses.largest
    highs = np.fmax(around.max(axis=1), np.where(lengths[0] == 0, of_zero, np.nan))
    return np.stack([around.min(axis=1), estimates, highs])
