"""Paths of the l1-penalised likelihood and pseudo-likelihood, on working sets."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.special import logit

from ..._utils.edges import neighbourhoods
from ..._utils.types import Floats, Ints
from ...inference._binary import clamped_means, compile_tree, fits, log_z_of, moments
from ...models import BinaryModel
from .._learner import Fit
from .._settings import PathSettings, Settings
from ._data import BinaryData
from ._impute import Imputed
from ._likelihood import learning_tree, maximum_likelihood
from ._nodewise import nodewise_ebic, nodewise_fits
from ._penalised import IsingPath
from ._pseudo_likelihood import maximum_pseudo_likelihood, pseudo_likelihood_loss

# A gradient must beat the penalty by more than the optimiser's own error.
_SLACK = 1 + 1e-6
# The regressions that forecast a graph need some penalty to converge.
_LEAST_FORECAST_PENALTY = 1e-4


def _without_zeros(model: BinaryModel) -> BinaryModel:
    kept = model.edge_weights != 0
    return BinaryModel.from_edges(
        model.edges[kept], model.edge_weights[kept], model.biases, names=model.names
    )


def _working_set_path(
    learn: Callable[[Ints, BinaryModel, Floats], Fit[BinaryModel]],
    gradient: Callable[[BinaryModel], Floats],
    data: BinaryData,
    edges: Ints,
    alphas: Floats,
) -> Iterator[Fit[BinaryModel]]:
    """Fit the edges that matter, then add any whose gradient beats the penalty.

    ``learn`` takes the working edges, a start and each edge's penalty.
    """
    model = BinaryModel.from_edges([], [], logit(data.means), names=data.names)
    slopes = np.abs(gradient(model))
    factors = np.sqrt(data.inverse_coverage(edges))
    for alpha in alphas:
        working = model._weights_on(edges) != 0
        fit = None
        while True:
            excess = np.where(working, 0, slopes / factors - alpha * _SLACK)
            # Correlated pairs violate together, so only the worst few are let in.
            n_entering = min((excess > 0).sum(), data.n_nodes)
            if fit is not None and n_entering == 0:
                break
            working[np.argsort(-excess)[:n_entering]] = True
            fit = learn(edges[working], model, alpha * factors[working])
            model = _without_zeros(fit.model)
            slopes = np.abs(gradient(model))
        yield replace(fit, model=model)


class PseudoLikelihoodPath(IsingPath):
    """The joint pseudo-likelihood, in which each weight enters two conditionals."""

    uses = 2

    def fits(
        self, data: BinaryData, edges: Ints, alphas: Floats
    ) -> Iterator[Fit[BinaryModel]]:
        loss = pseudo_likelihood_loss(data, edges, self.settings.n_jobs)

        def gradient(model: BinaryModel) -> Floats:
            return loss(model._weights_on(edges), model.biases)[1]

        def learn(working: Ints, start: BinaryModel, l1: Floats) -> Fit[BinaryModel]:
            return maximum_pseudo_likelihood(data, working, self.settings, start, l1)

        return _working_set_path(learn, gradient, data, edges, alphas)


class LikelihoodPath(IsingPath):
    """The likelihood itself, for as long as the graph's junction tree fits."""

    def __init__(self, table: Imputed, edges: Ints, settings: PathSettings) -> None:
        super().__init__(table, edges, settings)
        n_nodes = self.data.n_nodes
        if not fits(compile_tree(neighbourhoods(edges, n_nodes))):
            # Refuse at once a graph that the slow path would only grow into.
            learning_tree(self._forecast().edges, n_nodes, settings.max_memory)

    def _forecast(self) -> BinaryModel:
        """Return the graph of the quick nodewise regressions."""
        quick = PathSettings(gamma=self.settings.gamma)
        if isinstance(self.settings.alpha, str):
            return nodewise_ebic(self.data, self.edges, quick).model
        alphas = np.full(1, self.settings.alpha).clip(_LEAST_FORECAST_PENALTY)
        return next(nodewise_fits(self.data, self.edges, alphas, quick)).model

    def fits(
        self, data: BinaryData, edges: Ints, alphas: Floats
    ) -> Iterator[Fit[BinaryModel]]:
        observed = data.pair_means(edges)
        n_jobs = self.settings.n_jobs
        memory = self.settings.max_memory
        whole = compile_tree(neighbourhoods(edges, data.n_nodes), memory)
        bounds = np.searchsorted(edges[:, 0], np.arange(data.n_nodes + 1))

        def gradient(model: BinaryModel) -> Floats:
            # Absent edges need moments too. A tree of all the pairs gives them at once.
            tree = learning_tree(model.edges, data.n_nodes, memory)
            if fits(whole, memory) and whole.entries < data.n_nodes * tree.entries:
                weights = model._weights_on(edges)
                return moments(whole, weights, model.biases, n_jobs)[2] - observed
            # Otherwise E[x_i x_j] = E[x_i] E[x_j | x_i = 1] takes a pass for each i.
            _, means, _ = moments(tree, model.edge_weights, model.biases, n_jobs)
            given = np.empty(len(edges))
            for i in np.flatnonzero(np.diff(bounds)).tolist():
                own = slice(bounds[i], bounds[i + 1])
                given[own] = clamped_means(tree, model, [i], n_jobs)[0][edges[own, 1]]
            return means[edges[:, 0]] * given - observed

        def learn(working: Ints, start: BinaryModel, l1: Floats) -> Fit[BinaryModel]:
            return maximum_likelihood(data, working, self.settings, start, l1)

        return _working_set_path(learn, gradient, data, edges, alphas)

    def refit_deviance(self, model: BinaryModel, settings: Settings) -> float:
        refit = maximum_likelihood(self.data, model.edges, settings, model)
        return 2 * self.data.total * refit.loss

    def loss(self, model: BinaryModel, data: BinaryData) -> float:
        log_z = log_z_of(model, self.settings.max_memory)
        pair_terms = model.edge_weights @ data.pair_means(model.edges)
        return log_z - pair_terms - model.biases @ data.means
