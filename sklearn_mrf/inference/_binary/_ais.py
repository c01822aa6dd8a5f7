"""Annealed importance sampling of a binary model, which weighs each of its modes.

One independent base lets runs into a mode by its width, not by its mass, and a mode
that no run enters does not show in the standard error. So the states are divided:

- The modes that a search finds are reached from a mixture of bases centred on them.
- All else is reached from one wide base. It alone can cover modes too many to list.

Each run counts only if it ends in its own part, which keeps the sum unbiased.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

from ..._utils.options import or_default
from ..._utils.random import draw_seed
from ..._utils.types import Floats
from ...models import BinaryModel
from .._annealing import Particles, warn_if_unreliable
from .._results import Entropy, LogPartition
from .._settings import Settings
from ._gibbs import LANES, GibbsChains, sweep_cost, temperatures, whole_blocks
from ._modes import Modes, Tracks, crossings, far_apart_starts, follow

_N_CHAINS = 128
_SEARCH_CHAINS = 64
_PILOT_CHAINS = 32
_PILOT_SWEEPS = 100
_MOST_PILOTS = 4
# Each listed mode costs a product with every state, and so many runs of its own.
_MOST_MODES = 64
_RUNS_A_MODE = 3
# Large models list fewer modes, and search with fewer chains: this many cells of each.
_MOST_CELLS = 2**22
# A short pilot can be several nats out, so only modes lighter than this are dropped.
_NEGLIGIBLE_SHARE = 1e-5
# For the same reason, this share of the runs is spread evenly over the modes.
_EVEN_SHARE = 0.2
# The search goes on while a pilot finds this share of the mass in new modes.
_NEW_SHARE = 0.02
# A full list may end in modes that together hold this share, and still be trusted.
_OVERFLOW_SHARE = 0.05
# Wide runs with a larger standard error than this confirm nothing.
_MOST_WIDE_NOISE = 0.25
# A base must reach the states near its mode that the search never saw.
_LEAST_BASE_MEAN = 0.02
_LEAST_SOLE_MEAN = 0.002

_LEAST_SWEEPS = 200
_MOST_SWEEPS = 50_000
# A second run is worth its time only if it is this many times as long.
_WORTHWHILE_GROWTH = 3


class Effort(NamedTuple):
    """How precisely to weigh, and at what cost at most."""

    #: Of the log weights.
    variance: float
    #: Multiply-adds of a block of chains, summed over the blocks.
    work: float


#: With 128 runs, a standard error of 0.02 in log Z, or else about ten seconds.
PRECISE = Effort(0.05, 1.6e10)
#: Shares of modes are limited by the number of runs more than by their weights.
ROUGH = Effort(0.3, 3e9)
# A learner needs each mode's own mass, from the few runs that start in it.
_PER_MODE = Effort(0.05, 2e9)
_PER_MODE_CHAINS = 256
# Of those, the modes that hold no data get this share.
_STRAY_SHARE = 0.25
# The mean log potential of each run's mode is taken over so many states.
_POTENTIAL_LOOKS = 100
_SWEEPS_A_LOOK = 2


@dataclass(frozen=True, eq=False)
class _Path:
    """From a mixture of independent models, with these log-odds and shares, to a model.

    At beta its distribution is ``p(x)^beta sum_k (share_k q_k(x))^(1 - beta)``.
    """

    model: BinaryModel
    log_odds: Floats
    shares: Floats

    @classmethod
    def from_modes(cls, model: BinaryModel, modes: Modes) -> "_Path":
        least = _LEAST_SOLE_MEAN if len(modes) == 1 else _LEAST_BASE_MEAN
        shares = (1 - _EVEN_SHARE) * modes.shares / modes.shares.sum()
        shares += _EVEN_SHARE / len(modes)
        return cls(model, logit(modes.centres.clip(least, 1 - least)), shares)

    def n_runs(self, n_chains: int) -> int:
        return whole_blocks(max(n_chains, _RUNS_A_MODE * len(self.shares)))

    def affordable(self, n_chains: int, n_sweeps: float, effort: Effort) -> int:
        """Return a number of sweeps within the limits."""
        cost = sweep_cost(self.model) + self.log_odds.size
        most = effort.work / (cost * self.n_runs(n_chains) / LANES)
        return int(max(min(n_sweeps, most, _MOST_SWEEPS), _LEAST_SWEEPS))

    def run(
        self, n_chains: int, n_sweeps: int, rng: np.random.Generator, n_jobs: int | None
    ) -> Particles:
        n_components = len(self.shares)
        # Two runs a component give its variance; the rest follow the shares.
        n_spare = self.n_runs(n_chains) - 2 * n_components
        counts = 2 + np.diff(np.round(np.cumsum(self.shares) * n_spare), prepend=0)
        component = np.repeat(np.arange(n_components), counts.astype(int))
        log_odds = self.log_odds.astype(np.float32)
        noise = rng.random((len(component), self.model.n_nodes), dtype=np.float32)
        starts = noise < expit(log_odds)[component]
        chains = GibbsChains.at(self.model, starts, draw_seed(rng), n_jobs)
        log_normalisers = np.logaddexp(0, log_odds, dtype=np.float64).sum(axis=1)
        constants = np.log(self.shares) - log_normalisers
        log_weights = chains.anneal(
            log_odds, constants, temperatures(self.model, n_sweeps)
        )
        # At beta = 1 each component adds p(x) once.
        log_weights += np.log(self.shares / counts / n_components)[component]
        return Particles(chains.states, log_weights, component)


def _log_variances(particles: Particles) -> Floats:
    """Return the variance of the log weights within each stratum."""
    strata = np.unique(particles.strata)
    return np.array(
        [particles.log_weights[particles.strata == k].var(ddof=1) for k in strata]
    )


def _log_variance(particles: Particles) -> float:
    """Return their mean, over where the weight lies."""
    shares = np.bincount(particles.strata, particles.weights)
    return float(shares @ _log_variances(particles))


class _Size(NamedTuple):
    """How many runs along a path, and how long."""

    n_chains: int
    n_sweeps: int


_PILOT = _Size(_PILOT_CHAINS, _PILOT_SWEEPS)


class _Pass(NamedTuple):
    """Runs along both paths."""

    listed: Particles
    wide: Particles
    #: Those of both, with weight only where they ended in their own part.
    joined: Particles
    tracks: Tracks
    sizes: tuple[_Size, _Size]

    @property
    def unlisted_share(self) -> float:
        """The share of the mass that lies outside the listed modes."""
        return self.joined.weights[len(self.listed.states) :].sum()


class _Weighing:
    """The search for one model's modes, and the runs that weigh them."""

    def __init__(self, model: BinaryModel, settings: Settings) -> None:
        self.model = model
        self.n_jobs = settings.n_jobs
        self.rng = np.random.default_rng(draw_seed(settings.random_state))
        self.most_modes = int(np.clip(_MOST_CELLS // model.n_nodes, 2, _MOST_MODES))
        self.wide = _Path(model, np.zeros((1, model.n_nodes)), np.ones(1))

    def follow(self, starts: np.ndarray) -> Tracks:
        return follow(self.model, starts, self.rng, self.n_jobs)

    def run(self, modes: Modes, listed_size: _Size, wide_size: _Size) -> _Pass:
        """Run the path from the modes, and the wide one."""
        path = _Path.from_modes(self.model, modes)
        listed = path.run(*listed_size, self.rng, self.n_jobs)
        wide = self.wide.run(*wide_size, self.rng, self.n_jobs)
        tracks = self.follow(np.vstack([listed.states, wide.states]))
        ours, theirs = np.split(modes.hold(tracks), [len(listed.states)])
        if not ours.any():
            # The list was of no use, so the wide runs stand for all the states.
            theirs[:] = False
        joined = listed.only(ours).beside(wide.only(~theirs))
        return _Pass(listed, wide, joined, tracks, (listed_size, wide_size))

    def relist(self, last: _Pass) -> Modes:
        """Return the modes in which some runs ended, without those of no mass."""
        log_weights = last.joined.log_weights.copy()
        # A run that left its mode for an unlisted one still shows the latter's mass.
        log_weights[: len(last.listed.states)] = last.listed.log_weights
        modes = Modes.of(last.tracks, softmax(log_weights))
        # Noisy weights typically fall short of their mean by half of their variance.
        least = _NEGLIGIBLE_SHARE * np.exp(-_log_variance(last.listed) / 2)
        return modes.first(min((modes.shares > least).sum(), self.most_modes))

    def search(self) -> tuple[Modes, _Pass]:
        """Return the modes that have mass, and the last pilot runs."""
        n_starts = min(_SEARCH_CHAINS, 2 * self.most_modes)
        starts = far_apart_starts(self.model, n_starts, self.rng, self.n_jobs)
        modes = Modes.of(self.follow(starts))
        for _ in range(_MOST_PILOTS):
            pilot = self.run(modes, _PILOT, _PILOT)
            found = self.relist(pilot)
            crosses = self._new_crosses(found)
            growing = pilot.unlisted_share > _NEW_SHARE and len(found) < self.most_modes
            if crosses is None and not growing:
                break
            modes = found if crosses is None else found.beside(crosses)
        return found, pilot

    def _new_crosses(self, modes: Modes) -> Modes | None:
        starts = crossings(self.model, modes, self.most_modes // 2)
        if len(starts) == 0:
            return None
        tracks = self.follow(starts)
        new = ~modes.hold(tracks)
        if new.sum() == 0:
            return None
        return Modes(tracks.means[new], tracks.noise[new], np.zeros(new.sum()))

    def plan(
        self, modes: Modes, last: _Pass, n_chains: int, effort: Effort
    ) -> tuple[_Size, _Size]:
        """Return the sizes that both paths need, by their shares and their noise.

        The variance of the log weights falls as one over the number of sweeps.
        """
        share = last.unlisted_share
        listed_need, wide_need = (
            _log_variance(runs) * size.n_sweeps / effort.variance
            for runs, size in zip([last.listed, last.wide], last.sizes, strict=True)
        )
        path = _Path.from_modes(self.model, modes)
        n_sweeps = path.affordable(n_chains, listed_need * (1 - share), effort)
        n_wide = n_chains if share > _NEW_SHARE else _PILOT_CHAINS
        # The wide runs also look for what the search missed, so they are never short.
        wanted = max(wide_need * share, n_sweeps)
        wide_sweeps = self.wide.affordable(max(n_wide, n_chains), wanted, effort)
        return _Size(n_chains, n_sweeps), _Size(n_wide, wide_sweeps)

    def is_resolved(self, modes: Modes, last: _Pass) -> bool:
        """Return False if the list overflowed with modes that the wide runs miss."""
        if len(modes) < self.most_modes:
            return True
        # The modes that did not fit weigh about as much as the lighter half that did.
        lighter_half = modes.shares[len(modes) // 2 :].sum()
        if lighter_half <= max(_OVERFLOW_SHARE, 2 * last.unlisted_share):
            return True
        # Wide runs that find the listed mass would have found such modes as well.
        noise = float(last.wide.stderr_of_sum(last.wide.weights))
        shortfall = last.joined.log_z - last.wide.log_z
        return bool(shortfall <= _OVERFLOW_SHARE + 2 * min(noise, _MOST_WIDE_NOISE))


def weigh(
    model: BinaryModel, settings: Settings, effort: Effort = PRECISE
) -> Particles:
    """Return weighted states that cover all the modes, without a warning."""
    n_chains = or_default(settings.n_chains, _N_CHAINS)
    weighing = _Weighing(model, settings)
    modes, pilot = weighing.search()
    sizes = weighing.plan(modes, pilot, n_chains, effort)
    if settings.n_sweeps is not None:
        sizes = (
            sizes[0]._replace(n_sweeps=settings.n_sweeps),
            sizes[1]._replace(n_sweeps=settings.n_sweeps),
        )
    last = weighing.run(modes, *sizes)
    # A short pilot can miss a phase transition, or a mode, that the full run meets.
    if settings.n_sweeps is None:
        relisted = weighing.relist(last)
        larger = weighing.plan(relisted, last, n_chains, effort)
        growth = np.prod(larger, axis=1) / np.prod(sizes, axis=1)
        if growth.max() > _WORTHWHILE_GROWTH:
            modes = relisted
            last = weighing.run(modes, *larger)
    return replace(last.joined, resolved=weighing.is_resolved(modes, last))


def weigh_near(
    model: BinaryModel, starts: np.ndarray, seed: int, n_jobs: int | None
) -> Particles:
    """Return the same, with runs in the modes of these states, however light."""
    weighing = _Weighing(model, Settings(random_state=seed, n_jobs=n_jobs))
    n_strays = int(_STRAY_SHARE * weighing.most_modes) + 1
    modes = Modes.of(weighing.follow(starts)).first(weighing.most_modes - n_strays)
    found, _ = weighing.search()
    stray = ~modes.hold(Tracks(found.centres, found.reaches))
    if stray.any():
        shares = found.shares[stray] * _STRAY_SHARE / found.shares[stray].sum()
        strays = Modes(found.centres[stray], found.reaches[stray], shares)
        modes = modes.beside(strays.first(n_strays))
    pilot = weighing.run(modes, _Size(_N_CHAINS, _PILOT_SWEEPS), _PILOT)
    # The modes matter as they will weigh, by the runs that each was given.
    variance = float(np.bincount(pilot.listed.strata) @ _log_variances(pilot.listed))
    wanted = _PILOT_SWEEPS * variance / len(pilot.listed.strata) / _PER_MODE.variance
    n_sweeps = _Path.from_modes(model, modes).affordable(
        _PER_MODE_CHAINS, wanted, _PER_MODE
    )
    n_wide = _PER_MODE_CHAINS if pilot.unlisted_share > _NEW_SHARE else _PILOT_CHAINS
    sizes = _Size(_PER_MODE_CHAINS, n_sweeps), _Size(n_wide, n_sweeps)
    return weighing.run(modes, *sizes).joined


def ais_entropy(model: BinaryModel, settings: Settings) -> Entropy:
    """Return log Z less the mean log potential, and warn if it is unreliable."""
    rng = np.random.default_rng(draw_seed(settings.random_state))
    particles = weigh(model, replace(settings, random_state=rng))
    chains = GibbsChains.at(model, particles.states, draw_seed(rng), settings.n_jobs)
    potentials = np.zeros(len(particles.states))
    for _ in range(_POTENTIAL_LOOKS):
        chains.run(_SWEEPS_A_LOOK)
        potentials += model.log_potential(chains.states) / _POTENTIAL_LOOKS
    mean = particles.weights @ potentials
    log_z = particles.log_partition()
    warn_if_unreliable(log_z)
    # By the delta method: a run moves log Z by its weight, and the mean as well.
    stderr = particles.stderr_of_sum(particles.weights * (1 - (potentials - mean)))
    return Entropy(
        float(log_z.value - mean), "estimate", float(stderr), log_z.converged
    )


def ais_log_partition(model: BinaryModel, settings: Settings) -> LogPartition:
    """Return the estimate, and warn if it is unreliable."""
    result = weigh(model, settings).log_partition()
    warn_if_unreliable(result)
    return result
