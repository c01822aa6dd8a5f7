"""Draws of the true network, given what a table's rows tell of each pair.

A resample treats the estimate as the truth, so it cannot show two kinds of error. An
edge of the estimate may be noise, and a pair that it lacks may have a weak edge. Each
matters little, but a centrality adds up many. So doubtful pairs are drawn by empirical
Bayes: all pairs together show how common edges of each size are, and each pair's own
evidence then weighs those sizes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit, ndtr

from .._utils.types import Bools, Floats, Ints
from ..models import Network
from ._pair_evidence import PairEvidence

# The true sizes that a pair may have, in standard errors.
_CLEAR_SIZE = 3
_SIZES = np.r_[np.arange(0, _CLEAR_SIZE, 0.25), np.arange(_CLEAR_SIZE, 8.1, 0.5)]
_IS_FAINT = _SIZES < _CLEAR_SIZE
# The grades of a pair's evidence begin at these z-scores.
_GRADES = np.arange(0, 6.1, 0.5)
# An unusual node has faint edges of such a size on such a share of its pairs. The first
# kind has none.
_UNUSUAL_NODES = ((0, 0), (0.75, 1), (1.25, 1), (2, 1), (2, 0.4))
_UNUSUAL_SHARES = np.array(
    [
        share * (size == _SIZES) + (1 - share) * (_SIZES == 0)
        for size, share in _UNUSUAL_NODES
    ]
)
# A few pairs say little of their prior, so a leaning adds this many of its own.
_ADDED_PAIRS = 3
# A fitted prior has gaps between its few sizes, and an edge that lies in one would pass
# for noise. So each prior also has this many pairs, spread evenly over the clear sizes.
_SPREAD_PAIRS = 3
_CLEAR_SHARES = ~_IS_FAINT / np.count_nonzero(~_IS_FAINT)
# No size is ruled out: each prior has this share of the uniform one.
_LEAST_SHARE = 1e-4
_LEAST_CHANCE = 1e-12
# Least squares with so many reweightings come near the greatest likelihood. A grade
# counts as expecting this many pairs more, so that an empty one has a finite weight.
_REWEIGHTINGS = 3
_EXTRA_COUNT = 0.3
# The weight of the equation that makes a prior's shares add up.
_TOTAL_WEIGHT = 10
# Few resamples still get so many draws, as long as those have no more pairs in all.
_LEAST_DRAWS = 200
_CHEAP_PAIRS = 10**6
# A mean needs fewer draws than a tail.
_SMOOTHING_DRAWS = 50
# Sets a draw's random numbers apart from those of the resample of its number.
_STREAM = 1


class Leaning(NamedTuple):
    """One of the two readings of what the rows leave open."""

    #: The standard deviation of a z-score that is all noise.
    noise: float
    #: The true size of the pairs that it adds.
    size: float
    #: The prior odds that a node has no faint edges, and that it has unusually many.
    emptier_odds: float
    fuller_odds: float
    #: Whether an edge that rests on few cases may be as strong as they allow.
    fills_ranges: bool = False


# The sparse reading also allows for standard errors that are a tenth too small.
SPARSE = Leaning(noise=1.1, size=0, emptier_odds=0.05, fuller_odds=0.01)
DENSE = Leaning(
    noise=1.0, size=2, emptier_odds=0.01, fuller_odds=0.25, fills_ranges=True
)


def size_shares(chances: Floats, counts: Floats, expected: Floats) -> Floats:
    """Return the mixture of the columns of ``chances`` that best gives the ``counts``.

    Where it gives the ``expected`` ones, it is the prior of greatest likelihood.
    """
    weights = np.append(1 / np.sqrt(expected + _EXTRA_COUNT), _TOTAL_WEIGHT)
    design = weights[:, None] * np.vstack([chances, np.ones(chances.shape[1])])
    targets = weights * np.append(counts, counts.sum())
    mixture, _ = nnls(design, targets, maxiter=design.size)
    return mixture / mixture.sum()


@dataclass(frozen=True, eq=False)
class PlausibleNetworks:
    """Numbered draws under one leaning, each from random numbers of its own."""

    evidence: PairEvidence
    leaning: Leaning
    seed: int

    @property
    def n_draws(self) -> int:
        """Half as many as there are resamples, or more where they are cheap."""
        n_cheap = _CHEAP_PAIRS // max(len(self.evidence.pairs), 1)
        return max((self.evidence.n_resamples + 1) // 2, min(n_cheap, _LEAST_DRAWS))

    def network(self, number: int) -> Network:
        """Return a draw."""
        return self.evidence.network(self.weights(number))

    def weights(self, number: int) -> Floats:
        """Return each pair's weight in a draw."""
        evidence = self.evidence
        if not evidence.is_uncertain.any():
            return evidence.centres
        rng = np.random.default_rng([self.seed, number, _STREAM])
        priors = self._priors(rng)
        sizes = self._sizes(priors, self._kinds(priors, rng), rng)
        # A faint edge may well have the other sign than the rows suggest.
        is_opposite = rng.random(len(sizes)) < expit(-2 * sizes * evidence.scores)
        is_negative = (evidence.centres < 0) != (is_opposite & self._has_sign)
        weights = np.where(is_negative, -sizes, sizes) * evidence.errors
        # A clear edge needs no prior, and keeps its own estimate.
        is_clear = np.minimum(sizes, evidence.scores) >= _CLEAR_SIZE
        is_own = is_clear | ~evidence.is_uncertain
        own = evidence.with_noise(number, rng)
        if self.leaning.fills_ranges:
            numbers = np.flatnonzero(evidence.open_pairs.marked)
            own[numbers] = evidence.across_ranges(numbers, 1, rng)[:, 0]
        return np.where(is_own, own, weights)

    def smoothed(self) -> Network:
        """Return a network of the draws' mean sizes, which has no lucky shortcuts."""
        n_draws = min(self.n_draws, _SMOOTHING_DRAWS)
        draws = (np.abs(self.weights(number)) for number in range(n_draws))
        return self.evidence.network(sum(draws, np.zeros(1)) / n_draws)

    def _priors(self, rng: np.random.Generator) -> Floats:
        """Draw the shares of the sizes at a usual node, and at each unusual kind."""
        # Reweighting the pairs at random carries the prior's own uncertainty.
        usual = size_shares(self._chances, rng.gamma(self._counts), self._expected)
        usual += _SPREAD_PAIRS / self._counts.sum() * _CLEAR_SHARES
        usual /= usual.sum()
        others = _UNUSUAL_SHARES * usual[_IS_FAINT].sum() + usual * ~_IS_FAINT
        return np.vstack([usual, others]) + _LEAST_SHARE / len(_SIZES)

    def _kinds(self, priors: Floats, rng: np.random.Generator) -> Ints:
        """Draw the prior of each pair, which is that of its more unusual node."""
        n_fuller = len(_UNUSUAL_NODES) - 1
        fuller = [self.leaning.fuller_odds / n_fuller] * n_fuller
        log_odds = np.log([1, self.leaning.emptier_odds, *fuller])
        log_odds = log_odds + self._node_grades @ np.log(self._chances @ priors.T)
        kinds = np.argmax(log_odds + rng.gumbel(size=log_odds.shape), axis=1)
        ranks = rng.random(len(kinds)) + (kinds > 0)
        first, second = self.evidence.pairs.T
        return np.where(ranks[first] > ranks[second], kinds[first], kinds[second])

    def _sizes(self, priors: Floats, kinds: Ints, rng: np.random.Generator) -> Floats:
        """Draw each pair's size from its posterior."""
        posteriors = (priors[:, None] * self._chances).reshape(-1, len(_SIZES))
        posteriors /= posteriors.sum(axis=1, keepdims=True)
        # Each row adds up to 1, so one search of the running sum serves all the pairs.
        rows = kinds * len(self._chances) + self._grades
        places = np.searchsorted(posteriors.cumsum(), rows + rng.random(len(rows)))
        return _SIZES.take(places - rows * len(_SIZES), mode="clip")

    @cached_property
    def _chances(self) -> Floats:
        """The chance of each grade, by rows, at each true size."""
        bounds = np.append(_GRADES, np.inf)[:, None]
        noise = self.leaning.noise
        within = ndtr((bounds - _SIZES) / noise) - ndtr((-bounds - _SIZES) / noise)
        return np.maximum(np.diff(within, axis=0), _LEAST_CHANCE)

    @cached_property
    def _grades(self) -> Ints:
        return np.digitize(self.evidence.scores, _GRADES) - 1

    @cached_property
    def _node_grades(self) -> Floats:
        """How many of each node's pairs have each grade."""
        evidence = self.evidence
        counts = np.zeros((len(evidence.estimate.labels), len(self._chances)))
        is_uncertain = evidence.is_uncertain
        np.add.at(
            counts, (evidence.pairs[is_uncertain].T, self._grades[is_uncertain]), 1
        )
        return counts

    @cached_property
    def _counts(self) -> Floats:
        """How many pairs have each grade, with those that the leaning adds."""
        added = _ADDED_PAIRS * self._chances @ (self.leaning.size == _SIZES)
        return self._node_grades.sum(axis=0) / 2 + added

    @cached_property
    def _expected(self) -> Floats:
        """The counts that the prior of greatest likelihood gives."""
        counts = expected = self._counts
        for _ in range(_REWEIGHTINGS):
            shares = size_shares(self._chances, counts, expected)
            expected = counts.sum() * self._chances @ shares
        return expected

    @cached_property
    def _has_sign(self) -> Bools:
        return self.evidence.estimate.has_sign(self.evidence.pairs)
