"""Completing binary rows before their graph is known.

EM around a sparse learner would start from rows whose associations the gaps have
diluted, select no edge, and stay there. So a lightly penalised dense model completes
the rows, and the graph is selected afterwards.
"""

from dataclasses import replace

import numpy as np

from ..._utils.parallel import short_slices
from ..._utils.types import MISSING, Floats, Ints
from ...models import BinaryModel
from .._fit import Fit
from ._data import BinaryData
from ._isolate import fit_around
from ._missing import complete_rows, expectation_maximisation
from ._pseudo_likelihood import maximum_pseudo_likelihood

_PRIOR = 1.0
_MAX_DEGREE = 40


def _pairwise(data: BinaryData) -> tuple[Floats, Floats]:
    """Return each pair's weight of rows that show both, and its association in them."""
    counts, products = np.zeros((2, data.n_nodes, data.n_nodes))
    for part in short_slices(len(data.rows), 100 * data.n_nodes):
        seen = (data.rows[part] != MISSING) * np.sqrt(data.frequencies[part, None])
        centred = (data.rows[part] - data.means) * seen
        counts += seen.T @ seen
        products += centred.T @ centred
    variances = data.means * (1 - data.means)
    spread = np.sqrt(counts * np.outer(variances, variances))
    return counts, np.abs(products) / spread.clip(1e-300)


def impute(
    data: BinaryData, edges: Ints, seed: int, n_jobs: int | None
) -> tuple[BinaryData, Fit[BinaryModel]]:
    """Return weighted complete rows with their ``coverage``, and the EM fit."""
    data = data.collapsed()
    counts, strengths = _pairwise(data)
    if len(edges) > _MAX_DEGREE * data.n_nodes:
        least = np.sort(strengths, axis=1)[:, -_MAX_DEGREE]
        edges = edges[strengths[tuple(edges.T)] >= least[edges].min(axis=1)]

    def learn(varying: BinaryData, edges: Ints) -> Fit[BinaryModel]:
        def step(rows: BinaryData, last: Fit | None) -> Fit[BinaryModel]:
            start = None if last is None else last.model
            return maximum_pseudo_likelihood(
                rows, edges, l2=_PRIOR, start=start, tol=1e-4, n_jobs=n_jobs
            )

        return expectation_maximisation(varying, step, seed, n_jobs, tolerance=0.02)[0]

    guide = fit_around(learn, data, data.informative(edges), data.constant)
    rows = complete_rows(guide.model, data, seed, n_jobs)
    return replace(rows, coverage=counts / data.total), guide
