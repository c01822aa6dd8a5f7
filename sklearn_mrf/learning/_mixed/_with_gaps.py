"""EM around a learner of complete rows.

A penalty that the learner chooses is chosen once, on rows completed under the graph
search's fit. Rows completed under a dense fit would repeat its noise as if real.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._utils.parallel import blas_threads
from ..._utils.types import Ints
from ...models import MixedModel
from .._learner import Fit
from .._pairs import shared_counts
from .._settings import PathSettings
from ._canonical import Canonical, with_constants_filled
from ._data import MixedData
from ._graph import adjacency
from ._missing import Gaps, one_draw_a_case
from ._stepwise import search_rows

Learn = Callable[[MixedData, Ints, PathSettings], Fit[MixedModel]]

# Below this share of rows, a pair is filled in more often than it is seen.
_SELDOM = 0.5


def _by_em(
    learn: Learn, selects: bool, data: MixedData, pairs: Ints, settings: PathSettings
) -> Fit[MixedModel]:
    canonical = Canonical(data)
    data = canonical.data
    pairs = canonical.pairs(pairs)
    shares = shared_counts(~np.isnan(data.rows), data)[tuple(pairs.T)] / data.total
    # The rows say nothing about a pair that none of them shows.
    pairs = pairs[shares > 0]
    selects = selects and settings.alpha != 0
    chosen = start = None
    if len(pairs) and (selects or settings.choose_l2):
        usual = PathSettings(max_memory=settings.max_memory, n_jobs=settings.n_jobs)
        guide = search_rows(data, pairs, usual)
        start = guide.terms
        if selects:
            # The search counts only the rows that show a pair, so it vets these.
            supported = adjacency(guide.search.edges, data.n_nodes)[tuple(pairs.T)]
            pairs = pairs[supported | (shares[shares > 0] >= _SELDOM)]
        chosen = learn(
            one_draw_a_case(start.table), pairs, settings.amended(calibrate=False)
        )
        if chosen.l2 is not None:
            settings = settings.amended(choose_l2=False, l2=chosen.l2)
        if selects:
            settings = settings.amended(alpha=chosen.alpha)
    inner = settings.amended(calibrate=False)
    settled = Gaps(data, start).settle(lambda rows, _: learn(rows, pairs, inner))
    rows = canonical.restored(settled.statistics.table)
    fit = settled.annotate(learn(rows, canonical.original_pairs(pairs), settings))
    return fit if chosen is None else replace(fit, path=chosen.path)


def with_gaps(
    learn: Learn,
    data: MixedData,
    pairs: Ints,
    settings: PathSettings,
    *,
    selects: bool = False,
) -> Fit[MixedModel]:
    """Run a learner on rows that may have gaps. One that ``selects`` uses ``alpha``."""
    data = with_constants_filled(data)
    if data.complete:
        return learn(data, pairs, settings)
    with blas_threads(1):
        return _by_em(learn, selects, data, pairs, settings)
