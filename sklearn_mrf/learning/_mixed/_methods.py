"""The learners of mixed models, by the names that ``method=`` takes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from ..._utils.types import Ints
from ...models import MixedModel
from .._learner import Fit, Learner
from .._settings import PathSettings
from ._data import MixedData
from ._group_lasso import group_lasso
from ._known_graph import maximum_likelihood, maximum_pseudo_likelihood
from ._stepwise import stepwise
from ._with_gaps import with_gaps


@dataclass(frozen=True)
class MixedLearner(Learner[Callable[[MixedData, Ints, PathSettings], Fit[MixedModel]]]):
    """A function from rows, the allowed pairs and settings to a fit."""

    honours_positive: bool = False
    #: It chooses among the allowed pairs. Any other learner gives each one an edge.
    learns_graph: bool = False


def _taking_gaps(learner: MixedLearner) -> MixedLearner:
    """Return a learner of complete rows with EM around it."""
    if learner.handles_missing:
        return learner
    fit = partial(with_gaps, learner.fit, selects=learner.learns_graph)
    return replace(learner, fit=fit, handles_missing=True)


_LEARNERS = {
    "stepwise": MixedLearner(stepwise, handles_missing=True, learns_graph=True),
    "group-lasso": MixedLearner(group_lasso, learns_graph=True),
    "pl": MixedLearner(maximum_pseudo_likelihood),
    "exact": MixedLearner(maximum_likelihood),
}
MIXED_LEARNERS = {name: _taking_gaps(learner) for name, learner in _LEARNERS.items()}
