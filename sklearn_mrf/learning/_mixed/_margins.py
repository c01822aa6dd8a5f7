"""Refitting the levels' own terms, until the model's shares are the data's.

Edges that are fitted to conditionals never see a mode far from the rows, and such a
mode can hold nearly all of the mass. With the edges held, the likelihood is highest
where the shares match. Where the nodes are then still far more strongly correlated than
the rows, the edges also get a common factor below 1, again by maximum likelihood.

All of this concerns the discrete nodes, with the continuous ones integrated out. Their
features being centred, the means of the measurements then match of themselves.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from ..._utils.random import draw_seed
from ..._utils.types import Floats
from ...inference._binary import TooWideError
from ...inference._mixed import (
    Integral,
    expected_statistics,
    is_tractable,
    weighted_chains,
)
from ...models import MixedModel
from .._lbfgs import lbfgs
from .._settings import Settings
from .._tilt import best_tilt
from ._likelihood import CHEAP_MEMORY
from ._space import Space

# The result must not depend on random_state.
_SEED = 0
# The rows' mean coupling is taken from at most so many, and chains start at so many.
_N_ROWS = 2048
_N_CHAINS = 256
# A model may have this much more coupling than the rows: as a share, and in nats.
_EXCESS_COUPLING = 0.25
_NEGLIGIBLE_COUPLING = 0.1
_MAX_ITER = 500
_TOL = 1e-4

_MAX_ROUNDS = 25
# In a round, the chains' states are noted so many times, within so many cells in all.
_SNAPSHOTS = (2, 16)
_MOST_CELLS = 2**22
_SWEEPS_BETWEEN = 4
_BURN_IN = 20
# A share may be off by this many of the chains' standard errors.
_CHANCE = 3.5
# A step is held back by this share of its curvature or more, and cut to these sizes.
_LEAST_DAMPING = 0.2
_MAX_MOVE = 1.5
_MAX_RESCALING = 0.2
_UNMATCHED = (
    "The model's shares of the levels are up to {:.2g} from the data's, since its"
    " chains mix slowly. The edges are unaffected. Raise the penalty."
)


class Matched(NamedTuple):
    """The parameters after the refit, the factor on the edges, and any shortfall."""

    x: Floats
    scale: float = 1.0
    problem: str | None = None


class _Refit:
    """A discrete model whose tables are centred, and what it is held against."""

    def __init__(
        self, space: Space, model: MixedModel, tolerance: float, settings: Settings
    ) -> None:
        data = space.data
        self._model = model
        self._tolerance = tolerance
        self._n_jobs = settings.n_jobs
        self._rng = np.random.default_rng(_SEED)
        self._shares = space.basis.shares[data.n_levels[space.owners] > 0]
        #: The levels whose terms are free.
        self.free = (self._shares > 0) & (self._shares < 1)
        self._spreads = np.sqrt(self._shares * (1 - self._shares))[self.free]
        self._rows = data.drawn(_N_ROWS, self._rng)[:, data.discrete]
        couplings = self._couplings(self._rows)
        self._coupling = float(couplings.mean())
        self._coupling_spread = max(float(couplings.std()), _NEGLIGIBLE_COUPLING)
        self.own = model.own.copy()
        self.scale = 1.0

    def _couplings(self, states: np.ndarray) -> Floats:
        """Return the sum of each state's tables, before any scaling."""
        bare = self._model._replace(own=np.zeros(len(self._shares)), offset=0.0)
        return bare.log_potential(states)

    def _current(self) -> MixedModel:
        tables = self.scale * self._model.tables
        return self._model._replace(own=self.own.copy(), tables=tables)

    def _is_overcoupled(self, coupling: float) -> bool:
        allowed = _EXCESS_COUPLING * abs(self._coupling) + _NEGLIGIBLE_COUPLING
        return coupling > self._coupling + allowed

    def _gaps(self, shares: Floats) -> Floats:
        """Return the excess of each free level's share, in standard deviations."""
        return (shares - self._shares)[self.free] / self._spreads

    def _exact_terms(self) -> tuple[float, Floats, float]:
        """Return the mean negative log-likelihood, the gaps and the mean coupling."""
        found = expected_statistics(self._current())
        shown = self._shares > 0
        potential = self.own[shown] @ self._shares[shown] + self.scale * self._coupling
        coupling = float(found.tables @ self._model.tables)
        return found.log_z - potential, self._gaps(found.own), coupling

    def _maximise(self, rescales: bool) -> str | None:
        """Maximise the likelihood. The last parameter is the fall in the scale."""
        start = self.own[self.free]
        reach = rescales / self._coupling_spread

        def objective(x: Floats) -> tuple[float, Floats]:
            self.own[self.free] = start + x[:-1] / self._spreads
            self.scale = float(1 - reach * x[-1])
            value, gaps, coupling = self._exact_terms()
            return value, np.append(gaps, reach * (self._coupling - coupling))

        x = np.zeros(len(start) + 1)
        is_fall = np.arange(len(x)) == len(start)
        best = lbfgs(objective, x, is_fall, _MAX_ITER, _TOL, "Raise the penalty.")
        objective(best.x)
        return best.problem

    def exactly(self) -> str | None:
        """Refit on the junction tree, if there is need."""
        problem = None
        _, gaps, coupling = self._exact_terms()
        if np.abs(gaps).max() > self._tolerance:
            problem = self._maximise(rescales=False)
            coupling = self._exact_terms()[2]
        if self._is_overcoupled(coupling):
            problem = self._maximise(rescales=True)
        return problem

    def _survey(self) -> tuple[np.ndarray, Floats, Floats, Floats]:
        """Return draws and their log weights, and the shares and their errors."""
        starts = self._rows[self._rng.choice(len(self._rows), _N_CHAINS)]
        chains, log_weights = weighted_chains(
            self._current(), starts, draw_seed(self._rng), self._n_jobs
        )
        n_chains = len(log_weights)
        n_snapshots = np.clip(_MOST_CELLS // (n_chains * len(self.own)), *_SNAPSHOTS)
        chains.run(_BURN_IN)
        means = np.zeros((n_chains, len(self.own)))
        draws = []
        for _ in range(n_snapshots):
            means += chains.node_means(_SWEEPS_BETWEEN)[:n_chains] / n_snapshots
            draws.append(chains.states[:n_chains])
        weights = softmax(log_weights)
        shares = weights @ means
        errors = np.sqrt(weights**2 @ (means - shares) ** 2)
        tiled = np.tile(log_weights, n_snapshots)
        return np.vstack(draws), tiled - logsumexp(tiled), shares, errors

    def _step(
        self, draws: np.ndarray, log_weights: Floats, gaps: Floats, couplings: Floats
    ) -> None:
        """Move to where the reweighted draws match the rows.

        ``couplings`` are the draws', or the rows' own if the scale is to stay.
        """
        marks = np.zeros((len(draws), len(self.own)), dtype=np.float32)
        np.put_along_axis(marks, draws + self._model.own_starts[:-1], 1, axis=1)
        excess = np.empty((len(draws), len(gaps) + 1), dtype=np.float32)
        excess[:, :-1] = marks[:, self.free] / self._spreads
        # The chains' running shares are more precise than those of the draws alone.
        excess[:, :-1] += gaps - np.exp(log_weights) @ excess[:, :-1]
        excess[:, -1] = (couplings - self._coupling) / self._coupling_spread
        damping = max(_LEAST_DAMPING, len(gaps) / len(draws))
        tilt, _ = best_tilt(excess, log_weights, damping)
        rescaling = tilt[-1] / self._coupling_spread
        cut = max(abs(rescaling) / (_MAX_RESCALING * self.scale), 1)
        moves = tilt[:-1] / self._spreads / cut
        self.own[self.free] += moves.clip(-_MAX_MOVE, _MAX_MOVE)
        self.scale = min(self.scale + rescaling / cut, 1.0)

    def by_sampling(self) -> str | None:
        """Refit by rounds of weighted chains, if there is need."""
        for _ in range(_MAX_ROUNDS):
            draws, log_weights, shares, errors = self._survey()
            gaps = self._gaps(shares)
            noise = errors[self.free] / self._spreads
            couplings = self._couplings(draws)
            is_overcoupled = self._is_overcoupled(
                float(np.exp(log_weights) @ couplings)
            )
            is_near = (np.abs(gaps) <= self._tolerance + _CHANCE * noise).all()
            if is_near and not is_overcoupled:
                return None
            if not is_overcoupled and self.scale == 1:
                couplings[:] = self._coupling
            self._step(draws, log_weights, gaps, couplings)
        return _UNMATCHED.format(np.abs(shares - self._shares).max())


def with_shares(
    space: Space, x: Floats, tolerance: float, settings: Settings
) -> Matched:
    """Return parameters that reproduce the rows' shares of the levels.

    They stay as they are if no share is off by ``tolerance`` standard deviations.
    """
    at = space.potentials(x)
    is_discrete = space.data.n_levels > 0
    if not len(space.levels) or not is_discrete[space.edges].any():
        return Matched(x)
    model = space.standard_model(at)
    if not is_discrete.all():
        try:
            model = Integral(model, settings.max_memory).rest
        except TooWideError:
            # Nor will anything else be able to sample it.
            return Matched(x)
    refit = _Refit(space, model, tolerance, settings)
    is_cheap = is_tractable(model, min(CHEAP_MEMORY, settings.max_memory))
    problem = refit.exactly() if is_cheap else refit.by_sampling()
    # Scaling the discrete features by the root scales all that the integral added.
    added = model.own[refit.free] - x[space.level_part]
    n_discrete_ends = is_discrete[space.edges].sum(axis=1)
    factors = np.repeat(
        refit.scale ** (n_discrete_ends / 2), np.diff(space.weight_bounds)
    )
    own = refit.own[refit.free] - refit.scale * added
    x = np.concatenate([factors * x[space.weight_part], own, x[space.precision_part]])
    return Matched(x, refit.scale, problem)
