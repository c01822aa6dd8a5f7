"""What the rows of a bootstrap tell of each pair, whether or not it was selected."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from .._utils.edges import transfer
from .._utils.types import Bools, Floats, Ints
from ..models import Network
from ._open_pairs import OpenPairs

# A higher score says no more of whether an edge is real.
_HIGHEST_SCORE = 12
# Noise seldom reaches this score, so the scores below it show noise's whole variance.
_NOISE_REACH = 4
# A pair that this share of the resamples admit has its errors from them.
_STEADY_SHARE = 0.95
_TEST = ["estimate", "std_error", "p_value"]


@dataclass(frozen=True, eq=False)
class PairEvidence:
    """An estimate, and for each of the sorted ``pairs`` its weights and its test."""

    estimate: Network
    pairs: Ints
    #: The weights in each resample.
    samples: sparse.csc_array
    #: The weights without selection, and their standard errors.
    centres: Floats
    errors: Floats
    #: The sizes of their z-scores.
    scores: Floats
    open_pairs: OpenPairs

    @classmethod
    def of(
        cls,
        estimate: Network,
        pairs: Ints,
        samples: sparse.csc_array,
        tests: pd.DataFrame,
        open_pairs: OpenPairs,
    ) -> Self:
        """Join the resamples with ``tests``, a summary with a row for each pair.

        A pair without a test has the estimate's weight, and the resamples' spread.
        """
        centres = _weights_of(estimate, pairs)
        variances = samples.power(2).mean(axis=0) - samples.mean(axis=0) ** 2
        errors = np.sqrt(np.maximum(variances, 0))
        scores = np.abs(centres) / np.where(errors > 0, errors, np.nan)
        is_tested = np.isfinite(tests[_TEST].to_numpy()).all(axis=1)
        centres = np.where(is_tested, tests["estimate"], centres)
        errors = np.where(is_tested, tests["std_error"], errors)
        # A p-value puts the test of a nominal pair's many weights on the same scale.
        scores = np.where(is_tested, -ndtri(tests["p_value"] / 2), scores)
        scores = np.fmin(scores, _HIGHEST_SCORE)
        return cls(estimate, pairs, samples, centres, errors, scores, open_pairs)

    @property
    def n_resamples(self) -> int:
        return self.samples.shape[0]

    @cached_property
    def is_selected(self) -> Bools:
        """Which pairs are edges of the estimate."""
        return _weights_of(self.estimate, self.pairs) != 0

    @cached_property
    def is_uncertain(self) -> Bools:
        """Which pairs are uncertain. Those of a constant column are not."""
        return self.errors > 0

    @property
    def real_share(self) -> float:
        """The share of the absent pairs' variance that may be due to weak edges."""
        is_doubtful = self.is_uncertain & (self.scores < _NOISE_REACH)
        if self.is_selected[is_doubtful].all():
            return 0.0
        squares = self.scores[is_doubtful] ** 2
        # Noise alone has a variance of 1. One standard error is added to the estimate.
        most_variance = squares.mean() * (1 + np.sqrt(2 / len(squares)))
        return 1 - 1 / most_variance if most_variance > 1 else 0.0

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

    def with_noise(self, number: int, rng: np.random.Generator) -> Floats:
        """Return the centres plus errors, which go together as a resample's do."""
        noise = rng.standard_normal(len(self.pairs))
        steady, deviations = self._deviations
        noise[steady] = deviations[number % self.n_resamples]
        return self.centres + self.errors * noise

    def across_ranges(
        self, numbers: Ints, n_draws: int, rng: np.random.Generator
    ) -> Floats:
        """Return a row of draws for each of some open pairs, which fill its range."""
        centres = self.centres[numbers, None]
        below, above = self.open_pairs.errors(numbers, centres)
        noise = rng.standard_normal((len(numbers), n_draws))
        return centres + np.where(noise < 0, below, above) * noise

    @cached_property
    def _by_resample(self) -> sparse.csr_array:
        return self.samples.tocsr()

    @cached_property
    def _deviations(self) -> tuple[Ints, Floats]:
        """The pairs that nearly all resamples admit, and their standardized weights."""
        counts = np.diff(self.samples.indptr)
        steady = np.flatnonzero(counts >= _STEADY_SHARE * self.n_resamples)
        weights = self.samples[:, steady].toarray()
        varies = np.ptp(weights, axis=0) > 0
        weights = weights[:, varies]
        return steady[varies], (weights - weights.mean(axis=0)) / weights.std(axis=0)


def _weights_of(network: Network, pairs: Ints) -> Floats:
    return transfer(network.edges, network.weights, pairs, len(network.labels))
