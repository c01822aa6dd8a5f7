"""The learners of mixed models, by the names that ``method=`` takes."""

from collections.abc import Callable
from dataclasses import dataclass

from ..._utils.types import Ints
from ...models import MixedModel
from .._learner import Fit, Learner
from .._settings import PathSettings
from ._data import MixedData
from ._known_graph import maximum_pseudo_likelihood


@dataclass(frozen=True)
class MixedLearner(Learner[Callable[[MixedData, Ints, PathSettings], Fit[MixedModel]]]):
    """A function from rows, the allowed pairs and settings to a fit."""

    honours_positive: bool = False
    #: It chooses among the allowed pairs. Any other learner gives each one an edge.
    learns_graph: bool = False


MIXED_LEARNERS: dict[str, MixedLearner] = {
    "pl": MixedLearner(maximum_pseudo_likelihood),
}
