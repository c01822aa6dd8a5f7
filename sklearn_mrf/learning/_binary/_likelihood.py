"""Exact maximum likelihood, on the junction tree."""

import numpy as np

from ..._kernels.hidden_cells import RowSolver
from ..._kernels.junction_tree import JunctionTree
from ..._utils.edges import neighbourhoods
from ..._utils.types import MISSING, Floats, Ints
from ...inference._binary import (
    compile_tree,
    fits,
    moments,
    require_fit,
    solve_in_parts,
)
from ...models import BinaryModel
from .._learner import Fit
from .._settings import Settings
from ._data import BinaryData
from ._optimise import Loss, blank_model, minimise

_WAY_OUT = "Use method='pl', or pass a sparser graph."
# No row's gaps are wider than the whole graph, which is known to fit.
_ANY_SIZE = 2.0**31
# The likelihood is cheap if one pass handles at most this many table entries.
_CHEAP_ENTRIES = 2**21
_ENTRY_BYTES = 8
# Planning the tree of a row's gaps costs as much as this many entries a gap.
_GAP_ENTRIES = 60


def learning_tree(
    edges: Ints, n_nodes: int, max_memory: float, way_out: str = _WAY_OUT
) -> JunctionTree:
    """Return the graph's junction tree, or an error that points to another learner."""
    arcs = neighbourhoods(edges, n_nodes)
    return require_fit(compile_tree(arcs, max_memory), arcs, max_memory, way_out)


def likelihood_is_cheap(
    data: BinaryData, edges: Ints, max_memory: float, for_gaps: float = 0
) -> bool:
    """Return whether the model's junction tree and those of the gaps are small.

    The latter may always have ``for_gaps`` entries.
    """
    memory = min(max_memory, 4 * _CHEAP_ENTRIES * _ENTRY_BYTES)
    tree = compile_tree(neighbourhoods(edges, data.n_nodes), memory)
    if not fits(tree, memory):
        return False
    if data.complete:
        return tree.entries <= _CHEAP_ENTRIES
    n_gaps = (data.without_design().collapsed().rows == MISSING).sum(axis=1)
    # With m links, gaps have a clique of at most sqrt(2 m) + 1, and rarely a tree wider
    # than that or m / 5. All the cliques of k linked gaps hold 2^(k + 1) entries.
    n_links = len(edges) * (n_gaps / data.n_nodes) ** 2
    widths = np.minimum(n_gaps, np.maximum(np.sqrt(2 * n_links) + 1, n_links / 5))
    log_entries = np.minimum(widths + 1, np.log2(tree.entries))
    row_entries = 2**log_entries + _GAP_ENTRIES * n_gaps + len(edges)
    spare = _CHEAP_ENTRIES - tree.entries
    return spare >= 0 and row_entries.sum() <= max(spare, for_gaps)


def expected_statistics(
    model: BinaryModel, data: BinaryData, n_jobs: int | None = None
) -> tuple[float, Floats, Floats]:
    """Return the mean log mass, and the edge and node means given the seen cells."""

    def job(solver: RowSolver, part: slice) -> Floats:
        rows = data.rows[part]
        frequencies = data.frequencies[part]
        means = np.empty(rows.shape)
        pairs = np.zeros(len(model.edges))
        log_mass = solver.expect(rows, means, frequencies, pairs)
        return np.concatenate([[frequencies @ log_mass], pairs, frequencies @ means])

    parts = solve_in_parts(model, data.rows, job, max_entries=_ANY_SIZE, n_jobs=n_jobs)
    sums = np.sum(list(parts), axis=0) / data.total
    log_mass, pairs, nodes = np.split(sums, [1, 1 + len(model.edges)])
    return log_mass.item(), pairs, nodes


def likelihood_loss(data: BinaryData, edges: Ints, settings: Settings) -> Loss:
    """Return the mean negative log-likelihood of the observed cells.

    Its gradient is the model's moments less the data's, or their expectations.
    """
    tree = learning_tree(edges, data.n_nodes, settings.max_memory)
    # Complete rows enter by their moments, which no step changes.
    whole = data
    gappy = None
    if not data.complete:
        data = data.without_design().collapsed()
        has_gaps = (data.rows == MISSING).any(axis=1)
        whole = data.take(~has_gaps)
        gappy = data.take(has_gaps)
        blank = blank_model(edges, data.n_nodes)
    share = whole.total / data.total
    whole_pairs = share * whole.pair_means(edges) if share else np.zeros(len(edges))
    whole_nodes = share * whole.means if share else np.zeros(data.n_nodes)

    def statistics(weights: Floats, biases: Floats) -> tuple[float, Floats, Floats]:
        log_mass = float(weights @ whole_pairs + biases @ whole_nodes)
        if gappy is None:
            return log_mass, whole_pairs, whole_nodes
        model = blank._with(weights, biases)
        hidden_mass, pairs, nodes = expected_statistics(model, gappy, settings.n_jobs)
        rest = gappy.total / data.total
        return (
            log_mass + rest * hidden_mass,
            whole_pairs + rest * pairs,
            whole_nodes + rest * nodes,
        )

    def loss(weights: Floats, biases: Floats) -> tuple[float, Floats, Floats]:
        log_z, model_nodes, model_pairs = moments(
            tree, weights, biases, settings.n_jobs
        )
        log_mass, pairs, nodes = statistics(weights, biases)
        return log_z - log_mass, model_pairs - pairs, model_nodes - nodes

    return loss


def maximum_likelihood(
    data: BinaryData,
    edges: Ints,
    settings: Settings,
    start: BinaryModel | None = None,
    l1: float | Floats = 0.0,
) -> Fit[BinaryModel]:
    """With missing cells, this climbs straight to the point that EM converges to."""
    loss = likelihood_loss(data, edges, settings)
    return minimise(loss, data, edges, settings, start, l1)
