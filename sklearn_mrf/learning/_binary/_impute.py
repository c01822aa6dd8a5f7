"""Completing binary rows before their graph is known.

EM around a sparse learner would start from rows whose associations the gaps have
diluted, select no edge, and stay there. So a lightly penalised dense model completes
the rows, and the graph is selected afterwards.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._utils.edges import neighbourhoods
from ..._utils.types import TINY, Floats, Ints
from ...models import BinaryModel
from .._learner import Fit
from .._settings import Settings
from ._data import BinaryData, Coverage
from ._gap_em import fit_graph_with_gaps
from ._isolate import fit_around
from ._missing import complete_rows
from ._pseudo_likelihood import maximum_pseudo_likelihood

# The guide only fills cells in, so it is fitted loosely, under a unit normal prior.
_PRIOR = 1.0
# Its gradient may be this many standard errors from zero.
_ERROR = 0.025
# On wide tables, the guide keeps only so many of each column's closest associates.
_MAX_DEGREE = 40


class Imputed(NamedTuple):
    """A table as it was observed, and as distinct complete rows."""

    observed: BinaryData
    #: With its ``coverage``, if there were gaps.
    completed: BinaryData
    #: The EM fit that filled them, if any.
    guide: Fit[BinaryModel] | None


def _pairwise(data: BinaryData, pairs: Ints) -> tuple[Floats, Floats]:
    """Return each pair's weight of rows that show both, and its z-score in them."""
    tables = data.seen_tables(pairs)
    counts = tables.sum(axis=(0, 1))
    means = data.means[pairs.T]
    first, second = np.arange(2)[:, None] - means[:, None]
    products = np.einsum("abe,ae,be->e", tables, first, second)
    spread = np.sqrt(counts * (means * (1 - means)).prod(axis=0))
    return counts, np.abs(products) / spread.clip(TINY)


def _closest(pairs: Ints, strengths: Floats, n_nodes: int) -> Ints:
    """Return the pairs that are among the strongest of either of their columns."""
    arcs = neighbourhoods(pairs, n_nodes)
    by_node = np.split(strengths[arcs.edge_of], arcs.starts[1:-1])
    least = np.array(
        [np.sort(own)[-_MAX_DEGREE:].min(initial=np.inf) for own in by_node]
    )
    return pairs[strengths >= least[pairs].min(axis=1)]


def impute(observed: BinaryData, edges: Ints, settings: Settings) -> Imputed:
    """Return the table with its gaps filled by weighted completions."""
    data = observed.collapsed()
    if data.complete:
        return Imputed(observed, data, None)
    counts, strengths = _pairwise(data, edges)
    coverage = Coverage(edges, counts / data.total)
    if len(edges) > _MAX_DEGREE * data.n_nodes:
        edges = _closest(edges, strengths, data.n_nodes)
    loose = replace(settings.resources(), l2=_PRIOR, tol=_ERROR / np.sqrt(data.total))

    def learn(varying: BinaryData, inside: Ints) -> Fit[BinaryModel]:
        return fit_graph_with_gaps(
            maximum_pseudo_likelihood, varying, inside, loose, loosely=True
        )[0]

    guide = fit_around(learn, data, data.informative(edges), data.constant)
    completed = complete_rows(guide.model, data, settings)
    return Imputed(observed, replace(completed, coverage=coverage), guide)
