"""Running a penalised Ising learner at a given penalty, or at one that it selects."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.edges import neighbourhoods
from ..._utils.options import call_with
from ..._utils.types import Floats, Ints
from ...inference._binary._junction_tree import (
    MAX_MEMORY,
    TooWideError,
    compile_tree,
    fits,
    log_z_of,
)
from ...models import BinaryModel
from .._fit import Fit
from .._selection import cross_validate, edge_cost, path_table, penalty_grid
from ._data import BinaryData
from ._isolate import fit_around
from ._likelihood import learning_tree, maximum_likelihood
from ._nodewise import nodewise_ebic, nodewise_path
from ._pseudo_likelihood import maximum_pseudo_likelihood, pseudo_loss_of

_REFIT_PRIOR = 0.01  # keeps the refit of separated data finite
_APPROACH_STEP = 0.6


@dataclass(frozen=True)
class Penalised:
    """A learner built on a function that yields one fit for each of some penalties.

    ``uses`` counts the terms of its loss that hold each weight. ``own_ebic`` replaces
    the joint EBIC, and ``normalised`` says that the loss is a true likelihood.

    Completed rows overstate a seldom observed pair's evidence. Its penalty and its
    cost in EBIC are raised to match, by the data's ``inflation``.
    """

    path: Callable[..., Iterator[Fit[BinaryModel]]]
    uses: int = 1
    own_ebic: Callable[..., Fit[BinaryModel]] | None = None
    normalised: bool = False

    def __call__(
        self, data: BinaryData, edges: Ints, *, alpha: float | str, **options: Any
    ) -> Fit[BinaryModel]:
        """Fit complete rows at a number or at ``"ebic"``."""
        if not isinstance(alpha, str):
            return self._at(data, edges, alpha, options)
        if self.own_ebic is not None:
            return call_with(self.own_ebic, data, edges, **options)
        return self._by_ebic(data, edges, self._grid(data, edges, options), options)

    def refuse_too_wide(
        self, data: BinaryData, edges: Ints, options: dict[str, Any]
    ) -> None:
        """Forecast the graph by a quick method, before a slow path grows into it."""
        if not self.normalised or fits(
            compile_tree(neighbourhoods(edges, data.n_nodes))
        ):
            return
        if isinstance(alpha := options["alpha"], str):
            forecast = nodewise_ebic(data, edges, gamma=options["gamma"])
        else:
            forecast = next(nodewise_path(data, edges, np.array([max(alpha, 1e-4)])))
        learning_tree(forecast.model.edges, data.n_nodes, options["max_memory"])

    def validate(
        self,
        data: BinaryData,
        folds: list[tuple[BinaryData, BinaryData]],
        edges: Ints,
        options: dict[str, Any],
    ) -> pd.DataFrame:
        """Return the held-out loss along the path, for training and test pairs."""
        alphas = self._grid(data, edges, options)
        losses = [self._held_out(*fold, edges, alphas, options) for fold in folds]
        return cross_validate(alphas, losses, data.total)

    def _largest(self, data: BinaryData, edges: Ints) -> float:
        covariances = data.pair_means(edges) - data.means[edges].prod(axis=1)
        sizes = np.abs(covariances) / np.sqrt(data.inflation(edges))
        return self.uses * sizes.max(initial=0)

    def _grid(self, data: BinaryData, edges: Ints, options: dict[str, Any]) -> Floats:
        n_alphas, ratio = options["n_alphas"] or 50, options["min_ratio"] or 1e-3
        return penalty_grid(self._largest(data, edges), n_alphas, ratio)

    def _at(
        self, data: BinaryData, edges: Ints, alpha: float, options: dict[str, Any]
    ) -> Fit[BinaryModel]:
        """Approach the penalty from above, which keeps the working sets small."""
        approach = self._largest(data, edges) * _APPROACH_STEP ** np.arange(1, 15)
        alphas = np.append(approach[approach > alpha], alpha)
        for fit in call_with(self.path, data, edges, alphas, **options):
            last = fit
        return replace(last, alpha=float(alpha))

    def _by_ebic(
        self, data: BinaryData, edges: Ints, alphas: Floats, options: dict[str, Any]
    ) -> Fit[BinaryModel]:
        """Score each graph on the path by its refit, and keep its smallest penalty.

        Scoring the shrunken fit itself would buy less shrinkage with false edges, and
        ever more of them as n grows.
        """
        n, cost = data.total, edge_cost(data.total, data.n_nodes, options["gamma"])
        # An edge that enters at alpha gains about n alpha^2 over this variance.
        variance = (self.uses * np.median(data.means * (1 - data.means))) ** 2
        scores: list[float] = []
        sizes: list[float] = []
        graph = None
        try:
            path = call_with(self.path, data, edges, alphas, **options)
            for alpha, fit in zip(alphas, path, strict=True):
                if graph is None or not np.array_equal(graph, fit.model.edges):
                    graph, deviance = (
                        fit.model.edges,
                        self._deviance(fit.model, data, options),
                    )
                sizes.append(len(graph))
                scores.append(deviance + cost * data.inflation(graph).sum())
                if scores[-1] <= min(scores):
                    best = replace(fit, alpha=float(alpha))
                if _well_past(scores, cost) and n * alpha**2 < cost * variance:
                    break
        except TooWideError:
            if not _well_past(scores, cost):
                raise
        return replace(best, path=path_table(alphas, scores, sizes))

    def _deviance(
        self, model: BinaryModel, data: BinaryData, options: dict[str, Any]
    ) -> float:
        """Return minus twice the log-likelihood of the best model on a graph."""
        learn = maximum_likelihood if self.normalised else maximum_pseudo_likelihood
        limits = {key: options[key] for key in ("max_memory", "n_jobs")}
        refit = call_with(
            learn, data, model.edges, start=model, l2=_REFIT_PRIOR, tol=1e-4, **limits
        )
        # The pseudo-likelihood counts each edge's evidence twice.
        return (2 if self.normalised else 1) * data.total * refit.loss

    def _held_out(
        self,
        seen: BinaryData,
        held: BinaryData,
        edges: Ints,
        alphas: Floats,
        options: dict[str, Any],
    ) -> Iterator[tuple[float, float]]:
        """Yield a fold's held-out loss and number of edges at each penalty."""
        paths: list[Iterator[Fit[BinaryModel]]] = []

        def advance(part: BinaryData, inside: Ints) -> Fit[BinaryModel]:
            if not paths:
                paths.append(call_with(self.path, part, inside, alphas, **options))
            return next(paths[0])

        for _ in alphas:
            model = fit_around(advance, seen, edges, seen.constant).model
            if self.normalised:
                log_z = log_z_of(model, options["max_memory"] or MAX_MEMORY)
                mass = model.edge_weights @ held.pair_means(model.edges)
                loss = log_z - mass - model.biases @ held.means
            else:
                loss = pseudo_loss_of(model, held)
            yield loss * held.total, len(model.edges)


def _well_past(scores: list[float], cost: float) -> bool:
    """Whether the path has left its best score far behind."""
    return len(scores) > 1 and min(scores[-2:]) > min(scores) + 5 * cost
