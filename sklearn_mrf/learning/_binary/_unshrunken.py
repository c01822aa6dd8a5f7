"""Fits on a selected graph, under a prior that only keeps the weights finite."""

from dataclasses import replace

import numpy as np

from ..._utils.edges import neighbourhoods, node_sums
from ..._utils.types import Ints
from ...models import BinaryModel
from .._learner import Fit
from .._prior import PSEUDO_USES, WEAK_PRIOR
from .._settings import Settings
from ._data import BinaryData
from ._gap_em import fit_graph_with_gaps
from ._likelihood import likelihood_is_cheap, maximum_likelihood
from ._patterns import PatternTable
from ._pseudo_likelihood import maximum_pseudo_likelihood


def pooled_fit(table: PatternTable, edges: Ints) -> BinaryModel:
    """Return the model of the nodes' regressions on a graph.

    An edge's two coefficients are averaged by their precisions. Each bias then keeps
    its node's log-odds where they were, at the centre of its regression.
    """
    p = table.data.n_nodes
    arcs = neighbourhoods(edges, p)
    slopes = np.empty(edges.shape)
    precisions = np.empty(edges.shape)
    centres = np.empty(edges.shape)
    intercepts = np.empty(p)
    for node in range(p):
        own = slice(arcs.starts[node], arcs.starts[node + 1])
        neighbours = arcs.neighbours[own]
        _, fit = table.regress(node, neighbours)
        ends = arcs.edge_of[own], (neighbours < node).view(np.int8)
        terms = slice(1, len(neighbours) + 1)
        intercepts[node] = fit.coefficients[0]
        slopes[ends] = fit.coefficients[terms]
        precisions[ends] = 1 / np.linalg.inv(fit.information).diagonal()[terms]
        centres[ends] = fit.information[0, terms] / fit.information[0, 0]
    weights = (slopes * precisions).sum(axis=1) / precisions.sum(axis=1)
    biases = intercepts + node_sums(edges, (slopes - weights[:, None]) * centres, p)
    return BinaryModel.from_edges(edges, weights, biases, names=table.data.names)


def joint_fit(
    data: BinaryData,
    edges: Ints,
    start: BinaryModel,
    settings: Settings,
    *,
    is_guide: bool,
) -> tuple[Fit[BinaryModel], BinaryData | None]:
    """Maximise the likelihood where that is cheap, and else the pseudo-likelihood.

    The latter also returns the complete rows that it fitted, to calibrate on. A
    guide only fills gaps, for which good conditionals are enough.
    """
    data = data.without_design()
    exact = replace(settings, l2=WEAK_PRIOR)
    if likelihood_is_cheap(data, edges, settings.max_memory):
        return maximum_likelihood(data, edges, exact, start), None
    # A fixed seed keeps EM's draws from depending on random_state.
    pseudo = replace(settings, l2=PSEUDO_USES * WEAK_PRIOR, seed=0)
    fit, completed = fit_graph_with_gaps(
        maximum_pseudo_likelihood, data, edges, pseudo, start, loosely=True
    )
    if is_guide or not likelihood_is_cheap(completed, edges, settings.max_memory):
        return fit, completed
    # Only the gaps were too costly. The conditionals see a link between tight groups
    # in just the few rows where a group disagrees, so the likelihood has the last step.
    last = maximum_likelihood(completed, edges, exact, fit.model)
    return replace(last, n_iter=fit.n_iter, problem=fit.problem or last.problem), None
