"""What a bootstrap's resamples tell of each pair, whatever the estimator.

A *score* is the size of a pair's z-score before any selection. A resample adds standard
normal noise to it, and admits the pair if the sum passes a threshold. So the share of
admissions measures a low score, and the weight over its spread measures a high one.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import bdtr, log_ndtr, logsumexp, ndtr, softmax

from .._utils.edges import transfer
from .._utils.types import Bools, Floats, Ints
from ..models import Network

#: The scores over which probabilities are summed, as the middles of equal steps.
SCORES = np.arange(0.5, 104) / 8
# The fit's threshold for a score varies by about this much from pair to pair.
_THRESHOLD_SPREAD = 0.25
# The logarithms of the threshold and of the z-scores' variance start and stay here.
_START = (1.0, 0.0)
_LIMITS = ((-1.0, 2.0), (-2.0, 3.0))
_LEAST_CHANCE = 1e-12
# Grades of evidence begin at these shares of admissions, and then at these scores.
_GRADE_SHARES = ndtr(np.arange(-3, 2.6, 0.4))
_GRADE_SCORES = np.arange(0, 6.1, 0.5)


class _Selection(NamedTuple):
    """The result of `hidden_scores`."""

    threshold: float
    variance: float
    scores: Floats


def _admission_chances(threshold: float) -> Floats:
    """Return the chance that a resample admits a pair, for each of `SCORES`."""
    return np.minimum(ndtr(SCORES - threshold) + ndtr(-SCORES - threshold), 1)


def _grade_of(scores: Floats) -> Ints:
    return np.digitize(scores, _GRADE_SCORES) - 1


def hidden_scores(counts: Ints, n_resamples: int) -> _Selection:
    """Return the threshold, and the variance and the sizes of absent pairs' z-scores.

    Their ``counts`` of admissions are a mixture of binomials, over z-scores that are
    taken to be normal and below that threshold.
    """
    values, places, frequencies = np.unique(
        counts, return_inverse=True, return_counts=True
    )

    def log_joint(logs: Floats) -> Floats:
        threshold, variance = np.exp(logs)
        chances = _admission_chances(threshold).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        prior = log_ndtr((threshold - SCORES) / _THRESHOLD_SPREAD)
        prior -= SCORES**2 / (2 * variance)
        admitted = np.outer(values, np.log(chances))
        refused = np.outer(n_resamples - values, np.log1p(-chances))
        return admitted + refused + prior - logsumexp(prior)

    def loss(logs: Floats) -> float:
        return -frequencies @ logsumexp(log_joint(logs), axis=1) / len(counts)

    logs = minimize(loss, _START, method="L-BFGS-B", bounds=_LIMITS).x
    threshold, variance = np.exp(logs)
    scores = softmax(log_joint(logs), axis=1) @ SCORES
    return _Selection(threshold, variance, scores[places])


@dataclass(frozen=True, eq=False)
class PairEvidence:
    """An estimate, and the weights of the sorted ``pairs`` in each resample."""

    estimate: Network
    pairs: Ints
    samples: sparse.csc_array

    @property
    def n_resamples(self) -> int:
        return self.samples.shape[0]

    def network(self, weights: Floats) -> Network:
        """Return the network in which the pairs have these weights."""
        kept = weights != 0
        return self.estimate._replace(edges=self.pairs[kept], weights=weights[kept])

    def resample(self, number: int) -> Network:
        """Return a resample's network."""
        rows = self._by_resample
        cells = slice(*rows.indptr[number : number + 2])
        edges = self.pairs[rows.indices[cells]]
        return self.estimate._replace(edges=edges, weights=rows.data[cells])

    def unselected(self) -> Network:
        """Return the estimate, with the absent pairs' whole weights, noise and all."""
        return self.network(self.weights + self._is_absent * self.scores * self.units)

    @property
    def real_share(self) -> float:
        """The share of the absent pairs' variance that may be due to weak edges."""
        n_absent = max(np.count_nonzero(self._is_absent), 1)
        # Noise alone has a variance of 1. One standard error is added to the estimate.
        most_variance = self._selection.variance * (1 + np.sqrt(2 / n_absent))
        return 1 - 1 / most_variance if most_variance > 1 else 0.0

    @cached_property
    def weights(self) -> Floats:
        """The estimate's weight for each pair."""
        estimate = self.estimate
        n_nodes = len(estimate.labels)
        return transfer(estimate.edges, estimate.weights, self.pairs, n_nodes)

    @cached_property
    def counts(self) -> Ints:
        """How many resamples admit each pair."""
        return np.diff(self.samples.indptr)

    @cached_property
    def is_open(self) -> Bools:
        """Which pairs could be edges. Those of a constant column could not."""
        is_linked = np.zeros(len(self.estimate.labels), dtype=bool)
        is_linked[self.pairs[self.counts > 0]] = True
        first, second = is_linked[self.pairs.T]
        return first & second

    @cached_property
    def other_noise(self) -> Floats:
        """The noise that a size without a sign has from its table's other directions.

        It adds to the square of the size, once in the estimate and again in a resample.
        """
        excess = np.maximum(self._means**2 - self.weights**2, 0)
        is_size = ~self.estimate.has_sign(self.pairs)
        return np.sqrt(excess) * (is_size & self._is_always_in)

    @cached_property
    def scores(self) -> Floats:
        """Each pair's score."""
        chances = _admission_chances(self._selection.threshold)
        scores = np.interp(self.counts / self.n_resamples, chances, SCORES)
        scores[self._is_absent] = self._selection.scores
        always = self._is_always_in
        sizes = np.maximum(np.abs(self.weights) - self.other_noise, 0)[always]
        spreads = self._spreads[always]
        highest = np.full(len(sizes), SCORES[-1])
        scores[always] = np.divide(sizes, spreads, out=highest, where=spreads > 0)
        return scores

    @cached_property
    def units(self) -> Floats:
        """Each pair's standard error, with the sign that its resamples suggest."""
        is_seen = self.counts > 0
        if not is_seen.any():
            return np.zeros(len(self.pairs))
        # An admitted score is a normal one, cut off below at the threshold.
        lead = self.scores - self._selection.threshold
        overshoot = np.exp(-(lead**2) / 2 - log_ndtr(lead)) / np.sqrt(2 * np.pi)
        sizes = abs(self.samples).sum(axis=0) / np.maximum(self.counts, 1)
        errors = sizes / (self.scores + overshoot)
        errors[self._is_always_in] = self._spreads[self._is_always_in]
        errors[~is_seen] = np.median(errors[is_seen])
        return np.where(self._means < 0, -errors, errors) * self.is_open

    @cached_property
    def grades(self) -> Ints:
        """The grade of each pair's evidence, which rises with its score."""
        by_count = np.digitize(self.counts, self._grade_counts) - 1
        return by_count + np.where(self._is_always_in, _grade_of(self.scores), 0)

    @cached_property
    def grade_chances(self) -> Floats:
        """The chance of each grade, by rows, at each of `SCORES`."""
        chances = _admission_chances(self._selection.threshold)
        below = bdtr(self._grade_counts[1:, None] - 1, self.n_resamples, chances)
        by_count = np.diff(below, axis=0, prepend=0)
        by_score = np.eye(len(_GRADE_SCORES))[:, _grade_of(SCORES)]
        return np.vstack([by_count, by_score * chances**self.n_resamples])

    @cached_property
    def _grade_counts(self) -> Ints:
        """The counts at which grades begin. The last is that of all resamples."""
        shares = np.array([0, *_GRADE_SHARES, 1])
        return np.unique(np.ceil(shares * self.n_resamples).astype(np.int64))

    @cached_property
    def _selection(self) -> _Selection:
        counts = self.counts[self._is_absent]
        if not len(counts):
            return _Selection(0.0, 0.0, np.zeros(0))
        return hidden_scores(counts, self.n_resamples)

    @cached_property
    def _by_resample(self) -> sparse.csr_array:
        return self.samples.tocsr()

    @cached_property
    def _is_absent(self) -> Bools:
        return (self.weights == 0) & self.is_open

    @cached_property
    def _is_always_in(self) -> Bools:
        return self.counts == self.n_resamples

    @cached_property
    def _means(self) -> Floats:
        return self.samples.mean(axis=0)

    @cached_property
    def _spreads(self) -> Floats:
        squares = self.samples.power(2).mean(axis=0)
        return np.sqrt(np.maximum(squares - self._means**2, 0))
