"""The Gaussian learners on latent correlations, whose matrix may be indefinite."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..._utils.edges import symmetric_matrix
from ..._utils.types import Bools, Floats, Ints
from .._learner import Fit
from .._selection import Candidate, edge_cost, least_ebic, path_table, select_penalty
from .._settings import PathSettings
from ._data import GaussianData, Normal, PublishedCovariance
from ._known_graph import complete_fit
from ._latent import LatentCorrelations, lifts
from ._latent_gaps import latent_correlations
from ._latent_search import search_latent
from ._learners import GaussianFit, GaussianLearner, maximum_likelihood_fit
from ._missed import plain_misses, widened
from ._path import GlassoPath
from ._solver import NoSolutionError, inverse
from ._stand_ins import without_stand_ins

_TOL = 1e-6
# A fit must leave each node this share of the noise floor as its own variance. With
# less, the noise has made columns determine each other.
_LEAST_LEFT = 0.5
# The kernel's limit on an estimate, less its rounding.
_AT_BOUND = 0.999 - 1e-9


def _usable(latent: LatentCorrelations, allowed: Bools | None) -> Bools:
    return latent.is_seen if allowed is None else latent.is_seen & allowed


def _restricted(latent: LatentCorrelations, allowed: Bools | None) -> Bools | None:
    """Return the pairs that may have an edge, or None if all may."""
    usable = _usable(latent, allowed)
    return None if usable.sum() == len(usable) * (len(usable) - 1) else usable


def _is_sound(R: Floats) -> bool:
    """Return whether a matrix is definite, with no estimate at its bound."""
    if len(R) < 2:
        return True
    return np.abs(np.triu(R, 1)).max() < _AT_BOUND and inverse(R) is not None


def _definite(latent: LatentCorrelations) -> tuple[PublishedCovariance, bool]:
    """Return the estimates as R's packages would fit them, or else a repaired matrix.

    Also return whether it was repaired. Its noise is then too large to leave out of the
    sample size.
    """
    R = latent.first_moments.covariance
    if _is_sound(R):
        return latent.as_published(R), False
    of_cuts = float(np.median(latent.reliabilities) ** -2)
    return latent.as_published(latent.repaired, of_cuts), True


class _LatentPath(GlassoPath):
    """Each fold has correlations of its own, and scores them by the normal's loss."""

    def __init__(
        self, latent: LatentCorrelations, allowed: Bools | None, settings: PathSettings
    ) -> None:
        matrix, self.is_repaired = _definite(latent)
        super().__init__(matrix, _restricted(latent, allowed), settings)
        self._latent = latent

    def grid(self) -> Floats:
        """On a repaired matrix, end at a correlation's standard error.

        The repair shrinks as a ridge does, so held-out rows would favour no sparsity.
        """
        alphas = super().grid()
        if not self.is_repaired:
            return alphas
        return alphas[: max(np.sum(alphas >= self.data.effective_size**-0.5), 2)]

    def by_ebic(self) -> Fit[Normal]:
        """Follow qgraph where it has an answer, and else score each graph's own fit.

        On a repaired matrix, the score of shrunken fits is least at an end of the path.
        """
        if not self.is_repaired:
            return super().by_ebic()
        n = self.data.effective_size
        alphas = self.grid()
        cost = edge_cost(n, self.data.n_nodes**2, self.settings.gamma)
        losses: dict[bytes, float] = {}

        def scored(fit: Fit[Normal]) -> Candidate[Fit[Normal]]:
            graph = fit.model.solution.precision != 0
            np.fill_diagonal(graph, False)
            if (key := np.packbits(graph).tobytes()) not in losses:
                losses[key] = complete_fit(self.data, graph, None, None).loss
            n_edges = fit.model.n_edges
            return Candidate(fit, 2 * n * losses[key], n_edges, n_edges)

        def is_past_best(scores: list[float], _: Candidate[Fit[Normal]]) -> bool:
            return scores[-1] - min(scores) > cost * self.data.n_nodes

        candidates = map(scored, map(self._fitter(self.data), alphas))
        best = least_ebic(candidates, cost, is_past_best)
        return replace(best.fit, path=path_table(alphas, best.scores, best.n_edges))

    @cached_property
    def _cases(self) -> GaussianData:
        return self._latent.data.cases(self.settings.split_weights)

    def _part(self, weights: Floats) -> LatentCorrelations:
        rows = self._cases.reweighted(weights)
        return latent_correlations(rows, self._latent.is_ordinal)

    def held_out(
        self, train: Floats, test: Floats, alphas: Floats
    ) -> Iterator[tuple[float, int]]:
        # The loss is linear in the test's matrix, which therefore need not be definite.
        held = PublishedCovariance(self._part(test).steadied, test.sum())
        for fit in map(self._fitter(_definite(self._part(train))[0]), alphas):
            yield -held.expect(fit.model).log_likelihood * test.sum(), fit.model.n_edges


def _penalised_fit(
    latent: LatentCorrelations, allowed: Bools | None, settings: PathSettings
) -> GaussianFit:
    path = _LatentPath(latent, allowed, settings)
    fit = select_penalty(path, settings)
    return GaussianFit(**vars(fit), is_repaired=path.is_repaired)


def _steady_fit(
    latent: LatentCorrelations, graph: Bools, settings: PathSettings
) -> GaussianFit:
    """Fit a graph to the steadied estimates, shrunk as little as its cycles allow."""
    identity = np.eye(latent.n_nodes)
    tol = _TOL if settings.tol is None else settings.tol
    for lift in lifts(latent.noise_floor):
        R = (latent.steadied + lift * identity) / (1 + lift)
        try:
            fit = complete_fit(
                PublishedCovariance(R, latent.total), graph, tol, settings.max_iter
            )
        except NoSolutionError:
            continue
        least_left = 1 / fit.model.solution.precision.diagonal().max(initial=1)
        if least_left >= _LEAST_LEFT * min(latent.noise_floor, 1):
            break
    return GaussianFit(**vars(fit), is_repaired=lift > 0)


def _exact_fit(
    latent: LatentCorrelations, allowed: Bools | None, settings: PathSettings
) -> GaussianFit:
    matrix, is_repaired = _definite(latent)
    graph = _restricted(latent, allowed)
    if is_repaired and graph is not None:
        # A graph needs only its own pairs, which may well fit together.
        return replace(_steady_fit(latent, graph, settings), alpha=0.0)
    fit = maximum_likelihood_fit(matrix, graph, settings)
    # The normal's deviance has no chi-square distribution for these correlations.
    return replace(fit, deviance=None, is_repaired=is_repaired)


def _with_missed_pairs(
    fit: GaussianFit, latent: LatentCorrelations, settings: PathSettings
) -> GaussianFit:
    """Give the model edges for the correlations that it plainly misses."""
    matrix = latent.as_published(latent.steadied)
    shown = matrix.effective_size / latent.total
    reliable = np.outer(latent.reliabilities, latent.reliabilities)
    n_rows = latent.total * np.minimum(latent.coverage, shown) * reliable

    def missed(model: Normal) -> Ints:
        terms = n_rows * latent.is_seen, model, latent.total, settings.fdr
        return plain_misses(latent.steadied, *terms)[0]

    def scored(fit: GaussianFit) -> GaussianFit:
        # Fits that were shrunken by different amounts must be scored on one matrix.
        return replace(fit, loss=-matrix.expect(fit.model).log_likelihood)

    return widened(
        scored(fit), missed, lambda graph: scored(_steady_fit(latent, graph, settings))
    )


def _searched_fit(
    latent: LatentCorrelations, allowed: Bools | None, settings: PathSettings
) -> GaussianFit:
    pairs = np.argwhere(np.triu(_usable(latent, allowed), 1))
    selected, worths, price = search_latent(latent, pairs, settings.fdr)
    graph = symmetric_matrix(pairs, selected.chosen, latent.n_nodes)
    path = selected.path if settings.keeps_path else None
    doubtful = np.zeros_like(graph)
    # A given graph is the user's word on which paths there are.
    if allowed is None and graph.any():
        graph, doubtful = without_stand_ins(latent, worths, graph, price)
    fit = replace(_steady_fit(latent, graph, settings), alpha=0.0, path=path)
    if doubtful.any():
        # The model needs these edges, or it would make related items independent.
        network = np.where(doubtful, 0, fit.model.solution.precision)
        if inverse(network) is None:
            without = _steady_fit(latent, graph & ~doubtful, settings)
            network = without.model.solution.precision
        model = fit.model._replace(network=network)
        fit = replace(fit, model=model, undecided=np.argwhere(np.triu(doubtful)))
    # A resample needs nothing but its network.
    if settings.keeps_path and allowed is None:
        return _with_missed_pairs(fit, latent, settings)
    return fit


#: What stands in for each of ``GAUSSIAN_LEARNERS``.
LATENT_LEARNERS = {
    "stepwise": GaussianLearner(_searched_fit, handles_missing=True),
    "glasso": GaussianLearner(_penalised_fit, handles_missing=True, penalised=True),
    "exact": GaussianLearner(_exact_fit, handles_missing=True),
}
