"""The learners of restricted Boltzmann machines, and where they start."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logit

from ..._utils.types import Bools
from ...models import BipartiteModel
from .._learner import Learner
from .._settings import TrainingSettings
from ._batch import train_by_propagation, train_by_pseudo_likelihood, train_exactly
from ._data import VisibleRows
from ._sampling import train_by_sampling, train_on_chunk
from ._trainer import Progress, RBMFit

Train = Callable[[VisibleRows, BipartiteModel, TrainingSettings], RBMFit]
Resume = Callable[
    [VisibleRows, BipartiteModel, Progress | None, TrainingSettings], RBMFit
]

# Of the first weights. Sampling noise carries even these off the saddle point at zero.
_SAMPLED_SPREAD = 0.01
# L-BFGS has no noise, and needs larger ones, though less so as the layers grow.
_BATCH_SPREAD = 0.3
_SMALL_LAYER = 10


@dataclass(frozen=True)
class RBMLearner(Learner[Train]):
    """A learner from visible rows and a model to start at."""

    #: One pass over a chunk of rows, for a learner that works in minibatches.
    resume: Resume | None = None


def _sampling(persistent: bool) -> RBMLearner:
    return RBMLearner(
        partial(train_by_sampling, persistent=persistent),
        handles_missing=True,
        resume=partial(train_on_chunk, persistent=persistent),
    )


RBM_LEARNERS = {
    "pcd": _sampling(persistent=True),
    "cd": _sampling(persistent=False),
    "exact": RBMLearner(train_exactly, handles_missing=True),
    "bp": RBMLearner(train_by_propagation, handles_missing=True),
    "pl": RBMLearner(train_by_pseudo_likelihood, handles_missing=True),
}


def first_model(
    learner: RBMLearner, data: VisibleRows, mask: Bools, settings: TrainingSettings
) -> BipartiteModel:
    """Return small random weights, and biases that give each column its mean."""
    spread = _SAMPLED_SPREAD
    if learner.resume is None:
        spread = _BATCH_SPREAD / np.sqrt(max(mask.shape) / _SMALL_LAYER + 1)
    rng = np.random.default_rng([settings.seed, 1])
    weights = rng.normal(0, spread, mask.shape) * mask
    if settings.positive:
        weights = np.abs(weights)
    # Each hidden unit is on half of the time.
    visible = logit(data.means) - weights.sum(axis=0) / 2
    return BipartiteModel(weights, visible, -weights @ data.means, connectivity=mask)
