"""What a structure learner needs around it: rare columns, EM, CV and calibration."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.options import call_with
from ..._utils.types import Ints
from ...models import BinaryModel
from .._fit import Fit
from .._selection import best_alpha, fold_weights
from ._calibrate import calibrate
from ._data import BinaryData
from ._finite import identified_edges, refuse_empty_cells, refuse_runaway
from ._impute import impute
from ._isolate import fit_around
from ._penalised import Penalised
from ._pseudo_likelihood import maximum_pseudo_likelihood


def learn_structure(
    learner: Callable[..., Fit[BinaryModel]],
    data: BinaryData,
    edges: Ints,
    **options: Any,
) -> Fit[BinaryModel]:
    """Return the fit. Its ``intercepts`` are the biases before any calibration."""
    isolated = data.constant
    if (
        isinstance(learner, Penalised)
        and learner.own_ebic
        and options["alpha"] == "ebic"
    ):
        # As IsingFit does: one case cannot support a standardised regression.
        minority = np.minimum(data.means, 1 - data.means) * data.observed
        isolated = isolated | (minority <= 1 + 1e-9)

    def learn(data: BinaryData, edges: Ints) -> Fit[BinaryModel]:
        edges = identified_edges(data, edges)
        rows, guide = data.collapsed(), None
        if not data.complete:
            rows, guide = impute(
                rows, edges, options["random_state"], options["n_jobs"]
            )
        if isinstance(learner, Penalised):
            fit = _penalised(learner, data, rows, edges, options)
        else:
            fit = call_with(learner, rows, edges)
        if guide is not None:
            fit = replace(
                fit, n_iter=guide.n_iter, problem=fit.problem or guide.problem
            )
        return fit

    return fit_around(learn, data, edges, isolated)


def _penalised(
    learner: Penalised,
    data: BinaryData,
    rows: BinaryData,
    edges: Ints,
    options: dict[str, Any],
) -> Fit[BinaryModel]:
    """``rows`` are the ``data``, collapsed and completed."""
    alpha, path = options["alpha"], None
    if alpha != "ebic":
        rows = replace(rows, coverage=None)
    if alpha == 0:
        refuse_empty_cells(data, edges, option="alpha")
    learner.refuse_too_wide(rows, edges, options)
    if alpha == "cv":
        path = _cross_validate(learner, data, rows, edges, options)
        alpha = best_alpha(path)
    fit = learner(rows, edges, **options | {"alpha": alpha})
    if alpha == 0:
        refuse_runaway(fit.model, rows, maximum_pseudo_likelihood, option="alpha")
    intercepts = fit.model.biases.copy() if fit.intercepts is None else fit.intercepts
    fit = replace(fit, intercepts=intercepts, path=fit.path if path is None else path)
    if options["calibrate"]:
        return calibrate(fit, rows, options["random_state"], options["n_jobs"])
    return replace(fit, model=fit.model._with(fit.model.edge_weights, intercepts))


def _cross_validate(
    learner: Penalised,
    data: BinaryData,
    rows: BinaryData,
    edges: Ints,
    options: dict[str, Any],
) -> pd.DataFrame:
    seed, split = options["random_state"], options["split_weights"]
    data = data.collapsed() if split else data

    def side(weights: np.ndarray) -> BinaryData:
        """Each side is completed alone, so that neither learns from the other."""
        part = data.reweighted(weights).collapsed()
        if not part.complete:
            part = replace(
                impute(part, edges, seed, options["n_jobs"])[0], coverage=None
            )
        return part

    folds = fold_weights(data.frequencies, options["n_folds"], seed, split)
    return learner.validate(
        rows, [(side(train), side(test)) for train, test in folds], edges, options
    )
