"""Answers about a row's gaps, from two independent sets of branching particles.

Particles need no chain to mix, so rules such as one-hot coding cost nothing. But they
follow a guess at the gaps' means, and can lose a mode that lies far from it. So the two
sets follow far-apart guesses, in opposite orders. They are trusted only if they agree,
and cover every plausible mean field. Otherwise the answer is None.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import logit

from ..._utils.parallel import blas_threads, short_slices, thread_map
from ..._utils.progress import progress
from ..._utils.random import content_seed
from ..._utils.types import MISSING, Bools, Codes, Floats
from ...models import BinaryModel
from ._gaps import Gaps, Sample, entropies, sigmoids
from ._landscape import BinaryLandscape

T = TypeVar("T")

# A row with more gaps is left to chains, whose time grows more slowly.
_MOST_GAPS = 512
_N_STARTS = 32
# Every state is kept if their number times that of the units is at most this.
_EXACT_TERMS = 2**19
_MOST_TERMS = 2**22
_FIRST_SIZE = 256
_GROWTH = 4
# Chains over a row take as long as this many terms for each weight, and so many more.
_TERMS_A_WEIGHT = 2**12
_TERMS_A_ROW = 2**24
# Chains find the means sooner in a single mode with more entropy than this, in nats.
_MOST_ENTROPY = 25
# Among rival mean fields with more than this, larger sets hardly agree any better.
_DIFFUSE_ENTROPY = 90
# Choosing a particle takes as long as this many of its terms.
_CHOICE_TERMS = 40

# The errors of the two sets' average: in the log mass, and in the typical chance.
_MASS_ERROR = 0.015
_MEAN_ERROR = 0.003
# Past so many gaps the log mass may be rougher, as a sum over more cells is.
_USUAL_GAPS = 40
# Each growth allows this much more, since chains too are rougher on a hard row.
_LENIENCE = 1.3
# Sets whose plain means of a cell differ by more than this lie in different modes.
_SAME_MEAN = 0.2
# A flipped cell's odds need this relative error, or the precision of so many draws.
_ODDS_ERROR = 0.04
_FLIP_DRAWS = 5000
# A mean field or a set whose log mass is this far below the best one is negligible.
_NEGLIGIBLE = 8.0
# One that is at most this far below must be covered.
_WEIGHTY = 6.0
# Mean fields within this squared distance, half that of one cell, are the same.
_SAME_FIELD = 0.5
# The nats by which chance may make a mean field seem uncovered.
_COVERAGE_SLACK = 1.0
_LEAST_MEAN = 1e-4
# Added to each control's variance, since few particles show that of a rare cell.
_RIDGE = 3e-3
_TINY = 1e-30


def _covers(sample: Sample, fields: Floats, bounds: Floats) -> Bools:
    """Return which mean fields, with these bounds on the mass, a sample can explain.

    A bound falls short of the log mass by KL(q, p), which is at least
    ``E_q f - log E_p exp(f)`` for any f. A sample that lacks q's mode breaks that rule.
    """
    centre = logit((sample.states @ sample.shares).clip(_LEAST_MEAN, 1 - _LEAST_MEAN))
    slopes = logit(fields.clip(_LEAST_MEAN, 1 - _LEAST_MEAN)) - centre
    values = slopes @ sample.states
    peaks = values.max(axis=1)
    values -= peaks[:, None]
    log_means = peaks + np.log(np.exp(values, out=values) @ sample.shares + _TINY)
    least_divergences = (slopes * fields).sum(axis=1) - log_means
    return least_divergences <= sample.log_mass - bounds + _COVERAGE_SLACK


def _sizes(gaps: Gaps) -> Iterator[int]:
    """Yield growing numbers of particles, while they are quicker than chains."""
    n_weights = np.count_nonzero(gaps.couplings) + 2 * gaps.links.size
    budget = _TERMS_A_ROW + _TERMS_A_WEIGHT * n_weights
    cost = len(gaps) * (gaps.n_units - len(gaps) / 2 + _CHOICE_TERMS)
    size = _FIRST_SIZE
    while size * cost <= budget and size * gaps.n_units <= _MOST_TERMS:
        yield size
        size *= _GROWTH


def _calibrated(sample: Sample, conditionals: Floats) -> Floats:
    """Return shares under which each gap's mean is that of its conditional.

    The truth has that property, so this removes most of the noise: it is a regression
    on those differences. A state that was sure to be kept has no noise, and stays.
    """
    controls = sample.states - conditionals
    variances = (1 - sample.chances) * sample.shares**2
    weighted = controls * variances
    gram = weighted @ controls.T
    gram.flat[:: len(gram) + 1] += _RIDGE * variances.sum() + _TINY
    _, slopes, failed = dposv(gram, controls @ sample.shares)
    if failed:
        return sample.shares
    shares = np.maximum(sample.shares - slopes @ weighted, 0)
    return shares / shares.sum()


def _log_mass(samples: list[Sample]) -> float:
    masses = [sample.log_mass for sample in samples]
    return float(np.logaddexp.reduce(masses) - np.log(len(masses)))


class Branching:
    """Questions about one row. ``starts`` returns rows from wherever a mode may lie."""

    def __init__(self, gaps: Gaps, starts: Callable[[], Floats], seed: int) -> None:
        self.gaps = gaps
        self._starts = starts
        self._seed = content_seed(seed, np.r_[gaps.values, gaps.cells])

    def _agreeing(self, most_entropy: float) -> Iterator[tuple[list[Sample], float]]:
        """Yield all the states if they are few, or else ever larger pairs of sets.

        With each comes the multiple of the usual errors that it is allowed. A row
        with one mean field, of more than this entropy, gets none.
        """
        gaps = self.gaps
        if not gaps.is_moderate:
            return
        if 2 ** len(gaps) * gaps.n_units <= _EXACT_TERMS:
            every = gaps.grow(np.zeros(len(gaps)), 2 ** len(gaps), self._seed)
            if np.isfinite(every.log_mass):
                yield [every], 1
            return
        fields, bounds = gaps.mean_fields(self._starts())
        shortfalls = bounds.max() - bounds
        best = fields[bounds.argmax()]
        distances = ((fields - best) ** 2).sum(axis=1)
        guesses = [best, fields[(distances * (shortfalls < _NEGLIGIBLE)).argmax()]]
        doubtful = np.flatnonzero((shortfalls < _WEIGHTY) & (distances > _SAME_FIELD))
        has_rival = distances.max() > _SAME_FIELD
        if not has_rival and entropies(best) > most_entropy:
            return
        mass_error = _MASS_ERROR * np.sqrt(max(len(gaps) / _USUAL_GAPS, 1))
        is_diffuse = has_rival and entropies(best) > _DIFFUSE_ENTROPY
        sizes = islice(_sizes(gaps), 1 if is_diffuse else None)
        for n_growths, size in enumerate(sizes):
            lenience = _LENIENCE**n_growths
            pair = [
                gaps.grow(guess, size, self._seed ^ (size + step), step)
                for guess, step in zip(guesses, [1, -1], strict=True)
            ]
            lead = pair[0].log_mass - pair[1].log_mass
            if not np.isfinite(lead):
                return
            guesses = [sample.states @ sample.shares for sample in pair]
            if abs(lead) > _NEGLIGIBLE:
                guesses = [guesses[int(lead < 0)]] * 2
                continue
            apart = has_rival and np.abs(guesses[0] - guesses[1]).max() > _SAME_MEAN
            if apart or abs(lead) > 2 * mass_error * lenience:
                continue
            for sample in pair:
                if len(doubtful):
                    covered = _covers(sample, fields[doubtful], bounds[doubtful])
                    doubtful = doubtful[~covered]
            if len(doubtful):
                # The next set follows it, and disagrees if it is a lost mode.
                guesses[1] = fields[doubtful[bounds[doubtful].argmax()]]
                away = ((fields[doubtful] - guesses[1]) ** 2).sum(axis=1)
                doubtful = doubtful[away > _SAME_FIELD]
            else:
                yield pair, lenience

    def _precise(self) -> tuple[list[Sample], Floats] | None:
        """Return calibrated sets that agree closely, and the gaps' chances."""
        # Chains are slow wherever they must draw hidden units too.
        most_entropy = np.inf if self.gaps.links.size else _MOST_ENTROPY
        for samples, lenience in self._agreeing(most_entropy):
            means = np.empty((len(samples), len(self.gaps)))
            for k, sample in enumerate(samples):
                conditionals = self.gaps.conditionals(sample.states)
                samples[k] = sample._replace(shares=_calibrated(sample, conditionals))
                means[k] = conditionals @ samples[k].shares
            error = np.sqrt(np.mean((means[0] - means[-1]) ** 2)) / 2
            if error <= _MEAN_ERROR * lenience:
                return samples, means.mean(axis=0)
        return None

    def log_mass(self) -> float | None:
        """Return the log sum of the potentials that agree with the row."""
        found = next(self._agreeing(np.inf), None)
        return None if found is None else _log_mass(found[0])

    def means(self) -> Floats | None:
        """Return each gap's chance of being on."""
        found = self._precise()
        return None if found is None else found[1]

    def hidden_means(self) -> Floats | None:
        """Return each hidden unit's chance of being on."""
        if (found := self._precise()) is None:
            return None
        means = [
            sample.shares @ sigmoids(self.gaps.hidden_log_odds(sample.states.T))
            for sample in found[0]
        ]
        return np.mean(means, axis=0)

    def cavity_log_odds(self) -> tuple[Floats, float] | None:
        """Return each cell's log-odds given the other observed ones, and the log mass.

        An observed cell gets NaN if flipping it leads far from the particles.
        """
        if (found := self._precise()) is None:
            return None
        samples, means = found
        gaps = self.gaps
        log_odds = np.empty(len(gaps.values))
        log_odds[gaps.cells] = logit(means)
        for part in short_slices(len(gaps.observed), 100 * len(samples[0].shares)):
            cells = gaps.observed[part]
            odds = np.empty((len(samples), len(cells)))
            variance = np.zeros(len(cells))
            for k, (_, states, shares, chances) in enumerate(samples):
                ratios = gaps.flip_ratios(states, cells)
                odds[k] = ratios @ shares
                ratios -= odds[k, :, None]
                variance += ratios**2 @ ((1 - chances) * shares**2)
            mean = odds.mean(axis=0)
            variance = np.maximum(variance, (odds[0] - odds[-1]) ** 2) / 4
            # In odds, the variance of a share of n draws is odds (1 + odds)^2 / n.
            of_draws = mean * (1 + mean) ** 2 / _FLIP_DRAWS
            is_precise = variance < np.maximum(of_draws, (_ODDS_ERROR * mean) ** 2)
            changes = 1 - 2 * gaps.values[cells]
            log_odds[cells] = np.where(is_precise, changes * np.log(mean), np.nan)
        return log_odds, _log_mass(samples)


def _starts(model: BinaryModel, seed: int) -> Floats:
    """Return states from wherever a mode may lie, found once for all rows."""
    key = "starts", seed
    if key not in model._memo:
        rng = np.random.default_rng(seed)
        states = BinaryLandscape(model).far_apart_starts(_N_STARTS, rng, None)
        model._memo[key] = np.unique(states, axis=0).astype(np.float64)
    return model._memo[key]


def ask_each(
    question: Callable[[Branching], T | None],
    family: Callable[..., Gaps],
    model: Any,
    rows: np.ndarray,
    seed: int,
    n_jobs: int | None,
) -> list[T | None]:
    """Return the answer for each row with gaps, or None where chains are needed."""

    def ask(row: np.ndarray) -> T | None:
        is_gap = row == MISSING
        if is_gap.sum() > _MOST_GAPS:
            return None
        gaps = family(model, np.where(is_gap, np.nan, row))
        # Whatever overflows fails a check of precision.
        with np.errstate(all="ignore"):
            return question(
                Branching(gaps, lambda: _starts(model._as_binary(), seed), seed)
            )

    if len(rows) == 0:
        return []
    # BLAS rounds differently on more threads, and results must not depend on n_jobs.
    with blas_threads(1):
        return list(progress(thread_map(ask, rows, n_jobs), "Rows", len(rows)))


def cavities(
    family: Callable[..., Gaps],
    model: Any,
    rows: Codes,
    seed: int,
    n_jobs: int | None,
    log_mass: Callable[[Any, Codes, int, int | None], Floats],
) -> Floats:
    """Return each cell's log-odds given the others, or NaN where chains are needed.

    A cell that the row's own particles cannot flip takes the mass of the flipped row.
    """
    result = np.full(rows.shape, np.nan)
    masses = np.full(len(rows), np.nan)
    answers = ask_each(Branching.cavity_log_odds, family, model, rows, seed, n_jobs)
    for r, answer in enumerate(answers):
        if answer is not None:
            result[r], masses[r] = answer
    left = np.argwhere(np.isnan(result) & ~np.isnan(masses)[:, None])
    for part in short_slices(len(left), 100 * rows.shape[1]):
        index, cells = left[part].T
        changes = 1 - 2 * rows[index, cells]
        flipped = rows[index]
        flipped[np.arange(len(cells)), cells] += changes
        gains = log_mass(model, flipped, seed, n_jobs) - masses[index]
        result[index, cells] = changes * gains
    return result
