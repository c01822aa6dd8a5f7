"""What every learner on a known graph needs around it: EM, constants and checks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._utils.edges import transfer
from ..._utils.options import call_with
from ..._utils.types import Ints
from ...inference._binary._propagation import binary_entropy
from ...models import BinaryModel
from .._fit import Fit
from ._bethe import bethe_likelihood
from ._data import BinaryData
from ._finite import (
    identified_edges,
    refuse_constant_columns,
    refuse_empty_cells,
    refuse_runaway,
)
from ._isolate import fit_around
from ._likelihood import maximum_likelihood
from ._missing import expectation_maximisation
from ._moment_matching import pseudo_moment_matching
from ._pseudo_likelihood import maximum_pseudo_likelihood, pseudo_loss_of

Learner = Callable[..., Fit[BinaryModel]]


def fit_on_graph(
    learner: Learner,
    data: BinaryData,
    edges: Ints,
    start: BinaryModel | None,
    **options: Any,
) -> tuple[Fit[BinaryModel], bool]:
    """Return the fit, with every edge, and whether it is worse than having no edges."""
    worse, unpenalised = False, options["l2"] == 0
    if unpenalised:
        refuse_constant_columns(data)
    if start is not None and data.constant.any():
        start = start.condition(np.where(data.constant, data.means.round(), np.nan))

    def learn(data: BinaryData, edges: Ints) -> Fit[BinaryModel]:
        nonlocal worse

        def step(rows: BinaryData, previous: Fit | None) -> Fit[BinaryModel]:
            begin = start if previous is None else previous.model
            return call_with(learner, rows, edges, start=begin, **options)

        if unpenalised:
            refuse_empty_cells(data, edges, options["positive"])
        edges = identified_edges(data, edges, keep=learner is maximum_likelihood)
        if learner is maximum_likelihood:
            fit, rows = step(data, None), data
        else:
            seed, n_jobs = options["random_state"], options["n_jobs"]
            fit, rows = expectation_maximisation(data, step, seed, n_jobs)
        if learner in (pseudo_moment_matching, bethe_likelihood):
            worse = (
                pseudo_loss_of(fit.model, rows)
                > 1.001 * binary_entropy(rows.means).sum()
            )
        elif unpenalised:
            # Contrastive divergence has no objective; it runs off with this one.
            judge = (
                learner if learner is maximum_likelihood else maximum_pseudo_likelihood
            )
            kept = {key: options[key] for key in ("positive", "max_memory", "n_jobs")}
            refuse_runaway(fit.model, rows, partial(call_with, judge, **kept))
        return fit

    fit = fit_around(learn, data, edges, data.constant)
    if len(fit.model.edges) < len(edges):
        model = fit.model
        weights = transfer(model.edges, model.edge_weights, edges, model.n_nodes)
        fit = replace(
            fit,
            model=BinaryModel.from_edges(
                edges, weights, model.biases, names=model.names
            ),
        )
    return fit, worse
