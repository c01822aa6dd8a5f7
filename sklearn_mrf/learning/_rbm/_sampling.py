"""Training a restricted Boltzmann machine by CD-k or persistent CD (Tieleman 2008)."""

import math
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.options import or_default
from ..._utils.parallel import blas_threads
from ..._utils.progress import progress, show_figures
from ..._utils.random import epoch_order, split_weights
from ..._utils.types import Floats
from ...models import BipartiteModel
from .._selection import hold_out_units
from .._settings import TrainingSettings
from ._data import VisibleRows, count_cases
from ._plan import Plan, stream_plan, table_plan, usual_epochs
from ._probe import Probe
from ._search import LEAST_CASES, train_while_it_helps
from ._trainer import DivergenceError, Progress, RBMFit, Trainer, refuse_collapse

# The updates of partial_fit after which its step has halved.
_HALF_LIFE = 5000
# The learning curve follows so many cells of so many rows; stopping needs more.
_PROBE_CELLS = 4
_PROBE_ROWS = 256
_VALIDATION_ROWS = 2048
# A default step that blows up is cut by this factor, at most so many times.
_STEP_CUT = 4
_MOST_CUTS = 5


def _hold_out(
    data: VisibleRows, share: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return each row's frequency in training, and in validation."""
    parts = np.empty((2, len(data.frequencies)))
    shares = [1 - share, share]
    if data.independent:
        parts[:, data.order] = split_weights(data.frequencies[data.order], shares, rng)
    else:
        parts[1] = hold_out_units(data, share, rng)
        parts[0] = data.frequencies - parts[1]
    if not parts.any(axis=1).all():
        raise ValueError(
            "There are too few rows to hold some out; use early_stopping=False."
        )
    return parts[0], parts[1]


def run_epochs(
    data: VisibleRows,
    start: Any,
    settings: TrainingSettings,
    plan: Plan,
    make_trainer: Callable[..., Any] = Trainer,
    make_probe: Callable[..., Any] = Probe,
) -> RBMFit:
    """Run the epochs, with a step that falls linearly to zero.

    Another kind of visible unit brings its own `Trainer` and `Probe`.
    """
    rng = np.random.default_rng(settings.seed)
    weights = data.frequencies
    probes = {}
    if settings.early_stopping:
        weights, held = _hold_out(data, settings.validation_fraction, rng)
        probes["validation"] = make_probe(
            data, held, _VALIDATION_ROWS, _PROBE_CELLS, rng
        )
    probes["train"] = make_probe(data, weights, _PROBE_ROWS, _PROBE_CELLS, rng)
    ridge = settings.l2 / weights.sum()
    trainer = make_trainer(data, start, None, settings, plan, rng, ridge)
    size = count_cases(weights)
    n_batches = math.ceil(size / plan.batch_size)
    n_epochs = or_default(settings.n_iter, usual_epochs(n_batches))

    def scores() -> dict[str, float]:
        return {name: probe.score(trainer.machine) for name, probe in probes.items()}

    curve = [scores()]
    best_epoch = 0
    best = RBMFit(start, progress=trainer.progress())
    for epoch in progress(range(1, n_epochs + 1), "Epochs"):
        done = (epoch - 1 + np.arange(n_batches) / n_batches) / n_epochs
        order = data.draw(weights, size, rng)
        trainer.visit(order, plan.step * (1 - done))
        curve.append(scores())
        show_figures("Epochs", curve[-1])
        if settings.early_stopping:
            is_best = curve[-1]["validation"] > curve[best_epoch]["validation"]
        else:
            is_best = epoch == n_epochs
        if is_best:
            best_epoch = epoch
            best = trainer.fit()
        elif (
            settings.early_stopping and epoch - best_epoch >= settings.n_iter_no_change
        ):
            break
    table = pd.DataFrame(curve).rename_axis("epoch")
    refuse_collapse(curve[0]["train"], table["train"].min(), data.n_nodes)
    if plan.guided and best_epoch > 0:
        trainer.restore(best)
        trainer.match_means(data.frequencies)
        best = trainer.fit()
    return replace(best, n_iter=len(curve) - 1, curve=table)


def train_by_sampling(
    data: VisibleRows,
    start: BipartiteModel,
    settings: TrainingSettings,
    persistent: bool,
) -> RBMFit:
    """Train on a whole table. If a default step blows up, start again with less."""
    plan = table_plan(data, start.n_hidden, settings, persistent)
    length_is_open = settings.n_iter is None and not settings.early_stopping
    searches = plan.guided and length_is_open and data.n_cases >= LEAST_CASES
    train = train_while_it_helps if searches else run_epochs
    # Guided training goes to and fro between NumPy's and SciPy's copies of BLAS, whose
    # idle threads would spin against each other.
    with blas_threads(1) if plan.guided else nullcontext():
        for _ in range(_MOST_CUTS if settings.learning_rate is None else 0):
            with suppress(DivergenceError):
                return replace(train(data, start, settings, plan), step=plan.step)
            plan = replace(plan, step=plan.step / _STEP_CUT)
        return replace(train(data, start, settings, plan), step=plan.step)


def stream_steps(plan: Plan, n_seen: float, n_rows: int) -> Floats:
    """Return the step of each batch of a chunk, after so many rows."""
    n_batches = math.ceil(n_rows / plan.batch_size)
    updates = n_seen / plan.batch_size + np.arange(n_batches)
    return plan.step / (1 + updates / _HALF_LIFE)


def train_on_chunk(
    data: VisibleRows,
    start: BipartiteModel,
    progress: Progress | None,
    settings: TrainingSettings,
    persistent: bool,
) -> RBMFit:
    """Pass once over the rows, with a step that falls with the rows seen so far."""
    plan = stream_plan(start.n_visible, start.n_hidden, settings, persistent)
    n_seen = progress.n_seen if progress else 0.0
    size = data.n_cases
    if progress is not None:
        # The rows' own means, without the smoothing that a tiny chunk would swamp.
        means = (data.means * (data.total + 1) - 0.5) / data.total
        share = size / (n_seen + size)
        centre = (1 - share) * progress.visible_centre + share * means
        progress = replace(progress, visible_centre=centre)
    rng = np.random.default_rng([settings.seed, int(n_seen)])
    ridge = settings.l2 / (n_seen + size)
    trainer = Trainer(data, start, progress, settings, plan, rng, ridge)
    order = epoch_order(data.frequencies, size, rng)
    trainer.visit(order, stream_steps(plan, n_seen, size))
    return replace(trainer.fit(), step=plan.step)
