"""The working state of minibatch training, around its kernel."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from ..._kernels import rbm
from ..._utils.random import draw_seed
from ..._utils.types import Floats, Ints
from ...models import BipartiteModel
from .._learner import Fit
from .._settings import TrainingSettings
from ._data import VisibleRows

# Rows go to the kernel in dense chunks of this many cells.
_CHUNK_CELLS = 2**19
# No weight that data support grows by this much.
_MAX_GROWTH = 1e3


@dataclass(frozen=True, eq=False)
class Progress:
    """What training carries from call to call, besides the model."""

    chains: np.ndarray
    #: The means about which the units are centred in the gradient.
    visible_centre: np.ndarray
    hidden_centre: np.ndarray
    n_seen: float = 0.0


@dataclass(frozen=True, eq=False)
class RBMFit(Fit[BipartiteModel]):
    """Also the learning curve, and the state from which minibatch training resumes."""

    curve: pd.DataFrame | None = None
    progress: Progress | None = None


def diverged(sign: str) -> ValueError:
    """Return the error for a run that has blown up."""
    return ValueError(f"Training diverged: {sign}. Lower learning_rate.")


class Trainer:
    """Working copies of the parameters, in the rows' precision."""

    def __init__(
        self,
        data: VisibleRows,
        start: BipartiteModel,
        progress: Progress | None,
        settings: TrainingSettings,
        rng: np.random.Generator,
        *,
        persistent: bool,
        ridge: float,
    ) -> None:
        self._data = data
        self._start = start
        self._settings = settings
        self._rng = rng
        self._persistent = persistent
        self._ridge = ridge
        self._n_seen = progress.n_seen if progress else 0
        if progress is None or len(progress.chains) != settings.batch_size:
            centre = expit(start.hidden_biases + start.weights @ data.means)
            chains = rng.random((settings.batch_size, start.n_hidden)) < centre
            progress = Progress(chains, data.means, centre)

        def working(array: np.ndarray) -> np.ndarray:
            return np.array(array, data.rows.dtype, order="C")

        self.weights = working(start.weights)
        self.visible_biases = working(start.visible_biases)
        self.hidden_biases = working(start.hidden_biases)
        self._chains = working(progress.chains)
        self._visible_centre = working(progress.visible_centre)
        self._hidden_centre = working(progress.hidden_centre)
        self._mask = None if start.connectivity.all() else working(start.connectivity)
        # The rows with a current guess in each gap, which every visit resamples.
        self._guesses = None
        if not data.complete:
            draws = rng.random(data.rows.shape, dtype=np.float32) < data.means
            self._guesses = np.where(np.isnan(data.rows), draws, data.rows)

    def visit(self, order: Ints, steps: Floats) -> None:
        """Train on these rows, with one step a batch."""
        size = self._settings.batch_size
        n_batches = max(_CHUNK_CELLS // (size * self._start.n_visible), 1)
        for first in range(0, len(steps), n_batches):
            last = first + n_batches
            self._train(order[first * size : last * size], steps[first:last])
        self._n_seen += len(order)
        if not np.isfinite(self.visible_biases.sum()):
            raise diverged("a bias is no longer finite")
        largest = np.abs(self.weights).max()
        if not largest <= _MAX_GROWTH + np.abs(self._start.weights).max():
            raise diverged(f"a weight reached {largest:.3g}")

    def _train(self, index: Ints, steps: Floats) -> None:
        chunk = self._data.dense(index)
        unseen = None
        if self._guesses is not None:
            unseen = np.isnan(chunk).view(np.uint8)
            chunk = self._guesses[index]
        rbm.train(
            chunk,
            unseen,
            steps,
            W=self.weights,
            visible_biases=self.visible_biases,
            hidden_biases=self.hidden_biases,
            chains=self._chains,
            visible_centre=self._visible_centre,
            hidden_centre=self._hidden_centre,
            mask=self._mask,
            persistent=self._persistent,
            k=self._settings.k,
            ridge=self._ridge,
            positive=self._settings.positive,
            seed=draw_seed(self._rng),
        )
        if self._guesses is not None:
            self._guesses[index] = chunk

    def progress(self) -> Progress:
        """Return a copy of the state, besides the model."""
        return Progress(
            self._chains.copy(),
            self._visible_centre.copy(),
            self._hidden_centre.copy(),
            self._n_seen,
        )

    def fit(self) -> RBMFit:
        """Return a copy of the model and the state."""
        model = BipartiteModel(
            self.weights,
            self.visible_biases,
            self.hidden_biases,
            connectivity=self._start.connectivity,
            names=self._start.names,
        )
        return RBMFit(model, progress=self.progress())
