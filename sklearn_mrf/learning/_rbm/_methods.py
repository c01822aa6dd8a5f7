"""The learners of restricted Boltzmann machines, and where they start."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..._utils.types import Bools
from ...models import BipartiteModel
from .._learner import Learner
from .._settings import TrainingSettings
from ._batch import train_by_propagation, train_by_pseudo_likelihood, train_exactly
from ._data import VisibleRows
from ._sampling import train_by_sampling, train_on_chunk
from ._start import batch_start, persistent_start, sampled_start
from ._trainer import RBMFit

# The rows, the start and the progress have the types of the kind of visible unit.
Train = Callable[[Any, Any, TrainingSettings], RBMFit]
Resume = Callable[[Any, Any, Any, TrainingSettings], RBMFit]
Start = Callable[[VisibleRows, Bools, TrainingSettings], BipartiteModel]


@dataclass(frozen=True)
class RBMLearner(Learner[Train]):
    """A learner from visible rows and a model to start at."""

    #: Makes that model, from the rows and the allowed edges.
    start: Start = batch_start
    #: One pass over a chunk of rows, for a learner that works in minibatches.
    resume: Resume | None = None


def _sampling(start: Start, persistent: bool) -> RBMLearner:
    return RBMLearner(
        partial(train_by_sampling, persistent=persistent),
        handles_missing=True,
        start=start,
        resume=partial(train_on_chunk, persistent=persistent),
    )


RBM_LEARNERS = {
    "pcd": _sampling(persistent_start, persistent=True),
    "cd": _sampling(sampled_start, persistent=False),
    "exact": RBMLearner(train_exactly, handles_missing=True),
    "bp": RBMLearner(train_by_propagation, handles_missing=True),
    "pl": RBMLearner(train_by_pseudo_likelihood, handles_missing=True),
}
