"""What every structure learner needs around it: rare columns, and gaps."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._utils.types import Ints
from ...models import BinaryModel
from .._learner import Fit, Learner
from .._settings import PathSettings
from ._data import BinaryData
from ._finite import identified_edges
from ._impute import Imputed, impute
from ._isolate import fit_around

# A count is a mean times a total, which can round to just over one case.
_ONE_CASE = 1 + 1e-9


@dataclass(frozen=True)
class StructureLearner(
    Learner[Callable[[Imputed, Ints, PathSettings], Fit[BinaryModel]]]
):
    """A learner that chooses among the allowed edges."""

    #: Under EBIC it standardises the columns, which one case of an answer cannot bear.
    ebic_standardises: bool = False


def learn_structure(
    learner: StructureLearner, data: BinaryData, edges: Ints, settings: PathSettings
) -> Fit[BinaryModel]:
    """Return the fit, in which columns that are constant, or all but, are isolated."""
    isolated = data.constant
    if learner.ebic_standardises and settings.criterion == "ebic":
        minority = np.minimum(data.means, 1 - data.means) * data.observed
        isolated = isolated | (minority <= _ONE_CASE)

    def learn(varying: BinaryData, inside: Ints) -> Fit[BinaryModel]:
        inside = identified_edges(varying, inside)
        table = impute(varying, inside, settings)
        fit = learner.fit(table, inside, settings)
        if table.guide is None:
            return fit
        problem = fit.problem or table.guide.problem
        return replace(fit, n_iter=table.guide.n_iter, problem=problem)

    return fit_around(learn, data, edges, isolated)
