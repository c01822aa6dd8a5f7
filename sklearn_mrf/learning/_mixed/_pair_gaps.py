"""Completions that are exact enough for the partial correlations of collinear columns.

The search's EM ends when the correlations stand still. What a column's neighbours leave
of it is then still falling, if that is little, and all its pairs depend on that.
"""

import numpy as np

from ..._utils.types import Floats, Ints
from .._settings import PathSettings
from ._graph import adjacency
from ._known_graph import fit_graph
from ._missing import Gaps
from ._pair_families import LEAST_LEFT, Families
from ._terms import Terms

# A fit's gradient may be this many standard errors from zero, where least is left.
_GUIDE_ERROR = 0.1
# A fit's usual prior would add noise to the draws of a well predicted measurement.
_FAINT_PRIOR = 1e-6


def _variances(terms: Terms, edges: Ints) -> Floats:
    """Return what its neighbours leave of each feature."""
    graph = adjacency(edges, terms.data.n_nodes)
    return Families(terms, graph, {}).variances().clip(LEAST_LEFT)


class _ResidualGaps(Gaps):
    """Also measures how far the residual variances move."""

    def _watched(self, terms: Terms) -> Floats:
        # The logarithm of a variance has a standard error of the root of 2 / n.
        logs = np.log(_variances(terms, self._edges)) / np.sqrt(2)
        return np.append(super()._watched(terms), logs)


def completed_on(edges: Ints, start: Terms, settings: PathSettings) -> Terms:
    """Return the rows as EM on a graph completes them, going on from ``start``."""
    tol = _GUIDE_ERROR * np.sqrt(_variances(start, edges).min() / start.data.total)
    own = settings.amended(
        tol=tol, max_iter=None, choose_l2=False, l2=_FAINT_PRIOR, calibrate=False
    )
    gaps = _ResidualGaps(start.table.observed, start)
    gaps.prepare_for(edges)
    settled = gaps.settle(
        lambda rows, fit: fit_graph(rows, edges, own, fit.model if fit else None)
    )
    return settled.statistics
