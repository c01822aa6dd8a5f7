"""Stochastic steps up the likelihood: the parameters, and the chains that follow them.

The gradient is the data's moments less the model's, which persistent Gibbs chains
estimate. With gaps, chains over each row's gaps estimate the data's moments too.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._utils.options import or_default
from ..._utils.random import draw_seed, epoch_order
from ..._utils.types import TINY, Codes, Floats, Ints
from ...inference._binary import LANES
from ...models import BinaryModel
from .._prior import UNIT_PRIOR
from .._settings import Settings
from ._data import BinaryData
from ._factors import common_factors
from ._metric import metric_of
from ._optimise import Centred
from ._persistent import WORD, Chains, Completions, Network
from ._prior import diluted
from ._scouts import Scouts
from ._smoothing import bias_pull

# A step handles every parameter a few times, so large models take fewer of them.
_PARAMETER_STEPS = 3e7
_LEAST_STEPS = 200
_MOST_STEPS = 800
# Gaps slow the ascent as they slow EM. The run grows with them, up to this factor.
_MOST_SLOWING = 3
# Averaging over d independent draws a case adds 1/d to the estimator's variance.
_DRAWS_A_CASE = 100
# All the sweeps of a fit take at most about this many multiply-adds, in each lane.
_WORK = 6e9
_NOISE_COST = 30
_LEAST_CHAINS = 128
_USUAL_CHAINS = 256
_MOST_CHAINS = 1024
_LEAST_SWEEPS = 2
_MOST_SWEEPS = 64
# The sweeps of a step should flip this share of the cells that a fresh draw would.
_MOBILITY = 0.5
# In multiples of the metric's Newton step. The chains lag behind longer ones.
_LONGEST_STEP = 0.25
# Scouts run for the sweeps of this many steps, and are held against so many rows.
_SCOUT_STEPS = 8
_SCOUT_SAMPLE = 256


@dataclass(frozen=True)
class _Effort:
    """How much sampling a fit gets."""

    n_steps: int
    n_chains: int
    n_sweeps: int
    #: The sweeps a step that time allows, for chains that are slow to move.
    most_sweeps: int

    @property
    def n_draws(self) -> int:
        """The draws behind one gradient."""
        return self.n_chains * self.n_sweeps


def _effort(data: BinaryData, edges: Ints, max_iter: int | None) -> _Effort:
    """Return enough draws to add little to the sampling error, if time allows."""
    n_parameters = len(edges) + data.n_nodes
    usual = np.clip(_PARAMETER_STEPS / n_parameters, _LEAST_STEPS, _MOST_STEPS)
    slowing = min(1 / diluted(data, edges), _MOST_SLOWING)
    sweep_work = (2 * len(edges) + _NOISE_COST * data.n_nodes) / LANES
    affordable = _WORK / (usual * sweep_work)
    wanted = max(2 * _DRAWS_A_CASE * data.total / usual, _USUAL_CHAINS * _LEAST_SWEEPS)
    n_draws = min(wanted, affordable)
    n_chains = np.clip(n_draws / _LEAST_SWEEPS, _LEAST_CHAINS, _MOST_CHAINS)
    return _Effort(
        n_steps=or_default(max_iter, int(usual * slowing)),
        n_chains=WORD * int(n_chains // WORD),
        n_sweeps=int(np.clip(n_draws // n_chains, _LEAST_SWEEPS, _MOST_SWEEPS)),
        most_sweeps=int(np.clip(affordable // n_chains, _LEAST_SWEEPS, _MOST_SWEEPS)),
    )


class Step(NamedTuple):
    """What one step met."""

    #: The gradient, shortened as the step was.
    gradient: Floats
    #: How widely a step of size 1 would have spread the log potentials.
    spread: float


class Ascent:
    """The centred parameters on their way up, and the chains that follow them.

    With ``positive``, a weight is the positive part of its entry in ``theta``. An entry
    below zero is pulled back in proportion, so at rest it measures how hard the
    gradient presses on the bound (Robinson's normal map), and noise causes no bias.
    """

    def __init__(
        self, data: BinaryData, edges: Ints, settings: Settings, start: BinaryModel
    ) -> None:
        self.effort = _effort(data, edges, settings.max_iter)
        self.space = Centred(data, edges)
        self._positive = settings.positive
        self._ridge = settings.l2 / data.total
        self._pull = bias_pull(data, settings)
        self.rng = np.random.default_rng(settings.seed)
        self._blank = self.space.model(np.zeros(len(edges) + data.n_nodes))
        self._network = Network(edges, data.n_nodes, settings.n_jobs)
        self.move_to(self.space.pack(start))
        #: How many times a chain has been moved to a mode that the data lack.
        self.n_recruits = 0
        self._gaps = None
        if data.complete:
            self.rows = data.collapsed()
        else:
            self._gaps = Completions(data, self.effort.n_chains, self.rng)
            self._gaps.sweep_all(self._network, self.effort.n_sweeps)
            self.rows = self._gaps.data
        self._moments = self.rows.pair_means(self._network.pairs)
        self._spared = np.zeros((len(edges), 0))
        self._relief = max(settings.l2 - UNIT_PRIOR, 0) / data.total
        if settings.spare_factors:
            self._spared = np.linalg.qr(common_factors(self.rows, edges))[0]
        self._chains = Chains(self.draw(self.effort.n_chains), draw_seed(self.rng))
        self._n_sweeps = self._sweeps_needed()
        self._adapt()

    def draw(self, n_rows: int) -> Codes:
        """Return complete rows, in proportion to their weights."""
        return self.rows.rows[epoch_order(self.rows.frequencies, n_rows, self.rng)]

    @property
    def target_means(self) -> Floats:
        """The means at the optimum, given the rows as they are now completed."""
        return self.rows.means + self._pull

    def _sweeps_needed(self) -> int:
        """Return more sweeps a step where chains flip less than independent draws."""
        before = self._chains.rows
        self._chains.run(self._network, 1)
        n_flips = (self._chains.rows != before).sum() / len(before)
        n_independent = 2 * self.space.variances[len(self.space.edges) :].sum()
        needed = _MOBILITY * n_independent / max(n_flips, 1 / len(before))
        return int(np.clip(needed, self.effort.n_sweeps, self.effort.most_sweeps))

    def _adapt(self) -> None:
        """Measure the complete rows afresh."""
        # The floor keeps one rare event among the draws from making a long jump.
        floor = 1 / self.effort.n_draws
        self._metric = metric_of(
            self.rows, self.space, self._ridge, floor, self.rng, bounded=self._positive
        )
        self._scouts = Scouts(self.draw(_SCOUT_SAMPLE), self.rng)

    def refresh(self) -> None:
        """Take the rows with gaps as they are now completed."""
        if self._gaps is not None:
            self.rows = self._gaps.data
            self._adapt()

    def end_at(self, theta: Floats) -> None:
        """Take these parameters, and the rows that any corrections are to match.

        A fit to one completion of the gaps would take up that completion's noise.
        """
        self.move_to(theta)
        if self._gaps is not None:
            self.rows = self._gaps.pooled(self._network, _LEAST_SWEEPS)
            self._moments = self.rows.pair_means(self._network.pairs)

    def step_size(self, jitter: float) -> float:
        """Return the longest stable step that leaves this variance in a field."""
        variances = self.space.variances[: len(self.space.edges)]
        n_free = (variances / (variances + self._ridge)).sum()
        quiet = jitter * self.effort.n_draws / (1 + n_free / self.rows.n_nodes)
        return min(_LONGEST_STEP, self._metric.stable_step, quiet)

    def _feasible(self, theta: Floats) -> Floats:
        """Return the parameters that a vector stands for."""
        if not self._positive:
            return theta
        n_edges = len(self.space.edges)
        return np.concatenate([theta[:n_edges].clip(0), theta[n_edges:]])

    def model(self, theta: Floats) -> BinaryModel:
        """Return the model that a vector stands for."""
        return self._blank._with(*self.space.unpack(self._feasible(theta)))

    def _gradient(self) -> Floats:
        """Advance the chains, and return their estimate of the gradient."""
        if self._gaps is None:
            seen = self._moments
        else:
            seen = self._gaps.moments(self._network, _LEAST_SWEEPS)
        drawn = self._chains.moments(self._network, self._n_sweeps)
        return self._towards(seen - drawn)

    def gradient_of(self, draws: Codes, weights: Floats) -> Floats:
        """Return the gradient as weighted states of the model estimate it."""
        drawn = BinaryData(draws, weights, None).pair_means(self._network.pairs)
        return self._towards(self._moments - drawn)

    def direction_of(self, gradient: Floats, states: Codes) -> tuple[Floats, Floats]:
        """Return the step for a gradient, and what it adds to states' log potentials.

        Weights that are held at zero stay there.
        """
        direction = self._metric.direction(gradient)
        direction[self._feasible(self.theta) != self.theta] = 0
        return direction, self._metric.change(direction, states).astype(np.float64)

    def _towards(self, shortfall: Floats) -> Floats:
        """Return the gradient, from the data's moments less the model's."""
        parameters = self._feasible(self.theta)
        n_edges = len(self.space.edges)
        d_weights, d_biases = np.split(shortfall, [n_edges])
        weights = parameters[:n_edges]
        d_weights -= self._ridge * weights
        d_weights += self._spared @ (self._relief * (weights @ self._spared))
        gradient = self.space.gradient(d_weights, d_biases)
        gradient[n_edges:] += self._pull
        if self._positive:
            gradient += (parameters - self.theta) / self._metric.scale
        return gradient

    def move_to(self, theta: Floats) -> None:
        """Take these parameters."""
        self.theta = theta
        self._network.set(*self.space.unpack(self._feasible(theta)))

    def step(self, size: float, trust: float, watched: Codes | None = None) -> Step:
        """Take a step that spreads the chains' log potentials by at most ``trust``.

        ``watched`` are other states to count among them.
        """
        gradient = self._gradient()
        direction = self._metric.direction(gradient)
        states = self._chains.rows
        if watched is not None:
            states = np.vstack([states, watched])
        spread = max(float(self._metric.change(direction, states).std()), TINY)
        taken = min(size, trust / spread)
        self.move_to(self.theta + taken * direction)
        return Step(gradient * (taken / size), spread)

    def restart(self, chains: Ints, states: np.ndarray) -> None:
        """Put the numbered chains at these states."""
        self._chains.move(chains, states)

    def remote_rise(self, step: Floats) -> float:
        """Return the most that a step adds to a remote state, against the data."""
        remote = self._scouts.explore(self._network, _LEAST_SWEEPS)
        usual = self._metric.change(step, self.draw(_SCOUT_SAMPLE)).mean()
        return float(self._metric.change(step, remote).max() - usual)

    def occupy_false_modes(self) -> None:
        """Move chains to any mode that the data lack, so that it is pushed down."""
        n_chains = self.effort.n_chains
        n_sweeps = _SCOUT_STEPS * self._n_sweeps
        model = self.model(self.theta)
        found = self._scouts.recruits(self._network, model, n_sweeps, n_chains)
        self.restart(self.rng.integers(n_chains, size=len(found)), found)
        self.n_recruits += len(found)

    def largest(self, gradient: Floats) -> float:
        """Return the largest entry, in standard deviations of its statistic."""
        edges = self.space.edges
        means = self.rows.means[edges]
        covariances = self.rows.pair_means(edges) - means.prod(axis=1)
        # Two rare columns that occur together have a far more variable product.
        excess = covariances * (1 - 2 * means).prod(axis=1)
        variances = self.space.variances + self._ridge + 1 / self.effort.n_draws
        variances[: len(edges)] += excess.clip(0)
        return float(np.abs(gradient / np.sqrt(variances)).max())
