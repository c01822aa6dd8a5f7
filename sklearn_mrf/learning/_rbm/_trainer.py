"""The working state of minibatch training, around its kernel."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ..._kernels import rbm
from ..._utils.random import draw_seed
from ..._utils.types import Bools, Floats, Ints
from ...models import BipartiteModel
from .._learner import Fit
from .._settings import TrainingSettings
from ._copies import flip, flip_guesses
from ._data import VisibleRows
from ._islands import Islands
from ._jumps import block_mixtures, jump, jump_in_blocks, scout
from ._machine import Machine
from ._means import N_ROWS, as_mixture, match_means, model_draws, smooth_rare_columns
from ._mixture import Mixture
from ._plan import Plan
from ._shares import match_shares

# Rows go to the kernel in dense chunks of this many cells.
_CHUNK_CELLS = 2**19
# No weight that data support grows by this much.
_MAX_GROWTH = 1e3
# A run has diverged if its loss exceeds the first by this factor and so much a column.
_DIVERGED_FACTOR = 1.5
_DIVERGED_NATS = 0.1

# A guided weight w takes 1 + slope * |w| times the step, up to the plan's limit. So a
# few sharp rules, such as one-hot coding, are learnt before many weak accidents.
_GAIN_SLOPE = 40.0
# The updates between jumps, between searches for false modes, and between new mixtures.
_JUMP_INTERVAL = 10
_SCOUT_INTERVAL = 50
_MIXTURE_INTERVAL = 200
# The updates between flips of copies grow with the chains, which evens out the cost.
_FLIP_INTERVAL_A_CHAIN = 0.25
# Below this share of the first step, the chains jump more often. The modes' masses
# swing about their goal for as long as the chains lag behind the parameters.
_SETTLING_SHARE = 0.05
_SETTLING_INTERVAL = 3
# They jump at every update if a unit's mean is so many standard errors from the rows'.
# Many updates on such chains would overshoot, until clusters were forgotten.
_SWING_ERRORS = 4
# Jumps in blocks cost more, and are never closer together than this.
_BLOCK_INTERVAL = 4
# The mixture is fitted to as many rows as there are, within these bounds and cells.
_MIXTURE_ROWS = 300, 1000
_MIXTURE_CELLS = 2**22
# A column is rare with fewer cases of a value. Among islands, a few can mark one.
_RARE_CASES = 4.5
_RARE_CASES_OF_ISLANDS = 0.5
# Smoothing gains under 0.005 nats with so few rare columns for each case.
_LEAST_RARE_A_CASE = 0.01


@dataclass(frozen=True, eq=False)
class Progress:
    """What training carries from call to call, besides the model."""

    chains: np.ndarray
    #: The means about which the units are centred in the gradient.
    visible_centre: np.ndarray
    hidden_centre: np.ndarray
    n_seen: float = 0.0


@dataclass(frozen=True, eq=False)
class RBMFit(Fit[Any]):
    """Also the learning curve, and the state from which minibatch training resumes."""

    curve: pd.DataFrame | None = None
    progress: Progress | None = None
    #: The first step of minibatch training.
    step: float | None = None
    #: For a grown machine of Gaussian units, the `Guide` of its inference.
    guide: Any = None


class DivergenceError(ValueError):
    """A run has blown up."""


def diverged(sign: str) -> DivergenceError:
    """Return the error for a run that has blown up."""
    return DivergenceError(f"Training diverged: {sign}. Lower learning_rate.")


def refuse_collapse(before: float, after: float, n_visible: int) -> None:
    """Raise if the training rows' pseudo-likelihood has fallen far."""
    allowed = (_DIVERGED_FACTOR - 1) * abs(before) + _DIVERGED_NATS * n_visible
    if after < before - allowed:
        raise diverged(f"the pseudo-likelihood fell from {before:.3g} to {after:.3g}")


class Trainer:
    """Working copies of the parameters, in single precision if the plan is guided."""

    def __init__(
        self,
        data: VisibleRows,
        start: BipartiteModel,
        progress: Progress | None,
        settings: TrainingSettings,
        plan: Plan,
        rng: np.random.Generator,
        ridge: float,
    ) -> None:
        self._data = data
        self._start = start
        self._settings = settings
        self._plan = plan
        self._rng = rng
        self._ridge = ridge
        self._dtype = np.float32 if plan.guided else data.rows.dtype
        self._n_seen = progress.n_seen if progress else 0
        self._n_updates = 0
        self._last_jump = -1
        if progress is None or len(progress.chains) != plan.batch_size:
            centre = expit(start.hidden_biases + start.weights @ data.means)
            chains = rng.random((plan.batch_size, start.n_hidden)) < centre
            progress = Progress(chains, data.means, centre)
        self.restore(RBMFit(start, progress=progress))
        complete_graph = start.connectivity.all()
        self._mask = None if complete_graph else self._working(start.connectivity)
        # Batches are gathered far faster from bytes that lie row by row.
        self._cells = None
        if plan.guided and data.complete and isinstance(data.rows, np.ndarray):
            self._cells = np.array(data.rows, dtype=bool, order="C")
        # The rows with a current guess in each gap, which every visit resamples.
        self._guesses = None
        if not data.complete:
            draws = rng.random(data.rows.shape, dtype=np.float32) < data.means
            guesses = np.where(np.isnan(data.rows), draws, data.rows)
            self._guesses = self._working(guesses)

    def _working(self, array: np.ndarray) -> np.ndarray:
        return np.array(array, self._dtype, order="C")

    def restore(self, fit: RBMFit) -> None:
        """Go on from a model and its chains."""
        assert fit.progress is not None
        self.machine = Machine(
            self._working(fit.model.weights),
            self._working(fit.model.visible_biases),
            self._working(fit.model.hidden_biases),
        )
        self._chains = self._working(fit.progress.chains)
        self._visible_centre = self._working(fit.progress.visible_centre)
        self._hidden_centre = self._working(fit.progress.hidden_centre)

    def visit_in_proportion(self, weights: Floats, steps: Floats) -> None:
        """Train on rows drawn by these weights, with one step a batch."""
        n_rows = len(steps) * self._plan.batch_size
        self.visit(self._data.draw(weights, n_rows, self._rng), steps)

    def visit(self, order: Ints, steps: Floats) -> None:
        """Train on these rows, with one step a batch."""
        size = self._plan.batch_size
        first = 0
        while first < len(steps):
            if self._plan.guided:
                self._move_chains()
            last = min(first + self._n_batches(steps[first]), len(steps))
            self._n_updates += last - first
            self._train(order[first * size : last * size], steps[first:last])
            if self._plan.fading:
                self._fade(steps[first:last].sum())
            first = last
        self._n_seen += len(order)
        if not np.isfinite(self.machine.visible_biases.sum()):
            raise diverged("a bias is no longer finite")
        largest = np.abs(self.machine.weights).max()
        if not largest <= _MAX_GROWTH + np.abs(self._start.weights).max():
            raise diverged(f"a weight reached {largest:.3g}")

    def match_means(self, weights: Floats, islands: Islands | None = None) -> None:
        """Correct the visible biases, if the model's means are far from these rows'."""
        rows = self._drawn_rows(weights, N_ROWS)
        if islands:
            rows = islands.interleaved(rows)
        match_means(self.machine, rows, self._plan, self._rng)

    def smooth_rare_columns(self, islands: Islands | None) -> None:
        """Give the rare columns' means half a case more of each value."""
        data = self._data
        is_rare = data.minorities < (_RARE_CASES_OF_ISLANDS if islands else _RARE_CASES)
        if is_rare.sum() > _LEAST_RARE_A_CASE * data.total:
            rows = self._drawn_rows(data.frequencies, N_ROWS)
            hidden = model_draws(self.machine, rows, self._plan, self._rng)
            smooth_rare_columns(self.machine, hidden, data.means, is_rare)

    def match_shares(self, islands: Islands) -> bool:
        """Give each island its share, and return whether the machine has them all."""
        rows = self._drawn_rows(islands.raised(self._data.frequencies), N_ROWS)
        return match_shares(self.machine, rows, islands, self._plan, self._rng)

    def as_mixture(self, machine: Machine, weights: Floats) -> Mixture:
        """Return a machine's distribution, from chains that start at these rows."""
        rows = self._drawn_rows(weights, N_ROWS)
        return as_mixture(machine, rows, self._plan, self._rng)

    def without(self, machine: Machine, lost: np.ndarray) -> Machine:
        """Return a machine less these weights, with the same centred biases."""
        return Machine(
            machine.weights - lost,
            machine.visible_biases + self._hidden_centre @ lost,
            machine.hidden_biases + lost @ self._visible_centre,
        )

    def confine(self, kept: Bools) -> None:
        """Hold all other weights at zero from now on."""
        self.machine = self.without(self.machine, self.machine.weights * ~kept)
        self._mask = self._working(kept & self._start.connectivity)

    def seed(self, weights: Floats, chances: Floats) -> None:
        """Add weights to the first units, which are to be on with these chances."""
        gained = np.zeros_like(self.machine.weights)
        gained[: len(weights)] = weights
        centre = self._hidden_centre[: len(weights)]
        self.machine.hidden_biases[: len(weights)] += logit(chances) - logit(centre)
        centre[:] = chances
        self.machine = self.without(self.machine, -gained)

    def _n_batches(self, step: float) -> int:
        """Return the updates of the next call to the kernel."""
        most = max(_CHUNK_CELLS // (self._plan.batch_size * self._start.n_visible), 1)
        if not self._plan.guided:
            return most
        if self._is_swinging():
            return 1
        is_settling = step < _SETTLING_SHARE * self._plan.step
        return min(most, _SETTLING_INTERVAL if is_settling else _JUMP_INTERVAL)

    def _is_swinging(self) -> bool:
        """Return whether a hidden unit is on far more, or less, than on the rows."""
        gaps = np.abs(self._chains.mean(axis=0) - self._hidden_centre)
        return gaps.max() > _SWING_ERRORS * 0.5 / math.sqrt(len(self._chains))

    def _fade(self, step: float) -> None:
        """Shrink the weights."""
        share = -math.expm1(-step * self._plan.fading)
        self.machine = self.without(self.machine, self.machine.weights * share)

    def _move_chains(self) -> None:
        """Jump, and do whatever else has fallen due since the last jump."""

        def is_due(interval: int) -> bool:
            return self._n_updates // interval > self._last_jump // interval

        if is_due(_MIXTURE_INTERVAL):
            chances = self._chances_near_rows()
            self._mixture = Mixture.fit(chances)
            self._in_blocks = block_mixtures(chances, self._plan.blocks)
        if is_due(_SCOUT_INTERVAL):
            scout(self.machine, self._chains, self._mixture, self._rng)
        jump(self.machine, self._chains, self._mixture, self._rng)
        if is_due(_BLOCK_INTERVAL):
            jump_in_blocks(self.machine, self._chains, self._in_blocks, self._rng)
        if is_due(math.ceil(_FLIP_INTERVAL_A_CHAIN * len(self._chains))):
            flip(self.machine, self._chains, self._plan.copies, self._rng)
        self._last_jump = self._n_updates

    def _drawn_rows(self, weights: Floats, n_rows: int) -> np.ndarray:
        """Return a sample of the rows, with the current guesses in their gaps."""
        index = self._data.draw(weights, n_rows, self._rng)
        if self._guesses is None:
            return self._working(self._data.dense(index))
        return self._guesses[index]

    def _chances_near_rows(self) -> np.ndarray:
        """Return the model's modes, as seen from a new sample of the rows."""
        data = self._data
        n_rows = int(np.clip(data.n_cases, *_MIXTURE_ROWS))
        n_rows = min(n_rows, _MIXTURE_CELLS // data.n_nodes + 1)
        rows = self._drawn_rows(data.frequencies, n_rows)
        # On wide rows a jump is accepted only if the mixture is close to the model. So
        # it is fitted to the model's chances near the rows, which have little noise.
        hidden = self.machine.draw_hidden(rows, self._rng)
        rows = self.machine.draw_visible(hidden, self._rng)
        hidden = self.machine.draw_hidden(rows, self._rng)
        return expit(self.machine.visible_fields(hidden))

    def _train(self, index: Ints, steps: Floats) -> None:
        chunk = self._data.dense(index) if self._cells is None else self._cells[index]
        chunk = chunk.astype(self._dtype, copy=False)
        unseen = None
        if self._guesses is not None:
            unseen = np.isnan(chunk).view(np.uint8)
            chunk = self._guesses[index]
            flip_guesses(self.machine, chunk, unseen, self._plan.copies, self._rng)
        rbm.train(
            chunk,
            unseen,
            steps,
            W=self.machine.weights,
            visible_biases=self.machine.visible_biases,
            hidden_biases=self.machine.hidden_biases,
            chains=self._chains,
            visible_centre=self._visible_centre,
            hidden_centre=self._hidden_centre,
            mask=self._mask,
            persistent=self._plan.persistent,
            k=self._settings.k,
            ridge=self._ridge,
            positive=self._settings.positive,
            gain_slope=_GAIN_SLOPE,
            max_gain=self._plan.max_gain,
            bias_gain=self._plan.bias_gain,
            seed=draw_seed(self._rng),
        )
        if self._guesses is not None:
            self._guesses[index] = chunk

    def progress(self) -> Progress:
        """Return a copy of the state, besides the model."""
        return Progress(
            self._chains.astype(self._data.rows.dtype),
            self._visible_centre.copy(),
            self._hidden_centre.copy(),
            self._n_seen,
        )

    def fit(self) -> RBMFit:
        """Return a copy of the model and the state."""
        model = self._start._with(
            self.machine.weights,
            self.machine.visible_biases,
            self.machine.hidden_biases,
        )
        return RBMFit(model, progress=self.progress())
