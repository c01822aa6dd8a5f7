"""Training a restricted Boltzmann machine by CD-k or persistent CD (Tieleman 2008)."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..._kernels.logistic import softplus_sums
from ..._utils.options import or_default
from ..._utils.random import epoch_order, split_weights
from ..._utils.types import Floats
from ...models import BipartiteModel
from .._settings import TrainingSettings
from ._data import VisibleRows
from ._trainer import Progress, RBMFit, Trainer, diverged

_DEFAULT_UPDATES = 30_000
_LEAST_EPOCHS = 10
_MOST_EPOCHS = 100
_MAX_STEP = 0.1
# The updates of partial_fit after which its step has halved.
_HALF_LIFE = 5000
# Weights may scale a sample up to a population, which no epoch should try to visit.
_MOST_CASES = 100_000
# The rows that estimate the principal component's variance.
_COMPONENT_ROWS = 512
# The learning curve follows so many cells of so many rows; stopping needs more.
_PROBE_CELLS = 4
_PROBE_ROWS = 256
_VALIDATION_ROWS = 2048
# A run has diverged if its loss exceeds the first by this factor and so much a column.
_DIVERGED_FACTOR = 1.5
_DIVERGED_NATS = 0.1


class _Probe:
    """A fixed sample of cells, whose pseudo-likelihood follows the training cheaply."""

    def __init__(
        self, data: VisibleRows, weights: Floats, n_rows: int, rng: np.random.Generator
    ) -> None:
        chosen = data.dense(data.draw(weights, n_rows, rng))
        filled = np.where(np.isnan(chosen), data.means, chosen)
        n_cells = n_rows * _PROBE_CELLS
        self.X = (filled > 0.5).astype(chosen.dtype)
        self.row = np.repeat(np.arange(n_rows), _PROBE_CELLS)
        self.column = rng.permutation(n_cells + data.n_nodes)[:n_cells] % data.n_nodes
        self.seen = ~np.isnan(chosen[self.row, self.column])

    def score(self, trainer: Trainer) -> float:
        """Return the estimate of a row's log pseudo-likelihood."""
        by_visible = trainer.weights.T
        fields = (self.X @ by_visible + trainer.hidden_biases).astype(np.float64)
        change = 1 - 2 * self.X[self.row, self.column]
        flipped = fields[self.row] + change[:, None] * by_visible[self.column]
        # What flipping the cell adds to the row's log potential.
        gain = softplus_sums(flipped) - softplus_sums(fields)[self.row]
        losses = np.logaddexp(0, gain + change * trainer.visible_biases[self.column])
        return float(-(losses * self.seen).mean() * self.X.shape[1])


def default_step(n_hidden: int, n_visible: int, data: VisibleRows | None) -> float:
    """Return a first step that is stable along the data's principal component.

    All hidden units move along it together, and outrun the chains if the step is large.
    Without the rows, as in a stream, a typical variance stands in for theirs.
    """
    variance = np.sqrt(n_visible) / 2
    if data is not None:
        chosen = data.draw(data.frequencies, _COMPONENT_ROWS, np.random.default_rng(0))
        sample = np.nan_to_num(data.dense(chosen) - data.means)
        variance = np.linalg.norm(sample, 2) ** 2 / len(sample)
    step = 1 / max(variance * np.sqrt(n_hidden), 1 / _MAX_STEP)
    # Two digits, so that rounding in the rows' precision cannot change the run.
    return float(f"{step:.2g}")


def _epoch_size(weights: Floats) -> int:
    """Return the cases that the rows stand for, short of a whole population."""
    n_rows = int(np.count_nonzero(weights))
    return int(np.clip(round(weights.sum()), n_rows, max(n_rows, _MOST_CASES)))


def _hold_out(
    data: VisibleRows, share: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return each row's frequency in training, and in validation."""
    parts = np.empty((2, len(data.frequencies)))
    shares = [1 - share, share]
    parts[:, data.order] = split_weights(data.frequencies[data.order], shares, rng)
    if not parts.any(axis=1).all():
        raise ValueError(
            "There are too few rows to hold some out; use early_stopping=False."
        )
    return parts[0], parts[1]


def train_by_sampling(
    data: VisibleRows,
    start: BipartiteModel,
    settings: TrainingSettings,
    persistent: bool,
) -> RBMFit:
    """Run the epochs, with a step that falls linearly to zero."""
    assert settings.learning_rate is not None
    rng = np.random.default_rng(settings.seed)
    weights = data.frequencies
    probes = {}
    if settings.early_stopping:
        weights, held = _hold_out(data, settings.validation_fraction, rng)
        probes["validation"] = _Probe(data, held, _VALIDATION_ROWS, rng)
    probes["train"] = _Probe(data, weights, _PROBE_ROWS, rng)
    ridge = settings.l2 / weights.sum()
    trainer = Trainer(
        data, start, None, settings, rng, persistent=persistent, ridge=ridge
    )
    size = _epoch_size(weights)
    n_batches = math.ceil(size / settings.batch_size)
    usual = np.clip(_DEFAULT_UPDATES // n_batches, _LEAST_EPOCHS, _MOST_EPOCHS)
    n_epochs = or_default(settings.n_iter, int(usual))

    def scores() -> dict[str, float]:
        return {name: probe.score(trainer) for name, probe in probes.items()}

    curve = [scores()]
    best_epoch = 0
    best = RBMFit(start, progress=trainer.progress())
    with tqdm(range(1, n_epochs + 1), "Epochs", disable=not settings.verbose) as epochs:
        for epoch in epochs:
            done = (epoch - 1 + np.arange(n_batches) / n_batches) / n_epochs
            order = data.draw(weights, size, rng)
            trainer.visit(order, settings.learning_rate * (1 - done))
            curve.append(scores())
            epochs.set_postfix(curve[-1], refresh=False)
            if settings.early_stopping:
                is_best = curve[-1]["validation"] > curve[best_epoch]["validation"]
            else:
                is_best = epoch == n_epochs
            if is_best:
                best_epoch = epoch
                best = trainer.fit()
            elif (
                settings.early_stopping
                and epoch - best_epoch >= settings.n_iter_no_change
            ):
                break
    table = pd.DataFrame(curve).rename_axis("epoch")
    _refuse_collapse(table["train"], start.n_visible)
    return replace(best, n_iter=len(curve) - 1, curve=table)


def _refuse_collapse(scores: pd.Series, n_visible: int) -> None:
    before = scores.iloc[0]
    after = scores.min()
    if after < _DIVERGED_FACTOR * before - _DIVERGED_NATS * n_visible:
        raise diverged(f"the pseudo-likelihood fell from {before:.3g} to {after:.3g}")


def train_on_chunk(
    data: VisibleRows,
    start: BipartiteModel,
    progress: Progress | None,
    settings: TrainingSettings,
    persistent: bool,
) -> RBMFit:
    """Pass once over the rows, with a step that falls with the rows seen so far."""
    assert settings.learning_rate is not None
    n_seen = progress.n_seen if progress else 0.0
    size = _epoch_size(data.frequencies)
    if progress is not None:
        # The rows' own means, without the smoothing that a tiny chunk would swamp.
        means = (data.means * (data.total + 1) - 0.5) / data.total
        share = size / (n_seen + size)
        centre = (1 - share) * progress.visible_centre + share * means
        progress = replace(progress, visible_centre=centre)
    rng = np.random.default_rng([settings.seed, int(n_seen)])
    ridge = settings.l2 / (n_seen + size)
    trainer = Trainer(
        data, start, progress, settings, rng, persistent=persistent, ridge=ridge
    )
    n_batches = math.ceil(size / settings.batch_size)
    updates = n_seen / settings.batch_size + np.arange(n_batches)
    order = epoch_order(data.frequencies, size, rng)
    trainer.visit(order, settings.learning_rate / (1 + updates / _HALF_LIFE))
    return trainer.fit()
