"""Maximum likelihood by stochastic approximation (Younes 1989; Tieleman 2008).

From a rough fit, the step falls over the first half of the run, and the second half's
iterates are averaged. Chains that stay in their modes are blind to the modes' masses.
So a fit that misses its data goes on, from states that annealing has weighed: first
by a few damped steps, which settle rare modes, and then by as many as it can afford.
Last, the biases alone give the data's clusters their shares.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from ... import inference
from ..._utils.messages import collect_warnings
from ..._utils.options import or_default
from ..._utils.progress import progress, stage
from ..._utils.types import Floats, Ints
from ...models import BinaryModel
from .._landmarks import landmarks
from .._learner import Fit
from .._prior import PSEUDO_USES, WEAK_PRIOR
from .._settings import Settings
from ._ascent import Ascent
from ._common_modes import settle_common_modes
from ._data import BinaryData
from ._factors import common_factors
from ._prior import loose_tolerance
from ._pseudo_likelihood import maximum_pseudo_likelihood
from ._rare_modes import settle_rare_modes
from ._reproduction import (
    CLOSE,
    FAR,
    MISLEADING,
    STAND_IN,
    Profile,
    Tolerance,
    mismatch,
)
from ._smoothing import target_means

_TOL = 0.05
# The variance that the noise of the steps may leave in a node's field, early and late.
_FIRST_JITTER = 0.03
_LAST_JITTER = 0.004
# A step is shortened if it spreads the chains' log potentials by more than this.
_TRUST = 1.0
# That biases the iterates' mean, so the last steps usually reach only this far.
_LAST_SPREAD = 0.3
# A chain returns to a row of the data after this many steps. Where it cannot cross
# between modes, that keeps the chains spread over them as the data are.
_LIFE = 50
_SCOUT_PERIOD = 20
# A fit may miss the means by the sampling error of at least this many cases.
_LEAST_CASES = 1000
# The modes are weighed within these numbers of times, as this budget of edges allows,
# with so many steps after each. A model past the budget is mended only if far off.
_LEAST_WEIGHINGS = 6
_MOST_WEIGHINGS = 16
_WEIGHED_EDGES = 200_000
_WEIGHED_STEPS = 8
# The chains cannot tell when those steps overshoot, so together they make only this
# share of a Newton step, and spread the log potentials by at most so much.
_WEIGHED_GAIN = 0.5
_WEIGHED_TRUST = 2.0
# Weighed states are drawn exactly from a tree this small, or else settle this long.
_QUICK_TREE_BYTES = 2**26
_SETTLING_SWEEPS = 100


class _Stage(NamedTuple):
    """The means over a run of steps, and the typical spread at its end."""

    theta: Floats
    gradient: Floats
    spread: float


def _run(ascent: Ascent, sizes: Floats, part: int) -> _Stage:
    """Take steps of these sizes, renewing a few chains before each."""
    n_chains = ascent.effort.n_chains
    generations = np.array_split(np.arange(n_chains), _LIFE)
    theta_sum = np.zeros_like(ascent.theta)
    gradient_sum = np.zeros_like(ascent.theta)
    spreads = []
    for t, size in enumerate(progress(sizes, f"Steps, part {part} of 3")):
        if t % _LIFE == 0:
            homes = ascent.draw(n_chains)
        oldest = generations[t % _LIFE]
        ascent.restart(oldest, homes[oldest])
        if t % _SCOUT_PERIOD == 0:
            ascent.occupy_false_modes()
        step = ascent.step(size, _TRUST)
        theta_sum += ascent.theta
        gradient_sum += step.gradient
        spreads.append(step.spread)
    ascent.refresh()
    spread = float(np.median(spreads[len(sizes) // 2 :]))
    return _Stage(theta_sum / len(sizes), gradient_sum / len(sizes), spread)


@stage("Maximising the likelihood")
def _climb(ascent: Ascent, tol: float) -> Fit[BinaryModel]:
    """Return the mean of the late iterates."""
    quarter = math.ceil(ascent.effort.n_steps / 4)
    first = _run(ascent, np.full(quarter, ascent.step_size(_FIRST_JITTER)), 1)
    last_size = min(ascent.step_size(_LAST_JITTER), _LAST_SPREAD / first.spread)
    _run(ascent, np.geomspace(ascent.step_size(_FIRST_JITTER), last_size, quarter), 2)
    ascent.n_recruits = 0
    last = _run(ascent, np.full(2 * quarter, last_size), 3)
    n_steps = 4 * quarter
    largest = ascent.largest(last.gradient)
    problem = None
    if not largest <= tol:
        problem = (
            f"Monte Carlo maximum likelihood stopped after {n_steps} steps with a"
            f" mean gradient of {largest:.2g}, above tol={tol:g}. Raise max_iter or l2."
        )
    ascent.end_at(last.theta)
    return Fit(ascent.model(last.theta), n_steps, problem)


def _weighed_states(ascent: Ascent, n_jobs: int | None) -> np.ndarray:
    """Return a state for each chain, from the modes in proportion to their masses."""
    model = ascent.model(ascent.theta)._with_modes(landmarks(ascent.rows, ascent.rng))
    # Rough draws will do, since the fit is checked at the end.
    with collect_warnings():
        return inference.sample(
            model,
            ascent.effort.n_chains,
            dtype=np.uint8,
            max_memory=_QUICK_TREE_BYTES,
            n_sweeps=_SETTLING_SWEEPS,
            random_state=ascent.rng,
            n_jobs=n_jobs,
        )


@stage("Mending the modes' shares")
def _climb_across_modes(ascent: Ascent, n_jobs: int | None) -> None:
    """Go on, with the chains dealt among the modes by their masses every few steps."""
    n_chains = ascent.effort.n_chains
    size = min(_WEIGHED_GAIN / _WEIGHED_STEPS, ascent.step_size(_FIRST_JITTER))
    affordable = _WEIGHED_EDGES // len(ascent.space.edges)
    n_weighings = int(np.clip(affordable, _LEAST_WEIGHINGS, _MOST_WEIGHINGS))
    late = []
    for weighing in progress(range(n_weighings), "Weighings"):
        rows = ascent.draw(n_chains)
        ascent.restart(np.arange(n_chains), _weighed_states(ascent, n_jobs))
        is_late = weighing >= n_weighings // 2
        for _ in range(_WEIGHED_STEPS):
            # The rows are watched too, since every chain may be in one false mode.
            ascent.step(size / (1 + is_late), _WEIGHED_TRUST / _WEIGHED_STEPS, rows)
        if is_late:
            late.append(ascent.theta)
    ascent.move_to(np.mean(late, axis=0))


def _rough_start(data: BinaryData, edges: Ints, settings: Settings) -> BinaryModel:
    """Return a loose pseudo-likelihood fit, under the same prior but never none."""
    l2 = PSEUDO_USES * max(settings.l2, WEAK_PRIOR)
    loose = replace(settings, l2=l2, max_iter=None, tol=loose_tolerance(data, edges))
    return maximum_pseudo_likelihood(data, edges, loose).model


@stage("Checking the fit against the data")
def departure(
    model: BinaryModel,
    data: BinaryData,
    settings: Settings,
    tolerance: Tolerance = CLOSE,
) -> str | None:
    """Say how a model's joint distribution differs from complete rows, if it does."""
    starts = landmarks(data, np.random.default_rng(settings.seed))
    profile = Profile.of(data, model).of_at_least(_LEAST_CASES)
    profile = replace(profile, means=target_means(data, settings))
    if settings.spare_factors and tolerance.weakness is not None:
        factors = common_factors(data, model.edges)
        means = data.means[model.edges]
        covariances = data.pair_means(model.edges) - means.prod(axis=1)
        profile = replace(profile, factors=factors / (covariances @ factors))
    return mismatch(model, profile, settings, starts, tolerance)


def _with_fitted_masses(
    fit: Fit[BinaryModel], ascent: Ascent, settings: Settings
) -> Fit[BinaryModel]:
    """Return the fit, mended by the cheapest means that makes it reproduce its data."""

    def departs(tolerance: Tolerance) -> str | None:
        return departure(ascent.model(ascent.theta), ascent.rows, settings, tolerance)

    n_affordable = _WEIGHED_EDGES / len(ascent.space.edges)
    is_small = n_affordable >= _LEAST_WEIGHINGS
    tolerance = CLOSE if is_small else FAR
    # A mode that needed scouts is too rare for one check to be sure of its mass.
    has_rare_mode = is_small and ascent.n_recruits > 0
    if not (has_rare_mode or departs(tolerance._replace(weakness=STAND_IN.weakness))):
        return fit
    settle_rare_modes(ascent, settings.n_jobs)
    # A check is rougher than those steps, and what follows is slow on many edges.
    if is_small and (has_rare_mode or n_affordable < _MOST_WEIGHINGS):
        tolerance = MISLEADING
    if departs(tolerance):
        _climb_across_modes(ascent, settings.n_jobs)
        if has_rare_mode:
            settle_rare_modes(ascent, settings.n_jobs)
        if found := departs(FAR):
            flaw = f"does not reproduce the data: {found}. Raise l2 or max_iter."
            return replace(fit, model=ascent.model(ascent.theta), flaw=flaw)
    # The ascent's last gradient was of another model, and this one has been checked.
    problem = None if settings.tol is None else fit.problem
    return replace(fit, model=ascent.model(ascent.theta), problem=problem)


def monte_carlo_likelihood(
    data: BinaryData, edges: Ints, settings: Settings, start: BinaryModel | None = None
) -> Fit[BinaryModel]:
    """Match the moments of persistent chains to the data's."""
    data = data.collapsed()
    if len(edges) == 0:
        return Fit(BinaryModel.from_edges([], [], logit(data.means), names=data.names))
    if start is None:
        start = _rough_start(data, edges, settings)
    ascent = Ascent(data, edges, settings, start)
    # A gradient within the sampling error of the data's moments is small enough.
    tol = or_default(settings.tol, max(_TOL, 1 / math.sqrt(data.total)))
    fit = _climb(ascent, tol)
    cut_short = settings.max_iter is not None and fit.problem is not None
    if cut_short:
        return fit
    fit = _with_fitted_masses(fit, ascent, settings)
    if fit.flaw is None:
        settle_common_modes(ascent, settings.n_jobs)
    return replace(fit, model=ascent.model(ascent.theta))
