"""Ladders: hidden units that together act as one normal factor.

With the noise scaled to 1, a factor of variance v adds ``k t^2 / 2`` to log p,
where t is the row's coordinate along it and ``k = 1 - 1 / v``. Units of weight ``k d``
that switch on at every d along t add softplus terms whose sum has the same curvature.
Beyond the last rung that sum is straight, so a ladder makes no mode far from the rows.
"""

from typing import NamedTuple, Self

import numpy as np

from ...._utils.types import Bools, Floats, Ints
from ._machine import NormalMachine
from ._sketch import Noise, Sample, Sketch

# Rungs leave a ripple in the density, which grows with k d^2. It costs 0.013 nats a
# factor at the first value, and 0.0014 at the second.
_COARSE = 9.0
_FINE = 6.0
# Even rungs reach past all the rows, and so many of the factor's deviations from its
# mean. For the sake of new outliers, rungs that double then go about so much further.
_REACH = 2.75
_TAIL = 4.0
# Between rungs that double, a row can lose as many nats as its factor has variance. So
# from this variance, spare units take the even rungs up to so many deviations further.
_STRONG_VARIANCE = 20.0
_MARGINS = np.linspace(3, 0.25, 12)
# A long tail goes much further. Units that are still spare make the tails' rungs grow
# more slowly, and take them up to so many deviations beyond the even ones.
_FAR_TAIL = 40.0

# A column's noise keeps at least this share of what the factors and it have together.
# The share grows by the second number until the ladders fit into the hidden layer.
_LEAST_NOISE_SHARE = 0.001
_SHARE_GROWTH = 1.5
_FACTOR_STEPS = 12
# A ladder takes at least about so many units, which bounds the factors worth finding.
_LEAST_RUNGS = 4


class _Spans(NamedTuple):
    """Where each factor's even rungs begin, how far they go, and its variance."""

    lows: Floats
    lengths: Floats
    variances: Floats

    @classmethod
    def of(cls, noise: Noise, sample: Sample, centre: Floats) -> Self:
        directions, variances = noise.axes
        along = (sample.rows - centre) / np.sqrt(noise.variances) @ directions.T
        reaches = _REACH * np.sqrt(variances)
        lows = np.minimum(along.min(axis=0), -reaches)
        return cls(lows, np.maximum(along.max(axis=0), reaches) - lows, variances)

    def rungs(self, ripple: float) -> Floats:
        """Return the even rungs that each ladder needs."""
        return self.lengths * np.sqrt((1 - 1 / self.variances) / ripple)

    def widened(self, n_units: int) -> Self:
        """Return the spans with the widest margins for which so many rungs suffice."""
        deviations = np.sqrt(self.variances) * (self.variances > _STRONG_VARIANCE)
        for margins in np.outer(_MARGINS, deviations):
            wider = self._replace(
                lows=self.lows - margins, lengths=self.lengths + 2 * margins
            )
            if np.ceil(wider.rungs(_FINE)).sum() <= n_units:
                return wider
        return self

    @property
    def tail_rungs(self) -> Ints:
        """The doubling rungs at either end of each ladder."""
        spacings = _TAIL * np.sqrt((self.variances - 1) / _COARSE)
        return np.log2(1 + spacings / 2).round().astype(int)

    @property
    def far_rungs(self) -> Floats:
        """The rungs at either end that lose only a third of a far row's own cost.

        A row at t costs t^2 / 2v, and between rungs d apart it loses about d^2 / 24.
        """
        return np.log1p(_FAR_TAIL / _REACH) / np.log1p(2 / np.sqrt(self.variances))

    def points(self, factor: int, n_rungs: int, n_tail: int) -> Floats:
        """Return the places along a factor between which its rungs lie."""
        even = self.lows[factor] + np.linspace(0, self.lengths[factor], n_rungs + 1)
        spacings = (even[1] - even[0]) * 2.0 ** np.arange(1, n_tail + 1)
        deviation = np.sqrt(self.variances[factor])
        far = np.geomspace(_REACH, _REACH + _FAR_TAIL, n_tail + 1) * deviation
        tail = np.minimum(spacings, np.diff(far)).cumsum()
        return np.concatenate([even[0] - tail[::-1], even, even[-1] + tail])


def _top_axes(matrix: Floats, near: Floats) -> tuple[Floats, Floats]:
    """Return the leading eigenvalues and vectors, by a step of subspace iteration."""
    basis = np.linalg.qr(matrix @ (matrix @ near))[0]
    values, vectors = np.linalg.eigh(basis.T @ matrix @ basis)
    return values[::-1], basis @ vectors[:, ::-1]


def _factors(
    scatter: Floats, floors: Floats, price: float, guess: Floats, n_most: int
) -> Noise:
    """Return the factors that each gain more than their price, in nats a row."""
    totals = scatter.diagonal()
    variances = np.maximum(guess, floors)
    vectors = np.random.default_rng(0).standard_normal((len(totals), n_most))
    for _ in range(_FACTOR_STEPS):
        deviations = np.sqrt(variances)
        values, vectors = _top_axes(scatter / np.outer(deviations, deviations), vectors)
        values = values.clip(1)
        # Each factor has one free loading fewer than the one before.
        prices = price * (len(totals) - np.arange(len(values)) + 1)
        n_factors = np.cumprod((values - 1 - np.log(values)) / 2 > prices).sum()
        loadings = vectors[:, :n_factors] * np.sqrt(values[:n_factors] - 1)
        loadings *= deviations[:, None]
        variances = np.maximum(totals - (loadings**2).sum(axis=1), floors)
    return Noise(variances, loadings)


def n_loadings(noise: Noise) -> int:
    """Return the free parameters of the factors, and one more for each."""
    n_columns, n_factors = noise.loadings.shape
    return n_factors * (n_columns + 1) - n_factors * (n_factors - 1) // 2


def _best_factors(scatter: Floats, floors: Floats, price: float, n_most: int) -> Noise:
    """Start from too few factors and from too many, since both ends hold on."""

    def loss(noise: Noise) -> float:
        misfit = (np.trace(noise.solve(scatter)) + noise.log_det) / 2
        return misfit + price * n_loadings(noise)

    unexplained = 1 / np.linalg.inv(scatter + np.diag(floors)).diagonal()
    guesses = scatter.diagonal(), unexplained
    return min(
        (_factors(scatter, floors, price, one, n_most) for one in guesses), key=loss
    )


def affordable_noise(
    scatter: Floats, sample: Sample, floors: Floats, price: float, n_units: int
) -> tuple[Noise, Floats]:
    """Return factors whose ladders need at most so many units, and the floors.

    Less noise means finer rungs, so the floors rise until the units suffice.
    """
    totals = scatter.diagonal()
    n_most = int(np.clip(n_units / _LEAST_RUNGS, 1, len(totals)))
    share = _LEAST_NOISE_SHARE
    while n_units > 0 and share < 1:
        raised = np.maximum(floors, share * totals)
        noise = _best_factors(scatter, raised, price, n_most)
        spans = _Spans.of(noise, sample, sample.mean)
        needed = (np.ceil(spans.rungs(_COARSE)) + 2 * spans.tail_rungs).sum()
        if noise.loadings.size == 0:
            break
        if needed <= n_units:
            return noise, raised
        # The rungs fall no faster than the root of the floors.
        growth = max(_SHARE_GROWTH, (needed / n_units) ** 2)
        share *= growth
        # Floors that no column reaches would give the same factors again.
        while (share * totals < noise.variances).all() and share < 1:
            share *= growth
    return Noise(np.maximum(totals, floors), np.empty((len(totals), 0))), floors


def _share_out(wanted: Floats, n_units: int) -> Ints:
    """Return each ladder's rungs: those wanted, or else fewer in proportion."""
    rungs = np.ceil(wanted).astype(int)
    while rungs.sum() > n_units:
        rungs[np.argmax((rungs - 1) / wanted.clip(1) - (rungs == 0))] -= 1
    return rungs


def build_machine(sketch: Sketch, sample: Sample, mask: Bools) -> NormalMachine:
    """Return the machine with the sketch's units, then its ladders, then idle units."""
    noise = sketch.noise
    weights = [sketch.weights]
    biases = [sketch.central_fields]
    pull = -sketch.chances @ sketch.weights
    spans = _Spans.of(noise, sample, sketch.centre)
    room = len(mask) - len(sketch.biases)
    # The last refit may have lengthened the ladders, and then the tails give way.
    tails = spans.tail_rungs
    while tails.any() and (spans.rungs(_COARSE) + 2 * tails).sum() > room:
        tails = (tails - 1).clip(0)
    room -= 2 * tails.sum()
    spans = spans.widened(room)
    rungs = _share_out(spans.rungs(_FINE), room)
    tails += _share_out((spans.far_rungs - tails).clip(0), (room - rungs.sum()) // 2)
    directions = noise.axes[0] / np.sqrt(noise.variances)
    for k in np.flatnonzero(rungs).tolist():
        curvature = 1 - 1 / spans.variances[k]
        points = spans.points(k, rungs[k], tails[k])
        sizes = curvature * np.diff(points)
        weights.append(np.outer(sizes, directions[k]))
        biases.append(-sizes * (points[:-1] + points[1:]) / 2)
        # The rungs' slope is k (t - first point), where the factor's is k t.
        pull += curvature * points[0] * directions[k]
    n_idle = len(mask) - sum(map(len, biases))
    centred = NormalMachine(
        np.pad(np.vstack(weights), [(0, n_idle), (0, 0)]) * mask,
        pull,
        np.pad(np.concatenate(biases), (0, n_idle)),
        noise.variances,
        mask,
    )
    return centred.in_units(sketch.centre, np.ones(len(pull)))
