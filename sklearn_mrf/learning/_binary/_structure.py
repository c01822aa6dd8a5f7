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
from ._stepwise import stepwise

# A count is a mean times a total, which can round to just over one case.
_ONE_CASE = 1 + 1e-9
# Below this share of rows, a pair is filled in more often than it is seen.
_SELDOM = 0.5


@dataclass(frozen=True)
class StructureLearner(
    Learner[Callable[[Imputed, Ints, PathSettings], Fit[BinaryModel]]]
):
    """A learner that chooses among the allowed edges."""

    #: Under EBIC it standardises the columns, which one case of an answer cannot bear.
    ebic_standardises: bool = False
    #: It can learn from rows that were kept for their sums.
    honours_min_sum: bool = False
    #: Its model can take further edges, for correlations that its graph misses.
    links_missed_pairs: bool = False


def _check_sums(data: BinaryData, min_sum: int) -> None:
    """Refuse rows that cannot have been kept for this sum, or that say nothing."""
    n_below = np.count_nonzero(np.count_nonzero(data.rows, axis=1) < min_sum)
    if n_below:
        advice = "Remove those rows, or lower min_sum."
        if np.count_nonzero(data.rows != 1, axis=1).min() >= min_sum:
            advice = (
                "Every row would meet it with off and on exchanged, so the coding may"
                " be reversed: for 1 = yes and 2 = no, pass coding=(2, 1). Otherwise"
                " remove those rows, or lower min_sum."
            )
        raise ValueError(
            f"min_sum={min_sum} says that only rows with at least {min_sum} columns on"
            f" were kept, but {n_below} of the {len(data.rows)} rows have fewer."
            f" {advice}"
        )
    if np.count_nonzero(data.rows == 1, axis=1).max() <= min_sum:
        raise ValueError(
            f"No row has more than min_sum={min_sum} columns on, so the rule that kept"
            " the rows cannot be told from the columns' own links."
        )


def _vetted(
    table: Imputed, pairs: Ints, settings: PathSettings
) -> tuple[Imputed, Ints]:
    """Drop the seldom seen pairs that their own rows do not support.

    Completed rows repeat whatever a pair's few rows show by chance, as if all the rows
    had shown it. The graph search counts only those that did.
    """
    coverage = table.completed.coverage
    if coverage is None or settings.alpha == 0:
        return table, pairs
    is_seldom = coverage.shares < _SELDOM
    if not is_seldom.any():
        return table, pairs
    usual = PathSettings(max_memory=settings.max_memory, n_jobs=settings.n_jobs)
    supported = stepwise(table, pairs, usual).model._weights_on(pairs) != 0
    # Those that pass pay no more. A higher penalty on them would drag the common one
    # down, and let false edges in among the other pairs.
    charged = coverage._replace(shares=np.where(is_seldom, 1.0, coverage.shares))
    completed = replace(table.completed, coverage=charged)
    return table._replace(completed=completed), pairs[supported | ~is_seldom]


def learn_structure(
    learner: StructureLearner, data: BinaryData, edges: Ints, settings: PathSettings
) -> Fit[BinaryModel]:
    """Return the fit, in which columns that are constant, or all but, are isolated."""
    isolated = data.constant
    if learner.ebic_standardises and settings.criterion == "ebic":
        minority = np.minimum(data.means, 1 - data.means) * data.observed
        isolated = isolated | (minority <= _ONE_CASE)
    if settings.min_sum:
        _check_sums(data, settings.min_sum)
        # An isolated column that is always on leaves the others less to reach.
        n_always_on = int(np.count_nonzero(data.means[isolated]))
        settings = replace(settings, min_sum=max(settings.min_sum - n_always_on, 0))

    def learn(varying: BinaryData, inside: Ints) -> Fit[BinaryModel]:
        inside = identified_edges(varying, inside)
        if learner.handles_missing:
            return learner.fit(Imputed(varying, varying, None), inside, settings)
        table, inside = _vetted(impute(varying, inside, settings), inside, settings)
        fit = learner.fit(table, inside, settings)
        if table.guide is None:
            return fit
        problem = fit.problem or table.guide.problem
        return replace(fit, n_iter=table.guide.n_iter, problem=problem)

    return fit_around(learn, data, edges, isolated)
