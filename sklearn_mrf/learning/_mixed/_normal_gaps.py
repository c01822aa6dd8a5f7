"""Gaps in measurements, filled by the Gaussian family's own EM.

If a series begins late, its gaps hold nearly all the information on some coefficients.
EM on draws then crawls, and the draws' noise outweighs the rows. But given the discrete
columns the measurements are normal, and that family reaches the maximum without draws.
"""

from dataclasses import replace

import numpy as np

from ..._kernels.mixed_worths import whiten
from ..._utils.linear import symmetric_root
from ..._utils.types import Bools, Floats, Ints
from ...inference._gaussian import condition_rows
from .._gaussian import GaussianData, Moments, Normal, refit
from .._learner import Fit
from .._settings import PathSettings
from ._data import MixedData
from ._graph import adjacency
from ._terms import DETERMINED, Terms

# A step of EM covers the share of the way that the observed cells have of the
# information. Below this share, it would seem to have settled long before it has.
_LEAST_SHARE = 0.15


def _varying_rows(data: MixedData) -> GaussianData:
    values = data.values[data.places[~data.constant]]
    return GaussianData(np.ascontiguousarray(values.T), data.frequencies)


def normal_fit(data: MixedData, edges: Ints, n_jobs: int | None) -> Fit[Normal]:
    """Fit the standardised columns that vary, which must all be measurements."""
    inside = ((~data.constant).cumsum() - 1)[edges]
    return refit(_varying_rows(data), inside, PathSettings(n_jobs=n_jobs))


def with_expected_moments(
    data: MixedData, normal: Normal, n_jobs: int | None
) -> MixedData:
    """Return complete rows with the moments that such a fit expects of the table.

    No fit of measurements alone depends on anything else.
    """
    mean, covariance, _ = _varying_rows(data).expect(normal, n_jobs)
    steps = np.sqrt(len(mean)) * symmetric_root(covariance)
    standard = mean + np.vstack([steps, -steps])
    varies = ~data.constant
    rows = np.tile(data.rows[0], (len(standard), 1))
    rows[:, varies] = data.centres[varies] + data.scales[varies] * standard
    weights = np.full(len(rows), data.total / len(rows))
    return replace(data.without_design(), rows=rows, weights=weights)


def shown_directions(terms: Terms, node: int, design: Floats) -> tuple[Floats, Floats]:
    """Return the shares of a design's information in the rows that show a node.

    They come with their orthonormal lines. Those without any, as under skip logic, are
    left out.
    """
    weights = terms.data.frequencies / terms.data.total
    white = whiten((design * weights) @ design.T, DETERMINED) @ design
    shares, vectors = np.linalg.eigh((white * (weights * ~terms.gaps[node])) @ white.T)
    is_shown = shares > DETERMINED
    return shares[is_shown], vectors.T[is_shown] @ white


def least_shares(terms: Terms, graph: Bools, among: Bools) -> Floats:
    """Return the least that each of some nodes' own rows tell of a coefficient.

    That is a share of what all the rows would. It is 1 for the other nodes.
    """
    data = terms.data
    least = np.ones(data.n_nodes)
    for node in np.flatnonzero(terms.gaps.any(axis=1) & among).tolist():
        design = terms.design(np.flatnonzero(graph[node]).tolist())
        least[node] = shown_directions(terms, node, design)[0].min(initial=1)
    return least


def would_crawl(terms: Terms, edges: Ints) -> bool:
    """Return whether some measurement's rows tell little of its regression."""
    graph = adjacency(edges, terms.data.n_nodes)
    return bool(least_shares(terms, graph, ~terms.is_discrete).min() < _LEAST_SHARE)


def _features_and_graph(terms: Terms, edges: Ints) -> tuple[Ints, Bools]:
    """Return the node of each feature that bears on the measurements, and its links."""
    graph = adjacency(edges, terms.data.n_nodes)
    is_used = ~terms.is_discrete | graph[~terms.is_discrete].any(axis=0)
    nodes = np.flatnonzero(is_used).repeat(terms.widths[is_used])
    # Linking all the discrete features conditions on them.
    graph |= np.outer(terms.is_discrete, terms.is_discrete)
    return nodes, graph[np.ix_(nodes, nodes)]


def _completed(rows: Floats, normal: Normal, seed: int) -> Floats:
    """Return some rows with each gap drawn, given the row's observed cells."""
    K, C, log_det, *_ = normal.solution
    # What a whole draw's observed cells leave of it is a draw of the gaps' residuals.
    noise = np.random.default_rng(seed).standard_normal(rows.shape) @ symmetric_root(C)
    return condition_rows(rows - noise, normal.mean, K, log_det).means + noise


class Redrawer:
    """Draws the measurements' gaps from their best fit on a graph, given the levels."""

    def __init__(self, edges: Ints, seed: int) -> None:
        self._edges = edges
        self._seed = seed
        self._last: Moments | None = None

    def _fit(self, shown: GaussianData, filled: Floats, graph: Bools) -> Fit[Normal]:
        """Go on from the last fit, since fresh starts end apart on a flat ridge."""
        start = self._last or replace(shown, rows=filled).first_moments
        edges = np.argwhere(np.triu(graph, 1))
        fit = refit(shown.collapsed(), edges, PathSettings(), start)
        self._last = Moments(fit.model.mean, fit.model.solution.covariance)
        return fit

    def __call__(self, terms: Terms) -> Terms:
        """Return completed rows with the same levels, and new measurements."""
        data = terms.data
        nodes, graph = _features_and_graph(terms, self._edges)
        is_measured = ~terms.is_discrete[nodes]
        filled = np.ascontiguousarray(terms.design(np.unique(nodes).tolist())[1:].T)
        # The observed cells' units stay the same from step to step.
        measured = data.continuous
        centres = terms.table.observed.centres[measured]
        scales = terms.table.observed.scales[measured]
        filled[:, is_measured] = (data.rows[:, measured] - centres) / scales
        shown = np.where(terms.gaps[nodes].T & is_measured, np.nan, filled)
        fit = self._fit(GaussianData(shown, data.frequencies), filled, graph)
        if fit.problem:
            return terms
        drawn = _completed(shown, fit.model, self._seed)[:, is_measured]
        rows = data.rows.copy()
        rows[:, measured] = centres + scales * drawn
        rows = np.where(terms.gaps.T, rows, data.rows)
        return Terms(terms.table._replace(rows=replace(data, rows=rows)))
