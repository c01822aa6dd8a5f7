"""Completing binary rows before their graph is known.

EM around a sparse learner would start from rows whose associations the gaps have
diluted, select no edge, and stay there. So a lightly penalised dense model completes
the rows, and the graph is selected afterwards.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._utils.parallel import short_slices
from ..._utils.types import MISSING, TINY, Floats, Ints
from ...models import BinaryModel
from .._learner import Fit
from .._settings import Settings
from ._data import BinaryData
from ._isolate import fit_around
from ._missing import complete_rows, fit_with_gaps
from ._pseudo_likelihood import maximum_pseudo_likelihood

# The guide only fills cells in, so it is fitted loosely, under a unit normal prior.
_PRIOR = 1.0
_TOL = 1e-4
_EM_TOLERANCE = 0.02
# On wide tables, the guide keeps only so many of each column's closest associates.
_MAX_DEGREE = 40


class Imputed(NamedTuple):
    """A table as it was observed, and as distinct complete rows."""

    observed: BinaryData
    #: With its ``coverage``, if there were gaps.
    completed: BinaryData
    #: The EM fit that filled them, if any.
    guide: Fit[BinaryModel] | None


def _pairwise(data: BinaryData) -> tuple[Floats, Floats]:
    """Return each pair's weight of rows that show both, and its z-score in them."""
    counts, products = np.zeros((2, data.n_nodes, data.n_nodes))
    for part in short_slices(len(data.rows), 100 * data.n_nodes):
        seen = (data.rows[part] != MISSING) * np.sqrt(data.frequencies[part, None])
        centred = (data.rows[part] - data.means) * seen
        counts += seen.T @ seen
        products += centred.T @ centred
    variances = data.means * (1 - data.means)
    spread = np.sqrt(counts * np.outer(variances, variances))
    return counts, np.abs(products) / spread.clip(TINY)


def impute(observed: BinaryData, edges: Ints, settings: Settings) -> Imputed:
    """Return the table with its gaps filled by weighted completions."""
    data = observed.collapsed()
    if data.complete:
        return Imputed(observed, data, None)
    counts, strengths = _pairwise(data)
    if len(edges) > _MAX_DEGREE * data.n_nodes:
        least = np.sort(strengths, axis=1)[:, -_MAX_DEGREE]
        edges = edges[strengths[tuple(edges.T)] >= least[edges].min(axis=1)]
    loose = replace(settings.resources(), l2=_PRIOR, tol=_TOL)

    def learn(varying: BinaryData, inside: Ints) -> Fit[BinaryModel]:
        def maximise(rows: BinaryData, last: Fit | None) -> Fit[BinaryModel]:
            start = None if last is None else last.model
            return maximum_pseudo_likelihood(rows, inside, loose, start)

        return fit_with_gaps(varying, maximise, loose, _EM_TOLERANCE)[0]

    guide = fit_around(learn, data, data.informative(edges), data.constant)
    completed = complete_rows(guide.model, data, settings)
    return Imputed(observed, replace(completed, coverage=counts / data.total), guide)
