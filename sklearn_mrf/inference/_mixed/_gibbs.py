"""Gibbs chains of a model of discrete nodes, in blocks of one chain a SIMD lane."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from ..._kernels import gibbs
from ..._utils.parallel import short_slices, thread_map
from ..._utils.types import Bools, Floats, Ints
from ...models import MixedModel
from .._chains import BLOCK, whole_blocks
from ._allowed import allowed_state
from ._groups import n_pair_cells
from ._links import Links
from ._schedules import Schedule

# One sweep of a burn-in in this many raises the couplings from zero.
_COOLING_PERIOD = 10
# Chains look for allowed states for so many sweeps, and then if need be for more.
_MENDING_SWEEPS = 10
_SEARCH_SWEEPS = (100, 1000)
# If this share of the chains find one by themselves, the others may copy them.
_ENOUGH_FOUND = 0.25
# Sums in single precision err by more the hotter a chain is, so they are renewed here.
_RENEWAL_BETAS = np.logspace(-30, -2, 15)


def draw_levels(
    model: MixedModel, chances: Floats, rng: np.random.Generator, which: Ints
) -> np.ndarray:
    """Return a state of independent nodes from each of the rows ``which``."""
    firsts = model.own_starts[:-1]
    states = np.empty((len(which), model.n_nodes), np.int32)
    for row in np.unique(which):
        # Each node's chances sum to 1, so node i owns the stretch from i to i + 1.
        ends = np.cumsum(chances[row])
        lows = np.append(0, ends)[model.own_starts]
        noise = rng.random(((which == row).sum(), model.n_nodes))
        points = np.minimum(
            lows[:-1] + noise * np.diff(lows), np.nextafter(lows[1:], 0)
        )
        states[which == row] = np.searchsorted(ends, points, side="right") - firsts
    return states


def even_chances(model: MixedModel) -> Floats:
    """Return the chances under which each node's allowed levels are equally likely."""
    allowed = np.isfinite(model.own).astype(np.float64)
    return allowed / node_totals(model, allowed)


def node_totals(model: MixedModel, cells: Floats) -> Floats:
    """Return, in each cell, the sum over its node's cells."""
    sums = np.add.reduceat(cells, model.own_starts[:-1], axis=-1)
    return np.repeat(sums, model.n_levels, axis=-1)


class LevelChains:
    """Chains at given states, in whole blocks. The first starts repeat to fill them."""

    def __init__(
        self,
        model: MixedModel,
        starts: np.ndarray,
        seed: int,
        n_jobs: int | None = None,
        first: int = 0,
    ) -> None:
        self.model = model
        self._links = Links.of(model)
        self._sweeper = self._links.sweeper
        self._n_jobs = n_jobs
        rows = np.resize(starts, (whole_blocks(len(starts)), model.n_nodes))
        blocks = rows.reshape(-1, BLOCK, model.n_nodes).transpose(0, 2, 1)
        self._states = blocks.astype(np.int32, order="C")
        self._blocks = range(len(blocks))
        self._streams = gibbs.make_streams(
            seed, first // BLOCK + np.array(self._blocks)
        )
        #: False if so few chains found an allowed state that the others are copies.
        self.dispersed = True

    @classmethod
    def uniform(
        cls,
        model: MixedModel,
        n_chains: int,
        seed: int,
        n_jobs: int | None = None,
        first: int = 0,
    ) -> Self:
        """Return chains ``first`` onwards, at random states that may be forbidden."""
        rng = np.random.default_rng([seed, first])
        which = np.zeros(whole_blocks(n_chains), np.int64)
        starts = draw_levels(model, even_chances(model)[None], rng, which)
        return cls(model, starts, seed, n_jobs, first)

    @classmethod
    def allowed(
        cls,
        model: MixedModel,
        n_chains: int,
        seed: int,
        n_jobs: int | None = None,
        first: int = 0,
    ) -> Self:
        """Return chains ``first`` onwards, at random allowed states."""
        chains = cls.uniform(model, n_chains, seed, n_jobs, first)
        if chains._links.constrained:
            # Half heed only the constraints, so that a split among the states shows.
            schedule = Schedule.gradual(chains._links, _SEARCH_SWEEPS[0])
            chains.cool(schedule, chains._blocks[1::2])
            chains.cool(Schedule.searching(_SEARCH_SWEEPS[0]), chains._blocks[::2])
            chains.mend()
        return chains

    @property
    def states(self) -> np.ndarray:
        """One row of levels' numbers a chain."""
        dtype = np.min_scalar_type(self.model.n_levels.max() - 1)
        by_lane = self._states.transpose(0, 2, 1).astype(dtype, order="C")
        return by_lane.reshape(-1, self.model.n_nodes)

    def indicators(self, n_chains: int) -> np.ndarray:
        """Return the first chains' states, with a 0 or a 1 for each level."""
        cells = self.states[:n_chains] + self.model.own_starts[:-1]
        marks = np.zeros((len(cells), len(self.model.own)), np.uint8)
        np.put_along_axis(marks, cells, 1, axis=1)
        return marks

    def _totals(self) -> Floats:
        return np.array([self._sweeper.totals(state) for state in self._states])

    def is_allowed(self) -> Bools:
        """Return which chains are in allowed states."""
        return self._totals()[:, 1].ravel() == 0

    def best_state(self) -> np.ndarray:
        """Return the likeliest of the chains' states, which must all be allowed."""
        return self.states[self._totals()[:, 0].argmax()]

    def mend(self) -> None:
        """Move the chains that are in forbidden states to allowed ones, near if any."""
        if self.is_allowed().all():
            return
        self.run(_MENDING_SWEEPS)
        for n_sweeps in _SEARCH_SWEEPS:
            found = self.is_allowed()
            if found.mean() >= _ENOUGH_FOUND or allowed_state in self.model._memo:
                break
            before = self._states.copy()
            self.cool(Schedule.searching(n_sweeps))
            np.copyto(self._states, before, where=found.reshape(-1, 1, BLOCK))
        found = self.is_allowed()
        self.dispersed = bool(found.mean() >= _ENOUGH_FOUND)
        sources = self.states[found] if found.any() else allowed_state(self.model)
        blocks, lanes = np.nonzero(~found.reshape(-1, BLOCK))
        copies = np.resize(sources, (len(lanes), self.model.n_nodes))
        self._states[blocks, :, lanes] = copies

    def _share(
        self,
        advance: Callable[[slice, int], None],
        n_sweeps: int,
        cost: float,
        blocks: Sequence[int] | None = None,
    ) -> None:
        """Call ``advance(sweeps, block)`` on the threads, in stretches for Ctrl-C."""
        blocks = self._blocks if blocks is None else blocks
        for part in short_slices(n_sweeps, cost, label="Sweeps"):
            list(thread_map(partial(advance, part), blocks, self._n_jobs))

    def cool(
        self,
        schedule: Schedule,
        blocks: Sequence[int] | None = None,
        order: np.ndarray | None = None,
    ) -> None:
        """Sweep once at each step: in some blocks or all, over some nodes or all."""

        def advance(part: slice, b: int) -> None:
            steps = schedule.betas[part], schedule.penalties[part]
            self._sweeper.cool(self._states[b], self._streams[b], *steps, order)

        self._share(advance, len(schedule.betas), self._links.cost, blocks)

    def run(self, n_sweeps: int) -> None:
        """Advance every chain."""
        for part in short_slices(n_sweeps, self._links.cost, label="Sweeps"):
            self.cool(Schedule.hard(np.ones(part.stop - part.start)))

    def burn_in(self, n_sweeps: int) -> None:
        """Advance every chain, cooling it in at first so that fewer are trapped."""
        n_cooling = n_sweeps // _COOLING_PERIOD
        self.cool(Schedule.hard(np.linspace(0, 1, n_cooling + 1)[1:]))
        self.run(n_sweeps - n_cooling)

    def count(self, n_sweeps: int) -> tuple[Floats, Floats]:
        """Advance; return each chain's shares of the levels, and all chains' of pairs.

        The pairs fill one table an edge, in a row. Too many of them are left out.
        """
        return self._count(n_sweeps, n_pair_cells(self.model))

    def node_means(self, n_sweeps: int) -> Floats:
        """Advance; return each chain's shares of the levels."""
        return self._count(n_sweeps, 0)[0]

    def _count(self, n_sweeps: int, n_pairs: int) -> tuple[Floats, Floats]:
        counts = np.zeros((len(self._blocks), len(self.model.own), BLOCK), np.int32)
        pairs = np.zeros((len(self._blocks), n_pairs))

        def advance(part: slice, b: int) -> None:
            chains = self._states[b], self._streams[b]
            self._sweeper.count(*chains, part.stop - part.start, counts[b], pairs[b])

        self._share(advance, n_sweeps, 2 * self._links.cost)
        means = counts.transpose(0, 2, 1).reshape(-1, counts.shape[1]) / n_sweeps
        return means, pairs.mean(axis=0) / (BLOCK * n_sweeps)

    def pair_means(self, weights: Floats) -> Floats:
        """Return the pairs' shares in the present states, with one weight a chain."""
        pairs = np.zeros(n_pair_cells(self.model))
        for state, shares in zip(self._states, weights.reshape(-1, BLOCK), strict=True):
            self._sweeper.add_pairs(state, shares, pairs)
        return pairs

    def anneal(self, bases: Floats, shares: Floats, schedule: Schedule) -> Floats:
        """Follow a schedule from a mixture of bases; return the log importance weights.

        A run that ends in a forbidden state has no weight, so the total is the model's
        however soft the constraints were on the way.
        """
        rounded = np.where(np.isfinite(bases), bases, 0).astype(np.float32)
        mixture = rounded, rounded.T.astype(np.float64, order="C"), np.log(shares)
        log_weights = np.zeros((len(self._blocks), BLOCK))
        cost = self._links.cost + bases.size
        n_sweeps = len(schedule.betas) - 1
        renewals = np.searchsorted(schedule.betas, _RENEWAL_BETAS)
        for start, stop in pairwise(np.unique([0, *renewals, n_sweeps])):
            totals = self._totals()

            def advance(
                part: slice, b: int, start: int = start, totals: Floats = totals
            ) -> None:
                steps = slice(start + part.start, start + part.stop + 1)
                self._sweeper.anneal(
                    self._states[b],
                    self._streams[b],
                    *mixture,
                    schedule.betas[steps],
                    schedule.penalties[steps],
                    totals[b],
                    log_weights[b],
                )

            self._share(advance, stop - start, cost)
        offset = self._links.offset
        return np.where(self.is_allowed(), log_weights.ravel() + offset, -np.inf)
