"""Maximum likelihood by stochastic approximation (Younes 1989; Tieleman 2008).

The gradient is the data's moments less the model's, which persistent Gibbs chains
estimate. With gaps, chains over each row's gaps estimate the data's moments too. The
step falls over the first half of the run, and the second half's iterates are averaged.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from ..._utils.options import or_default
from ..._utils.random import draw_seed, epoch_order
from ..._utils.types import TINY, Codes, Floats, Ints
from ...inference._binary import LANES
from ...models import BinaryModel
from .._landmarks import N_CANDIDATES, drawn_rows, landmarks
from .._learner import Fit
from .._settings import Settings
from ._balance import balance
from ._data import BinaryData
from ._metric import metric_of
from ._optimise import Centred, blank_model
from ._persistent import WORD, Chains, Completions, Network
from ._prior import PSEUDO_USES, WEAK_PRIOR, diluted, rough_pseudo_likelihood
from ._reproduction import Profile, mismatch
from ._scouts import Scouts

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
_FIRST_STEP = 0.25
# The variance that the noise of the steps may leave in a node's field, early and late.
_FIRST_JITTER = 0.03
_LAST_JITTER = 0.004
# A step is shortened if it changes the chains' log potentials with a wider spread.
_TRUSTED_SPREAD = 1.0
# That biases the iterates' mean, so the last steps usually have this share of it.
_LAST_SPREAD = 0.3
# A chain returns to a row of the data after this many steps. Where it cannot cross
# between modes, that keeps the chains spread over them as the data are.
_LIFE = 50
# Scouts go out this often, for the sweeps of so many steps. A few finds are kept.
_SCOUT_PERIOD = 20
_SCOUT_STEPS = 8
_ADOPTED = 2
_SCOUT_SAMPLE = 256
#: The start needs only to be near.
START_TOL = 2e-3
_TOL = 0.05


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


class _Ascent:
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
        self.theta = self.space.pack(start)
        self._positive = settings.positive
        self._ridge = settings.l2 / data.total
        self._rng = np.random.default_rng(settings.seed)
        self._blank = blank_model(edges, data.n_nodes)
        self._network = Network(edges, data.n_nodes, settings.n_jobs)
        self._n_taken = 0
        self._gaps = None
        if data.complete:
            self.rows = data.collapsed()
            self._moments = data.pair_means(self._network.pairs)
        else:
            self._gaps = Completions(data, self.effort.n_chains, self._rng)
            self._network.set(*self.space.unpack(self.theta))
            self._gaps.sweep_all(self._network, self.effort.n_sweeps)
            self.rows = self._gaps.data
        self._chains = Chains(self.draw(self.effort.n_chains), draw_seed(self._rng))
        self._n_sweeps = self._sweeps_needed()
        self._adapt()

    def draw(self, n_rows: int) -> Codes:
        """Return complete rows, in proportion to their weights."""
        return self.rows.rows[epoch_order(self.rows.frequencies, n_rows, self._rng)]

    def _sweeps_needed(self) -> int:
        """Return more sweeps a step where chains flip less than independent draws."""
        before = self._chains.rows
        self._network.set(*self.space.unpack(self.theta))
        self._chains.run(self._network, 1)
        n_flips = (self._chains.rows != before).sum() / len(before)
        n_independent = 2 * self.space.variances[len(self.space.edges) :].sum()
        needed = _MOBILITY * n_independent / max(n_flips, 1 / len(before))
        return int(np.clip(needed, self.effort.n_sweeps, self.effort.most_sweeps))

    def _adapt(self) -> None:
        """Measure the complete rows afresh."""
        # The floor keeps one rare event among the draws from making a long jump.
        floor = 1 / self.effort.n_draws
        self._metric = metric_of(self.rows, self.space, self._ridge, floor, self._rng)
        self._scouts = Scouts(self.draw(_SCOUT_SAMPLE), self._rng)

    def step_size(self, jitter: float) -> float:
        """Return the longest stable step that leaves this variance in a field."""
        variances = self.space.variances[: len(self.space.edges)]
        n_free = (variances / (variances + self._ridge)).sum()
        quiet = jitter * self.effort.n_draws / (1 + n_free / self.rows.n_nodes)
        return min(_FIRST_STEP, self._metric.stable_step, quiet)

    def feasible(self, theta: Floats) -> Floats:
        """Return the parameters that a vector stands for."""
        if not self._positive:
            return theta
        n_edges = len(self.space.edges)
        return np.concatenate([theta[:n_edges].clip(0), theta[n_edges:]])

    def _tend_chains(self, weights: Floats, biases: Floats) -> None:
        """Return the oldest chains to the data, and move a few to any false mode."""
        n_chains = len(self._chains)
        first = self._n_taken * n_chains // _LIFE
        last = (self._n_taken + 1) * n_chains // _LIFE
        if self._n_taken % _LIFE == 0:
            self._homes = self.draw(n_chains)
        oldest = np.arange(first, last) % n_chains
        self._chains.move(oldest, self._homes[oldest])
        if self._n_taken % _SCOUT_PERIOD == 0:
            model = self._blank._with(weights, biases)
            n_sweeps = _SCOUT_STEPS * self._n_sweeps
            found = self._scouts.false_modes(self._network, model, n_sweeps)[:_ADOPTED]
            self._chains.move(self._rng.integers(n_chains, size=len(found)), found)

    def _gradient(self) -> Floats:
        """Advance the chains, and return their estimate of the gradient."""
        parameters = self.feasible(self.theta)
        weights, biases = self.space.unpack(parameters)
        self._network.set(weights, biases)
        self._tend_chains(weights, biases)
        if self._gaps is not None:
            self._moments = self._gaps.moments(self._network, _LEAST_SWEEPS)
        drawn = self._chains.moments(self._network, self._n_sweeps)
        d_weights, d_biases = np.split(self._moments - drawn, [len(weights)])
        gradient = self.space.gradient(d_weights - self._ridge * weights, d_biases)
        if self._positive:
            gradient += (parameters - self.theta) / self._metric.scale
        return gradient

    def run(self, sizes: Floats) -> tuple[Floats, Floats]:
        """Take steps of these sizes, and return the mean iterate and mean gradient."""
        theta_sum = np.zeros_like(self.theta)
        gradient_sum = np.zeros_like(self.theta)
        spreads = []
        for size in sizes:
            gradient = self._gradient()
            step = size * self._metric.direction(gradient)
            spread = self._metric.change(step, self._chains.rows).std()
            spreads.append(spread / size)
            self.theta = self.theta + step / max(spread / _TRUSTED_SPREAD, 1)
            self._n_taken += 1
            theta_sum += self.theta
            gradient_sum += gradient
        self.spread_rate = max(float(np.median(spreads[len(sizes) // 2 :])), TINY)
        if self._gaps is not None:
            self.rows = self._gaps.data
            self._adapt()
        return theta_sum / len(sizes), gradient_sum / len(sizes)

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


def _ascend(
    data: BinaryData, edges: Ints, settings: Settings, start: BinaryModel
) -> tuple[Fit[BinaryModel], BinaryData]:
    """Return the mean of the late iterates, and the rows as last completed."""
    ascent = _Ascent(data, edges, settings, start)
    quarter = math.ceil(ascent.effort.n_steps / 4)
    ascent.run(np.full(quarter, ascent.step_size(_FIRST_JITTER)))
    last_size = min(ascent.step_size(_LAST_JITTER), _LAST_SPREAD / ascent.spread_rate)
    ascent.run(np.geomspace(ascent.step_size(_FIRST_JITTER), last_size, quarter))
    theta, gradient = ascent.run(np.full(2 * quarter, last_size))

    largest = ascent.largest(gradient)
    tol = or_default(settings.tol, _TOL)
    problem = None
    if not largest <= tol:
        problem = (
            f"Monte Carlo maximum likelihood stopped after {4 * quarter} steps with a"
            f" mean gradient of {largest:.2g}, above tol={tol:g}. Raise max_iter or l2."
        )
    model = ascent.space.model(ascent.feasible(theta))
    return Fit(model, 4 * quarter, problem), ascent.rows


def _rough_start(data: BinaryData, edges: Ints, settings: Settings) -> BinaryModel:
    """Return a loose pseudo-likelihood fit, under the same prior but never none."""
    l2 = PSEUDO_USES * max(settings.l2, WEAK_PRIOR)
    loose = replace(settings, l2=l2, max_iter=None, tol=START_TOL)
    return rough_pseudo_likelihood(data, edges, loose).model


def departure(model: BinaryModel, data: BinaryData, settings: Settings) -> str | None:
    """Say how a model's joint distribution differs from complete rows, if it does."""
    starts = landmarks(data, np.random.default_rng(settings.seed))
    return mismatch(model, Profile.of(data, model), settings, starts)


def _with_masses(
    fit: Fit[BinaryModel], data: BinaryData, settings: Settings
) -> Fit[BinaryModel]:
    """Check the masses of the modes, to which the chains are blind, and mend them."""
    if departure(fit.model, data, settings) is None:
        return fit
    starts = drawn_rows(data, N_CANDIDATES, np.random.default_rng(settings.seed))
    model = balance(fit.model, data.means, starts, settings).model
    flaw = None
    if found := departure(model, data, settings):
        flaw = f"does not reproduce the data: {found}. Raise l2 or max_iter."
    return replace(fit, model=model, flaw=flaw)


def monte_carlo_likelihood(
    data: BinaryData, edges: Ints, settings: Settings, start: BinaryModel | None = None
) -> Fit[BinaryModel]:
    """Match the moments of persistent chains to the data's, from a rough fit."""
    data = data.collapsed()
    if len(edges) == 0:
        return Fit(BinaryModel.from_edges([], [], logit(data.means), names=data.names))
    if start is None:
        start = _rough_start(data, edges, settings)
    return _with_masses(*_ascend(data, edges, settings, start), settings)
