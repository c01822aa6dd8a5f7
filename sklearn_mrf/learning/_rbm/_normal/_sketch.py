"""A machine of a few units with correlated noise, whose likelihood is exact.

Given the units h, a row is normal with mean ``centre + M'(h - chances)`` and covariance
``S = D + F F'``. Integrating the row out leaves the units with the couplings
``J = M S^-1 M'``, and their states are few enough to list. Without factors F it is a
restricted Boltzmann machine. With them, it is the sketch of one: see ``_ladders.py``.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from ...._kernels.logistic import softplus_sums
from ...._utils.types import Bools, Floats, Ints
from ..._lbfgs import Minimum, lbfgs

# A variance starts at least this share above its floor, so that it can move.
_LEAST_EXCESS = 0.01
# No standardised variance is near exp(20), but a line search may try one.
_MOST_LOG_VARIANCE = 20.0
# Smaller chances would be subnormal, which is slow.
_NEGLIGIBLE_NATS = 200.0


@cache
def all_states(n_units: int) -> Floats:
    """Return every state of so many units, as rows."""
    return (np.arange(2**n_units)[:, None] >> np.arange(n_units) & 1).astype(float)


class StateTable(NamedTuple):
    """The chances of the states of centred units g, under ``b . g + g' J g / 2``.

    The states of each half of the units index one side of the table, so that the work
    is a few operations a state.
    """

    low: Floats
    high: Floats
    chances: Floats
    log_z: float

    @classmethod
    def of(cls, biases: Floats, couplings: Floats, centres: Floats) -> Self:
        """List the states of units that are centred on these values."""

        def side(units: slice) -> tuple[Floats, Floats]:
            states = all_states(len(biases[units])) - centres[units]
            fields = states @ couplings[units, units] / 2 + biases[units]
            return states, (fields * states).sum(axis=1)

        half = len(biases) // 2
        low, of_low = side(slice(half))
        high, of_high = side(slice(half, None))
        table = low @ couplings[:half, half:] @ high.T + of_low[:, None] + of_high
        peak = table.max()
        table = np.exp((table - peak).clip(-_NEGLIGIBLE_NATS))
        total = table.sum()
        return cls(low, high, table / total, peak + np.log(total))

    def states(self, cells: Ints) -> Floats:
        """Return the states at these positions of the flattened table."""
        low, high = np.divmod(cells, len(self.high))
        return np.hstack([self.low[low], self.high[high]])

    def moments(self) -> tuple[Floats, Floats]:
        """Return E[g] and E[g g']."""
        low, high, chances, _ = self
        half = low.shape[1]
        of_low = chances.sum(axis=1)
        of_high = chances.sum(axis=0)
        means = np.concatenate([of_low @ low, of_high @ high])
        pairs = np.empty((len(means), len(means)))
        pairs[:half, :half] = low.T * of_low @ low
        pairs[half:, half:] = high.T * of_high @ high
        pairs[:half, half:] = low.T @ chances @ high
        pairs[half:, :half] = pairs[:half, half:].T
        return means, pairs


@dataclass(frozen=True, eq=False)
class Noise:
    """The covariance ``diag(variances) + loadings loadings'``."""

    variances: Floats
    #: Of shape (n_columns, n_factors).
    loadings: Floats

    @cached_property
    def _woodbury(self) -> tuple[Floats, float]:
        """G, for which the inverse is ``D^-1 - G G'``, and the log determinant."""
        scaled = self.loadings / self.variances[:, None]
        values, vectors = np.linalg.eigh(self.loadings.T @ scaled)
        values = 1 + values.clip(0)
        log_det = np.log(self.variances).sum() + np.log(values).sum()
        return scaled @ (vectors / np.sqrt(values)), log_det

    @property
    def log_det(self) -> float:
        """The log determinant."""
        return self._woodbury[1]

    @property
    def precisions(self) -> Floats:
        """The inverse's diagonal."""
        return 1 / self.variances - (self._woodbury[0] ** 2).sum(axis=1)

    def solve(self, rows: Floats) -> Floats:
        """Return rows times the inverse."""
        low_rank = self._woodbury[0]
        return rows / self.variances - rows @ low_rank @ low_rank.T

    @cached_property
    def axes(self) -> tuple[Floats, Floats]:
        """The factors' directions as rows, and variances, with D scaled to 1."""
        scaled = self.loadings.T / np.sqrt(self.variances)
        _, roots, directions = np.linalg.svd(scaled, full_matrices=False)
        return directions, 1 + roots**2

    def root(self, power: float) -> Floats:
        """Return a power of the covariance with D scaled to 1."""
        directions, values = self.axes
        stretches = directions.T * (values**power - 1)
        return np.eye(len(self.variances)) + stretches @ directions


@dataclass(frozen=True, eq=False)
class Sketch:
    """The parameters, in standardised columns."""

    centre: Floats
    #: M, of shape (n_units, n_columns).
    shifts: Floats
    #: Those of the units once the row is integrated out, with J's diagonal in them.
    biases: Floats
    #: The fixed values about which the units are centred.
    chances: Floats
    noise: Noise

    @cached_property
    def weights(self) -> Floats:
        """``M S^-1``, by which a row moves the units' fields."""
        return self.noise.solve(self.shifts)

    @cached_property
    def couplings(self) -> Floats:
        """J."""
        return self.weights @ self.shifts.T

    @cached_property
    def central_fields(self) -> Floats:
        """The units' log-odds, given a row at the centre."""
        # With g = h - chance, g^2 is (1 - 2 chance) g and a constant.
        return self.biases - self.couplings.diagonal() * (0.5 - self.chances)

    @property
    def table(self) -> StateTable:
        """The distribution of the units."""
        return StateTable.of(self.central_fields, self.couplings, self.chances)

    @cached_property
    def log_z(self) -> float:
        """The log normaliser of the units."""
        return self.table.log_z

    def fields(self, rows: Floats) -> Floats:
        """Return the units' log-odds, given complete rows."""
        return rows @ self.weights.T + (
            self.central_fields - self.weights @ self.centre
        )

    def log_densities(self, rows: Floats) -> Floats:
        """Return those of complete rows, but for a constant a column."""
        fields = self.fields(rows)
        centred = rows - self.centre
        squares = (self.noise.solve(centred) * centred).sum(axis=1)
        of_units = -fields @ self.chances + softplus_sums(fields)
        return of_units - (squares + self.noise.log_det) / 2 - self.log_z


@dataclass(frozen=True, eq=False)
class Sample:
    """Complete standardised rows, with shares that sum to 1."""

    rows: Floats
    shares: Floats

    @cached_property
    def mean(self) -> Floats:
        """The mean row."""
        return self.shares @ self.rows

    @cached_property
    def covariance(self) -> Floats:
        """The covariance of the rows."""
        centred = self.rows - self.mean
        return centred.T * self.shares @ centred


class Rules(NamedTuple):
    """What holds while a sketch is fitted."""

    floors: Floats
    #: The prior's precision for the shifts, over the sample size.
    ridge: float
    #: A row for each hidden unit. A constraint rules factors out.
    mask: Bools
    positive: bool
    #: The mean square that each column's noise must allow for, besides the rows' own.
    allowance: Floats | float = 0.0

    @property
    def constrained(self) -> bool:
        """Whether some weights are not allowed."""
        return self.positive or not self.mask.all()


def _gradient(
    sketch: Sketch, sample: Sample, allowance: Floats | float = 0.0
) -> tuple[float, list[Floats]]:
    """Return the mean log density, and its slopes in the order of `refit`'s parts."""
    noise = sketch.noise
    shifts = sketch.shifts
    table = sketch.table
    means, pairs = table.moments()
    fields = sketch.fields(sample.rows)
    weighted = (expit(fields) - sketch.chances) * sample.shares[:, None]
    of_units = sample.shares @ (-fields @ sketch.chances + softplus_sums(fields))
    seen = weighted.sum(axis=0)
    offset = sample.mean - sketch.centre
    products = weighted.T @ sample.rows - np.outer(seen, sketch.centre)
    scatter = sample.covariance + np.outer(offset, offset)
    scatter[np.diag_indices_from(scatter)] += allowance
    misfit = (np.trace(noise.solve(scatter)) + noise.log_det) / 2
    value = of_units - table.log_z - misfit

    of_biases = seen - means
    pairs = pairs + np.diag((1 - 2 * sketch.chances) * of_biases)
    of_shifts = noise.solve(products - pairs @ shifts)
    of_centre = noise.solve(offset - seen @ shifts)
    # The slope in S is (P T P - P) / 2, with P its inverse and T this scatter.
    cross = shifts.T @ (products - pairs @ shifts / 2)
    outer = noise.solve(noise.solve(scatter - cross - cross.T).T)
    of_variances = (outer.diagonal() - noise.precisions) / 2
    of_loadings = noise.loadings.T @ outer - noise.solve(noise.loadings.T)
    vectors = np.vstack([of_shifts, of_loadings, of_centre])
    return value, [vectors, of_biases, of_variances]


def refit(
    start: Sketch, sample: Sample, rules: Rules, n_iter: int, tol: float
) -> tuple[Sketch, Minimum]:
    """Maximise the likelihood by L-BFGS, in the metric of the start's noise."""
    n_units, n_columns = start.shifts.shape
    deviations = np.sqrt(start.noise.variances)
    colouring = start.noise.root(0.5) * deviations
    vectors = np.vstack([start.shifts, start.noise.loadings.T, start.centre])
    vectors = vectors / deviations @ start.noise.root(-0.5)
    allowed = np.ones(vectors.shape, dtype=bool)
    allowed[:n_units] = rules.mask[:n_units]
    excess = np.maximum(
        start.noise.variances - rules.floors, _LEAST_EXCESS * rules.floors
    )
    # A bias moves its unit's mean by the unit's variance.
    spreads = np.sqrt(start.chances * (1 - start.chances))
    x = np.concatenate([vectors[allowed], start.biases * spreads, np.log(excess)])

    def unpack(x: Floats) -> Sketch:
        cells, biases, logs = np.split(x, [-n_units - n_columns, -n_columns])
        vectors = np.zeros(allowed.shape)
        vectors[allowed] = cells
        vectors = vectors @ colouring
        variances = rules.floors + np.exp(logs.clip(max=_MOST_LOG_VARIANCE))
        return replace(
            start,
            centre=vectors[-1],
            shifts=vectors[:n_units],
            biases=biases / spreads,
            noise=Noise(variances, vectors[n_units:-1].T),
        )

    def objective(x: Floats) -> tuple[float, Floats]:
        sketch = unpack(x)
        value, parts = _gradient(sketch, sample, rules.allowance)
        of_vectors, of_biases, of_variances = parts
        value -= rules.ridge * (sketch.shifts**2).sum() / 2
        of_vectors[:n_units] -= rules.ridge * sketch.shifts
        slopes = [
            (of_vectors @ colouring.T)[allowed],
            of_biases / spreads,
            of_variances * (sketch.noise.variances - rules.floors),
        ]
        return -value, -np.concatenate(slopes)

    bounded = np.arange(len(x)) < rules.positive * allowed[:n_units].sum()
    best = lbfgs(objective, x, bounded, n_iter, tol, "Raise n_iter or l2.")
    return unpack(best.x), best
