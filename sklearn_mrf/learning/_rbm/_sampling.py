"""Training a restricted Boltzmann machine by CD-k or persistent CD (Tieleman 2008)."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from tqdm.auto import tqdm

from ..._kernels import rbm
from ..._kernels.logistic import softplus_sums
from ..._utils.random import draw_seed, epoch_order, split_weights
from ..._utils.types import Floats, Ints
from ...models import BipartiteModel
from .._fit import Fit
from ._data import VisibleRows

_CHUNK_CELLS = 2**19
_DEFAULT_UPDATES, _LEAST_EPOCHS, _MOST_EPOCHS = 30_000, 10, 100
_HALF_LIFE = 5000  # updates of partial_fit
_MOST_CASES = 100_000
_MAX_WEIGHT = 1e3
_PROBE_ROWS, _PROBE_CELLS = 256, 4


@dataclass(frozen=True, eq=False)
class Progress:
    """What training carries from call to call, besides the model."""

    chains: np.ndarray
    visible_centre: np.ndarray
    hidden_centre: np.ndarray
    n_seen: float = 0.0


@dataclass(frozen=True, eq=False)
class SampledFit(Fit[BipartiteModel]):
    progress: Progress | None = None


class Trainer:
    """Working copies of the parameters, in the rows' precision."""

    def __init__(
        self,
        rows: VisibleRows,
        model: BipartiteModel,
        progress: Progress | None,
        batch_size: int,
        rng: np.random.Generator,
        **settings: Any,
    ) -> None:
        self.rows, self.start, self.rng, self.size = rows, model, rng, batch_size
        if progress is None or len(progress.chains) != batch_size:
            centre = expit(model.hidden_biases + model.weights @ rows.means)
            chains = rng.random((batch_size, model.n_hidden)) < centre
            progress = Progress(
                chains, rows.means, centre, progress.n_seen if progress else 0
            )
        arrays = {
            "W": model.weights,
            "visible_biases": model.visible_biases,
            "hidden_biases": model.hidden_biases,
            "chains": progress.chains,
            "visible_centre": progress.visible_centre,
            "hidden_centre": progress.hidden_centre,
            "mask": None if model.connectivity.all() else model.connectivity,
        }
        self.arrays: dict[str, Any] = {
            name: None if array is None else np.array(array, rows.X.dtype, order="C")
            for name, array in arrays.items()
        }
        self.settings, self.n_seen = settings, progress.n_seen
        self.guesses = None
        if not rows.complete:
            draws = rng.random(rows.X.shape, dtype=np.float32) < rows.means
            self.guesses = np.where(np.isnan(rows.X), draws, rows.X)

    def visit(self, order: Ints, steps: Floats) -> None:
        """Train on these rows, with one step a batch."""
        n_batches = max(_CHUNK_CELLS // (self.size * self.start.n_visible), 1)
        for first in range(0, len(steps), n_batches):
            index = order[first * self.size : (first + n_batches) * self.size]
            chunk, unseen = self.rows.take(index), None
            if self.guesses is not None:
                chunk, unseen = self.guesses[index], np.isnan(chunk).view(np.uint8)
            part, seed = steps[first : first + n_batches], draw_seed(self.rng)
            rbm.train(chunk, unseen, part, seed=seed, **self.arrays, **self.settings)
            if self.guesses is not None:
                self.guesses[index] = chunk
        self.n_seen += len(order)
        if not np.isfinite(self.arrays["visible_biases"].sum()):
            raise diverged("a bias is no longer finite")
        largest = np.abs(self.arrays["W"]).max()
        if not largest <= _MAX_WEIGHT + np.abs(self.start.weights).max():
            raise diverged(f"a weight reached {largest:.3g}")

    def model(self) -> BipartiteModel:
        parameters = (self.arrays[k] for k in ("W", "visible_biases", "hidden_biases"))
        return BipartiteModel(
            *parameters, connectivity=self.start.connectivity, names=self.start.names
        )

    def progress(self) -> Progress:
        names = "chains", "visible_centre", "hidden_centre"
        return Progress(**{k: self.arrays[k].copy() for k in names}, n_seen=self.n_seen)


def diverged(sign: str) -> ValueError:
    return ValueError(f"Training diverged: {sign}. Lower learning_rate.")


class _Probe:
    """A fixed sample of cells, whose pseudo-likelihood follows the training cheaply."""

    def __init__(
        self, rows: VisibleRows, weights: Floats, n_rows: int, rng: np.random.Generator
    ) -> None:
        chosen = rows.take(rows.order[epoch_order(weights[rows.order], n_rows, rng)])
        n, p = chosen.shape
        self.X = (np.where(np.isnan(chosen), rows.means, chosen) > 0.5).astype(
            chosen.dtype
        )
        self.row = np.repeat(np.arange(n), _PROBE_CELLS)
        self.column = rng.permutation(n * _PROBE_CELLS + p)[: n * _PROBE_CELLS] % p
        self.seen = ~np.isnan(chosen[self.row, self.column])

    def __call__(
        self,
        W: np.ndarray,
        visible_biases: np.ndarray,
        hidden_biases: np.ndarray,
        **_: Any,
    ) -> float:
        fields = (self.X @ W.T + hidden_biases).astype(np.float64)
        change = 1 - 2 * self.X[self.row, self.column]
        flipped = fields[self.row] + change[:, None] * W.T[self.column]
        gain = softplus_sums(flipped) - softplus_sums(fields)[self.row]
        losses = np.logaddexp(0, gain + change * visible_biases[self.column])
        return float(-(losses * self.seen).mean() * self.X.shape[1])


def default_step(n_hidden: int, n_visible: int, rows: VisibleRows | None) -> float:
    """Return a first step that is stable along the data's principal component.

    All hidden units move along it together, and outrun the chains if the step is large.
    Without the rows, as in a stream, a typical variance stands in for theirs.
    """
    variance = np.sqrt(n_visible) / 2
    if rows is not None:
        chosen = epoch_order(rows.weights[rows.order], 512, np.random.default_rng(0))
        sample = np.nan_to_num(rows.take(rows.order[chosen]) - rows.means)
        variance = np.linalg.norm(sample, 2) ** 2 / len(sample)
    return float(f"{1 / max(variance * np.sqrt(n_hidden), 10):.2g}")


def _epoch_size(weights: Floats) -> int:
    """Return the cases that the rows stand for, short of a whole population."""
    n_rows = int(np.count_nonzero(weights))
    return int(np.clip(round(weights.sum()), n_rows, max(n_rows, _MOST_CASES)))


def train_by_sampling(
    rows: VisibleRows,
    start: BipartiteModel,
    *,
    persistent: bool,
    learning_rate: float,
    batch_size: int,
    random_state: int,
    k: int = 1,
    l2: float = 0.0,
    positive: bool = False,
    n_iter: int | None = None,
    early_stopping: bool = False,
    validation_fraction: float = 0.1,
    n_iter_no_change: int = 5,
    verbose: int = 0,
) -> SampledFit:
    """Run the epochs, with a step that falls linearly to zero."""
    rng, weights = np.random.default_rng(random_state), rows.weights
    probes = {}
    if early_stopping:
        shares, weights, held = (
            [1 - validation_fraction, validation_fraction],
            weights.copy(),
            weights.copy(),
        )
        weights[rows.order], held[rows.order] = split_weights(
            weights[rows.order], shares, rng
        )
        if not weights.any() or not held.any():
            raise ValueError(
                "There are too few rows to hold some out; use early_stopping=False."
            )
        probes["validation"] = _Probe(rows, held, 8 * _PROBE_ROWS, rng)
    probes["train"] = _Probe(rows, weights, _PROBE_ROWS, rng)
    ridge = l2 / weights.sum()
    trainer = Trainer(
        rows,
        start,
        None,
        batch_size,
        rng,
        persistent=persistent,
        k=k,
        ridge=ridge,
        positive=positive,
    )
    size = _epoch_size(weights)
    n_batches = math.ceil(size / batch_size)
    if n_iter is None:
        n_iter = int(
            np.clip(_DEFAULT_UPDATES // n_batches, _LEAST_EPOCHS, _MOST_EPOCHS)
        )

    curve = [{name: probe(**trainer.arrays) for name, probe in probes.items()}]
    best_epoch, best = 0, SampledFit(start, progress=trainer.progress())
    with tqdm(range(1, n_iter + 1), "Epochs", disable=not verbose) as epochs:
        for epoch in epochs:
            done = (epoch - 1 + np.arange(n_batches) / n_batches) / n_iter
            order = rows.order[epoch_order(weights[rows.order], size, rng)]
            trainer.visit(order, learning_rate * (1 - done))
            curve.append(
                {name: probe(**trainer.arrays) for name, probe in probes.items()}
            )
            epochs.set_postfix(curve[-1], refresh=False)
            if not early_stopping and epoch < n_iter:
                continue
            if (
                not early_stopping
                or curve[-1]["validation"] > curve[best_epoch]["validation"]
            ):
                best_epoch, best = (
                    epoch,
                    SampledFit(trainer.model(), progress=trainer.progress()),
                )
            elif epoch - best_epoch >= n_iter_no_change:
                break
    before, after = curve[0]["train"], min(point["train"] for point in curve)
    if after < 1.5 * before - 0.1 * start.n_visible:
        raise diverged(f"the pseudo-likelihood fell from {before:.3g} to {after:.3g}")
    return replace(
        best, n_iter=len(curve) - 1, path=pd.DataFrame(curve).rename_axis("epoch")
    )


def train_on_chunk(
    rows: VisibleRows,
    start: BipartiteModel,
    progress: Progress | None,
    *,
    persistent: bool,
    learning_rate: float,
    batch_size: int,
    random_state: int,
    k: int = 1,
    l2: float = 0.0,
    positive: bool = False,
) -> SampledFit:
    """Pass once over the rows, with a step that falls with the rows seen so far."""
    seen, size = progress.n_seen if progress else 0.0, _epoch_size(rows.weights)
    if progress is not None:
        # The rows' own means, without the smoothing that a tiny chunk would swamp.
        share, means = (
            size / (seen + size),
            (rows.means * (rows.total + 1) - 0.5) / rows.total,
        )
        progress = replace(
            progress,
            visible_centre=(1 - share) * progress.visible_centre + share * means,
        )
    rng, ridge = np.random.default_rng([random_state, int(seen)]), l2 / (seen + size)
    trainer = Trainer(
        rows,
        start,
        progress,
        batch_size,
        rng,
        persistent=persistent,
        k=k,
        ridge=ridge,
        positive=positive,
    )
    updates = seen / batch_size + np.arange(math.ceil(size / batch_size))
    order = epoch_order(rows.weights, size, rng)
    trainer.visit(order, learning_rate / (1 + updates / _HALF_LIFE))
    return SampledFit(trainer.model(), progress=trainer.progress())
