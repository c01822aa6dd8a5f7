"""Guided training, for as long as held-out rows gain by it.

Many units on few rows soon learn the rows by heart, and on many rows they improve for
long. So a search at a constant step finds the best epoch, and from there all the rows
train the machine while the step falls to zero.
"""

import math
from dataclasses import astuple, replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import expit
from tqdm.auto import tqdm

from ..._utils.types import Floats
from ...models import BipartiteModel
from .._selection import hold_out_units
from .._settings import TrainingSettings
from ._copies import Copies
from ._data import VisibleRows
from ._machine import Machine
from ._plan import Plan, table_plan
from ._probe import Probe
from ._scant import classes_of, classes_win, complete_rows, is_scant
from ._trainer import RBMFit, Trainer, refuse_collapse

#: With fewer cases, too few can be held out to tell anything.
LEAST_CASES = 8
# A small table holds out more than the usual share: so many cases, or a quarter.
_HELD_CASES = 40
_MOST_HELD = 0.25
# The cells whose pseudo-likelihood is followed, and the most rows that they come from.
_VALIDATION_CELLS = 8192
_TRAIN_CELLS = 512
_PROBE_ROWS = 1024
_PROBE_ROWS_WITH_GAPS = 256

# The search visits rows until their cells times the hidden units reach this, which
# takes a few seconds. Sampling a cell costs as much as so many more units.
_WORK = 2.6e10
_UNITS_A_CELL = 100
# The bounds on rows, and then on epochs, come first.
_LEAST_ROWS = 200_000
_MOST_ROWS = 880_000
_LEAST_EPOCHS = 6
_MOST_EPOCHS = 300
# The first check comes after so many updates, and each later one at this multiple.
_FIRST_CHECK = 50
_CHECK_RATIO = 1.2
# A check scores the mean of so many machines since the last, which cancels their noise.
_AVERAGED = 10
# The search ends once running this many times as long has added less than this share to
# its gain. It allows the first weights so many updates and epochs to leave zero.
_PATIENCE = 1.9
_LEAST_PROGRESS = 0.005
_TRIAL_UPDATES = 1000
_TRIAL_EPOCHS = 30
# A last check that keeps this share of the best one's gain is as good, but for noise.
_PLATEAU_SHARE = 0.99
# Weights fade at this share of the rate at which chance correlations make them grow.
_FADING_SHARE = 0.4
# The step falls for this share of the updates before, and for at least so many.
_COOLING = 0.6
_LEAST_COOLING = 800
# Rows drawn from latent classes are learnt in so many updates, before the step falls.
_CLASS_UPDATES = 1500


def _held_out(data: VisibleRows, share: float, rng: np.random.Generator) -> Floats:
    """Return each row's frequency in validation, which a weight and repeats share."""
    share = max(share, min(_HELD_CASES / data.n_cases, _MOST_HELD))
    if not data.independent:
        return hold_out_units(data, share, rng)
    n_held = min(round(share * data.n_cases), data.n_cases - 1)
    cases = data.draw(data.frequencies, data.n_cases, rng)[:n_held]
    counts = np.bincount(cases, minlength=len(data.frequencies))
    return np.minimum(counts * (data.total / data.n_cases), data.frequencies)


def _probe(
    data: VisibleRows,
    weights: Floats,
    n_cells: int,
    copies: Copies,
    rng: np.random.Generator,
) -> Probe:
    most = _PROBE_ROWS if data.complete else _PROBE_ROWS_WITH_GAPS
    n_cases = round(data.n_cases * weights.sum() / data.total)
    n_rows = int(np.clip(n_cases, 1, min(most, n_cells)))
    cells_a_row = min(n_cells // n_rows, data.n_nodes)
    return Probe(data, weights, n_rows, cells_a_row, rng, copies)


def _checks(n_cases: int, start: BipartiteModel, batch_size: int) -> list[int]:
    """Return the epochs after which the held-out rows are scored."""
    work_a_row = start.n_visible * (start.n_hidden + _UNITS_A_CELL)
    n_rows = np.clip(_WORK / work_a_row, _LEAST_ROWS, _MOST_ROWS)
    epochs = [int(np.clip(n_rows / n_cases, _LEAST_EPOCHS, _MOST_EPOCHS))]
    first = max(_FIRST_CHECK * batch_size / n_cases, 1)
    while epochs[-1] / _CHECK_RATIO >= first:
        epochs.append(int(epochs[-1] / _CHECK_RATIO))
    return epochs[::-1]


def _fading(data: VisibleRows, start: BipartiteModel) -> float:
    """Return the rate at which weights fade, against their growth by chance.

    Small weights grow along a direction at var(h) times its excess variance. With g
    columns a row, chance alone gives independent columns of variance v an excess of
    ``v (2 sqrt(g) + g)`` (Marchenko & Pastur 1967).
    """
    ratio = data.n_nodes / data.total
    excess = np.mean(data.means * (1 - data.means)) * (2 * np.sqrt(ratio) + ratio)
    hidden = expit(start.hidden_biases + start.weights @ data.means)
    return float(_FADING_SHARE * np.mean(hidden * (1 - hidden)) * excess)


def _advance(trainer: Trainer, weights: Floats, n_updates: int, step: float) -> Machine:
    """Train at a constant step, and return the mean of the machines on the way."""
    steps = np.full(math.ceil(n_updates / _AVERAGED), step)
    sums = [np.zeros_like(array) for array in astuple(trainer.machine)]
    for _ in range(_AVERAGED):
        trainer.visit_in_proportion(weights, steps)
        for total, array in zip(sums, astuple(trainer.machine), strict=True):
            total += array
    return Machine(*(total / _AVERAGED for total in sums))


def _cooling_steps(step: float, n_before: int) -> Floats:
    """Return steps that fall as a cube, so that the modes' masses can settle."""
    n_due = _COOLING * n_before
    n_updates = max(math.ceil(n_due), _LEAST_COOLING)
    left = 1 - np.arange(n_updates) / n_updates
    # More updates than are due take shorter steps, so as not to learn for longer.
    return step * (n_due / n_updates) * left**3


class _Search:
    """The scores of the checks so far, and the machines that cooling may start from."""

    def __init__(self, trainer: Trainer, probes: dict[str, Probe]) -> None:
        self._trainer = trainer
        self._probes = probes
        self.curve = {0: self._scores(trainer.machine)}
        self.best_epoch = 0
        self._last = trainer.fit()
        self._before_best = self._last
        #: The mean machine of the best check.
        self.best = Machine(*astuple(trainer.machine))

    def _scores(self, machine: Machine) -> dict[str, float]:
        return {name: probe.score(machine) for name, probe in self._probes.items()}

    def _gain(self, epoch: int) -> float:
        return self.curve[epoch]["validation"] - self.curve[0]["validation"]

    def check(self, epoch: int, machine: Machine) -> None:
        """Score the mean machine of the epochs up to this one."""
        self.curve[epoch] = self._scores(machine)
        n_visible = len(machine.visible_biases)
        refuse_collapse(self.curve[0]["train"], self.curve[epoch]["train"], n_visible)
        if self._gain(epoch) > self._gain(self.best_epoch):
            self.best_epoch = epoch
            self.best = machine
            self._before_best = self._last
        self._last = self._trainer.fit()

    def has_stalled(self) -> bool:
        """Return whether the later half of the search has gained next to nothing."""
        halfway = max(self.curve) / _PATIENCE
        early_gain = max(self._gain(epoch) for epoch in self.curve if epoch <= halfway)
        return self._gain(self.best_epoch) <= (1 + _LEAST_PROGRESS) * early_gain

    def choice(self) -> tuple[RBMFit, int]:
        """Return the machine to cool from, and the epochs that it is worth."""
        last_epoch = max(self.curve)
        if self._gain(last_epoch) > _PLATEAU_SHARE * self._gain(self.best_epoch):
            return self._last, last_epoch
        # Cooling learns too, so it starts one check before a peak.
        return self._before_best, self.best_epoch


def _learn_classes(
    data: VisibleRows,
    start: BipartiteModel,
    settings: TrainingSettings,
    step: float,
    rng: np.random.Generator,
) -> RBMFit:
    """Train on complete rows, drawn from the latent classes of all the data."""
    drawn = complete_rows(classes_of(data, data.frequencies, rng), rng)
    plan = table_plan(drawn, start.n_hidden, settings, persistent=True)
    plan = replace(plan, step=step)
    ridge = settings.l2 / data.total
    trainer = Trainer(drawn, start, None, settings, plan, rng, ridge)
    trainer.visit_in_proportion(drawn.frequencies, np.full(_CLASS_UPDATES, step))
    trainer.visit_in_proportion(drawn.frequencies, _cooling_steps(step, _CLASS_UPDATES))
    trainer.match_means(drawn.frequencies)
    return trainer.fit()


def train_while_it_helps(
    data: VisibleRows, start: BipartiteModel, settings: TrainingSettings, plan: Plan
) -> RBMFit:
    """Search for the best epoch on held-out rows, and cool from it on all rows."""
    rng = np.random.default_rng(settings.seed)
    held = _held_out(data, settings.validation_fraction, rng)
    kept = data.frequencies - held
    probes = {
        "validation": _probe(data, held, _VALIDATION_CELLS, plan.copies, rng),
        "train": _probe(data, kept, _TRAIN_CELLS, plan.copies, rng),
    }
    plan = replace(plan, fading=_fading(data, start))
    ridge = settings.l2 / data.total
    trainer = Trainer(data, start, None, settings, plan, rng, ridge)
    search = _Search(trainer, probes)
    updates_an_epoch = data.n_cases / plan.batch_size
    least_epochs = max(_TRIAL_UPDATES / updates_an_epoch, _TRIAL_EPOCHS)
    checks = _checks(data.n_cases, start, plan.batch_size)
    with tqdm(desc="Epochs", total=checks[-1], disable=not settings.verbose) as bar:
        for previous, epoch in pairwise([0, *checks]):
            n_updates = math.ceil((epoch - previous) * updates_an_epoch)
            search.check(epoch, _advance(trainer, kept, n_updates, plan.step))
            bar.update(epoch - previous)
            if epoch >= least_epochs and search.has_stalled():
                break
    fit, n_epochs = search.choice()
    prefers_classes = False
    if is_scant(data):
        rival = trainer.as_mixture(search.best, kept)
        prefers_classes = classes_win(data, held, rival, rng)
    if prefers_classes:
        fit = _learn_classes(data, start, settings, plan.step, rng)
    elif n_epochs > 0:
        trainer.restore(fit)
        steps = _cooling_steps(plan.step, math.ceil(n_epochs * updates_an_epoch))
        trainer.visit_in_proportion(data.frequencies, steps)
        trainer.match_means(data.frequencies)
        fit = trainer.fit()
    curve = pd.DataFrame.from_dict(search.curve, orient="index").rename_axis("epoch")
    return replace(fit, n_iter=epoch, curve=curve)
